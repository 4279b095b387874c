#include "engine/text/counter.h"

#include "engine/arithmetic.h"

#include <errno.h>
#include <libstemmer.h>

/* As a word, a term means the term that is counted for it: its stem, or itself. The meaning is 0
 * until the word is met. */
#define STOP_WORD UINT32_MAX

enum {
    LARGEST_COUNT = (1 << SM_COUNT_BITS) - 1
};

void sm_take_counter(sm_plan *plan, unsigned thread, sm_counter *counter, uint64_t stop_words,
                     uint64_t stop_bytes)
{
    sm_take_dictionary(plan, &counter->dictionary, plan->room / 2, 2 * stop_words, stop_bytes);
    counter->present = sm_take(plan, "terms", counter->dictionary.capacity, sizeof(uint32_t));
    counter->sorter = sm_take_sorter(plan, thread, SM_MENTION_SHAPE, UINT64_MAX, plan->room / 2);
    sm_take_writer(plan, thread, &counter->writer, sm_stream_bytes(plan));
}

void sm_counter_start(sm_counter *counter)
{
    counter->stop_end = 1;
    sm_cut_dictionary(&counter->dictionary, counter->stop_end);
}

static void mention(sm_counter *counter, const sm_term *term, sm_mention_kind kind, uint32_t value)
{
    sm_mention record = {.key = sm_swap_key(term->key)};
    record.name = counter->epoch << SM_TERM_BITS | (uint64_t)(term - counter->dictionary.terms);
    record.value = value;
    record.kind = (uint8_t)kind;
    if (sm_failure(counter->writer.channel->error) == SM_OK)
        (void)sm_sorter_add(counter->sorter, &record, 1);
}

static void spell(sm_counter *counter, const sm_term *term)
{
    const char *letters = counter->dictionary.spellings + term->spelling;
    for (size_t left = strlen(letters), piece = 0; left > 0; left -= piece, letters += piece) {
        sm_mention record = {.key = sm_swap_key(term->key), .kind = SM_SPELLED};
        piece = sm_min(left, sizeof record.letters);
        memcpy(record.letters, letters, piece);
        if (sm_failure(counter->writer.channel->error) == SM_OK)
            (void)sm_sorter_add(counter->sorter, &record, 1);
    }
}

/* Writes the entries that the counts of the present terms need beyond one each. */
static void write_large_counts(sm_counter *counter)
{
    for (uint32_t index = 0; index < counter->present_count; index++) {
        uint32_t number = counter->present[index];
        uint32_t entry = number << SM_COUNT_BITS | LARGEST_COUNT;
        for (sm_term *term = &counter->dictionary.terms[number]; term->count > LARGEST_COUNT;
             term->count -= LARGEST_COUNT)
            sm_write(&counter->writer, &entry, sizeof entry);
    }
}

static void write_part(sm_counter *counter, bool epoch_ends)
{
    sm_term *terms = counter->dictionary.terms;
    uint32_t *present = counter->present;
    uint32_t count = counter->present_count;
    uint32_t entries = count;
    for (uint32_t index = 0; index < count; index++)
        entries += (terms[present[index]].count - 1) / LARGEST_COUNT;
    uint32_t first_word = 2 * entries + epoch_ends;
    sm_write(&counter->writer, &first_word, sizeof first_word);
    if (entries > count)
        write_large_counts(counter);
    for (uint32_t index = 0; index < count && (epoch_ends || counter->shared); index++)
        mention(counter, &terms[present[index]], SM_SHARED, (uint32_t)counter->counts.documents);
    for (uint32_t index = 0; index < count; index++) {
        sm_term *term = &terms[present[index]];
        present[index] = present[index] << SM_COUNT_BITS | term->count;
        term->count = 0;
        term->frequency++;
    }
    sm_write(&counter->writer, present, count * sizeof *present);
    counter->present_count = 0;
    counter->entries += entries;
    counter->shared = epoch_ends;
}

static void mention_terms(sm_counter *counter)
{
    const sm_dictionary *dictionary = &counter->dictionary;
    for (uint32_t number = 1; number < dictionary->end; number++) {
        const sm_term *term = &dictionary->terms[number];
        if (!term->frequency)
            continue;
        mention(counter, term, SM_COUNTED, term->frequency);
        if (term->spelling)
            spell(counter, term);
    }
    counter->counts.largest_epoch =
        (uint32_t)sm_max(counter->counts.largest_epoch, dictionary->end);
}

static void make_room(sm_counter *counter)
{
    if (sm_dictionary_has_room(&counter->dictionary))
        return;
    write_part(counter, true);
    mention_terms(counter);
    sm_cut_dictionary(&counter->dictionary, counter->stop_end);
    counter->epoch++;
}

static uint32_t enter(sm_dictionary *dictionary, const char *text, size_t length)
{
    sm_key key = sm_key_of(text, length);
    uint32_t number = sm_find_term(dictionary, key, text, length);
    return number ? number : sm_add_term(dictionary, key, text, length);
}

void sm_add_stop_word(sm_counter *counter, const char *word, size_t length)
{
    sm_dictionary *dictionary = &counter->dictionary;
    dictionary->terms[enter(dictionary, word, length)].meaning = STOP_WORD;
    counter->stop_end = dictionary->end;
}

static uint32_t enter_stem(sm_counter *counter, const char *word, size_t length)
{
    const sb_symbol *stem = sb_stemmer_stem(counter->stemmer, (const sb_symbol *)word, (int)length);
    if (!stem)
        sm_record_io_failure(counter->writer.channel->error, "--stem", "stem a word", -ENOMEM);
    size_t stem_length = stem ? (size_t)sb_stemmer_length(counter->stemmer) : 0;
    if (stem_length == 0 || stem_length > SM_LONGEST_WORD)
        return enter(&counter->dictionary, word, length);
    char padded[SM_LONGEST_WORD];
    memset(padded, 0, SM_KEY_BYTES);
    memcpy(padded, stem, stem_length);
    return enter(&counter->dictionary, padded, stem_length);
}

/* Gives the meaning of a word that is new to this epoch. */
__attribute__((noinline)) static uint32_t meet_word(sm_counter *counter, const char *word,
                                                    size_t length)
{
    make_room(counter);
    uint32_t number = enter(&counter->dictionary, word, length);
    uint32_t meaning = counter->stemmer ? enter_stem(counter, word, length) : number;
    counter->dictionary.terms[number].meaning = meaning;
    return meaning;
}

static inline uint32_t meaning_of(const sm_counter *counter, sm_key key, const char *word,
                                  size_t length)
{
    uint32_t number = sm_find_term(&counter->dictionary, key, word, length);
    return number ? counter->dictionary.terms[number].meaning : 0;
}

static inline void tally(sm_counter *counter, uint32_t number)
{
    counter->present[counter->present_count] = number;
    counter->present_count += counter->dictionary.terms[number].count++ == 0;
}

/* The first two loops overlap the cache misses of rare words, which the third would take in turn.
 */
static void count_words(sm_counter *counter, const char *text, const sm_words *words)
{
    const sm_dictionary *dictionary = &counter->dictionary;
    sm_key keys[SM_LONGEST_WORD / 2];
    const uint32_t *homes[SM_LONGEST_WORD / 2];
    size_t count = words->count;
    for (size_t index = 0; index < count; index++) {
        keys[index] = sm_key_of(text + sm_word_start(words, index), sm_word_bytes(words, index));
        homes[index] = &dictionary->slots[sm_home_slot(dictionary, keys[index])];
        __builtin_prefetch(homes[index]);
    }
    for (size_t index = 0; index < count; index++)
        __builtin_prefetch(&dictionary->terms[*homes[index]]);
    for (size_t index = 0; index < count; index++) {
        const char *word = text + sm_word_start(words, index);
        uint32_t meaning = meaning_of(counter, keys[index], word, sm_word_bytes(words, index));
        if (!meaning)
            meaning = meet_word(counter, word, sm_word_bytes(words, index));
        if (meaning != STOP_WORD)
            tally(counter, meaning);
    }
}

static void count_gram(sm_counter *counter, const char *gram, size_t length)
{
    uint32_t number = sm_find_term(&counter->dictionary, sm_key_of(gram, length), gram, length);
    if (!number) {
        make_room(counter);
        number = enter(&counter->dictionary, gram, length);
    }
    tally(counter, number);
    counter->gram_counted = true;
}

static size_t next_character(const char *text, size_t at)
{
    do
        at++;
    while (!sm_starts_character(text[at]));
    return at;
}

/* N-grams run over the words with one space between them, and one at each end. `gram` keeps the
 * characters that the next n-gram begins with. */
static void count_grams(sm_counter *counter, const char *word, size_t length)
{
    if (counter->stop_end > 1 &&
        meaning_of(counter, sm_key_of(word, length), word, length) == STOP_WORD)
        return;
    char *text = counter->gram;
    size_t end = counter->gram_bytes;
    size_t size = end;
    if (size == 0 && !counter->gram_counted)
        text[size++] = ' ';
    memcpy(text + size, word, length);
    size += length;
    text[size++] = ' ';
    text[size] = '\0';
    size_t begin = 0;
    while (end < size) {
        end = next_character(text, end);
        if (++counter->gram_characters < counter->ngrams)
            continue;
        count_gram(counter, text + begin, end - begin);
        begin = next_character(text, begin);
        counter->gram_characters--;
    }
    counter->gram_bytes = size - begin;
    memmove(text, text + begin, counter->gram_bytes);
}

void sm_count(void *context, const char *folded, const sm_words *words)
{
    sm_counter *counter = context;
    if (!counter->ngrams) {
        count_words(counter, folded, words);
        return;
    }
    for (size_t index = 0; index < words->count; index++)
        count_grams(counter, folded + sm_word_start(words, index), sm_word_bytes(words, index));
}

void sm_end_document(sm_counter *counter)
{
    /* A document that is too short for one n-gram is a term by itself. */
    if (counter->gram_bytes > 0 && !counter->gram_counted)
        count_gram(counter, counter->gram, counter->gram_bytes);
    counter->gram_bytes = 0;
    counter->gram_characters = 0;
    counter->gram_counted = false;
    write_part(counter, false);
    counter->counts.longest = sm_max(counter->counts.longest, counter->entries);
    counter->counts.documents++;
    counter->entries = 0;
}

sm_status sm_counter_finish(sm_counter *counter)
{
    mention_terms(counter);
    counter->counts.words = counter->writer.array;
    counter->counts.word_count = sm_writer_length(&counter->writer) / sizeof(uint32_t);
    return sm_writer_flush(&counter->writer);
}
