/* Imports SciPy's sparse matrices. The three arrays are inflated side by side to scratch, in the
 * types of sparse rows. CSR arrays then usually serve as they are; others go entry by entry. */
#include "engine/import/matrices.h"

#include "engine/arithmetic.h"
#include "engine/import/collector.h"
#include "engine/kernels/kernel.h"

#include <inttypes.h>

typedef struct inflater {
    sm_source source;
    void *stored; /* each of these holds a chunk */
    double *numbers;
} inflater;

typedef struct unzipping {
    sm_job *job;
    const sm_npz *npz;
    const char *name;
    /* The arrays. In CSC they are the transposed matrix, and in COO `starts` holds uint32 rows. */
    sm_rows rows;
    uint64_t last_start;

    size_t chunk; /* in numbers */
    inflater *inflaters;
    _Atomic unsigned next_array;

    sm_reader readers[SM_NPZ_ARRAYS];
    sm_collector collector;
} unzipping;

static void lay_out_inflating(sm_plan *plan, void *state)
{
    unzipping *work = state;
    work->chunk = sm_stream_bytes(plan) / sizeof(float);
    work->inflaters = sm_take(plan, "inflating", plan->threads, sizeof(inflater));
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        inflater *own = SM_SLOT(work->inflaters, thread);
        sm_take_source_for(plan, thread, &own->source, 0);
        own->stored = sm_take(plan, "inflating", work->chunk, sizeof(long double));
        own->numbers = sm_take(plan, "inflating", work->chunk, sizeof(double));
    }
}

static bool holds_starts(const unzipping *work, sm_npz_array array)
{
    return array == SM_NPZ_MAJOR && work->npz->layout != SM_NPZ_COO;
}

static sm_array array_of(const unzipping *work, sm_npz_array array)
{
    const sm_array arrays[] = {work->rows.values, work->rows.indices, work->rows.starts};
    return arrays[array];
}

static sm_dtype dtype_of(const unzipping *work, sm_npz_array array)
{
    if (array == SM_NPZ_VALUES)
        return work->rows.dtype;
    return holds_starts(work, array) ? SM_UINT64 : SM_UINT32;
}

static sm_status make_starts(unzipping *work, const double *numbers, uint64_t first, size_t count,
                             uint64_t *starts)
{
    for (size_t index = 0; index < count; index++) {
        double most = first + index == 0 ? 0 : (double)work->npz->entries;
        if (numbers[index] < (double)work->last_start || numbers[index] > most)
            return sm_fail(work->job->error, SM_BAD_INPUT,
                           "%s: indptr[%" PRIu64 "] is out of order or out of range", work->name,
                           first + index);
        starts[index] = (uint64_t)numbers[index];
        work->rows.longest_row = (uint32_t)sm_clamp(starts[index] - work->last_start,
                                                    work->rows.longest_row, UINT32_MAX);
        work->last_start = starts[index];
    }
    return SM_OK;
}

/* Brings a chunk to its array's type, in place. An index that does not fit stays out of range. */
static sm_status convert(unzipping *work, const inflater *own, sm_npz_array array, sm_dtype from,
                         uint64_t first, size_t count)
{
    sm_dtype to = dtype_of(work, array);
    /* A negative int32 reads as a column past the limit, though perhaps not as such a row. */
    bool alike = from == SM_INT32 && to == SM_UINT32 && work->npz->rows <= SM_MOST_COLUMNS;
    if (to != SM_UINT64 && (from == to || alike))
        return SM_OK;
    const double *numbers = own->numbers;
    work->job->kernel->to_doubles(own->stored, from, count, own->numbers);
    if (to == SM_UINT64)
        return make_starts(work, numbers, first, count, own->stored);
    if (to == SM_FLOAT64)
        memcpy(own->stored, numbers, count * sizeof *numbers);
    for (size_t index = 0; to == SM_FLOAT32 && index < count; index++)
        ((float *)own->stored)[index] = (float)numbers[index];
    for (size_t index = 0; to == SM_UINT32 && index < count; index++)
        ((uint32_t *)own->stored)[index] = numbers[index] >= 0 && numbers[index] < UINT32_MAX
                                               ? (uint32_t)numbers[index]
                                               : UINT32_MAX;
    return SM_OK;
}

static sm_status inflate_array(unzipping *work, unsigned thread, sm_npz_array array)
{
    inflater *own = &work->inflaters[thread];
    sm_dense_header header;
    SM_TRY(sm_source_open_packed(&own->source, &work->npz->arrays[array]));
    SM_TRY(sm_read_npy_header(&own->source, &header));
    size_t stored_size = sm_stored_bytes(&header);
    size_t size = sm_dtype_bytes(dtype_of(work, array));
    size_t wanted = work->chunk * stored_size;
    uint64_t moved = 0;
    uint64_t reported = 0;
    for (size_t bytes = wanted; bytes == wanted && moved <= header.rows * stored_size;
         moved += bytes) {
        SM_TRY(sm_source_read(&own->source, own->stored, wanted, &bytes));
        uint64_t first = moved / stored_size;
        size_t count = bytes / stored_size;
        sm_normalize_numbers(&header, own->stored, count);
        SM_TRY(convert(work, own, array, header.dtype, first, count));
        SM_TRY(sm_channel_write(sm_thread_channel(work->job, thread), array_of(work, array),
                                first * size, own->stored, count * size));
        SM_TRY(sm_report_source(work->job, thread, &own->source, &reported));
    }
    return sm_check_length(&own->source, &header, moved);
}

static sm_status inflate_arrays(void *state, unsigned thread)
{
    unzipping *work = state;
    for (unsigned array = work->next_array++; array < SM_NPZ_ARRAYS; array = work->next_array++)
        SM_TRY(inflate_array(work, thread, array));
    return SM_OK;
}

static sm_status inflate(sm_job *job, void *state)
{
    return sm_parallel(job, inflate_arrays, state);
}

static void lay_out_collecting(sm_plan *plan, void *state)
{
    unzipping *work = state;
    for (size_t array = 0; array < SM_NPZ_ARRAYS; array++)
        sm_take_reader(plan, 0, &work->readers[array], sm_stream_bytes(plan));
    sm_take_collector(plan, &work->collector);
}

/* Where an entry lies along the major axis. */
typedef struct cursor {
    uint64_t begun; /* the rows, or columns, whose start has been read */
    uint64_t next_start;
} cursor;

static sm_status find_major(unzipping *work, uint64_t entry, cursor *cursor, uint64_t *major)
{
    sm_reader *reader = &work->readers[SM_NPZ_MAJOR];
    const void *record = NULL;
    if (!holds_starts(work, SM_NPZ_MAJOR)) {
        SM_TRY(sm_reader_next(reader, &record));
        *major = *(const uint32_t *)record;
        return SM_OK;
    }
    for (; cursor->next_start <= entry; cursor->begun++) {
        SM_TRY(sm_reader_next(reader, &record));
        cursor->next_start = *(const uint64_t *)record;
    }
    *major = cursor->begun - 2;
    return SM_OK;
}

static sm_status collect_entry(unzipping *work, uint64_t entry, cursor *cursor)
{
    const sm_npz *npz = work->npz;
    uint64_t major = 0;
    const void *minor = NULL;
    const void *value = NULL;
    SM_TRY(find_major(work, entry, cursor, &major));
    SM_TRY(sm_reader_next(&work->readers[SM_NPZ_MINOR], &minor));
    SM_TRY(sm_reader_next(&work->readers[SM_NPZ_VALUES], &value));
    uint64_t row = npz->layout == SM_NPZ_CSC ? *(const uint32_t *)minor : major;
    uint64_t column = npz->layout == SM_NPZ_CSC ? major : *(const uint32_t *)minor;
    if (row >= npz->rows || column >= npz->columns)
        return sm_fail(work->job->error, SM_BAD_INPUT,
                       "%s: entry %" PRIu64 " lies outside the matrix of %" PRIu64 " x %u",
                       work->name, entry, npz->rows, npz->columns);
    return sm_collect(&work->collector, row,
                      &(sm_entry){column, sm_sparse_value(work->rows.dtype, value, 0)}, 1);
}

static sm_status collect(sm_job *job, void *state)
{
    unzipping *work = state;
    const sm_rows *rows = &work->rows;
    for (sm_npz_array array = SM_NPZ_VALUES; array < SM_NPZ_ARRAYS; array++)
        sm_reader_start(&work->readers[array], array_of(work, array),
                        sm_dtype_bytes(dtype_of(work, array)), 0,
                        holds_starts(work, array) ? rows->count + 1 : rows->entries);
    SM_TRY(sm_start_collector(job, &work->collector, rows->dtype));
    cursor cursor = {0, 0};
    for (uint64_t entry = 0; entry < rows->entries; entry++) {
        SM_TRY(collect_entry(work, entry, &cursor));
        if (entry % (1 << 16) == 0)
            SM_TRY(sm_progress(job, 0, 0));
    }
    return sm_end_collector(&work->collector, work->npz->rows, work->npz->columns);
}

sm_status sm_import_sparse_npz(sm_job *job, const sm_npz *npz, sm_rows *rows)
{
    const char *name = npz->arrays[SM_NPZ_VALUES].array.file->name;
    unzipping work = {.job = job, .npz = npz, .name = name, .collector.name = name};
    sm_phase inflating = {.name = "inflate", lay_out_inflating, inflate, &work, SM_NPZ_ARRAYS};
    sm_dtype dtype = sm_float_holding(npz->dtype);
    if (job->settings.dry_run) {
        *rows = (sm_rows){npz->rows, npz->columns, dtype, .entries = npz->entries};
        sm_imagine_rows(job, rows, NULL, true);
        return sm_require(job, sm_phase_floor(job, &inflating));
    }
    SM_TRY(sm_create_sparse(job, dtype, &work.rows));
    SM_TRY(sm_phase_run(job, &inflating));
    work.rows.count = npz->layout == SM_NPZ_CSC ? npz->columns : npz->rows;
    work.rows.columns = npz->columns;
    work.rows.entries = npz->layout == SM_NPZ_COO ? npz->entries : work.last_start;
    *rows = work.rows;

    bool tidy = false;
    if (npz->layout == SM_NPZ_CSR)
        SM_TRY(sm_tidy_rows(job, rows, &tidy));
    if (tidy)
        return SM_OK;
    SM_TRY(sm_phase_run(job, &(sm_phase){.name = "import", lay_out_collecting, collect, &work}));
    SM_TRY(sm_release_rows(job, &work.rows));
    return sm_collected_rows(&work.collector, rows);
}
