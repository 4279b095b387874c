/* A team of threads that run one task together. The caller supplies their memory. */
#ifndef SM_BALANCE_POOL_H
#define SM_BALANCE_POOL_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef void sm_pool_task(void *context, unsigned thread);

typedef struct sm_pool {
    unsigned threads; /* the caller is thread 0 */
    struct sm_pool_member *members;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    sm_pool_task *task; /* NULL ends the threads */
    void *context;
    unsigned round;
    unsigned busy;
    unsigned finished; /* rounds */
} sm_pool;

/* Stacks included. A task may use 64 KiB of stack. */
size_t sm_pool_bytes(unsigned threads);

/* Returns 0 or a negative errno. With one thread it creates none. A task that may need
 * more stack, or a guard against its overflow, gets `system_stacks` in place of those in `memory`.
 */
int sm_pool_start(sm_pool *pool, unsigned threads, void *memory, bool system_stacks);

/* Runs the task once on every thread, and waits for all of them. */
void sm_pool_run(sm_pool *pool, sm_pool_task *task, void *context);

void sm_pool_stop(sm_pool *pool);

#endif
