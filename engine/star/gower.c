/* Gower's similarity is 1 less the mean distance over the columns that both rows have. Numbers are
 * |a - b| / range apart, and categories 0 or 1. Both are min(|a - b| * scale, 1), summed in column
 * order. A thread holds a block of tiles, with rows across the lanes, and streams the later rows
 * past it. Ranks own tiles cyclically. */
#include "engine/star/metrics.h"

#include "engine/kernels/kernel.h"
#include "engine/star/subset.h"

#include <float.h>
#include <math.h>

enum {
    LANES = SM_GOWER_ROWS,
    BLOCK_BYTES = 256 * 1024 /* stays in a core's cache */
};

#define SHARE_CELLS 0x1p36

static void expand_row(const sm_job *job, const sm_rows *rows, sm_row row, double *cells)
{
    job->kernel->to_doubles(row.values, rows->dtype, row.length, cells);
    if (!row.indices)
        return;
    uint32_t entry = row.length;
    for (uint32_t column = rows->columns; column-- > 0;)
        cells[column] = entry && row.indices[entry - 1] == column ? cells[--entry] : 0;
}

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
        expand_row(job, &data->rows, row, cells);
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
    SM_TRY(sm_channel_write(sm_thread_channel(job, 0), sm_star_array(ranger->star, SM_SCALES), 0,
                            cells, columns * sizeof *cells));
    return sm_progress(job, 0, data->rows.count);
}

sm_status sm_measure_columns(sm_star_job *star)
{
    ranger ranger = {.star = star};
    sm_phase phase = {
        .name = "ranges", .lay_out = lay_out_ranges, .run = measure_ranges, .state = &ranger};
    return sm_star_step(star, phase, star->rows);
}

/* One column of a tile. */
typedef struct lanes {
    _Alignas(SM_CACHE_LINE) double of[LANES];
} lanes;

typedef struct gower_thread {
    _Alignas(SM_CACHE_LINE) sm_picker rows;
    sm_edge_sink sink;
    double *cells;
    lanes *tiles;
} gower_thread;

typedef struct gower {
    sm_star_job *star;
    const sm_rows *rows;
    double cutoff;
    double *scales;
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
    size_t tile_bytes = sm_max(columns, 1) * sizeof(lanes);
    gower->block_tiles = sm_clamp(sm_min(plan->room / plan->threads, BLOCK_BYTES) / tile_bytes, 1,
                                  gower->own_tiles / plan->threads / 8);
    gower->scales = sm_take(plan, "columns", columns, sizeof *gower->scales);
    sm_take_window(plan, 0, &gower->window, SM_BLOCK_BYTES);
    gower->threads = sm_take(plan, "threads", plan->threads, sizeof *gower->threads);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        gower_thread *own = SM_SLOT(gower->threads, thread);
        sm_take_picker(plan, thread, &own->rows, gower->rows, sm_stream_bytes(plan));
        sm_take_edge_sink(plan, thread, &own->sink, &gower->star->edges);
        own->cells = sm_take(plan, "columns", columns, sizeof *own->cells);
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

static sm_status load_row(const gower *gower, gower_thread *own, uint64_t number)
{
    sm_row row;
    SM_TRY(sm_pick(&own->rows, number, &row));
    expand_row(gower->star->job, gower->rows, row, own->cells);
    return SM_OK;
}

/* Lanes past the last row repeat it. */
static sm_status load_tile(const gower *gower, gower_thread *own, uint64_t first, lanes *tile)
{
    for (uint32_t lane = 0; lane < LANES; lane++) {
        SM_TRY(load_row(gower, own, sm_min(first + lane, gower->rows->count - 1)));
        for (uint32_t column = 0; column < gower->rows->columns; column++)
            tile[column].of[lane] = own->cells[column];
    }
    return SM_OK;
}

/* Sums only grow, and no pair shares more than all columns, so most tiles are given up early. */
static void compare(const gower *gower, gower_thread *own, const lanes *tile, uint64_t first,
                    uint64_t row)
{
    const uint32_t columns = gower->rows->columns;
    const double limit = (1 - gower->cutoff + SM_THRESHOLD_SLACK) * columns;
    lanes similarities; /* NaN where no column is shared */
    if (!gower->star->job->kernel->gower(tile->of, own->cells, gower->scales, columns, limit,
                                         similarities.of))
        return;
    for (uint32_t lane = 0; lane < LANES && first + lane < row; lane++)
        if (similarities.of[lane] >= gower->cutoff)
            sm_add_edge(&own->sink, (uint32_t)(first + lane), (uint32_t)row, similarities.of[lane]);
}

static sm_status search_block(const gower *gower, unsigned thread, sm_range block)
{
    gower_thread *own = &gower->threads[thread];
    const uint32_t columns = gower->rows->columns;
    for (uint64_t tile = block.first; tile < block.end; tile++)
        SM_TRY(load_tile(gower, own, first_row(gower, tile),
                         own->tiles + (tile - block.first) * columns));
    for (uint64_t row = first_row(gower, block.first) + 1; row < gower->rows->count; row++) {
        SM_TRY(load_row(gower, own, row));
        uint64_t tile = block.first;
        for (; tile < block.end && first_row(gower, tile) < row; tile++)
            compare(gower, own, own->tiles + (tile - block.first) * columns, first_row(gower, tile),
                    row);
        if (row % 256 == 0)
            SM_TRY(sm_progress(gower->star->job, thread, (tile - block.first) * LANES * 256));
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
                          gower->rows->columns * sizeof *gower->scales));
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
