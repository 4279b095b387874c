/* With few centers and columns a search is so cheap that only the simplest bound pays. A row
 * keeps a margin: by how much its own center is nearer than any other, at least. Drifts eat it up,
 * and then the row is searched again. The margin shares a word with the label. */
#ifndef SM_ENGINE_KMEANS_MARGINS_H
#define SM_ENGINE_KMEANS_MARGINS_H

#include "engine/kmeans/nearest.h"
#include "engine/kmeans/sums.h"

enum {
    SM_LABEL_VALUES = 1 << SM_LABEL_BITS
};

typedef struct sm_margins {
    const sm_centers *centers;
    int32_t losses[SM_LABEL_VALUES]; /* by label, in the last update */
} sm_margins;

/* A word that is just a label has no margin. */
static inline int32_t sm_label_in(int32_t word)
{
    return ((word + 1) & (SM_LABEL_VALUES - 1)) - 1;
}

bool sm_margins_suit(const sm_source *source, uint32_t k);

/* Follows the centers after they have moved. */
void sm_margins_follow(sm_margins *margins, const float *drifts);

/* Brings a batch's words up to date, and returns the count of its moves. Rows without a label are
 * searched. */
size_t sm_renew_margins(const sm_margins *margins, sm_search *search, const sm_points *points,
                        int32_t *words, sm_move *moves);

#endif
