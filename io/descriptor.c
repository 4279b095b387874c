#include "io/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_FOLIO = 2 << 20, /* the page cache's unit can be this large */
    WRITE_BACK_BYTES = 2 << 20
};

static int open_to_read(int folder, const char *path, int flags)
{
    int descriptor = openat(folder, path, O_RDONLY | O_CLOEXEC | flags);
    return descriptor < 0 ? -errno : descriptor;
}

int sm_open_direct(int folder, const char *path)
{
    int descriptor = open_to_read(folder, path, O_DIRECT);
    return descriptor == -EINVAL ? SM_DIRECT_REFUSED : descriptor;
}

static int open_by_name(const sm_file *file, bool direct)
{
    return direct ? sm_open_direct(AT_FDCWD, file->name) : open_to_read(AT_FDCWD, file->name, 0);
}

/* Never 0, which marks the files that the job itself writes. */
static uint64_t stamp_from(const struct stat *status)
{
    uint64_t nanoseconds = (uint64_t)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec;
    return (nanoseconds + status->st_ino + (uint64_t)status->st_size) << 1 | 1;
}

static uint64_t stamp_of(int descriptor)
{
    struct stat status = {0};
    fstat(descriptor, &status);
    return stamp_from(&status);
}

uint64_t sm_path_stamp(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? stamp_from(&status) : 0;
}

int64_t sm_unless_changed(const sm_file *file, int descriptor, int64_t result)
{
    return file->stamp && stamp_of(descriptor) != file->stamp ? SM_FILE_CHANGED : result;
}

int64_t sm_read_result(const sm_file *file, int descriptor, bool direct, int64_t result)
{
    return direct && result == -EINVAL ? SM_DIRECT_REFUSED
                                       : sm_unless_changed(file, descriptor, result);
}

void sm_expect_scans(int descriptor)
{
    posix_fadvise(descriptor, 0, 0, POSIX_FADV_SEQUENTIAL);
}

static int open_descriptors(sm_file *file)
{
    file->descriptor = open_by_name(file, false);
    if (file->descriptor < 0)
        return file->descriptor;
    if (file->flags & SM_DIRECT && (file->direct_descriptor = open_by_name(file, true)) < 0)
        return file->direct_descriptor;
    file->stamp = stamp_of(file->descriptor);
    sm_expect_scans(file->descriptor);
    off_t size = lseek(file->descriptor, 0, SEEK_END);
    if (size < 0)
        return -errno;
    file->size = (uint64_t)size;
    return 0;
}

int sm_file_open(sm_file *file, const char *path, const sm_backend *backend, unsigned flags)
{
    *file = (sm_file){.backend = backend,
                      .name = path,
                      .descriptor = -1,
                      .direct_descriptor = -1,
                      .flags = flags};
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    /* Opening a pipe would wait for its writer, and closing it would end that writer. */
    if (!S_ISREG(status.st_mode) && !S_ISBLK(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -ESPIPE;
    int code = open_descriptors(file);
    if (code < 0 || flags & SM_REOPEN)
        sm_file_close(file);
    return code;
}

void sm_file_close(sm_file *file)
{
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->direct_descriptor >= 0)
        close(file->direct_descriptor);
    file->descriptor = -1;
    file->direct_descriptor = -1;
}

bool sm_reads_directly(const sm_file *file, uint64_t offset, const void *buffer, size_t bytes)
{
    return file->flags & SM_DIRECT && (offset | (uintptr_t)buffer | bytes) % SM_BLOCK_BYTES == 0;
}

int sm_borrow_descriptor(const sm_file *file, bool direct)
{
    if (file->flags & SM_REOPEN)
        return open_by_name(file, direct);
    return direct ? file->direct_descriptor : file->descriptor;
}

void sm_return_descriptor(const sm_file *file, int descriptor)
{
    if (file->flags & SM_REOPEN)
        close(descriptor);
}

int64_t sm_descriptor_read(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    bool direct = sm_reads_directly(file, offset, buffer, bytes);
    int descriptor = sm_borrow_descriptor(file, direct);
    if (descriptor < 0)
        return descriptor;
    int64_t result = pread(descriptor, buffer, bytes, (off_t)offset);
    result = sm_read_result(file, descriptor, direct, result < 0 ? -errno : result);
    sm_return_descriptor(file, descriptor);
    return result;
}

/* Pages that could not be written stay, since they are the only copy. */
void sm_write_and_drop(int descriptor, int64_t offset, int64_t bytes)
{
    unsigned wait =
        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
    if (sync_file_range(descriptor, offset, bytes, wait) == 0)
        posix_fadvise(descriptor, offset, bytes, POSIX_FADV_DONTNEED);
}

int64_t sm_descriptor_write(const sm_file *file, uint64_t offset, const void *data, size_t bytes)
{
    int64_t written = pwrite(file->descriptor, data, bytes, (off_t)offset);
    if (written < 0)
        return -errno;
    /* The disk takes each finished stretch while the job goes on, so the last sync is short. */
    off_t first = (off_t)offset / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
    off_t end = ((off_t)offset + written) / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
    if (file->flags & (SM_DURABLE | SM_EVICT) && end > first)
        sync_file_range(file->descriptor, first, end - first, SYNC_FILE_RANGE_WRITE);
    /* Blocks that are reserved in bulk save the file system an account of each. */
    if (file->flags & SM_DURABLE && end > first)
        (void)fallocate(file->descriptor, FALLOC_FL_KEEP_SIZE, end, (off_t)2 * WRITE_BACK_BYTES);
    /* One stretch behind, so that there is little to wait for. A durable file is left out, since
     * waiting would use up the write error that its sync must report. */
    if ((file->flags & (SM_DURABLE | SM_EVICT)) == SM_EVICT && end > first && first > 0)
        sm_write_and_drop(file->descriptor, first - WRITE_BACK_BYTES, end - first);
    return written;
}

void sm_descriptor_passed(const sm_file *file, uint64_t offset, size_t bytes)
{
    int descriptor = file->flags & SM_EVICT ? sm_borrow_descriptor(file, false) : -1;
    if (descriptor < 0)
        return;
    /* The kernel drops only folios that lie wholly inside the range. */
    off_t first = (off_t)(offset - offset % LARGEST_FOLIO);
    off_t length = (off_t)(offset + bytes) - first;
    posix_fadvise(descriptor, first, length, POSIX_FADV_DONTNEED);
    sm_return_descriptor(file, descriptor);
}
