#include "engine/kmeans/total.h"

#include <float.h>
#include <math.h>

void sm_total_merge(sm_total *total, const sm_total *other)
{
    for (size_t bin = 0; bin < 64; bin++)
        total->bins[bin] += other->bins[bin];
}

/* A bin's 32-bit pieces line up with those of the bins above it. */
double sm_total_value(sm_job *job, const sm_total *total)
{
    int64_t digits[64 + 4] = {0};
    for (int bin = 0; bin < 64; bin++)
        for (int piece = 0; piece < 4; piece++)
            digits[bin + piece] += (uint32_t)(total->bins[bin] >> 32 * piece);
    sm_reduce(job, digits, 64 + 4, SM_SUM);
    double value = 0;
    for (int digit = 0; digit < 64 + 3; digit++) {
        digits[digit + 1] += digits[digit] >> 32;
        value += ldexp((double)(digits[digit] & UINT32_MAX),
                       32 * digit + DBL_MIN_EXP - DBL_MANT_DIG - 1);
    }
    return value;
}
