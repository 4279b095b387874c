/* The driver: lists the inputs, tells their format, calls its importer, and does what is the same
 * for all formats. */
#include "engine/import/import.h"

#include "engine/import/census.h"
#include "engine/import/matrices.h"
#include "engine/import/model.h"
#include "engine/import/ranks.h"
#include "engine/import/weighting.h"

#include <inttypes.h>

/* What lasts as long as the job. */
typedef struct kept {
    sm_importer importer;
    sm_import_options options;
} kept;

static bool is_text(const sm_importer *importer)
{
    return importer->format >= SM_LINES ||
           (sm_is_table(importer->format) && importer->options->text_column);
}

/* An option that would be ignored is a mistake about the input. */
static sm_status check_options(const sm_importer *importer)
{
    const sm_import_options *options = importer->options;
    sm_format format = importer->format;
    bool text = is_text(importer);
    bool fields = sm_is_table(format) || format == SM_JSON_LINES;
    const struct {
        bool misplaced;
        const char *name;
        const char *purpose;
    } checks[] = {
        {options->dtype && format != SM_RAW, "--dtype", "--format raw"},
        {options->dims && format != SM_RAW, "--dims", "--format raw"},
        {options->rows && format != SM_EDGE_LIST, "--rows", "--format edges"},
        {options->weighting > SM_NO_WEIGHTING && format == SM_EDGE_LIST, "--weighting", "counts"},
        {options->encoding && !sm_is_textual(format), "--encoding", "textual files"},
        {options->columns &&
             (text || !(sm_is_table(format) || strcmp(options->columns, "0-") == 0)),
         "--columns", "tables of numbers"},
        {options->keep_totals && (text || !sm_is_table(format)), "--keep-totals",
         "tables of numbers"},
        {options->header && !sm_is_table(format), "--header", "tables"},
        {options->id_column && !fields, "--id-column", "tables and JSON Lines"},
        {options->text_column && !fields, "--text-column", "tables and JSON Lines"},
        {options->stem && !text, "--stem", "text"},
        {options->stop_words && !text, "--stop-words", "text"},
        {options->min_df != 0 && !text, "--min-df", "text"},
        {options->max_df != 0 && !text, "--max-df", "text"},
        {options->ngrams && !text, "--ngrams", "text"},
    };
    for (size_t index = 0; index < sizeof checks / sizeof *checks; index++)
        if (checks[index].misplaced)
            return sm_fail(importer->job->error, SM_WRONG_CALL,
                           "%s: %s is for %s, but the format is %s%s",
                           importer->imported->data.name, checks[index].name, checks[index].purpose,
                           sm_format_name(format),
                           sm_is_table(format) && !text ? " with no --text-column" : "");
    if (options->rows > SM_MOST_COLUMNS)
        return sm_fail(importer->job->error, SM_WRONG_CALL, "--rows is at most %" PRIu64,
                       SM_MOST_COLUMNS);
    return SM_OK;
}

static sm_status settle_weighting(sm_importer *importer)
{
    const sm_import_options *options = importer->options;
    const sm_import_model *model = &importer->model;
    sm_imported *imported = importer->imported;
    bool text = is_text(importer);
    sm_weighting usual = model->present ? model->weighting : text ? SM_TFIDF : SM_NO_WEIGHTING;
    imported->weighting = options->weighting == SM_DEFAULT_WEIGHTING ? usual : options->weighting;
    if (model->present && imported->weighting != model->weighting)
        return sm_fail(importer->job->error, SM_WRONG_CALL,
                       "%s: the model has another weighting; leave out --weighting",
                       options->model);
    if (model->present && text != (model->kind == SM_TEXT))
        return sm_fail(importer->job->error, SM_BAD_INPUT,
                       "%s: it is read as %s, but the model in %s was trained on %s",
                       imported->data.name, text ? "text" : "numbers", options->model,
                       text ? "numbers" : "text; give --text-column or --format");
    return SM_OK;
}

/* Once the format is known. */
static sm_status check_call(sm_importer *importer)
{
    SM_TRY(check_options(importer));
    SM_TRY(settle_weighting(importer));
    return sm_is_table(importer->format) ? SM_OK : sm_check_unnamed_columns(importer);
}

bool sm_has_destination(const sm_importer *importer)
{
    const sm_import_options *options = importer->options;
    return options->destination.file && !options->in_memory && !options->model &&
           importer->imported->weighting == SM_NO_WEIGHTING;
}

sm_status sm_start_dense(const sm_importer *importer, bool whole, sm_writer *writer)
{
    if (!whole || !sm_has_destination(importer))
        return sm_start_scratch(importer->job, writer);
    sm_writer_start(writer, importer->options->destination);
    return SM_OK;
}

static sm_status import_format(sm_importer *importer)
{
    if (is_text(importer))
        return sm_import_text(importer);
    if (sm_is_table(importer->format))
        return sm_import_table(importer);
    return sm_is_textual(importer->format) ? sm_import_entries(importer)
                                           : sm_import_binary(importer);
}

static sm_status check_shape(sm_importer *importer)
{
    const sm_imported *imported = importer->imported;
    const sm_data *data = &imported->data;
    if (data->rows.count == 0 && !imported->shape_unknown)
        return sm_fail(importer->job->error, SM_BAD_INPUT, "%s: the input is empty: it has no rows",
                       data->name);
    if (importer->model.present)
        return sm_fit_model(importer);
    if (data->rows.columns == 0 && !imported->shape_unknown && data->kind != SM_TEXT)
        return sm_fail(importer->job->error, SM_BAD_INPUT, "%s: the input has no columns",
                       data->name);
    return SM_OK;
}

static sm_status import_files(kept *kept)
{
    sm_importer *importer = &kept->importer;
    sm_imported *imported = importer->imported;
    SM_TRY(sm_recognize_inputs(importer));
    if (!kept->options.text_column &&
        (sm_is_table(importer->format) || importer->format == SM_JSON_LINES))
        kept->options.text_column = importer->model.text_column;
    imported->text_column = kept->options.text_column;
    SM_TRY(check_call(importer));
    imported->counted =
        kept->options.census && sm_is_textual(importer->format) && !importer->inputs->piped;
    SM_TRY(imported->counted ? sm_import_for_size(importer, import_format)
                             : import_format(importer));
    sm_close_input(importer->inputs);
    SM_TRY(check_shape(importer));
    if (imported->weighting == SM_NO_WEIGHTING || is_text(importer))
        return SM_OK;
    return sm_weigh_rows(importer);
}

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static bool wants_local_files(const sm_importer *importer)
{
    return importer->options->local_files && importer->job->ranks > 1;
}

static sm_status prepare(sm_importer *importer)
{
    if (importer->options->model)
        SM_TRY(sm_load_import_model(importer));
    SM_TRY(sm_list_inputs(importer, wants_local_files(importer)));
    importer->job->pass_total = importer->file_bytes;
    importer->imported->inputs = importer->inputs->inputs;
    importer->imported->input_count = importer->inputs->count;
    importer->imported->file_count = importer->file_count;
    return SM_OK;
}

static sm_status try_local_files(sm_importer *importer, bool *opened)
{
    const sm_inputs *inputs = importer->inputs;
    bool weighted = importer->options->weighting > SM_NO_WEIGHTING ||
                    importer->model.weighting > SM_NO_WEIGHTING;
    bool willing = !weighted && !inputs->piped && !sm_is_textual(inputs->chosen) &&
                   importer->model.kind != SM_TEXT;
    SM_TRY(sm_open_local_files(importer, willing, opened));
    if (!*opened)
        return SM_OK;
    SM_TRY(check_call(importer));
    return check_shape(importer);
}

static sm_status import_on_ranks(kept *kept)
{
    sm_importer *importer = &kept->importer;
    sm_job *job = importer->job;
    SM_TRY(sm_begin_inputs(importer));
    if (job->rank == 0)
        SM_TRY(prepare(importer));
    bool local = false;
    if (wants_local_files(importer))
        SM_TRY(try_local_files(importer, &local));
    if (!local && job->rank == 0)
        SM_TRY(import_files(kept));
    if (!local && job->ranks > 1)
        SM_TRY(sm_send_rows(importer));
    return kept->options.in_memory ? sm_load_rows(job, &importer->imported->data.rows) : SM_OK;
}

sm_status sm_import(sm_job *job, const sm_import_options *options, sm_imported *imported)
{
    *imported = (sm_imported){
        .data.name = options->path_count == 1 ? name_of(options->paths[0]) : "the inputs",
        .first_index = -1,
    };
    void *memory = NULL;
    SM_TRY(sm_keep(job, "inputs", 1, sizeof(kept), &memory));
    kept *kept = memory;
    kept->options = *options;
    kept->importer = (sm_importer){job, &kept->options, imported, .model.first_index = -1};
    sm_pass_begin(job, "import", 0, 0);
    SM_TRY(import_on_ranks(kept));
    /* Progress went by bytes, but the summary counts rows. */
    job->pass_rows = imported->data.rows.count;
    sm_pass_end(job);
    return SM_OK;
}
