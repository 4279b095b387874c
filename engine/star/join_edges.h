/* A file of edges that the threads of a phase append to, each through a sink of its own. */
#ifndef SM_ENGINE_STAR_JOIN_EDGES_H
#define SM_ENGINE_STAR_JOIN_EDGES_H

#include "engine/plan.h"
#include "engine/star/shares.h"

typedef struct sm_edge {
    uint32_t a; /* below b */
    uint32_t b;
    double similarity;
} sm_edge;

/* Two rows that the sparse join's filter could not rule out. It sorts by a. The row b has the
 * higher level, and tends to be the shorter. */
typedef struct sm_candidate {
    _Alignas(8) uint32_t b;
    uint32_t a;
} sm_candidate;

/* The caller opens and closes the files. The counts hold once every sink is flushed. */
typedef struct sm_edges {
    const sm_file *file;
    _Atomic uint64_t count;
    sm_shares shares; /* of the search for them */
    /* The sparse join collects candidates in each share, and makes edges of them in the last. */
    const sm_file *candidate_file;
    _Atomic uint64_t candidates;
} sm_edges;

typedef struct sm_edge_sink {
    const sm_file *file;
    _Atomic uint64_t *count;
    sm_channel *channel;
    void *buffer;
    size_t record_bytes;
    size_t capacity;
    size_t used;
} sm_edge_sink;

void sm_take_edge_sink(sm_plan *plan, unsigned thread, sm_edge_sink *sink, sm_edges *edges);
void sm_take_candidate_sink(sm_plan *plan, unsigned thread, sm_edge_sink *sink, sm_edges *edges);

/* A failure to write stays in the job's error, so sm_progress returns it too. */
sm_status sm_flush_edges(sm_edge_sink *sink);

static inline void sm_add_candidate(sm_edge_sink *sink, sm_candidate candidate)
{
    if (sink->used == sink->capacity)
        (void)sm_flush_edges(sink);
    ((sm_candidate *)sink->buffer)[sink->used++] = candidate;
}

/* The rows may come in either order. */
static inline void sm_add_edge(sm_edge_sink *sink, uint32_t a, uint32_t b, double similarity)
{
    if (sink->used == sink->capacity)
        (void)sm_flush_edges(sink);
    ((sm_edge *)sink->buffer)[sink->used++] = (sm_edge){a < b ? a : b, a < b ? b : a, similarity};
}

#endif
