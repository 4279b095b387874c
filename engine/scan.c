#include "engine/scan.h"

#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"

#include <inttypes.h>
#include <math.h>

size_t sm_row_bytes(const sm_rows *rows)
{
    size_t value_bytes = sm_dtype_bytes(rows->dtype);
    if (!sm_is_sparse(rows))
        return sm_max(rows->columns * value_bytes + rows->row_gap, 1);
    return sizeof(uint64_t) + rows->entries / sm_max(rows->count, 1) * (value_bytes + 4);
}

void sm_take_scan(sm_plan *plan, unsigned thread, sm_scan *scan, const sm_rows *rows, size_t bytes)
{
    size_t most_rows = sm_clamp(bytes / sm_row_bytes(rows), 1, rows->count);
    *scan = (sm_scan){.rows = rows, .most_rows = most_rows};
    if (!sm_is_sparse(rows)) {
        sm_take_window(plan, thread, &scan->values, most_rows * sm_row_bytes(rows));
        return;
    }
    size_t value_bytes = sm_dtype_bytes(rows->dtype);
    size_t entries = sm_clamp(bytes / (value_bytes + 4), rows->longest_row, rows->entries);
    sm_take_window(plan, thread, &scan->values, entries * value_bytes);
    sm_take_window(plan, thread, &scan->indices, entries * sizeof(uint32_t));
    sm_take_window(plan, thread, &scan->starts, (most_rows + 1) * sizeof(uint64_t));
}

void sm_scan_start(sm_scan *scan, sm_range range)
{
    scan->left = range;
    scan->listed.count = 0;
    sm_window_forget(&scan->values);
    sm_window_forget(&scan->indices);
}

static const sm_part *part_of(const sm_rows *rows, uint64_t row)
{
    size_t low = 0;
    for (size_t high = rows->part_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (rows->parts[middle].first_row <= row)
            low = middle;
        else
            high = middle;
    }
    return &rows->parts[low];
}

typedef struct dense_stretch {
    sm_array array;
    uint64_t at;
    size_t bytes;
    size_t count;
} dense_stretch;

static dense_stretch next_stretch(const sm_scan *scan)
{
    const sm_rows *rows = scan->rows;
    const sm_part *part = part_of(rows, scan->left.first);
    uint64_t end = sm_min(scan->left.end, part->first_row + part->rows);
    size_t count = sm_min(end - scan->left.first, scan->most_rows);
    size_t stride = sm_row_bytes(rows);
    return (dense_stretch){part->values, (scan->left.first - part->first_row) * stride,
                           count * stride - rows->row_gap, count};
}

static sm_status prefetch_dense(sm_scan *scan)
{
    if (sm_scan_is_over(scan))
        return SM_OK;
    dense_stretch next = next_stretch(scan);
    return sm_window_prefetch(&scan->values, next.array, next.at, next.bytes);
}

sm_status sm_scan_extend(sm_scan *scan, sm_range range)
{
    sm_scan_start(scan, range);
    return sm_is_sparse(scan->rows) ? SM_OK : prefetch_dense(scan);
}

static sm_status next_dense(sm_scan *scan, sm_batch *batch)
{
    dense_stretch next = next_stretch(scan);
    const void *values = NULL;
    SM_TRY(sm_window_fetch(&scan->values, next.array, next.at, next.bytes, &values));
    batch->values = values;
    batch->count = next.count;
    batch->stride = sm_row_bytes(scan->rows);
    scan->left.first += next.count;
    return prefetch_dense(scan);
}

/* Makes sure that the starts of the next rows are at hand, and sound. */
static sm_status list_rows(sm_scan *scan)
{
    if (scan->listed.count)
        return SM_OK;
    const sm_rows *rows = scan->rows;
    size_t count = sm_min(scan->left.end - scan->left.first, scan->most_rows);
    const void *data = NULL;
    SM_TRY(sm_window_fetch(&scan->starts, rows->starts, scan->left.first * sizeof(uint64_t),
                           (count + 1) * sizeof(uint64_t), &data));
    const uint64_t *starts = data;
    for (size_t index = 0; index < count; index++)
        if (starts[index + 1] - starts[index] > rows->longest_row)
            return sm_fail(scan->starts.channel->error, SM_BAD_INPUT,
                           "%s: row %" PRIu64 " is longer than the longest row",
                           rows->starts.file->name, scan->left.first + index);
    if (starts[count] > rows->entries)
        return sm_fail(scan->starts.channel->error, SM_BAD_INPUT,
                       "%s: the rows have more than the %" PRIu64 " entries that were stated",
                       rows->starts.file->name, rows->entries);
    scan->listed.starts = starts;
    scan->listed.count = count;
    return SM_OK;
}

/* The listed rows whose entries fit the windows. */
static size_t rows_that_fit(const sm_scan *scan)
{
    const uint64_t *starts = scan->listed.starts;
    size_t count = scan->listed.count;
    while (starts[count] - starts[0] > scan->indices.capacity / sizeof(uint32_t))
        count -= count / 8 + 1;
    return count;
}

static sm_status next_sparse(sm_scan *scan, sm_batch *batch)
{
    const sm_rows *rows = scan->rows;
    SM_TRY(list_rows(scan));
    batch->count = rows_that_fit(scan);
    batch->starts = scan->listed.starts;
    batch->stride = sm_dtype_bytes(rows->dtype);
    uint64_t first = batch->starts[0];
    size_t entries = batch->starts[batch->count] - first;
    const void *indices = NULL;
    const void *values = NULL;
    SM_TRY(sm_window_fetch(&scan->indices, rows->indices, first * 4, entries * 4, &indices));
    SM_TRY(sm_window_fetch(&scan->values, rows->values, first * batch->stride,
                           entries * batch->stride, &values));
    batch->indices = indices;
    batch->values = values;
    scan->left.first += batch->count;
    scan->listed.starts += batch->count;
    scan->listed.count -= batch->count;
    if (sm_scan_is_over(scan))
        return SM_OK;

    /* The next rows' lengths may be unknown yet, so ask for as much as the windows hold. */
    first += entries;
    entries = sm_min(scan->indices.capacity / 4, rows->entries - sm_min(first, rows->entries));
    SM_TRY(sm_window_prefetch(&scan->indices, rows->indices, first * 4, entries * 4));
    return sm_window_prefetch(&scan->values, rows->values, first * batch->stride,
                              entries * batch->stride);
}

sm_status sm_scan_next(sm_scan *scan, sm_batch *batch)
{
    *batch = (sm_batch){.first = scan->left.first};
    if (sm_scan_is_over(scan))
        return SM_OK;
    return sm_is_sparse(scan->rows) ? next_sparse(scan, batch) : next_dense(scan, batch);
}

sm_status sm_scan_row(sm_scan *scan, uint64_t number, sm_row *row)
{
    sm_batch batch;
    sm_scan_start(scan, (sm_range){number, number + 1});
    SM_TRY(sm_scan_next(scan, &batch));
    *row = sm_batch_row(scan->rows, &batch, 0);
    return SM_OK;
}

void sm_densify(const sm_kernel *kernel, sm_row row, sm_dtype dtype, uint32_t columns,
                double *vector)
{
    if (!row.indices) {
        kernel->to_doubles(row.values, dtype, columns, vector);
        return;
    }
    memset(vector, 0, columns * sizeof *vector);
    for (uint32_t entry = 0; entry < row.length; entry++)
        kernel->to_doubles((const char *)row.values + entry * sm_dtype_bytes(dtype), dtype, 1,
                           &vector[row.indices[entry]]);
}

static sm_status fail_value(sm_job *job, const sm_data *data, uint64_t row, uint32_t column,
                            double value)
{
    const char *name = sm_data_name(data);
    const char *cause = isnan(value)   ? "is NaN"
                        : isinf(value) ? "is infinite"
                                       : "is above 1e140 in magnitude";
    if (data->rows.part_count <= 1)
        return sm_fail(job->error, SM_BAD_INPUT, "%s: row %" PRIu64 ", column %u: the value %s",
                       name, row, column, cause);
    const sm_part *part = part_of(&data->rows, row);
    return sm_fail(job->error, SM_BAD_INPUT, "%s: row %" PRIu64 ", column %u: the value %s",
                   part->values.file->name, row - part->first_row, column, cause);
}

static sm_status check_row(sm_job *job, const sm_data *data, uint64_t number, sm_row row)
{
    const sm_rows *rows = &data->rows;
    for (uint32_t entry = 0; row.indices && entry < row.length; entry++)
        if (row.indices[entry] >= rows->columns ||
            (entry > 0 && row.indices[entry] <= row.indices[entry - 1]))
            return sm_fail(job->error, SM_BAD_INPUT,
                           "%s: row %" PRIu64 ": column %u is out of order or out of range",
                           rows->indices.file->name, number, row.indices[entry]);
    double values[256];
    for (uint32_t first = 0; first < row.length; first += 256) {
        uint32_t count = (uint32_t)sm_min(row.length - first, 256);
        job->kernel->to_doubles((const char *)row.values + first * sm_dtype_bytes(rows->dtype),
                                rows->dtype, count, values);
        for (uint32_t index = 0; index < count; index++) {
            double value = values[index];
            if (fabs(value) <= SM_LARGEST_VALUE || (isnan(value) && rows->missing_cells))
                continue;
            uint32_t column = row.indices ? row.indices[first + index] : first + index;
            return fail_value(job, data, number, column, value);
        }
    }
    return SM_OK;
}

sm_status sm_check_batch(sm_job *job, const sm_data *data, const sm_batch *batch)
{
    for (size_t index = 0; index < batch->count; index++)
        SM_TRY(check_row(job, data, batch->first + index, sm_batch_row(&data->rows, batch, index)));
    return SM_OK;
}
