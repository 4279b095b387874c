/* K-means on seeded random cases: against the naive reference, and against itself run otherwise. */
#include "tests/unit/kmeans_run.h"
#include "tests/unit/naive_kmeans.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOBS,
    NOISE,
    LATTICE, /* few distinct values, so ties and empty clusters */
    HEAVY_TAILS,
    OFFSET,
    FAR_APART, /* tight groups far from their mean, where bytes rule out nothing */
    OUTLIERS,
    SHAPES
};

typedef struct problem {
    size_t rows;
    uint32_t columns;
    double *values;
    float *narrow;
    double *weights;
    double *start;
    bool sparse;
    sm_kmeans_options options;
    const sm_data *data;
    dense_input inputs[3];
    sparse_input sparse_rows;
} problem;

static double random_value(uint64_t *state, int shape, size_t group, size_t column)
{
    uint64_t mean_state = group * 1000 + column;
    double mean = random_normal(&mean_state);
    double noise = random_normal(state);
    switch (shape) {
    case NOISE:
        return random_uniform(state);
    case LATTICE:
        return (double)random_below(state, 3);
    case HEAVY_TAILS:
        return noise / random_uniform(state);
    case OFFSET:
        return 1e6 + 2 * mean + noise;
    case FAR_APART:
        return (group % 2 ? 1e3 : -1e3) + mean + noise;
    case OUTLIERS:
        return random_below(state, 2000) ? 1e-3 * (2 * mean + noise) : 1e30;
    default:
        return 2 * mean + noise;
    }
}

static void make_rows(problem *made, uint64_t *state, int shape, bool wide)
{
    made->values = calloc(made->rows * made->columns, sizeof(double));
    made->narrow = calloc(made->rows * made->columns, sizeof(float));
    made->weights = calloc(made->rows, sizeof(double));
    for (size_t row = 0; row < made->rows; row++) {
        size_t group = random_below(state, 12);
        made->weights[row] = random_below(state, 8) ? 3 * random_uniform(state) : 0;
        for (size_t index = row * made->columns; index < (row + 1) * made->columns; index++) {
            double value = random_value(state, shape, group, index % made->columns);
            value *= !made->sparse || random_below(state, 3) == 0;
            made->narrow[index] = (float)value;
            made->values[index] = wide ? value : made->narrow[index];
        }
    }
    made->data =
        made->sparse ? sparse_data(&made->sparse_rows, made->values, made->rows, made->columns)
        : wide       ? dense_data(made->inputs, made->values, SM_FLOAT64, made->rows, made->columns)
               : dense_data(made->inputs, made->narrow, SM_FLOAT32, made->rows, made->columns);
}

static void make_problem(problem *made, uint64_t *state)
{
    const uint32_t columns[] = {1, 2, 3, 8, 9, 17, 33, 70, 130};
    const uint32_t ks[] = {1, 2, 5, 16, 40, 75, 130};
    *made = (problem){.columns = columns[random_below(state, 9)]};
    made->sparse = random_below(state, 5) == 0;
    made->options = sm_kmeans_defaults(ks[random_below(state, 7)]);
    made->rows = 2 * made->options.k + random_below(state, 700);
    made->options.max_iterations = (unsigned)random_below(state, 20);
    made->options.tolerance = random_below(state, 3) ? 0 : 0.01;
    made->options.metric =
        made->columns > 3 && random_below(state, 4) == 0 ? SM_COSINE : SM_EUCLIDEAN;
    bool wide = random_below(state, 2);
    make_rows(made, state, (int)random_below(state, SHAPES), wide);
    if (random_below(state, 4) == 0)
        made->options.weights =
            dense_data(&made->inputs[1], made->weights, SM_FLOAT64, made->rows, 1);
}

static void start_at_rows(problem *made, uint64_t *state)
{
    size_t k = made->options.k;
    double *start = calloc(k * made->columns, sizeof(double));
    for (size_t index = 0; index < k; index++) {
        double *center = start + index * made->columns;
        memcpy(center, made->values + random_below(state, made->rows) * made->columns,
               made->columns * sizeof(double));
        center[0] += center[0] == 0 && made->options.metric == SM_COSINE;
    }
    made->options.start = dense_data(&made->inputs[2], start, SM_FLOAT64, k, made->columns);
    made->start = start;
}

static void free_problem(problem *made)
{
    free(made->values);
    free(made->narrow);
    free(made->weights);
    free(made->start);
    if (made->sparse)
        free_sparse_data(&made->sparse_rows);
}

static size_t count_unlike(const double *a, const double *b, size_t count, double tolerance)
{
    size_t unlike = 0;
    for (size_t index = 0; index < count; index++)
        unlike += !(fabs(a[index] - b[index]) <= tolerance * (fabs(b[index]) + 1e-3));
    return unlike;
}

static void assert_naive(const problem *given, way how)
{
    kmeans_run run;
    run_kmeans(&run, given->data, given->options, how);
    naive_kmeans naive = {
        .rows = given->rows,
        .columns = given->columns,
        .values = given->values,
        .weights = given->options.weights ? given->weights : NULL,
        .sparse = given->sparse,
        .options = given->options,
        .centers = given->start,
        .labels = calloc(given->rows, sizeof(int32_t)),
        .distances = calloc(given->rows, sizeof(double)),
    };
    run_naive_kmeans(&naive);
    if (naive.too_few_distinct) {
        ck_assert_int_eq(run.status, SM_BAD_INPUT);
    } else {
        assert_ok(&run.rig, run.status);
        ck_assert(memcmp(run.labels, naive.labels, given->rows * sizeof(int32_t)) == 0);
        ck_assert_uint_eq(run.result.iterations, naive.result.iterations);
        ck_assert(run.result.converged == naive.result.converged);
        ck_assert_uint_eq(run.result.unlabelled, naive.result.unlabelled);
        size_t values = (size_t)given->options.k * given->columns;
        ck_assert_uint_eq(count_unlike(run.centers, naive.centers, values, 1e-12), 0);
        ck_assert_uint_eq(count_unlike(run.distances, naive.distances, given->rows, 1e-6), 0);
        ck_assert_uint_eq(count_unlike(&run.result.inertia, &naive.result.inertia, 1, 1e-9), 0);
    }
    free(naive.labels);
    free(naive.distances);
    close_run(&run);
}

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

/* Rows like texts: a few entries in many columns, the low ones common. Many rows share no column
 * with a center, and with counts for values there are ties of all kinds. */
static void make_text_rows(problem *made, uint64_t *state, bool extreme)
{
    const double scales[] = {1e-100, 1e-30, 1e-18, 1e19, 1e38, 1e130};
    made->options.tolerance = 0;
    made->options.metric = random_below(state, 2) ? SM_COSINE : SM_EUCLIDEAN;
    double *values = calloc(made->rows * made->columns, sizeof(double));
    made->weights = calloc(made->rows, sizeof(double));
    bool counts = random_below(state, 2);
    bool with_years = made->columns > 12 && random_below(state, 4) == 0;
    bool with_signs = random_below(state, 3) == 0;
    double scale = extreme ? scales[random_below(state, 6)] : 1;
    size_t scaled_share = 1 + 9 * random_below(state, 2);
    for (size_t row = 0; row < made->rows; row++) {
        made->weights[row] = (double)random_below(state, 4);
        for (size_t left = random_below(state, 9); left > 0; left--) {
            size_t column = random_below(state, 1 + random_below(state, made->columns));
            double value = counts ? 1 + (double)random_below(state, 2) : random_uniform(state);
            value *= with_signs && random_below(state, 2) ? -1 : 1;
            values[row * made->columns + column] = row % scaled_share ? value : value * scale;
        }
        if (with_years)
            values[row * made->columns + 1] = 2000 + (double)random_below(state, 20);
    }
    made->data = sparse_data(&made->sparse_rows, values, made->rows, made->columns);
    made->values = values;
    if (random_below(state, 4) == 0)
        made->options.weights =
            dense_data(&made->inputs[1], made->weights, SM_FLOAT64, made->rows, 1);
}

static void make_texts(problem *made, uint64_t *state, bool extreme)
{
    *made =
        (problem){.columns = (uint32_t[]){61, 200, 333}[random_below(state, 3)], .sparse = true};
    made->options = sm_kmeans_defaults((uint32_t[]){3, 20, 33, 70, 140}[random_below(state, 5)]);
    made->rows = 2 * made->options.k + random_below(state, 150);
    made->options.max_iterations = (unsigned)random_below(state, 7);
    make_text_rows(made, state, extreme);
}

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

static void assert_assign_repeats(const problem *given, const kmeans_run *trained, way how)
{
    dense_input model[2];
    sm_assign_options options = {.centers = dense_data(&model[0], trained->centers, SM_FLOAT64,
                                                       given->options.k, given->columns),
                                 .metric = given->options.metric};
    if (given->options.standardize)
        options.scaling = dense_data(&model[1], rig_array(&trained->rig, "scaling.npy"), SM_FLOAT64,
                                     2, given->columns);
    kmeans_run assigned;
    run_assign(&assigned, given->data, options, how);
    assert_same_result(trained, &assigned, "labels.npy");
    assert_same_result(trained, &assigned, "distances.npy");
    close_run(&assigned);
}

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

/* Too large for the naive reference, but assign searches all centers, without bounds. */
START_TEST(bounds_on_many_groups_of_centers_miss_none)
{
    uint64_t state = 6000 + (uint64_t)_i;
    const uint32_t shapes[][2] = {{500, 400}, {130, 600}, {2, 1500}}; /* columns and k */
    problem made = {.columns = shapes[_i % 3][0], .options = sm_kmeans_defaults(shapes[_i % 3][1])};
    made.rows = made.columns == 2 ? 60000 : 3000; /* many rows to a center make its drifts small */
    made.options.max_iterations = 1 + (unsigned)random_below(&state, made.columns == 2 ? 12 : 6);
    made.options.tolerance = 0;
    make_rows(&made, &state, _i % SHAPES == LATTICE && _i % 3 == 2 ? NOISE : _i % SHAPES, _i % 2);
    start_at_rows(&made, &state);
    kmeans_run run;
    run_kmeans(&run, made.data, made.options,
               (way){.spare_bytes = 2 << 20, .threads = 2, .ranks = 1 + _i % 2});
    assert_ok(&run.rig, run.status);
    assert_assign_repeats(&made, &run, plain_way);
    close_run(&run);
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
    kmeans_run run;
    way how = plain_way;
    how.kernel = some_kernel(random_below(&state, 4));
    run_kmeans(&run, made.data, made.options, how);
    assert_ok(&run.rig, run.status);
    assert_assign_repeats(&made, &run, plain_way);
    close_run(&run);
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
    tcase_add_loop_test(tests, lloyd_on_texts_equals_the_naive_reference, 0, 90);
    tcase_add_loop_test(tests, margins_of_sparse_rows_miss_no_center, 0, 30);
    tcase_add_loop_test(tests, margins_of_standardized_sparse_rows_miss_no_center, 0, 4);
    tcase_add_loop_test(tests, online_equals_the_naive_reference, 0, 40);
    tcase_add_loop_test(tests, online_with_small_steps_equals_the_naive_reference, 0, 6);
    tcase_add_loop_test(
        tests, online_on_sparse_rows_of_very_unequal_weight_equals_the_naive_reference, 0, 8);
    tcase_add_loop_test(tests, every_way_gives_the_same_bytes_and_assign_repeats_them, 0, 110);
    tcase_add_loop_test(tests, bounds_on_many_groups_of_centers_miss_none, 0, 3 * SHAPES);
    tcase_add_loop_test(tests, small_drifts_add_up_in_margins_and_bounds, 0, 15);
    tcase_add_loop_test(tests, labels_follow_their_rows_to_faster_ranks, 0, 4);
    tcase_add_loop_test(tests, a_compact_copy_changes_nothing, 0, 8);
    tcase_add_loop_test(tests, standardizing_equals_clustering_the_standard_scores, 0, 8);
}
