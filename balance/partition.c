#include "balance/partition.h"

#include <math.h>
#include <string.h>

#define LEAST_GAIN 0.05         /* of a scan's time */
#define LEAST_GAIN_SECONDS 2e-3 /* less is within the scheduler's jitter */
#define LEAST_SPEED 0.01        /* of the fastest rank's, so that a slow one is still measured */

enum {
    FITTING_ROUNDS = 64
};

static int64_t *readers_of(const sm_partition *partition, size_t span)
{
    return partition->readers + span * sm_reader_words(partition->ranks);
}

void sm_partition_add_reader(sm_partition *partition, size_t span, int rank)
{
    readers_of(partition, span)[rank / 32] |= (int64_t)1 << rank % 32;
}

static double share_in(const sm_partition *partition, size_t span, int rank)
{
    return readers_of(partition, span)[rank / 32] >> rank % 32 & 1 ? partition->shares[rank] : 0;
}

void sm_partition_join_spans(sm_partition *partition)
{
    size_t bytes = sm_reader_words(partition->ranks) * sizeof *partition->readers;
    size_t last = 0;
    for (size_t span = 1; span < partition->span_count; span++) {
        last += memcmp(readers_of(partition, last), readers_of(partition, span), bytes) != 0;
        memmove(readers_of(partition, last), readers_of(partition, span), bytes);
        partition->span_ends[last] = partition->span_ends[span];
    }
    partition->span_count = last + 1;
}

bool sm_partition_is_replicated(const sm_partition *partition)
{
    for (size_t span = 0; span < partition->span_count; span++)
        for (int rank = 0; rank < partition->ranks; rank++)
            if (share_in(partition, span, rank) == 0)
                return false;
    return true;
}

bool sm_next_segment(const sm_partition *partition, sm_segment *segment)
{
    segment->rows.first = segment->rows.end;
    while (segment->rows.first == segment->rows.end) {
        if (segment->next_rank == partition->ranks)
            *segment = (sm_segment){.rows = segment->rows, .span = segment->span + 1};
        size_t span = segment->span;
        if (span == partition->span_count)
            return false;
        for (int rank = 0; segment->next_rank == 0 && rank < partition->ranks; rank++)
            segment->total += share_in(partition, span, rank);
        segment->rank = segment->next_rank++;
        segment->claimed += share_in(partition, span, segment->rank);
        uint64_t first = span ? partition->span_ends[span - 1] : 0;
        double rows = (double)(partition->span_ends[span] - first);
        segment->rows.end = first + (uint64_t)(rows * (segment->claimed / segment->total));
    }
    return true;
}

static void count_rows(const sm_partition *partition, double *rows)
{
    memset(rows, 0, (size_t)partition->ranks * sizeof *rows);
    for (sm_segment segment = {0}; sm_next_segment(partition, &segment);)
        rows[segment.rank] += (double)(segment.rows.end - segment.rows.first);
}

/* Iterative proportional fitting: a rank with too few rows asks for more of each of its spans. */
void sm_partition_fit(sm_partition *partition, const double *speeds, double *rows)
{
    double total_speed = 0;
    for (int rank = 0; rank < partition->ranks; rank++)
        total_speed += partition->shares[rank] = speeds ? speeds[rank] : 1;
    double rows_per_speed = (double)partition->span_ends[partition->span_count - 1] / total_speed;
    count_rows(partition, rows);
    for (int round = 0; partition->span_count > 1 && round < FITTING_ROUNDS; round++) {
        for (int rank = 0; rank < partition->ranks; rank++) {
            double ratio = ((speeds ? speeds[rank] : 1) * rows_per_speed + 1) / (rows[rank] + 1);
            partition->shares[rank] *= fmin(fmax(ratio, 0.5), 2);
        }
        count_rows(partition, rows);
    }
}

static double longest_seconds(int ranks, const double *rows, const double *speeds)
{
    double longest = 0;
    for (int rank = 0; rank < ranks; rank++)
        longest = fmax(longest, rows[rank] / speeds[rank]);
    return longest;
}

/* A disturbance only ever slows a rank, so the better of two scans is free of any brief one. */
bool sm_partition_balance(sm_partition *next, const int64_t *nanoseconds, double *last_speeds,
                          double *work)
{
    double *speeds = work;
    double *rows = work + next->ranks;
    double fastest = 0;
    count_rows(next, rows);
    for (int rank = 0; rank < next->ranks; rank++) {
        double speed = 1e9 * rows[rank] / (double)(nanoseconds[rank] + 1);
        speeds[rank] = fmax(speed, last_speeds[rank]);
        last_speeds[rank] = speed;
        fastest = fmax(fastest, speeds[rank]);
    }
    double before = longest_seconds(next->ranks, rows, speeds);
    for (int rank = 0; rank < next->ranks; rank++)
        speeds[rank] = fmax(speeds[rank], LEAST_SPEED * fastest);
    sm_partition_fit(next, speeds, rows);
    double gain = before - longest_seconds(next->ranks, rows, speeds);
    return gain > fmax(LEAST_GAIN * before, LEAST_GAIN_SECONDS);
}
