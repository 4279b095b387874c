/* The ranks that share a job. Every rank makes the same calls in the same order, from the thread
 * that runs the job. No call fails: a rank that cannot go on must end the whole group. */
#ifndef SM_BALANCE_GROUP_H
#define SM_BALANCE_GROUP_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Integers only, since a floating-point reduction depends on the order of the ranks. */
typedef enum sm_reduction {
    SM_SUM,
    SM_MIN,
    SM_MAX
} sm_reduction;

enum {
    SM_NO_RANK = -1
};

typedef struct sm_group sm_group;
struct sm_group {
    int rank;
    int size;
    /* Leaves the element-wise result on every rank. */
    void (*reduce)(const sm_group *group, int64_t *values, size_t count, sm_reduction reduction);
    void (*broadcast)(const sm_group *group, void *data, size_t bytes, int root);
    /* Sends and receives at once, between the ranks named alone; either may be SM_NO_RANK.
     * Returns the bytes received. */
    size_t (*exchange)(const sm_group *group, const void *out, size_t out_bytes, int to, void *in,
                       size_t in_capacity, int from);
    void *context;
};

/* One process. */
extern const sm_group sm_solo_group;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
