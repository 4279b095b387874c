/* Files as the engine sees them: a backend moves their bytes, and a volume makes them.
 * The caller owns every structure here. Operations return a negative errno on failure, and may be
 * called from several threads at once, with 32 KiB of stack to use. */
#ifndef SM_IO_BACKEND_H
#define SM_IO_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum {
    SM_BLOCK_BYTES = 4096
};

typedef enum sm_status {
    SM_OK,
    SM_WRONG_CALL, /* options that are out of range or contradict each other */
    SM_BAD_INPUT,
    SM_IO_FAILED,
    SM_NO_ROOM, /* the workspace is too small; see needed_bytes */
    SM_CANCELLED
} sm_status;

/* The first failure of a job. */
typedef struct sm_error {
    sm_status status;
    size_t needed_bytes; /* with SM_NO_ROOM: a workspace that will do for all that is known yet */
    char message[1024];  /* one line: file, place, cause and cure */
} sm_error;

typedef struct sm_backend sm_backend;

typedef struct sm_file {
    const sm_backend *backend;
    const char *name; /* for messages */
    uint64_t size;    /* of an input; the capacity of a file in memory */
    void *context;    /* the backend's; the bytes of a file in memory */
    int descriptor;   /* this and the rest belong to the built-in backends */
    int direct_descriptor;
    unsigned flags;
    uint64_t stamp;
} sm_file;

/* A read in flight. Offset, length and buffer are multiples of SM_BLOCK_BYTES at first; after a
 * short read the engine submits the remainder. */
typedef struct sm_request {
    const sm_file *file;
    uint64_t offset;
    unsigned char *buffer;
    size_t bytes;
    int64_t result; /* set by reap, as `read` would return it */
    void *owner;    /* the engine's */
} sm_request;

struct sm_backend {
    const char *name;
    /* Return the bytes moved, which may be fewer than asked for; a read gives 0 at the end. */
    int64_t (*read)(const sm_file *file, uint64_t offset, void *buffer, size_t bytes);
    int64_t (*write)(const sm_file *file, uint64_t offset, const void *data, size_t bytes);

    /* All that follows is optional. */

    /* The address of a file that is wholly in memory. */
    const void *(*address)(const sm_file *file);
    /* Places the file's pages over `buffer`, and ordinary memory there again. A file that ends
     * before the range does gives -ENODATA. */
    int (*map)(const sm_file *file, uint64_t offset, void *buffer, size_t bytes);
    void (*unmap)(void *buffer, size_t bytes);
    /* Told of each range that a scan has finished with. */
    void (*passed)(const sm_file *file, uint64_t offset, size_t bytes);

    /* Reads in flight. Each thread has a queue of queue_bytes, which holds queue_depth requests.
     * `submit` queues one, `start` sends those queued, and `reap` waits for any one of them. */
    size_t queue_bytes;
    unsigned queue_depth;
    int (*open_queue)(void *queue);
    int (*submit)(void *queue, sm_request *request);
    int (*start)(void *queue);
    int (*reap)(void *queue, sm_request **done);
    void (*close_queue)(void *queue);
};

/* A place for scratch or result files, which can be written at any offset and read back. */
typedef struct sm_volume sm_volume;
struct sm_volume {
    /* Makes an empty file. Scratch files have no name, and vanish when they are closed. */
    int (*create)(sm_volume *volume, const char *name, sm_file *file);
    int (*close)(sm_volume *volume, sm_file *file);
    uint64_t (*free_bytes)(sm_volume *volume); /* optional */
    void *context;
    /* Only for checkpoints. `open` sets the size of a file to read, or gives -ENOENT. `rename`
     * replaces `to` in one step. */
    int (*open)(sm_volume *volume, const char *name, sm_file *file);
    int (*rename)(sm_volume *volume, const char *from, const char *to);
};

#define SM_CHECKPOINT_NAME "checkpoint"

extern const sm_backend sm_memory_backend;

sm_file sm_memory_file(const char *name, void *bytes, size_t size);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
