/* Writes CSV with RFC 4180 quoting through an sm_writer of at least a block. Each call writes one
 * cell and the byte after it, a comma or a line feed. sm_writer_flush reports any failure. */
#ifndef SM_IO_FORMAT_CSV_WRITER_H
#define SM_IO_FORMAT_CSV_WRITER_H

#include "io/format/number.h"
#include "io/stream.h"

#include <math.h>

/* Text that a spreadsheet would run as a formula gets a leading apostrophe. */
bool sm_is_formula(const char *text, size_t length);
void sm_csv_text(sm_writer *writer, const char *text, size_t length, char after);

/* The project's own words, such as a header, as they are. */
static inline void sm_csv_literal(sm_writer *writer, const char *text)
{
    sm_write(writer, text, strlen(text));
}

static inline char *sm_csv_begin_number(sm_writer *writer)
{
    if (writer->capacity - writer->used < SM_NUMBER_BYTES)
        (void)sm_writer_flush(writer);
    return (char *)writer->buffer + writer->used;
}

static inline void sm_csv_end_number(sm_writer *writer, char *end, char after)
{
    *end = after;
    writer->used = (size_t)(end + 1 - (char *)writer->buffer);
}

static inline void sm_csv_integer(sm_writer *writer, int64_t value, char after)
{
    char *text = sm_csv_begin_number(writer);
    *text = '-';
    uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
    sm_csv_end_number(writer, sm_print_unsigned(text + (value < 0), magnitude), after);
}

/* 15 significant digits. A NaN is an empty cell. */
static inline void sm_csv_real(sm_writer *writer, double value, char after)
{
    char *text = sm_csv_begin_number(writer);
    sm_csv_end_number(writer, isnan(value) ? text : sm_print_real(text, value), after);
}

#endif
