/* Inputs on which k-means programs are known to go wrong, with their right answers. */
#include "tests/unit/kmeans_run.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static dense_input input;
static dense_input second_input;
static dense_input third_input;
static kmeans_run run;
static kmeans_run other;

static void cluster(kmeans_run *into, const void *values, sm_dtype dtype, size_t rows,
                    uint32_t columns, sm_kmeans_options options)
{
    run_kmeans(into, dense_data(&input, values, dtype, rows, columns), options, plain_way);
}

static void assert_refused(sm_status status, const char *cause)
{
    ck_assert_int_eq(run.status, status);
    ck_assert_msg(strstr(run.rig.error.message, cause), "%s", run.rig.error.message);
    close_run(&run);
}

static void close_both(void)
{
    close_run(&run);
    close_run(&other);
}

/* Rows of 4 columns around `groups` far-apart places. */
static double *blobs(size_t rows, size_t groups)
{
    uint64_t state = rows;
    double *values = calloc(rows * 4, sizeof *values);
    for (size_t index = 0; index < rows * 4; index++)
        values[index] = random_normal(&state) + (index / 4 % groups == index % 4 ? 30 : 1);
    return values;
}

START_TEST(tiny_spreads_keep_their_inertia)
{
    cluster(&run, (float[]){-1.0001F, -0.9999F, 0.9999F, 1.0001F}, SM_FLOAT32, 4, 1,
            sm_kmeans_defaults(2));
    assert_ok(&run.rig, run.status);
    ck_assert_double_eq_tol(run.result.inertia, 4e-8, 4e-10);
    close_run(&run);
}
END_TEST

START_TEST(an_offset_changes_no_label)
{
    double *values = blobs(2000, 4);
    cluster(&run, values, SM_FLOAT64, 2000, 4, sm_kmeans_defaults(4));
    for (size_t index = 0; index < 8000; index++)
        values[index] += 1e8;
    cluster(&other, values, SM_FLOAT64, 2000, 4, sm_kmeans_defaults(4));
    assert_same_result(&run, &other, "labels.npy");
    close_both();
    free(values);
}
END_TEST

START_TEST(nor_does_a_timestamp_in_sparse_rows)
{
    enum {
        ROWS = 900
    };
    double *values = blobs(ROWS, 4);
    for (size_t row = 0; row < ROWS; row++)
        values[4 * row] += 1.7e9;
    sm_kmeans_options options = sm_kmeans_defaults(_i % 2 ? 12 : 4);
    options.standardize = _i / 2 % 2;
    options.algorithm = _i < 4 ? SM_LLOYD : SM_ONLINE;
    options.start = dense_data(&second_input, values, SM_FLOAT64, options.k, 4);
    cluster(&run, values, SM_FLOAT64, ROWS, 4, options);
    sparse_input sparse;
    run_kmeans(&other, sparse_data(&sparse, values, ROWS, 4), options, plain_way);
    assert_same_result(&run, &other, "labels.npy");
    ck_assert_double_eq_tol(other.result.inertia / run.result.inertia, 1, 1e-6);
    close_both();
    free_sparse_data(&sparse);
    free(values);
}
END_TEST

START_TEST(sums_stay_right_past_two_to_the_24_rows)
{
    const size_t rows = 20000001;
    float *values = malloc(rows * sizeof *values);
    for (size_t row = 0; row < rows; row++)
        values[row] = row == 12345678 ? 5 : 1;
    way roomy = {.spare_bytes = 200 << 20, .threads = 2, .ranks = 1};
    run_kmeans(&run, dense_data(&input, values, SM_FLOAT32, rows, 1), sm_kmeans_defaults(2), roomy);
    assert_ok(&run.rig, run.status);
    ck_assert(run.centers[run.labels[0]] == 1 && run.centers[run.labels[12345678]] == 5);
    const char *overview = rig_result(&run.rig, "overview.csv", NULL);
    ck_assert(strstr(overview, ",20000000,0") && strstr(overview, ",1,12345678"));
    close_run(&run);
    free(values);
}
END_TEST

START_TEST(a_huge_row_does_not_drown_small_ones)
{
    double values[201] = {[200] = 1e30};
    for (int row = 0; row < 200; row++)
        values[row] = (row % 2 ? 1e-3 : 2e-3) + (row % 4 < 2 ? 1e-6 : -1e-6);
    cluster(&run, values, SM_FLOAT64, 201, 1, sm_kmeans_defaults(3));
    assert_ok(&run.rig, run.status);
    ck_assert(run.centers[run.labels[200]] == 1e30);
    ck_assert_double_eq_tol(run.centers[run.labels[0]], 2e-3, 1e-17);
    ck_assert_double_eq_tol(run.centers[run.labels[1]], 1e-3, 1e-17);
    close_run(&run);
}
END_TEST

START_TEST(the_whole_range_of_magnitudes_works)
{
    const double scales[] = {0x1p-500, 0x1p-130, 0x1p130, 0x1p455};
    double *values = blobs(400, 4);
    cluster(&run, values, SM_FLOAT64, 400, 4, sm_kmeans_defaults(7));
    for (size_t index = 0; index < 1600; index++)
        values[index] *= scales[_i];
    cluster(&other, values, SM_FLOAT64, 400, 4, sm_kmeans_defaults(7));
    assert_same_result(&run, &other, "labels.npy");
    ck_assert(other.centers[5] == run.centers[5] * scales[_i]);
    close_both();
    free(values);
}
END_TEST

START_TEST(large_float16_rows_do_not_overflow)
{
    uint64_t state = 1;
    static uint16_t halves[3000];
    static float floats[3000];
    for (size_t index = 0; index < 3000; index++) {
        halves[index] = (uint16_t)(0x7b00 + random_below(&state, 256));
        floats[index] = (float)(32 * (1024 + (halves[index] & 1023)));
    }
    cluster(&run, halves, SM_FLOAT16, 100, 30, sm_kmeans_defaults(5));
    cluster(&other, floats, SM_FLOAT32, 100, 30, sm_kmeans_defaults(5));
    assert_same_result(&run, &other, "centers.npy");
    assert_same_result(&run, &other, "distances.npy");
    close_both();
}
END_TEST

START_TEST(an_empty_cluster_is_refilled)
{
    sm_kmeans_options options = sm_kmeans_defaults(3);
    options.start = dense_data(&second_input, (double[]){4, 0, 1}, SM_FLOAT64, 3, 1);
    cluster(&run, (double[]){1, 2, 3}, SM_FLOAT64, 3, 1, options);
    assert_ok(&run.rig, run.status);
    ck_assert(run.labels[0] == 2 && run.labels[1] == 1 && run.labels[2] == 0);
    ck_assert(run.result.inertia == 0 && run.result.converged);
    close_run(&run);
}
END_TEST

START_TEST(too_few_distinct_rows_are_counted)
{
    double values[1000];
    for (int row = 0; row < 1000; row++)
        values[row] = 0.1 * (row % 3);
    sm_kmeans_options options = sm_kmeans_defaults(5);
    options.seeding = _i == 1 ? SM_RANDOM_ROWS : SM_KMEANS_PLUS_PLUS;
    const double start[] = {1, 2, 3, 4, 5};
    if (_i == 2)
        options.start = dense_data(&second_input, start, SM_FLOAT64, 5, 1);
    cluster(&run, values, SM_FLOAT64, 1000, 1, options);
    assert_refused(SM_BAD_INPUT, "only 3 distinct rows");
}
END_TEST

START_TEST(under_cosine_so_are_rows_of_one_direction)
{
    double values[200][5];
    for (size_t row = 0; row < 200; row++)
        for (size_t column = 0; column < 5; column++)
            values[row][column] = (double)((1 + row) * (1 + (row % 3 + 2) * column % 7));
    sm_kmeans_options options = sm_kmeans_defaults(4 + 4 * (uint32_t)_i);
    options.metric = SM_COSINE;
    cluster(&run, values, SM_FLOAT64, 200, 5, options);
    assert_refused(SM_BAD_INPUT, "only 3 distinct rows");
    options.k = 3;
    options.seeding = SM_RANDOM_ROWS;
    cluster(&run, (double[]){1, 1, 3, 3, 1, 0}, SM_FLOAT64, 3, 2, options);
    assert_refused(SM_BAD_INPUT, "only 2 distinct rows");
}
END_TEST

START_TEST(online_converges_with_no_empty_cluster)
{
    sm_kmeans_options options = sm_kmeans_defaults(4);
    options.algorithm = SM_ONLINE;
    options.seeding = SM_RANDOM_ROWS;
    cluster(&run, (double[]){3, 5, 3, 1, 1, 5, 0, 1}, SM_FLOAT64, 8, 1, options);
    assert_ok(&run.rig, run.status);
    ck_assert(run.result.converged);
    unsigned used = 0;
    for (size_t row = 0; row < 8; row++)
        used |= 1U << run.labels[row];
    ck_assert_uint_eq(used, 0xf);
    close_run(&run);
}
END_TEST

START_TEST(rare_distinct_rows_are_all_found)
{
    static double values[30000];
    for (int row = 0; row < 30000; row++)
        values[row] = floor(60 / (1 + row * 0.01)) + (row < 100 ? 0.001 * row : 0);
    cluster(&run, values, SM_FLOAT64, 30000, 1, sm_kmeans_defaults(130));
    assert_ok(&run.rig, run.status);
    close_run(&run);
}
END_TEST

START_TEST(wrong_calls_name_their_cause)
{
    const double values[] = {1, 2, 3, 4, 5, 6};
    cluster(&run, values, SM_FLOAT64, 3, 2, sm_kmeans_defaults(0));
    assert_refused(SM_WRONG_CALL, "k must be");
    cluster(&run, values, SM_FLOAT64, 3, 2, sm_kmeans_defaults(4));
    assert_refused(SM_BAD_INPUT, "more than its 3 rows");
    cluster(&run, values, SM_FLOAT64, 0, 2, sm_kmeans_defaults(1));
    assert_refused(SM_BAD_INPUT, "no rows");
    sm_kmeans_options options = sm_kmeans_defaults(2);
    options.start = dense_data(&second_input, values, SM_FLOAT64, 2, 3);
    cluster(&run, values, SM_FLOAT64, 3, 2, options);
    assert_refused(SM_BAD_INPUT, "shape 2 x 3");
    options = sm_kmeans_defaults(2);
    options.weights = dense_data(&second_input, (double[]){1, -1, 1}, SM_FLOAT64, 3, 1);
    cluster(&run, values, SM_FLOAT64, 3, 2, options);
    assert_refused(SM_BAD_INPUT, "row 1: the weight -1");
}
END_TEST

START_TEST(a_bad_value_is_refused_with_its_place)
{
    const double bad[] = {NAN, -INFINITY, 2e140};
    double *values = blobs(500, 2);
    values[321 * 4 + 2] = bad[_i % 3];
    sm_kmeans_options options = sm_kmeans_defaults(2);
    options.metric = _i / 3 % 2 ? SM_COSINE : SM_EUCLIDEAN;
    sm_assign_options model = {.centers = dense_data(&second_input, values, SM_FLOAT64, 2, 4),
                               .metric = options.metric};
    if (_i < 6)
        cluster(&run, values, SM_FLOAT64, 500, 4, options);
    else
        run_assign(&run, dense_data(&input, values, SM_FLOAT64, 500, 4), model, plain_way);
    assert_refused(SM_BAD_INPUT, "row 321, column 2");
    free(values);
}
END_TEST

START_TEST(a_small_far_group_at_the_end_gets_a_seed)
{
    const size_t rows = 1000020;
    double *values = blobs(rows, 2);
    for (size_t row = rows - 20; row < rows; row++)
        values[row * 4 + 3] += 1e4;
    cluster(&run, values, SM_FLOAT64, rows, 4, sm_kmeans_defaults(3));
    assert_ok(&run.rig, run.status);
    size_t misplaced = 0;
    for (size_t row = 0; row < rows; row++)
        misplaced += (run.labels[row] == run.labels[rows - 1]) != (row >= rows - 20);
    ck_assert_uint_eq(misplaced, 0);
    close_run(&run);
    free(values);
}
END_TEST

START_TEST(whole_weights_act_as_repeated_rows)
{
    double *values = blobs(300, 3);
    static double repeated[300 * 3 * 4];
    uint8_t weights[300];
    size_t rows = 0;
    for (size_t row = 0; row < 300; row++) {
        weights[row] = (uint8_t)(row * 7 % 4);
        for (int copy = 0; copy < weights[row]; copy++)
            memcpy(repeated + rows++ * 4, values + row * 4, 4 * sizeof *values);
    }
    sm_kmeans_options options = sm_kmeans_defaults(7);
    options.tolerance = 0;
    options.start = dense_data(&second_input, values, SM_FLOAT64, 7, 4);
    cluster(&run, repeated, SM_FLOAT64, rows, 4, options);
    options.weights = dense_data(&third_input, weights, SM_UINT8, 300, 1);
    cluster(&other, values, SM_FLOAT64, 300, 4, options);
    assert_same_result(&run, &other, "centers.npy");
    close_both();
    free(values);
}
END_TEST

START_TEST(a_row_of_weight_zero_is_never_a_seed)
{
    double values[100];
    double weights[100];
    for (int row = 0; row < 100; row++) {
        weights[row] = row % 10 == 0;
        values[row] = weights[row] > 0 ? row : 1e6 * row;
    }
    sm_kmeans_options options = sm_kmeans_defaults(9);
    options.seeding = _i ? SM_RANDOM_ROWS : SM_KMEANS_PLUS_PLUS;
    options.max_iterations = 0;
    options.weights = dense_data(&second_input, weights, SM_FLOAT64, 100, 1);
    cluster(&run, values, SM_FLOAT64, 100, 1, options);
    assert_ok(&run.rig, run.status);
    for (int center = 0; center < 9; center++)
        ck_assert(run.centers[center] < 100);
    close_run(&run);
}
END_TEST

/* Odd numbers take the rows as sparse ones. */
static void standardize(const double *values, const double *weights, size_t rows, int number)
{
    sparse_input sparse;
    const sm_data *forms[] = {dense_data(&input, values, SM_FLOAT64, rows, 4),
                              sparse_data(&sparse, values, rows, 4)};
    sm_kmeans_options options = sm_kmeans_defaults(2);
    options.standardize = true;
    options.weights = dense_data(&second_input, weights, SM_FLOAT64, rows, 1);
    run_kmeans(&run, forms[number % 2], options,
               (way){.spare_bytes = 1 << 20, .threads = 2, .ranks = 1 + number / 2 % 2});
    free_sparse_data(&sparse);
}

static const double *deviations(void)
{
    assert_ok(&run.rig, run.status);
    return (const double *)rig_array(&run.rig, "scaling.npy") + 4;
}

START_TEST(a_row_of_weight_zero_has_no_bearing_on_the_scaling)
{
    double values[] = {1, 0, 0.1, 7, 1e100, -1e38, 1e60, 0, 3, 5, 0.2, 8};
    const double weights[] = {1, 0, 1};
    standardize(values, weights, 3, _i);
    ck_assert(deviations()[0] == 1 && deviations()[1] == 2.5 && deviations()[3] == 0.5);
    ck_assert_double_eq_tol(deviations()[2], 0.05, 1e-17);
    close_run(&run);
    values[0] = 1e-250;
    values[8] = 3e-250;
    standardize(values, weights, 3, _i);
    assert_refused(SM_BAD_INPUT, "column 0 has a value of more than 1e+140 standard deviations");
}
END_TEST

/* Rows come in pairs of equal weight, on either side of the mean. */
START_TEST(weights_whose_total_is_rounded_leave_deviations_right)
{
    uint64_t state = (uint64_t)_i;
    double values[200][4];
    double weights[200];
    for (size_t row = 0; row < 200; row++) {
        double side = row % 2 ? 1 : -1;
        weights[row] = row % 2 ? weights[row - 1]
                               : ldexp(random_uniform(&state), -(int)random_below(&state, 200));
        memcpy(values[row], (double[]){0.7, 2024, 3e7 + side / 4, 1 + side}, sizeof *values);
    }
    standardize(*values, weights, 200, _i);
    ck_assert(deviations()[0] == 1 && deviations()[1] == 1); /* constant columns keep their scale */
    ck_assert_double_eq_tol(deviations()[2], 0.25, 1e-15);
    ck_assert_double_eq_tol(deviations()[3], 1, 1e-15);
    close_run(&run);
}
END_TEST

START_TEST(cosine_ignores_length_and_leaves_zero_rows_out)
{
    double *values = blobs(600, 3);
    memset(values + 40, 0, 4 * sizeof *values);
    sm_kmeans_options options = sm_kmeans_defaults(5);
    options.metric = SM_COSINE;
    cluster(&run, values, SM_FLOAT64, 600, 4, options);
    for (size_t index = 0; index < 2400; index++)
        values[index] = ldexp(values[index], (int)(index / 4 * 37 % 1300) - 900);
    cluster(&other, values, SM_FLOAT64, 600, 4, options);
    assert_same_result(&run, &other, "labels.npy");
    assert_same_result(&run, &other, "centers.npy");
    ck_assert(run.labels[10] == -1 && run.distances[10] == 0 && run.result.unlabelled == 1);
    ck_assert(run.result.inertia > 0);
    close_both();
    free(values);
}
END_TEST

START_TEST(rows_with_missing_cells_are_left_out)
{
    const double values[] = {0, 0, 0, 2, NAN, 7, 9, 9, 11, 9};
    dense_data(&input, values, SM_FLOAT64, 5, 2);
    input.data.rows.missing_cells = true;
    run_kmeans(&run, &input.data, sm_kmeans_defaults(2), plain_way);
    assert_ok(&run.rig, run.status);
    ck_assert(run.labels[2] == -1 && run.result.unlabelled == 1 && run.result.inertia == 4);
    close_run(&run);
}
END_TEST

START_TEST(restarts_keep_the_lowest_inertia)
{
    double *values = blobs(500, 4);
    sm_kmeans_options options = sm_kmeans_defaults(12);
    options.seeding = SM_RANDOM_ROWS;
    unsigned improvements = 0;
    for (options.seed = 0; options.seed < 4; options.seed++) {
        double before = INFINITY;
        for (options.restarts = 1; options.restarts <= 5; options.restarts++) {
            cluster(&run, values, SM_FLOAT64, 500, 4, options);
            assert_ok(&run.rig, run.status);
            ck_assert(run.result.inertia <= before);
            improvements += options.restarts > 1 && run.result.inertia < before;
            before = run.result.inertia;
            close_run(&run);
        }
    }
    ck_assert_uint_gt(improvements, 1);
    free(values);
}
END_TEST

START_TEST(a_sample_trains_on_that_many_rows_and_labels_all)
{
    double values[1000];
    for (int row = 0; row < 1000; row++)
        values[row] = row;
    sm_kmeans_options options = sm_kmeans_defaults(10);
    options.sample = 10;
    cluster(&run, values, SM_FLOAT64, 1000, 1, options);
    assert_ok(&run.rig, run.status);
    size_t at_centers = 0;
    for (int row = 0; row < 1000; row++) {
        ck_assert(run.distances[row] == fabs(row - run.centers[run.labels[row]]));
        at_centers += run.distances[row] == 0;
    }
    ck_assert_uint_eq(at_centers, 10);
    close_run(&run);
}
END_TEST

START_TEST(there_may_be_more_ranks_than_rows)
{
    const double values[] = {1, 2, 9};
    cluster(&run, values, SM_FLOAT64, 3, 1, sm_kmeans_defaults(2));
    run_kmeans(&other, &input.data, sm_kmeans_defaults(2), (way){.ranks = 8});
    assert_same_result(&run, &other, "distances.npy");
    close_both();
}
END_TEST

/* Version 0.1.0 needed a little more than this. */
START_TEST(many_centers_of_few_columns_keep_their_floor)
{
    const size_t rows = 100000;
    float *values = calloc(rows * 20, sizeof *values);
    sm_kmeans_options options = sm_kmeans_defaults(50000);
    options.seeding = SM_RANDOM_ROWS;
    rig dry;
    rig_open(&dry, 64 << 20, (sm_settings){.dry_run = true});
    assert_ok(&dry, sm_kmeans(dry.job, dense_data(&input, values, SM_FLOAT32, rows, 20), &options,
                              &run.result));
    ck_assert_uint_le(sm_job_usage(dry.job).floor_bytes, 46 << 20);
    rig_close(&dry);
    free(values);
}
END_TEST

SUITE(kmeans_cases)
{
    tcase_add_test(tests, tiny_spreads_keep_their_inertia);
    tcase_add_test(tests, an_offset_changes_no_label);
    tcase_add_loop_test(tests, nor_does_a_timestamp_in_sparse_rows, 0, 8);
    tcase_add_test(tests, sums_stay_right_past_two_to_the_24_rows);
    tcase_add_test(tests, a_huge_row_does_not_drown_small_ones);
    tcase_add_loop_test(tests, the_whole_range_of_magnitudes_works, 0, 4);
    tcase_add_test(tests, large_float16_rows_do_not_overflow);
    tcase_add_test(tests, an_empty_cluster_is_refilled);
    tcase_add_loop_test(tests, too_few_distinct_rows_are_counted, 0, 3);
    tcase_add_loop_test(tests, under_cosine_so_are_rows_of_one_direction, 0, 2);
    tcase_add_test(tests, online_converges_with_no_empty_cluster);
    tcase_add_test(tests, rare_distinct_rows_are_all_found);
    tcase_add_test(tests, wrong_calls_name_their_cause);
    tcase_add_loop_test(tests, a_bad_value_is_refused_with_its_place, 0, 12);
    tcase_add_test(tests, a_small_far_group_at_the_end_gets_a_seed);
    tcase_add_test(tests, whole_weights_act_as_repeated_rows);
    tcase_add_loop_test(tests, a_row_of_weight_zero_is_never_a_seed, 0, 2);
    tcase_add_loop_test(tests, a_row_of_weight_zero_has_no_bearing_on_the_scaling, 0, 4);
    tcase_add_loop_test(tests, weights_whose_total_is_rounded_leave_deviations_right, 0, 24);
    tcase_add_test(tests, cosine_ignores_length_and_leaves_zero_rows_out);
    tcase_add_test(tests, rows_with_missing_cells_are_left_out);
    tcase_add_test(tests, restarts_keep_the_lowest_inertia);
    tcase_add_test(tests, a_sample_trains_on_that_many_rows_and_labels_all);
    tcase_add_test(tests, there_may_be_more_ranks_than_rows);
    tcase_add_test(tests, many_centers_of_few_columns_keep_their_floor);
}
