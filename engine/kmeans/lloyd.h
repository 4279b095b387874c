/* The iterations, from the model's centers to its result: Lloyd's, or the paper's online ones. */
#ifndef SM_ENGINE_KMEANS_LLOYD_H
#define SM_ENGINE_KMEANS_LLOYD_H

#include "engine/kmeans/bounds.h"
#include "engine/kmeans/course.h"
#include "engine/kmeans/ledger.h"
#include "engine/kmeans/margins.h"
#include "engine/kmeans/online.h"
#include "engine/kmeans/sparse_margins.h"
#include "engine/kmeans/tally.h"

/* What a row keeps from pass to pass, to spare it searches. */
typedef enum sm_keepsake {
    SM_JUST_LABEL,
    SM_MARGIN,
    SM_GROUP_BOUNDS,
    SM_SPARSE_MARGIN
} sm_keepsake;

typedef struct sm_lloyd_worker {
    sm_search search;
    sm_online_task task;
    sm_move *moves; /* this and the next of a batch */
    int32_t *labels;
    sm_patch patch; /* of a center; for dense rows, only `after` */
    int64_t moved;
} sm_lloyd_worker;

typedef struct sm_lloyd {
    sm_model *model;
    sm_course *course; /* set by the caller */
    sm_source *source; /* balancing changes its shares */
    bool writes;       /* its last labels are the job's */
    bool measures;     /* the inertia is needed */
    bool online;
    sm_keepsake keeps;
    unsigned passes; /* this and the next count in all restarts */
    unsigned tallies;
    bool blank; /* no row has a label yet */

    sm_sweep sweep;
    sm_centers centers;
    sm_sums sums;
    sm_ledger labels;
    sm_ledger bounds;
    sm_margins margins;
    sm_sways sways;
    sm_groups groups;
    sm_pruning pruning;
    sm_leaders leaders;
    sm_tally tally;
    sm_lloyd_worker *workers;
    float *drifts;    /* by center, in the last update */
    double *priors;   /* online: the weight with which a center enters a scan */
    int64_t *members; /* while empty clusters are refilled */
    int64_t *loads;   /* for each rank, the nanoseconds of a scan */
    double *speeds;
    double *next_shares;
} sm_lloyd;

static inline int32_t sm_kept_label(const sm_lloyd *lloyd, int32_t word)
{
    return lloyd->keeps == SM_MARGIN ? sm_label_in(word) : word;
}

sm_phase sm_lloyd_phase(sm_lloyd *lloyd, sm_model *model, sm_source *source, bool writes);

/* Gives each empty cluster a row, in the labels and in the sums, which must have been totalled. */
sm_status sm_refill_clusters(sm_lloyd *lloyd);

#endif
