#include "engine/star/join_edges.h"

#include <stdatomic.h>

static sm_edge_sink take_sink(sm_plan *plan, unsigned thread, size_t record_bytes)
{
    size_t capacity = sm_stream_bytes(plan) / record_bytes;
    return (sm_edge_sink){
        .channel = plan->real ? &plan->channels[thread] : NULL,
        .buffer = sm_take(plan, "write buffers", capacity, record_bytes),
        .record_bytes = record_bytes,
        .capacity = capacity,
    };
}

void sm_take_edge_sink(sm_plan *plan, unsigned thread, sm_edge_sink *sink, sm_edges *edges)
{
    *sink = take_sink(plan, thread, sizeof(sm_edge));
    if (plan->real) {
        sink->file = edges->file;
        sink->count = &edges->count;
    }
}

void sm_take_candidate_sink(sm_plan *plan, unsigned thread, sm_edge_sink *sink, sm_edges *edges)
{
    *sink = take_sink(plan, thread, sizeof(sm_candidate));
    if (plan->real) {
        sink->file = edges->candidate_file;
        sink->count = &edges->candidates;
    }
}

sm_status sm_flush_edges(sm_edge_sink *sink)
{
    size_t count = sink->used;
    sink->used = 0;
    SM_TRY(sm_failure(sink->channel->error));
    uint64_t first = atomic_fetch_add(sink->count, count);
    return sm_channel_write(sink->channel, (sm_array){sink->file, 0}, first * sink->record_bytes,
                            sink->buffer, count * sink->record_bytes);
}
