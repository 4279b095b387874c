/* Arithmetic that gives the same bits on every machine. */
#ifndef SM_ENGINE_ARITHMETIC_H
#define SM_ENGINE_ARITHMETIC_H

#include <stdint.h>

static inline uint64_t sm_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t sm_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `least` wins if the limits cross. */
static inline uint64_t sm_clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return sm_max(least, sm_min(value, most));
}

static inline uint64_t sm_round_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit * unit;
}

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

#endif
