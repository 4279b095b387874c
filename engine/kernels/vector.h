/* Vectors of LANES words, on which the kernels' shared source is written. A kernel's file defines
 * LANES and TARGET, includes this, defines the operations declared below, and includes table.h. */
#ifndef SM_ENGINE_KERNELS_VECTOR_H
#define SM_ENGINE_KERNELS_VECTOR_H

#include "engine/kernels/board.h"

#include <math.h>
#include <string.h>

#define ENTRY static TARGET
/* Always inlined, so that constant arguments specialize the caller's loops. */
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED _Pragma("GCC unroll 16")

enum {
    WIDE_LANES = LANES / 2
};

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef double doubles __attribute__((vector_size(4 * LANES)));
typedef int64_t longs __attribute__((vector_size(4 * LANES)));
typedef uint16_t bits16 __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits32 __attribute__((vector_size(4 * LANES)));
typedef uint64_t bits64 __attribute__((vector_size(4 * LANES)));

/* The first `count` <= LANES words, and zeros. Touches no memory past them. */
INLINE ints load_some(const void *from, uint32_t count);
/* a * b + c, fused or not. */
INLINE floats multiply_add(floats a, floats b, floats c);
/* These give b if a is NaN, and either if b is. */
INLINE floats lesser(floats a, floats b);
INLINE floats greater(floats a, floats b);
INLINE floats square_root(floats a);
/* A bit for each lane in which a <= b. */
INLINE uint32_t at_most(floats a, floats b);
/* The low half's floats as doubles, and two vectors of doubles as one of floats. */
INLINE doubles widen(floats a);
INLINE doubles load_widened(const float *from);
INLINE floats narrow(doubles low, doubles high);
/* The upper half of the lanes added to the lower, until one is left. */
INLINE double folded(doubles a);
/* LANES float16 values. */
INLINE floats load_halves(const uint16_t *from);
/* As load_some, with an unsigned byte to a lane. */
INLINE ints load_bytes(const unsigned char *from, uint32_t count);
/* Stores the low byte of each lane. */
INLINE void store_bytes(unsigned char *to, ints words);
/* For each lane, the word in the lane that its index names, modulo LANES. */
INLINE ints permute(ints words, ints indices);
/* Stores the lanes whose bits are set, one after another, and returns their count. It may write a
 * whole vector. */
INLINE uint32_t store_chosen(uint32_t *to, ints words, uint32_t bits);
/* Adds to each lane the products of its four row bytes, which count from ROW_ZERO, with the four
 * signed bytes of the probe's. One of the two may use all levels if the other reaches no more than
 * ROW_LEVELS either way. */
INLINE ints dot_bytes(ints sums, ints rows, ints probe);
/* Adds the high half of each product of a and b, up to the largest 16-bit number. */
INLINE bits16 add_high_product(bits16 sums, bits16 a, bits16 b);
/* A bit for each 16-bit lane in which a >= b. */
INLINE uint32_t at_least(bits16 a, bits16 b);

INLINE ints load(const void *from)
{
    ints words;
    memcpy(&words, from, sizeof words);
    return words;
}

INLINE void store(void *to, ints words)
{
    memcpy(to, &words, sizeof words);
}

/* load_some, for instruction sets without masked loads. */
INLINE ints load_by_words(const void *from, uint32_t count)
{
    if (count == LANES)
        return load(from);
    ints words = {0};
    UNROLLED
    for (uint32_t lane = 0; lane < LANES - 1; lane++) {
        int32_t word = 0;
        if (lane < count)
            memcpy(&word, (const char *)from + lane * sizeof word, sizeof word);
        words[lane] = word;
    }
    return words;
}

/* load_bytes, likewise. */
INLINE ints load_by_bytes(const unsigned char *from, uint32_t count)
{
    ints words = {0};
    UNROLLED
    for (uint32_t lane = 0; lane < LANES; lane++)
        words[lane] = lane < count ? from[lane] : 0;
    return words;
}

/* store_chosen, for instruction sets that cannot compress a vector. */
INLINE uint32_t store_by_words(uint32_t *to, ints words, uint32_t bits)
{
    uint32_t count = 0;
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        to[count] = (uint32_t)words[lane];
        count += bits >> lane & 1;
    }
    return count;
}

INLINE ints lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(numbers);
}

/* Subtracting zero, unlike adding it, keeps every value, so it costs nothing. */
INLINE floats all(float value)
{
    return value - (floats){0};
}

INLINE ints choose(ints mask, ints where_set, ints elsewhere)
{
    return (mask & where_set) | (~mask & elsewhere);
}

/* Words from a table, which is 0 from `count` on. */
INLINE ints look_up(const int32_t *table, uint32_t count, ints indices)
{
    ints found = {0};
    if (count > LANES * LANES / 2) {
        UNROLLED
        for (int lane = 0; lane < LANES; lane++)
            found[lane] = table[indices[lane]];
        return found;
    }
    for (int32_t first = 0; first < (int32_t)count; first += LANES)
        found = choose((indices & -LANES) == first, permute(load(table + first), indices), found);
    return found;
}

/* How many of the `width` columns from `first` on exist. */
INLINE uint32_t present(uint32_t columns, uint32_t first, uint32_t width)
{
    uint32_t left = columns > first ? columns - first : 0;
    return left < width ? left : width;
}

INLINE ints load_up_to(const void *from, uint32_t count)
{
    return __builtin_constant_p(count) && count == LANES ? load(from) : load_some(from, count);
}

/* `count` <= WIDE_LANES values from column `first` on, and zeros. */
INLINE doubles load_doubles(const void *row, bool wide, size_t first, uint32_t count)
{
    if (wide)
        return (doubles)load_up_to((const double *)row + first, 2 * count);
    if (__builtin_constant_p(count) && count == WIDE_LANES)
        return load_widened((const float *)row + first);
    return widen((floats)load_some((const float *)row + first, count));
}

INLINE void store_doubles(double *to, doubles values, uint32_t count)
{
    if (count == WIDE_LANES) {
        store(to, (ints)values);
        return;
    }
    UNROLLED
    for (uint32_t lane = 0; lane < WIDE_LANES - 1; lane++)
        if (lane < count)
            to[lane] = values[lane];
}

#define FOUR_LANES(pick, n, lane)                                                                  \
    pick(n, lane), pick(n, (lane) + 1), pick(n, (lane) + 2), pick(n, (lane) + 3)
#if LANES == 16
#define EACH_LANE(pick, n)                                                                         \
    FOUR_LANES(pick, n, 0), FOUR_LANES(pick, n, 4), FOUR_LANES(pick, n, 8), FOUR_LANES(pick, n, 12)
#elif LANES == 8
#define EACH_LANE(pick, n) FOUR_LANES(pick, n, 0), FOUR_LANES(pick, n, 4)
#else
#define EACH_LANE(pick, n) FOUR_LANES(pick, n, 0)
#endif

/* Each lane takes the one that `pick` names, among those of a and then b. */
#ifdef __clang__
#define SHUFFLE(a, b, pick, n) __builtin_shufflevector(a, b, EACH_LANE(pick, n))
#else
#define SHUFFLE(a, b, pick, n) __builtin_shuffle(a, b, (ints){EACH_LANE(pick, n)})
#endif

#define ZIPPED(n, lane) ((n) + (lane) / 2 + (lane) % 2 * LANES)
#define UNZIPPED(n, lane) ((n) + 2 * (lane))
#define SWAPPED(n, lane) ((lane) ^ (n) % LANES)

/* Interleaves half of a's lanes, from lane n on, with the same of b's. */
#define ZIP(a, b, n) SHUFFLE(a, b, ZIPPED, n)
/* Every other lane of a and then b, from lane n on. */
#define UNZIP(a, b, n) SHUFFLE(a, b, UNZIPPED, n)
/* Swaps neighboring runs of n lanes. */
#define SWAP(a, n) SHUFFLE(a, a, SWAPPED, n)

INLINE void transpose(ints lines[LANES])
{
    UNROLLED
    for (int round = 1; round < LANES; round *= 2) {
        ints zipped[LANES];
        UNROLLED
        for (int line = 0; line < LANES / 2; line++) {
            zipped[2 * line] = ZIP(lines[line], lines[line + LANES / 2], 0);
            zipped[2 * line + 1] = ZIP(lines[line], lines[line + LANES / 2], LANES / 2);
        }
        UNROLLED
        for (int line = 0; line < LANES; line++)
            lines[line] = zipped[line];
    }
}

/* Lane r gets the sum, or the largest, of the values in vector r. */
INLINE floats fold_each(floats lines[LANES], bool largest)
{
    UNROLLED
    for (int left = LANES / 2; left > 0; left /= 2) {
        UNROLLED
        for (int line = 0; line < left; line++) {
            floats low = ZIP(lines[line], lines[line + left], 0);
            floats high = ZIP(lines[line], lines[line + left], LANES / 2);
            lines[line] = largest ? greater(low, high) : low + high;
        }
    }
    return lines[0];
}

INLINE floats sums_of(floats lines[LANES])
{
    return fold_each(lines, false);
}

INLINE float sum_of(floats a)
{
    UNROLLED
    for (int round = 1; round < LANES; round *= 2)
        a = ZIP(a, a, 0) + ZIP(a, a, LANES / 2);
    return a[0];
}

INLINE float largest_of(floats a)
{
    UNROLLED
    for (int round = 1; round < LANES; round *= 2)
        a = greater(ZIP(a, a, 0), ZIP(a, a, LANES / 2));
    return a[0];
}

#endif
