/* Weighs the counts of a matrix where they lie on scratch. The idf is held for a slice of the
 * columns at a time, which is all of them unless they are millions. */
#include "engine/import/weighting.h"

#include "engine/import/inputs.h"
#include "engine/import/store.h"

#include <assert.h>
#include <inttypes.h>

enum {
    LEAST_SLICE = 4096
};

typedef struct weighing {
    sm_job *job;
    sm_imported *imported;
    bool trained; /* the idf is given */
    bool keeps_idf;
    bool zeros; /* some weight is zero */
    sm_scan scan;
    sm_writer values;
    sm_window window;
    uint32_t slice_columns;
    uint32_t first_column;
    double *idf; /* first counts the rows that use each column */
} weighing;

static void lay_out(sm_plan *plan, void *state)
{
    weighing *work = state;
    const sm_rows *rows = &work->imported->data.rows;
    sm_take_scan(plan, 0, &work->scan, rows, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &work->values, sm_stream_bytes(plan));
    work->slice_columns = rows->columns;
    if (work->imported->weighting != SM_TFIDF)
        return;
    work->slice_columns =
        (uint32_t)sm_min(sm_max(plan->room / sizeof(double), LEAST_SLICE), rows->columns);
    work->idf = sm_take(plan, "idf", work->slice_columns, sizeof(double));
    sm_take_window(plan, 0, &work->window, sm_stream_bytes(plan));
    if (plan->described && work->keeps_idf && !work->trained)
        plan->job->usage.scratch_bytes += rows->columns * sizeof(double);
}

static bool in_slice(const weighing *work, uint32_t column)
{
    return column - work->first_column < work->slice_columns;
}

static sm_status count_row(weighing *work, uint64_t number, sm_row row)
{
    (void)number;
    for (uint32_t entry = 0; entry < row.length; entry++)
        if (in_slice(work, row.indices[entry]))
            work->idf[row.indices[entry] - work->first_column]++;
    return SM_OK;
}

static sm_status check_count(const weighing *work, uint64_t row, uint32_t column, double count)
{
    bool tfidf = work->imported->weighting == SM_TFIDF;
    if ((tfidf ? count >= 1 : count > 0) && count <= SM_LARGEST_VALUE)
        return SM_OK;
    return sm_fail(work->job->error, SM_BAD_INPUT,
                   "%s: row %" PRIu64 ", column %u: %g is not a count; --weighting %s takes "
                   "counts, so leave it out for values that are weighted already",
                   work->imported->data.name, row, column, count, tfidf ? "tfidf" : "tf");
}

static sm_status weigh_row(weighing *work, uint64_t number, sm_row row)
{
    sm_weighting weighting = work->imported->weighting;
    sm_dtype dtype = work->imported->data.rows.dtype;
    double total = 0;
    for (uint32_t entry = 0; weighting == SM_TF && entry < row.length; entry++)
        total += sm_sparse_value(dtype, row.values, entry);
    for (uint32_t entry = 0; entry < row.length; entry++) {
        uint32_t column = row.indices[entry];
        double value = sm_sparse_value(dtype, row.values, entry);
        if (in_slice(work, column)) {
            SM_TRY(check_count(work, number, column, value));
            double idf = work->idf ? work->idf[column - work->first_column] : 0;
            value = sm_weight(weighting, value, total, idf);
            work->zeros |= (float)value == 0;
        }
        if (dtype == SM_FLOAT32)
            sm_write(&work->values, &(float){(float)value}, sizeof(float));
        else
            sm_write(&work->values, &value, sizeof value);
    }
    return SM_OK;
}

static sm_status for_each_row(weighing *work, sm_status (*visit)(weighing *, uint64_t, sm_row))
{
    const sm_rows *rows = &work->imported->data.rows;
    sm_scan_start(&work->scan, (sm_range){0, rows->count});
    for (sm_batch batch = {.count = 1}; batch.count;) {
        SM_TRY(sm_scan_next(&work->scan, &batch));
        assert(batch.count == 0 || (batch.starts && batch.indices));
        for (size_t index = 0; index < batch.count; index++)
            SM_TRY(visit(work, batch.first + index, sm_batch_row(rows, &batch, index)));
        SM_TRY(sm_progress(work->job, 0, 0));
    }
    return SM_OK;
}

static sm_status find_idf(weighing *work)
{
    const sm_rows *rows = &work->imported->data.rows;
    size_t count = sm_min(work->slice_columns, rows->columns - work->first_column);
    uint64_t at = work->first_column * sizeof(double);
    if (work->trained)
        return sm_window_copy(&work->window, work->imported->idf, at, work->idf,
                              count * sizeof(double));
    memset(work->idf, 0, count * sizeof(double));
    SM_TRY(for_each_row(work, count_row));
    for (size_t column = 0; column < count; column++)
        if (work->idf[column] != 0)
            work->idf[column] = sm_idf(rows->count, (uint64_t)work->idf[column]);
    if (!work->keeps_idf)
        return SM_OK;
    return sm_channel_write(sm_thread_channel(work->job, 0), work->imported->idf, at, work->idf,
                            count * sizeof(double));
}

static sm_status weigh(sm_job *job, void *state)
{
    weighing *work = state;
    const sm_rows *rows = &work->imported->data.rows;
    if (work->idf && work->keeps_idf && !work->trained)
        SM_TRY(sm_scratch_file(job, &work->imported->idf.file));
    for (; work->first_column < rows->columns; work->first_column += work->slice_columns) {
        if (work->idf)
            SM_TRY(find_idf(work));
        /* The writer follows the scan, so it overwrites only values that have been used. */
        sm_writer_start(&work->values, rows->values);
        SM_TRY(for_each_row(work, weigh_row));
        SM_TRY(sm_writer_flush(&work->values));
    }
    return SM_OK;
}

sm_status sm_weigh_rows(sm_importer *importer)
{
    sm_job *job = importer->job;
    sm_imported *imported = importer->imported;
    sm_rows *rows = &imported->data.rows;
    if (!sm_is_sparse(rows))
        SM_TRY(sm_rewrite_rows(job, rows, NULL, sm_float_holding(rows->dtype), 0));
    rows->missing_cells = false;
    imported->idf = importer->model.idf;
    weighing work = {.job = job,
                     .imported = imported,
                     .trained = importer->model.present,
                     .keeps_idf = importer->options->keeps_idf};
    SM_TRY(sm_run_or_describe(job, &(sm_phase){.name = "weighting", lay_out, weigh, &work}));
    if (rows->dtype == SM_FLOAT32 && !work.zeros)
        return SM_OK;
    return sm_rewrite_rows(job, rows, NULL, SM_FLOAT32, 0);
}
