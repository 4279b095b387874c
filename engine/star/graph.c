/* Writing the lists. Each edge is cut into halves, one for each end. A half goes to the rank that
 * owns that end, which sorts its halves by the other end. */
#include "engine/star/lists.h"

typedef struct builder {
    sm_star_job *star;
    unsigned place_bits; /* a half is a vertex, and below it a place of this many bits */
    size_t batch;        /* the edges that a rank hands out at a time */
    sm_reader edges;
    uint64_t *outgoing; /* a batch's halves, by rank */
    size_t *ends;       /* of each rank's halves among them */
    uint64_t *incoming;
    sm_sorter *sorter;
    sm_writer offsets;
    sm_writer entries;
} builder;

static void lay_out(sm_plan *plan, void *state)
{
    builder *build = state;
    const sm_star_job *star = build->star;
    size_t bytes = sm_stream_bytes(plan);
    build->batch = bytes / sizeof(sm_edge);
    sm_take_reader(plan, 0, &build->edges, bytes);
    build->outgoing = sm_take(plan, "messages", 2 * build->batch, sizeof *build->outgoing);
    build->incoming = sm_take(plan, "messages", 2 * build->batch, sizeof *build->incoming);
    build->ends = sm_take(plan, "messages", (unsigned)plan->job->ranks, sizeof *build->ends);
    build->sorter = sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(uint64_t), 1},
                                   star->list_bytes / sizeof(uint32_t), plan->room);
    sm_take_writer(plan, 0, &build->offsets, bytes);
    sm_take_writer(plan, 0, &build->entries, bytes);
}

static void cut_edges(builder *build, const sm_edge *edges, size_t count)
{
    const uint32_t ranks = (uint32_t)build->star->job->ranks;
    const double cutoff = build->star->cutoff;
    size_t *ends = build->ends;
    memset(ends, 0, ranks * sizeof *ends);
    for (size_t index = 0; index < count; index++) {
        ends[edges[index].a % ranks] += edges[index].similarity >= cutoff;
        ends[edges[index].b % ranks] += edges[index].similarity >= cutoff;
    }
    for (size_t rank = 0, start = 0; rank < ranks; rank++) {
        size_t halves = ends[rank];
        ends[rank] = start;
        start += halves;
    }
    for (size_t index = 0; index < count; index++) {
        uint32_t a = edges[index].a;
        uint32_t b = edges[index].b;
        if (edges[index].similarity < cutoff)
            continue;
        build->outgoing[ends[a % ranks]++] = (uint64_t)b << build->place_bits | a / ranks;
        build->outgoing[ends[b % ranks]++] = (uint64_t)a << build->place_bits | b / ranks;
    }
}

static sm_status trade_halves(sm_job *job, builder *build)
{
    for (int step = 0; step < job->ranks; step++) {
        int to = (job->rank + step) % job->ranks;
        int from = (job->rank + job->ranks - step) % job->ranks;
        size_t start = to ? build->ends[to - 1] : 0;
        const uint64_t *halves = build->outgoing + start;
        size_t bytes = (build->ends[to] - start) * sizeof *halves;
        if (step > 0) {
            bytes = sm_exchange(job, halves, bytes, to, build->incoming,
                                2 * build->batch * sizeof *halves, from);
            halves = build->incoming;
        }
        SM_TRY(sm_sorter_add(build->sorter, halves, bytes / sizeof *halves));
    }
    return SM_OK;
}

static sm_status distribute(sm_job *job, builder *build)
{
    sm_star_job *star = build->star;
    build->batch = (size_t)sm_agree(job, build->batch, SM_MIN);
    sm_reader_start(&build->edges, sm_star_array(star, SM_PAIRS), sizeof(sm_edge), 0,
                    star->edges.count);
    sm_star_start_sort(star, build->sorter);
    for (;;) {
        const void *edges = NULL;
        size_t count = 0;
        SM_TRY(sm_reader_take(&build->edges, build->batch, &edges, &count));
        if (sm_agree(job, count, SM_MAX) == 0)
            return SM_OK;
        cut_edges(build, edges, count);
        SM_TRY(trade_halves(job, build));
        SM_TRY(sm_progress(job, 0, count));
    }
}

/* The sorted halves that are not yet written. */
typedef struct half_stream {
    const uint64_t *next;
    size_t left;
} half_stream;

static inline sm_status write_halves_below(builder *build, half_stream *halves, uint64_t limit)
{
    const uint64_t mask = ((uint64_t)1 << build->place_bits) - 1;
    for (;;) {
        for (; halves->left && *halves->next < limit; halves->left--, halves->next++)
            sm_write(&build->entries, &(uint32_t){(uint32_t)(*halves->next & mask)},
                     sizeof(uint32_t));
        if (halves->left || !halves->next)
            return SM_OK;
        const void *records = NULL;
        SM_TRY(sm_sorter_take(build->sorter, &records, &halves->left));
        halves->next = halves->left ? records : NULL;
        SM_TRY(sm_progress(build->star->job, 0, 0));
    }
}

static sm_status write_lists(sm_job *job, builder *build)
{
    sm_star_job *star = build->star;
    const uint32_t ranks = (uint32_t)job->ranks;
    uint64_t offset = (star->vertices + 1) * sizeof offset;
    const sm_array entries = {star->files[SM_LISTS], offset};
    sm_writer_start(&build->offsets, sm_star_array(star, SM_LISTS));
    sm_writer_start(&build->entries, entries);
    sm_write(&build->offsets, &offset, sizeof offset);
    half_stream halves = {.next = &offset};
    for (uint32_t vertex = 0; vertex < star->vertices; vertex++) {
        uint64_t first = (uint64_t)vertex << build->place_bits;
        if (vertex % ranks == (uint32_t)job->rank) {
            uint32_t place = vertex / ranks;
            SM_TRY(write_halves_below(build, &halves, first + place));
            sm_write(&build->entries, &place, sizeof place);
        }
        SM_TRY(write_halves_below(build, &halves, first + ((uint64_t)1 << build->place_bits)));
        offset = entries.offset + sm_writer_length(&build->entries);
        sm_write(&build->offsets, &offset, sizeof offset);
    }
    star->list_bytes = offset;
    SM_TRY(sm_writer_flush(&build->offsets));
    return sm_writer_flush(&build->entries);
}

static sm_status run(sm_job *job, void *state)
{
    SM_TRY(distribute(job, state));
    return write_lists(job, state);
}

sm_status sm_build_lists(sm_star_job *star)
{
    builder build = {.star = star};
    while (star->vertices / (unsigned)star->job->ranks >> build.place_bits)
        build.place_bits++;
    if (star->mode == SM_WORK) /* at most, if all edges end here */
        star->list_bytes = 12 * (star->vertices + 1) +
                           8 * (uint64_t)sm_agree(star->job, star->edges.count, SM_SUM);
    sm_phase phase = {.name = "graph", .lay_out = lay_out, .run = run, .state = &build};
    return sm_star_step(star, phase, star->edges.count);
}
