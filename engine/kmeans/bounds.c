#include "engine/kmeans/bounds.h"

enum {
    LEAST_SEARCH_WORK = 1024,
    UPPER = 0, /* the places of a row's bounds */
    LOWER = 1
};

/* Each step is a loop of its own, so that the work on one point need not wait for another's. */
typedef struct sm_pruner {
    uint32_t *doubtful;  /* the points whose bounds have met */
    uint32_t *needs;     /* by place in that list: a bit for each group to try */
    uint32_t *triers;    /* the points that try one group */
    double *squares;     /* by point */
    sm_rounded *rounded; /* by point; this and the next only if a row may join several tiles */
    uint32_t *words;
} sm_pruner;

typedef struct batch_work {
    const sm_groups *groups;
    const sm_pruner *pruner;
    const sm_points *points;
    int32_t *labels;
    float *bounds;
    uint32_t doubtful_count;
} batch_work;

bool sm_bounds_pay(const sm_source *source, uint32_t k)
{
    return !sm_sparse(source) && (uint64_t)k * (sm_columns(source) + 8) >= LEAST_SEARCH_WORK;
}

void sm_take_pruning(sm_plan *plan, sm_pruning *pruning, const sm_groups *groups, size_t batch_rows)
{
    pruning->groups = groups;
    pruning->pruners = sm_take(plan, "threads", plan->threads, sizeof *pruning->pruners);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        sm_pruner *own = SM_SLOT(pruning->pruners, thread);
        *own = (sm_pruner){
            .doubtful = sm_take(plan, "row state", batch_rows, sizeof(uint32_t)),
            .needs = sm_take(plan, "row state", batch_rows, sizeof(uint32_t)),
            .triers = sm_take(plan, "row state", batch_rows, sizeof(uint32_t)),
            .squares = sm_take(plan, "row state", batch_rows, sizeof(double)),
        };
        if (groups->count == 1 || !groups->centers->filters[SM_BYTES].used)
            continue;
        own->rounded = sm_take(plan, "tiles", batch_rows, sizeof *own->rounded);
        own->words = sm_take(plan, "tiles", batch_rows,
                             sm_probe_words(SM_BYTES, groups->centers->columns) * sizeof(uint32_t));
    }
}

void sm_forget_bounds(const sm_groups *groups, float *bounds)
{
    bounds[UPPER] = INFINITY;
    memset(bounds + LOWER, 0, groups->count * sizeof *bounds);
}

static float *bounds_of(const batch_work *work, uint32_t point)
{
    return work->bounds + (size_t)point * (1 + work->groups->count);
}

static void doubt_all(batch_work *work)
{
    for (uint32_t point = 0; point < work->points->batch.count; point++) {
        sm_forget_bounds(work->groups, bounds_of(work, point));
        work->pruner->squares[point] = SM_UNKNOWN_SQUARE;
        work->pruner->doubtful[work->doubtful_count] = point;
        work->pruner->needs[work->doubtful_count] = UINT32_MAX;
        work->doubtful_count += !sm_absent(work->points, point);
    }
}

/* Loosens all bounds by the drifts, and lists the rows in which they meet. */
static void loosen(batch_work *work)
{
    const sm_groups *groups = work->groups;
    uint32_t listed = 0;
    for (uint32_t point = 0; point < work->points->batch.count; point++) {
        if (work->labels[point] < 0)
            continue;
        float *bounds = bounds_of(work, point);
        float upper = bounds[UPPER] =
            sm_farther(bounds[UPPER], groups->drifts[work->labels[point]]);
        bool safe = true;
        for (uint32_t group = 0; group < groups->count; group++) {
            bounds[LOWER + group] = sm_nearer(bounds[LOWER + group], groups->largest_drifts[group]);
            safe &= bounds[LOWER + group] > upper;
        }
        work->pruner->doubtful[listed] = point;
        listed += !safe;
    }
    work->doubtful_count = listed;
}

/* Measures the distance to each doubtful row's own center, and keeps the rows that still need a
 * group. Among centers that all stood still, the nearest is still the nearest. */
static void tighten(batch_work *work)
{
    const sm_groups *groups = work->groups;
    const sm_pruner *pruner = work->pruner;
    for (uint32_t place = 0; place < work->doubtful_count; place++) {
        uint32_t point = pruner->doubtful[place];
        if (work->points->unprepared)
            sm_prepare_point(groups->centers->source, work->points, point);
        pruner->squares[point] =
            sm_exact_square(groups->centers, work->points, point, (uint32_t)work->labels[point]);
    }
    for (uint32_t place = 0; place < work->doubtful_count; place++) {
        uint32_t point = pruner->doubtful[place];
        bounds_of(work, point)[UPPER] = sm_at_most(groups->centers, pruner->squares[point]);
    }
    uint32_t kept = 0;
    for (uint32_t place = 0; place < work->doubtful_count; place++) {
        uint32_t point = pruner->doubtful[place];
        const float *bounds = bounds_of(work, point);
        uint32_t needs = 0;
        for (uint32_t group = 0; group < groups->count; group++)
            needs |= (uint32_t) !(bounds[LOWER + group] > bounds[UPPER]) << group;
        needs &= groups->drifts[work->labels[point]] != 0 ? UINT32_MAX : groups->moved;
        pruner->doubtful[kept] = point;
        pruner->needs[kept] = needs;
        kept += needs != 0;
    }
    work->doubtful_count = kept;
}

static void round_doubtful(const batch_work *work)
{
    const sm_centers *centers = work->groups->centers;
    const sm_pruner *pruner = work->pruner;
    for (uint32_t first = 0; first < work->doubtful_count; first += SM_TILE_ROWS) {
        uint32_t count = (uint32_t)sm_min(work->doubtful_count - first, SM_TILE_ROWS);
        const void *rows[SM_TILE_ROWS];
        sm_rounded rounded[SM_TILE_ROWS];
        for (uint32_t row = 0; row < count; row++)
            rows[row] = sm_point(work->points, pruner->doubtful[first + row]).values;
        centers->kernel->round(&centers->frame, rows, count,
                               pruner->words + first * sm_probe_words(SM_BYTES, centers->columns),
                               rounded);
        for (uint32_t row = 0; row < count; row++)
            pruner->rounded[pruner->doubtful[first + row]] = rounded[row];
    }
}

static void search_tile(const batch_work *work, sm_search *search, uint32_t group)
{
    const sm_groups *groups = work->groups;
    sm_search_run(search, groups->centers, work->points, sm_group_places(groups, group));
    for (uint32_t row = 0; row < search->count; row++) {
        uint32_t point = search->points[row];
        float *bounds = bounds_of(work, point);
        float lower = bounds[LOWER + group] = search->bounds.lower[row];
        int32_t before = work->labels[point];
        bounds[UPPER] = search->bounds.upper[row];
        work->labels[point] = search->labels[row];
        work->pruner->squares[point] = search->squares[row];
        if (before == search->labels[row] || before == SM_UNLABELLED)
            continue;
        /* The center that lost the row now falls under the bound of its own group. */
        float *beaten = &bounds[LOWER + groups->places[before] / groups->size];
        *beaten = lower < *beaten ? lower : *beaten;
    }
}

static void search_group(const batch_work *work, sm_search *search, uint32_t group)
{
    const sm_pruner *pruner = work->pruner;
    uint32_t count = 0;
    for (uint32_t place = 0; place < work->doubtful_count; place++) {
        pruner->triers[count] = pruner->doubtful[place];
        count += pruner->needs[place] >> group & 1;
    }
    for (uint32_t first = 0; first < count; first += SM_TILE_ROWS) {
        search->count = 0;
        for (uint32_t index = first; index < sm_min(first + SM_TILE_ROWS, count); index++) {
            uint32_t point = pruner->triers[index];
            sm_search_add(search, point, work->labels[point], pruner->squares[point],
                          bounds_of(work, point)[UPPER]);
        }
        search_tile(work, search, group);
    }
}

void sm_relabel(const sm_pruning *pruning, unsigned thread, sm_search *search,
                const sm_points *points, bool blank, int32_t *labels, float *bounds)
{
    batch_work work = {pruning->groups, &pruning->pruners[thread], points, labels, bounds, 0};
    if (blank) {
        doubt_all(&work);
    } else {
        loosen(&work);
        tighten(&work);
    }
    if (work.pruner->rounded)
        round_doubtful(&work);
    search->rounded = work.pruner->rounded;
    search->own_places = pruning->groups->places;
    for (uint32_t group = 0; group < pruning->groups->count; group++)
        search_group(&work, search, group);
}
