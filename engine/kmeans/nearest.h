/* The search for the nearest center, a tile of points at a time. The filter rules centers out, and
 * the defined distance decides among those that are left. A search serves one thread. */
#ifndef SM_ENGINE_KMEANS_NEAREST_H
#define SM_ENGINE_KMEANS_NEAREST_H

#include "engine/kmeans/centers.h"

enum {
    SM_UNLABELLED = -1,
    SM_OUTSIDER = -2 /* a center at a known distance that is not among those searched */
};

#define SM_UNKNOWN_SQUARE (-1.0)

typedef struct sm_search {
    /* For each point, the center to beat on the way in (for all or none), and the nearest on the
     * way out. */
    sm_bounds bounds;
    int32_t labels[SM_TILE_ROWS];
    double squares[SM_TILE_ROWS];
    uint32_t points[SM_TILE_ROWS]; /* indices in the batch */
    uint32_t count;

    bool tight_lower; /* spend more, for better lower bounds on rows that have close rivals */
    /* If the centers to beat are among those listed: each one's place in the list. */
    const uint32_t *own_places;
    const sm_rounded *rounded; /* by point, if the points have been rounded already */

    sm_tile tile;
    sm_ranking ranking;
    sm_verdict verdict;
    uint32_t *staging;
    size_t chunk; /* centers scored at once */
    sm_scores *scores;
    uint64_t *masks;
    uint32_t *selected;
    size_t selected_count;
    unsigned float_tiles; /* to come before bytes get another try */
    sm_sparse_search sparse;
} sm_search;

void sm_take_search(sm_plan *plan, sm_search *search, const sm_centers *centers, uint32_t capacity);

/* Adds a point with a center to beat. */
static inline void sm_search_add(sm_search *search, size_t point, int32_t label, double square,
                                 float upper)
{
    uint32_t row = search->count++;
    search->points[row] = (uint32_t)point;
    search->labels[row] = label;
    search->squares[row] = square;
    search->bounds.upper[row] = upper;
    search->bounds.lower[row] = SM_FARTHEST;
}

/* Fills the tile with the points from `first` on, which have no center yet. */
void sm_search_afresh(sm_search *search, const sm_points *points, size_t first);

/* Tries a range of the listed centers; for sparse points, all. The lower bounds then
 * hold for those, and for a center that was beaten. */
void sm_search_run(sm_search *search, const sm_centers *centers, const sm_points *points,
                   sm_range tried);

static inline sm_range sm_all_centers(const sm_centers *centers)
{
    return (sm_range){0, centers->count};
}

/* Labels a whole batch. Absent points stay unlabelled. */
void sm_label_points(sm_search *search, const sm_centers *centers, const sm_points *points,
                     int32_t *labels);
void sm_unlabel_absent(const sm_points *points, int32_t *labels);

#endif
