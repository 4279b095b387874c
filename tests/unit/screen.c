/* The screen of sparse rows in every kernel that this CPU can run, against the defined distance. */
#include "engine/kernels/kernel.h"
#include "tests/unit/support.h"

#include <math.h>

enum {
    SCREENED_COLUMNS = 40,
    SCREENED_CENTERS = 7 * SM_LINE_CENTERS
};

typedef struct screened {
    double centers[SCREENED_CENTERS][SCREENED_COLUMNS];
    double squares[SCREENED_CENTERS];
    uint16_t values[SCREENED_COLUMNS * SCREENED_CENTERS];
    float gains[SCREENED_CENTERS];
    float narrow_squares[SCREENED_CENTERS];
    sm_column_table table;
} screened;

/* The centers differ from the first by about what the table rounds away, or by far more. */
static void make_screened(screened *made, uint64_t *state, double scale, double spread)
{
    uint32_t count = 1 + (uint32_t)random_below(state, SCREENED_CENTERS);
    size_t stride = ((size_t)count + SM_LINE_CENTERS - 1) / SM_LINE_CENTERS * SM_LINE_CENTERS;
    *made = (screened){.table = {made->values, made->gains, made->narrow_squares, count, stride}};
    for (size_t center = 0; center < stride; center++) {
        for (size_t column = 0; center < count && column < SCREENED_COLUMNS; column++) {
            double value = center ? made->centers[0][column] * (1 + spread * random_normal(state))
                                  : scale * random_normal(state);
            value *= spread < 1 || center == 0 || random_below(state, 4) == 0;
            made->centers[center][column] = value;
            made->squares[center] += value * value;
            made->values[column * stride + sm_table_place(center)] = sm_table_value(value);
        }
        made->gains[center] = 2;
        made->narrow_squares[center] = center < count ? (float)made->squares[center] : INFINITY;
    }
}

START_TEST(screening_keeps_the_nearest_centers_and_few_others)
{
    static screened made;
    const double scales[] = {1, 1e-160, 1e-44, 1e-21, 1e-17, 1e9, 3e18, 1e37, 1e100};
    const sm_kernel *kernel = sm_kernel_find(some_kernel((uint64_t)_i));
    uint64_t state = (uint64_t)_i;
    double scale = scales[_i / 4 % 9];
    double spread = (double[]){1, 1e-2, 1e-3, 1e-15}[_i / 36];
    make_screened(&made, &state, scale, spread);
    size_t plain_kept = 0;
    for (int trial = 0; trial < 9 * 20; trial++) {
        double values[SCREENED_COLUMNS];
        uint32_t indices[SCREENED_COLUMNS];
        sm_screened_row row = {.values = values, .indices = indices};
        double own = 0;
        for (uint32_t column = 0; column < SCREENED_COLUMNS; column++)
            if (random_below(&state, 2 + (size_t)trial / 9) == 0) {
                indices[row.length] = column;
                values[row.length] = scales[trial % 9] * random_normal(&state);
                own += values[row.length] * values[row.length];
                row.upcoming = (sm_upcoming){indices, ++row.length};
            }
        double squares[SCREENED_CENTERS];
        bool apart[SCREENED_CENTERS];
        double least = INFINITY;
        for (size_t center = 0; center < made.table.count; center++) {
            double sum = 0;
            apart[center] = true;
            for (size_t entry = 0; entry < row.length; entry++) {
                sum += values[entry] * (values[entry] - 2 * made.centers[center][indices[entry]]);
                apart[center] &= made.centers[center][indices[entry]] == 0;
            }
            least = fmin(least, squares[center] = sum + made.squares[center]);
        }
        float lowers[SCREENED_CENTERS];
        float overlaps[SCREENED_CENTERS];
        uint32_t kept[SCREENED_CENTERS];
        sm_screened found =
            kernel->screen(&made.table, &row, trial % 2 ? (float)(least - own) : INFINITY,
                           &(sm_sieve){lowers, overlaps, kept});
        uint32_t count = found.kept;
        uint32_t place = 0;
        bool sound = true;
        for (uint32_t center = 0; center < made.table.count; center++) {
            bool is_kept = place < count && kept[place] == center;
            place += is_kept;
            sound &=
                (is_kept || squares[center] > least + (trial % 2 ? 0 : fmax(found.margin, 0))) &&
                (overlaps[center] != 0 || apart[center]);
        }
        ck_assert(sound && place == count);
        plain_kept += trial % 9 == 0 ? count : 0;
    }
    if (scale == 1 && spread == 1)
        ck_assert_uint_le(plain_kept, 30);
}
END_TEST

SUITE(screen)
{
    tcase_add_loop_test(tests, screening_keeps_the_nearest_centers_and_few_others, 0, 4 * 36);
}
