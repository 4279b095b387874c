/* Records gather in one half of the memory, and are sorted with the help of the other. Every run
 * but the last fills that half, so runs need no index. Then the same memory serves the merge. */
#include "io/sorter.h"

#include "io/merge.h"

#include <assert.h>
#include <stdalign.h>

struct sm_sorter {
    sm_channel *channel;
    sm_sorter_shape shape;
    unsigned char *memory;
    size_t bytes;
    size_t capacity; /* records in a run */

    const sm_file *runs;
    const sm_file *merged_runs;
    size_t held;
    uint64_t spilled;
    bool finished;
    sm_merge merge;
    const unsigned char *next; /* in order, and not yet handed out */
    const unsigned char *stop;
};

#define OWN_BYTES (sizeof(sm_sorter) + alignof(sm_sorter))

size_t sm_sorter_floor(const sm_io_settings *settings, sm_sorter_shape shape)
{
    return sm_merge_floor(settings, shape, 2) + OWN_BYTES;
}

size_t sm_sorter_bytes(const sm_io_settings *settings, sm_sorter_shape shape, uint64_t records)
{
    return sm_max(2 * sm_min(records, UINT32_MAX) * shape.record_bytes + OWN_BYTES,
                  sm_sorter_floor(settings, shape));
}

sm_sorter *sm_sorter_init(sm_channel *channel, sm_sorter_shape shape, void *memory, size_t bytes)
{
    assert(shape.record_bytes % sizeof(uint64_t) == 0);
    assert(shape.key_words > 0 && shape.key_words * sizeof(uint64_t) <= shape.record_bytes);
    assert(bytes >= sm_sorter_floor(&channel->settings, shape));
    bytes -= OWN_BYTES;
    sm_sorter *sorter = (sm_sorter *)((char *)memory + sm_round_up(bytes, alignof(sm_sorter)));
    *sorter = (sm_sorter){.channel = channel,
                          .shape = shape,
                          .memory = memory,
                          .bytes = bytes,
                          .capacity = sm_min(bytes / 2 / shape.record_bytes, UINT32_MAX)};
    return sorter;
}

void sm_sorter_start(sm_sorter *sorter, const sm_file *runs, const sm_file *merged_runs)
{
    sm_merge_close(&sorter->merge);
    sorter->runs = runs;
    sorter->merged_runs = merged_runs;
    sorter->held = 0;
    sorter->spilled = 0;
    sorter->finished = false;
    sorter->next = NULL;
    sorter->stop = NULL;
}

static void sort_held(sm_sorter *sorter)
{
    unsigned char *spare = sorter->memory + sorter->held * sorter->shape.record_bytes;
    sm_radix_sort(sorter->shape, sorter->memory, spare, (uint32_t)sorter->held);
}

static sm_status write_records(sm_sorter *sorter, const sm_file *file, uint64_t first,
                               const void *records, size_t count)
{
    size_t size = sorter->shape.record_bytes;
    return sm_channel_write(sorter->channel, (sm_array){file, 0}, first * size, records,
                            count * size);
}

static sm_status spill(sm_sorter *sorter)
{
    sort_held(sorter);
    SM_TRY(write_records(sorter, sorter->runs, sorter->spilled, sorter->memory, sorter->held));
    sorter->spilled += sorter->held;
    sorter->held = 0;
    return SM_OK;
}

sm_status sm_sorter_add(sm_sorter *sorter, const void *records, size_t count)
{
    assert(!sorter->finished);
    size_t size = sorter->shape.record_bytes;
    for (size_t done = 0, piece = 0; done < count; done += piece) {
        if (sorter->held == sorter->capacity)
            SM_TRY(spill(sorter));
        piece = sm_min(count - done, sorter->capacity - sorter->held);
        memcpy(sorter->memory + sorter->held * size, (const char *)records + done * size,
               piece * size);
        sorter->held += piece;
    }
    return SM_OK;
}

static unsigned merge_passes(uint64_t runs, size_t ways)
{
    unsigned passes = 0;
    for (; runs > 1; passes++)
        runs = (runs + ways - 1) / ways;
    return passes;
}

/* The fewest passes that the memory allows, and for those the fewest ways, so the longest reads. */
static size_t choose_ways(const sm_sorter *sorter)
{
    uint64_t runs = (sorter->spilled + sorter->capacity - 1) / sorter->capacity;
    size_t ways = 2;
    while (ways < runs &&
           sm_merge_floor(&sorter->channel->settings, sorter->shape, ways + 1) <= sorter->bytes)
        ways++;
    while (ways > 2 && merge_passes(runs, ways - 1) == merge_passes(runs, ways))
        ways--;
    return ways;
}

/* Merges the runs of `length` records, `ways` at a time, into the other file. */
static sm_status merge_pass(sm_sorter *sorter, uint64_t length)
{
    sm_merge *merge = &sorter->merge;
    const sm_file *from = sorter->runs;
    sorter->runs = sorter->merged_runs;
    sorter->merged_runs = from;
    for (uint64_t done = 0; done < sorter->spilled;) {
        SM_TRY(sm_merge_start(merge, from, done, length, sorter->spilled));
        for (size_t count = 1; count > 0; done += count) {
            SM_TRY(sm_merge_next(merge, &count));
            SM_TRY(write_records(sorter, sorter->runs, done, merge->output, count));
        }
    }
    return SM_OK;
}

static sm_status finish(sm_sorter *sorter)
{
    if (sorter->finished)
        return SM_OK;
    sorter->finished = true;
    if (sorter->spilled == 0) {
        sort_held(sorter);
        sorter->next = sorter->memory;
        sorter->stop = sorter->memory + sorter->held * sorter->shape.record_bytes;
        return SM_OK;
    }
    SM_TRY(spill(sorter));
    size_t ways = choose_ways(sorter);
    sm_merge_open(&sorter->merge, sorter->channel, sorter->shape, ways, sorter->memory,
                  sorter->bytes);
    uint64_t length = sorter->capacity;
    for (; length * ways < sorter->spilled; length *= ways)
        SM_TRY(merge_pass(sorter, length));
    return sm_merge_start(&sorter->merge, sorter->runs, 0, length, sorter->spilled);
}

static sm_status refill(sm_sorter *sorter)
{
    SM_TRY(finish(sorter));
    if (sorter->spilled == 0)
        return SM_OK;
    size_t count = 0;
    SM_TRY(sm_merge_next(&sorter->merge, &count));
    sorter->next = sorter->merge.output;
    sorter->stop = sorter->next + count * sorter->shape.record_bytes;
    return SM_OK;
}

sm_status sm_sorter_take(sm_sorter *sorter, const void **records, size_t *count)
{
    if (sorter->next == sorter->stop)
        SM_TRY(refill(sorter));
    *count = (size_t)(sorter->stop - sorter->next) / sorter->shape.record_bytes;
    *records = *count ? sorter->next : NULL;
    sorter->next = sorter->stop;
    return SM_OK;
}

sm_status sm_sorter_next(sm_sorter *sorter, const void **record)
{
    if (sorter->next == sorter->stop)
        SM_TRY(refill(sorter));
    *record = sorter->next == sorter->stop ? NULL : sorter->next;
    if (*record)
        sorter->next += sorter->shape.record_bytes;
    return SM_OK;
}
