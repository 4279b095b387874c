#include "tests/unit/star_reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Check's own assertions write to a pipe even when they hold. */
#define expect(condition, ...) ((condition) ? (void)0 : (void)ck_abort_msg(__VA_ARGS__))

UNSANITIZED static double gower(const star_problem *problem, const double *a, const double *b)
{
    double distance = 0;
    double shared = 0;
    for (size_t column = 0; column < problem->columns; column++) {
        if (isnan(a[column]) || isnan(b[column]))
            continue;
        shared++;
        if (a[column] == b[column])
            continue;
        double lowest = INFINITY;
        double highest = -INFINITY;
        for (size_t row = 0; row < problem->rows; row++) {
            lowest = fmin(lowest, problem->values[row * problem->columns + column]);
            highest = fmax(highest, problem->values[row * problem->columns + column]);
        }
        bool category = problem->categorical && problem->categorical[column];
        distance += category ? 1 : fabs(a[column] - b[column]) / (highest - lowest);
    }
    return 1 - distance / shared;
}

UNSANITIZED double reference_similarity(const star_problem *problem, size_t a, size_t b)
{
    const double *x = problem->values + a * problem->columns;
    const double *y = problem->values + b * problem->columns;
    if (problem->metric == SM_PRECOMPUTED || problem->metric == SM_CALLBACK)
        return x[b];
    if (problem->metric == SM_GOWER)
        return gower(problem, x, y);
    double xy = 0;
    double xx = 0;
    double yy = 0;
    for (size_t column = 0; column < problem->columns; column++) {
        double u = problem->metric == SM_JACCARD ? x[column] != 0 : x[column];
        double v = problem->metric == SM_JACCARD ? y[column] != 0 : y[column];
        xy += u * v;
        xx += u * u;
        yy += v * v;
    }
    return xy / (problem->metric == SM_JACCARD ? xx + yy - xy : sqrt(xx * yy));
}

typedef struct reference {
    const star_problem *problem;
    size_t rows;
    double *similarities; /* rows x rows, with 1 on the diagonal */
    bool *near;           /* the same for neighbors, and each row itself */
    size_t *degrees;
    bool *covered;
    long *star_of; /* the cluster of which a row is a star, or -1 */
    size_t *lowest_stars;
    sm_star_result counts;
} reference;

static void build_graph(reference *graph, double threshold)
{
    const size_t rows = graph->rows;
    for (size_t a = 0; a < rows; a++) {
        graph->star_of[a] = -1;
        for (size_t b = 0; b <= a; b++) {
            double similarity = a == b ? 1 : reference_similarity(graph->problem, b, a);
            bool neighbors = a != b && similarity >= threshold - 1e-9;
            graph->similarities[a * rows + b] = graph->similarities[b * rows + a] = similarity;
            graph->near[a * rows + b] = graph->near[b * rows + a] = neighbors || a == b;
            graph->degrees[a] += neighbors;
            graph->degrees[b] += neighbors;
            graph->counts.edges += neighbors;
        }
    }
}

static void make_star(reference *graph, size_t star)
{
    const bool *members = graph->near + star * graph->rows;
    size_t cluster = 0;
    while (cluster < graph->counts.clusters &&
           memcmp(members, graph->near + graph->lowest_stars[cluster] * graph->rows, graph->rows) !=
               0)
        cluster++;
    if (cluster == graph->counts.clusters)
        graph->lowest_stars[graph->counts.clusters++] = star;
    graph->star_of[star] = (long)cluster;
    for (size_t row = 0; row < graph->rows; row++)
        graph->covered[row] |= members[row];
}

/* False if every row that has neighbors was covered already. */
UNSANITIZED static bool play_round(reference *graph, size_t *keys)
{
    const size_t rows = graph->rows;
    bool uncovered = false;
    size_t best = 0;
    for (size_t a = 0; a < rows; a++) {
        size_t complement = 0;
        for (size_t b = 0; b < rows; b++)
            complement += a != b && graph->near[a * rows + b] && !graph->covered[b];
        keys[a] = graph->star_of[a] < 0 ? complement * rows + graph->degrees[a] : 0;
        best = keys[a] > best ? keys[a] : best;
        uncovered |= graph->degrees[a] > 0 && !graph->covered[a];
    }
    for (size_t row = 0; uncovered && row < rows; row++)
        if (keys[row] == best)
            make_star(graph, row);
    return uncovered;
}

static void cover(reference *graph)
{
    size_t *keys = calloc(graph->rows, sizeof *keys);
    while (play_round(graph, keys))
        continue;
    free(keys);
    for (size_t row = 0; row < graph->rows; row++) {
        graph->counts.isolated += graph->degrees[row] == 0;
        if (graph->degrees[row] == 0)
            make_star(graph, row);
    }
}

UNSANITIZED static size_t copies_of(const star_problem *problem, size_t row)
{
    if (problem->metric == SM_PRECOMPUTED || problem->metric == SM_CALLBACK)
        return 1;
    size_t copies = 0;
    for (size_t other = 0; other < problem->rows; other++)
        copies +=
            !memcmp(problem->values + row * problem->columns,
                    problem->values + other * problem->columns, problem->columns * sizeof(double));
    return copies;
}

/* Reads the first numbers of a line, and moves on to the next. */
static void read_line(const char **text, double *numbers, size_t count)
{
    expect(**text, "a line is missing");
    for (size_t index = 0; index < count; index++) {
        char *end = NULL;
        numbers[index] = strtod(*text, &end);
        *text = end + (*end == ',');
    }
    *text = strchr(*text, '\n') + 1;
}

static const char *after_header(const char *text)
{
    return strchr(text, '\n') + 1;
}

static void assert_clusters(const rig *rig, reference *graph)
{
    const char *members = after_header(rig_result(rig, "clusters.csv", NULL));
    const char *overview = after_header(rig_result(rig, "overview.csv", NULL));
    for (size_t cluster = 0; cluster < graph->counts.clusters; cluster++) {
        const size_t start = graph->lowest_stars[cluster] * graph->rows;
        size_t size = 0;
        size_t best = 0;
        size_t representative = 0;
        double line[4];
        for (size_t row = 0; row < graph->rows; row++) {
            if (!graph->near[start + row])
                continue;
            bool is_star = graph->star_of[row] == (long)cluster;
            read_line(&members, line, 4);
            expect(line[0] == (double)cluster && line[1] == (double)row && line[2] == is_star &&
                       fabs(line[3] - graph->similarities[start + row]) < 1e-12,
                   "cluster %zu, row %zu: %g,%g,%g,%g", cluster, row, line[0], line[1], line[2],
                   line[3]);
            size_t merit = 2 * copies_of(graph->problem, row) + is_star;
            representative = merit > best ? row : representative;
            best = merit > best ? merit : best;
            size++;
        }
        read_line(&overview, line, 3);
        expect(line[1] == (double)size && line[2] == (double)representative,
               "cluster %zu has size %g and representative %g", cluster, line[1], line[2]);
        graph->counts.memberships += size;
        graph->counts.largest = size > graph->counts.largest ? size : graph->counts.largest;
    }
    ck_assert_str_eq(members, "");
    ck_assert_str_eq(overview, "");
}

/* The reference rounds in its own way, so of computed similarities the last bits break no tie. */
static void assert_label(const reference *graph, size_t row, long label)
{
    if (graph->star_of[row] >= 0) {
        expect(label == graph->star_of[row], "the star %zu has the label %ld", row, label);
        return;
    }
    const double *similarities = graph->similarities + row * graph->rows;
    const sm_metric metric = graph->problem->metric;
    double best = -INFINITY;
    double labelled = -INFINITY;
    long wanted = -1;
    for (size_t star = 0; star < graph->rows; star++) {
        long cluster = graph->star_of[star];
        if (cluster < 0 || !graph->near[row * graph->rows + star])
            continue;
        if (similarities[star] > best || (similarities[star] == best && cluster < wanted)) {
            best = similarities[star];
            wanted = cluster;
        }
        labelled = cluster == label ? fmax(labelled, similarities[star]) : labelled;
    }
    expect(label == wanted ||
               ((metric == SM_COSINE || metric == SM_GOWER) && best - labelled < 1e-14),
           "row %zu has the label %ld, not %ld", row, label, wanted);
}

void assert_star_result(const rig *rig, const star_problem *problem, const sm_star_result *result)
{
    const size_t rows = problem->rows;
    reference graph = {
        .problem = problem,
        .rows = rows,
        .similarities = calloc(rows * rows, sizeof(double)),
        .near = calloc(rows * rows, sizeof(bool)),
        .degrees = calloc(rows, sizeof(size_t)),
        .covered = calloc(rows, sizeof(bool)),
        .star_of = calloc(rows, sizeof(long)),
        .lowest_stars = calloc(rows, sizeof(size_t)),
    };
    build_graph(&graph, result->threshold);
    cover(&graph);
    ck_assert_uint_eq(result->edges, graph.counts.edges);
    ck_assert_uint_eq(result->clusters, graph.counts.clusters);
    ck_assert_uint_eq(result->isolated, graph.counts.isolated);
    assert_clusters(rig, &graph);
    ck_assert_uint_eq(result->memberships, graph.counts.memberships);
    ck_assert_uint_eq(result->largest, graph.counts.largest);
    const int32_t *labels = rig_array(rig, "labels.npy");
    for (size_t row = 0; row < rows; row++)
        assert_label(&graph, row, labels[row]);
    free(graph.similarities);
    free(graph.near);
    free(graph.degrees);
    free(graph.covered);
    free(graph.star_of);
    free(graph.lowest_stars);
}

void assert_pairs(const char *text, uint64_t count, const star_problem *problem, double threshold)
{
    ck_assert_mem_eq(text, "a,b,similarity\n", 15);
    text = after_header(text);
    for (size_t a = 0; a < problem->rows; a++) {
        for (size_t b = a + 1; b < problem->rows; b++) {
            double similarity = reference_similarity(problem, a, b);
            if (!(similarity >= threshold - 1e-9))
                continue;
            double line[3];
            read_line(&text, line, 3);
            expect(line[0] == (double)a && line[1] == (double)b &&
                       fabs(line[2] - similarity) < 1e-12,
                   "pair %zu,%zu: %g,%g,%g", a, b, line[0], line[1], line[2]);
            count--;
        }
    }
    ck_assert_str_eq(text, "");
    ck_assert_uint_eq(count, 0);
}
