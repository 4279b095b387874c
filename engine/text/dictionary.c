#include "engine/text/dictionary.h"

#include "engine/arithmetic.h"

#include <assert.h>
#include <xxhash.h>

enum {
    LEAST_TERMS = 1024,
    SLOTS_PER_TERM = 2,
    SPELLING_BYTES_PER_TERM = 8,
    BYTES_PER_TERM = sizeof(sm_term) + SLOTS_PER_TERM * sizeof(uint32_t) + SPELLING_BYTES_PER_TERM,
    GROWTH = 4
};

sm_key sm_long_key(const char *term, size_t length)
{
    XXH128_hash_t hash = XXH3_128bits(term, length);
    return (sm_key){{hash.low64 | 0xff, hash.high64}};
}

void sm_take_dictionary(sm_plan *plan, sm_dictionary *dictionary, size_t bytes, uint64_t terms,
                        uint64_t term_bytes)
{
    size_t capacity = sm_clamp(bytes / BYTES_PER_TERM, LEAST_TERMS + terms, 1U << SM_TERM_BITS);
    size_t spelling_capacity = capacity * SPELLING_BYTES_PER_TERM + term_bytes;
    *dictionary = (sm_dictionary){
        .capacity = (uint32_t)capacity,
        .spelling_capacity = spelling_capacity,
    };
    dictionary->terms = sm_take(plan, "terms", capacity, sizeof(sm_term));
    dictionary->slots = sm_take(plan, "terms", capacity * SLOTS_PER_TERM, sizeof(uint32_t));
    dictionary->spellings = sm_take(plan, "terms", spelling_capacity, 1);
}

static void place(sm_dictionary *dictionary, uint32_t number)
{
    uint32_t slot = sm_home_slot(dictionary, dictionary->terms[number].key);
    while (dictionary->slots[slot])
        slot = slot + 1 == dictionary->slot_count ? 0 : slot + 1;
    dictionary->slots[slot] = number;
}

/* Early terms are the common ones, and placing them first leaves them in their home slots. */
static void place_all(sm_dictionary *dictionary, uint64_t terms)
{
    dictionary->slot_count = SLOTS_PER_TERM * (uint32_t)sm_min(terms, dictionary->capacity);
    memset(dictionary->slots, 0, dictionary->slot_count * sizeof *dictionary->slots);
    for (uint32_t number = 1; number < dictionary->end; number++)
        place(dictionary, number);
}

void sm_cut_dictionary(sm_dictionary *dictionary, uint32_t end)
{
    dictionary->end = end;
    dictionary->spelled = 1;
    for (sm_term *term = dictionary->terms + 1; term < dictionary->terms + end; term++) {
        term->frequency = 0;
        if (term->spelling)
            dictionary->spelled += strlen(dictionary->spellings + term->spelling) + 1;
    }
    place_all(dictionary, sm_max(dictionary->slot_count / SLOTS_PER_TERM, LEAST_TERMS));
}

bool sm_dictionary_has_room(const sm_dictionary *dictionary)
{
    return dictionary->end + 2 <= dictionary->capacity &&
           dictionary->spelled + 2 * (size_t)(SM_LONGEST_WORD + 1) <= dictionary->spelling_capacity;
}

uint32_t sm_add_term(sm_dictionary *dictionary, sm_key key, const char *text, size_t length)
{
    assert(dictionary->end < dictionary->capacity);
    if (dictionary->end * SLOTS_PER_TERM >= dictionary->slot_count)
        place_all(dictionary, (uint64_t)dictionary->end * GROWTH);
    uint32_t number = dictionary->end++;
    dictionary->terms[number] = (sm_term){.key = key};
    if (length > SM_KEY_BYTES) {
        dictionary->terms[number].spelling = (uint32_t)dictionary->spelled;
        memcpy(dictionary->spellings + dictionary->spelled, text, length);
        dictionary->spellings[dictionary->spelled + length] = '\0';
        dictionary->spelled += length + 1;
    }
    place(dictionary, number);
    return number;
}
