#include "engine/kmeans/bounds.h"

enum {
    TOP_RUNG = SM_RUNGS - 1,
    MOVED_RUNG = TOP_RUNG - 1, /* tries all centers that moved */
    RUNG_GRAIN = 6,
    LEAST_SEARCH_WORK = 1024
};

/* The part of its gap that a row gives up to the centers which it does not try. Giving up all
 * would save the most now, and leave nothing for the next pass. */
#define SPENT_GAP 0.5F

/* Each step is a loop of its own, so that the work on one point need not wait for another's. */
typedef struct sm_climber {
    uint32_t *doubtful; /* the points whose bounds have met */
    double *squares;    /* this and the next by place in that list */
    uint8_t *rungs;
    uint32_t *order; /* places, by falling rung */
} sm_climber;

bool sm_bounds_pay(const sm_source *source, uint32_t k)
{
    return !sm_sparse(source) && (uint64_t)k * (sm_columns(source) + 8) >= LEAST_SEARCH_WORK;
}

void sm_take_ladder(sm_plan *plan, sm_ladder *ladder, const sm_centers *centers, uint32_t k,
                    size_t batch_rows)
{
    *ladder = (sm_ladder){.centers = centers};
    for (int precision = 0; precision < 2; precision++)
        if (centers->filters[precision].used)
            ladder->listed[precision] = sm_take(plan, "rounded centers", k, sizeof(sm_probe));
    ladder->places = sm_take(plan, "rounded centers", k, sizeof *ladder->places);
    ladder->climbers = sm_take(plan, "threads", plan->threads, sizeof *ladder->climbers);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        *SM_SLOT(ladder->climbers, thread) = (sm_climber){
            .doubtful = sm_take(plan, "row state", batch_rows, sizeof(uint32_t)),
            .squares = sm_take(plan, "row state", batch_rows, sizeof(double)),
            .rungs = sm_take(plan, "row state", batch_rows, sizeof(uint8_t)),
            .order = sm_take(plan, "row state", batch_rows, sizeof(uint32_t)),
        };
}

void sm_build_ladder(sm_ladder *ladder, sm_centers *centers, const float *drifts,
                     sm_leaders *leaders)
{
    uint32_t k = centers->count;
    uint32_t moved = 0;
    sm_leaders_start(leaders, k);
    for (uint32_t center = 0; center < k; center++) {
        sm_leaders_offer(leaders, (sm_leader){.value = drifts[center], .row = center});
        moved += drifts[center] != 0;
    }
    sm_leaders_sort(leaders);
    for (int precision = 0; precision < 2; precision++) {
        sm_filter *filter = &centers->filters[precision];
        for (uint32_t place = 0; filter->used && place < k; place++)
            ladder->listed[precision][place] = filter->probes[leaders->entries[place].row];
        filter->listed = ladder->listed[precision];
    }
    for (uint32_t place = 0; place < k; place++)
        ladder->places[leaders->entries[place].row] = place;
    /* A gap as small as the filter's error is worth knowing once most centers move less. */
    const sm_filter *filter =
        &centers->filters[centers->filters[SM_BYTES].used ? SM_BYTES : SM_FLOATS];
    ladder->tight_lower = leaders->entries[k / 2].value < filter->spread.largest_error / 2;
    ladder->drifts = drifts;
    for (uint64_t rung = 0; rung < SM_RUNGS; rung++) {
        uint64_t tried = (moved * rung * rung) / ((uint64_t)MOVED_RUNG * MOVED_RUNG) + (rung > 0);
        tried = rung == TOP_RUNG ? k : sm_min(sm_round_up(sm_min(tried, moved), RUNG_GRAIN), k);
        ladder->tried[rung] = (uint32_t)tried;
        ladder->drift_left[rung] = tried < k ? (float)leaders->entries[tried].value : -INFINITY;
    }
}

void sm_label_and_bound(sm_search *search, const sm_centers *centers, const sm_points *points,
                        int32_t *labels, sm_row_bounds *bounds)
{
    for (size_t first = 0; first < points->batch.count; first += SM_TILE_ROWS) {
        sm_search_afresh(search, points, first);
        sm_search_run(search, centers, points, centers->count);
        for (uint32_t row = 0; row < search->count; row++) {
            labels[first + row] =
                sm_absent(points, first + row) ? SM_UNLABELLED : search->labels[row];
            bounds[first + row] =
                (sm_row_bounds){search->bounds.upper[row], search->bounds.lower[row]};
        }
    }
}

static bool is_safe(const sm_ladder *ladder, sm_row_bounds bounds)
{
    return sm_nearer(bounds.lower, ladder->drift_left[0]) > bounds.upper;
}

/* The lowest rung whose untried centers stay safely beyond the row's own. */
static unsigned rung_for(const sm_ladder *ladder, sm_row_bounds bounds, bool own_moved)
{
    float allowed = (bounds.lower - sm_farther(bounds.upper, 0)) * SPENT_GAP;
    unsigned rung = 0;
#pragma GCC unroll 4
    for (unsigned step = SM_RUNGS / 2; step > 0; step /= 2)
        rung += step * (ladder->drift_left[rung + step - 1] >= allowed);
    /* Among centers that all stood still, the nearest is still the nearest. */
    rung = (unsigned)sm_clamp(rung, 1, own_moved ? TOP_RUNG : MOVED_RUNG);
    return rung * !is_safe(ladder, bounds) * (ladder->tried[rung] != 0);
}

/* Loosens all bounds by the drifts. A doubtful row's lower one waits until its rung is known. */
static uint32_t list_doubtful(const sm_ladder *ladder, size_t count, const int32_t *labels,
                              sm_row_bounds *bounds, uint32_t *doubtful)
{
    uint32_t listed = 0;
    for (uint32_t point = 0; point < count; point++) {
        if (labels[point] < 0)
            continue;
        sm_row_bounds own = bounds[point];
        own.upper = sm_farther(own.upper, ladder->drifts[labels[point]]);
        const float lower[] = {own.lower, sm_nearer(own.lower, ladder->drift_left[0])};
        bool safe = is_safe(ladder, own);
        bounds[point] = (sm_row_bounds){own.upper, lower[safe]};
        doubtful[listed] = point;
        listed += !safe;
    }
    return listed;
}

static void sort_by_rung(const sm_climber *climber, uint32_t count)
{
    uint32_t next[SM_RUNGS + 1] = {0};
    for (uint32_t place = 0; place < count; place++)
        next[SM_RUNGS - climber->rungs[place]]++;
    for (unsigned rung = 1; rung < SM_RUNGS; rung++)
        next[rung] += next[rung - 1];
    for (uint32_t place = 0; place < count; place++)
        climber->order[next[TOP_RUNG - climber->rungs[place]]++] = place;
}

static void search_tile(const sm_ladder *ladder, unsigned rung, sm_search *search,
                        const sm_points *points, int32_t *labels, sm_row_bounds *bounds)
{
    sm_search_run(search, ladder->centers, points, ladder->tried[rung]);
    for (uint32_t row = 0; row < search->count; row++) {
        uint32_t point = search->points[row];
        float untried = sm_nearer(bounds[point].lower, ladder->drift_left[rung]);
        float tried = search->bounds.lower[row];
        labels[point] = search->labels[row];
        bounds[point] =
            (sm_row_bounds){search->bounds.upper[row], untried < tried ? untried : tried};
    }
    search->count = 0;
}

void sm_relabel(const sm_ladder *ladder, unsigned thread, sm_search *search,
                const sm_points *points, int32_t *labels, sm_row_bounds *bounds)
{
    const sm_climber *climber = &ladder->climbers[thread];
    const uint32_t *doubtful = climber->doubtful;
    uint32_t count = list_doubtful(ladder, points->batch.count, labels, bounds, climber->doubtful);
    for (uint32_t place = 0; place < count; place++)
        climber->squares[place] = sm_exact_square(ladder->centers, points, doubtful[place],
                                                  (uint32_t)labels[doubtful[place]]);
    for (uint32_t place = 0; place < count; place++)
        bounds[doubtful[place]].upper = sm_at_most(ladder->centers, climber->squares[place]);
    for (uint32_t place = 0; place < count; place++)
        climber->rungs[place] = (uint8_t)rung_for(ladder, bounds[doubtful[place]],
                                                  ladder->drifts[labels[doubtful[place]]] != 0);
    sort_by_rung(climber, count);

    /* A tile tries the centers of its highest rung, and is filled up from the lower ones. */
    unsigned tile_rung = 0;
    search->count = 0;
    search->own_places = ladder->places;
    search->tight_lower = ladder->tight_lower;
    for (uint32_t index = 0; index < count; index++) {
        uint32_t place = climber->order[index];
        uint32_t point = doubtful[place];
        tile_rung = search->count ? tile_rung : climber->rungs[place];
        if (climber->rungs[place] == 0)
            bounds[point].lower = sm_nearer(bounds[point].lower, ladder->drift_left[0]);
        else if (sm_search_add(search, point, labels[point], climber->squares[place],
                               bounds[point].upper))
            search_tile(ladder, tile_rung, search, points, labels, bounds);
    }
    if (search->count)
        search_tile(ladder, tile_rung, search, points, labels, bounds);
}
