/* Turns an array in Fortran's order into rows, a tile of them at a time on each thread. */
#include "engine/import/matrices.h"

#include "engine/arithmetic.h"

enum {
    /* A tile stays in the cache, unless its runs of a column would be too short to read. */
    EFFICIENT_TILE_BYTES = 1024 * 1024,
    SHORTEST_RUN_BYTES = 8 * 1024,
    LONGEST_RUN_BYTES = 32 * 1024,
    BAND_COLUMNS =
        8 /* that go into a tile together, so that each line of it is fetched less often */
};

typedef struct worker {
    sm_window window;
    unsigned char *band;
    unsigned char *tile;
} worker;

typedef struct transposing {
    const sm_importer *importer;
    const sm_dense_header *header;
    const sm_shard *shard;
    bool whole;
    sm_writer to; /* gives the place; the tiles need no buffer */
    size_t tile_rows;
    size_t run_stride; /* in a band */
    worker *workers;
    _Atomic uint64_t next_row;
} transposing;

static void lay_out(sm_plan *plan, void *state)
{
    transposing *work = state;
    const sm_rows *rows = &work->shard->rows;
    size_t size = sm_dtype_bytes(rows->dtype);
    size_t efficient = sm_clamp(EFFICIENT_TILE_BYTES / sm_row_bytes(rows),
                                SHORTEST_RUN_BYTES / size, LONGEST_RUN_BYTES / size);
    work->tile_rows = sm_clamp(plan->room / plan->threads / sm_row_bytes(rows), 1,
                               sm_min(rows->count, efficient));
    /* Runs that lay a power of two apart would push each other out of the cache. */
    work->run_stride = work->tile_rows * size + SM_CACHE_LINE;
    work->workers = sm_take(plan, "rows", plan->threads, sizeof(worker));
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        worker *own = SM_SLOT(work->workers, thread);
        sm_take_window(plan, thread, &own->window, work->tile_rows * size);
        own->band = sm_take(plan, "rows", BAND_COLUMNS, work->run_stride);
        own->tile = sm_take(plan, "rows", work->tile_rows, sm_row_bytes(rows));
    }
}

/* The stored columns count through the dimensions in the opposite order to a flattened row. */
static size_t flattened_column(const sm_dense_header *header, uint64_t stored)
{
    size_t column = 0;
    for (unsigned dimension = 1; dimension < header->dimensions; dimension++) {
        column = column * header->shape[dimension] + stored % header->shape[dimension];
        stored /= header->shape[dimension];
    }
    return column;
}

typedef struct band {
    const unsigned char *runs[BAND_COLUMNS];
    size_t offsets[BAND_COLUMNS]; /* in a row */
} band;

/* With a constant size, a number moves in one instruction. */
__attribute__((always_inline)) static inline void scatter(band band, size_t size, size_t count,
                                                          unsigned char *row, size_t row_bytes)
{
    for (size_t at = 0; at < count * size; at += size, row += row_bytes)
#pragma GCC unroll 8
        for (size_t column = 0; column < BAND_COLUMNS; column++)
            memcpy(row + band.offsets[column], band.runs[column] + at, size);
}

/* A band that reaches past the last column repeats that. */
static sm_status read_band(const transposing *work, worker *own, sm_range tile, uint64_t first,
                           band *band)
{
    const sm_rows *rows = &work->shard->rows;
    size_t size = sm_dtype_bytes(rows->dtype);
    for (size_t index = 0; index < BAND_COLUMNS; index++) {
        uint64_t column = sm_min(first + index, rows->columns - 1);
        unsigned char *run = own->band + (column - first) * work->run_stride;
        band->runs[index] = run;
        band->offsets[index] = flattened_column(work->header, column) * size;
        if (column == first + index)
            SM_TRY(sm_window_copy(&own->window, work->shard->part.values,
                                  (column * rows->count + tile.first) * size, run,
                                  (tile.end - tile.first) * size));
    }
    return SM_OK;
}

static sm_status fill_tile(const transposing *work, worker *own, sm_range tile)
{
    const sm_rows *rows = &work->shard->rows;
    size_t size = sm_dtype_bytes(rows->dtype);
    size_t count = tile.end - tile.first;
    for (uint64_t first = 0; first < rows->columns; first += BAND_COLUMNS) {
        band band;
        SM_TRY(read_band(work, own, tile, first, &band));
        if (size == 1)
            scatter(band, 1, count, own->tile, sm_row_bytes(rows));
        else if (size == 2)
            scatter(band, 2, count, own->tile, sm_row_bytes(rows));
        else if (size == 4)
            scatter(band, 4, count, own->tile, sm_row_bytes(rows));
        else
            scatter(band, 8, count, own->tile, sm_row_bytes(rows));
    }
    return SM_OK;
}

static sm_status transpose_tiles(void *state, unsigned thread)
{
    transposing *work = state;
    sm_job *job = work->importer->job;
    const sm_rows *rows = &work->shard->rows;
    worker *own = &work->workers[thread];
    for (uint64_t first;
         (first = atomic_fetch_add(&work->next_row, work->tile_rows)) < rows->count;) {
        sm_range tile = {first, sm_min(first + work->tile_rows, rows->count)};
        SM_TRY(fill_tile(work, own, tile));
        SM_TRY(sm_channel_write(sm_thread_channel(job, thread), work->to.array,
                                first * sm_row_bytes(rows), own->tile,
                                (tile.end - first) * sm_row_bytes(rows)));
        SM_TRY(sm_progress(job, thread, 0));
    }
    return SM_OK;
}

static sm_status transpose(sm_job *job, void *state)
{
    transposing *work = state;
    SM_TRY(sm_start_dense(work->importer, work->whole, &work->to));
    return sm_parallel(job, transpose_tiles, work);
}

sm_status sm_transpose_shard(const sm_importer *importer, const sm_dense_header *header, bool whole,
                             sm_shard *shard)
{
    sm_job *job = importer->job;
    transposing work = {importer, header, shard, .whole = whole};
    sm_phase phase = {
        .name = "transpose", lay_out, transpose, &work, sm_is_small(importer) ? 1 : SM_ALL_THREADS};
    if (job->settings.dry_run)
        return sm_require(job, sm_phase_floor(job, &phase));
    SM_TRY(sm_phase_run(job, &phase));
    SM_TRY(sm_release_rows(job, &shard->rows));
    sm_place_dense(&shard->rows, &shard->part, work.to.array);
    return SM_OK;
}
