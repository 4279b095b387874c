/* Jobs on real files, through every backend and flag, and through backends that misbehave. */
#ifndef SM_TESTS_BACKENDS_H
#define SM_TESTS_BACKENDS_H

#include "tests/unit/support.h"

#include <limits.h>

/* What the faulty backends and their volume do. Reads and writes are always cut short or
 * interrupted at random, and queued reads end in any order. */
extern struct faults {
    _Atomic uint64_t operations; /* so far */
    uint64_t failing;            /* the one that gives EIO, from 1; 0: none */
    _Atomic int open_queues;
    _Atomic int open_files;
} faults;

enum {
    FAULTY_READS,
    FAULTY_QUEUE,
    DISK_KINDS = 16
};

/* A job whose scratch, results and inputs lie in a temporary folder. */
typedef struct disk {
    sm_job *job;
    sm_error error;
    const sm_backend *backend;
    unsigned flags;
    char path[PATH_MAX];
    sm_folder folder;
    sm_volume faulty_volume;
    void *workspace;
    struct {
        char path[PATH_MAX];
        sm_file file;
    } inputs[4];
    size_t input_count;
} disk;

/* False where the machine refuses that kind: io_uring, or direct I/O. */
bool disk_open(disk *disk, int kind, size_t request_bytes);

/* Closes the job and opens another, with the backend and volumes filled in. */
void disk_restart(disk *disk, sm_settings settings, size_t workspace_bytes);

const sm_file *disk_input(disk *disk, const void *bytes, size_t size);
void disk_close(disk *disk);

/* From now on that call fails on this thread with `code`, or if that is 0, ends the test. */
void deny_system_call(int number, int code);

/* An emulator takes no filter from the program that it runs. */
bool can_deny_system_calls(void);

/* A new folder in the current one, which unlike the system's temporary folder is on a disk. */
void make_test_folder(char path[PATH_MAX]);
void remove_test_folder(const char *path);

/* "folder/name", valid until the next call. */
const char *path_in(const char *folder, const char *name);

void write_file(const char *path, const void *bytes, size_t size);

/* The caller frees the bytes, which a zero follows. NULL if there is no such file. */
char *read_file(const char *path, size_t *size);

#endif
