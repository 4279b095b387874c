/* clusters.csv: a line for each membership of the extended star. */
#include "engine/output/sheet.h"

typedef struct table {
    sm_sheet *sheet;
    sm_reader memberships;
    sm_member_reader members; /* runs ahead, to look the ids up */
    sm_gather ids;
    sm_writer csv;
} table;

static void lay_out(sm_plan *plan, void *context)
{
    table *state = context;
    const sm_data *data = state->sheet->data;
    sm_take_reader(plan, 0, &state->memberships, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &state->csv, sm_stream_bytes(plan));
    if (!state->sheet->ids)
        return;
    sm_take_reader(plan, 0, &state->members.reader, sm_stream_bytes(plan));
    sm_take_gather(plan, &state->ids, sm_string_items(&data->ids, data->rows.count),
                   state->sheet->outcome->membership_count, plan->room);
}

static sm_status run(sm_job *job, void *context)
{
    table *state = context;
    const sm_sheet *sheet = state->sheet;
    uint64_t count = sheet->outcome->membership_count;
    sm_writer *csv = &state->csv;
    SM_TRY(sm_start_result(job, csv, "clusters.csv"));
    sm_csv_literal(csv, "cluster,row,is_star,similarity,");
    if (sheet->ids) {
        sm_csv_literal(csv, "id,");
        SM_TRY(sm_members_start(&state->members, sheet));
        sm_gather_start(&state->ids, count, sm_member_rows, &state->members);
    }
    sm_end_line(csv);
    sm_reader_start(&state->memberships, sheet->outcome->memberships, sizeof(sm_membership), 0,
                    count);
    for (uint64_t line = 0; line < count; line++) {
        const void *record = NULL;
        SM_TRY(sm_reader_next(&state->memberships, &record));
        const sm_membership *membership = record;
        sm_csv_integer(csv, membership->cluster, ',');
        sm_csv_integer(csv, membership->row, ',');
        sm_write(csv, membership->is_star ? "1," : "0,", 2);
        sm_csv_real(csv, membership->similarity, ',');
        if (sheet->ids)
            SM_TRY(sm_write_gathered(csv, &state->ids));
        sm_end_line(csv);
        SM_TRY(sm_keep_going(job, line));
    }
    return sm_end_result(job, csv);
}

sm_status sm_write_clusters(sm_sheet *sheet)
{
    table state = {.sheet = sheet};
    return sm_sheet_phase(
        sheet, (sm_phase){.name = "clusters.csv", .lay_out = lay_out, .run = run, .state = &state});
}
