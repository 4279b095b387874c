/* The kernel for x86-64 with AVX2, FMA and F16C. */
#define LANES 8
#define TARGET __attribute__((target("avx2,fma,f16c")))
#include "engine/kernels/vector.h"

#include <immintrin.h>

/* Rows have 7 bits, since a pair of products must fit in 16. */
enum {
    ROW_ZERO = 64,
    ROW_LEVELS = 63,
    BLOCK_VECTORS = 2,
    BLOCK_PROBES = 5
};

INLINE ints load_some(const void *from, uint32_t count)
{
    ints wanted = (ints){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count;
    return (ints)_mm256_maskload_ps(from, (__m256i)wanted);
}

INLINE ints permute(ints words, ints indices)
{
    return (ints)_mm256_permutevar8x32_epi32((__m256i)words, (__m256i)indices);
}

INLINE uint32_t store_chosen(uint32_t *to, ints words, uint32_t bits)
{
    return store_by_words(to, words, bits);
}

INLINE floats multiply_add(floats a, floats b, floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE floats lesser(floats a, floats b)
{
    return _mm256_min_ps(a, b);
}

INLINE floats greater(floats a, floats b)
{
    return _mm256_max_ps(a, b);
}

INLINE floats square_root(floats a)
{
    return _mm256_sqrt_ps(a);
}

INLINE uint32_t at_most(floats a, floats b)
{
    return (uint32_t)_mm256_movemask_ps((floats)(a <= b));
}

INLINE doubles widen(floats a)
{
    return _mm256_cvtps_pd(_mm256_castps256_ps128(a));
}

INLINE doubles load_widened(const float *from)
{
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
}

INLINE floats narrow(doubles low, doubles high)
{
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

INLINE double folded(doubles a)
{
    __m128d two = _mm256_castpd256_pd128(a) + _mm256_extractf128_pd(a, 1);
    return two[0] + two[1];
}

INLINE floats load_halves(const uint16_t *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from));
}

INLINE ints load_bytes(const unsigned char *from, uint32_t count)
{
    return count < LANES ? load_by_bytes(from, count)
                         : (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
}

INLINE void store_bytes(unsigned char *to, ints words)
{
    __m256i halves = _mm256_shuffle_epi8((__m256i)words, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((__m128i *)to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves),
                                                       _mm256_extracti128_si256(halves, 1)));
}

INLINE ints dot_bytes(ints sums, ints rows, ints probe)
{
    __m256i pairs = _mm256_maddubs_epi16((__m256i)rows, (__m256i)probe);
    return sums + (ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

INLINE bits16 add_high_product(bits16 sums, bits16 a, bits16 b)
{
    return (bits16)_mm256_adds_epu16((__m256i)sums, _mm256_mulhi_epu16((__m256i)a, (__m256i)b));
}

INLINE uint32_t at_least(bits16 a, bits16 b)
{
    __m256i reached = (__m256i)(a >= b);
    return (uint32_t)_mm_movemask_epi8(
        _mm_packs_epi16(_mm256_castsi256_si128(reached), _mm256_extracti128_si256(reached, 1)));
}

#include "engine/kernels/table.h"

const sm_kernel sm_avx2_kernel = KERNEL_TABLE("avx2");
