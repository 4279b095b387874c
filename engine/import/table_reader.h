/* A table's rows for an importer: the memory of the CSV reader, and what it tells the user. */
#ifndef SM_ENGINE_IMPORT_TABLE_READER_H
#define SM_ENGINE_IMPORT_TABLE_READER_H

#include "engine/import/importer.h"
#include "io/format/csv.h"

/* After the source is taken. It takes 1.5 times the source's capacity. */
void sm_take_csv(sm_plan *plan, sm_csv *csv, const sm_source *source);

/* Begins the walk's current file. `heading` is a column that the user named, or NULL. Then find
 * columns with sm_csv_find_column (once csv->columns > 0), and read rows with sm_csv_next and
 * sm_record_cell(&csv->row, column). */
sm_status sm_open_table(sm_walk *walk, sm_csv *csv, const char *heading);

/* After the last file: says how many rows of empty cells were skipped, if any. */
void sm_note_blank_rows(const sm_job *job, const sm_csv *csv);

#endif
