/* The zip files that NumPy and SciPy call .npz, by way of minizip, which allocates a little. */
#ifndef SM_IO_FORMAT_ZIP_H
#define SM_IO_FORMAT_ZIP_H

#include "io/format/unpack.h"

enum {
    SM_ZIP_LIBRARY_BYTES = 128 * 1024,
    SM_MOST_MEMBERS = 8,
    SM_MEMBER_NAME_BYTES = 48
};

typedef struct sm_member {
    char name[SM_MEMBER_NAME_BYTES];
    sm_packed packed;
} sm_member;

typedef struct sm_zip_catalog {
    sm_member members[SM_MOST_MEMBERS]; /* the first of them */
    size_t listed;
    uint64_t count;
} sm_zip_catalog;

/* Finds where the members lie, reading through `window`. */
sm_status sm_read_zip_catalog(sm_window *window, const sm_file *file, sm_zip_catalog *catalog);

typedef struct sm_zip_stream {
    sm_channel *channel;
    const sm_file *file;
    uint64_t position;
    uint64_t size;
    sm_window *window; /* this and the rest serve reading */
    const char *shown;
    uint64_t shown_begin;
    size_t shown_bytes;
} sm_zip_stream;

/* Writes members uncompressed, with 64-bit sizes and a fixed date, so that equal arrays give equal
 * files. It must stay at its address, and be closed after a failure too. */
typedef struct sm_zip_writer {
    sm_zip_stream stream;
    void *archive;
} sm_zip_writer;

sm_status sm_zip_open(sm_zip_writer *writer, sm_channel *channel, const sm_file *file);
sm_status sm_zip_begin_member(sm_zip_writer *writer, const char *name);
sm_status sm_zip_write(sm_zip_writer *writer, const void *data, size_t bytes);
sm_status sm_zip_close(sm_zip_writer *writer);

#endif
