/* What centers and their search do for sparse rows. All memory is the plan's. */
#ifndef SM_ENGINE_KMEANS_SPARSE_H
#define SM_ENGINE_KMEANS_SPARSE_H

#include "engine/kmeans/points.h"

struct sm_centers;

typedef struct sm_sparse_centers {
    sm_column_table table;
} sm_sparse_centers;

void sm_take_sparse_centers(sm_plan *plan, struct sm_centers *centers, uint32_t capacity);

/* Follows the values where `drifts` is not 0, or without them takes on new ones. */
sm_status sm_sparse_follow(struct sm_centers *centers, const float *drifts);

void sm_sparse_copy(struct sm_centers *copy, const struct sm_centers *centers);

/* The defined squared distance. */
double sm_sparse_square(const struct sm_centers *centers, sm_row row, uint32_t center);

/* A search serves one thread. */
typedef struct sm_sparse_search {
    double *squares;
} sm_sparse_search;

void sm_take_sparse_search(sm_plan *plan, sm_sparse_search *search,
                           const struct sm_centers *centers, uint32_t capacity);

typedef struct sm_nearest {
    int32_t center;
    double square;
} sm_nearest;

/* The nearest center, unless its square is above `limit`: then some square above that. */
sm_nearest sm_sparse_nearest(sm_sparse_search *search, const struct sm_centers *centers, sm_row row,
                             double limit);

#endif
