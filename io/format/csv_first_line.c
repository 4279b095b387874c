#include "io/format/csv_first_line.h"

#include "io/format/number.h"
#include "io/sizes.h"

#include <math.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    JUDGED_COLUMNS = 1024,
    COMPARED_COLUMNS = 32,
    LONGEST_HEADING = 100,
    NUMBERS = 1 << SM_WHOLE_CELL | 1 << SM_REAL_CELL
};

sm_cell_kind sm_kind_of(sm_cell cell)
{
    cell = sm_trimmed(cell);
    double value = 0;
    uint64_t whole = 0;
    if (cell.length == 0)
        return SM_EMPTY_CELL;
    bool negative = *cell.text == '-';
    if (sm_parse_unsigned(cell.text + negative, cell.length - negative, &whole))
        return SM_WHOLE_CELL;
    bool number = sm_parse_cell(cell, '.', &value) || sm_parse_cell(cell, ',', &value);
    if (number && !isnan(value))
        return SM_REAL_CELL;
    return number || sm_is_missing(cell) ? SM_MISSING_CELL : SM_TEXT_CELL;
}

/* What the rows below the first line hold. */
typedef struct body {
    unsigned char kinds[JUDGED_COLUMNS]; /* a bit for each kind of cell */
    bool repeats_text;                   /* of the first line, in the same column */
} body;

static uint64_t hash_of(const sm_record *record, uint32_t column)
{
    sm_cell cell = sm_record_cell(record, column);
    return XXH3_64bits(cell.text, cell.length);
}

static void survey_body(body *below, sm_csv_cursor cursor, sm_dialect dialect, sm_record *record)
{
    uint64_t hashes[COMPARED_COLUMNS] = {0};
    *below = (body){0};
    (void)sm_parse_record(&cursor, dialect, record);
    for (uint32_t column = 0; column < sm_min(record->count, COMPARED_COLUMNS); column++)
        hashes[column] = hash_of(record, column);
    for (unsigned rows = 0;
         rows < SM_JUDGED_RECORDS && sm_parse_record(&cursor, dialect, record) == SM_RECORD;) {
        if (sm_record_extent(record) == 0)
            continue;
        rows++;
        for (uint32_t column = 0; column < sm_min(record->count, JUDGED_COLUMNS); column++) {
            sm_cell_kind kind = sm_kind_of(sm_record_cell(record, column));
            below->kinds[column] |= 1 << kind;
            below->repeats_text |= kind == SM_TEXT_CELL && column < COMPARED_COLUMNS &&
                                   hash_of(record, column) == hashes[column];
        }
    }
}

typedef struct evidence {
    uint32_t texts;
    uint32_t names;     /* texts above numbers */
    bool long_text;     /* for a heading */
    bool unnamed_index; /* an empty first cell, above a column with none */
    uint32_t numbers;
    uint32_t above_reals; /* whole numbers above a column with none */
    bool rising;          /* the numbers are whole, and rise */
    uint64_t least;
    uint64_t greatest;
} evidence;

static void weigh_number(evidence *found, sm_cell cell, unsigned below)
{
    uint64_t value = 0;
    found->rising &= sm_parse_unsigned(cell.text, cell.length, &value) &&
                     (found->numbers == 0 || value > found->greatest);
    found->least = found->numbers++ ? found->least : value;
    found->greatest = value;
    found->above_reals += (below & NUMBERS) == 1 << SM_REAL_CELL;
}

static evidence weigh(const sm_record *line, const body *below)
{
    evidence found = {.rising = true};
    for (uint32_t column = 0; column < sm_min(line->count, JUDGED_COLUMNS); column++) {
        sm_cell cell = sm_trimmed(sm_record_cell(line, column));
        sm_cell_kind kind = sm_kind_of(cell);
        unsigned kinds = below->kinds[column];
        if (1 << kind & NUMBERS)
            weigh_number(&found, cell, kinds);
        if (column == 0)
            found.unnamed_index = kind == SM_EMPTY_CELL && kinds && !(kinds & 1 << SM_EMPTY_CELL);
        if (kind != SM_TEXT_CELL)
            continue;
        found.texts++;
        found.names += kinds & NUMBERS && !(kinds & 1 << SM_TEXT_CELL);
        found.long_text |= cell.length > LONGEST_HEADING;
    }
    return found;
}

/* pandas numbers the columns that have no names, and people name columns after years. */
static sm_first_line judge_numbers(const evidence *found)
{
    bool counting = found->rising && found->greatest - found->least + 1 == found->numbers;
    bool numbered = counting && found->least == 0;
    bool years =
        found->rising && found->numbers > 1 && found->least >= 1900 && found->greatest <= 2100;
    if (found->unnamed_index && found->numbers == 1 && numbered)
        return SM_SURELY_HEADER;
    if (found->names > 0 || found->unnamed_index)
        return found->numbers > 1 && (numbered || years || (counting && found->least == 1))
                   ? SM_LIKELY_HEADER
                   : SM_UNCLEAR_LINE;
    if (!numbered && !years)
        return found->rising && found->texts > 0 && found->above_reals > 2 ? SM_UNCLEAR_LINE
                                                                           : SM_SURELY_ROW;
    if (found->above_reals > 0)
        return SM_LIKELY_HEADER;
    if (found->numbers > 2 || years)
        return SM_UNCLEAR_LINE;
    return found->texts > 0 ? SM_SURELY_ROW : SM_LIKELY_ROW;
}

sm_first_line sm_judge_first_line(sm_csv_cursor cursor, sm_dialect dialect, sm_record *record)
{
    body below;
    survey_body(&below, cursor, dialect, record);
    (void)sm_parse_record(&cursor, dialect, record);
    evidence found = weigh(record, &below);
    if (found.numbers > 0)
        return judge_numbers(&found);
    if (found.names > 0)
        return SM_SURELY_HEADER;
    if (found.texts == 0)
        return SM_SURELY_ROW;
    return below.repeats_text || found.long_text ? SM_LIKELY_ROW : SM_LIKELY_HEADER;
}
