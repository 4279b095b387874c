/* The .fbin, .u8bin and .i8bin of the big-ann benchmarks: the rows and the columns as uint32, and
 * then the numbers. */
#include "io/format/dense.h"

sm_status sm_read_bin_header(sm_source *source, sm_dtype dtype, sm_dense_header *header)
{
    *header = (sm_dense_header){.dtype = dtype, .dimensions = 2};
    uint32_t shape[2];
    SM_TRY(sm_read_header_bytes(source, header, shape, sizeof shape));
    header->shape[0] = shape[0];
    header->shape[1] = shape[1];
    return sm_flatten_shape(source, header);
}
