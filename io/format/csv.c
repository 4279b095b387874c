#include "io/format/csv.h"

#include "io/format/number.h"
#include "io/sizes.h"

enum {
    COMPARED_HEADINGS = 8
};

sm_status sm_csv_fill(sm_csv *csv, size_t least)
{
    sm_source *source = csv->source;
    char *bytes = NULL;
    size_t count = 0;
    sm_source_skip(source, (size_t)(csv->cursor.next - source->next));
    source->line = csv->cursor.line;
    SM_TRY(sm_source_peek(source, least, &bytes, &count));
    csv->cursor = (sm_csv_cursor){bytes, bytes + count, source->ended, source->line, NULL};
    return SM_OK;
}

static size_t held_bytes(const sm_csv *csv)
{
    return (size_t)(csv->cursor.end - csv->cursor.next);
}

/* Names a workspace whose buffers are several times as large, if any can be. */
static sm_status refuse(const sm_csv *csv, const char *cause)
{
    const sm_source *source = csv->source;
    if (source->capacity >= SM_LONGEST_LINE)
        return sm_csv_fail(csv, ": %s within the limit of %d MiB", cause, SM_LONGEST_LINE >> 20);
    source->error->needed_bytes = source->workspace_bytes + 64 * source->capacity;
    return sm_fail(source->error, SM_NO_ROOM, "%s: line %" PRIu64 ": %s within the memory",
                   source->name, csv->line, cause);
}

static sm_status refuse_width(const sm_csv *csv)
{
    if (csv->row.count == SM_MOST_CELLS)
        return sm_csv_fail(csv, " is over the limit of %d columns", SM_MOST_CELLS - 1);
    return refuse(csv, "the cells do not fit");
}

/* For records that the buffer cannot hold. If one of the next `lines` is to blame, the source
 * measures it, and refuses with its length. */
static sm_status refuse_lines(sm_csv *csv, unsigned lines, const char *cause)
{
    char *line = NULL;
    size_t length = 0;
    SM_TRY(sm_csv_fill(csv, 0));
    while (lines-- > 0)
        SM_TRY(sm_source_line(csv->source, &line, &length));
    return refuse(csv, cause);
}

static sm_status read_record(sm_csv *csv, bool *more)
{
    csv->line = csv->cursor.line + 1;
    sm_parsed parsed = sm_parse_record(&csv->cursor, csv->dialect, &csv->row);
    while (parsed == SM_NO_RECORD && !csv->cursor.last) {
        if (held_bytes(csv) >= csv->source->capacity)
            return refuse_lines(csv, 1, "a quote is not closed");
        SM_TRY(sm_csv_fill(csv, 2 * held_bytes(csv) + 1));
        parsed = sm_parse_record(&csv->cursor, csv->dialect, &csv->row);
    }
    *more = parsed == SM_RECORD;
    if (parsed == SM_RECORD_FULL)
        return refuse_width(csv);
    if (parsed == SM_STRAY_QUOTE)
        return sm_csv_fail(csv, ", column %u: text follows a closing quote; %s", csv->row.count,
                           "a quote within quotes must be written twice");
    if (parsed == SM_OPEN_QUOTE)
        return sm_csv_fail(csv, ", column %u: a quote is never closed", csv->row.count);
    return SM_OK;
}

static sm_status read_filled_record(sm_csv *csv, bool *more)
{
    do
        SM_TRY(read_record(csv, more));
    while (*more && sm_record_extent(&csv->row) == 0);
    return SM_OK;
}

/* pandas writes a missing cell of a table of one column as "". */
static bool is_blank(const sm_csv *csv, const sm_record *record)
{
    if (csv->columns == 1 && record->count == 1 && sm_record_cell(record, 0).length == 0)
        return false;
    return sm_record_extent(record) == 0;
}

bool sm_csv_is_row(const sm_csv *csv, const sm_record *record)
{
    return record->count >= csv->columns && !is_blank(csv, record) &&
           (record->count == csv->columns || sm_record_extent(record) <= csv->columns);
}

sm_status sm_csv_next(sm_csv *csv, bool *more)
{
    for (;;) {
        SM_TRY(read_record(csv, more));
        if (!*more || sm_csv_is_row(csv, &csv->row))
            return SM_OK;
        if (!is_blank(csv, &csv->row))
            return sm_csv_fail(
                csv, " has %u cell%s, but the table has %u column%s; %s", csv->row.count,
                csv->row.count == 1 ? "" : "s", csv->columns, csv->columns == 1 ? "" : "s",
                csv->row.count < csv->columns ? "complete the line or remove it"
                                              : "a cell that holds the delimiter needs quotes");
        csv->blank_rows += csv->row.count > 1;
    }
}

/* Excel's way to name the delimiter: a first line such as "sep=;". */
static char take_named_delimiter(sm_csv *csv)
{
    const char *text = csv->cursor.next;
    if (held_bytes(csv) < 7 || memcmp(text, "sep=", 4) != 0 || (text[5] != '\r' && text[5] != '\n'))
        return '\0';
    csv->cursor.next += text[5] == '\r' && text[6] == '\n' ? 7 : 6;
    csv->cursor.line++;
    return text[4];
}

/* What is judged depends on the file alone, never on how much of it the buffer holds. */
static sm_status judge_head(sm_csv *csv, const sm_csv_options *options, sm_csv_head *head)
{
    SM_TRY(sm_csv_fill(csv, SM_LEAST_SOURCE_BYTES));
    if (memchr(csv->cursor.next, '\0', sm_min(held_bytes(csv), 1024)))
        return sm_csv_fail(csv, ": %s",
                           "these bytes are not UTF-8 text; check --encoding and --format");
    char delimiter = take_named_delimiter(csv);
    if (!delimiter && options->tabs)
        delimiter = '\t';
    for (size_t bytes = SM_LEAST_SOURCE_BYTES / 2;; bytes *= 2) {
        SM_TRY(sm_csv_fill(csv, bytes + 1));
        sm_csv_cursor start = csv->cursor;
        start.last = start.last && held_bytes(csv) <= bytes;
        start.end = start.next + sm_min(held_bytes(csv), bytes);
        *head = sm_judge_head(start, delimiter, options, &csv->row);
        if (head->ending == SM_RECORD_FULL)
            return refuse_width(csv);
        if (head->records >= SM_LEAST_JUDGED_RECORDS || head->ending != SM_NO_RECORD || start.last)
            return SM_OK;
        if (2 * bytes > csv->source->capacity)
            return refuse_lines(csv, SM_LEAST_JUDGED_RECORDS,
                                "the first three rows do not end, or a quote is not closed,");
    }
}

static sm_cell heading_in(const sm_record *header, bool row_names, uint32_t column)
{
    if (column < row_names || column - row_names >= header->count)
        return (sm_cell){"", 0};
    sm_cell heading = sm_trimmed(sm_record_cell(header, column - row_names));
    /* NumPy writes its header as a comment. */
    if (column == 0 && heading.length > 2 && memcmp(heading.text, "# ", 2) == 0)
        return (sm_cell){heading.text + 2, heading.length - 2};
    return heading;
}

sm_cell sm_csv_heading(const sm_csv *csv, uint32_t column)
{
    return heading_in(&csv->headings, csv->row_names, column);
}

sm_status sm_csv_check_text(const sm_csv *csv, uint32_t column)
{
    if (sm_is_utf8(sm_record_cell(&csv->row, column)))
        return SM_OK;
    return sm_csv_fail(csv, ", column %u: the text is not UTF-8; give --encoding", column);
}

/* Such headings, 0,1,2 as pandas writes them, are also common values. */
static bool is_column_number(const sm_record *line, sm_cell heading)
{
    uint64_t number = 0;
    return sm_parse_unsigned(heading.text, heading.length, &number) && number <= line->count;
}

/* Headings that are numbers, such as years, can be told from a row only by knowing them. */
static sm_first_line judge_by_names(const sm_record *line, const sm_csv_options *options)
{
    sm_first_line verdict = SM_SURELY_ROW;
    const char *next = options->names;
    for (uint32_t index = 0; index < sm_min(options->name_count, COMPARED_HEADINGS); index++) {
        sm_cell name = {next, strlen(next)};
        if (!sm_record_holds(line, name))
            return SM_SURELY_ROW;
        verdict =
            sm_max(verdict, is_column_number(line, name) ? SM_UNCLEAR_LINE : SM_LIKELY_HEADER);
        next += name.length + 1;
    }
    return verdict;
}

static bool holds_first_headings(const sm_csv *csv)
{
    for (uint32_t column = 0; column < sm_min(csv->columns, COMPARED_HEADINGS); column++)
        if (!sm_record_holds(&csv->row, sm_csv_heading(csv, column)))
            return false;
    return !is_column_number(&csv->row, sm_csv_heading(csv, csv->columns - 1));
}

static sm_status adopt_first_line(sm_csv *csv, const sm_csv_head *head, bool *is_header)
{
    if (head->second_header)
        return sm_csv_fail(
            csv, " %s",
            "repeats a heading, and the next line may be a second header, as in a "
            "pivot table; save one line of headings, or if it is a row give --header yes");
    if (head->comma == SM_UNCLEAR_COMMA)
        return sm_csv_fail(
            csv, ": %s",
            "the lines may hold one number with a decimal comma, or two whole numbers; "
            "for decimal commas give --format tsv or a first line 'sep=;', and for two columns "
            "--format csv");
    if (head->first_line == SM_UNCLEAR_LINE)
        return sm_csv_fail(csv, " %s",
                           "could be a header or a row; give --header yes or --header no");
    csv->columns = head->columns;
    csv->row_names = head->row_names;
    csv->doubtful_commas = head->comma == SM_LIKELY_DELIMITING_COMMA;
    csv->doubtful = head->first_line == SM_LIKELY_ROW || head->first_line == SM_LIKELY_HEADER;
    *is_header = head->first_line > SM_UNCLEAR_LINE;
    for (uint32_t column = 0; *is_header && column < csv->row.count; column++)
        SM_TRY(sm_csv_check_text(csv, column));
    return !*is_header || sm_copy_record(&csv->headings, &csv->row) ? SM_OK : refuse_width(csv);
}

/* A later file repeats the first one's header, or has none. */
static sm_status match_first_line(const sm_csv *csv, const sm_csv_head *head, bool *is_header)
{
    uint32_t column = 0;
    sm_cell found = {0};
    sm_cell expected = {0};
    for (; column < sm_max(csv->columns, head->columns); column++) {
        found = heading_in(&csv->row, head->row_names, column);
        expected = sm_csv_heading(csv, column);
        if (!sm_cell_is(found, expected.text, expected.length))
            break;
    }
    bool headed = csv->headings.count > 0;
    *is_header = headed && column == sm_max(csv->columns, head->columns);
    bool is_row = headed ? head->first_line < SM_UNCLEAR_LINE && !holds_first_headings(csv)
                         : head->first_line < SM_SURELY_HEADER;
    if (*is_header || is_row)
        return SM_OK;
    if (!headed)
        return sm_csv_fail(csv, " %s", "is a header, but the first file has none");
    return sm_csv_fail(csv, ": column %u is '%.*s', but '%.*s' in the first file; %s", column,
                       SM_SHOWN(found), SM_SHOWN(expected), "all files need the same header");
}

sm_status sm_csv_open(sm_csv *csv, sm_source *source, const sm_csv_options *options)
{
    csv->source = source;
    csv->cursor = (sm_csv_cursor){.next = source->next, .line = source->line};
    csv->line = source->line + 1;
    csv->title_lines = 0;
    sm_csv_head head;
    SM_TRY(judge_head(csv, options, &head));
    csv->dialect = head.dialect;

    /* These records were judged, so they are buffered, and the cursor can go back. */
    bool more = true;
    for (; csv->title_lines < head.titles; csv->title_lines++)
        SM_TRY(read_filled_record(csv, &more));
    sm_csv_cursor first_line = csv->cursor;
    SM_TRY(read_filled_record(csv, &more));
    if (!more)
        return SM_OK;
    if (options->header == SM_DETECT_HEADER)
        head.first_line = sm_max(head.first_line, judge_by_names(&csv->row, options));
    bool is_header = false;
    SM_TRY(csv->columns ? match_first_line(csv, &head, &is_header)
                        : adopt_first_line(csv, &head, &is_header));
    if (!is_header)
        csv->cursor = first_line;
    return SM_OK;
}
