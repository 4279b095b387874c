#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"
#include "tests/unit/join_trial.h"
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>

static double some_threshold(uint64_t *seed)
{
    static const double thresholds[] = {0.1, 0.25, 1.0 / 3, 0.5, 0.6, 0.75, 0.9, 0.999, 1};
    return thresholds[random_below(seed, sizeof thresholds / sizeof *thresholds)];
}

static void narrow_values(sparse_input *input)
{
    char *values = input->files[2].context;
    for (size_t entry = 0; entry < input->data.rows.entries; entry++)
        memcpy(values + 4 * entry, &(float){(float)((double *)values)[entry]}, 4);
    input->data.rows.dtype = SM_FLOAT32;
}

/* Spreads the columns over billions, and keeps their order and their partial sums. */
static void stretch_columns(sparse_input *input)
{
    uint32_t factor = (UINT32_MAX / input->data.rows.columns - 1) / 16 * 16 + 1;
    uint32_t *indices = input->files[1].context;
    for (size_t entry = 0; entry < input->data.rows.entries; entry++)
        indices[entry] *= factor;
    input->data.rows.columns *= factor;
}

static void check_sparse(matrix rows, sm_metric metric, double threshold, uint64_t *seed)
{
    graph expected = naive_join(rows, metric, threshold);
    sparse_input input;
    trial join = {.data = sparse_data(&input, rows.values, rows.rows, rows.columns),
                  .metric = metric,
                  .threshold = threshold};
    if (random_below(seed, 2))
        narrow_values(&input);
    if (random_below(seed, 3) == 0)
        stretch_columns(&input);
    assert_always_finds(join, expected, seed);
    free_sparse_data(&input);
    free(expected.edges);
    free(rows.values);
}

START_TEST(short_sparse_rows_give_the_naive_pairs)
{
    uint64_t seed = (uint64_t)_i;
    matrix rows = some_documents(&seed, 1500, 2500, 3 + (unsigned)random_below(&seed, 6));
    check_sparse(rows, _i % 3 ? SM_COSINE : SM_JACCARD, some_threshold(&seed), &seed);
}
END_TEST

START_TEST(long_sparse_rows_give_the_naive_pairs)
{
    uint64_t seed = 100 + (uint64_t)_i;
    matrix rows =
        some_documents(&seed, 100 + random_below(&seed, 300), 60 << random_below(&seed, 7), 60);
    check_sparse(rows, _i % 3 ? SM_COSINE : SM_JACCARD, some_threshold(&seed), &seed);
}
END_TEST

/* Half of the rows have one heavy column, so its group is shared, and outgrows a small memory. */
START_TEST(a_crowded_group_is_joined_in_pieces)
{
    uint64_t seed = 200 + (uint64_t)_i;
    matrix rows = some_documents(&seed, 2500, 2000, 6);
    for (size_t row = 0; row < rows.rows; row += 2)
        rows.values[row * rows.columns + 5] = 3 + (double)random_below(&seed, 12);
    check_sparse(rows, SM_COSINE, 0.6, &seed);
}
END_TEST

/* Their terms outnumber the slots of a small tile, and their weights are small enough for a gain.
 */
START_TEST(very_long_rows_give_the_naive_pairs)
{
    uint64_t seed = 250 + (uint64_t)_i;
    check_sparse(some_documents(&seed, 50, 50000, 1500), _i % 3 ? SM_COSINE : SM_JACCARD, 0.3,
                 &seed);
}
END_TEST

/* Too many rows for the naive join. Each has a twin that differs in one of ten columns, and shares
 * at most one with any other row. */
START_TEST(many_rounds_and_blocks_find_each_twin)
{
    enum {
        TWINS = 6000,
        ROWS = 2 * TWINS,
        LENGTH = 10,
        PRIME = 1009
    };
    static uint64_t starts[ROWS + 1];
    static uint32_t indices[ROWS * LENGTH];
    static float values[ROWS * LENGTH];
    static sm_edge twins[TWINS];
    for (uint32_t row = 0; row < ROWS; row++) {
        uint32_t line = row % TWINS; /* two lines modulo a prime cross at most once */
        for (uint32_t entry = 0; entry < LENGTH; entry++) {
            uint32_t height = (line % PRIME + line / PRIME * entry) % PRIME;
            indices[row * LENGTH + entry] =
                entry + 1 < LENGTH ? entry * PRIME + height : LENGTH * PRIME + row;
            values[row * LENGTH + entry] = 1;
        }
        starts[row + 1] = starts[row] + LENGTH;
        twins[line] = (sm_edge){line, line + TWINS, 0.9};
    }
    sm_file files[] = {sm_memory_file("starts", starts, sizeof starts),
                       sm_memory_file("indices", indices, sizeof indices),
                       sm_memory_file("values", values, sizeof values)};
    sm_data data = {.rows = {.count = ROWS,
                             .columns = LENGTH * PRIME + ROWS,
                             .starts.file = &files[0],
                             .indices.file = &files[1],
                             .values.file = &files[2],
                             .entries = ROWS * LENGTH,
                             .longest_row = LENGTH}};
    uint64_t seed = 270 + (uint64_t)_i;
    assert_always_finds((trial){.data = &data, .metric = SM_COSINE, .threshold = 0.5 + 0.2 * _i},
                        (graph){twins, TWINS}, &seed);
}
END_TEST

START_TEST(tiny_shapes_and_thresholds_work)
{
    uint64_t seed = 300 + (uint64_t)_i;
    matrix rows = some_documents(&seed, (size_t)_i * (size_t)_i / 4, _i % 3 ? 500 : 1, 3);
    check_sparse(rows, _i % 4 < 2 ? SM_COSINE : SM_JACCARD, _i % 2 ? 1e-12 : 0.5, &seed);
}
END_TEST

static void *stored_as(matrix rows, sm_dtype dtype)
{
    size_t bytes = sm_dtype_bytes(dtype);
    char *stored = malloc(rows.rows * rows.columns * bytes + 1);
    for (size_t cell = 0; cell < rows.rows * rows.columns; cell++) {
        double value = rows.values[cell];
        uint32_t bits = 0;
        memcpy(&bits, &(float){(float)value * 0x1p-112F}, sizeof bits);
        uint16_t half = (uint16_t)((bits >> 16 & 0x8000) | bits >> 13);
        memcpy(stored + cell * bytes,
               dtype == SM_FLOAT64   ? (void *)&value
               : dtype == SM_FLOAT32 ? (void *)&(float){(float)value}
               : dtype == SM_FLOAT16 ? (void *)&half
                                     : (void *)&(int64_t){(int64_t)value},
               bytes);
    }
    return stored;
}

static void check_dense(matrix rows, sm_dtype dtype, sm_metric metric, double threshold,
                        uint64_t *seed)
{
    graph expected = naive_join(rows, metric, threshold);
    char *stored = stored_as(rows, dtype);
    dense_input input;
    trial join = {.data = dense_data(&input, stored, dtype, rows.rows, rows.columns),
                  .metric = metric,
                  .threshold = threshold};
    assert_always_finds(join, expected, seed);
    rig rig;
    rig_open(&rig, SMALL_WORKSPACE, (sm_settings){.kernel = some_kernel(*seed)});
    size_t bytes = sm_row_bytes(&join.data->rows);
    for (size_t index = 0; index < expected.count; index += 97) {
        sm_edge edge = expected.edges[index];
        sm_row a = {stored + edge.a * bytes, NULL, rows.columns};
        sm_row b = {stored + edge.b * bytes, NULL, rows.columns};
        ck_assert(sm_similarity(rig.job, &join.data->rows, metric, a, b) == edge.similarity);
    }
    rig_close(&rig);
    free(stored);
    free(expected.edges);
    free(rows.values);
}

START_TEST(dense_rows_of_every_type_give_the_naive_pairs)
{
    uint64_t seed = 400 + (uint64_t)_i;
    sm_dtype dtype = (sm_dtype)(_i % (SM_UINT64 + 1));
    bool is_signed = dtype <= SM_FLOAT16 || dtype % 2 == SM_INT8 % 2;
    uint32_t columns = 1 + (uint32_t)random_below(&seed, _i % 2 ? 20 : 150);
    matrix rows = some_clusters(&seed, random_below(&seed, 250), columns, is_signed ? -48 : 0);
    check_dense(rows, dtype, _i % 5 ? SM_COSINE : SM_JACCARD, some_threshold(&seed), &seed);
}
END_TEST

START_TEST(rows_too_wide_for_bytes_give_the_naive_pairs)
{
    uint64_t seed = 450;
    check_dense(some_clusters(&seed, 14, SM_MOST_BYTE_COLUMNS + 1, -48), SM_INT8, SM_COSINE, 0.6,
                &seed);
}
END_TEST

START_TEST(rows_that_all_point_one_way_are_told_apart)
{
    uint64_t seed = 500 + (uint64_t)_i;
    check_dense(some_clusters(&seed, 200, 8 << _i, 1e4), SM_FLOAT32, SM_COSINE, 1 - 2e-6, &seed);
}
END_TEST

/* The filters have no slack to spare for a pair that only just counts. */
START_TEST(a_pair_just_at_the_threshold_is_found)
{
    uint64_t seed = 600 + (uint64_t)_i;
    matrix rows =
        _i % 2 ? some_clusters(&seed, 100, 40, -48) : some_documents(&seed, 600, 3000, 2 + 4 * _i);
    graph some = naive_join(rows, SM_COSINE, 0.3);
    sm_edge edge = some.edges[0];
    while (edge.similarity > 0.99)
        edge = some.edges[random_below(&seed, some.count)];
    free(some.edges);
    double threshold = edge.similarity + SM_THRESHOLD_SLACK - 1e-13;
    if (_i % 2)
        check_dense(rows, SM_FLOAT32, SM_COSINE, threshold, &seed);
    else
        check_sparse(rows, SM_COSINE, threshold, &seed);
}
END_TEST

static void assert_both_forms_find(matrix rows, double threshold, graph expected)
{
    uint64_t seed = rows.rows;
    dense_input dense;
    sparse_input sparse;
    trial join = {.metric = SM_COSINE, .threshold = threshold};
    join.data = dense_data(&dense, rows.values, SM_FLOAT64, rows.rows, rows.columns);
    assert_always_finds(join, expected, &seed);
    join.data = sparse_data(&sparse, rows.values, rows.rows, rows.columns);
    stretch_columns(&sparse);
    assert_always_finds(join, expected, &seed);
    free_sparse_data(&sparse);
}

START_TEST(the_scale_of_a_row_changes_nothing)
{
    uint64_t seed = 700;
    matrix rows = some_documents(&seed, 200, 100, 6);
    graph expected = naive_join(rows, SM_COSINE, 0.4);
    ck_assert_uint_gt(expected.count, 100);
    for (size_t cell = 0; cell < rows.rows * rows.columns; cell++) {
        int exponent = (int)(sm_mix(cell / rows.columns) % 1490) - 1040;
        rows.values[cell] = ldexp(rows.values[cell], exponent);
    }
    assert_both_forms_find(rows, 0.4, expected);
    free(expected.edges);
    free(rows.values);
}
END_TEST

START_TEST(known_pairs_are_neighbors)
{
    double half[] = {1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0};
    assert_both_forms_find((matrix){half, 3, 4}, 0.5, (graph){&(sm_edge){0, 2, 0.5}, 1});
    double equal[] = {0.1, -0.7, 1e-300, 1e140, 0.3, 0.2, 0.1, -0.7, 1e-300};
    assert_both_forms_find((matrix){equal, 3, 3}, 1, (graph){&(sm_edge){0, 2, 1}, 1});
}
END_TEST

START_TEST(a_row_with_a_missing_cell_has_no_neighbors)
{
    double values[] = {1, 2, 3, 1, NAN, 3, 1, 2, 3};
    dense_input dense;
    sparse_input sparse;
    trial join = {.metric = _i % 2 ? SM_COSINE : SM_JACCARD, .threshold = 0.1};
    dense_data(&dense, values, SM_FLOAT64, 3, 3);
    sparse_data(&sparse, values, 3, 3);
    stretch_columns(&sparse);
    sm_data *data = _i < 2 ? &dense.data : &sparse.data;
    join.data = data;
    data->rows.missing_cells = true;
    assert_finds(&join, (graph){&(sm_edge){0, 2, 1}, 1});
    free_sparse_data(&sparse);
}
END_TEST

START_TEST(each_rank_finds_a_fair_share)
{
    uint64_t seed = 800;
    matrix rows = _i == 0
                      ? some_clusters(&seed, 400, 30, -48)
                      : some_documents(&seed, 2000 / (size_t)(_i * _i), 3000, _i == 1 ? 5 : 100);
    sparse_input input;
    trial join = {.data = sparse_data(&input, rows.values, rows.rows, rows.columns),
                  .metric = SM_COSINE,
                  .threshold = 0.2,
                  .workspace = LARGE_WORKSPACE,
                  .ranks = 3};
    graph all = run_join(&join);
    for (int rank = 0; rank < join.ranks; rank++)
        ck_assert_uint_gt(join.shares[rank].count, all.count / 5);
    free(all.edges);
    free_sparse_data(&input);
    free(rows.values);
}
END_TEST

START_TEST(the_floor_does_not_grow_with_rows_or_columns)
{
    sm_file file = {0};
    sm_data data = {.rows = {.count = 4000000000,
                             .columns = 4000000000,
                             .starts.file = &file,
                             .entries = 400000000000,
                             .longest_row = 1000}};
    ck_assert_uint_le(join_floor(&(trial){.data = &data, .metric = SM_COSINE}), SMALL_WORKSPACE);
}
END_TEST

SUITE(join)
{
    tcase_add_loop_test(tests, short_sparse_rows_give_the_naive_pairs, 0, 18);
    tcase_add_loop_test(tests, long_sparse_rows_give_the_naive_pairs, 0, 18);
    tcase_add_loop_test(tests, a_crowded_group_is_joined_in_pieces, 0, 3);
    tcase_add_loop_test(tests, very_long_rows_give_the_naive_pairs, 0, 3);
    tcase_add_loop_test(tests, many_rounds_and_blocks_find_each_twin, 0, 3);
    tcase_add_loop_test(tests, tiny_shapes_and_thresholds_work, 0, 20);
    tcase_add_loop_test(tests, dense_rows_of_every_type_give_the_naive_pairs, 0, 33);
    tcase_add_test(tests, rows_too_wide_for_bytes_give_the_naive_pairs);
    tcase_add_loop_test(tests, rows_that_all_point_one_way_are_told_apart, 0, 3);
    tcase_add_loop_test(tests, a_pair_just_at_the_threshold_is_found, 0, 12);
    tcase_add_test(tests, the_scale_of_a_row_changes_nothing);
    tcase_add_test(tests, known_pairs_are_neighbors);
    tcase_add_loop_test(tests, a_row_with_a_missing_cell_has_no_neighbors, 0, 4);
    tcase_add_loop_test(tests, each_rank_finds_a_fair_share, 0, 3);
    tcase_add_test(tests, the_floor_does_not_grow_with_rows_or_columns);
}
