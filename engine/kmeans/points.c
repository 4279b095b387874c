#include "engine/kmeans/points.h"

#include "engine/kmeans/owners.h"

#include <inttypes.h>
#include <math.h>

enum {
    CACHED_BATCH_BYTES = 256 * 1024,
    LARGE_FETCH_BYTES = 4 * 1024 * 1024,
    LEAST_BATCH_ROWS = 16,
    MOST_BATCH_ROWS = 16384,
    WORK_PER_THREAD = 1 << 20 /* less is not worth waking a thread */
};

typedef struct sm_feed {
    sm_scan scan;
    sm_scan weight_scan;
    void *converted;
    double *weights;
    bool *absent;
    bool *prepared;
} sm_feed;

static bool may_be_absent(const sm_source *source)
{
    return source->cosine || source->data->rows.missing_cells;
}

bool sm_is_transformed(const sm_source *source)
{
    return may_be_absent(source) || source->standardized;
}

bool sm_wide(const sm_source *source)
{
    sm_dtype dtype = source->data->rows.dtype;
    bool fits_float = dtype == SM_FLOAT32 || sm_dtype_bytes(dtype) <= 2;
    return !fits_float || sm_sparse(source) || sm_is_transformed(source);
}

bool sm_stored_as_bytes(const sm_source *source)
{
    return sm_dtype_bytes(sm_scanned_rows(source)->dtype) == 1 && !sm_sparse(source) &&
           !sm_is_transformed(source);
}

static bool is_converted(const sm_source *source)
{
    return sm_is_transformed(source) ||
           sm_scanned_rows(source)->dtype != (sm_wide(source) ? SM_FLOAT64 : SM_FLOAT32);
}

static size_t value_bytes(const sm_source *source)
{
    return sm_wide(source) ? sizeof(double) : sizeof(float);
}

static uint64_t mean_length(const sm_rows *rows)
{
    return sm_is_sparse(rows) ? rows->entries / rows->count + 1 : rows->columns;
}

unsigned sm_useful_threads(const sm_source *source, uint64_t work_per_value)
{
    const sm_rows *rows = &source->data->rows;
    double work = (double)rows->count * (double)mean_length(rows) * (double)work_per_value;
    return (unsigned)fmin(work / WORK_PER_THREAD + 1, 65536);
}

static void take_feed(sm_plan *plan, unsigned thread, sm_feed *feed, const sm_source *source,
                      size_t rows, size_t fetched_rows)
{
    const sm_rows *stored = sm_scanned_rows(source);
    *feed = (sm_feed){0};
    sm_take_scan(plan, thread, &feed->scan, stored, fetched_rows * sm_row_bytes(stored));
    uint64_t values = sm_sparse(source) ? feed->scan.indices.capacity / sizeof(uint32_t)
                                        : (uint64_t)rows * stored->columns;
    if (is_converted(source)) {
        feed->converted = sm_take(plan, "converted rows", values, value_bytes(source));
        feed->prepared = sm_take(plan, "converted rows", rows, sizeof *feed->prepared);
    }
    if (may_be_absent(source))
        feed->absent = sm_take(plan, "converted rows", rows, sizeof *feed->absent);
    if (source->weights) {
        const sm_rows *weights = &source->weights->rows;
        sm_take_scan(plan, thread, &feed->weight_scan, weights, rows * sm_row_bytes(weights));
        feed->weights = sm_take(plan, "weights", rows, sizeof *feed->weights);
    }
}

/* A copy from the page cache is best used while it is in a core's cache, so it is one batch.
 * Without a copy, large fetches win: each mapping interrupts all threads, and a disk needs many
 * requests in flight. */
static size_t ideal_fetch_bytes(const sm_job *job, const sm_rows *rows)
{
    if (sm_is_sparse(rows))
        return 0;
    const sm_file *file = rows->parts->values.file;
    bool large = (file && file->flags & SM_DIRECT) || job->io.backend->map;
    return sm_max(large ? LARGE_FETCH_BYTES : 0, job->settings.request_bytes);
}

size_t sm_take_sweep(sm_plan *plan, sm_sweep *sweep, const sm_source *source, size_t wanted_rows)
{
    const sm_job *job = plan->job;
    const sm_rows *stored = sm_scanned_rows(source);
    size_t row_bytes = sm_row_bytes(stored);
    row_bytes += is_converted(source) ? mean_length(stored) * value_bytes(source) : 0;
    size_t ideal_rows =
        sm_round_up(sm_max(CACHED_BATCH_BYTES / row_bytes, wanted_rows), SM_TILE_ROWS);
    ideal_rows = sm_min(ideal_rows, MOST_BATCH_ROWS);
    size_t rows = sm_clamp(plan->room / plan->threads / row_bytes, LEAST_BATCH_ROWS, ideal_rows);
    rows -= rows % (rows < SM_TILE_ROWS ? LEAST_BATCH_ROWS : SM_TILE_ROWS);

    size_t left = plan->room - sm_min(plan->room, ideal_rows * row_bytes * plan->threads);
    size_t fetch_bytes = sm_min(ideal_fetch_bytes(job, stored), left / 4 / plan->threads);
    size_t fetched_rows = rows * sm_max(fetch_bytes / (rows * sm_row_bytes(stored)), 1);

    *sweep = (sm_sweep){.source = source, .most_rows = sm_min(rows, stored->count)};
    sweep->feeds = sm_take(plan, "threads", plan->threads, sizeof *sweep->feeds);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        take_feed(plan, thread, SM_SLOT(sweep->feeds, thread), source, sweep->most_rows,
                  fetched_rows);
    return left;
}

static bool normalize(const sm_kernel *kernel, double *vector, uint32_t length, double square)
{
    if (square < 0x1p-800) { /* the squares may have underflowed */
        kernel->rescale(vector, NULL, &(double){0x1p600}, length);
        square = kernel->dot(vector, vector, true, length);
    }
    if (square == 0)
        return false;
    kernel->rescale(vector, NULL, &(double){1 / sqrt(square)}, length);
    return true;
}

bool sm_normalize(const sm_kernel *kernel, double *vector, uint32_t length)
{
    return normalize(kernel, vector, length, kernel->dot(vector, vector, true, length));
}

static void standardize(const sm_source *source, sm_row row, double *values)
{
    if (!row.indices)
        source->job->kernel->rescale(values, source->shifts, source->factors, row.length);
    for (uint32_t entry = 0; row.indices && entry < row.length; entry++)
        values[entry] *= source->factors[row.indices[entry]];
}

/* Returns false if the row may hold a bad value. */
static bool transform(const sm_source *source, const sm_points *points, size_t index)
{
    const sm_kernel *kernel = source->job->kernel;
    sm_row row = sm_point(points, index);
    double *values = (double *)row.values; /* this and the flags are the feed's own */
    bool *absent = (bool *)points->absent;
    double square = kernel->dot(values, values, true, row.length);
    if (source->factors)
        standardize(source, row, values);
    if (absent)
        absent[index] =
            isnan(square) || (source->cosine && !normalize(kernel, values, row.length, square));
    if (sm_absent(points, index))
        memset(values, 0, row.length * sizeof *values);
    return square <= SM_LARGEST_VALUE * SM_LARGEST_VALUE;
}

/* Converts `length` values that follow each other, from the start of a row on. */
static void convert(const sm_source *source, const sm_points *points, size_t index, size_t length)
{
    const sm_kernel *kernel = source->job->kernel;
    const void *from = points->stored.values + index * points->stored.stride;
    void *to = (void *)(points->batch.values + index * points->batch.stride);
    if (points->wide)
        kernel->to_doubles(from, sm_scanned_rows(source)->dtype, length, to);
    else
        kernel->to_floats(from, sm_scanned_rows(source)->dtype, length, to);
}

static void convert_all(const sm_source *source, const sm_points *points)
{
    const sm_batch *stored = &points->stored;
    size_t runs = sm_scanned_rows(source)->row_gap ? stored->count : 1;
    size_t length = stored->starts ? stored->starts[stored->count] - stored->starts[0]
                                   : stored->count / runs * points->columns;
    for (size_t run = 0; run < runs; run++)
        convert(source, points, run, length);
}

static sm_status transform_all(const sm_source *source, const sm_points *points)
{
    const sm_batch *stored = &points->stored;
    bool sound = true;
    for (size_t index = 0; sm_is_transformed(source) && index < stored->count; index++)
        sound &= transform(source, points, index);
    return sound ? SM_OK : sm_check_batch(source->job, source->data, stored);
}

void sm_prepare_point(const sm_source *source, const sm_points *points, size_t index)
{
    if (!points->prepared || points->prepared[index])
        return;
    points->prepared[index] = true;
    if (!points->batch.starts)
        convert(source, points, index, points->columns);
    if (sm_is_transformed(source))
        transform(source, points, index);
}

static sm_status read_weights(const sm_source *source, sm_feed *feed, const sm_batch *rows)
{
    const sm_data *weights = source->weights;
    sm_scan_start(&feed->weight_scan, (sm_range){rows->first, rows->first + rows->count});
    for (size_t done = 0; done < rows->count;) {
        sm_batch batch;
        SM_TRY(sm_scan_next(&feed->weight_scan, &batch));
        for (size_t index = 0; index < batch.count; index++, done++) {
            double *weight = &feed->weights[done];
            source->job->kernel->to_doubles(batch.values + index * batch.stride,
                                            weights->rows.dtype, 1, weight);
            if (!(*weight >= 0 && *weight <= SM_LARGEST_WEIGHT))
                return sm_fail(source->job->error, SM_BAD_INPUT,
                               "%s: row %" PRIu64 ": the weight %g is not between 0 and 1e20",
                               sm_data_name(weights), rows->first + done, *weight);
        }
    }
    return SM_OK;
}

/* The kernels index tables by a sparse row's columns, so those are checked in every sweep. */
static bool has_sound_indices(const sm_points *points)
{
    const sm_batch *batch = &points->stored;
    uint64_t entries = batch->starts ? batch->starts[batch->count] - batch->starts[0] : 0;
    uint32_t unsound = 0;
    uint64_t entry = 0;
    for (; entry + 64 <= entries; entry += 64) /* a fixed length is vectorized even at -O2 */
        for (size_t lane = 0; lane < 64; lane++)
            unsound |= batch->indices[entry + lane] >= points->columns;
    for (; entry < entries; entry++)
        unsound |= batch->indices[entry] >= points->columns;
    return !unsound;
}

static sm_status make_points(const sm_source *source, sm_feed *feed, sm_batch stored, bool lazy,
                             sm_points *points)
{
    *points = (sm_points){.stored = stored,
                          .batch = stored,
                          .columns = sm_columns(source),
                          .wide = sm_wide(source),
                          .weights = feed->weights,
                          .absent = feed->absent};
    if (!has_sound_indices(points))
        return sm_check_batch(source->job, source->data, &points->stored);
    if (source->weights)
        SM_TRY(read_weights(source, feed, &points->stored));
    if (!is_converted(source))
        return SM_OK;
    points->batch.values = feed->converted;
    points->batch.stride = value_bytes(source) * (points->stored.starts ? 1 : points->columns);
    points->prepared = lazy ? memset(feed->prepared, false, stored.count) : NULL;
    if (!lazy || stored.starts)
        convert_all(source, points);
    return lazy ? SM_OK : transform_all(source, points);
}

typedef struct segment_sweep {
    const sm_sweep *sweep;
    sm_visit *visit;
    void *state;
    sm_range rows;
    sm_claims claims;
} segment_sweep;

/* Only dense rows are ever fetched in more than one batch. */
static sm_status visit_batches(const segment_sweep *segment, unsigned thread,
                               const sm_batch *fetched)
{
    const sm_sweep *sweep = segment->sweep;
    for (size_t done = 0; done < fetched->count; done += sweep->most_rows) {
        sm_batch batch = *fetched;
        batch.first += done;
        batch.values += done * batch.stride;
        batch.count = sm_min(fetched->count - done, sweep->most_rows);
        sm_points points;
        SM_TRY(make_points(sweep->source, &sweep->feeds[thread], batch, sweep->lazy, &points));
        SM_TRY(segment->visit(segment->state, thread, &points));
        SM_TRY(sm_progress(sweep->source->job, thread, batch.count));
    }
    return SM_OK;
}

/* The next stretch is claimed a fetch early, so that the backend is never idle. */
static sm_status sweep_segment(void *state, unsigned thread)
{
    segment_sweep *segment = state;
    const sm_sweep *sweep = segment->sweep;
    sm_feed *feed = &sweep->feeds[thread];
    sm_range stretch = sm_share(segment->rows, thread, segment->claims.threads);
    if (!sweep->fixed_shares && !sm_claim(&segment->claims, &stretch))
        return SM_OK;
    sm_scan_start(&feed->scan, stretch);
    while (!sm_scan_is_over(&feed->scan)) {
        sm_batch fetched;
        SM_TRY(sm_scan_next(&feed->scan, &fetched));
        if (sm_scan_is_over(&feed->scan) && !sweep->fixed_shares &&
            sm_claim(&segment->claims, &stretch))
            SM_TRY(sm_scan_extend(&feed->scan, stretch));
        SM_TRY(visit_batches(segment, thread, &fetched));
    }
    return SM_OK;
}

void sm_begin_sweep_pass(const sm_source *source, const char *name, unsigned number)
{
    sm_pass_begin(source->job, name, number,
                  sm_owned_rows(&source->partition, source->job->rank, NULL));
}

sm_status sm_run_sweep(const sm_sweep *sweep, sm_visit *visit, void *state)
{
    sm_job *job = sweep->source->job;
    for (sm_segment segment = {0}; sm_next_segment(&sweep->source->partition, &segment);) {
        if (segment.rank != job->rank)
            continue;
        segment_sweep work = {.sweep = sweep, .visit = visit, .state = state, .rows = segment.rows};
        sm_claims_start(&work.claims, segment.rows, sweep->most_rows, sm_threads(job));
        SM_TRY(sm_parallel(job, sweep_segment, &work));
    }
    return SM_OK;
}

sm_status sm_read_point(const sm_sweep *sweep, uint64_t row, sm_points *points)
{
    sm_scan_start(&sweep->feeds->scan, (sm_range){row, row + 1});
    sm_batch batch;
    SM_TRY(sm_scan_next(&sweep->feeds->scan, &batch));
    return make_points(sweep->source, sweep->feeds, batch, false, points);
}

sm_status sm_share_point(const sm_sweep *sweep, uint64_t row, double *vector)
{
    sm_job *job = sweep->source->job;
    size_t bytes = sm_columns(sweep->source) * sizeof *vector;
    const sm_partition *partition = &sweep->source->partition;
    bool replicated = sm_partition_is_replicated(partition);
    int owner = replicated ? job->rank : sm_owner(partition, row);
    if (owner == job->rank) {
        sm_points points;
        SM_TRY(sm_read_point(sweep, row, &points));
        sm_densify(job->kernel, sm_point(&points, 0), points.wide ? SM_FLOAT64 : SM_FLOAT32,
                   points.columns, vector);
        for (uint32_t column = 0; column < points.columns; column++)
            vector[column] += 0.0; /* a compact copy has no -0 */
    }
    if (!replicated)
        sm_broadcast(job, vector, bytes, owner);
    return SM_OK;
}
