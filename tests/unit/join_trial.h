/* Runs the join in the many ways that must give the same pairs. */
#ifndef SM_TESTS_JOIN_TRIAL_H
#define SM_TESTS_JOIN_TRIAL_H

#include "tests/unit/join_reference.h"
#include "tests/unit/ranks.h"

/* One join. A workspace of 0 stands for the floor. */
typedef struct trial {
    const sm_data *data;
    sm_metric metric;
    double threshold;
    size_t workspace;
    unsigned threads;
    const char *kernel;
    int ranks;
    sm_search_position position; /* at the start */
    uint64_t stop;               /* after so many shares; 0: at the end */
    sm_search_position reached;
    const struct trial *before;   /* whose candidates rank 0 starts with */
    graph candidates[MOST_RANKS]; /* counted in bytes */
    graph shares[MOST_RANKS];
} trial;

size_t join_floor(const trial *join);

/* The edges of all ranks, sorted. The caller frees them. */
graph run_join(trial *join);

void assert_finds(trial *join, graph expected);

/* At the floor, in a small and in a large workspace, on ranks, and after a break. */
void assert_always_finds(trial join, graph expected, uint64_t *seed);

#endif
