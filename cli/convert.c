/* starmeans convert */
#include "cli/input.h"
#include "cli/settings.h"

static const option_group convert_options = {
    "Options",
    (option_spec[]){
        OUTPUT_OPTIONS("FILE", "the file to write: .npy is dense, and .npz is SciPy's sparse CSR"),
        {0},
    },
};

static sm_status run_job(session *session)
{
    sm_imported rows;
    bool npz = output_ends_with(".npz");
    if (!npz)
        input.destination = sm_npy_rows(session->file);
    SM_TRY(import_input(session, &rows));
    if (session->shape_unknown)
        return SM_OK;
    return sm_convert(session->job, &rows.data, session->file, npz);
}

static sm_status run(const call *call, sm_error *error)
{
    SM_TRY(check_output_ending(".npy", ".npz", error));
    return run_session(call, &(task){FILE_OUTPUT, .run = run_job}, error);
}

const command convert_command = {
    .name = "convert",
    .purpose = "Turn any input into .npy or .npz, to pay for parsing once.",
    .operands = "INPUT...",
    .example = "articles.jsonl.gz --stem english -o articles.npz",
    .groups = {&convert_options, &input_options, &feature_options, &run_options, &io_options},
    .run = run,
};
