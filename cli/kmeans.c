/* starmeans kmeans */
#include "cli/input.h"
#include "cli/model.h"
#include "cli/overview.h"
#include "cli/progress.h"
#include "cli/settings.h"

#include <string.h>

/* In the order of sm_seeding. */
#define SEEDINGS "kmeans++|random"

static sm_kmeans_options kmeans;
static const char *init = "kmeans++";
static const char *weights_path;
static const char *start_path;
static model earlier;
static bool metric_is_settled;
static sm_kmeans_result result;

static const option_group kmeans_options = {
    "Options",
    (option_spec[]){
        {"clusters", "K", "the number of clusters", .letter = 'k', .required = true,
         .count = &kmeans.k, .least = 1, .most = INT32_MAX},
        RESULT_OPTIONS,
        RESUME_OPTION,
        {"metric", KMEANS_METRICS, "the distance", "cosine for text, otherwise euclidean",
         .choice = &kmeans.metric},
        {"algorithm", "lloyd|online", "online moves a center with each row that it reads",
         .choice = &kmeans.algorithm},
        {"init", SEEDINGS "|FILE|DIR",
         "a seeding, a file of K centers with the columns in the order used, or an earlier "
         "result to continue from",
         .text = &init},
        {"seed", "N", "for the seeding and the sample", .large_count = &kmeans.seed},
        {"n-init", "N", "keep the best of N runs", .count = &kmeans.restarts, .least = 1},
        {"max-iter", "N", "stop after N updates of the centers", .count = &kmeans.max_iterations,
         .most = INT32_MAX},
        {"tol", "X", "stop once at most this fraction of the rows moves",
         .number = &kmeans.tolerance, .most = 1},
        {"weights", "FILE", "a weight for each row: .npy, or a number a line",
         .text = &weights_path},
        {"standardize", NULL, "give each column mean 0 and variance 1",
         .flag = &kmeans.standardize},
        {"sample", "N", "train on N random rows, then label every row", "all rows",
         .large_count = &kmeans.sample, .least = 1},
        {0},
    },
};

static void set_defaults(void)
{
    kmeans = sm_kmeans_defaults(0);
}

/* A dry run does not read a textual file, but can plan for the one shape that it may have. */
static void assume_shape(sm_imported *numbers, uint64_t rows, uint32_t columns)
{
    if (numbers->shape_unknown)
        numbers->data.rows = (sm_rows){.count = rows, .columns = columns, .dtype = SM_FLOAT64};
}

static sm_status run_job(session *session)
{
    sm_imported rows;
    sm_imported start = {0};
    sm_imported weights = {0};
    if (start_path)
        SM_TRY(import_numbers(session, "start", start_path, &start));
    if (weights_path)
        SM_TRY(import_weights(session, weights_path, &weights));
    SM_TRY(import_input(session, &rows));
    if (session->shape_unknown)
        return SM_OK;
    if (start_path) {
        assume_shape(&start, kmeans.k, rows.data.rows.columns);
        SM_TRY(sm_check_headings(session->job, &rows.data, &start.data));
    }
    if (weights_path)
        assume_shape(&weights, rows.data.rows.count, 1);
    if (!metric_is_settled && rows.data.kind == SM_TEXT)
        kmeans.metric = SM_COSINE;
    sm_kmeans_options options = kmeans;
    options.start = start_path ? &start.data : NULL;
    options.weights = weights_path ? &weights.data : NULL;
    options.labels_csv = settings.labels_csv;
    expect_passes("iteration", kmeans.restarts == 1 ? kmeans.max_iterations : 0);
    SM_TRY(sm_kmeans(session->job, &rows.data, &options, &result));
    return sm_save_import_model(session->job, &rows);
}

static json_t *facts(size_t part)
{
    (void)part;
    json_t *facts = model_facts(kmeans.k, kmeans.metric, kmeans.standardize, &result);
    json_object_set_new(facts, "iterations", json_integer(result.iterations));
    json_object_set_new(facts, "converged", json_boolean(result.converged));
    return facts;
}

static sm_status tell(size_t part, const char *folder, sm_error *error)
{
    (void)part;
    say(stdout, "%s after %s, with an inertia of %.8g.",
        result.converged ? "Converged" : "Stopped at --max-iter",
        counted(result.iterations, "iteration").text, result.inertia);
    return print_overview(folder, error);
}

/* New rows must be treated as the earlier result's were. */
static sm_status continue_from(const call *call, const char *folder, sm_error *error)
{
    SM_TRY(open_model(&earlier, call, folder, error));
    for (const option_spec *option = feature_options.options; option->name; option++)
        if (option->given)
            return sm_fail(error, SM_WRONG_CALL,
                           "--%s: the result in %s decides that; leave it out", option->name,
                           folder);
    if (metric_is_settled && kmeans.metric != earlier.metric)
        return sm_fail(error, SM_WRONG_CALL, "--metric: the result in %s was made with %s", folder,
                       nth_choice(KMEANS_METRICS, earlier.metric).text);
    metric_is_settled = true;
    kmeans.metric = earlier.metric;
    kmeans.standardize |= earlier.standardized;
    input.model = folder;
    start_path = earlier.centers_path;
    return SM_OK;
}

static sm_status choose_start(const call *call, sm_error *error)
{
    unsigned seeding = 0;
    bool like_scikit_learn = strcmp(init, "k-means++") == 0;
    if (find_choice(SEEDINGS, like_scikit_learn ? "kmeans++" : init, &seeding)) {
        kmeans.seeding = seeding;
        return SM_OK;
    }
    if (kmeans.restarts > 1)
        return sm_fail(error, SM_WRONG_CALL,
                       "--n-init: every run from the centers in %s would be the same", init);
    start_path = init;
    return is_folder(call, init) ? continue_from(call, init, error) : SM_OK;
}

static sm_status run(const call *call, sm_error *error)
{
    metric_is_settled = was_given(call, "metric");
    input.local_files = input.keeps_idf = true;
    SM_TRY(choose_start(call, error));
    SM_TRY(sm_kmeans_check(&kmeans, error));
    task task = {FOLDER_OUTPUT,
                 .resumable = true,
                 .run = run_job,
                 .facts = facts,
                 .add_file_facts = record_model_files,
                 .tell = tell};
    return run_session(call, &task, error);
}

const command kmeans_command = {
    .name = "kmeans",
    .purpose = "Divide vectors, tables or documents into K clusters.",
    .operands = "INPUT...",
    .example = "embeddings.npy -k 256 --memory 64M -o out",
    .parallel = true,
    .groups = {&kmeans_options, &input_options, &feature_options, &run_options, &io_options,
               &rank_options},
    .set_defaults = set_defaults,
    .run = run,
};
