#include "engine/kmeans/leaders.h"

#include "engine/arithmetic.h"

#include <math.h>

enum {
    MESSAGE_ENTRIES = 256
};

void sm_take_leaders(sm_plan *plan, sm_leaders *leaders, size_t capacity)
{
    *leaders = (sm_leaders){
        .entries = sm_take(plan, "chosen rows", capacity, sizeof(sm_leader)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

void sm_leaders_start(sm_leaders *leaders, size_t wanted)
{
    leaders->count = 0;
    leaders->wanted = wanted;
    leaders->bar = wanted ? -INFINITY : INFINITY;
}

static bool is_weaker(sm_leader a, sm_leader b)
{
    return a.value < b.value || (a.value == b.value && a.row > b.row);
}

static void replace_weakest(sm_leader *heap, size_t count, sm_leader entry)
{
    size_t place = 0;
    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && is_weaker(heap[child + 1], heap[child]);
        if (!is_weaker(heap[child], entry))
            break;
        heap[place] = heap[child];
    }
    heap[place] = entry;
}

static void append(sm_leader *heap, size_t place, sm_leader entry)
{
    for (; place > 0 && is_weaker(entry, heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = entry;
}

void sm_leaders_offer(sm_leaders *leaders, sm_leader entry)
{
    if (entry.value < sm_leaders_bar(leaders) || leaders->wanted == 0)
        return;
    pthread_mutex_lock(&leaders->lock);
    if (leaders->count < leaders->wanted)
        append(leaders->entries, leaders->count++, entry);
    else if (is_weaker(leaders->entries[0], entry))
        replace_weakest(leaders->entries, leaders->count, entry);
    if (leaders->count == leaders->wanted)
        atomic_store_explicit(&leaders->bar, leaders->entries[0].value, memory_order_relaxed);
    pthread_mutex_unlock(&leaders->lock);
}

void sm_leaders_sort(sm_leaders *leaders)
{
    for (size_t left = leaders->count; left > 1; left--) {
        sm_leader weakest = leaders->entries[0];
        replace_weakest(leaders->entries, left - 1, leaders->entries[left - 1]);
        leaders->entries[left - 1] = weakest;
    }
}

/* A message that is not full is the last. */
static void send_entries(sm_job *job, const sm_leaders *leaders, int to)
{
    for (size_t first = 0; first <= leaders->count; first += MESSAGE_ENTRIES) {
        size_t bytes = sm_min(leaders->count - first, MESSAGE_ENTRIES) * sizeof(sm_leader);
        sm_exchange(job, leaders->entries + first, bytes, to, NULL, 0, SM_NO_RANK);
    }
}

static void receive_entries(sm_job *job, sm_leaders *leaders, int from)
{
    sm_leader message[MESSAGE_ENTRIES];
    for (size_t bytes = sizeof message; bytes == sizeof message;) {
        bytes = sm_exchange(job, NULL, 0, SM_NO_RANK, message, sizeof message, from);
        for (size_t index = 0; index < bytes / sizeof *message; index++)
            sm_leaders_offer(leaders, message[index]);
    }
}

/* The entries flow up a binomial tree to rank 0. */
void sm_leaders_agree(sm_job *job, sm_leaders *leaders)
{
    for (int step = 1; step < job->ranks; step *= 2) {
        if (job->rank & step) {
            send_entries(job, leaders, job->rank - step);
            break;
        }
        if (job->rank + step < job->ranks)
            receive_entries(job, leaders, job->rank + step);
    }
    sm_leaders_sort(leaders);
    sm_broadcast(job, &leaders->count, sizeof leaders->count, 0);
    sm_broadcast(job, leaders->entries, leaders->count * sizeof(sm_leader), 0);
}
