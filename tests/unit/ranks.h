/* A group whose ranks are threads of the test's process. */
#ifndef SM_TESTS_RANKS_H
#define SM_TESTS_RANKS_H

#include "balance/group.h"

enum {
    MOST_RANKS = 16
};

/* Runs `task` on `size` ranks at once, and waits for all. As MPI may, the group buffers nothing:
 * a send ends only once it is received. The test fails if the ranks' calls do not match, or if
 * they wait for each other forever. */
void run_on_ranks(int size, void (*task)(const sm_group *group, void *context), void *context);

#endif
