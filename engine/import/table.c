/* Imports CSV and TSV files as dense rows of float64, with their ids and headings. */
#include "engine/import/inputs.h"
#include "engine/import/table_chunks.h"

enum {
    MOST_CATEGORY_COLUMNS = 65536,
    SINGLE_ROWS = 64 /* to read one at a time, before the threads try again */
};

typedef struct table {
    sm_importer *importer;
    sm_walk walk;
    sm_csv csv;
    sm_heading_index index;
    sm_table_columns columns;
    sm_cell_rules rules;
    sm_table_chunks chunks;
    sm_table_store store;
    sm_strings_builder names;
    char heading[256]; /* that the user or the model names, if any */
} table;

static void lay_out(sm_plan *plan, void *context)
{
    table *state = context;
    sm_take_walk(plan, &state->walk, state->importer);
    sm_take_csv(plan, &state->csv, &state->walk.source);
    sm_take_table_columns(plan, &state->columns, &state->csv);
    if (state->importer->options->columns || state->importer->model.names) {
        uint32_t most = state->columns.capacity;
        state->index = (sm_heading_index){
            sm_take(plan, "table cells", most / SM_BUCKET_COLUMNS + 1, sizeof(uint32_t)),
            sm_take(plan, "table cells", most, sizeof(uint32_t))};
    }
    sm_take_table_chunks(plan, &state->chunks, &state->walk.source, &state->rules, &state->store);
    sm_take_writer(plan, 0, &state->store.values, sm_stream_bytes(plan));
    sm_take_strings_builder(plan, &state->names);
    if (state->importer->options->id_column)
        sm_take_strings_builder(plan, &state->store.ids);
    if (state->rules.has_text)
        state->rules.has_numbers = sm_take(plan, "table cells", MOST_CATEGORY_COLUMNS, 1);
}

/* The id column, or else the first that --columns lists, or else the model's first. */
static void pick_heading(table *state)
{
    const sm_import_options *options = state->importer->options;
    const char *const names[] = {options->id_column, options->columns,
                                 state->importer->model.names};
    for (size_t index = 0; index < 3 && !*state->heading; index++) {
        const char *name = names[index] ? names[index] : "";
        size_t length = strcspn(name, index == 1 ? "," : "");
        if (length < sizeof state->heading && strspn(name, "0123456789-") < length)
            memcpy(state->heading, name, length);
    }
}

static sm_status choose_columns(sm_job *job, table *state)
{
    if (state->index.links)
        sm_csv_index(&state->csv, state->index);
    SM_TRY(sm_choose_columns(&state->columns, state->importer));
    if (!state->rules.has_text)
        return SM_OK;
    if (state->columns.count > MOST_CATEGORY_COLUMNS)
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: a table with categories has a limit of %d columns",
                       state->walk.source.name, MOST_CATEGORY_COLUMNS);
    memset(state->rules.has_numbers, 0, state->columns.count);
    return SM_OK;
}

static sm_status store_row(sm_job *job, table *state)
{
    const sm_csv *csv = &state->csv;
    sm_table_store *store = &state->store;
    if (sm_judge_totals(&store->totals, job))
        return SM_OK;
    double first_values[SM_TOTALLED_COLUMNS];
    for (uint32_t index = 0; index < state->columns.count; index++) {
        double value = 0;
        SM_TRY(sm_settle_cell(&state->rules, index, &value));
        store->missing_cells |= isnan(value) != 0;
        sm_write(&store->values, &value, sizeof value);
        if (index < SM_TOTALLED_COLUMNS)
            first_values[index] = value;
    }
    store->rows++;
    sm_add_to_totals(&store->totals, first_values);
    if (state->columns.id == SM_NO_COLUMN)
        return SM_OK;
    sm_cell id = sm_record_cell(&csv->row, state->columns.id);
    SM_TRY(sm_csv_check_text(csv, state->columns.id));
    sm_add_string(&store->ids, id.text, id.length);
    return SM_OK;
}

static sm_status store_file(sm_job *job, table *state)
{
    sm_begin_totals(&state->store.totals);
    for (bool more = true; more;) {
        bool stuck = false;
        SM_TRY(sm_store_chunks(job, &state->chunks, &state->csv, &stuck));
        for (unsigned row = 0; stuck && more && row < SINGLE_ROWS; row++) {
            SM_TRY(sm_csv_next(&state->csv, &more));
            if (more)
                SM_TRY(store_row(job, state));
        }
        SM_TRY(sm_walk_progress(&state->walk));
    }
    return sm_end_totals(&state->store.totals);
}

/* Opens the next file that has a table in it. The first of them settles the columns. */
static sm_status open_next(sm_job *job, table *state, bool *more)
{
    do {
        SM_TRY(sm_walk_next(&state->walk, state->store.rows, more));
        if (*more)
            SM_TRY(sm_open_table(&state->walk, &state->csv, state->heading));
    } while (*more && state->csv.columns == 0);
    return *more && state->columns.count == 0 ? choose_columns(job, state) : SM_OK;
}

static sm_status store_names(sm_job *job, table *state, sm_strings *names)
{
    SM_TRY(sm_start_strings(job, &state->names));
    for (uint32_t index = 0; index < state->columns.count; index++) {
        char digits[SM_NUMBER_BYTES];
        sm_cell name = sm_column_name(&state->csv, state->columns.chosen[index], digits);
        sm_add_string(&state->names, name.text, name.length);
    }
    return sm_finish_strings(&state->names, names);
}

static sm_status run(sm_job *job, void *context)
{
    table *state = context;
    sm_data *data = &state->importer->imported->data;
    bool ids = state->importer->options->id_column != NULL;
    bool more = false;
    SM_TRY(open_next(job, state, &more));
    data->rows = (sm_rows){.columns = state->columns.count, .dtype = SM_FLOAT64};
    if (job->settings.dry_run || !more)
        return SM_OK;
    SM_TRY(sm_start_dense(state->importer, true, &state->store.values));
    if (ids)
        SM_TRY(sm_start_strings(job, &state->store.ids));
    while (more) {
        SM_TRY(store_file(job, state));
        SM_TRY(open_next(job, state, &more));
    }
    SM_TRY(sm_finish_rules(&state->rules, job));
    sm_note_blank_rows(job, &state->csv);
    SM_TRY(store_names(job, state, &data->names));
    if (ids)
        SM_TRY(sm_finish_strings(&state->store.ids, &data->ids));
    data->rows.missing_cells = state->store.missing_cells;
    return sm_finish_dense(&state->store.values, &state->importer->part, &data->rows);
}

sm_status sm_import_table(sm_importer *importer)
{
    sm_job *job = importer->job;
    sm_imported *imported = importer->imported;
    table state = {.importer = importer, .rules = {.columns = &state.columns, .mark = SM_NO_MARK}};
    state.store.totals = (sm_totals){.rules = &state.rules,
                                     .wanted = !importer->options->keep_totals &&
                                               importer->options->content == SM_ANY_CONTENT};
    pick_heading(&state);
    if (importer->options->categories) {
        void *flags = NULL;
        SM_TRY(sm_keep(job, "categories", MOST_CATEGORY_COLUMNS, sizeof(bool), &flags));
        imported->data.categorical = state.rules.has_text = flags;
    }
    imported->data.kind = SM_TABLE;
    imported->shape_unknown = job->settings.dry_run;
    sm_phase phase = {"import", lay_out, run, &state,
                      .threads = sm_is_small(importer) ? 1 : SM_ALL_THREADS};
    return sm_run_described(job, &phase);
}
