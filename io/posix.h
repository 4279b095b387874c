/* The built-in backends, and the files and folders that they serve. The caller owns every
 * structure and string. Functions return 0 or a negative errno. */
#ifndef SM_IO_POSIX_H
#define SM_IO_POSIX_H

#include "backend.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

extern const sm_backend sm_read_backend;

/* A file that shrinks while it is mapped raises SIGBUS. The backend maps pages over the workspace,
 * which must be private memory of ordinary pages. */
extern const sm_backend sm_mmap_backend;

/* Fails with -ENOTSUP if this build has no io_uring, and otherwise as the kernel refuses it. */
int sm_uring_backend(const sm_backend **backend);

enum {
    SM_DIRECT = 1, /* bypass the page cache */
    SM_EVICT = 2,  /* drop blocks from the page cache behind the scan */
    SM_REOPEN = 4  /* hold no descriptor between reads, for data sets of very many files */
};

/* In place of an errno. */
enum {
    SM_DIRECT_REFUSED = -4096, /* the file system does not take SM_DIRECT */
    SM_FILE_CHANGED = -4097    /* an input was written to since it was opened */
};

/* Opens a file for reading. `path` becomes its name. A pipe gives -ESPIPE, and is left unopened. */
int sm_file_open(sm_file *file, const char *path, const sm_backend *backend, unsigned flags);
void sm_file_close(sm_file *file);

/* A volume in an existing folder. Named files are on the disk once they are closed. The structure
 * must stay at its address. */
typedef struct sm_folder {
    sm_volume volume;
    const sm_backend *backend;
    unsigned flags;
    int descriptor;
} sm_folder;

int sm_folder_open(sm_folder *folder, const char *path, const sm_backend *backend, unsigned flags);
void sm_folder_close(sm_folder *folder);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
