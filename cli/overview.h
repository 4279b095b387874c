/* The largest clusters of a result, from its overview.csv. */
#ifndef SM_CLI_OVERVIEW_H
#define SM_CLI_OVERVIEW_H

#include "cli/saved.h"

typedef struct ranked_cluster {
    uint64_t number;
    uint64_t size;
    saved_line line;
} ranked_cluster;

/* The caller supplies `largest`, with room for `capacity` clusters. */
typedef struct overview {
    ranked_cluster *largest; /* in falling order */
    size_t capacity;
    void (*see_size)(void *context, uint64_t size); /* optional: each cluster's, in order */
    void *context;

    size_t kept;
    uint64_t clusters;
    uint64_t smallest;
    saved_line header;
} overview;

sm_status read_overview(overview *overview, const char *folder, sm_error *error);

/* Prints the range of the sizes, and a line for each of the largest. */
sm_status print_overview(const char *folder, sm_error *error);

#endif
