/* sm_kmeans: the phases of a job, in order. */
#include "engine/kmeans/labelling.h"
#include "engine/kmeans/lloyd.h"
#include "engine/kmeans/moments.h"
#include "engine/kmeans/owners.h"
#include "engine/kmeans/seeding.h"
#include "engine/kmeans/survey.h"
#include "engine/kmeans/units.h"
#include "engine/layout.h"

#include <inttypes.h>

enum {
    MOST_PHASES = 7 + SM_SEEDING_STEPS,
    SAMPLE_STREAM = 0,
    FIRST_SEEDING_STREAM
};

typedef struct clustering {
    sm_model model;
    sm_source *training; /* all rows, or the sample */
    sm_source sample;
    sm_file cluster_file;
    sm_scan start_scan;
    sm_course course;

    sm_survey survey;
    sm_moments moments[2];
    sm_excerpt sampled[2]; /* rows and weights */
    sm_seeder seeder;
    sm_lloyd lloyd;
    sm_labelling labelling;

    /* The job's phases, and where each is among them, or NULL if the job has none such. */
    sm_phase phases[MOST_PHASES];
    size_t phase_count;
    sm_phase *survey_phase;
    sm_phase *moment_phases[2];
    sm_phase *sample_phases[2];
    sm_phase *lloyd_phase;
    sm_phase *labelling_phase;
} clustering;

sm_kmeans_options sm_kmeans_defaults(uint32_t k)
{
    return (sm_kmeans_options){.k = k, .restarts = 1, .max_iterations = 300, .tolerance = 1e-4};
}

static sm_status check_options(const sm_kmeans_options *options, sm_error *error)
{
    const char *fault =
        options->k == 0 || options->k > INT32_MAX ? "k must be between 1 and 2147483647"
        : options->restarts == 0                  ? "--n-init must be at least 1"
        : !(options->tolerance >= 0 && options->tolerance <= 1) ? "--tol must be between 0 and 1"
        : options->sample && options->sample < options->k       ? "--sample must be at least k"
        : options->start && options->restarts > 1 ? "--n-init has no use when the start is given"
        : options->standardize && options->metric == SM_COSINE
            ? "--standardize does not go with --metric cosine"
            : NULL;
    return fault ? sm_fail(error, SM_WRONG_CALL, "%s", fault) : SM_OK;
}

sm_status sm_kmeans_check(const sm_kmeans_options *options, sm_error *error)
{
    *error = (sm_error){.status = SM_OK};
    return check_options(options, error);
}

static sm_status check_shapes(sm_job *job, const sm_data *data, const sm_kmeans_options *options)
{
    const sm_rows *rows = &data->rows;
    const sm_data *start = options->start;
    const sm_data *weights = options->weights;
    if (options->k > rows->count)
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: k = %u is more than its %" PRIu64 " rows; lower -k", sm_data_name(data),
                       options->k, rows->count);
    if (start && (start->rows.count != options->k || start->rows.columns != rows->columns))
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: the start has the shape %" PRIu64 " x %u, but k x columns is %u x %u",
                       sm_data_name(start), start->rows.count, start->rows.columns, options->k,
                       rows->columns);
    if (weights && (weights->rows.count != rows->count || weights->rows.columns != 1 ||
                    sm_is_sparse(&weights->rows)))
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: the weights have the shape %" PRIu64 " x %u, but must be one dense "
                       "column of %" PRIu64 " rows",
                       sm_data_name(weights), weights->rows.count, weights->rows.columns,
                       rows->count);
    SM_TRY(sm_check_layout(job, start));
    return sm_check_layout(job, weights);
}

/* One row at random from each of as many equal stretches as the sample has rows. */
static uint64_t sampled_row(const void *context, uint64_t index)
{
    const sm_model *model = context;
    unsigned __int128 rows = model->source.data->rows.count;
    uint64_t first = (uint64_t)(rows * index / model->options.sample);
    uint64_t end = (uint64_t)(rows * (index + 1) / model->options.sample);
    return first + sm_random(sm_random(model->options.seed, SAMPLE_STREAM), index) % (end - first);
}

static sm_phase *add_phase(clustering *work, sm_phase phase)
{
    work->phases[work->phase_count] = phase;
    return &work->phases[work->phase_count++];
}

static void add_sample_phases(clustering *work)
{
    sm_model *model = &work->model;
    sm_selection selection = {model->options.sample, sampled_row, model};
    work->training = &work->sample;
    work->sample = model->source;
    const sm_data **sets[] = {&work->sample.data, &work->sample.weights};
    for (int set = 0; set < 2 && *sets[set]; set++) {
        work->sample_phases[set] =
            add_phase(work, sm_excerpt_phase(&work->sampled[set], *sets[set],
                                             &model->source.partition, selection));
        *sets[set] = &work->sampled[set].data;
    }
}

static void list_phases(clustering *work)
{
    sm_model *model = &work->model;
    const sm_kmeans_options *options = &model->options;
    work->survey_phase = add_phase(work, sm_survey_phase(&work->survey, model));
    /* A table's columns may have any units, so it is worth two scans to see if one dominates. */
    bool mixed_units = model->source.data->kind == SM_TABLE && !model->source.cosine &&
                       sm_columns(&model->source) > 1;
    for (int moment = 0; moment < 2 && (options->standardize || mixed_units); moment++)
        work->moment_phases[moment] =
            add_phase(work, sm_moments_phase(&work->moments[moment], model, moment));
    work->training = &model->source;
    if (options->sample)
        add_sample_phases(work);
    if (!options->start) {
        model->capacity = sm_seeding_capacity(work->training, options->k);
        sm_seeder_init(&work->seeder, model, work->training);
        for (size_t step = 0; step < work->seeder.step_count; step++)
            add_phase(work, work->seeder.steps[step]);
    }
    bool labels_stand = !options->sample && !options->standardize && options->restarts == 1;
    work->lloyd_phase =
        add_phase(work, sm_lloyd_phase(&work->lloyd, model, work->training, labels_stand));
    work->lloyd.course = &work->course;
    if (!labels_stand)
        work->labelling_phase = add_phase(work, sm_labelling_phase(&work->labelling, model));
}

static void lay_out(sm_plan *plan, void *state)
{
    clustering *work = state;
    sm_model *model = &work->model;
    size_t length = sm_padded_columns(&model->source);
    sm_take_model(plan, model, work->moment_phases[0] != NULL);
    model->magnitudes.largest = sm_take(plan, "column ranges", length, sizeof(double));
    model->magnitudes.finest = sm_take(plan, "column ranges", length, sizeof(double));
    if (model->options.sample)
        sm_take_partition(plan, &work->sample.partition, &work->sample.data->rows);
    if (model->options.start)
        sm_take_scan(plan, 0, &work->start_scan, &model->options.start->rows, SM_BLOCK_BYTES);
    else
        sm_take_seeder(plan, &work->seeder);
    sm_take_course(plan, &work->course, model);
}

static sm_status study_rows(sm_job *job, clustering *work)
{
    sm_model *model = &work->model;
    SM_TRY(sm_divide_rows(job, &model->source.partition, model->source.data));
    SM_TRY(sm_phase_run(job, work->survey_phase));
    if (model->usable_rows < model->options.k)
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: k = %u is more than the %" PRIu64 " rows that count (the others have a "
                       "missing cell, a weight of 0 or, under cosine, only zeros); lower -k",
                       sm_data_name(model->source.data), model->options.k, model->usable_rows);
    SM_TRY(sm_adopt_compact(&work->survey.compact, work->phases, work->phase_count));
    for (int moment = 0; moment < 2 && work->moment_phases[moment]; moment++)
        SM_TRY(sm_phase_run(job, work->moment_phases[moment]));
    if (model->options.standardize) {
        sm_standardize(model);
        SM_TRY(sm_phase_run(job, work->survey_phase));
    }
    SM_TRY(sm_check_magnitudes(model));
    /* Only now is the width of the sums known. */
    return sm_require(job, sm_phase_floor(job, work->lloyd_phase));
}

static sm_status draw_sample(sm_job *job, clustering *work)
{
    sm_pass_begin(job, "sampling", 0, 0);
    for (int set = 0; set < 2 && work->sample_phases[set]; set++)
        SM_TRY(sm_phase_run(job, work->sample_phases[set]));
    sm_pass_end(job);
    work->sample.shifts = work->model.source.shifts;
    work->sample.factors = work->model.source.factors;
    return sm_divide_rows(job, &work->sample.partition, work->sample.data);
}

static sm_status train(sm_job *job, clustering *work)
{
    sm_model *model = &work->model;
    sm_course *course = &work->course;
    const sm_data *start = model->options.start;
    if (start) {
        SM_TRY(sm_read_vectors(job, &work->start_scan, start, model->centers));
        SM_TRY(sm_adopt_centers(model, sm_data_name(start)));
    }
    SM_TRY(sm_begin_course(course, work->training->data->rows.count));
    while (course->position.restart < model->options.restarts) {
        uint64_t stream = FIRST_SEEDING_STREAM + course->position.restart;
        if (!start && !course->resuming)
            SM_TRY(sm_seed(job, &work->seeder, sm_random(model->options.seed, stream)));
        SM_TRY(sm_phase_run(job, work->lloyd_phase));
        SM_TRY(sm_end_restart(course));
    }
    return sm_end_course(course);
}

static sm_status run(sm_job *job, void *state)
{
    clustering *work = state;
    sm_model *model = &work->model;
    SM_TRY(study_rows(job, work));
    if (model->options.sample)
        SM_TRY(draw_sample(job, work));
    SM_TRY(train(job, work));
    for (int set = 0; set < 2 && work->sample_phases[set]; set++)
        SM_TRY(sm_excerpt_close(job, &work->sampled[set]));
    SM_TRY(sm_write_centers(job, model));
    if (work->labelling_phase)
        SM_TRY(sm_phase_run(job, work->labelling_phase));
    SM_TRY(sm_compact_close(&work->survey.compact));
    work->cluster_file =
        sm_memory_file("clusters", model->clusters, model->options.k * sizeof(sm_cluster));
    return sm_finish_result(job, model);
}

sm_status sm_kmeans(sm_job *job, const sm_data *data, const sm_kmeans_options *options,
                    sm_kmeans_result *result)
{
    *result = (sm_kmeans_result){0};
    SM_TRY(check_options(options, job->error));
    SM_TRY(sm_check_kmeans_data(job, data, options->metric));
    SM_TRY(check_shapes(job, data, options));
    clustering work = {0};
    sm_model_init(&work.model, job, data, options);
    work.model.outcome.clusters.file = &work.cluster_file;
    if (options->sample >= data->rows.count)
        work.model.options.sample = 0;
    list_phases(&work);
    sm_phase phase = {.name = "model", .lay_out = lay_out, .run = run, .state = &work};
    SM_TRY(sm_run_model(&work.model, &phase, work.phases, work.phase_count));
    *result = work.model.result;
    return SM_OK;
}
