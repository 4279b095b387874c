/* What a sample's similarities say about thresholds. */
#ifndef SM_ENGINE_STAR_THRESHOLD_H
#define SM_ENGINE_STAR_THRESHOLD_H

#include "engine/star/histogram.h"
#include "engine/star/star.h"

/* How many pairs of distinct rows each pair of the sample stands for. */
double sm_pairs_per_sampled(const sm_star_job *star, const sm_histogram *histogram);

/* A threshold for finding topics. Fails if there are similarities above 1. */
sm_status sm_choose_threshold(const sm_star_job *star, const sm_histogram *histogram,
                              double *threshold);

sm_star_spread sm_describe_spread(const sm_star_job *star, const sm_histogram *histogram);

/* Tells the user if a result is all singletons or one giant cluster, and what to try. */
void sm_advise(const sm_star_job *star, const sm_histogram *histogram,
               const sm_star_result *result);

#endif
