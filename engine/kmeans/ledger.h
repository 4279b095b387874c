/* A record for each row. As many as fit stay in memory, and the others go to scratch. */
#ifndef SM_ENGINE_KMEANS_LEDGER_H
#define SM_ENGINE_KMEANS_LEDGER_H

#include "engine/kmeans/points.h"

typedef struct sm_ledger {
    const sm_sweep *sweep;
    size_t record_bytes;
    sm_range resident;
    unsigned char *memory;
    const sm_file *file;
    struct sm_ledger_page *pages; /* one for each thread */
} sm_ledger;

/* Keeps the records of up to `resident_rows` in memory. */
void sm_take_ledger(sm_plan *plan, sm_ledger *ledger, const sm_sweep *sweep, size_t record_bytes,
                    uint64_t resident_rows);

sm_status sm_ledger_open(sm_ledger *ledger);
sm_status sm_ledger_close(sm_ledger *ledger);

/* Lends a thread the records of a batch's rows, or if they are `blank`, room for them. Changes
 * last once they are saved. */
sm_status sm_ledger_lend(const sm_ledger *ledger, unsigned thread, sm_range rows, bool blank,
                         void *records);
sm_status sm_ledger_save(const sm_ledger *ledger, unsigned thread, sm_range rows);

/* Sends each record whose row has another rank under `next` to that rank. */
sm_status sm_ledger_move(const sm_ledger *ledger, const sm_partition *next);

static inline sm_range sm_rows_of(const sm_points *points)
{
    return (sm_range){points->batch.first, points->batch.first + points->batch.count};
}

#endif
