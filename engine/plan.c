#include "engine/plan.h"

#include "balance/sanitizers.h"
#include "engine/arithmetic.h"

#include <assert.h>

#ifdef SM_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)(address), (void)(bytes))
#endif

/* Sizes saturate here, so that an absurd shape is refused and never wraps. */
#define TOO_LARGE ((size_t)1 << 56)

enum {
    EFFICIENT_STREAM_BYTES = 256 * 1024
};

/* Counts the worst padding, so that a size does not depend on where the phase begins. */
static void *take_aligned(sm_plan *plan, const char *region, size_t bytes, size_t alignment)
{
    const sm_job *job = plan->job;
    size_t start = plan->used;
    size_t taken = sm_round_up(bytes, SM_CACHE_LINE) + alignment - SM_CACHE_LINE;
    plan->used = sm_min(start + taken, TOO_LARGE);
    const sm_observer *observer = &job->settings.observer;
    if (plan->described && observer->region && bytes)
        observer->region(observer->context, plan->described, region, taken);
    if (!plan->real)
        return NULL;
    unsigned char *memory = job->workspace + job->used + start;
    memory += sm_round_up((uintptr_t)memory, alignment) - (uintptr_t)memory;
    assert(memory + bytes <= job->workspace + job->capacity);
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void *sm_take(sm_plan *plan, const char *region, uint64_t count, size_t size)
{
    size_t bytes = size && count > TOO_LARGE / size ? TOO_LARGE : count * size;
    return take_aligned(plan, region, bytes, SM_CACHE_LINE);
}

void sm_take_window(sm_plan *plan, unsigned thread, sm_window *window, size_t capacity)
{
    const sm_io_settings *io = &plan->job->io;
    void *memory =
        take_aligned(plan, "read buffers", sm_window_bytes(io, capacity), sm_window_alignment(io));
    window->capacity = capacity;
    if (memory)
        sm_window_init(window, &plan->channels[thread], capacity, memory);
}

void sm_take_reader(sm_plan *plan, unsigned thread, sm_reader *reader, size_t capacity)
{
    *reader = (sm_reader){0};
    sm_take_window(plan, thread, &reader->window, capacity);
}

void sm_take_writer(sm_plan *plan, unsigned thread, sm_writer *writer, size_t capacity)
{
    *writer = (sm_writer){
        .channel = plan->real ? &plan->channels[thread] : NULL,
        .buffer = sm_take(plan, "write buffers", capacity, 1),
        .capacity = capacity,
    };
}

sm_sorter *sm_take_sorter(sm_plan *plan, unsigned thread, sm_sorter_shape shape, uint64_t records,
                          size_t bytes)
{
    const sm_io_settings *io = &plan->job->io;
    bytes = sm_clamp(bytes, sm_sorter_floor(io, shape), sm_sorter_bytes(io, shape, records));
    void *memory = take_aligned(plan, "sorter", bytes, sm_window_alignment(io));
    return memory ? sm_sorter_init(&plan->channels[thread], shape, memory, bytes) : NULL;
}

size_t sm_stream_bytes(const sm_plan *plan)
{
    size_t blocks = plan->room / 64 / plan->threads / SM_BLOCK_BYTES;
    return sm_clamp(blocks * SM_BLOCK_BYTES, SM_BLOCK_BYTES, EFFICIENT_STREAM_BYTES);
}

typedef struct layout {
    sm_plan plan;
    void *stacks;
} layout;

static layout lay_out(const sm_phase *phase, sm_plan plan)
{
    const sm_job *job = plan.job;
    plan.used = 0;
    void *stacks = sm_take(&plan, "threads", sm_pool_bytes(plan.threads), 1);
    plan.channels = sm_take(&plan, "threads", plan.threads, sizeof *plan.channels);
    for (unsigned thread = 0; thread < plan.threads; thread++)
        *SM_SLOT(plan.channels, thread) = (sm_channel){
            .settings = job->io,
            .error = job->error,
            .queue = sm_take(&plan, "threads", job->io.backend->queue_bytes, 1),
        };
    phase->lay_out(&plan, phase->state);
    return (layout){plan, stacks};
}

static size_t measure(sm_job *job, const sm_phase *phase, unsigned threads, size_t room)
{
    sm_plan plan = {.job = job, .threads = threads, .room = room};
    return lay_out(phase, plan).plan.used + phase->inner_floor;
}

size_t sm_phase_floor(sm_job *job, const sm_phase *phase)
{
    return measure(job, phase, 1, 0);
}

size_t sm_free_bytes(const sm_job *job)
{
    return job->capacity - sm_min(job->used, job->capacity);
}

/* The most threads that fit, and then the most room. */
static sm_plan fit(sm_job *job, const sm_phase *phase)
{
    size_t available = sm_free_bytes(job);
    unsigned threads = (unsigned)sm_clamp(phase->threads, 1, job->settings.threads);
    while (threads > 1 && measure(job, phase, threads, 0) > available)
        threads--;
    size_t fits = 0;
    size_t too_much = 4 * sm_min(job->capacity, TOO_LARGE);
    while (too_much - fits > too_much / 1024 + 64) {
        size_t room = fits + (too_much - fits) / 2;
        if (measure(job, phase, threads, room) <= available)
            fits = room;
        else
            too_much = room;
    }
    return (sm_plan){.job = job, .threads = threads, .room = fits};
}

sm_status sm_refuse(sm_error *error, size_t needed_bytes)
{
    error->needed_bytes = needed_bytes;
    return sm_fail(error, SM_NO_ROOM, "the job needs a workspace of %zu bytes", needed_bytes);
}

sm_status sm_require(sm_job *job, size_t bytes)
{
    size_t floor = job->floor_used + bytes;
    job->usage.floor_bytes = sm_max(job->usage.floor_bytes, floor);
    if (bytes <= sm_free_bytes(job))
        return SM_OK;
    /* An outer phase that left too little for its inner ones is the only way past the floor. */
    return sm_refuse(job->error, floor > job->capacity ? floor : job->used + bytes);
}

static void collect_phase_traffic(sm_job *job, const sm_phase *phase)
{
    unsigned threads = phase->pool.threads;
    for (unsigned thread = 0; thread < threads; thread++) {
        sm_traffic *traffic = &phase->channels[thread].traffic;
        job->pass.bytes += traffic->bytes;
        job->pass.requests += traffic->requests;
        job->pass.io_seconds += traffic->seconds / threads;
        *traffic = (sm_traffic){0};
    }
    job->pass.threads = (unsigned)sm_max(job->pass.threads, threads);
}

void sm_collect_traffic(sm_job *job)
{
    for (const sm_phase *phase = job->phase; phase; phase = phase->outer)
        collect_phase_traffic(job, phase);
}

static sm_status run_on_threads(sm_job *job, sm_phase *phase, const layout *laid)
{
    int code = sm_pool_start(&phase->pool, laid->plan.threads, laid->stacks, phase->calls_back);
    if (code < 0)
        return sm_fail_io(job->error, phase->name, "start threads", code);
    job->usage.threads = (unsigned)sm_max(job->usage.threads, laid->plan.threads);
    phase->channels = laid->plan.channels;
    phase->outer = job->phase;
    job->phase = phase;

    sm_status status = phase->run(job, phase->state);

    for (unsigned thread = 0; thread < laid->plan.threads; thread++)
        sm_channel_close(&phase->channels[thread]);
    collect_phase_traffic(job, phase);
    sm_pool_stop(&phase->pool);
    job->phase = phase->outer;
    return status == SM_OK ? sm_failure(job->error) : status;
}

sm_status sm_phase_run(sm_job *job, sm_phase *phase)
{
    size_t floor = sm_phase_floor(job, phase);
    SM_TRY(sm_require(job, floor));
    sm_plan plan = fit(job, phase);
    size_t bytes = measure(job, phase, plan.threads, plan.room) - phase->inner_floor;
    unsigned char *memory = job->workspace + job->used;
    ASAN_POISON_MEMORY_REGION(memory, bytes);
    plan.real = true;
    layout laid = lay_out(phase, plan);
    assert(laid.plan.used == bytes);

    job->used += bytes;
    job->floor_used += floor - phase->inner_floor;
    sm_status status = run_on_threads(job, phase, &laid);
    job->floor_used -= floor - phase->inner_floor;
    job->used -= bytes;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return status;
}

static size_t describe(sm_job *job, const sm_phase *phase)
{
    sm_plan plan = fit(job, phase);
    plan.described = phase->name;
    job->usage.threads = (unsigned)sm_max(job->usage.threads, plan.threads);
    return lay_out(phase, plan).plan.used;
}

void sm_phase_describe(sm_job *job, const sm_phase *phase, const sm_phase *inner, size_t count)
{
    size_t bytes = describe(job, phase);
    job->used += bytes;
    for (size_t index = 0; index < count; index++)
        describe(job, &inner[index]);
    job->used -= bytes;
}

sm_status sm_phase_run_or_describe(sm_job *job, sm_phase *phase)
{
    if (!job->settings.dry_run)
        return sm_phase_run(job, phase);
    SM_TRY(sm_require(job, sm_phase_floor(job, phase)));
    sm_phase_describe(job, phase, NULL, 0);
    return SM_OK;
}

sm_status sm_reserve(sm_job *job, const char *region, uint64_t count, size_t size, void **memory)
{
    assert(!job->phase);
    sm_plan plan = {.job = job, .described = job->settings.dry_run ? "whole job" : NULL};
    sm_take(&plan, region, count, size);
    SM_TRY(sm_require(job, plan.used));
    *memory = job->workspace + job->used;
    job->used += plan.used;
    job->floor_used += plan.used;
    return SM_OK;
}

sm_status sm_keep(sm_job *job, const char *region, uint64_t count, size_t size, void **memory)
{
    SM_TRY(sm_reserve(job, region, count, size, memory));
    job->kept += count * size;
    if (job->kept > job->touchable)
        return sm_refuse(job->error, job->floor_used);
    memset(*memory, 0, count * size);
    return SM_OK;
}

unsigned sm_threads(const sm_job *job)
{
    return job->phase->pool.threads;
}

sm_channel *sm_thread_channel(const sm_job *job, unsigned thread)
{
    return &job->phase->channels[thread];
}

typedef struct parallel_call {
    sm_task *task;
    void *state;
} parallel_call;

static void run_task(void *context, unsigned thread)
{
    const parallel_call *call = context;
    (void)call->task(call->state, thread);
}

sm_status sm_parallel(sm_job *job, sm_task *task, void *state)
{
    sm_pool_run(&job->phase->pool, run_task, &(parallel_call){task, state});
    return sm_failure(job->error);
}
