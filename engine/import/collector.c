#include "engine/import/collector.h"

#include "engine/import/store.h"

#include <assert.h>
#include <inttypes.h>

enum {
    ROWS_A_STEP = 1 << 16
};

static const sm_sorter_shape entry_shape = {sizeof(sm_entry), 1};

void sm_take_collector(sm_plan *plan, sm_collector *collector)
{
    sm_take_sparse_builder(plan, &collector->builder);
    sm_take_writer(plan, 0, &collector->strays, sm_stream_bytes(plan));
}

sm_status sm_start_collector(sm_job *job, sm_collector *collector, sm_dtype dtype)
{
    collector->job = job;
    collector->next_place = 0;
    SM_TRY(sm_start_scratch(job, &collector->strays));
    return sm_start_sparse(job, &collector->builder, dtype);
}

/* Ends the rows before `row`. A few bytes of input can ask for billions of empty ones. */
static sm_status reach_row(sm_collector *collector, uint64_t row)
{
    sm_job *job = collector->job;
    sm_volume *scratch = job->settings.scratch;
    uint64_t missing = row - collector->builder.rows.count;
    if (missing > ROWS_A_STEP && scratch->free_bytes &&
        missing > scratch->free_bytes(scratch) / sizeof(uint64_t))
        return sm_fail(job->error, SM_IO_FAILED,
                       "%s: %" PRIu64 " rows do not fit on the scratch disk; give --tmp",
                       collector->name, row);
    for (; missing > 0; missing--) {
        sm_end_row(&collector->builder);
        if (missing % ROWS_A_STEP == 0)
            SM_TRY(sm_progress(job, 0, 0));
    }
    return SM_OK;
}

static void set_aside(sm_collector *collector, sm_entry entry)
{
    sm_write(&collector->strays, &entry, sizeof entry);
}

static inline sm_status collect_entry(sm_collector *collector, sm_entry entry)
{
    if (entry.place < collector->next_place) {
        set_aside(collector, entry);
        return SM_OK;
    }
    if (entry.place >> 32 > collector->builder.rows.count)
        SM_TRY(reach_row(collector, entry.place >> 32));
    sm_add_entry(&collector->builder, (uint32_t)entry.place, entry.value);
    collector->next_place = entry.place + 1;
    return SM_OK;
}

static sm_status collect_edge(sm_collector *collector, sm_entry edge)
{
    uint64_t mirror = edge.place << 32 | edge.place >> 32;
    if (mirror == edge.place)
        return SM_OK;
    if (collector->mirrored)
        set_aside(collector, (sm_entry){sm_max(edge.place, mirror), edge.value});
    edge.place = sm_min(edge.place, mirror);
    if (edge.value != 0)
        return collect_entry(collector, edge);
    /* The rows would drop it, and a repetition with another value would go unnoticed. */
    set_aside(collector, edge);
    return SM_OK;
}

sm_status sm_collect(sm_collector *collector, uint64_t first_row, const sm_entry *entries,
                     size_t count)
{
    for (size_t index = 0; index < count; index++) {
        sm_entry entry = {entries[index].place + (first_row << 32), entries[index].value};
        SM_TRY(collector->edges ? collect_edge(collector, entry) : collect_entry(collector, entry));
    }
    return SM_OK;
}

sm_status sm_end_collector(sm_collector *collector, uint64_t rows, uint32_t columns)
{
    SM_TRY(reach_row(collector, rows));
    SM_TRY(sm_writer_flush(&collector->strays));
    return sm_finish_sparse(&collector->builder, columns, &collector->builder.rows);
}

typedef struct merging {
    const sm_collector *collector;
    uint64_t stray_count;
    sm_reader strays;
    sm_sorter *sorter;
    const sm_file *runs;
    const sm_file *merged_runs;
    const sm_entry *stray; /* the next in order, or NULL */
    sm_scan scan;
    sm_sparse_builder builder;
} merging;

static void lay_out_merging(sm_plan *plan, void *state)
{
    merging *work = state;
    sm_take_reader(plan, 0, &work->strays, sm_stream_bytes(plan));
    sm_take_scan(plan, 0, &work->scan, &work->collector->builder.rows, sm_stream_bytes(plan));
    sm_take_sparse_builder(plan, &work->builder);
    work->sorter = sm_take_sorter(plan, 0, entry_shape, work->stray_count, plan->room);
}

static sm_status next_stray(merging *work)
{
    const void *record = NULL;
    SM_TRY(sm_sorter_next(work->sorter, &record));
    work->stray = record;
    return SM_OK;
}

static sm_status sort_strays(sm_job *job, merging *work)
{
    sm_array strays = work->collector->strays.array;
    SM_TRY(sm_scratch_file(job, &work->runs));
    SM_TRY(sm_scratch_file(job, &work->merged_runs));
    sm_sorter_start(work->sorter, work->runs, work->merged_runs);
    sm_reader_start(&work->strays, strays, sizeof(sm_entry), 0, work->stray_count);
    for (size_t count = 1; count > 0;) {
        const void *records = NULL;
        SM_TRY(sm_reader_take(&work->strays, SIZE_MAX, &records, &count));
        if (count)
            SM_TRY(sm_sorter_add(work->sorter, records, count));
        SM_TRY(sm_progress(job, 0, 0));
    }
    return next_stray(work);
}

/* Adds the entry, with the strays that repeat it. */
static sm_status add_merged(merging *work, sm_entry entry)
{
    const sm_collector *collector = work->collector;
    while (work->stray && work->stray->place == entry.place) {
        if (!collector->edges)
            entry.value += work->stray->value;
        else if (entry.value != work->stray->value)
            return sm_fail(collector->job->error, SM_BAD_INPUT,
                           "%s: the pair %" PRIu64 ",%u is listed with the similarities %.17g and "
                           "%.17g; keep one",
                           collector->name, entry.place >> 32, (uint32_t)entry.place, entry.value,
                           work->stray->value);
        SM_TRY(next_stray(work));
    }
    sm_add_entry(&work->builder, (uint32_t)entry.place, entry.value);
    return SM_OK;
}

static sm_status add_strays_before(merging *work, uint64_t place)
{
    while (work->stray && work->stray->place < place) {
        sm_entry entry = *work->stray;
        SM_TRY(next_stray(work));
        SM_TRY(add_merged(work, entry));
    }
    return SM_OK;
}

static sm_status merge_row(merging *work, uint64_t number, sm_row row)
{
    assert(row.indices);
    for (uint32_t index = 0; index < row.length; index++) {
        sm_entry entry = {number << 32 | row.indices[index],
                          sm_sparse_value(work->builder.rows.dtype, row.values, index)};
        SM_TRY(add_strays_before(work, entry.place));
        SM_TRY(add_merged(work, entry));
    }
    SM_TRY(add_strays_before(work, (number + 1) << 32));
    sm_end_row(&work->builder);
    return SM_OK;
}

static sm_status merge(sm_job *job, void *state)
{
    merging *work = state;
    const sm_rows *ordered = &work->collector->builder.rows;
    SM_TRY(sort_strays(job, work));
    SM_TRY(sm_start_sparse(job, &work->builder, ordered->dtype));
    sm_scan_start(&work->scan, (sm_range){0, ordered->count});
    for (sm_batch batch = {.count = 1}; batch.count;) {
        SM_TRY(sm_scan_next(&work->scan, &batch));
        for (size_t index = 0; index < batch.count; index++)
            SM_TRY(merge_row(work, batch.first + index, sm_batch_row(ordered, &batch, index)));
        SM_TRY(sm_progress(job, 0, 0));
    }
    return sm_finish_sparse(&work->builder, ordered->columns, &work->builder.rows);
}

sm_status sm_collected_rows(sm_collector *collector, sm_rows *rows)
{
    sm_job *job = collector->job;
    merging work = {collector,
                    .stray_count = sm_writer_length(&collector->strays) / sizeof(sm_entry)};
    *rows = collector->builder.rows;
    if (work.stray_count > 0) {
        SM_TRY(
            sm_phase_run(job, &(sm_phase){.name = "sort entries", lay_out_merging, merge, &work}));
        SM_TRY(sm_close_file(job, work.runs));
        SM_TRY(sm_close_file(job, work.merged_runs));
        SM_TRY(sm_release_rows(job, rows));
        *rows = work.builder.rows;
    }
    return sm_close_file(job, collector->strays.array.file);
}
