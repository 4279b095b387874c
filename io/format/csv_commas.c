#include "io/format/csv_commas.h"

#include "io/format/csv_first_line.h"
#include "io/format/number.h"

#include <string.h>

/* What the digits after the commas show. */
typedef struct fractions {
    size_t length; /* of the last; 0 if there was none */
    bool uneven;   /* in length, so they are padded to no fixed width */
    bool leading_zero;
    bool trailing_zero;
    bool negative_zero; /* before the comma */
    bool irregular;     /* some line is not just two whole numbers and a line feed */
} fractions;

/* False unless the line is a number whose mark, if it has one, is a comma between digits. */
static bool weigh(fractions *seen, sm_cell line)
{
    double value = 0;
    const char *comma = memchr(line.text, ',', line.length);
    const char *end = line.text + line.length;
    if (!sm_parse_real(line.text, line.length, ',', &value) || comma == line.text ||
        comma == end - 1)
        return false;
    seen->irregular |= !comma;
    if (!comma)
        return true;
    size_t length = 0;
    while (comma + 1 + length < end && comma[1 + length] >= '0' && comma[1 + length] <= '9')
        length++;
    seen->irregular |= comma + 1 + length < end;
    seen->uneven |= seen->length > 0 && length != seen->length;
    seen->length = length;
    seen->leading_zero |= length > 1 && comma[1] == '0';
    seen->trailing_zero |= length > 1 && comma[length] == '0';
    seen->negative_zero |= sm_cell_is((sm_cell){line.text, (size_t)(comma - line.text)}, "-0", 2);
    return length > 0;
}

sm_lone_comma sm_judge_commas(sm_csv_cursor cursor, sm_comma_clues clues, sm_record *record)
{
    fractions seen = {0};
    sm_lone_comma verdict = clues.comma;
    for (unsigned lines = 0; lines < SM_JUDGED_RECORDS;) {
        const char *start = cursor.next;
        if (sm_parse_record(&cursor, (sm_dialect){.delimiter = '\t'}, record) != SM_RECORD)
            break;
        if (sm_record_extent(record) == 0)
            continue;
        lines++;
        seen.irregular |= memchr(start, '\r', (size_t)(cursor.next - start)) != NULL;
        sm_cell line = sm_trimmed(sm_record_cell(record, 0));
        if (record->count == 1 && (sm_is_missing(line) || (*start != '"' && weigh(&seen, line))))
            continue;
        if (seen.length > 0)
            return SM_DELIMITING_COMMA;
        seen.irregular = true;
        bool named = clues.heading && sm_cell_is_like(line, clues.heading, strlen(clues.heading));
        verdict = memchr(line.text, ',', line.length) ? SM_DELIMITING_COMMA
                  : clues.header || named             ? SM_DECIMAL_COMMA
                                                      : clues.comma;
    }
    if (seen.length == 0)
        return SM_DELIMITING_COMMA;
    if (verdict != SM_UNCLEAR_COMMA)
        return verdict;
    /* No program writes 05 beside 5, or -0, for a whole number; or 1,50 beside 1,5 for a real. */
    if (seen.negative_zero || (seen.uneven && seen.leading_zero))
        return SM_DECIMAL_COMMA;
    if (seen.uneven && seen.trailing_zero)
        return SM_DELIMITING_COMMA;
    /* Bare decimal commas come from spreadsheets, which end their lines in CRLF. */
    return seen.irregular || seen.leading_zero ? SM_UNCLEAR_COMMA : SM_LIKELY_DELIMITING_COMMA;
}
