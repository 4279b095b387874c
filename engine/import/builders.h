/* Builders stream rows and strings to scratch files, which the job owns. Take one in a layout,
 * start it on thread 0 of the phase, add to it, and finish it: a failed write shows then. */
#ifndef SM_ENGINE_IMPORT_BUILDERS_H
#define SM_ENGINE_IMPORT_BUILDERS_H

#include "engine/plan.h"

/* Points a writer at a new scratch file. */
sm_status sm_start_scratch(sm_job *job, sm_writer *writer);

/* Dense rows need only such a writer. Sets the count and the parts of `rows`, whose dtype and
 * columns are set. `part` must last as long as they do. */
sm_status sm_finish_dense(sm_writer *values, sm_part *part, sm_rows *rows);

typedef struct sm_sparse_builder {
    sm_writer starts;
    sm_writer indices;
    sm_writer values;
    sm_rows rows;
    uint64_t row_start;
} sm_sparse_builder;

void sm_take_sparse_builder(sm_plan *plan, sm_sparse_builder *builder);

/* `dtype` is SM_FLOAT32 or SM_FLOAT64. */
sm_status sm_start_sparse(sm_job *job, sm_sparse_builder *builder, sm_dtype dtype);

/* The two halves of that: files for rows, and going on after the last of the rows. */
sm_status sm_create_sparse(sm_job *job, sm_dtype dtype, sm_rows *rows);
void sm_resume_sparse(sm_sparse_builder *builder, const sm_rows *rows);

/* Columns must rise within a row. A value that is stored as zero is dropped. */
static inline void sm_add_entry(sm_sparse_builder *builder, uint32_t column, double value)
{
    float narrow = (float)value;
    bool wide = builder->rows.dtype == SM_FLOAT64;
    if (wide ? value == 0 : narrow == 0)
        return;
    if (wide)
        sm_write(&builder->values, &value, sizeof value);
    else
        sm_write(&builder->values, &narrow, sizeof narrow);
    sm_write(&builder->indices, &column, sizeof column);
    builder->rows.entries++;
}

/* Many entries at once, in the builder's dtype, none of them zero. */
void sm_add_entries(sm_sparse_builder *builder, const uint32_t *columns, const void *values,
                    size_t count);

void sm_end_row(sm_sparse_builder *builder);
sm_status sm_finish_sparse(sm_sparse_builder *builder, uint32_t columns, sm_rows *rows);

typedef struct sm_strings_builder {
    sm_writer starts;
    sm_writer bytes;
    uint32_t longest;
} sm_strings_builder;

void sm_take_strings_builder(sm_plan *plan, sm_strings_builder *builder);
sm_status sm_start_strings(sm_job *job, sm_strings_builder *builder);
void sm_add_string(sm_strings_builder *builder, const char *text, size_t length);
sm_status sm_finish_strings(sm_strings_builder *builder, sm_strings *strings);

#endif
