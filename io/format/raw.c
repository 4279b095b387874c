/* Bare numbers, row after row, whose type and width the user gives. */
#include "io/format/dense.h"
#include "io/format/npy_header.h"

#include <inttypes.h>

static const char *const names[] = {
    [SM_FLOAT32] = "float32", [SM_FLOAT64] = "float64", [SM_FLOAT16] = "float16",
    [SM_INT8] = "int8",       [SM_UINT8] = "uint8",     [SM_INT16] = "int16",
    [SM_UINT16] = "uint16",   [SM_INT32] = "int32",     [SM_UINT32] = "uint32",
    [SM_INT64] = "int64",     [SM_UINT64] = "uint64",
};

sm_status sm_make_raw_header(const char *dtype, uint32_t columns, sm_dense_header *header,
                             sm_error *error)
{
    if (!dtype || columns == 0)
        return sm_fail(error, SM_WRONG_CALL, "a raw file needs both --dtype and --dims");
    if (columns > SM_MOST_COLUMNS)
        return sm_fail(error, SM_WRONG_CALL, "--dims is at most %" PRIu64, SM_MOST_COLUMNS);
    *header = (sm_dense_header){.rows = SM_UNTIL_END, .columns = columns};
    const char *code = dtype;
    for (sm_dtype named = SM_FLOAT32; named <= SM_UINT64; named++)
        if (strcmp(dtype, names[named]) == 0)
            code = sm_npy_type(named);
    if (sm_parse_npy_type(code, header) && !header->string_bytes)
        return SM_OK;
    return sm_fail(error, SM_WRONG_CALL,
                   "--dtype %s is not one of float16, float32, float64, int8 to int64, uint8 to "
                   "uint64, or a NumPy code such as '>f4'",
                   dtype);
}
