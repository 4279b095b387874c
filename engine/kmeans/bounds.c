#include "engine/kmeans/bounds.h"

enum {
    TOP_RUNG = SM_RUNGS - 1,
    RUNG_GRAIN = 6,
    LEAST_SEARCH_WORK = 1024
};

/* The part of its gap that a row gives up to the centers which it does not try. Giving up all
 * would save the most now, and leave nothing for the next pass. */
#define SPENT_GAP 0.5F

typedef struct waiting_point {
    double square;
    uint32_t next; /* on the same rung */
} waiting_point;

typedef struct sm_climber {
    waiting_point *waiting; /* by point */
} sm_climber;

#define NO_POINT UINT32_MAX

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
    ladder->climbers = sm_take(plan, "threads", plan->threads, sizeof *ladder->climbers);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        SM_SLOT(ladder->climbers, thread)->waiting =
            sm_take(plan, "row state", batch_rows, sizeof(waiting_point));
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
    ladder->drifts = drifts;
    ladder->moved_rung = TOP_RUNG - 1;
    for (uint64_t rung = 0; rung < SM_RUNGS; rung++) {
        uint64_t tried = (moved * rung * rung) / ((TOP_RUNG - 1) * (TOP_RUNG - 1)) + (rung > 0);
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

/* The lowest rung whose untried centers stay safely beyond the row's own. */
static unsigned rung_for(const sm_ladder *ladder, sm_row_bounds bounds, bool own_moved)
{
    if (sm_nearer(bounds.lower, ladder->drift_left[0]) > bounds.upper)
        return 0;
    float allowed = (bounds.lower - sm_farther(bounds.upper, 0)) * SPENT_GAP;
    unsigned rung = 0;
    for (unsigned step = 0; step < SM_RUNGS; step++)
        rung += ladder->drift_left[step] >= allowed;
    /* Among centers that all stood still, the nearest is still the nearest. */
    return (unsigned)sm_clamp(rung, 1, own_moved ? TOP_RUNG : ladder->moved_rung);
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
    waiting_point *waiting = ladder->climbers[thread].waiting;
    uint32_t first_on[SM_RUNGS];
    memset(first_on, 0xff, sizeof first_on);
    for (uint32_t point = 0; point < points->batch.count; point++) {
        if (labels[point] < 0)
            continue;
        sm_row_bounds *own = &bounds[point];
        float drift = ladder->drifts[labels[point]];
        own->upper = sm_farther(own->upper, drift);
        unsigned rung = 0;
        if (!(sm_nearer(own->lower, ladder->drift_left[0]) > own->upper)) {
            waiting[point].square =
                sm_exact_square(ladder->centers, points, point, (uint32_t)labels[point]);
            own->upper = sm_at_most(ladder->centers, waiting[point].square);
            rung = rung_for(ladder, *own, drift != 0);
        }
        if (ladder->tried[rung] == 0) {
            own->lower = sm_nearer(own->lower, ladder->drift_left[0]);
            continue;
        }
        waiting[point].next = first_on[rung];
        first_on[rung] = point;
    }

    /* A tile tries the centers of its highest rung, and is filled up from the lower ones. */
    unsigned tile_rung = 0;
    search->count = 0;
    for (unsigned rung = TOP_RUNG; rung > 0; rung--)
        for (uint32_t point = first_on[rung]; point != NO_POINT; point = waiting[point].next) {
            if (search->count == 0)
                tile_rung = rung;
            if (sm_search_add(search, point, labels[point], waiting[point].square,
                              bounds[point].upper))
                search_tile(ladder, tile_rung, search, points, labels, bounds);
        }
    if (search->count)
        search_tile(ladder, tile_rung, search, points, labels, bounds);
}
