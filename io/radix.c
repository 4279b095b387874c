/* Most significant digit first. A digit begins at the highest bit in which a bucket's keys differ,
 * and is as wide as the bucket needs, so a million records take about two rounds. */
#include "io/radix.h"

#include <stdbool.h>
#include <string.h>

enum {
    WIDEST_DIGIT = 11,
    SMALL_BUCKET = 20 /* insertion is faster up to here */
};

/* Records whose keys agree before `word`. Each round moves them to the other buffer. */
typedef struct bucket {
    uint64_t *records;
    uint64_t *other;
    size_t count;
    size_t words;
    unsigned key_words;
    unsigned word;
    bool at_home; /* `records` is where they must end up */
} bucket;

typedef struct digit {
    unsigned shift;
    unsigned mask;
} digit;

static unsigned digit_of(digit place, uint64_t key)
{
    return (unsigned)(key >> place.shift) & place.mask;
}

static unsigned digit_at(const bucket *all, digit place, size_t index)
{
    return digit_of(place, all->records[index * all->words + all->word]);
}

static bucket part_of(const bucket *all, size_t first, size_t end)
{
    bucket part = *all;
    part.records += first * all->words;
    part.other += first * all->words;
    part.count = end - first;
    return part;
}

static void swap_buffers(bucket *all)
{
    uint64_t *records = all->records;
    all->records = all->other;
    all->other = records;
    all->at_home = !all->at_home;
}

static void copy_across(bucket *all)
{
    memcpy(all->other, all->records, all->count * all->words * sizeof(uint64_t));
    swap_buffers(all);
}

static inline bool precedes(const uint64_t *a, const uint64_t *b, unsigned word, unsigned key_words)
{
    while (word + 1 < key_words && a[word] == b[word])
        word++;
    return a[word] < b[word];
}

__attribute__((always_inline)) static inline void insert_across(size_t words, bucket all)
{
    for (size_t index = 0; index < all.count; index++) {
        const uint64_t *record = all.records + index * words;
        uint64_t *slot = all.other + index * words;
        for (; slot > all.other && precedes(record, slot - words, all.word, all.key_words);
             slot -= words)
            memcpy(slot, slot - words, words * sizeof *slot);
        memcpy(slot, record, words * sizeof *slot);
    }
}

/* For records that are each near their place. */
static void insertion_sort(bucket all)
{
    if (all.at_home)
        copy_across(&all);
    SM_BY_WIDTH(insert_across, all.words, all);
}

__attribute__((always_inline)) static inline uint64_t differing_bits(size_t words, bucket all)
{
    const uint64_t *keys = all.records + all.word;
    uint64_t bits = 0;
    for (size_t index = 0; index < all.count; index++)
        bits |= keys[index * words] ^ keys[0];
    return bits;
}

/* Moves on to the first word in which keys differ. False if all are equal. */
static bool choose_digit(bucket *all, digit *place)
{
    for (; all->word < all->key_words; all->word++) {
        uint64_t bits = SM_BY_WIDTH(differing_bits, all->words, *all);
        if (!bits)
            continue;
        unsigned top = 64 - (unsigned)__builtin_clzll(bits);
        unsigned width = 64 - (unsigned)__builtin_clzll(all->count);
        width = width < WIDEST_DIGIT ? width : WIDEST_DIGIT;
        width = width < top ? width : top;
        *place = (digit){top - width, (1U << width) - 1};
        return true;
    }
    return false;
}

__attribute__((always_inline)) static inline void scatter_across(size_t words, bucket all,
                                                                 digit place, uint32_t *slots)
{
    const uint64_t *end = all.records + all.count * words;
    for (const uint64_t *record = all.records; record < end; record += words)
        slots[digit_of(place, record[all.word])]++;
    for (uint32_t value = 0, before = 0; value <= place.mask; value++) {
        uint32_t count = slots[value];
        slots[value] = before;
        before += count;
    }
    for (const uint64_t *record = all.records; record < end; record += words)
        memcpy(all.other + slots[digit_of(place, record[all.word])]++ * words, record,
               words * sizeof *record);
}

/* Not inlined, so that the recursion does not hold the counts. */
__attribute__((noinline)) static void scatter(bucket *all, digit place)
{
    uint32_t slots[1 << WIDEST_DIGIT];
    memset(slots, 0, (place.mask + 1) * sizeof *slots);
    SM_BY_WIDTH(scatter_across, all->words, *all, place, slots);
    swap_buffers(all);
}

/* The end of the records, now in order of their digits, that share the digit of `inside`. */
static size_t digit_end(const bucket *all, digit place, size_t inside)
{
    unsigned value = digit_at(all, place, inside);
    size_t end = all->count;
    while (end - inside > 1) {
        size_t middle = inside + (end - inside) / 2;
        if (digit_at(all, place, middle) == value)
            inside = middle;
        else
            end = middle;
    }
    return end;
}

static void sort(bucket all)
{
    digit place;
    if (!choose_digit(&all, &place)) {
        if (!all.at_home)
            copy_across(&all);
        return;
    }
    scatter(&all, place);
    /* All the small buckets between two large ones share one insertion sort. */
    size_t done = 0;
    for (size_t first = 0; first + SMALL_BUCKET < all.count; first++) {
        if (digit_at(&all, place, first) != digit_at(&all, place, first + SMALL_BUCKET))
            continue;
        insertion_sort(part_of(&all, done, first));
        done = digit_end(&all, place, first + SMALL_BUCKET);
        sort(part_of(&all, first, done));
        first = done - 1;
    }
    insertion_sort(part_of(&all, done, all.count));
}

void sm_radix_sort(sm_sorter_shape shape, void *records, void *spare, uint32_t count)
{
    if (count < 2)
        return;
    sort((bucket){.records = records,
                  .other = spare,
                  .count = count,
                  .words = shape.record_bytes / sizeof(uint64_t),
                  .key_words = shape.key_words,
                  .at_home = true});
}
