/* starmeans generate */
#include "engine/generate.h"

#include "cli/session.h"
#include "cli/settings.h"
#include "cli/terminal.h"

static sm_mixture mixture;

static const option_group generate_options = {
    "Options",
    (option_spec[]){
        {"rows", "N", "the number of rows", .required = true, .large_count = &mixture.rows,
         .least = 1},
        {"dims", "D", "the number of columns", .required = true, .count = &mixture.columns,
         .least = 1},
        {"clusters", "K", "the number of components, which overlap and differ in size",
         .letter = 'k', .required = true, .count = &mixture.components, .least = 1},
        {"seed", "N", "the same seed gives the same bytes", .large_count = &mixture.seed},
        OUTPUT_OPTIONS("FILE", "the .npy file to write, of float32"),
        {0},
    },
};

static sm_status run_job(session *session)
{
    session->rows = mixture.rows;
    session->columns = mixture.columns;
    return sm_generate(session->job, &mixture, session->file);
}

static json_t *facts(size_t part)
{
    (void)part;
    return json_pack("{sI}", "clusters", (json_int_t)mixture.components);
}

static sm_status tell(size_t part, const char *folder, sm_error *error)
{
    (void)part, (void)folder, (void)error;
    say(stdout, "%s and %s (%s) from a mixture of %s.", counted(mixture.rows, "row").text,
        counted(mixture.columns, "column").text,
        size_phrase(mixture.rows * mixture.columns * sizeof(float)).text,
        counted(mixture.components, "Gaussian").text);
    return SM_OK;
}

static sm_status run(const call *call, sm_error *error)
{
    SM_TRY(check_output_ending(".npy", NULL, error));
    return run_session(call, &(task){FILE_OUTPUT, .run = run_job, .facts = facts, .tell = tell},
                       error);
}

const command generate_command = {
    .name = "generate",
    .purpose = "Write a seeded Gaussian mixture of any size.",
    .example = "--rows 1000000 --dims 32 -k 16 -o mixture.npy",
    .groups = {&generate_options, &run_options},
    .run = run,
};
