/* Gower's similarity is 1 less the mean distance over the columns that both rows have. Numbers are
 * |a - b| / range apart, and categories 0 or 1. Both are min(|a - b| * scale, 1), summed in column
 * order. A thread holds a block of rows as tiles of floats, streams the later rows past it, and
 * computes the similarity of the pairs that the floats cannot rule out. Ranks own tiles in turn. */
#include "engine/star/metrics.h"

#include "engine/kernels/kernel.h"
#include "engine/star/subset.h"

#include <float.h>
#include <math.h>

enum {
    LANES = SM_GOWER_ROWS,
    BLOCK_BYTES = 256 * 1024 /* stays in a core's cache */
};

#define SHARE_CELLS 0x1p37

typedef struct ranger {
    const sm_star_job *star;
    sm_picker rows;
    double *cells;
    double *lowest;
    double *highest;
} ranger;

static void lay_out_ranges(sm_plan *plan, void *state)
{
    ranger *ranger = state;
    const sm_rows *rows = &ranger->star->data->rows;
    sm_take_picker(plan, 0, &ranger->rows, rows, sm_stream_bytes(plan));
    ranger->cells = sm_take(plan, "columns", rows->columns, sizeof(double));
    ranger->lowest = sm_take(plan, "columns", rows->columns, sizeof(double));
    ranger->highest = sm_take(plan, "columns", rows->columns, sizeof(double));
}

static sm_status measure_ranges(sm_job *job, void *state)
{
    ranger *ranger = state;
    const sm_data *data = ranger->star->data;
    const uint32_t columns = data->rows.columns;
    double *cells = ranger->cells;
    for (uint32_t column = 0; column < columns; column++) {
        ranger->lowest[column] = INFINITY;
        ranger->highest[column] = -INFINITY;
    }
    sm_picker_start(&ranger->rows, data->rows.count);
    for (uint64_t number = 0; number < data->rows.count; number++) {
        sm_row row;
        SM_TRY(sm_pick(&ranger->rows, number, &row));
        sm_densify(job->kernel, row, data->rows.dtype, columns, cells);
        for (uint32_t column = 0; column < columns; column++) {
            ranger->lowest[column] = fmin(ranger->lowest[column], cells[column]);
            ranger->highest[column] = fmax(ranger->highest[column], cells[column]);
        }
    }
    for (uint32_t column = 0; column < columns; column++) {
        double range = ranger->highest[column] - ranger->lowest[column];
        bool category = data->categorical && data->categorical[column];
        cells[column] = category || range < DBL_MIN ? DBL_MAX : 1 / range;
    }
    const sm_array file = sm_star_array(ranger->star, SM_SCALES);
    const size_t bytes = columns * sizeof *cells;
    SM_TRY(sm_channel_write(sm_thread_channel(job, 0), file, 0, cells, bytes));
    SM_TRY(sm_channel_write(sm_thread_channel(job, 0), file, bytes, ranger->lowest, bytes));
    return sm_progress(job, 0, data->rows.count);
}

sm_status sm_measure_columns(sm_star_job *star)
{
    ranger ranger = {.star = star};
    sm_phase phase = {
        .name = "ranges", .lay_out = lay_out_ranges, .run = measure_ranges, .state = &ranger};
    return sm_star_step(star, phase, star->rows);
}

typedef struct gower_thread {
    _Alignas(SM_CACHE_LINE) sm_picker rows;
    sm_edge_sink sink;
    double *cells; /* of the streamed row */
    float *rounded;
    double *held; /* the rows of the tiles */
    sm_gower_column *tiles;
    uint32_t *near;
} gower_thread;

typedef struct gower {
    sm_star_job *star;
    const sm_rows *rows;
    double cutoff;
    double *scales; /* as in SM_SCALES */
    sm_window window;
    uint64_t own_tiles;
    uint64_t block_tiles;
    _Atomic uint64_t next; /* among this rank's tiles */
    gower_thread *threads;
} gower;

static void lay_out_search(sm_plan *plan, void *state)
{
    gower *gower = state;
    const uint32_t columns = gower->rows->columns;
    size_t tile_bytes = sm_max(columns, 1) * sizeof(sm_gower_column);
    gower->block_tiles = sm_clamp(sm_min(plan->room / plan->threads, BLOCK_BYTES) / tile_bytes, 1,
                                  gower->own_tiles / plan->threads / 8);
    gower->scales = sm_take(plan, "columns", columns, 2 * sizeof *gower->scales);
    sm_take_window(plan, 0, &gower->window, SM_BLOCK_BYTES);
    gower->threads = sm_take(plan, "threads", plan->threads, sizeof *gower->threads);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        gower_thread *own = SM_SLOT(gower->threads, thread);
        sm_take_picker(plan, thread, &own->rows, gower->rows, sm_stream_bytes(plan));
        sm_take_edge_sink(plan, thread, &own->sink, &gower->star->edges);
        own->cells = sm_take(plan, "columns", columns, sizeof *own->cells);
        own->rounded = sm_take(plan, "columns", columns, sizeof *own->rounded);
        own->held = sm_take(plan, "rows", gower->block_tiles * LANES * columns, sizeof *own->held);
        own->near = sm_take(plan, "tiles", gower->block_tiles, sizeof *own->near);
        own->tiles = sm_take(plan, "tiles", gower->block_tiles, tile_bytes);
    }
}

static uint64_t first_row(const gower *gower, uint64_t own_tile)
{
    const sm_job *job = gower->star->job;
    const sm_search_position *share = &gower->star->edges.shares.position;
    uint64_t in_share = own_tile * (unsigned)job->ranks + (unsigned)job->rank;
    return (in_share * share->count + share->done) * LANES;
}

/* A number becomes its place in the column's range, and a code a whole number by a hash. Codes that
 * are large enough for that are equal or at least DBL_MIN apart, and so count 0 or 1. */
static float round_cell(double cell, double scale, double lowest)
{
    if (scale < DBL_MAX || isnan(cell))
        return (float)((cell - lowest) * scale);
    uint64_t bits = 0;
    memcpy(&bits, &cell, sizeof bits);
    return fabs(cell) < 2 * DBL_MIN / DBL_EPSILON ? 0 : (float)(sm_mix(bits) >> 40);
}

static sm_status load_row(const gower *gower, gower_thread *own, uint64_t number, double *cells)
{
    const uint32_t columns = gower->rows->columns;
    sm_row row;
    SM_TRY(sm_pick(&own->rows, number, &row));
    sm_densify(gower->star->job->kernel, row, gower->rows->dtype, columns, cells);
    for (size_t column = 0; column < columns; column++)
        own->rounded[column] =
            round_cell(cells[column], gower->scales[column], gower->scales[columns + column]);
    return SM_OK;
}

/* Lanes past the last row repeat it. */
static sm_status load_tile(const gower *gower, gower_thread *own, uint64_t first, size_t tile)
{
    const size_t columns = gower->rows->columns;
    for (size_t lane = 0; lane < LANES; lane++) {
        SM_TRY(load_row(gower, own, sm_min(first + lane, gower->rows->count - 1),
                        own->held + (tile * LANES + lane) * columns));
        for (size_t column = 0; column < columns; column++) {
            bool missing = isnan(own->rounded[column]);
            own->tiles[tile * columns + column].cells[lane] = missing ? 0 : own->rounded[column];
            own->tiles[tile * columns + column].caps[lane] = missing ? 0 : 1;
        }
    }
    return SM_OK;
}

/* NaN if no column is shared. */
static double similarity_of(const gower *gower, const double *a, const double *b)
{
    double sum = 0;
    uint32_t shared = 0;
    for (uint32_t column = 0; column < gower->rows->columns; column++) {
        double distance = fabs(a[column] - b[column]) * gower->scales[column];
        if (isnan(distance))
            continue;
        sum += distance < 1 ? distance : 1;
        shared++;
    }
    return 1 - sum / shared;
}

/* No pair shares more than all columns. Floats raise a distance by under 2^-23, and a sum by a
 * factor of 1 + 2^-24 for each term. */
static float filter_limit(const gower *gower)
{
    const double columns = gower->rows->columns;
    return (float)((1 - gower->cutoff + 0x1p-22) * columns * (1 + (columns + 1) * 0x1p-23));
}

static void compare(const gower *gower, gower_thread *own, sm_range block, uint64_t row)
{
    const uint32_t columns = gower->rows->columns;
    const size_t tiles = block.end - block.first;
    gower->star->job->kernel->gower(own->tiles, tiles, own->rounded, columns, filter_limit(gower),
                                    own->near);
    for (size_t tile = 0; tile < tiles; tile++)
        for (uint32_t near = own->near[tile]; near; near &= near - 1) {
            size_t lane = (size_t)__builtin_ctz(near);
            uint64_t held = first_row(gower, block.first + tile) + lane;
            double similarity =
                similarity_of(gower, own->held + (tile * LANES + lane) * columns, own->cells);
            if (held < row && similarity >= gower->cutoff)
                sm_add_edge(&own->sink, (uint32_t)held, (uint32_t)row, similarity);
        }
}

static sm_status search_block(const gower *gower, unsigned thread, sm_range block)
{
    gower_thread *own = &gower->threads[thread];
    for (uint64_t tile = block.first; tile < block.end; tile++)
        SM_TRY(load_tile(gower, own, first_row(gower, tile), tile - block.first));
    sm_range earlier = {block.first, block.first};
    for (uint64_t row = first_row(gower, block.first) + 1; row < gower->rows->count; row++) {
        SM_TRY(load_row(gower, own, row, own->cells));
        earlier.end += earlier.end < block.end && first_row(gower, earlier.end) < row;
        compare(gower, own, earlier, row);
        if (row % 256 == 0)
            SM_TRY(
                sm_progress(gower->star->job, thread, (earlier.end - block.first) * LANES * 256));
    }
    return SM_OK;
}

static sm_status search_blocks(void *state, unsigned thread)
{
    gower *gower = state;
    sm_picker_start(&gower->threads[thread].rows, gower->rows->count);
    for (;;) {
        uint64_t first = atomic_fetch_add(&gower->next, gower->block_tiles);
        if (first >= gower->own_tiles)
            return sm_flush_edges(&gower->threads[thread].sink);
        sm_range block = {first, sm_min(first + gower->block_tiles, gower->own_tiles)};
        SM_TRY(search_block(gower, thread, block));
    }
}

static sm_status search(sm_job *job, void *state)
{
    gower *gower = state;
    SM_TRY(sm_window_copy(&gower->window, sm_star_array(gower->star, SM_SCALES), 0, gower->scales,
                          2 * sizeof *gower->scales * gower->rows->columns));
    return sm_parallel(job, search_blocks, gower);
}

static sm_status search_share(void *state)
{
    gower *gower = state;
    sm_star_job *star = gower->star;
    const sm_search_position *share = &star->edges.shares.position;
    const uint64_t count = gower->rows->count;
    const uint64_t shares = sm_max(share->count, 1);
    const uint64_t tiles = (count + LANES - 1) / LANES;
    gower->own_tiles = sm_owned(star->job, (tiles + shares - 1 - share->done) / shares);
    gower->next = 0;
    sm_phase phase = {.name = "similarities",
                      .lay_out = lay_out_search,
                      .run = search,
                      .state = gower,
                      .threads = SM_ALL_THREADS};
    return sm_star_step(star, phase, sm_owned(star->job, count * (count - 1) / 2 / shares));
}

sm_status sm_search_gower(sm_star_job *star, const sm_data *data, double cutoff)
{
    gower gower = {.star = star, .rows = &data->rows, .cutoff = cutoff};
    if (star->mode != SM_WORK)
        return search_share(&gower);
    double wanted = sm_shares_of_all_pairs(star->job, gower.rows, SHARE_CELLS);
    return sm_search_shares(star->job, &star->edges.shares, wanted, search_share, &gower);
}
