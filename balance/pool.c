#include "balance/pool.h"

#include "balance/sanitizers.h"

#include <link.h>
#include <stdalign.h>

enum {
    STACK_BYTES = 128 * 1024 /* the least that AArch64 allows */
};

struct sm_pool_member {
    alignas(64) pthread_t handle;
    sm_pool *pool;
    unsigned thread;
};

/* The spins last tens of microseconds, about what waking a thread takes. Sanitizers make each far
 * slower, and need stacks of their own choosing. */
#ifdef SM_SANITIZED
#define SPINS 300
#define OWN_STACKS false
#else
#define SPINS 100000
#define OWN_STACKS true
#endif

static int add_thread_locals(struct dl_phdr_info *module, size_t size, void *bytes)
{
    (void)size;
    for (size_t index = 0; index < module->dlpi_phnum; index++)
        if (module->dlpi_phdr[index].p_type == PT_TLS)
            *(size_t *)bytes += module->dlpi_phdr[index].p_memsz;
    return 0;
}

/* The C library puts the program's thread-local variables on each stack. */
static size_t stack_bytes(void)
{
    size_t locals = 0;
    if (OWN_STACKS)
        dl_iterate_phdr(add_thread_locals, &locals);
    return STACK_BYTES + locals / 4096 * 4096;
}

size_t sm_pool_bytes(unsigned threads)
{
    return threads > 1 ? (threads - 1) * (sizeof(struct sm_pool_member) + stack_bytes()) : 0;
}

static void count_up(sm_pool *pool, unsigned *counter)
{
    pthread_mutex_lock(&pool->lock);
    __atomic_add_fetch(counter, 1, __ATOMIC_RELEASE);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

static void await(sm_pool *pool, const unsigned *counter, unsigned value)
{
    for (unsigned spin = 0; spin < SPINS; spin++)
        if (__atomic_load_n(counter, __ATOMIC_ACQUIRE) == value)
            return;
    pthread_mutex_lock(&pool->lock);
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) != value)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

static void *serve(void *argument)
{
    const struct sm_pool_member *member = argument;
    sm_pool *pool = member->pool;
    for (unsigned round = 1;; round++) {
        await(pool, &pool->round, round);
        if (!pool->task)
            return NULL;
        pool->task(pool->context, member->thread);
        if (__atomic_sub_fetch(&pool->busy, 1, __ATOMIC_ACQ_REL) == 0)
            count_up(pool, &pool->finished);
    }
}

static int start_member(struct sm_pool_member *member, void *stack, size_t bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (OWN_STACKS && stack)
        pthread_attr_setstack(&attributes, stack, bytes);
    int code = pthread_create(&member->handle, &attributes, serve, member);
    pthread_attr_destroy(&attributes);
    return -code;
}

int sm_pool_start(sm_pool *pool, unsigned threads, void *memory, bool system_stacks)
{
    *pool = (sm_pool){
        .threads = 1,
        .members = memory,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    size_t bytes = threads > 1 ? stack_bytes() : 0;
    for (; pool->threads < threads; pool->threads++) {
        struct sm_pool_member *member = &pool->members[pool->threads - 1];
        member->pool = pool;
        member->thread = pool->threads;
        char *stack = (char *)(pool->members + threads - 1) + (pool->threads - 1) * bytes;
        int code = start_member(member, system_stacks ? NULL : stack, bytes);
        if (code < 0) {
            sm_pool_stop(pool);
            return code;
        }
    }
    return 0;
}

void sm_pool_run(sm_pool *pool, sm_pool_task *task, void *context)
{
    pool->task = task;
    pool->context = context;
    pool->busy = pool->threads - 1;
    count_up(pool, &pool->round);
    task(context, 0);
    if (pool->threads > 1)
        await(pool, &pool->finished, pool->round);
}

void sm_pool_stop(sm_pool *pool)
{
    pool->task = NULL;
    count_up(pool, &pool->round);
    for (; pool->threads > 1; pool->threads--)
        pthread_join(pool->members[pool->threads - 2].handle, NULL);
}
