#include "engine/kmeans/compact.h"

enum {
    LEAST_VALUES = 256 * 1024, /* fewer stay in a core's cache anyway */
    LEAST_ITERATIONS = 5
};

static size_t batch_bytes(const sm_compact *compact)
{
    return compact->sweep.most_rows * compact->rows.columns;
}

static void lay_out(sm_plan *plan, void *state)
{
    sm_compact *compact = state;
    sm_take_sweep(plan, &compact->sweep, compact->source, 0);
    compact->bytes = sm_take(plan, "write buffers", plan->threads, batch_bytes(compact));
}

static sm_status visit(void *state, unsigned thread, const sm_points *points)
{
    const sm_compact *compact = state;
    const sm_job *job = compact->source->job;
    unsigned char *bytes = compact->bytes + thread * batch_bytes(compact);
    size_t columns = points->columns;
    for (size_t point = 0; point < points->batch.count; point++)
        job->kernel->to_bytes(sm_point(points, point).values, points->wide, columns,
                              bytes + point * columns);
    return sm_channel_write(sm_thread_channel(job, thread), compact->part.values,
                            points->batch.first * columns, bytes, points->batch.count * columns);
}

static sm_status run(sm_job *job, void *state)
{
    sm_compact *compact = state;
    SM_TRY(sm_scratch_file(job, &compact->part.values.file));
    sm_begin_sweep_pass(compact->source, "compacting", 0);
    SM_TRY(sm_run_sweep(&compact->sweep, visit, compact));
    sm_pass_end(job);
    compact->source->compact = &compact->rows;
    return SM_OK;
}

/* Among several ranks, a row could no longer move to another. */
static bool would_pay(const sm_model *model)
{
    const sm_source *source = &model->source;
    const sm_rows *rows = &source->data->rows;
    sm_volume *scratch = source->job->settings.scratch;
    uint64_t values = rows->count * rows->columns;
    return source->job->ranks == 1 && !sm_sparse(source) && !sm_is_transformed(source) &&
           sm_dtype_bytes(rows->dtype) >= 4 && !rows->parts->values.file->backend->address &&
           values >= LEAST_VALUES && model->options.max_iterations >= LEAST_ITERATIONS &&
           !model->options.sample && scratch && scratch->free_bytes &&
           scratch->free_bytes(scratch) / 2 > values;
}

static bool fits_bytes(const sm_survey *survey)
{
    const sm_extent *extent = &survey->model->extent;
    double most = survey->negative ? INT8_MAX : UINT8_MAX;
    for (uint32_t column = 0; column < sm_columns(&survey->model->source); column++)
        if (extent->finest[column] < 1 || extent->largest[column] > most)
            return false;
    return true;
}

sm_status sm_compact_rows(sm_compact *compact, const sm_survey *survey, const sm_phase *phases,
                          size_t phase_count)
{
    sm_model *model = survey->model;
    sm_source *source = &model->source;
    if (!would_pay(model) || !fits_bytes(survey))
        return SM_OK;
    *compact = (sm_compact){
        .source = source,
        .rows = {.count = source->data->rows.count,
                 .columns = sm_columns(source),
                 .dtype = survey->negative ? SM_INT8 : SM_UINT8,
                 .parts = &compact->part,
                 .part_count = 1},
        .part.rows = source->data->rows.count,
    };
    sm_phase phase = {.name = "compacting",
                      .lay_out = lay_out,
                      .run = run,
                      .state = compact,
                      .threads = sm_useful_threads(source, 1)};
    size_t floor = sm_phase_floor(source->job, &phase);
    source->compact = &compact->rows;
    floor = sm_max(floor, sm_largest_floor(model, phases, phase_count));
    source->compact = NULL;
    return floor <= sm_free_bytes(source->job) ? sm_phase_run(source->job, &phase) : SM_OK;
}

sm_status sm_compact_close(sm_job *job, const sm_compact *compact)
{
    return compact->part.values.file ? sm_close_file(job, compact->part.values.file) : SM_OK;
}
