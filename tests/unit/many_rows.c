/* More than 2^32 rows, from a backend that generates them. It takes minutes and 5 GB of memory, so
 * it runs only with STARMEANS_LONG_TESTS set. */
#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

#define ROWS (((uint64_t)1 << 32) + 1000)
#define FIRST_HIGH_ROW (ROWS - 300)

static int64_t generate_rows(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    (void)file;
    unsigned char *values = buffer;
    for (size_t index = 0; index < bytes; index++)
        values[index] = offset + index < FIRST_HIGH_ROW ? 10 + 2 * ((offset + index) % 2) : 200;
    return (int64_t)bytes;
}

/* The only scratch is the labels, which are 0 or 1, so their low bytes are enough. */
static int64_t read_labels(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    const unsigned char *kept = (const unsigned char *)file->context + offset / sizeof(int32_t);
    for (size_t index = 0; index < bytes / sizeof(int32_t); index++)
        ((int32_t *)buffer)[index] = kept[index];
    return (int64_t)bytes;
}

static int64_t write_labels(const sm_file *file, uint64_t offset, const void *data, size_t bytes)
{
    unsigned char *kept = (unsigned char *)file->context + offset / sizeof(int32_t);
    for (size_t index = 0; index < bytes / sizeof(int32_t); index++)
        kept[index] = (unsigned char)((const int32_t *)data)[index];
    return (int64_t)bytes;
}

static char overview[256];

static int64_t keep_overview(const sm_file *file, uint64_t offset, const void *data, size_t bytes)
{
    if (strcmp(file->name, "overview.csv") == 0 && offset + bytes < sizeof overview)
        memcpy(overview + offset, data, bytes);
    return (int64_t)bytes;
}

static int create(sm_volume *volume, const char *name, sm_file *file)
{
    static const sm_backend labels = {.name = "labels", .read = read_labels, .write = write_labels};
    static const sm_backend results = {.name = "results", .write = keep_overview};
    file->backend = name ? &results : &labels;
    file->context = volume->context;
    return 0;
}

START_TEST(counts_pass_two_to_the_32)
{
    static const sm_backend generator = {.name = "generator", .read = generate_rows};
    static char workspace[4 << 20];
    dense_input input;
    dense_input start;
    dense_data(&input, NULL, SM_UINT8, ROWS, 1);
    input.file.backend = &generator;
    sm_kmeans_options options = sm_kmeans_defaults(2);
    options.start = dense_data(&start, (double[]){0, 150}, SM_FLOAT64, 2, 1);
    sm_volume volume = {.create = create, .context = calloc(ROWS + SM_BLOCK_BYTES, 1)};
    sm_settings settings = {.scratch = &volume, .results = &volume, .threads = 2};
    sm_job *job = NULL;
    sm_error error;
    sm_kmeans_result result;
    ck_assert_int_eq(sm_job_open(&job, &settings, workspace, sizeof workspace, &error), SM_OK);
    ck_assert_msg(sm_kmeans(job, &input.data, &options, &result) == SM_OK, "%s", error.message);
    ck_assert_int_eq(sm_job_close(job), SM_OK);
    ck_assert(result.converged && result.inertia == (double)FIRST_HIGH_ROW);
    ck_assert_msg(strstr(overview, "\n0,4294967996,0") && strstr(overview, "\n1,300,4294967996"),
                  "%s", overview);
    free(volume.context);
}
END_TEST

SUITE(many_rows)
{
    tcase_set_timeout(tests, 3600);
    if (getenv("STARMEANS_LONG_TESTS"))
        tcase_add_test(tests, counts_pass_two_to_the_32);
}
