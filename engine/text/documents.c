#include "engine/text/documents.h"

#include "engine/arithmetic.h"
#include "io/format/utf8.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LARGEST_BUNDLE = 128 * 1024,
    BYTES_PER_PASSAGE = 48, /* shorter passages leave a bundle partly empty */
    LONGEST_FILE = 1 << 30  /* so that no term's count overflows */
};

static size_t bundle_bytes(const sm_plan *plan)
{
    return sm_min(sm_stream_bytes(plan), LARGEST_BUNDLE);
}

void sm_take_documents(sm_plan *plan, sm_documents *documents, sm_importer *importer)
{
    *documents = (sm_documents){.importer = importer};
    sm_take_walk(plan, &documents->walk, importer);
    if (sm_is_table(importer->format))
        sm_take_csv(plan, &documents->csv, &documents->walk.source);
    if (importer->format != SM_JSON_LINES)
        return;
    documents->usual_cost = 2 * bundle_bytes(plan);
    documents->longest_cost =
        SM_JSON_BYTES_PER_BUFFERED * sm_max(documents->walk.source.capacity, plan->room / 8);
    documents->json_bytes = documents->longest_cost + (plan->threads - 1) * documents->usual_cost;
    documents->json_memory = sm_take(plan, "JSON parser", documents->json_bytes, 1);
}

void sm_take_bundle(sm_plan *plan, sm_bundle *bundle)
{
    bundle->capacity = bundle_bytes(plan);
    bundle->most_passages = bundle->capacity / BYTES_PER_PASSAGE;
    bundle->bytes = sm_take(plan, "documents", bundle->capacity, 1);
    bundle->passages = sm_take(plan, "documents", bundle->most_passages, sizeof(sm_passage));
}

void sm_release_parser_memory(const sm_documents *documents)
{
    if (documents->json_memory)
        sm_release_json_memory(documents->json_memory, documents->json_bytes);
}

/* Each of the readers below leaves the passage's text NULL at the end of a file. */

static sm_status read_line(sm_documents *documents, sm_passage *passage)
{
    char *line = NULL;
    size_t length = 0;
    SM_TRY(sm_source_line(&documents->walk.source, &line, &length));
    passage->text = line;
    passage->length = (uint32_t)length;
    passage->line = documents->walk.source.line;
    return SM_OK;
}

/* An empty passage with the file's name ends the document. */
static sm_status read_line_of_file(sm_documents *documents, sm_passage *passage)
{
    const sm_source *source = &documents->walk.source;
    SM_TRY(read_line(documents, passage));
    passage->unfinished = passage->text != NULL;
    documents->file_bytes += passage->length + 1;
    if (documents->file_bytes > LONGEST_FILE)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: the document is longer than the limit of 1 GiB; for a document a line "
                       "give --format lines",
                       source->name);
    if (!passage->unfinished) {
        passage->text = "";
        passage->id = documents->walk.within;
        passage->id_length = (uint32_t)strlen(passage->id);
        documents->file_open = false;
    }
    return SM_OK;
}

static sm_status parse_json(const sm_documents *documents, const char *file, sm_passage *passage,
                            sm_error *error)
{
    const sm_import_options *options = documents->importer->options;
    sm_json_field fields[] = {
        {.name = options->text_column ? options->text_column : "text", .option = "--text-column"},
        {.name = options->id_column ? options->id_column : "id",
         .option = options->id_column ? "--id-column" : NULL},
    };
    sm_json_line line = {(char *)passage->text, passage->length, file, passage->line, 0};
    SM_TRY(sm_read_json_fields(&line, fields, 2, error));
    *passage = (sm_passage){.text = fields[0].value,
                            .length = (uint32_t)fields[0].length,
                            .id = fields[1].value,
                            .id_length = (uint32_t)fields[1].length,
                            .line = passage->line};
    return SM_OK;
}

static sm_status read_json(sm_documents *documents, sm_passage *passage)
{
    sm_source *source = &documents->walk.source;
    sm_json_line line = {0};
    SM_TRY(sm_next_json_line(source, documents->longest_cost, &line));
    *passage = (sm_passage){
        .text = line.text, .length = (uint32_t)line.length, .line = line.number, .json = true};
    if (line.text && line.cost > documents->usual_cost)
        return parse_json(documents, source->name, passage, source->error);
    return SM_OK;
}

static sm_status read_row(sm_documents *documents, sm_passage *passage)
{
    bool more = false;
    SM_TRY(sm_csv_next(&documents->csv, &more));
    if (!more)
        return SM_OK;
    sm_cell cell = sm_record_cell(&documents->csv.row, documents->text_column);
    passage->text = cell.text;
    passage->length = (uint32_t)cell.length;
    passage->line = documents->csv.line;
    if (documents->importer->options->id_column) {
        cell = sm_record_cell(&documents->csv.row, documents->id_column);
        passage->id = cell.text;
        passage->id_length = (uint32_t)cell.length;
    }
    return SM_OK;
}

static sm_status read_passage(sm_documents *documents, sm_passage *passage)
{
    *passage = (sm_passage){0};
    switch (documents->importer->format) {
    case SM_LINES:
        return read_line(documents, passage);
    case SM_JSON_LINES:
        return read_json(documents, passage);
    case SM_DOCUMENTS:
        return read_line_of_file(documents, passage);
    default:
        return read_row(documents, passage);
    }
}

static sm_status open_table(sm_documents *documents)
{
    const char *text = documents->importer->options->text_column;
    const char *id = documents->importer->options->id_column;
    sm_csv *csv = &documents->csv;
    SM_TRY(sm_open_table(&documents->walk, csv, text));
    if (csv->columns == 0)
        return SM_OK;
    SM_TRY(sm_csv_find_column(csv, "--text-column", text, strlen(text), &documents->text_column));
    return id ? sm_csv_find_column(csv, "--id-column", id, strlen(id), &documents->id_column)
              : SM_OK;
}

static sm_status open_next_file(sm_documents *documents)
{
    documents->file_bytes = 0;
    SM_TRY(sm_walk_next(&documents->walk, documents->count, &documents->file_open));
    return documents->file_open && sm_is_table(documents->importer->format) ? open_table(documents)
                                                                            : SM_OK;
}

static const char *copy_into(sm_bundle *bundle, const char *text, size_t length)
{
    bundle->used += length;
    return text ? memcpy(bundle->bytes + bundle->used - length, text, length) : NULL;
}

/* Moves the waiting passage into the bundle, unless it is better off in the next. */
static bool admit(sm_documents *documents, sm_bundle *bundle, bool *borrows)
{
    sm_passage *passage = &documents->waiting;
    size_t bytes = (size_t)passage->length + passage->id_length;
    *borrows = bytes > bundle->capacity;
    if (!*borrows) {
        if (bytes > bundle->capacity - bundle->used)
            return false;
        passage->text = copy_into(bundle, passage->text, passage->length);
        passage->id = copy_into(bundle, passage->id, passage->id_length);
    }
    bundle->passages[bundle->count++] = *passage;
    documents->count += !passage->unfinished;
    passage->text = NULL;
    return true;
}

sm_status sm_read_bundle(sm_documents *documents, sm_bundle *bundle, bool *last, bool *borrows)
{
    sm_passage *waiting = &documents->waiting;
    bundle->count = 0;
    bundle->used = 0;
    if (!documents->file_open && !waiting->text) {
        SM_TRY(open_next_file(documents));
        *last = !documents->file_open;
        if (*last) {
            sm_note_blank_rows(documents->importer->job, &documents->csv);
            return SM_OK;
        }
    }
    snprintf(bundle->file, sizeof bundle->file, "%s", documents->walk.source.name);
    while (bundle->count < bundle->most_passages && !*borrows) {
        if (!waiting->text && documents->file_open)
            SM_TRY(read_passage(documents, waiting));
        documents->file_open &= waiting->text != NULL;
        if (!waiting->text || !admit(documents, bundle, borrows))
            break;
    }
    if (documents->count > UINT32_MAX)
        return sm_fail(documents->walk.source.error, SM_BAD_INPUT,
                       "%s: there are more documents than the limit of %" PRIu32, bundle->file,
                       UINT32_MAX);
    return sm_walk_progress(&documents->walk);
}

sm_status sm_open_passage(const sm_documents *documents, const sm_bundle *bundle,
                          sm_passage *passage, sm_error *error)
{
    if (passage->json)
        return parse_json(documents, bundle->file, passage, error);
    /* jansson has checked its lines, and a file's name may be any bytes. */
    sm_format format = documents->importer->format;
    if (format == SM_JSON_LINES ||
        (sm_is_text(passage->text, passage->length) &&
         (format == SM_DOCUMENTS || sm_is_text(passage->id, passage->id_length))))
        return SM_OK;
    return sm_fail(error, SM_BAD_INPUT,
                   "%s: line %" PRIu64 ": the bytes are not UTF-8 text; give their --encoding",
                   bundle->file, passage->line);
}
