/* The filter for sparse rows: scores the members of a group against each other, a tile of them at
 * a time, and proposes the pairs that may be neighbors. A filter serves one thread. */
#ifndef SM_ENGINE_STAR_JOIN_TILE_H
#define SM_ENGINE_STAR_JOIN_TILE_H

#include "engine/star/join_parts.h"

/* A mark, and where its record lies among the loaded words. It sorts by group, and then level. */
typedef struct sm_posting {
    _Alignas(8) uint32_t offset;
    sm_mark mark;
} sm_posting;

/* Members of one group, in order of their levels. */
typedef struct sm_roster {
    const sm_posting *postings;
    sm_span *spans; /* room for as many */
    size_t count;
} sm_roster;

typedef struct sm_sparse_filter {
    const sm_sparse_join *join;
    unsigned thread;
    const uint32_t *words; /* the loaded records; the caller's */
    sm_sparse_tile tile;
    size_t weight_count; /* that the tile has room for */
    uint32_t gain;       /* by which its weights are multiplied */
    int32_t limit;       /* of a score, before the gain */
    sm_hits *hits;
    sm_edge_sink sink;
} sm_sparse_filter;

void sm_take_sparse_filter(sm_plan *plan, unsigned thread, sm_sparse_filter *filter,
                           sm_sparse_join *join);

/* Proposes pairs within one roster if both are the same. If they have no row in common, it proposes
 * those in which the row of `rows` comes first by level, and then by number. */
sm_status sm_filter_rosters(sm_sparse_filter *filter, sm_roster rows, sm_roster probes);

#endif
