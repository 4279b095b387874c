/* From rows to edges under any metric: what sm_star and sm_pairs both begin with. */
#ifndef SM_ENGINE_STAR_NEIGHBORS_H
#define SM_ENGINE_STAR_NEIGHBORS_H

#include "engine/star/histogram.h"
#include "engine/star/star.h"

/* The least similarity that reaches a threshold. */
double sm_cutoff(const sm_star_job *star, double threshold);

/* The steps that check the thresholds and the rows, find the copies, and count the similarities in
 * a sample of the distinct rows. The sample is larger if there is a threshold to choose. */
sm_status sm_survey(sm_star_job *star, sm_histogram *histogram);

/* The steps that find the edges between the vertices, unless the histogram shows that there is no
 * room for them and for `more_edges`. */
sm_status sm_find_neighbors(sm_star_job *star, const sm_histogram *histogram, double threshold,
                            uint64_t more_edges);

#endif
