#include "tests/unit/support.h"

#include "balance/partition.h"

#include <math.h>
#include <string.h>

enum {
    MOST_RANKS = 70, /* more than two words of readers */
    MOST_SPANS = 12,
    ROWS = 1200000
};

typedef struct cluster {
    sm_partition partition;
    uint64_t span_ends[MOST_SPANS];
    int64_t readers[MOST_SPANS * (MOST_RANKS / 32 + 1)];
    double shares[MOST_RANKS];
    double last_speeds[MOST_RANKS];
    double rows[MOST_RANKS];
} cluster;

static void start(cluster *hosts, int ranks)
{
    *hosts = (cluster){.partition = {ranks, 0, hosts->span_ends, hosts->readers, hosts->shares}};
}

static size_t add_span(cluster *hosts, uint64_t rows)
{
    size_t span = hosts->partition.span_count++;
    hosts->span_ends[span] = (span ? hosts->span_ends[span - 1] : 0) + rows;
    return span;
}

/* `readers` has a digit for each rank that can read the rows. */
static void add_shard(cluster *hosts, uint64_t rows, const char *readers)
{
    size_t span = add_span(hosts, rows);
    for (; *readers; readers++)
        sm_partition_add_reader(&hosts->partition, span, *readers - '0');
}

static void start_with_copies(cluster *hosts, int ranks, uint64_t rows)
{
    start(hosts, ranks);
    size_t span = add_span(hosts, rows);
    for (int rank = 0; rank < ranks; rank++)
        sm_partition_add_reader(&hosts->partition, span, rank);
    sm_partition_fit(&hosts->partition, NULL, hosts->rows);
}

/* One scan at these speeds, in millions of rows a second. Says whether rows moved after it. */
static bool scan(cluster *hosts, const double *speeds)
{
    int64_t nanoseconds[MOST_RANKS];
    double work[2 * MOST_RANKS];
    double shares[MOST_RANKS];
    for (int rank = 0; rank < hosts->partition.ranks; rank++)
        nanoseconds[rank] = (int64_t)(1e3 * hosts->rows[rank] / speeds[rank]);
    sm_partition next = hosts->partition;
    next.shares = memcpy(shares, hosts->shares, sizeof shares);
    if (!sm_partition_balance(&next, nanoseconds, hosts->last_speeds, work))
        return false;
    memcpy(hosts->shares, shares, sizeof shares);
    memset(hosts->rows, 0, sizeof hosts->rows);
    for (sm_segment segment = {0}; sm_next_segment(&hosts->partition, &segment);)
        hosts->rows[segment.rank] += (double)(segment.rows.end - segment.rows.first);
    return true;
}

START_TEST(each_row_goes_to_one_rank_that_can_read_it)
{
    uint64_t seed = (uint64_t)_i;
    int ranks = 1 + (int)random_below(&seed, MOST_RANKS);
    size_t spans = 1 + random_below(&seed, MOST_SPANS);
    bool reads[MOST_SPANS][MOST_RANKS] = {{false}};
    uint64_t ends[MOST_SPANS] = {0};
    double speeds[MOST_RANKS] = {0};
    cluster hosts;
    start(&hosts, ranks);
    for (size_t span = 0; span < spans; span++) {
        add_span(&hosts, random_below(&seed, (uint64_t)1 << random_below(&seed, 44)));
        ends[span] = hosts.span_ends[span];
        for (uint64_t copies = 1 + random_below(&seed, 5); copies > 0; copies--) {
            int rank = (int)random_below(&seed, (uint64_t)ranks);
            reads[span][rank] = true;
            sm_partition_add_reader(&hosts.partition, span, rank);
        }
    }
    for (int rank = 0; rank < ranks; rank++)
        speeds[rank] = 0.01 + random_uniform(&seed);
    sm_partition_join_spans(&hosts.partition);
    sm_partition_fit(&hosts.partition, _i % 2 ? speeds : NULL, hosts.rows);

    uint64_t row = 0;
    for (sm_segment segment = {0}; sm_next_segment(&hosts.partition, &segment);) {
        ck_assert_uint_eq(segment.rows.first, row);
        ck_assert_uint_gt(segment.rows.end, row);
        for (size_t span = 0; row < segment.rows.end; span++) {
            ck_assert_uint_lt(span, spans);
            if (ends[span] <= row)
                continue;
            ck_assert(reads[span][segment.rank]);
            row = ends[span] < segment.rows.end ? ends[span] : segment.rows.end;
        }
    }
    ck_assert_uint_eq(row, ends[spans - 1]);
}
END_TEST

START_TEST(rows_are_in_proportion_to_speed)
{
    cluster hosts;
    start_with_copies(&hosts, 3, ROWS);
    for (int rank = 0; rank < 3; rank++)
        ck_assert_double_eq_tol(hosts.rows[rank], ROWS / 3.0, 1.5);
    const double speeds[MOST_RANKS] = {1, 2, 5};
    ck_assert(scan(&hosts, speeds));
    for (int rank = 0; rank < 3; rank++)
        ck_assert_double_eq_tol(hosts.rows[rank], ROWS * speeds[rank] / 8, 1.5);
    ck_assert(!scan(&hosts, speeds));
}
END_TEST

START_TEST(shards_with_the_same_readers_are_one_span)
{
    cluster hosts;
    start(&hosts, 2);
    const char *readers[] = {"01", "01", "1", "1", "01"};
    for (int shard = 0; shard < 5; shard++)
        add_shard(&hosts, 10, readers[shard]);
    sm_partition_join_spans(&hosts.partition);
    ck_assert_uint_eq(hosts.partition.span_count, 3);
    ck_assert_mem_eq(hosts.span_ends, ((uint64_t[]){20, 40, 50}), 3 * sizeof(uint64_t));
}
END_TEST

START_TEST(shared_shards_make_up_for_the_others)
{
    cluster hosts;
    start(&hosts, 3);
    add_shard(&hosts, ROWS / 4, "0");
    add_shard(&hosts, ROWS / 4, "01");
    add_shard(&hosts, ROWS / 2, "12");
    sm_partition_fit(&hosts.partition, NULL, hosts.rows);
    for (int rank = 0; rank < 3; rank++)
        ck_assert_double_eq_tol(hosts.rows[rank], ROWS / 3.0, 0.005 * ROWS);
    /* However slow, rank 0 keeps what it alone can read. */
    ck_assert(scan(&hosts, (double[MOST_RANKS]){0.1, 1, 1}));
    ck_assert_double_ge(hosts.rows[0], ROWS / 4.0);
    ck_assert_double_le(hosts.rows[0], 0.255 * ROWS);
}
END_TEST

START_TEST(nothing_moves_without_a_second_copy)
{
    cluster hosts;
    start(&hosts, 2);
    add_shard(&hosts, ROWS, "1");
    add_shard(&hosts, ROWS, "0");
    sm_partition_fit(&hosts.partition, NULL, hosts.rows);
    ck_assert(!scan(&hosts, (double[MOST_RANKS]){1, 9}));
}
END_TEST

START_TEST(noise_and_single_slow_scans_move_nothing)
{
    uint64_t seed = (uint64_t)_i;
    int ranks = 2 + _i;
    cluster hosts;
    start_with_copies(&hosts, ranks, ROWS);
    for (int number = 0; number < 200; number++) {
        double speeds[MOST_RANKS] = {0};
        for (int rank = 0; rank < ranks; rank++)
            speeds[rank] = 1 - 0.05 * random_uniform(&seed);
        if (number % 2)
            speeds[random_below(&seed, (uint64_t)ranks)] /= 3;
        ck_assert(!scan(&hosts, speeds));
    }
}
END_TEST

START_TEST(scans_too_short_to_time_move_nothing)
{
    cluster hosts;
    start_with_copies(&hosts, 8, _i ? 1000 : 3);
    for (int number = 0; number < 3; number++)
        ck_assert(!scan(&hosts, (double[MOST_RANKS]){0.1, 1, 1, 1, 1, 1, 1, 1}));
}
END_TEST

START_TEST(rows_follow_a_load_as_it_comes_and_goes)
{
    const double idle[MOST_RANKS] = {1, 1};
    const double loaded[MOST_RANKS] = {1, _i ? 0.5 : 1e-4};
    cluster hosts;
    start_with_copies(&hosts, 2, ROWS);
    ck_assert(!scan(&hosts, idle));
    ck_assert(!scan(&hosts, loaded));
    ck_assert(scan(&hosts, loaded));
    /* A rank that stalls keeps enough rows to show when it has recovered. */
    ck_assert_double_eq_tol(hosts.rows[1], _i ? ROWS / 3.0 : ROWS / 101.0, 2);
    ck_assert(scan(&hosts, idle));
    ck_assert_double_eq_tol(hosts.rows[1], ROWS / 2.0, 2);
}
END_TEST

SUITE(partition)
{
    tcase_add_loop_test(tests, each_row_goes_to_one_rank_that_can_read_it, 0, 200);
    tcase_add_test(tests, rows_are_in_proportion_to_speed);
    tcase_add_test(tests, shards_with_the_same_readers_are_one_span);
    tcase_add_test(tests, shared_shards_make_up_for_the_others);
    tcase_add_test(tests, nothing_moves_without_a_second_copy);
    tcase_add_loop_test(tests, noise_and_single_slow_scans_move_nothing, 0, 7);
    tcase_add_loop_test(tests, scans_too_short_to_time_move_nothing, 0, 2);
    tcase_add_loop_test(tests, rows_follow_a_load_as_it_comes_and_goes, 0, 2);
}
