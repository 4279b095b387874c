/* Each run of the file is put in the order of its buckets where it lies. A bucket is then gathered
 * from all runs. */
#include "engine/import/strays.h"

#include "engine/arithmetic.h"
#include "engine/conveyor.h"

#include <math.h>
#include <stdatomic.h>

enum {
    BIN_BITS = 16,
    LEAST_RUN_ENTRIES = 32 * 1024,
    GATHERED_ENTRIES = 512 /* the mean that a run gives to a bucket; fewer are slow to read */
};

static const sm_sorter_shape entry_shape = {sizeof(sm_entry), 1};

typedef struct sm_bucket {
    sm_entry *entries;
    sm_entry *spare;
    size_t count;
} bucket;

unsigned sm_strays_threads(const sm_job *job, const sm_strays *strays)
{
    return strays->count > LEAST_RUN_ENTRIES ? sm_conveyor_threads(job) : 1;
}

static uint64_t runs_of(const sm_strays *strays, size_t capacity)
{
    return (strays->count + capacity - 1) / capacity;
}

/* Any two buckets in a row hold more than one can. */
static uint64_t most_buckets(uint64_t runs)
{
    return 2 * runs;
}

static void take_buckets(sm_plan *plan, sm_strays *strays)
{
    size_t capacity =
        sm_max((uint64_t)sqrt((double)strays->count * GATHERED_ENTRIES), LEAST_RUN_ENTRIES);
    uint64_t runs = runs_of(strays, capacity);
    unsigned trays = sm_trays(plan->threads);
    strays->capacity = 0;
    if (runs == 1 || plan->room / trays / 2 / sizeof(sm_entry) < capacity)
        return;
    strays->capacity = capacity;
    strays->bins = sm_take(plan, "sorter", 1 << BIN_BITS, sizeof *strays->bins);
    strays->ends = sm_take(plan, "sorter", runs * most_buckets(runs), sizeof *strays->ends);
    strays->trays = sm_take(plan, "sorter", trays, sizeof(bucket));
    for (unsigned tray = 0; tray < trays; tray++) {
        bucket *own = SM_SLOT(strays->trays, tray);
        own->entries = sm_take(plan, "sorter", capacity, sizeof(sm_entry));
        own->spare = sm_take(plan, "sorter", capacity, sizeof(sm_entry));
    }
}

void sm_take_strays(sm_plan *plan, sm_strays *strays)
{
    strays->windows = sm_take(plan, "read buffers", plan->threads, sizeof(sm_window));
    for (unsigned thread = 0; thread < plan->threads; thread++)
        sm_take_window(plan, thread, SM_SLOT(strays->windows, thread), sm_stream_bytes(plan));
    size_t before = plan->used;
    take_buckets(plan, strays);
    size_t left = plan->room - sm_min(plan->used - before, plan->room);
    strays->sorter = sm_take_sorter(plan, 0, entry_shape, strays->count, left);
}

typedef sm_status visitor(sm_strays *strays, const sm_entry *entries, size_t count);

static sm_status visit_all(sm_strays *strays, visitor *visit)
{
    sm_window *window = &strays->windows[0];
    for (uint64_t first = 0, count = 0; first < strays->count; first += count) {
        const void *entries = NULL;
        count = sm_min(strays->count - first, window->capacity / sizeof(sm_entry));
        SM_TRY(sm_window_fetch(window, strays->array, first * sizeof(sm_entry),
                               count * sizeof(sm_entry), &entries));
        SM_TRY(visit(strays, entries, count));
        SM_TRY(sm_progress(strays->job, 0, 0));
    }
    return SM_OK;
}

static sm_status count_in_bins(sm_strays *strays, const sm_entry *entries, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        uint32_t *bin = &strays->bins[entries[index].place >> strays->shift];
        *bin += *bin < UINT32_MAX;
    }
    return SM_OK;
}

/* Leaves no buckets if a bin is too large for one. */
static sm_status form_buckets(sm_strays *strays)
{
    /* The bins divide the rows alone, since the columns fill only the low end of their half. */
    for (strays->shift = 32; ((strays->rows << 32) - 1) >> strays->shift >> BIN_BITS;)
        strays->shift++;
    memset(strays->bins, 0, sizeof *strays->bins << BIN_BITS);
    SM_TRY(visit_all(strays, count_in_bins));
    uint32_t last = 0;
    for (size_t bin = 0, held = 0; bin < 1 << BIN_BITS; bin++) {
        if (strays->bins[bin] > strays->capacity)
            return SM_OK;
        if (held + strays->bins[bin] > strays->capacity) {
            last++;
            held = 0;
        }
        held += strays->bins[bin];
        strays->bins[bin] = last;
    }
    strays->buckets = last + 1;
    return SM_OK;
}

static void deal(const sm_strays *strays, const bucket *run, uint32_t *ends)
{
    const uint32_t *bucket_of = strays->bins;
    const unsigned shift = strays->shift;
    memset(ends, 0, strays->buckets * sizeof *ends);
    for (size_t index = 0; index < run->count; index++)
        ends[bucket_of[run->entries[index].place >> shift]]++;
    for (uint32_t number = 0, sum = 0; number < strays->buckets; number++) {
        sum += ends[number];
        ends[number] = sum - ends[number];
    }
    for (size_t index = 0; index < run->count; index++)
        run->spare[ends[bucket_of[run->entries[index].place >> shift]]++] = run->entries[index];
}

static uint32_t *ends_in(const sm_strays *strays, size_t run)
{
    return strays->ends + run * most_buckets(runs_of(strays, strays->capacity));
}

static sm_status deal_runs(void *state, unsigned thread)
{
    sm_strays *strays = state;
    bucket own = strays->trays[thread];
    for (size_t run; (run = strays->next++) < runs_of(strays, strays->capacity);) {
        uint64_t first = run * strays->capacity;
        own.count = sm_min(strays->count - first, strays->capacity);
        SM_TRY(sm_window_copy(&strays->windows[thread], strays->array, first * sizeof(sm_entry),
                              own.entries, own.count * sizeof(sm_entry)));
        deal(strays, &own, ends_in(strays, run));
        SM_TRY(sm_channel_write(sm_thread_channel(strays->job, thread), strays->array,
                                first * sizeof(sm_entry), own.spare, own.count * sizeof(sm_entry)));
        SM_TRY(sm_progress(strays->job, thread, 0));
    }
    return SM_OK;
}

static sm_status gather_bucket(void *state, sm_load *load)
{
    sm_strays *strays = state;
    bucket *own = &strays->trays[load->tray];
    size_t number = strays->next++;
    own->count = 0;
    for (size_t run = 0; run < runs_of(strays, strays->capacity); run++) {
        const uint32_t *ends = ends_in(strays, run);
        size_t first = number ? ends[number - 1] : 0;
        SM_TRY(sm_window_copy(
            &strays->windows[0], strays->array, (run * strays->capacity + first) * sizeof(sm_entry),
            own->entries + own->count, (ends[number] - first) * sizeof(sm_entry)));
        own->count += ends[number] - first;
    }
    load->last = number + 1 == strays->buckets;
    return sm_progress(strays->job, 0, 0);
}

static sm_status sort_bucket(void *state, sm_load *load)
{
    const bucket *own = &((const sm_strays *)state)->trays[load->tray];
    sm_radix_sort(entry_shape, own->entries, own->spare, (uint32_t)own->count);
    return SM_OK;
}

static sm_status deliver_bucket(void *state, sm_load *load)
{
    const sm_strays *strays = state;
    const bucket *own = &strays->trays[load->tray];
    return strays->take(strays->context, own->entries, own->count);
}

static sm_status sort_in_buckets(sm_job *job, sm_strays *strays)
{
    static const sm_station stations[] = {
        {gather_bucket, 0}, {sort_bucket, SM_ANY_THREAD}, {deliver_bucket, 0}};
    SM_TRY(sm_parallel(job, deal_runs, strays));
    strays->next = 0;
    return sm_convey(job, stations, 3, strays);
}

static sm_status add_to_sorter(sm_strays *strays, const sm_entry *entries, size_t count)
{
    return sm_sorter_add(strays->sorter, entries, count);
}

static sm_status sort_externally(sm_job *job, sm_strays *strays)
{
    const sm_file *runs = NULL;
    const sm_file *merged_runs = NULL;
    SM_TRY(sm_scratch_file(job, &runs));
    SM_TRY(sm_scratch_file(job, &merged_runs));
    sm_sorter_start(strays->sorter, runs, merged_runs);
    SM_TRY(visit_all(strays, add_to_sorter));
    for (size_t count = 1; count > 0;) {
        const void *entries = NULL;
        SM_TRY(sm_sorter_take(strays->sorter, &entries, &count));
        SM_TRY(strays->take(strays->context, entries, count));
        SM_TRY(sm_progress(job, 0, 0));
    }
    sm_sorter_start(strays->sorter, NULL, NULL); /* lets go of the files */
    SM_TRY(sm_close_file(job, runs));
    return sm_close_file(job, merged_runs);
}

sm_status sm_sort_strays(sm_job *job, sm_strays *strays)
{
    strays->job = job;
    if (strays->capacity)
        SM_TRY(form_buckets(strays));
    return strays->buckets ? sort_in_buckets(job, strays) : sort_externally(job, strays);
}
