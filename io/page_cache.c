#include "io/page_cache.h"

#include "io/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

void sm_make_cold(const char *path)
{
    sm_file file;
    if (sm_file_open(&file, path, &sm_read_backend, 0) < 0)
        return;
    (void)fdatasync(file.descriptor); /* pages that are not yet written would stay */
    (void)posix_fadvise(file.descriptor, 0, 0, POSIX_FADV_DONTNEED);
    sm_file_close(&file);
}

void sm_make_warm(const char *path)
{
    sm_file file;
    if (sm_file_open(&file, path, &sm_read_backend, 0) < 0)
        return;
    unsigned char buffer[8 * SM_BLOCK_BYTES];
    uint64_t offset = 0;
    for (int64_t bytes; (bytes = sm_descriptor_read(&file, offset, buffer, sizeof buffer)) > 0;)
        offset += (uint64_t)bytes;
    sm_file_close(&file);
}

uint64_t sm_file_bytes(const char *path)
{
    sm_file file;
    return sm_file_open(&file, path, &sm_read_backend, SM_REOPEN) < 0 ? 0 : file.size;
}
