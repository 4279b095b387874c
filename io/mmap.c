/* The backend of mapped files. Pages are mapped over the window's own buffer, so they take the
 * place of memory that the budget has already counted. */
#include "io/descriptor.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

static int map_descriptor(int descriptor, uint64_t offset, void *buffer, size_t bytes)
{
    off_t size = lseek(descriptor, 0, SEEK_END);
    if (size < 0)
        return -errno;
    if (offset + bytes > (uint64_t)size)
        return -ENODATA;
    void *mapped = mmap(buffer, bytes, PROT_READ, MAP_SHARED | MAP_FIXED | MAP_POPULATE, descriptor,
                        (off_t)offset);
    return mapped == MAP_FAILED ? -errno : 0;
}

static int map(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    int descriptor = sm_borrow_descriptor(file, false);
    if (descriptor < 0)
        return descriptor;
    int code = map_descriptor(descriptor, offset, buffer, bytes);
    code = (int)sm_unless_changed(file, descriptor, code);
    sm_return_descriptor(file, descriptor);
    return code;
}

static void unmap(void *buffer, size_t bytes)
{
    (void)mmap(buffer, bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

const sm_backend sm_mmap_backend = {
    .name = "mmap",
    .read = sm_descriptor_read,
    .write = sm_descriptor_write,
    .map = map,
    .unmap = unmap,
    .passed = sm_descriptor_passed,
};
