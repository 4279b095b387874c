/* Skips the centers that cannot have come near enough to take a row, as in Yinyang k-means (Ding et
 * al.). A row keeps an upper bound on the distance to its own center, and then for each group a
 * lower bound on the distance to the other centers in it. It tries only the groups whose bounds
 * have met its own. With one group, those are Hamerly's bounds. */
#ifndef SM_ENGINE_KMEANS_BOUNDS_H
#define SM_ENGINE_KMEANS_BOUNDS_H

#include "engine/kmeans/groups.h"
#include "engine/kmeans/nearest.h"

typedef struct sm_pruning {
    const sm_groups *groups;
    struct sm_pruner *pruners; /* one for each thread */
} sm_pruning;

/* Whether a search costs enough for bounds to pay. */
bool sm_bounds_pay(const sm_source *source, uint32_t k);

/* Of one row. */
static inline size_t sm_bounds_bytes(uint32_t groups)
{
    return (1 + groups) * sizeof(float);
}

void sm_take_pruning(sm_plan *plan, sm_pruning *pruning, const sm_groups *groups,
                     size_t batch_rows);

/* Sets one row's bounds to ones that rule out nothing. */
void sm_forget_bounds(const sm_groups *groups, float *bounds);

/* Brings a batch's labels and bounds up to date after the centers have moved, or if they are
 * `blank`, finds the first. */
void sm_relabel(const sm_pruning *pruning, unsigned thread, sm_search *search,
                const sm_points *points, bool blank, int32_t *labels, float *bounds);

#endif
