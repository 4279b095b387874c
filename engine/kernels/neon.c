/* The kernel for AArch64 with the dot product instructions. */
#define LANES 4
#ifdef __clang__
#define TARGET __attribute__((target("dotprod")))
#else
#define TARGET __attribute__((target("arch=armv8.2-a+dotprod")))
#endif
#include "engine/kernels/vector.h"

#include <arm_neon.h>

enum {
    ROW_ZERO = 0,
    ROW_LEVELS = 127,
    BLOCK_VECTORS = 4,
    BLOCK_PROBES = 5
};

INLINE ints load_some(const void *from, uint32_t count)
{
    return load_by_words(from, count);
}

INLINE ints permute(ints words, ints indices)
{
    return (ints)vqtbl1q_u8((uint8x16_t)words,
                            (uint8x16_t)((indices & 3) * 0x04040404 + 0x03020100));
}

INLINE uint32_t store_chosen(uint32_t *to, ints words, uint32_t bits)
{
    return store_by_words(to, words, bits);
}

INLINE floats multiply_add(floats a, floats b, floats c)
{
    return vfmaq_f32(c, a, b);
}

INLINE floats lesser(floats a, floats b)
{
    return vminnmq_f32(a, b);
}

INLINE floats greater(floats a, floats b)
{
    return vmaxnmq_f32(a, b);
}

INLINE floats square_root(floats a)
{
    return vsqrtq_f32(a);
}

INLINE uint32_t at_most(floats a, floats b)
{
    return (uint32_t)vaddvq_s32((a <= b) & (ints){1, 2, 4, 8});
}

INLINE doubles widen(floats a)
{
    return vcvt_f64_f32(vget_low_f32(a));
}

INLINE doubles load_widened(const float *from)
{
    return vcvt_f64_f32(vld1_f32(from));
}

INLINE floats narrow(doubles low, doubles high)
{
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
}

INLINE double folded(doubles a)
{
    return vaddvq_f64(a);
}

INLINE floats load_halves(const uint16_t *from)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

INLINE ints load_bytes(const unsigned char *from, uint32_t count)
{
    return load_by_bytes(from, count);
}

INLINE void store_bytes(unsigned char *to, ints words)
{
    uint8x8_t bytes = vqtbl1_u8((uint8x16_t)words, vcreate_u8(0x0c080400));
    memcpy(to, &bytes, LANES);
}

/* Older compilers declare the intrinsic only when the whole file is built for it. */
INLINE ints dot_bytes(ints sums, ints rows, ints probe)
{
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(probe));
    return sums;
}

INLINE bits16 add_high_product(bits16 sums, bits16 a, bits16 b)
{
    uint32x4_t low = vmull_u16(vget_low_u16(a), vget_low_u16(b));
    return vqaddq_u16(sums, vuzp2q_u16((uint16x8_t)low, (uint16x8_t)vmull_high_u16(a, b)));
}

INLINE uint32_t at_least(bits16 a, bits16 b)
{
    return vaddvq_u16(vcgeq_u16(a, b) & (bits16){1, 2, 4, 8, 16, 32, 64, 128});
}

#include "engine/kernels/table.h"

const sm_kernel sm_neon_kernel = KERNEL_TABLE("neon");
