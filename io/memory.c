/* The backend for files that are a stretch of memory. */
#include "io/backend.h"

#include <errno.h>
#include <string.h>

static int64_t memory_read(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    if (offset >= file->size)
        return 0;
    if (bytes > file->size - offset)
        bytes = file->size - offset;
    memcpy(buffer, (const char *)file->context + offset, bytes);
    return (int64_t)bytes;
}

static int64_t memory_write(const sm_file *file, uint64_t offset, const void *data, size_t bytes)
{
    if (offset > file->size || bytes > file->size - offset)
        return -ENOSPC;
    memcpy((char *)file->context + offset, data, bytes);
    return (int64_t)bytes;
}

static const void *memory_address(const sm_file *file)
{
    return file->context;
}

const sm_backend sm_memory_backend = {
    .name = "memory",
    .read = memory_read,
    .write = memory_write,
    .address = memory_address,
};

sm_file sm_memory_file(const char *name, void *bytes, size_t size)
{
    return (sm_file){.backend = &sm_memory_backend, .name = name, .size = size, .context = bytes};
}
