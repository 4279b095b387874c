#include "io/format/source.h"

#include "io/sizes.h"

#include <errno.h>
#include <inttypes.h>

enum {
    FILL_BYTES = 256 * 1024,
    LONGEST_CHARACTER = 16, /* in UTF-8, of what one character of any encoding can become */
    SEARCH_BYTES = 1024
};

static size_t held(const sm_source *source)
{
    return (size_t)(source->stop - source->next);
}

sm_status sm_source_open_packed(sm_source *source, const sm_packed *packed)
{
    source->name = packed->array.file->name;
    source->line = 0;
    source->next = source->buffer;
    source->stop = source->buffer;
    source->ended = false;
    source->decoder = NULL;
    return sm_unpack_start(&source->unpacker, packed);
}

sm_status sm_source_open(sm_source *source, const sm_file *file)
{
    sm_packed whole = {.array.file = file, .bytes = file->size, .packing = SM_PLAIN_OR_GZIP};
    return sm_source_open_packed(source, &whole);
}

void sm_source_close(sm_source *source)
{
    sm_window *window = &source->unpacker.reader.window;
    sm_window_close(window);
    sm_window_init(window, window->channel, window->capacity, window->panes[0].buffer);
}

/* Converts what is undecoded, as far as it is whole characters that fit. */
static sm_status convert(sm_source *source, char *to, size_t capacity, size_t *count, bool last)
{
    char *from = source->undecoded;
    char *end = to;
    size_t result = iconv(source->decoder, &from, &source->undecoded_bytes, &end, &capacity);
    bool bad = result == (size_t)-1 && (errno == EILSEQ || (errno == EINVAL && last));
    if (last && !bad)
        iconv(source->decoder, NULL, NULL, &end, &capacity);
    memmove(source->undecoded, from, source->undecoded_bytes);
    *count = (size_t)(end - to);
    for (size_t index = 0; index < *count; index++)
        source->decoded_lines += to[index] == '\n';
    if (bad)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: line %" PRIu64 ": the bytes are not text in that encoding; "
                       "check --encoding",
                       source->name, source->decoded_lines + 1);
    return SM_OK;
}

static sm_status pull(sm_source *source, char *to, size_t capacity, size_t *count)
{
    if (!source->decoder)
        return sm_unpack(&source->unpacker, to, capacity, count);
    bool last = false;
    for (*count = 0; *count == 0 && !last;) {
        size_t space = SM_UNDECODED_BYTES - source->undecoded_bytes;
        size_t added = 0;
        if (space)
            SM_TRY(sm_unpack(&source->unpacker, source->undecoded + source->undecoded_bytes, space,
                             &added));
        source->undecoded_bytes += added;
        last = space && !added;
        SM_TRY(convert(source, to, capacity + LONGEST_CHARACTER, count, last));
    }
    return SM_OK;
}

/* Adds some bytes to a buffer that is not full. A character may reach into the slack. */
static sm_status fill(sm_source *source)
{
    size_t kept = held(source);
    if (source->next != source->buffer)
        memmove(source->buffer, source->next, kept);
    source->next = source->buffer;
    source->stop = source->buffer + kept;
    size_t count = 0;
    SM_TRY(pull(source, source->stop, sm_min(source->capacity - kept, FILL_BYTES), &count));
    source->stop += count;
    source->ended = count == 0;
    return SM_OK;
}

sm_status sm_source_peek(sm_source *source, size_t least, char **bytes, size_t *count)
{
    while (held(source) < sm_min(least, source->capacity) && !source->ended)
        SM_TRY(fill(source));
    *bytes = source->next;
    *count = held(source);
    return SM_OK;
}

sm_status sm_source_begin_text(sm_source *source, iconv_t decoder)
{
    if (decoder) {
        /* What was peeked at is not yet decoded, so begin again. */
        sm_packed packed = source->unpacker.packed;
        SM_TRY(sm_source_open_packed(source, &packed));
        source->decoder = decoder;
        source->undecoded_bytes = 0;
        source->decoded_lines = 0;
    }
    char *bytes = NULL;
    size_t count = 0;
    SM_TRY(sm_source_peek(source, 4, &bytes, &count));
    if (count >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: line 1: the text is not UTF-8; give --encoding UTF-%d", source->name,
                       count >= 4 && !bytes[2] && !bytes[3] ? 32 : 16);
    if (count >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0)
        sm_source_skip(source, 3);
    return SM_OK;
}

sm_status sm_source_read(sm_source *source, void *to, size_t bytes, size_t *count)
{
    for (*count = 0; *count < bytes && (held(source) || !source->ended);) {
        char *end = (char *)to + *count;
        size_t piece = sm_min(held(source), bytes - *count);
        if (piece) {
            memcpy(end, source->next, piece);
            sm_source_skip(source, piece);
        } else if (bytes - *count >= SM_BLOCK_BYTES && !source->decoder) {
            SM_TRY(pull(source, end, bytes - *count, &piece));
            source->ended = piece == 0;
        } else {
            SM_TRY(fill(source));
        }
        *count += piece;
    }
    return SM_OK;
}

/* The first LF or CR, or `stop`. In pieces, lest a search for the one run far past the other. */
static char *find_ending(char *from, char *stop)
{
    for (size_t piece = 0; from < stop; from += piece) {
        piece = sm_min((size_t)(stop - from), SEARCH_BYTES);
        char *feed = memchr(from, '\n', piece);
        char *carriage = memchr(from, '\r', feed ? (size_t)(feed - from) : piece);
        if (feed || carriage)
            return carriage ? carriage : feed;
    }
    return stop;
}

/* For a line or record of `bytes` that starts on line `line` and does not fit its buffer: an error
 * past SM_LONGEST_LINE, and otherwise a refusal that names a workspace which holds it. */
static sm_status refuse_line(const sm_source *source, uint64_t line, size_t bytes)
{
    if (bytes > SM_LONGEST_LINE)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: line %" PRIu64 " is longer than the limit of %d MiB", source->name,
                       line, SM_LONGEST_LINE >> 20);
    source->error->needed_bytes = source->workspace_bytes + SM_WORKSPACE_PER_BUFFERED * bytes;
    return sm_fail(source->error, SM_NO_ROOM,
                   "%s: line %" PRIu64 " has %zu bytes, more than the memory holds", source->name,
                   line, bytes);
}

/* Reads on to the end of a line that fills the buffer, to learn its length. */
static sm_status refuse_this_line(sm_source *source)
{
    size_t bytes = 0;
    for (;;) {
        char *ending = find_ending(source->next, source->stop);
        bytes += (size_t)(ending - source->next);
        if (ending < source->stop || source->ended || bytes > SM_LONGEST_LINE)
            return refuse_line(source, source->line + 1, bytes);
        source->next = source->stop;
        SM_TRY(fill(source));
    }
}

sm_status sm_source_bare_line(sm_source *source, char **line, size_t *length)
{
    char *ending = find_ending(source->next, source->stop);
    /* Only the byte after a CR tells whether the ending is CRLF. */
    while (!source->ended &&
           (ending == source->stop || (*ending == '\r' && ending + 1 == source->stop))) {
        size_t searched = (size_t)(ending - source->next);
        if (held(source) >= source->capacity)
            return refuse_this_line(source);
        SM_TRY(fill(source));
        ending = find_ending(source->next + searched, source->stop);
    }
    *line = held(source) ? source->next : NULL;
    *length = (size_t)(ending - source->next);
    if (!*line)
        return SM_OK;
    if (*length > SM_LONGEST_LINE)
        return refuse_line(source, source->line + 1, *length);
    bool pair = source->stop - ending >= 2 && ending[0] == '\r' && ending[1] == '\n';
    source->next = ending + (ending < source->stop) + pair;
    source->line++;
    return SM_OK;
}

sm_status sm_source_line(sm_source *source, char **line, size_t *length)
{
    SM_TRY(sm_source_bare_line(source, line, length));
    if (*line)
        (*line)[*length] = '\0';
    return SM_OK;
}

sm_status sm_source_lines(sm_source *source, char *to, size_t capacity, size_t *count)
{
    char *text = NULL;
    SM_TRY(sm_source_peek(source, capacity + 1, &text, count));
    if (*count > capacity) {
        *count = capacity;
        while (*count > 0 && text[*count - 1] != '\n' &&
               (text[*count - 1] != '\r' || text[*count] == '\n'))
            --*count;
    }
    memcpy(to, text, *count);
    sm_source_skip(source, *count);
    return SM_OK;
}
