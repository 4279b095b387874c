#include "engine/import/collector.h"

#include "engine/import/entry_scan.h"
#include "engine/import/store.h"
#include "engine/import/strays.h"

#include <inttypes.h>

enum {
    ROWS_A_STEP = 1 << 16
};

#define NO_PLACE UINT64_MAX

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

static inline sm_status add_in_order(sm_collector *collector, sm_entry entry)
{
    if (entry.place >> 32 > collector->builder.rows.count)
        SM_TRY(reach_row(collector, entry.place >> 32));
    sm_add_entry(&collector->builder, (uint32_t)entry.place, entry.value);
    return SM_OK;
}

/* Turns edges to their lower rows, and drops loops. Gives the count that is left. */
static size_t orient_edges(sm_collector *collector, sm_entry *edges, size_t count)
{
    size_t kept = 0;
    for (size_t index = 0; index < count; index++) {
        sm_entry edge = edges[index];
        uint64_t mirror = edge.place << 32 | edge.place >> 32;
        if (mirror == edge.place)
            continue;
        edges[kept++] = (sm_entry){sm_min(edge.place, mirror), edge.value};
        if (collector->mirrored)
            sm_write(&collector->strays, &(sm_entry){sm_max(edge.place, mirror), edge.value},
                     sizeof edge);
    }
    return kept;
}

sm_status sm_collect(sm_collector *collector, sm_entry *entries, size_t count)
{
    if (collector->edges)
        count = orient_edges(collector, entries, count);
    size_t strays = 0;
    for (size_t index = 0; index < count; index++) {
        sm_entry entry = entries[index];
        /* The rows would drop an edge of 0, and a repetition that differs would go unnoticed. */
        if (entry.place < collector->next_place || (collector->edges && entry.value == 0)) {
            entries[strays++] = entry;
        } else {
            SM_TRY(add_in_order(collector, entry));
            collector->next_place = entry.place + 1;
        }
    }
    sm_write(&collector->strays, entries, strays * sizeof *entries);
    return SM_OK;
}

static sm_status end_rows(sm_collector *collector, uint64_t rows, uint32_t columns)
{
    SM_TRY(reach_row(collector, rows));
    return sm_finish_sparse(&collector->builder, columns, &collector->builder.rows);
}

sm_status sm_end_collector(sm_collector *collector, uint64_t rows, uint32_t columns)
{
    SM_TRY(sm_writer_flush(&collector->strays));
    return end_rows(collector, rows, columns);
}

typedef struct merging {
    sm_collector *collector; /* builds its rows anew */
    sm_strays strays;
    sm_rows ordered; /* the rows that it had */
    sm_entry_scan scan;
    sm_entry next;    /* of those, or at NO_PLACE */
    sm_entry pending; /* which the entries to come may repeat */
} merging;

static void lay_out_merging(sm_plan *plan, void *state)
{
    merging *work = state;
    sm_take_entry_scan(plan, &work->scan, &work->ordered, false);
    sm_take_sparse_builder(plan, &work->collector->builder);
    sm_take_strays(plan, &work->strays);
}

static sm_status repeat_pending(merging *work, double value)
{
    const sm_collector *collector = work->collector;
    sm_entry *entry = &work->pending;
    if (!collector->edges)
        entry->value += value;
    else if (entry->value != value)
        return sm_fail(collector->job->error, SM_BAD_INPUT,
                       "%s: the pair %" PRIu64 ",%u is listed with the similarities %.17g and "
                       "%.17g; keep one",
                       collector->name, entry->place >> 32, (uint32_t)entry->place, entry->value,
                       value);
    return SM_OK;
}

static inline sm_status add_merged(merging *work, sm_entry entry)
{
    if (entry.place == work->pending.place)
        return repeat_pending(work, entry.value);
    SM_TRY(add_in_order(work->collector, work->pending));
    work->pending = entry;
    return SM_OK;
}

static sm_status next_ordered(merging *work)
{
    size_t count = 0;
    work->next.place = NO_PLACE;
    return sm_scan_entries(&work->scan, &work->next, 1, &count);
}

static sm_status add_ordered_up_to(merging *work, uint64_t place)
{
    while (work->next.place <= place) {
        SM_TRY(add_merged(work, work->next));
        SM_TRY(next_ordered(work));
    }
    return SM_OK;
}

static sm_status add_strays(void *state, const sm_entry *strays, size_t count)
{
    merging *work = state;
    for (size_t index = 0; index < count; index++) {
        if (work->next.place <= strays[index].place)
            SM_TRY(add_ordered_up_to(work, strays[index].place));
        SM_TRY(add_merged(work, strays[index]));
    }
    return SM_OK;
}

static sm_status merge(sm_job *job, void *state)
{
    merging *work = state;
    SM_TRY(sm_start_sparse(job, &work->collector->builder, work->ordered.dtype));
    SM_TRY(next_ordered(work));
    SM_TRY(sm_sort_strays(job, &work->strays));
    SM_TRY(add_ordered_up_to(work, NO_PLACE - 1));
    SM_TRY(add_in_order(work->collector, work->pending));
    return end_rows(work->collector, work->ordered.count, work->ordered.columns);
}

sm_status sm_collected_rows(sm_collector *collector, sm_rows *rows)
{
    sm_job *job = collector->job;
    merging work = {collector, .ordered = collector->builder.rows};
    work.strays = (sm_strays){collector->strays.array,
                              sm_writer_length(&collector->strays) / sizeof(sm_entry),
                              work.ordered.count, add_strays, .context = &work};
    if (work.strays.count > 0) {
        sm_phase phase = {.name = "sort entries",
                          lay_out_merging,
                          merge,
                          &work,
                          sm_strays_threads(job, &work.strays)};
        SM_TRY(sm_phase_run(job, &phase));
        SM_TRY(sm_release_rows(job, &work.ordered));
    }
    *rows = collector->builder.rows;
    return sm_close_file(job, work.strays.array.file);
}
