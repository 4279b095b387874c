/* Scans of rows, dense or sparse, a batch at a time. A scan serves one thread. */
#ifndef SM_ENGINE_SCAN_H
#define SM_ENGINE_SCAN_H

#include "balance/claims.h"
#include "engine/plan.h"

/* Consecutive rows, valid until the scan's next batch. */
typedef struct sm_batch {
    uint64_t first;
    size_t count;
    const unsigned char *values;
    size_t stride;          /* bytes from one dense row, or one sparse value, to the next */
    const uint64_t *starts; /* sparse only; `indices` and `values` begin at starts[0] */
    const uint32_t *indices;
} sm_batch;

/* A dense row has no indices, and a value for each column. */
typedef struct sm_row {
    const void *values;
    const uint32_t *indices;
    uint32_t length;
} sm_row;

typedef struct sm_scan {
    const sm_rows *rows;
    size_t most_rows; /* in a batch */
    sm_range left;
    sm_window values;
    sm_window indices;
    sm_window starts;
    sm_batch listed; /* sparse: the rows whose starts are at hand */
} sm_scan;

static inline bool sm_is_sparse(const sm_rows *rows)
{
    return rows->starts.file != NULL;
}

/* The bytes of a dense row and its gap, or of an average sparse row. */
size_t sm_row_bytes(const sm_rows *rows);

/* Batches will hold about `bytes`, and at least one row. */
void sm_take_scan(sm_plan *plan, unsigned thread, sm_scan *scan, const sm_rows *rows, size_t bytes);

void sm_scan_start(sm_scan *scan, sm_range range);

static inline bool sm_scan_is_over(const sm_scan *scan)
{
    return scan->left.first == scan->left.end;
}

/* Gives a scan that is over more rows, and starts to fetch them. Its last batch stays valid. */
sm_status sm_scan_extend(sm_scan *scan, sm_range range);

/* A batch of no rows marks the end. */
sm_status sm_scan_next(sm_scan *scan, sm_batch *batch);

/* One row from anywhere, valid until the scan's next use. It ends any scan in progress. */
sm_status sm_scan_row(sm_scan *scan, uint64_t number, sm_row *row);

static inline sm_row sm_batch_row(const sm_rows *rows, const sm_batch *batch, size_t index)
{
    if (!batch->starts)
        return (sm_row){batch->values + index * batch->stride, NULL, rows->columns};
    uint64_t before = batch->starts[index] - batch->starts[0];
    return (sm_row){batch->values + before * batch->stride, batch->indices + before,
                    (uint32_t)(batch->starts[index + 1] - batch->starts[index])};
}

/* Writes a row out as a double for each column. */
void sm_densify(const struct sm_kernel *kernel, sm_row row, sm_dtype dtype, uint32_t columns,
                double *vector);

static inline const char *sm_data_name(const sm_data *data)
{
    return data->name ? data->name : "input";
}

/* Fails, with its place, on the first value that is not finite or above SM_LARGEST_VALUE in
 * magnitude, other than a missing cell, and on sparse indices out of order or range. */
sm_status sm_check_batch(sm_job *job, const sm_data *data, const sm_batch *batch);

#define SM_LARGEST_VALUE 1e140

#endif
