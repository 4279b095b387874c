/* Imports matrices that are written as text. */
#include "engine/import/matrices.h"

#include "engine/arithmetic.h"
#include "engine/conveyor.h"
#include "engine/import/collector.h"
#include "engine/import/pieces.h"

#include <inttypes.h>

typedef struct reading {
    sm_importer *importer;
    sm_walk walk;
    sm_pieces pieces;
    sm_collector collector;
    sm_writer dense;  /* in its place, for rows of numbers */
    sm_entries whole; /* the shape of the files so far */
} reading;

static bool is_numbers(const reading *work)
{
    return work->importer->format == SM_NUMBERS;
}

static void lay_out(sm_plan *plan, void *state)
{
    reading *work = state;
    if (is_numbers(work))
        sm_take_writer(plan, 0, &work->dense, sm_stream_bytes(plan));
    else
        sm_take_collector(plan, &work->collector);
    sm_take_walk(plan, &work->walk, work->importer);
    sm_take_pieces(plan, &work->pieces, &work->walk.source);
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

/* Adding 0 makes a negative zero the same as in the sparse formats. */
static void write_values(sm_writer *writer, const sm_entry *entries, size_t count)
{
    for (size_t index = 0; index < count; index++)
        sm_write(writer, &(double){entries[index].value + 0.0}, sizeof(double));
}

static sm_status drain(sm_entries *file)
{
    reading *work = file->context;
    size_t count = file->listed;
    file->listed = 0;
    SM_TRY(check_rows(work, rows_before(work) + file->rows));
    for (size_t index = 0; rows_before(work) && index < count; index++)
        file->list[index].place += rows_before(work) << 32;
    if (is_numbers(work))
        write_values(&work->dense, file->list, count);
    else
        SM_TRY(sm_collect(&work->collector, file->list, count));
    return sm_walk_progress(&work->walk);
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

static sm_status read_file(sm_job *job, reading *work)
{
    static sm_status (*const beginnings[])(sm_entries *) = {
        [SM_MATRIX_MARKET] = sm_begin_matrix_market,
        [SM_SVMLIGHT] = sm_begin_svmlight,
        [SM_CLUTO] = sm_begin_cluto,
        [SM_EDGE_LIST] = sm_begin_edges,
        [SM_NUMBERS] = sm_begin_numbers,
    };
    sm_entries file = {.source = &work->walk.source,
                       .drain = drain,
                       .context = work,
                       .row_limit = work->importer->options->rows};
    SM_TRY(beginnings[work->importer->format](&file));
    if (!job->settings.dry_run)
        SM_TRY(sm_read_pieces(job, &work->pieces, &file));
    return add_shape(work, &file);
}

static sm_status finish(reading *work)
{
    sm_rows *rows = &work->importer->imported->data.rows;
    uint32_t columns = (uint32_t)work->whole.columns;
    if (!is_numbers(work))
        return sm_end_collector(&work->collector, work->whole.rows, columns);
    *rows = (sm_rows){.columns = columns, .dtype = SM_FLOAT64};
    return sm_finish_dense(&work->dense, &work->importer->part, rows);
}

static sm_status read_files(sm_job *job, void *state)
{
    reading *work = state;
    bool dry = job->settings.dry_run;
    if (!dry)
        SM_TRY(is_numbers(work) ? sm_start_dense(work->importer, true, &work->dense)
                                : sm_start_collector(job, &work->collector, SM_FLOAT64));
    for (;;) {
        bool more = false;
        SM_TRY(sm_walk_next(&work->walk, rows_before(work), &more));
        if (!more)
            break;
        SM_TRY(read_file(job, work));
    }
    if (work->importer->options->rows)
        work->whole.rows = work->whole.columns = work->importer->options->rows;
    return dry ? SM_OK : finish(work);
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
    bool edges = importer->format == SM_EDGE_LIST;
    reading work = {
        .importer = importer,
        .collector = {.name = data->name,
                      .edges = edges,
                      .mirrored = edges && !importer->options->pairs_once},
        .whole.dense = true,
    };
    unsigned threads = sm_is_small(importer) ? 1 : sm_conveyor_threads(job);
    SM_TRY(
        sm_run_described(job, &(sm_phase){.name = "import", lay_out, read_files, &work, threads}));
    if (edges) {
        data->kind = SM_EDGES;
        importer->inputs->inputs[importer->inputs->count - 1].rows = work.whole.rows;
    }
    if (job->settings.dry_run) {
        imagine(importer, &work.whole);
        return SM_OK;
    }
    if (is_numbers(&work))
        return SM_OK;
    SM_TRY(sm_collected_rows(&work.collector, &data->rows));
    if (importer->format == SM_SVMLIGHT)
        return settle_first_index(importer, &work.whole);
    if (work.whole.dense && data->rows.columns > 0)
        return sm_rewrite_rows(job, &data->rows, &importer->part, SM_FLOAT64, 0);
    return SM_OK;
}
