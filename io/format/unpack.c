/* ISA-L inflates about four times as fast as zlib, and allocates nothing. */
#include "io/format/unpack.h"

#include "io/format/pipe.h"

#include <errno.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

enum {
    PIPE_READ_BYTES = 16 * 1024,
    LARGEST_STEP = 1 << 30
};

static const unsigned char gzip_magic[] = {0x1f, 0x8b, 0x08};

struct sm_unpacker_work {
    struct inflate_state state;
    struct isal_gzip_header header;
    bool in_header;
    unsigned char piped[PIPE_READ_BYTES];
};

size_t sm_unpacker_work_bytes(void)
{
    return sizeof(struct sm_unpacker_work);
}

static sm_status fail(const sm_unpacker *unpacker, const char *cause)
{
    return sm_fail(unpacker->reader.window.channel->error, SM_BAD_INPUT,
                   "%s: %s; copy or download the file again", unpacker->packed.array.file->name,
                   cause);
}

static sm_status read_pipe(sm_unpacker *unpacker, void *to, size_t capacity, size_t *count)
{
    const sm_file *file = unpacker->packed.array.file;
    sm_channel *channel = unpacker->reader.window.channel;
    int64_t result = -EINTR;
    while (result == -EINTR || result == -EAGAIN)
        result = file->backend->read(file, unpacker->taken, to, capacity);
    if (result < 0)
        return sm_fail_io(channel->error, file->name, "read", result);
    *count = (size_t)result;
    unpacker->taken += *count;
    channel->traffic.bytes += *count;
    channel->traffic.requests++;
    return SM_OK;
}

/* Afterwards stored bytes are held, unless they have ended. */
static sm_status hold(sm_unpacker *unpacker)
{
    if (unpacker->held)
        return SM_OK;
    if (sm_is_pipe(unpacker->packed.array.file)) {
        unpacker->next = unpacker->work->piped;
        return read_pipe(unpacker, unpacker->work->piped, PIPE_READ_BYTES, &unpacker->held);
    }
    const void *bytes = NULL;
    SM_TRY(sm_reader_take(&unpacker->reader, LARGEST_STEP, &bytes, &unpacker->held));
    unpacker->next = bytes;
    unpacker->taken += unpacker->held;
    return SM_OK;
}

static void begin_stream(sm_unpacker *unpacker)
{
    struct sm_unpacker_work *work = unpacker->work;
    isal_inflate_init(&work->state);
    isal_gzip_header_init(&work->header);
    work->in_header = unpacker->packed.packing == SM_GZIP;
    work->state.crc_flag = work->in_header ? ISAL_GZIP_NO_HDR_VER : ISAL_DEFLATE;
}

static sm_status detect_gzip(sm_unpacker *unpacker)
{
    SM_TRY(hold(unpacker));
    size_t more = sm_is_pipe(unpacker->packed.array.file);
    while (more && unpacker->held < sizeof gzip_magic) {
        SM_TRY(read_pipe(unpacker, unpacker->work->piped + unpacker->held, 1, &more));
        unpacker->held += more;
    }
    bool gzip = unpacker->held >= sizeof gzip_magic &&
                memcmp(unpacker->next, gzip_magic, sizeof gzip_magic) == 0;
    unpacker->packed.packing = gzip ? SM_GZIP : SM_PLAIN;
    return SM_OK;
}

static bool is_deflated(const sm_unpacker *unpacker)
{
    return unpacker->packed.packing == SM_GZIP || unpacker->packed.packing == SM_ZIP_DEFLATED;
}

sm_status sm_unpack_start(sm_unpacker *unpacker, const sm_packed *packed)
{
    unpacker->packed = *packed;
    unpacker->taken = 0;
    unpacker->held = 0;
    unpacker->checksum = 0;
    sm_reader_start(&unpacker->reader, packed->array, 1, 0, packed->bytes);
    if (packed->packing == SM_PLAIN_OR_GZIP)
        SM_TRY(detect_gzip(unpacker));
    if (is_deflated(unpacker))
        begin_stream(unpacker);
    return SM_OK;
}

static void consume(sm_unpacker *unpacker, size_t count)
{
    unpacker->next += count;
    unpacker->held -= count;
}

static sm_status copy_some(sm_unpacker *unpacker, void *to, size_t capacity, size_t *count)
{
    if (!unpacker->held && sm_is_pipe(unpacker->packed.array.file))
        return read_pipe(unpacker, to, capacity, count);
    SM_TRY(hold(unpacker));
    *count = unpacker->held < capacity ? unpacker->held : capacity;
    if (*count) {
        memcpy(to, unpacker->next, *count);
        consume(unpacker, *count);
    }
    return SM_OK;
}

/* After a gzip member may come another, or the zeros that pad a tape block. */
static sm_status find_member(sm_unpacker *unpacker, bool *found)
{
    *found = false;
    if (unpacker->packed.packing != SM_GZIP)
        return SM_OK;
    SM_TRY(hold(unpacker));
    while (unpacker->held && *unpacker->next == 0) {
        consume(unpacker, 1);
        SM_TRY(hold(unpacker));
    }
    *found = unpacker->held > 0;
    if (*found)
        begin_stream(unpacker);
    return SM_OK;
}

static sm_status inflate_step(sm_unpacker *unpacker, void *to, size_t capacity, size_t *count)
{
    struct sm_unpacker_work *work = unpacker->work;
    struct inflate_state *state = &work->state;
    SM_TRY(hold(unpacker));
    bool starved = unpacker->held == 0;
    state->next_in = starved ? work->piped : (uint8_t *)unpacker->next;
    state->avail_in = (uint32_t)unpacker->held;
    state->next_out = to;
    state->avail_out = (uint32_t)capacity;
    int code = work->in_header ? isal_read_gzip_header(state, &work->header) : isal_inflate(state);
    if (code < 0)
        return fail(unpacker, "the compressed data is damaged");
    work->in_header = work->in_header && code != ISAL_DECOMP_OK;
    if (!starved)
        consume(unpacker, unpacker->held - state->avail_in);
    *count = capacity - state->avail_out;
    if (starved && *count == 0 && state->block_state != ISAL_BLOCK_FINISH)
        return fail(unpacker, "the compressed data is cut short");
    return SM_OK;
}

static sm_status inflate_some(sm_unpacker *unpacker, void *to, size_t capacity, size_t *count)
{
    for (*count = 0; *count == 0;) {
        bool more = true;
        if (unpacker->work->state.block_state == ISAL_BLOCK_FINISH)
            SM_TRY(find_member(unpacker, &more));
        if (!more)
            break;
        SM_TRY(inflate_step(unpacker, to, capacity, count));
    }
    return SM_OK;
}

sm_status sm_unpack(sm_unpacker *unpacker, void *to, size_t capacity, size_t *count)
{
    if (capacity > LARGEST_STEP)
        capacity = LARGEST_STEP;
    SM_TRY((is_deflated(unpacker) ? inflate_some : copy_some)(unpacker, to, capacity, count));
    if (unpacker->packed.packing < SM_ZIP_STORED)
        return SM_OK;
    if (*count)
        unpacker->checksum = crc32_gzip_refl(unpacker->checksum, to, *count);
    else if (unpacker->checksum != unpacker->packed.checksum)
        return fail(unpacker, "an array does not match its checksum");
    return SM_OK;
}
