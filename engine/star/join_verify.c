/* Computes the similarity of the sparse candidates. A thread holds a block of rows, collects the
 * candidates whose b is among them, and streams the rows a past in order. */
#include "engine/star/join_parts.h"

#include "io/radix.h"

#include <assert.h>

enum {
    FEWEST_CELLS = 1024,
    CELLS_PER_ENTRY = 32, /* of a mean row */
    MOST_CELLS = 1 << 16,
    MOST_PRESENCE = 1 << 18, /* bits, so that they fit the fastest cache */
    FEWEST_PAIRS = 256,
    MOST_PAIRS = 1 << 24,
    MOST_BLOCK_BYTES = 1 << 30,
    SKIPPED_BYTES = 32 << 10, /* it is quicker to read fewer than to start another scan */
    OFFSETS_AHEAD = 24,
    HEADS_AHEAD = 12,
    ROWS_AHEAD = 2
};

/* Followed by its indices, and then by its values, which are aligned for doubles. */
typedef struct held_row {
    sm_norm norm;
    uint64_t length;
    uint32_t indices[];
} held_row;

/* An entry of the row a, in the chain of its cell. Chains count entries from 1. */
typedef struct chained {
    uint32_t column;
    uint32_t next;
    double value;
} chained;

typedef struct sm_verifier {
    const sm_sparse_join *join;
    unsigned thread;
    sm_scan scan;
    sm_reader candidates;
    sm_edge_sink sink;
    unsigned char *block; /* rows from the bottom, and their offsets from the top */
    size_t block_bytes;
    sm_range held;
    sm_candidate *pairs; /* and as many spare */
    size_t pair_capacity;
    uint32_t *cells; /* these hold the row a */
    unsigned cell_bits;
    uint64_t *present;
    unsigned presence_bits;
    chained *chains;
    uint32_t *matches;
} verifier;

static size_t held_bytes(const sm_rows *rows, uint64_t length)
{
    return sizeof(held_row) + sm_round_up(length * 4, 8) +
           sm_round_up(length * sm_dtype_bytes(rows->dtype), 8);
}

static size_t bitmap_bytes(const verifier *own)
{
    return ((size_t)1 << own->presence_bits) / 8;
}

static void take_verifier(sm_plan *plan, const sm_sparse_join *join, unsigned thread, verifier *own)
{
    const sm_rows *rows = &join->task.data->rows;
    size_t room = plan->room / plan->threads;
    uint64_t all_bytes = held_bytes(rows, rows->entries) + rows->count * (held_bytes(rows, 1) + 4);
    uint64_t block_bytes = sm_clamp(room, held_bytes(rows, rows->longest_row) + SM_BLOCK_BYTES,
                                    sm_min(all_bytes, MOST_BLOCK_BYTES));
    uint64_t mean_length = rows->entries / sm_max(rows->count, 1);
    uint64_t cells =
        sm_clamp(room / 32, FEWEST_CELLS, sm_min(2 * CELLS_PER_ENTRY * mean_length, MOST_CELLS));
    uint64_t presence =
        sm_clamp(room / 8, 4 * FEWEST_CELLS, sm_min(2ULL * rows->columns, MOST_PRESENCE));
    *own = (verifier){
        .join = join,
        .thread = thread,
        .block_bytes = sm_round_up(block_bytes, 8),
        .pair_capacity = sm_clamp(room / 32, FEWEST_PAIRS, MOST_PAIRS),
        .cell_bits = sm_floor_bits(cells),
        .presence_bits = sm_floor_bits(presence),
    };
    sm_take_scan(plan, thread, &own->scan, rows, sm_stream_bytes(plan));
    sm_take_reader(plan, thread, &own->candidates, sm_stream_bytes(plan));
    sm_take_edge_sink(plan, thread, &own->sink, join->task.edges);
    own->block = sm_take(plan, "rows", own->block_bytes, 1);
    own->pairs = sm_take(plan, "candidates", 2 * own->pair_capacity, sizeof *own->pairs);
    own->cells = sm_take(plan, "rows", 1ULL << own->cell_bits, sizeof *own->cells);
    own->present = sm_take(plan, "rows", bitmap_bytes(own), 1);
    own->matches = sm_take(plan, "rows", rows->longest_row, sizeof *own->matches);
    own->chains = sm_take(plan, "rows", rows->longest_row + 1ULL, sizeof *own->chains);
}

static void lay_out(sm_plan *plan, void *state)
{
    sm_sparse_join *join = state;
    join->verifiers = sm_take(plan, "threads", plan->threads, sizeof *join->verifiers);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        take_verifier(plan, join, thread, SM_SLOT(join->verifiers, thread));
}

static uint32_t *offset_of(const verifier *own, uint64_t number)
{
    return (uint32_t *)(own->block + own->block_bytes) - 1 - (number - own->held.first);
}

static held_row *held_at(const verifier *own, uint64_t number)
{
    return (held_row *)(own->block + *offset_of(own, number));
}

static void *values_of(held_row *held)
{
    return held->indices + sm_round_up(held->length, 2);
}

/* Holds as many of the rows as fit. */
static sm_status load_block(verifier *own, sm_range rows)
{
    const sm_rows *all = own->scan.rows;
    size_t used = 0;
    own->held = (sm_range){rows.first, rows.first};
    sm_scan_start(&own->scan, rows);
    while (own->held.end < rows.end) {
        sm_batch batch;
        SM_TRY(sm_scan_next(&own->scan, &batch));
        for (size_t index = 0; index < batch.count; index++, own->held.end++) {
            sm_row row = sm_batch_row(all, &batch, index);
            assert(row.indices);
            size_t bytes = held_bytes(all, row.length);
            if (used + bytes + 4 * (own->held.end - rows.first + 1) > own->block_bytes)
                return SM_OK;
            *offset_of(own, own->held.end) = (uint32_t)used;
            held_row *held = held_at(own, own->held.end);
            *held = (held_row){.length = row.length};
            memcpy(held->indices, row.indices, row.length * sizeof *row.indices);
            memcpy(values_of(held), row.values, row.length * batch.stride);
            used += bytes;
        }
    }
    return SM_OK;
}

static void chain_entries(verifier *own, sm_row row, double scale)
{
    sm_metric metric = own->join->task.metric;
    sm_dtype dtype = own->scan.rows->dtype;
    for (uint32_t entry = 0; entry < row.length; entry++) {
        uint32_t *cell = &own->cells[sm_column_cell(row.indices[entry], own->cell_bits)];
        double value = sm_weigh(metric, sm_sparse_value(dtype, row, entry), scale);
        own->chains[entry + 1] = (chained){row.indices[entry], *cell, value};
        *cell = entry + 1;
        uint32_t bit = sm_column_cell(row.indices[entry], own->presence_bits);
        own->present[bit / 64] |= 1ULL << bit % 64;
    }
}

static void unchain_entries(verifier *own, sm_row row)
{
    for (uint32_t entry = 0; entry < row.length; entry++) {
        own->cells[sm_column_cell(row.indices[entry], own->cell_bits)] = 0;
        own->present[sm_column_cell(row.indices[entry], own->presence_bits) / 64] = 0;
    }
}

/* Lists the entries that the chained row is likely to have too, without a branch. */
__attribute__((always_inline)) static inline size_t list_matches(const verifier *own, sm_row row,
                                                                 bool hashed)
{
    const uint64_t *present = own->present;
    uint32_t *matches = own->matches;
    unsigned bits = own->presence_bits;
    size_t count = 0;
#pragma GCC unroll 4
    for (size_t entry = 0; entry < row.length; entry++) {
        uint32_t bit = hashed ? sm_column_cell(row.indices[entry], bits) : row.indices[entry];
        matches[count] = (uint32_t)entry;
        count += present[bit / 64] >> bit % 64 & 1;
    }
    return count;
}

/* With the chained row. */
static double dot(const verifier *own, sm_row row, double scale)
{
    sm_metric metric = own->join->task.metric;
    sm_dtype dtype = own->scan.rows->dtype;
    size_t count = own->scan.rows->columns >> own->presence_bits ? list_matches(own, row, true)
                                                                 : list_matches(own, row, false);
    double sums[SM_PARTIAL_SUMS] = {0};
    for (const uint32_t *entry = own->matches; entry < own->matches + count; entry++) {
        uint32_t column = row.indices[*entry];
        const chained *found = &own->chains[own->cells[sm_column_cell(column, own->cell_bits)]];
        while (found->column != column && found->next)
            found = &own->chains[found->next];
        if (found->column == column)
            sums[column % SM_PARTIAL_SUMS] +=
                found->value * sm_weigh(metric, sm_sparse_value(dtype, row, *entry), scale);
    }
    return sm_fold(sums);
}

/* Fetches the offset, the head and the whole of a row b, each for a nearer pair. */
__attribute__((always_inline)) static inline void prefetch(const verifier *own,
                                                           const sm_candidate *next)
{
    __builtin_prefetch(offset_of(own, next[OFFSETS_AHEAD].b));
    __builtin_prefetch(held_at(own, next[HEADS_AHEAD].b));
    __builtin_prefetch((const char *)held_at(own, next[HEADS_AHEAD].b) + SM_CACHE_LINE);
    const held_row *held = held_at(own, next[ROWS_AHEAD].b);
    size_t bytes = sm_min(held->length * 8 + SM_CACHE_LINE + sizeof *held, SM_BLOCK_BYTES);
    for (size_t at = 2 * SM_CACHE_LINE; at < bytes; at += SM_CACHE_LINE)
        __builtin_prefetch((const char *)held + at);
}

/* Verifies the leading pairs that have this row as their a, and gives the next. */
static const sm_candidate *verify_row(verifier *own, sm_row row, const sm_candidate *next,
                                      const sm_candidate *end)
{
    const sm_join_task *task = &own->join->task;
    sm_dtype dtype = own->scan.rows->dtype;
    sm_norm norm = sm_sparse_norm(task->metric, dtype, row);
    chain_entries(own, row, norm.scale);
    for (uint32_t a = next->a; next < end && next->a == a; next++) {
        if (end - next > OFFSETS_AHEAD)
            prefetch(own, next);
        held_row *held = held_at(own, next->b);
        sm_row other = {values_of(held), held->indices, (uint32_t)held->length};
        if (held->norm.scale == 0)
            held->norm = sm_sparse_norm(task->metric, dtype, other);
        double similarity = sm_ratio(task->metric, dot(own, other, held->norm.scale), norm.square,
                                     held->norm.square);
        if (similarity >= task->least)
            sm_add_edge(&own->sink, a, next->b, similarity);
    }
    unchain_entries(own, row);
    return next;
}

/* The end of the pairs whose rows a are near enough to each other to be read in one scan. */
static const sm_candidate *stretch_end(const verifier *own, const sm_candidate *next,
                                       const sm_candidate *end)
{
    uint64_t gap = SKIPPED_BYTES / sm_row_bytes(own->scan.rows) + 1;
    do
        next++;
    while (next < end && next->a - next[-1].a <= gap);
    return next;
}

static sm_status verify_stretch(verifier *own, const sm_candidate *next, const sm_candidate *end)
{
    sm_scan_start(&own->scan, (sm_range){next->a, end[-1].a + 1ULL});
    while (next < end) {
        sm_batch batch;
        SM_TRY(sm_scan_next(&own->scan, &batch));
        const sm_candidate *first = next;
        while (next < end && next->a < batch.first + batch.count)
            next = verify_row(own, sm_batch_row(own->scan.rows, &batch, next->a - batch.first),
                              next, end);
        SM_TRY(sm_progress(own->join->task.job, own->thread, (uint64_t)(next - first)));
    }
    return SM_OK;
}

static sm_status verify_pairs(verifier *own, size_t count)
{
    sm_radix_sort((sm_sorter_shape){sizeof(sm_candidate), 1}, own->pairs, own->pairs + count,
                  (uint32_t)count);
    for (const sm_candidate *next = own->pairs, *end = NULL; next < own->pairs + count;
         next = end) {
        end = stretch_end(own, next, own->pairs + count);
        SM_TRY(verify_stretch(own, next, end));
    }
    return SM_OK;
}

static sm_status verify_block(verifier *own)
{
    const sm_edges *edges = own->join->task.edges;
    sm_reader_start(&own->candidates, (sm_array){edges->candidate_file, 0}, sizeof(sm_candidate), 0,
                    edges->candidates);
    sm_range held = own->held;
    size_t count = 0;
    for (size_t taken = 1; taken > 0;) {
        const void *records = NULL;
        SM_TRY(sm_reader_take(&own->candidates, own->pair_capacity - count, &records, &taken));
        const sm_candidate *read = records;
        for (size_t index = 0; index < taken; index++) {
            own->pairs[count] = read[index];
            count += read[index].b - held.first < held.end - held.first;
        }
        if (count == own->pair_capacity || taken == 0) {
            SM_TRY(verify_pairs(own, count));
            count = 0;
        }
    }
    return SM_OK;
}

static sm_status verify_share(void *state, unsigned thread)
{
    const sm_sparse_join *join = state;
    verifier *own = &join->verifiers[thread];
    memset(own->cells, 0, sizeof *own->cells << own->cell_bits);
    memset(own->present, 0, bitmap_bytes(own));
    own->chains[0] = (chained){.column = UINT32_MAX};
    sm_range rows =
        sm_share((sm_range){0, own->scan.rows->count}, thread, sm_threads(join->task.job));
    for (; rows.first < rows.end; rows.first = own->held.end) {
        SM_TRY(load_block(own, rows));
        SM_TRY(verify_block(own));
    }
    return sm_flush_edges(&own->sink);
}

static sm_status run(sm_job *job, void *state)
{
    sm_sparse_join *join = state;
    sm_pass_begin(job, "verify", 0, join->task.edges->candidates);
    if (join->task.edges->candidates > 0)
        SM_TRY(sm_parallel(job, verify_share, join));
    sm_pass_end(job);
    return SM_OK;
}

sm_phase sm_verify_phase(sm_sparse_join *join)
{
    return (sm_phase){
        .name = "verify", .lay_out = lay_out, .run = run, .state = join, .threads = SM_ALL_THREADS};
}
