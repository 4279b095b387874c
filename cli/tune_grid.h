/* The settings that a sweep tries: every combination of the values listed for each axis. */
#ifndef SM_CLI_TUNE_GRID_H
#define SM_CLI_TUNE_GRID_H

#include "cli/tune_trial.h"

enum {
    MOST_VALUES = 16
};

typedef struct grid {
    uint64_t values[AXES][MOST_VALUES];
    size_t counts[AXES];
    size_t size;
    bool online; /* the job is online k-means */
} grid;

/* The lists, in the order of the axes. */
extern const option_group list_options;

/* Checks the job that follows "--", and says in `bench` what it is. An option that the job itself
 * has is held fixed. */
sm_status lay_out_grid(grid *grid, bench *bench, const call *call);

setting nth_setting(const grid *grid, size_t index);

#endif
