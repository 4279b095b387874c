/* The volume in a folder of the file system. */
#include "io/descriptor.h"
#include "io/error.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

static int create_named(const sm_folder *folder, const char *name, int flags, mode_t mode,
                        sm_file *file)
{
    file->descriptor = openat(folder->descriptor, name, O_RDWR | O_CREAT | O_CLOEXEC | flags, mode);
    if (file->descriptor < 0)
        return -errno;
    if (!(file->flags & SM_DIRECT))
        return 0;
    file->direct_descriptor = sm_open_direct(folder->descriptor, name);
    return file->direct_descriptor < 0 ? file->direct_descriptor : 0;
}

/* A name is needed for a moment where O_TMPFILE is missing, and to open a file twice. */
static int create_scratch(const sm_folder *folder, sm_file *file)
{
    if (!(file->flags & SM_DIRECT)) {
        file->descriptor = openat(folder->descriptor, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
        if (file->descriptor >= 0)
            return 0;
    }
    char name[64];
    int code = -EEXIST;
    for (unsigned attempt = 0; code == -EEXIST; attempt++) {
        snprintf(name, sizeof name, SM_SCRATCH_PREFIX "%d-%u", getpid(), attempt);
        code = create_named(folder, name, O_EXCL, 0600, file);
    }
    if (file->descriptor >= 0 && unlinkat(folder->descriptor, name, 0) < 0)
        return -errno;
    return code;
}

static int create_file(sm_volume *volume, const char *name, sm_file *file)
{
    const sm_folder *folder = volume->context;
    *file = (sm_file){.backend = folder->backend,
                      .name = name ? name : SM_SCRATCH_NAME,
                      .descriptor = -1,
                      .direct_descriptor = -1,
                      .flags = folder->flags | (name ? SM_DURABLE : 0)};
    int code =
        name ? create_named(folder, name, O_TRUNC, 0666, file) : create_scratch(folder, file);
    if (code < 0)
        sm_file_close(file);
    else
        sm_expect_scans(file->descriptor);
    return code;
}

/* Gives back the blocks that were reserved past the end. A full disk or a quota may first show
 * here. */
static int finish_writing(int descriptor)
{
    off_t size = lseek(descriptor, 0, SEEK_END);
    return size < 0 || ftruncate(descriptor, size) < 0 || fdatasync(descriptor) < 0 ? -errno : 0;
}

static int close_file(sm_volume *volume, sm_file *file)
{
    (void)volume;
    int code = file->flags & SM_DURABLE ? finish_writing(file->descriptor) : 0;
    sm_file_close(file);
    return code;
}

static int open_file(sm_volume *volume, const char *name, sm_file *file)
{
    const sm_folder *folder = volume->context;
    *file = (sm_file){.backend = folder->backend,
                      .name = name,
                      .descriptor = openat(folder->descriptor, name, O_RDONLY | O_CLOEXEC),
                      .direct_descriptor = -1};
    struct stat status;
    if (file->descriptor < 0 || fstat(file->descriptor, &status) < 0) {
        int code = -errno;
        sm_file_close(file);
        return code;
    }
    file->size = (uint64_t)status.st_size;
    return 0;
}

static int rename_file(sm_volume *volume, const char *from, const char *to)
{
    const sm_folder *folder = volume->context;
    return renameat(folder->descriptor, from, folder->descriptor, to) < 0 ? -errno : 0;
}

static uint64_t free_bytes(sm_volume *volume)
{
    const sm_folder *folder = volume->context;
    struct statvfs status;
    if (fstatvfs(folder->descriptor, &status) < 0 || status.f_blocks == 0)
        return UINT64_MAX; /* unknown, which must not refuse a job */
    return (uint64_t)status.f_bavail * status.f_frsize;
}

int sm_folder_open(sm_folder *folder, const char *path, const sm_backend *backend, unsigned flags)
{
    *folder = (sm_folder){
        .volume = {create_file, close_file, free_bytes, folder, open_file, rename_file},
        .backend = backend,
        .flags = flags & (SM_DIRECT | SM_EVICT),
        .descriptor = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC),
    };
    return folder->descriptor < 0 ? -errno : 0;
}

void sm_folder_close(sm_folder *folder)
{
    if (folder->descriptor >= 0)
        close(folder->descriptor);
    folder->descriptor = -1;
}
