#include "engine/import/inputs.h"

#include "engine/arithmetic.h"

void sm_take_walk(sm_plan *plan, sm_walk *walk, sm_importer *importer)
{
    *walk = (sm_walk){.importer = importer};
    sm_take_reader(plan, 0, &walk->list, SM_BLOCK_BYTES);
    /* The longest line needs room for its ending too. */
    sm_take_source(plan, &walk->source, sm_min(plan->room / 8, SM_LONGEST_LINE + 2));
}

sm_status sm_walk_progress(sm_walk *walk)
{
    return sm_report_source(walk->importer->job, 0, &walk->source, &walk->reported_bytes);
}

/* Ends the inputs before `next`, which then begins at row `rows`. */
static void reach_input(sm_walk *walk, size_t next, uint64_t rows)
{
    const sm_inputs *inputs = walk->importer->inputs;
    for (; walk->input < next; walk->input++) {
        sm_input *input = &inputs->inputs[walk->input];
        input->rows = rows - input->first_row;
        if (walk->input + 1 < inputs->count)
            input[1].first_row = rows;
    }
}

static sm_status next_path(sm_walk *walk, uint64_t rows, const char **path)
{
    sm_inputs *inputs = walk->importer->inputs;
    if (!inputs->list.file) {
        reach_input(walk, walk->opened, rows);
        *path = walk->within = inputs->inputs[walk->opened].path;
        return SM_OK;
    }
    if (walk->opened == 0)
        sm_reader_start(&walk->list, inputs->list, 1, 0, inputs->list_bytes);
    sm_listed listed;
    SM_TRY(sm_next_listed(inputs, &walk->list, &listed));
    reach_input(walk, listed.argument, rows);
    *path = inputs->path;
    walk->within = inputs->path + listed.within;
    return SM_OK;
}

sm_status sm_walk_next(sm_walk *walk, uint64_t rows, bool *more)
{
    sm_importer *importer = walk->importer;
    if (walk->opened > 0) {
        SM_TRY(sm_walk_progress(walk));
        sm_source_close(&walk->source);
        sm_close_input(importer->inputs);
    }
    *more = walk->opened < importer->file_count;
    if (!*more) {
        reach_input(walk, importer->inputs->count, rows);
        return SM_OK;
    }
    const char *path = NULL;
    SM_TRY(next_path(walk, rows, &path));
    walk->opened++;
    walk->reported_bytes = 0;
    sm_format format = SM_UNKNOWN_FORMAT;
    SM_TRY(sm_begin_input(importer, path, &walk->source, &format));
    return format == importer->format ? SM_OK : sm_fail_mixed(importer, walk->source.name, format);
}
