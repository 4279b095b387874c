/* The terms that are in memory: a hash table that numbers them as they come. Its memory is a
 * phase's, and it touches only as much as its terms need. */
#ifndef SM_ENGINE_TEXT_DICTIONARY_H
#define SM_ENGINE_TEXT_DICTIONARY_H

#include "engine/plan.h"
#include "engine/text/words.h"

enum {
    SM_KEY_BYTES = 16,
    SM_TERM_BITS = 24
};

/* The bytes of a term, padded with zeros. A longer term has the byte 0xff, which UTF-8 never holds,
 * and then 120 bits of its hash. Columns are in the order of these bytes. */
typedef struct sm_key {
    uint64_t words[2];
} sm_key;

sm_key sm_long_key(const char *term, size_t length);

/* Reads SM_KEY_BYTES however short the term is. */
static inline sm_key sm_key_of(const char *term, size_t length)
{
    static const unsigned char masks[2 * SM_KEY_BYTES] = {255, 255, 255, 255, 255, 255, 255, 255,
                                                          255, 255, 255, 255, 255, 255, 255, 255};
    if (length > SM_KEY_BYTES)
        return sm_long_key(term, length);
    sm_key key;
    sm_key mask;
    memcpy(&key, term, sizeof key);
    memcpy(&mask, masks + SM_KEY_BYTES - length, sizeof mask);
    return (sm_key){{key.words[0] & mask.words[0], key.words[1] & mask.words[1]}};
}

static inline bool sm_same_key(sm_key a, sm_key b)
{
    return !((a.words[0] ^ b.words[0]) | (a.words[1] ^ b.words[1]));
}

/* Turns a key into the numbers that sort as its bytes do, and back. */
static inline sm_key sm_swap_key(sm_key key)
{
    return (sm_key){{__builtin_bswap64(key.words[0]), __builtin_bswap64(key.words[1])}};
}

typedef struct sm_term {
    sm_key key;
    uint32_t spelling;  /* where the dictionary keeps a long term; 0 for others */
    uint32_t meaning;   /* this and the rest are the user's, and start at 0 */
    uint32_t count;     /* in the current document */
    uint32_t frequency; /* documents */
} sm_term;

typedef struct sm_dictionary {
    sm_term *terms; /* from 1, so that 0 means none */
    uint32_t end;
    uint32_t capacity;
    uint32_t *slots;
    uint32_t slot_count;
    char *spellings; /* each ends in a zero */
    size_t spelled;
    size_t spelling_capacity;
} sm_dictionary;

/* Takes about `bytes`, and at least room for `terms` whose spellings take `term_bytes`. */
void sm_take_dictionary(sm_plan *plan, sm_dictionary *dictionary, size_t bytes, uint64_t terms,
                        uint64_t term_bytes);

/* Forgets the terms from `end` on, and the counts of the others. With 1, it begins an empty one. */
void sm_cut_dictionary(sm_dictionary *dictionary, uint32_t end);

/* Whether any two more terms fit. */
bool sm_dictionary_has_room(const sm_dictionary *dictionary);

static inline uint32_t sm_home_slot(const sm_dictionary *dictionary, sm_key key)
{
    uint64_t bits = key.words[0] * 0x9e3779b97f4a7c15U + key.words[1];
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U;
    return (uint32_t)((bits >> 32) * dictionary->slot_count >> 32);
}

/* The number of a term, or 0. Long terms are compared in full. */
static inline uint32_t sm_find_term(const sm_dictionary *dictionary, sm_key key, const char *text,
                                    size_t length)
{
    for (uint32_t slot = sm_home_slot(dictionary, key);;) {
        uint32_t number = dictionary->slots[slot];
        const sm_term *term = &dictionary->terms[number];
        if (!number)
            return 0;
        if (sm_same_key(term->key, key)) {
            const char *spelling = dictionary->spellings + term->spelling;
            if (!term->spelling || (strncmp(spelling, text, length) == 0 && !spelling[length]))
                return number;
        }
        slot = slot + 1 == dictionary->slot_count ? 0 : slot + 1;
    }
}

/* Numbers a term that is not there yet. It must fit. */
uint32_t sm_add_term(sm_dictionary *dictionary, sm_key key, const char *text, size_t length);

#endif
