/* Lloyd's k-means on seeded random sparse rows, whose screen and margins must miss no center. */
#include "tests/unit/kmeans_problem.h"

START_TEST(lloyd_on_texts_equals_the_naive_reference)
{
    uint64_t state = 7000 + (uint64_t)_i;
    problem made;
    make_texts(&made, &state, _i % 3 == 0);
    start_at_rows(&made, &state);
    way how = random_way(&state);
    if (_i % 2) /* only sums that need no merging skip their zeros */
        how.threads = (unsigned)(how.ranks = 1);
    assert_naive(&made, how);
    free_problem(&made);
}
END_TEST

/* Margins begin once few rows move, so these runs are long. Few columns make the bound tight. */
START_TEST(margins_of_sparse_rows_miss_no_center)
{
    uint64_t state = 10000 + (uint64_t)_i;
    problem made = {.rows = 2500,
                    .columns = _i % 2 ? 4 : 12,
                    .sparse = true,
                    .options = sm_kmeans_defaults(_i % 5 ? 9 : 35)};
    made.options.max_iterations = 25;
    make_text_rows(&made, &state, _i % 3 == 0);
    start_at_rows(&made, &state);
    way how = random_way(&state);
    how.slow_rank = how.ranks == 2;
    assert_naive(&made, how);
    free_problem(&made);
}
END_TEST

/* The sways must be scaled as the rows are. */
START_TEST(margins_of_standardized_sparse_rows_miss_no_center)
{
    uint64_t state = 11000 + (uint64_t)_i;
    problem made = {.rows = 3000, .columns = 30, .sparse = true, .options = sm_kmeans_defaults(5)};
    make_rows(&made, &state, NOISE, true);
    free_sparse_data(&made.sparse_rows);
    for (size_t index = 0; index < made.rows * made.columns; index++)
        made.values[index] = made.values[index] == 0 ? 0 : 1e-3 * random_normal(&state);
    sparse_data(&made.sparse_rows, made.values, made.rows, made.columns);
    made.options.standardize = true;
    start_at_rows(&made, &state);
    kmeans_run runs[2];
    run_kmeans(&runs[0], made.data, made.options, random_way(&state));
    run_kmeans(&runs[1], dense_data(made.inputs, made.values, SM_FLOAT64, made.rows, made.columns),
               made.options, plain_way);
    assert_same_result(&runs[0], &runs[1], "labels.npy");
    ck_assert_uint_eq(runs[0].result.iterations, runs[1].result.iterations);
    close_run(&runs[0]);
    close_run(&runs[1]);
    free_problem(&made);
}
END_TEST

SUITE(kmeans_sparse)
{
    tcase_add_loop_test(tests, lloyd_on_texts_equals_the_naive_reference, 0, 90);
    tcase_add_loop_test(tests, margins_of_sparse_rows_miss_no_center, 0, 30);
    tcase_add_loop_test(tests, margins_of_standardized_sparse_rows_miss_no_center, 0, 4);
}
