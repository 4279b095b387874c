/* Importing through the library. The formats themselves are tested from the command line. */
#include "engine/import/import.h"
#include "engine/import/store.h"
#include "io/format/npy_header.h"
#include "tests/unit/ranks.h"
#include "tests/unit/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WORKSPACE_BYTES = 512 * 1024,
    ROWS = 3000,
    COLUMNS = 7
};

typedef struct sample {
    char path[32];
} sample;

static double value_at(size_t index)
{
    return (double)(index * 7 % 5);
}

static FILE *create_sample(sample *sample)
{
    int descriptor = memfd_create("sample", 0);
    snprintf(sample->path, sizeof sample->path, "/proc/self/fd/%d", descriptor);
    return fdopen(dup(descriptor), "w");
}

static sample npy_sample(void)
{
    sample sample;
    FILE *file = create_sample(&sample);
    char header[SM_NPY_HEADER_BYTES];
    sm_npy_header(header, SM_FLOAT64, ROWS, COLUMNS);
    fwrite(header, 1, sizeof header, file);
    for (size_t index = 0; index < ROWS * COLUMNS; index++)
        fwrite(&(double){value_at(index)}, sizeof(double), 1, file);
    ck_assert_int_eq(fclose(file), 0);
    return sample;
}

/* The same matrix, last entry first. */
static sample market_sample(void)
{
    sample sample;
    FILE *file = create_sample(&sample);
    fprintf(file, "%%%%MatrixMarket matrix coordinate real general\n%d %d %d\n", ROWS, COLUMNS,
            ROWS * COLUMNS);
    for (size_t index = ROWS * COLUMNS; index-- > 0;)
        fprintf(file, "%zu %zu %g\n", index / COLUMNS + 1, index % COLUMNS + 1, value_at(index));
    ck_assert_int_eq(fclose(file), 0);
    return sample;
}

static void assert_two_copies(rig *rig, const sm_rows *rows)
{
    const size_t bytes = sizeof(double) * 2 * ROWS * COLUMNS;
    double *values = malloc(bytes);
    ck_assert_uint_eq(rows->count, 2 * ROWS);
    sm_file file = sm_memory_file("values", values, bytes);
    sm_rows dense = {.columns = COLUMNS, .dtype = SM_FLOAT64};
    sm_part part;
    sm_place_dense(&dense, &part, (sm_array){&file, 0});
    assert_ok(rig, sm_append_rows(rig->job, &dense, &part, rows, 0));
    size_t wrong = 0;
    for (size_t index = 0; index < 2 * ROWS * COLUMNS; index++)
        wrong += values[index] != value_at(index % (ROWS * COLUMNS));
    free(values);
    ck_assert_uint_eq(wrong, 0);
}

static void import_twice(const sm_group *group, void *context)
{
    const sample *sample = context;
    const char *path = group->rank == 0 ? sample->path : "absent";
    sm_import_options options = {.paths = (const char *[]){path, path}, .path_count = 2};
    sm_imported imported;
    rig rig;
    rig_open(&rig, (size_t)WORKSPACE_BYTES << group->rank, (sm_settings){.group = group});
    assert_ok(&rig, sm_import(rig.job, &options, &imported));
    assert_two_copies(&rig, &imported.data.rows);
    rig_close(&rig);
}

START_TEST(every_rank_gets_all_rows)
{
    sample sample = _i ? market_sample() : npy_sample();
    run_on_ranks(3, import_twice, &sample);
}
END_TEST

static int lowest_free_descriptor(void)
{
    int descriptor = memfd_create("probe", 0);
    close(descriptor);
    return descriptor;
}

START_TEST(the_job_closes_its_inputs)
{
    sample first = npy_sample();
    sample second = _i ? market_sample() : npy_sample();
    sm_import_options options = {.paths = (const char *[]){first.path, second.path},
                                 .path_count = 2};
    int lowest = lowest_free_descriptor();
    sm_imported imported;
    rig rig;
    rig_open(&rig, WORKSPACE_BYTES, (sm_settings){0});
    ck_assert_int_eq(sm_import(rig.job, &options, &imported), _i ? SM_BAD_INPUT : SM_OK);
    ck_assert_int_gt(lowest_free_descriptor(), lowest + 1);
    rig_close(&rig);
    ck_assert_int_eq(dup(STDERR_FILENO), lowest);
    ck_assert_int_eq(dup(STDERR_FILENO), lowest + 1);
}
END_TEST

SUITE(import)
{
    tcase_add_loop_test(tests, every_rank_gets_all_rows, 0, 2);
    tcase_add_loop_test(tests, the_job_closes_its_inputs, 0, 2);
}
