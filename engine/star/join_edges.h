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

/* The caller opens and closes the file. It holds `count` edges once every sink is flushed. */
typedef struct sm_edges {
    const sm_file *file;
    _Atomic uint64_t count;
    sm_shares shares; /* of the search for them */
} sm_edges;

typedef struct sm_edge_sink {
    sm_edges *edges;
    sm_channel *channel;
    sm_edge *buffer;
    size_t capacity;
    size_t used;
} sm_edge_sink;

void sm_take_edge_sink(sm_plan *plan, unsigned thread, sm_edge_sink *sink, sm_edges *edges);

/* A failure to write stays in the job's error, so sm_progress returns it too. */
sm_status sm_flush_edges(sm_edge_sink *sink);

static inline void sm_push_edge(sm_edge_sink *sink, sm_edge edge)
{
    if (sink->used == sink->capacity)
        (void)sm_flush_edges(sink);
    sink->buffer[sink->used++] = edge;
}

/* The rows may come in either order. */
static inline void sm_add_edge(sm_edge_sink *sink, uint32_t a, uint32_t b, double similarity)
{
    sm_push_edge(sink, (sm_edge){a < b ? a : b, a < b ? b : a, similarity});
}

#endif
