/* Two tables whose columns match by position must not name them differently. */
#include "engine/import/import.h"
#include "engine/output/gather.h"
#include "io/format/cell.h"
#include "io/format/number.h"

typedef struct side {
    const sm_data *data;
    sm_gather names;
    uint64_t next;
} side;

static void lay_out(sm_plan *plan, void *state)
{
    side *sides = state;
    for (size_t index = 0; index < 2; index++) {
        const sm_data *data = sides[index].data;
        sm_take_gather(plan, &sides[index].names, sm_string_items(&data->names, data->rows.columns),
                       data->rows.columns, sm_stream_bytes(plan));
    }
}

/* A column that had no heading goes by its number, which says nothing of its meaning. */
static sm_status next_heading(side *side, sm_cell *heading)
{
    sm_item item;
    uint64_t number = 0;
    SM_TRY(sm_gather_next(&side->names, &item));
    bool numbered = sm_parse_unsigned(item.elements, item.length, &number);
    *heading = (sm_cell){item.elements, numbered ? 0 : item.length};
    return SM_OK;
}

static sm_status compare(sm_job *job, void *state)
{
    side *sides = state;
    uint32_t columns = sides[0].data->rows.columns;
    for (size_t index = 0; index < 2; index++)
        sm_gather_start(&sides[index].names, columns, sm_counting, &sides[index].next);
    for (uint32_t column = 0; column < columns; column++) {
        sm_cell own;
        sm_cell other;
        SM_TRY(next_heading(&sides[0], &own));
        SM_TRY(next_heading(&sides[1], &other));
        if (own.length && other.length && !sm_cell_is_like(own, other.text, other.length))
            return sm_fail(job->error, SM_BAD_INPUT,
                           "%s: column %u is '%.*s', but the input has '%.*s' there; give it the "
                           "columns that are used, in their order",
                           sides[1].data->name, column, SM_SHOWN(other), SM_SHOWN(own));
    }
    return SM_OK;
}

sm_status sm_check_headings(sm_job *job, const sm_data *input, const sm_data *other)
{
    if (input->kind != SM_TABLE || !input->names.starts.file || !other->names.starts.file ||
        input->rows.columns != other->rows.columns)
        return SM_OK;
    side sides[] = {{.data = input}, {.data = other}};
    return sm_phase_run(job, &(sm_phase){.name = "headings", lay_out, compare, sides});
}
