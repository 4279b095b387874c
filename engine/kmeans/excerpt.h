/* Copies some rows, as they are stored, to a data set of their own on the scratch of every rank. */
#ifndef SM_ENGINE_KMEANS_EXCERPT_H
#define SM_ENGINE_KMEANS_EXCERPT_H

#include "balance/partition.h"
#include "engine/scan.h"

typedef struct sm_selection {
    uint64_t count;
    uint64_t (*row)(const void *context, uint64_t index); /* rising */
    const void *context;
} sm_selection;

typedef struct sm_excerpt {
    sm_data data; /* has its shape from the start, and its rows once the phase has run */
    sm_part part;
    const sm_data *whole;
    const sm_partition *partition;
    sm_selection selection; /* its count may fall before the phase runs */

    sm_scan scan;
    sm_writer writers[3]; /* values, then for sparse rows indices and starts */
    uint64_t shared[3];   /* the bytes of each that all ranks have */
    sm_window window;
    void *message;
} sm_excerpt;

sm_phase sm_excerpt_phase(sm_excerpt *excerpt, const sm_data *whole, const sm_partition *partition,
                          sm_selection selection);
sm_status sm_excerpt_close(sm_job *job, sm_excerpt *excerpt);

#endif
