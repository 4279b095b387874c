#include "engine/kmeans/subset.h"

#include "engine/arithmetic.h"

enum {
    VALUES,
    INDICES,
    STARTS,
    MESSAGE_BYTES = 32 * 1024
};

static int stream_count(const sm_subset *subset)
{
    return sm_is_sparse(&subset->whole->rows) ? 3 : 1;
}

static void lay_out(sm_plan *plan, void *state)
{
    sm_subset *subset = state;
    const sm_rows *rows = &subset->whole->rows;
    sm_take_scan(plan, 0, &subset->scan, rows, sm_stream_bytes(plan));
    for (int stream = 0; stream < stream_count(subset); stream++)
        sm_take_writer(plan, 0, &subset->writers[stream], sm_stream_bytes(plan));
    if (plan->job->ranks > 1) {
        sm_take_window(plan, 0, &subset->window, MESSAGE_BYTES);
        subset->message = sm_take(plan, "messages", MESSAGE_BYTES, 1);
    }
    if (plan->described)
        plan->job->usage.scratch_bytes += subset->selection.count * sm_row_bytes(rows);
}

static void append(sm_subset *subset, sm_row row)
{
    sm_write(&subset->writers[VALUES], row.values,
             row.length * sm_dtype_bytes(subset->whole->rows.dtype));
    if (!row.indices)
        return;
    sm_write(&subset->writers[INDICES], row.indices, row.length * sizeof *row.indices);
    uint64_t end = sm_writer_length(&subset->writers[INDICES]) / sizeof *row.indices;
    sm_write(&subset->writers[STARTS], &end, sizeof end);
}

static uint64_t selected(const sm_subset *subset, uint64_t index)
{
    const sm_selection *selection = &subset->selection;
    return index < selection->count ? selection->row(selection->context, index) : UINT64_MAX;
}

/* Rows that lie close together share a read. */
static sm_status copy_rows(sm_job *job, sm_subset *subset, uint64_t index, uint64_t end)
{
    while (index < end) {
        uint64_t first = selected(subset, index);
        uint64_t last = index;
        while (last + 1 < end && selected(subset, last + 1) - first < subset->scan.most_rows &&
               (selected(subset, last + 1) - selected(subset, last)) *
                       sm_row_bytes(subset->scan.rows) <
                   (size_t)4 * SM_BLOCK_BYTES)
            last++;
        sm_batch batch;
        sm_scan_start(&subset->scan, (sm_range){first, selected(subset, last) + 1});
        SM_TRY(sm_scan_next(&subset->scan, &batch));
        uint64_t before = index;
        for (uint64_t row = first; row < first + batch.count; row = selected(subset, ++index))
            append(subset, sm_batch_row(subset->scan.rows, &batch, row - first));
        SM_TRY(sm_progress(job, 0, index - before));
    }
    return SM_OK;
}

static sm_status share_stream(sm_job *job, sm_subset *subset, int stream, int owner)
{
    sm_writer *writer = &subset->writers[stream];
    uint64_t end = sm_writer_length(writer);
    sm_broadcast(job, &end, sizeof end, owner);
    SM_TRY(sm_writer_flush(writer));
    for (uint64_t at = subset->shared[stream]; at < end; at += MESSAGE_BYTES) {
        size_t bytes = sm_min(end - at, MESSAGE_BYTES);
        if (job->rank == owner)
            SM_TRY(sm_window_copy(&subset->window, writer->array, at, subset->message, bytes));
        sm_broadcast(job, subset->message, bytes, owner);
        if (job->rank != owner)
            sm_write(writer, subset->message, bytes);
    }
    subset->shared[stream] = end;
    return SM_OK;
}

static sm_status open_streams(sm_job *job, sm_subset *subset)
{
    for (int stream = 0; stream < stream_count(subset); stream++) {
        sm_array array = {0};
        SM_TRY(sm_scratch_file(job, &array.file));
        sm_writer_start(&subset->writers[stream], array);
        if (stream == STARTS)
            sm_write(&subset->writers[stream], &(uint64_t){0}, sizeof(uint64_t));
        subset->shared[stream] = sm_writer_length(&subset->writers[stream]);
    }
    return SM_OK;
}

static sm_status run(sm_job *job, void *state)
{
    sm_subset *subset = state;
    SM_TRY(open_streams(job, subset));
    uint64_t end = 0;
    for (sm_segment segment = {0}; sm_next_segment(subset->partition, &segment);) {
        uint64_t first = end;
        while (selected(subset, end) < segment.rows.end)
            end++;
        if (segment.rank == job->rank)
            SM_TRY(copy_rows(job, subset, first, end));
        for (int stream = 0; job->ranks > 1 && stream < stream_count(subset); stream++)
            SM_TRY(share_stream(job, subset, stream, segment.rank));
    }
    for (int stream = 0; stream < stream_count(subset); stream++)
        SM_TRY(sm_writer_flush(&subset->writers[stream]));

    sm_rows *rows = &subset->data.rows;
    subset->part.rows = rows->count = subset->selection.count;
    subset->part.values = rows->values = subset->writers[VALUES].array;
    if (sm_is_sparse(rows)) {
        rows->indices = subset->writers[INDICES].array;
        rows->starts = subset->writers[STARTS].array;
        rows->entries = sm_writer_length(&subset->writers[INDICES]) / sizeof(uint32_t);
    }
    return SM_OK;
}

sm_phase sm_subset_phase(sm_subset *subset, const sm_data *whole, const sm_partition *partition,
                         sm_selection selection)
{
    *subset = (sm_subset){.data = {.rows = whole->rows, .name = whole->name},
                          .whole = whole,
                          .partition = partition,
                          .selection = selection};
    sm_rows *rows = &subset->data.rows;
    rows->count = selection.count;
    rows->row_gap = 0;
    rows->parts = &subset->part;
    rows->part_count = !sm_is_sparse(rows);
    /* Until the rows are known, they may all be the longest. */
    rows->entries = rows->longest_row * rows->count;
    return (sm_phase){.name = "copying rows", .lay_out = lay_out, .run = run, .state = subset};
}

sm_status sm_subset_close(sm_job *job, sm_subset *subset)
{
    for (int stream = 0; stream < stream_count(subset); stream++)
        SM_TRY(sm_close_file(job, subset->writers[stream].array.file));
    return SM_OK;
}
