#include "engine/kmeans/groups.h"

enum {
    LEAST_GROUP_LIMIT = 16,
    REFINEMENTS = 2
};

/* Small groups rule out the most, but a row's bounds should not outweigh its values. */
static uint32_t group_size(const sm_source *source, uint32_t k)
{
    uint64_t most = sm_clamp(sm_columns(source), LEAST_GROUP_LIMIT, SM_MOST_GROUPS);
    return (uint32_t)sm_round_up((k + most - 1) / most, SM_PANEL_CENTERS);
}

uint32_t sm_group_count(const sm_source *source, uint32_t k)
{
    return (k - 1) / group_size(source, k) + 1;
}

static bool uses(const sm_groups *groups, sm_precision precision)
{
    return precision == SM_BYTES ? groups->used.bytes : groups->used.floats;
}

static bool keeps_words(const sm_groups *groups, sm_precision precision)
{
    return precision == SM_FLOATS && groups->keeps_floats;
}

static size_t panel_count(const sm_groups *groups)
{
    return (size_t)groups->count * (groups->size / SM_PANEL_CENTERS);
}

void sm_take_groups(sm_plan *plan, sm_groups *groups, const sm_centers *centers, uint32_t k)
{
    *groups = (sm_groups){
        .centers = centers,
        .count = sm_group_count(centers->source, k),
        .size = group_size(centers->source, k),
        .members = sm_take(plan, "groups of centers", k, sizeof *groups->members),
        .places = sm_take(plan, "groups of centers", k, sizeof *groups->places),
        .group_of = sm_take(plan, "groups of centers", k, sizeof *groups->group_of),
        .means = sm_take(plan, "groups of centers", centers->columns, 2 * sizeof(double)),
        .used = sm_choose_precisions(plan, centers->columns, k, false),
    };
    size_t float_bytes = k * sm_probe_words(SM_FLOATS, centers->columns) * sizeof(float);
    groups->keeps_floats = groups->used.floats && (groups->used.bytes || float_bytes < plan->room);
    for (sm_precision precision = SM_BYTES; precision <= SM_FLOATS; precision++) {
        if (!uses(groups, precision))
            continue;
        uint32_t depth = sm_depth(precision, centers->columns);
        groups->probes[precision] = sm_take(plan, "rounded centers", k, sizeof(sm_probe));
        groups->words[precision] =
            sm_take(plan, "rounded centers", keeps_words(groups, precision) ? k : plan->threads,
                    sm_probe_words(precision, centers->columns) * sizeof(uint32_t));
        groups->panels[precision] = (sm_panels){
            .memory = sm_take(plan, "rounded centers", panel_count(groups), sm_panel_bytes(depth)),
            .precision = precision,
            .depth = depth,
            .groups = groups->count,
            .group_size = groups->size,
        };
    }
}

static sm_range places_of(const sm_groups *groups, uint64_t first_group, uint64_t end_group)
{
    return (sm_range){first_group * groups->size,
                      sm_min(end_group * groups->size, groups->centers->count)};
}

static void average(const sm_groups *groups, sm_range places, double *mean)
{
    const sm_centers *centers = groups->centers;
    memset(mean, 0, centers->columns * sizeof *mean);
    for (uint64_t place = places.first; place < places.end; place++)
        centers->kernel->pull(mean, sm_center(centers, groups->members[place]), true, 1,
                              1 / (double)(places.end - places.first), centers->columns);
}

static void sort_along(const sm_groups *groups, sm_range places, const double *direction,
                       sm_leaders *leaders)
{
    const sm_centers *centers = groups->centers;
    sm_leaders_start(leaders, places.end - places.first);
    for (uint64_t place = places.first; place < places.end; place++) {
        uint32_t center = groups->members[place];
        double lead =
            centers->kernel->dot(direction, sm_center(centers, center), true, centers->columns);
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
    const sm_centers *centers = groups->centers;
    sm_range places = places_of(groups, first, end);
    double *means[] = {groups->means, groups->means + centers->columns};
    for (int step = 0; step <= REFINEMENTS; step++) {
        uint64_t cut = step ? places_of(groups, middle, end).first : places.first + 1;
        average(groups, (sm_range){places.first, cut}, means[0]);
        average(groups, (sm_range){cut, places.end}, means[1]);
        centers->kernel->pull(means[0], means[1], true, 1, -1, centers->columns);
        sort_along(groups, places, means[0], leaders);
    }
    bisect(groups, first, middle, leaders);
    bisect(groups, middle, end, leaders);
}

typedef struct placing {
    const sm_groups *groups;
    sm_claims claims; /* of panels */
} placing;

static void place_panel(const sm_groups *groups, sm_precision precision, uint64_t index,
                        unsigned thread)
{
    const sm_centers *centers = groups->centers;
    const sm_panels *panels = &groups->panels[precision];
    const float *drifts = groups->drifts.centers;
    if (!drifts) {
        size_t bytes = sm_panel_bytes(panels->depth);
        sm_panel *panel = memset(panels->memory + index * bytes, 0, bytes);
        for (int lane = 0; lane < SM_PANEL_CENTERS; lane++)
            panel->bias[lane] = INFINITY;
    }
    uint64_t end = sm_min((index + 1) * SM_PANEL_CENTERS, centers->count);
    for (uint64_t place = index * SM_PANEL_CENTERS; place < end; place++) {
        uint32_t center = groups->members[place];
        if (drifts && drifts[center] == 0)
            continue;
        sm_probe *probe = &groups->probes[precision][center];
        uint32_t *words =
            groups->words[precision] + (keeps_words(groups, precision) ? center : thread) *
                                           sm_probe_words(precision, centers->columns);
        sm_encode_center(centers, precision, center, words, probe);
        centers->kernel->place(panels, (uint32_t)place, probe);
    }
}

static sm_status place_some(void *state, unsigned thread)
{
    placing *work = state;
    const sm_groups *groups = work->groups;
    for (sm_range claimed; sm_claim(&work->claims, &claimed);)
        for (uint64_t index = claimed.first; index < claimed.end; index++)
            for (sm_precision precision = SM_BYTES; precision <= SM_FLOATS; precision++)
                if (uses(groups, precision))
                    place_panel(groups, precision, index, thread);
    return SM_OK;
}

/* Those that have drifted, or at first all. */
static sm_status place_centers(sm_groups *groups)
{
    sm_job *job = groups->centers->source->job;
    placing work = {.groups = groups};
    sm_claims_start(&work.claims, (sm_range){0, panel_count(groups)}, 1, sm_threads(job));
    SM_TRY(sm_parallel(job, place_some, &work));
    for (sm_precision precision = SM_BYTES; precision <= SM_FLOATS; precision++)
        if (uses(groups, precision))
            groups->panels[precision].spread =
                sm_measure_spread(groups->centers, precision, groups->probes[precision]);
    return SM_OK;
}

sm_status sm_form_groups(sm_groups *groups, sm_leaders *leaders)
{
    for (uint32_t center = 0; center < groups->centers->count; center++)
        groups->members[center] = center;
    bisect(groups, 0, groups->count, leaders);
    for (uint32_t place = 0; place < groups->centers->count; place++) {
        groups->places[groups->members[place]] = place;
        groups->group_of[groups->members[place]] = (uint8_t)(place / groups->size);
    }
    groups->drifts.centers = NULL;
    return place_centers(groups);
}

sm_status sm_groups_follow(sm_groups *groups, const float *drifts)
{
    groups->drifts = (sm_drifts){.centers = drifts, .groups = groups->count};
    for (uint32_t center = 0; center < groups->centers->count; center++) {
        float *largest = &groups->drifts.levels[groups->group_of[center]];
        *largest = fmaxf(*largest, ceilf(drifts[center] * (1 / SM_LEVEL_UNIT)));
    }
    return place_centers(groups);
}
