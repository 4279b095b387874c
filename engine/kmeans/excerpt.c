#include "engine/kmeans/excerpt.h"

#include "engine/arithmetic.h"

enum {
    VALUES,
    INDICES,
    STARTS,
    MESSAGE_BYTES = 32 * 1024
};

static int stream_count(const sm_excerpt *excerpt)
{
    return sm_is_sparse(&excerpt->whole->rows) ? 3 : 1;
}

static void lay_out(sm_plan *plan, void *state)
{
    sm_excerpt *excerpt = state;
    const sm_rows *rows = &excerpt->whole->rows;
    sm_take_scan(plan, 0, &excerpt->scan, rows, sm_stream_bytes(plan));
    for (int stream = 0; stream < stream_count(excerpt); stream++)
        sm_take_writer(plan, 0, &excerpt->writers[stream], sm_stream_bytes(plan));
    if (plan->job->ranks > 1) {
        sm_take_window(plan, 0, &excerpt->window, MESSAGE_BYTES);
        excerpt->message = sm_take(plan, "messages", MESSAGE_BYTES, 1);
    }
    if (plan->described)
        plan->job->usage.scratch_bytes += excerpt->selection.count * sm_row_bytes(rows);
}

static void append(sm_excerpt *excerpt, sm_row row)
{
    sm_write(&excerpt->writers[VALUES], row.values,
             row.length * sm_dtype_bytes(excerpt->whole->rows.dtype));
    if (!row.indices)
        return;
    sm_write(&excerpt->writers[INDICES], row.indices, row.length * sizeof *row.indices);
    uint64_t end = sm_writer_length(&excerpt->writers[INDICES]) / sizeof *row.indices;
    sm_write(&excerpt->writers[STARTS], &end, sizeof end);
}

static uint64_t selected(const sm_excerpt *excerpt, uint64_t index)
{
    const sm_selection *selection = &excerpt->selection;
    return index < selection->count ? selection->row(selection->context, index) : UINT64_MAX;
}

/* Rows that lie close together share a read. */
static sm_status copy_rows(sm_job *job, sm_excerpt *excerpt, uint64_t index, uint64_t end)
{
    while (index < end) {
        uint64_t first = selected(excerpt, index);
        uint64_t last = index;
        while (last + 1 < end && selected(excerpt, last + 1) - first < excerpt->scan.most_rows &&
               (selected(excerpt, last + 1) - selected(excerpt, last)) *
                       sm_row_bytes(excerpt->scan.rows) <
                   (size_t)4 * SM_BLOCK_BYTES)
            last++;
        sm_batch batch;
        sm_scan_start(&excerpt->scan, (sm_range){first, selected(excerpt, last) + 1});
        SM_TRY(sm_scan_next(&excerpt->scan, &batch));
        uint64_t before = index;
        for (uint64_t row = first; row < first + batch.count; row = selected(excerpt, ++index))
            append(excerpt, sm_batch_row(excerpt->scan.rows, &batch, row - first));
        SM_TRY(sm_progress(job, 0, index - before));
    }
    return SM_OK;
}

static sm_status share_stream(sm_job *job, sm_excerpt *excerpt, int stream, int owner)
{
    sm_writer *writer = &excerpt->writers[stream];
    uint64_t end = sm_writer_length(writer);
    sm_broadcast(job, &end, sizeof end, owner);
    SM_TRY(sm_writer_flush(writer));
    for (uint64_t at = excerpt->shared[stream]; at < end; at += MESSAGE_BYTES) {
        size_t bytes = sm_min(end - at, MESSAGE_BYTES);
        if (job->rank == owner)
            SM_TRY(sm_window_copy(&excerpt->window, writer->array, at, excerpt->message, bytes));
        sm_broadcast(job, excerpt->message, bytes, owner);
        if (job->rank != owner)
            sm_write(writer, excerpt->message, bytes);
    }
    excerpt->shared[stream] = end;
    return SM_OK;
}

static sm_status open_streams(sm_job *job, sm_excerpt *excerpt)
{
    for (int stream = 0; stream < stream_count(excerpt); stream++) {
        sm_array array = {0};
        SM_TRY(sm_scratch_file(job, &array.file));
        sm_writer_start(&excerpt->writers[stream], array);
        if (stream == STARTS)
            sm_write(&excerpt->writers[stream], &(uint64_t){0}, sizeof(uint64_t));
        excerpt->shared[stream] = sm_writer_length(&excerpt->writers[stream]);
    }
    return SM_OK;
}

static sm_status run(sm_job *job, void *state)
{
    sm_excerpt *excerpt = state;
    SM_TRY(open_streams(job, excerpt));
    uint64_t end = 0;
    for (sm_segment segment = {0}; sm_next_segment(excerpt->partition, &segment);) {
        uint64_t first = end;
        while (selected(excerpt, end) < segment.rows.end)
            end++;
        if (segment.rank == job->rank)
            SM_TRY(copy_rows(job, excerpt, first, end));
        for (int stream = 0; job->ranks > 1 && stream < stream_count(excerpt); stream++)
            SM_TRY(share_stream(job, excerpt, stream, segment.rank));
    }
    for (int stream = 0; stream < stream_count(excerpt); stream++)
        SM_TRY(sm_writer_flush(&excerpt->writers[stream]));

    sm_rows *rows = &excerpt->data.rows;
    excerpt->part.rows = rows->count = excerpt->selection.count;
    excerpt->part.values = rows->values = excerpt->writers[VALUES].array;
    if (sm_is_sparse(rows)) {
        rows->indices = excerpt->writers[INDICES].array;
        rows->starts = excerpt->writers[STARTS].array;
        rows->entries = sm_writer_length(&excerpt->writers[INDICES]) / sizeof(uint32_t);
    }
    return SM_OK;
}

sm_phase sm_excerpt_phase(sm_excerpt *excerpt, const sm_data *whole, const sm_partition *partition,
                          sm_selection selection)
{
    *excerpt = (sm_excerpt){.data = {.rows = whole->rows, .name = whole->name},
                            .whole = whole,
                            .partition = partition,
                            .selection = selection};
    sm_rows *rows = &excerpt->data.rows;
    rows->count = selection.count;
    rows->row_gap = 0;
    rows->parts = &excerpt->part;
    rows->part_count = !sm_is_sparse(rows);
    /* Until the rows are known, they may all be the longest. */
    rows->entries = rows->longest_row * rows->count;
    return (sm_phase){.name = "copying rows", .lay_out = lay_out, .run = run, .state = excerpt};
}

sm_status sm_excerpt_close(sm_job *job, sm_excerpt *excerpt)
{
    for (int stream = 0; stream < stream_count(excerpt); stream++)
        SM_TRY(sm_close_file(job, excerpt->writers[stream].array.file));
    return SM_OK;
}
