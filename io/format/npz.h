/* What an .npz file holds: a sparse matrix of SciPy's, or one dense array. */
#ifndef SM_IO_FORMAT_NPZ_H
#define SM_IO_FORMAT_NPZ_H

#include "io/format/dense.h"
#include "io/format/zip.h"

typedef enum sm_npz_layout {
    SM_NPZ_DENSE,
    SM_NPZ_CSR,
    SM_NPZ_CSC,
    SM_NPZ_COO
} sm_npz_layout;

/* Largest first. */
typedef enum sm_npz_array {
    SM_NPZ_VALUES,
    SM_NPZ_MINOR, /* the columns of the entries; in CSC their rows */
    SM_NPZ_MAJOR, /* where each row, or in CSC each column, starts; in COO the entries' rows */
    SM_NPZ_ARRAYS
} sm_npz_array;

typedef struct sm_npz {
    sm_npz_layout layout;
    sm_packed arrays[SM_NPZ_ARRAYS]; /* each a .npy file; a dense array has only values */
    uint64_t rows;                   /* this and the rest describe a sparse matrix */
    uint32_t columns;
    uint64_t entries;
    sm_dtype dtype;
} sm_npz;

/* Reads the small members and the headers of the others, through the source, and checks that their
 * lengths agree. `file` must allow reads at any offset. */
sm_status sm_read_npz(sm_source *source, const sm_file *file, sm_npz *npz);

#endif
