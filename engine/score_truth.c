#include "engine/score_truth.h"

#include "engine/import/builders.h"
#include "engine/import/table_reader.h"
#include "engine/kernels/kernel.h"
#include "io/format/dense.h"
#include "io/format/json_lines.h"

#include <stdalign.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct reading {
    sm_truth *truth;
    sm_walk walk;
    sm_csv csv;
    void *json_memory;
    size_t json_bytes;
    sm_writer classes;
} reading;

static void lay_out(sm_plan *plan, void *context)
{
    reading *state = context;
    sm_importer *importer = &state->truth->importer;
    sm_take_walk(plan, &state->walk, importer);
    sm_take_writer(plan, 0, &state->classes, sm_stream_bytes(plan));
    if (sm_is_table(importer->format))
        sm_take_csv(plan, &state->csv, &state->walk.source);
    if (importer->format != SM_JSON_LINES)
        return;
    state->json_bytes = SM_JSON_BYTES_PER_BUFFERED * state->walk.source.capacity;
    state->json_memory = sm_take(plan, "JSON parser", state->json_bytes, 1);
}

static sm_status add_class(reading *state, const void *bytes, size_t length)
{
    uint64_t class = XXH3_64bits(bytes, length) | 1;
    sm_write(&state->classes, &class, sizeof class);
    return state->truth->rows++ % 65536 ? SM_OK : sm_walk_progress(&state->walk);
}

static sm_status read_lines(reading *state)
{
    for (;;) {
        char *line = NULL;
        size_t length = 0;
        SM_TRY(sm_source_line(&state->walk.source, &line, &length));
        if (!line)
            return SM_OK;
        sm_cell name = sm_trimmed((sm_cell){line, length});
        state->truth->blank_lines = name.length ? 0 : state->truth->blank_lines + 1;
        state->truth->divided_lines += strcspn(line, ",;\t") < length;
        SM_TRY(add_class(state, name.text, name.length));
    }
}

static sm_status read_table(reading *state, const char *name)
{
    sm_csv *csv = &state->csv;
    uint32_t column = 0;
    SM_TRY(sm_open_table(&state->walk, csv, name));
    if (name && csv->columns > 0)
        SM_TRY(sm_csv_find_column(csv, "--truth-column", name, strlen(name), &column));
    else if (csv->columns > 1)
        return sm_csv_fail(csv, " has %u columns; name one with --truth-column", csv->columns);
    for (;;) {
        bool more = false;
        SM_TRY(sm_csv_next(csv, &more));
        if (!more)
            return SM_OK;
        sm_cell cell = sm_trimmed(sm_record_cell(&csv->row, column));
        bool totals = sm_is_total(sm_trimmed(sm_record_cell(&csv->row, 0)));
        state->truth->blank_lines = totals ? state->truth->blank_lines + 1 : 0;
        SM_TRY(add_class(state, cell.text, cell.length));
    }
}

static sm_status read_json(reading *state, const char *name)
{
    sm_source *source = &state->walk.source;
    sm_release_json_memory(state->json_memory, state->json_bytes);
    for (;;) {
        sm_json_line line = {0};
        sm_json_field field = {.name = name ? name : "label", .option = "--truth-column"};
        SM_TRY(sm_next_json_line(source, state->json_bytes, &line));
        if (!line.text)
            break;
        SM_TRY(sm_read_json_fields(&line, &field, 1, source->error));
        SM_TRY(add_class(state, field.value, field.length));
    }
    sm_release_json_memory(state->json_memory, state->json_bytes);
    return SM_OK;
}

/* Equal numbers have equal bytes, but for the two zeros and the padding of long doubles. */
static sm_status add_number(reading *state, const sm_dense_header *header, const char *stored)
{
    alignas(long double) char number[sizeof(long double)];
    double value = 0;
    memcpy(number, stored, sm_stored_bytes(header));
    sm_normalize_numbers(header, number, 1);
    state->truth->importer.job->kernel->to_doubles(number, header->dtype, 1, &value);
    return add_class(state, number, value == 0 ? 0 : sm_dtype_bytes(header->dtype));
}

static sm_status read_array(reading *state, bool npy)
{
    sm_source *source = &state->walk.source;
    sm_dense_header header;
    SM_TRY(npy ? sm_read_npy_header(source, &header) : sm_read_idx_header(source, &header));
    if (header.columns != 1)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: the array has %u columns; the truth is one class for each row",
                       source->name, header.columns);
    size_t bytes = header.string_bytes ? header.string_bytes : sm_stored_bytes(&header);
    for (uint64_t row = 0; row < header.rows; row++) {
        char *element = NULL;
        size_t held = 0;
        SM_TRY(sm_source_peek(source, bytes, &element, &held));
        if (held < bytes)
            return sm_fail_cut_short(source, row, header.rows, "rows");
        SM_TRY(header.string_bytes ? add_class(state, element, bytes)
                                   : add_number(state, &header, element));
        sm_source_skip(source, bytes);
    }
    return SM_OK;
}

static sm_status read_file(sm_job *job, reading *state)
{
    sm_format format = state->truth->importer.format;
    const char *column = state->truth->options.text_column;
    const char *name = state->walk.source.name;
    if (format == SM_LINES && !state->truth->options.format) {
        sm_format seen = SM_UNKNOWN_FORMAT;
        SM_TRY(sm_recognize_magic(&state->walk.source, &seen));
        format = seen == SM_IDX ? seen : format;
    }
    if (sm_is_table(format))
        return read_table(state, column);
    if (format == SM_JSON_LINES)
        return read_json(state, column);
    if (column)
        return sm_fail(job->error, SM_WRONG_CALL,
                       "%s: --truth-column is for tables and JSON Lines, but the format is %s",
                       name, sm_format_name(format));
    if (format == SM_NPY || format == SM_IDX)
        return read_array(state, format == SM_NPY);
    if (format == SM_LINES)
        return read_lines(state);
    return sm_fail(job->error, SM_BAD_INPUT,
                   "%s: the format is %s; save the classes one a line, or as .npy", name,
                   sm_format_name(format));
}

static sm_status run(sm_job *job, void *context)
{
    reading *state = context;
    bool more = false;
    SM_TRY(sm_start_scratch(job, &state->classes));
    state->truth->classes = state->classes.array;
    SM_TRY(sm_walk_next(&state->walk, 0, &more));
    while (more) {
        SM_TRY(read_file(job, state));
        SM_TRY(sm_walk_next(&state->walk, state->truth->rows, &more));
    }
    return sm_writer_flush(&state->classes);
}

sm_status sm_read_truth(sm_job *job, const sm_import_options *options, sm_truth *truth)
{
    sm_importer *importer = &truth->importer;
    *truth = (sm_truth){.options = *options};
    *importer = (sm_importer){.job = job, .options = &truth->options, .imported = &truth->imported};
    /* Classes may hold anything, so their lines are not searched for the signs of a format. */
    if (!options->text_column && sm_format_of_path(options->paths[0]) == SM_UNKNOWN_FORMAT)
        importer->format = options->header == SM_WITH_HEADER ? SM_CSV : SM_LINES;
    SM_TRY(sm_begin_inputs(importer));
    SM_TRY(sm_list_inputs(importer, false));
    SM_TRY(sm_recognize_inputs(importer));
    reading state = {.truth = truth};
    sm_phase phase = {.name = "truth", .lay_out = lay_out, .run = run, .state = &state};
    if (job->settings.dry_run)
        return sm_phase_run_or_describe(job, &phase);
    sm_pass_begin(job, "truth", 0, importer->file_bytes);
    SM_TRY(sm_phase_run(job, &phase));
    job->pass_rows = truth->rows;
    sm_pass_end(job);
    return SM_OK;
}
