/* labels.csv: a line for each row. */
#include "engine/output/sheet.h"

#include <math.h>

typedef struct table {
    sm_sheet *sheet;
    bool canonical;
    sm_reader labels;
    sm_reader values;
    sm_gather ids;
    uint64_t next_id;
    sm_gather texts;
    uint64_t next_text;
    /* A row's canonical text is two look-ups away: its cluster, and that one's representative. */
    sm_reader labels_ahead;
    sm_gather clusters;
    sm_gather canonical_texts;
    sm_writer csv;
} table;

static void lay_out(sm_plan *plan, void *context)
{
    table *state = context;
    const sm_data *data = state->sheet->data;
    const sm_outcome *outcome = state->sheet->outcome;
    uint64_t rows = data->rows.count;
    size_t stream = sm_stream_bytes(plan);
    sm_take_reader(plan, 0, &state->labels, stream);
    sm_take_reader(plan, 0, &state->values, stream);
    sm_take_writer(plan, 0, &state->csv, stream);
    if (state->sheet->ids)
        sm_take_gather(plan, &state->ids, sm_string_items(&data->ids, rows), rows, 2 * stream);
    if (!state->canonical)
        return;
    sm_items texts = sm_string_items(&data->texts, rows);
    sm_items clusters = {.count = outcome->cluster_count,
                         .longest = 1,
                         .arrays = {outcome->clusters},
                         .element_bytes = {sizeof(sm_cluster)}};
    sm_take_gather(plan, &state->texts, texts, rows, 2 * stream);
    sm_take_reader(plan, 0, &state->labels_ahead, stream);
    sm_take_gather(plan, &state->clusters, clusters, rows, plan->room / 4);
    sm_take_gather(plan, &state->canonical_texts, texts, rows, plan->room);
}

static sm_status next_label(void *labels, uint64_t *key)
{
    const void *label = NULL;
    SM_TRY(sm_reader_next(labels, &label));
    *key = *(const uint32_t *)label;
    return SM_OK;
}

static sm_status next_representative(void *clusters, uint64_t *key)
{
    sm_item cluster;
    SM_TRY(sm_gather_next(clusters, &cluster));
    *key = cluster.length ? ((const sm_cluster *)cluster.elements)->representative : SM_NO_ROW;
    return SM_OK;
}

static sm_status begin(sm_job *job, table *state)
{
    const sm_outcome *outcome = state->sheet->outcome;
    uint64_t rows = state->sheet->data->rows.count;
    SM_TRY(sm_start_result(job, &state->csv, "labels.csv"));
    sm_csv_literal(&state->csv,
                   outcome->star ? "row,cluster,similarity," : "row,cluster,distance,");
    sm_reader_start(&state->labels, outcome->labels, sizeof(int32_t), 0, rows);
    sm_reader_start(&state->values, outcome->values, sizeof(double), 0, rows);
    if (state->sheet->ids) {
        sm_csv_literal(&state->csv, "id,");
        sm_gather_start(&state->ids, rows, sm_counting, &state->next_id);
    }
    if (state->canonical) {
        sm_csv_literal(&state->csv, "text,canonical,");
        sm_gather_start(&state->texts, rows, sm_counting, &state->next_text);
        sm_reader_start(&state->labels_ahead, outcome->labels, sizeof(int32_t), 0, rows);
        sm_gather_start(&state->clusters, rows, next_label, &state->labels_ahead);
        sm_gather_start(&state->canonical_texts, rows, next_representative, &state->clusters);
    }
    sm_end_line(&state->csv);
    return SM_OK;
}

static sm_status write_line(table *state, uint64_t row)
{
    sm_writer *csv = &state->csv;
    const void *label = NULL;
    const void *value = NULL;
    SM_TRY(sm_reader_next(&state->labels, &label));
    SM_TRY(sm_reader_next(&state->values, &value));
    sm_csv_integer(csv, (int64_t)row, ',');
    int32_t cluster = *(const int32_t *)label;
    sm_csv_integer(csv, cluster, ',');
    sm_csv_real(csv, cluster < 0 ? NAN : *(const double *)value, ',');
    if (state->sheet->ids)
        SM_TRY(sm_write_gathered(csv, &state->ids));
    if (state->canonical) {
        SM_TRY(sm_write_gathered(csv, &state->texts));
        SM_TRY(sm_write_gathered(csv, &state->canonical_texts));
    }
    sm_end_line(csv);
    return SM_OK;
}

static sm_status run(sm_job *job, void *context)
{
    table *state = context;
    SM_TRY(begin(job, state));
    for (uint64_t row = 0; row < state->sheet->data->rows.count; row++) {
        SM_TRY(write_line(state, row));
        SM_TRY(sm_keep_going(job, row));
    }
    return sm_end_result(job, &state->csv);
}

sm_status sm_write_labels(sm_sheet *sheet)
{
    table state = {.sheet = sheet, .canonical = sheet->outcome->star && sheet->texts};
    return sm_sheet_phase(
        sheet, (sm_phase){.name = "labels.csv", .lay_out = lay_out, .run = run, .state = &state});
}
