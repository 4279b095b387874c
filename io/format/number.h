/* Decimal numbers to and from text, with the same result in any locale and on any machine.
 * Text needs no terminator, and nothing past its end is read. */
#ifndef SM_IO_FORMAT_NUMBER_H
#define SM_IO_FORMAT_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Reads the number that `text` begins with, correctly rounded, and returns where it ends, or NULL
 * if there is none. A number is a sign, digits with at most one decimal `mark`, and an exponent;
 * or "inf", "infinity" or "nan" in either case. One too large for a double is infinite. */
const char *sm_scan_real(const char *text, const char *end, char mark, double *value);

/* The same for `count` > 0 numbers with one `delimiter` between each two. */
const char *sm_scan_reals(const char *text, const char *end, char mark, char delimiter,
                          size_t count, double *values);

/* True if the whole text is such a number. */
static inline bool sm_parse_real(const char *text, size_t length, char mark, double *value)
{
    return length > 0 && sm_scan_real(text, text + length, mark, value) == text + length;
}

/* Reads the 1 to 19 digits that `text` begins with, and returns where they end, or else NULL. */
const char *sm_scan_unsigned(const char *text, const char *end, uint64_t *value);

typedef struct sm_triplet {
    uint64_t row;
    uint64_t column;
    double value;
} sm_triplet;

/* The same for two such numbers and, if `valued`, a real one, with one `delimiter` between each. */
const char *sm_scan_triplet(const char *text, const char *end, char delimiter, bool valued,
                            sm_triplet *triplet);

/* True if the whole text is digits, and their value fits. */
bool sm_parse_unsigned(const char *text, size_t length, uint64_t *value);

enum {
    SM_NUMBER_BYTES = 48 /* what the two below may overwrite; they return the text's end */
};

char *sm_print_unsigned(char *text, uint64_t value);

/* At most 15 significant digits, in the style of printf's %.15g. */
char *sm_print_real(char *text, double value);

#endif
