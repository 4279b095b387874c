/* A seeded Gaussian mixture of any size. Each row depends on the seed and its own number alone, so
 * the bytes are the same on any machine and threads, and a shorter file is a prefix of a longer. */
#ifndef SM_ENGINE_GENERATE_H
#define SM_ENGINE_GENERATE_H

#include "engine/starmeans.h"

typedef struct sm_mixture {
    uint64_t rows;
    uint32_t columns;
    uint32_t components;
    uint64_t seed;
} sm_mixture;

/* Writes the rows to `file` as a .npy of float32. Its memory does not depend on the mixture. */
sm_status sm_generate(sm_job *job, const sm_mixture *mixture, const sm_file *file);

#endif
