#include "engine/import/table_cells.h"

#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* 60 bits of the text's hash, as a double from 2^200 to 2^456: far from any number in the same
 * column, and the same in any order of the rows. */
static double category_code(sm_cell cell)
{
    uint64_t bits = (XXH3_64bits(cell.text, cell.length) >> 4) + ((uint64_t)(1023 + 200) << 52);
    double code = 0;
    memcpy(&code, &bits, sizeof code);
    return code;
}

char sm_mark_of(sm_cell cell, double *value)
{
    for (const char *mark = (const char[]){SM_NO_MARK, '.', ',', '\0'}; *mark; mark++)
        if (sm_parse_cell(cell, *mark, value))
            return *mark;
    return '\0';
}

bool sm_rare_cell_value(const sm_cell_rules *rules, uint32_t index, sm_cell cell, double *value)
{
    cell = sm_trimmed(cell);
    if (sm_parse_cell(cell, rules->mark, value))
        return isnan(*value) || (fabs(*value) <= SM_LARGEST_VALUE &&
                                 (!rules->has_text || rules->has_numbers[index]));
    if (sm_is_missing(cell)) {
        *value = NAN;
        return true;
    }
    if (!rules->has_text || !rules->has_text[index] || sm_mark_of(cell, value))
        return false;
    *value = category_code(cell);
    return true;
}

static sm_status fail_cell(const sm_cell_rules *rules, uint32_t index, const char *cause)
{
    const sm_csv *csv = rules->columns->csv;
    uint32_t column = rules->columns->chosen[index];
    sm_cell heading = sm_csv_heading(csv, column);
    sm_cell cell = sm_trimmed(sm_record_cell(&csv->row, column));
    SM_TRY(sm_csv_check_text(csv, column));
    return sm_csv_fail(csv, ", column %u%s%.*s%s: '%.*s' %s", column, heading.length ? " (" : "",
                       SM_SHOWN(heading), heading.length ? ")" : "", SM_SHOWN(cell), cause);
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

/* One to three digits, the mark, and three more. */
static bool could_be_thousands(sm_cell cell, char mark)
{
    size_t sign = 0;
    while (sign < cell.length && cell.text[sign] != mark && !is_digit(cell.text[sign]))
        sign++;
    uint64_t group = 0;
    return cell.length >= sign + 5 && cell.length <= sign + 7 && cell.text[sign] != '0' &&
           cell.text[cell.length - 4] == mark &&
           sm_parse_unsigned(cell.text + cell.length - 3, 3, &group);
}

/* Semicolons go with decimal commas, and other delimiters mostly with points. The other mark is in
 * doubt until some number shows that it does not separate thousands. */
static sm_status settle_mark(sm_cell_rules *rules, uint32_t index, sm_cell cell, char mark)
{
    const sm_csv *csv = rules->columns->csv;
    if (rules->likely_mark && rules->likely_mark != mark) {
        char cause[512];
        snprintf(cause, sizeof cause,
                 "and an earlier number (%s) have different marks; save the numbers with one "
                 "decimal mark and no thousands separators",
                 rules->example);
        return fail_cell(rules, index, cause);
    }
    if (!rules->likely_mark)
        snprintf(rules->example, sizeof rules->example, "%.160s: line %" PRIu64 ": '%.*s'",
                 csv->source->name, csv->line, SM_SHOWN(cell));
    rules->likely_mark = mark;
    if ((mark == ',') == (csv->dialect.delimiter == ';') || !could_be_thousands(cell, mark))
        rules->mark = mark;
    return SM_OK;
}

static bool is_grouped_number(sm_cell cell)
{
    size_t digits = 0;
    for (size_t index = *cell.text == '-'; index < cell.length; index++) {
        bool digit = is_digit(cell.text[index]);
        if (!digit && !strchr(".,' \u00a0\u202f\u2019", cell.text[index]))
            return false;
        digits += digit;
    }
    return digits > 3;
}

static bool begins_with_number(sm_cell cell)
{
    const char *space = memchr(cell.text, ' ', cell.length);
    return space && sm_mark_of((sm_cell){cell.text, (size_t)(space - cell.text)}, &(double){0});
}

sm_status sm_settle_cell(sm_cell_rules *rules, uint32_t index, double *value)
{
    const sm_record *row = &rules->columns->csv->row;
    if (sm_cell_value(rules, row, index, value))
        return SM_OK;
    sm_cell cell = sm_trimmed(sm_record_cell(row, rules->columns->chosen[index]));
    char mark = sm_mark_of(cell, value);
    if (!mark && rules->has_text) {
        rules->has_text[index] = true;
        *value = category_code(cell);
        return SM_OK;
    }
    if (!mark && rules->columns->csv->columns == 1 && begins_with_number(cell))
        return fail_cell(
            rules, index,
            "is not one number; for several between spaces give --format numbers, with a # before "
            "any header, and otherwise save it with no unit or thousands separators");
    if (!mark)
        return fail_cell(
            rules, index,
            is_grouped_number(cell)
                ? "is not a plain number; save it with no thousands separators, or "
                  "leave its column out with --columns or --id-column"
                : "is not a number; fix the cell, choose the data with --columns, or name this "
                  "column with --id-column or --text-column (categories need star --metric gower)");
    if (fabs(*value) > SM_LARGEST_VALUE)
        return fail_cell(rules, index, "is infinite, or above 1e140 in magnitude; fix or empty it");
    if (rules->has_text)
        rules->has_numbers[index] = true;
    return mark == SM_NO_MARK ? SM_OK : settle_mark(rules, index, cell, mark);
}

sm_status sm_finish_rules(const sm_cell_rules *rules, const sm_job *job)
{
    if (rules->mark == SM_NO_MARK && rules->likely_mark == ',')
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s may have a decimal comma or a thousands separator; save the numbers "
                       "with decimal points and no separators",
                       rules->example);
    if (rules->mark == SM_NO_MARK && rules->likely_mark == '.')
        sm_note(job, "%s is read with a decimal point, not a thousands separator", rules->example);
    const sm_table_columns *columns = rules->columns;
    sm_column_list categories = {0};
    sm_column_list mixed = {0};
    for (uint32_t index = 0; rules->has_text && index < columns->count; index++)
        if (rules->has_text[index])
            sm_list_column(rules->has_numbers[index] ? &mixed : &categories, columns->csv,
                           columns->chosen[index]);
    if (categories.count > 0)
        sm_note(job, "columns of categories: %s", categories.text);
    if (mixed.count > 0)
        sm_note(job, "columns that mix numbers and text, and so hold categories: %s", mixed.text);
    return SM_OK;
}
