/* Writing the lists. Each edge is cut into halves, one for each end. A half goes to the rank that
 * owns that end, and into the list of the other end. The halves are traded twice: to learn the
 * lengths of the lists, and to fill them. The first lists, as many as fit, are filled in place, and
 * the halves of the others are sorted. */
#include "engine/star/lists.h"

/* A half is a vertex, and below it a place. */
#define HALF(vertex, place) ((uint64_t)(vertex) << 32 | (place))

typedef struct builder {
    sm_star_job *star;
    size_t batch; /* the edges that a rank hands out at a time */
    sm_reader edges;
    uint64_t *outgoing; /* a batch's halves, by rank */
    size_t *ends;       /* of each rank's halves among them */
    uint64_t *incoming;

    uint32_t *cursors; /* for each list its length, and then where its next entry goes */
    uint32_t *entries;
    uint64_t capacity; /* of those */
    uint32_t resident; /* the lists among them */
    sm_sorter *sorter;
    sm_writer writer;
} builder;

typedef sm_status half_taker(builder *build, uint64_t *halves, size_t count);

static void lay_out(sm_plan *plan, void *state)
{
    builder *build = state;
    const sm_star_job *star = build->star;
    const uint64_t entries = star->list_bytes / sizeof(uint32_t);
    const size_t bytes = sm_stream_bytes(plan);
    build->batch = bytes / sizeof(sm_edge);
    sm_take_reader(plan, 0, &build->edges, bytes);
    build->outgoing = sm_take(plan, "messages", 2 * build->batch, sizeof *build->outgoing);
    build->incoming = sm_take(plan, "messages", 2 * build->batch, sizeof *build->incoming);
    build->ends = sm_take(plan, "messages", (unsigned)plan->job->ranks, sizeof *build->ends);
    build->cursors = sm_take(plan, "graph", star->vertices, sizeof *build->cursors);
    build->capacity = sm_min(sm_min(entries, plan->room / sizeof *build->entries), UINT32_MAX);
    build->entries = sm_take(plan, "graph", build->capacity, sizeof *build->entries);
    build->sorter =
        sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(uint64_t), 1}, entries, plan->room / 2);
    sm_take_writer(plan, 0, &build->writer, bytes);
}

static inline void cut_edges(builder *build, const sm_edge *edges, size_t count, uint32_t ranks)
{
    const double cutoff = build->star->cutoff;
    size_t *restrict ends = build->ends;
    uint64_t *restrict outgoing = build->outgoing;
    memset(ends, 0, ranks * sizeof *ends);
    for (size_t index = 0; ranks > 1 && index < count; index++) {
        ends[edges[index].a % ranks] += edges[index].similarity >= cutoff;
        ends[edges[index].b % ranks] += edges[index].similarity >= cutoff;
    }
    for (size_t rank = 0, start = 0; rank < ranks; rank++) {
        size_t halves = ends[rank];
        ends[rank] = start;
        start += halves;
    }
    for (size_t index = 0; index < count; index++) {
        const sm_edge edge = edges[index];
        if (edge.similarity < cutoff)
            continue;
        outgoing[ends[edge.a % ranks]++] = HALF(edge.b, edge.a / ranks);
        outgoing[ends[edge.b % ranks]++] = HALF(edge.a, edge.b / ranks);
    }
}

static sm_status trade_batch(sm_job *job, builder *build, half_taker *take)
{
    for (int step = 0; step < job->ranks; step++) {
        int to = (job->rank + step) % job->ranks;
        int from = (job->rank + job->ranks - step) % job->ranks;
        size_t start = to ? build->ends[to - 1] : 0;
        uint64_t *halves = build->outgoing + start;
        size_t bytes = (build->ends[to] - start) * sizeof *halves;
        if (step > 0) {
            bytes = sm_exchange(job, halves, bytes, to, build->incoming,
                                2 * build->batch * sizeof *halves, from);
            halves = build->incoming;
        }
        SM_TRY(take(build, halves, bytes / sizeof *halves));
    }
    return SM_OK;
}

/* A vertex is in its own list, as if by a half of an edge to itself. */
static sm_status take_own_halves(const sm_job *job, builder *build, half_taker *take)
{
    const uint64_t places = sm_owned(job, build->star->vertices);
    for (uint64_t place = 0; place < places;) {
        size_t count = 0;
        for (; place < places && count < build->batch; place++)
            build->outgoing[count++] = HALF(place * (unsigned)job->ranks + job->rank, place);
        SM_TRY(take(build, build->outgoing, count));
    }
    return SM_OK;
}

static sm_status trade_halves(sm_job *job, builder *build, half_taker *take)
{
    sm_star_job *star = build->star;
    sm_reader_start(&build->edges, sm_star_array(star, SM_PAIRS), sizeof(sm_edge), 0,
                    star->edges.count);
    for (;;) {
        const void *edges = NULL;
        size_t count = 0;
        SM_TRY(sm_reader_take(&build->edges, build->batch, &edges, &count));
        if (sm_agree(job, count, SM_MAX) == 0)
            return take_own_halves(job, build, take);
        if (job->ranks == 1) /* the compiler drops the divisions */
            cut_edges(build, edges, count, 1);
        else
            cut_edges(build, edges, count, (uint32_t)job->ranks);
        SM_TRY(trade_batch(job, build, take));
        SM_TRY(sm_progress(job, 0, count));
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static sm_status count_halves(builder *build, uint64_t *halves, size_t count)
{
    uint32_t *lengths = build->cursors;
    for (size_t index = 0; index < count; index++)
        lengths[halves[index] >> 32]++;
    return SM_OK;
}

static sm_status place_halves(builder *build, uint64_t *halves, size_t count)
{
    uint32_t *restrict next = build->cursors;
    uint32_t *restrict entries = build->entries;
    const uint64_t limit = HALF(build->resident, 0);
    size_t left = 0;
    for (size_t index = 0; index < count; index++) {
        if (halves[index] < limit)
            entries[next[halves[index] >> 32]++] = (uint32_t)halves[index];
        else
            halves[left++] = halves[index];
    }
    return sm_sorter_add(build->sorter, halves, left);
}

/* Also lays out the lists that fit in memory. */
static void write_offsets(builder *build)
{
    sm_star_job *star = build->star;
    uint64_t offset = (star->vertices + 1) * sizeof offset;
    uint64_t entries = 0;
    sm_writer_start(&build->writer, sm_star_array(star, SM_LISTS));
    sm_write(&build->writer, &offset, sizeof offset);
    for (uint32_t vertex = 0; vertex < star->vertices; vertex++) {
        uint32_t length = build->cursors[vertex];
        build->cursors[vertex] = (uint32_t)entries;
        entries += length;
        build->resident += entries <= build->capacity;
        offset += length * sizeof *build->entries;
        sm_write(&build->writer, &offset, sizeof offset);
    }
    star->list_bytes = offset;
}

static sm_status write_entries(sm_job *job, builder *build)
{
    size_t count = build->resident ? build->cursors[build->resident - 1] : 0;
    sm_write(&build->writer, build->entries, count * sizeof *build->entries);
    do {
        const void *halves = NULL;
        SM_TRY(sm_sorter_take(build->sorter, &halves, &count));
        for (size_t index = 0; index < count; index++) {
            uint32_t place = (uint32_t)((const uint64_t *)halves)[index];
            sm_write(&build->writer, &place, sizeof place);
        }
        SM_TRY(sm_progress(job, 0, 0));
    } while (count);
    return sm_writer_flush(&build->writer);
}

static sm_status run(sm_job *job, void *state)
{
    builder *build = state;
    build->batch = sm_agree(job, build->batch, SM_MIN);
    memset(build->cursors, 0, build->star->vertices * sizeof *build->cursors);
    SM_TRY(trade_halves(job, build, count_halves));
    write_offsets(build);
    sm_star_start_sort(build->star, build->sorter);
    SM_TRY(trade_halves(job, build, place_halves));
    return write_entries(job, build);
}

sm_status sm_build_lists(sm_star_job *star)
{
    if (star->mode == SM_WORK)
        star->list_bytes =
            sm_most_list_bytes(star->vertices, sm_agree(star->job, star->edges.count, SM_SUM));
    builder build = {.star = star};
    sm_phase phase = {.name = "graph", .lay_out = lay_out, .run = run, .state = &build};
    return sm_star_step(star, phase, 2 * star->edges.count);
}
