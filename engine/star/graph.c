/* Writing the lists. Each edge is cut into halves, one for each end. A half goes to the rank that
 * owns that end, and into the list of the other end. The halves are first piled up on scratch by
 * ranges of vertices, and then each range's lists are counted and filled in memory. */
#include "engine/star/lists.h"

/* A half is a vertex, and below it a place. */
#define HALF(vertex, place) ((uint64_t)(vertex) << 32 | (place))

enum {
    MOST_RANGES = 4096,
    CACHED_ENTRIES = 1 << 17, /* the lists of a range are filled fastest up to here */
    MOST_CHUNK_BYTES = 64 * 1024
};

typedef struct chunk_place {
    uint64_t at;
    uint64_t count; /* of halves; 0 where there is no chunk */
} chunk_place;

typedef struct chunk {
    chunk_place below;
    unsigned char halves[]; /* packed; a word can be read at each */
} chunk;

/* The halves of one range that one thread has met. */
typedef struct pile {
    chunk_place top;
    uint64_t halves;
    uint64_t held; /* in the chunk that is still in memory */
} pile;

typedef struct worker {
    _Alignas(SM_CACHE_LINE) struct builder *build;
    unsigned thread;
    sm_reader edges;
    uint64_t *outgoing; /* a batch's halves, by rank */
    size_t *ends;       /* of each rank's halves among them */
    pile *piles;
    void *memory; /* a chunk for each pile, and later the entries of a range */
    sm_window chunks;
} worker;

typedef struct builder {
    sm_star_job *star;
    size_t batch; /* the edges that a rank hands out at a time */
    uint64_t *incoming;
    worker *workers;
    size_t bytes; /* of a worker's memory */
    size_t ranges;
    unsigned shift; /* from a vertex to its range */
    /* A packed half has the vertex within its range, and below it the place. */
    unsigned place_bits;
    size_t half_bytes;
    size_t chunk_bytes;
    _Atomic uint64_t piled_bytes;
    uint64_t *starts;  /* in the file, of each range's lists */
    uint64_t *cursors; /* for each list its length, and then where its next entry goes */
    _Atomic uint64_t next_range;
} builder;

static void lay_out(sm_plan *plan, void *state)
{
    builder *build = state;
    const sm_star_job *star = build->star;
    const size_t stream = sm_stream_for(plan, star->list_bytes);
    const uint64_t wanted =
        sm_min(star->list_bytes / sizeof(uint32_t) / CACHED_ENTRIES + 1, MOST_RANGES);
    /* Enough for long chunks, and for a range with several times its share. */
    const uint64_t useful =
        sm_max(wanted * MOST_CHUNK_BYTES, sm_min(star->list_bytes, 8 * star->list_bytes / wanted));
    build->batch = stream / sizeof(sm_edge);
    build->bytes = sm_clamp(plan->room / plan->threads, 4 * SM_BLOCK_BYTES, useful);
    build->ranges = sm_min(wanted, build->bytes / SM_BLOCK_BYTES);
    build->incoming = sm_take(plan, "messages", 2 * build->batch, sizeof *build->incoming);
    build->starts = sm_take(plan, "graph", build->ranges + 1, sizeof *build->starts);
    build->cursors = sm_take(plan, "graph", star->vertices, sizeof *build->cursors);
    build->workers = sm_take(plan, "threads", plan->threads, sizeof *build->workers);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        worker *own = SM_SLOT(build->workers, thread);
        *own = (worker){.build = build, .thread = thread};
        sm_take_reader(plan, thread, &own->edges, stream);
        own->outgoing = sm_take(plan, "messages", 2 * build->batch, sizeof *own->outgoing);
        own->ends = sm_take(plan, "messages", (unsigned)plan->job->ranks, sizeof *own->ends);
        own->piles = sm_take(plan, "graph", build->ranges, sizeof *own->piles);
        own->memory = sm_take(plan, "graph", build->bytes, 1);
        sm_take_window(plan, thread, &own->chunks, sm_min(build->bytes / 4, MOST_CHUNK_BYTES));
    }
}

static chunk *chunk_of(const worker *own, size_t range)
{
    return (chunk *)((char *)own->memory + range * own->build->chunk_bytes);
}

static size_t bytes_of(const builder *build, uint64_t halves)
{
    return sizeof(chunk) + sm_round_up(halves * build->half_bytes, 8) + 8;
}

static sm_status spill(worker *own, size_t range)
{
    builder *build = own->build;
    pile *pile = &own->piles[range];
    size_t bytes = bytes_of(build, pile->held);
    chunk_of(own, range)->below = pile->top;
    pile->top = (chunk_place){atomic_fetch_add(&build->piled_bytes, bytes), pile->held};
    pile->halves += pile->held;
    pile->held = 0;
    return sm_channel_write(own->chunks.channel, sm_star_array(build->star, SM_RUNS), pile->top.at,
                            chunk_of(own, range), bytes);
}

static sm_status pile_halves(worker *own, const uint64_t *halves, size_t count)
{
    const builder *build = own->build;
    const unsigned shift = build->shift;
    const unsigned place_bits = build->place_bits;
    const size_t width = build->half_bytes;
    const size_t stride = build->chunk_bytes;
    const size_t full = (stride - bytes_of(build, 0)) / width;
    unsigned char *first = chunk_of(own, 0)->halves;
    pile *piles = own->piles;
    for (const uint64_t *half = halves; half < halves + count; half++) {
        size_t range = *half >> 32 >> shift;
        uint64_t packed = ((*half >> 32) - (range << shift)) << place_bits | (uint32_t)*half;
        size_t held = piles[range].held++;
        unsigned char *to = first + range * stride + held * width;
        memcpy(to, &packed, sizeof packed);
        __builtin_prefetch(to + SM_CACHE_LINE, 1);
        if (held + 1 == full)
            SM_TRY(spill(own, range));
    }
    return SM_OK;
}

static inline void cut_edges(worker *own, const sm_edge *edges, size_t count, uint32_t ranks)
{
    const double cutoff = own->build->star->cutoff;
    size_t *restrict ends = own->ends;
    uint64_t *restrict outgoing = own->outgoing;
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

static sm_status trade_batch(sm_job *job, worker *own)
{
    builder *build = own->build;
    for (int step = 0; step < job->ranks; step++) {
        int to = (job->rank + step) % job->ranks;
        int from = (job->rank + job->ranks - step) % job->ranks;
        size_t start = to ? own->ends[to - 1] : 0;
        uint64_t *halves = own->outgoing + start;
        size_t bytes = (own->ends[to] - start) * sizeof *halves;
        if (step > 0) {
            bytes = sm_exchange(job, halves, bytes, to, build->incoming,
                                2 * build->batch * sizeof *halves, from);
            halves = build->incoming;
        }
        SM_TRY(pile_halves(own, halves, bytes / sizeof *halves));
    }
    return SM_OK;
}

static sm_status trade_edges(sm_job *job, worker *own, sm_range stretch)
{
    const builder *build = own->build;
    sm_reader_start(&own->edges, sm_star_array(build->star, SM_PAIRS), sizeof(sm_edge),
                    stretch.first, stretch.end);
    for (;;) {
        const void *edges = NULL;
        size_t count = 0;
        SM_TRY(sm_reader_take(&own->edges, build->batch, &edges, &count));
        if ((job->ranks > 1 ? sm_agree(job, count, SM_MAX) : count) == 0)
            return SM_OK;
        if (job->ranks == 1) /* the compiler drops the divisions */
            cut_edges(own, edges, count, 1);
        else
            cut_edges(own, edges, count, (uint32_t)job->ranks);
        SM_TRY(trade_batch(job, own));
        SM_TRY(sm_progress(job, own->thread, count));
    }
}

/* Only the job's own thread may speak to other ranks. */
static sm_status pile_edges(void *state, unsigned thread)
{
    builder *build = state;
    sm_job *job = build->star->job;
    worker *own = &build->workers[thread];
    unsigned threads = job->ranks > 1 ? 1 : sm_threads(job);
    memset(own->piles, 0, build->ranges * sizeof *own->piles);
    if (thread < threads)
        SM_TRY(trade_edges(job, own,
                           sm_share((sm_range){0, build->star->edges.count}, thread, threads)));
    for (size_t range = 0; range < build->ranges; range++)
        if (own->piles[range].held)
            SM_TRY(spill(own, range));
    return SM_OK;
}

static sm_range vertices_of(const builder *build, uint64_t range)
{
    return (sm_range){range << build->shift,
                      sm_min((range + 1) << build->shift, build->star->vertices)};
}

/* Moves a list's cursor on, and keeps the entry if it falls in `kept`, a range of the file. */
static inline void add_entry(uint64_t *cursor, uint32_t place, uint32_t *entries, sm_range kept)
{
    uint64_t at = *cursor - kept.first;
    *cursor += sizeof *entries;
    if (at < kept.end - kept.first)
        entries[at / sizeof *entries] = place;
}

static void place_halves(worker *own, size_t range, const chunk *from, size_t count, sm_range kept)
{
    const builder *build = own->build;
    const unsigned place_bits = build->place_bits;
    const size_t width = build->half_bytes;
    const uint64_t mask = (1ULL << (build->shift + place_bits)) - 1;
    uint64_t *cursors = build->cursors + (range << build->shift);
    uint32_t *entries = own->memory;
    for (size_t index = 0; index < count; index++) {
        uint64_t packed = 0;
        memcpy(&packed, from->halves + index * width, sizeof packed);
        add_entry(&cursors[(packed & mask) >> place_bits],
                  (uint32_t)(packed & ((1ULL << place_bits) - 1)), entries, kept);
    }
}

/* A vertex is in its own list, as if by a half of an edge to itself. */
static sm_status place_range(worker *own, size_t range, sm_range kept)
{
    const builder *build = own->build;
    sm_job *job = build->star->job;
    const sm_range vertices = vertices_of(build, range);
    for (uint64_t place = sm_owned(job, vertices.first), end = sm_owned(job, vertices.end);
         place < end; place++)
        add_entry(&build->cursors[place * (unsigned)job->ranks + (unsigned)job->rank],
                  (uint32_t)place, own->memory, kept);
    for (unsigned thread = 0; thread < sm_threads(job); thread++)
        for (chunk_place next = build->workers[thread].piles[range].top; next.count;) {
            const void *data = NULL;
            SM_TRY(sm_window_fetch(&own->chunks, sm_star_array(build->star, SM_RUNS), next.at,
                                   bytes_of(build, next.count), &data));
            place_halves(own, range, data, next.count, kept);
            next = ((const chunk *)data)->below;
        }
    return sm_progress(job, own->thread, 0);
}

/* Lists that are too long for the memory are filled a stretch at a time. */
static sm_status write_range(worker *own, size_t range)
{
    const builder *build = own->build;
    const sm_array file = sm_star_array(build->star, SM_LISTS);
    const sm_range vertices = vertices_of(build, range);
    const size_t count = vertices.end - vertices.first;
    uint64_t *cursors = build->cursors + vertices.first;
    memset(cursors, 0, count * sizeof *cursors);
    SM_TRY(place_range(own, range, (sm_range){0}));
    for (uint64_t index = 0, end = build->starts[range]; index < count; index++)
        end = cursors[index] += end;
    SM_TRY(sm_channel_write(own->chunks.channel, file, (vertices.first + 1) * sizeof *cursors,
                            cursors, count * sizeof *cursors));
    const uint64_t end = build->starts[range + 1];
    for (sm_range kept = {.first = build->starts[range]}; kept.first < end; kept.first = kept.end) {
        kept.end = sm_min(kept.first + build->bytes / sizeof(uint32_t) * sizeof(uint32_t), end);
        /* Each list begins where the one before it ends. */
        memmove(cursors + 1, cursors, (count - 1) * sizeof *cursors);
        cursors[0] = build->starts[range];
        SM_TRY(place_range(own, range, kept));
        SM_TRY(sm_channel_write(own->chunks.channel, file, kept.first, own->memory,
                                kept.end - kept.first));
    }
    return SM_OK;
}

static sm_status write_ranges(void *state, unsigned thread)
{
    builder *build = state;
    for (uint64_t range = 0; (range = build->next_range++) < build->ranges;) {
        SM_TRY(write_range(&build->workers[thread], range));
        uint64_t entries = (build->starts[range + 1] - build->starts[range]) / sizeof(uint32_t);
        SM_TRY(sm_progress(build->star->job, thread, entries / 2));
    }
    return SM_OK;
}

static void find_starts(const sm_job *job, builder *build)
{
    build->starts[0] = (build->star->vertices + 1) * sizeof(uint64_t);
    for (size_t range = 0; range < build->ranges; range++) {
        sm_range vertices = vertices_of(build, range);
        uint64_t entries = sm_owned(job, vertices.end) - sm_owned(job, vertices.first);
        for (unsigned thread = 0; thread < sm_threads(job); thread++)
            entries += build->workers[thread].piles[range].halves;
        build->starts[range + 1] = build->starts[range] + entries * sizeof(uint32_t);
    }
    build->star->list_bytes = build->starts[build->ranges];
}

static void shape_piles(const sm_job *job, builder *build)
{
    const uint64_t last = build->star->vertices - 1;
    while (last >> build->shift >= build->ranges)
        build->shift++;
    build->ranges = (last >> build->shift) + 1;
    while (last / (unsigned)job->ranks >> build->place_bits)
        build->place_bits++;
    build->half_bytes = sm_max((build->shift + build->place_bits + 7) / 8, 1);
    /* An odd count of cache lines keeps the piles' ends out of each other's sets. */
    size_t lines =
        sm_min(build->bytes / build->ranges, build->workers->chunks.capacity) / SM_CACHE_LINE;
    build->chunk_bytes = ((lines - 1) | 1) * SM_CACHE_LINE;
}

static sm_status run(sm_job *job, void *state)
{
    builder *build = state;
    shape_piles(job, build);
    build->batch = sm_agree(job, build->batch, SM_MIN);
    SM_TRY(sm_parallel(job, pile_edges, build));
    find_starts(job, build);
    SM_TRY(sm_channel_write(sm_thread_channel(job, 0), sm_star_array(build->star, SM_LISTS), 0,
                            build->starts, sizeof *build->starts));
    return sm_parallel(job, write_ranges, build);
}

sm_status sm_build_lists(sm_star_job *star)
{
    if (star->mode == SM_WORK)
        star->list_bytes =
            sm_most_list_bytes(star->vertices, sm_agree(star->job, star->edges.count, SM_SUM));
    builder build = {.star = star};
    sm_phase phase = {.name = "graph",
                      .lay_out = lay_out,
                      .run = run,
                      .state = &build,
                      .threads = SM_ALL_THREADS};
    return sm_star_step(star, phase, 2 * star->edges.count);
}
