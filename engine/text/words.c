#include "engine/text/words.h"

#include "engine/arithmetic.h"

#include <assert.h>
#include <string.h>
#include <utf8proc.h>

#define NFKC_CASEFOLD                                                                              \
    (UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE)

enum {
    /* A run of characters is normalized in blocks. Past the first size a block ends where nothing
     * can combine across the cut, and at the second anyhow: Unicode deems 30 marks in a row the
     * most that text needs. */
    BLOCK_CHARACTERS = 32,
    MOST_BLOCK_CHARACTERS = 64,
    LONGEST_DECOMPOSITION = 18,
    MOST_BYTES_OF_PAIR = 10
};

static_assert((MOST_BLOCK_CHARACTERS * LONGEST_DECOMPOSITION + 2) * MOST_BYTES_OF_PAIR <=
                  SM_LEAST_FOLD_BYTES - SM_LONGEST_WORD,
              "any block fits");

typedef signed char lanes __attribute__((vector_size(16)));
typedef uint64_t halves __attribute__((vector_size(16)));

static bool is_ascii(char byte)
{
    return (unsigned char)byte < 0x80;
}

static lanes fold_lanes(lanes bytes)
{
    lanes lower = bytes | 0x20;
    lanes letters = (lower >= 'a') & (lower <= 'z');
    lanes digits = (bytes >= '0') & (bytes <= '9');
    return (lower & (letters | digits)) | ' ';
}

/* Folds the ASCII with which `text` begins, and gives its length. */
static size_t fold_ascii(const char *text, size_t length, char *folded)
{
    size_t done = 0;
    for (lanes bytes; done + sizeof bytes <= length; done += sizeof bytes) {
        memcpy(&bytes, text + done, sizeof bytes);
        halves high = (halves)(bytes < 0);
        if (high[0] | high[1])
            break;
        bytes = fold_lanes(bytes);
        memcpy(folded + done, &bytes, sizeof bytes);
    }
    for (; done < length && is_ascii(text[done]); done++)
        folded[done] = (char)fold_lanes((lanes){(signed char)text[done]})[0];
    return done;
}

static bool is_mark(utf8proc_category_t category)
{
    return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME;
}

static bool is_in_word(int32_t character)
{
    utf8proc_category_t category = utf8proc_category(character);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

static bool is_unspaced(int32_t character)
{
    static const int32_t scripts[][2] = {
        {0x0e00, 0x0eff},   /* Thai, Lao */
        {0x1000, 0x109f},   /* Myanmar */
        {0x1780, 0x17ff},   /* Khmer */
        {0x1950, 0x19df},   /* Tai Le, New Tai Lue */
        {0x1a20, 0x1aaf},   /* Tai Tham */
        {0x3000, 0x312f},   /* ideographic marks, kana, Bopomofo */
        {0x31a0, 0xa48f},   /* more of those, Han, Yi */
        {0xf900, 0xfaff},   /* Han */
        {0x1b000, 0x1b16f}, /* kana */
        {0x20000, 0x3ffff}, /* Han */
    };
    for (size_t index = 0; index < sizeof scripts / sizeof *scripts; index++)
        if (character <= scripts[index][1])
            return character >= scripts[index][0];
    return false;
}

static char *put(char *folded, int32_t character)
{
    return folded + utf8proc_encode_char(character, (utf8proc_uint8_t *)folded);
}

/* A character that found no partner is a word by itself. */
static char *end_pairs(sm_folding *folding, char *folded)
{
    if (!folding->unspaced)
        return folded;
    if (!folding->paired)
        folded = put(folded, folding->unspaced);
    *folded++ = ' ';
    folding->unspaced = 0;
    folding->paired = false;
    return folded;
}

static char *put_folded(sm_folding *folding, char *folded, int32_t character)
{
    bool in_word = is_in_word(character);
    if (!in_word || !folding->pairs || !is_unspaced(character))
        return put(end_pairs(folding, folded), in_word ? character : ' ');
    *folded++ = ' ';
    folding->paired = folding->unspaced != 0;
    if (folding->paired)
        folded = put(put(folded, folding->unspaced), character);
    folding->unspaced = character;
    return folded;
}

static bool may_combine_backward(const char *text, const char *end)
{
    int32_t character = 0;
    int32_t parts[LONGEST_DECOMPOSITION];
    (void)utf8proc_iterate((const utf8proc_uint8_t *)text, end - text, &character);
    if (utf8proc_decompose_char(character, parts, LONGEST_DECOMPOSITION, NFKC_CASEFOLD, NULL) <= 0)
        return true;
    bool hangul_vowel_or_tail = parts[0] >= 0x1160 && parts[0] <= 0x11ff;
    return hangul_vowel_or_tail || is_mark(utf8proc_category(parts[0]));
}

static const char *block_end(const char *text, const char *end)
{
    for (unsigned characters = 1;; characters++) {
        do
            text++;
        while (text < end && !sm_starts_character(*text));
        if (text == end || is_ascii(*text) || characters == MOST_BLOCK_CHARACTERS ||
            (characters >= BLOCK_CHARACTERS && !may_combine_backward(text, end)))
            return text;
    }
}

/* Gives NULL, and consumes nothing, if the block may not fit before `limit`. */
static char *fold_block(sm_folding *folding, char *folded, const char *limit)
{
    int32_t characters[MOST_BLOCK_CHARACTERS * LONGEST_DECOMPOSITION];
    const char *end = block_end(folding->next, folding->end);
    utf8proc_ssize_t count =
        utf8proc_decompose((const utf8proc_uint8_t *)folding->next, end - folding->next, characters,
                           sizeof characters / sizeof *characters, NFKC_CASEFOLD);
    assert(count >= 0);
    count = utf8proc_normalize_utf32(characters, count, NFKC_CASEFOLD);
    if ((count + 2) * MOST_BYTES_OF_PAIR > limit - folded)
        return NULL;
    for (utf8proc_ssize_t index = 0; index < count; index++)
        folded = put_folded(folding, folded, characters[index]);
    folding->next = end;
    return end == folding->end || is_ascii(*end) ? end_pairs(folding, folded) : folded;
}

size_t sm_fold(sm_folding *folding, char *folded, size_t capacity)
{
    char *next = folded;
    const char *limit = folded + capacity;
    while (folding->next < folding->end && next < limit) {
        size_t left = (size_t)(folding->end - folding->next);
        size_t plain = fold_ascii(folding->next, sm_min(left, (size_t)(limit - next)), next);
        bool block_follows = plain < left && !is_ascii(folding->next[plain]);
        /* The last ASCII character joins the block, which may begin with its accent. */
        plain -= block_follows && plain > 0;
        folding->next += plain;
        next += plain;
        if (!block_follows)
            break;
        char *after = fold_block(folding, next, limit);
        if (!after)
            break;
        next = after;
    }
    return (size_t)(next - folded);
}

/* Bit i is set where byte i is no space. Spaces are the only folded bytes without one of the bits
 * 0x10, 0x40 and 0x80. */
static uint64_t word_bits(const char *folded)
{
    uint64_t bits = 0;
    for (unsigned at = 0; at < 64; at += 8) {
        uint64_t bytes = 0;
        memcpy(&bytes, folded + at, sizeof bytes);
        uint64_t flags = (bytes | bytes << 1 | bytes << 3) & 0x8080808080808080U;
        bits |= flags * 0x0002040810204081U >> 56 << at;
    }
    return bits;
}

/* The most bytes, up to one longest word, that end between words or else between characters. */
static size_t whole_words(const char *folded)
{
    const char *space = memrchr(folded, ' ', SM_LONGEST_WORD + 1);
    if (space)
        return sm_max((size_t)(space - folded), 1);
    size_t length = SM_LONGEST_WORD;
    while (!sm_starts_character(folded[length]))
        length--;
    return length;
}

static void find_edges(const char *folded, size_t length, sm_words *words)
{
    uint16_t *edge = words->edges;
    uint64_t carry = 0;
    for (size_t at = 0; at <= length; at += 64) {
        uint64_t bits = word_bits(folded + at);
        if (length - at < 64)
            bits &= ((uint64_t)1 << (length - at)) - 1;
        for (uint64_t changes = bits ^ (bits << 1 | carry); changes; changes &= changes - 1)
            *edge++ = (uint16_t)(at + (size_t)__builtin_ctzll(changes));
        carry = bits >> 63;
    }
    words->count = (size_t)(edge - words->edges) / 2;
}

/* Gives the bytes used. It leaves the last `kept` or fewer, where a word may be incomplete. */
static size_t split(const char *folded, size_t length, size_t kept, sm_word_user *user,
                    void *context)
{
    size_t done = 0;
    while (length - done > kept) {
        sm_words words;
        size_t piece = length - done > SM_LONGEST_WORD ? whole_words(folded + done) : length - done;
        find_edges(folded + done, piece, &words);
        user(context, folded + done, &words);
        done += piece;
    }
    return done;
}

void sm_split(const char *folded, size_t length, sm_word_user *user, void *context)
{
    split(folded, length, 0, user, context);
}

void sm_fold_and_split(sm_folding folding, char *buffer, size_t capacity, sm_word_user *user,
                       void *context)
{
    for (size_t held = 0; folding.next < folding.end;) {
        held += sm_fold(&folding, buffer + held, capacity - held);
        size_t used =
            split(buffer, held, folding.next < folding.end ? SM_LONGEST_WORD : 0, user, context);
        held -= used;
        memmove(buffer, buffer + used, held);
    }
}
