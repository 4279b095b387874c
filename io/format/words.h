/* The words of a line of text, which blanks separate. Errors give the file and the line. */
#ifndef SM_IO_FORMAT_WORDS_H
#define SM_IO_FORMAT_WORDS_H

#include "io/format/number.h"
#include "io/format/source.h"

#include <math.h>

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

static inline bool sm_is_number(sm_word word, char mark)
{
    double value = 0;
    return sm_parse_real(word.text, word.length, mark, &value);
}

/* The next line that does not begin with one of the `comments` characters, and that has words
 * unless `blank_too`. */
sm_status sm_next_words(sm_source *source, const char *comments, bool blank_too, sm_words *words);

/* Drops what follows a '#'. */
void sm_drop_comment(sm_words *words);

/* Each fails, saying `what` was expected, unless the word is such a number. */
sm_status sm_word_integer(const sm_words *words, sm_word word, const char *what, uint64_t least,
                          uint64_t most, uint64_t *value);
sm_status sm_word_real(const sm_words *words, sm_word word, double *value);
sm_status sm_end_of_line(sm_words *words);

/* A number scans faster with the text after its line in sight, and the line's ending stops it. */
static inline const char *sm_scan_integer_at(const sm_words *words, const char *at, uint64_t *value)
{
    return sm_scan_unsigned(at, words->source->stop, value);
}

static inline const char *sm_scan_finite_at(const sm_words *words, const char *at, double *value)
{
    const char *after = sm_scan_real(at, words->source->stop, '.', value);
    return isfinite(*value) ? after : NULL;
}

/* Moves on to `after`, if a word ends there. */
static inline bool sm_pass_word(sm_words *words, const char *after)
{
    if (!after || (after < words->end && !sm_blank_bytes(after, words->end)))
        return false;
    words->next = after;
    return true;
}

static inline sm_status sm_next_integer(sm_words *words, const char *what, uint64_t least,
                                        uint64_t most, uint64_t *value)
{
    const char *after = sm_words_left(words) ? sm_scan_integer_at(words, words->next, value) : NULL;
    if (after && *value >= least && *value <= most && sm_pass_word(words, after))
        return SM_OK;
    return sm_word_integer(words, sm_next_word(words), what, least, most, value);
}

static inline sm_status sm_next_real(sm_words *words, double *value)
{
    if (sm_words_left(words) && sm_pass_word(words, sm_scan_finite_at(words, words->next, value)))
        return SM_OK;
    return sm_word_real(words, sm_next_word(words), value);
}

/* Fails with the file, the line, what was expected there and the word that was found. */
sm_status sm_fail_word(const sm_words *words, sm_word word, const char *expected);

#endif
