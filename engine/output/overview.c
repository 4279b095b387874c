/* overview.csv: a line for each cluster. */
#include "engine/output/sheet.h"

/* Strings of the clusters' representatives. */
typedef struct string_column {
    sm_reader clusters;
    sm_gather strings;
} string_column;

typedef struct table {
    sm_sheet *sheet;
    sm_reader clusters;
    string_column ids;
    string_column texts;
    sm_reader digests;
    sm_gather names;
    char *joined_terms;
    sm_writer csv;
} table;

static void take_column(sm_plan *plan, const sm_sheet *sheet, string_column *column,
                        const sm_strings *strings)
{
    sm_take_reader(plan, 0, &column->clusters, sm_stream_bytes(plan));
    sm_take_gather(plan, &column->strings, sm_string_items(strings, sheet->data->rows.count),
                   sheet->outcome->cluster_count, plan->room);
}

static uint64_t name_count(const sm_sheet *sheet)
{
    return sheet->terms ? sheet->outcome->cluster_count * SM_TOP_TERMS : sheet->data->rows.columns;
}

static void lay_out(sm_plan *plan, void *context)
{
    table *state = context;
    const sm_sheet *sheet = state->sheet;
    const sm_data *data = sheet->data;
    sm_take_reader(plan, 0, &state->clusters, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &state->csv, sm_stream_bytes(plan));
    if (sheet->ids)
        take_column(plan, sheet, &state->ids, &data->ids);
    if (sheet->texts)
        take_column(plan, sheet, &state->texts, &data->texts);
    if (!sheet->terms && !sheet->means)
        return;
    sm_take_reader(plan, 0, &state->digests, sm_stream_bytes(plan));
    sm_take_gather(plan, &state->names, sm_string_items(&data->names, data->rows.columns),
                   name_count(sheet), plan->room / 2);
    if (sheet->terms)
        state->joined_terms = sm_take(plan, "look-ups", SM_TOP_TERMS, data->names.longest + 1UL);
}

static sm_status next_representative(void *clusters, uint64_t *key)
{
    const void *cluster = NULL;
    SM_TRY(sm_reader_next(clusters, &cluster));
    *key = ((const sm_cluster *)cluster)->representative;
    return SM_OK;
}

static sm_status next_term(void *digests, uint64_t *key)
{
    const void *record = NULL;
    SM_TRY(sm_reader_next(digests, &record));
    *key = (uint32_t) ~*(const sm_top_term *)record;
    return SM_OK;
}

static void start_clusters(sm_reader *clusters, const sm_outcome *outcome)
{
    sm_reader_start(clusters, outcome->clusters, sizeof(sm_cluster), 0, outcome->cluster_count);
}

static void start_column(table *state, string_column *column, const char *heading)
{
    const sm_outcome *outcome = state->sheet->outcome;
    sm_csv_literal(&state->csv, heading);
    start_clusters(&column->clusters, outcome);
    sm_gather_start(&column->strings, outcome->cluster_count, next_representative,
                    &column->clusters);
}

static bool is_own_heading(sm_item name)
{
    static const char *const own[] = {"cluster", "size", "representative",
                                      "id",      "text", "top_terms"};
    for (size_t index = 0; index < sizeof own / sizeof *own; index++)
        if (strlen(own[index]) == name.length && !memcmp(own[index], name.elements, name.length))
            return true;
    return false;
}

static sm_status write_mean_headings(table *state)
{
    const sm_data *data = state->sheet->data;
    uint64_t next_name = 0;
    sm_gather_start(&state->names, data->rows.columns, sm_counting, &next_name);
    for (uint32_t column = 0; column < data->rows.columns; column++) {
        if (!data->names.starts.file) {
            sm_csv_integer(&state->csv, column, ',');
            continue;
        }
        sm_item name;
        SM_TRY(sm_gather_next(&state->names, &name));
        if (is_own_heading(name))
            sm_csv_literal(&state->csv, "mean_");
        sm_csv_text(&state->csv, name.elements, name.length, ',');
    }
    return SM_OK;
}

static sm_status begin(sm_job *job, table *state)
{
    const sm_sheet *sheet = state->sheet;
    SM_TRY(sm_start_result(job, &state->csv, "overview.csv"));
    sm_csv_literal(&state->csv, "cluster,size,representative,");
    start_clusters(&state->clusters, sheet->outcome);
    if (sheet->ids)
        start_column(state, &state->ids, "id,");
    if (sheet->texts)
        start_column(state, &state->texts, "text,");
    if (sheet->terms) {
        sm_csv_literal(&state->csv, "top_terms,");
        sm_reader_start(&state->digests, sheet->digests, sizeof(sm_top_term), 0, name_count(sheet));
        sm_gather_start(&state->names, name_count(sheet), next_term, &state->digests);
    }
    if (sheet->means) {
        SM_TRY(write_mean_headings(state));
        sm_reader_start(&state->digests, sheet->digests, sizeof(double), 0,
                        sheet->outcome->cluster_count * sheet->data->rows.columns);
    }
    sm_end_line(&state->csv);
    return SM_OK;
}

static sm_status write_terms(table *state)
{
    size_t length = 0;
    for (size_t rank = 0; rank < SM_TOP_TERMS; rank++) {
        sm_item term;
        SM_TRY(sm_gather_next(&state->names, &term));
        if (length > 0 && term.length > 0)
            state->joined_terms[length++] = ' ';
        memcpy(state->joined_terms + length, term.elements, term.length);
        length += term.length;
    }
    sm_csv_text(&state->csv, state->joined_terms, length, ',');
    return SM_OK;
}

static sm_status write_means(table *state)
{
    for (uint32_t column = 0; column < state->sheet->data->rows.columns; column++) {
        const void *mean = NULL;
        SM_TRY(sm_reader_next(&state->digests, &mean));
        sm_csv_real(&state->csv, *(const double *)mean, ',');
    }
    return SM_OK;
}

static sm_status write_line(table *state, uint64_t number)
{
    const sm_sheet *sheet = state->sheet;
    sm_writer *csv = &state->csv;
    const void *record = NULL;
    SM_TRY(sm_reader_next(&state->clusters, &record));
    const sm_cluster *cluster = record;
    sm_csv_integer(csv, (int64_t)number, ',');
    sm_csv_integer(csv, (int64_t)cluster->size, ',');
    if (cluster->representative == SM_NO_ROW)
        sm_csv_literal(csv, ",");
    else
        sm_csv_integer(csv, (int64_t)cluster->representative, ',');
    if (sheet->ids)
        SM_TRY(sm_write_gathered(csv, &state->ids.strings));
    if (sheet->texts)
        SM_TRY(sm_write_gathered(csv, &state->texts.strings));
    if (sheet->terms)
        SM_TRY(write_terms(state));
    if (sheet->means)
        SM_TRY(write_means(state));
    sm_end_line(csv);
    return SM_OK;
}

static sm_status run(sm_job *job, void *context)
{
    table *state = context;
    SM_TRY(begin(job, state));
    for (uint64_t cluster = 0; cluster < state->sheet->outcome->cluster_count; cluster++) {
        SM_TRY(write_line(state, cluster));
        SM_TRY(sm_keep_going(job, cluster));
    }
    return sm_end_result(job, &state->csv);
}

sm_status sm_write_overview(sm_sheet *sheet)
{
    table state = {.sheet = sheet};
    return sm_sheet_phase(
        sheet, (sm_phase){.name = "overview.csv", .lay_out = lay_out, .run = run, .state = &state});
}
