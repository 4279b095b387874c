#include "engine/kmeans/course.h"

#include <inttypes.h>

#define FIXED_OPTIONS                                                                              \
    "-k, --metric, --algorithm, --init, --seed, --n-init, --weights, --standardize or --sample"

#define LARGEST_SAVED (2 * SM_LARGEST_VALUE) /* a mean may be rounded up */

void sm_take_course(sm_plan *plan, sm_course *course, sm_model *model)
{
    *course = (sm_course){.model = model};
    if (model->options.restarts > 1 || plan->job->settings.checkpoints.enabled)
        sm_take_window(plan, 0, &course->window, SM_BLOCK_BYTES);
}

static size_t center_bytes(const sm_model *model)
{
    return (size_t)model->options.k * sm_columns(&model->source) * sizeof(double);
}

static size_t prior_bytes(const sm_model *model)
{
    return model->options.algorithm == SM_ONLINE ? model->options.k * sizeof(double) : 0;
}

static sm_identity identify(const sm_model *model)
{
    const sm_kmeans_options *options = &model->options;
    uint64_t words[] = {
        options->k,
        options->metric,
        options->algorithm,
        options->start ? XXH3_64bits(model->centers, center_bytes(model)) : options->seeding,
        options->seed,
        options->restarts,
        model->weight_fingerprint,
        options->standardize,
        options->sample,
    };
    return (sm_identity){SM_KMEANS_CHECKPOINT,
                         sm_shape_fingerprint(&model->source.data->rows) + model->row_fingerprint,
                         XXH3_64bits(words, sizeof words)};
}

/* A new rule must not have ended the run, or an earlier restart, at another pass. */
static sm_status check_stopping_rule(const sm_course *course, uint64_t rows)
{
    sm_job *job = course->model->source.job;
    const sm_kmeans_options *options = &course->model->options;
    const sm_position *saved = &course->position;
    if (saved->restart > 0 && (options->max_iterations != saved->max_iterations ||
                               options->tolerance != saved->tolerance))
        return sm_cannot_resume(
            job, "the finished runs of --n-init had --max-iter %" PRIu64 " and --tol %.15g",
            saved->max_iterations, saved->tolerance);
    if (options->max_iterations < saved->iteration ||
        (double)saved->fewest_moved <= options->tolerance * (double)rows)
        return sm_cannot_resume(job,
                                "this --max-iter or --tol ends the run before the checkpoint "
                                "(--max-iter %" PRIu64 " --tol 0 ends it there)",
                                saved->iteration);
    return SM_OK;
}

sm_status sm_begin_course(sm_course *course, uint64_t rows)
{
    const sm_model *model = course->model;
    sm_job *job = model->source.job;
    const sm_checkpoints *checkpoints = &job->settings.checkpoints;
    course->position = (sm_position){.fewest_moved = INT64_MAX};
    if (model->options.restarts > 1)
        SM_TRY(sm_scratch_file(job, &course->best_centers.file));
    course->identity = identify(model);
    if (!checkpoints->enabled || !checkpoints->resume)
        return SM_OK;
    SM_TRY(
        sm_checkpoint_open(job, &course->saved, &course->window, course->identity, FIXED_OPTIONS));
    course->resuming = course->saved.head.version != 0;
    if (!course->resuming)
        return SM_OK;
    memcpy(&course->position, course->saved.head.state, sizeof course->position);
    if (course->position.restart >= model->options.restarts)
        return sm_checkpoint_damaged(job);
    return check_stopping_rule(course, rows);
}

static sm_status keep_as_best(const sm_course *course)
{
    const sm_model *model = course->model;
    return sm_channel_write(sm_thread_channel(model->source.job, 0), course->best_centers, 0,
                            model->centers, center_bytes(model));
}

static sm_status restore(sm_course *course, double *values, size_t bytes, double least)
{
    sm_job *job = course->model->source.job;
    if (job->rank == 0)
        SM_TRY(sm_checkpoint_read(&course->saved, &course->window, values, bytes));
    sm_broadcast(job, values, bytes, 0);
    for (size_t index = 0; index < bytes / sizeof *values; index++)
        if (!(values[index] >= least && values[index] <= LARGEST_SAVED))
            return sm_checkpoint_damaged(job);
    return SM_OK;
}

sm_status sm_restore_centers(sm_course *course, double *priors)
{
    const sm_model *model = course->model;
    const sm_position *position = &course->position;
    sm_job *job = model->source.job;
    if (position->restart > 0) {
        SM_TRY(restore(course, model->centers, center_bytes(model), -LARGEST_SAVED));
        SM_TRY(keep_as_best(course));
    }
    SM_TRY(restore(course, model->centers, center_bytes(model), -LARGEST_SAVED));
    if (prior_bytes(model))
        SM_TRY(restore(course, priors, prior_bytes(model), 0));
    if (job->rank == 0)
        SM_TRY(sm_checkpoint_close(&course->saved));
    if (model->options.restarts > 1)
        sm_note(job, "resuming at iteration %" PRIu64 " of run %" PRIu64, position->iteration,
                position->restart + 1);
    else
        sm_note(job, "resuming at iteration %" PRIu64, position->iteration);
    return SM_OK;
}

typedef struct snapshot {
    sm_course *course;
    const double *priors;
} snapshot;

static sm_status save(void *state)
{
    const snapshot *taken = state;
    sm_course *course = taken->course;
    const sm_model *model = course->model;
    if (model->source.job->rank != 0)
        return SM_OK;
    size_t bytes = center_bytes(model);
    sm_checkpoint checkpoint;
    SM_TRY(sm_checkpoint_create(model->source.job, &checkpoint));
    for (size_t at = 0; course->position.restart > 0 && at < bytes; at += SM_BLOCK_BYTES) {
        const void *piece = NULL;
        size_t length = sm_min(bytes - at, SM_BLOCK_BYTES);
        SM_TRY(sm_window_fetch(&course->window, course->best_centers, at, length, &piece));
        SM_TRY(sm_checkpoint_write(&checkpoint, piece, length));
    }
    SM_TRY(sm_checkpoint_write(&checkpoint, model->centers, bytes));
    SM_TRY(sm_checkpoint_write(&checkpoint, taken->priors, prior_bytes(model)));
    course->position.max_iterations = model->options.max_iterations;
    course->position.tolerance = model->options.tolerance;
    return sm_checkpoint_commit(&checkpoint, course->identity, &course->position,
                                sizeof course->position);
}

sm_status sm_record_pass(sm_course *course, const double *priors, int64_t moved, bool refill,
                         bool last)
{
    const sm_model *model = course->model;
    sm_position *position = &course->position;
    position->iteration = model->result.iterations;
    position->moved = moved;
    size_t bytes = center_bytes(model) * (position->restart > 0 ? 2 : 1);
    bool another_follows = !last || position->restart + 1 < model->options.restarts;
    if (!course->resuming)
        SM_TRY(sm_offer_checkpoint(model->source.job, bytes, another_follows, save,
                                   &(snapshot){course, priors}));
    course->resuming = false;
    if (position->iteration > 0 && !refill && moved < position->fewest_moved)
        position->fewest_moved = moved;
    return SM_OK;
}

sm_status sm_end_restart(sm_course *course)
{
    const sm_kmeans_result *result = &course->model->result;
    sm_position *position = &course->position;
    bool best = position->restart == 0 || result->inertia < position->best_inertia;
    position->restart++;
    position->iteration = 0;
    position->fewest_moved = INT64_MAX;
    if (!best || !course->best_centers.file)
        return SM_OK;
    position->best_iterations = result->iterations;
    position->best_converged = result->converged;
    position->best_unlabelled = result->unlabelled;
    position->best_inertia = result->inertia;
    return keep_as_best(course);
}

sm_status sm_end_course(sm_course *course)
{
    sm_model *model = course->model;
    const sm_position *position = &course->position;
    if (!course->best_centers.file)
        return SM_OK;
    model->result =
        (sm_kmeans_result){(unsigned)position->best_iterations, position->best_converged,
                           position->best_inertia, position->best_unlabelled};
    SM_TRY(sm_window_copy(&course->window, course->best_centers, 0, model->centers,
                          center_bytes(model)));
    return sm_close_file(model->source.job, course->best_centers.file);
}
