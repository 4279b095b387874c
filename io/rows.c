#include "io/rows.h"

size_t sm_dtype_bytes(sm_dtype dtype)
{
    static const unsigned char bytes[] = {
        [SM_FLOAT32] = 4, [SM_FLOAT64] = 8, [SM_FLOAT16] = 2, [SM_INT8] = 1,
        [SM_UINT8] = 1,   [SM_INT16] = 2,   [SM_UINT16] = 2,  [SM_INT32] = 4,
        [SM_UINT32] = 4,  [SM_INT64] = 8,   [SM_UINT64] = 8,
    };
    return bytes[dtype];
}
