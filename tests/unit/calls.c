/* The mistakes of a program that calls the library come back as errors. */
#include "tests/unit/support.h"

#include <limits.h>
#include <string.h>

enum {
    ROWS = 300,
    COLUMNS = 4,
    WORKSPACE_BYTES = 1 << 20,
    LARGE_STACK_BYTES = 1 << 20
};

typedef enum mistake {
    NO_PARTS,
    NO_FILE,
    NO_FIRST_ROW,
    EMPTY_PART,
    COUNT_TOO_LARGE,
    UNKNOWN_DTYPE,
    SPARSE_INTEGERS, /* this and the rest are made in sparse rows */
    NO_INDICES,
    NO_ENTRIES,
    TOO_FEW_ENTRIES,
    MISTAKES
} mistake;

typedef enum role {
    KMEANS_ROWS,
    KMEANS_START,
    ASSIGNED_ROWS,
    CENTERS,
    STAR_ROWS,
    ROLES
} role;

static double values[ROWS][COLUMNS];
static const double threshold = 0.9;

static void make_values(void)
{
    uint64_t seed = 1;
    for (size_t row = 0; row < ROWS; row++)
        for (size_t column = 0; column < COLUMNS; column++)
            values[row][column] = random_normal(&seed);
}

/* Returns a word of the error. */
static const char *make_mistake(mistake mistake, sm_rows *rows, sm_part halves[2])
{
    switch (mistake) {
    case NO_PARTS:
        rows->parts = NULL;
        return "fewer rows";
    case NO_FILE:
        halves[1].values.file = NULL;
        return "no file";
    case NO_FIRST_ROW:
        halves[1].first_row = 0;
        return "first_row";
    case EMPTY_PART:
        halves[1].rows = 0;
        return "fewer rows";
    case COUNT_TOO_LARGE:
        rows->part_count = 1;
        return "fewer rows";
    case UNKNOWN_DTYPE:
        rows->dtype = SM_UINT64 + 1;
        return "dtype";
    case SPARSE_INTEGERS:
        rows->dtype = SM_INT64;
        return "float32 or float64";
    case NO_INDICES:
        rows->indices.file = NULL;
        return "indices";
    default:
        rows->entries = mistake == NO_ENTRIES ? 0 : rows->entries - 1;
        return "entries";
    }
}

static sm_status use_as(role role, sm_job *job, const sm_data *wrong, const sm_data *sound)
{
    sm_kmeans_options kmeans = sm_kmeans_defaults(role == KMEANS_START ? ROWS : 3);
    kmeans.start = role == KMEANS_START ? wrong : NULL;
    sm_assign_options assign = {.centers = role == CENTERS ? wrong : sound};
    sm_star_options star = {.metric = SM_COSINE, .thresholds = &threshold, .threshold_count = 1};
    const sm_data *rows = role == KMEANS_START || role == CENTERS ? sound : wrong;
    if (role == STAR_ROWS)
        return sm_star(job, rows, &star, &(sm_star_result){0});
    if (role >= ASSIGNED_ROWS)
        return sm_assign(job, rows, &assign, &(sm_kmeans_result){0});
    return sm_kmeans(job, rows, &kmeans, &(sm_kmeans_result){0});
}

START_TEST(rows_that_are_described_wrongly_are_refused)
{
    dense_input dense;
    sparse_input sparse;
    sm_data wrong = *dense_data(&dense, values, SM_FLOAT64, ROWS, COLUMNS);
    sm_part halves[] = {{{&dense.file, 0}, 0, ROWS / 2},
                        {{&dense.file, sizeof values / 2}, ROWS / 2, ROWS / 2}};
    wrong.rows.parts = halves;
    wrong.rows.part_count = 2;
    sparse_data(&sparse, *values, ROWS, COLUMNS);
    if (_i / ROLES >= SPARSE_INTEGERS)
        wrong = sparse.data;
    const char *cause = make_mistake((mistake)(_i / ROLES), &wrong.rows, halves);
    rig rig;
    rig_open(&rig, WORKSPACE_BYTES, (sm_settings){0});
    ck_assert_int_ne(use_as((role)(_i % ROLES), rig.job, &wrong, &dense.data), SM_OK);
    ck_assert_msg(strstr(rig.error.message, cause), "%s", rig.error.message);
    rig_close(&rig);
    free_sparse_data(&sparse);
}
END_TEST

/* Each page is touched, from the top as a stack grows. */
static double same_parity_on_a_large_stack(void *context, uint64_t a, uint64_t b)
{
    (void)context;
    volatile char locals[LARGE_STACK_BYTES];
    for (size_t at = sizeof locals; a % 16 == 0 && b == a + 1 && at > 0; at -= 1024)
        locals[at - 1] = 0;
    locals[0] = (char)(a % 2 == b % 2);
    return locals[0];
}

static const sm_star_options by_parity = {.metric = SM_CALLBACK,
                                          .similarity = same_parity_on_a_large_stack,
                                          .thresholds = &threshold,
                                          .threshold_count = 1};

static bool check_progress(void *context, const char *pass, unsigned number, uint64_t done,
                           uint64_t total)
{
    (void)context, (void)number;
    if (total && done > total)
        ck_abort_msg("%s: %ju of %ju", pass, (uintmax_t)done, (uintmax_t)total);
    return true;
}

START_TEST(a_callback_has_an_ordinary_stack_on_any_number_of_threads)
{
    rig rig;
    rig_open(&rig, WORKSPACE_BYTES,
             (sm_settings){.threads = _i ? UINT_MAX : 2, .observer.progress = check_progress});
    sm_star_result result;
    assert_ok(&rig, sm_star(rig.job, &(sm_data){.rows.count = 2 * ROWS}, &by_parity, &result));
    ck_assert_uint_eq(result.edges, ROWS * (ROWS - 1));
    ck_assert_uint_eq(result.clusters, 2);
    rig_close(&rig);
}
END_TEST

START_TEST(star_refuses_a_call_that_lacks_thresholds_or_a_tables_rows)
{
    sm_star_options options = by_parity;
    options.thresholds = _i ? NULL : &threshold;
    sm_data data = {.rows = {.count = ROWS, .columns = COLUMNS}, .kind = _i ? SM_MATRIX : SM_TABLE};
    rig rig;
    rig_open(&rig, WORKSPACE_BYTES, (sm_settings){0});
    ck_assert_int_eq(sm_star(rig.job, &data, &options, &(sm_star_result){0}), SM_WRONG_CALL);
    rig_close(&rig);
}
END_TEST

START_TEST(an_error_need_not_be_cleared_first)
{
    sm_error error;
    sm_job *job = NULL;
    memset(&error, 0xff, sizeof error);
    ck_assert_int_eq(sm_job_open(&job, &(sm_settings){0}, NULL, WORKSPACE_BYTES, &error),
                     SM_WRONG_CALL);
    ck_assert_str_eq(error.message, "the workspace is NULL");
    sm_kmeans_options options = sm_kmeans_defaults(0);
    ck_assert_int_eq(sm_kmeans_check(&options, &error), SM_WRONG_CALL);
    ck_assert_ptr_nonnull(strstr(error.message, "k must be"));
    options.k = 1;
    ck_assert_int_eq(sm_kmeans_check(&options, &error), SM_OK);
    ck_assert_int_eq(error.status, SM_OK);
}
END_TEST

SUITE(calls)
{
    tcase_add_checked_fixture(tests, make_values, NULL);
    tcase_add_loop_test(tests, rows_that_are_described_wrongly_are_refused, 0, MISTAKES * ROLES);
    tcase_add_loop_test(tests, a_callback_has_an_ordinary_stack_on_any_number_of_threads, 0, 2);
    tcase_add_loop_test(tests, star_refuses_a_call_that_lacks_thresholds_or_a_tables_rows, 0, 2);
    tcase_add_test(tests, an_error_need_not_be_cleared_first);
}
