/* From UTF-8 text to words. Folding brings the text to NFKC with case folding, and turns all but
 * letters, marks and digits into spaces. Splitting finds the words of folded text. Both work a
 * piece at a time, in the caller's memory. */
#ifndef SM_ENGINE_TEXT_WORDS_H
#define SM_ENGINE_TEXT_WORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SM_LONGEST_WORD = 1024,          /* bytes; a longer run is cut into several words */
    SM_LEAST_FOLD_BYTES = 16 * 1024, /* folding gets on with this, less one word */
    SM_FOLDED_SLACK = 64             /* bytes that may be read past folded text */
};

/* Set the first three fields, and clear the rest. The text must be valid UTF-8. */
typedef struct sm_folding {
    const char *next;
    const char *end;
    bool pairs;       /* scripts without spaces give overlapping pairs of characters */
    int32_t unspaced; /* the last character, if it is of such a script */
    bool paired;
} sm_folding;

/* Folds as much as fits, and gives the bytes written. The pieces do not depend on `capacity` once
 * they are put together. */
size_t sm_fold(sm_folding *folding, char *folded, size_t capacity);

typedef struct sm_words {
    size_t count;
    uint16_t edges[SM_LONGEST_WORD + 2]; /* where each word begins, and where it ends */
} sm_words;

static inline size_t sm_word_start(const sm_words *words, size_t index)
{
    return words->edges[2 * index];
}

static inline size_t sm_word_bytes(const sm_words *words, size_t index)
{
    return words->edges[2 * index + 1] - sm_word_start(words, index);
}

/* Gets the words of folded text, many at a time. They count from `folded`. */
typedef void sm_word_user(void *context, const char *folded, const sm_words *words);

void sm_split(const char *folded, size_t length, sm_word_user *user, void *context);

/* Folds and splits text of any length, through a buffer of SM_LEAST_FOLD_BYTES or more. */
void sm_fold_and_split(sm_folding folding, char *buffer, size_t capacity, sm_word_user *user,
                       void *context);

static inline bool sm_starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

#endif
