/* Imports matrices that are written as text. */
#include "engine/import/matrices.h"

#include "engine/arithmetic.h"
#include "engine/import/collector.h"

#include <inttypes.h>

enum {
    ENTRIES_A_REPORT = 1 << 16
};

typedef struct reading {
    sm_importer *importer;
    sm_walk walk;
    sm_collector collector;
    sm_entries whole; /* the shape of the files so far */
    uint64_t added;
} reading;

static void lay_out(sm_plan *plan, void *state)
{
    reading *work = state;
    sm_take_collector(plan, &work->collector);
    sm_take_walk(plan, &work->walk, work->importer);
}

/* The files of an edge list all speak of the same rows. */
static uint64_t rows_before(const reading *work)
{
    return work->collector.edges ? 0 : work->whole.rows;
}

static sm_status check_rows(const reading *work, uint64_t rows)
{
    if (rows <= SM_MOST_SPARSE_ROWS)
        return SM_OK;
    return sm_fail(work->importer->job->error, SM_BAD_INPUT,
                   "%s: the data has more than the limit of %" PRIu64 " rows",
                   work->walk.source.name, SM_MOST_SPARSE_ROWS);
}

static sm_status add_entry(void *context, uint64_t row, uint32_t column, double value)
{
    reading *work = context;
    const sm_source *source = &work->walk.source;
    uint64_t limit = work->importer->options->rows;
    if (limit && sm_max(row, column) >= limit)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: line %" PRIu64 ": there is no row %" PRIu64 " among --rows %" PRIu64
                       ", which count from 0",
                       source->name, source->line, sm_max(row, column), limit);
    if (++work->added % ENTRIES_A_REPORT == 0)
        SM_TRY(sm_walk_progress(&work->walk));
    row += rows_before(work);
    SM_TRY(check_rows(work, row + 1));
    return sm_collect(&work->collector, row, column, value);
}

static sm_status add_shape(reading *work, const sm_entries *file)
{
    sm_entries *whole = &work->whole;
    sm_format format = work->importer->format;
    bool open_ended = format == SM_SVMLIGHT || format == SM_EDGE_LIST;
    if (!open_ended && whole->columns && file->columns && file->columns != whole->columns)
        return sm_fail(file->source->error, SM_BAD_INPUT,
                       "%s: it has %" PRIu64 " columns, but the files before it have %" PRIu64,
                       file->source->name, file->columns, whole->columns);
    whole->rows = sm_max(whole->rows, rows_before(work) + file->rows);
    whole->columns = sm_max(whole->columns, file->columns);
    whole->count += file->count;
    whole->dense &= file->dense;
    whole->uses_index_zero |= file->uses_index_zero;
    return check_rows(work, whole->rows);
}

static sm_status read_files(sm_job *job, void *state)
{
    static sm_status (*const readers[])(sm_entries *) = {
        [SM_MATRIX_MARKET] = sm_read_matrix_market,
        [SM_SVMLIGHT] = sm_read_svmlight,
        [SM_CLUTO] = sm_read_cluto,
        [SM_EDGE_LIST] = sm_read_edges,
        [SM_NUMBERS] = sm_read_numbers,
    };
    reading *work = state;
    sm_entries *whole = &work->whole;
    bool dry = job->settings.dry_run;
    if (!dry)
        SM_TRY(sm_start_collector(job, &work->collector, SM_FLOAT64));
    for (;;) {
        bool more = false;
        SM_TRY(sm_walk_next(&work->walk, rows_before(work), &more));
        if (!more)
            break;
        sm_entries file = {&work->walk.source, dry ? NULL : add_entry, .context = work};
        SM_TRY(readers[work->importer->format](&file));
        SM_TRY(add_shape(work, &file));
    }
    if (work->importer->options->rows)
        whole->rows = whole->columns = work->importer->options->rows;
    return dry ? SM_OK : sm_end_collector(&work->collector, whole->rows, (uint32_t)whole->columns);
}

/* SVMlight counts from 1, and scikit-learn writes from 0. As there, an index of 0 tells which. */
static sm_status settle_first_index(sm_importer *importer, const sm_entries *whole)
{
    sm_imported *imported = importer->imported;
    sm_rows *rows = &imported->data.rows;
    int trained = importer->model.first_index;
    if (trained == 1 && whole->uses_index_zero)
        return sm_fail(importer->job->error, SM_BAD_INPUT,
                       "%s: it uses index 0, but the model's indices count from 1",
                       imported->data.name);
    if (importer->model.present && trained < 0 && !whole->uses_index_zero && rows->columns > 0 &&
        rows->columns <= importer->model.columns)
        return sm_fail(importer->job->error, SM_BAD_INPUT,
                       "%s: its indices fit the model whether they count from 0 or from 1; add an "
                       "entry 0:0 to any row for the first, or %u:0 for the second",
                       imported->data.name, importer->model.columns);
    imported->first_index = trained >= 0 ? trained : !whole->uses_index_zero;
    if (imported->first_index == 0 || rows->columns == 0)
        return SM_OK;
    sm_note(importer->job, "The svmlight indices count from 1: index 1 is column 0.");
    return sm_rewrite_rows(importer->job, rows, NULL, rows->dtype, 1);
}

static void imagine(sm_importer *importer, const sm_entries *whole)
{
    sm_imported *imported = importer->imported;
    imported->shape_unknown = importer->format != SM_MATRIX_MARKET && importer->format != SM_CLUTO;
    imported->data.rows = (sm_rows){
        .count = whole->rows,
        .columns = (uint32_t)whole->columns,
        .dtype = SM_FLOAT64,
        .entries = whole->count,
    };
    sm_imagine_rows(importer->job, &imported->data.rows, &importer->part, !whole->dense);
}

sm_status sm_import_entries(sm_importer *importer)
{
    sm_job *job = importer->job;
    sm_data *data = &importer->imported->data;
    reading work = {
        .importer = importer,
        .collector = {.name = data->name, .edges = importer->format == SM_EDGE_LIST},
        .whole.dense = true,
    };
    SM_TRY(sm_run_described(job, &(sm_phase){.name = "import", lay_out, read_files, &work}));
    if (work.collector.edges) {
        data->kind = SM_EDGES;
        importer->inputs->inputs[importer->inputs->count - 1].rows = work.whole.rows;
    }
    if (job->settings.dry_run) {
        imagine(importer, &work.whole);
        return SM_OK;
    }
    SM_TRY(sm_collected_rows(&work.collector, &data->rows));
    if (importer->format == SM_SVMLIGHT)
        return settle_first_index(importer, &work.whole);
    if (work.whole.dense && data->rows.columns > 0)
        return sm_rewrite_rows(job, &data->rows, &importer->part, SM_FLOAT64, 0);
    return SM_OK;
}
