/* Which rank scans which rows. The rows fall into spans, each of which only some ranks can read.
 * A span is cut into consecutive segments, one for each of those ranks, in proportion to their
 * shares. With a single span, that is the paper's contiguous partition. The caller owns the arrays,
 * and every rank must hold the same values in them. */
#ifndef SM_BALANCE_PARTITION_H
#define SM_BALANCE_PARTITION_H

#include "balance/claims.h"

#include <stddef.h>

typedef struct sm_partition {
    int ranks;
    size_t span_count;
    uint64_t *span_ends;
    int64_t *readers; /* for each span, sm_reader_words words with a bit for each rank */
    double *shares;   /* positive, for each rank */
} sm_partition;

typedef struct sm_segment {
    sm_range rows;
    int rank;
    size_t span; /* this and the rest keep the walk's place */
    int next_rank;
    double claimed; /* the shares of the span's ranks so far */
    double total;
} sm_segment;

static inline size_t sm_reader_words(int ranks)
{
    return (size_t)ranks / 32 + 1;
}

void sm_partition_add_reader(sm_partition *partition, size_t span, int rank);

/* Joins neighboring spans that have the same readers. */
void sm_partition_join_spans(sm_partition *partition);

/* Whether every rank can read every row. */
bool sm_partition_is_replicated(const sm_partition *partition);

/* Steps from a zeroed segment through all that are not empty, in row order. */
bool sm_next_segment(const sm_partition *partition, sm_segment *segment);

/* Sets the shares so that, as far as the spans allow, each rank's rows are in proportion to its
 * speed, or equal without speeds. Leaves the rows of each rank in `rows`. */
void sm_partition_fit(sm_partition *partition, const double *speeds, double *rows);

/* The paper's balancer. `next` enters as a copy of the partition that was scanned in each rank's
 * `nanoseconds`, and is fitted to their speeds. It returns false if that would gain so little that
 * the difference may be noise. `last_speeds` lasts from scan to scan, and starts as zeros. `work`
 * has room for two doubles a rank. */
bool sm_partition_balance(sm_partition *next, const int64_t *nanoseconds, double *last_speeds,
                          double *work);

#endif
