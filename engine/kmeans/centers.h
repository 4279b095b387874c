/* A set of centers, with the copies that the kernels search: rounded probes for dense points, and
 * a table by column for sparse ones. */
#ifndef SM_ENGINE_KMEANS_CENTERS_H
#define SM_ENGINE_KMEANS_CENTERS_H

#include "engine/kmeans/sparse.h"

#include <math.h>

/* Floats take over where bytes rule out too little, if there is room for them. */
typedef struct sm_precisions {
    bool bytes;
    bool floats;
} sm_precisions;

typedef struct sm_filter {
    bool used;
    uint32_t *words;
    sm_probe *probes; /* by center */
    sm_spread spread;
} sm_filter;

typedef struct sm_centers {
    const sm_source *source;
    const sm_kernel *kernel;
    uint32_t columns;
    uint32_t count;
    double *values; /* the caller's, a center after another */

    sm_frame frame; /* of points */
    double *origin;
    float *narrow_origin;
    uint32_t *origin_bytes;
    sm_filter filters[2]; /* by precision */

    sm_sparse_centers sparse;
} sm_centers;

static inline double *sm_center(const sm_centers *centers, size_t index)
{
    return centers->values + index * centers->columns;
}

enum {
    SM_BYTE_COLUMNS = 512 /* from here on, bytes pay for any number of centers */
};

sm_precisions sm_choose_precisions(const sm_plan *plan, uint32_t columns, uint32_t capacity,
                                   bool in_tiles);

/* With a capacity of 0, dense centers are for boards: they may be any number, and have a frame but
 * no filters. Where that has `origin_bytes`, it is of the stored rows. */
void sm_take_centers(sm_plan *plan, sm_centers *centers, const sm_source *source,
                     uint32_t capacity);

/* Takes on `count` new values, and fits the frame to them. This and the next use all threads. */
sm_status sm_centers_set(sm_centers *centers, double *values, uint32_t count);

/* Follows the values, in the same frame, where `drifts` is not 0. */
sm_status sm_centers_follow(sm_centers *centers, const float *drifts);

/* The same for one dense center that has moved by at most `drift`, on one thread. */
void sm_centers_follow_one(sm_centers *centers, uint32_t center, float drift);

/* Makes `copy` equal to `centers`, with its values in `values`. */
void sm_centers_copy(sm_centers *copy, const sm_centers *centers, double *values);

/* Rounds a dense center, so that its probe scores squared distances less the row's square. */
void sm_encode_center(const sm_centers *centers, sm_precision precision, uint32_t center,
                      uint32_t *words, sm_probe *probe);

sm_spread sm_measure_spread(const sm_centers *centers, sm_precision precision,
                            const sm_probe *probes);

/* The defined squared distance. */
double sm_exact_square(const sm_centers *centers, const sm_points *points, size_t index,
                       uint32_t center);

#define SM_FARTHEST 0x1p100F

/* Bounds, in the frame's units, on a distance whose square was computed in double. */
static inline float sm_at_most(const sm_centers *centers, double square)
{
    double distance = sqrt(square) * centers->frame.scale;
    return distance < SM_FARTHEST ? (float)distance * (1 + 0x1p-20F) + 0x1p-60F : INFINITY;
}

static inline float sm_at_least(const sm_centers *centers, double square)
{
    double distance = sqrt(square) * centers->frame.scale;
    return distance < SM_FARTHEST ? (float)distance * (1 - 0x1p-20F) : SM_FARTHEST;
}

#endif
