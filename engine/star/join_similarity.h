/* The parts of sm_similarity, for code that computes it for many pairs and must match its bits.
 * A dot product is summed as the kernels do: column j goes to partial sum j mod 16. So a row gives
 * the same bits whether it is stored dense or sparse. */
#ifndef SM_ENGINE_STAR_JOIN_SIMILARITY_H
#define SM_ENGINE_STAR_JOIN_SIMILARITY_H

#include "engine/star/join.h"

#include <math.h>

enum {
    SM_PARTIAL_SUMS = 16
};

typedef struct sm_norm {
    double scale;  /* a power of two that keeps the row's products in range */
    double square; /* of the weighed values; NaN for a row that has no neighbors */
} sm_norm;

/* 1, unless the values are float64. */
double sm_row_scale(sm_dtype dtype, sm_row row);

sm_norm sm_sparse_norm(sm_metric metric, sm_dtype dtype, sm_row row);

static inline double sm_sparse_value(sm_dtype dtype, sm_row row, uint32_t entry)
{
    return dtype == SM_FLOAT64 ? ((const double *)row.values)[entry]
                               : ((const float *)row.values)[entry];
}

/* What a stored value counts for in a dot product. A missing cell stays NaN. */
static inline double sm_weigh(sm_metric metric, double value, double scale)
{
    return metric == SM_JACCARD ? (value != 0) + value * 0 : value * scale;
}

static inline double sm_fold(const double sums[SM_PARTIAL_SUMS])
{
    double quarter[4];
    for (int lane = 0; lane < 4; lane++)
        quarter[lane] = (sums[lane] + sums[lane + 8]) + (sums[lane + 4] + sums[lane + 12]);
    return (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
}

/* The root of a rounded square is exact, so identical rows give 1. */
static inline double sm_ratio(sm_metric metric, double dot, double a_square, double b_square)
{
    if (!(a_square > 0 && b_square > 0))
        return NAN;
    double ratio =
        dot / (metric == SM_JACCARD ? a_square + b_square - dot : sqrt(a_square * b_square));
    return ratio < 1 ? ratio : 1;
}

#endif
