/* Most significant digit first. A digit begins at the highest bit in which a bucket's keys differ,
 * and is as wide as the bucket needs, so a million records take about two rounds. */
#include "io/radix.h"

#include <stdbool.h>
#include <string.h>

enum {
    WIDEST_DIGIT = 11,
    SMALL_BUCKET = 20, /* insertion is faster up to here */
    LEAST_UPWARD_RECORDS = 2048,
    MOST_UPWARD_BYTES = 4 * 1024 * 1024,
    MOST_UPWARD_DIGITS = 4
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

/* Moves on to the first word in which keys differ, and gives those bits. 0 if all are equal. */
static uint64_t find_differences(bucket *all)
{
    for (; all->word < all->key_words; all->word++) {
        uint64_t bits = SM_BY_WIDTH(differing_bits, all->words, *all);
        if (bits)
            return bits;
    }
    return 0;
}

static digit highest_digit(uint64_t bits, size_t count)
{
    unsigned top = 64 - (unsigned)__builtin_clzll(bits);
    unsigned width = 64 - (unsigned)__builtin_clzll(count);
    width = width < WIDEST_DIGIT ? width : WIDEST_DIGIT;
    width = width < top ? width : top;
    return (digit){top - width, (1U << width) - 1};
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

/* By the bits of their last key word up to the top of a digit. */
static bool is_sorted(const bucket *all, digit place)
{
    const uint64_t mask = (uint64_t)place.mask << place.shift | (((uint64_t)1 << place.shift) - 1);
    const uint64_t *keys = all->records + all->word;
    for (size_t index = 1; index < all->count; index++)
        if ((keys[index * all->words] & mask) < (keys[(index - 1) * all->words] & mask))
            return false;
    return true;
}

/* Keys that differ in few digits, such as a row and a column, sort faster from the lowest digit up
 * while they fit the cache: there is no branch to mispredict. False for other buckets. */
__attribute__((noinline)) static bool sort_upward(bucket *all, uint64_t bits)
{
    if (all->word + 1 < all->key_words || all->count < LEAST_UPWARD_RECORDS ||
        all->count * all->words * sizeof(uint64_t) > MOST_UPWARD_BYTES)
        return false;
    digit places[MOST_UPWARD_DIGITS];
    unsigned count = 0;
    for (; bits; count++) {
        if (count == MOST_UPWARD_DIGITS)
            return false;
        places[count] = (digit){(unsigned)__builtin_ctzll(bits), (1U << WIDEST_DIGIT) - 1};
        bits &= ~((uint64_t)places[count].mask << places[count].shift);
    }
    unsigned done = count;
    while (done > 0 && !is_sorted(all, places[done - 1]))
        done--;
    for (; done < count; done++)
        scatter(all, places[done]);
    return true;
}

static void sort(bucket all)
{
    uint64_t bits = find_differences(&all);
    if (!bits || sort_upward(&all, bits)) {
        if (!all.at_home)
            copy_across(&all);
        return;
    }
    digit place = highest_digit(bits, all.count);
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
