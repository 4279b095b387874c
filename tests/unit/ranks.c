#include "tests/unit/ranks.h"

#include <check.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Collective calls have their own mail, as in MPI, so a call out of turn waits forever. */
enum {
    EXCHANGE,
    BROADCAST,
    REDUCE /* plus the reduction */
};

typedef struct letter {
    int to; /* SM_NO_RANK once it is received */
    unsigned purpose;
    const void *data;
    size_t bytes;
} letter;

typedef struct world {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int running;
    int waiting; /* since the last change */
    unsigned changes;
    letter letters[MOST_RANKS];
    void (*task)(const sm_group *group, void *context);
    void *context;
} world;

static void announce_change(world *all)
{
    all->waiting = 0;
    all->changes++;
    pthread_cond_broadcast(&all->changed);
}

static size_t swap_letters(const sm_group *group, letter out, void *in, size_t capacity, int from)
{
    world *all = group->context;
    size_t received = 0;
    pthread_mutex_lock(&all->lock);
    letter *own = &all->letters[group->rank];
    *own = out;
    announce_change(all);
    while (own->to != SM_NO_RANK || from != SM_NO_RANK) {
        letter *theirs = from == SM_NO_RANK ? NULL : &all->letters[from];
        if (!theirs || theirs->to != group->rank || theirs->purpose != out.purpose) {
            if (++all->waiting == all->running)
                ck_abort_msg("the ranks wait for each other; rank %d sends to %d, awaits %d",
                             group->rank, own->to, from);
            for (unsigned seen = all->changes; all->changes == seen;)
                pthread_cond_wait(&all->changed, &all->lock);
            continue;
        }
        received = theirs->bytes;
        if (out.purpose == EXCHANGE ? received > capacity : received != capacity)
            ck_abort_msg("rank %d sent %zu bytes for a buffer of %zu", from, received, capacity);
        if (received)
            memcpy(in, theirs->data, received);
        theirs->to = SM_NO_RANK;
        from = SM_NO_RANK;
        announce_change(all);
    }
    pthread_mutex_unlock(&all->lock);
    return received;
}

static size_t exchange(const sm_group *group, const void *out, size_t out_bytes, int to, void *in,
                       size_t in_capacity, int from)
{
    return swap_letters(group, (letter){to, EXCHANGE, out, out_bytes}, in, in_capacity, from);
}

static void broadcast(const sm_group *group, void *data, size_t bytes, int root)
{
    if (group->rank != root)
        swap_letters(group, (letter){SM_NO_RANK, BROADCAST, NULL, 0}, data, bytes, root);
    for (int rank = 0; group->rank == root && rank < group->size; rank++)
        if (rank != root)
            swap_letters(group, (letter){rank, BROADCAST, data, bytes}, NULL, 0, SM_NO_RANK);
}

static int64_t combine(int64_t a, int64_t b, sm_reduction reduction)
{
    if (reduction == SM_SUM)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    return (a < b) == (reduction == SM_MIN) ? a : b;
}

static void reduce(const sm_group *group, int64_t *values, size_t count, sm_reduction reduction)
{
    size_t bytes = count * sizeof *values;
    int64_t *theirs = calloc(count + 1, sizeof *theirs);
    if (group->rank != 0)
        swap_letters(group, (letter){0, REDUCE + reduction, values, bytes}, NULL, 0, SM_NO_RANK);
    for (int rank = 1; group->rank == 0 && rank < group->size; rank++) {
        swap_letters(group, (letter){SM_NO_RANK, REDUCE + reduction, NULL, 0}, theirs, bytes, rank);
        for (size_t index = 0; index < count; index++)
            values[index] = combine(values[index], theirs[index], reduction);
    }
    free(theirs);
    broadcast(group, values, bytes, 0);
}

static void *run_rank(void *argument)
{
    const sm_group *group = argument;
    world *all = group->context;
    all->task(group, all->context);
    pthread_mutex_lock(&all->lock);
    all->running--;
    announce_change(all);
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

void run_on_ranks(int size, void (*task)(const sm_group *group, void *context), void *context)
{
    ck_assert_int_le(size, MOST_RANKS);
    world all = {.lock = PTHREAD_MUTEX_INITIALIZER,
                 .changed = PTHREAD_COND_INITIALIZER,
                 .running = size,
                 .task = task,
                 .context = context};
    sm_group groups[MOST_RANKS];
    pthread_t threads[MOST_RANKS];
    for (int rank = 0; rank < size; rank++) {
        groups[rank] = (sm_group){.rank = rank,
                                  .size = size,
                                  .reduce = reduce,
                                  .broadcast = broadcast,
                                  .exchange = exchange,
                                  .context = &all};
        all.letters[rank].to = SM_NO_RANK;
    }
    for (int rank = 0; rank < size; rank++)
        ck_assert_int_eq(pthread_create(&threads[rank], NULL, run_rank, &groups[rank]), 0);
    for (int rank = 0; rank < size; rank++)
        pthread_join(threads[rank], NULL);
}
