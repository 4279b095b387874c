/* The few entries with the highest values, and on a tie the lowest rows, of all that any thread or
 * rank offers. The order of the offers makes no difference. */
#ifndef SM_ENGINE_KMEANS_LEADERS_H
#define SM_ENGINE_KMEANS_LEADERS_H

#include "engine/plan.h"

#include <stdatomic.h>

typedef struct sm_leader {
    double value;
    uint64_t row;
    int64_t tag; /* the caller's */
} sm_leader;

typedef struct sm_leaders {
    sm_leader *entries; /* a heap with the weakest on top, until they are sorted */
    size_t count;
    size_t wanted;
    _Atomic double bar; /* a lower value cannot get in */
    pthread_mutex_t lock;
} sm_leaders;

void sm_take_leaders(sm_plan *plan, sm_leaders *leaders, size_t capacity);
void sm_leaders_start(sm_leaders *leaders, size_t wanted);
void sm_leaders_offer(sm_leaders *leaders, sm_leader entry);

static inline double sm_leaders_bar(const sm_leaders *leaders)
{
    return atomic_load_explicit(&leaders->bar, memory_order_relaxed);
}

/* Puts this rank's entries in order, the strongest first. */
void sm_leaders_sort(sm_leaders *leaders);

/* Gives every rank the leaders of all ranks, in order. */
void sm_leaders_agree(sm_job *job, sm_leaders *leaders);

#endif
