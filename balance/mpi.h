/* The group of ranks that a launcher such as mpirun or srun started. It belongs to the program:
 * the library never starts MPI. Call everything from the main thread. */
#ifndef SM_BALANCE_MPI_H
#define SM_BALANCE_MPI_H

#include "balance/group.h"

#include <stdbool.h>

typedef struct sm_world {
    sm_group group;
    bool launched;      /* MPI is running, and takes its share of the budget */
    int host_ranks;     /* the ranks on this host, this one included */
    unsigned host_cpus; /* the CPUs that any of them may run on; 0 without a launcher */
    bool crowded;       /* they outnumber those CPUs, so a waiting rank sleeps */
    size_t lead;        /* bytes broadcast since the ranks last met */
    /* Optional: called while waiting once another rank has failed, to tidy up before the end. */
    void (*doomed)(void);
} sm_world;

/* Starts MPI under a launcher, and otherwise gives the group of one. Fails only when a launcher
 * started a build that has no MPI. The structure must stay at its address. */
bool sm_world_start(sm_world *world);

/* Every rank must call this, or else one must abort. */
void sm_world_stop(const sm_world *world);

/* For a rank that has failed: whether it is the one to say why, when others fail too. For the rest
 * it returns only once that one has had time to abort. */
bool sm_world_fails_first(const sm_world *world);

/* Ends all ranks with an exit status. It returns only where MPI is not running. */
void sm_world_abort(const sm_world *world, int status);

#endif
