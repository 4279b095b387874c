#include "engine/kmeans/sparse_margins.h"

#include "engine/kmeans/nearest.h"

enum {
    CALM_SHARE = 32, /* margins pay once at most one in this many rows has moved */
    LEAST_UPCOMING = 256,
    MOST_UPCOMING = 8192
};

/* The extremes of the steps in a group of columns, and of 0. */
typedef struct steps {
    float highest[SM_SUM_COLUMNS];
    float lowest[SM_SUM_COLUMNS];
} steps;

typedef struct sm_swayer {
    steps *steps;
    uint32_t *doubtful;
    uint32_t *upcoming; /* the columns of some doubtful rows */
} sm_swayer;

void sm_take_sways(sm_plan *plan, sm_sways *sways, const sm_centers *centers, uint32_t k,
                   size_t batch_rows)
{
    *sways = (sm_sways){
        .centers = centers,
        .swayers = sm_take(plan, "threads", plan->threads, sizeof *sways->swayers),
        .upcoming_capacity =
            sm_clamp(plan->room / plan->threads / 64, LEAST_UPCOMING, MOST_UPCOMING),
        .by_column = sm_take(plan, "steps of centers", centers->columns, sizeof(float)),
        .squares = sm_take(plan, "steps of centers", k, sizeof(double)),
    };
    for (unsigned thread = 0; thread < plan->threads; thread++)
        *SM_SLOT(sways->swayers, thread) = (sm_swayer){
            .steps =
                sm_take(plan, "steps of centers", sm_column_groups(centers->source), sizeof(steps)),
            .doubtful = sm_take(plan, "row state", batch_rows, sizeof(uint32_t)),
            .upcoming = sm_take(plan, "row state", sways->upcoming_capacity, sizeof(uint32_t)),
        };
}

/* A row that fills an empty cluster has a margin that is not its new center's. */
void sm_sways_begin(sm_sways *sways, uint64_t moved_rows, bool refill)
{
    const sm_centers *centers = sways->centers;
    sways->known = !refill && !centers->sparse.crowded &&
                   moved_rows <= centers->source->data->rows.count / CALM_SHARE;
    if (!sways->known)
        return;
    memcpy(sways->squares, centers->sparse.exact.squares, centers->count * sizeof *sways->squares);
    for (unsigned thread = 0; thread < sm_threads(centers->source->job); thread++)
        memset(sways->swayers[thread].steps, 0, sm_column_groups(centers->source) * sizeof(steps));
}

static void widen(steps *restrict extremes, const double *restrict before,
                  const double *restrict after)
{
    for (size_t lane = 0; lane < SM_SUM_COLUMNS; lane++) {
        float step = (float)(after[lane] - before[lane]);
        extremes->highest[lane] = step > extremes->highest[lane] ? step : extremes->highest[lane];
        extremes->lowest[lane] = step < extremes->lowest[lane] ? step : extremes->lowest[lane];
    }
}

void sm_sways_add(const sm_sways *sways, unsigned thread, const sm_patch *patch)
{
    if (!sways->known)
        return;
    steps *own = sways->swayers[thread].steps;
    for (size_t slot = 0; slot < patch->slots; slot++) {
        uint32_t later = sm_later_group(patch, slot);
        __builtin_prefetch(&own[later], 1);
        if (patch->groups[slot] != SM_NO_GROUP)
            widen(&own[patch->groups[slot]], patch->before + slot * SM_SUM_COLUMNS,
                  patch->after + slot * SM_SUM_COLUMNS);
    }
}

static void merge(steps *restrict extremes, const steps *restrict other)
{
    for (size_t lane = 0; lane < SM_SUM_COLUMNS; lane++) {
        float highest = extremes->highest[lane];
        float lowest = extremes->lowest[lane];
        extremes->highest[lane] = other->highest[lane] > highest ? other->highest[lane] : highest;
        extremes->lowest[lane] = other->lowest[lane] < lowest ? other->lowest[lane] : lowest;
    }
}

/* Sways are for rows that are not yet standardized. What is added to one covers underflow. */
void sm_sways_end(sm_sways *sways)
{
    if (!sways->known)
        return;
    const sm_centers *centers = sways->centers;
    const double *factors = centers->source->factors;
    steps *all = sways->swayers->steps;
    for (unsigned thread = 1; thread < sm_threads(centers->source->job); thread++)
        for (size_t group = 0; group < sm_column_groups(centers->source); group++)
            merge(&all[group], &sways->swayers[thread].steps[group]);
    for (size_t column = 0; column < centers->columns; column++) {
        const steps *group = &all[column / SM_SUM_COLUMNS];
        size_t lane = column % SM_SUM_COLUMNS;
        float sway = group->highest[lane] - group->lowest[lane] + 0x1p-120F;
        sways->by_column[column] = factors ? (float)(sway * factors[column]) + 0x1p-120F : sway;
    }
    double highest = 0;
    double lowest = 0;
    for (uint32_t center = 0; center < centers->count; center++) {
        highest = fmax(highest, centers->sparse.exact.squares[center] - sways->squares[center]);
        lowest = fmin(lowest, centers->sparse.exact.squares[center] - sways->squares[center]);
    }
    sways->of_squares = highest - lowest;
}

/* The most that a margin can have lost. The last factor covers the rounding here, and any growth in
 * that of the defined squares. A row with a margin has fewer than 2^20 entries. */
static float loss(const sm_sways *sways, sm_row row)
{
    const double *values = row.values;
    double product = 0;
    double square = 0;
    for (uint32_t entry = 0; row.indices && entry < row.length; entry++) {
        product += fabs(values[entry]) * sways->by_column[row.indices[entry]];
        square += values[entry] * values[entry];
    }
    if (sways->centers->source->cosine)
        product = square > 0x1p-800 ? product / sqrt(square) : INFINITY;
    return (float)(2 * product + sways->of_squares) * (1 + 0x1p-10F) + 0x1p-120F;
}

static uint32_t list_doubtful(const sm_sways *sways, const sm_points *points, float *margins,
                              uint32_t *doubtful)
{
    uint32_t count = 0;
    for (uint32_t point = 0; point < points->batch.count; point++) {
        margins[point] =
            sways->known ? sm_nearer(margins[point], loss(sways, sm_point(points, point))) : 0;
        doubtful[count] = point;
        count += !(margins[point] > 0);
    }
    return count;
}

/* Lines up the columns of the doubtful rows from `place` on, as far as they fit. */
static sm_upcoming line_up(const sm_sways *sways, const sm_swayer *own, const sm_points *points,
                           uint32_t place, uint32_t count)
{
    size_t filled = 0;
    for (; place < count && filled < sways->upcoming_capacity; place++) {
        sm_row row = sm_point(points, own->doubtful[place]);
        size_t length = sm_min(row.length, sways->upcoming_capacity - filled);
        if (row.indices)
            memcpy(own->upcoming + filled, row.indices, length * sizeof *row.indices);
        filled += length;
    }
    return (sm_upcoming){own->upcoming, filled};
}

void sm_relabel_sparse(const sm_sways *sways, unsigned thread, const sm_sparse_search *search,
                       const sm_points *points, int32_t *labels, float *margins)
{
    const sm_swayer *own = &sways->swayers[thread];
    uint32_t count = list_doubtful(sways, points, margins, own->doubtful);
    for (uint32_t place = 0; points->prepared && place < count; place++)
        sm_prepare_point(sways->centers->source, points, own->doubtful[place]);
    sm_upcoming upcoming = {points->batch.indices, 0};
    if (count == points->batch.count)
        upcoming.count = points->batch.starts[count] - points->batch.starts[0];
    for (uint32_t place = 0; place < count; place++) {
        uint32_t point = own->doubtful[place];
        sm_row row = sm_point(points, point);
        if (upcoming.count == 0 && row.length > 0)
            upcoming = line_up(sways, own, points, place, count);
        sm_nearest nearest = sm_sparse_screen(search, sways->centers, row, upcoming, INFINITY);
        labels[point] = sm_absent(points, point) ? SM_UNLABELLED : nearest.center;
        margins[point] = sm_absent(points, point) ? 0 : nearest.margin;
        size_t used = sm_min(row.length, upcoming.count);
        upcoming = (sm_upcoming){upcoming.columns + used, upcoming.count - used};
    }
}
