/* Chooses the method, and runs the phases of the sparse one. */
#include "engine/star/join_parts.h"

#include "engine/checkpoint.h"

enum {
    SPARSE_PHASES = 3,
    FEWEST_GROUPS = 64,
    WORK_PER_SCAN = 100, /* in a share, since each worker reads all records again */
    DENSE_ENOUGH = 8     /* columns for each entry of a row, up to which dense tiles are as fast */
};

/* For each worker: some seconds, in the unit of sm_sparse_join.cost. */
#define SHARE_COST 0x1p29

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

static void lay_out_groups(sm_plan *plan, void *state)
{
    sm_sparse_join *join = state;
    uint64_t useful = sm_min(join->task.data->rows.entries / SM_SWEEP_ROWS + 1, SM_MOST_GROUPS);
    join->group_count = (uint32_t)sm_clamp(plan->room / 1024, FEWEST_GROUPS, useful);
    if (join->resumed.groups)
        join->group_count = (uint32_t)join->resumed.groups;
    join->groups = sm_take(plan, "column groups", join->group_count, sizeof *join->groups);
}

static sm_grouping describe_grouping(const sm_sparse_join *join)
{
    uint64_t hash = sm_random(join->one_group, join->first_folded);
    for (uint32_t group = 0; group < join->group_count; group++)
        hash = sm_random(sm_random(hash, join->groups[group].members), join->groups[group].words);
    return (sm_grouping){join->group_count, join->cell_bits, hash};
}

static double wanted_shares(const sm_sparse_join *join)
{
    const sm_job *job = join->task.job;
    double least = fmax(SHARE_COST, WORK_PER_SCAN * (double)join->task.data->rows.entries);
    return join->cost / job->ranks / job->settings.threads / least;
}

/* Verifying reads the rows many times if they outgrow the memory, so it is done only once. */
static sm_status join_share(void *state)
{
    sm_sparse_join *join = state;
    const sm_search_position *position = &join->task.edges->shares.position;
    sm_job *job = join->task.job;
    sm_phase sweep = sm_sweep_phase(join);
    sm_phase verify = sm_verify_phase(join);
    join->copy_words = 0;
    SM_TRY(sm_phase_run(job, &sweep));
    if (position->done + 1 < position->count)
        return SM_OK;
    SM_TRY(sm_close_file(job, join->records));
    return sm_phase_run(job, &verify);
}

static sm_status run_sparse(sm_job *job, void *state)
{
    sm_sparse_join *join = state;
    sm_shares *shares = &join->task.edges->shares;
    sm_phase record = sm_record_phase(join);
    SM_TRY(sm_scratch_file(job, &join->records));
    SM_TRY(sm_phase_run(job, &record));
    shares->position.grouping = describe_grouping(join);
    if (join->resumed.groups && join->resumed.fingerprint != shares->position.grouping.fingerprint)
        return sm_cannot_resume(job, "another release of starmeans began the search");
    return sm_search_shares(job, shares, wanted_shares(join), join_share, join);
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
    const sm_search_position *position = &edges->shares.position;
    join.resumed = position->grouping;
    if (position->count ? !join.resumed.groups : sm_agree(job, prefers_dense(&join.task), SM_MIN))
        return sm_dense_join(&join.task);
    sm_phase inner[SPARSE_PHASES];
    sm_phase phase = sparse_phase(&join, inner);
    return sm_phase_run(job, &phase);
}
