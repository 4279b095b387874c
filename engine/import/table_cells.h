/* The numbers that a table's cells stand for. The rules follow the file: its first decimal mark
 * settles which is used, and for Gower a column's first text makes it a column of categories. */
#ifndef SM_ENGINE_IMPORT_TABLE_CELLS_H
#define SM_ENGINE_IMPORT_TABLE_CELLS_H

#include "engine/import/table_columns.h"
#include "engine/scan.h"

#include <math.h>

/* A digit, which the parser never takes for a mark. */
#define SM_NO_MARK '0'

typedef struct sm_cell_rules {
    const sm_table_columns *columns;
    char mark;         /* once it is beyond doubt */
    char likely_mark;  /* so far it could also separate thousands, as in 1,234 */
    char example[256]; /* of that: its place and text */
    /* For each column of the data, where text is allowed; or NULL. */
    bool *has_text;
    bool *has_numbers;
} sm_cell_rules;

/* Reads a trimmed cell with either decimal mark, and gives that, SM_NO_MARK, or 0 for no number. */
char sm_mark_of(sm_cell cell, double *value);

bool sm_rare_cell_value(const sm_cell_rules *rules, uint32_t index, sm_cell cell, double *value);

/* The value of a row in column `index` of the data; NaN if it is missing. For any thread. False if
 * the cell is wrong or would change the rules. */
static inline bool sm_cell_value(const sm_cell_rules *rules, const sm_record *row, uint32_t index,
                                 double *value)
{
    sm_cell cell = sm_record_cell(row, rules->columns->chosen[index]);
    return (!rules->has_text && sm_parse_real(cell.text, cell.length, rules->mark, value) &&
            fabs(*value) <= SM_LARGEST_VALUE) ||
           sm_rare_cell_value(rules, index, cell, value);
}

/* The same for the reader's current row, where it may change the rules or fail. */
sm_status sm_settle_cell(sm_cell_rules *rules, uint32_t index, double *value);

/* After the last row: says what was settled, or fails on what stayed in doubt. */
sm_status sm_finish_rules(const sm_cell_rules *rules, const sm_job *job);

#endif
