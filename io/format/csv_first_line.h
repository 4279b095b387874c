/* Tells a table's header from its first row, by comparing it with the rows below. */
#ifndef SM_IO_FORMAT_CSV_FIRST_LINE_H
#define SM_IO_FORMAT_CSV_FIRST_LINE_H

#include "io/format/csv_record.h"

enum {
    SM_JUDGED_RECORDS = 64
};

typedef enum sm_cell_kind {
    SM_EMPTY_CELL,
    SM_MISSING_CELL,
    SM_WHOLE_CELL, /* digits, perhaps after a minus */
    SM_REAL_CELL,  /* any other number, with either decimal mark, or a truth value */
    SM_TEXT_CELL
} sm_cell_kind;

sm_cell_kind sm_kind_of(sm_cell cell);

typedef enum sm_first_line {
    SM_SURELY_ROW,
    SM_LIKELY_ROW,
    SM_UNCLEAR_LINE,
    SM_LIKELY_HEADER,
    SM_SURELY_HEADER
} sm_first_line;

/* Judges the record at the cursor, which must be whole, and overwrites `record`. */
sm_first_line sm_judge_first_line(sm_csv_cursor cursor, sm_dialect dialect, sm_record *record);

#endif
