/* The kernel for x86-64 with AVX-512 and VNNI. */
#define LANES 16
#define TARGET                                                                                     \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,fma,bmi,bmi2,popcnt")))
#include "engine/kernels/vector.h"

#include <immintrin.h>

enum {
    ROW_ZERO = 128,
    ROW_LEVELS = 127,
    BLOCK_VECTORS = 4,
    BLOCK_PROBES = 6
};

INLINE ints load_some(const void *from, uint32_t count)
{
    return (ints)_mm512_maskz_loadu_epi32((__mmask16)_bzhi_u32(0xffff, count), from);
}

INLINE ints permute(ints words, ints indices)
{
    return (ints)_mm512_permutexvar_epi32((__m512i)indices, (__m512i)words);
}

INLINE uint32_t store_chosen(uint32_t *to, ints words, uint32_t bits)
{
    store(to, (ints)_mm512_maskz_compress_epi32((__mmask16)bits, (__m512i)words));
    return (uint32_t)__builtin_popcount(bits);
}

INLINE floats multiply_add(floats a, floats b, floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE floats lesser(floats a, floats b)
{
    return _mm512_min_ps(a, b);
}

INLINE floats greater(floats a, floats b)
{
    return _mm512_max_ps(a, b);
}

INLINE floats square_root(floats a)
{
    return _mm512_sqrt_ps(a);
}

INLINE uint32_t at_most(floats a, floats b)
{
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

INLINE doubles widen(floats a)
{
    return _mm512_cvtps_pd(_mm512_castps512_ps256(a));
}

INLINE doubles load_widened(const float *from)
{
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
}

INLINE floats narrow(doubles low, doubles high)
{
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}

INLINE double folded(doubles a)
{
    __m256d four = _mm512_castpd512_pd256(a) + _mm512_extractf64x4_pd(a, 1);
    __m128d two = _mm256_castpd256_pd128(four) + _mm256_extractf128_pd(four, 1);
    return two[0] + two[1];
}

INLINE floats load_halves(const uint16_t *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)from));
}

INLINE ints load_bytes(const unsigned char *from, uint32_t count)
{
    __m128i bytes = __builtin_constant_p(count) && count == LANES
                        ? _mm_loadu_si128((const __m128i *)from)
                        : _mm_maskz_loadu_epi8((__mmask16)_bzhi_u32(0xffff, count), from);
    return (ints)_mm512_cvtepu8_epi32(bytes);
}

INLINE void store_bytes(unsigned char *to, ints words)
{
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8((__m512i)words));
}

/* Through the intrinsic, gcc 12 copies every sum to another register and back. */
INLINE ints dot_bytes(ints sums, ints rows, ints probe)
{
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(rows), "v"(probe));
    return sums;
}

INLINE bits16 add_high_product(bits16 sums, bits16 a, bits16 b)
{
    return (bits16)_mm512_adds_epu16((__m512i)sums, _mm512_mulhi_epu16((__m512i)a, (__m512i)b));
}

INLINE uint32_t at_least(bits16 a, bits16 b)
{
    return _mm512_cmpge_epu16_mask((__m512i)a, (__m512i)b);
}

#include "engine/kernels/table.h"

const sm_kernel sm_avx512_kernel = KERNEL_TABLE("avx512");
