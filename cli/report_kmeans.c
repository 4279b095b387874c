/* The page of a k-means result. */
#include "cli/report_map.h"
#include "engine/arithmetic.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TRACE_POINTS = 256,
    TRACED_RANKS = 32,
    MARKED_POINTS = 40, /* a longer series is a plain line */
    MOST_BARS = 64,
    NAMED_CENTERS = 40
};

/* Every stride-th point of a series of any length, and its last. */
typedef struct trace {
    point points[TRACE_POINTS + 1];
    size_t count;
    uint64_t first; /* x; a resumed run lacks its earlier passes */
    uint64_t seen;
    unsigned halvings;
} trace;

typedef struct history {
    trace moved;
    trace rows[TRACED_RANKS];
} history;

typedef struct sizes {
    uint64_t *of;
    uint64_t count;
    uint64_t capacity;
} sizes;

static void extend(trace *trace, uint64_t x, double y)
{
    trace->first = trace->seen ? trace->first : x;
    uint64_t stride = (uint64_t)1 << trace->halvings;
    size_t at = (trace->seen + stride - 1) / stride;
    if (at > TRACE_POINTS) {
        for (size_t kept = 0; kept <= TRACE_POINTS / 2; kept++)
            trace->points[kept] = trace->points[2 * kept];
        trace->halvings++;
        at = TRACE_POINTS / 2 + 1;
    }
    trace->points[at] = (point){.x = (double)(trace->first + trace->seen++), .y = y};
    trace->count = at + 1;
}

/* A logarithmic scale with a place for 0, one step below 1. */
static double height_of(uint64_t count)
{
    return count ? log10((double)count) + 1 : 0;
}

static void follow_pass(void *context, const json_t *pass)
{
    history *past = context;
    uint64_t rank = count_of(pass, "rank");
    if (strcmp(text_of(pass, "name"), "iteration") != 0 || rank >= TRACED_RANKS)
        return;
    if (rank == 0)
        extend(&past->moved, count_of(pass, "number"), height_of(count_of(pass, "moved")));
    extend(&past->rows[rank], count_of(pass, "number"), number_of(pass, "rows"));
}

static chart begin_passes(page *page, const char *y_label, const trace *trace)
{
    chart chart = begin_chart(page, "Pass over the rows", y_label, CHART_HEIGHT);
    double passes = (double)trace->first + (double)trace->seen;
    instruct(&chart, "set xrange [0:%.0f]", fmax(passes - 1, 1));
    count_along(&chart, 'x', passes);
    return chart;
}

static const char *line_style(const trace *trace)
{
    return trace->count > MARKED_POINTS ? "lines" : "linespoints";
}

static void draw_convergence(page *page, const trace *moved, uint64_t rows)
{
    chart chart = begin_passes(page, "Rows that moved (logarithmic)", moved);
    double top = ceil(height_of(sm_max(rows, 1)));
    instruct(&chart, "set ytics ()\nset yrange [0:%g]", top);
    add_tick(&chart, 'y', 0, "0");
    for (int height = 1; height <= top; height++)
        add_tick(&chart, 'y', height,
                 grouped((uint64_t)llround(pow(10, fmin(height - 1, 18)))).text);
    plot(&chart, moved->points, moved->count, "with %s notitle", line_style(moved));
    end_chart(&chart, "Convergence",
              "The rows that changed cluster in each pass. Pass 0 labels them first. The runs of "
              "--n-init follow each other, and a resumed run lacks its first passes.");
}

static void draw_ranks(page *page, const history *past, uint64_t ranks)
{
    chart chart = begin_passes(page, "Rows", past->rows);
    instruct(&chart, "set yrange [0:*]\nset offsets 0, 0, graph 0.05, 0");
    if (ranks > COLORS)
        instruct(&chart, "unset key");
    for (unsigned rank = 0; rank < TRACED_RANKS; rank++)
        plot(&chart, past->rows[rank].points, past->rows[rank].count, "with %s title 'rank %u'",
             line_style(past->rows), rank);
    end_chart(&chart, "The rows of each rank",
              ranks > TRACED_RANKS ? "A line for each of the first ranks. Faster ones get more."
                                   : "A line for each rank. Balancing gives faster ones more.");
}

static sm_status draw_passes(page *page, const subject *subject)
{
    static history past;
    SM_TRY(read_saved_passes(subject->folder, follow_pass, &past, page->error));
    draw_convergence(page, &past.moved, count_of(subject->head, "rows"));
    if (count_of(subject->head, "ranks") > 1)
        draw_ranks(page, &past, count_of(subject->head, "ranks"));
    return SM_OK;
}

/* Numbers the centers that have room for it, unless there are many. */
static void name_centers(chart *chart, const center_map *map, double reach_x, double reach_y)
{
    point named[NAMED_CENTERS];
    size_t count = 0;
    for (size_t place = 0; place < map->count && map->count <= NAMED_CENTERS; place++) {
        point at = map->places[place];
        bool crowded = false;
        for (const point *other = named; other < named + count; other++)
            crowded |=
                fabs(other->x - at.x) < 0.08 * reach_x && fabs(other->y - at.y) < 0.11 * reach_y;
        if (!crowded)
            named[count++] = (point){at.x, at.y, .third = (double)place};
    }
    plot(chart, named, count, "using 1:2:3 with labels offset 0,0.1 font ',12' notitle");
}

static void draw_centers(page *page, center_map *map, const sizes *sizes, uint64_t largest)
{
    double reach_x = 0;
    double reach_y = 0;
    double widest = fmin(3.5, 22 / sqrt((double)map->count));
    for (size_t place = 0; place < map->count; place++) {
        point *at = &map->places[place];
        double share = (double)sizes->of[place * map->stride] / (double)sm_max(largest, 1);
        at->third = fmax(widest * sqrt(share), 0.3);
        reach_x = fmax(reach_x, fabs(at->x));
        reach_y = fmax(reach_y, fabs(at->y));
    }
    reach_x = reach_x > 0 ? reach_x : 1;
    reach_y = reach_y > 0 ? reach_y : reach_x;
    chart chart = begin_chart(
        page, make_phrase("First component (%.0f%% of the variance)", 100 * map->shares[0]).text,
        make_phrase("Second component (%.0f%%)", 100 * map->shares[1]).text, CHART_HEIGHT);
    instruct(&chart, "set xrange [%g:%g]\nset yrange [%g:%g]\nset format '%%g'\nset grid xtics",
             -1.15 * reach_x, 1.15 * reach_x, -1.2 * reach_y, 1.2 * reach_y);
    plot(&chart, map->places, map->count,
         "using 1:2:3 with points pointtype 7 pointsize variable linecolor '#9056b4e9' notitle");
    name_centers(&chart, map, reach_x, reach_y);
    end_chart(
        &chart, "The centers",
        map->stride > 1
            ? "The principal components of an even sample of the centers. Area shows size."
            : "Their first two principal components. A disc's area shows the cluster's size.");
}

static int by_falling_size(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first < second) - (first > second);
}

/* A bar for each cluster or, for many, one curve of the sizes in order. */
static void draw_sizes(page *page, sizes *sizes)
{
    bool bars = sizes->count <= MOST_BARS;
    if (!bars)
        qsort(sizes->of, sizes->count, sizeof *sizes->of, by_falling_size);
    trace curve = {0};
    for (uint64_t cluster = 0; cluster < sizes->count; cluster++)
        extend(&curve, cluster, (double)sizes->of[cluster]);
    chart chart = begin_chart(page, bars ? "Cluster" : "Clusters, from the largest to the smallest",
                              "Rows", CHART_HEIGHT);
    instruct(&chart, "set xrange [%g:%.1f]\nset yrange [0:*]\nset boxwidth 0.8", bars ? -0.6 : 0,
             (double)sizes->count - 0.4);
    count_along(&chart, 'x', (double)sizes->count);
    plot(&chart, curve.points, curve.count,
         bars ? "using 1:2 with boxes notitle" : "using 1:2 with filledcurves y=0 notitle");
    end_chart(&chart, "Cluster sizes", "The rows in each cluster.");
}

static void keep_size(void *context, uint64_t size)
{
    sizes *kept = context;
    if (kept->count < kept->capacity)
        kept->of[kept->count++] = size;
}

static sm_status draw_clusters(page *page, const subject *subject, center_map *map, sizes *sizes)
{
    static ranked_cluster largest[LISTED_CLUSTERS];
    overview found = {largest, LISTED_CLUSTERS, .see_size = keep_size, .context = sizes};
    SM_TRY(read_overview(&found, subject->folder, page->error));
    if (found.clusters != sizes->capacity)
        return sm_fail(page->error, SM_BAD_INPUT,
                       "%s/overview.csv: does not match summary.json; run the job again",
                       subject->folder);
    draw_centers(page, map, sizes, largest->size);
    draw_sizes(page, sizes);
    put_largest(page, &found, NULL);
    return SM_OK;
}

static void put_facts(page *page, const json_t *head)
{
    put_markup(page, "<dl>");
    put_count(page, head, "Rows", "rows");
    put_count(page, head, "Columns", "columns");
    put_count(page, head, "Clusters", "clusters");
    put_fact(page, "Metric", text_of(head, "metric"));
    put_count(page, head, "Iterations", "iterations");
    put_fact(page, "Converged", json_is_true(json_object_get(head, "converged")) ? "yes" : "no");
    put_fact(page, "Inertia", make_phrase("%.6g", number_of(head, "inertia")).text);
    if (count_of(head, "unlabelled") > 0)
        put_count(page, head, "Unlabelled rows", "unlabelled");
    put_run_facts(page, head);
    put_markup(page, "</dl>\n");
}

sm_status report_kmeans(page *page, const subject *subject)
{
    put_facts(page, subject->head);
    SM_TRY(draw_passes(page, subject));
    center_map map;
    SM_TRY(map_centers(&map, subject));
    /* The job held more than this for each cluster. */
    sizes sizes = {.capacity = count_of(subject->head, "clusters")};
    sizes.of = calloc(sizes.capacity, sizeof *sizes.of);
    if (!sizes.of)
        return sm_fail_io(page->error, "overview.csv", "read", -ENOMEM);
    sm_status status = draw_clusters(page, subject, &map, &sizes);
    free(sizes.of);
    return status;
}
