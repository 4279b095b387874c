/* Which rows are in which clusters, in the order that an algorithm gives and in the other. */
#include "engine/output/sheet.h"

sm_status sm_members_start(sm_member_reader *members, const sm_sheet *sheet)
{
    const sm_outcome *outcome = sheet->outcome;
    sm_reader *reader = &members->reader;
    members->sheet = sheet;
    members->listed = sheet->members.file != NULL;
    members->next_row = 0;
    if (members->listed)
        sm_reader_start(reader, sheet->members, sizeof(sm_member), 0, sheet->member_count);
    else if (outcome->star)
        sm_reader_start(reader, outcome->memberships, sizeof(sm_membership), 0,
                        outcome->membership_count);
    else
        sm_reader_start(reader, outcome->labels, sizeof(int32_t), 0, sheet->data->rows.count);
    return sm_members_advance(members);
}

sm_status sm_members_advance(sm_member_reader *members)
{
    bool star = members->sheet->outcome->star;
    const void *record = NULL;
    do {
        SM_TRY(sm_reader_next(&members->reader, &record));
        members->row = members->next_row++;
    } while (record && !members->listed && !star && *(const int32_t *)record < 0);

    if (!record) {
        members->row = members->cluster = SM_NO_ROW;
    } else if (members->listed) {
        const sm_member *member = record;
        members->row = star ? member->order : member->other;
        members->cluster = star ? member->other : member->order;
    } else if (star) {
        const sm_membership *membership = record;
        members->row = membership->row;
        members->cluster = membership->cluster;
    } else {
        members->cluster = *(const uint32_t *)record;
    }
    return SM_OK;
}

sm_status sm_member_rows(void *context, uint64_t *key)
{
    sm_member_reader *members = context;
    *key = members->row;
    return sm_members_advance(members);
}

typedef struct listing {
    sm_sheet *sheet;
    sm_member_reader members;
    sm_sorter *sorter;
    sm_writer list;
} listing;

static void lay_out(sm_plan *plan, void *context)
{
    listing *state = context;
    const sm_outcome *outcome = state->sheet->outcome;
    uint64_t count = outcome->star ? outcome->membership_count : state->sheet->data->rows.count;
    sm_take_reader(plan, 0, &state->members.reader, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &state->list, sm_stream_bytes(plan));
    state->sorter =
        sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(sm_member), 1}, count, plan->room);
}

static sm_status sort_members(sm_job *job, listing *state)
{
    sm_sheet *sheet = state->sheet;
    sm_member_reader *members = &state->members;
    SM_TRY(sm_members_start(members, sheet));
    while (members->row != SM_NO_ROW) {
        sm_member member = sheet->outcome->star ? (sm_member){members->row, members->cluster}
                                                : (sm_member){members->cluster, members->row};
        SM_TRY(sm_sorter_add(state->sorter, &member, 1));
        SM_TRY(sm_keep_going(job, sheet->member_count++));
        SM_TRY(sm_members_advance(members));
    }
    SM_TRY(sm_scratch_file(job, &sheet->members.file));
    sm_writer_start(&state->list, sheet->members);
    for (size_t done = 0, count = 0; done < sheet->member_count; done += count) {
        const void *sorted = NULL;
        SM_TRY(sm_sorter_take(state->sorter, &sorted, &count));
        sm_write(&state->list, sorted, count * sizeof(sm_member));
    }
    return sm_writer_flush(&state->list);
}

static sm_status run(sm_job *job, void *context)
{
    listing *state = context;
    const sm_file *runs = NULL;
    const sm_file *merged_runs = NULL;
    SM_TRY(sm_scratch_file(job, &runs));
    SM_TRY(sm_scratch_file(job, &merged_runs));
    sm_sorter_start(state->sorter, runs, merged_runs);
    SM_TRY(sort_members(job, state));
    sm_sorter_start(state->sorter, NULL, NULL);
    SM_TRY(sm_close_file(job, runs));
    return sm_close_file(job, merged_runs);
}

sm_status sm_list_members(sm_sheet *sheet)
{
    listing state = {.sheet = sheet};
    return sm_sheet_phase(
        sheet, (sm_phase){.name = "members", .lay_out = lay_out, .run = run, .state = &state});
}
