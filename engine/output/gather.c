#include "engine/output/gather.h"

#include "balance/claims.h"
#include "engine/arithmetic.h"
#include "io/radix.h"

enum {
    LEAST_KEYS = 128,
    LOOKAHEAD = 8, /* keys, to hide the misses in the cache */
    MOST_KEYS = 1 << 20,
    MOST_HELD_BYTES = 1 << 30,
    GAP_BYTES = 4 * SM_BLOCK_BYTES /* reading this much costs about as much as a new request */
};

#define NOT_HELD UINT32_MAX

typedef struct sm_gather_key {
    uint64_t key;
    uint64_t position;
} key;

/* Until the starts are read, a slot is the two of them that bound its item. */
typedef struct sm_gather_slot {
    uint64_t first;
    uint32_t length;
    uint32_t place; /* among the held bytes */
} slot;

_Static_assert(sizeof(slot) == sizeof(key), "the slots are the spare memory for sorting keys");

sm_items sm_string_items(const sm_strings *strings, uint64_t count)
{
    return (sm_items){count, strings->longest, strings->starts, {strings->bytes}, {1}};
}

sm_status sm_counting(void *context, uint64_t *key)
{
    *key = (*(uint64_t *)context)++;
    return SM_OK;
}

static uint64_t item_bytes(const sm_items *items, uint64_t length)
{
    return sm_round_up(length * (items->element_bytes[0] + items->element_bytes[1]), 8);
}

void sm_take_gather(sm_plan *plan, sm_gather *gather, sm_items items, uint64_t keys, size_t bytes)
{
    size_t key_bytes = sizeof(key) + sizeof(slot) + sizeof(uint32_t);
    uint64_t longest = item_bytes(&items, items.longest);
    uint64_t most_keys = sm_clamp(bytes / 3 / key_bytes, LEAST_KEYS, sm_min(keys, MOST_KEYS));
    uint64_t useful = sm_min(sm_min(most_keys, items.count) * longest, MOST_HELD_BYTES);
    *gather = (sm_gather){
        .items = items,
        .most_keys = (uint32_t)most_keys,
        .keys = sm_take(plan, "look-ups", most_keys, sizeof(key)),
        .slots = sm_take(plan, "look-ups", most_keys, sizeof(slot)),
        .slot_of = sm_take(plan, "look-ups", most_keys, sizeof(uint32_t)),
        .held_capacity = (uint32_t)sm_clamp(bytes / 3 * 2, sm_max(longest, SM_BLOCK_BYTES), useful),
    };
    gather->held = sm_take(plan, "look-ups", gather->held_capacity, 1);
    sm_take_window(plan, 0, &gather->window, sm_stream_bytes(plan));
}

void sm_gather_start(sm_gather *gather, uint64_t keys, sm_key_source *next_key, void *context)
{
    gather->keys_left = keys;
    gather->next_key = next_key;
    gather->context = context;
    gather->key_count = gather->served = gather->loaded = 0;
}

/* Rising ranges of one array, and those of its elements that the window shows. */
typedef struct sweep {
    sm_array array;
    size_t element_bytes;
    sm_range shown;
    const void *data;
} sweep;

/* Copies a slot's elements. A new read goes on as far as the slots in demand lie close. */
static inline sm_status copy_slot(sm_gather *gather, sweep *state, const slot *wanted, void *to)
{
    size_t size = state->element_bytes;
    size_t capacity = gather->window.capacity;
    if (wanted->length * size > capacity) {
        state->data = NULL;
        return sm_window_copy(&gather->window, state->array, wanted->first * size, to,
                              wanted->length * size);
    }
    if (!state->data || wanted->first < state->shown.first ||
        wanted->first + wanted->length > state->shown.end) {
        sm_range range = {wanted->first, wanted->first + wanted->length};
        for (const slot *next = wanted + 1;
             next < gather->slots + gather->slot_count && next->first >= wanted->first &&
             (next->first + next->length - range.first) * size <= capacity &&
             next->first * size <= range.end * size + GAP_BYTES;
             next++)
            if (next->place != NOT_HELD)
                range.end = sm_max(range.end, next->first + next->length);
        state->shown = range;
        SM_TRY(sm_window_fetch(&gather->window, state->array, range.first * size,
                               (range.end - range.first) * size, &state->data));
    }
    memcpy(to, (const char *)state->data + (wanted->first - state->shown.first) * size,
           wanted->length * size);
    return SM_OK;
}

static sm_status locate_slots(sm_gather *gather)
{
    sweep starts = {.array = gather->items.starts, .element_bytes = sizeof(uint64_t)};
    for (slot *item = gather->slots; item < gather->slots + gather->slot_count; item++) {
        if (item->length == 0)
            continue;
        uint64_t bounds[2] = {0};
        SM_TRY(copy_slot(gather, &starts, item, bounds));
        if (bounds[1] - bounds[0] > gather->items.longest)
            return sm_fail(gather->window.channel->error, SM_BAD_INPUT,
                           "%s: an item is longer than the longest", starts.array.file->name);
        item->first = bounds[0];
        item->length = (uint32_t)(bounds[1] - bounds[0]);
    }
    return SM_OK;
}

static sm_status begin_batch(sm_gather *gather)
{
    const sm_items *items = &gather->items;
    key *keys = gather->keys;
    uint32_t count = (uint32_t)sm_min(gather->keys_left, gather->most_keys);
    bool sorted = true;
    for (uint32_t position = 0; position < count; position++) {
        uint64_t next = 0;
        SM_TRY(gather->next_key(gather->context, &next));
        keys[position] = (key){sm_min(next, items->count), position};
        sorted &= position == 0 || keys[position - 1].key <= keys[position].key;
    }
    if (!sorted)
        sm_radix_sort((sm_sorter_shape){sizeof(key), 1}, keys, gather->slots, count);
    uint32_t length = items->starts.file ? 2 : 1;
    gather->slot_count = 0;
    for (const key *next = keys; next < keys + count; next++) {
        if (next == keys || next->key != next[-1].key)
            gather->slots[gather->slot_count++] =
                (slot){next->key, next->key < items->count ? length : 0, 0};
        gather->slot_of[next->position] = gather->slot_count - 1;
    }
    gather->keys_left -= count;
    gather->key_count = count;
    gather->served = 0;
    return items->starts.file ? locate_slots(gather) : SM_OK;
}

/* Gives a place to the items of as many of the next keys as fit. */
static void place_items(sm_gather *gather)
{
    for (uint32_t index = 0; index < gather->slot_count; index++)
        gather->slots[index].place = NOT_HELD;
    uint64_t used = 0;
    for (gather->loaded = gather->served; gather->loaded < gather->key_count; gather->loaded++) {
        slot *item = &gather->slots[gather->slot_of[gather->loaded]];
        uint64_t bytes = item_bytes(&gather->items, item->length);
        if (item->place != NOT_HELD)
            continue;
        if (used + bytes > gather->held_capacity)
            return;
        item->place = (uint32_t)used;
        used += bytes;
    }
}

static sm_status load_items(sm_gather *gather)
{
    const sm_items *items = &gather->items;
    place_items(gather);
    size_t before = 0;
    for (size_t array = 0; array < SM_ITEM_ARRAYS && items->element_bytes[array]; array++) {
        sweep elements = {.array = items->arrays[array],
                          .element_bytes = items->element_bytes[array]};
        for (const slot *item = gather->slots; item < gather->slots + gather->slot_count; item++)
            if (item->place != NOT_HELD && item->length > 0)
                SM_TRY(copy_slot(gather, &elements, item,
                                 gather->held + item->place + item->length * before));
        before += elements.element_bytes;
    }
    return SM_OK;
}

sm_status sm_gather_next(sm_gather *gather, sm_item *item)
{
    if (gather->served == gather->loaded) {
        if (gather->served == gather->key_count)
            SM_TRY(begin_batch(gather));
        SM_TRY(load_items(gather));
    }
    if (gather->served + 2 * LOOKAHEAD < gather->loaded) {
        const uint32_t *coming = gather->slot_of + gather->served;
        __builtin_prefetch(&gather->slots[coming[2 * LOOKAHEAD]]);
        __builtin_prefetch(gather->held + gather->slots[coming[LOOKAHEAD]].place);
    }
    const slot *found = &gather->slots[gather->slot_of[gather->served++]];
    *item = (sm_item){gather->held + found->place, found->length};
    return SM_OK;
}
