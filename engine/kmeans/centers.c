#include "engine/kmeans/centers.h"

enum {
    /* Below these sizes, rounding a row to bytes costs more than it saves. */
    LEAST_BYTE_COLUMNS = 24,
    LEAST_BYTE_VALUES = 8192,
    FRAME_SAMPLE = 32
};

static void take_filter(sm_plan *plan, sm_centers *centers, sm_precision precision,
                        uint32_t capacity)
{
    size_t words = sm_probe_words(precision, centers->columns);
    sm_filter *filter = &centers->filters[precision];
    filter->used = true;
    filter->words = sm_take(plan, "rounded centers", capacity, words * sizeof(uint32_t));
    filter->probes = sm_take(plan, "rounded centers", capacity, sizeof(sm_probe));
}

sm_precisions sm_choose_precisions(const sm_plan *plan, uint32_t columns, uint32_t capacity,
                                   bool in_tiles)
{
    bool bytes = columns >= LEAST_BYTE_COLUMNS && columns <= SM_MOST_BYTE_COLUMNS &&
                 (!in_tiles || columns >= SM_BYTE_COLUMNS ||
                  (uint64_t)capacity * columns >= LEAST_BYTE_VALUES);
    uint64_t floats = ((uint64_t)capacity + SM_TILE_ROWS) * columns;
    return (sm_precisions){bytes, !bytes || plan->room / 2 / sizeof(float) > floats};
}

void sm_take_centers(sm_plan *plan, sm_centers *centers, const sm_source *source, uint32_t capacity)
{
    uint32_t columns = sm_columns(source);
    *centers = (sm_centers){.source = source, .kernel = plan->job->kernel, .columns = columns};
    centers->frame = (sm_frame){.columns = columns, .wide = sm_wide(source), .scale = 1};
    if (sm_sparse(source)) {
        sm_take_sparse_centers(plan, centers, capacity);
        return;
    }
    centers->origin = sm_take(plan, "rounded centers", columns, sizeof(double));
    centers->narrow_origin = sm_take(plan, "rounded centers", columns, sizeof(float));
    if (capacity == 0 && sm_stored_as_bytes(source)) {
        centers->frame.origin_bytes = centers->origin_bytes =
            sm_take(plan, "rounded centers", sm_probe_words(SM_BYTES, columns), sizeof(uint32_t));
        centers->frame.flip = sm_scanned_rows(source)->dtype == SM_INT8 ? 0x80 : 0;
    }
    if (capacity == 0)
        return;
    sm_precisions used = sm_choose_precisions(plan, columns, capacity, true);
    if (used.bytes)
        take_filter(plan, centers, SM_BYTES, capacity);
    if (used.floats)
        take_filter(plan, centers, SM_FLOATS, capacity);
}

/* Flipping adds 128 to a signed byte, so the rows' origin is that much higher. */
static void make_origin_whole(const sm_centers *centers)
{
    size_t words = sm_probe_words(SM_BYTES, centers->columns);
    unsigned char *bytes = memset(centers->origin_bytes, 0, words * sizeof(uint32_t));
    for (uint32_t column = 0; column < centers->columns; column++) {
        double level = round(centers->origin[column] + centers->frame.flip);
        centers->narrow_origin[column] = bytes[column] =
            (unsigned char)fmin(fmax(level, 0), UINT8_MAX);
        centers->origin[column] = bytes[column] - centers->frame.flip;
    }
}

static void make_origin_narrow(const sm_centers *centers)
{
    for (uint32_t column = 0; column < centers->columns; column++) {
        double origin = centers->origin[column];
        centers->narrow_origin[column] = fabs(origin) < 0x1p127 ? (float)origin : 0;
        centers->origin[column] = centers->narrow_origin[column];
    }
}

static void average(const sm_centers *centers, const uint32_t *sample, size_t count)
{
    memset(centers->origin, 0, centers->columns * sizeof *centers->origin);
    for (size_t index = 0; index < count; index++)
        centers->kernel->pull(centers->origin, sm_center(centers, sample[index]), true, 1,
                              1 / (double)count, centers->columns);
}

/* Sorts the sample by distance from the origin. */
static void sort_sample(const sm_centers *centers, uint32_t *sample, double *squares, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        uint32_t center = sample[index];
        double square = centers->kernel->squared_distance(
            centers->origin, true, sm_center(centers, center), centers->columns);
        size_t place = index;
        for (; place > 0 && squares[place - 1] > square; place--) {
            squares[place] = squares[place - 1];
            sample[place] = sample[place - 1];
        }
        squares[place] = square;
        sample[place] = center;
    }
}

/* The filter's errors grow with the distance from the origin, so that goes to the middle of the
 * centers, outliers aside. Only speed depends on the choice. */
static void fit_frame(sm_centers *centers)
{
    uint32_t sample[FRAME_SAMPLE] = {0};
    double squares[FRAME_SAMPLE] = {0};
    size_t count = sm_min(centers->count, FRAME_SAMPLE);
    for (size_t index = 0; index < count; index++)
        sample[index] = (uint32_t)(index * centers->count / count);
    for (size_t before = 0; count != before;) {
        before = count;
        average(centers, sample, count);
        sort_sample(centers, sample, squares, count);
        while (squares[count - 1] > 16 * squares[before / 2])
            count--;
    }
    /* A larger scale would tell apart distances that underflow to a tie in double. */
    int limit = centers->frame.origin_bytes ? 20 : centers->frame.wide ? 400 : 120;
    int exponent = squares[count / 2] > 0 ? -ilogb(squares[count / 2]) / 2 : 0;
    centers->frame.scale = ldexp(1, exponent < -limit  ? -limit
                                    : exponent > limit ? limit
                                                       : exponent);
    centers->frame.origin = centers->narrow_origin;
    if (centers->frame.origin_bytes)
        make_origin_whole(centers);
    else if (!centers->frame.wide)
        make_origin_narrow(centers);
    else
        centers->frame.origin = centers->origin;
}

void sm_encode_center(const sm_centers *centers, sm_precision precision, uint32_t center,
                      uint32_t *words, sm_probe *probe)
{
    sm_frame frame = centers->frame;
    frame.wide = true;
    frame.origin = centers->origin;
    probe->id = center;
    centers->kernel->encode(&frame, precision, sm_center(centers, center), words, probe);
    float deflation = sm_deflation(sm_filter_rounding(precision, frame.columns));
    probe->gain *= -2;
    probe->bias = probe->error == INFINITY ? SM_FAR_SCORE : probe->square * (1 - deflation);
}

static void encode(const sm_centers *centers, uint32_t center)
{
    for (sm_precision precision = SM_BYTES; precision <= SM_FLOATS; precision++) {
        const sm_filter *filter = &centers->filters[precision];
        if (filter->used)
            sm_encode_center(centers, precision, center,
                             filter->words + center * sm_probe_words(precision, centers->columns),
                             &filter->probes[center]);
    }
}

static void widen_spread(sm_spread *spread, const sm_probe *probe)
{
    float error = probe->error;
    if (error == INFINITY)
        return;
    float length = sqrtf(probe->square) * (1 - spread->rounding) - error;
    spread->largest_error = error > spread->largest_error ? error : spread->largest_error;
    /* The kernel allows for the first anyway. */
    if (error > 0x1p-49F && !(error < spread->relative_error * length))
        spread->relative_error =
            fmaxf(spread->relative_error, length > 0 ? error / length : INFINITY);
}

sm_spread sm_measure_spread(const sm_centers *centers, sm_precision precision,
                            const sm_probe *probes)
{
    float rounding = sm_filter_rounding(precision, centers->columns);
    float least = rounding < 1.0F / 32 ? 0 : INFINITY; /* where the proof ends */
    sm_spread spread = {rounding, least, least};
    for (uint32_t center = 0; center < centers->count; center++)
        widen_spread(&spread, &probes[center]);
    return spread;
}

static void measure_spreads(sm_centers *centers)
{
    for (sm_precision precision = SM_BYTES; precision <= SM_FLOATS; precision++) {
        sm_filter *filter = &centers->filters[precision];
        if (filter->used)
            filter->spread = sm_measure_spread(centers, precision, filter->probes);
    }
}

typedef struct following {
    const sm_centers *centers;
    const float *drifts;
    sm_claims center_claims;
} following;

static sm_status follow(void *state, unsigned thread)
{
    (void)thread;
    following *work = state;
    const sm_centers *centers = work->centers;
    for (sm_range claimed; sm_claim(&work->center_claims, &claimed);)
        for (uint32_t center = (uint32_t)claimed.first; center < claimed.end; center++)
            if (!work->drifts || work->drifts[center] != 0)
                encode(centers, center);
    return SM_OK;
}

sm_status sm_centers_follow(sm_centers *centers, const float *drifts)
{
    if (sm_sparse(centers->source)) /* a patch leaves nothing to follow */
        return SM_OK;
    sm_job *job = centers->source->job;
    following work = {.centers = centers, .drifts = drifts};
    sm_claims_start(&work.center_claims, (sm_range){0, centers->count}, 1, sm_threads(job));
    SM_TRY(sm_parallel(job, follow, &work));
    measure_spreads(centers);
    return SM_OK;
}

sm_status sm_centers_set(sm_centers *centers, double *values, uint32_t count)
{
    centers->values = values;
    centers->count = count;
    if (sm_sparse(centers->source))
        return sm_sparse_set(centers);
    fit_frame(centers);
    return sm_centers_follow(centers, NULL);
}

/* A probe can stand for a center that has moved, at a larger error. It does so while that is about
 * what rounding to bytes costs anyway. */
void sm_centers_follow_one(sm_centers *centers, uint32_t center, float drift)
{
    const float tolerated[] = {[SM_BYTES] = 1.0F / 96, [SM_FLOATS] = 1.0F / 512};
    for (sm_precision precision = SM_BYTES; precision <= SM_FLOATS; precision++) {
        sm_filter *filter = &centers->filters[precision];
        if (!filter->used)
            continue;
        sm_probe *probe = &filter->probes[center];
        probe->error = sm_farther(probe->error, drift);
        if (!(probe->error < tolerated[precision] * sqrtf(probe->square)))
            sm_encode_center(centers, precision, center,
                             filter->words + center * sm_probe_words(precision, centers->columns),
                             probe);
        widen_spread(&filter->spread, probe);
    }
}

void sm_centers_copy(sm_centers *copy, const sm_centers *centers, double *values)
{
    copy->count = centers->count;
    if (sm_sparse(centers->source)) {
        copy->values = values;
        sm_sparse_copy(copy, centers);
        return;
    }
    copy->values =
        memcpy(values, centers->values, (size_t)centers->count * centers->columns * sizeof *values);
    fit_frame(copy);
    for (uint32_t center = 0; center < copy->count; center++)
        encode(copy, center);
    measure_spreads(copy);
}

double sm_exact_square(const sm_centers *centers, const sm_points *points, size_t index,
                       uint32_t center)
{
    sm_row row = sm_point(points, index);
    if (points->batch.starts)
        return sm_sparse_square(centers, row, center);
    return centers->kernel->squared_distance(row.values, points->wide, sm_center(centers, center),
                                             row.length);
}
