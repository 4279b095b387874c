/* The exact similarity join: every pair of rows whose cosine or Jaccard similarity reaches a
 * threshold. It runs phases and passes of its own, and closes the scratch files that it opens. */
#ifndef SM_ENGINE_STAR_JOIN_H
#define SM_ENGINE_STAR_JOIN_H

#include "engine/scan.h"
#include "engine/star/join_edges.h"

/* Rows are neighbors when their similarity is at least the threshold less this. */
#define SM_THRESHOLD_SLACK 1e-9

/* The one defined similarity of two of `rows`, under SM_COSINE or SM_JACCARD. It is symmetric, at
 * most 1, and exactly 1 for identical rows. It is NaN, which reaches no threshold, if either row is
 * all zeros or has a missing cell. The rows must have passed sm_check_batch. */
double sm_similarity(const sm_job *job, const sm_rows *rows, sm_metric metric, sm_row a, sm_row b);

/* The free memory that sm_join needs. It never falls as the count of rows or entries grows. */
size_t sm_join_floor(sm_job *job, const sm_data *data, sm_metric metric);

/* For a dry run: reports the phases, and adds their scratch space, less the edges, to the usage. */
void sm_join_describe(sm_job *job, const sm_data *data, sm_metric metric);

/* Appends each pair of neighbors in the shares that are left to `edges` once, in no set order. The
 * rows are fewer than 2^32, and have passed sm_check_batch. The threshold is in (0, 1]. All ranks
 * call it together, each able to read every row, and each finds a part of the pairs. */
sm_status sm_join(sm_job *job, const sm_data *data, sm_metric metric, double threshold,
                  sm_edges *edges);

#endif
