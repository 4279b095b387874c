/* Spares a sparse row its search while no other center can have come as near as its own. Bounds by
 * the length of a center's step would be useless, since a row has so few of its columns. Instead,
 * each column has a sway: how far apart the centers' steps in it lie. A row keeps the margin by
 * which its square is the least, and each entry takes twice its product with the sway from that. */
#ifndef SM_ENGINE_KMEANS_SPARSE_MARGINS_H
#define SM_ENGINE_KMEANS_SPARSE_MARGINS_H

#include "engine/kmeans/centers.h"

typedef struct sm_sways {
    const sm_centers *centers;
    struct sm_swayer *swayers; /* one for each thread */
    size_t upcoming_capacity;
    bool known; /* for the last update; if not, no margin holds */
    float *by_column;
    double of_squares;
    double *squares; /* the centers', before the update */
} sm_sways;

void sm_take_sways(sm_plan *plan, sm_sways *sways, const sm_centers *centers, uint32_t k,
                   size_t batch_rows);

/* These three follow an update of the centers, unless it is too large for margins to pay. */
void sm_sways_begin(sm_sways *sways, uint64_t moved_rows, bool refill);
void sm_sways_add(const sm_sways *sways, unsigned thread, const sm_patch *patch);
void sm_sways_end(sm_sways *sways);

/* Brings a batch's labels and margins up to date. Known sways need a lazy sweep. */
void sm_relabel_sparse(const sm_sways *sways, unsigned thread, const sm_sparse_search *search,
                       const sm_points *points, int32_t *labels, float *margins);

#endif
