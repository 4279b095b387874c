#include "balance/pool.h"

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

/* Sanitizers need stacks of their own choosing. */
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
#define OWN_STACKS false
#else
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

static void *serve(void *argument)
{
    const struct sm_pool_member *member = argument;
    sm_pool *pool = member->pool;
    pthread_mutex_lock(&pool->lock);
    for (unsigned served = 0;; served++) {
        while (pool->round == served && !pool->stopping)
            pthread_cond_wait(&pool->changed, &pool->lock);
        if (pool->stopping)
            break;
        pthread_mutex_unlock(&pool->lock);
        pool->task(pool->context, member->thread);
        pthread_mutex_lock(&pool->lock);
        if (--pool->busy == 0)
            pthread_cond_broadcast(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static int start_member(struct sm_pool_member *member, void *stack, size_t bytes)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (OWN_STACKS)
        pthread_attr_setstack(&attributes, stack, bytes);
    int code = pthread_create(&member->handle, &attributes, serve, member);
    pthread_attr_destroy(&attributes);
    return -code;
}

int sm_pool_start(sm_pool *pool, unsigned threads, void *memory)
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
        char *stacks = (char *)(pool->members + threads - 1);
        int code = start_member(member, stacks + (pool->threads - 1) * bytes, bytes);
        if (code < 0) {
            sm_pool_stop(pool);
            return code;
        }
    }
    return 0;
}

void sm_pool_run(sm_pool *pool, sm_pool_task *task, void *context)
{
    pthread_mutex_lock(&pool->lock);
    pool->task = task;
    pool->context = context;
    pool->busy = pool->threads - 1;
    pool->round++;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);

    task(context, 0);

    pthread_mutex_lock(&pool->lock);
    while (pool->busy)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void sm_pool_stop(sm_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (; pool->threads > 1; pool->threads--)
        pthread_join(pool->members[pool->threads - 2].handle, NULL);
}
