#include "cli/saved.h"

#include "cli/summary.h"
#include "io/format/csv_writer.h"

#include <csv.h>
#include <errno.h>
#include <string.h>

enum {
    PIECE_BYTES = 16 * 1024
};

typedef struct table {
    line_visitor *visit;
    void *context;
    uint64_t lines; /* that were sound, the header included */
    bool damaged;
    saved_line header;
    saved_line line;
} table;

static void on_cell(void *text, size_t length, void *context)
{
    table *state = context;
    saved_line *line = state->lines ? &state->line : &state->header;
    const char *cell = length ? text : "";
    if (*cell == '\'' && sm_is_formula(cell + 1, length - 1))
        cell++;
    if (line->count < KEPT_CELLS)
        excerpt(line->cells[line->count], sizeof *line->cells, cell, KEPT_CHARACTERS);
    line->count++;
}

static void on_line_end(int terminator, void *context)
{
    (void)terminator;
    table *state = context;
    if (state->lines > 0 && !state->damaged)
        state->damaged = state->line.count != state->header.count ||
                         !state->visit(state->context, &state->header, &state->line);
    state->lines += !state->damaged;
    state->line.count = 0;
}

sm_status read_saved_table(const char *folder, const char *name, line_visitor *visit, void *context,
                           sm_error *error)
{
    FILE *file = NULL;
    SM_TRY(open_in_folder(folder, name, "re", &file, error));
    table state = {.visit = visit, .context = context};
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL);
    char piece[PIECE_BYTES];
    for (size_t bytes; !state.damaged && (bytes = fread(piece, 1, sizeof piece, file)) > 0;)
        if (csv_parse(&parser, piece, bytes, on_cell, on_line_end, &state) != bytes)
            state.damaged = true;
    int code = ferror(file) ? -errno : 0;
    csv_fini(&parser, on_cell, on_line_end, &state);
    csv_free(&parser);
    fclose(file);
    if (code < 0)
        return sm_fail_io(error, name, "read", code);
    if (state.damaged || state.lines == 0)
        return sm_fail(error, SM_BAD_INPUT,
                       "%s/%s: record %ju is not as starmeans wrote it; run the job again", folder,
                       name, (uintmax_t)state.lines + 1);
    return SM_OK;
}

const char *cell_under(const saved_line *header, const saved_line *line, const char *heading)
{
    for (size_t column = 0; column < KEPT_CELLS; column++)
        if (strcmp(header->cells[column], heading) == 0)
            return line->cells[column];
    return "";
}

static int next_mark(FILE *summary)
{
    char mark = 0;
    return fscanf(summary, " %c", &mark) == 1 ? mark : EOF;
}

sm_status read_saved_list(FILE *summary, const char *list, item_visitor *visit, void *context,
                          sm_error *error)
{
    int mark =
        seek_summary_key(summary, list) && next_mark(summary) == '[' ? next_mark(summary) : 0;
    if (mark && mark != ']')
        mark = ungetc(mark, summary) == EOF ? 0 : ',';
    while (mark == ',') {
        json_t *item = json_loadf(summary, JSON_DISABLE_EOF_CHECK | JSON_DECODE_ANY, NULL);
        if (item)
            visit(context, item);
        mark = item ? next_mark(summary) : 0;
        json_decref(item);
    }
    if (mark != ']')
        return sm_fail(error, SM_BAD_INPUT,
                       "summary.json: the list of %s is damaged; run the job again", list);
    return SM_OK;
}

sm_status read_saved_passes(const char *folder, item_visitor *visit, void *context, sm_error *error)
{
    FILE *summary = NULL;
    SM_TRY(open_in_folder(folder, "summary.json", "re", &summary, error));
    sm_status status = read_saved_list(summary, "passes", visit, context, error);
    fclose(summary);
    return status;
}

double number_of(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

uint64_t count_of(const json_t *object, const char *key)
{
    json_int_t count = json_integer_value(json_object_get(object, key));
    return count > 0 ? (uint64_t)count : 0;
}

const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}
