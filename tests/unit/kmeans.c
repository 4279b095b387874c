/* K-means on seeded random cases: against the naive reference, and against itself run otherwise. */
#include "tests/unit/kmeans_problem.h"

#include <math.h>
#include <stdlib.h>

START_TEST(lloyd_equals_the_naive_reference)
{
    uint64_t state = (uint64_t)_i;
    problem made;
    make_problem(&made, &state);
    start_at_rows(&made, &state);
    assert_naive(&made, random_way(&state));
    free_problem(&made);
}
END_TEST

/* Whole numbers, stored as bytes that use their full range. */
static void store_as_bytes(problem *made, bool with_sign)
{
    unsigned char *bytes = (unsigned char *)made->narrow;
    for (size_t index = 0; index < made->rows * made->columns; index++) {
        double value = fmin(fmax(round(40 * made->values[index]), INT8_MIN), INT8_MAX);
        made->values[index] = with_sign ? value : value - INT8_MIN;
        bytes[index] = (unsigned char)(int)made->values[index];
    }
    made->data =
        dense_data(made->inputs, bytes, with_sign ? SM_INT8 : SM_UINT8, made->rows, made->columns);
}

/* Shapes that are too large for margins. */
START_TEST(lloyd_with_groups_equals_the_naive_reference)
{
    uint64_t state = 8000 + (uint64_t)_i;
    const uint32_t shapes[][2] = {{5, 490}, {25, 270}, {67, 110}, {131, 60}, {513, 3}, {520, 18}};
    const uint32_t *shape = shapes[random_below(&state, 6)];
    problem made = {.columns = shape[0], .options = sm_kmeans_defaults(shape[1])};
    made.rows = 2 * made.options.k + random_below(&state, 300);
    made.options.max_iterations = 1 + (unsigned)random_below(&state, 8);
    made.options.tolerance = 0;
    made.options.metric = random_below(&state, 6) ? SM_EUCLIDEAN : SM_COSINE;
    bool as_bytes = _i % 3 == 0;
    make_rows(&made, &state, as_bytes ? _i % 2 * HEAVY_TAILS : _i % SHAPES,
              random_below(&state, 2));
    if (as_bytes)
        store_as_bytes(&made, random_below(&state, 2));
    start_at_rows(&made, &state);
    assert_naive(&made, random_way(&state));
    free_problem(&made);
}
END_TEST

START_TEST(every_way_gives_the_same_bytes_and_assign_repeats_them)
{
    uint64_t state = 2000 + (uint64_t)_i;
    problem made;
    if (_i < 80)
        make_problem(&made, &state);
    else
        make_texts(&made, &state, _i % 3 == 0);
    sm_kmeans_options *options = &made.options;
    options->seed = (uint64_t)_i;
    options->seeding = random_below(&state, 4) ? SM_KMEANS_PLUS_PLUS : SM_RANDOM_ROWS;
    options->restarts = random_below(&state, 4) ? 1 : 3;
    options->standardize = options->metric == SM_EUCLIDEAN && random_below(&state, 3) == 0;
    options->sample = random_below(&state, 4) ? 0 : made.rows * 3 / 4 + 1;
    kmeans_run runs[2];
    run_kmeans(&runs[0], made.data, *options, plain_way);
    run_kmeans(&runs[1], made.data, *options, random_way(&state));
    ck_assert_str_eq(runs[0].rig.error.message, runs[1].rig.error.message);
    if (runs[0].status != SM_BAD_INPUT) {
        const char *names[] = {"centers.npy", "labels.npy", "distances.npy", "overview.csv"};
        for (size_t name = 0; name < 4; name++)
            assert_same_result(&runs[0], &runs[1], names[name]);
        ck_assert(runs[0].result.inertia == runs[1].result.inertia);
        assert_assign_repeats(&made, &runs[0], random_way(&state));
    }
    close_run(&runs[0]);
    close_run(&runs[1]);
    free_problem(&made);
}
END_TEST

/* Too large for the naive reference, but assign searches all centers, without bounds. */
static void assert_no_center_missed(const problem *given, way how)
{
    kmeans_run run;
    run_kmeans(&run, given->data, given->options, how);
    assert_ok(&run.rig, run.status);
    assert_assign_repeats(given, &run, plain_way);
    close_run(&run);
}

START_TEST(bounds_on_many_groups_of_centers_miss_none)
{
    uint64_t state = 6000 + (uint64_t)_i;
    const uint32_t shapes[][2] = {{500, 400}, {130, 600}, {2, 1500}}; /* columns and k */
    problem made = {.columns = shapes[_i % 3][0], .options = sm_kmeans_defaults(shapes[_i % 3][1])};
    /* Many rows to a center make its drifts small. Far apart, no bound holds however small. */
    made.rows = made.columns == 2 && _i % SHAPES != FAR_APART ? 60000 : 3000;
    made.options.max_iterations = 1 + (unsigned)random_below(&state, made.columns == 2 ? 12 : 6);
    made.options.tolerance = 0;
    make_rows(&made, &state, _i % SHAPES == LATTICE && _i % 3 == 2 ? NOISE : _i % SHAPES, _i % 2);
    start_at_rows(&made, &state);
    assert_no_center_missed(&made,
                            (way){.spare_bytes = 2 << 20, .threads = 2, .ranks = 1 + _i % 2});
    free_problem(&made);
}
END_TEST

/* Late in a run most rows are skipped, by bounds that have shrunk many times. */
START_TEST(small_drifts_add_up_in_margins_and_bounds)
{
    uint64_t state = 9000 + (uint64_t)_i;
    const uint32_t shapes[][2] = {{2, 9}, {3, 40}, {4, 300}, {2, 700}, {30, 200}};
    problem made = {.rows = 20000,
                    .columns = shapes[_i % 5][0],
                    .options = sm_kmeans_defaults(shapes[_i % 5][1])};
    made.options.max_iterations = 15 + (unsigned)random_below(&state, 15);
    made.options.tolerance = 0;
    make_rows(&made, &state, _i < 5 ? NOISE : BLOBS, false);
    if (_i >= 10)
        store_as_bytes(&made, _i % 2);
    start_at_rows(&made, &state);
    way how = plain_way;
    how.kernel = some_kernel(random_below(&state, 4));
    assert_no_center_missed(&made, how);
    free_problem(&made);
}
END_TEST

START_TEST(labels_follow_their_rows_to_faster_ranks)
{
    uint64_t state = 3000 + (uint64_t)_i;
    problem made = {.rows = 3000, .columns = _i % 2 ? 4 : 300, .options = sm_kmeans_defaults(30)};
    made.options.max_iterations = 7;
    made.options.tolerance = 0;
    make_rows(&made, &state, NOISE, false); /* it takes many iterations */
    start_at_rows(&made, &state);
    way how = {.spare_bytes = _i < 2 ? 200 << 10 : 8 << 20, .ranks = 2 + _i % 3, .slow_rank = true};
    kmeans_run runs[2];
    run_kmeans(&runs[0], made.data, made.options, plain_way);
    run_kmeans(&runs[1], made.data, made.options, how);
    assert_same_result(&runs[0], &runs[1], "centers.npy");
    assert_same_result(&runs[0], &runs[1], "distances.npy");
    ck_assert_uint_lt(runs[1].least_rows, made.rows / (size_t)how.ranks);
    close_run(&runs[0]);
    close_run(&runs[1]);
    free_problem(&made);
}
END_TEST

START_TEST(standardizing_equals_clustering_the_standard_scores)
{
    uint64_t state = 4000 + (uint64_t)_i;
    problem made = {.rows = 500, .columns = 11, .sparse = _i % 2, .options = sm_kmeans_defaults(6)};
    make_rows(&made, &state, (int)random_below(&state, SHAPES), true);
    start_at_rows(&made, &state);
    made.options.standardize = true;
    if (_i % 4 > 1)
        made.options.weights = dense_data(&made.inputs[1], made.weights, SM_FLOAT64, made.rows, 1);
    kmeans_run run;
    run_kmeans(&run, made.data, made.options, random_way(&state));
    assert_ok(&run.rig, run.status);
    const double *scaling = rig_array(&run.rig, "scaling.npy");
    for (size_t column = 0; column < made.columns; column++) {
        long double sums[3] = {0};
        for (int power = 0; power < 3; power++)
            for (size_t row = 0; row < made.rows; row++)
                sums[power] += (made.options.weights ? made.weights[row] : 1) *
                               powl(made.values[row * made.columns + column] -
                                        (power == 2 ? sums[1] / sums[0] : 0),
                                    power);
        double expected[] = {made.sparse ? 0 : (double)(sums[1] / sums[0]),
                             sqrt((double)(sums[2] / sums[0]))};
        ck_assert_uint_eq(count_unlike((double[]){scaling[column], scaling[made.columns + column]},
                                       expected, 2, 1e-12),
                          0);
        for (size_t row = 0; row < made.rows + made.options.k; row++) {
            double *value = row < made.rows
                                ? &made.values[row * made.columns + column]
                                : &made.start[(row - made.rows) * made.columns + column];
            *value = (*value - scaling[column]) * (1 / scaling[made.columns + column]);
        }
    }
    kmeans_run scored;
    made.options.standardize = false;
    run_kmeans(&scored, dense_data(made.inputs, made.values, SM_FLOAT64, made.rows, made.columns),
               made.options, plain_way);
    assert_same_result(&run, &scored, "labels.npy");
    close_run(&run);
    close_run(&scored);
    free_problem(&made);
}
END_TEST

START_TEST(a_compact_copy_changes_nothing)
{
    uint64_t state = 5000 + (uint64_t)_i;
    const size_t rows = 8000;
    const uint32_t columns = 37;
    const int least[] = {0, -127, -1, 0};
    double *values = calloc(rows * columns, sizeof *values);
    float *narrow = calloc(rows * columns, sizeof *narrow);
    for (size_t index = 0; index < rows * columns; index++) {
        values[index] = least[_i % 4] + (double)random_below(&state, _i % 4 == 1 ? 255 : 256);
        values[index] += _i % 4 == 3 && index == 1234 ? 0.5 : 0;
        narrow[index] = (float)values[index];
    }
    dense_input input;
    dense_data(&input, _i < 4 ? (void *)narrow : values, _i < 4 ? SM_FLOAT32 : SM_FLOAT64, rows,
               columns);
    sm_kmeans_options options = sm_kmeans_defaults(5);
    options.max_iterations = 8;
    kmeans_run runs[2];
    run_kmeans(&runs[0], &input.data, options, plain_way);
    run_kmeans(&runs[1], &input.data, options, (way){.spare_bytes = 1 << 20, .ranks = 2});
    assert_same_result(&runs[0], &runs[1], "centers.npy");
    assert_same_result(&runs[0], &runs[1], "distances.npy");
    ck_assert((runs[0].iteration_bytes < 2 * rows * columns) == (_i % 4 < 2));
    close_run(&runs[0]);
    close_run(&runs[1]);
    free(values);
    free(narrow);
}
END_TEST

SUITE(kmeans)
{
    tcase_add_loop_test(tests, lloyd_equals_the_naive_reference, 0, 200);
    tcase_add_loop_test(tests, lloyd_with_groups_equals_the_naive_reference, 0, 90);
    tcase_add_loop_test(tests, every_way_gives_the_same_bytes_and_assign_repeats_them, 0, 110);
    tcase_add_loop_test(tests, bounds_on_many_groups_of_centers_miss_none, 0, 3 * SHAPES);
    tcase_add_loop_test(tests, small_drifts_add_up_in_margins_and_bounds, 0, 15);
    tcase_add_loop_test(tests, labels_follow_their_rows_to_faster_ranks, 0, 4);
    tcase_add_loop_test(tests, standardizing_equals_clustering_the_standard_scores, 0, 8);
    tcase_add_loop_test(tests, a_compact_copy_changes_nothing, 0, 8);
}
