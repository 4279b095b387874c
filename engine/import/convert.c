#include "engine/import/import.h"

#include "engine/arithmetic.h"
#include "engine/import/inputs.h"
#include "engine/import/store.h"
#include "io/format/npy_header.h"
#include "io/format/zip_writer.h"

typedef struct converting {
    sm_rows rows;
    const sm_file *file;
    sm_reader reader;
    sm_zip_writer zip;
} converting;

static void lay_out(sm_plan *plan, void *state)
{
    converting *work = state;
    sm_take_reader(plan, 0, &work->reader, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &work->zip.writer, sm_stream_bytes(plan));
}

static void begin_member(converting *work, const char *name, const char *header)
{
    sm_zip_begin_member(&work->zip, name);
    sm_zip_write(&work->zip, header, SM_NPY_HEADER_BYTES);
}

static sm_status write_extent(sm_job *job, converting *work, size_t index)
{
    static const char *const names[] = {"indptr.npy", "indices.npy", "data.npy"};
    const sm_dtype dtypes[] = {SM_INT64, SM_INT32, work->rows.dtype};
    sm_extent extent = sm_extent_of(&work->rows, index);
    char header[SM_NPY_HEADER_BYTES];
    sm_npy_header(header, dtypes[index], extent.bytes / sm_dtype_bytes(dtypes[index]), 0);
    begin_member(work, names[index], header);
    sm_reader_start(&work->reader, extent.array, 1, 0, extent.bytes);
    for (;;) {
        const void *data = NULL;
        size_t count = 0;
        SM_TRY(sm_reader_take(&work->reader, SIZE_MAX, &data, &count));
        if (count == 0)
            return SM_OK;
        sm_zip_write(&work->zip, data, count);
        SM_TRY(sm_progress(job, 0, 0));
    }
}

static sm_status write_archive(sm_job *job, void *state)
{
    converting *work = state;
    char header[SM_NPY_HEADER_BYTES];
    sm_writer_start(&work->zip.writer, (sm_array){work->file, 0});
    sm_npy_header_of(header, "S3", "");
    begin_member(work, "format.npy", header);
    sm_zip_write(&work->zip, "csr", 3);
    uint64_t shape[] = {work->rows.count, work->rows.columns};
    sm_npy_header(header, SM_INT64, 2, 0);
    begin_member(work, "shape.npy", header);
    sm_zip_write(&work->zip, shape, sizeof shape);
    for (size_t index = 0; index < sm_extent_count(&work->rows); index++)
        SM_TRY(write_extent(job, work, index));
    return sm_zip_finish(&work->zip);
}

static sm_status write_header(sm_job *job, void *state)
{
    const converting *work = state;
    char header[SM_NPY_HEADER_BYTES];
    sm_npy_header(header, work->rows.dtype, work->rows.count, work->rows.columns);
    return sm_channel_write(sm_thread_channel(job, 0), (sm_array){work->file, 0}, 0, header,
                            sizeof header);
}

static sm_status run(sm_job *job, converting *work, sm_status (*task)(sm_job *, void *))
{
    return sm_run_or_describe(job, &(sm_phase){.name = "convert", lay_out, task, work});
}

sm_array sm_npy_rows(const sm_file *file)
{
    return (sm_array){file, SM_NPY_HEADER_BYTES};
}

static sm_status convert_to_npy(sm_job *job, const sm_rows *rows, const sm_file *file)
{
    sm_part part;
    converting work = {.rows = {.columns = rows->columns, .dtype = rows->dtype}, .file = file};
    sm_place_dense(&work.rows, &part, sm_npy_rows(file));
    if (file && rows->part_count == 1 && rows->parts->values.file == file)
        work.rows.count = rows->count;
    else
        SM_TRY(sm_append_rows(job, &work.rows, &part, rows, 0));
    return run(job, &work, write_header);
}

static sm_status convert_to_npz(sm_job *job, const sm_rows *rows, const sm_file *file)
{
    converting work = {.rows = *rows, .file = file};
    if (sm_is_sparse(rows) || job->settings.dry_run)
        return run(job, &work, write_archive);
    SM_TRY(sm_create_sparse(job, sm_float_holding(rows->dtype), &work.rows));
    work.rows.columns = rows->columns;
    SM_TRY(sm_append_rows(job, &work.rows, NULL, rows, 0));
    SM_TRY(run(job, &work, write_archive));
    return sm_release_rows(job, &work.rows);
}

sm_status sm_convert(sm_job *job, const sm_data *data, const sm_file *file, bool npz)
{
    if (data->rows.missing_cells)
        sm_note(job, "missing cells are written as NaN, which is an error in a matrix that is "
                     "clustered; cluster the table itself");
    sm_pass_begin(job, "convert", 0, 0);
    if (job->rank == 0) {
        SM_TRY((npz ? convert_to_npz : convert_to_npy)(job, &data->rows, file));
        SM_TRY(sm_progress(job, 0, data->rows.count));
    }
    sm_pass_end(job);
    return SM_OK;
}
