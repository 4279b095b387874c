#include "balance/pool.h"

#include <stdalign.h>

enum {
    STACK_BYTES = 128 * 1024 /* the least that AArch64 allows */
};

struct sm_pool_member {
    alignas(64) unsigned char stack[STACK_BYTES];
    pthread_t handle;
    sm_pool *pool;
    unsigned thread;
};

size_t sm_pool_bytes(unsigned threads)
{
    return (threads - 1) * sizeof(struct sm_pool_member);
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

static int start_member(struct sm_pool_member *member)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__) /* these need larger stacks */
    pthread_attr_setstack(&attributes, member->stack, sizeof member->stack);
#endif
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
    for (; pool->threads < threads; pool->threads++) {
        struct sm_pool_member *member = &pool->members[pool->threads - 1];
        member->pool = pool;
        member->thread = pool->threads;
        int code = start_member(member);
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
