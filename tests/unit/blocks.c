/* What every backend must do, under every flag. The loop index of each test is the kind of disk. */
#include "engine/scan.h"
#include "tests/unit/backends.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utime.h>

enum {
    FILE_BYTES = 700001, /* ends inside a block */
    CAPACITY = 300000,   /* more 4K requests than a queue holds */
    SMALL_CAPACITY = 10000
};

typedef struct bench {
    disk disk;
    uint64_t seed;
    unsigned char *bytes;
    const sm_file *input;
    sm_rows rows;
    size_t batch_bytes;
    sm_window window;
    sm_reader reader;
    sm_writer writer;
    sm_scan scan;
} bench;

static void lay_out(sm_plan *plan, void *state)
{
    bench *test = state;
    sm_take_window(plan, 0, &test->window, CAPACITY);
    sm_take_reader(plan, 0, &test->reader, SMALL_CAPACITY);
    sm_take_writer(plan, 0, &test->writer, SMALL_CAPACITY);
    if (test->rows.count)
        sm_take_scan(plan, 0, &test->scan, &test->rows, test->batch_bytes);
}

/* Each kind runs with requests of one block, and of the default size. */
static bool open_bench(bench *test, int number)
{
    *test = (bench){.seed = (uint64_t)number};
    if (!disk_open(&test->disk, number / 2, number % 2 ? SM_BLOCK_BYTES : 0))
        return false;
    test->bytes = malloc(FILE_BYTES);
    for (size_t index = 0; index < FILE_BYTES; index++)
        test->bytes[index] = (unsigned char)random_below(&test->seed, 256);
    test->input = disk_input(&test->disk, test->bytes, FILE_BYTES);
    return true;
}

static sm_status run_bench(bench *test, sm_status (*run)(sm_job *job, void *state))
{
    return sm_phase_run(test->disk.job,
                        &(sm_phase){.name = "test", .lay_out = lay_out, .run = run, .state = test});
}

static void close_bench(bench *test)
{
    disk_close(&test->disk);
    free(test->bytes);
}

static void check_kind(int number, sm_status (*run)(sm_job *job, void *state))
{
    bench test;
    if (!open_bench(&test, number))
        return;
    assert_ok(&test.disk, run_bench(&test, run));
    close_bench(&test);
}

static void assert_same(const void *found, const void *expected, size_t bytes)
{
    if (memcmp(found, expected, bytes) != 0)
        ck_abort_msg("%zu bytes differ from those of the file", bytes);
}

static sm_status fetch_ranges(sm_job *job, void *state)
{
    (void)job;
    bench *test = state;
    sm_array array = {test->input, 1};
    for (int round = 0; round < 40; round++) {
        size_t bytes = random_below(&test->seed, round % 8 ? 9000 : CAPACITY + 1);
        size_t last = FILE_BYTES - 1 - bytes;
        uint64_t at = round % 5 ? random_below(&test->seed, last) : last;
        if (round % 3) /* the right range, or another */
            SM_TRY(sm_window_prefetch(&test->window, array, round % 3 == 1 ? at : 0, bytes));
        const void *data = NULL;
        SM_TRY(sm_window_fetch(&test->window, array, at, bytes, &data));
        SM_TRY(sm_window_prefetch(&test->window, array, 5, 5000));
        assert_same(data, test->bytes + 1 + at, bytes);
    }
    unsigned char *copy = malloc(FILE_BYTES);
    sm_status status = sm_window_copy(&test->window, array, 0, copy, FILE_BYTES - 1);
    assert_same(copy, test->bytes + 1, FILE_BYTES - 1);
    free(copy);
    return status;
}

START_TEST(a_window_shows_any_range)
{
    check_kind(_i, fetch_ranges);
}
END_TEST

static sm_status read_records(bench *test, const sm_file *file, size_t size, size_t first,
                              size_t end)
{
    sm_reader_start(&test->reader, (sm_array){file, 0}, size, first, end);
    for (size_t count = 0;; first += count) {
        const void *records = NULL;
        SM_TRY(sm_reader_take(&test->reader, 1 + random_below(&test->seed, 300), &records, &count));
        if (count == 0)
            break;
        assert_same(records, test->bytes + first * size, count * size);
    }
    ck_assert_uint_eq(first, end);
    return SM_OK;
}

static sm_status write_in_pieces(bench *test, const sm_file *file, size_t bytes)
{
    sm_writer_start(&test->writer, (sm_array){file, 0});
    for (size_t done = 0, piece = 0; done < bytes; done += piece) {
        piece = sm_min(random_below(&test->seed, 3 * SMALL_CAPACITY / 2), bytes - done);
        sm_write(&test->writer, test->bytes + done, piece);
    }
    ck_assert_uint_eq(sm_writer_length(&test->writer), bytes);
    return sm_writer_flush(&test->writer);
}

static sm_status write_and_read_back(sm_job *job, void *state)
{
    bench *test = state;
    const sm_file *file = NULL;
    SM_TRY(sm_scratch_file(job, &file));
    SM_TRY(write_in_pieces(test, file, 100003));
    SM_TRY(read_records(test, file, 1, 0, 100003));
    SM_TRY(read_records(test, file, 9999, 1, 10));

    /* A reader that stops early has asked for what follows, which then changes. */
    const void *record = NULL;
    sm_reader_start(&test->reader, (sm_array){file, 0}, 1, 0, 100003);
    SM_TRY(sm_reader_next(&test->reader, &record));
    SM_TRY(sm_window_fetch(&test->window, (sm_array){file, 0}, 0, 100003, &record));
    memset(test->bytes, 'x', 100003);
    SM_TRY(write_in_pieces(test, file, 100003));
    return read_records(test, file, 1, SMALL_CAPACITY, 100003);
}

START_TEST(scratch_reads_back_as_last_written)
{
    check_kind(_i, write_and_read_back);
}
END_TEST

/* Both kinds of rows below take their values from the bytes of the first input, in order. */
static sm_status scan_rows(sm_job *job, void *state)
{
    (void)job;
    bench *test = state;
    const sm_rows *rows = &test->rows;
    size_t value_bytes = sm_dtype_bytes(rows->dtype);
    const unsigned char *expected = test->bytes;
    uint64_t number = 0;
    sm_row row = {0};
    sm_scan_start(&test->scan, (sm_range){0, rows->count});
    for (sm_batch batch = {.count = 1}; batch.count; number += batch.count) {
        SM_TRY(sm_scan_next(&test->scan, &batch));
        ck_assert_uint_eq(batch.first, number);
        for (size_t index = 0; index < batch.count; index++) {
            row = sm_batch_row(rows, &batch, index);
            assert_same(row.values, expected, row.length * value_bytes);
            if (row.indices)
                assert_same(row.indices, expected, row.length * sizeof *row.indices);
            expected += row.length * value_bytes + rows->row_gap;
        }
    }
    ck_assert_uint_eq(number, rows->count);
    size_t last_bytes = row.length * value_bytes;
    SM_TRY(sm_scan_row(&test->scan, rows->count - 1, &row));
    ck_assert_uint_eq(row.length * value_bytes, last_bytes);
    assert_same(row.values, expected - rows->row_gap - last_bytes, last_bytes);
    return SM_OK;
}

START_TEST(dense_rows_may_straddle_blocks_and_files)
{
    static const uint32_t widths[] = {3, 1001, 9001};
    bench test;
    if (!open_bench(&test, _i))
        return;
    for (size_t shape = 0; shape < 3; shape++) {
        size_t gap = 4 * (shape % 2);
        size_t stride = widths[shape] + gap;
        uint64_t count = 100000 / stride;
        const sm_file *tail =
            disk_input(&test.disk, test.bytes + 5 * stride - 7, 7 + (count - 5) * stride - gap);
        sm_part parts[] = {{{test.input, 0}, 0, 5}, {{tail, 7}, 5, count - 5}};
        test.rows = (sm_rows){.count = count,
                              .columns = widths[shape],
                              .dtype = SM_UINT8,
                              .parts = parts,
                              .part_count = 2,
                              .row_gap = gap};
        test.batch_bytes = 5000;
        assert_ok(&test.disk, run_bench(&test, scan_rows));
    }
    close_bench(&test);
}
END_TEST

START_TEST(sparse_rows_may_be_empty_or_longer_than_a_batch)
{
    bench test;
    if (!open_bench(&test, _i))
        return;
    uint64_t starts[1001] = {0};
    for (size_t row = 0; row < 1000; row++)
        starts[row + 1] = starts[row] + (row % 333 == 1 ? 3000 : random_below(&test.seed, 30));
    test.rows = (sm_rows){.count = 1000,
                          .columns = 3000,
                          .dtype = SM_FLOAT32,
                          .starts = {disk_input(&test.disk, starts, sizeof starts), 0},
                          .indices = {test.input, 0},
                          .values = {test.input, 0},
                          .entries = starts[1000],
                          .longest_row = 3000};
    for (test.batch_bytes = 3000; test.batch_bytes < 1000000; test.batch_bytes *= 10)
        assert_ok(&test.disk, run_bench(&test, scan_rows));
    close_bench(&test);
}
END_TEST

static sm_status read_input(sm_job *job, void *state)
{
    (void)job;
    bench *test = state;
    return read_records(test, test->input, 1, 0, FILE_BYTES);
}

static void assert_input_fails(bench *test, const char *cause)
{
    ck_assert_int_eq(run_bench(test, read_input), SM_IO_FAILED);
    ck_assert_msg(strstr(test->disk.error.message, cause), "%s", test->disk.error.message);
    close_bench(test);
}

START_TEST(a_file_that_ends_early_is_an_error)
{
    bench test;
    if (!open_bench(&test, _i))
        return;
    test.input = disk_input(&test.disk, test.bytes, _i % 2 ? 40960 : 41000);
    assert_input_fails(&test, "input-1: the file ends before byte");
}
END_TEST

START_TEST(a_truncated_or_rewritten_input_is_an_error)
{
    bench test;
    if (!open_bench(&test, _i))
        return;
    write_file(test.input->name, test.bytes, _i % 2 ? 41000 : FILE_BYTES);
    /* The file system's clock may not have ticked since the file was made. */
    ck_assert_int_eq(utime(test.input->name, &(struct utimbuf){0}), 0);
    assert_input_fails(&test, "input-0: cannot read: it was changed during the run");
}
END_TEST

static sm_status change_what_is_shown(sm_job *job, void *state)
{
    bench *test = state;
    SM_TRY(read_input(job, state));
    ck_assert_int_eq(utime(test->input->name, &(struct utimbuf){0}), 0);
    return SM_OK;
}

static sm_status change_and_move_on(sm_job *job, void *state)
{
    bench *test = state;
    SM_TRY(change_what_is_shown(job, state));
    return read_records(test, disk_input(&test->disk, test->bytes, 100), 1, 0, 100);
}

START_TEST(so_is_a_change_under_the_last_mapped_window)
{
    bench test;
    if (!open_bench(&test, _i / 2))
        return;
    sm_status status = run_bench(&test, _i % 2 ? change_and_move_on : change_what_is_shown);
    ck_assert_int_eq(status, test.disk.backend->map ? SM_IO_FAILED : SM_OK);
    ck_assert(status == SM_OK || strstr(test.disk.error.message, "input-0: cannot read: it was"));
    close_bench(&test);
}
END_TEST

static size_t count_entries(const char *path)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, NULL);
    for (int index = 0; index < count; index++)
        free(entries[index]);
    free((void *)entries);
    return (size_t)count - 2;
}

static sm_status write_result(sm_job *job, void *state)
{
    bench *test = state;
    const sm_file *file = NULL;
    SM_TRY(sm_scratch_file(job, &file));
    SM_TRY(sm_result_file(job, "result", &file));
    SM_TRY(write_in_pieces(test, file, FILE_BYTES));
    ck_assert_uint_eq(count_entries(test->disk.path), 2); /* with the input, but not the scratch */
    SM_TRY(read_records(test, file, 7, 0, 3000));
    SM_TRY(sm_close_file(job, file));
    size_t size = 0;
    char *written = read_file(path_in(test->disk.path, "result"), &size);
    ck_assert_uint_eq(size, FILE_BYTES);
    assert_same(written, test->bytes, size);
    free(written);
    return SM_OK;
}

START_TEST(only_results_have_names_and_no_descriptor_leaks)
{
    size_t before = count_entries("/proc/self/fd");
    check_kind(_i, write_result);
    ck_assert_uint_eq(count_entries("/proc/self/fd"), before);
}
END_TEST

static size_t cached_pages(const sm_file *file)
{
    unsigned char cached[FILE_BYTES / SM_BLOCK_BYTES + 1] = {0};
    int descriptor = open(file->name, O_RDONLY);
    void *pages = mmap(NULL, file->size, PROT_READ, MAP_SHARED, descriptor, 0);
    ck_assert_int_eq(mincore(pages, file->size, cached), 0);
    munmap(pages, file->size);
    close(descriptor);
    size_t count = 0;
    for (size_t page = 0; page < sizeof cached; page++)
        count += cached[page] & 1;
    return count;
}

static bool make_cold(const sm_file *file)
{
    int descriptor = open(file->name, O_RDONLY);
    ck_assert_int_eq(fdatasync(descriptor), 0);
    ck_assert_int_eq(posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED), 0);
    close(descriptor);
    return cached_pages(file) == 0; /* never on a file system in memory */
}

START_TEST(direct_and_evicting_scans_leave_the_cache_cold)
{
    bench test;
    if (!open_bench(&test, 2 * _i))
        return;
    if (make_cold(test.input)) {
        assert_ok(&test.disk, run_bench(&test, read_input));
        bool cold = test.disk.flags & (SM_DIRECT | SM_EVICT);
        ck_assert_int_eq(cached_pages(test.input) == 0, cold);
    }
    close_bench(&test);
}
END_TEST

START_TEST(opening_names_what_is_wrong)
{
    char folder[PATH_MAX];
    make_test_folder(folder);
    ck_assert_int_eq(mkfifo(path_in(folder, "pipe"), 0600), 0);
    sm_file file;
    ck_assert_int_eq(sm_file_open(&file, path_in(folder, "pipe"), &sm_read_backend, 0), -ESPIPE);
    ck_assert_int_eq(sm_file_open(&file, path_in(folder, "none"), &sm_read_backend, 0), -ENOENT);
    ck_assert_int_eq(sm_file_open(&file, folder, &sm_read_backend, 0), -EISDIR);
    remove_test_folder(folder);

    sm_error error = {.status = SM_OK};
    int code = sm_file_open(&file, "/proc/version", &sm_read_backend, SM_DIRECT);
    sm_record_io_failure(&error, file.name, "open", code);
    ck_assert_ptr_nonnull(strstr(error.message, "refuses direct I/O"));
}
END_TEST

START_TEST(a_refused_ring_is_no_backend)
{
    const sm_backend *backend = NULL;
    deny_system_call(SYS_io_uring_setup, EPERM);
    int code = sm_uring_backend(&backend);
    ck_assert(!backend && (code == -EPERM || code == -ENOTSUP));
}
END_TEST

SUITE(blocks)
{
    tcase_add_loop_test(tests, a_window_shows_any_range, 0, 2 * DISK_KINDS);
    tcase_add_loop_test(tests, scratch_reads_back_as_last_written, 0, 2 * DISK_KINDS);
    tcase_add_loop_test(tests, dense_rows_may_straddle_blocks_and_files, 0, 2 * DISK_KINDS);
    tcase_add_loop_test(tests, sparse_rows_may_be_empty_or_longer_than_a_batch, 0, 2 * DISK_KINDS);
    tcase_add_loop_test(tests, a_file_that_ends_early_is_an_error, 0, 2 * DISK_KINDS);
    tcase_add_loop_test(tests, so_is_a_change_under_the_last_mapped_window, 0, 2 * DISK_KINDS);
    tcase_add_loop_test(tests, a_truncated_or_rewritten_input_is_an_error, 0, 2 * DISK_KINDS);
    tcase_add_loop_test(tests, only_results_have_names_and_no_descriptor_leaks, 0, 2 * DISK_KINDS);
    tcase_add_loop_test(tests, direct_and_evicting_scans_leave_the_cache_cold, 0, DISK_KINDS);
    if (can_deny_system_calls())
        tcase_add_test(tests, a_refused_ring_is_no_backend);
    tcase_add_test(tests, opening_names_what_is_wrong);
}
