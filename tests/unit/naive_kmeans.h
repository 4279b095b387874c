/* K-means as the manual defines it, in memory and with no shortcuts. */
#ifndef SM_TESTS_NAIVE_KMEANS_H
#define SM_TESTS_NAIVE_KMEANS_H

#include "engine/starmeans.h"

typedef struct naive_kmeans {
    size_t rows;
    size_t columns;
    const double *values;
    const double *weights; /* optional */
    bool sparse;
    sm_kmeans_options options;

    double *centers; /* the start, and then the result; this and the next two are the caller's */
    int32_t *labels;
    double *distances;
    sm_kmeans_result result;
    bool too_few_distinct;
} naive_kmeans;

/* Online runs as one task. */
void run_naive_kmeans(naive_kmeans *run);

#endif
