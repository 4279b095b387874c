#include "io/format/number.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef unsigned __int128 uint128;

enum {
    WORD_DIGITS = 19,      /* always fit 64 bits */
    DECISIVE_DIGITS = 768, /* no point halfway between two doubles has more */
    PRINTED_DIGITS = 15,
    FIXED_WHOLE_DIGITS = 7, /* with 8 decimals, a double holds them exactly */
    LEAST_FIXED_COUNT = 6
};

/* significand * 2^exponent, with the top bit set. The true value is at most `error` units more. */
typedef struct binary {
    uint64_t significand;
    int exponent;
    unsigned error;
} binary;

#define ZEROS(power) __builtin_clzll((uint64_t)(power))
#define TIMES(power)                                                                               \
    {                                                                                              \
        (uint64_t)(power) << ZEROS(power), -ZEROS(power), 0                                        \
    }
#define OVER(power)                                                                                \
    {                                                                                              \
        (uint64_t)(((uint128)1 << (127 - ZEROS(power))) / (uint64_t)(power)), ZEROS(power) - 127,  \
            1                                                                                      \
    }

static const binary powers_of_ten[2 * WORD_DIGITS + 1] = {
    OVER(1e19),  OVER(1e18),  OVER(1e17),  OVER(1e16),  OVER(1e15),  OVER(1e14),  OVER(1e13),
    OVER(1e12),  OVER(1e11),  OVER(1e10),  OVER(1e9),   OVER(1e8),   OVER(1e7),   OVER(1e6),
    OVER(1e5),   OVER(1e4),   OVER(1e3),   OVER(1e2),   OVER(1e1),   TIMES(1e0),  TIMES(1e1),
    TIMES(1e2),  TIMES(1e3),  TIMES(1e4),  TIMES(1e5),  TIMES(1e6),  TIMES(1e7),  TIMES(1e8),
    TIMES(1e9),  TIMES(1e10), TIMES(1e11), TIMES(1e12), TIMES(1e13), TIMES(1e14), TIMES(1e15),
    TIMES(1e16), TIMES(1e17), TIMES(1e18), TIMES(1e19),
};

static const uint32_t small_powers[] = {1,      10,      100,      1000,     10000,
                                        100000, 1000000, 10000000, 100000000};

static binary normalized(uint64_t significand, int exponent)
{
    int zeros = __builtin_clzll(significand);
    return (binary){significand << zeros, exponent - zeros, 0};
}

/* The factor and the product each lose under 2^-63 of their value, which is under 2 units. So
 * `error` bounds the relative error in units of 2^-64, and with it the absolute one. */
static inline binary times_power_of_ten(binary number, int power)
{
    do {
        int step = power < -WORD_DIGITS ? -WORD_DIGITS : power;
        step = step > WORD_DIGITS ? WORD_DIGITS : step;
        const binary *factor = &powers_of_ten[WORD_DIGITS + step];
        uint128 product = (uint128)number.significand * factor->significand;
        uint64_t high = (uint64_t)(product >> 64);
        uint64_t short_by = ~high >> 63;
        number.significand = high << short_by | ((uint64_t)product >> 63 & short_by);
        number.exponent += factor->exponent + 64 - (int)short_by;
        number.error += 3 + 2 * factor->error;
        power -= step;
    } while (power != 0);
    return number;
}

/* Fails where the error leaves the rounding open, and for results that are not normal. */
static inline bool round_quickly(uint64_t digits, int64_t power, double *value)
{
    static const double divisors[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    /* Both operands are exact, so the quotient is rounded once. */
    if (FLT_EVAL_METHOD == 0 && digits < (uint64_t)1e15 && power <= 0 && power >= -15) {
        *value = (double)(int64_t)digits / divisors[-power];
        return true;
    }
    if (digits == 0 || power == 0) {
        *value = (double)digits;
        return true;
    }
    if (power < -300 || power > 280)
        return false;
    binary number = times_power_of_ten(normalized(digits, 0), (int)power);
    uint64_t dropped = number.significand & 0x7ff;
    if (0x400 - dropped <= number.error)
        return false;
    /* The significand's top bit, and any carry from rounding, add to the exponent's field. */
    uint64_t bits =
        ((uint64_t)(number.exponent + 1085) << 52) + (number.significand >> 11) + (dropped >> 10);
    memcpy(value, &bits, sizeof bits);
    return true;
}

static bool is_digit(char character)
{
    return (unsigned char)(character - '0') < 10;
}

/* The digits of [text, end) times 10^power. strtod sees no decimal mark, so no locale matters. */
__attribute__((noinline)) static double round_slowly(const char *text, const char *end,
                                                     int64_t power)
{
    char plain[DECISIVE_DIGITS + 3 + SM_NUMBER_BYTES];
    char *next = plain;
    bool inexact = false;
    for (; text < end; text++) {
        if (!is_digit(*text) || (*text == '0' && next == plain))
            continue;
        if (next < plain + DECISIVE_DIGITS) {
            *next++ = *text;
            continue;
        }
        inexact |= *text != '0';
        power++;
    }
    *next++ = inexact ? '1' : '0';
    power--;
    *next++ = 'e';
    *next++ = power < 0 ? '-' : '+';
    *sm_print_unsigned(next, (uint64_t)llabs(power)) = '\0';
    return strtod(plain, NULL);
}

/* Appends a run of digits to `digits`, which wraps when they are too many. */
static inline const char *scan_digits(const char *text, const char *end, uint64_t *digits)
{
    for (; text < end && is_digit(*text); text++)
        *digits = *digits * 10 + (uint64_t)(*text - '0');
    return text;
}

/* Eight bytes of text, in which each digit has become its value. */
static inline uint64_t digit_word(const char *text)
{
    uint64_t word = 0;
    memcpy(&word, text, sizeof word);
    return word ^ 0x3030303030303030U;
}

/* Its lowest set bit lies in the first byte that is no digit. */
static inline uint64_t other_bytes(uint64_t word)
{
    return (word | (word + 0x7676767676767676U)) & 0x8080808080808080U;
}

static inline uint32_t value_of_digits(uint64_t word)
{
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffU;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffU;
    return (uint32_t)(word * 10000 + (word >> 32));
}

/* As scan_digits, for runs that tend to be long: eight bytes at a time. */
static inline const char *scan_fraction(const char *text, const char *end, uint64_t *digits)
{
    while (end - text >= 8) {
        uint64_t word = digit_word(text);
        uint64_t others = other_bytes(word);
        unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
        *digits = *digits * small_powers[count] +
                  value_of_digits(word << (32 - 4 * count) << (32 - 4 * count));
        if (others)
            return text + count;
        text += 8;
    }
    return scan_digits(text, end, digits);
}

static inline const char *scan_exponent(const char *text, const char *end, int64_t *power)
{
    if (end - text < 2 || (*text | 0x20) != 'e')
        return text;
    const char *next = text + 1 + (text[1] == '-' || text[1] == '+');
    if (next == end || !is_digit(*next))
        return text;
    int64_t exponent = 0;
    for (; next < end && is_digit(*next); next++)
        if (exponent < INT64_MAX / 100)
            exponent = exponent * 10 + (*next - '0');
    *power += text[1] == '-' ? -exponent : exponent;
    return next;
}

__attribute__((noinline)) static const char *scan_word(const char *text, const char *end,
                                                       double *value)
{
    static const char words[][9] = {"nan", "infinity", "inf"};
    for (size_t word = 0; word < 3; word++) {
        size_t length = 0;
        while (text + length < end && (text[length] | 0x20) == words[word][length])
            length++;
        if (words[word][length] == '\0') {
            *value = word == 0 ? NAN : INFINITY;
            return text + length;
        }
    }
    return NULL;
}

static inline const char *scan_magnitude(const char *text, const char *end, char mark,
                                         double *value)
{
    uint64_t digits = 0;
    int64_t power = 0;
    const char *digits_end = scan_digits(text, end, &digits);
    int64_t count = digits_end - text;
    if (digits_end < end && *digits_end == mark) {
        const char *fraction = digits_end + 1;
        digits_end = scan_fraction(fraction, end, &digits);
        power = fraction - digits_end;
        count -= power;
    }
    if (count == 0)
        return scan_word(text, end, value);
    const char *after = scan_exponent(digits_end, end, &power);
    for (const char *lead = text; count > WORD_DIGITS && (*lead == '0' || *lead == mark); lead++)
        count -= *lead == '0';
    if (count > WORD_DIGITS || !round_quickly(digits, power, value))
        *value = round_slowly(text, digits_end, power);
    return after;
}

/* Signs are as good as random, so they take no branch. */
static inline double with_sign(double magnitude, uint64_t negative)
{
    uint64_t bits = 0;
    memcpy(&bits, &magnitude, sizeof bits);
    bits |= negative << 63;
    memcpy(&magnitude, &bits, sizeof bits);
    return magnitude;
}

const char *sm_scan_real(const char *text, const char *end, char mark, double *value)
{
    if (text == end)
        return NULL;
    uint64_t negative = *text == '-';
    double magnitude = 0;
    const char *after = scan_magnitude(text + (negative | (*text == '+')), end, mark, &magnitude);
    *value = with_sign(magnitude, negative);
    return after;
}

/* Reads up to `most` numbers that each have the same count of decimals, 1 to 8, and a delimiter
 * after them. Where the next begins then hardly depends on the text, so the processor works on
 * several at once. Gives the count. */
__attribute__((noinline)) static size_t scan_fixed(const char **next, const char *end, char mark,
                                                   char delimiter, unsigned decimals, size_t most,
                                                   double *values)
{
    const uint64_t scale = small_powers[decimals];
    const char *text = *next;
    size_t count = 0;
    for (; count < most && end - text > 1 + FIXED_WHOLE_DIGITS + 1 + 8; count++) {
        uint64_t negative = *text == '-';
        const char *at = text + negative;
        uint64_t whole = 0;
        at = scan_digits(at, at + FIXED_WHOLE_DIGITS, &whole);
        uint64_t word = digit_word(at + 1) << (64 - 8 * decimals);
        if (*at != mark || other_bytes(word) || at[1 + decimals] != delimiter)
            break;
        /* Both operands are exact, so the quotient is rounded once. */
        int64_t digits = (int64_t)(whole * scale + value_of_digits(word));
        values[count] = with_sign((double)digits / (double)(int64_t)scale, negative);
        text = at + decimals + 2;
    }
    *next = text;
    return count;
}

/* The bytes after the mark of a number, if there are 1 to 8; otherwise 0. */
static unsigned decimals_of(const char *text, const char *end, char mark)
{
    for (unsigned decimals = 1; decimals <= 8 && decimals < end - text; decimals++)
        if (*(end - 1 - decimals) == mark)
            return decimals;
    return 0;
}

__attribute__((flatten)) const char *sm_scan_reals(const char *text, const char *end, char mark,
                                                   char delimiter, size_t count, double *values)
{
    for (size_t done = 0;;) {
        const char *after = sm_scan_real(text, end, mark, &values[done++]);
        if (!after || done == count)
            return after;
        if (after == end || *after != delimiter)
            return NULL;
        bool guess = FLT_EVAL_METHOD == 0 && done == 1 && count >= LEAST_FIXED_COUNT;
        unsigned decimals = guess ? decimals_of(text, after, mark) : 0;
        text = after + 1;
        if (decimals)
            done += scan_fixed(&text, end, mark, delimiter, decimals, count - 2, values + 1);
    }
}

const char *sm_scan_unsigned(const char *text, const char *end, uint64_t *value)
{
    uint64_t digits = 0;
    const char *after = scan_fraction(text, end, &digits);
    *value = digits;
    return after > text && after - text <= WORD_DIGITS ? after : NULL;
}

__attribute__((flatten)) const char *
sm_scan_triplet(const char *text, const char *end, char delimiter, bool valued, sm_triplet *triplet)
{
    text = sm_scan_unsigned(text, end, &triplet->row);
    if (!text || text == end || *text != delimiter)
        return NULL;
    text = sm_scan_unsigned(text + 1, end, &triplet->column);
    if (!text || !valued)
        return text;
    return text < end && *text == delimiter ? sm_scan_real(text + 1, end, '.', &triplet->value)
                                            : NULL;
}

bool sm_parse_unsigned(const char *text, size_t length, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t index = 0; index < length; index++)
        if (!is_digit(text[index]) || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, (uint64_t)(text[index] - '0'), &sum))
            return false;
    *value = sum;
    return length > 0;
}

/* The eight digits of a value below 10^8, one a byte, with the first in the lowest. */
static inline uint64_t spread_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007fU;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000fU;
    return tens | (twos - tens * 10) << 8;
}

static inline char *put_digits(char *text, uint64_t spread, unsigned skipped)
{
    uint64_t word = (spread | 0x3030303030303030U) >> 8 * skipped;
    memcpy(text, &word, sizeof word);
    return text + 8 - skipped;
}

static inline char *put_leading_digits(char *text, uint64_t value)
{
    uint64_t spread = spread_digits(value);
    return put_digits(text, spread, (unsigned)__builtin_ctzll(spread | (uint64_t)1 << 56) / 8);
}

char *sm_print_unsigned(char *text, uint64_t value)
{
    const uint64_t eight = 100000000;
    if (value < eight)
        return put_leading_digits(text, value);
    if (value < eight * eight) {
        text = put_leading_digits(text, value / eight);
    } else {
        text = put_leading_digits(text, value / eight / eight);
        text = put_digits(text, spread_digits(value / eight % eight), 0);
    }
    return put_digits(text, spread_digits(value % eight), 0);
}

/* The first PRINTED_DIGITS digits of a positive value, and the power of ten of the first. */
static uint64_t leading_digits(double value, int *power)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    int field = (int)(bits >> 52);
    binary exact =
        field ? (binary){bits << 11 | (uint64_t)1 << 63, field - 1086, 0} : normalized(bits, -1074);
    /* 78913 / 2^18 is log10(2), so this guess is right or one too low. */
    for (*power = (exact.exponent + 63) * 78913 >> 18;; ++*power) {
        binary scaled = times_power_of_ten(exact, PRINTED_DIGITS - 1 - *power);
        uint64_t digits = ((scaled.significand >> (-scaled.exponent - 1)) + 1) / 2;
        if (digits < (uint64_t)1e15)
            return digits;
    }
}

static char *print_magnitude(char *text, double value)
{
    int power = 0;
    uint64_t leading = leading_digits(value, &power);
    uint64_t high = spread_digits(leading / 100000000);
    uint64_t low = spread_digits(leading % 100000000);
    int count = PRINTED_DIGITS - (low ? __builtin_clzll(low) : 64 + __builtin_clzll(high)) / 8;
    bool scientific = power < -4 || power >= PRINTED_DIGITS;
    if (power < 0 && !scientific) {
        memset(text, '0', 8);
        text[1] = '.';
        put_digits(put_digits(text + 1 - power, high, 1), low, 0);
        return text + 1 - power + count;
    }
    int whole = scientific ? 1 : power + 1;
    put_digits(put_digits(text, high, 1), low, 0);
    memmove(text + whole + 1, text + whole, 16);
    text[whole] = '.';
    text += count > whole ? count + 1 : whole;
    if (!scientific)
        return text;
    *text++ = 'e';
    *text++ = power < 0 ? '-' : '+';
    *text = '0';
    return sm_print_unsigned(text + (abs(power) < 10), (uint64_t)abs(power));
}

char *sm_print_real(char *text, double value)
{
    *text = '-';
    text += value < 0;
    if (value == 0)
        return sm_print_unsigned(text, 0);
    if (!isfinite(value))
        return stpcpy(text, isnan(value) ? "nan" : "inf");
    return print_magnitude(text, fabs(value));
}
