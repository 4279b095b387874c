#include "cli/graph.h"

#include "cli/input.h"
#include "engine/job.h"
#include "io/format/format.h"

/* In the order of sm_metric, from SM_COSINE on. */
#define GRAPH_METRICS "cosine|jaccard|gower|precomputed"

sm_star_options graph = {.metric = SM_COSINE};

const option_group graph_options = {
    NULL,
    (option_spec[]){
        {"metric", GRAPH_METRICS,
         "the similarity; gower serves mixed and incomplete tables, and precomputed reads a square "
         "matrix or an edge list",
         "precomputed for an edge list, otherwise cosine", .choice = &graph.metric,
         .least = SM_COSINE},
        {"rows", "N", "the rows of an edge list, isolated ones included", "up to the highest named",
         .large_count = &input.rows, .least = 1},
        {0},
    },
};

static phrase metric_name(void)
{
    return nth_choice(GRAPH_METRICS, graph.metric - SM_COSINE);
}

sm_status settle_metric(const call *call, sm_error *error)
{
    sm_format format = sm_format_of_path(call->operands[0]);
    if (input.format)
        SM_TRY(sm_format_named(input.format, &format, error));
    bool edges = format == SM_EDGE_LIST;
    if (edges && !was_given(call, "metric"))
        graph.metric = SM_PRECOMPUTED;
    if (edges && graph.metric != SM_PRECOMPUTED)
        return sm_fail(error, SM_WRONG_CALL, "an edge list goes only with --metric precomputed");
    if (input.rows && !edges)
        return sm_fail(error, SM_WRONG_CALL, "--rows goes only with --format edges");
    input.pairs_once = true;
    input.categories = graph.metric == SM_GOWER;
    return SM_OK;
}

sm_status import_graph_rows(session *session, sm_imported *rows)
{
    SM_TRY(import_input(session, rows));
    if (rows->data.kind == SM_TABLE && !was_given(session->call, "metric"))
        sm_note(session->job,
                "rows are compared by cosine; for columns in different units give --metric gower");
    return SM_OK;
}

sm_status read_threshold(const char *text, double *threshold, sm_error *error)
{
    if (!read_number(text, threshold))
        return sm_fail(error, SM_WRONG_CALL, "--threshold '%s': expected a number, such as 0.2",
                       text);
    if (graph.metric != SM_PRECOMPUTED && !(*threshold > 0 && *threshold <= 1))
        return sm_fail(error, SM_WRONG_CALL,
                       "--threshold %s: with %s it must be above 0 and at most 1", text,
                       metric_name().text);
    return SM_OK;
}

json_t *graph_facts(double threshold, uint64_t edges)
{
    return json_pack("{ss sf sI}", "metric", metric_name().text, "threshold", threshold, "edges",
                     (json_int_t)edges);
}
