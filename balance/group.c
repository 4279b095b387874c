/* The group of one, where every rank already has what all agree on. */
#include "balance/group.h"

#include <string.h>

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void reduce(const sm_group *group, int64_t *values, size_t count, sm_reduction reduction)
{
    (void)group, (void)values, (void)count, (void)reduction;
}

static void broadcast(const sm_group *group, void *data, size_t bytes, int root)
{
    (void)group, (void)data, (void)bytes, (void)root;
}

static size_t exchange(const sm_group *group, const void *out, size_t out_bytes, int to, void *in,
                       size_t in_capacity, int from)
{
    (void)group, (void)in_capacity;
    if (to == SM_NO_RANK || from == SM_NO_RANK)
        return 0;
    memcpy(in, out, out_bytes);
    return out_bytes;
}

const sm_group sm_solo_group = {
    .size = 1,
    .reduce = reduce,
    .broadcast = broadcast,
    .exchange = exchange,
};
