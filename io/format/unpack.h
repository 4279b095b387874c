/* The bytes that a file, a pipe or a member of a zip file stands for, inflated and checked.
 * The caller supplies the memory. A stream that is damaged or cut short is an error. */
#ifndef SM_IO_FORMAT_UNPACK_H
#define SM_IO_FORMAT_UNPACK_H

#include "io/stream.h"

typedef enum sm_packing {
    SM_PLAIN,
    SM_GZIP,
    SM_PLAIN_OR_GZIP, /* as the first bytes show */
    SM_ZIP_STORED,
    SM_ZIP_DEFLATED
} sm_packing;

typedef struct sm_packed {
    sm_array array;
    uint64_t bytes; /* as stored; a pipe is read to its end */
    sm_packing packing;
    uint32_t checksum; /* of a zip member */
} sm_packed;

typedef struct sm_unpacker {
    sm_reader reader;
    struct sm_unpacker_work *work; /* of sm_unpacker_work_bytes */
    sm_packed packed;
    uint64_t taken; /* of the stored bytes */
    const unsigned char *next;
    size_t held;
    uint32_t checksum;
} sm_unpacker;

size_t sm_unpacker_work_bytes(void);

sm_status sm_unpack_start(sm_unpacker *unpacker, const sm_packed *packed);

/* Gives some bytes, at most `capacity` > 0; none only at the end. */
sm_status sm_unpack(sm_unpacker *unpacker, void *to, size_t capacity, size_t *count);

#endif
