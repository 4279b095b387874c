#include "engine/kmeans/groups.h"

enum {
    SIZE_GRAIN = 6,           /* the kernels score about this many centers at once */
    SCORES_PER_TILE_COST = 5, /* a group's scores should cost this many times its tile */
    REFINEMENTS = 2
};

/* Rough costs in cycles for one row: of joining a tile, and of one center's score. */
static double tile_cost(double columns)
{
    return 30 + columns / 14;
}

static double score_cost(double columns)
{
    return 0.3 + columns / 128;
}

static uint32_t group_size(uint32_t k, uint32_t count)
{
    return (uint32_t)sm_round_up((k + count - 1) / count, SIZE_GRAIN);
}

uint32_t sm_group_count(const sm_source *source, uint32_t k)
{
    double least_size =
        SCORES_PER_TILE_COST * tile_cost(sm_columns(source)) / score_cost(sm_columns(source));
    uint32_t size =
        group_size(k, (uint32_t)sm_clamp((uint64_t)(k / least_size), 1, SM_MOST_GROUPS));
    return (k + size - 1) / size;
}

void sm_take_groups(sm_plan *plan, sm_groups *groups, sm_centers *centers, uint32_t k,
                    uint32_t count)
{
    *groups = (sm_groups){.centers = centers, .count = count, .size = group_size(k, count)};
    groups->members = sm_take(plan, "groups of centers", k, sizeof *groups->members);
    groups->places = sm_take(plan, "groups of centers", k, sizeof *groups->places);
    groups->means = sm_take(plan, "groups of centers", centers->columns, 2 * sizeof(double));
    for (int precision = 0; precision < 2; precision++)
        if (centers->filters[precision].used)
            groups->listed[precision] = sm_take(plan, "rounded centers", k, sizeof(sm_probe));
}

static double square_between(const sm_groups *groups, const double *vector, uint32_t center)
{
    const sm_centers *centers = groups->centers;
    return centers->kernel->squared_distance(vector, true, sm_center(centers, center),
                                             centers->columns);
}

static void average(const sm_groups *groups, sm_range places, double *mean)
{
    const sm_centers *centers = groups->centers;
    memset(mean, 0, centers->columns * sizeof *mean);
    for (uint64_t place = places.first; place < places.end; place++)
        centers->kernel->pull(mean, sm_center(centers, groups->members[place]), true, 1,
                              1 / (double)(places.end - places.first), centers->columns);
}

/* Sorts centers by how much nearer they are to `first` than to `second`, if there is one. */
static void sort_between(const sm_groups *groups, sm_range places, const double *first,
                         const double *second, sm_leaders *leaders)
{
    sm_leaders_start(leaders, places.end - places.first);
    for (uint64_t place = places.first; place < places.end; place++) {
        uint32_t center = groups->members[place];
        double lead = (second ? square_between(groups, second, center) : 0) -
                      square_between(groups, first, center);
        sm_leaders_offer(leaders, (sm_leader){.value = isnan(lead) ? 0 : lead, .row = center});
    }
    sm_leaders_sort(leaders);
    for (uint64_t place = places.first; place < places.end; place++)
        groups->members[place] = (uint32_t)leaders->entries[place - places.first].row;
}

/* Halves the groups from `first` to `end` by a few steps of 2-means with fixed sizes. */
static void bisect(const sm_groups *groups, uint32_t first, uint32_t end, sm_leaders *leaders)
{
    if (end - first < 2)
        return;
    uint32_t middle = (first + end) / 2;
    sm_range places = {sm_group_places(groups, first).first, sm_group_places(groups, end - 1).end};
    uint64_t cut = sm_group_places(groups, middle).first;
    double *means[] = {groups->means, groups->means + groups->centers->columns};
    sort_between(groups, places, sm_center(groups->centers, groups->members[places.first]), NULL,
                 leaders);
    for (int step = 0; step < REFINEMENTS; step++) {
        average(groups, (sm_range){places.first, cut}, means[0]);
        average(groups, (sm_range){cut, places.end}, means[1]);
        sort_between(groups, places, means[0], means[1], leaders);
    }
    bisect(groups, first, middle, leaders);
    bisect(groups, middle, end, leaders);
}

static void list_probes(const sm_groups *groups)
{
    for (int precision = 0; precision < 2; precision++) {
        sm_filter *filter = &groups->centers->filters[precision];
        for (uint32_t place = 0; filter->used && place < groups->centers->count; place++)
            groups->listed[precision][place] = filter->probes[groups->members[place]];
        filter->listed = groups->listed[precision];
    }
}

void sm_form_groups(sm_groups *groups, sm_leaders *leaders)
{
    for (uint32_t center = 0; center < groups->centers->count; center++)
        groups->members[center] = center;
    bisect(groups, 0, groups->count, leaders);
    for (uint32_t place = 0; place < groups->centers->count; place++)
        groups->places[groups->members[place]] = place;
    list_probes(groups);
}

void sm_groups_follow(sm_groups *groups, const float *drifts)
{
    list_probes(groups);
    groups->drifts = drifts;
    groups->moved = 0;
    memset(groups->largest_drifts, 0, sizeof groups->largest_drifts);
    for (uint32_t center = 0; center < groups->centers->count; center++) {
        uint32_t group = groups->places[center] / groups->size;
        groups->largest_drifts[group] = fmaxf(groups->largest_drifts[group], drifts[center]);
        groups->moved |= (uint32_t)(drifts[center] != 0) << group;
    }
}
