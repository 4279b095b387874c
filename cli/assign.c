/* starmeans assign */
#include "cli/input.h"
#include "cli/model.h"
#include "cli/settings.h"

static model trained;
static uint32_t clusters;
static sm_kmeans_result result;

static const option_group assign_options = {
    "Options",
    (option_spec[]){
        {"model", "DIR", "a result of kmeans", .required = true, .text = &input.model},
        RESULT_OPTIONS,
        {0},
    },
};

static sm_status run_job(session *session)
{
    sm_imported rows;
    sm_imported centers;
    sm_imported scaling;
    SM_TRY(check_not_replaced(trained.folder, session->error));
    SM_TRY(import_numbers(session, "centers", trained.centers_path, &centers));
    if (trained.standardized)
        SM_TRY(import_numbers(session, "scaling", trained.scaling_path, &scaling));
    SM_TRY(import_input(session, &rows));
    if (session->shape_unknown)
        return SM_OK;
    clusters = (uint32_t)centers.data.rows.count;
    sm_assign_options options = {
        .centers = &centers.data,
        .scaling = trained.standardized ? &scaling.data : NULL,
        .metric = trained.metric,
        .labels_csv = settings.labels_csv,
    };
    return sm_assign(session->job, &rows.data, &options, &result);
}

static json_t *facts(size_t part)
{
    (void)part;
    return model_facts(clusters, trained.metric, trained.standardized, &result);
}

static sm_status tell(size_t part, const char *folder, sm_error *error)
{
    (void)part, (void)folder, (void)error;
    say(stdout, "Labelled the rows with %s, for an inertia of %.8g.",
        counted(clusters, "center").text, result.inertia);
    return SM_OK;
}

static sm_status run(const call *call, sm_error *error)
{
    input.local_files = true;
    SM_TRY(open_model(&trained, call, input.model, error));
    return run_session(call, &(task){FOLDER_OUTPUT, .run = run_job, .facts = facts, .tell = tell},
                       error);
}

const command assign_command = {
    .name = "assign",
    .purpose = "Label new rows with the centers of a k-means result.",
    .operands = "INPUT...",
    .example = "new.npy --model out -o labelled",
    .parallel = true,
    .groups = {&assign_options, &input_options, &run_options, &io_options, &rank_options},
    .run = run,
};
