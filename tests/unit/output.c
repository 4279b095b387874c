#include "tests/unit/support.h"

#include "engine/output/output.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* What the helpers allocate, for each test to free at its end. */
static void *allocations[64];
static size_t allocation_count;

static void *allocate(size_t count, size_t size)
{
    return allocations[allocation_count++] = calloc(count + 1, size);
}

static void free_allocations(void)
{
    while (allocation_count > 0)
        free(allocations[--allocation_count]);
}

static sm_array array_of(const void *bytes, size_t size)
{
    dense_input *input = allocate(1, sizeof *input);
    return dense_data(input, bytes, SM_UINT8, size, 1)->rows.parts->values;
}

/* Each string of `list` ends with a bar. */
static sm_strings strings_of(const char *list)
{
    uint64_t *starts = allocate(strlen(list) + 1, sizeof *starts);
    char *bytes = allocate(strlen(list), 1);
    size_t count = 0;
    uint32_t longest = 0;
    for (size_t length = 0; *list; list += length + 1, count++) {
        length = strcspn(list, "|");
        memcpy(bytes + starts[count], list, length);
        starts[count + 1] = starts[count] + length;
        longest = length > longest ? (uint32_t)length : longest;
    }
    return (sm_strings){array_of(starts, (count + 1) * sizeof *starts),
                        array_of(bytes, starts[count]), longest};
}

#define ARRAY(values) array_of(values, sizeof(values))

static void write_tables(rig *rig, const sm_data *data, const sm_outcome *outcome, size_t bytes)
{
    rig_open(rig, bytes, (sm_settings){0});
    assert_ok(rig, sm_write_tables(rig->job, data, outcome));
}

START_TEST(kmeans_on_a_table)
{
    static const double cells[] = {0.1, 1, 7, 0.1, 2, 7, 5, NAN, 7, 0.1, 6, 7, 9, 4, 7};
    static const int32_t labels[] = {0, 0, -1, 0, 2};
    static const double distances[] = {1, 0.5, NAN, 1e-7, 0};
    static const sm_cluster clusters[] = {{3, 3}, {0, SM_NO_ROW}, {1, 4}};
    static const bool categorical[] = {false, false, true};
    dense_input input;
    sm_data data = *dense_data(&input, cells, SM_FLOAT64, 5, 3);
    data.kind = SM_TABLE;
    data.categorical = categorical;
    data.ids = strings_of("007|a,\"b\"|-5|=1+1|-2+3|");
    data.names = strings_of("@x|size|kind|");
    sm_outcome outcome = {.labels = ARRAY(labels),
                          .values = ARRAY(distances),
                          .cluster_count = 3,
                          .clusters = ARRAY(clusters)};
    rig rig;
    write_tables(&rig, &data, &outcome, 256 << 10);
    ck_assert_str_eq(rig_result(&rig, "labels.csv", NULL), "row,cluster,distance,id\n"
                                                           "0,0,1,007\n"
                                                           "1,0,0.5,\"a,\"\"b\"\"\"\n"
                                                           "2,-1,,-5\n"
                                                           "3,0,1e-07,'=1+1\n"
                                                           "4,2,0,'-2+3\n");
    ck_assert_str_eq(rig_result(&rig, "overview.csv", NULL),
                     "cluster,size,representative,id,'@x,mean_size,kind\n"
                     "0,3,3,'=1+1,0.1,3,\n"
                     "1,0,,,,,\n"
                     "2,1,4,'-2+3,9,4,\n");
    rig_close(&rig);
    free_allocations();
}
END_TEST

START_TEST(star_on_text)
{
    static const double counts[] = {3, 2, 0, 0, 3, 2, 1, 0, 3, 0, 0, 2, 0, 0, 0, 0};
    static const int32_t labels[] = {0, 0, 1, 2};
    static const double similarities[] = {0.75, 1, 1, 1};
    static const sm_cluster clusters[] = {{2, 1}, {1, 2}, {1, 3}};
    static const sm_membership memberships[] = {
        {0, 0, 0, 0.75}, {0, 1, 1, 1}, {1, 1, 2, 1}, {2, 1, 3, 1}};
    sparse_input input;
    sm_data data = *sparse_data(&input, counts, 4, 4);
    data.kind = SM_TEXT;
    data.texts = strings_of("the cat|the\ncat sat|+the dog||");
    data.names = strings_of("the|cat|sat|dog|");
    sm_outcome outcome = {true, false,           ARRAY(labels),      ARRAY(similarities),
                          3,    ARRAY(clusters), ARRAY(memberships), 4};
    rig rig;
    write_tables(&rig, &data, &outcome, 256 << 10);
    ck_assert_str_eq(rig_result(&rig, "clusters.csv", NULL),
                     "cluster,row,is_star,similarity\n0,0,0,0.75\n0,1,1,1\n1,2,1,1\n2,3,1,1\n");
    ck_assert_str_eq(rig_result(&rig, "labels.csv", NULL),
                     "row,cluster,similarity,text,canonical\n"
                     "0,0,0.75,the cat,\"the\ncat sat\"\n"
                     "1,0,1,\"the\ncat sat\",\"the\ncat sat\"\n"
                     "2,1,1,'+the dog,'+the dog\n"
                     "3,2,1,,\n");
    ck_assert_str_eq(rig_result(&rig, "overview.csv", NULL),
                     "cluster,size,representative,text,top_terms\n"
                     "0,2,1,\"the\ncat sat\",cat the sat\n"
                     "1,1,2,'+the dog,dog the\n"
                     "2,1,3,,\n");
    rig_close(&rig);
    free_sparse_data(&input);
    free_allocations();
}
END_TEST

enum {
    ROWS = 1500,
    COLUMNS = 2500,
    CLUSTERS = 40
};

/* A string begins with its number. One in 500 is longer than any window at the floor. */
static sm_strings numbered_strings(int count)
{
    char *list = allocate((size_t)count, 64);
    char *end = list;
    for (int index = 0; index < count; index++)
        end += sprintf(end, "%d_%0*d|", index, index % 500 ? index % 30 : 6000, 0);
    return strings_of(list);
}

static sm_outcome random_outcome(bool star, uint64_t *seed)
{
    int32_t *labels = allocate(ROWS, sizeof *labels);
    sm_cluster *clusters = allocate(CLUSTERS, sizeof *clusters);
    sm_membership *memberships = allocate((size_t)ROWS * CLUSTERS, sizeof *memberships);
    size_t count = 0;
    for (uint32_t cluster = 0; cluster < CLUSTERS; cluster++)
        for (uint32_t row = 0; row < ROWS; row++)
            if (random_below(seed, 10) == 0) {
                memberships[count++] = (sm_membership){cluster, 0, row, 1};
                clusters[cluster] = (sm_cluster){clusters[cluster].size + 1, row};
                labels[row] = (int32_t)cluster;
            }
    return (sm_outcome){.star = star,
                        .labels = array_of(labels, ROWS * sizeof *labels),
                        .values = array_of(allocate(ROWS, sizeof(double)), ROWS * sizeof(double)),
                        .cluster_count = CLUSTERS,
                        .clusters = array_of(clusters, CLUSTERS * sizeof *clusters),
                        .memberships = array_of(memberships, count * sizeof *memberships),
                        .membership_count = count};
}

static void assert_ids_follow_rows(const char *clusters)
{
    for (const char *line = strchr(clusters, '\n') + 1; *line; line = strchr(line, '\n') + 1) {
        char *after_row = NULL;
        long row = strtol(strchr(line, ',') + 1, &after_row, 10);
        ck_assert_int_eq(strtol(after_row + strlen(",0,1,"), NULL, 10), row);
    }
}

START_TEST(the_floor_gives_the_bytes_of_a_large_workspace)
{
    uint64_t seed = 3;
    double *cells = allocate((size_t)ROWS * COLUMNS, sizeof *cells);
    for (int entry = 0; entry < 20 * ROWS; entry++)
        cells[random_below(&seed, (uint64_t)ROWS * COLUMNS)] = random_uniform(&seed);
    sparse_input input;
    sm_data data = *sparse_data(&input, cells, ROWS, COLUMNS);
    data.kind = _i & 2 ? SM_TEXT : SM_TABLE;
    data.ids = data.texts = numbered_strings(ROWS);
    data.names = numbered_strings(COLUMNS);
    sm_outcome outcome = random_outcome(_i & 1, &seed);
    rig large;
    rig small;
    write_tables(&large, &data, &outcome, 16 << 20);
    size_t floor = sm_tables_floor(large.job, &data, &(sm_outcome){.star = outcome.star});
    write_tables(&small, &data, &outcome, large.job->floor_used + floor);
    static const char *const names[] = {"labels.csv", "overview.csv", "clusters.csv"};
    for (int table = 0; table < 2 + outcome.star; table++)
        ck_assert_msg(
            !strcmp(rig_result(&small, names[table], NULL), rig_result(&large, names[table], NULL)),
            "%s differs", names[table]);
    if (outcome.star)
        assert_ids_follow_rows(rig_result(&small, "clusters.csv", NULL));
    rig_close(&small);
    rig_close(&large);
    free_sparse_data(&input);
    free_allocations();
}
END_TEST

SUITE(output)
{
    tcase_add_test(tests, kmeans_on_a_table);
    tcase_add_test(tests, star_on_text);
    tcase_add_loop_test(tests, the_floor_gives_the_bytes_of_a_large_workspace, 0, 4);
}
