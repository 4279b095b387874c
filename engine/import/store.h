/* Rows on scratch as a whole: copying them to another type or layout, and into memory. */
#ifndef SM_ENGINE_IMPORT_STORE_H
#define SM_ENGINE_IMPORT_STORE_H

#include "engine/import/builders.h"
#include "engine/scan.h"

/* The narrower of float32 and float64 that holds every value of a type; float64 if neither does. */
sm_dtype sm_float_holding(sm_dtype dtype);

static inline double sm_sparse_value(sm_dtype dtype, const void *values, size_t index)
{
    return dtype == SM_FLOAT32 ? ((const float *)values)[index] : ((const double *)values)[index];
}

/* Makes `rows` dense, in one part that begins at `values`. */
void sm_place_dense(sm_rows *rows, sm_part *part, sm_array values);

/* Stands for the files of rows that a dry run does not make. It counts the scratch they will take.
 */
void sm_imagine_rows(sm_job *job, sm_rows *rows, sm_part *part, bool sparse);

/* Adds the rows `from` after those of `to`, whose layout and dtype they take. `to` is sparse, or
 * dense in `part`. Sparse columns move down by `shift`. */
sm_status sm_append_rows(sm_job *job, sm_rows *to, sm_part *part, const sm_rows *from,
                         uint32_t shift);

/* Replaces rows by a copy on scratch: dense in `part`, or without one sparse. The dtype is theirs,
 * if they stay dense, or a float. */
sm_status sm_rewrite_rows(sm_job *job, sm_rows *rows, sm_part *part, sm_dtype dtype,
                          uint32_t shift);

/* Closes those of the rows' files that are scratch. */
sm_status sm_release_rows(sm_job *job, const sm_rows *rows);

/* The ranges of bytes that hold the rows: the parts, or starts, indices and values. */
typedef struct sm_extent {
    sm_array array;
    uint64_t bytes;
} sm_extent;

size_t sm_extent_count(const sm_rows *rows);
sm_extent sm_extent_of(const sm_rows *rows, size_t index);

/* Moves the rows into the workspace for the rest of the job, or refuses. */
sm_status sm_load_rows(sm_job *job, sm_rows *rows);

#endif
