#include "io/stream.h"

#include <assert.h>

void sm_reader_start(sm_reader *reader, sm_array array, size_t record_bytes, uint64_t first,
                     uint64_t end)
{
    assert(record_bytes <= reader->window.capacity);
    sm_window_forget(&reader->window);
    reader->array = array;
    reader->record_bytes = record_bytes;
    reader->at = first * record_bytes;
    reader->end = end * record_bytes;
    reader->next = NULL;
    reader->stop = NULL;
}

static size_t next_bytes(const sm_reader *reader)
{
    size_t most = reader->window.capacity / reader->record_bytes * reader->record_bytes;
    return reader->end - reader->at < most ? reader->end - reader->at : most;
}

static sm_status refill(sm_reader *reader)
{
    size_t bytes = next_bytes(reader);
    const void *data = NULL;
    SM_TRY(sm_window_fetch(&reader->window, reader->array, reader->at, bytes, &data));
    reader->at += bytes;
    reader->next = data;
    reader->stop = reader->next + bytes;
    return sm_window_prefetch(&reader->window, reader->array, reader->at, next_bytes(reader));
}

sm_status sm_reader_take(sm_reader *reader, size_t most, const void **records, size_t *count)
{
    if (reader->next == reader->stop)
        SM_TRY(refill(reader));
    size_t held = (size_t)(reader->stop - reader->next) / reader->record_bytes;
    *count = held < most ? held : most;
    *records = *count ? reader->next : NULL;
    reader->next += *count * reader->record_bytes;
    return SM_OK;
}

sm_status sm_reader_copy(sm_reader *reader, void *records, size_t count)
{
    for (size_t done = 0, taken = 0; done < count; done += taken) {
        const void *data = NULL;
        SM_TRY(sm_reader_take(reader, count - done, &data, &taken));
        assert(data);
        memcpy((char *)records + done * reader->record_bytes, data, taken * reader->record_bytes);
    }
    return SM_OK;
}

void sm_writer_start(sm_writer *writer, sm_array array)
{
    writer->array = array;
    writer->used = 0;
    writer->flushed = 0;
}

static void write_through(sm_writer *writer, const void *data, size_t bytes)
{
    if (sm_failure(writer->channel->error) == SM_OK)
        (void)sm_channel_write(writer->channel, writer->array, writer->flushed, data, bytes);
    writer->flushed += bytes;
}

sm_status sm_writer_flush(sm_writer *writer)
{
    write_through(writer, writer->buffer, writer->used);
    writer->used = 0;
    return sm_failure(writer->channel->error);
}

/* The page cache takes a write in the fewest pieces if it begins and ends on a multiple of a large
 * power of two. So a full buffer is written up to such a place, and the rest waits. */
void sm_writer_spill(sm_writer *writer, const void *data, size_t bytes)
{
    const size_t unit = sm_max(writer->capacity & -writer->capacity, 1);
    const unsigned char *next = data;
    const unsigned char *end = next + bytes;
    while ((size_t)(end - next) > writer->capacity - writer->used) {
        size_t skew = (writer->array.offset + writer->flushed) % unit;
        if (writer->used == 0) {
            size_t direct = (skew + (size_t)(end - next)) / unit * unit - skew;
            write_through(writer, next, direct);
            next += direct;
            continue;
        }
        memcpy(writer->buffer + writer->used, next, writer->capacity - writer->used);
        next += writer->capacity - writer->used;
        write_through(writer, writer->buffer, writer->capacity - skew);
        memmove(writer->buffer, writer->buffer + writer->capacity - skew, skew);
        writer->used = skew;
    }
    memcpy(writer->buffer + writer->used, next, (size_t)(end - next));
    writer->used += (size_t)(end - next);
}
