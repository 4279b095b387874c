/* The budget caps the resident memory of the whole process. A reserve covers the process itself,
 * and the rest is the job's workspace, which costs nothing until it is touched. */
#ifndef SM_CLI_BUDGET_H
#define SM_CLI_BUDGET_H

#include "balance/mpi.h"
#include "io/error.h"

typedef struct budget {
    uint64_t bytes;
    uint64_t least; /* what the process needs just to start */
    size_t reserve;
    size_t workspace; /* the same on all ranks; 0 if the budget is too small for any */
} budget;

/* Divides `bytes`, or with 0 the default budget. All ranks call it together. */
budget divide_budget(uint64_t bytes, const sm_world *world);

/* A value for --memory, in whole mebibytes, that leaves a workspace of this size. */
uint64_t mebibytes_for(const budget *budget, size_t workspace);

typedef struct workspace {
    void *memory;
    size_t bytes;
} workspace;

sm_status map_workspace(workspace *workspace, size_t bytes, bool huge_pages, sm_error *error);
void unmap_workspace(workspace *workspace);

#endif
