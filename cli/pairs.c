/* starmeans pairs */
#include "cli/graph.h"
#include "cli/input.h"
#include "cli/settings.h"

static const char *threshold_text;
static double threshold;
static uint64_t pairs;

static const option_group pairs_options = {
    "Options",
    (option_spec[]){
        {"threshold", "B", "the least similarity of a pair", .required = true,
         .text = &threshold_text},
        OUTPUT_OPTIONS("FILE", "the file to write: .csv with lines of a,b,similarity, or .mtx"),
        RESUME_OPTION,
        {0},
    },
};

static sm_status run_job(session *session)
{
    sm_imported rows;
    SM_TRY(import_graph_rows(session, &rows));
    if (session->shape_unknown)
        return SM_OK;
    return sm_pairs(session->job, &rows.data, &graph, session->file, output_ends_with(".mtx"),
                    &pairs);
}

static json_t *facts(size_t part)
{
    (void)part;
    return graph_facts(threshold, pairs);
}

static sm_status tell(size_t part, const char *folder, sm_error *error)
{
    (void)part, (void)folder, (void)error;
    say(stdout, "%s with a similarity of at least %s.", counted(pairs, "pair").text,
        threshold_text);
    return SM_OK;
}

static sm_status run(const call *call, sm_error *error)
{
    SM_TRY(check_output_ending(".csv", ".mtx", error));
    SM_TRY(settle_metric(call, error));
    SM_TRY(read_threshold(threshold_text, &threshold, error));
    graph.thresholds = &threshold;
    graph.threshold_count = 1;
    task task = {FILE_OUTPUT,    .resumable = true, .run = run_job,
                 .facts = facts, .tell = tell,      .unknown = EDGES_ARE_UNKNOWN};
    return run_session(call, &task, error);
}

const command pairs_command = {
    .name = "pairs",
    .purpose = "List every pair of rows that are similar enough.",
    .operands = "INPUT...",
    .example = "names.txt --ngrams 3 --threshold 0.8 -o pairs.csv",
    .parallel = true,
    .groups = {&pairs_options, &graph_options, &input_options, &feature_options, &run_options,
               &io_options, &rank_options},
    .run = run,
};
