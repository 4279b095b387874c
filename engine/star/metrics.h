/* The metrics that the join does not serve. Each search is a step that appends this rank's share
 * of the pairs that reach `cutoff` to the job's edges. */
#ifndef SM_ENGINE_STAR_METRICS_H
#define SM_ENGINE_STAR_METRICS_H

#include "engine/star/histogram.h"
#include "engine/star/star.h"

/* The step that writes SM_SCALES, from the ranges of all rows. */
sm_status sm_measure_columns(sm_star_job *star);

/* Among the rows of `data`, which has the job's columns. */
sm_status sm_search_gower(sm_star_job *star, const sm_data *data, double cutoff);

/* Among every `stride`-th row. */
sm_status sm_search_callback(sm_star_job *star, uint64_t stride, double cutoff);

/* The step that checks precomputed similarities, and counts this rank's share of them. */
sm_status sm_survey_precomputed(sm_star_job *star, sm_histogram *histogram);

sm_status sm_search_precomputed(sm_star_job *star, double cutoff);

#endif
