/* Which of a table's columns are its data and its ids. None is taken or left out silently. */
#ifndef SM_ENGINE_IMPORT_TABLE_COLUMNS_H
#define SM_ENGINE_IMPORT_TABLE_COLUMNS_H

#include "engine/import/table_reader.h"
#include "io/format/number.h"

typedef struct sm_table_columns {
    const sm_csv *csv;
    uint32_t id;      /* or SM_NO_COLUMN */
    uint32_t *chosen; /* the table's column for each column of the data */
    uint32_t count;
    bool *is_chosen;   /* for each of the table's */
    uint32_t capacity; /* of both arrays */
} sm_table_columns;

/* After the reader is taken. */
void sm_take_table_columns(sm_plan *plan, sm_table_columns *columns, const sm_csv *csv);

/* By --columns, or else as the model has them, or else all but the ids. Says what it chose. */
sm_status sm_choose_columns(sm_table_columns *columns, const sm_importer *importer);

/* A column's heading, or else its number, which is written to `digits`. */
sm_cell sm_column_name(const sm_csv *csv, uint32_t column, char digits[SM_NUMBER_BYTES]);

/* Names for a message: as many as fit, and the count of the others. Begin with zeros. */
typedef struct sm_column_list {
    char text[320];
    size_t length;
    uint32_t count;
    uint32_t unlisted;
} sm_column_list;

void sm_list_column(sm_column_list *list, const sm_csv *csv, uint32_t column);

#endif
