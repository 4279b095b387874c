#include "engine/output/output.h"

#include "engine/output/sheet.h"

static sm_status close_scratch(sm_job *job, sm_array array)
{
    return array.file ? sm_close_file(job, array.file) : SM_OK;
}

static sm_status make_overview(sm_sheet *sheet)
{
    if (sheet->outcome->star ? sheet->means : sheet->terms)
        SM_TRY(sm_list_members(sheet));
    if (sheet->means)
        SM_TRY(sm_find_means(sheet));
    if (sheet->terms)
        SM_TRY(sm_find_terms(sheet));
    SM_TRY(close_scratch(sheet->job, sheet->members));
    SM_TRY(sm_write_overview(sheet));
    return close_scratch(sheet->job, sheet->digests);
}

static sm_status make_tables(sm_sheet *sheet)
{
    const sm_data *data = sheet->data;
    const sm_outcome *outcome = sheet->outcome;
    sheet->ids = data->ids.starts.file != NULL;
    sheet->texts = data->texts.starts.file != NULL;
    sheet->means = data->kind == SM_TABLE;
    sheet->terms = data->kind == SM_TEXT && sm_is_sparse(&data->rows) && data->names.starts.file;
    if (outcome->star)
        SM_TRY(sm_write_clusters(sheet));
    if (outcome->labels_csv || data->kind == SM_TABLE || data->kind == SM_TEXT)
        SM_TRY(sm_write_labels(sheet));
    /* Before the job, an outcome has no arrays yet. */
    if (outcome->clusters.file || sheet->action != SM_RUN_PHASES)
        SM_TRY(make_overview(sheet));
    return SM_OK;
}

size_t sm_tables_floor(sm_job *job, const sm_data *data, const sm_outcome *outcome)
{
    sm_sheet sheet = {.job = job, .data = data, .outcome = outcome, .action = SM_MEASURE_PHASES};
    (void)make_tables(&sheet);
    return sheet.floor;
}

sm_status sm_write_tables(sm_job *job, const sm_data *data, const sm_outcome *outcome)
{
    sm_sheet sheet = {.job = job, .data = data, .outcome = outcome};
    sheet.action = job->settings.dry_run ? SM_DESCRIBE_PHASES : SM_RUN_PHASES;
    return make_tables(&sheet);
}
