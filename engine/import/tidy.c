/* Sorts the entries of sparse rows where they lie. scikit-learn leaves them unsorted. */
#include "engine/import/matrices.h"

#include "engine/arithmetic.h"

enum {
    LANES = 8,
    LONGEST_COUNTED_ROW = 48,
    DIGIT_BITS = 7,
    DIGITS = 1 << DIGIT_BITS
};

typedef struct worker {
    sm_scan scan;
    uint32_t *indices; /* a batch, sorted */
    unsigned char *values;
    uint64_t *keys; /* two for each entry of a row */
} worker;

typedef struct tidying {
    sm_job *job;
    const sm_rows *rows;
    worker *workers;
    sm_claims claims;
    _Atomic bool untidy;
} tidying;

static void lay_out(sm_plan *plan, void *state)
{
    tidying *work = state;
    const sm_rows *rows = work->rows;
    work->workers = sm_take(plan, "sort rows", plan->threads, sizeof(worker));
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        worker *own = SM_SLOT(work->workers, thread);
        sm_take_scan(plan, thread, &own->scan, rows, sm_stream_bytes(plan));
        own->indices = sm_take(plan, "sort rows", own->scan.indices.capacity, 1);
        own->values = sm_take(plan, "sort rows", own->scan.values.capacity, 1);
        own->keys = sm_take(plan, "sort rows", rows->longest_row, 2 * sizeof *own->keys);
    }
}

/* Both sorts give keys of column * 2^32 + entry, in order. This one, for short rows, counts the
 * columns below each: that has no branches to mispredict, and the compiler vectorizes it. */
static const uint64_t *sort_by_counting(sm_row row, uint64_t *keys)
{
    /* Of repeated columns one key overwrites the other, and leaves this out of range. */
    memset(keys, 0xff, row.length * sizeof *keys);
    for (uint32_t first = 0; first < row.length; first += LANES) {
        int32_t columns[LANES];
        int32_t ranks[LANES] = {0};
        for (uint32_t lane = 0; lane < LANES; lane++)
            columns[lane] = (int32_t)row.indices[sm_min(first + lane, row.length - 1)];
        for (uint32_t entry = 0; entry < row.length; entry++)
            for (uint32_t lane = 0; lane < LANES; lane++)
                ranks[lane] += (int32_t)row.indices[entry] < columns[lane];
        for (uint32_t lane = 0; lane < LANES; lane++)
            keys[ranks[lane]] =
                (uint64_t)(uint32_t)columns[lane] << 32 | sm_min(first + lane, row.length - 1);
    }
    return keys;
}

static const uint64_t *sort_by_digits(sm_row row, uint32_t columns, uint64_t *keys)
{
    uint64_t *spare = keys + row.length;
    for (uint32_t entry = 0; entry < row.length; entry++)
        keys[entry] = (uint64_t)row.indices[entry] << 32 | entry;
    for (unsigned shift = 32; shift < 64 && (columns - 1) >> (shift - 32); shift += DIGIT_BITS) {
        uint32_t starts[DIGITS] = {0};
        for (uint32_t entry = 0; entry < row.length; entry++)
            starts[(keys[entry] >> shift) % DIGITS]++;
        for (uint32_t digit = 0, sum = 0; digit < DIGITS; digit++) {
            sum += starts[digit];
            starts[digit] = sum - starts[digit];
        }
        for (uint32_t entry = 0; entry < row.length; entry++)
            spare[starts[(keys[entry] >> shift) % DIGITS]++] = keys[entry];
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

static bool is_rising(const uint32_t *indices, uint32_t length, uint32_t columns)
{
    for (uint32_t entry = 1; entry < length; entry++)
        if (indices[entry] <= indices[entry - 1])
            return false;
    return length == 0 || indices[length - 1] < columns;
}

/* False if a column is repeated or out of range. */
static bool sort_row(const sm_rows *rows, const worker *own, sm_row row, size_t at)
{
    const uint64_t *keys = row.length <= LONGEST_COUNTED_ROW
                               ? sort_by_counting(row, own->keys)
                               : sort_by_digits(row, rows->columns, own->keys);
    for (uint32_t entry = 0; entry < row.length; entry++)
        own->indices[at + entry] = (uint32_t)(keys[entry] >> 32);
    if (!is_rising(own->indices + at, row.length, rows->columns))
        return false;
    for (uint32_t entry = 0; entry < row.length; entry++)
        if (rows->dtype == SM_FLOAT32)
            ((float *)own->values)[at + entry] = ((const float *)row.values)[(uint32_t)keys[entry]];
        else
            ((double *)own->values)[at + entry] =
                ((const double *)row.values)[(uint32_t)keys[entry]];
    return true;
}

static bool is_sorted(const sm_rows *rows, const sm_batch *batch)
{
    for (size_t index = 0; index < batch->count; index++) {
        sm_row row = sm_batch_row(rows, batch, index);
        if (!is_rising(row.indices, row.length, rows->columns))
            return false;
    }
    return true;
}

static sm_status tidy_batch(tidying *work, unsigned thread, const sm_batch *batch)
{
    const sm_rows *rows = work->rows;
    const worker *own = &work->workers[thread];
    uint64_t first = batch->starts[0];
    size_t entries = batch->starts[batch->count] - first;
    bool tidy = true;
    for (size_t entry = 0; entry < entries; entry++)
        tidy &= sm_sparse_value(rows->dtype, batch->values, entry) != 0;
    if (tidy && is_sorted(rows, batch))
        return SM_OK;
    for (size_t index = 0; tidy && index < batch->count; index++)
        tidy = sort_row(rows, own, sm_batch_row(rows, batch, index), batch->starts[index] - first);
    if (!tidy) {
        work->untidy = true;
        return SM_OK;
    }
    sm_channel *channel = sm_thread_channel(work->job, thread);
    SM_TRY(sm_channel_write(channel, rows->indices, first * sizeof(uint32_t), own->indices,
                            entries * sizeof(uint32_t)));
    return sm_channel_write(channel, rows->values, first * batch->stride, own->values,
                            entries * batch->stride);
}

static sm_status tidy_stretches(void *state, unsigned thread)
{
    tidying *work = state;
    sm_scan *scan = &work->workers[thread].scan;
    for (sm_range stretch; !work->untidy && sm_claim(&work->claims, &stretch);) {
        sm_scan_start(scan, stretch);
        for (sm_batch batch; !work->untidy;) {
            SM_TRY(sm_scan_next(scan, &batch));
            if (batch.count == 0)
                break;
            SM_TRY(tidy_batch(work, thread, &batch));
            SM_TRY(sm_progress(work->job, thread, 0));
        }
    }
    return SM_OK;
}

static sm_status tidy_all(sm_job *job, void *state)
{
    tidying *work = state;
    sm_claims_start(&work->claims, (sm_range){0, work->rows->count},
                    work->workers[0].scan.most_rows, sm_threads(job));
    return sm_parallel(job, tidy_stretches, work);
}

sm_status sm_tidy_rows(sm_job *job, const sm_rows *rows, bool *tidy)
{
    tidying work = {.job = job, .rows = rows};
    sm_phase phase = {.name = "sort rows", lay_out, tidy_all, &work, SM_ALL_THREADS};
    *tidy = false;
    if (rows->longest_row > rows->columns || sm_phase_floor(job, &phase) > sm_free_bytes(job))
        return SM_OK;
    SM_TRY(sm_phase_run(job, &phase));
    *tidy = !work.untidy;
    return SM_OK;
}
