#include "cli/report_map.h"

#include "cli/input.h"
#include "engine/arithmetic.h"
#include "engine/scan.h"
#include "io/tree.h"

#include <math.h>
#include <string.h>

enum {
    MOST_COLUMNS = 2048,
    POWER_STEPS = 200
};

typedef struct mapper {
    center_map *map;
    const sm_rows *centers;
    const sm_rows *scaling; /* NULL unless the columns were standardized */
    size_t width;
    sm_scan center_scan;
    sm_scan scaling_scan;
    double *rows;     /* map->count by width */
    double *products; /* of each two rows */
} mapper;

static void lay_out(sm_plan *plan, void *state)
{
    mapper *work = state;
    size_t count = work->map->count;
    sm_take_scan(plan, 0, &work->center_scan, work->centers, SM_BLOCK_BYTES);
    if (work->scaling)
        sm_take_scan(plan, 0, &work->scaling_scan, work->scaling, SM_BLOCK_BYTES);
    work->rows = sm_take(plan, "centers", count * work->width, sizeof(double));
    work->products = sm_take(plan, "centers", count * count, sizeof(double));
}

/* Columns past MOST_COLUMNS are added to earlier ones with random signs, which keeps distances
 * nearly as they were. */
static sm_status read_centers(mapper *work)
{
    sm_row scales = {0};
    if (work->scaling)
        SM_TRY(sm_scan_row(&work->scaling_scan, 1, &scales));
    const double *deviations = scales.values;
    memset(work->rows, 0, work->map->count * work->width * sizeof(double));
    for (size_t place = 0; place < work->map->count; place++) {
        sm_row center;
        SM_TRY(sm_scan_row(&work->center_scan, place * work->map->stride, &center));
        for (size_t column = 0; column < center.length; column++) {
            double value = ((const double *)center.values)[column];
            if (deviations && deviations[column] > 0)
                value /= deviations[column];
            bool negated = column >= MOST_COLUMNS && sm_random(0, column) & 1;
            work->rows[place * work->width + column % MOST_COLUMNS] += negated ? -value : value;
        }
    }
    return SM_OK;
}

static void subtract_mean(double *rows, size_t count, size_t width)
{
    for (size_t column = 0; column < width; column++) {
        double sum = 0;
        for (size_t row = 0; row < count; row++)
            sum += rows[row * width + column];
        for (size_t row = 0; row < count; row++)
            rows[row * width + column] -= sum / (double)count;
    }
}

static double dot(const double *a, const double *b, size_t length)
{
    double sum = 0;
    for (size_t index = 0; index < length; index++)
        sum += a[index] * b[index];
    return sum;
}

/* Finds the leading eigenvector by power iteration, takes it out of the matrix, and gives its
 * eigenvalue. Each axis has its own start, or an equal second eigenvalue would be missed. */
static double take_component(double *matrix, size_t count, unsigned axis, double *vector)
{
    double next[MOST_PLACES];
    double value = 0;
    for (size_t row = 0; row < count; row++)
        vector[row] = sm_unit_interval(sm_random(1 + axis, row)) - 0.5;
    for (int step = 0; step < POWER_STEPS; step++) {
        for (size_t row = 0; row < count; row++)
            next[row] = dot(matrix + row * count, vector, count);
        value = sqrt(dot(next, next, count));
        for (size_t row = 0; row < count; row++)
            vector[row] = value > 1e-12 ? next[row] / value : 0;
    }
    for (size_t cell = 0; cell < count * count; cell++)
        matrix[cell] -= value * vector[cell / count] * vector[cell % count];
    return value;
}

static sm_status project(sm_job *job, void *state)
{
    mapper *work = state;
    center_map *map = work->map;
    size_t count = map->count;
    size_t width = work->width;
    SM_TRY(read_centers(work));
    subtract_mean(work->rows, count, width);
    double variance = dot(work->rows, work->rows, count * width);
    if (!isfinite(variance))
        return sm_fail(job->error, SM_BAD_INPUT, "centers.npy: holds a value that is not finite");
    /* As shares of the variance, the products neither overflow nor vanish when they are squared. */
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b <= a; b++)
            work->products[a * count + b] = work->products[b * count + a] =
                variance > 0 ? dot(work->rows + a * width, work->rows + b * width, width) / variance
                             : 0;
    double along[2][MOST_PLACES];
    for (unsigned axis = 0; axis < 2; axis++)
        map->shares[axis] = take_component(work->products, count, axis, along[axis]);
    for (size_t place = 0; place < count; place++)
        map->places[place] = (point){.x = along[0][place] * sqrt(map->shares[0] * variance),
                                     .y = along[1][place] * sqrt(map->shares[1] * variance)};
    return SM_OK;
}

static sm_status open_array(const subject *subject, const char *name, uint64_t rows,
                            char path[PATH_MAX], sm_imported *array)
{
    sm_error *error = subject->session->error;
    SM_TRY(sm_join_path(path, subject->folder, name, error));
    SM_TRY(import_numbers(subject->session, "result", path, array));
    const sm_rows *found = &array->data.rows;
    if (found->count != rows || found->columns != count_of(subject->head, "columns") ||
        found->dtype != SM_FLOAT64 || sm_is_sparse(found))
        return sm_fail(error, SM_BAD_INPUT, "%s: does not match summary.json; run the job again",
                       path);
    return SM_OK;
}

sm_status map_centers(center_map *map, const subject *subject)
{
    static char paths[2][PATH_MAX]; /* the job holds on to its files' names */
    uint64_t clusters = count_of(subject->head, "clusters");
    bool standardized = json_is_true(json_object_get(subject->head, "standardized"));
    sm_imported centers;
    sm_imported scaling;
    SM_TRY(open_array(subject, "centers.npy", clusters, paths[0], &centers));
    if (standardized)
        SM_TRY(open_array(subject, "scaling.npy", 2, paths[1], &scaling));
    map->stride = (clusters - 1) / MOST_PLACES + 1;
    map->count = (clusters - 1) / map->stride + 1;
    mapper work = {.map = map,
                   .centers = &centers.data.rows,
                   .scaling = standardized ? &scaling.data.rows : NULL,
                   .width = sm_min(centers.data.rows.columns, MOST_COLUMNS)};
    return sm_phase_run(subject->session->job,
                        &(sm_phase){"map", .lay_out = lay_out, .run = project, .state = &work});
}
