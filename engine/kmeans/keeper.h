/* What each row keeps from pass to pass: its label, and whichever bounds spare it the most
 * searches. */
#ifndef SM_ENGINE_KMEANS_KEEPER_H
#define SM_ENGINE_KMEANS_KEEPER_H

#include "engine/kmeans/bounds.h"
#include "engine/kmeans/ledger.h"
#include "engine/kmeans/margins.h"
#include "engine/kmeans/online.h"
#include "engine/kmeans/sparse_margins.h"

typedef enum sm_keepsake {
    SM_JUST_LABEL,
    SM_MARGIN,
    SM_GROUP_BOUNDS,
    SM_SPARSE_MARGIN
} sm_keepsake;

typedef struct sm_keeper {
    sm_keepsake keeps;
    bool blank; /* no row has a label yet; the caller clears it after a sweep */
    sm_sweep sweep;
    sm_centers centers;
    sm_ledger labels;
    sm_ledger bounds;
    sm_margins margins;
    sm_sways sways;
    sm_groups groups;
    sm_pruning pruning;
    struct sm_seeker *seekers; /* one for each thread */
} sm_keeper;

/* This and the labels below last until the thread's next batch. */
typedef struct sm_moves {
    const sm_move *list;
    size_t count;
} sm_moves;

void sm_take_keeper(sm_plan *plan, sm_keeper *keeper, const sm_source *source, uint32_t k,
                    bool online);

/* Starts blank, with these centers. `leaders` is working space for all of them. */
sm_status sm_keeper_open(sm_keeper *keeper, double *centers, uint32_t k, sm_leaders *leaders);
sm_status sm_keeper_close(sm_keeper *keeper);

/* The sweep for the next function, which leaves the points that it skips unprepared. */
sm_sweep sm_relabelling_sweep(const sm_keeper *keeper);

/* Gives each point its nearest center, or with a `task` the nearest of that task's. */
sm_status sm_relabel_points(const sm_keeper *keeper, unsigned thread, const sm_points *points,
                            sm_online_task *task, sm_moves *moves);

sm_status sm_kept_labels(const sm_keeper *keeper, unsigned thread, const sm_points *points,
                         const int32_t **labels);

/* Gives one of this rank's rows a label that need not be its nearest. */
sm_status sm_overrule_label(const sm_keeper *keeper, uint64_t row, int32_t label);

/* Follows the centers after they have moved. */
sm_status sm_keeper_follow(sm_keeper *keeper, const float *drifts);

/* Sends what a row keeps to the rank that it has under `next`. */
sm_status sm_keeper_move(const sm_keeper *keeper, const sm_partition *next);

#endif
