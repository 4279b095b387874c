#include "engine/kmeans/survey.h"

#include "engine/checkpoint.h"

#include <math.h>

enum {
    RUN_ENTRIES = 128
};

typedef struct sm_surveyor {
    _Alignas(SM_CACHE_LINE) double largest_weight[SM_SUM_COLUMNS];
    double finest_weight[SM_SUM_COLUMNS];
    sm_ranges ranges;
    int64_t usable_rows;
    uint64_t fingerprints[2]; /* of rows and weights */
} sm_surveyor;

static void lay_out(sm_plan *plan, void *state)
{
    sm_survey *survey = state;
    size_t length = sm_padded_columns(&survey->model->source);
    sm_take_sweep(plan, &survey->sweep, &survey->model->source, 0);
    sm_take_compact(plan, &survey->compact, survey->sweep.most_rows);
    survey->surveyors = sm_take(plan, "threads", plan->threads, sizeof *survey->surveyors);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        *SM_SLOT(survey->surveyors, thread) = (sm_surveyor){
            .finest_weight = {INFINITY},
            .ranges.largest = sm_take(plan, "column ranges", length, sizeof(double)),
            .ranges.finest = sm_take(plan, "column ranges", length, sizeof(double)),
        };
}

/* A run of sparse entries is surveyed as one row, and each then goes to its own column. */
static void survey_entries(const sm_kernel *kernel, const sm_surveyor *own, const sm_batch *batch,
                           sm_range rows)
{
    uint64_t end = batch->starts[rows.end] - batch->starts[0];
    for (uint64_t first = batch->starts[rows.first] - batch->starts[0]; first < end;
         first += RUN_ENTRIES) {
        uint32_t count = (uint32_t)sm_min(end - first, RUN_ENTRIES);
        double largest[RUN_ENTRIES];
        double finest[RUN_ENTRIES];
        for (size_t entry = 0; entry < RUN_ENTRIES; entry++) {
            largest[entry] = 0;
            finest[entry] = INFINITY;
        }
        kernel->survey(batch->values + first * batch->stride, 0, 1, true, count, largest, finest);
        for (size_t entry = 0; entry < count; entry++) {
            double *high = own->ranges.largest + batch->indices[first + entry];
            double *low = own->ranges.finest + batch->indices[first + entry];
            *high = *high > largest[entry] ? *high : largest[entry];
            *low = *low < finest[entry] ? *low : finest[entry];
        }
    }
}

static void survey_rows(const sm_kernel *kernel, sm_surveyor *own, const sm_points *points,
                        sm_range rows)
{
    const sm_batch *batch = &points->batch;
    if (batch->starts)
        survey_entries(kernel, own, batch, rows);
    else
        own->ranges.negative |= kernel->survey(sm_point(points, rows.first).values, batch->stride,
                                               rows.end - rows.first, points->wide, points->columns,
                                               own->ranges.largest, own->ranges.finest);
}

static sm_status survey_values(const sm_source *source, sm_surveyor *own, const sm_points *points)
{
    const sm_kernel *kernel = source->job->kernel;
    /* The ranges set the precision of the deviations, on which a row of weight 0 has no bearing.
     * Such points were checked when they were made. */
    if (source->weights && source->standardized && !source->factors) {
        for (size_t point = 0; point < points->batch.count; point++)
            if (sm_weight(points, point) > 0)
                survey_rows(kernel, own, points, (sm_range){point, point + 1});
        return SM_OK;
    }
    survey_rows(kernel, own, points, (sm_range){0, points->batch.count});
    if (points->batch.starts)
        return sm_check_batch(source->job, source->data, &points->stored);
    for (uint32_t column = 0; column < points->columns; column++)
        if (own->ranges.largest[column] > SM_LARGEST_VALUE)
            return sm_check_batch(source->job, source->data, &points->stored);
    return SM_OK;
}

static void add_fingerprints(const sm_source *source, sm_surveyor *own, const sm_points *points)
{
    own->fingerprints[0] += sm_batch_fingerprint(&source->data->rows, &points->stored);
    sm_batch weights = {.first = points->batch.first,
                        .count = points->weights ? points->batch.count : 0,
                        .values = (const unsigned char *)points->weights,
                        .stride = sizeof(double)};
    own->fingerprints[1] +=
        sm_batch_fingerprint(&(sm_rows){.columns = 1, .dtype = SM_FLOAT64}, &weights);
}

/* In halves, since a sum over the ranks must not overflow. */
static uint64_t total_fingerprint(sm_job *job, const sm_survey *survey, int which)
{
    uint64_t sum = 0;
    for (unsigned thread = 0; thread < sm_threads(job); thread++)
        sum += survey->surveyors[thread].fingerprints[which];
    int64_t halves[2] = {(uint32_t)sum, (int64_t)(sum >> 32)};
    sm_reduce(job, halves, 2, SM_SUM);
    return (uint64_t)halves[0] + ((uint64_t)halves[1] << 32);
}

static bool takes_fingerprints(const sm_survey *survey)
{
    return survey->done == 1 && survey->model->source.job->settings.checkpoints.enabled;
}

static sm_status visit(void *state, unsigned thread, const sm_points *points)
{
    const sm_survey *survey = state;
    const sm_source *source = survey->sweep.source;
    sm_surveyor *own = &survey->surveyors[thread];
    if (points->weights)
        source->job->kernel->survey(points->weights, sizeof(double), points->batch.count, true, 1,
                                    own->largest_weight, own->finest_weight);
    if (takes_fingerprints(survey))
        add_fingerprints(source, own, points);
    own->usable_rows += (int64_t)points->batch.count;
    for (size_t point = 0; (points->weights || points->absent) && point < points->batch.count;
         point++)
        own->usable_rows -= sm_weight(points, point) == 0;
    SM_TRY(survey_values(source, own, points));
    return sm_compact_points(&survey->compact, thread, points, &own->ranges);
}

static void combine(sm_job *job, sm_survey *survey, size_t length)
{
    sm_magnitudes *magnitudes = &survey->model->magnitudes;
    sm_surveyor *all = survey->surveyors;
    for (const sm_surveyor *own = all + 1; own < all + sm_threads(job); own++) {
        for (size_t column = 0; column < length; column++) {
            all->ranges.largest[column] =
                fmax(all->ranges.largest[column], own->ranges.largest[column]);
            all->ranges.finest[column] =
                fmin(all->ranges.finest[column], own->ranges.finest[column]);
        }
        all->largest_weight[0] = fmax(all->largest_weight[0], own->largest_weight[0]);
        all->finest_weight[0] = fmin(all->finest_weight[0], own->finest_weight[0]);
        all->usable_rows += own->usable_rows;
        all->ranges.negative |= own->ranges.negative;
    }
    sm_reduce_magnitudes(job, all->ranges.largest, length, SM_MAX);
    sm_reduce_magnitudes(job, all->ranges.finest, length, SM_MIN);
    sm_reduce_magnitudes(job, all->largest_weight, 1, SM_MAX);
    sm_reduce_magnitudes(job, all->finest_weight, 1, SM_MIN);
    sm_reduce(job, &all->usable_rows, 1, SM_SUM);
    memcpy(magnitudes->largest, all->ranges.largest, length * sizeof(double));
    memcpy(magnitudes->finest, all->ranges.finest, length * sizeof(double));
    magnitudes->largest_weight = survey->model->source.weights ? all->largest_weight[0] : 1;
    magnitudes->finest_weight = survey->model->source.weights ? all->finest_weight[0] : 1;
    survey->model->usable_rows = (uint64_t)all->usable_rows;
}

/* Stored values were checked one by one, so only standardizing can have led this far. */
static sm_status fit_grid(sm_model *model)
{
    const sm_source *source = &model->source;
    for (uint32_t column = 0; column < sm_columns(source); column++)
        if (model->magnitudes.largest[column] > SM_LARGEST_VALUE)
            return sm_fail(source->job->error, SM_BAD_INPUT,
                           "%s: column %u has a value of more than %g standard deviations; leave "
                           "out its row, which has next to no weight",
                           sm_data_name(source->data), column, SM_LARGEST_VALUE);
    model->magnitudes.known = true;
    model->magnitudes.limbs = sm_count_limbs(source, &model->magnitudes);
    return SM_OK;
}

static sm_status run(sm_job *job, void *state)
{
    sm_survey *survey = state;
    const sm_source *source = &survey->model->source;
    size_t length = sm_padded_columns(source);
    for (unsigned thread = 0; thread < sm_threads(job); thread++)
        for (size_t column = 0; column < length; column++) {
            survey->surveyors[thread].ranges.largest[column] = 0;
            survey->surveyors[thread].ranges.finest[column] = INFINITY;
        }
    sm_begin_sweep_pass(source, "survey", survey->done++);
    SM_TRY(sm_compact_begin(&survey->compact));
    SM_TRY(sm_run_sweep(&survey->sweep, visit, survey));
    combine(job, survey, length);
    if (takes_fingerprints(survey)) {
        survey->model->row_fingerprint = total_fingerprint(job, survey, 0);
        survey->model->weight_fingerprint = total_fingerprint(job, survey, 1);
    }
    sm_pass_end(job);
    SM_TRY(fit_grid(survey->model));
    return sm_compact_end(&survey->compact, &survey->surveyors->ranges);
}

sm_phase sm_survey_phase(sm_survey *survey, sm_model *model)
{
    *survey = (sm_survey){.model = model};
    sm_compact_init(&survey->compact, model);
    return (sm_phase){.name = "survey",
                      .lay_out = lay_out,
                      .run = run,
                      .state = survey,
                      .threads = sm_useful_threads(&model->source, 1)};
}
