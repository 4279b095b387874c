#include "engine/star/subset.h"

enum {
    CHEAP_GAP_BYTES = 16 * 1024 /* reading through this much costs less than a new request */
};

void sm_take_picker(sm_plan *plan, unsigned thread, sm_picker *picker, const sm_rows *rows,
                    size_t bytes)
{
    *picker = (sm_picker){0};
    sm_take_scan(plan, thread, &picker->scan, rows, bytes);
}

void sm_picker_start(sm_picker *picker, uint64_t count)
{
    const sm_rows *rows = picker->scan.rows;
    picker->batch.count = 0;
    picker->reads_on = rows->count * sm_row_bytes(rows) <= count * CHEAP_GAP_BYTES;
}

sm_status sm_pick(sm_picker *picker, uint64_t number, sm_row *row)
{
    sm_scan *scan = &picker->scan;
    sm_batch *batch = &picker->batch;
    if (number - batch->first >= batch->count) {
        sm_scan_start(scan, (sm_range){number, picker->reads_on ? scan->rows->count : number + 1});
        SM_TRY(sm_scan_next(scan, batch));
    }
    *row = sm_batch_row(scan->rows, batch, number - batch->first);
    return SM_OK;
}

typedef struct copier {
    const sm_star_job *star;
    uint64_t limit;
    uint64_t expected;
    sm_subset *subset;
    sm_reader marks;
    sm_picker picker;
    sm_writer starts;
    sm_writer indices;
    sm_writer values;
} copier;

static void lay_out(sm_plan *plan, void *state)
{
    copier *copier = state;
    const sm_rows *rows = &copier->star->data->rows;
    size_t bytes = sm_stream_for(plan, rows->count * sm_row_bytes(rows));
    sm_take_reader(plan, 0, &copier->marks, bytes);
    sm_take_picker(plan, 0, &copier->picker, rows, bytes);
    sm_take_writer(plan, 0, &copier->starts, bytes);
    sm_take_writer(plan, 0, &copier->indices, bytes);
    sm_take_writer(plan, 0, &copier->values, bytes);
}

/* The arrays of sparse rows lie as far apart as all rows would need. */
static void start_subset(copier *copier)
{
    const sm_array file = sm_star_array(copier->star, SM_SUBSET);
    sm_subset *subset = copier->subset;
    sm_rows *rows = &subset->data.rows;
    if (sm_is_sparse(rows)) {
        rows->starts = file;
        rows->indices = (sm_array){file.file, (rows->count + 1) * sizeof(uint64_t)};
        rows->values = (sm_array){file.file, rows->indices.offset +
                                                 sm_round_up(rows->entries, 2) * sizeof(uint32_t)};
        sm_writer_start(&copier->starts, rows->starts);
        sm_writer_start(&copier->indices, rows->indices);
        sm_write(&copier->starts, &(uint64_t){0}, sizeof(uint64_t));
    } else {
        subset->part = (sm_part){.values = file};
        rows->parts = &subset->part;
        rows->part_count = 1;
        rows->row_gap = 0;
    }
    sm_writer_start(&copier->values, sm_is_sparse(rows) ? rows->values : file);
    rows->count = 0;
    rows->entries = 0;
}

static void append_row(copier *copier, sm_row row)
{
    sm_rows *rows = &copier->subset->data.rows;
    copier->subset->part.rows = ++rows->count;
    sm_write(&copier->values, row.values, row.length * sm_dtype_bytes(rows->dtype));
    if (!row.indices)
        return;
    rows->entries += row.length;
    sm_write(&copier->indices, row.indices, row.length * sizeof *row.indices);
    sm_write(&copier->starts, &rows->entries, sizeof rows->entries);
}

static sm_status run(sm_job *job, void *state)
{
    copier *copier = state;
    const sm_star_job *star = copier->star;
    start_subset(copier);
    sm_picker_start(&copier->picker, copier->expected);
    sm_reader_start(&copier->marks, sm_star_array(star, SM_MARKS), sizeof(uint64_t), 0, star->rows);
    for (size_t first = 0, count = 0; first < star->rows; first += count) {
        const void *marks = NULL;
        SM_TRY(sm_reader_take(&copier->marks, SIZE_MAX, &marks, &count));
        for (size_t index = 0; index < count; index++) {
            if (((const uint64_t *)marks)[index] >= copier->limit)
                continue;
            sm_row row;
            SM_TRY(sm_pick(&copier->picker, first + index, &row));
            append_row(copier, row);
        }
        SM_TRY(sm_progress(job, 0, count));
    }
    SM_TRY(sm_writer_flush(&copier->starts));
    SM_TRY(sm_writer_flush(&copier->indices));
    return sm_writer_flush(&copier->values);
}

sm_status sm_copy_subset(sm_star_job *star, const char *name, uint64_t limit, uint64_t expected,
                         sm_subset *subset)
{
    subset->data = *star->data;
    copier copier = {.star = star, .limit = limit, .expected = expected, .subset = subset};
    sm_phase phase = {.name = name, .lay_out = lay_out, .run = run, .state = &copier};
    return sm_star_step(star, phase, star->rows);
}
