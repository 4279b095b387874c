/* Sorts a scratch file of entries, stably. If it can, it deals them into buckets of consecutive
 * rows, which the threads sort in their caches. If memory is short, or a few rows have too many
 * of the entries, it leaves them to the external sorter. */
#ifndef SM_ENGINE_IMPORT_STRAYS_H
#define SM_ENGINE_IMPORT_STRAYS_H

#include "engine/plan.h"
#include "io/format/entries.h"

typedef struct sm_strays {
    sm_array array; /* is overwritten */
    uint64_t count;
    uint64_t rows; /* above that of every entry */
    /* Gets the entries in order, on thread 0. */
    sm_status (*take)(void *context, const sm_entry *entries, size_t count);
    void *context;

    sm_job *job; /* this and the rest belong to the sort */
    sm_sorter *sorter;
    sm_window *windows; /* for each thread */
    size_t capacity;    /* of a run of the file and of a bucket; 0 if there are no buckets */
    unsigned shift;     /* from a place to its bin */
    uint32_t *bins;     /* the entries of each, and later its bucket */
    uint32_t *ends;     /* for each run: where each bucket ends in it */
    struct sm_bucket *trays;
    size_t buckets;
    _Atomic size_t next; /* run or bucket */
} sm_strays;

/* The most threads for the phase. */
unsigned sm_strays_threads(const sm_job *job, const sm_strays *strays);

void sm_take_strays(sm_plan *plan, sm_strays *strays);
sm_status sm_sort_strays(sm_job *job, sm_strays *strays);

#endif
