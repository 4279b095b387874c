/* Moves rows into the workspace, for --io memory. */
#include "engine/import/store.h"

typedef struct loading {
    const sm_rows *rows;
    sm_file *files; /* in memory, for each extent */
    sm_window window;
} loading;

static void lay_out_loading(sm_plan *plan, void *state)
{
    sm_take_window(plan, 0, &((loading *)state)->window, sm_stream_bytes(plan));
}

static sm_status load(sm_job *job, void *state)
{
    loading *work = state;
    for (size_t index = 0; index < sm_extent_count(work->rows); index++) {
        sm_extent extent = sm_extent_of(work->rows, index);
        if (extent.array.file)
            SM_TRY(sm_window_copy(&work->window, extent.array, 0, work->files[index].context,
                                  extent.bytes));
        SM_TRY(sm_progress(job, 0, 0));
    }
    return SM_OK;
}

static size_t loaded_bytes(sm_extent extent)
{
    return extent.array.file ? sm_round_up(extent.bytes, SM_CACHE_LINE) : 0;
}

static sm_status reserve_files(sm_job *job, loading *work)
{
    size_t count = sm_extent_count(work->rows);
    uint64_t bytes = 0;
    for (size_t index = 0; index < count; index++)
        bytes += loaded_bytes(sm_extent_of(work->rows, index));
    void *memory = NULL;
    SM_TRY(sm_keep(job, "inputs", count, sizeof *work->files, &memory));
    work->files = memory;
    SM_TRY(sm_reserve(job, "rows", bytes, 1, &memory));
    for (size_t index = 0; index < count; index++) {
        sm_extent extent = sm_extent_of(work->rows, index);
        if (extent.array.file)
            work->files[index] = sm_memory_file(extent.array.file->name, memory, extent.bytes);
        memory = (char *)memory + loaded_bytes(extent);
    }
    return SM_OK;
}

sm_status sm_load_rows(sm_job *job, sm_rows *rows)
{
    loading work = {.rows = rows};
    void *memory = NULL;
    SM_TRY(sm_keep(job, "inputs", rows->part_count, sizeof(sm_part), &memory));
    SM_TRY(reserve_files(job, &work));
    if (job->settings.dry_run)
        return SM_OK;
    SM_TRY(sm_phase_run(job, &(sm_phase){.name = "load", lay_out_loading, load, &work}));
    SM_TRY(sm_release_rows(job, rows));
    if (sm_is_sparse(rows)) {
        rows->starts = (sm_array){&work.files[0], 0};
        rows->indices = (sm_array){&work.files[1], 0};
        rows->values = (sm_array){&work.files[2], 0};
        return SM_OK;
    }
    sm_part *parts = memory;
    for (size_t index = 0; index < rows->part_count; index++) {
        parts[index] = rows->parts[index];
        parts[index].values = (sm_array){parts[index].values.file ? &work.files[index] : NULL, 0};
    }
    rows->parts = parts;
    return SM_OK;
}
