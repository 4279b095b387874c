#include "engine/output/arrays.h"

#include "io/format/npy_header.h"

sm_status sm_create_result_array(sm_job *job, const char *name, sm_dtype dtype, uint64_t rows,
                                 uint64_t columns, sm_array *values)
{
    *values = (sm_array){0};
    SM_TRY(sm_result_file(job, name, &values->file));
    char header[SM_NPY_HEADER_BYTES];
    sm_npy_header(header, dtype, rows, columns);
    SM_TRY(sm_channel_write(sm_thread_channel(job, 0), *values, 0, header, sizeof header));
    values->offset = sizeof header;
    return SM_OK;
}
