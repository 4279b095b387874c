/* Both algorithms in a static array of 256 KiB, with no heap and no file system. The rows come from
 * a backend that computes them, and scratch and results go to a RAM disk.
 *
 *     cc embedded.c $(pkg-config --cflags --libs starmeans) -o embedded
 */
#include <errno.h>
#include <starmeans.h>
#include <stdio.h>
#include <string.h>

enum {
    ROWS = 40000, /* five times the workspace */
    COLUMNS = 8,
    GROUPS = 4,
    STAR_ROWS = 400,
    DISK_FILES = 32,
    FILE_BYTES = 2 << 20
};

static unsigned char workspace[256 * 1024];
static uint64_t disk[DISK_FILES][FILE_BYTES / sizeof(uint64_t)];
static bool in_use[DISK_FILES];

/* Row r lies near the axis r % GROUPS. */
static float value_at(uint64_t index)
{
    float noise = (float)(index * 2654435761U % 1000) / 1000;
    return noise + (index / COLUMNS % GROUPS == index % COLUMNS ? 10.0F : 0.0F);
}

/* The engine asks for whole blocks, so the offset is that of a value. */
static int64_t read_rows(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    size_t done = 0;
    for (; done < bytes && offset + done < file->size; done += sizeof(float)) {
        float value = value_at((offset + done) / sizeof value);
        memcpy((char *)buffer + done, &value, sizeof value);
    }
    return (int64_t)done;
}

static int create_file(sm_volume *volume, const char *name, sm_file *file)
{
    (void)volume;
    for (int slot = 0; slot < DISK_FILES; slot++) {
        if (in_use[slot])
            continue;
        in_use[slot] = true;
        *file = sm_memory_file(name ? name : "scratch", disk[slot], sizeof disk[slot]);
        file->descriptor = slot;
        return 0;
    }
    return -ENOSPC;
}

static int close_scratch(sm_volume *volume, sm_file *file)
{
    (void)volume;
    in_use[file->descriptor] = false;
    return 0;
}

int main(void)
{
    const sm_backend computed = {.name = "computed", .read = read_rows};
    sm_file file = {.backend = &computed, .name = "rows", .size = sizeof(float) * ROWS * COLUMNS};
    sm_part part = {.values = {.file = &file}, .rows = ROWS};
    sm_data data = {.rows = {.count = ROWS,
                             .columns = COLUMNS,
                             .dtype = SM_FLOAT32,
                             .parts = &part,
                             .part_count = 1}};
    sm_volume scratch = {.create = create_file, .close = close_scratch};
    sm_volume results = {.create = create_file};
    sm_settings settings = {.scratch = &scratch, .results = &results};
    sm_error error;
    sm_job *job = NULL;

    sm_kmeans_options kmeans = sm_kmeans_defaults(GROUPS);
    sm_kmeans_result centers = {0};
    if (sm_job_open(&job, &settings, workspace, sizeof workspace, &error) == SM_OK)
        sm_kmeans(job, &data, &kmeans, &centers);
    sm_job_close(job);

    data.rows.count = part.rows = STAR_ROWS;
    const double threshold = 0.9;
    sm_star_options star = {.metric = SM_COSINE, .thresholds = &threshold, .threshold_count = 1};
    sm_star_result cover = {0};
    if (error.status == SM_OK) {
        if (sm_job_open(&job, &settings, workspace, sizeof workspace, &error) == SM_OK)
            sm_star(job, &data, &star, &cover);
        sm_job_close(job);
    }

    if (error.status != SM_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("k-means: %.2f squared distance a row\n", centers.inertia / ROWS);
    printf("star: %d clusters from %d edges\n", (int)cover.clusters, (int)cover.edges);
    return 0;
}
