/* Turns an array in Fortran's order into rows, as many at a time as memory holds. */
#include "engine/import/matrices.h"

#include "engine/arithmetic.h"

enum {
    /* Longer runs of a column read no faster, and fall out of the cache. */
    EFFICIENT_RUN_BYTES = 16 * 1024
};

typedef struct transposing {
    const sm_dense_header *header;
    const sm_shard *shard;
    sm_array to;
    size_t tile_rows;
    unsigned char *tile;
    sm_window window;
} transposing;

static void lay_out(sm_plan *plan, void *state)
{
    transposing *work = state;
    const sm_rows *rows = &work->shard->rows;
    size_t size = sm_dtype_bytes(rows->dtype);
    work->tile_rows = sm_clamp(plan->room / sm_row_bytes(rows), 1,
                               sm_min(rows->count, EFFICIENT_RUN_BYTES / size));
    work->tile = sm_take(plan, "rows", work->tile_rows, sm_row_bytes(rows));
    sm_take_window(plan, 0, &work->window, work->tile_rows * size);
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

static inline void scatter(unsigned char *to, size_t stride, const unsigned char *from,
                           size_t count, size_t size)
{
    for (size_t index = 0; index < count; index++)
        memcpy(to + index * stride, from + index * size, size);
}

static sm_status fill_tile(transposing *work, uint64_t first, size_t count)
{
    const sm_rows *rows = &work->shard->rows;
    size_t size = sm_dtype_bytes(rows->dtype);
    for (uint64_t column = 0; column < rows->columns; column++) {
        const void *run = NULL;
        SM_TRY(sm_window_fetch(&work->window, work->shard->part.values,
                               (column * rows->count + first) * size, count * size, &run));
        unsigned char *to = work->tile + flattened_column(work->header, column) * size;
        /* With a constant size, a number moves in one instruction. */
        if (size == sizeof(float))
            scatter(to, sm_row_bytes(rows), run, count, sizeof(float));
        else if (size == sizeof(double))
            scatter(to, sm_row_bytes(rows), run, count, sizeof(double));
        else
            scatter(to, sm_row_bytes(rows), run, count, size);
    }
    return SM_OK;
}

static sm_status transpose(sm_job *job, void *state)
{
    transposing *work = state;
    const sm_rows *rows = &work->shard->rows;
    SM_TRY(sm_scratch_file(job, &work->to.file));
    for (uint64_t first = 0; first < rows->count; first += work->tile_rows) {
        size_t count = sm_min(rows->count - first, work->tile_rows);
        SM_TRY(fill_tile(work, first, count));
        SM_TRY(sm_channel_write(sm_thread_channel(job, 0), work->to, first * sm_row_bytes(rows),
                                work->tile, count * sm_row_bytes(rows)));
        SM_TRY(sm_progress(job, 0, 0));
    }
    return SM_OK;
}

sm_status sm_transpose_shard(sm_job *job, const sm_dense_header *header, sm_shard *shard)
{
    transposing work = {.header = header, .shard = shard};
    sm_phase phase = {.name = "transpose", lay_out, transpose, &work};
    if (job->settings.dry_run)
        return sm_require(job, sm_phase_floor(job, &phase));
    SM_TRY(sm_phase_run(job, &phase));
    SM_TRY(sm_release_rows(job, &shard->rows));
    sm_place_dense(&shard->rows, &shard->part, work.to);
    return SM_OK;
}
