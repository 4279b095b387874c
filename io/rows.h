/* Where the rows of a data set lie in files. Numbers are little-endian and aligned to their size.
 * The caller owns the files and arrays. */
#ifndef SM_IO_ROWS_H
#define SM_IO_ROWS_H

#include "backend.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum sm_dtype {
    SM_FLOAT32,
    SM_FLOAT64,
    SM_FLOAT16,
    SM_INT8,
    SM_UINT8,
    SM_INT16,
    SM_UINT16,
    SM_INT32,
    SM_UINT32,
    SM_INT64,
    SM_UINT64
} sm_dtype;

size_t sm_dtype_bytes(sm_dtype dtype);

/* Records that follow each other from `offset` on. Absent when `file` is NULL. */
typedef struct sm_array {
    const sm_file *file;
    uint64_t offset;
} sm_array;

/* Consecutive dense rows in one file. */
typedef struct sm_part {
    sm_array values;
    uint64_t first_row;
    uint64_t rows;
} sm_part;

typedef struct sm_rows {
    uint64_t count;
    uint32_t columns;
    sm_dtype dtype;
    bool missing_cells; /* a NaN is a missing cell, not an error */

    /* Dense rows: parts in row order, none of them empty. */
    const sm_part *parts;
    size_t part_count;
    size_t row_gap; /* bytes between the end of a row and the next */

    /* Sparse rows (CSR) of float32 or float64, when `starts` is present. */
    sm_array starts;  /* uint64 for each row, and one more; the first is 0 */
    sm_array indices; /* uint32 for each entry, rising within a row */
    sm_array values;
    uint64_t entries;
    uint32_t longest_row; /* no row has more entries */
} sm_rows;

/* UTF-8 strings without terminators. Absent when `starts` is. */
typedef struct sm_strings {
    sm_array starts; /* uint64 offsets into `bytes`, one more than there are strings */
    sm_array bytes;
    uint32_t longest;
} sm_strings;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
