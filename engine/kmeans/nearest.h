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

/* A tie goes to the lower center. */
static inline bool sm_is_nearer(double square, int32_t center, double other_square, int32_t other)
{
    return square < other_square || (square == other_square && center < other);
}

/* Fills the tile with the points from `first` on, which have no center yet. */
void sm_search_afresh(sm_search *search, const sm_points *points, size_t first);

/* The lower bounds then hold for all other centers, and for one that was beaten. */
void sm_search_run(sm_search *search, const sm_centers *centers, const sm_points *points);

/* Labels a whole batch. Absent points stay unlabelled. */
void sm_label_points(sm_search *search, const sm_centers *centers, const sm_points *points,
                     int32_t *labels);
void sm_unlabel_absent(const sm_points *points, int32_t *labels);

#endif
