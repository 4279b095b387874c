/* The last look at the rows: each one's distance to its center, the inertia, and each cluster's
 * size and representative. Rank 0 writes labels.npy and distances.npy. */
#ifndef SM_ENGINE_KMEANS_TALLY_H
#define SM_ENGINE_KMEANS_TALLY_H

#include "engine/kmeans/centers.h"
#include "engine/kmeans/model.h"

typedef struct sm_tally {
    sm_model *model;
    const sm_centers *centers;
    bool writes;        /* otherwise it only finds the inertia */
    sm_array arrays[2]; /* labels and distances: the results on rank 0, scratch on the others */
    struct sm_tallier *talliers;
    sm_window window;
    void *message;
} sm_tally;

void sm_take_tally(sm_plan *plan, sm_tally *tally, sm_model *model, const sm_centers *centers,
                   size_t batch_rows);

sm_status sm_tally_begin(sm_tally *tally, bool writes);
sm_status sm_tally_points(const sm_tally *tally, unsigned thread, const sm_points *points,
                          const int32_t *labels);

/* Fills in the model's result, and if it writes, its clusters and outcome. */
sm_status sm_tally_end(sm_tally *tally);

#endif
