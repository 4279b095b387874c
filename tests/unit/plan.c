/* The arena and its phases, and the threads and groups that they run on. */
#include "engine/plan.h"
#include "balance/claims.h"
#include "tests/unit/ranks.h"
#include "tests/unit/support.h"

#include <stdlib.h>

enum {
    THREADS = 4,
    FIXED_BYTES = 10001
};

/* A phase with a fixed region and an elastic one, which it fills and later checks. */
typedef struct filler {
    unsigned char mark;
    size_t most;
    struct filler *inner;
    unsigned char *regions[2];
    size_t sizes[2];
    unsigned threads;
} filler;

static void lay_out(sm_plan *plan, void *state)
{
    filler *fill = state;
    fill->sizes[0] = FIXED_BYTES * plan->threads;
    fill->sizes[1] = sm_min(plan->room, fill->most);
    fill->regions[0] = sm_take(plan, "fixed", fill->sizes[0], 1);
    fill->regions[1] = sm_take(plan, "elastic", fill->sizes[1], 1);
}

static sm_status fill_regions(sm_job *job, void *state);

static sm_phase phase_of(sm_job *job, filler *fill)
{
    sm_phase phase = {"fill", lay_out, fill_regions, fill, .threads = SM_ALL_THREADS};
    if (fill->inner) {
        sm_phase inner = phase_of(job, fill->inner);
        phase.inner_floor = sm_phase_floor(job, &inner);
    }
    return phase;
}

static sm_status run_filler(sm_job *job, filler *fill)
{
    sm_phase phase = phase_of(job, fill);
    return sm_phase_run(job, &phase);
}

static sm_status fill_regions(sm_job *job, void *state)
{
    filler *fill = state;
    fill->threads = sm_threads(job);
    for (int region = 0; region < 2; region++) {
        ck_assert_uint_eq((uintptr_t)fill->regions[region] % SM_CACHE_LINE, 0);
        ck_assert(fill->regions[region] + fill->sizes[region] <= job->workspace + job->capacity);
        memset(fill->regions[region], fill->mark + region, fill->sizes[region]);
    }
    if (fill->inner)
        SM_TRY(run_filler(job, fill->inner));
    for (int region = 0; region < 2; region++)
        for (size_t index = 0; index < fill->sizes[region]; index++)
            if (fill->regions[region][index] != fill->mark + region)
                ck_abort_msg("regions overlap");
    return SM_OK;
}

static sm_status fill_within(size_t bytes, filler *fill, sm_error *error)
{
    char *workspace = malloc(bytes + 1); /* an odd address needs the most padding */
    sm_job *job = NULL;
    sm_status status =
        sm_job_open(&job, &(sm_settings){.threads = THREADS}, workspace + 1, bytes, error);
    void *kept = NULL;
    if (status == SM_OK)
        status = sm_keep(job, "kept", 1000, 1, &kept);
    if (status == SM_OK)
        status = run_filler(job, fill);
    (void)sm_job_close(job);
    free(workspace);
    return status;
}

START_TEST(a_refusal_names_a_workspace_that_will_do)
{
    filler inner = {.mark = 10, .most = SIZE_MAX};
    filler outer = {.mark = 20, .most = SIZE_MAX, .inner = &inner};
    sm_error error;
    ck_assert_int_eq(fill_within(100, &outer, &error), SM_NO_ROOM);
    ck_assert_int_eq(fill_within(error.needed_bytes + 2000, &outer, &error), SM_NO_ROOM);
    size_t floor = error.needed_bytes;
    ck_assert_int_eq(fill_within(floor - 2 * SM_CACHE_LINE, &outer, &error), SM_NO_ROOM);
    ck_assert_uint_eq(error.needed_bytes, floor);
    for (size_t bytes = floor; bytes < 2000000; bytes += bytes / 5)
        ck_assert_msg(fill_within(bytes, &outer, &error) == SM_OK, "%s", error.message);
}
END_TEST

START_TEST(threads_come_first_and_room_takes_the_rest)
{
    filler fill = {.most = SIZE_MAX};
    sm_error error;
    ck_assert_int_eq(fill_within(100000, &fill, &error), SM_OK);
    ck_assert_uint_eq(fill.threads, 1);
    ck_assert_uint_gt(fill.sizes[1], 80000);
    ck_assert_int_eq(fill_within(1000000, &fill, &error), SM_OK);
    ck_assert_uint_eq(fill.threads, THREADS);
    fill.most = 500;
    ck_assert_int_eq(fill_within(1000000, &fill, &error), SM_OK);
    ck_assert_uint_eq(fill.sizes[1], 500);
}
END_TEST

START_TEST(an_absurd_size_is_refused_and_never_wraps)
{
    rig rig;
    rig_open(&rig, 100000, (sm_settings){0});
    void *memory = NULL;
    ck_assert_int_eq(sm_keep(rig.job, "absurd", UINT64_C(1) << 61, 8, &memory), SM_NO_ROOM);
    ck_assert_uint_gt(rig.error.needed_bytes, UINT64_C(1) << 50);
    rig_close(&rig);
}
END_TEST

static void add_region(void *context, const char *phase, const char *region, size_t bytes)
{
    (void)phase, (void)region;
    *(size_t *)context += bytes;
}

START_TEST(a_dry_run_describes_what_a_run_takes)
{
    size_t described = 0;
    rig rig;
    rig_open(
        &rig, 1000000,
        (sm_settings){.threads = 2, .observer = {.region = add_region, .context = &described}});
    filler fill = {.most = SIZE_MAX};
    sm_phase phase = phase_of(rig.job, &fill);
    sm_phase_describe(rig.job, &phase, NULL, 0);
    ck_assert_ptr_null(fill.regions[0]);
    size_t elastic = fill.sizes[1];
    assert_ok(&rig, sm_phase_run(rig.job, &phase));
    ck_assert_uint_eq(fill.sizes[1], elastic);
    ck_assert(described > 990000 && described < 1000000);
    rig_close(&rig);
}
END_TEST

typedef struct tally {
    sm_claims claims;
    unsigned char visits[10007];
    unsigned rounds[THREADS];
} tally;

static void visit_claims(void *context, unsigned thread)
{
    tally *counts = context;
    counts->rounds[thread]++;
    for (sm_range stretch; sm_claim(&counts->claims, &stretch);)
        for (uint64_t index = stretch.first; index < stretch.end; index++)
            counts->visits[index]++;
}

START_TEST(a_pool_does_all_work_once_in_each_round)
{
    unsigned threads = (unsigned)_i;
    void *memory = aligned_alloc(SM_CACHE_LINE, sm_pool_bytes(threads) + SM_CACHE_LINE);
    static tally counts;
    sm_pool pool;
    ck_assert_int_eq(sm_pool_start(&pool, threads, memory, false), 0);
    for (uint64_t round = 0; round < 50; round++) {
        sm_claims_start(&counts.claims, (sm_range){7, sizeof counts.visits}, 1 + round, threads);
        sm_pool_run(&pool, visit_claims, &counts);
    }
    sm_pool_stop(&pool);
    free(memory);
    for (unsigned thread = 0; thread < THREADS; thread++)
        ck_assert_uint_eq(counts.rounds[thread], thread < threads ? 50 : 0);
    for (size_t index = 0; index < sizeof counts.visits; index++)
        if (counts.visits[index] != (index < 7 ? 0 : 50))
            ck_abort_msg("item %zu was done %d times", index, counts.visits[index]);
}
END_TEST

START_TEST(shares_cover_a_range_evenly)
{
    for (uint64_t count = 1; count < 15; count++) {
        uint64_t end = 5;
        for (uint64_t index = 0; index < count; index++) {
            sm_range share = sm_share((sm_range){5, 16}, index, count);
            ck_assert_uint_eq(share.first, end);
            ck_assert_uint_le(share.end - share.first - 11 / count, 1);
            end = share.end;
        }
        ck_assert_uint_eq(end, 16);
    }
}
END_TEST

static void talk(const sm_group *group, void *context)
{
    (void)context;
    int last = group->size - 1;
    int64_t values[] = {group->rank, group->rank + 3, group->rank};
    group->reduce(group, &values[0], 1, SM_SUM);
    group->reduce(group, &values[1], 1, SM_MIN);
    group->reduce(group, &values[2], 1, SM_MAX);
    ck_assert(values[0] == last * group->size / 2 && values[1] == 3 && values[2] == last);
    int heard[2] = {group->rank};
    group->broadcast(group, heard, sizeof *heard, last);
    ck_assert_int_eq(heard[0], last);
    int before = (group->rank + last) % group->size;
    size_t bytes = group->exchange(group, &group->rank, sizeof(int),
                                   (group->rank + 1) % group->size, heard, sizeof heard, before);
    ck_assert(bytes == sizeof(int) && heard[0] == before);
}

START_TEST(ranks_agree)
{
    talk(&sm_solo_group, NULL);
    run_on_ranks(_i, talk, NULL);
}
END_TEST

SUITE(plan)
{
    tcase_add_test(tests, a_refusal_names_a_workspace_that_will_do);
    tcase_add_test(tests, threads_come_first_and_room_takes_the_rest);
    tcase_add_test(tests, an_absurd_size_is_refused_and_never_wraps);
    tcase_add_test(tests, a_dry_run_describes_what_a_run_takes);
    tcase_add_loop_test(tests, a_pool_does_all_work_once_in_each_round, 1, THREADS + 1);
    tcase_add_test(tests, shares_cover_a_range_evenly);
    tcase_add_loop_test(tests, ranks_agree, 1, 6);
}
