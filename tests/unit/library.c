/* What the library promises of whole jobs, whatever they compute. */
#include "balance/sanitizers.h"
#include "engine/job.h"
#include "tests/unit/backends.h"
#include "tests/unit/ranks.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    ROWS = 600,
    COLUMNS = 24,
    WORKSPACE_BYTES = 256 * 1024,
    STACK_BYTES = 64 * 1024
};

typedef enum work {
    LLOYD,
    ONLINE,
    ASSIGN,
    STAR,
    AUTOMATIC_STAR,
    PAIRS,
    WORKS
} work;

/* Tests loop over each work, on dense and on sparse rows. */
enum {
    CASES = 2 * WORKS
};

static double values[ROWS][COLUMNS];

static void make_values(void)
{
    uint64_t seed = 1;
    for (int row = 0; row < ROWS; row++)
        for (int entry = 0; entry < 5; entry++)
            values[row][(row % 6 * 4 + random_below(&seed, 8)) % COLUMNS] = random_uniform(&seed);
    memcpy(values[ROWS - 9], values[0], 9 * sizeof *values); /* copies take a path of their own */
}

typedef struct inputs {
    dense_input dense;
    sparse_input sparse;
    dense_input centers;
    sm_data data;
    work work;
} inputs;

static void open_inputs(inputs *all, int number)
{
    dense_data(&all->dense, values, SM_FLOAT64, ROWS, COLUMNS);
    dense_data(&all->centers, values, SM_FLOAT64, 6, COLUMNS);
    sparse_data(&all->sparse, values[0], ROWS, COLUMNS);
    all->data = number % 2 ? all->sparse.data : all->dense.data;
    all->work = number / 2;
}

static sm_status run_pairs(sm_job *job, const inputs *all, const sm_star_options *options)
{
    const sm_file *file = NULL;
    uint64_t pairs = 0;
    SM_TRY(sm_result_file(job, "pairs.csv", &file));
    return sm_pairs(job, &all->data, options, file, false, &pairs);
}

static sm_status run_work(sm_job *job, const inputs *all)
{
    sm_kmeans_options kmeans = sm_kmeans_defaults(6);
    kmeans.algorithm = all->work == ONLINE ? SM_ONLINE : SM_LLOYD;
    kmeans.max_iterations = 3;
    kmeans.labels_csv = true;
    sm_assign_options assign = {.centers = &all->centers.data, .labels_csv = true};
    sm_star_options star = {.metric = SM_COSINE,
                            .thresholds = &(double){0.8},
                            .threshold_count = all->work != AUTOMATIC_STAR,
                            .labels_csv = true};
    switch (all->work) {
    case LLOYD:
    case ONLINE:
        return sm_kmeans(job, &all->data, &kmeans, &(sm_kmeans_result){0});
    case ASSIGN:
        return sm_assign(job, &all->data, &assign, &(sm_kmeans_result){0});
    case PAIRS:
        return run_pairs(job, all, &star);
    default:
        return sm_star(job, &all->data, &star, &(sm_star_result){0});
    }
}

static void run_plainly(rig *plain, const inputs *all)
{
    rig_open(plain, WORKSPACE_BYTES, (sm_settings){0});
    assert_ok(plain, run_work(plain->job, all));
    ck_assert_uint_gt(plain->result_count, 0);
}

static void assert_result(const rig *plain, const char *name, const void *bytes, size_t size)
{
    size_t expected_size = 0;
    const void *expected = rig_result(plain, name, &expected_size);
    ck_assert_msg(bytes && size == expected_size && !memcmp(bytes, expected, size), "%s differs",
                  name);
}

static void assert_same_results(const rig *plain, const rig *other)
{
    for (size_t index = 0; index < plain->result_count; index++) {
        size_t size = 0;
        const void *bytes = rig_result(other, plain->results[index].name, &size);
        assert_result(plain, plain->results[index].name, bytes, size);
    }
}

static _Thread_local volatile size_t allocations;

/* A sanitizer has an allocator of its own, with a hook. Otherwise these take the place of the C
 * library's functions, in its own calls too. */
#ifdef SM_SANITIZED
#define SANITIZED true

void __sanitizer_malloc_hook(const volatile void *memory, size_t bytes);
__attribute__((visibility("default"))) void __sanitizer_malloc_hook(const volatile void *memory,
                                                                    size_t bytes)
{
    (void)memory, (void)bytes;
    allocations++;
}
#else
#define SANITIZED false
#define COUNTED(name, original, parameters, ...)                                                   \
    void *original parameters;                                                                     \
    __attribute__((visibility("default"))) void *name parameters                                   \
    {                                                                                              \
        allocations++;                                                                             \
        return original(__VA_ARGS__);                                                              \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-redundant-*) */
COUNTED(malloc, __libc_malloc, (size_t bytes), bytes)
COUNTED(calloc, __libc_calloc, (size_t count, size_t bytes), count, bytes)
COUNTED(realloc, __libc_realloc, (void *memory, size_t bytes), memory, bytes)
COUNTED(aligned_alloc, __libc_memalign, (size_t alignment, size_t bytes), alignment, bytes)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-redundant-*) */
#endif

typedef struct runner {
    pthread_t thread;
    const inputs *inputs;
    rig rig;
    sm_status status;
    size_t allocations;
} runner;

static void *run_on_rig(void *argument)
{
    runner *run = argument;
    size_t before = allocations;
    run->status = run_work(run->rig.job, run->inputs);
    run->allocations = allocations - before;
    return NULL;
}

static void *run_confined(void *argument)
{
    const int calls[] = {SYS_openat, SYS_clone, SYS_clone3};
    for (size_t index = 0; index < sizeof calls / sizeof *calls; index++)
        deny_system_call(calls[index], 0);
    size_t before = allocations;
    char *volatile copy = strdup("the count sees the C library's own calls");
    free(copy);
    ck_assert_uint_gt(allocations, before);
    return run_on_rig(argument);
}

START_TEST(one_thread_allocates_opens_and_starts_nothing)
{
    inputs all;
    open_inputs(&all, _i);
    runner run = {.inputs = &all};
    rig_open(&run.rig, WORKSPACE_BYTES, (sm_settings){0});
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (!SANITIZED) /* fails, harmlessly, where the least stack is larger */
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
    ck_assert_int_eq(pthread_create(&run.thread, &attributes, run_confined, &run), 0);
    pthread_join(run.thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_ok(&run.rig, run.status);
    ck_assert_uint_eq(run.allocations, 0);
    rig_close(&run.rig);
    free_sparse_data(&all.sparse);
}
END_TEST

/* Beside another of its kind, and beside one of the other algorithm. */
START_TEST(jobs_run_side_by_side)
{
    inputs all[2];
    open_inputs(&all[0], _i);
    open_inputs(&all[1], (_i + WORKS) % CASES);
    runner runs[3] = {{.inputs = &all[0]}, {.inputs = &all[0]}, {.inputs = &all[1]}};
    for (runner *run = runs; run < runs + 3; run++) {
        unsigned threads = run->inputs->work == ONLINE ? 1 : 2; /* online depends on them */
        rig_open(&run->rig, 4 * WORKSPACE_BYTES, (sm_settings){.threads = threads});
    }
    for (runner *run = runs; run < runs + 3; run++)
        ck_assert_int_eq(pthread_create(&run->thread, NULL, run_on_rig, run), 0);
    for (runner *run = runs; run < runs + 3; run++) {
        pthread_join(run->thread, NULL);
        assert_ok(&run->rig, run->status);
        rig plain;
        run_plainly(&plain, run->inputs);
        assert_same_results(&plain, &run->rig);
        rig_close(&plain);
        rig_close(&run->rig);
    }
    free_sparse_data(&all[0].sparse);
    free_sparse_data(&all[1].sparse);
}
END_TEST

static bool count_down(void *context, const char *pass, unsigned number, uint64_t done,
                       uint64_t total)
{
    (void)pass, (void)number, (void)done, (void)total;
    return --*(int64_t *)context != 0;
}

START_TEST(a_job_can_be_cancelled_at_every_report)
{
    inputs all;
    open_inputs(&all, _i);
    int64_t report = 1;
    for (bool finished = false; !finished; report += 1 + report / 32) {
        int64_t left = report;
        rig rig;
        rig_open(&rig, 2 * WORKSPACE_BYTES,
                 (sm_settings){.threads = 1 + report % 2,
                               .observer = {.progress = count_down, .context = &left}});
        sm_status status = run_work(rig.job, &all);
        finished = left > 0;
        ck_assert_int_eq(status, finished ? SM_OK : SM_CANCELLED);
        ck_assert(!finished || report > 1);
        rig_close(&rig);
    }
    free_sparse_data(&all.sparse);
}
END_TEST

static void move_to_disk(disk *disk, sm_array *array)
{
    array->file = disk_input(disk, array->file->context, array->file->size);
}

static void move_inputs_to_disk(disk *disk, inputs *all)
{
    move_to_disk(disk, &all->centers.part.values);
    if (!all->data.rows.starts.file) {
        move_to_disk(disk, &all->dense.part.values);
        return;
    }
    move_to_disk(disk, &all->data.rows.starts);
    move_to_disk(disk, &all->data.rows.indices);
    move_to_disk(disk, &all->data.rows.values);
}

static sm_status run_on_disk(disk *disk, const inputs *all, const rig *plain, bool saves)
{
    sm_checkpoints checkpoints = {.enabled = saves, .resume = saves, .at_every_chance = saves};
    disk_restart(disk, (sm_settings){.checkpoints = checkpoints}, 2 * WORKSPACE_BYTES);
    sm_status status = run_work(disk->job, all);
    ck_assert(status == SM_OK || status == disk->error.status);
    status = sm_job_close(disk->job);
    for (size_t index = 0; status == SM_OK && index < plain->result_count; index++) {
        size_t size = 0;
        char *bytes = read_file(path_in(disk->path, plain->results[index].name), &size);
        assert_result(plain, plain->results[index].name, bytes, size);
        free(bytes);
    }
    return status;
}

static void assert_clean_error(const disk *disk)
{
    ck_assert_msg(disk->error.status == SM_IO_FAILED && strstr(disk->error.message, strerror(EIO)),
                  "operation %d failed: '%s'", (int)faults.failing, disk->error.message);
}

/* Only the faulty backends count operations, so the others run once. */
static void sweep(int kind, int number)
{
    disk disk;
    if (!disk_open(&disk, kind, 0))
        return;
    inputs all;
    rig plain;
    open_inputs(&all, number);
    run_plainly(&plain, &all);
    move_inputs_to_disk(&disk, &all);
    assert_ok(&disk, run_on_disk(&disk, &all, &plain, false));
    uint64_t operations = faults.operations;
    uint64_t step = all.work == LLOYD || all.work == STAR ? 1 : 7; /* the rest share most of it */
    for (faults.failing = 1; faults.failing <= operations; faults.failing += step) {
        faults.operations = 0;
        /* A read ahead that nobody comes to need may fail unnoticed. */
        if (run_on_disk(&disk, &all, &plain, false) != SM_OK || kind != FAULTY_QUEUE)
            assert_clean_error(&disk);
    }
    disk_close(&disk);
    rig_close(&plain);
    free_sparse_data(&all.sparse);
}

/* Each run resumes from what the one before it left, and fails one operation later. The count
 * starts again at the first checkpoint, so the failures pass through its writing and then its
 * reading. */
START_TEST(a_job_that_keeps_failing_resumes_until_it_is_done)
{
    disk disk;
    ck_assert(disk_open(&disk, FAULTY_READS, 0));
    inputs all;
    rig plain;
    open_inputs(&all, _i % 2 + 2 * (_i / 2 ? STAR : LLOYD));
    run_plainly(&plain, &all);
    move_inputs_to_disk(&disk, &all);
    uint64_t resumed = 0;
    for (faults.failing = 1; run_on_disk(&disk, &all, &plain, true) != SM_OK; faults.failing++) {
        assert_clean_error(&disk);
        faults.operations = 0;
        if (access(path_in(disk.path, SM_CHECKPOINT_NAME), F_OK) == 0)
            faults.failing = resumed++;
    }
    ck_assert_uint_gt(resumed, 10);
    disk_close(&disk);
    rig_close(&plain);
    free_sparse_data(&all.sparse);
}
END_TEST

typedef struct stopping {
    const inputs *inputs;
    sm_volume *volume;
    int rank; /* the one that is cancelled */
} stopping;

/* The job ages, and has just saved, so that no save is due. */
static bool stop_when_behind(void *context, const char *pass, unsigned number, uint64_t done,
                             uint64_t total)
{
    (void)pass, (void)number, (void)done, (void)total;
    const rig *own = context;
    own->job->saving.opened = -1e9;
    own->job->saving.ended = 1e12;
    return !own->job->saving.behind;
}

static bool go_on(void *context, const char *pass, unsigned number, uint64_t done, uint64_t total)
{
    (void)stop_when_behind(context, pass, number, done, total);
    return true;
}

static void run_until_stopped(const sm_group *group, void *context)
{
    const stopping *stop = context;
    rig rig;
    rig_open(
        &rig, 2 * WORKSPACE_BYTES,
        (sm_settings){.group = group,
                      .observer = {.progress = group->rank == stop->rank ? stop_when_behind : go_on,
                                   .context = &rig},
                      .checkpoints = {.enabled = true, .volume = stop->volume}});
    ck_assert_int_eq(run_work(rig.job, stop->inputs), SM_CANCELLED);
    rig_close(&rig);
}

START_TEST(one_cancelled_rank_has_all_save_and_stop)
{
    disk disk;
    ck_assert(disk_open(&disk, FAULTY_QUEUE + 1, 0));
    inputs all;
    rig plain;
    open_inputs(&all, _i % 2 + 2 * (_i / 2 ? STAR : LLOYD));
    run_plainly(&plain, &all);
    run_on_ranks(3, run_until_stopped, &(stopping){&all, &disk.folder.volume, _i % 3});
    ck_assert_int_eq(access(path_in(disk.path, SM_CHECKPOINT_NAME), F_OK), 0);
    assert_ok(&disk, run_on_disk(&disk, &all, &plain, true));
    disk_close(&disk);
    rig_close(&plain);
    free_sparse_data(&all.sparse);
}
END_TEST

START_TEST(any_failed_operation_gives_a_clean_error)
{
    sweep(_i / CASES ? FAULTY_QUEUE : FAULTY_READS, _i % CASES);
}
END_TEST

START_TEST(every_backend_gives_the_same_bytes)
{
    sweep(_i, _i % 2 + 2 * LLOYD);
    sweep(_i, _i % 2 + 2 * STAR);
}
END_TEST

/* They run on one thread, so ThreadSanitizer would spend a minute with nothing to find. */
#ifdef __SANITIZE_THREAD__
#define SWEEPS 1
#else
#define SWEEPS (2 * CASES)
#endif

SUITE(library)
{
    tcase_add_checked_fixture(tests, make_values, NULL);
    if (can_deny_system_calls())
        tcase_add_loop_test(tests, one_thread_allocates_opens_and_starts_nothing, 0, CASES);
    tcase_add_loop_test(tests, jobs_run_side_by_side, 0, CASES);
    tcase_add_loop_test(tests, a_job_can_be_cancelled_at_every_report, 0, CASES);
    tcase_add_loop_test(tests, any_failed_operation_gives_a_clean_error, 0, SWEEPS);
    tcase_add_loop_test(tests, a_job_that_keeps_failing_resumes_until_it_is_done, 0,
                        SWEEPS > 1 ? 4 : 1);
    tcase_add_loop_test(tests, one_cancelled_rank_has_all_save_and_stop, 0, 4);
    tcase_add_loop_test(tests, every_backend_gives_the_same_bytes, FAULTY_QUEUE + 1, DISK_KINDS);
}
