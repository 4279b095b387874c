/* Writes a zip file of a few uncompressed members, with a fixed date, so that equal arrays give
 * equal files. The caller supplies the writer and starts it. A failed write shows at the finish. */
#ifndef SM_IO_FORMAT_ZIP_WRITER_H
#define SM_IO_FORMAT_ZIP_WRITER_H

#include "io/format/zip.h"

typedef struct sm_written_member {
    const char *name;
    uint64_t offset;
    uint64_t bytes;
    uint32_t checksum;
} sm_written_member;

typedef struct sm_zip_writer {
    sm_writer writer;
    sm_written_member members[SM_MOST_MEMBERS];
    size_t count;
} sm_zip_writer;

/* `name` must last until the finish. */
void sm_zip_begin_member(sm_zip_writer *zip, const char *name);
void sm_zip_write(sm_zip_writer *zip, const void *data, size_t bytes);
sm_status sm_zip_finish(sm_zip_writer *zip);

#endif
