/* Imports SciPy's sparse matrices. The three arrays are inflated side by side to scratch, in the
 * types of sparse rows. CSR arrays then usually serve as they are; others go entry by entry. */
#include "engine/import/matrices.h"

#include "engine/arithmetic.h"
#include "engine/import/collector.h"
#include "engine/import/entry_scan.h"
#include "engine/kernels/kernel.h"

#include <inttypes.h>

enum {
    ENTRIES_A_STEP = 256
};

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

    sm_entry_scan scan;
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
    sm_take_entry_scan(plan, &work->scan, &work->rows, work->npz->layout == SM_NPZ_COO);
    sm_take_collector(plan, &work->collector);
}

/* Brings the entries that were scanned last to their places in the matrix. */
static sm_status place_entries(const unzipping *work, sm_entry *entries, size_t count)
{
    const sm_npz *npz = work->npz;
    for (size_t index = 0; index < count; index++) {
        uint64_t place = entries[index].place;
        if (npz->layout == SM_NPZ_CSC)
            entries[index].place = place = place << 32 | place >> 32;
        if (place >> 32 >= npz->rows || (uint32_t)place >= npz->columns)
            return sm_fail(work->job->error, SM_BAD_INPUT,
                           "%s: entry %" PRIu64 " lies outside the matrix of %" PRIu64 " x %u",
                           work->name, work->scan.done - count + index, npz->rows, npz->columns);
    }
    return SM_OK;
}

static sm_status collect(sm_job *job, void *state)
{
    unzipping *work = state;
    SM_TRY(sm_start_collector(job, &work->collector, work->rows.dtype));
    while (work->scan.done < work->rows.entries) {
        sm_entry entries[ENTRIES_A_STEP];
        size_t count = 0;
        SM_TRY(sm_scan_entries(&work->scan, entries, ENTRIES_A_STEP, &count));
        SM_TRY(place_entries(work, entries, count));
        SM_TRY(sm_collect(&work->collector, entries, count));
        if (work->scan.done % (1 << 16) == 0)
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
