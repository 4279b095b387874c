/* Sequential reading and writing of records, over the block layer. The caller supplies the memory.
 */
#ifndef SM_IO_STREAM_H
#define SM_IO_STREAM_H

#include "io/window.h"

#include <string.h>

typedef struct sm_reader {
    sm_window window;
    sm_array array;
    uint64_t at;  /* the first byte not yet fetched */
    uint64_t end; /* both count from the array's start */
    size_t record_bytes;
    const unsigned char *next; /* fetched, and not yet handed out */
    const unsigned char *stop;
} sm_reader;

/* Will read records [first, end) of `array`. A record must fit the window. */
void sm_reader_start(sm_reader *reader, sm_array array, size_t record_bytes, uint64_t first,
                     uint64_t end);

/* Hands out up to `most` records, valid until the next call; none only at the end. */
sm_status sm_reader_take(sm_reader *reader, size_t most, const void **records, size_t *count);

/* Copies the next `count` records, which must be there. */
sm_status sm_reader_copy(sm_reader *reader, void *records, size_t count);

/* The next record, or NULL at the end. */
static inline sm_status sm_reader_next(sm_reader *reader, const void **record)
{
    size_t count = 0;
    if (reader->next == reader->stop)
        return sm_reader_take(reader, 1, record, &count);
    *record = reader->next;
    reader->next += reader->record_bytes;
    return SM_OK;
}

/* A failure to write stays in the channel's error, and sm_writer_flush returns it. */
typedef struct sm_writer {
    sm_channel *channel;
    unsigned char *buffer;
    size_t capacity;
    size_t used;
    sm_array array;
    uint64_t flushed;
} sm_writer;

void sm_writer_start(sm_writer *writer, sm_array array);
sm_status sm_writer_flush(sm_writer *writer);
void sm_writer_spill(sm_writer *writer, const void *data, size_t bytes);

static inline void sm_write(sm_writer *writer, const void *data, size_t bytes)
{
    if (bytes > writer->capacity - writer->used) {
        sm_writer_spill(writer, data, bytes);
        return;
    }
    memcpy(writer->buffer + writer->used, data, bytes);
    writer->used += bytes;
}

/* The bytes written since the start. */
static inline uint64_t sm_writer_length(const sm_writer *writer)
{
    return writer->flushed + writer->used;
}

#endif
