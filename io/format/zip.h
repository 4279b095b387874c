/* Finds the members of the zip files that NumPy and SciPy call .npz. minizip cannot serve: as
 * Debian ships it, it misreads the zip64 fields, which Python writes from 2 GiB on. */
#ifndef SM_IO_FORMAT_ZIP_H
#define SM_IO_FORMAT_ZIP_H

#include "io/format/unpack.h"

enum {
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

#endif
