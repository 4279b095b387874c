#include "engine/star/identical.h"

#include "engine/kernels/kernel.h"
#include "engine/star/copies.h"
#include "engine/star/subset.h"

#include <math.h>

enum {
    CHUNK = 256, /* numbers converted at a time */
    LOOKAHEAD = 16
};

typedef struct marker_thread {
    _Alignas(SM_CACHE_LINE) sm_picker rows;
    sm_picker firsts;
} marker_thread;

typedef struct marker {
    sm_star_job *star;
    uint64_t *marks;
    uint32_t *table; /* of first rows, by hash */
    uint64_t slots;
    uint64_t copies;
    sm_claims claims;
    marker_thread *threads;
} marker;

static void lay_out(sm_plan *plan, void *state)
{
    marker *marker = state;
    const sm_star_job *star = marker->star;
    marker->marks = sm_take(plan, "copies", star->rows, sizeof *marker->marks);
    if (!sm_compares_rows(star))
        return;
    marker->slots = star->rows * 7 / 4 + 1;
    marker->table = sm_take(plan, "copies", marker->slots, sizeof *marker->table);
    marker->threads = sm_take(plan, "threads", plan->threads, sizeof *marker->threads);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        marker_thread *own = SM_SLOT(marker->threads, thread);
        sm_take_picker(plan, thread, &own->rows, &star->data->rows, sm_stream_bytes(plan));
        sm_take_picker(plan, thread, &own->firsts, &star->data->rows, 0);
    }
}

/* The same for equal numbers, and for all missing cells. Only a zero gives 0. */
static inline uint64_t value_bits(double value)
{
    uint64_t bits = 0;
    value += 0.0;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits;
}

static uint64_t mark_row(const sm_star_job *star, sm_row row)
{
    const sm_rows *rows = &star->data->rows;
    const size_t value_bytes = sm_dtype_bytes(rows->dtype);
    uint64_t hash = 0;
    uint64_t any_bits = 0;
    uint32_t missing = 0;
    double values[CHUNK];
    for (uint32_t first = 0; first < row.length; first += CHUNK) {
        uint32_t count = (uint32_t)sm_min(row.length - first, CHUNK);
        star->job->kernel->to_doubles((const char *)row.values + first * value_bytes, rows->dtype,
                                      count, values);
        for (uint32_t index = 0; index < count; index++) {
            uint64_t bits = value_bits(values[index]);
            uint32_t column = row.indices ? row.indices[first + index] : first + index;
            hash += sm_random(bits, column) & -(uint64_t)(bits != 0);
            any_bits |= bits;
            missing += bits == UINT64_MAX;
        }
    }
    bool blank =
        star->options->metric == SM_GOWER ? missing == rows->columns : missing || !any_bits;
    return blank ? SM_BLANK : sm_mix(hash + 1) % SM_BLANK;
}

static sm_status hash_rows(void *state, unsigned thread)
{
    marker *marker = state;
    const sm_star_job *star = marker->star;
    sm_scan *scan = &marker->threads[thread].rows.scan;
    for (sm_range range; sm_claim(&marker->claims, &range);) {
        sm_scan_start(scan, range);
        sm_batch batch;
        do {
            SM_TRY(sm_scan_next(scan, &batch));
            SM_TRY(sm_check_batch(star->job, star->data, &batch));
            for (size_t index = 0; index < batch.count; index++)
                marker->marks[batch.first + index] =
                    mark_row(star, sm_batch_row(scan->rows, &batch, index));
            SM_TRY(sm_progress(star->job, thread, batch.count));
        } while (batch.count);
    }
    return SM_OK;
}

static uint64_t home_slot(const marker *marker, uint64_t mark)
{
    return (mark & UINT32_MAX) * marker->slots >> 32;
}

static void match_hashes(marker *marker)
{
    uint64_t *marks = marker->marks;
    uint32_t *table = marker->table;
    const uint64_t rows = marker->star->rows;
    memset(table, 0xff, marker->slots * sizeof *table);
    for (uint32_t row = 0; row < rows; row++) {
        if (row + LOOKAHEAD < rows)
            __builtin_prefetch(&table[home_slot(marker, marks[row + LOOKAHEAD])]);
        if (marks[row] == SM_BLANK)
            continue;
        uint64_t slot = home_slot(marker, marks[row]);
        while (table[slot] != SM_NO_VERTEX && marks[table[slot]] != marks[row])
            slot = slot + 1 < marker->slots ? slot + 1 : 0;
        if (table[slot] == SM_NO_VERTEX) {
            table[slot] = row;
        } else {
            marks[row] = SM_COPY + table[slot];
            marker->copies++;
        }
    }
}

typedef struct entry {
    uint64_t column;
    uint64_t bits; /* 0 at the row's end */
} entry;

static entry next_nonzero(const sm_star_job *star, sm_row row, uint32_t *at)
{
    const sm_dtype dtype = star->data->rows.dtype;
    while (*at < row.length) {
        uint32_t index = (*at)++;
        double value = 0;
        star->job->kernel->to_doubles((const char *)row.values + index * sm_dtype_bytes(dtype),
                                      dtype, 1, &value);
        if (value_bits(value))
            return (entry){row.indices ? row.indices[index] : index, value_bits(value)};
    }
    return (entry){0};
}

static bool identical(const sm_star_job *star, sm_row a, sm_row b)
{
    if (a.length == b.length &&
        memcmp(a.values, b.values, a.length * sm_dtype_bytes(star->data->rows.dtype)) == 0 &&
        (!a.indices || memcmp(a.indices, b.indices, a.length * sizeof *a.indices) == 0))
        return true;
    for (uint32_t at_a = 0, at_b = 0;;) {
        entry from_a = next_nonzero(star, a, &at_a);
        entry from_b = next_nonzero(star, b, &at_b);
        if (from_a.column != from_b.column || from_a.bits != from_b.bits)
            return false;
        if (!from_a.bits)
            return true;
    }
}

/* A row that shares no more than its hash with an earlier one stays a vertex of its own. */
static sm_status confirm_copies(void *state, unsigned thread)
{
    marker *marker = state;
    const sm_star_job *star = marker->star;
    marker_thread *own = &marker->threads[thread];
    sm_picker_start(&own->rows, marker->copies);
    for (sm_range range; sm_claim(&marker->claims, &range);) {
        for (uint64_t number = range.first; number < range.end; number++) {
            uint64_t *mark = &marker->marks[number];
            if (*mark < SM_COPY)
                continue;
            sm_row row;
            sm_row first;
            SM_TRY(sm_pick(&own->rows, number, &row));
            SM_TRY(sm_pick(&own->firsts, *mark - SM_COPY, &first));
            if (!identical(star, row, first))
                *mark = marker->marks[*mark - SM_COPY];
        }
        SM_TRY(sm_progress(star->job, thread, 0));
    }
    return SM_OK;
}

static sm_status for_all_rows(sm_job *job, marker *marker, sm_task *task)
{
    sm_claims_start(&marker->claims, (sm_range){0, marker->star->rows},
                    marker->threads->rows.scan.most_rows, sm_threads(job));
    return sm_parallel(job, task, marker);
}

static sm_status run(sm_job *job, void *state)
{
    marker *marker = state;
    const sm_star_job *star = marker->star;
    if (sm_compares_rows(star)) {
        SM_TRY(for_all_rows(job, marker, hash_rows));
        match_hashes(marker);
        SM_TRY(for_all_rows(job, marker, confirm_copies));
    } else {
        memset(marker->marks, 0, star->rows * sizeof *marker->marks);
    }
    return sm_channel_write(sm_thread_channel(job, 0), sm_star_array(star, SM_MARKS), 0,
                            marker->marks, star->rows * sizeof *marker->marks);
}

sm_status sm_mark_rows(sm_star_job *star)
{
    marker marker = {.star = star};
    sm_phase phase = {.name = "copies",
                      .lay_out = lay_out,
                      .run = run,
                      .state = &marker,
                      .threads = SM_ALL_THREADS};
    return sm_star_step(star, phase, star->rows);
}
