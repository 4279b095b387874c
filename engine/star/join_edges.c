#include "engine/star/join_edges.h"

#include <stdatomic.h>

void sm_take_edge_sink(sm_plan *plan, unsigned thread, sm_edge_sink *sink, sm_edges *edges)
{
    size_t capacity = sm_stream_bytes(plan) / sizeof(sm_edge);
    *sink = (sm_edge_sink){
        .edges = edges,
        .channel = plan->real ? &plan->channels[thread] : NULL,
        .buffer = sm_take(plan, "write buffers", capacity, sizeof(sm_edge)),
        .capacity = capacity,
    };
}

sm_status sm_flush_edges(sm_edge_sink *sink)
{
    size_t count = sink->used;
    sink->used = 0;
    SM_TRY(sm_failure(sink->channel->error));
    uint64_t first = atomic_fetch_add(&sink->edges->count, count);
    return sm_channel_write(sink->channel, (sm_array){sink->edges->file, 0},
                            first * sizeof(sm_edge), sink->buffer, count * sizeof(sm_edge));
}
