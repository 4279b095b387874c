/* The entries of sparse rows, in order, on thread 0. Unlike a scan of rows, it needs no room for
 * the longest. Taking it starts it. */
#ifndef SM_ENGINE_IMPORT_ENTRY_SCAN_H
#define SM_ENGINE_IMPORT_ENTRY_SCAN_H

#include "engine/plan.h"
#include "io/format/entries.h"

typedef struct sm_entry_scan {
    const sm_rows *rows;
    bool listed_rows; /* the rows' `starts` hold a uint32 row for each entry instead */
    sm_reader starts;
    sm_reader indices;
    sm_reader values;
    uint64_t done;
    uint64_t begun; /* the rows whose start has been read */
    uint64_t next_start;
} sm_entry_scan;

void sm_take_entry_scan(sm_plan *plan, sm_entry_scan *scan, const sm_rows *rows, bool listed_rows);

/* Gives up to `most` entries; none only at the end. */
sm_status sm_scan_entries(sm_entry_scan *scan, sm_entry *entries, size_t most, size_t *count);

#endif
