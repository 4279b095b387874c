/* Nothing is known of a caller's similarity, so it is asked about every pair. */
#include "engine/star/metrics.h"

typedef struct asker_thread {
    _Alignas(SM_CACHE_LINE) sm_edge_sink sink;
} asker_thread;

typedef struct asker {
    sm_star_job *star;
    uint64_t stride;
    uint64_t count; /* of the rows to compare */
    double cutoff;
    _Atomic uint64_t next; /* among this rank's rows */
    asker_thread *threads;
} asker;

static void lay_out(sm_plan *plan, void *state)
{
    asker *asker = state;
    asker->threads = sm_take(plan, "threads", plan->threads, sizeof *asker->threads);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        sm_take_edge_sink(plan, thread, &SM_SLOT(asker->threads, thread)->sink,
                          &asker->star->edges);
}

static sm_status ask(void *state, unsigned thread)
{
    asker *asker = state;
    sm_job *job = asker->star->job;
    const sm_star_options *options = asker->star->options;
    sm_edge_sink *sink = &asker->threads[thread].sink;
    for (uint64_t place = 0; (place = asker->next++) < sm_owned(job, asker->count);) {
        uint64_t a = (place * (unsigned)job->ranks + (unsigned)job->rank) * asker->stride;
        uint64_t asked = 0;
        for (uint64_t b = a + asker->stride; b < asker->star->rows; b += asker->stride, asked++) {
            double similarity = options->similarity(options->context, a, b);
            if (similarity >= asker->cutoff)
                sm_add_edge(sink, (uint32_t)a, (uint32_t)b, similarity);
        }
        SM_TRY(sm_progress(job, thread, asked));
    }
    return sm_flush_edges(sink);
}

static sm_status run(sm_job *job, void *state)
{
    return sm_parallel(job, ask, state);
}

sm_status sm_search_callback(sm_star_job *star, uint64_t stride, double cutoff)
{
    uint64_t count = (star->rows + stride - 1) / stride;
    asker asker = {.star = star, .stride = stride, .count = count, .cutoff = cutoff};
    sm_phase phase = {.name = "similarities",
                      .lay_out = lay_out,
                      .run = run,
                      .state = &asker,
                      .threads = SM_ALL_THREADS,
                      .calls_back = true};
    return sm_star_step(star, phase, sm_owned(star->job, count * (count - 1) / 2));
}
