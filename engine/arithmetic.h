/* Arithmetic that gives the same bits on every machine. */
#ifndef SM_ENGINE_ARITHMETIC_H
#define SM_ENGINE_ARITHMETIC_H

#include "io/sizes.h"

/* A bijection that spreads every bit over the word (the finalizer of SplitMix64). */
static inline uint64_t sm_mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Element `index` of the random sequence `stream`, so that any thread can draw for any row.
 * An element also serves as the stream of a further sequence. */
static inline uint64_t sm_random(uint64_t stream, uint64_t index)
{
    return sm_mix(stream + (index + 1) * 0x9e3779b97f4a7c15U);
}

/* Uniform in (0, 1). */
static inline double sm_unit_interval(uint64_t bits)
{
    return ((double)(int64_t)(bits >> 12) + 0.5) * 0x1p-52;
}

/* The natural logarithm of a positive finite number, within 2 ulp. libm's differs by CPU. */
double sm_log(double x);

/* A sum, and what rounding has left out of it. */
typedef struct sm_twofold {
    double sum;
    double lost;
} sm_twofold;

/* Knuth's two-sum gives the rounding error exactly. */
static inline void sm_twofold_add(sm_twofold *total, double value)
{
    double sum = total->sum + value;
    double added = sum - total->sum;
    total->lost += (total->sum - (sum - added)) + (value - added);
    total->sum = sum;
}

#endif
