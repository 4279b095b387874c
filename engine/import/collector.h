/* Makes sparse rows of entries that come in any order. Those that come in order go straight to the
 * rows. The others, the strays, are set aside, and a later phase sorts them and merges them in. */
#ifndef SM_ENGINE_IMPORT_COLLECTOR_H
#define SM_ENGINE_IMPORT_COLLECTOR_H

#include "engine/import/builders.h"
#include "io/format/entries.h"

typedef struct sm_collector {
    sm_job *job;
    const char *name; /* for messages */
    /* Each entry is an edge, which goes to the lower of its rows, or if `mirrored` to both. A
     * repeated edge must have the same value. Other entries are added, in double and in the order
     * given. */
    bool edges;
    bool mirrored;
    sm_sparse_builder builder;
    sm_writer strays;
    uint64_t next_place; /* the lowest that is in order */
} sm_collector;

void sm_take_collector(sm_plan *plan, sm_collector *collector);
sm_status sm_start_collector(sm_job *job, sm_collector *collector, sm_dtype dtype);

/* Uses the entries up. Their rows are below 2^32 - 1. */
sm_status sm_collect(sm_collector *collector, sm_entry *entries, size_t count);

/* In the phase, with a shape that holds all entries; and after the phase. */
sm_status sm_end_collector(sm_collector *collector, uint64_t rows, uint32_t columns);
sm_status sm_collected_rows(sm_collector *collector, sm_rows *rows);

#endif
