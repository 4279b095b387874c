/* Chooses among the kernels that this CPU can run. */
#include "engine/kernels/kernel.h"

#include <string.h>

#ifdef __aarch64__
#include <sys/auxv.h>
#endif

extern const sm_kernel sm_avx512_kernel, sm_avx2_kernel, sm_neon_kernel, sm_portable_kernel;

static bool is_wanted(const sm_kernel *kernel, const char *name)
{
    return !name || strcmp(name, kernel->name) == 0;
}

const sm_kernel *sm_kernel_find(const char *name)
{
#if defined(__x86_64__)
    /* Every CPU with VNNI has the older parts of AVX-512, and every one with AVX2 has F16C. */
    if (__builtin_cpu_supports("avx512vnni") && is_wanted(&sm_avx512_kernel, name))
        return &sm_avx512_kernel;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        is_wanted(&sm_avx2_kernel, name))
        return &sm_avx2_kernel;
#elif defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP && is_wanted(&sm_neon_kernel, name))
        return &sm_neon_kernel;
#endif
    return is_wanted(&sm_portable_kernel, name) ? &sm_portable_kernel : NULL;
}
