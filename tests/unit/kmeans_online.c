/* Online k-means on seeded random cases, against the naive reference. */
#include "tests/unit/kmeans_problem.h"

#include <string.h>

START_TEST(online_equals_the_naive_reference)
{
    uint64_t state = 1000 + (uint64_t)_i;
    problem made;
    make_problem(&made, &state);
    /* Its steps are not exact, so the rows must have no ties. */
    for (size_t index = 0; index < made.rows * made.columns; index++) {
        made.narrow[index] =
            (float)random_value(&state, BLOBS, index / made.columns % 9, index % made.columns);
        made.values[index] = made.narrow[index];
    }
    if (made.sparse) {
        free_sparse_data(&made.sparse_rows);
        sparse_data(&made.sparse_rows, made.values, made.rows, made.columns);
    }
    made.options.algorithm = SM_ONLINE;
    start_at_rows(&made, &state);
    memcpy(made.start, made.values, (size_t)made.options.k * made.columns * sizeof(double));
    way how = random_way(&state);
    how.threads = 1;
    how.ranks = 1;
    assert_naive(&made, how);
    free_problem(&made);
}
END_TEST

/* With many rows to a center its steps are small, and its probes are kept for several tiles. */
START_TEST(online_with_small_steps_equals_the_naive_reference)
{
    uint64_t state = 8000 + (uint64_t)_i;
    const uint32_t shapes[][3] = {{20000, 3, 6}, {9000, 64, 64}}; /* rows, columns and k */
    const uint32_t *shape = shapes[_i % 4 == 0];
    problem made = {.rows = shape[0], .columns = shape[1], .options = sm_kmeans_defaults(shape[2])};
    made.options.algorithm = SM_ONLINE;
    made.options.max_iterations = 3;
    make_rows(&made, &state, _i % 4 ? NOISE : BLOBS, _i % 2);
    start_at_rows(&made, &state);
    assert_naive(&made, (way){.spare_bytes = 1 << 20,
                              .threads = 1,
                              .ranks = 1,
                              .kernel = some_kernel((uint64_t)_i)});
    free_problem(&made);
}
END_TEST

/* A heavy row leaves next to nothing of the center that it pulls. */
START_TEST(online_on_sparse_rows_of_very_unequal_weight_equals_the_naive_reference)
{
    uint64_t state = 9000 + (uint64_t)_i;
    problem made = {.rows = 400, .columns = 70, .sparse = true, .options = sm_kmeans_defaults(40)};
    made.options.algorithm = SM_ONLINE;
    made.options.metric = SM_COSINE; /* a root would magnify the rounding of squares near 0 */
    made.options.max_iterations = 4;
    make_rows(&made, &state, BLOBS, true);
    for (size_t row = 0; _i % 2 && row < made.rows; row++) /* this crowds the centers */
        made.values[row * made.columns] = 300;
    free_sparse_data(&made.sparse_rows);
    sparse_data(&made.sparse_rows, made.values, made.rows, made.columns);
    for (size_t row = 0; row < made.rows; row += 37)
        made.weights[row] = 1e8;
    made.options.weights = dense_data(&made.inputs[1], made.weights, SM_FLOAT64, made.rows, 1);
    start_at_rows(&made, &state);
    assert_naive(&made, (way){.spare_bytes = 1 << 20,
                              .threads = 1,
                              .ranks = 1,
                              .kernel = some_kernel((uint64_t)_i / 2)});
    free_problem(&made);
}
END_TEST

SUITE(kmeans_online)
{
    tcase_add_loop_test(tests, online_equals_the_naive_reference, 0, 40);
    tcase_add_loop_test(tests, online_with_small_steps_equals_the_naive_reference, 0, 6);
    tcase_add_loop_test(
        tests, online_on_sparse_rows_of_very_unequal_weight_equals_the_naive_reference, 0, 8);
}
