/* Looks up items on disk, such as ids or sparse rows, for a long sequence of keys in any order.
 * It sorts a batch of keys and sweeps the files once for the batch, so its reads are long when
 * memory allows, and never more than a few for a key. It serves thread 0 of the phase. */
#ifndef SM_ENGINE_OUTPUT_GATHER_H
#define SM_ENGINE_OUTPUT_GATHER_H

#include "engine/plan.h"

enum {
    SM_ITEM_ARRAYS = 2
};

/* Item i is elements [starts[i], starts[i + 1]) of each array, or element i without `starts`. */
typedef struct sm_items {
    uint64_t count;
    uint32_t longest; /* in elements */
    sm_array starts;
    sm_array arrays[SM_ITEM_ARRAYS];
    uint32_t element_bytes[SM_ITEM_ARRAYS]; /* the larger first; 0 for an unused array */
} sm_items;

sm_items sm_string_items(const sm_strings *strings, uint64_t count);

/* The arrays' elements follow each other, aligned to their size. */
typedef struct sm_item {
    const void *elements;
    uint32_t length;
} sm_item;

/* Gives the next key. One that no item has asks for an empty item. */
typedef sm_status sm_key_source(void *context, uint64_t *key);

/* Counts on from the uint64_t that is its context. */
sm_key_source sm_counting;

typedef struct sm_gather {
    sm_items items;
    sm_key_source *next_key;
    void *context;
    uint64_t keys_left;
    sm_window window;
    uint32_t most_keys;
    uint32_t key_count; /* in the batch */
    uint32_t served;    /* of those */
    uint32_t loaded;
    uint32_t slot_count;
    struct sm_gather_key *keys;
    struct sm_gather_slot *slots; /* for each distinct key, in order */
    uint32_t *slot_of;
    unsigned char *held;
    uint32_t held_capacity;
} sm_gather;

/* Takes about `bytes`, but no more than `keys` keys can use. */
void sm_take_gather(sm_plan *plan, sm_gather *gather, sm_items items, uint64_t keys, size_t bytes);

void sm_gather_start(sm_gather *gather, uint64_t keys, sm_key_source *next_key, void *context);

/* The item of the next key, valid until the next call. */
sm_status sm_gather_next(sm_gather *gather, sm_item *item);

#endif
