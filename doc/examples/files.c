/* K-means or star on a file of raw float32 rows, on four threads. The results go to an existing
 * folder. A K with a decimal point is the threshold of star.
 *
 *     cc files.c $(pkg-config --cflags --libs starmeans) -o files
 *     ./files ROWS.f32 COLUMNS K FOLDER
 */
#include <inttypes.h>
#include <starmeans.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned char workspace[32 << 20];

static int fail(const char *what, const char *cause)
{
    fprintf(stderr, "%s: %s\n", what, cause);
    return EXIT_FAILURE;
}

static void cluster(sm_job *job, const sm_data *data, const char *k, char *report, size_t bytes)
{
    if (strchr(k, '.')) {
        sm_star_options options = {
            .metric = SM_COSINE, .thresholds = &(double){strtod(k, NULL)}, .threshold_count = 1};
        sm_star_result result = {0};
        sm_star(job, data, &options, &result);
        snprintf(report, bytes, "edges %" PRIu64 " in %" PRIu64 " clusters", result.edges,
                 result.clusters);
    } else {
        sm_kmeans_options options = sm_kmeans_defaults((uint32_t)strtoul(k, NULL, 10));
        sm_kmeans_result result = {0};
        sm_kmeans(job, data, &options, &result);
        snprintf(report, bytes, "inertia %g after %u iterations", result.inertia,
                 result.iterations);
    }
}

int main(int count, char **words)
{
    uint32_t columns = count == 5 ? (uint32_t)strtoul(words[2], NULL, 10) : 0;
    if (columns == 0)
        return fail("usage", "files ROWS.f32 COLUMNS K FOLDER");
    sm_file file;
    int code = sm_file_open(&file, words[1], &sm_read_backend, 0);
    if (code < 0)
        return fail(words[1], strerror(-code));
    if (file.size % (columns * sizeof(float)) != 0)
        return fail(words[1], "its size is not that of whole rows");
    sm_folder folder;
    code = sm_folder_open(&folder, words[4], &sm_read_backend, 0);
    if (code < 0)
        return fail(words[4], strerror(-code));

    sm_part part = {.values = {.file = &file}, .rows = file.size / (columns * sizeof(float))};
    sm_data data = {.name = words[1],
                    .rows = {.count = part.rows,
                             .columns = columns,
                             .dtype = SM_FLOAT32,
                             .parts = &part,
                             .part_count = 1}};
    sm_settings settings = {.scratch = &folder.volume, .results = &folder.volume, .threads = 4};
    char report[100] = "";
    sm_error error;
    sm_job *job = NULL;
    if (sm_job_open(&job, &settings, workspace, sizeof workspace, &error) == SM_OK)
        cluster(job, &data, words[3], report, sizeof report);
    sm_job_close(job);
    sm_folder_close(&folder);
    sm_file_close(&file);
    if (error.status != SM_OK)
        return fail("starmeans", error.message);
    puts(report);
    return EXIT_SUCCESS;
}
