/* Hashes of a result's files, by xxHash. */
#ifndef SM_IO_DIGEST_H
#define SM_IO_DIGEST_H

#include "io/error.h"

enum {
    SM_DIGEST_BYTES = 33 /* 32 hexadecimal digits and a terminator */
};

/* Of the names and bytes of all files under `folder` but those named summary.json. */
sm_status sm_digest_folder(const char *folder, char digest[SM_DIGEST_BYTES], sm_error *error);

/* The digest that `folder` would have if it held this file alone. */
sm_status sm_digest_file(const char *folder, const char *name, char digest[SM_DIGEST_BYTES],
                         sm_error *error);

#endif
