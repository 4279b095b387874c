/* Converts a table's buffered rows on all threads, a round of chunks at a time, while thread 0 also
 * writes the round before. Each chunk begins after some line break, which may lie inside a quoted
 * cell, so it counts only if the one before ends just there. A chunk also stops at any row that is
 * wrong or would change the rules. The reader takes such rows one at a time, so neither values nor
 * messages depend on the threads. */
#ifndef SM_ENGINE_IMPORT_TABLE_CHUNKS_H
#define SM_ENGINE_IMPORT_TABLE_CHUNKS_H

#include "engine/import/builders.h"
#include "engine/import/table_totals.h"

/* Where a table's rows go. */
typedef struct sm_table_store {
    sm_writer values;
    sm_strings_builder ids;
    sm_totals totals;
    uint64_t rows;
    bool missing_cells;
} sm_table_store;

typedef struct sm_table_chunks {
    const sm_cell_rules *rules;
    sm_table_store *store;
    struct sm_table_worker *workers;
    struct sm_table_chunk *converting; /* this round's */
    struct sm_table_chunk *waiting;    /* the last round's, of which `waiting_count` are to store */
    unsigned count;                    /* in a round */
    unsigned waiting_count;
    _Atomic unsigned claimed;
    size_t chunk_bytes;
} sm_table_chunks;

/* After the source is taken. */
void sm_take_table_chunks(sm_plan *plan, sm_table_chunks *chunks, const sm_source *source,
                          const sm_cell_rules *rules, sm_table_store *store);

/* Takes some rows, and moves the reader past them. `stuck` if the next one needs the reader, as the
 * end of a file does; only then are all that were taken in the store. */
sm_status sm_store_chunks(sm_job *job, sm_table_chunks *chunks, sm_csv *csv, bool *stuck);

#endif
