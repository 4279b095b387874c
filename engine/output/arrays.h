/* Result files: arrays in NumPy's format, and streams. */
#ifndef SM_ENGINE_OUTPUT_ARRAYS_H
#define SM_ENGINE_OUTPUT_ARRAYS_H

#include "engine/plan.h"

/* Creates a result file and writes its header, from thread 0 of a phase. `values` is where the
 * numbers go. With 0 columns the array has one dimension. */
sm_status sm_create_result_array(sm_job *job, const char *name, sm_dtype dtype, uint64_t rows,
                                 uint64_t columns, sm_array *values);

/* Points a writer at a new result file; and flushes and closes that. */
sm_status sm_start_result(sm_job *job, sm_writer *writer, const char *name);
sm_status sm_end_result(sm_job *job, sm_writer *writer);

#endif
