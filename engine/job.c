#include "engine/job.h"

#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"
#include "engine/plan.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    DEFAULT_REQUEST_BYTES = 1024 * 1024
};

sm_status sm_job_open(sm_job **job, const sm_settings *settings, void *workspace, size_t bytes,
                      sm_error *error)
{
    *job = NULL;
    *error = (sm_error){.status = SM_OK};
    const sm_kernel *kernel = sm_kernel_find(settings->kernel);
    if (!kernel)
        return sm_fail(error, SM_WRONG_CALL, "this CPU has no kernel named '%s'; try 'portable'",
                       settings->kernel);
    if (settings->request_bytes % SM_BLOCK_BYTES)
        return sm_fail(error, SM_WRONG_CALL, "the readahead must be a multiple of 4K");
    if (!workspace && bytes)
        return sm_fail(error, SM_WRONG_CALL, "the workspace is NULL");
    size_t skipped = sm_round_up((uintptr_t)workspace, SM_CACHE_LINE) - (uintptr_t)workspace;
    size_t own_bytes = sm_round_up(sizeof **job, SM_CACHE_LINE);
    if (bytes < skipped + own_bytes)
        return sm_refuse(error, SM_CACHE_LINE + own_bytes);

    sm_job *opened = (sm_job *)((unsigned char *)workspace + skipped);
    const sm_group *group = settings->group ? settings->group : &sm_solo_group;
    *opened = (sm_job){
        .settings = *settings,
        .io.backend = settings->backend ? settings->backend : &sm_memory_backend,
        .io.request_bytes =
            settings->request_bytes ? settings->request_bytes : DEFAULT_REQUEST_BYTES,
        .error = error,
        .kernel = kernel,
        .usage = {.kernel = kernel->name, .threads = 1},
        .rank = group->rank,
        .ranks = group->size,
        .workspace = workspace,
        .capacity = bytes,
        .touchable = bytes,
        .used = skipped + own_bytes,
        .floor_used = SM_CACHE_LINE + own_bytes,
    };
    opened->settings.group = group;
    opened->settings.threads = (unsigned)sm_clamp(settings->threads, 1, SM_MOST_THREADS);
    opened->saving.opened = opened->saving.ended = sm_seconds();
    *job = opened;
    return SM_OK;
}

sm_usage sm_job_usage(const sm_job *job)
{
    return job->usage;
}

sm_status sm_job_close(sm_job *job)
{
    if (!job)
        return SM_OK;
    for (size_t slot = 0; slot < SM_JOB_FILES; slot++)
        if (job->file_volumes[slot])
            (void)sm_close_file(job, &job->files[slot]);
    return sm_failure(job->error);
}

static sm_status take_file(sm_job *job, sm_volume *volume, const char *name, bool existing,
                           const sm_file **file)
{
    const char *shown = name ? name : SM_SCRATCH_NAME;
    if (!volume)
        return sm_fail(job->error, SM_WRONG_CALL, "%s: the job has no volume for it", shown);
    size_t slot = 0;
    while (slot < SM_JOB_FILES && job->file_volumes[slot])
        slot++;
    if (slot == SM_JOB_FILES)
        return sm_fail(job->error, SM_WRONG_CALL, "%s: the job has too many files open", shown);
    job->files[slot] = (sm_file){.name = shown};
    int code = (existing ? volume->open : volume->create)(volume, name, &job->files[slot]);
    if (code < 0) /* a window may still point to the slot, for the file that it had before */
        job->files[slot] = sm_memory_file(shown, NULL, 0);
    if (existing && code == -ENOENT)
        return SM_OK;
    if (code < 0)
        return sm_fail_io(job->error, shown, existing ? "open" : "create", code);
    job->file_volumes[slot] = volume;
    *file = &job->files[slot];
    return SM_OK;
}

sm_status sm_volume_file(sm_job *job, sm_volume *volume, const char *name, const sm_file **file)
{
    return take_file(job, volume, name, false, file);
}

sm_status sm_existing_file(sm_job *job, sm_volume *volume, const char *name, const sm_file **file)
{
    *file = NULL;
    return take_file(job, volume, name, true, file);
}

sm_status sm_scratch_file(sm_job *job, const sm_file **file)
{
    return sm_volume_file(job, job->settings.scratch, NULL, file);
}

sm_status sm_result_file(sm_job *job, const char *name, const sm_file **file)
{
    return sm_volume_file(job, job->settings.results, name, file);
}

sm_status sm_close_file(sm_job *job, const sm_file *file)
{
    size_t slot = (size_t)(file - job->files);
    assert(slot < SM_JOB_FILES && job->file_volumes[slot]);
    sm_volume *volume = job->file_volumes[slot];
    job->file_volumes[slot] = NULL;
    int code = volume->close ? volume->close(volume, &job->files[slot]) : 0;
    return code < 0 ? sm_fail_io(job->error, file->name, "finish writing", code) : SM_OK;
}

void sm_note(const sm_job *job, const char *format, ...)
{
    const sm_observer *observer = &job->settings.observer;
    if (!observer->note || job->rank != 0)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    observer->note(observer->context, text);
}

void sm_pass_begin(sm_job *job, const char *name, unsigned number, uint64_t total)
{
    sm_collect_traffic(job);
    job->pass = (sm_pass){.name = name, .number = number, .rank = job->rank, .threads = 1};
    job->pass_start = sm_seconds();
    job->pass_rows = 0;
    job->pass_total = total;
}

void sm_pass_end(sm_job *job)
{
    sm_collect_traffic(job);
    sm_pass pass = job->pass;
    pass.rows = job->pass_rows;
    double busy = sm_seconds() - job->pass_start - pass.io_seconds - pass.communication_seconds;
    pass.compute_seconds = busy > 0 ? busy : 0;
    if (job->rank != 0) {
        sm_exchange(job, &pass, sizeof pass, 0, NULL, 0, SM_NO_RANK);
        return;
    }
    const sm_observer *observer = &job->settings.observer;
    for (int rank = 0; rank < job->ranks; rank++) {
        if (rank != 0)
            sm_exchange(job, NULL, 0, SM_NO_RANK, &pass, sizeof pass, rank);
        pass.name = job->pass.name;
        if (observer->pass)
            observer->pass(observer->context, &pass);
    }
}

sm_status sm_cancel(sm_job *job)
{
    return sm_fail(job->error, SM_CANCELLED, "the job was cancelled");
}

sm_status sm_progress(sm_job *job, unsigned thread, uint64_t rows)
{
    const sm_observer *observer = &job->settings.observer;
    uint64_t done = atomic_fetch_add(&job->pass_rows, rows) + rows;
    if (job->pass_total) /* some totals are estimates */
        done = sm_min(done, job->pass_total);
    if (thread == 0 && observer->progress &&
        !observer->progress(observer->context, job->pass.name, job->pass.number, done,
                            job->pass_total)) {
        if (!job->saving.behind)
            return sm_cancel(job);
        job->saving.cancelled = true;
    }
    return sm_failure(job->error);
}

static void count_message(sm_job *job, size_t bytes, double start)
{
    if (job->ranks == 1)
        return;
    job->pass.messages++;
    job->pass.message_bytes += bytes;
    job->pass.communication_seconds += sm_seconds() - start;
}

void sm_reduce(sm_job *job, int64_t *values, size_t count, sm_reduction reduction)
{
    double start = sm_seconds();
    job->settings.group->reduce(job->settings.group, values, count, reduction);
    count_message(job, count * sizeof *values, start);
}

uint64_t sm_agree(sm_job *job, uint64_t value, sm_reduction reduction)
{
    int64_t agreed = (int64_t)value;
    sm_reduce(job, &agreed, 1, reduction);
    return (uint64_t)agreed;
}

/* Doubles that are not negative order as their bits do. */
void sm_reduce_magnitudes(sm_job *job, double *values, size_t count, sm_reduction min_or_max)
{
    sm_reduce(job, (void *)values, count, min_or_max);
}

void sm_broadcast(sm_job *job, void *data, size_t bytes, int root)
{
    double start = sm_seconds();
    job->settings.group->broadcast(job->settings.group, data, bytes, root);
    count_message(job, bytes, start);
}

size_t sm_exchange(sm_job *job, const void *out, size_t out_bytes, int to, void *in,
                   size_t in_capacity, int from)
{
    const sm_group *group = job->settings.group;
    double start = sm_seconds();
    size_t received = group->exchange(group, out, out_bytes, to, in, in_capacity, from);
    count_message(job, out_bytes + received, start);
    return received;
}
