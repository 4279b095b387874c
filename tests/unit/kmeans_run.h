/* Runs k-means through the library in any of the ways that must not change its result. */
#ifndef SM_TESTS_KMEANS_RUN_H
#define SM_TESTS_KMEANS_RUN_H

#include "tests/unit/support.h"

typedef struct way {
    size_t spare_bytes; /* of workspace, above the job's floor */
    unsigned threads;
    int ranks;
    const char *kernel;
    size_t request_bytes;
    bool slow_rank; /* holds rank 0 up, so that rows move to the others */
} way;

extern const way plain_way;
way random_way(uint64_t *state);

/* Holds rank 0's result until it is closed. */
typedef struct kmeans_run {
    rig rig;
    sm_status status;
    sm_kmeans_result result;
    const double *centers; /* this and the rest only after success */
    const int32_t *labels;
    const double *distances;
    uint64_t least_rows;      /* that rank 0 scanned in any iteration */
    uint64_t iteration_bytes; /* that it read in the last */
} kmeans_run;

void run_kmeans(kmeans_run *run, const sm_data *data, sm_kmeans_options options, way way);
void run_assign(kmeans_run *run, const sm_data *data, sm_assign_options options, way way);
void close_run(kmeans_run *run);

void assert_same_result(const kmeans_run *a, const kmeans_run *b, const char *name);

#endif
