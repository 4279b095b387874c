/* The paper's online step: each task has its own copy of the centers, and each row pulls the
 * nearest of them by its share of that center's count. A task serves one thread. */
#ifndef SM_ENGINE_KMEANS_ONLINE_H
#define SM_ENGINE_KMEANS_ONLINE_H

#include "engine/kmeans/nearest.h"

typedef struct sm_online_task {
    sm_centers centers;
    double *values;
    double *counts;   /* under cosine, the length of the sum */
    float *drifts;    /* since the tile was searched */
    uint32_t *rivals; /* of one row */
    uint32_t pulled[SM_TILE_ROWS];
    uint32_t pulled_count;
    float largest_drift;
} sm_online_task;

void sm_take_online_task(sm_plan *plan, sm_online_task *task, const sm_source *source, uint32_t k);

/* Begins a scan at the agreed centers, each of which counts for `share` of its prior weight. */
void sm_online_start(sm_online_task *task, const sm_centers *centers, const double *priors,
                     double share);

void sm_label_online(sm_online_task *task, sm_search *search, const sm_points *points,
                     int32_t *labels);

#endif
