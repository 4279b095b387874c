/* Skips the centers that cannot have come near enough to take a row. Each row keeps Hamerly's two
 * bounds. The centers are listed by how far they have just moved, and a row tries only those whose
 * drift could close the gap between its bounds: often none, and seldom all. */
#ifndef SM_ENGINE_KMEANS_BOUNDS_H
#define SM_ENGINE_KMEANS_BOUNDS_H

#include "engine/kmeans/leaders.h"
#include "engine/kmeans/nearest.h"

enum {
    SM_RUNGS = 16
};

typedef struct sm_row_bounds {
    float upper; /* on the distance to the row's own center */
    float lower; /* on the distance to any other */
} sm_row_bounds;

#define SM_NO_BOUNDS ((sm_row_bounds){INFINITY, 0})

/* A row tries as many centers as one rung of a ladder says, so that rows can share tiles. */
typedef struct sm_ladder {
    const sm_centers *centers;
    const float *drifts;
    uint32_t tried[SM_RUNGS];   /* rising from none to all */
    float drift_left[SM_RUNGS]; /* the largest among the centers not tried */
    uint32_t *places;           /* of the centers in the list */
    bool tight_lower;
    sm_probe *listed[2];         /* by precision */
    struct sm_climber *climbers; /* one for each thread */
} sm_ladder;

/* Whether a search costs enough for bounds to pay. */
bool sm_bounds_pay(const sm_source *source, uint32_t k);

void sm_take_ladder(sm_plan *plan, sm_ladder *ladder, const sm_centers *centers, uint32_t k,
                    size_t batch_rows);

/* Lists the centers by drift. `leaders` is working space for all of them. */
void sm_build_ladder(sm_ladder *ladder, sm_centers *centers, const float *drifts,
                     sm_leaders *leaders);

/* Labels a batch for the first time. */
void sm_label_and_bound(sm_search *search, const sm_centers *centers, const sm_points *points,
                        int32_t *labels, sm_row_bounds *bounds);

/* Brings a batch's labels and bounds up to date after the centers have moved. */
void sm_relabel(const sm_ladder *ladder, unsigned thread, sm_search *search,
                const sm_points *points, int32_t *labels, sm_row_bounds *bounds);

#endif
