/* A libFuzzer target for every parser. The first byte of a case chooses the format, the second
 * some options, and the rest is the file. What is imported must be sound rows. */
#include "engine/import/import.h"
#include "engine/scan.h"
#include "io/format/format.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WORKSPACE_BYTES = 4 << 20,
    SCRATCH_FILE_BYTES = 1 << 20 /* a few bytes can declare billions of rows */
};

static int create_scratch(sm_volume *volume, const char *name, sm_file *file)
{
    (void)volume;
    (void)name;
    void *bytes =
        mmap(NULL, SCRATCH_FILE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *file = sm_memory_file(file->name, bytes, SCRATCH_FILE_BYTES);
    return bytes == MAP_FAILED ? -ENOMEM : 0;
}

static int close_scratch(sm_volume *volume, sm_file *file)
{
    (void)volume;
    return munmap(file->context, SCRATCH_FILE_BYTES);
}

typedef struct inspection {
    const sm_rows *rows;
    sm_scan scan;
} inspection;

static void lay_out(sm_plan *plan, void *state)
{
    inspection *work = state;
    sm_take_scan(plan, 0, &work->scan, work->rows, SM_BLOCK_BYTES);
}

static sm_status inspect(sm_job *job, void *state)
{
    (void)job;
    inspection *work = state;
    sm_scan_start(&work->scan, (sm_range){0, work->rows->count});
    for (sm_batch batch = {.count = 1}; batch.count;) {
        if (sm_scan_next(&work->scan, &batch) != SM_OK)
            abort();
        for (size_t index = 0; batch.starts && index < batch.count; index++) {
            sm_row row = sm_batch_row(work->rows, &batch, index);
            for (uint32_t entry = 0; entry < row.length; entry++)
                assert(row.indices[entry] <
                       (entry + 1 < row.length ? row.indices[entry + 1] : work->rows->columns));
        }
    }
    return SM_OK;
}

static sm_import_options choose_options(sm_format format, unsigned choices)
{
    bool table = format == SM_CSV || format == SM_TSV;
    bool text = format >= SM_LINES || (table && choices & 4);
    return (sm_import_options){
        .format = format == SM_UNKNOWN_FORMAT ? NULL : sm_format_name(format),
        .dtype = format == SM_RAW ? ">f2" : NULL,
        .dims = format == SM_RAW ? 3 : 0,
        .weighting = format == SM_EDGE_LIST ? SM_DEFAULT_WEIGHTING : choices % 4,
        .text_column = table && text ? "1" : NULL,
        .id_column = table && choices & 8 ? "0" : NULL,
        .categories = choices & 16,
        .ngrams = text && choices & 32 ? 3 : 0,
        .stem = text && (choices & 48) == 16 ? "english" : NULL,
        .encoding = sm_is_textual(format) && choices >= 224 ? "UTF-16LE" : NULL,
    };
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)
{
    static unsigned char workspace[WORKSPACE_BYTES];
    if (size < 2)
        return 0;
    int descriptor = memfd_create("case", 0);
    if (write(descriptor, data + 2, size - 2) != (ssize_t)size - 2)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    sm_import_options options = choose_options(data[0] % SM_FORMAT_COUNT, data[1]);
    options.paths = (const char *[]){path};
    options.path_count = 1;

    sm_volume scratch = {.create = create_scratch, .close = close_scratch};
    sm_settings settings = {.backend = &sm_read_backend, .scratch = &scratch};
    sm_job *job = NULL;
    sm_error error;
    sm_imported imported;
    if (sm_job_open(&job, &settings, workspace, sizeof workspace, &error) != SM_OK)
        abort();
    sm_status status = sm_import(job, &options, &imported);
    assert(status == error.status && (status == SM_OK || error.message[0]));
    inspection work = {.rows = &imported.data.rows};
    if (status == SM_OK)
        (void)sm_phase_run(job, &(sm_phase){.name = "inspect", lay_out, inspect, &work});
    (void)sm_job_close(job);
    close(descriptor);
    return 0;
}
