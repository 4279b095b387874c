/* All pairs of dense rows. A thread holds a block of rows as tiles, streams the later rows past it
 * as probes, and computes the similarity of the pairs that the filter cannot rule out. */
#include "engine/star/join_parts.h"

#include <stdatomic.h>

enum {
    COLUMN_STEP = 8, /* held rows are padded to this, so that loops over them are vectorized */
    MOST_PROBES = 240,
    SCORED_PROBES = 30, /* at a time; their scores stay in the fastest cache */
    MOST_BLOCK_ROWS = 8192,
    FEWEST_BYTE_COLUMNS = 17 /* with fewer, bytes save little and are too coarse */
};

#define SHARE_CELLS 0x1p41

/* Weighed rows that can have neighbors, as floats or, where the join is wide, as doubles. */
typedef struct held_rows {
    unsigned char *values;
    double *squares;
    uint32_t *numbers;
    size_t count;
} held_rows;

typedef struct worker {
    const struct dense_join *join;
    unsigned thread;
    sm_scan scan;
    sm_edge_sink sink;
    sm_frame frame;
    float *origin;
    float *units; /* a tile of rows of length 1 */
    uint32_t *staging;
    held_rows block;
    sm_tile *tiles;
    sm_scores *limits;
    uint32_t *tile_words;
    held_rows streamed;
    sm_probe *probes;
    uint32_t *probe_words;
    sm_scores *scores;
    uint64_t unreported_pairs;
} worker;

typedef struct dense_join {
    sm_join_task task;
    uint32_t columns;
    size_t stride; /* columns and padding */
    bool wide;
    sm_precision precision;
    size_t block_rows;
    size_t probe_rows;
    worker *workers;
    sm_range share;
    _Atomic uint64_t next_block;
} dense_join;

static size_t held_bytes(const dense_join *join)
{
    return join->stride * (join->wide ? sizeof(double) : sizeof(float));
}

static size_t words_in_tile(const dense_join *join)
{
    return (size_t)sm_depth(join->precision, join->columns) * SM_TILE_ROWS;
}

static void *held_row(const dense_join *join, const held_rows *held, size_t index)
{
    return held->values + index * held_bytes(join);
}

static held_rows take_rows(sm_plan *plan, const dense_join *join, size_t count)
{
    return (held_rows){
        .values = sm_take(plan, "rows", count, held_bytes(join)),
        .squares = sm_take(plan, "rows", count, sizeof(double)),
        .numbers = sm_take(plan, "rows", count, sizeof(uint32_t)),
    };
}

static void take_worker(sm_plan *plan, const dense_join *join, unsigned thread, worker *own)
{
    size_t tiles = sm_round_up(join->block_rows, SM_TILE_ROWS) / SM_TILE_ROWS;
    size_t probe_bytes = sm_probe_words(join->precision, join->columns) * 4;
    size_t unit_bytes = join->stride * sizeof(float);
    *own = (worker){.join = join, .thread = thread};
    sm_take_scan(plan, thread, &own->scan, &join->task.data->rows, sm_stream_bytes(plan));
    sm_take_edge_sink(plan, thread, &own->sink, join->task.edges);
    own->origin = sm_take(plan, "tiles", 1, unit_bytes);
    own->units = sm_take(plan, "tiles", sm_min(join->block_rows, SM_TILE_ROWS), unit_bytes);
    own->staging = sm_take(plan, "tiles", sm_staging_words(join->precision, join->columns), 4);
    own->block = take_rows(plan, join, join->block_rows);
    own->tiles = sm_take(plan, "tiles", tiles, sizeof *own->tiles);
    own->limits = sm_take(plan, "tiles", tiles, sizeof *own->limits);
    own->tile_words = sm_take(plan, "tiles", tiles, words_in_tile(join) * 4);
    own->streamed = take_rows(plan, join, join->probe_rows);
    own->probes = sm_take(plan, "probes", join->probe_rows, sizeof *own->probes);
    own->probe_words = sm_take(plan, "probes", join->probe_rows, probe_bytes);
    own->scores = sm_take(plan, "probes", SCORED_PROBES, sizeof *own->scores);
    own->frame = (sm_frame){.columns = join->columns, .origin = own->origin, .scale = 1};
}

static void lay_out(sm_plan *plan, void *state)
{
    dense_join *join = state;
    uint64_t count = join->task.data->rows.count;
    size_t rows = plan->room / plan->threads / held_bytes(join);
    join->block_rows = sm_clamp(rows, 1, sm_min(count, MOST_BLOCK_ROWS));
    join->probe_rows = sm_clamp(rows / 4, 1, sm_min(count, MOST_PROBES));
    join->workers = sm_take(plan, "threads", plan->threads, sizeof *join->workers);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        take_worker(plan, join, thread, SM_SLOT(join->workers, thread));
}

static void spread_row(const dense_join *join, sm_row row, void *to)
{
    const sm_kernel *kernel = join->task.job->kernel;
    sm_dtype dtype = join->task.data->rows.dtype;
    memset(to, 0, held_bytes(join));
    if (!row.indices && join->wide)
        kernel->to_doubles(row.values, dtype, row.length, to);
    else if (!row.indices)
        kernel->to_floats(row.values, dtype, row.length, to);
    else if (join->wide)
        for (uint32_t entry = 0; entry < row.length; entry++)
            ((double *)to)[row.indices[entry]] = ((const double *)row.values)[entry];
    else
        for (uint32_t entry = 0; entry < row.length; entry++)
            ((float *)to)[row.indices[entry]] = ((const float *)row.values)[entry];
}

static void hold_row(const dense_join *join, held_rows *held, uint64_t number, sm_row row)
{
    sm_metric metric = join->task.metric;
    void *values = held_row(join, held, held->count);
    spread_row(join, row, values);
    if (join->wide) {
        double scale = sm_row_scale(join->task.data->rows.dtype, row);
        for (double *value = values; value < (double *)values + join->columns; value++)
            *value = sm_weigh(metric, *value, scale);
    } else if (metric == SM_JACCARD) {
        for (float *value = values; value < (float *)values + join->columns; value++)
            *value = (float)sm_weigh(SM_JACCARD, *value, 1);
    }
    double square = join->task.job->kernel->dot(values, values, join->wide, join->columns);
    held->squares[held->count] = square;
    held->numbers[held->count] = (uint32_t)number;
    held->count += square > 0;
}

/* The result is within 2^-23 of the true unit row. */
static void make_unit(const dense_join *join, const held_rows *held, size_t index,
                      float *restrict unit)
{
    const double *doubles = held_row(join, held, index);
    const float *floats = held_row(join, held, index);
    double factor = 1 / sqrt(held->squares[index]);
    size_t stride = join->stride / COLUMN_STEP * COLUMN_STEP;
    if (join->wide)
        for (size_t column = 0; column < stride; column++)
            unit[column] = (float)(doubles[column] * factor);
    else
        for (size_t column = 0; column < stride; column++)
            unit[column] = (float)(floats[column] * factor);
}

/* The unit rows of neighbors are at most d = sqrt(2 - 2 least_cosine) apart, so their rounded
 * forms X and Y at most d + e + f, with the errors e and f. By convexity the square of that is at
 * most (d + 2e)^2 / 2 + (d + 2f)^2 / 2. Hence excess(X) + excess(Y) - 2 X.Y <= 0, where the excess
 * is the square less the row's own half of that sum. The score, the squares and the casts are off
 * by under 4 roundings of the squares and halves, and d is far above any underflow. */
static float excess(const dense_join *join, float square, float error)
{
    double rounding = 4 * (double)sm_filter_rounding(join->precision, join->columns);
    double farthest = sqrt(2 - 2 * join->task.least_cosine) + 2 * (error + 0x1p-23);
    return (float)(square * (1 - rounding) - farthest * farthest / 2 * (1 + rounding));
}

/* Any origin is right. One amid the rows keeps the filter sharp when they all point one way. */
static void choose_origin(worker *own, uint32_t count)
{
    const dense_join *join = own->join;
    memset(own->origin, 0, join->stride * sizeof *own->origin);
    for (size_t index = 0; index < count; index++)
        for (size_t column = 0; column < join->columns; column++)
            own->origin[column] += own->units[index * join->stride + column] / (float)count;
}

static void pack_tile(worker *own, size_t number)
{
    const dense_join *join = own->join;
    size_t first = number * SM_TILE_ROWS;
    uint32_t count = (uint32_t)sm_min(own->block.count - first, SM_TILE_ROWS);
    const void *units[SM_TILE_ROWS];
    for (size_t index = 0; index < count; index++) {
        make_unit(join, &own->block, first + index, own->units + index * join->stride);
        units[index] = own->units + index * join->stride;
    }
    if (number == 0)
        choose_origin(own, count);
    sm_tile *tile = &own->tiles[number];
    tile->words = own->tile_words + number * words_in_tile(join);
    join->task.job->kernel->pack(&own->frame, join->precision, units, count, tile, own->staging);
    for (size_t index = 0; index < SM_TILE_ROWS; index++)
        own->limits[number].of[index] =
            index < count ? -excess(join, tile->square[index], tile->error[index]) : 0;
}

static void encode_probe(worker *own, size_t index)
{
    const dense_join *join = own->join;
    sm_probe *probe = &own->probes[index];
    uint32_t *words = own->probe_words + index * sm_probe_words(join->precision, join->columns);
    make_unit(join, &own->streamed, index, own->units);
    join->task.job->kernel->encode(&own->frame, join->precision, own->units, words, probe);
    probe->gain *= -2;
    probe->bias = excess(join, probe->square, probe->error);
}

static void verify(worker *own, size_t in_block, size_t probe)
{
    const dense_join *join = own->join;
    uint32_t a = own->block.numbers[in_block];
    uint32_t b = own->streamed.numbers[probe];
    if (a >= b)
        return;
    double dot = join->task.job->kernel->dot(held_row(join, &own->block, in_block),
                                             held_row(join, &own->streamed, probe), join->wide,
                                             join->columns);
    double similarity = sm_ratio(join->task.metric, dot, own->block.squares[in_block],
                                 own->streamed.squares[probe]);
    if (similarity >= join->task.least)
        sm_add_edge(&own->sink, a, b, similarity);
}

static void probe_tile(worker *own, size_t number)
{
    const sm_kernel *kernel = own->join->task.job->kernel;
    const sm_tile *tile = &own->tiles[number];
    for (size_t first = 0; first < own->streamed.count; first += SCORED_PROBES) {
        size_t count = sm_min(own->streamed.count - first, SCORED_PROBES);
        uint64_t masks[SCORED_PROBES];
        kernel->score(tile, own->probes + first, count, own->scores);
        kernel->select(own->scores, count, tile->rows, &own->limits[number], masks);
        for (size_t probe = 0; probe < count; probe++)
            for (uint64_t mask = masks[probe]; mask; mask &= mask - 1)
                verify(own, number * SM_TILE_ROWS + (size_t)__builtin_ctzll(mask), first + probe);
    }
}

static void probe_block(worker *own)
{
    held_rows *streamed = &own->streamed;
    for (size_t index = 0; index < streamed->count; index++)
        encode_probe(own, index);
    for (size_t first = 0; first < own->block.count && streamed->count; first += SM_TILE_ROWS)
        if (own->block.numbers[first] < streamed->numbers[streamed->count - 1])
            probe_tile(own, first / SM_TILE_ROWS);
    streamed->count = 0;
}

static sm_status load_block(worker *own, sm_range block)
{
    const dense_join *join = own->join;
    own->block.count = 0;
    sm_scan_start(&own->scan, block);
    for (sm_batch batch; block.first < block.end; block.first += batch.count) {
        SM_TRY(sm_scan_next(&own->scan, &batch));
        for (size_t index = 0; index < batch.count; index++)
            hold_row(join, &own->block, batch.first + index,
                     sm_batch_row(own->scan.rows, &batch, index));
    }
    for (size_t first = 0; first < own->block.count; first += SM_TILE_ROWS)
        pack_tile(own, first / SM_TILE_ROWS);
    return SM_OK;
}

/* Progress counts a row for each half of the rows that it has met. */
static sm_status report_pairs(worker *own, uint64_t pairs)
{
    uint64_t half = own->scan.rows->count / 2 + 1;
    uint64_t done = own->unreported_pairs + pairs;
    own->unreported_pairs = done % half;
    return sm_progress(own->join->task.job, own->thread, done / half);
}

static sm_status join_block(worker *own, sm_range block)
{
    SM_TRY(load_block(own, block));
    sm_range later = {block.first + 1, own->scan.rows->count};
    sm_scan_start(&own->scan, later);
    for (sm_batch batch; later.first < later.end; later.first += batch.count) {
        SM_TRY(sm_scan_next(&own->scan, &batch));
        uint64_t pairs = 0;
        for (size_t index = 0; index < batch.count; index++) {
            hold_row(own->join, &own->streamed, batch.first + index,
                     sm_batch_row(own->scan.rows, &batch, index));
            if (own->streamed.count == own->join->probe_rows)
                probe_block(own);
            pairs += sm_min(batch.first + index, block.end) - block.first;
        }
        SM_TRY(report_pairs(own, pairs));
    }
    probe_block(own);
    return SM_OK;
}

static sm_status join_blocks(void *state, unsigned thread)
{
    dense_join *join = state;
    worker *own = &join->workers[thread];
    /* A few blocks for each thread, so that they finish together. */
    uint64_t even = (join->share.end - join->share.first) / (4ULL * sm_threads(join->task.job));
    uint64_t rows = sm_min(sm_round_up(even + 1, SM_TILE_ROWS), join->block_rows);
    for (uint64_t first; (first = atomic_fetch_add(&join->next_block, rows)) < join->share.end;)
        SM_TRY(join_block(own, (sm_range){first, sm_min(first + rows, join->share.end)}));
    return sm_flush_edges(&own->sink);
}

/* The rows before this one come first in part / parts of all pairs. */
static uint64_t share_start(uint64_t count, uint64_t part, uint64_t parts)
{
    return count - (uint64_t)((double)count * sqrt((double)(parts - part) / (double)parts));
}

static sm_status run(sm_job *job, void *state)
{
    dense_join *join = state;
    uint64_t count = join->task.data->rows.count;
    const sm_search_position *share = &join->task.edges->shares.position;
    uint64_t parts = share->count * (unsigned)job->ranks;
    uint64_t part = share->done * (unsigned)job->ranks + (unsigned)job->rank;
    sm_pass_begin(job, "join", (unsigned)share->done, count / parts);
    join->share = (sm_range){share_start(count, part, parts), share_start(count, part + 1, parts)};
    join->next_block = join->share.first;
    if (join->columns > 0)
        SM_TRY(sm_parallel(job, join_blocks, join));
    sm_pass_end(job);
    return SM_OK;
}

static sm_phase dense_phase(dense_join *join, const sm_join_task *task)
{
    const sm_rows *rows = &task->data->rows;
    bool bytes = rows->columns >= FEWEST_BYTE_COLUMNS && rows->columns <= SM_MOST_BYTE_COLUMNS;
    *join = (dense_join){
        .task = *task,
        .columns = rows->columns,
        .stride = sm_round_up(sm_max(rows->columns, 1), COLUMN_STEP),
        .wide = rows->dtype != SM_FLOAT32 && sm_dtype_bytes(rows->dtype) > 2,
        .precision = bytes ? SM_BYTES : SM_FLOATS,
    };
    return (sm_phase){
        .name = "join", .lay_out = lay_out, .run = run, .state = join, .threads = SM_ALL_THREADS};
}

size_t sm_dense_join_floor(const sm_join_task *task)
{
    dense_join join;
    sm_phase phase = dense_phase(&join, task);
    return sm_phase_floor(task->job, &phase);
}

void sm_dense_join_describe(const sm_join_task *task)
{
    dense_join join;
    sm_phase phase = dense_phase(&join, task);
    sm_phase_describe(task->job, &phase, NULL, 0);
}

static sm_status join_share(void *state)
{
    const sm_join_task *task = state;
    dense_join join;
    sm_phase phase = dense_phase(&join, task);
    return sm_phase_run(task->job, &phase);
}

sm_status sm_dense_join(sm_join_task *task)
{
    double wanted = sm_shares_of_all_pairs(task->job, &task->data->rows, SHARE_CELLS);
    return sm_search_shares(task->job, &task->edges->shares, wanted, join_share, task);
}
