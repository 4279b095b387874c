/* The file import.model holds a `record`, the text column and a table's headings, each ended by a
 * zero, and then REORDERED and HEADED where they apply. A matrix that was taken as it stood needs
 * no such file. */
#include "engine/import/model.h"

#include "engine/arithmetic.h"
#include "engine/import/inputs.h"
#include "engine/import/store.h"
#include "engine/output/arrays.h"
#include "io/format/dense.h"
#include "io/format/npy_header.h"

#include <stdio.h>

#define MODEL_NAME "import.model"
#define IDF_NAME "idf.npy"
#define REORDERED "reordered"
#define HEADED "headed"
#define MODEL_MAGIC "starmeans import 1\n"

typedef struct record {
    char magic[sizeof MODEL_MAGIC];
    uint32_t kind;
    uint32_t weighting;
    int32_t first_index;
    uint32_t names;
} record;

typedef struct saving {
    const sm_imported *imported;
    sm_reader starts;
    sm_reader bytes;
    sm_writer writer;
} saving;

static void lay_out_saving(sm_plan *plan, void *state)
{
    saving *work = state;
    sm_take_reader(plan, 0, &work->starts, SM_BLOCK_BYTES);
    sm_take_reader(plan, 0, &work->bytes, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &work->writer, SM_BLOCK_BYTES);
}

static sm_status copy_bytes(saving *work, uint64_t bytes)
{
    for (size_t count = 1; bytes > 0 && count > 0; bytes -= count) {
        const void *data = NULL;
        SM_TRY(sm_reader_take(&work->bytes, bytes, &data, &count));
        sm_write(&work->writer, data, count);
    }
    return SM_OK;
}

static sm_status write_names(saving *work, uint32_t count)
{
    const sm_strings *names = &work->imported->data.names;
    uint64_t total = 0;
    SM_TRY(sm_window_copy(&work->starts.window, names->starts, count * sizeof total, &total,
                          sizeof total));
    sm_reader_start(&work->starts, names->starts, sizeof total, 1, (uint64_t)count + 1);
    sm_reader_start(&work->bytes, names->bytes, 1, 0, total);
    for (uint64_t start = 0, end = 0; count > 0; count--, start = end) {
        SM_TRY(sm_reader_copy(&work->starts, &end, 1));
        SM_TRY(copy_bytes(work, end - start));
        sm_write(&work->writer, "", 1);
    }
    return SM_OK;
}

static sm_status save(sm_job *job, void *state)
{
    saving *work = state;
    const sm_imported *imported = work->imported;
    uint32_t columns = imported->data.rows.columns;
    bool named = imported->data.kind == SM_TABLE && imported->data.names.starts.file;
    record record = {MODEL_MAGIC, imported->data.kind, imported->weighting, imported->first_index,
                     named ? columns : 0};
    const char *text_column = imported->text_column ? imported->text_column : "";
    sm_array array = {NULL, 0};
    SM_TRY(sm_result_file(job, MODEL_NAME, &array.file));
    sm_writer_start(&work->writer, array);
    sm_write(&work->writer, &record, sizeof record);
    sm_write(&work->writer, text_column, strlen(text_column) + 1);
    if (named)
        SM_TRY(write_names(work, columns));
    if (named && imported->reordered)
        sm_write(&work->writer, REORDERED, sizeof REORDERED);
    if (named && imported->headed)
        sm_write(&work->writer, HEADED, sizeof HEADED);
    SM_TRY(sm_writer_flush(&work->writer));
    if (imported->weighting != SM_TFIDF)
        return SM_OK;
    SM_TRY(sm_create_result_array(job, IDF_NAME, SM_FLOAT64, columns, 0, &array));
    sm_writer_start(&work->writer, array);
    sm_reader_start(&work->bytes, imported->idf, 1, 0, columns * sizeof(double));
    SM_TRY(copy_bytes(work, columns * sizeof(double)));
    return sm_writer_flush(&work->writer);
}

sm_status sm_save_import_model(sm_job *job, const sm_imported *imported)
{
    sm_data_kind kind = imported->data.kind;
    bool plain = kind != SM_TABLE && kind != SM_TEXT && imported->weighting == SM_NO_WEIGHTING &&
                 imported->first_index < 0;
    if (plain || job->rank != 0 || job->settings.dry_run)
        return SM_OK;
    saving work = {.imported = imported};
    if (kind == SM_TEXT)
        SM_TRY(sm_save_text_model(job, imported));
    return sm_phase_run(job, &(sm_phase){.name = "model", lay_out_saving, save, &work});
}

typedef struct loading {
    sm_import_model *model;
    const sm_file *centers;
    const sm_file *file;
    char *bytes; /* all of that file */
    sm_source source;
} loading;

static void lay_out_loading(sm_plan *plan, void *state)
{
    sm_take_source(plan, &((loading *)state)->source, 0);
}

static sm_status load(sm_job *job, void *state)
{
    (void)job;
    loading *work = state;
    sm_dense_header header;
    SM_TRY(sm_source_open(&work->source, work->centers));
    SM_TRY(sm_read_npy_header(&work->source, &header));
    work->model->columns = header.columns;
    if (!work->file)
        return SM_OK;
    size_t count = 0;
    SM_TRY(sm_source_open(&work->source, work->file));
    return sm_source_read(&work->source, work->bytes, work->file->size, &count);
}

static bool take_word(const char **next, const char *end, const char *word)
{
    bool found = *next < end && strcmp(*next, word) == 0;
    *next += found ? strlen(word) + 1 : 0;
    return found;
}

static bool parse_model(const char *bytes, size_t size, sm_import_model *model)
{
    record record;
    if (size <= sizeof record || bytes[size - 1] != '\0')
        return false;
    memcpy(&record, bytes, sizeof record);
    const char *text_column = bytes + sizeof record;
    const char *next = text_column;
    const char *end = bytes + size;
    uint64_t strings = 0;
    for (; strings <= record.names && next < end; strings++)
        next += strlen(next) + 1;
    model->reordered = take_word(&next, end, REORDERED);
    model->headed = take_word(&next, end, HEADED);
    if (memcmp(record.magic, MODEL_MAGIC, sizeof record.magic) != 0 || record.kind > SM_EDGES ||
        record.weighting < SM_NO_WEIGHTING || record.weighting > SM_TFIDF ||
        record.first_index < -1 || record.first_index > 1 || strings <= record.names ||
        next < end ||
        (record.names ? record.names != model->columns : model->reordered || model->headed))
        return false;
    model->kind = record.kind;
    model->weighting = record.weighting;
    model->first_index = record.first_index;
    model->text_column = *text_column ? text_column : NULL;
    model->names = record.names ? text_column + strlen(text_column) + 1 : NULL;
    return true;
}

static sm_status fail_damaged(sm_job *job, const sm_file *file)
{
    return sm_fail(job->error, SM_BAD_INPUT,
                   "%s: the file is damaged, or does not go with the centers; run kmeans again",
                   file->name);
}

sm_status sm_load_import_model(sm_importer *importer)
{
    sm_job *job = importer->job;
    const char *folder = importer->options->model;
    sm_import_model *model = &importer->model;
    model->present = true;
    model->weighting = SM_NO_WEIGHTING;
    loading work = {.model = model};
    SM_TRY(sm_open_side_file(importer, folder, "centers.npy", &work.centers));
    if (sm_folder_holds(folder, MODEL_NAME)) {
        void *memory = NULL;
        SM_TRY(sm_open_side_file(importer, folder, MODEL_NAME, &work.file));
        SM_TRY(sm_keep(job, "model", work.file->size, 1, &memory));
        work.bytes = memory;
    }
    SM_TRY(sm_phase_run(job, &(sm_phase){.name = "model", lay_out_loading, load, &work}));
    if (work.file && !parse_model(work.bytes, work.file->size, model))
        return fail_damaged(job, work.file);
    if (!work.file && sm_folder_holds(folder, IDF_NAME))
        return sm_fail(job->error, SM_BAD_INPUT, "%s: %s is missing; copy the whole result", folder,
                       MODEL_NAME);
    if (model->weighting != SM_TFIDF)
        return SM_OK;
    model->idf.offset = SM_NPY_HEADER_BYTES;
    SM_TRY(sm_open_side_file(importer, folder, IDF_NAME, &model->idf.file));
    if (model->idf.file->size != model->idf.offset + model->columns * sizeof(double))
        return fail_damaged(job, model->idf.file);
    return SM_OK;
}

sm_status sm_check_unnamed_columns(const sm_importer *importer)
{
    if (!importer->model.reordered || importer->options->columns)
        return SM_OK;
    return sm_fail(
        importer->job->error, SM_BAD_INPUT,
        "%s: its columns cannot be matched by name, and the model in %s took its own "
        "out of their file's order, from '%.40s' on; give --columns in the model's order, "
        "or --columns 0- if they are in it",
        importer->imported->data.name, importer->options->model, importer->model.names);
}

sm_status sm_fit_model(sm_importer *importer)
{
    sm_data *data = &importer->imported->data;
    uint32_t columns = importer->model.columns;
    if (importer->imported->shape_unknown ||
        (sm_is_sparse(&data->rows) && data->rows.columns < columns))
        data->rows.columns = columns;
    if (data->rows.columns == columns)
        return SM_OK;
    return sm_fail(importer->job->error, SM_BAD_INPUT,
                   "%s: it has %u columns, but the model in %s has %u", data->name,
                   data->rows.columns, importer->options->model, columns);
}
