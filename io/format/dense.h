/* Binary files of dense numbers. Each reader consumes a format's header, and says what follows. */
#ifndef SM_IO_FORMAT_DENSE_H
#define SM_IO_FORMAT_DENSE_H

#include "io/format/entries.h"

enum {
    SM_MOST_DIMENSIONS = 32
};

#define SM_UNTIL_END UINT64_MAX

typedef struct sm_dense_header {
    sm_dtype dtype;
    bool big_endian;
    bool extended;       /* long doubles, which are read as SM_FLOAT64 */
    size_t string_bytes; /* of each element, if they are strings and not numbers */
    bool prefixed;       /* each row begins with its length, as an int32 */
    bool fortran_order;  /* the first index runs fastest */
    unsigned dimensions;
    uint64_t shape[SM_MOST_DIMENSIONS];
    uint64_t rows; /* or SM_UNTIL_END */
    uint32_t columns;
    uint64_t bytes; /* of the header */
} sm_dense_header;

/* An array of strings is no error here, since .npz files hold one. */
sm_status sm_read_npy_header(sm_source *source, sm_dense_header *header);
sm_status sm_read_idx_header(sm_source *source, sm_dense_header *header);
sm_status sm_read_vecs_header(sm_source *source, sm_dtype dtype, sm_dense_header *header);
sm_status sm_read_bin_header(sm_source *source, sm_dtype dtype, sm_dense_header *header);

/* For a raw file, which has none. `dtype` is a name or a code of NumPy's: float32, >f4. */
sm_status sm_make_raw_header(const char *dtype, uint32_t columns, sm_dense_header *header,
                             sm_error *error);

/* Sets the type from one of NumPy's codes, if that is a real number or a string. */
bool sm_parse_npy_type(const char *code, sm_dense_header *header);

/* Sets the rows and columns from the shape: all dimensions after the first are flattened. */
sm_status sm_flatten_shape(const sm_source *source, sm_dense_header *header);

/* Consumes `bytes` of a header, which must be there. */
sm_status sm_read_header_bytes(sm_source *source, sm_dense_header *header, void *to, size_t bytes);

/* The bytes of a number, and of a row, in the file. */
size_t sm_stored_bytes(const sm_dense_header *header);
uint64_t sm_stored_row_bytes(const sm_dense_header *header);

/* Brings numbers as they are stored to the header's dtype, in place. */
void sm_normalize_numbers(const sm_dense_header *header, void *numbers, size_t count);

/* Fails unless the `bytes` after the header are whole rows, as many as it declares. Then the
 * header's count is exact. */
sm_status sm_check_length(const sm_source *source, sm_dense_header *header, uint64_t bytes);

#endif
