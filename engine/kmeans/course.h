/* How far the restarts and iterations have come, and their checkpoints. A checkpoint holds the
 * centers with which a pass began and the count of rows that it moved. Labels are a function of the
 * centers, so to resume is to run that pass again and to take the count as saved. */
#ifndef SM_ENGINE_KMEANS_COURSE_H
#define SM_ENGINE_KMEANS_COURSE_H

#include "engine/checkpoint.h"
#include "engine/kmeans/model.h"

/* The state in a checkpoint. */
typedef struct sm_position {
    uint64_t restart;
    uint64_t iteration;
    int64_t moved;
    int64_t fewest_moved; /* in an earlier pass of this restart that could have converged */
    uint64_t max_iterations;
    double tolerance;
    uint64_t best_iterations; /* this and the rest: of the best among the earlier restarts */
    uint64_t best_converged;
    uint64_t best_unlabelled;
    double best_inertia;
} sm_position;

typedef struct sm_course {
    sm_model *model;
    sm_identity identity;
    sm_position position;
    bool resuming; /* until the saved pass has run again */
    sm_checkpoint saved;
    sm_array best_centers; /* on scratch */
    sm_window window;
} sm_course;

void sm_take_course(sm_plan *plan, sm_course *course, sm_model *model);

/* Once the rows are surveyed, and a given start is in the model. `rows` are those trained on. */
sm_status sm_begin_course(sm_course *course, uint64_t rows);

/* While resuming: gives the model its centers, and online its priors. */
sm_status sm_restore_centers(sm_course *course, double *priors);

/* After a pass, and before the update. */
sm_status sm_record_pass(sm_course *course, const double *priors, int64_t moved, bool refill,
                         bool last);

sm_status sm_end_restart(sm_course *course);

/* Leaves the best restart in the model. */
sm_status sm_end_course(sm_course *course);

#endif
