#include "io/format/csv_head.h"

#include "io/sizes.h"

#include <string.h>

typedef struct outline {
    const char *start;
    uint32_t count;
    uint32_t extent;
    uint32_t filled;
    uint32_t texts;
    uint32_t reals;
    sm_cell_kind first;
} outline;

/* The first records that are not blank, under one delimiter. */
typedef struct sample {
    sm_dialect dialect;
    outline records[SM_JUDGED_RECORDS];
    uint32_t count;
    sm_parsed ending;
    uint32_t named; /* the first with the heading that the user named, or SM_JUDGED_RECORDS */
    uint32_t width; /* the usual count of cells */
} sample;

static outline outline_of(const sm_record *record)
{
    outline line = {.count = record->count, .extent = sm_record_extent(record)};
    for (uint32_t index = line.extent; index-- > 0;) {
        line.first = sm_kind_of(sm_record_cell(record, index));
        line.filled += line.first != SM_EMPTY_CELL;
        line.texts += line.first == SM_TEXT_CELL;
        line.reals += line.first == SM_REAL_CELL;
    }
    return line;
}

/* A number may be meant as a column's number, so it gives nothing away. */
static bool has_heading(const sm_record *record, const char *heading)
{
    sm_cell name = {heading, heading ? strlen(heading) : 0};
    return heading && sm_kind_of(name) == SM_TEXT_CELL && sm_record_holds(record, name);
}

/* Later records count for more, since titles come first. */
static uint32_t support(const sample *taken, uint32_t width)
{
    uint32_t sum = 0;
    for (uint32_t index = 0; index < taken->count; index++)
        sum += taken->records[index].count == width ? index + 1 : 0;
    return sum;
}

static void take_sample(sample *taken, sm_csv_cursor cursor, char delimiter, const char *heading,
                        sm_record *record)
{
    *taken = (sample){.dialect.delimiter = delimiter, .named = SM_JUDGED_RECORDS};
    while (taken->count < SM_JUDGED_RECORDS) {
        const char *start = cursor.next;
        taken->ending = sm_parse_record(&cursor, taken->dialect, record);
        if (taken->ending != SM_RECORD)
            break;
        if (sm_record_extent(record) == 0)
            continue;
        if (taken->named == SM_JUDGED_RECORDS && has_heading(record, heading))
            taken->named = taken->count;
        taken->records[taken->count] = outline_of(record);
        taken->records[taken->count++].start = start;
    }
    for (uint32_t index = 0; index < taken->count; index++)
        if (support(taken, taken->records[index].count) >= support(taken, taken->width))
            taken->width = taken->records[index].count;
}

/* Greater for the likelier delimiter: one that shows the named heading, then one that gives the
 * most records the same width, then one that gives more numbers. */
static uint64_t merit(const sample *taken)
{
    bool named = taken->named < taken->count;
    if (taken->width < 2 || (named && taken->records[taken->named].count == 1))
        return named ? (uint64_t)1 << 32 : 0;
    const outline *last = &taken->records[taken->count - 1];
    uint64_t numbers = 100 * (uint64_t)(last->filled - last->texts) / sm_max(last->filled, 1);
    /* Spaces also part words, and align columns. */
    if (taken->dialect.delimiter == ' ' && (numbers < 50 || last->filled < last->extent))
        return 0;
    uint64_t agreement = taken->dialect.delimiter == ' ' ? 0 : support(taken, taken->width);
    return (uint64_t)named << 32 | agreement << 8 | numbers;
}

/* On a tie the earlier wins: a comma may be a decimal mark, but the others have no other use. */
static char find_delimiter(sample *taken, sm_csv_cursor cursor, const char *heading,
                           sm_record *record)
{
    char best = ',';
    uint64_t best_merit = 0;
    for (const char *delimiter = "\t;,| "; *delimiter; delimiter++) {
        take_sample(taken, cursor, *delimiter, heading, record);
        if (taken->ending == SM_RECORD_FULL)
            return *delimiter;
        if (merit(taken) > best_merit) {
            best_merit = merit(taken);
            best = (char)((uint32_t)best_merit ? *delimiter : ',');
        }
    }
    return best;
}

static uint32_t extent_from(const sample *taken, uint32_t first)
{
    uint32_t extent = 0;
    for (uint32_t index = first; index < taken->count; index++)
        if (index == first || taken->records[index].count == taken->width)
            extent = (uint32_t)sm_max(extent, taken->records[index].extent);
    return extent;
}

static sm_first_line judge(const sample *taken, uint32_t index, sm_csv_cursor cursor,
                           sm_record *record)
{
    cursor.next = taken->records[index].start;
    return sm_judge_first_line(cursor, taken->dialect, record);
}

/* A spreadsheet pads a title to the table's width. */
static bool may_be_title(const sample *taken, uint32_t index)
{
    const outline *line = &taken->records[index];
    if (line->count != taken->width)
        return line->texts > 0;
    return line->texts > 0 && line->filled <= 2 && 2 * line->filled <= extent_from(taken, index) &&
           (line->first == SM_TEXT_CELL || line->extent < extent_from(taken, index));
}

/* Above a header, all that may be a title is one. Above a row, only lone cells are: anything
 * else is a header or a row with the wrong count of cells. */
static uint32_t count_titles(const sample *taken, sm_csv_cursor cursor, sm_record *record)
{
    uint32_t titles = 0;
    while (titles + 1 < taken->count && may_be_title(taken, titles))
        titles++;
    if (titles == 0 || judge(taken, titles, cursor, record) >= SM_UNCLEAR_LINE)
        return titles;
    bool text_below = taken->records[titles].first == SM_TEXT_CELL;
    while (titles > 0 && taken->records[titles - 1].count == taken->width &&
           (text_below || taken->records[titles - 1].filled > 1))
        titles--;
    const outline *last = &taken->records[titles - (titles > 0)];
    return titles -
           (titles > 0 && last->count != taken->width && last->count > 1 && *last->start != '#');
}

/* R gives its column of row names no heading, and quotes the other headings by default. */
static bool has_row_names(const sample *taken, uint32_t header)
{
    const outline *line = &taken->records[header];
    if (header + 1 == taken->count || extent_from(taken, header) != line->count + 1)
        return false;
    for (const outline *row = line + 1; row < taken->records + taken->count; row++)
        if (row->count != line->count + 1)
            return false;
    return *line->start == '"' || (taken->dialect.delimiter != ',' && line->count > 1);
}

/* A pivot table of pandas repeats the name of its values above a second line of headings. That one
 * has an empty corner too, or the name of the index follows on a line of its own. */
static bool has_second_header(const sample *taken, uint32_t header, sm_csv_cursor cursor,
                              sm_record *record)
{
    const outline *line = &taken->records[header];
    cursor.next = line->start;
    if (header + 2 >= taken->count || line->first != SM_EMPTY_CELL || line->extent < 3 ||
        (line[1].first != SM_EMPTY_CELL && line[2].extent > 1) ||
        sm_parse_record(&cursor, taken->dialect, record) != SM_RECORD)
        return false;
    sm_cell second = sm_record_cell(record, 1);
    return second.length > 0 && sm_cell_is(sm_record_cell(record, 2), second.text, second.length);
}

/* As in "a, b, c", where the spaces belong to no cell. */
static bool pads_delimiters(const outline *line, sm_csv_cursor cursor, sm_dialect dialect,
                            sm_record *record)
{
    cursor.next = line->start;
    dialect.keep_spaces = true;
    if (sm_parse_record(&cursor, dialect, record) != SM_RECORD || record->count < 2)
        return false;
    sm_cell first = sm_record_cell(record, 0);
    sm_cell second = sm_record_cell(record, 1);
    return sm_trimmed(first).length < first.length || sm_trimmed(second).length < second.length;
}

sm_csv_head sm_judge_head(sm_csv_cursor cursor, char delimiter, const sm_csv_options *options,
                          sm_record *record)
{
    sample taken;
    const char *heading = options->header == SM_WITHOUT_HEADER ? NULL : options->heading;
    sm_comma_clues clues = {options->comma,
                            options->one_column || options->header == SM_WITH_HEADER, heading};
    sm_lone_comma comma = SM_DELIMITING_COMMA;
    if (!delimiter) {
        delimiter = find_delimiter(&taken, cursor, heading, record);
        if (delimiter == ',')
            comma = sm_judge_commas(cursor, clues, record);
    }
    /* No number holds a tab, and between tabs 1,234 is in doubt, as it must be here. */
    if (comma == SM_DECIMAL_COMMA)
        delimiter = '\t';
    take_sample(&taken, cursor, delimiter, heading, record);
    sm_csv_head head = {.records = taken.count, .ending = taken.ending, .dialect = taken.dialect};
    if (taken.count == 0)
        return head;

    bool named = taken.named < taken.count;
    head.titles = named ? taken.named : count_titles(&taken, cursor, record);
    const outline *first = &taken.records[head.titles];
    head.comma = comma;
    head.row_names = options->header != SM_WITHOUT_HEADER && has_row_names(&taken, head.titles);
    head.columns =
        (uint32_t)sm_min(extent_from(&taken, head.titles), first->count + head.row_names);
    if (options->header == SM_WITHOUT_HEADER)
        head.first_line = SM_SURELY_ROW;
    else if (options->header == SM_WITH_HEADER || named || head.row_names)
        head.first_line = SM_SURELY_HEADER;
    else
        head.first_line = judge(&taken, head.titles, cursor, record);
    head.second_header = options->header == SM_DETECT_HEADER &&
                         has_second_header(&taken, head.titles, cursor, record);
    head.dialect.keep_spaces =
        options->exact_cells && !pads_delimiters(first, cursor, head.dialect, record);
    return head;
}
