/* Skips the centers that cannot have come near enough to take a row, as in Yinyang k-means (Ding et
 * al.). A row keeps an upper bound on the distance to its own center, and then for each group a
 * lower bound on the distance to the other centers in it. It tries only the groups whose bounds
 * have met its own. */
#ifndef SM_ENGINE_KMEANS_BOUNDS_H
#define SM_ENGINE_KMEANS_BOUNDS_H

#include "engine/kmeans/groups.h"

typedef struct sm_pruning {
    const sm_groups *groups;
    struct sm_pruner *pruners; /* one for each thread */
} sm_pruning;

/* A row tries only some groups, so a batch needs this many to keep the kernel busy. */
static inline size_t sm_pruned_rows(uint32_t groups)
{
    return sm_min((size_t)16 * groups, 256);
}

void sm_take_pruning(sm_plan *plan, sm_pruning *pruning, const sm_groups *groups,
                     size_t batch_rows);

/* Sets one row's bounds to ones that rule out nothing. */
void sm_forget_bounds(const sm_groups *groups, sm_row_bounds *bounds);

/* Brings a batch's labels and bounds up to date after the centers have moved, or if they are
 * `blank`, finds the first. */
void sm_relabel(const sm_pruning *pruning, unsigned thread, const sm_points *points, bool blank,
                int32_t *labels, void *bounds);

#endif
