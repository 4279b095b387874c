#include "io/format/dense.h"

#include <inttypes.h>

/* Sizes below this can be added and rounded without wrapping. */
#define LARGEST_ARRAY ((uint64_t)1 << 60)

sm_status sm_read_header_bytes(sm_source *source, sm_dense_header *header, void *to, size_t bytes)
{
    size_t count = 0;
    SM_TRY(sm_source_read(source, to, bytes, &count));
    header->bytes += count;
    if (count == bytes)
        return SM_OK;
    return sm_fail(source->error, SM_BAD_INPUT, "%s: the file %s", source->name,
                   header->bytes ? "ends inside its header; was it cut short?" : "is empty");
}

size_t sm_stored_bytes(const sm_dense_header *header)
{
    return header->extended ? sizeof(long double) : sm_dtype_bytes(header->dtype);
}

uint64_t sm_stored_row_bytes(const sm_dense_header *header)
{
    return header->columns * sm_stored_bytes(header) + (header->prefixed ? sizeof(int32_t) : 0);
}

sm_status sm_flatten_shape(const sm_source *source, sm_dense_header *header)
{
    uint64_t columns = 1;
    for (unsigned dimension = 1; dimension < header->dimensions; dimension++)
        if (__builtin_mul_overflow(columns, header->shape[dimension], &columns) ||
            columns > SM_MOST_COLUMNS)
            return sm_fail(source->error, SM_BAD_INPUT,
                           "%s: the header declares more than the limit of %" PRIu64 " columns",
                           source->name, SM_MOST_COLUMNS);
    if (columns == 0)
        return sm_fail(source->error, SM_BAD_INPUT, "%s: the array has no columns", source->name);
    header->columns = (uint32_t)columns;
    header->rows = header->dimensions ? header->shape[0] : 1;
    header->fortran_order &= header->dimensions > 1 && columns > 1;
    if (header->rows > LARGEST_ARRAY / sm_stored_row_bytes(header))
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: the header declares %" PRIu64 " rows, more than a file can hold",
                       source->name, header->rows);
    return SM_OK;
}

static inline void reverse_each(unsigned char *bytes, size_t count, size_t size)
{
    for (; count > 0; count--, bytes += size)
        for (size_t low = 0; low < size / 2; low++) {
            unsigned char byte = bytes[low];
            bytes[low] = bytes[size - 1 - low];
            bytes[size - 1 - low] = byte;
        }
}

void sm_normalize_numbers(const sm_dense_header *header, void *numbers, size_t count)
{
    if (header->big_endian)
        reverse_each(numbers, count, sm_stored_bytes(header));
    for (size_t index = 0; header->extended && index < count; index++) {
        long double stored = 0;
        memcpy(&stored, (char *)numbers + index * sizeof stored, sizeof stored);
        double value = (double)stored;
        memcpy((char *)numbers + index * sizeof value, &value, sizeof value);
    }
}

sm_status sm_check_length(const sm_source *source, sm_dense_header *header, uint64_t bytes)
{
    uint64_t row_bytes = sm_stored_row_bytes(header);
    uint64_t rows = bytes / row_bytes;
    if (header->rows == SM_UNTIL_END && bytes % row_bytes)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: the file ends inside row %" PRIu64 ", of %" PRIu64 " bytes; %s",
                       source->name, rows, row_bytes,
                       header->prefixed ? "was it cut short?" : "check --dtype and --dims");
    if (header->rows == SM_UNTIL_END)
        header->rows = rows;
    if (rows < header->rows)
        return sm_fail_cut_short(source, rows, header->rows, "rows");
    if (bytes > header->rows * row_bytes)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: more bytes follow the %" PRIu64 " rows that its header declares; "
                       "save one array to a file",
                       source->name, header->rows);
    return SM_OK;
}
