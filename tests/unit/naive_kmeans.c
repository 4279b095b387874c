#include "tests/unit/naive_kmeans.h"

#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif

typedef struct naive_state {
    naive_kmeans *run;
    size_t k;
    double *points;
    double *weights; /* negative for a row without a label */
    double *priors;
} naive_state;

UNSANITIZED static double ordered_square(const double *a, const double *b, size_t columns)
{
    double partial[16] = {0};
    for (size_t column = 0; column < columns; column++) {
        double difference = a[column] - (b ? b[column] : 0);
        partial[column % 16] += difference * difference;
    }
    for (size_t half = 8; half > 0; half /= 2)
        for (size_t index = 0; index < half; index++)
            partial[index] += partial[index + half];
    return partial[0];
}

static bool normalize(double *vector, size_t columns)
{
    double square = ordered_square(vector, NULL, columns);
    for (size_t column = 0; square > 0 && column < columns; column++)
        vector[column] *= 1 / sqrt(square);
    return square > 0;
}

UNSANITIZED static double square_to(const naive_state *state, size_t row, const double *centers,
                                    size_t center)
{
    size_t columns = state->run->columns;
    const double *x = state->points + row * columns;
    const double *c = centers + center * columns;
    if (!state->run->sparse)
        return ordered_square(x, c, columns);
    double length = 0;
    double sum = 0;
    double differences = 0;
    for (size_t column = 0; column < columns; column++) {
        length += c[column] * c[column];
        sum += x[column] * (x[column] - 2 * c[column]);
        differences += (x[column] - c[column]) * (x[column] - c[column]);
    }
    return sum + length <= 0x1p-30 * length ? differences : sum + length;
}

static int32_t nearest(const naive_state *state, size_t row, const double *centers)
{
    size_t best = 0;
    double least = INFINITY;
    for (size_t center = 0; center < state->k; center++) {
        double square = square_to(state, row, centers, center);
        best = square < least ? center : best;
        least = fmin(least, square);
    }
    return state->weights[row] < 0 ? -1 : (int32_t)best;
}

static void pull(const naive_state *state, size_t row, double *center, double *count)
{
    size_t columns = state->run->columns;
    double weight = state->weights[row];
    for (size_t column = 0; column < columns; column++)
        center[column] = *count * center[column] + weight * state->points[row * columns + column];
    *count = state->run->options.metric == SM_COSINE ? sqrt(ordered_square(center, NULL, columns))
                                                     : *count + weight;
    for (size_t column = 0; column < columns; column++)
        center[column] /= *count;
}

static size_t assign_rows(const naive_state *state, bool online)
{
    naive_kmeans *run = state->run;
    double *centers = malloc(state->k * (run->columns + 1) * sizeof *centers);
    double *counts = centers + state->k * run->columns;
    memcpy(centers, run->centers, state->k * run->columns * sizeof *centers);
    memcpy(counts, state->priors, state->k * sizeof *counts);
    size_t moved = 0;
    for (size_t row = 0; row < run->rows; row++) {
        int32_t label = nearest(state, row, centers);
        moved += label != run->labels[row];
        run->labels[row] = label;
        if (online && state->weights[row] > 0)
            pull(state, row, centers + (size_t)label * run->columns, &counts[label]);
    }
    free(centers);
    return moved;
}

UNSANITIZED static size_t members(const naive_state *state, size_t cluster)
{
    size_t count = 0;
    for (size_t row = 0; row < state->run->rows; row++)
        count += state->run->labels[row] == (int32_t)cluster && state->weights[row] > 0;
    return count;
}

static bool has_empty_cluster(const naive_state *state)
{
    for (size_t cluster = 0; cluster < state->k; cluster++)
        if (members(state, cluster) == 0)
            return true;
    return false;
}

static void measure_squares(const naive_state *state)
{
    naive_kmeans *run = state->run;
    for (size_t row = 0; row < run->rows; row++)
        run->distances[row] = run->labels[row] < 0
                                  ? 0
                                  : square_to(state, row, run->centers, (size_t)run->labels[row]);
}

static void refill(const naive_state *state)
{
    naive_kmeans *run = state->run;
    measure_squares(state);
    double noise = run->options.metric == SM_COSINE ? 0x1p-96 : 0;
    run->too_few_distinct = true;
    for (size_t row = 0; row < run->rows; row++)
        run->too_few_distinct &= run->distances[row] <= noise || state->weights[row] <= 0;
    for (size_t cluster = 0; cluster < state->k; cluster++) {
        size_t farthest = SIZE_MAX;
        for (size_t row = 0; members(state, cluster) == 0 && row < run->rows; row++)
            if (state->weights[row] > 0 &&
                (farthest == SIZE_MAX || run->distances[row] > run->distances[farthest]) &&
                members(state, (size_t)run->labels[row]) > 1)
                farthest = row;
        if (farthest == SIZE_MAX)
            continue;
        run->labels[farthest] = (int32_t)cluster;
        state->priors[cluster] = 0;
    }
}

UNSANITIZED static void update(const naive_state *state, size_t cluster, bool online)
{
    naive_kmeans *run = state->run;
    double *center = run->centers + cluster * run->columns;
    quad *sums = calloc(run->columns, sizeof *sums);
    double *next = calloc(run->columns, sizeof *next);
    quad weight = 0;
    for (size_t row = 0; row < run->rows; row++) {
        if (run->labels[row] != (int32_t)cluster)
            continue;
        weight += state->weights[row];
        const double *point = state->points + row * run->columns;
        for (size_t column = 0; column < run->columns; column++)
            if (point[column] != 0) /* arithmetic in quad is slow */
                sums[column] += (quad)state->weights[row] * point[column];
    }
    double prior = online ? state->priors[cluster] : 0;
    state->priors[cluster] = (double)weight / 4;
    for (size_t column = 0; column < run->columns; column++)
        next[column] = (double)((sums[column] + prior * center[column]) / (prior + (double)weight));
    if (run->options.metric != SM_COSINE || normalize(next, run->columns))
        memcpy(center, next, run->columns * sizeof *next);
    free(sums);
    free(next);
}

static void iterate(const naive_state *state)
{
    naive_kmeans *run = state->run;
    bool online = run->options.algorithm == SM_ONLINE;
    for (run->result.iterations = 0; !run->too_few_distinct; run->result.iterations++) {
        size_t moved = assign_rows(state, online && run->result.iterations > 0);
        bool empty = has_empty_cluster(state);
        run->result.converged = run->result.iterations > 0 && !empty &&
                                (double)moved <= run->options.tolerance * (double)run->rows;
        if (online && run->result.converged) {
            assign_rows(state, false);
            empty = has_empty_cluster(state);
            run->result.converged = !empty;
        }
        if (run->result.converged || run->result.iterations == run->options.max_iterations)
            return;
        if (empty)
            refill(state);
        for (size_t cluster = 0; cluster < state->k; cluster++)
            update(state, cluster, online);
    }
}

/* A sparse row's length is summed over its entries alone. */
static bool normalize_row(const naive_kmeans *run, double *point)
{
    if (!run->sparse)
        return normalize(point, run->columns);
    double *entries = calloc(run->columns, sizeof *entries);
    size_t count = 0;
    for (size_t column = 0; column < run->columns; column++)
        if (point[column] != 0)
            entries[count++] = point[column];
    bool has_direction = normalize(entries, count);
    for (size_t column = 0, entry = 0; column < run->columns; column++)
        if (point[column] != 0)
            point[column] = entries[entry++];
    free(entries);
    return has_direction;
}

void run_naive_kmeans(naive_kmeans *run)
{
    bool cosine = run->options.metric == SM_COSINE;
    naive_state state = {.run = run, .k = run->options.k};
    state.points = malloc(run->rows * run->columns * sizeof(double));
    state.weights = malloc(run->rows * sizeof(double));
    state.priors = calloc(state.k, sizeof(double));
    memcpy(state.points, run->values, run->rows * run->columns * sizeof(double));
    for (size_t row = 0; row < run->rows; row++) {
        run->labels[row] = -1;
        state.weights[row] = run->weights ? run->weights[row] : 1;
        if (cosine && !normalize_row(run, state.points + row * run->columns))
            state.weights[row] = -1;
    }
    for (size_t center = 0; cosine && center < state.k; center++) {
        double *values = run->centers + center * run->columns;
        if (fabs(ordered_square(values, NULL, run->columns) - 1) > 1e-12)
            normalize(values, run->columns);
    }
    iterate(&state);

    assign_rows(&state, false);
    measure_squares(&state);
    quad inertia = 0;
    for (size_t row = 0; row < run->rows; row++) {
        double square = run->distances[row];
        run->distances[row] = cosine ? square / 2 : sqrt(square);
        inertia += fmax(state.weights[row], 0) * (cosine ? square / 2 : square);
        run->result.unlabelled += run->labels[row] < 0;
    }
    run->result.inertia = (double)inertia;
    free(state.points);
    free(state.weights);
    free(state.priors);
}
