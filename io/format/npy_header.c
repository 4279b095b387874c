#include "io/format/npy_header.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *sm_npy_type(sm_dtype dtype)
{
    static const char *const types[] = {
        [SM_FLOAT32] = "f4", [SM_FLOAT64] = "f8", [SM_FLOAT16] = "f2", [SM_INT8] = "i1",
        [SM_UINT8] = "u1",   [SM_INT16] = "i2",   [SM_UINT16] = "u2",  [SM_INT32] = "i4",
        [SM_UINT32] = "u4",  [SM_INT64] = "i8",   [SM_UINT64] = "u8",
    };
    return types[dtype];
}

void sm_npy_header_of(char header[SM_NPY_HEADER_BYTES], const char *type, const char *shape)
{
    /* The magic string, version 1.0, and the length of the text that follows. */
    static const char preamble[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, SM_NPY_HEADER_BYTES - 10,
                                    0};
    memcpy(header, preamble, sizeof preamble);
    size_t length = sizeof preamble;
    length +=
        (size_t)snprintf(header + length, SM_NPY_HEADER_BYTES - length,
                         "{'descr': '<%s', 'fortran_order': False, 'shape': (%s), }", type, shape);
    memset(header + length, ' ', SM_NPY_HEADER_BYTES - length);
    header[SM_NPY_HEADER_BYTES - 1] = '\n';
}

void sm_npy_header(char header[SM_NPY_HEADER_BYTES], sm_dtype dtype, uint64_t rows,
                   uint64_t columns)
{
    char shape[48];
    if (columns)
        snprintf(shape, sizeof shape, "%" PRIu64 ", %" PRIu64, rows, columns);
    else
        snprintf(shape, sizeof shape, "%" PRIu64 ",", rows);
    sm_npy_header_of(header, sm_npy_type(dtype), shape);
}
