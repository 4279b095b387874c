#include "tests/unit/kmeans_problem.h"

#include "tests/unit/naive_kmeans.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

double random_value(uint64_t *state, int shape, size_t group, size_t column)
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

void make_rows(problem *made, uint64_t *state, int shape, bool wide)
{
    made->values = calloc(made->rows * made->columns, sizeof(double));
    made->narrow = calloc(made->rows * made->columns, sizeof(float));
    made->weights = calloc(made->rows, sizeof(double));
    for (size_t row = 0; row < made->rows; row++) {
        size_t group = random_below(state, 12);
        made->weights[row] = random_below(state, 8) ? 3 * random_uniform(state) : 0;
        for (size_t column = 0; column < made->columns; column++) {
            size_t index = row * made->columns + column;
            double value = random_value(state, shape, group, column);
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

void make_problem(problem *made, uint64_t *state)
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

void start_at_rows(problem *made, uint64_t *state)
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

void free_problem(problem *made)
{
    free(made->values);
    free(made->narrow);
    free(made->weights);
    free(made->start);
    if (made->sparse)
        free_sparse_data(&made->sparse_rows);
}

size_t count_unlike(const double *a, const double *b, size_t count, double tolerance)
{
    size_t unlike = 0;
    for (size_t index = 0; index < count; index++)
        unlike += !(fabs(a[index] - b[index]) <= tolerance * (fabs(b[index]) + 1e-3));
    return unlike;
}

void assert_naive(const problem *given, way how)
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

void make_text_rows(problem *made, uint64_t *state, bool extreme)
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

void make_texts(problem *made, uint64_t *state, bool extreme)
{
    *made =
        (problem){.columns = (uint32_t[]){61, 200, 333}[random_below(state, 3)], .sparse = true};
    made->options = sm_kmeans_defaults((uint32_t[]){3, 20, 33, 70, 140}[random_below(state, 5)]);
    made->rows = 2 * made->options.k + random_below(state, 150);
    made->options.max_iterations = (unsigned)random_below(state, 7);
    make_text_rows(made, state, extreme);
}

void assert_assign_repeats(const problem *given, const kmeans_run *trained, way how)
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
