/* Text for people. Every line goes through `say`, so that no control character from a user's ids,
 * terms or file names reaches a terminal. */
#ifndef SM_CLI_TERMINAL_H
#define SM_CLI_TERMINAL_H

#include "io/error.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    LINE_BYTES = 2048,
    PRINTABLE_BYTES = 3 * LINE_BYTES /* a bad byte becomes a character of three */
};

/* Prints one line, of at most LINE_BYTES, and ends it. */
__attribute__((format(printf, 2, 3))) void say(FILE *stream, const char *format, ...);

/* What `say` makes of a text: valid UTF-8 without controls. Gives its length. */
__attribute__((format(printf, 2, 0))) size_t
format_printable(char line[PRINTABLE_BYTES], const char *format, va_list arguments);

/* Copies at most `most` characters of `text` as valid UTF-8, and ends a cut text with "...". */
void excerpt(char *copy, size_t capacity, const char *text, size_t most);

/* Fails if anything that was sent to standard output did not arrive. */
sm_status flush_output(sm_error *error);

/* A few words, valid until the end of the statement: say("%s rows", grouped(n).text). */
typedef struct phrase {
    char text[48];
} phrase;

__attribute__((format(printf, 1, 2))) phrase make_phrase(const char *format, ...);
phrase grouped(uint64_t number);                   /* 1,234,567 */
phrase counted(uint64_t number, const char *noun); /* 1 row, 2 rows */
phrase size_phrase(uint64_t bytes);                /* 64M, 7.3M */
phrase time_phrase(double seconds);                /* 0.42 s, 3 min 20 s */

#endif
