#include "tests/unit/support.h"

#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"
#include "io/format/npy_header.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Address space for a file to grow into. Its length is kept in front of its bytes. */
#define FILE_SPACE ((size_t)1 << 30)

static _Atomic uint64_t *length_of(const sm_file *file)
{
    return (_Atomic uint64_t *)file->context - 1;
}

static int64_t read_input(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    return sm_memory_backend.read(file, offset, buffer, bytes);
}

/* Whole blocks are read while other threads write their far ends, as on a disk. */
__attribute__((no_sanitize("thread"))) static int64_t
read_growing(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    uint64_t length = *length_of(file);
    bytes = sm_min(bytes, length - sm_min(offset, length));
    const volatile char *from = (const char *)file->context + offset;
    for (size_t index = 0; index < bytes; index++)
        ((char *)buffer)[index] = from[index];
    return (int64_t)bytes;
}

static int64_t write_growing(const sm_file *file, uint64_t offset, const void *data, size_t bytes)
{
    int64_t written = sm_memory_backend.write(file, offset, data, bytes);
    uint64_t length = *length_of(file);
    while (written > 0 && length < offset + bytes &&
           !atomic_compare_exchange_weak(length_of(file), &length, offset + bytes))
        continue;
    return written;
}

static const sm_backend input_backend = {.name = "test input", .read = read_input};
static const sm_backend growing_backend = {
    .name = "test volume", .read = read_growing, .write = write_growing};

static int create_file(sm_volume *volume, const char *name, sm_file *file)
{
    rig *owner = volume->context;
    char *space = mmap(NULL, FILE_SPACE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED || (name && owner->result_count == RIG_RESULTS))
        return -ENOMEM;
    file->backend = &growing_backend;
    file->context = space + SM_BLOCK_BYTES;
    file->size = FILE_SPACE - SM_BLOCK_BYTES;
    file->flags = name != NULL;
    if (name) {
        snprintf(owner->results[owner->result_count].name, sizeof owner->results->name, "%s", name);
        owner->results[owner->result_count++].file = *file;
    }
    return 0;
}

static int free_file(const sm_file *file)
{
    return munmap((char *)file->context - SM_BLOCK_BYTES, FILE_SPACE);
}

static int close_file(sm_volume *volume, sm_file *file)
{
    (void)volume;
    return file->flags ? 0 : free_file(file);
}

void rig_open(rig *rig, size_t workspace_bytes, sm_settings settings)
{
    memset(rig, 0, sizeof *rig);
    rig->volume = (sm_volume){.create = create_file, .close = close_file, .context = rig};
    rig->workspace = malloc(workspace_bytes);
    ck_assert_ptr_nonnull(rig->workspace);
    memset(rig->workspace, 0xa5, sm_min(workspace_bytes, 4 << 20));
    settings.scratch = &rig->volume;
    settings.results = &rig->volume;
    assert_ok(rig, sm_job_open(&rig->job, &settings, rig->workspace, workspace_bytes, &rig->error));
}

void rig_close(rig *rig)
{
    (void)sm_job_close(rig->job);
    for (size_t index = 0; index < rig->result_count; index++)
        free_file(&rig->results[index].file);
    free(rig->workspace);
}

const void *rig_result(const rig *rig, const char *name, size_t *bytes)
{
    for (size_t index = rig->result_count; index-- > 0;) {
        if (strcmp(rig->results[index].name, name) != 0)
            continue;
        if (bytes)
            *bytes = *length_of(&rig->results[index].file);
        return rig->results[index].file.context;
    }
    ck_abort_msg("no result named %s", name);
    abort();
}

const void *rig_array(const rig *rig, const char *name)
{
    return (const char *)rig_result(rig, name, NULL) + SM_NPY_HEADER_BYTES;
}

static sm_file input_file(const void *bytes, size_t size)
{
    return (sm_file){
        .backend = &input_backend, .name = "input", .size = size, .context = (void *)bytes};
}

const sm_data *dense_data(dense_input *input, const void *values, sm_dtype dtype, uint64_t rows,
                          uint32_t columns)
{
    input->file = input_file(values, rows * columns * sm_dtype_bytes(dtype));
    input->part = (sm_part){.values = {&input->file, 0}, .rows = rows};
    input->data = (sm_data){
        .name = "input",
        .rows = {.count = rows,
                 .columns = columns,
                 .dtype = dtype,
                 .parts = &input->part,
                 .part_count = rows > 0},
    };
    return &input->data;
}

const sm_data *sparse_data(sparse_input *input, const double *values, uint64_t rows,
                           uint32_t columns)
{
    uint64_t *starts = calloc(rows + 1, sizeof *starts);
    uint32_t *indices = calloc(rows * columns + 1, sizeof *indices);
    double *nonzero = calloc(rows * columns + 1, sizeof *nonzero);
    sm_rows sparse = {.count = rows, .columns = columns, .dtype = SM_FLOAT64};
    for (uint64_t row = 0; row < rows; row++) {
        for (uint32_t column = 0; column < columns; column++) {
            indices[sparse.entries] = column;
            nonzero[sparse.entries] = values[row * columns + column];
            sparse.entries += nonzero[sparse.entries] != 0;
        }
        starts[row + 1] = sparse.entries;
        sparse.longest_row = (uint32_t)sm_max(sparse.longest_row, sparse.entries - starts[row]);
    }
    input->files[0] = input_file(starts, (rows + 1) * sizeof *starts);
    input->files[1] = input_file(indices, sparse.entries * sizeof *indices);
    input->files[2] = input_file(nonzero, sparse.entries * sizeof *nonzero);
    sparse.starts.file = &input->files[0];
    sparse.indices.file = &input->files[1];
    sparse.values.file = &input->files[2];
    input->data = (sm_data){.name = "input", .rows = sparse};
    return &input->data;
}

void free_sparse_data(sparse_input *input)
{
    for (size_t index = 0; index < 3; index++)
        free(input->files[index].context);
}

uint64_t random_below(uint64_t *state, uint64_t limit)
{
    *state = sm_random(*state, 0);
    return *state % limit;
}

double random_uniform(uint64_t *state)
{
    return sm_unit_interval(random_below(state, UINT64_MAX));
}

double random_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(random_uniform(state)));
    return radius * cos(2 * M_PI * random_uniform(state));
}

const char *some_kernel(uint64_t number)
{
    static const char *const names[] = {"portable", "avx2", "neon", "avx512"};
    while (!sm_kernel_find(names[number % 4]))
        number++;
    return names[number % 4];
}
