/* The page of a star result, with a part for each threshold. */
#include "cli/report.h"
#include "engine/arithmetic.h"
#include "io/tree.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BINS = 64,
    LEVEL_LABELS = 8, /* the most that fit along an axis */
    SLANTED_LABELS = 16,
    NAMED_STARS = 2
};

/* Bin b counts the values above 2^(b-1), up to 2^b. */
typedef struct histogram {
    uint64_t counts[BINS];
} histogram;

/* One reading of clusters.csv, which counts the clusters of a stretch of the rows. */
typedef struct census {
    uint64_t first_row;
    uint64_t rows;
    uint32_t *memberships;
    const overview *overview;
    uint64_t star_counts[LISTED_CLUSTERS];
    phrase stars[LISTED_CLUSTERS];
} census;

static void count_value(void *context, uint64_t value)
{
    histogram *into = context;
    if (value > 0)
        into->counts[value == 1 ? 0 : sm_min(BINS - __builtin_clzll(value - 1), BINS - 1)]++;
}

static void draw_histogram(chart *chart, const histogram *histogram, int color)
{
    point bars[BINS];
    size_t count = 0;
    int last = 0;
    double tallest = 1;
    for (int bin = 0; bin < BINS; bin++) {
        if (histogram->counts[bin] == 0)
            continue;
        bars[count++] = (point){.x = last = bin, .y = (double)histogram->counts[bin]};
        tallest = fmax(tallest, (double)histogram->counts[bin]);
    }
    instruct(chart, "set logscale y\nset yrange [0.5:%g]\nset xrange [-0.6:%d.6]", 2 * tallest,
             last > 3 ? last : 3);
    instruct(chart, "set boxwidth 0.8\nset xtics %s ()",
             last < LEVEL_LABELS ? "" : "rotate by 40 right");
    for (int bin = 0; bin <= last; bin += last / SLANTED_LABELS + 1) {
        uint64_t top = (uint64_t)1 << bin;
        add_tick(chart, 'x', bin,
                 bin < 2 ? grouped(top).text
                         : make_phrase("%" PRIu64 "-%" PRIu64, top / 2 + 1, top).text);
    }
    plot(chart, bars, count, "using 1:2 with boxes linetype %d notitle", color);
}

static void note_star(census *census, uint64_t cluster, uint64_t row)
{
    for (size_t rank = 0; rank < census->overview->kept; rank++) {
        phrase *stars = &census->stars[rank];
        if (census->overview->largest[rank].number == cluster &&
            census->star_counts[rank]++ < NAMED_STARS)
            *stars = make_phrase("%s%s%" PRIu64, stars->text, *stars->text ? ", " : "", row);
    }
}

static bool count_member(void *context, const saved_line *header, const saved_line *line)
{
    census *census = context;
    uint64_t cluster = 0;
    uint64_t row = 0;
    if (header->count < 3 || !read_count(line->cells[0], &cluster) ||
        !read_count(line->cells[1], &row))
        return false;
    if (row - census->first_row < census->rows)
        census->memberships[row - census->first_row]++;
    if (census->first_row == 0 && *line->cells[2] == '1')
        note_star(census, cluster, row);
    return true;
}

/* Reads the file once for each stretch of rows whose counts fit half the budget. */
static sm_status take_census(census *census, const subject *subject, histogram *overlap)
{
    sm_error *error = subject->session->error;
    uint64_t rows = count_of(subject->head, "rows");
    census->rows =
        sm_max(sm_min(rows, subject->session->budget.workspace / 2 / sizeof(uint32_t)), 1);
    for (bool more = true; more; census->first_row += census->rows) {
        if (!(census->memberships = calloc(census->rows, sizeof(uint32_t))))
            return sm_fail_io(error, "clusters.csv", "read", -ENOMEM);
        sm_status status =
            read_saved_table(subject->folder, "clusters.csv", count_member, census, error);
        for (uint64_t row = 0; row < census->rows; row++)
            count_value(overlap, census->memberships[row]);
        /* Every row is in some cluster, so a stretch that ends without one is the last. */
        more = census->first_row + census->rows < rows && census->memberships[census->rows - 1];
        free(census->memberships);
        SM_TRY(status);
    }
    for (size_t rank = 0; rank < census->overview->kept; rank++)
        if (census->star_counts[rank] > NAMED_STARS)
            census->stars[rank] =
                make_phrase("%s +%s", census->stars[rank].text,
                            grouped(census->star_counts[rank] - NAMED_STARS).text);
    return SM_OK;
}

/* `column` is a list in the spread, with a value for each threshold. */
static void draw_spread(chart *chart, const json_t *head, const char *column, bool differences)
{
    const json_t *spread = json_object_get(head, "spread");
    const json_t *values = json_object_get(spread, column);
    point points[SM_SPREAD_STEPS];
    size_t count = 0;
    double low = INFINITY;
    double high = 0;
    for (size_t step = 0; step < SM_SPREAD_STEPS; step++) {
        double x = json_number_value(json_array_get(json_object_get(spread, "thresholds"), step));
        double y = json_number_value(json_array_get(values, step));
        y -= differences ? json_number_value(json_array_get(values, step + 1)) : 0;
        if (y <= 0)
            continue;
        points[count++] = (point){.x = x + (differences ? 0.5 / SM_SPREAD_STEPS : 0), .y = y};
        low = fmin(low, y / 2);
        high = fmax(high, y * 2);
    }
    if (count == 0)
        return;
    double threshold = number_of(head, "threshold");
    instruct(chart, "set logscale y\nset yrange [%g:%g]\nset xrange [0:1.02]\nset boxwidth %g",
             fmin(low, high / 20), high, 1.0 / SM_SPREAD_STEPS);
    plot(chart, points, count,
         differences ? "using 1:2 with boxes linetype 6 notitle" : "with lines notitle");
    plot(chart, (point[]){{.x = threshold, .y = fmin(low, high / 20)}, {.x = threshold, .y = high}},
         2, "with lines linetype 5 dashtype 2 title 'threshold %.4g'", threshold);
}

static void draw_similarities(page *page, const json_t *head)
{
    chart pairs = begin_chart(page, "Similarity", "Pairs (logarithmic)", CHART_HEIGHT);
    draw_spread(&pairs, head, "pairs", true);
    end_chart(&pairs, "The spread of similarities",
              "Pairs in a sample of the distinct rows, in steps of 0.01; the last is 1 or more.");
    chart degrees =
        begin_chart(page, "Threshold", "Neighbors of a row (logarithmic)", CHART_HEIGHT);
    draw_spread(&degrees, head, "mean_degrees", false);
    end_chart(&degrees, "Other thresholds",
              "The mean number of distinct neighbors, estimated from that sample.");
}

static void put_facts(page *page, const json_t *head)
{
    put_markup(page, "<dl>");
    put_count(page, head, "Rows", "rows");
    put_fact(page, "Metric", text_of(head, "metric"));
    put_fact(page, "Threshold", make_phrase("%.6g", number_of(head, "threshold")).text);
    put_count(page, head, "Edges", "edges");
    put_count(page, head, "Clusters", "clusters");
    put_count(page, head, "Memberships", "memberships");
    put_count(page, head, "Isolated rows", "isolated");
    put_run_facts(page, head);
    put_markup(page, "</dl>\n");
}

static sm_status report_threshold(page *page, const subject *subject)
{
    static ranked_cluster largest[LISTED_CLUSTERS];
    histogram sizes = {0};
    histogram overlap = {0};
    overview found = {largest, LISTED_CLUSTERS, .see_size = count_value, .context = &sizes};
    census census = {.overview = &found};
    SM_TRY(read_overview(&found, subject->folder, page->error));
    SM_TRY(take_census(&census, subject, &overlap));

    put_facts(page, subject->head);
    chart chart = begin_chart(page, "Rows in the cluster", "Clusters (logarithmic)", CHART_HEIGHT);
    draw_histogram(&chart, &sizes, 1);
    end_chart(&chart, "Cluster sizes", "How many clusters there are of each size.");
    chart = begin_chart(page, "Clusters that hold the row", "Rows (logarithmic)", CHART_HEIGHT);
    draw_histogram(&chart, &overlap, 3);
    end_chart(&chart, "Overlap", "How many rows lie in one cluster, in two, and so on.");
    if (number_of(subject->head, "threshold") <= 1) /* the spread ends there */
        draw_similarities(page, subject->head);
    put_largest(page, &found, census.stars);
    return sm_failure(page->error);
}

static sm_status report_part(page *page, const subject *whole, const char *name)
{
    double threshold = 0;
    if (!read_number(name, &threshold))
        return sm_fail(page->error, SM_BAD_INPUT, "%s/summary.json: '%s' names no threshold",
                       whole->folder, name);
    char folder[PATH_MAX];
    json_t *head = NULL;
    SM_TRY(sm_join_path(folder, whole->folder, name, page->error));
    SM_TRY(load_summary_head(folder, &head, page->error));
    put_element(page, "h2", "Threshold %s", name);
    sm_status status = report_threshold(page, &(subject){whole->session, folder, head});
    json_decref(head);
    return status;
}

sm_status report_star(page *page, const subject *subject)
{
    const json_t *parts = json_object_get(subject->head, "results");
    if (!parts)
        return report_threshold(page, subject);
    for (size_t part = 0; part < sm_min(json_array_size(parts), MOST_PARTS); part++)
        SM_TRY(report_part(page, subject, text_of(json_array_get(parts, part), "folder")));
    return SM_OK;
}
