/* The arena and the memory plan. A job is a few phases. One function lays out a phase's memory:
 * it runs several times without memory, to find the threads and the room that fit, and then once
 * for real. Only that function can take memory, so a running phase is sealed. Phases nest. */
#ifndef SM_ENGINE_PLAN_H
#define SM_ENGINE_PLAN_H

#include "balance/pool.h"
#include "engine/job.h"
#include "io/sorter.h"
#include "io/stream.h"

enum {
    SM_CACHE_LINE = 64
};

typedef struct sm_plan {
    sm_job *job;
    unsigned threads;
    /* A hint for sizing what is elastic, from 0 (the floor) to four times the workspace. The plan
     * settles on the largest that fits, so a layout must never shrink as it grows. */
    size_t room;
    size_t used;
    bool real;
    const char *described; /* the phase, while a dry run describes it */
    sm_channel *channels;
} sm_plan;

typedef struct sm_phase {
    const char *name;
    void (*lay_out)(sm_plan *plan, void *state);
    sm_status (*run)(sm_job *job, void *state);
    void *state;
    unsigned threads;   /* at most, within the job's own limit; 0: one */
    size_t inner_floor; /* bytes left free for the phases that `run` runs */
    bool calls_back;    /* its threads run the caller's code, whose stack has no known bound */

    struct sm_phase *outer; /* this and the rest are set while the phase runs */
    sm_channel *channels;
    sm_pool pool;
} sm_phase;

#define SM_ALL_THREADS (~0U)

/* Uncleared memory on a cache line, or NULL while the plan only measures. */
void *sm_take(sm_plan *plan, const char *region, uint64_t count, size_t size);

/* An element of a taken array, or a stand-in for it while the plan only measures. */
#define SM_SLOT(array, index) ((array) ? &(array)[index] : &(__typeof__(*(array))){0})

/* Each of these serves one thread, and must stay at its address until the phase ends. */
void sm_take_window(sm_plan *plan, unsigned thread, sm_window *window, size_t capacity);
void sm_take_reader(sm_plan *plan, unsigned thread, sm_reader *reader, size_t capacity);
void sm_take_writer(sm_plan *plan, unsigned thread, sm_writer *writer, size_t capacity);

/* Takes `bytes`, but at least the sorter's floor and no more than `records` can use. */
sm_sorter *sm_take_sorter(sm_plan *plan, unsigned thread, sm_sorter_shape shape, uint64_t records,
                          size_t bytes);

/* A buffer size for streams that grows with the room, from one block to what is efficient. */
size_t sm_stream_bytes(const sm_plan *plan);

/* The least memory that a phase can run in, its inner floor included. */
size_t sm_phase_floor(sm_job *job, const sm_phase *phase);

size_t sm_free_bytes(const sm_job *job);

/* Refuses the job unless `bytes` more are free. Call it with the largest floor of all the phases
 * to come, before the first, so that the workspace which it names will do for all. */
sm_status sm_require(sm_job *job, size_t bytes);
sm_status sm_refuse(sm_error *error, size_t needed_bytes);

/* Lays the phase out, starts its threads and runs it. Whether or not it fails, its reads have
 * ended and its memory is free afterwards. */
sm_status sm_phase_run(sm_job *job, sm_phase *phase);

/* For a dry run: reports the regions that the phase would have, and then those of the `count`
 * phases that it would run. */
void sm_phase_describe(sm_job *job, const sm_phase *phase, const sm_phase *inner, size_t count);

/* Runs a phase that has no inner ones, or in a dry run requires its floor and describes it. */
sm_status sm_phase_run_or_describe(sm_job *job, sm_phase *phase);

/* Cleared memory that lasts as long as the job. Only between phases. */
sm_status sm_keep(sm_job *job, const char *region, uint64_t count, size_t size, void **memory);

/* The same uncleared, and so untouched: for a dry run, or to count what a library allocates. */
sm_status sm_reserve(sm_job *job, const char *region, uint64_t count, size_t size, void **memory);

/* The running phase's threads, and the channel of each. */
unsigned sm_threads(const sm_job *job);
sm_channel *sm_thread_channel(const sm_job *job, unsigned thread);

/* Runs a task on each of those threads. The one that fails must have recorded why. */
typedef sm_status sm_task(void *state, unsigned thread);
sm_status sm_parallel(sm_job *job, sm_task *task, void *state);

/* Moves the counts of the running phases' channels into the current pass. */
void sm_collect_traffic(sm_job *job);

#endif
