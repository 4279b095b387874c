/* What lasts through a k-means job, and the phases that work on it. Each phase's state is the
 * caller's, and the function that names the phase sets it up. */
#ifndef SM_ENGINE_KMEANS_MODEL_H
#define SM_ENGINE_KMEANS_MODEL_H

#include "engine/kmeans/sums.h"
#include "engine/output/output.h"

typedef struct sm_model {
    sm_source source; /* all rows */
    sm_kmeans_options options;
    uint32_t capacity; /* seeding weighs more than k centers at once if k is small */
    double *centers;   /* in the units of points */
    sm_magnitudes magnitudes;
    uint64_t usable_rows;     /* not absent, and of positive weight */
    uint64_t row_fingerprint; /* this and the next only with checkpoints */
    uint64_t weight_fingerprint;

    double total_weight; /* this and the arrays by column only where the moments are measured */
    double *means;
    double *deviations; /* right after the means, as in scaling.npy */
    double *factors;

    sm_cluster *clusters;
    sm_outcome outcome;
    sm_kmeans_result result;
} sm_model;

sm_status sm_check_kmeans_data(sm_job *job, const sm_data *data, sm_metric metric);
void sm_model_init(sm_model *model, sm_job *job, const sm_data *data,
                   const sm_kmeans_options *options);
void sm_take_model(sm_plan *plan, sm_model *model, bool with_moments);

/* Of the phases and of writing the tables. */
size_t sm_largest_floor(sm_model *model, const sm_phase *phases, size_t count);

/* Runs the phase that holds the model, if it and each of the inner phases that it will run fit. In
 * a dry run it describes them all. */
sm_status sm_run_model(sm_model *model, sm_phase *phase, const sm_phase *inner, size_t count);

/* Once the labels are written: writes the tables, and closes the files. */
sm_status sm_finish_result(sm_job *job, sm_model *model);

/* After the last survey: fails if all points are too near 0 for their squares. */
sm_status sm_check_magnitudes(const sm_model *model);

sm_status sm_fail_few_distinct(const sm_model *model, uint64_t distinct);

#endif
