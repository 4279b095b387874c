/* Converts a table's buffered rows on all threads. Each thread begins after some line break, which
 * may lie inside a quoted cell, so its chunk counts only if the one before ends just there. A
 * thread also stops at any row that is wrong or would change the rules. The reader takes such rows
 * one at a time, so neither values nor messages depend on the threads. */
#ifndef SM_ENGINE_IMPORT_TABLE_CHUNKS_H
#define SM_ENGINE_IMPORT_TABLE_CHUNKS_H

#include "engine/import/builders.h"
#include "engine/import/table_cells.h"

/* Where a table's rows go. */
typedef struct sm_table_store {
    sm_writer values;
    sm_strings_builder ids;
    uint64_t rows;
    bool missing_cells;

} sm_table_store;

typedef struct sm_table_chunks {
    const sm_cell_rules *rules;
    struct sm_table_chunk *chunks;
    size_t chunk_bytes;
} sm_table_chunks;

/* A row of totals can pass for data only if its word is in a column that is not data. */
static inline bool sm_may_be_totals(const sm_table_columns *columns, const sm_record *row)
{
    return columns->count < columns->csv->columns &&
           sm_is_total(sm_trimmed(sm_record_cell(row, 0)));
}

/* After the source is taken. */
void sm_take_table_chunks(sm_plan *plan, sm_table_chunks *chunks, const sm_source *source,
                          const sm_cell_rules *rules);

/* Stores some rows, and moves the reader past them. `stuck` if the next one needs the reader. */
sm_status sm_store_chunks(sm_job *job, sm_table_chunks *chunks, sm_csv *csv, sm_table_store *store,
                          bool *stuck);

#endif
