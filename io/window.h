/* The block layer. A window shows any range of a file as contiguous memory, whatever the backend,
 * by fetching the blocks that hold it. A channel is one thread's way to the backends. The caller
 * supplies the memory of both. The sm_file that a window last read must outlive the window. */
#ifndef SM_IO_WINDOW_H
#define SM_IO_WINDOW_H

#include "io/error.h"
#include "io/rows.h"
#include "io/sizes.h"

typedef struct sm_traffic {
    uint64_t bytes;
    uint64_t requests;
    double seconds; /* spent waiting for reads and writes */
} sm_traffic;

/* What the sizes of channels and windows depend on. */
typedef struct sm_io_settings {
    const sm_backend *backend; /* the one that may queue or map; others only read and lend */
    size_t request_bytes;      /* a multiple of SM_BLOCK_BYTES */
} sm_io_settings;

typedef struct sm_window sm_window;

typedef struct sm_channel {
    sm_io_settings settings;
    sm_error *error;
    sm_traffic traffic;
    void *queue; /* of the backend's queue_bytes */
    bool queue_open;
    unsigned in_flight;
    sm_window *windows;
} sm_channel;

/* One buffer of a window, and the range that it holds or awaits. */
typedef struct sm_pane {
    unsigned char *buffer;
    sm_request *requests;
    const sm_file *file;
    uint64_t begin;
    uint64_t end;
    unsigned in_flight;
    bool awaited; /* prefetched for the next fetch */
    size_t mapped_bytes;
} sm_pane;

struct sm_window {
    sm_channel *channel;
    sm_window *next;
    size_t capacity;
    sm_pane panes[2]; /* the second only where reads can be in flight */
    unsigned shown;
};

/* Waits for all reads in flight and undoes all mappings. The windows' memory is then free. */
void sm_channel_close(sm_channel *channel);

size_t sm_window_alignment(const sm_io_settings *settings);
size_t sm_window_bytes(const sm_io_settings *settings, size_t capacity);

/* The window must stay at its address until it or its channel is closed. */
void sm_window_init(sm_window *window, sm_channel *channel, size_t capacity, void *memory);

/* Frees one window's memory before the channel closes. A mapped input that has changed leaves a
 * failure in the channel's error. */
void sm_window_close(sm_window *window);

/* Shows `bytes` <= capacity of `array` from byte `at`, until the next fetch. A file that ends
 * before they do is an error. */
sm_status sm_window_fetch(sm_window *window, sm_array array, uint64_t at, size_t bytes,
                          const void **data);

/* Starts on the range that the next fetch will ask for, if the backend can work meanwhile. */
sm_status sm_window_prefetch(sm_window *window, sm_array array, uint64_t at, size_t bytes);

/* Drops what was prefetched, since the file may have been written meanwhile. */
void sm_window_forget(sm_window *window);

/* Copies a range of any length through the window. */
sm_status sm_window_copy(sm_window *window, sm_array array, uint64_t at, void *to, size_t bytes);

sm_status sm_channel_write(sm_channel *channel, sm_array array, uint64_t at, const void *data,
                           size_t bytes);

/* A monotonic clock. */
double sm_seconds(void);

#endif
