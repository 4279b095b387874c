/* Dense centers in groups of neighbors, so that one bound can rule out a whole group. The groups
 * are formed once, and only speed depends on them. */
#ifndef SM_ENGINE_KMEANS_GROUPS_H
#define SM_ENGINE_KMEANS_GROUPS_H

#include "engine/kmeans/centers.h"
#include "engine/kmeans/leaders.h"

enum {
    SM_MOST_GROUPS = 32
};

typedef struct sm_groups {
    sm_centers *centers;
    uint32_t count;
    uint32_t size;       /* of each group but the last */
    uint32_t *members;   /* the centers, group after group */
    uint32_t *places;    /* of each center in that list */
    sm_probe *listed[2]; /* by precision, in that order */
    double *means;       /* two, while groups are formed */
    const float *drifts; /* by center */
    float largest_drifts[SM_MOST_GROUPS];
    uint32_t moved; /* a bit for each group in which some center did */
} sm_groups;

/* As many as are still large enough to be worth a tile of their own. */
uint32_t sm_group_count(const sm_source *source, uint32_t k);

void sm_take_groups(sm_plan *plan, sm_groups *groups, sm_centers *centers, uint32_t k,
                    uint32_t count);

/* `leaders` is working space for all centers. */
void sm_form_groups(sm_groups *groups, sm_leaders *leaders);

/* Follows the centers after they have moved. */
void sm_groups_follow(sm_groups *groups, const float *drifts);

static inline sm_range sm_group_places(const sm_groups *groups, uint32_t group)
{
    uint64_t first = (uint64_t)group * groups->size;
    return (sm_range){first, sm_min(first + groups->size, groups->centers->count)};
}

#endif
