#include "engine/import/store.h"

#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"

enum {
    CHUNK = 256 /* values that are converted at once */
};

sm_dtype sm_float_holding(sm_dtype dtype)
{
    return dtype == SM_FLOAT32 || sm_dtype_bytes(dtype) <= 2 ? SM_FLOAT32 : SM_FLOAT64;
}

void sm_place_dense(sm_rows *rows, sm_part *part, sm_array values)
{
    *part = (sm_part){.values = values, .rows = rows->count};
    rows->parts = part;
    rows->part_count = 1;
    rows->starts = rows->indices = rows->values = (sm_array){NULL, 0};
}

size_t sm_extent_count(const sm_rows *rows)
{
    return sm_is_sparse(rows) ? 3 : rows->part_count;
}

sm_extent sm_extent_of(const sm_rows *rows, size_t index)
{
    if (!sm_is_sparse(rows)) {
        const sm_part *part = &rows->parts[index];
        uint64_t bytes = part->rows * sm_row_bytes(rows);
        return (sm_extent){part->values, bytes - sm_min(rows->row_gap, bytes)};
    }
    sm_extent extents[] = {
        {rows->starts, (rows->count + 1) * sizeof(uint64_t)},
        {rows->indices, rows->entries * sizeof(uint32_t)},
        {rows->values, rows->entries * sm_dtype_bytes(rows->dtype)},
    };
    return extents[index];
}

void sm_imagine_rows(sm_job *job, sm_rows *rows, sm_part *part, bool sparse)
{
    static const sm_file unmade = {.backend = &sm_memory_backend, .name = SM_SCRATCH_NAME};
    sm_array array = {&unmade, 0};
    rows->row_gap = 0;
    if (sparse) {
        rows->starts = rows->indices = rows->values = array;
        rows->part_count = 0;
        uint64_t mean = rows->entries / sm_max(rows->count, 1) + 1;
        rows->longest_row = (uint32_t)sm_min(sm_max(rows->longest_row, mean), rows->columns);
    } else {
        sm_place_dense(rows, part, array);
    }
    for (size_t index = 0; index < sm_extent_count(rows); index++)
        job->usage.scratch_bytes += sm_extent_of(rows, index).bytes;
}

typedef struct appending {
    sm_rows *to;
    sm_part *part;
    const sm_rows *from;
    uint32_t shift;
    sm_scan scan;
    sm_sparse_builder sparse;
    sm_writer dense;
} appending;

static void lay_out_appending(sm_plan *plan, void *state)
{
    appending *work = state;
    sm_take_scan(plan, 0, &work->scan, work->from, sm_stream_bytes(plan));
    if (sm_is_sparse(work->to))
        sm_take_sparse_builder(plan, &work->sparse);
    else
        sm_take_writer(plan, 0, &work->dense, sm_stream_bytes(plan));
}

static void write_floats(sm_writer *writer, sm_dtype dtype, const double *values, size_t count)
{
    if (dtype == SM_FLOAT64) {
        sm_write(writer, values, count * sizeof *values);
        return;
    }
    float narrow[CHUNK];
    for (size_t index = 0; index < count; index++)
        narrow[index] = (float)values[index];
    sm_write(writer, narrow, count * sizeof *narrow);
}

static void write_zeros(sm_writer *writer, sm_dtype dtype, size_t count)
{
    static const double zeros[CHUNK];
    for (size_t bytes = count * sm_dtype_bytes(dtype), piece = 0; bytes > 0; bytes -= piece) {
        piece = sm_min(bytes, sizeof zeros);
        sm_write(writer, zeros, piece);
    }
}

/* Takes `count` values from entry `first` of a row. `filled` counts a dense row's columns. */
static void append_values(appending *work, sm_row row, uint32_t first, const double *values,
                          uint32_t count, uint32_t *filled)
{
    sm_dtype dtype = work->to->dtype;
    if (sm_is_sparse(work->to)) {
        for (uint32_t entry = first; entry < first + count; entry++)
            sm_add_entry(&work->sparse, (row.indices ? row.indices[entry] : entry) - work->shift,
                         values[entry - first]);
    } else if (!row.indices) {
        write_floats(&work->dense, dtype, values, count);
        *filled += count;
    } else {
        for (uint32_t entry = first; entry < first + count; entry++) {
            write_zeros(&work->dense, dtype, row.indices[entry] - *filled);
            write_floats(&work->dense, dtype, &values[entry - first], 1);
            *filled = row.indices[entry] + 1;
        }
    }
}

static bool is_plain_copy(const appending *work)
{
    return !sm_is_sparse(work->from) && !sm_is_sparse(work->to) &&
           work->from->dtype == work->to->dtype;
}

static void append_row(const sm_job *job, appending *work, sm_row row)
{
    sm_dtype dtype = work->from->dtype;
    size_t size = sm_dtype_bytes(dtype);
    if (is_plain_copy(work)) {
        sm_write(&work->dense, row.values, row.length * size);
        return;
    }
    uint32_t filled = 0;
    for (uint32_t first = 0; first < row.length; first += CHUNK) {
        double values[CHUNK];
        uint32_t count = (uint32_t)sm_min(row.length - first, CHUNK);
        job->kernel->to_doubles((const char *)row.values + first * size, dtype, count, values);
        append_values(work, row, first, values, count, &filled);
    }
    if (sm_is_sparse(work->to))
        sm_end_row(&work->sparse);
    else
        write_zeros(&work->dense, work->to->dtype, work->to->columns - filled);
}

static void append_batch(const sm_job *job, appending *work, const sm_batch *batch)
{
    if (batch->count > 0 && is_plain_copy(work) && work->from->row_gap == 0) {
        sm_write(&work->dense, batch->values, batch->count * batch->stride);
        return;
    }
    for (size_t index = 0; index < batch->count && sm_failure(job->error) == SM_OK; index++)
        append_row(job, work, sm_batch_row(work->from, batch, index));
}

static sm_status append(sm_job *job, void *state)
{
    appending *work = state;
    sm_rows *to = work->to;
    if (sm_is_sparse(to)) {
        sm_resume_sparse(&work->sparse, to);
    } else {
        sm_extent held = sm_extent_of(to, 0);
        sm_writer_start(&work->dense, (sm_array){held.array.file, held.array.offset + held.bytes});
    }
    sm_scan_start(&work->scan, (sm_range){0, work->from->count});
    for (sm_batch batch = {.count = 1}; batch.count;) {
        SM_TRY(sm_scan_next(&work->scan, &batch));
        append_batch(job, work, &batch);
        SM_TRY(sm_progress(job, 0, 0));
    }
    if (sm_is_sparse(to))
        return sm_finish_sparse(&work->sparse, to->columns, to);
    work->part->rows = to->count += work->from->count;
    return sm_writer_flush(&work->dense);
}

sm_status sm_append_rows(sm_job *job, sm_rows *to, sm_part *part, const sm_rows *from,
                         uint32_t shift)
{
    appending work = {.to = to, .part = part, .from = from, .shift = shift};
    sm_phase phase = {.name = "copy rows", lay_out_appending, append, &work};
    if (!job->settings.dry_run)
        return sm_phase_run(job, &phase);
    to->count += from->count;
    to->entries += sm_is_sparse(from) ? from->entries : from->count * from->columns;
    if (part)
        part->rows = to->count;
    return sm_require(job, sm_phase_floor(job, &phase));
}

sm_status sm_rewrite_rows(sm_job *job, sm_rows *rows, sm_part *part, sm_dtype dtype, uint32_t shift)
{
    sm_rows copy = {.dtype = dtype};
    sm_part copied;
    sm_array values = {NULL, 0};
    if (job->settings.dry_run) {
        sm_imagine_rows(job, &copy, &copied, !part);
    } else if (part) {
        SM_TRY(sm_scratch_file(job, &values.file));
        sm_place_dense(&copy, &copied, values);
    } else {
        SM_TRY(sm_create_sparse(job, dtype, &copy));
    }
    copy.columns = rows->columns - shift;
    copy.missing_cells = rows->missing_cells;
    SM_TRY(sm_append_rows(job, &copy, part ? &copied : NULL, rows, shift));
    SM_TRY(sm_release_rows(job, rows));
    *rows = copy;
    if (job->settings.dry_run)
        sm_imagine_rows(job, rows, part, !part);
    else if (part)
        sm_place_dense(rows, part, values);
    return SM_OK;
}

sm_status sm_release_rows(sm_job *job, const sm_rows *rows)
{
    for (size_t index = 0; index < sm_extent_count(rows); index++)
        for (size_t slot = 0; slot < SM_JOB_FILES; slot++)
            if (sm_extent_of(rows, index).array.file == &job->files[slot] &&
                job->file_volumes[slot])
                SM_TRY(sm_close_file(job, &job->files[slot]));
    return SM_OK;
}
