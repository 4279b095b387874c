#include "io/format/pipe.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

static int64_t read_next(const sm_file *file, void *buffer, size_t bytes)
{
    /* The descriptor may have been inherited in non-blocking mode. */
    struct pollfd waiting = {.fd = file->descriptor, .events = POLLIN};
    ssize_t count = poll(&waiting, 1, -1) < 0 ? -1 : read(file->descriptor, buffer, bytes);
    if (count < 0)
        return -errno;
    ((sm_pipe *)file->context)->position += (uint64_t)count;
    return count;
}

static int64_t pipe_read(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    sm_pipe *pipe = file->context;
    if (offset >= sizeof pipe->head)
        return offset == pipe->position ? read_next(file, buffer, bytes) : -ESPIPE;
    if (offset > pipe->position || pipe->position > sizeof pipe->head)
        return -ESPIPE;
    if (offset == pipe->position) {
        int64_t count = read_next(file, pipe->head + offset, sizeof pipe->head - offset);
        if (count < 0)
            return count;
    }
    if (bytes > pipe->position - offset)
        bytes = pipe->position - offset;
    memcpy(buffer, pipe->head + offset, bytes);
    return (int64_t)bytes;
}

static const sm_backend pipe_backend = {.name = "pipe", .read = pipe_read};

int sm_pipe_open(sm_file *file, sm_pipe *pipe, const char *path)
{
    bool standard = strcmp(path, "-") == 0;
    int descriptor =
        standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -errno;
    pipe->position = 0;
    *file = (sm_file){
        .backend = &pipe_backend,
        .name = standard ? "standard input" : path,
        .context = pipe,
        .descriptor = descriptor,
    };
    return 0;
}

void sm_pipe_close(sm_file *file)
{
    close(file->descriptor);
}

bool sm_is_pipe(const sm_file *file)
{
    return file->backend == &pipe_backend;
}
