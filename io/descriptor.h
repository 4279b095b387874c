/* What the built-in backends share: operations on a file's descriptors. All of them return a
 * negative errno on failure. */
#ifndef SM_IO_DESCRIPTOR_H
#define SM_IO_DESCRIPTOR_H

#include "io/posix.h"

enum {
    SM_DURABLE = 256 /* beside the public flags: the file will be synced when it is closed */
};

/* Begins the name that a scratch file may have for a moment. */
#define SM_SCRATCH_PREFIX ".starmeans-scratch-"

/* Opens the descriptor of an SM_DIRECT file that bypasses the cache. */
int sm_open_direct(int folder, const char *path);

/* Whether a read can take that descriptor. The remainder of a short read cannot. */
bool sm_reads_directly(const sm_file *file, uint64_t offset, const void *buffer, size_t bytes);

/* A descriptor for one operation, opened on the spot under SM_REOPEN. */
int sm_borrow_descriptor(const sm_file *file, bool direct);
void sm_return_descriptor(const sm_file *file, int descriptor);

/* Gives `result`, or SM_FILE_CHANGED if an input is no longer as it was opened. A write sets the
 * file's time before its bytes, so what was read before a check that passes is unchanged. */
int64_t sm_unless_changed(const sm_file *file, int descriptor, int64_t result);

/* Changes when the file is written to or replaced. 0 if the path names no plain file. */
uint64_t sm_path_stamp(const char *path);

/* What a read comes to, given the system's result. */
int64_t sm_read_result(const sm_file *file, int descriptor, bool direct, int64_t result);

/* Takes a range out of the page cache, unwritten pages too. With 0 bytes it runs to the end. */
void sm_write_and_drop(int descriptor, int64_t offset, int64_t bytes);

/* The operations of sm_backend. */
int64_t sm_descriptor_read(const sm_file *file, uint64_t offset, void *buffer, size_t bytes);
int64_t sm_descriptor_write(const sm_file *file, uint64_t offset, const void *data, size_t bytes);
void sm_descriptor_passed(const sm_file *file, uint64_t offset, size_t bytes);

/* Doubles the kernel's prefetch, which makes cold reads about as fast as io_uring's. */
void sm_expect_scans(int descriptor);

#endif
