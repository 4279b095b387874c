#include "engine/kmeans/owners.h"

#include "engine/arithmetic.h"
#include "engine/scan.h"

#include <inttypes.h>

/* Ranks that all read every row need no table of the parts, and may have them cut differently. */
static size_t span_count(sm_job *job, const sm_rows *rows)
{
    bool lacking = false;
    for (size_t part = 0; !sm_is_sparse(rows) && part < rows->part_count; part++)
        lacking |= !rows->parts[part].values.file;
    return sm_agree(job, lacking, SM_MAX) ? rows->part_count : 1;
}

void sm_take_partition(sm_plan *plan, sm_partition *partition, const sm_rows *rows)
{
    int ranks = plan->job->ranks;
    size_t spans = ranks == 1 ? 1 : sm_max(rows->part_count, 1);
    *partition = (sm_partition){
        .ranks = ranks,
        .span_ends = sm_take(plan, "partition", spans, sizeof(uint64_t)),
        .readers = sm_take(plan, "partition", spans * sm_reader_words(ranks), sizeof(int64_t)),
        /* The second half is working space for the fit. */
        .shares = sm_take(plan, "partition", 2 * (size_t)ranks, sizeof(double)),
    };
}

sm_status sm_divide_rows(sm_job *job, sm_partition *partition, const sm_data *data)
{
    const sm_rows *rows = &data->rows;
    size_t spans = partition->span_count = span_count(job, rows);
    size_t words = sm_reader_words(job->ranks);
    memset(partition->readers, 0, spans * words * sizeof *partition->readers);
    for (size_t span = 0; span < spans; span++) {
        partition->span_ends[span] =
            span + 1 < spans ? rows->parts[span + 1].first_row : rows->count;
        if (sm_is_sparse(rows) || rows->parts[span].values.file)
            sm_partition_add_reader(partition, span, job->rank);
    }
    sm_reduce(job, partition->readers, spans * words, SM_SUM);
    for (size_t span = 0; span < spans; span++) {
        int64_t any = 0;
        for (size_t word = 0; word < words; word++)
            any |= partition->readers[span * words + word];
        if (!any)
            return sm_fail(job->error, SM_BAD_INPUT, "%s: no rank can read row %" PRIu64,
                           sm_data_name(data), rows->parts[span].first_row);
    }
    sm_partition_join_spans(partition);
    sm_partition_fit(partition, NULL, partition->shares + job->ranks);
    return SM_OK;
}

int sm_owner(const sm_partition *partition, uint64_t row)
{
    sm_segment segment = {0};
    while (sm_next_segment(partition, &segment) && segment.rows.end <= row)
        continue;
    return segment.rank;
}

uint64_t sm_owned_rows(const sm_partition *partition, int rank, uint64_t *first)
{
    uint64_t rows = 0;
    for (sm_segment segment = {0}; sm_next_segment(partition, &segment);) {
        if (segment.rank != rank)
            continue;
        if (first && rows == 0)
            *first = segment.rows.first;
        rows += segment.rows.end - segment.rows.first;
    }
    return rows;
}
