/* sm_assign: labels rows by centers that are given. */
#include "engine/kmeans/labelling.h"
#include "engine/kmeans/owners.h"
#include "engine/kmeans/units.h"
#include "engine/layout.h"

typedef struct assignment {
    const sm_assign_options *options;
    sm_model model;
    sm_scan center_scan;
    sm_scan scaling_scan;
    sm_labelling labelling;
    sm_phase labelling_phase;
} assignment;

static void lay_out(sm_plan *plan, void *state)
{
    assignment *work = state;
    const sm_data *scaling = work->options->scaling;
    sm_take_model(plan, &work->model, scaling != NULL);
    sm_take_scan(plan, 0, &work->center_scan, &work->options->centers->rows, SM_BLOCK_BYTES);
    if (scaling)
        sm_take_scan(plan, 0, &work->scaling_scan, &scaling->rows, SM_BLOCK_BYTES);
}

static sm_status run(sm_job *job, void *state)
{
    assignment *work = state;
    sm_model *model = &work->model;
    const sm_assign_options *options = work->options;
    SM_TRY(sm_divide_rows(job, &model->source.partition, model->source.data));
    if (options->scaling) {
        SM_TRY(sm_read_vectors(job, &work->scaling_scan, options->scaling, model->means));
        sm_standardize(model);
    }
    SM_TRY(sm_read_vectors(job, &work->center_scan, options->centers, model->centers));
    SM_TRY(sm_adopt_centers(model, sm_data_name(options->centers)));
    SM_TRY(sm_phase_run(job, &work->labelling_phase));
    return sm_finish_result(job, model);
}

static sm_status check_call(sm_job *job, const sm_data *data, const sm_assign_options *options)
{
    const sm_data *centers = options->centers;
    const sm_data *scaling = options->scaling;
    SM_TRY(sm_check_kmeans_data(job, data, options->metric));
    if (!centers || centers->rows.count == 0 || centers->rows.count > INT32_MAX)
        return sm_fail(job->error, SM_WRONG_CALL, "the model has no usable centers");
    if (centers->rows.columns != data->rows.columns)
        return sm_fail(job->error, SM_BAD_INPUT, "%s: it has %u columns, but the model has %u",
                       sm_data_name(data), data->rows.columns, centers->rows.columns);
    if (scaling && (scaling->rows.count != 2 || scaling->rows.columns != centers->rows.columns))
        return sm_fail(job->error, SM_BAD_INPUT, "%s: its shape does not match the centers",
                       sm_data_name(scaling));
    SM_TRY(sm_check_layout(job, centers));
    return sm_check_layout(job, scaling);
}

sm_status sm_assign(sm_job *job, const sm_data *data, const sm_assign_options *options,
                    sm_kmeans_result *result)
{
    *result = (sm_kmeans_result){0};
    SM_TRY(check_call(job, data, options));
    assignment work = {.options = options};
    sm_kmeans_options model_options = {.k = (uint32_t)options->centers->rows.count,
                                       .metric = options->metric,
                                       .standardize = options->scaling != NULL,
                                       .labels_csv = options->labels_csv};
    sm_model_init(&work.model, job, data, &model_options);
    work.labelling_phase = sm_labelling_phase(&work.labelling, &work.model);
    sm_phase phase = {.name = "model", .lay_out = lay_out, .run = run, .state = &work};
    SM_TRY(sm_run_model(&work.model, &phase, &work.labelling_phase, 1));
    *result = work.model.result;
    return SM_OK;
}
