/* The iterations, from the model's centers to its result: Lloyd's, or the paper's online ones. */
#ifndef SM_ENGINE_KMEANS_LLOYD_H
#define SM_ENGINE_KMEANS_LLOYD_H

#include "engine/kmeans/course.h"
#include "engine/kmeans/keeper.h"
#include "engine/kmeans/tally.h"

typedef struct sm_lloyd {
    sm_model *model;
    sm_course *course; /* set by the caller */
    sm_source *source; /* balancing changes its shares */
    bool writes;       /* its last labels are the job's */
    bool measures;     /* the inertia is needed */
    bool online;
    bool pulling;    /* online, in this scan */
    unsigned passes; /* this and the next two count in all restarts */
    unsigned settlings;
    unsigned tallies;

    sm_keeper keeper;
    sm_sums sums;
    sm_leaders leaders;
    sm_tally tally;
    struct sm_lloyd_worker *workers; /* one for each thread */
    float *drifts;                   /* by center, in the last update */
    double *priors;                  /* online: the weight with which a center enters a scan */
    int64_t *members;                /* while empty clusters are refilled */
    int64_t *loads;                  /* for each rank, the nanoseconds of a scan */
    double *speeds;
    double *next_shares;
} sm_lloyd;

sm_phase sm_lloyd_phase(sm_lloyd *lloyd, sm_model *model, sm_source *source, bool writes);

/* Gives each empty cluster a row, in the labels and in the sums, which must have been totalled. */
sm_status sm_refill_clusters(sm_lloyd *lloyd);

#endif
