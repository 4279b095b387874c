/* Reads one binary file: finds its rows in place, or streams them to scratch. */
#include "engine/import/matrices.h"

#include "engine/arithmetic.h"

#include <inttypes.h>

typedef struct reading {
    sm_importer *importer;
    size_t number;
    bool only_in_place;
    sm_shard *shard;

    sm_source source;
    uint64_t reported;
    sm_writer writer;
    sm_file spooled; /* a copy of an .npz file that came gzipped or through a pipe */
    const sm_file *spool;
    sm_npz npz;
    sm_dense_header header;
} reading;

static void lay_out(sm_plan *plan, void *state)
{
    reading *work = state;
    sm_take_source(plan, &work->source, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &work->writer, sm_stream_bytes(plan));
}

/* Whether the source shows a file as it is stored, and its length is known. */
static bool is_direct(const sm_source *source)
{
    const sm_packed *packed = &source->unpacker.packed;
    return packed->packing == SM_PLAIN && !sm_is_pipe(packed->array.file);
}

/* Moves up to `most` bytes of numbers, to the writer if it has a file. Adds to `moved` all bytes
 * that were there, so also those of a last number that is cut short. */
static sm_status pour(reading *work, const sm_dense_header *type, uint64_t most, uint64_t *moved)
{
    size_t size = sm_stored_bytes(type);
    while (most > 0) {
        char *bytes = NULL;
        size_t held = 0;
        SM_TRY(sm_source_peek(&work->source, size, &bytes, &held));
        size_t count = sm_min(held, most) / size;
        size_t taken = count ? count * size : held;
        if (work->writer.array.file) {
            sm_normalize_numbers(type, bytes, count);
            sm_write(&work->writer, bytes, count * sm_dtype_bytes(type->dtype));
        }
        sm_source_skip(&work->source, taken);
        *moved += taken;
        most = count ? most - taken : 0;
        if (work->source.unpacker.taken > work->reported)
            SM_TRY(sm_report_source(work->importer->job, 0, &work->source, &work->reported));
    }
    return sm_failure(work->source.error);
}

/* Takes the rows that are buffered whole, up to any of another length, and counts them. */
static uint64_t pour_held_rows(reading *work, uint64_t *moved)
{
    sm_source *source = &work->source;
    const uint32_t columns = work->header.columns;
    const size_t bytes = sm_stored_row_bytes(&work->header);
    uint64_t rows = 0;
    for (; (size_t)(source->stop - source->next) >= bytes &&
           memcmp(source->next, &columns, sizeof columns) == 0;
         rows++) {
        if (work->writer.array.file)
            sm_write(&work->writer, source->next + sizeof columns, bytes - sizeof columns);
        sm_source_skip(source, bytes);
    }
    *moved += rows * bytes;
    return rows;
}

static sm_status pour_prefixed(reading *work, uint64_t *moved)
{
    const sm_dense_header *header = &work->header;
    for (uint64_t row = 0;; row++) {
        row += pour_held_rows(work, moved);
        int32_t length = 0;
        size_t count = 0;
        SM_TRY(sm_source_read(&work->source, &length, sizeof length, &count));
        *moved += count;
        if (count < sizeof length)
            return SM_OK;
        if ((uint32_t)length != header->columns)
            return sm_fail(work->source.error, SM_BAD_INPUT,
                           "%s: row %" PRIu64 " has the length %d, but the first has %u",
                           work->source.name, row, length, header->columns);
        SM_TRY(pour(work, header, header->columns * sm_stored_bytes(header), moved));
    }
}

static sm_status pour_rows(reading *work)
{
    sm_dense_header *header = &work->header;
    uint64_t moved = 0;
    /* One number more than is declared shows whether anything follows. */
    uint64_t most = header->rows == SM_UNTIL_END
                        ? SM_UNTIL_END
                        : header->rows * sm_stored_row_bytes(header) + sm_stored_bytes(header);
    SM_TRY(header->prefixed ? pour_prefixed(work, &moved) : pour(work, header, most, &moved));
    return sm_check_length(&work->source, header, moved);
}

static sm_status read_header(reading *work, sm_format format)
{
    static const sm_dtype dtypes[] = {
        [SM_FVECS] = SM_FLOAT32, [SM_BVECS] = SM_UINT8, [SM_IVECS] = SM_INT32,
        [SM_FBIN] = SM_FLOAT32,  [SM_U8BIN] = SM_UINT8, [SM_I8BIN] = SM_INT8,
    };
    sm_source *source = &work->source;
    sm_dense_header *header = &work->header;
    const sm_import_options *options = work->importer->options;
    if (format == SM_RAW)
        return sm_make_raw_header(options->dtype, options->dims, header, source->error);
    if (format == SM_IDX)
        return sm_read_idx_header(source, header);
    if (format >= SM_FVECS && format <= SM_IVECS)
        return sm_read_vecs_header(source, dtypes[format], header);
    if (format >= SM_FBIN && format <= SM_I8BIN)
        return sm_read_bin_header(source, dtypes[format], header);
    SM_TRY(sm_read_npy_header(source, header));
    if (header->string_bytes)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: the array holds strings; save them as text, one a line", source->name);
    return SM_OK;
}

static bool is_whole(const reading *work)
{
    return work->importer->inputs->count == 1;
}

static void place_rows(reading *work, sm_array values)
{
    work->shard->rows.count = work->header.rows;
    sm_place_dense(&work->shard->rows, &work->shard->part, values);
}

static sm_status locate_rows(sm_job *job, reading *work)
{
    const sm_dense_header *header = &work->header;
    size_t gap = work->shard->rows.row_gap = header->prefixed ? sizeof(int32_t) : 0;
    if (header->prefixed && !job->settings.dry_run)
        SM_TRY(pour_rows(work));
    place_rows(work, (sm_array){&work->importer->inputs->files[work->number], header->bytes + gap});
    return SM_OK;
}

/* Whether the file's numbers can be used as they are stored. */
static bool is_native(const sm_dense_header *header)
{
    size_t size = sm_dtype_bytes(header->dtype);
    return !header->extended && (!header->big_endian || size == 1) && header->bytes % size == 0;
}

static sm_status read_dense(sm_job *job, reading *work, sm_format format)
{
    sm_shard *shard = work->shard;
    sm_dense_header *header = &work->header;
    SM_TRY(read_header(work, format));
    bool direct = is_direct(&work->source);
    if (direct)
        SM_TRY(sm_check_length(&work->source, header,
                               work->source.unpacker.packed.bytes - header->bytes));
    shard->rows = (sm_rows){.columns = header->columns, .dtype = header->dtype};
    bool usable = direct && is_native(header);
    /* The pass that checks the rows' lengths may as well deliver them. */
    bool delivered = header->prefixed && is_whole(work) && sm_has_destination(work->importer);
    shard->in_place = usable && !header->fortran_order && !delivered;
    if (shard->in_place)
        return locate_rows(job, work);
    if (work->only_in_place)
        return SM_OK;
    if (job->settings.dry_run) {
        work->importer->imported->shape_unknown |= header->rows == SM_UNTIL_END;
        shard->rows.count = header->rows == SM_UNTIL_END ? 0 : header->rows;
        sm_imagine_rows(job, &shard->rows, &shard->part, false);
        return SM_OK;
    }
    if (usable && header->fortran_order) {
        place_rows(work, (sm_array){&work->importer->inputs->current, header->bytes});
        return SM_OK;
    }
    SM_TRY(sm_start_dense(work->importer, is_whole(work) && !header->fortran_order, &work->writer));
    SM_TRY(pour_rows(work));
    place_rows(work, work->writer.array);
    return sm_writer_flush(&work->writer);
}

/* A zip file is read from its end. */
static sm_status spool(sm_job *job, reading *work)
{
    uint64_t bytes = 0;
    SM_TRY(sm_start_scratch(job, &work->writer));
    work->spool = work->writer.array.file;
    SM_TRY(pour(work, &(sm_dense_header){.dtype = SM_UINT8}, SM_UNTIL_END, &bytes));
    SM_TRY(sm_writer_flush(&work->writer));
    work->writer.array.file = NULL;
    work->spooled = *work->spool;
    work->spooled.name = work->source.name;
    work->spooled.size = bytes;
    return SM_OK;
}

static sm_status read_npz(sm_job *job, reading *work)
{
    const sm_file *file = &work->importer->inputs->current;
    if (!is_direct(&work->source)) {
        if (job->settings.dry_run) {
            work->importer->imported->shape_unknown = true;
            return SM_OK;
        }
        SM_TRY(spool(job, work));
        file = &work->spooled;
    }
    SM_TRY(sm_read_npz(&work->source, file, &work->npz));
    if (work->npz.layout != SM_NPZ_DENSE)
        return SM_OK;
    SM_TRY(sm_source_open_packed(&work->source, &work->npz.arrays[SM_NPZ_VALUES]));
    return read_dense(job, work, SM_NPY);
}

static sm_status read_file(sm_job *job, void *state)
{
    reading *work = state;
    sm_importer *importer = work->importer;
    sm_format format = SM_UNKNOWN_FORMAT;
    const char *path = importer->inputs->inputs[work->number].path;
    SM_TRY(sm_begin_input(importer, path, &work->source, &format));
    work->shard->format = format;
    if (work->only_in_place && format >= SM_NPZ)
        return SM_OK;
    if (sm_is_textual(format))
        return sm_fail_mixed(importer, work->source.name, format);
    return format == SM_NPZ ? read_npz(job, work) : read_dense(job, work, format);
}

sm_status sm_read_shard(sm_importer *importer, size_t number, bool only_in_place, sm_shard *shard)
{
    sm_job *job = importer->job;
    sm_inputs *inputs = importer->inputs;
    *shard = (sm_shard){.in_place = false};
    reading work = {importer, number, only_in_place, .shard = shard};
    sm_phase phase = {.name = "import", lay_out, read_file, &work};
    SM_TRY((number == 0 ? sm_run_described : sm_phase_run)(job, &phase));
    if (work.npz.layout != SM_NPZ_DENSE)
        SM_TRY(sm_import_sparse_npz(job, &work.npz, &shard->rows));
    else if (work.header.fortran_order && shard->rows.count > 0)
        SM_TRY(sm_transpose_shard(importer, &work.header, is_whole(&work), shard));
    if (shard->in_place) {
        inputs->files[number] = inputs->current;
        inputs->current.backend = NULL;
        SM_TRY(sm_progress(job, 0, inputs->files[number].size - work.reported));
    }
    sm_close_input(inputs);
    return work.spool ? sm_close_file(job, work.spool) : SM_OK;
}
