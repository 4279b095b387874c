#include "io/format/words.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SHOWN_BYTES = 40
};

static bool is_among(char character, const char *characters)
{
    while (*characters && *characters != character)
        characters++;
    return *characters != '\0';
}

sm_status sm_next_words(sm_source *source, const char *comments, bool blank_too, sm_words *words)
{
    for (;;) {
        char *line = NULL;
        size_t length = 0;
        SM_TRY(sm_source_bare_line(source, &line, &length));
        *words = (sm_words){line, line ? line + length : NULL, source};
        if (!line || (sm_words_left(words) ? !is_among(*words->next, comments) : blank_too))
            return SM_OK;
    }
}

void sm_drop_comment(sm_words *words)
{
    const char *comment = memchr(words->next, '#', (size_t)(words->end - words->next));
    words->end = comment ? comment : words->end;
}

sm_status sm_fail_word(const sm_words *words, sm_word word, const char *expected)
{
    const sm_source *source = words->source;
    if (!words->next)
        return sm_fail(source->error, SM_BAD_INPUT, "%s: expected %s, but the file %s",
                       source->name, expected, source->line ? "ends" : "is empty");
    char found[SHOWN_BYTES + 8] = "nothing";
    if (word.length)
        snprintf(found, sizeof found, "'%.*s'",
                 (int)(word.length < SHOWN_BYTES ? word.length : SHOWN_BYTES), word.text);
    bool zeros = word.length && memchr(word.text, '\0', word.length);
    return sm_fail(source->error, SM_BAD_INPUT, "%s: line %" PRIu64 ": expected %s, but found %s",
                   source->name, source->line, expected,
                   zeros ? "a zero byte; if the text is UTF-16, give --encoding" : found);
}

sm_status sm_word_integer(const sm_words *words, sm_word word, const char *what, uint64_t least,
                          uint64_t most, uint64_t *value)
{
    if (sm_parse_unsigned(word.text, word.length, value) && *value >= least && *value <= most)
        return SM_OK;
    /* numpy.savetxt and R write whole numbers as 3.0e+00 or 1e+05. */
    double real = 0;
    if (sm_parse_real(word.text, word.length, '.', &real) && real >= (double)least &&
        real <= (double)most && real < 0x1p53 && real == floor(real)) {
        *value = (uint64_t)real;
        return SM_OK;
    }
    char expected[128];
    snprintf(expected, sizeof expected, "%s from %" PRIu64 " to %" PRIu64, what, least, most);
    return sm_fail_word(words, word, expected);
}

sm_status sm_word_real(const sm_words *words, sm_word word, double *value)
{
    if (!sm_parse_real(word.text, word.length, '.', value))
        return sm_fail_word(words, word, "a number");
    return isfinite(*value) ? SM_OK : sm_fail_word(words, word, "a finite number");
}

sm_status sm_end_of_line(sm_words *words)
{
    if (!sm_words_left(words))
        return SM_OK;
    return sm_fail_word(words, sm_next_word(words), "the end of the line");
}
