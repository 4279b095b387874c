/* The kernel for any CPU, in plain C on the compiler's generic vectors. */
#define LANES 4
#define TARGET
#include "engine/kernels/vector.h"

/* Rows have 7 bits, since a pair of products must fit in 16. */
enum {
    ROW_ZERO = 64,
    ROW_LEVELS = 63,
    BLOCK_VECTORS = 2,
    BLOCK_PROBES = 4
};

typedef int16_t shorts __attribute__((vector_size(4 * LANES)));

INLINE ints load_some(const void *from, uint32_t count)
{
    return load_by_words(from, count);
}

INLINE ints permute(ints words, ints indices)
{
    indices &= 3;
    return (ints){words[indices[0]], words[indices[1]], words[indices[2]], words[indices[3]]};
}

INLINE uint32_t store_chosen(uint32_t *to, ints words, uint32_t bits)
{
    return store_by_words(to, words, bits);
}

INLINE floats multiply_add(floats a, floats b, floats c)
{
    return a * b + c;
}

INLINE floats lesser(floats a, floats b)
{
    return (floats)choose(a < b, (ints)a, (ints)b);
}

INLINE floats greater(floats a, floats b)
{
    return (floats)choose(a > b, (ints)a, (ints)b);
}

INLINE floats square_root(floats a)
{
    return (floats){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])};
}

INLINE uint32_t at_most(floats a, floats b)
{
    ints bits = (a <= b) & (ints){1, 2, 4, 8};
    return (uint32_t)(bits[0] | bits[1] | bits[2] | bits[3]);
}

INLINE doubles widen(floats a)
{
    return (doubles){a[0], a[1]};
}

INLINE doubles load_widened(const float *from)
{
    return (doubles){from[0], from[1]};
}

INLINE floats narrow(doubles low, doubles high)
{
    return (floats){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}

INLINE double folded(doubles a)
{
    return a[0] + a[1];
}

/* Moved to a float's places, the bits lack only the difference of the two exponent biases. */
INLINE floats load_halves(const uint16_t *from)
{
    bits32 halves = {from[0], from[1], from[2], from[3]};
    bits32 magnitudes = (halves & 0x7fff) << 13;
    ints special = (halves & 0x7c00) == 0x7c00;
    ints values = (ints)((floats)magnitudes * 0x1p112F) | (special & 0x7f800000);
    return (floats)(values | (ints)((halves & 0x8000) << 16));
}

INLINE ints load_bytes(const unsigned char *from, uint32_t count)
{
    return load_by_bytes(from, count);
}

INLINE void store_bytes(unsigned char *to, ints words)
{
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        to[lane] = (unsigned char)words[lane];
}

INLINE ints dot_bytes(ints sums, ints rows, ints probe)
{
    shorts even = ((shorts)rows & 0xff) * ((shorts)((bits16)probe << 8) >> 8);
    shorts odd = (shorts)((bits16)rows >> 8) * ((shorts)probe >> 8);
    ints pairs = (ints)(even + odd);
    return sums + (pairs >> 16) + ((ints)((bits32)pairs << 16) >> 16);
}

INLINE bits16 add_high_product(bits16 sums, bits16 a, bits16 b)
{
    uint16_t factors[2][2 * LANES];
    uint16_t high[2 * LANES];
    store(factors[0], (ints)a);
    store(factors[1], (ints)b);
    for (int lane = 0; lane < 2 * LANES; lane++) /* compilers know this loop as one instruction */
        high[lane] = (uint16_t)((uint32_t)factors[0][lane] * factors[1][lane] >> 16);
    bits16 total = sums + (bits16)load(high);
    return total | (bits16)(total < sums);
}

INLINE uint32_t at_least(bits16 a, bits16 b)
{
    bits64 bits = (bits64)((bits16)(a >= b) & (bits16){1, 2, 4, 8, 16, 32, 64, 128});
    return (uint32_t)((bits[0] | bits[1]) * 0x0001000100010001U >> 48);
}

#include "engine/kernels/table.h"

const sm_kernel sm_portable_kernel = KERNEL_TABLE("portable");
