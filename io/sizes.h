/* Arithmetic on sizes and counts. */
#ifndef SM_IO_SIZES_H
#define SM_IO_SIZES_H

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

#endif
