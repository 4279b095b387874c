/* Opens an input as a source, and tells its format from the options, its name and its content. */
#include "engine/import/inputs.h"

#include "engine/arithmetic.h"

enum {
    SAMPLED_DOCUMENTS = 8
};

static sm_format expected_format(const sm_importer *importer, const char *path)
{
    const sm_import_options *options = importer->options;
    sm_format format = importer->inputs->chosen;
    if (format == SM_UNKNOWN_FORMAT)
        format = sm_format_of_path(path);
    if (format == SM_UNKNOWN_FORMAT)
        format = importer->format;
    return format == SM_UNKNOWN_FORMAT && (options->dtype || options->dims) ? SM_RAW : format;
}

static sm_status open_source(sm_source *source, const sm_file *file, sm_format format)
{
    /* The header of an .fbin file of 559,903 rows begins as gzip does. */
    bool counted = format == SM_FBIN || format == SM_U8BIN || format == SM_I8BIN;
    if (counted && !sm_is_pipe(file) && !sm_path_ends_with(file->name, ".gz"))
        return sm_source_open_packed(source, &(sm_packed){{file, 0}, file->size, SM_PLAIN, 0});
    return sm_source_open(source, file);
}

static sm_status begin_text(sm_importer *importer, sm_source *source)
{
    sm_inputs *inputs = importer->inputs;
    const char *encoding = importer->options->encoding;
    if (encoding && !inputs->decoder) {
        iconv_t decoder = iconv_open("UTF-8", encoding);
        if ((intptr_t)decoder == -1)
            return sm_fail(source->error, SM_WRONG_CALL,
                           "--encoding %s is unknown; iconv -l lists the names", encoding);
        inputs->decoder = decoder;
    }
    if (inputs->decoder)
        iconv(inputs->decoder, NULL, NULL, NULL, NULL);
    return sm_source_begin_text(source, inputs->decoder);
}

static sm_format hinted_format(const sm_importer *importer)
{
    const sm_import_options *options = importer->options;
    if (options->content != SM_ANY_CONTENT)
        return SM_NUMBERS;
    if (options->columns || options->header || options->id_column || options->text_column ||
        options->categories)
        return SM_CSV;
    if (options->stem || options->stop_words || options->ngrams)
        return SM_LINES;
    return importer->model.kind == SM_TABLE ? SM_CSV : SM_UNKNOWN_FORMAT;
}

sm_status sm_begin_input(sm_importer *importer, const char *path, sm_source *source,
                         sm_format *format)
{
    sm_inputs *inputs = importer->inputs;
    SM_TRY(sm_open_input(importer, path));
    *format = expected_format(importer, path);
    SM_TRY(open_source(source, &inputs->current, *format));
    sm_format seen = *format == SM_DOCUMENTS ? SM_UNKNOWN_FORMAT : *format;
    SM_TRY(sm_recognize_magic(source, &seen));
    if (inputs->chosen == SM_UNKNOWN_FORMAT)
        *format = seen;
    else if (sm_is_textual(*format) && seen != SM_UNKNOWN_FORMAT && !sm_is_textual(seen))
        return sm_fail(source->error, SM_BAD_INPUT, "%s: this is an %s file, not text",
                       source->name, sm_format_name(seen));
    if (*format != SM_UNKNOWN_FORMAT)
        return sm_is_textual(*format) ? begin_text(importer, source) : SM_OK;
    SM_TRY(begin_text(importer, source));
    *format = hinted_format(importer);
    return sm_recognize_text(source, importer->model.text_column, format);
}

typedef struct recognition {
    sm_importer *importer;
    sm_source source;
    sm_reader list;
} recognition;

static void lay_out_recognition(sm_plan *plan, void *state)
{
    /* A small reader fetches no more than the look needs. */
    size_t room = plan->room;
    plan->room = 0;
    recognition *look = state;
    sm_take_source(plan, &look->source, 0);
    if (look->importer->inputs->list.file)
        sm_take_reader(plan, 0, &look->list, SM_BLOCK_BYTES);
    plan->room = room;
}

static sm_status recognize(sm_job *job, void *state)
{
    (void)job;
    recognition *look = state;
    sm_format format = SM_UNKNOWN_FORMAT;
    SM_TRY(sm_begin_input(look->importer, look->importer->inputs->inputs[0].path, &look->source,
                          &format));
    look->importer->format = format;
    return SM_OK;
}

/* The shards of a table may have no telling names either, as Spark's part-00000 has not. */
static sm_status confirm_documents(sm_job *job, void *state)
{
    recognition *look = state;
    sm_inputs *inputs = look->importer->inputs;
    sm_numbers_seen seen = SM_TOO_SHORT;
    sm_reader_start(&look->list, inputs->list, 1, 0, inputs->list_bytes);
    uint64_t files = sm_min(look->importer->file_count, SAMPLED_DOCUMENTS);
    for (; files > 0 && seen == SM_TOO_SHORT; files--) {
        SM_TRY(sm_next_listed(inputs, &look->list, &(sm_listed){0}));
        SM_TRY(sm_begin_input(look->importer, inputs->path, &look->source, &(sm_format){0}));
        SM_TRY(sm_look_for_numbers(&look->source, &seen));
        sm_source_close(&look->source);
        sm_close_input(inputs);
    }
    if (seen != SM_ROWS_OF_NUMBERS)
        return SM_OK;
    return sm_fail(job->error, SM_BAD_INPUT,
                   "%s: it holds numbers, but its folder would be read as a document a file; say "
                   "what the files are with --format csv, tsv, numbers or documents",
                   inputs->path);
}

sm_status sm_recognize_inputs(sm_importer *importer)
{
    bool documents = importer->inputs->chosen == SM_DOCUMENTS;
    importer->format = documents ? SM_DOCUMENTS : importer->format;
    if (documents && (importer->options->format || importer->model.present ||
                      importer->inputs->piped || hinted_format(importer) == SM_LINES))
        return SM_OK;
    recognition look = {.importer = importer};
    sm_phase phase = {
        .name = "import", lay_out_recognition, documents ? confirm_documents : recognize, &look};
    return sm_phase_run(importer->job, &phase);
}

sm_status sm_fail_mixed(const sm_importer *importer, const char *name, sm_format format)
{
    return sm_fail(importer->job->error, SM_BAD_INPUT,
                   "%s: its format is %s, but that of %s is %s; name files of one kind, or give "
                   "--format",
                   name, sm_format_name(format), importer->inputs->inputs[0].path,
                   sm_format_name(importer->format));
}
