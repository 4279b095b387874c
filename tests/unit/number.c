#include "tests/unit/support.h"

#include "io/format/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t bits_of(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void assert_parses_as_strtod(const char *text)
{
    double value = 0;
    if (!sm_parse_real(text, strlen(text), '.', &value) ||
        bits_of(value) != bits_of(strtod(text, NULL)))
        ck_abort_msg("%s gave %.17g", text, value);
}

static double random_double(uint64_t *seed, int round)
{
    int range = round % 2 ? 1070 : 40;
    return ldexp(random_normal(seed), (int)random_below(seed, 2 * range - 55) - range);
}

START_TEST(reals_are_correctly_rounded)
{
    uint64_t seed = 1;
    char text[1200];
    for (int round = 0; round < 100000; round++) {
        double value = random_double(&seed, round);
        int digits = (int)random_below(&seed, 22);
        snprintf(text, sizeof text, round % 3 ? "%.*g" : "%.*f", digits, value);
        assert_parses_as_strtod(text);
        long double halfway = ((long double)value + nextafter(value, 0)) / 2;
        snprintf(text, sizeof text, "%.*Le", round % 64 ? 15 + digits % 4 : 900, halfway);
        assert_parses_as_strtod(text);
    }
}
END_TEST

START_TEST(every_form_of_a_number_is_read)
{
    static const char *const texts[] = {"0",     "-0.0",      "+1",
                                        ".5",    "5.",        "1E5",
                                        "1e400", "1e-400",    "0e999999999999999999999",
                                        "-Inf",  "infinity",  "9007199254740993",
                                        "NaN",   "4.9e-324",  "18446744073709551616",
                                        "007",   "1.797e308", "0.00000000000000000000000"};
    for (size_t index = 0; index < sizeof texts / sizeof *texts; index++)
        assert_parses_as_strtod(texts[index]);
    double value = 0;
    ck_assert(sm_parse_real("-1,25e1 and more", 7, ',', &value));
    ck_assert_double_eq(value, -12.5);
}
END_TEST

START_TEST(other_text_is_refused)
{
    static const char *const texts[] = {"",    "-",    ".",   "e5", "1e", "1e+",  "1.2.3",
                                        "1,5", "0x10", "--1", " 1", "1 ", "nano", "in"};
    double value = 0;
    for (size_t index = 0; index < sizeof texts / sizeof *texts; index++)
        ck_assert_msg(!sm_parse_real(texts[index], strlen(texts[index]), '.', &value), "%s",
                      texts[index]);
    uint64_t whole = 0;
    ck_assert(sm_parse_unsigned("18446744073709551615", 20, &whole));
    ck_assert_uint_eq(whole, UINT64_MAX);
    ck_assert(!sm_parse_unsigned("18446744073709551616", 20, &whole));
    ck_assert(!sm_parse_unsigned("-1", 2, &whole));
}
END_TEST

START_TEST(numbers_print_as_printf_does)
{
    uint64_t seed = 2;
    char text[SM_NUMBER_BYTES];
    char expected[64];
    for (int round = 0; round < 100000; round++) {
        double value = random_double(&seed, round);
        *sm_print_real(text, value) = '\0';
        if (fabs(strtod(text, NULL) - value) > fabs(value) * 5.3e-15)
            ck_abort_msg("%.17g gave %s", value, text);

        snprintf(text, sizeof text, "%.*g", 1 + round % 15, value);
        value = strtod(text, NULL);
        snprintf(expected, sizeof expected, "%.15g", value);
        *sm_print_real(text, value) = '\0';
        if (isnormal(value) && strcmp(text, expected) != 0)
            ck_abort_msg("%s gave %s", expected, text);

        unsigned long long whole = random_below(&seed, UINT64_MAX) >> round % 64;
        snprintf(expected, sizeof expected, "%llu", whole);
        *sm_print_unsigned(text, whole) = '\0';
        if (strcmp(text, expected) != 0)
            ck_abort_msg("%s gave %s", expected, text);
    }
    *sm_print_real(text, nextafter(1, 0)) = '\0';
    ck_assert_str_eq(text, "1");
}
END_TEST

/* Most cells have the row's count of decimals, which the scan comes to expect. */
START_TEST(a_row_is_read_as_its_cells_are)
{
    enum {
        CELLS = 12
    };
    static const char *const odd_cells[] = {"7",   "1e3", "+.5", "-0.0", "2.5e1",
                                            "nan", "3.",  "x",   ""};
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        char text[CELLS * 32];
        char *end = text;
        double wanted[CELLS];
        double found[CELLS];
        bool sound = true;
        for (size_t cell = 0; cell < CELLS; cell++) {
            double value = ldexp(random_normal(&seed), (int)random_below(&seed, round % 40 + 1));
            size_t odd = random_below(&seed, 100);
            size_t length =
                (size_t)(odd < 9 ? sprintf(end, "%s", odd_cells[odd])
                                 : sprintf(end, "%.*f", round % 11 + (odd == 9), value));
            sound &= sm_parse_real(end, length, '.', &wanted[cell]);
            end += length;
            *end++ = ',';
        }
        if (sm_scan_reals(text, end, '.', ',', CELLS, found) != (sound ? end - 1 : NULL))
            ck_abort_msg("wrong end of %.*s", (int)(end - text), text);
        for (size_t cell = 0; sound && cell < CELLS; cell++)
            if (bits_of(found[cell]) != bits_of(wanted[cell]))
                ck_abort_msg("%.*s gave %.17g", (int)(end - text), text, found[cell]);
    }
}
END_TEST

SUITE(number)
{
    tcase_add_test(tests, reals_are_correctly_rounded);
    tcase_add_test(tests, every_form_of_a_number_is_read);
    tcase_add_test(tests, a_row_is_read_as_its_cells_are);
    tcase_add_test(tests, other_text_is_refused);
    tcase_add_test(tests, numbers_print_as_printf_does);
}
