/* With few centers in few columns a search is so cheap that only the simplest bound pays. A row
 * keeps a margin: by how much its own center is nearer than any other, at least. Drifts eat it up,
 * and then the row is searched again. The margin shares a word with the label. */
#ifndef SM_ENGINE_KMEANS_MARGINS_H
#define SM_ENGINE_KMEANS_MARGINS_H

#include "engine/kmeans/nearest.h"

enum {
    SM_MOST_MARGIN_CENTERS = INT8_MAX
};

typedef struct sm_margins {
    const sm_centers *centers;
    int32_t losses[UINT8_MAX + 1]; /* by a word's low byte, in the last update */
} sm_margins;

/* A word that is just a label has no margin. */
static inline int32_t sm_label_in(int32_t word)
{
    return (int8_t)word;
}

/* The points of a batch that changed cluster, and by point the labels that they had. */
typedef struct sm_moves {
    uint32_t *points;
    int32_t *before;
    size_t count;
} sm_moves;

bool sm_margins_suit(const sm_source *source, uint32_t k);

/* Follows the centers after they have moved. */
void sm_margins_follow(sm_margins *margins, const float *drifts);

/* Brings a batch's words up to date. Rows without a label are searched. */
void sm_renew_margins(const sm_margins *margins, sm_search *search, const sm_points *points,
                      int32_t *words, sm_moves *moves);

#endif
