/* Empty clusters, lowest index first, take the rows farthest from their own centers. */
#include "engine/kmeans/lloyd.h"

#include "engine/kmeans/owners.h"

static sm_status offer_points(void *state, unsigned thread, const sm_points *points)
{
    sm_lloyd *lloyd = state;
    const int32_t *labels = NULL;
    SM_TRY(sm_kept_labels(&lloyd->keeper, thread, points, &labels));
    for (size_t point = 0; point < points->batch.count; point++) {
        if (sm_weight(points, point) == 0)
            continue;
        int32_t label = labels[point];
        double square = sm_exact_square(&lloyd->keeper.centers, points, point, (uint32_t)label);
        sm_leaders_offer(&lloyd->leaders, (sm_leader){square, points->batch.first + point, label});
    }
    return SM_OK;
}

static sm_status move_row(const sm_lloyd *lloyd, const sm_leader *row, uint32_t cluster)
{
    sm_points points;
    SM_TRY(sm_read_point(&lloyd->keeper.sweep, row->row, &points));
    sm_sums_move(&lloyd->sums, 0, &points, &(sm_move){0, (int32_t)row->tag, (int32_t)cluster}, 1);
    return sm_overrule_label(&lloyd->keeper, row->row, (int32_t)cluster);
}

/* The k farthest rows are enough: each goes to an empty cluster, or is the last of another. */
sm_status sm_refill_clusters(sm_lloyd *lloyd)
{
    sm_job *job = lloyd->source->job;
    uint32_t k = lloyd->keeper.centers.count;
    uint32_t filled = 0;
    for (uint32_t cluster = 0; cluster < k; cluster++) {
        lloyd->members[cluster] = sm_sums_members(&lloyd->sums, cluster);
        filled += lloyd->members[cluster] > 0;
    }
    sm_sums_resume(&lloyd->sums, false);
    sm_leaders_start(&lloyd->leaders, k);
    job->pass_total *= 2;
    SM_TRY(sm_run_sweep(&lloyd->keeper.sweep, offer_points, lloyd));
    sm_leaders_agree(job, &lloyd->leaders);
    const sm_leader *farthest = lloyd->leaders.entries;
    const sm_leader *end = farthest + lloyd->leaders.count;
    if (farthest == end || farthest->value <= sm_alike_square(lloyd->source))
        return sm_fail_few_distinct(lloyd->model, filled);

    for (uint32_t cluster = 0; cluster < k; cluster++) {
        while (farthest < end && lloyd->members[farthest->tag] == 1)
            farthest++;
        if (lloyd->members[cluster] > 0 || farthest == end)
            continue;
        if (sm_owner(&lloyd->source->partition, farthest->row) == job->rank)
            SM_TRY(move_row(lloyd, farthest, cluster));
        lloyd->members[farthest++->tag]--;
        lloyd->drifts[cluster] = INFINITY; /* it counts as moved, wherever it lands */
    }
    return sm_sums_total(&lloyd->sums);
}
