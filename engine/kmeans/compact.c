#include "engine/kmeans/compact.h"

enum {
    LEAST_VALUES = 256 * 1024, /* fewer stay in a core's cache anyway */
    LEAST_ITERATIONS = 5
};

/* Among several ranks, a row could no longer move to another. */
static bool would_pay(const sm_model *model)
{
    const sm_source *source = &model->source;
    const sm_rows *rows = &source->data->rows;
    sm_volume *scratch = source->job->settings.scratch;
    uint64_t values = rows->count * rows->columns;
    return !source->job->settings.dry_run && source->job->ranks == 1 && !sm_sparse(source) &&
           !sm_is_transformed(source) && sm_dtype_bytes(rows->dtype) >= 4 &&
           !rows->parts->values.file->backend->address && values >= LEAST_VALUES &&
           model->options.max_iterations >= LEAST_ITERATIONS && !model->options.sample && scratch &&
           scratch->free_bytes && scratch->free_bytes(scratch) / 2 > values;
}

void sm_compact_init(sm_compact *compact, sm_model *model)
{
    const sm_rows *rows = &model->source.data->rows;
    *compact = (sm_compact){
        .model = model,
        .wanted = would_pay(model),
        .rows = {.count = rows->count,
                 .columns = rows->columns,
                 .parts = &compact->part,
                 .part_count = 1},
        .part.rows = rows->count,
    };
}

void sm_take_compact(sm_plan *plan, sm_compact *compact, size_t batch_rows)
{
    compact->batch_bytes = compact->wanted ? batch_rows * compact->rows.columns : 0;
    compact->bytes = sm_take(plan, "write buffers", plan->threads, compact->batch_bytes);
}

sm_status sm_compact_begin(sm_compact *compact)
{
    return compact->wanted ? sm_scratch_file(compact->model->source.job, &compact->part.values.file)
                           : SM_OK;
}

static bool fits(const sm_compact *compact, const sm_ranges *ranges)
{
    double most = ranges->negative ? INT8_MAX : UINT8_MAX;
    for (uint32_t column = 0; compact->wanted && column < compact->rows.columns; column++)
        if (ranges->finest[column] < 1 || ranges->largest[column] > most)
            return false;
    return compact->wanted;
}

sm_status sm_compact_points(const sm_compact *compact, unsigned thread, const sm_points *points,
                            const sm_ranges *ranges)
{
    if (!fits(compact, ranges))
        return SM_OK;
    const sm_job *job = compact->model->source.job;
    unsigned char *bytes = compact->bytes + thread * compact->batch_bytes;
    size_t columns = points->columns;
    for (size_t point = 0; point < points->batch.count; point++)
        job->kernel->to_bytes(sm_point(points, point).values, points->wide, columns,
                              bytes + point * columns);
    return sm_channel_write(sm_thread_channel(job, thread), compact->part.values,
                            points->batch.first * columns, bytes, points->batch.count * columns);
}

sm_status sm_compact_end(sm_compact *compact, const sm_ranges *ranges)
{
    compact->rows.dtype = ranges->negative ? SM_INT8 : SM_UINT8;
    return fits(compact, ranges) ? SM_OK : sm_compact_close(compact);
}

sm_status sm_adopt_compact(sm_compact *compact, const sm_phase *phases, size_t phase_count)
{
    sm_source *source = &compact->model->source;
    if (!compact->wanted)
        return SM_OK;
    source->compact = &compact->rows;
    bool room = sm_largest_floor(compact->model, phases, phase_count) <= sm_free_bytes(source->job);
    return room ? SM_OK : sm_compact_close(compact);
}

sm_status sm_compact_close(sm_compact *compact)
{
    sm_source *source = &compact->model->source;
    bool open = compact->wanted;
    compact->wanted = false;
    source->compact = NULL;
    return open ? sm_close_file(source->job, compact->part.values.file) : SM_OK;
}
