#include "engine/kmeans/lloyd.h"

#include "engine/kmeans/owners.h"

/* An online center enters a scan with this part of the weight that it had in the one before. With
 * none, the first rows would drag it away; with all, it would move half as fast as Lloyd's. */
#define PRIOR_SHARE 0.25

typedef struct sm_lloyd_worker {
    _Alignas(SM_CACHE_LINE) int64_t moved;
    sm_online_task task;
    sm_patch patch; /* of a center; for dense rows, only `after` */
} sm_lloyd_worker;

static void lay_out(sm_plan *plan, void *state)
{
    sm_lloyd *lloyd = state;
    const sm_source *source = lloyd->source;
    sm_keeper *keeper = &lloyd->keeper;
    uint32_t k = lloyd->model->options.k;
    sm_take_sums(plan, &lloyd->sums, source, &lloyd->model->magnitudes, k);
    sm_take_keeper(plan, keeper, source, k, lloyd->online);
    sm_take_leaders(plan, &lloyd->leaders, k);
    sm_take_tally(plan, &lloyd->tally, lloyd->model, &keeper->centers, keeper->sweep.most_rows);
    lloyd->drifts = sm_take(plan, "centers", k, sizeof *lloyd->drifts);
    lloyd->priors = sm_take(plan, "centers", k, sizeof *lloyd->priors);
    lloyd->members = sm_take(plan, "cluster sizes", k, sizeof *lloyd->members);
    lloyd->loads = sm_take(plan, "partition", (size_t)plan->job->ranks, sizeof(int64_t));
    lloyd->speeds = sm_take(plan, "partition", (size_t)plan->job->ranks, sizeof(double));
    lloyd->next_shares = sm_take(plan, "partition", 3 * (size_t)plan->job->ranks, sizeof(double));
    lloyd->workers = sm_take(plan, "threads", plan->threads, sizeof *lloyd->workers);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        sm_lloyd_worker *own = SM_SLOT(lloyd->workers, thread);
        sm_take_patch(plan, &own->patch, source);
        if (lloyd->online)
            sm_take_online_task(plan, &own->task, source, k);
    }
}

/* Only the rows that change cluster touch the sums. */
static sm_status assign_points(void *state, unsigned thread, const sm_points *points)
{
    const sm_lloyd *lloyd = state;
    sm_lloyd_worker *own = &lloyd->workers[thread];
    sm_moves moves;
    SM_TRY(sm_relabel_points(&lloyd->keeper, thread, points, lloyd->pulling ? &own->task : NULL,
                             &moves));
    sm_sums_move(&lloyd->sums, thread, points, moves.list, moves.count);
    own->moved += (int64_t)moves.count;
    return SM_OK;
}

static sm_status start_task(void *state, unsigned thread)
{
    const sm_lloyd *lloyd = state;
    const sm_job *job = lloyd->source->job;
    sm_online_start(&lloyd->workers[thread].task, &lloyd->keeper.centers, lloyd->priors,
                    1.0 / sm_threads(job) / job->ranks);
    return SM_OK;
}

/* The paper's balancer: the rows follow each rank's speed, and their labels follow them. */
static sm_status rebalance(sm_job *job, const sm_lloyd *lloyd, double seconds)
{
    size_t ranks = (size_t)job->ranks;
    sm_partition *partition = &lloyd->source->partition;
    memset(lloyd->loads, 0, ranks * sizeof *lloyd->loads);
    lloyd->loads[job->rank] = (int64_t)(seconds * 1e9);
    sm_reduce(job, lloyd->loads, ranks, SM_SUM);
    sm_partition next = *partition;
    next.shares = memcpy(lloyd->next_shares, partition->shares, ranks * sizeof *next.shares);
    if (!sm_partition_balance(&next, lloyd->loads, lloyd->speeds, next.shares + ranks))
        return SM_OK;
    SM_TRY(sm_keeper_move(&lloyd->keeper, &next));
    memcpy(partition->shares, next.shares, ranks * sizeof *next.shares);
    return SM_OK;
}

static sm_status assign_rows(sm_job *job, sm_lloyd *lloyd, int64_t *moved)
{
    double start = sm_seconds();
    for (unsigned thread = 0; thread < sm_threads(job); thread++)
        lloyd->workers[thread].moved = 0;
    if (lloyd->pulling)
        SM_TRY(sm_parallel(job, start_task, lloyd));
    sm_sweep sweep = sm_relabelling_sweep(&lloyd->keeper);
    SM_TRY(sm_run_sweep(&sweep, assign_points, lloyd));
    lloyd->keeper.blank = false;
    if (job->ranks > 1 && !job->settings.fixed_partition)
        SM_TRY(rebalance(job, lloyd, sm_seconds() - start));
    *moved = 0;
    for (unsigned thread = 0; thread < sm_threads(job); thread++)
        *moved += lloyd->workers[thread].moved;
    sm_reduce(job, moved, 1, SM_SUM);
    job->pass.moved = (uint64_t)*moved;
    return sm_sums_total(&lloyd->sums);
}

/* Averaging the online tasks' centers by their counts comes to the mean of the prior and the rows,
 * so the exact sums serve both algorithms. */
static void update_center(const sm_lloyd *lloyd, uint32_t cluster, unsigned thread)
{
    sm_patch *patch = &lloyd->workers[thread].patch;
    const sm_centers *centers = &lloyd->keeper.centers;
    bool sparse = sm_sparse(lloyd->source);
    double *center = sparse ? patch->before : sm_center(centers, cluster);
    double *next = patch->after;
    uint32_t length = centers->columns;
    bool refilled = lloyd->drifts[cluster] != 0;
    double weight = sm_sums_weight(&lloyd->sums, cluster);
    double prior = lloyd->online && !refilled ? lloyd->priors[cluster] : 0;
    lloyd->priors[cluster] = weight * PRIOR_SHARE;
    if (sparse)
        length = sm_cut_patch(patch, centers, &lloyd->sums, cluster, prior + weight);
    else
        sm_sums_divide(&lloyd->sums, cluster, prior + weight, next);
    size_t bytes = length * sizeof *center;
    if (prior > 0)
        centers->kernel->pull(next, center, true, 1, prior / (prior + weight), length);
    /* Rows that cancel out have no direction, so their center stays. */
    if (lloyd->source->cosine && !sm_normalize(centers->kernel, next, length))
        memcpy(next, center, bytes);
    if (!refilled && memcmp(next, center, bytes) == 0)
        return;
    lloyd->drifts[cluster] =
        sm_at_most(centers, centers->kernel->squared_distance(next, true, center, length));
    sm_sways_add(&lloyd->keeper.sways, thread, patch);
    if (sparse)
        sm_apply_patch(patch, centers, cluster);
    else
        memcpy(center, next, bytes);
}

typedef struct updating {
    const sm_lloyd *lloyd;
    sm_claims claims;
} updating;

static sm_status update_some(void *state, unsigned thread)
{
    updating *work = state;
    const sm_lloyd *lloyd = work->lloyd;
    for (sm_range claimed; sm_claim(&work->claims, &claimed);)
        for (uint32_t cluster = (uint32_t)claimed.first; cluster < claimed.end; cluster++)
            if (sm_sums_members(&lloyd->sums, cluster) > 0 &&
                (lloyd->online || sm_sums_changed(&lloyd->sums, cluster)))
                update_center(lloyd, cluster, thread);
    return SM_OK;
}

static sm_status update_centers(sm_job *job, sm_lloyd *lloyd, bool refill)
{
    memset(lloyd->drifts, 0, lloyd->keeper.centers.count * sizeof *lloyd->drifts);
    if (refill)
        SM_TRY(sm_refill_clusters(lloyd));
    if (lloyd->keeper.keeps == SM_SPARSE_MARGIN)
        sm_sways_begin(&lloyd->keeper.sways, job->pass.moved, refill);
    updating work = {.lloyd = lloyd};
    sm_claims_start(&work.claims, (sm_range){0, lloyd->keeper.centers.count}, 1, sm_threads(job));
    SM_TRY(sm_parallel(job, update_some, &work));
    sm_sums_resume(&lloyd->sums, true);
    return sm_keeper_follow(&lloyd->keeper, lloyd->drifts);
}

static bool has_empty_cluster(const sm_lloyd *lloyd)
{
    for (uint32_t cluster = 0; cluster < lloyd->keeper.centers.count; cluster++)
        if (sm_sums_members(&lloyd->sums, cluster) == 0)
            return true;
    return false;
}

/* Online's labels are those of the tasks' centers. The centers that are written may leave a cluster
 * empty all the same. */
static sm_status label_without_pulls(sm_job *job, sm_lloyd *lloyd)
{
    sm_pass_end(job);
    sm_begin_sweep_pass(lloyd->source, "settling", lloyd->settlings++);
    lloyd->pulling = false;
    sm_sums_resume(&lloyd->sums, false);
    return assign_rows(job, lloyd, &(int64_t){0});
}

static sm_status iterate(sm_job *job, sm_lloyd *lloyd)
{
    const sm_kmeans_options *options = &lloyd->model->options;
    sm_kmeans_result *result = &lloyd->model->result;
    double tolerated = options->tolerance * (double)lloyd->source->data->rows.count;
    const sm_position *position = &lloyd->course->position;
    lloyd->passes += (unsigned)position->iteration;
    for (result->iterations = (unsigned)position->iteration;; result->iterations++) {
        int64_t moved = 0;
        sm_begin_sweep_pass(lloyd->source, "iteration", lloyd->passes++);
        /* Seeds are single rows, and in many dimensions the first one to be pulled towards a mean
         * would be nearest to most rows, and take them all. */
        lloyd->pulling = lloyd->online && result->iterations > 0;
        SM_TRY(assign_rows(job, lloyd, &moved));
        if (lloyd->course->resuming)
            job->pass.moved = (uint64_t)(moved = position->moved);
        bool settled = result->iterations > 0 && (double)moved <= tolerated;
        bool exhausted = result->iterations == options->max_iterations;
        bool refill = has_empty_cluster(lloyd);
        if (lloyd->pulling && ((exhausted && lloyd->measures) || (settled && !refill))) {
            SM_TRY(label_without_pulls(job, lloyd));
            refill |= has_empty_cluster(lloyd);
        }
        result->converged = settled && !refill;
        bool last = result->converged || exhausted;
        SM_TRY(sm_record_pass(lloyd->course, lloyd->priors, moved, refill, last));
        if (!last)
            SM_TRY(update_centers(job, lloyd, refill));
        sm_pass_end(job);
        if (last)
            return SM_OK;
    }
}

static sm_status tally_points(void *state, unsigned thread, const sm_points *points)
{
    const sm_lloyd *lloyd = state;
    const int32_t *labels = NULL;
    SM_TRY(sm_kept_labels(&lloyd->keeper, thread, points, &labels));
    return sm_tally_points(&lloyd->tally, thread, points, labels);
}

static sm_status run(sm_job *job, void *state)
{
    sm_lloyd *lloyd = state;
    const sm_model *model = lloyd->model;
    memset(lloyd->priors, 0, model->options.k * sizeof *lloyd->priors);
    memset(lloyd->speeds, 0, (size_t)job->ranks * sizeof *lloyd->speeds);
    SM_TRY(sm_sums_clear(&lloyd->sums));
    if (lloyd->course->resuming)
        SM_TRY(sm_restore_centers(lloyd->course, lloyd->priors));
    SM_TRY(sm_keeper_open(&lloyd->keeper, model->centers, model->options.k, &lloyd->leaders));
    SM_TRY(iterate(job, lloyd));
    if (lloyd->measures) {
        sm_begin_sweep_pass(lloyd->source, "distances", lloyd->tallies++);
        SM_TRY(sm_tally_begin(&lloyd->tally, lloyd->writes));
        SM_TRY(sm_run_sweep(&lloyd->keeper.sweep, tally_points, lloyd));
        SM_TRY(sm_tally_end(&lloyd->tally));
        sm_pass_end(job);
    }
    return sm_keeper_close(&lloyd->keeper);
}

sm_phase sm_lloyd_phase(sm_lloyd *lloyd, sm_model *model, sm_source *source, bool writes)
{
    bool online = model->options.algorithm == SM_ONLINE;
    *lloyd = (sm_lloyd){.model = model,
                        .source = source,
                        .writes = writes,
                        .measures = writes || model->options.restarts > 1,
                        .online = online};
    /* Online's result depends on its tasks, so it gets all that were asked for. */
    return (sm_phase){.name = "iterations",
                      .lay_out = lay_out,
                      .run = run,
                      .state = lloyd,
                      .threads =
                          online ? SM_ALL_THREADS : sm_useful_threads(source, model->options.k)};
}
