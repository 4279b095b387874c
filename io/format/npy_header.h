/* The header of the .npy files that starmeans writes. */
#ifndef SM_IO_FORMAT_NPY_HEADER_H
#define SM_IO_FORMAT_NPY_HEADER_H

#include "io/rows.h"

enum {
    SM_NPY_HEADER_BYTES = 128
};

/* NumPy's code for a type, without the byte order: "f4". */
const char *sm_npy_type(sm_dtype dtype);

/* With 0 columns the array has one dimension. */
void sm_npy_header(char header[SM_NPY_HEADER_BYTES], sm_dtype dtype, uint64_t rows,
                   uint64_t columns);

/* The same from NumPy's code for any type, and the text of a shape. */
void sm_npy_header_of(char header[SM_NPY_HEADER_BYTES], const char *type, const char *shape);

#endif
