/* Every kernel that this CPU can run, against the plain definitions. */
#include "engine/kernels/kernel.h"
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_COLUMNS = 150,
    PROBES = 15,
    CASES = 120
};

typedef struct example {
    const sm_kernel *kernel;
    sm_frame frame;
    sm_precision precision;
    uint32_t count;
    double values[SM_TILE_ROWS + PROBES + 1][MOST_COLUMNS]; /* rows, probes, origin */
    void *stored[SM_TILE_ROWS + PROBES + 1];                /* of just their size, for ASan */
    sm_tile tile;
    _Alignas(64) uint32_t tile_words[MOST_COLUMNS * SM_TILE_ROWS];
    uint32_t staging[16 * 48];
    uint32_t probe_words[PROBES][MOST_COLUMNS + 16];
    sm_probe probes[PROBES];
    sm_scores scores[PROBES];
} example;

static example the;

static void make_example(int number)
{
    uint64_t state = (uint64_t)number;
    memset(&the, 0, sizeof the);
    the.kernel = sm_kernel_find(some_kernel((uint64_t)number));
    the.precision = random_below(&state, 2) ? SM_BYTES : SM_FLOATS;
    the.count = 1 + (uint32_t)random_below(&state, SM_TILE_ROWS);
    the.frame = (sm_frame){.columns = 1 + (uint32_t)random_below(&state, MOST_COLUMNS),
                           .wide = random_below(&state, 2),
                           .scale = 0.25};
    for (size_t row = 0; row <= SM_TILE_ROWS + PROBES; row++) {
        double size = exp(random_normal(&state));
        the.stored[row] =
            malloc(the.frame.columns * (the.frame.wide ? sizeof(double) : sizeof(float)));
        for (size_t column = 0; column < the.frame.columns; column++) {
            double value = 3 + size * random_normal(&state);
            if (the.frame.wide)
                the.values[row][column] = ((double *)the.stored[row])[column] = value;
            else
                the.values[row][column] = ((float *)the.stored[row])[column] = (float)value;
        }
    }
    if (random_below(&state, 3))
        the.frame.origin = the.stored[SM_TILE_ROWS + PROBES];
    else
        memset(the.values[SM_TILE_ROWS + PROBES], 0, sizeof *the.values);
}

static void free_example(void)
{
    for (size_t row = 0; row <= SM_TILE_ROWS + PROBES; row++)
        free(the.stored[row]);
}

static void pack_and_encode(void)
{
    the.tile.words = the.tile_words;
    the.kernel->pack(&the.frame, the.precision, (const void *const *)the.stored, the.count,
                     &the.tile, the.staging);
    for (size_t probe = 0; probe < PROBES; probe++)
        the.kernel->encode(&the.frame, the.precision, the.stored[SM_TILE_ROWS + probe],
                           the.probe_words[probe], &the.probes[probe]);
}

static double framed_dot(size_t a, size_t b)
{
    const double *origin = the.values[SM_TILE_ROWS + PROBES];
    double sum = 0;
    for (size_t column = 0; column < the.frame.columns; column++)
        sum += (the.values[a][column] - origin[column]) * (the.values[b][column] - origin[column]);
    return sum * the.frame.scale * the.frame.scale;
}

static double framed_distance(size_t a, size_t b)
{
    return sqrt(framed_dot(a, a) + framed_dot(b, b) - 2 * framed_dot(a, b));
}

START_TEST(scores_are_dot_products_within_the_stated_errors)
{
    make_example(_i);
    pack_and_encode();
    the.kernel->score(&the.tile, the.probes, PROBES, the.scores);
    double rounding = sm_filter_rounding(the.precision, the.frame.columns);
    for (size_t row = 0; row < the.count; row++) {
        double length = sqrt(framed_dot(row, row));
        double error = the.tile.error[row];
        ck_assert(error <= length * (the.precision == SM_BYTES ? 0.05 : 1e-6) + 1e-14);
        ck_assert(fabs(sqrtf(the.tile.square[row]) - length) <= error + rounding * length);
        for (size_t probe = 0; probe < PROBES; probe++) {
            double other = sqrtf(the.probes[probe].square);
            double allowed = error * other + length * the.probes[probe].error;
            ck_assert(fabs(the.scores[probe].of[row] - framed_dot(row, SM_TILE_ROWS + probe)) <=
                      allowed + rounding * length * other);
        }
    }
    free_example();
}
END_TEST

static sm_spread score_as_centers(void)
{
    sm_spread spread = {.rounding = sm_filter_rounding(the.precision, the.frame.columns)};
    for (sm_probe *probe = the.probes; probe < the.probes + PROBES; probe++) {
        probe->gain *= -2;
        probe->bias = probe->square * (1 - sm_deflation(spread.rounding));
        spread.largest_error = fmaxf(spread.largest_error, probe->error);
        spread.relative_error =
            fmaxf(spread.relative_error, probe->error / (sqrtf(probe->square) - probe->error));
    }
    the.kernel->score(&the.tile, the.probes, PROBES, the.scores);
    return spread;
}

START_TEST(verdicts_never_rule_out_the_nearest_center)
{
    make_example(_i);
    pack_and_encode();
    sm_spread spread = score_as_centers();
    sm_ranking ranking;
    sm_bounds bounds;
    sm_verdict verdict = {0};
    uint64_t masks[PROBES];
    for (size_t row = 0; row < SM_TILE_ROWS; row++)
        bounds.upper[row] = bounds.lower[row] = INFINITY;
    the.kernel->rank(the.scores, PROBES, the.count, &ranking);
    the.kernel->judge(&the.tile, &ranking, &spread, &bounds, &verdict);
    the.kernel->select(the.scores, PROBES, the.count, &verdict.limits, masks);
    for (size_t row = 0; row < the.count; row++) {
        bool clear = verdict.clear >> row & 1;
        ck_assert(clear != (verdict.contested >> row & 1));
        size_t lowest = (size_t)ranking.index[row];
        ck_assert(the.scores[lowest].of[row] == ranking.lowest[row]);
        ck_assert(framed_distance(row, SM_TILE_ROWS + lowest) <= bounds.upper[row]);
        for (size_t probe = 0; probe < PROBES; probe++) {
            bool selected = masks[probe] >> row & 1;
            double distance = framed_distance(row, SM_TILE_ROWS + probe);
            ck_assert(selected == (the.scores[probe].of[row] <= verdict.limits.of[row]));
            ck_assert(probe == lowest || the.scores[probe].of[row] >= ranking.second[row]);
            if (clear)
                ck_assert(probe == lowest || distance >= bounds.lower[row]);
            else
                ck_assert(selected || distance > bounds.upper[row]);
        }
    }
    free_example();
}
END_TEST

START_TEST(rows_out_of_range_are_left_out)
{
    make_example(_i);
    const float values[] = {NAN, INFINITY, -3e38F};
    if (the.frame.wide)
        *(double *)the.stored[0] = *(double *)the.stored[SM_TILE_ROWS] = values[_i % 3];
    else
        *(float *)the.stored[0] = *(float *)the.stored[SM_TILE_ROWS] = values[_i % 3];
    pack_and_encode();
    the.kernel->score(&the.tile, the.probes, PROBES, the.scores);
    ck_assert(the.tile.error[0] == INFINITY && the.probes[0].error == INFINITY);
    ck_assert(the.scores[1].of[0] == 0 && the.scores[0].of[the.count - 1] == 0);
    free_example();
}
END_TEST

static double ordered_sum(const double *a, const double *b, bool differences)
{
    double partial[16] = {0};
    for (size_t column = 0; column < the.frame.columns; column++) {
        double difference = a[column] - b[column];
        partial[column % 16] += differences ? difference * difference : a[column] * b[column];
    }
    for (size_t half = 8; half > 0; half /= 2)
        for (size_t index = 0; index < half; index++)
            partial[index] += partial[index + half];
    return partial[0];
}

START_TEST(exact_operations_give_the_defined_bits)
{
    make_example(_i);
    const sm_kernel *kernel = the.kernel;
    uint32_t columns = the.frame.columns;
    ck_assert(kernel->squared_distance(the.stored[0], the.frame.wide, the.values[1], columns) ==
              ordered_sum(the.values[0], the.values[1], true));
    ck_assert(kernel->dot(the.stored[0], the.stored[1], the.frame.wide, columns) ==
              ordered_sum(the.values[0], the.values[1], false));
    double row[MOST_COLUMNS];
    memcpy(row, the.values[0], sizeof row);
    kernel->rescale(row, the.values[1], the.values[2], columns);
    for (size_t column = 0; column < columns; column++)
        ck_assert(row[column] ==
                  (the.values[0][column] - the.values[1][column]) * the.values[2][column]);
    free_example();
}
END_TEST

START_TEST(every_float16_and_integer_converts_exactly)
{
    const sm_kernel *kernel = sm_kernel_find(some_kernel((uint64_t)_i));
    static uint16_t words[65535];
    static double converted[65535];
    for (size_t index = 0; index < 65535; index++)
        words[index] = (uint16_t)index;
    kernel->to_doubles(words, SM_FLOAT16, 65535, converted);
    size_t wrong = 0;
    for (int index = 0; index < 65535; index++) {
        int exponent = index >> 10 & 31;
        int fraction = index & 1023;
        double value = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
        if (exponent == 31 && fraction)
            wrong += !isnan(converted[index]);
        else
            wrong +=
                converted[index] != (exponent == 31 ? INFINITY : value) * (index >> 15 ? -1 : 1);
    }
    ck_assert_uint_eq(wrong, 0);

    const sm_dtype dtypes[] = {SM_INT8,  SM_UINT8,  SM_INT16, SM_UINT16,
                               SM_INT32, SM_UINT32, SM_INT64, SM_UINT64};
    const double expected[] = {-1, 255, -1, 65535, -1, 0x1p32 - 1, -1, 0x1p64};
    uint64_t ones[70];
    memset(ones, 0xff, sizeof ones);
    for (size_t type = 0; type < 8; type++) {
        kernel->to_doubles(ones, dtypes[type], 70, converted);
        ck_assert(converted[0] == expected[type] && converted[69] == expected[type]);
    }
    unsigned char bytes[383];
    for (int index = 0; index < 383; index++)
        converted[index] = index - 127;
    kernel->to_bytes(converted, true, 383, bytes);
    for (int index = 0; index < 383; index++)
        wrong += bytes[index] != (unsigned char)(index - 127);
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(sums_lose_nothing)
{
    const sm_kernel *kernel = sm_kernel_find(some_kernel((uint64_t)_i));
    const double rows[3][3] = {{1e30, 0.1, -4}, {-1e-3, 0.1, 0}, {-1e30, 0.1, 40}};
    double largest[8] = {0};
    double finest[8] = {INFINITY, INFINITY, INFINITY};
    ck_assert(kernel->survey(rows, sizeof *rows, 3, true, 3, largest, finest));
    ck_assert(largest[0] == 1e30 && largest[2] == 40 && finest[1] == 0x1p-55 && finest[2] == 4);

    double rounders[5][SM_SUM_COLUMNS];
    for (int limb = 0; limb < 5; limb++)
        for (int column = 0; column < SM_SUM_COLUMNS; column++)
            rounders[limb][column] = ldexp(1.5, 52 + 80 - limb * SM_LIMB_BITS);
    sm_grid grid = {3, (uint32_t[]){0, 5}, rounders};
    sm_limb dense[5] = {0};
    sm_limb sparse[5] = {0};
    for (size_t row = 0; row < 3; row++) {
        kernel->add_row(&grid, rows[row], true, 3, dense);
        for (int copy = 0; copy < 3; copy++)
            kernel->add_entries(&grid, rows[row], (uint32_t[]){0, 1, 2}, 3, 1, sparse);
    }
    kernel->carry(&grid, dense);
    kernel->carry(&grid, sparse);
    ck_assert_mem_eq(dense, sparse, sizeof dense);
    double means[3];
    kernel->divide(&grid, dense, 9, means);
    ck_assert(means[0] == -1e-3 / 3 && means[1] == 0.1 && means[2] == 12);
}
END_TEST

START_TEST(every_kernel_sweeps_by_the_definition)
{
    enum {
        KEYS = 64,
        PROBES = 200,
        TERMS = 12
    };
    uint64_t seed = 900;
    uint32_t width = SM_SWEEP_STEP * (1 + (uint32_t)_i / 4);
    uint16_t weights[KEYS * SM_SWEEP_ROWS];
    uint16_t slots[KEYS];
    sm_term terms[PROBES + TERMS];
    sm_span spans[PROBES];
    for (size_t key = 0; key < KEYS; key++) {
        slots[key] = (uint16_t)random_below(&seed, KEYS);
        for (size_t row = 0; row < width; row++)
            weights[key * width + row] = (uint16_t)random_below(&seed, 65536 >> key % 4);
    }
    for (size_t term = 0; term < PROBES + TERMS; term++)
        terms[term] = (sm_term){random_below(&seed, 65536), random_below(&seed, 65536)};
    for (uint32_t probe = 0; probe < PROBES; probe++)
        spans[probe] = (sm_span){probe, probe % TERMS};
    for (int32_t limit = -1; limit < 65536; limit += 4096) {
        sm_hits hits[PROBES];
        sm_hits plain[PROBES] = {0};
        sm_kernel_find(some_kernel((uint64_t)_i))
            ->sweep(&(sm_sparse_tile){slots, weights, KEYS - 1, width}, terms, spans, PROBES, limit,
                    hits);
        for (size_t probe = 0; probe < PROBES; probe++)
            for (size_t row = 0; row < width; row++) {
                int64_t sum = spans[probe].count;
                for (size_t term = probe; term < probe + spans[probe].count; term++) {
                    int64_t weight = weights[slots[terms[term].key % KEYS] * width + row];
                    sum += weight * terms[term].weight >> 16;
                }
                plain[probe].rows[row / 64] |= (uint64_t)(sum >= limit) << row % 64;
            }
        ck_assert(memcmp(hits, plain, sizeof hits) == 0);
    }
}
END_TEST

SUITE(kernels)
{
    tcase_add_loop_test(tests, scores_are_dot_products_within_the_stated_errors, 0, CASES);
    tcase_add_loop_test(tests, verdicts_never_rule_out_the_nearest_center, 0, CASES);
    tcase_add_loop_test(tests, rows_out_of_range_are_left_out, 0, 36);
    tcase_add_loop_test(tests, exact_operations_give_the_defined_bits, 0, 60);
    tcase_add_loop_test(tests, every_float16_and_integer_converts_exactly, 0, 4);
    tcase_add_loop_test(tests, sums_lose_nothing, 0, 4);
    tcase_add_loop_test(tests, every_kernel_sweeps_by_the_definition, 0, 16);
}
