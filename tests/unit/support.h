/* What the Check suites share. Each test runs in a process of its own. */
#ifndef SM_TESTS_SUPPORT_H
#define SM_TESTS_SUPPORT_H

#include "engine/starmeans.h"

#include <check.h>

/* SUITE(name) { tcase_add_test(tests, ...); } adds a suite, which CK_RUN_SUITE=name runs alone. */
#define SUITE(name)                                                                                \
    static void add_##name(TCase *tests);                                                          \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        register_suite(#name, add_##name);                                                         \
    }                                                                                              \
    static void add_##name(TCase *tests)

/* For the inner loops of naive references, which would take most of a sanitizer's time. */
#define UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))

void register_suite(const char *name, void (*add_tests)(TCase *tests));

enum {
    RIG_RESULTS = 32
};

/* A job whose scratch and results are in memory, behind a backend that copies as a disk's does. */
typedef struct rig {
    sm_job *job;
    sm_error error;
    void *workspace;
    sm_volume volume;
    struct {
        char name[64];
        sm_file file;
    } results[RIG_RESULTS];
    size_t result_count;
} rig;

/* Fills in the volumes of `settings`. The workspace holds garbage. */
void rig_open(rig *rig, size_t workspace_bytes, sm_settings settings);
void rig_close(rig *rig);

/* The bytes of a result file, followed by a zero, until the rig is closed. */
const void *rig_result(const rig *rig, const char *name, size_t *bytes);

/* The numbers of a .npy result. */
const void *rig_array(const rig *rig, const char *name);

#define assert_ok(rig, call) ck_assert_msg((call) == SM_OK, "%s", (rig)->error.message)

/* Dense rows that stay where they are, read through the same backend. */
typedef struct dense_input {
    sm_file file;
    sm_part part;
    sm_data data;
} dense_input;

const sm_data *dense_data(dense_input *input, const void *values, sm_dtype dtype, uint64_t rows,
                          uint32_t columns);

/* The nonzero values of a dense matrix, as sparse rows of float64. */
typedef struct sparse_input {
    sm_file files[3];
    sm_data data;
} sparse_input;

const sm_data *sparse_data(sparse_input *input, const double *values, uint64_t rows,
                           uint32_t columns);
void free_sparse_data(sparse_input *input);

/* Seeded random numbers. */
uint64_t random_below(uint64_t *state, uint64_t limit);
double random_uniform(uint64_t *state);
double random_normal(uint64_t *state);

/* One of the kernels that this CPU can run, by any number. */
const char *some_kernel(uint64_t number);

#endif
