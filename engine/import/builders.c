#include "engine/import/builders.h"

#include "engine/arithmetic.h"

sm_status sm_start_scratch(sm_job *job, sm_writer *writer)
{
    const sm_file *file = NULL;
    SM_TRY(sm_scratch_file(job, &file));
    sm_writer_start(writer, (sm_array){file, 0});
    return SM_OK;
}

sm_status sm_finish_dense(sm_writer *values, sm_part *part, sm_rows *rows)
{
    uint64_t row_bytes = rows->columns * sm_dtype_bytes(rows->dtype);
    rows->count = sm_writer_length(values) / sm_max(row_bytes, 1);
    *part = (sm_part){.values = values->array, .rows = rows->count};
    rows->parts = part;
    rows->part_count = rows->count > 0;
    return sm_writer_flush(values);
}

static void write_start(sm_writer *starts, uint64_t start)
{
    sm_write(starts, &start, sizeof start);
}

void sm_take_sparse_builder(sm_plan *plan, sm_sparse_builder *builder)
{
    sm_take_writer(plan, 0, &builder->starts, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &builder->indices, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &builder->values, sm_stream_bytes(plan));
}

sm_status sm_create_sparse(sm_job *job, sm_dtype dtype, sm_rows *rows)
{
    *rows = (sm_rows){.dtype = dtype};
    SM_TRY(sm_scratch_file(job, &rows->starts.file));
    SM_TRY(sm_scratch_file(job, &rows->indices.file));
    return sm_scratch_file(job, &rows->values.file);
}

static void resume(sm_writer *writer, sm_array array, uint64_t bytes)
{
    sm_writer_start(writer, (sm_array){array.file, array.offset + bytes});
}

void sm_resume_sparse(sm_sparse_builder *builder, const sm_rows *rows)
{
    builder->rows = *rows;
    builder->row_start = rows->entries;
    resume(&builder->starts, rows->starts, rows->count * sizeof(uint64_t));
    resume(&builder->indices, rows->indices, rows->entries * sizeof(uint32_t));
    resume(&builder->values, rows->values, rows->entries * sm_dtype_bytes(rows->dtype));
    write_start(&builder->starts, rows->entries);
}

sm_status sm_start_sparse(sm_job *job, sm_sparse_builder *builder, sm_dtype dtype)
{
    sm_rows rows;
    SM_TRY(sm_create_sparse(job, dtype, &rows));
    sm_resume_sparse(builder, &rows);
    return SM_OK;
}

void sm_add_entries(sm_sparse_builder *builder, const uint32_t *columns, const void *values,
                    size_t count)
{
    sm_write(&builder->indices, columns, count * sizeof *columns);
    sm_write(&builder->values, values, count * sm_dtype_bytes(builder->rows.dtype));
    builder->rows.entries += count;
}

void sm_end_row(sm_sparse_builder *builder)
{
    sm_rows *rows = &builder->rows;
    rows->longest_row = (uint32_t)sm_max(rows->longest_row, rows->entries - builder->row_start);
    rows->count++;
    builder->row_start = rows->entries;
    write_start(&builder->starts, rows->entries);
}

sm_status sm_finish_sparse(sm_sparse_builder *builder, uint32_t columns, sm_rows *rows)
{
    *rows = builder->rows;
    rows->columns = columns;
    SM_TRY(sm_writer_flush(&builder->starts));
    SM_TRY(sm_writer_flush(&builder->indices));
    return sm_writer_flush(&builder->values);
}

void sm_take_strings_builder(sm_plan *plan, sm_strings_builder *builder)
{
    sm_take_writer(plan, 0, &builder->starts, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &builder->bytes, sm_stream_bytes(plan));
}

sm_status sm_start_strings(sm_job *job, sm_strings_builder *builder)
{
    SM_TRY(sm_start_scratch(job, &builder->starts));
    SM_TRY(sm_start_scratch(job, &builder->bytes));
    builder->longest = 0;
    write_start(&builder->starts, 0);
    return SM_OK;
}

void sm_add_string(sm_strings_builder *builder, const char *text, size_t length)
{
    sm_write(&builder->bytes, text, length);
    write_start(&builder->starts, sm_writer_length(&builder->bytes));
    builder->longest = (uint32_t)sm_max(builder->longest, length);
}

sm_status sm_finish_strings(sm_strings_builder *builder, sm_strings *strings)
{
    *strings = (sm_strings){builder->starts.array, builder->bytes.array, builder->longest};
    SM_TRY(sm_writer_flush(&builder->starts));
    return sm_writer_flush(&builder->bytes);
}
