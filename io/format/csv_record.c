#include "io/format/csv_record.h"

#include <csv.h>
#include <string.h>

/* libcsv gathers a cell in its entry buffer. That is pointed at the record's free memory, so the
 * cells need no copy, and libcsv has nothing to allocate. */
typedef struct parse {
    struct csv_parser parser;
    sm_record *record;
    uint32_t *last_end;
    bool quoting;
    bool full;
    bool ended;
} parse;

static void *refuse_memory(void *memory, size_t bytes)
{
    (void)memory;
    (void)bytes;
    return NULL;
}

static int is_never_space(unsigned char character)
{
    (void)character;
    return 0;
}

static void offer_free_memory(parse *state)
{
    unsigned char *text = (unsigned char *)state->record->memory + *state->last_end;
    ptrdiff_t bytes = (unsigned char *)(state->last_end - 1) - text;
    state->full = bytes <= 0 || state->record->count == SM_MOST_CELLS;
    state->parser.entry_buf = text;
    state->parser.entry_size = state->full ? 0 : (size_t)bytes;
}

/* One cell's stray quote, such as R's \", leaves no doubt about the quotes of its neighbors. */
static size_t unquote(char *text, size_t length)
{
    if (length < 2 || *text != '"' || memchr(text + 1, '"', length - 1) != text + length - 1)
        return length;
    memmove(text, text + 1, length - 2);
    return length - 2;
}

static void end_cell(void *text, size_t length, void *context)
{
    parse *state = context;
    if (!state->quoting)
        length = unquote(text, length);
    state->last_end[-1] = *state->last_end + (uint32_t)length;
    state->last_end--;
    state->record->count++;
    offer_free_memory(state);
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    ((parse *)context)->ended = true;
}

static void begin(parse *state, sm_dialect dialect, bool quoting, sm_record *record)
{
    state->record = record;
    state->last_end = (uint32_t *)(record->memory + record->capacity) - 1;
    state->quoting = quoting;
    state->ended = false;
    *state->last_end = 0;
    record->count = 0;
    csv_init(&state->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&state->parser, (unsigned char)dialect.delimiter);
    csv_set_realloc_func(&state->parser, refuse_memory);
    if (!quoting)
        csv_set_quote(&state->parser, '\0');
    if (dialect.keep_spaces)
        csv_set_space_func(&state->parser, is_never_space);
    offer_free_memory(state);
}

/* Strict parsing catches text after a closing quote, which would swallow the rows that follow.
 * It also stops at a quote within a plain cell, as in 5" disk, which is harmless and let through.
 */
static sm_parsed feed(parse *state, const char *next, const char *end)
{
    struct csv_parser *parser = &state->parser;
    for (;;) {
        next += csv_parse(parser, next, (size_t)(end - next), end_cell, end_record, state);
        if (next == end)
            return SM_RECORD;
        if (csv_error(parser) != CSV_EPARSE)
            return SM_RECORD_FULL;
        if (parser->quoted)
            return SM_STRAY_QUOTE;
        unsigned char strict = (unsigned char)csv_get_opts(parser);
        csv_set_opts(parser, strict & ~CSV_STRICT);
        next += csv_parse(parser, next, 1, end_cell, end_record, state);
        csv_set_opts(parser, strict);
    }
}

/* The next CR or LF, or the end. The LF is remembered, since a file may have none. */
static const char *find_break(sm_csv_cursor *cursor, const char *from)
{
    if (!cursor->line_feed || cursor->line_feed < from) {
        const char *found = memchr(from, '\n', (size_t)(cursor->end - from));
        cursor->line_feed = found ? found : cursor->end;
    }
    const char *carriage_return = memchr(from, '\r', (size_t)(cursor->line_feed - from));
    return carriage_return ? carriage_return : cursor->line_feed;
}

static sm_parsed finish(parse *state)
{
    if (state->full)
        return SM_RECORD_FULL;
    return csv_fini(&state->parser, end_cell, end_record, state) ? SM_OPEN_QUOTE : SM_RECORD;
}

/* libcsv is fed a line at a time, so that it stops with the record. */
static sm_parsed parse_lines(sm_csv_cursor *cursor, parse *state)
{
    while (!state->ended) {
        const char *line = cursor->next;
        const char *ending = find_break(cursor, line);
        size_t left = (size_t)(cursor->end - ending);
        /* Only the byte after a CR tells whether the break is CRLF. */
        if (!cursor->last && (left == 0 || (left == 1 && *ending == '\r')))
            return SM_NO_RECORD;
        cursor->next = ending + (left > 0);
        cursor->line++;
        sm_parsed parsed = feed(state, line, cursor->next);
        if (parsed != SM_RECORD || left == 0)
            return parsed == SM_RECORD ? finish(state) : parsed;
        if (left == 1 || ending[0] != '\r' || ending[1] != '\n')
            continue;
        cursor->next++;
        if (!state->ended && feed(state, ending + 1, cursor->next) != SM_RECORD)
            return SM_RECORD_FULL;
    }
    return SM_RECORD;
}

static sm_parsed try_parse(sm_csv_cursor *cursor, sm_dialect dialect, bool quoting,
                           sm_record *record)
{
    parse state;
    sm_csv_cursor moved = *cursor;
    begin(&state, dialect, quoting, record);
    sm_parsed parsed = parse_lines(&moved, &state);
    if (parsed == SM_RECORD)
        *cursor = moved;
    return parsed;
}

sm_parsed sm_parse_record(sm_csv_cursor *cursor, sm_dialect dialect, sm_record *record)
{
    if (cursor->next == cursor->end)
        return SM_NO_RECORD;
    sm_parsed parsed = try_parse(cursor, dialect, true, record);
    /* TSV is often written with no quoting at all. */
    if (dialect.delimiter == '\t' && (parsed == SM_STRAY_QUOTE || parsed == SM_OPEN_QUOTE))
        return try_parse(cursor, dialect, false, record);
    return parsed;
}

bool sm_record_holds(const sm_record *record, sm_cell text)
{
    for (uint32_t index = 0; index < record->count; index++)
        if (sm_cell_is_like(sm_trimmed(sm_record_cell(record, index)), text.text, text.length))
            return true;
    return false;
}

uint32_t sm_record_extent(const sm_record *record)
{
    uint32_t extent = record->count;
    while (extent > 0 && sm_trimmed(sm_record_cell(record, extent - 1)).length == 0)
        extent--;
    return extent;
}

bool sm_copy_record(sm_record *copy, const sm_record *record)
{
    size_t end_bytes = (record->count + 1) * sizeof(uint32_t);
    const uint32_t *ends = (const uint32_t *)(record->memory + record->capacity - end_bytes);
    if (*ends + end_bytes > copy->capacity)
        return false;
    memcpy(copy->memory, record->memory, *ends);
    memcpy(copy->memory + copy->capacity - end_bytes, ends, end_bytes);
    copy->count = record->count;
    return true;
}
