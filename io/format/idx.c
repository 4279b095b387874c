/* The IDX files of MNIST: two zeros, a type, a count of dimensions, and then big-endian numbers. */
#include "io/format/dense.h"

#include <endian.h>

sm_status sm_read_idx_header(sm_source *source, sm_dense_header *header)
{
    static const char *const types[16] = {
        [0x08] = "u1",  [0x09] = "i1",  [0x0b] = ">i2",
        [0x0c] = ">i4", [0x0d] = ">f4", [0x0e] = ">f8",
    };
    *header = (sm_dense_header){0};
    unsigned char magic[4];
    SM_TRY(sm_read_header_bytes(source, header, magic, sizeof magic));
    header->dimensions = magic[3];
    if (magic[0] || magic[1] || magic[2] >= 16 || !types[magic[2]] || header->dimensions == 0 ||
        header->dimensions > SM_MOST_DIMENSIONS)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: this is not an IDX file; name its format with --format", source->name);
    sm_parse_npy_type(types[magic[2]], header);
    for (unsigned dimension = 0; dimension < header->dimensions; dimension++) {
        uint32_t size = 0;
        SM_TRY(sm_read_header_bytes(source, header, &size, sizeof size));
        header->shape[dimension] = be32toh(size);
    }
    return sm_flatten_shape(source, header);
}
