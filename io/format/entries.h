/* Matrices written as text. A reader hands each entry to its caller, in the order of the file.
 * Errors give the file and the line. */
#ifndef SM_IO_FORMAT_ENTRIES_H
#define SM_IO_FORMAT_ENTRIES_H

#include "io/format/number.h"
#include "io/format/source.h"

#define SM_MOST_COLUMNS ((uint64_t)INT32_MAX)
#define SM_MOST_SPARSE_ROWS ((uint64_t)UINT32_MAX)

typedef struct sm_entries {
    sm_source *source;
    /* Rows and columns count from 0. NULL: read only the header, if the format has one. */
    sm_status (*add)(void *context, uint64_t row, uint32_t column, double value);
    void *context;

    uint64_t rows; /* this and the rest are set by the reader */
    uint64_t columns;
    uint64_t count;
    bool dense;
    bool uses_index_zero; /* svmlight, whose indices are handed over as they are written */
} sm_entries;

sm_status sm_read_matrix_market(sm_entries *entries);
sm_status sm_read_svmlight(sm_entries *entries);
sm_status sm_read_cluto(sm_entries *entries);
sm_status sm_read_numbers(sm_entries *entries);

/* Gives each line once, as it stands. The rows and columns are those that the lines mention. */
sm_status sm_read_edges(sm_entries *entries);

/* What the readers share: the words of a line, which blanks separate. */

typedef struct sm_word {
    const char *text;
    size_t length;
} sm_word;

typedef struct sm_words {
    const char *next; /* NULL after the last line */
    const char *end;
    const sm_source *source;
} sm_words;

/* Blanks include the no-break space, which pasting from a page brings along. */
static inline size_t sm_blank_bytes(const char *at, const char *end)
{
    if (*at == ' ' || *at == '\t')
        return 1;
    return *at == '\xc2' && end - at > 1 && at[1] == '\xa0' ? 2 : 0;
}

/* Moves to the next word, if there is one. */
static inline bool sm_words_left(sm_words *words)
{
    while (words->next < words->end && sm_blank_bytes(words->next, words->end))
        words->next += sm_blank_bytes(words->next, words->end);
    return words->next < words->end;
}

/* Empty at the end of the line. */
static inline sm_word sm_next_word(sm_words *words)
{
    sm_words_left(words);
    const char *text = words->next;
    while (words->next < words->end && !sm_blank_bytes(words->next, words->end))
        words->next++;
    return (sm_word){text, (size_t)(words->next - text)};
}

/* The next line that does not begin with one of the `comments` characters, and that has words
 * unless `blank_too`. */
sm_status sm_next_words(sm_source *source, const char *comments, bool blank_too, sm_words *words);

/* Each fails, saying `what` was expected, unless the word is such a number. */
sm_status sm_word_integer(const sm_words *words, sm_word word, const char *what, uint64_t least,
                          uint64_t most, uint64_t *value);
sm_status sm_word_real(const sm_words *words, sm_word word, double *value);
sm_status sm_next_integer(sm_words *words, const char *what, uint64_t least, uint64_t most,
                          uint64_t *value);
sm_status sm_next_real(sm_words *words, double *value);
sm_status sm_end_of_line(sm_words *words);

/* Fails with the file, the line, what was expected there and the word that was found. */
sm_status sm_fail_word(const sm_words *words, sm_word word, const char *expected);

/* For a file with a header: fails unless nothing but comments is left. */
sm_status sm_end_of_entries(sm_source *source, const char *comments);

/* "... ends after `found` of the `declared` `things`". */
sm_status sm_fail_cut_short(const sm_source *source, uint64_t found, uint64_t declared,
                            const char *things);

/* Reads all numbers of a line as row `row`, which must have entries->columns of them unless that
 * is 0 yet. */
sm_status sm_read_dense_line(sm_entries *entries, sm_words *words, uint64_t row);

#endif
