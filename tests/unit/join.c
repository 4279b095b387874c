#include "engine/star/join.h"

#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"
#include "tests/unit/ranks.h"
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>

enum {
    SMALL_WORKSPACE = 256 << 10,
    LARGE_WORKSPACE = 32 << 20
};

typedef struct matrix {
    double *values;
    size_t rows;
    uint32_t columns;
} matrix;

typedef struct graph {
    sm_edge *edges;
    size_t count;
} graph;

/* One join. A workspace of 0 stands for the floor. */
typedef struct trial {
    const sm_data *data;
    sm_metric metric;
    double threshold;
    size_t workspace;
    unsigned threads;
    const char *kernel;
    int ranks;
    sm_search_position position; /* at the start */
    uint64_t stop;               /* after so many shares; 0: at the end */
    sm_search_position reached;
    const struct trial *before;   /* whose candidates rank 0 starts with */
    graph candidates[MOST_RANKS]; /* counted in bytes */
    graph shares[MOST_RANKS];
} trial;

static size_t floor_of(const trial *join)
{
    rig rig;
    rig_open(&rig, SMALL_WORKSPACE, (sm_settings){0});
    size_t floor = rig.job->floor_used + sm_join_floor(rig.job, join->data, join->metric);
    rig_close(&rig);
    return floor;
}

typedef struct breaker {
    const sm_search_position *position;
    uint64_t end;
} breaker;

static sm_status break_off(void *state)
{
    const breaker *own = state;
    return own->position->done == own->end ? SM_CANCELLED : SM_OK;
}

/* The ranks differ in memory, threads and kernel. */
static void join_share(const sm_group *group, void *context)
{
    trial *join = context;
    unsigned rank = (unsigned)group->rank;
    rig rig;
    rig_open(&rig, sm_max(join->workspace, floor_of(join)) * (1 + rank % 3),
             (sm_settings){.group = group,
                           .threads = join->threads + rank % 2,
                           .checkpoints.at_every_chance = true,
                           .kernel = rank ? some_kernel(rank) : join->kernel});
    sm_edges edges = {.shares.position = join->position};
    breaker stop = {&edges.shares.position, join->stop};
    edges.shares.after_each = join->stop ? break_off : NULL;
    edges.shares.state = &stop;
    assert_ok(&rig, sm_result_file(rig.job, "edges", &edges.file));
    assert_ok(&rig, sm_result_file(rig.job, "candidates", &edges.candidate_file));
    for (int other = 0; join->before && rank == 0 && other < join->before->ranks; other++) {
        graph saved = join->before->candidates[other];
        edges.candidate_file->backend->write(edges.candidate_file,
                                             edges.candidates * sizeof(sm_candidate), saved.edges,
                                             saved.count);
        edges.candidates += saved.count / sizeof(sm_candidate);
        free(saved.edges);
    }
    sm_status status = sm_join(rig.job, join->data, join->metric, join->threshold, &edges);
    ck_assert_msg(status == (join->stop ? SM_CANCELLED : SM_OK), "%s", rig.error.message);
    if (rank == 0)
        join->reached = edges.shares.position;
    size_t bytes = 0;
    const void *found = rig_result(&rig, "edges", &bytes);
    ck_assert_uint_eq(bytes, edges.count * sizeof(sm_edge));
    join->shares[rank] = (graph){memcpy(malloc(bytes + 1), found, bytes), edges.count};
    found = rig_result(&rig, "candidates", &bytes);
    if (join->stop)
        join->candidates[rank] = (graph){memcpy(malloc(bytes + 1), found, bytes), bytes};
    rig_close(&rig);
}

static int compare_edges(const void *left, const void *right)
{
    const sm_edge *x = left;
    const sm_edge *y = right;
    return x->a != y->a ? (x->a > y->a) - (x->a < y->a) : (x->b > y->b) - (x->b < y->b);
}

static graph run_join(trial *join)
{
    int ranks = join->ranks ? join->ranks : 1;
    run_on_ranks(ranks, join_share, join);
    graph all = {malloc(1), 0};
    for (const graph *share = join->shares; share < join->shares + ranks; share++) {
        all.edges = realloc(all.edges, (all.count + share->count + 1) * sizeof(sm_edge));
        memcpy(all.edges + all.count, share->edges, share->count * sizeof(sm_edge));
        all.count += share->count;
        free(share->edges);
    }
    qsort(all.edges, all.count, sizeof(sm_edge), compare_edges);
    return all;
}

static sm_row dense_row(matrix rows, size_t row)
{
    return (sm_row){rows.values + row * rows.columns, NULL, rows.columns};
}

static sm_row sparse_row(const sm_rows *rows, size_t row)
{
    const uint64_t *starts = rows->starts.file->context;
    return (sm_row){(char *)rows->values.file->context + starts[row] * sm_dtype_bytes(rows->dtype),
                    (uint32_t *)rows->indices.file->context + starts[row],
                    (uint32_t)(starts[row + 1] - starts[row])};
}

/* Long doubles hold every square that a test meets. */
static long double plain_dot(sm_metric metric, const double *dense, sm_row sparse)
{
    const double *values = sparse.values;
    long double sum = 0;
    for (uint32_t entry = 0; entry < sparse.length; entry++) {
        double value = dense[sparse.indices[entry]];
        if (value != 0)
            sum += metric == SM_JACCARD ? 1 : (long double)value * values[entry];
    }
    return sum;
}

/* Every pair by the textbook. It also checks sm_similarity, whose bits the edges get. */
static graph naive_join(matrix rows, sm_metric metric, double threshold)
{
    rig rig;
    rig_open(&rig, SMALL_WORKSPACE, (sm_settings){0});
    sparse_input input;
    const sm_rows *sparse = &sparse_data(&input, rows.values, rows.rows, rows.columns)->rows;
    const sm_rows dense = {.columns = rows.columns, .dtype = SM_FLOAT64};
    long double *squares = calloc(rows.rows + 1, sizeof *squares);
    for (size_t row = 0; row < rows.rows; row++)
        squares[row] = plain_dot(metric, dense_row(rows, row).values, sparse_row(sparse, row));
    graph all = {calloc(rows.rows * rows.rows / 2 + 1, sizeof(sm_edge)), 0};
    for (uint32_t a = 0; a < rows.rows; a++)
        for (uint32_t b = a + 1; b < rows.rows; b++) {
            long double dot = plain_dot(metric, dense_row(rows, a).values, sparse_row(sparse, b));
            long double plain = dot / (metric == SM_JACCARD ? squares[a] + squares[b] - dot
                                                            : sqrtl(squares[a] * squares[b]));
            if (squares[a] == 0 || squares[b] == 0 || plain < threshold - SM_THRESHOLD_SLACK)
                continue;
            double defined = sm_similarity(rig.job, sparse, metric, sparse_row(sparse, b),
                                           sparse_row(sparse, a));
            if (!(fabsl(defined - plain) < 1e-14 && defined <= 1) ||
                (all.count % 64 == 0 &&
                 defined != sm_similarity(rig.job, &dense, metric, dense_row(rows, a),
                                          dense_row(rows, b))))
                ck_abort_msg("rows %u and %u: %.17g for %.17Lg", a, b, defined, plain);
            all.edges[all.count++] = (sm_edge){a, b, defined};
        }
    free(squares);
    free_sparse_data(&input);
    rig_close(&rig);
    return all;
}

static void assert_finds(trial *join, graph expected)
{
    graph found = run_join(join);
    ck_assert_uint_eq(found.count, expected.count);
    ck_assert(memcmp(found.edges, expected.edges, found.count * sizeof(sm_edge)) == 0);
    free(found.edges);
}

/* Breaks a search off, and goes on with more memory and other threads and ranks. */
static void assert_resumes(trial join, graph expected, uint64_t *seed)
{
    join.stop = 1 + random_below(seed, 7);
    graph first = run_join(&join);
    ck_assert_uint_lt(join.reached.done, join.reached.count);
    const trial before = join;
    join.before = &before;
    join.position = join.reached;
    join.stop = 0;
    join.workspace = LARGE_WORKSPACE;
    join.threads = 1 + (unsigned)random_below(seed, 3);
    join.ranks = 1 + (int)random_below(seed, 3);
    graph rest = {malloc((expected.count + 1) * sizeof(sm_edge)), 0};
    size_t found = 0;
    for (const sm_edge *edge = expected.edges; edge < expected.edges + expected.count; edge++)
        if (found < first.count && compare_edges(edge, &first.edges[found]) == 0)
            found++;
        else
            rest.edges[rest.count++] = *edge;
    ck_assert_uint_eq(found, first.count);
    assert_finds(&join, rest);
    free(first.edges);
    free(rest.edges);
}

/* At the floor, in a small and in a large workspace, and on ranks. */
static void assert_always_finds(trial join, graph expected, uint64_t *seed)
{
    const size_t workspaces[] = {0, SMALL_WORKSPACE << random_below(seed, 3), LARGE_WORKSPACE,
                                 SMALL_WORKSPACE << random_below(seed, 6)};
    for (int index = 0; index < 4; index++) {
        join.workspace = workspaces[index];
        join.threads = 1 + (unsigned)random_below(seed, 4);
        join.kernel = some_kernel(random_below(seed, 4));
        join.ranks = index < 3 ? 1 : 2 + (int)random_below(seed, 4);
        assert_finds(&join, expected);
    }
    join.workspace = workspaces[random_below(seed, 4)];
    join.ranks = 1 + (int)random_below(seed, 2);
    assert_resumes(join, expected, seed);
}

/* Rows of about `length` words, some rare and some common. Some rows are empty or long, and half
 * are edits of earlier ones. Floats hold all values. */
static matrix documents(uint64_t *seed, size_t count, uint32_t columns, unsigned length)
{
    matrix rows = {calloc(count * columns + 1, sizeof(double)), count, columns};
    bool signs = random_below(seed, 3) == 0;
    bool whole = random_below(seed, 3) == 0;
    for (size_t row = 0; row < count; row++) {
        double *values = rows.values + row * columns;
        uint64_t words = random_below(seed, (random_below(seed, 50) ? 2 : 20) * length);
        if (row > 0 && random_below(seed, 2)) {
            memcpy(values, dense_row(rows, random_below(seed, row)).values, columns * 8);
            words = random_below(seed, length / 2 + 1);
        }
        while (words-- > 0) {
            uint32_t rank = (uint32_t)pow(columns, sqrt(random_uniform(seed)));
            double size = whole ? 1 : (float)(log(rank + 1) * (0.1 + random_uniform(seed)));
            values[rank * 7919ULL % columns] = signs && random_below(seed, 2) ? -size : size;
        }
    }
    return rows;
}

/* Whole numbers around a few centers, which every dtype holds. */
static matrix clusters(uint64_t *seed, size_t count, uint32_t columns, double least)
{
    matrix rows = {calloc(count * columns + 1, sizeof(double)), count, columns};
    for (size_t row = 0; row < count; row++) {
        uint64_t center = random_below(seed, 7);
        uint64_t noise = random_below(seed, 60);
        for (uint32_t column = 0; center > 0 && column < columns; column++)
            rows.values[row * columns + column] =
                least + (double)(sm_random(center, column) % 64 + random_below(seed, noise + 1));
    }
    return rows;
}

static double some_threshold(uint64_t *seed)
{
    static const double thresholds[] = {0.1, 0.25, 1.0 / 3, 0.5, 0.6, 0.75, 0.9, 0.999, 1};
    return thresholds[random_below(seed, sizeof thresholds / sizeof *thresholds)];
}

static void narrow_values(sparse_input *input)
{
    char *values = input->files[2].context;
    for (size_t entry = 0; entry < input->data.rows.entries; entry++)
        memcpy(values + 4 * entry, &(float){(float)((double *)values)[entry]}, 4);
    input->data.rows.dtype = SM_FLOAT32;
}

/* Spreads the columns over billions, and keeps their order and their partial sums. */
static void stretch_columns(sparse_input *input)
{
    uint32_t factor = (UINT32_MAX / input->data.rows.columns - 1) / 16 * 16 + 1;
    uint32_t *indices = input->files[1].context;
    for (size_t entry = 0; entry < input->data.rows.entries; entry++)
        indices[entry] *= factor;
    input->data.rows.columns *= factor;
}

static void check_sparse(matrix rows, sm_metric metric, double threshold, uint64_t *seed)
{
    graph expected = naive_join(rows, metric, threshold);
    sparse_input input;
    trial join = {.data = sparse_data(&input, rows.values, rows.rows, rows.columns),
                  .metric = metric,
                  .threshold = threshold};
    if (random_below(seed, 2))
        narrow_values(&input);
    if (random_below(seed, 3) == 0)
        stretch_columns(&input);
    assert_always_finds(join, expected, seed);
    free_sparse_data(&input);
    free(expected.edges);
    free(rows.values);
}

START_TEST(short_sparse_rows_give_the_naive_pairs)
{
    uint64_t seed = (uint64_t)_i;
    matrix rows = documents(&seed, 1500, 2500, 3 + (unsigned)random_below(&seed, 6));
    check_sparse(rows, _i % 3 ? SM_COSINE : SM_JACCARD, some_threshold(&seed), &seed);
}
END_TEST

START_TEST(long_sparse_rows_give_the_naive_pairs)
{
    uint64_t seed = 100 + (uint64_t)_i;
    matrix rows =
        documents(&seed, 100 + random_below(&seed, 300), 60 << random_below(&seed, 7), 60);
    check_sparse(rows, _i % 3 ? SM_COSINE : SM_JACCARD, some_threshold(&seed), &seed);
}
END_TEST

/* Half of the rows have one heavy column, so its group is shared, and outgrows a small memory. */
START_TEST(a_crowded_group_is_joined_in_pieces)
{
    uint64_t seed = 200 + (uint64_t)_i;
    matrix rows = documents(&seed, 2500, 2000, 6);
    for (size_t row = 0; row < rows.rows; row += 2)
        rows.values[row * rows.columns + 5] = 3 + (double)random_below(&seed, 12);
    check_sparse(rows, SM_COSINE, 0.6, &seed);
}
END_TEST

/* Their terms outnumber the slots of a small tile, and their weights are small enough for a gain.
 */
START_TEST(very_long_rows_give_the_naive_pairs)
{
    uint64_t seed = 250 + (uint64_t)_i;
    check_sparse(documents(&seed, 50, 50000, 1500), _i % 3 ? SM_COSINE : SM_JACCARD, 0.3, &seed);
}
END_TEST

/* Too many rows for the naive join. Each has a twin that differs in one of ten columns, and shares
 * at most one with any other row. */
START_TEST(many_rounds_and_blocks_find_each_twin)
{
    enum {
        TWINS = 6000,
        ROWS = 2 * TWINS,
        LENGTH = 10,
        PRIME = 1009
    };
    static uint64_t starts[ROWS + 1];
    static uint32_t indices[ROWS * LENGTH];
    static float values[ROWS * LENGTH];
    static sm_edge twins[TWINS];
    for (uint32_t row = 0; row < ROWS; row++) {
        uint32_t line = row % TWINS; /* two lines modulo a prime cross at most once */
        for (uint32_t entry = 0; entry < LENGTH; entry++) {
            uint32_t height = (line % PRIME + line / PRIME * entry) % PRIME;
            indices[row * LENGTH + entry] =
                entry + 1 < LENGTH ? entry * PRIME + height : LENGTH * PRIME + row;
            values[row * LENGTH + entry] = 1;
        }
        starts[row + 1] = starts[row] + LENGTH;
        twins[line] = (sm_edge){line, line + TWINS, 0.9};
    }
    sm_file files[] = {sm_memory_file("starts", starts, sizeof starts),
                       sm_memory_file("indices", indices, sizeof indices),
                       sm_memory_file("values", values, sizeof values)};
    sm_data data = {.rows = {.count = ROWS,
                             .columns = LENGTH * PRIME + ROWS,
                             .starts.file = &files[0],
                             .indices.file = &files[1],
                             .values.file = &files[2],
                             .entries = ROWS * LENGTH,
                             .longest_row = LENGTH}};
    uint64_t seed = 270 + (uint64_t)_i;
    assert_always_finds((trial){.data = &data, .metric = SM_COSINE, .threshold = 0.5 + 0.2 * _i},
                        (graph){twins, TWINS}, &seed);
}
END_TEST

START_TEST(tiny_shapes_and_thresholds_work)
{
    uint64_t seed = 300 + (uint64_t)_i;
    matrix rows = documents(&seed, (size_t)_i * (size_t)_i / 4, _i % 3 ? 500 : 1, 3);
    check_sparse(rows, _i % 4 < 2 ? SM_COSINE : SM_JACCARD, _i % 2 ? 1e-12 : 0.5, &seed);
}
END_TEST

static void *stored_as(matrix rows, sm_dtype dtype)
{
    size_t bytes = sm_dtype_bytes(dtype);
    char *stored = malloc(rows.rows * rows.columns * bytes + 1);
    for (size_t cell = 0; cell < rows.rows * rows.columns; cell++) {
        double value = rows.values[cell];
        uint32_t bits = 0;
        memcpy(&bits, &(float){(float)value * 0x1p-112F}, sizeof bits);
        uint16_t half = (uint16_t)((bits >> 16 & 0x8000) | bits >> 13);
        memcpy(stored + cell * bytes,
               dtype == SM_FLOAT64   ? (void *)&value
               : dtype == SM_FLOAT32 ? (void *)&(float){(float)value}
               : dtype == SM_FLOAT16 ? (void *)&half
                                     : (void *)&(int64_t){(int64_t)value},
               bytes);
    }
    return stored;
}

static void check_dense(matrix rows, sm_dtype dtype, sm_metric metric, double threshold,
                        uint64_t *seed)
{
    graph expected = naive_join(rows, metric, threshold);
    char *stored = stored_as(rows, dtype);
    dense_input input;
    trial join = {.data = dense_data(&input, stored, dtype, rows.rows, rows.columns),
                  .metric = metric,
                  .threshold = threshold};
    assert_always_finds(join, expected, seed);
    rig rig;
    rig_open(&rig, SMALL_WORKSPACE, (sm_settings){.kernel = some_kernel(*seed)});
    size_t bytes = sm_row_bytes(&join.data->rows);
    for (size_t index = 0; index < expected.count; index += 97) {
        sm_edge edge = expected.edges[index];
        sm_row a = {stored + edge.a * bytes, NULL, rows.columns};
        sm_row b = {stored + edge.b * bytes, NULL, rows.columns};
        ck_assert(sm_similarity(rig.job, &join.data->rows, metric, a, b) == edge.similarity);
    }
    rig_close(&rig);
    free(stored);
    free(expected.edges);
    free(rows.values);
}

START_TEST(dense_rows_of_every_type_give_the_naive_pairs)
{
    uint64_t seed = 400 + (uint64_t)_i;
    sm_dtype dtype = (sm_dtype)(_i % (SM_UINT64 + 1));
    bool is_signed = dtype <= SM_FLOAT16 || dtype % 2 == SM_INT8 % 2;
    uint32_t columns = 1 + (uint32_t)random_below(&seed, _i % 2 ? 20 : 150);
    matrix rows = clusters(&seed, random_below(&seed, 250), columns, is_signed ? -48 : 0);
    check_dense(rows, dtype, _i % 5 ? SM_COSINE : SM_JACCARD, some_threshold(&seed), &seed);
}
END_TEST

START_TEST(rows_too_wide_for_bytes_give_the_naive_pairs)
{
    uint64_t seed = 450;
    check_dense(clusters(&seed, 14, SM_MOST_BYTE_COLUMNS + 1, -48), SM_INT8, SM_COSINE, 0.6, &seed);
}
END_TEST

START_TEST(rows_that_all_point_one_way_are_told_apart)
{
    uint64_t seed = 500 + (uint64_t)_i;
    check_dense(clusters(&seed, 200, 8 << _i, 1e4), SM_FLOAT32, SM_COSINE, 1 - 2e-6, &seed);
}
END_TEST

/* The filters have no slack to spare for a pair that only just counts. */
START_TEST(a_pair_just_at_the_threshold_is_found)
{
    uint64_t seed = 600 + (uint64_t)_i;
    matrix rows = _i % 2 ? clusters(&seed, 100, 40, -48) : documents(&seed, 600, 3000, 2 + 4 * _i);
    graph some = naive_join(rows, SM_COSINE, 0.3);
    sm_edge edge = some.edges[0];
    while (edge.similarity > 0.99)
        edge = some.edges[random_below(&seed, some.count)];
    free(some.edges);
    double threshold = edge.similarity + SM_THRESHOLD_SLACK - 1e-13;
    if (_i % 2)
        check_dense(rows, SM_FLOAT32, SM_COSINE, threshold, &seed);
    else
        check_sparse(rows, SM_COSINE, threshold, &seed);
}
END_TEST

static void assert_both_forms_find(matrix rows, double threshold, graph expected)
{
    uint64_t seed = rows.rows;
    dense_input dense;
    sparse_input sparse;
    trial join = {.metric = SM_COSINE, .threshold = threshold};
    join.data = dense_data(&dense, rows.values, SM_FLOAT64, rows.rows, rows.columns);
    assert_always_finds(join, expected, &seed);
    join.data = sparse_data(&sparse, rows.values, rows.rows, rows.columns);
    stretch_columns(&sparse);
    assert_always_finds(join, expected, &seed);
    free_sparse_data(&sparse);
}

START_TEST(the_scale_of_a_row_changes_nothing)
{
    uint64_t seed = 700;
    matrix rows = documents(&seed, 200, 100, 6);
    graph expected = naive_join(rows, SM_COSINE, 0.4);
    ck_assert_uint_gt(expected.count, 100);
    for (size_t cell = 0; cell < rows.rows * rows.columns; cell++) {
        int exponent = (int)(sm_mix(cell / rows.columns) % 1490) - 1040;
        rows.values[cell] = ldexp(rows.values[cell], exponent);
    }
    assert_both_forms_find(rows, 0.4, expected);
    free(expected.edges);
    free(rows.values);
}
END_TEST

START_TEST(known_pairs_are_neighbors)
{
    double half[] = {1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0};
    assert_both_forms_find((matrix){half, 3, 4}, 0.5, (graph){&(sm_edge){0, 2, 0.5}, 1});
    double equal[] = {0.1, -0.7, 1e-300, 1e140, 0.3, 0.2, 0.1, -0.7, 1e-300};
    assert_both_forms_find((matrix){equal, 3, 3}, 1, (graph){&(sm_edge){0, 2, 1}, 1});
}
END_TEST

START_TEST(a_row_with_a_missing_cell_has_no_neighbors)
{
    double values[] = {1, 2, 3, 1, NAN, 3, 1, 2, 3};
    dense_input dense;
    sparse_input sparse;
    trial join = {.metric = _i % 2 ? SM_COSINE : SM_JACCARD, .threshold = 0.1};
    dense_data(&dense, values, SM_FLOAT64, 3, 3);
    sparse_data(&sparse, values, 3, 3);
    stretch_columns(&sparse);
    sm_data *data = _i < 2 ? &dense.data : &sparse.data;
    join.data = data;
    data->rows.missing_cells = true;
    assert_finds(&join, (graph){&(sm_edge){0, 2, 1}, 1});
    free_sparse_data(&sparse);
}
END_TEST

START_TEST(each_rank_finds_a_fair_share)
{
    uint64_t seed = 800;
    matrix rows = _i == 0 ? clusters(&seed, 400, 30, -48)
                          : documents(&seed, 2000 / (size_t)(_i * _i), 3000, _i == 1 ? 5 : 100);
    sparse_input input;
    trial join = {.data = sparse_data(&input, rows.values, rows.rows, rows.columns),
                  .metric = SM_COSINE,
                  .threshold = 0.2,
                  .workspace = LARGE_WORKSPACE,
                  .ranks = 3};
    graph all = run_join(&join);
    for (int rank = 0; rank < join.ranks; rank++)
        ck_assert_uint_gt(join.shares[rank].count, all.count / 5);
    free(all.edges);
    free_sparse_data(&input);
    free(rows.values);
}
END_TEST

START_TEST(the_floor_does_not_grow_with_rows_or_columns)
{
    sm_file file = {0};
    sm_data data = {.rows = {.count = 4000000000,
                             .columns = 4000000000,
                             .starts.file = &file,
                             .entries = 400000000000,
                             .longest_row = 1000}};
    ck_assert_uint_le(floor_of(&(trial){.data = &data, .metric = SM_COSINE}), SMALL_WORKSPACE);
}
END_TEST

START_TEST(every_kernel_sweeps_by_the_definition)
{
    enum {
        KEYS = 64,
        PROBES = 200,
        TERMS = 12
    };
    uint64_t seed = 900;
    uint32_t width = SM_SWEEP_STEP * (1 + (uint32_t)_i / 4);
    uint16_t weights[KEYS * SM_SWEEP_ROWS];
    uint16_t slots[KEYS];
    sm_term terms[PROBES + TERMS];
    sm_span spans[PROBES];
    for (size_t key = 0; key < KEYS; key++) {
        slots[key] = (uint16_t)random_below(&seed, KEYS);
        for (size_t row = 0; row < width; row++)
            weights[key * width + row] = (uint16_t)random_below(&seed, 65536 >> key % 4);
    }
    for (size_t term = 0; term < PROBES + TERMS; term++)
        terms[term] = (sm_term){random_below(&seed, 65536), random_below(&seed, 65536)};
    for (uint32_t probe = 0; probe < PROBES; probe++)
        spans[probe] = (sm_span){probe, probe % TERMS};
    for (int32_t limit = -1; limit < 65536; limit += 4096) {
        sm_hits hits[PROBES];
        sm_hits plain[PROBES] = {0};
        sm_kernel_find(some_kernel((uint64_t)_i))
            ->sweep(&(sm_sparse_tile){slots, weights, KEYS - 1, width}, terms, spans, PROBES, limit,
                    hits);
        for (size_t probe = 0; probe < PROBES; probe++)
            for (size_t row = 0; row < width; row++) {
                int64_t sum = spans[probe].count;
                for (size_t term = probe; term < probe + spans[probe].count; term++) {
                    int64_t weight = weights[slots[terms[term].key % KEYS] * width + row];
                    sum += weight * terms[term].weight >> 16;
                }
                plain[probe].rows[row / 64] |= (uint64_t)(sum >= limit) << row % 64;
            }
        ck_assert(memcmp(hits, plain, sizeof hits) == 0);
    }
}
END_TEST

SUITE(join)
{
    tcase_add_loop_test(tests, short_sparse_rows_give_the_naive_pairs, 0, 18);
    tcase_add_loop_test(tests, long_sparse_rows_give_the_naive_pairs, 0, 18);
    tcase_add_loop_test(tests, a_crowded_group_is_joined_in_pieces, 0, 3);
    tcase_add_loop_test(tests, very_long_rows_give_the_naive_pairs, 0, 3);
    tcase_add_loop_test(tests, many_rounds_and_blocks_find_each_twin, 0, 3);
    tcase_add_loop_test(tests, tiny_shapes_and_thresholds_work, 0, 20);
    tcase_add_loop_test(tests, dense_rows_of_every_type_give_the_naive_pairs, 0, 33);
    tcase_add_test(tests, rows_too_wide_for_bytes_give_the_naive_pairs);
    tcase_add_loop_test(tests, rows_that_all_point_one_way_are_told_apart, 0, 3);
    tcase_add_loop_test(tests, a_pair_just_at_the_threshold_is_found, 0, 12);
    tcase_add_test(tests, the_scale_of_a_row_changes_nothing);
    tcase_add_test(tests, known_pairs_are_neighbors);
    tcase_add_loop_test(tests, a_row_with_a_missing_cell_has_no_neighbors, 0, 4);
    tcase_add_loop_test(tests, each_rank_finds_a_fair_share, 0, 3);
    tcase_add_test(tests, the_floor_does_not_grow_with_rows_or_columns);
    tcase_add_loop_test(tests, every_kernel_sweeps_by_the_definition, 0, 16);
}
