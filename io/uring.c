/* The io_uring backend: a ring for each thread, whose reads stay in flight while it computes. */
#include "config.h"

#include "io/descriptor.h"

#include <errno.h>

#ifdef HAVE_LIBURING

#include <liburing.h>

enum {
    DEPTH = 64,
    RING_BYTES = 2 * 4096, /* the kernel maps these beside the workspace, so they are counted */
    LONGEST_READ = 1 << 30
};

static int open_queue(void *ring)
{
    return io_uring_queue_init(DEPTH, ring, 0);
}

static void close_queue(void *ring)
{
    io_uring_queue_exit(ring);
}

static bool is_direct(const sm_request *request)
{
    return sm_reads_directly(request->file, request->offset, request->buffer, request->bytes);
}

static int submit(void *ring, sm_request *request)
{
    const sm_file *file = request->file;
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    if (!entry)
        return -EBUSY;
    if (file->flags & SM_REOPEN) {
        /* Each read in flight would hold a descriptor, which is what the flag is to avoid. */
        request->result =
            sm_descriptor_read(file, request->offset, request->buffer, request->bytes);
        io_uring_prep_nop(entry);
    } else {
        unsigned bytes = request->bytes < LONGEST_READ ? (unsigned)request->bytes : LONGEST_READ;
        io_uring_prep_read(entry, sm_borrow_descriptor(file, is_direct(request)), request->buffer,
                           bytes, request->offset);
    }
    io_uring_sqe_set_data(entry, request);
    return 0;
}

/* Entries that the kernel cannot take yet stay in the ring for the next call. */
static int send_and_wait(struct io_uring *ring, unsigned completions)
{
    int code = io_uring_submit_and_wait(ring, completions);
    return code >= 0 || code == -EINTR || code == -EAGAIN || code == -EBUSY ? 0 : code;
}

static int start(void *ring)
{
    return send_and_wait(ring, 0);
}

static int reap(void *ring, sm_request **done)
{
    struct io_uring_cqe *completion = NULL;
    while (io_uring_peek_cqe(ring, &completion) != 0) {
        int code = send_and_wait(ring, 1);
        if (code < 0)
            return code;
    }
    sm_request *request = io_uring_cqe_get_data(completion);
    const sm_file *file = request->file;
    if (!(file->flags & SM_REOPEN))
        request->result =
            sm_read_result(file, file->descriptor, is_direct(request), completion->res);
    io_uring_cqe_seen(ring, completion);
    *done = request;
    return 0;
}

static const sm_backend uring_backend = {
    .name = "uring",
    .read = sm_descriptor_read,
    .write = sm_descriptor_write,
    .passed = sm_descriptor_passed,
    .queue_bytes = sizeof(struct io_uring) + RING_BYTES,
    .queue_depth = DEPTH,
    .open_queue = open_queue,
    .submit = submit,
    .start = start,
    .reap = reap,
    .close_queue = close_queue,
};

int sm_uring_backend(const sm_backend **backend)
{
    struct io_uring ring;
    int code = open_queue(&ring);
    if (code < 0)
        return code;
    bool can_read = ring.features & IORING_FEAT_RW_CUR_POS; /* came with plain reads, in 5.6 */
    close_queue(&ring);
    if (!can_read)
        return -ENOSYS;
    *backend = &uring_backend;
    return 0;
}

#else

int sm_uring_backend(const sm_backend **backend)
{
    (void)backend;
    return -ENOTSUP;
}

#endif
