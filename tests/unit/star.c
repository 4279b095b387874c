/* sm_star and sm_pairs against the reference, on seeded problems under every metric. */
#include "tests/unit/ranks.h"
#include "tests/unit/star_reference.h"

#include "engine/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_COLUMNS = 24,
    SMALL_WORKSPACE = 256 * 1024,
    LARGE_WORKSPACE = 16 * 1024 * 1024
};

typedef struct trial {
    uint64_t random;
    star_problem problem;
    double *values;
    bool categorical[MOST_COLUMNS];
    dense_input dense;
    sparse_input sparse;
    sm_data data;
    double threshold;
    sm_star_options options;
} trial;

static double look_up(void *context, uint64_t a, uint64_t b)
{
    if (a >= b)
        ck_abort_msg("the callback was asked about a pair in the wrong order");
    return reference_similarity(context, a, b);
}

/* Rows are fresh, copies or near copies of earlier ones, or blank. Few values make many ties. */
static void make_rows(trial *trial)
{
    const star_problem *problem = &trial->problem;
    const size_t columns = problem->columns;
    const bool gower = problem->metric == SM_GOWER;
    const uint64_t copying = random_below(&trial->random, 5);
    for (size_t row = 0; row < problem->rows; row++) {
        double *cells = trial->values + row * columns;
        for (size_t column = 0; column < columns; column++) {
            bool absent = random_below(&trial->random, 10) < (gower ? 1 : 6);
            double value = (double)random_below(&trial->random, 6) - 1;
            cells[column] = !absent ? value : gower ? NAN : 0;
        }
        uint64_t kind = random_below(&trial->random, 10);
        if (row > 0 && kind < copying + 3)
            memcpy(cells, trial->values + random_below(&trial->random, row) * columns,
                   columns * sizeof *cells);
        if (kind >= copying)
            cells[random_below(&trial->random, columns)] = (double)random_below(&trial->random, 9);
        if (random_below(&trial->random, 40) == 0)
            for (size_t column = 0; column < columns; column++)
                cells[column] = gower ? NAN : 0;
    }
    for (size_t column = 0; column < columns; column++)
        trial->categorical[column] = random_below(&trial->random, 3) == 0;
}

/* Groups of rows that are linked within, wholly or in part, and by chance between. */
static void make_similarities(trial *trial)
{
    const size_t rows = trial->problem.rows;
    const uint64_t groups = 1 + random_below(&trial->random, rows / 2 + 1);
    const double within = random_below(&trial->random, 2) ? 1 : random_uniform(&trial->random);
    const double between = pow(random_uniform(&trial->random), 8);
    for (size_t a = 0; a < rows; a++) {
        trial->values[a * rows + a] = (double)random_below(&trial->random, 2);
        for (size_t b = 0; b < a; b++) {
            bool linked =
                random_uniform(&trial->random) < (a % groups == b % groups ? within : between);
            double similarity = linked ? 0.5 + (double)random_below(&trial->random, 5) / 8 : 0;
            trial->values[a * rows + b] = trial->values[b * rows + a] = similarity;
        }
    }
}

/* As a list, each pair is given one way, the other, or both. With odd rows, all are in both. */
static void make_list(trial *trial)
{
    const size_t rows = trial->problem.rows;
    double *listed = calloc(rows * rows, sizeof *listed);
    for (size_t a = 0; a < rows; a++) {
        for (size_t b = 0; b <= a; b++) {
            uint64_t ways = rows % 2 ? 3 : 1 + random_below(&trial->random, 3);
            listed[a * rows + b] = ways & 1 ? trial->values[a * rows + b] : 0;
            listed[b * rows + a] = ways & 2 ? trial->values[a * rows + b] : 0;
        }
    }
    trial->data = *sparse_data(&trial->sparse, listed, rows, (uint32_t)rows);
    trial->data.kind = SM_EDGES;
    free(listed);
}

static void make_data(trial *trial)
{
    const star_problem *problem = &trial->problem;
    const uint32_t columns = (uint32_t)problem->columns;
    uint64_t form = random_below(&trial->random, 3);
    if (problem->metric == SM_CALLBACK)
        trial->data.rows.count = problem->rows;
    else if (problem->metric == SM_PRECOMPUTED && form == 2)
        make_list(trial);
    else if (form == 1)
        trial->data = *sparse_data(&trial->sparse, trial->values, problem->rows, columns);
    else
        trial->data = *dense_data(&trial->dense, trial->values, SM_FLOAT64, problem->rows, columns);
    trial->data.rows.missing_cells = problem->metric == SM_GOWER;
    trial->data.categorical = problem->metric == SM_GOWER ? trial->categorical : NULL;
}

static void make_trial(trial *trial, int number)
{
    static const sm_metric metrics[] = {SM_CALLBACK, SM_PRECOMPUTED, SM_GOWER, SM_COSINE,
                                        SM_JACCARD};
    *trial = (struct trial){.random = (uint64_t)number};
    const sm_metric metric = metrics[number % 5];
    const bool square = metric == SM_CALLBACK || metric == SM_PRECOMPUTED;
    size_t rows = 1 + random_below(&trial->random, number % 3 ? 60 : square ? 600 : 200);
    size_t columns = square ? rows : 1 + random_below(&trial->random, MOST_COLUMNS);
    trial->values = calloc(rows * columns, sizeof *trial->values);
    trial->problem = (star_problem){metric, rows, columns, trial->values, trial->categorical};
    if (square)
        make_similarities(trial);
    else
        make_rows(trial);
    make_data(trial);
    trial->threshold = (double)(3 + random_below(&trial->random, 6)) / 8;
    trial->options = (sm_star_options){
        .metric = metric,
        .similarity = look_up,
        .context = &trial->problem,
        .thresholds = &trial->threshold,
        .threshold_count = 1,
        .labels_csv = true,
    };
}

static void free_trial(trial *trial)
{
    free_sparse_data(&trial->sparse);
    free(trial->values);
}

/* One way to run a trial, and what each rank got. */
typedef struct run {
    const trial *trial;
    bool pairs;
    int ranks;
    size_t workspace;
    sm_settings settings;
    rig rigs[MOST_RANKS];
    sm_star_result results[MOST_RANKS];
} run;

static void run_rank(const sm_group *group, void *context)
{
    run *run = context;
    rig *rig = &run->rigs[group->rank];
    sm_star_result *result = &run->results[group->rank];
    sm_settings settings = run->settings;
    settings.group = group;
    rig_open(rig, run->workspace << group->rank % 3, settings);
    const trial *trial = run->trial;
    if (!run->pairs) {
        assert_ok(rig, sm_star(rig->job, &trial->data, &trial->options, result));
        return;
    }
    const sm_file *file = NULL;
    assert_ok(rig, sm_result_file(rig->job, "pairs.csv", &file));
    assert_ok(rig, sm_pairs(rig->job, &trial->data, &trial->options, file, false, &result->edges));
}

static run *run_plainly(const trial *trial, bool pairs)
{
    run *run = calloc(1, sizeof *run);
    *run = (struct run){.trial = trial, .pairs = pairs, .ranks = 1, .workspace = LARGE_WORKSPACE};
    run_rank(&sm_solo_group, run);
    return run;
}

static run *run_at_random(trial *trial, bool pairs)
{
    static const int ranks[] = {1, 1, 2, 3, 5, 8};
    run *run = calloc(1, sizeof *run);
    *run = (struct run){.trial = trial, .pairs = pairs};
    run->ranks = ranks[random_below(&trial->random, 6)];
    run->workspace = SMALL_WORKSPACE << 2 * random_below(&trial->random, 2);
    run->settings.threads = 1 + (unsigned)random_below(&trial->random, 5);
    run->settings.kernel = some_kernel(random_below(&trial->random, 4));
    run_on_ranks(run->ranks, run_rank, run);
    for (int rank = 1; rank < run->ranks; rank++)
        ck_assert_mem_eq(&run->results[rank], &run->results[0], sizeof *run->results);
    return run;
}

static void close_run(run *run)
{
    for (int rank = 0; rank < run->ranks; rank++)
        rig_close(&run->rigs[rank]);
    free(run);
}

static void assert_same_files(const rig *one, const rig *other)
{
    ck_assert_uint_eq(one->result_count, other->result_count);
    for (size_t index = 0; index < one->result_count; index++) {
        const char *name = one->results[index].name;
        size_t bytes[2];
        const void *wanted = rig_result(one, name, &bytes[0]);
        const void *found = rig_result(other, name, &bytes[1]);
        ck_assert_msg(bytes[0] == bytes[1] && !memcmp(wanted, found, bytes[0]), "%s differs", name);
    }
}

static void assert_one_answer(trial *trial, run *plain)
{
    for (int repeat = 0; repeat < 2; repeat++) {
        run *other = run_at_random(trial, plain->pairs);
        assert_same_files(plain->rigs, other->rigs);
        ck_assert_mem_eq(plain->results, other->results, sizeof *plain->results);
        close_run(other);
    }
    close_run(plain);
    free_trial(trial);
}

START_TEST(clusters_are_the_reference_however_the_job_runs)
{
    trial trial;
    make_trial(&trial, _i);
    trial.options.threshold_count = _i % 7 != 0;
    run *plain = run_plainly(&trial, false);
    assert_star_result(plain->rigs, &trial.problem, plain->results);
    assert_one_answer(&trial, plain);
}

START_TEST(pairs_are_the_reference_however_the_job_runs)
{
    trial trial;
    make_trial(&trial, _i);
    run *plain = run_plainly(&trial, true);
    assert_pairs(rig_result(plain->rigs, "pairs.csv", NULL), plain->results->edges, &trial.problem,
                 trial.threshold);
    assert_one_answer(&trial, plain);
}

START_TEST(each_threshold_of_a_list_has_its_own_result)
{
    trial trial;
    make_trial(&trial, _i);
    rig rigs[3];
    sm_volume *volumes[3];
    for (size_t index = 0; index < 3; index++) {
        rig_open(&rigs[index], SMALL_WORKSPACE, (sm_settings){0});
        volumes[index] = &rigs[index].volume;
    }
    trial.options.thresholds = (double[]){0.75, 0.5, 1};
    trial.options.threshold_count = 3;
    trial.options.volumes = volumes;
    sm_star_result results[3];
    assert_ok(rigs, sm_star(rigs->job, &trial.data, &trial.options, results));
    for (size_t index = 0; index < 3; index++) {
        ck_assert(results[index].threshold == trial.options.thresholds[index]);
        assert_star_result(&rigs[index], &trial.problem, &results[index]);
        rig_close(&rigs[index]);
    }
    free_trial(&trial);
}

static sm_status run_in(const trial *trial, size_t workspace, bool dry_run, size_t *floor)
{
    rig rig;
    rig_open(&rig, workspace, (sm_settings){.dry_run = dry_run});
    sm_star_result result;
    sm_status status = sm_star(rig.job, &trial->data, &trial->options, &result);
    *floor = status == SM_NO_ROOM ? rig.error.needed_bytes : sm_job_usage(rig.job).floor_bytes;
    ck_assert_uint_eq(rig.result_count, status == SM_OK && !dry_run ? 4 : 0);
    rig_close(&rig);
    return status;
}

START_TEST(a_refusal_and_a_dry_run_name_a_workspace_that_works)
{
    trial trial;
    make_trial(&trial, _i);
    size_t refused = 0;
    size_t planned = 0;
    ck_assert_int_eq(run_in(&trial, 16 * 1024, false, &refused), SM_NO_ROOM);
    ck_assert_int_eq(run_in(&trial, LARGE_WORKSPACE, true, &planned), SM_OK);
    ck_assert_uint_eq(planned, refused);
    ck_assert_int_eq(run_in(&trial, refused, false, &planned), SM_OK);
    free_trial(&trial);
}

static uint64_t a_mebibyte_is_free(sm_volume *volume)
{
    (void)volume;
    return 1 << 20;
}

static double all_alike(void *calls, uint64_t a, uint64_t b)
{
    (void)a, (void)b;
    ++*(uint64_t *)calls;
    return 0.5;
}

START_TEST(a_bad_value_is_refused_with_its_place)
{
    double values[] = {1, 2, 3, 1, NAN, 3, 1, 2, 3};
    dense_input dense;
    sparse_input sparse;
    dense_data(&dense, values, SM_FLOAT64, 3, 3);
    sparse_data(&sparse, values, 3, 3);
    sm_star_options options = {.metric = _i % 2 ? SM_COSINE : SM_JACCARD};
    rig rig;
    rig_open(&rig, 1 << 20, (sm_settings){0});
    ck_assert_int_eq(
        sm_star(rig.job, _i < 2 ? &dense.data : &sparse.data, &options, &(sm_star_result){0}),
        SM_BAD_INPUT);
    ck_assert_ptr_nonnull(strstr(rig.error.message, "row 1, column 1"));
    rig_close(&rig);
    free_sparse_data(&sparse);
}
END_TEST

START_TEST(a_graph_too_large_for_the_scratch_volume_is_refused_early)
{
    rig rig;
    rig_open(&rig, LARGE_WORKSPACE, (sm_settings){0});
    rig.volume.free_bytes = a_mebibyte_is_free;
    uint64_t calls = 0;
    const sm_star_options options = {SM_CALLBACK, all_alike, &calls, &(double){0.5},
                                     1,           NULL,      false};
    sm_star_result result;
    ck_assert_int_eq(sm_star(rig.job, &(sm_data){.rows.count = 10000}, &options, &result),
                     SM_IO_FAILED);
    ck_assert_ptr_nonnull(strstr(rig.error.message, "about 49995000 edges"));
    ck_assert_uint_lt(calls, 10000);
    rig_close(&rig);
}

START_TEST(so_are_the_pairs_of_too_many_copies)
{
    rig rig;
    rig_open(&rig, LARGE_WORKSPACE, (sm_settings){0});
    rig.volume.free_bytes = a_mebibyte_is_free;
    uint8_t ones[1000];
    dense_input input;
    const sm_data *data = dense_data(&input, memset(ones, 1, sizeof ones), SM_UINT8, 1000, 1);
    const sm_star_options options = {SM_COSINE, .thresholds = &(double){1}, .threshold_count = 1};
    uint64_t pairs = 0;
    const sm_file *file = NULL;
    assert_ok(&rig, sm_result_file(rig.job, "pairs.csv", &file));
    ck_assert_int_eq(sm_pairs(rig.job, data, &options, file, false, &pairs), SM_IO_FAILED);
    ck_assert_ptr_nonnull(strstr(rig.error.message, "about 499500 edges"));
    rig_close(&rig);
}

SUITE(star)
{
    tcase_add_loop_test(tests, clusters_are_the_reference_however_the_job_runs, 0, 150);
    tcase_add_loop_test(tests, pairs_are_the_reference_however_the_job_runs, 200, 230);
    tcase_add_loop_test(tests, each_threshold_of_a_list_has_its_own_result, 300, 315);
    tcase_add_loop_test(tests, a_refusal_and_a_dry_run_name_a_workspace_that_works, 400, 415);
    tcase_add_loop_test(tests, a_bad_value_is_refused_with_its_place, 0, 4);
    tcase_add_test(tests, a_graph_too_large_for_the_scratch_volume_is_refused_early);
    tcase_add_test(tests, so_are_the_pairs_of_too_many_copies);
}
