/* An exact sum of non-negative doubles, such as the inertia, which is the same in any order. */
#ifndef SM_ENGINE_KMEANS_TOTAL_H
#define SM_ENGINE_KMEANS_TOTAL_H

#include "engine/job.h"

#include <string.h>

/* In bins by exponent. Zeroed, it is 0. */
typedef struct sm_total {
    unsigned __int128 bins[64];
} sm_total;

static inline void sm_total_add(sm_total *total, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    unsigned exponent = bits >> 52 & 0x7ff;
    uint64_t fraction = bits & (((uint64_t)1 << 52) - 1);
    uint64_t significand = exponent ? fraction | (uint64_t)1 << 52 : fraction << 1;
    total->bins[exponent / 32] += (unsigned __int128)significand << exponent % 32;
}

void sm_total_merge(sm_total *total, const sm_total *other);

/* The sum over all ranks. */
double sm_total_value(sm_job *job, const sm_total *total);

#endif
