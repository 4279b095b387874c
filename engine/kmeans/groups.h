/* Dense centers in groups of neighbors, so that one bound can rule out a whole group, and rounded
 * into the panels that the kernels search. The groups are formed once, and only speed depends on
 * them. */
#ifndef SM_ENGINE_KMEANS_GROUPS_H
#define SM_ENGINE_KMEANS_GROUPS_H

#include "engine/kernels/board.h"
#include "engine/kmeans/centers.h"
#include "engine/kmeans/leaders.h"

typedef struct sm_groups {
    const sm_centers *centers;
    uint32_t count;
    uint32_t size;     /* of each group but the last */
    uint32_t *members; /* the centers, group after group */
    uint32_t *places;  /* of each center in that list */
    uint8_t *group_of; /* each center */
    double *means;     /* two, while groups are formed */

    sm_precisions used;
    bool keeps_floats;   /* the float probes keep their words, to measure distances by */
    sm_panels panels[2]; /* this and the next two by precision */
    sm_probe *probes[2]; /* by center */
    uint32_t *words[2];  /* for each center if they are kept, or else for each thread */
    sm_drifts drifts;
} sm_groups;

uint32_t sm_group_count(const sm_source *source, uint32_t k);

void sm_take_groups(sm_plan *plan, sm_groups *groups, const sm_centers *centers, uint32_t k);

/* `leaders` is working space for all centers. This and the next use all threads. */
sm_status sm_form_groups(sm_groups *groups, sm_leaders *leaders);

/* Follows the centers after they have moved. */
sm_status sm_groups_follow(sm_groups *groups, const float *drifts);

#endif
