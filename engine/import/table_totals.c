#include "engine/import/table_totals.h"

#include "engine/arithmetic.h"

/* A spreadsheet adds the numbers up before it rounds them. */
#define LABELLED_TOLERANCE 0.01
#define UNLABELLED_TOLERANCE 0.001

enum {
    CONVINCING_CELLS = 8 /* fewer add up to the last row by chance */
};

static uint32_t width(const sm_totals *totals)
{
    return (uint32_t)sm_min(totals->rules->columns->count, SM_TOTALLED_COLUMNS);
}

static bool holds_numbers(const sm_totals *totals, uint32_t index)
{
    return !totals->rules->has_text || !totals->rules->has_text[index];
}

static bool is_near(double value, double expected, double tolerance)
{
    return fabs(value - expected) <= tolerance * fabs(expected);
}

static bool shows(double value, double exact)
{
    return is_near(value, exact, LABELLED_TOLERANCE) || value == round(exact);
}

static void advance(sm_column_total *column, double next)
{
    double size = fabs(column->last);
    column->largest = size > column->largest ? size : column->largest;
    column->sum += isnan(size) ? 0 : column->last;
    column->cells += !isnan(size);
    column->last = next;
}

void sm_begin_totals(sm_totals *totals)
{
    totals->heeds_labels = totals->wanted;
    totals->rows = totals->labelled = 0;
    for (uint32_t index = 0; index < SM_TOTALLED_COLUMNS; index++)
        totals->columns[index] = (sm_column_total){.last = NAN};
}

void sm_add_to_totals(sm_totals *totals, const double *values)
{
    for (uint32_t index = 0, count = width(totals); index < count; index++)
        advance(&totals->columns[index], values[index]);
    totals->rows++;
}

/* Each number of the current row is its column's total, subtotal or mean. */
static bool sums_up(const sm_totals *totals)
{
    const sm_table_columns *columns = totals->rules->columns;
    bool any = false;
    for (uint32_t index = 0; index < width(totals); index++) {
        sm_column_total above = totals->columns[index];
        sm_cell cell = sm_trimmed(sm_record_cell(&columns->csv->row, columns->chosen[index]));
        double value = 0;
        if (!holds_numbers(totals, index) || !sm_mark_of(cell, &value) || isnan(value))
            continue;
        advance(&above, NAN);
        if (above.cells == 0 ||
            !(shows(value, above.sum) || shows(value, above.sum - above.subtotaled) ||
              shows(value, above.sum / above.cells)))
            return false;
        any = true;
    }
    return any;
}

bool sm_judge_totals(sm_totals *totals, const sm_job *job)
{
    const sm_csv *csv = totals->rules->columns->csv;
    sm_cell label = sm_record_cell(&csv->row, 0);
    if (!sm_may_be_totals(totals, label))
        return false;
    totals->heeds_labels = sums_up(totals);
    if (!totals->heeds_labels) {
        totals->labelled = totals->rows + 1;
        sm_note(job,
                "%s: line %" PRIu64 ", '%.*s', is taken as a row, since it does not sum up the "
                "rows above",
                csv->source->name, csv->line, SM_SHOWN(label));
        return false;
    }
    if (totals->left_out++ == 0)
        sm_note(job,
                "%s: line %" PRIu64 ", '%.*s', sums up the rows above, so it is left out, as are "
                "any more such; if it is data, give --keep-totals",
                csv->source->name, csv->line, SM_SHOWN(label));
    for (uint32_t index = 0; index < width(totals); index++) {
        advance(&totals->columns[index], NAN);
        totals->columns[index].subtotaled = totals->columns[index].sum;
    }
    return true;
}

/* A sum that is not far above its terms shows nothing: powers of two have such sums. */
static bool last_row_sums_up(const sm_totals *totals)
{
    double telling_cells = 0;
    for (uint32_t index = 0; index < width(totals); index++) {
        const sm_column_total *column = &totals->columns[index];
        if (!holds_numbers(totals, index) || isnan(column->last))
            continue;
        if (!is_near(column->last, column->sum, UNLABELLED_TOLERANCE))
            return false;
        telling_cells += fabs(column->sum) > 2 * column->largest ? column->cells : 0;
    }
    return telling_cells >= CONVINCING_CELLS;
}

sm_status sm_end_totals(const sm_totals *totals)
{
    const sm_source *source = totals->rules->columns->csv->source;
    bool labelled = totals->rows > 0 && totals->labelled == totals->rows;
    if (!totals->wanted || !(labelled || last_row_sums_up(totals)))
        return SM_OK;
    return sm_fail(source->error, SM_BAD_INPUT,
                   "%s: the last row %s; remove any rows of totals, or give --keep-totals if it is "
                   "data",
                   source->name,
                   labelled ? "is named like a total, but does not sum up the others"
                            : "is the sum of the others");
}
