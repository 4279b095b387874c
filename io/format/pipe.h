/* Standard input and other pipes as files that are read in order. A pipe remembers its first
 * bytes, so that it can be looked at and then read from the start. The caller owns the memory. */
#ifndef SM_IO_FORMAT_PIPE_H
#define SM_IO_FORMAT_PIPE_H

#include "io/backend.h"

enum {
    SM_PIPE_HEAD_BYTES = 64 * 1024
};

typedef struct sm_pipe {
    uint64_t position;
    unsigned char head[SM_PIPE_HEAD_BYTES];
} sm_pipe;

/* The path "-" is standard input. Returns 0 or a negative errno. */
int sm_pipe_open(sm_file *file, sm_pipe *pipe, const char *path);
void sm_pipe_close(sm_file *file);

bool sm_is_pipe(const sm_file *file);

#endif
