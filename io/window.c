#include "io/window.h"

#include "io/posix.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

double sm_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

size_t sm_window_alignment(const sm_io_settings *settings)
{
    return settings->backend->map ? (size_t)sysconf(_SC_PAGESIZE) : SM_BLOCK_BYTES;
}

/* A range may begin anywhere in its first block. */
static size_t pane_bytes(const sm_io_settings *settings, size_t capacity)
{
    size_t alignment = sm_window_alignment(settings);
    return sm_round_up(capacity, alignment) + alignment;
}

static size_t pane_requests(const sm_io_settings *settings, size_t capacity)
{
    return pane_bytes(settings, capacity) / settings->request_bytes + 1;
}

size_t sm_window_bytes(const sm_io_settings *settings, size_t capacity)
{
    size_t pane = pane_bytes(settings, capacity);
    if (!settings->backend->submit)
        return pane;
    return 2 * (pane + pane_requests(settings, capacity) * sizeof(sm_request));
}

void sm_window_init(sm_window *window, sm_channel *channel, size_t capacity, void *memory)
{
    const sm_io_settings *settings = &channel->settings;
    *window = (sm_window){.channel = channel, .next = channel->windows, .capacity = capacity};
    channel->windows = window;
    window->panes[0].buffer = memory;
    if (!settings->backend->submit)
        return;
    size_t pane = pane_bytes(settings, capacity);
    window->panes[1].buffer = window->panes[0].buffer + pane;
    window->panes[0].requests = (sm_request *)(window->panes[1].buffer + pane);
    window->panes[1].requests = window->panes[0].requests + pane_requests(settings, capacity);
}

static sm_status fail_short(sm_channel *channel, const sm_file *file, uint64_t end)
{
    return sm_fail(channel->error, SM_IO_FAILED,
                   "%s: the file ends before byte %" PRIu64 "; was it changed during the run?",
                   file->name, end);
}

/* Accounts for a request's result. What remains to be read stays in the request. */
static sm_status advance(sm_channel *channel, sm_request *request)
{
    const sm_pane *pane = request->owner;
    if (request->result == -EINTR || request->result == -EAGAIN)
        return SM_OK;
    if (request->result < 0)
        return sm_fail_io(channel->error, request->file->name, "read", request->result);
    if (request->result == 0)
        return fail_short(channel, request->file, pane->end);
    channel->traffic.bytes += (uint64_t)request->result;
    channel->traffic.requests++;
    request->offset += (uint64_t)request->result;
    request->buffer += request->result;
    request->bytes = request->offset >= pane->end ? 0 : request->bytes - (size_t)request->result;
    return SM_OK;
}

static sm_status submit(sm_channel *channel, sm_request *request)
{
    int code = channel->settings.backend->submit(channel->queue, request);
    if (code < 0)
        return sm_fail_io(channel->error, request->file->name, "queue a read", code);
    ((sm_pane *)request->owner)->in_flight++;
    channel->in_flight++;
    return SM_OK;
}

static sm_status reap(sm_channel *channel, sm_request **done)
{
    int code = channel->settings.backend->reap(channel->queue, done);
    if (code < 0)
        return sm_fail_io(channel->error, channel->settings.backend->name, "wait for a read", code);
    ((sm_pane *)(*done)->owner)->in_flight--;
    channel->in_flight--;
    return SM_OK;
}

static sm_status resume(sm_channel *channel, sm_request *request)
{
    SM_TRY(advance(channel, request));
    return request->bytes ? submit(channel, request) : SM_OK;
}

static sm_status complete_one(sm_channel *channel)
{
    sm_request *request = NULL;
    SM_TRY(reap(channel, &request));
    return resume(channel, request);
}

static sm_status await(sm_channel *channel, const sm_pane *pane)
{
    while (pane->in_flight)
        SM_TRY(complete_one(channel));
    return SM_OK;
}

static uint64_t pane_origin(const sm_channel *channel, const sm_pane *pane)
{
    return pane->begin - pane->begin % sm_window_alignment(&channel->settings);
}

/* The request for the run of blocks at `offset`. */
static sm_request run_at(const sm_channel *channel, sm_pane *pane, uint64_t offset)
{
    uint64_t left = sm_round_up(pane->end, SM_BLOCK_BYTES) - offset;
    size_t most = channel->settings.request_bytes;
    return (sm_request){
        .file = pane->file,
        .offset = offset,
        .buffer = pane->buffer + (offset - pane_origin(channel, pane)),
        .bytes = left < most ? left : most,
        .owner = pane,
    };
}

static sm_status read_pane(sm_channel *channel, sm_pane *pane)
{
    const sm_file *file = pane->file;
    for (uint64_t offset = pane_origin(channel, pane); offset < pane->end;
         offset += channel->settings.request_bytes) {
        sm_request run = run_at(channel, pane, offset);
        while (run.bytes) {
            run.result = file->backend->read(file, run.offset, run.buffer, run.bytes);
            SM_TRY(advance(channel, &run));
        }
    }
    return SM_OK;
}

static sm_status queue_pane(sm_channel *channel, sm_pane *pane)
{
    const sm_backend *backend = channel->settings.backend;
    int code = channel->queue_open ? 0 : backend->open_queue(channel->queue);
    if (code < 0)
        return sm_fail_io(channel->error, backend->name, "open a queue", code);
    channel->queue_open = true;
    sm_request *request = pane->requests;
    for (uint64_t offset = pane_origin(channel, pane); offset < pane->end;
         offset += channel->settings.request_bytes) {
        while (channel->in_flight >= backend->queue_depth)
            SM_TRY(complete_one(channel));
        *request = run_at(channel, pane, offset);
        SM_TRY(submit(channel, request++));
    }
    code = backend->start(channel->queue);
    return code < 0 ? sm_fail_io(channel->error, pane->file->name, "start a read", code) : SM_OK;
}

static sm_status map_pane(sm_channel *channel, sm_pane *pane)
{
    uint64_t origin = pane_origin(channel, pane);
    size_t bytes = pane->end - origin;
    if (bytes > pane->mapped_bytes)
        pane->mapped_bytes = bytes;
    int code = pane->file->backend->map(pane->file, origin, pane->buffer, bytes);
    if (code == -ENODATA)
        return fail_short(channel, pane->file, pane->end);
    if (code < 0)
        return sm_fail_io(channel->error, pane->file->name, "read", code);
    channel->traffic.bytes += bytes;
    channel->traffic.requests++;
    return SM_OK;
}

static void unmap_pane(const sm_channel *channel, sm_pane *pane)
{
    if (pane->mapped_bytes)
        channel->settings.backend->unmap(pane->buffer, pane->mapped_bytes);
    pane->mapped_bytes = 0;
}

static void report_passed(const sm_pane *pane)
{
    if (pane->file && pane->file->backend->passed)
        pane->file->backend->passed(pane->file, pane->begin, pane->end - pane->begin);
}

/* A mapping shows later changes to its file, so an input is checked once more as the pane leaves
 * it. A read of no bytes does that. */
static sm_status leave_file(sm_channel *channel, const sm_pane *pane)
{
    const sm_file *file = pane->file;
    if (!pane->mapped_bytes || !file->stamp ||
        file->backend->read(file, 0, pane->buffer, 0) != SM_FILE_CHANGED)
        return SM_OK;
    return sm_fail_io(channel->error, file->name, "read", SM_FILE_CHANGED);
}

static bool queues(const sm_channel *channel, const sm_file *file)
{
    return file->backend == channel->settings.backend && file->backend->submit;
}

/* Sets a pane to a new range. The bytes are there once it has no reads in flight. */
static sm_status fill(sm_channel *channel, sm_pane *pane, const sm_file *file, uint64_t begin,
                      size_t bytes)
{
    SM_TRY(await(channel, pane));
    if (file != pane->file)
        SM_TRY(leave_file(channel, pane));
    sm_pane before = *pane;
    pane->file = file;
    pane->begin = begin;
    pane->end = begin + bytes;
    if (file->backend == channel->settings.backend && file->backend->map) {
        /* Pages leave the cache only once they are no longer mapped. */
        SM_TRY(map_pane(channel, pane));
        report_passed(&before);
        return SM_OK;
    }
    unmap_pane(channel, pane);
    report_passed(&before);
    return queues(channel, file) ? queue_pane(channel, pane) : read_pane(channel, pane);
}

static sm_status show(sm_window *window, const sm_file *file, uint64_t begin, size_t bytes)
{
    const sm_pane *ahead = &window->panes[!window->shown];
    bool prefetched = ahead->awaited && ahead->file == file && ahead->begin == begin &&
                      ahead->end >= begin + bytes;
    sm_window_forget(window);
    if (prefetched)
        window->shown = !window->shown;
    else
        SM_TRY(fill(window->channel, &window->panes[window->shown], file, begin, bytes));
    return await(window->channel, &window->panes[window->shown]);
}

sm_status sm_window_fetch(sm_window *window, sm_array array, uint64_t at, size_t bytes,
                          const void **data)
{
    assert(bytes <= window->capacity);
    sm_channel *channel = window->channel;
    const sm_file *file = array.file;
    uint64_t begin = array.offset + at;
    *data = window->panes[0].buffer;
    if (bytes == 0)
        return SM_OK;
    if (file->backend->address) {
        *data = (const char *)file->backend->address(file) + begin;
        return begin + bytes > file->size ? fail_short(channel, file, begin + bytes) : SM_OK;
    }
    double start = sm_seconds();
    SM_TRY(show(window, file, begin, bytes));
    channel->traffic.seconds += sm_seconds() - start;
    const sm_pane *pane = &window->panes[window->shown];
    *data = pane->buffer + (begin - pane_origin(channel, pane));
    return SM_OK;
}

sm_status sm_window_prefetch(sm_window *window, sm_array array, uint64_t at, size_t bytes)
{
    assert(bytes <= window->capacity);
    if (bytes == 0 || !queues(window->channel, array.file))
        return SM_OK;
    sm_pane *ahead = &window->panes[!window->shown];
    double start = sm_seconds();
    SM_TRY(fill(window->channel, ahead, array.file, array.offset + at, bytes));
    ahead->awaited = true;
    window->channel->traffic.seconds += sm_seconds() - start;
    return SM_OK;
}

void sm_window_forget(sm_window *window)
{
    window->panes[!window->shown].awaited = false;
}

sm_status sm_window_copy(sm_window *window, sm_array array, uint64_t at, void *to, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += window->capacity) {
        size_t piece = bytes - done < window->capacity ? bytes - done : window->capacity;
        const void *data = NULL;
        SM_TRY(sm_window_fetch(window, array, at + done, piece, &data));
        memcpy((char *)to + done, data, piece);
    }
    return SM_OK;
}

sm_status sm_channel_write(sm_channel *channel, sm_array array, uint64_t at, const void *data,
                           size_t bytes)
{
    const sm_file *file = array.file;
    double start = sm_seconds();
    for (size_t done = 0; done < bytes;) {
        int64_t result = file->backend->write(file, array.offset + at + done,
                                              (const char *)data + done, bytes - done);
        if (result == -EINTR || result == -EAGAIN)
            continue;
        if (result <= 0)
            return sm_fail_io(channel->error, file->name, "write", result ? result : -ENOSPC);
        done += (size_t)result;
    }
    channel->traffic.seconds += sm_seconds() - start;
    return SM_OK;
}

/* Waits for a pane's reads even after a failure, which stays in the channel's error. */
static void abandon_reads(sm_channel *channel, const sm_pane *pane)
{
    for (sm_request *done = NULL; pane->in_flight && reap(channel, &done) == SM_OK;)
        if (done->owner != pane)
            (void)resume(channel, done);
}

void sm_window_close(sm_window *window)
{
    sm_channel *channel = window->channel;
    for (sm_pane *pane = window->panes; pane < window->panes + 2; pane++) {
        abandon_reads(channel, pane);
        (void)leave_file(channel, pane);
        unmap_pane(channel, pane);
        report_passed(pane);
    }
    sm_window **link = &channel->windows;
    while (*link != window)
        link = &(*link)->next;
    *link = window->next;
}

void sm_channel_close(sm_channel *channel)
{
    for (sm_request *done = NULL; channel->in_flight && reap(channel, &done) == SM_OK;)
        continue;
    while (channel->windows)
        sm_window_close(channel->windows);
    if (channel->queue_open)
        channel->settings.backend->close_queue(channel->queue);
    channel->queue_open = false;
}
