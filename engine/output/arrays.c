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

sm_status sm_start_result(sm_job *job, sm_writer *writer, const char *name)
{
    sm_array result = {0};
    SM_TRY(sm_result_file(job, name, &result.file));
    sm_writer_start(writer, result);
    return SM_OK;
}

sm_status sm_end_result(sm_job *job, sm_writer *writer)
{
    SM_TRY(sm_writer_flush(writer));
    return sm_close_file(job, writer->array.file);
}
