/* Tells a spreadsheet's rows of totals from its data, by adding the rows up. The sums are taken in
 * the file's order, so no verdict depends on the threads. */
#ifndef SM_ENGINE_IMPORT_TABLE_TOTALS_H
#define SM_ENGINE_IMPORT_TABLE_TOTALS_H

#include "engine/import/table_cells.h"

enum {
    SM_TOTALLED_COLUMNS = 16 /* the first of the data */
};

typedef struct sm_column_total {
    double sum;
    double largest; /* magnitude */
    double cells;
    double last;       /* of the last row, which the three above do not count yet */
    double subtotaled; /* the sum at the last row of totals */
} sm_column_total;

typedef struct sm_totals {
    const sm_cell_rules *rules;
    bool wanted;       /* false if all rows are data */
    bool heeds_labels; /* until a row of data has one such as "Total" */
    uint64_t rows;     /* of data, in this file */
    uint64_t labelled; /* that row's number from 1, or 0 */
    uint64_t left_out; /* in all files */
    sm_column_total columns[SM_TOTALLED_COLUMNS];
} sm_totals;

/* Before each file's first row. */
void sm_begin_totals(sm_totals *totals);

/* For any thread: whether a row with this first cell must go to sm_judge_totals. */
static inline bool sm_may_be_totals(const sm_totals *totals, sm_cell first)
{
    return totals->heeds_labels && sm_is_total(sm_trimmed(first));
}

/* Whether the reader's current row has such a label and sums up the rows above. It says so. */
bool sm_judge_totals(sm_totals *totals, const sm_job *job);

/* Counts a row of data, of which only the first SM_TOTALLED_COLUMNS values are read. */
void sm_add_to_totals(sm_totals *totals, const double *values);

/* After each file's last row. Fails if that was taken as data, but may be a row of totals. */
sm_status sm_end_totals(const sm_totals *totals);

#endif
