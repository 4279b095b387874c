#include "engine/plan.h"
#include "tests/unit/backends.h"

#include <stdlib.h>

typedef struct sort_case {
    sm_sorter_shape shape;
    size_t count;
    size_t memory;
    uint64_t seed;
    sm_sorter *sorter;
    uint64_t *records;
    uint64_t *sorted;
} sort_case;

/* Keys of every kind that treats a radix sort or a tree of losers differently. */
static uint64_t some_key(uint64_t *seed, uint64_t kind, size_t index)
{
    uint64_t bits = random_below(seed, UINT64_MAX);
    const uint64_t keys[] = {
        bits,
        bits % 3,
        7,
        UINT64_MAX - bits % 2,
        bits & 0x000003ff000003ffU,
        index,
        ~index,
        bits >> bits % 64,
        bits << 54 | index / 3,
    };
    return keys[kind % (sizeof keys / sizeof *keys)];
}

static int compare_rows(const void *a, const void *b, void *context)
{
    const sort_case *test = context;
    size_t words = test->shape.record_bytes / 8;
    const uint64_t *first = test->records + *(const size_t *)a * words;
    const uint64_t *second = test->records + *(const size_t *)b * words;
    for (unsigned word = 0; word < test->shape.key_words; word++)
        if (first[word] != second[word])
            return first[word] < second[word] ? -1 : 1;
    return first < second ? -1 : 1;
}

static void make_records(sort_case *test)
{
    size_t words = test->shape.record_bytes / 8;
    for (size_t word = 0; word < words; word++) {
        uint64_t kind = word < test->shape.key_words ? random_below(&test->seed, 1000) : 0;
        for (size_t index = 0; index < test->count; index++)
            test->records[index * words + word] = some_key(&test->seed, kind, index);
    }
    size_t *order = calloc(test->count + 1, sizeof *order);
    for (size_t index = 0; index < test->count; index++)
        order[index] = index;
    qsort_r(order, test->count, sizeof *order, compare_rows, test);
    for (size_t index = 0; index < test->count; index++)
        memcpy(test->sorted + index * words, test->records + order[index] * words, words * 8);
    free(order);
}

static void lay_out(sm_plan *plan, void *state)
{
    sort_case *test = state;
    test->sorter = sm_take_sorter(plan, 0, test->shape, test->count, test->memory);
}

static sm_status add_in_pieces(sort_case *test)
{
    for (size_t done = 0, piece = 0; done < test->count; done += piece) {
        piece = sm_min(random_below(&test->seed, 900), test->count - done);
        SM_TRY(sm_sorter_add(test->sorter, (char *)test->records + done * test->shape.record_bytes,
                             piece));
    }
    return SM_OK;
}

static sm_status check_first(sort_case *test, size_t wanted)
{
    size_t size = test->shape.record_bytes;
    for (size_t done = 0, count = 0; done < wanted; done += count) {
        const void *records = NULL;
        count = 1;
        SM_TRY(random_below(&test->seed, 8) ? sm_sorter_next(test->sorter, &records)
                                            : sm_sorter_take(test->sorter, &records, &count));
        if (!records || done + count > test->count ||
            memcmp(records, (char *)test->sorted + done * size, count * size) != 0)
            ck_abort_msg("wrong records from %zu of %zu", done, test->count);
    }
    return SM_OK;
}

/* The first sort is given up half way, with reads in flight or pages mapped. */
static sm_status sort_twice(sm_job *job, void *state)
{
    sort_case *test = state;
    const sm_file *files[2];
    SM_TRY(sm_scratch_file(job, &files[0]));
    SM_TRY(sm_scratch_file(job, &files[1]));
    for (size_t share = 2; share > 0; share--) {
        make_records(test);
        sm_sorter_start(test->sorter, files[0], files[1]);
        SM_TRY(add_in_pieces(test));
        SM_TRY(check_first(test, test->count / share));
    }
    const void *record = test;
    SM_TRY(sm_sorter_next(test->sorter, &record));
    ck_assert_ptr_null(record);
    size_t count = 1;
    SM_TRY(sm_sorter_take(test->sorter, &record, &count));
    ck_assert_uint_eq(count, 0);
    return SM_OK;
}

static void run_case(disk *disk, sort_case test)
{
    test.records = calloc(test.count + 1, test.shape.record_bytes);
    test.sorted = calloc(test.count + 1, test.shape.record_bytes);
    sm_phase phase = {.name = "sort", .lay_out = lay_out, .run = sort_twice, .state = &test};
    assert_ok(disk, sm_phase_run(disk->job, &phase));
    free(test.records);
    free(test.sorted);
}

START_TEST(equals_a_stable_sort)
{
    uint64_t seed = (uint64_t)_i;
    disk disk;
    if (!disk_open(&disk, _i % DISK_KINDS, 0))
        return;
    size_t words = 1 + random_below(&seed, 6);
    run_case(&disk, (sort_case){.shape = {words * 8, 1 + (unsigned)random_below(&seed, words)},
                                .count = random_below(&seed, 2 << random_below(&seed, 16)),
                                .memory = random_below(&seed, 8192 << random_below(&seed, 9)),
                                .seed = seed});
    disk_close(&disk);
}
END_TEST

START_TEST(merges_in_many_passes_at_its_floor)
{
    disk disk;
    if (!disk_open(&disk, _i, 0))
        return;
    run_case(&disk, (sort_case){.shape = {24, 2}, .count = 9000, .seed = 1});
    run_case(&disk, (sort_case){.shape = {5000, 3}, .count = 40, .seed = 2});
    disk_close(&disk);
}
END_TEST

START_TEST(records_that_fit_never_reach_the_files)
{
    disk disk;
    ck_assert(disk_open(&disk, FAULTY_READS, 0));
    run_case(&disk, (sort_case){.shape = {16, 1}, .count = 100000, .memory = SIZE_MAX});
    ck_assert_uint_eq(faults.operations, 2); /* the two files were made */
    disk_close(&disk);
}
END_TEST

SUITE(sorter)
{
    tcase_add_loop_test(tests, equals_a_stable_sort, 0, 20 * DISK_KINDS);
    tcase_add_loop_test(tests, merges_in_many_passes_at_its_floor, 0, DISK_KINDS);
    tcase_add_test(tests, records_that_fit_never_reach_the_files);
}
