/* Chooses the method, and runs the phases of the sparse one. */
#include "engine/star/join_parts.h"

enum {
    SPARSE_PHASES = 3,
    FEWEST_GROUPS = 64,
    DENSE_ENOUGH = 8 /* columns for each entry of a row, up to which dense tiles are as fast */
};

/* Covers the rounding of a similarity and of a unit row, 2^-53 times a sixteenth of the columns. */
#define ROUNDING_MARGIN 1e-7

/* Sets with a Jaccard similarity of t share t (|a| + |b|) / (1 + t) columns. The mean of the sizes
 * is at least their geometric mean, so the cosine of the sets is at least 2t / (1 + t). */
static sm_join_task make_task(sm_job *job, const sm_data *data, sm_metric metric, double threshold,
                              sm_edges *edges)
{
    double least = threshold - SM_THRESHOLD_SLACK;
    double cosine = metric == SM_JACCARD ? 2 * least / (1 + least) : least;
    return (sm_join_task){job, data, metric, least, cosine - ROUNDING_MARGIN, edges};
}

sm_status sm_visit_claims(sm_job *job, unsigned thread, sm_scan *scan, sm_claims *claims,
                          sm_visitor *visit, void *state)
{
    for (sm_range range; sm_claim(claims, &range);) {
        sm_scan_start(scan, range);
        for (sm_batch batch; range.first < range.end; range.first += batch.count) {
            SM_TRY(sm_scan_next(scan, &batch));
            SM_TRY(visit(state, &batch));
            SM_TRY(sm_progress(job, thread, batch.count));
        }
    }
    return SM_OK;
}

static void lay_out_groups(sm_plan *plan, void *state)
{
    sm_sparse_join *join = state;
    uint64_t useful = sm_min(join->task.data->rows.entries / SM_SWEEP_ROWS + 1, UINT16_MAX);
    join->group_count = (uint32_t)sm_clamp(plan->room / 1024, FEWEST_GROUPS, useful);
    join->groups = sm_take(plan, "column groups", join->group_count, sizeof *join->groups);
}

static sm_status run_sparse(sm_job *job, void *state)
{
    sm_sparse_join *join = state;
    sm_phase record = sm_record_phase(join);
    sm_phase sweep = sm_sweep_phase(join);
    sm_phase verify = sm_verify_phase(join);
    SM_TRY(sm_scratch_file(job, &join->records));
    SM_TRY(sm_scratch_file(job, &join->candidates.file));
    SM_TRY(sm_phase_run(job, &record));
    SM_TRY(sm_phase_run(job, &sweep));
    SM_TRY(sm_close_file(job, join->records));
    SM_TRY(sm_phase_run(job, &verify));
    return sm_close_file(job, join->candidates.file);
}

static sm_phase sparse_phase(sm_sparse_join *join, sm_phase inner[SPARSE_PHASES])
{
    sm_phase phase = {.name = "join", .lay_out = lay_out_groups, .run = run_sparse, .state = join};
    inner[0] = sm_record_phase(join);
    inner[1] = sm_sweep_phase(join);
    inner[2] = sm_verify_phase(join);
    for (size_t index = 0; index < SPARSE_PHASES; index++)
        phase.inner_floor =
            sm_max(phase.inner_floor, sm_phase_floor(join->task.job, &inner[index]));
    return phase;
}

/* Both methods give the same edges, so the choice may depend on the memory. */
static bool prefers_dense(const sm_join_task *task)
{
    const sm_rows *rows = &task->data->rows;
    if (!sm_is_sparse(rows))
        return true;
    return rows->columns / DENSE_ENOUGH * rows->count < rows->entries &&
           task->job->used + sm_dense_join_floor(task) <= task->job->capacity;
}

size_t sm_join_floor(sm_job *job, const sm_data *data, sm_metric metric)
{
    sm_sparse_join join = {.task = make_task(job, data, metric, 1, NULL)};
    if (!sm_is_sparse(&data->rows))
        return sm_dense_join_floor(&join.task);
    sm_phase inner[SPARSE_PHASES];
    sm_phase phase = sparse_phase(&join, inner);
    return sm_phase_floor(job, &phase);
}

void sm_join_describe(sm_job *job, const sm_data *data, sm_metric metric)
{
    sm_sparse_join join = {.task = make_task(job, data, metric, 1, NULL)};
    if (prefers_dense(&join.task)) {
        sm_dense_join_describe(&join.task);
        return;
    }
    sm_phase inner[SPARSE_PHASES];
    sm_phase phase = sparse_phase(&join, inner);
    sm_phase_describe(job, &phase, inner, SPARSE_PHASES);
    uint64_t bytes = 4 * sm_all_records(&data->rows);
    job->usage.scratch_bytes += bytes > job->capacity ? (1 + SM_MOST_COPIES) * bytes : bytes;
}

sm_status sm_join(sm_job *job, const sm_data *data, sm_metric metric, double threshold,
                  sm_edges *edges)
{
    sm_sparse_join join = {.task = make_task(job, data, metric, threshold, edges)};
    int64_t dense = prefers_dense(&join.task);
    sm_reduce(job, &dense, 1, SM_MIN);
    if (dense)
        return sm_dense_join(&join.task);
    sm_phase inner[SPARSE_PHASES];
    sm_phase phase = sparse_phase(&join, inner);
    return sm_phase_run(job, &phase);
}
