/* The two queues of the cover. Both are shallow trees over a range of numbers, so that a round
 * costs what it changes and no more. Their memory comes from the plan. */
#ifndef SM_ENGINE_STAR_QUEUES_H
#define SM_ENGINE_STAR_QUEUES_H

#include "engine/plan.h"

enum {
    SM_QUEUE_LEVELS = 9 /* enough for 2^32 numbers */
};

typedef struct sm_tree {
    uint64_t *levels[SM_QUEUE_LEVELS]; /* from the leaves up to a root of one word */
    uint64_t words[SM_QUEUE_LEVELS];
    unsigned top;
} sm_tree;

/* A set of numbers that come out in rising order. A bit says that the word below it has any. */
typedef struct sm_set {
    sm_tree tree;
} sm_set;

/* The set starts empty. */
void sm_take_set(sm_plan *plan, sm_set *set, uint64_t count);

static inline void sm_set_add(sm_set *set, uint32_t number)
{
    for (unsigned level = 0; level <= set->tree.top; level++, number /= 64)
        set->tree.levels[level][number / 64] |= (uint64_t)1 << number % 64;
}

/* Removes the lowest number. False if there is none. */
bool sm_set_take(sm_set *set, uint32_t *number);

/* Finds the greatest of `keys`, which the caller fills before the first search and may lower
 * freely between searches. A node is at least every key below it, and is corrected when a search
 * is misled by it. */
typedef struct sm_tournament {
    sm_tree tree;
    uint64_t *keys;
} sm_tournament;

/* The keys start at 0. */
void sm_take_tournament(sm_plan *plan, sm_tournament *tournament, uint64_t count);

uint64_t sm_greatest_key(sm_tournament *tournament);

/* Adds to `winners` the index of every key that equals `key`, which none may exceed. */
void sm_find_winners(sm_tournament *tournament, uint64_t key, sm_set *winners);

#endif
