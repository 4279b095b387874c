/* The bytes of one input, in order: from a file through its backend, or from a pipe. Gzip is
 * undone on the way, and text is brought to UTF-8 without a byte-order mark. The caller supplies
 * the memory. A source is read once, since a pipe cannot be read again; peek to look ahead. */
#ifndef SM_IO_FORMAT_SOURCE_H
#define SM_IO_FORMAT_SOURCE_H

#include "io/format/unpack.h"

#include <iconv.h>

enum {
    SM_LONGEST_LINE = 64 * 1024 * 1024,
    SM_LEAST_SOURCE_BYTES = 64 * 1024, /* so this much can always be peeked at */
    SM_WORKSPACE_PER_BUFFERED = 32,    /* bytes that give any importer's source one byte more */
    SM_SOURCE_SLACK = 64,              /* bytes that may be read past those that are shown */
    SM_UNDECODED_BYTES = 16 * 1024
};

typedef struct sm_source {
    const char *name;
    sm_error *error;
    uint64_t line; /* the last one handed out, from 1 */

    char *buffer; /* of capacity + SM_SOURCE_SLACK; touched only as far as lines and peeks need */
    size_t capacity;
    char *next; /* buffered, and not yet consumed */
    char *stop;
    bool ended; /* nothing follows `stop` */

    sm_unpacker unpacker;
    iconv_t decoder;
    char *undecoded; /* of SM_UNDECODED_BYTES */
    size_t undecoded_bytes;
    uint64_t decoded_lines;
    size_t workspace_bytes; /* the job's, to name one that holds a longer line */
} sm_source;

/* Begins at the start of `file`, which may be gzipped. */
sm_status sm_source_open(sm_source *source, const sm_file *file);

/* Begins at the start of a part of a file. */
sm_status sm_source_open_packed(sm_source *source, const sm_packed *packed);

/* Lets go of the file, so that it can be closed while the phase runs on. */
void sm_source_close(sm_source *source);

/* Declares the rest to be text. `decoder` converts it to UTF-8; NULL if it is that already. */
sm_status sm_source_begin_text(sm_source *source, iconv_t decoder);

/* Shows all that is buffered, which is at least `least` <= capacity bytes unless the input ends
 * first. They stay valid until the next peek, read or line, and the caller may overwrite them. */
sm_status sm_source_peek(sm_source *source, size_t least, char **bytes, size_t *count);

/* Consumes bytes that a peek has shown. */
static inline void sm_source_skip(sm_source *source, size_t count)
{
    source->next += count;
}

/* Copies and consumes `bytes`; fewer only at the end. Large reads bypass the buffer. */
sm_status sm_source_read(sm_source *source, void *to, size_t bytes, size_t *count);

/* Consumes a line, which ends in LF, CRLF, CR or the input's end. Its ending is replaced by a zero.
 * `line` is NULL at the end. A line that the buffer cannot hold fails as below. */
sm_status sm_source_line(sm_source *source, char **line, size_t *length);

/* The same, with the ending left as it is. */
sm_status sm_source_bare_line(sm_source *source, char **line, size_t *length);

/* Copies and consumes as many whole lines as fit, without counting them: none at the end, or if the
 * first is too long. `capacity` is below the source's. */
sm_status sm_source_lines(sm_source *source, char *to, size_t capacity, size_t *count);

/* A source of such lines, which follow line `line`. */
static inline sm_source sm_source_of_lines(const char *name, sm_error *error, uint64_t line,
                                           char *text, size_t bytes)
{
    return (sm_source){name, error, line, .next = text, .stop = text + bytes, .ended = true};
}

static inline bool sm_source_is_over(const sm_source *source)
{
    return source->ended && source->next == source->stop;
}

#endif
