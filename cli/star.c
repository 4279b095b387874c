/* starmeans star */
#include "cli/graph.h"
#include "cli/input.h"
#include "cli/overview.h"
#include "cli/settings.h"

#include <math.h>
#include <string.h>

#define NEAR_DUPLICATES "0.8"

static const char *threshold_text;
static const char *reason = ""; /* for a threshold that the user did not give */
static char typed[LINE_BYTES];
static const char *names[MOST_PARTS]; /* within `typed` */
static double thresholds[MOST_PARTS];
static sm_star_result results[MOST_PARTS];

static const option_group star_options = {
    "Options",
    (option_spec[]){
        RESULT_OPTIONS,
        RESUME_OPTION,
        {"threshold", "B|B1,B2,...|auto",
         "the least similarity of neighbors; a list gives a result for each, in DIR/B1 and so on, "
         "and auto looks for topics",
         "auto, or " NEAR_DUPLICATES " with --ngrams", .text = &threshold_text},
        {0},
    },
};

static sm_status run_job(session *session)
{
    sm_imported rows;
    SM_TRY(import_graph_rows(session, &rows));
    if (session->shape_unknown)
        return SM_OK;
    sm_star_options options = graph;
    options.volumes = session->task->part_count ? session->part_volumes : NULL;
    options.labels_csv = settings.labels_csv;
    return sm_star(session->job, &rows.data, &options, results);
}

static json_t *spread_facts(const sm_star_spread *spread)
{
    json_t *steps = json_array();
    json_t *pairs = json_array();
    json_t *degrees = json_array();
    for (size_t step = 0; step < SM_SPREAD_STEPS; step++) {
        json_array_append_new(steps, json_real((double)(step + 1) / SM_SPREAD_STEPS));
        json_array_append_new(pairs, json_integer((json_int_t)spread->pairs[step]));
        json_array_append_new(degrees, json_real(round(spread->degrees[step] * 100) / 100));
    }
    return json_pack("{sI so so so}", "rows", (json_int_t)spread->rows, "thresholds", steps,
                     "pairs", pairs, "mean_degrees", degrees);
}

/* Helps a user to choose again: thresholds for ever larger numbers of neighbors. */
static void tell_spread(const sm_star_spread *spread)
{
    char text[LINE_BYTES] = "";
    int length = 0;
    double wanted = 1;
    for (size_t step = SM_SPREAD_STEPS; step-- > 0;) {
        double degree = spread->degrees[step];
        if (degree < wanted)
            continue;
        length += snprintf(text + length, sizeof text - (size_t)length, "%s %.0f at %g",
                           length ? "," : "", degree, (double)(step + 1) / SM_SPREAD_STEPS);
        wanted = 4 * degree;
    }
    if (length)
        say(stdout, "Mean neighbors by threshold, in a sample:%s.", text);
}

static json_t *facts(size_t part)
{
    const sm_star_result *result = &results[part];
    json_t *facts = graph_facts(result->threshold, result->edges);
    json_object_update_new(
        facts,
        json_pack("{sI sI sI sI so}", "clusters", (json_int_t)result->clusters, "memberships",
                  (json_int_t)result->memberships, "isolated", (json_int_t)result->isolated,
                  "largest", (json_int_t)result->largest, "spread", spread_facts(&result->spread)));
    return facts;
}

static sm_status tell(size_t part, const char *folder, sm_error *error)
{
    const sm_star_result *result = &results[part];
    if (part > 0)
        putchar('\n');
    say(stdout, "Threshold %.15g%s: %s, %s, %s, %s.", result->threshold, reason,
        counted(result->edges, "edge").text, counted(result->clusters, "cluster").text,
        counted(result->memberships, "membership").text,
        counted(result->isolated, "isolated row").text);
    if (!graph.threshold_count)
        tell_spread(&result->spread);
    return print_overview(folder, error);
}

static sm_status add_threshold(const char *name, sm_error *error)
{
    size_t count = graph.threshold_count;
    if (count == MOST_PARTS)
        return sm_fail(error, SM_WRONG_CALL, "--threshold: at most %d at a time", MOST_PARTS);
    SM_TRY(read_threshold(name, &thresholds[count], error));
    for (size_t index = 0; index < count; index++)
        if (thresholds[index] == thresholds[count])
            return sm_fail(error, SM_WRONG_CALL, "--threshold: %s is listed twice", name);
    names[count] = name;
    graph.thresholds = thresholds;
    graph.threshold_count++;
    return SM_OK;
}

static sm_status read_thresholds(sm_error *error)
{
    if (!threshold_text && input.ngrams) {
        reason = " (the default with --ngrams, for near-duplicates)";
        return add_threshold(NEAR_DUPLICATES, error);
    }
    if (!threshold_text || strcmp(threshold_text, "auto") == 0) {
        reason = " (chosen from a sample, to find topics)";
        return SM_OK;
    }
    if (snprintf(typed, sizeof typed, "%s", threshold_text) >= (int)sizeof typed)
        return sm_fail(error, SM_WRONG_CALL, "--threshold: the list is too long");
    for (char *rest = typed; rest;)
        SM_TRY(add_threshold(strsep(&rest, ","), error));
    return SM_OK;
}

static sm_status run(const call *call, sm_error *error)
{
    SM_TRY(settle_metric(call, error));
    SM_TRY(read_thresholds(error));
    task task = {
        .output = FOLDER_OUTPUT,
        .part_names = names,
        .part_count = graph.threshold_count > 1 ? graph.threshold_count : 0,
        .resumable = true,
        .run = run_job,
        .facts = facts,
        .tell = tell,
        .unknown = EDGES_ARE_UNKNOWN,
    };
    return run_session(call, &task, error);
}

const command star_command = {
    .name = "star",
    .purpose = "Find overlapping clusters of documents, names or records.",
    .operands = "INPUT...",
    .example = "articles.jsonl.gz --threshold 0.2 --memory 32M -o out",
    .parallel = true,
    .groups = {&star_options, &graph_options, &input_options, &feature_options, &run_options,
               &io_options, &rank_options},
    .run = run,
};
