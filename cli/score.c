/* starmeans score */
#include "engine/score.h"

#include "cli/input.h"
#include "cli/settings.h"
#include "cli/terminal.h"

static const char *truth_path;
static sm_import_options truth = {.paths = &truth_path, .path_count = 1};
static sm_agreement agreement;

static const option_group score_options = {
    "Options",
    (option_spec[]){
        {"truth", "FILE", "each row's class: one a line, an .npy, a table or JSON Lines",
         .required = true, .text = &truth_path},
        {"truth-column", "COLUMN", "the column or JSON key that holds the classes",
         .text = &truth.text_column},
        {"format", "NAME", "that of the truth: lines, npy, idx, csv, tsv or jsonl",
         "by the name or the first bytes", .text = &truth.format},
        {"header", "auto|yes|no", "whether the truth's table has a header",
         .choice = &truth.header},
        {"encoding", "NAME", "that of the truth, as iconv names it", "UTF-8",
         .text = &truth.encoding},
        {0},
    },
};

static sm_status run_job(session *session)
{
    truth.file_flags = file_flags();
    session->piped = is_pipe(truth_path);
    session->shape_unknown = session->dry_run;
    SM_TRY(sm_score(session->job, session->call->operands[0], &truth, &agreement));
    session->rows = agreement.rows;
    session->columns = 1;
    return SM_OK;
}

static json_t *facts(size_t part)
{
    (void)part;
    return json_pack("{sf sf sf sI sI sI}", "f1", agreement.f1, "nmi", agreement.nmi, "ari",
                     agreement.ari, "classes", (json_int_t)agreement.classes, "clusters",
                     (json_int_t)agreement.clusters, "unlabelled",
                     (json_int_t)agreement.unlabelled);
}

static sm_status tell(size_t part, const char *folder, sm_error *error)
{
    (void)part, (void)folder, (void)error;
    say(stdout, "%s in %s, against %s class%s.", counted(agreement.rows, "row").text,
        counted(agreement.clusters, "cluster").text, grouped(agreement.classes).text,
        agreement.classes == 1 ? "" : "es");
    if (agreement.unlabelled > 0)
        say(stdout, "The label -1, of %s, is no cluster for F1, but is one for NMI and ARI.",
            counted(agreement.unlabelled, "row").text);
    say(stdout, "F1  %.6f", agreement.f1);
    say(stdout, "NMI %.6f", agreement.nmi);
    say(stdout, "ARI %.6f", agreement.ari);
    return SM_OK;
}

static sm_status run(const call *call, sm_error *error)
{
    return run_session(call, &(task){NO_OUTPUT, .run = run_job, .facts = facts, .tell = tell},
                       error);
}

const command score_command = {
    .name = "score",
    .purpose = "Compare a result with known classes: F1, NMI and ARI.",
    .operands = "DIR",
    .example = "topics --truth articles.jsonl.gz --truth-column label",
    .groups = {&score_options, &run_options, &io_options},
    .run = run,
};
