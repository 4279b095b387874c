/* The page of a sweep. */
#include "cli/report.h"
#include "cli/settings.h"
#include "cli/tune_verdict.h"
#include "engine/arithmetic.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BARS = 24,
    BAR_HEIGHT = 24,
    BARS_MARGIN = 110
};

static const double mebibyte = 1 << 20;

/* The least value of an axis above `after` among the settings that have times, or 0. */
static uint64_t next_value(const sweep *sweep, axis axis, uint64_t after)
{
    uint64_t next = 0;
    for (const standing *each = sweep->standings; each < sweep->standings + sweep->count; each++) {
        uint64_t value = each->setting.on[axis];
        if (has_times(each) && value > after && (!next || value < next))
            next = value;
    }
    return next;
}

/* For each value of an axis, in rising order: the median, least and most seconds of the fastest
 * setting that agrees with `pattern`. */
static size_t trace_times(const sweep *sweep, setting pattern, axis axis, point *points)
{
    size_t count = 0;
    for (uint64_t value = 0; (value = next_value(sweep, axis, value));) {
        pattern.on[axis] = value;
        const standing *best = fastest(sweep, pattern);
        if (best)
            points[count++] = (point){(double)value, median(best, SECONDS), least(best, SECONDS),
                                      most(best, SECONDS)};
    }
    return count;
}

/* Makes x a logarithmic axis with a tick at each swept value that has room for one. */
static void set_swept_axis(chart *chart, const sweep *sweep, axis axis)
{
    double first = (double)next_value(sweep, axis, 0);
    double last = first;
    for (uint64_t value = 0; (value = next_value(sweep, axis, value));)
        last = (double)value;
    instruct(chart, "set logscale x 2\nset xrange [%g:%g]\nset xtics ()", first / 1.2, last * 1.2);
    double labelled = 0;
    for (uint64_t value = 0; (value = next_value(sweep, axis, value));) {
        if ((double)value < labelled * pow(last / first, 1.0 / 12))
            continue;
        labelled = (double)value;
        add_tick(chart, 'x', labelled, value_phrase(axis, value).text);
    }
}

static unsigned color_of(unsigned backend)
{
    return backend == IO_AUTO ? COLORS - 1 : backend;
}

static phrase cache_heading(const char *subject, enum cache_state cache)
{
    return make_phrase("%s, %s cache", subject, value_phrase(CACHE, cache).text);
}

static void draw_times(page *page, const sweep *sweep, enum cache_state cache)
{
    chart chart =
        begin_chart(page, "Memory budget (bytes, logarithmic)", "Time (seconds)", CHART_HEIGHT);
    set_swept_axis(&chart, sweep, MEMORY);
    instruct(&chart, "set yrange [0:*]");
    setting pattern = ANY_SETTING;
    pattern.on[CACHE] = cache;
    for (unsigned backend = IO_AUTO; backend <= IO_MEMORY; backend++) {
        point points[MOST_SETTINGS];
        pattern.on[BACKEND] = backend;
        size_t count = trace_times(sweep, pattern, MEMORY, points);
        plot(&chart, points, count, "with yerrorbars linetype %u linewidth 1 pointsize 0 notitle",
             color_of(backend));
        plot(&chart, points, count, "with linespoints linetype %u title '%s'", color_of(backend),
             value_phrase(BACKEND, backend).text);
    }
    end_chart(&chart, cache_heading("Time against budget", cache).text,
              "Medians, with the range of the runs. Any other swept option is at its best.");
}

static double highest_peak(const sweep *sweep, setting pattern)
{
    double peak = 0;
    for (const standing *each = sweep->standings; each < sweep->standings + sweep->count; each++)
        if (has_times(each) && matches(each, pattern))
            peak = fmax(peak, most(each, PEAK_BYTES));
    return peak;
}

static void draw_peaks(page *page, const sweep *sweep)
{
    setting pattern = ANY_SETTING;
    point points[MOST_SETTINGS];
    size_t count = trace_times(sweep, pattern, MEMORY, points);
    if (count == 0)
        return;
    chart chart = begin_chart(page, "Memory budget (bytes, logarithmic)",
                              "Peak RSS (MiB, logarithmic)", CHART_HEIGHT);
    set_swept_axis(&chart, sweep, MEMORY);
    double ends[] = {points[0].x / 1.2, points[count - 1].x * 1.2};
    instruct(&chart, "set logscale y 2\nset yrange [*<%g:%g]", ends[0] / mebibyte,
             fmax(ends[1], 1.2 * highest_peak(sweep, pattern)) / mebibyte);
    plot(
        &chart,
        (point[]){{.x = ends[0], .y = ends[0] / mebibyte}, {.x = ends[1], .y = ends[1] / mebibyte}},
        2, GUIDE_STYLE " title 'budget'");
    for (unsigned backend = IO_AUTO; backend <= IO_MEMORY; backend++) {
        pattern.on[BACKEND] = backend;
        count = trace_times(sweep, pattern, MEMORY, points);
        for (size_t index = 0; index < count; index++) {
            pattern.on[MEMORY] = (uint64_t)points[index].x;
            points[index].y = highest_peak(sweep, pattern) / mebibyte;
        }
        plot(&chart, points, count, "with linespoints linetype %u title '%s'", color_of(backend),
             value_phrase(BACKEND, backend).text);
    }
    end_chart(&chart, "Peak memory against budget",
              "The most that any run held. A job touches only what it can use.");
}

static void draw_speedup(page *page, const sweep *sweep, axis axis)
{
    chart chart =
        begin_chart(page, axis == THREADS ? "Threads" : "Ranks", "Speed-up (times)", CHART_HEIGHT);
    setting pattern = ANY_SETTING;
    point points[MOST_SETTINGS];
    size_t count = trace_times(sweep, pattern, axis, points);
    double fewest = count ? points[0].x : 1;
    double largest = count ? points[count - 1].x : 1;
    instruct(&chart, "set yrange [0:*]\nset xrange [%g:%g]", fewest - 0.2, largest + 0.2);
    count_along(&chart, 'x', largest);
    plot(&chart, (point[]){{.x = fewest, .y = 1}, {.x = largest, .y = largest / fewest}},
         count > 1 ? 2 : 0, GUIDE_STYLE " title 'ideal'");
    for (enum cache_state cache = 0; cache < CACHE_STATES && chart.series; cache++) {
        pattern.on[CACHE] = cache;
        count = trace_times(sweep, pattern, axis, points);
        for (size_t index = count; index-- > 0;)
            points[index].y = points[0].y / points[index].y;
        plot(&chart, points, count, "with linespoints linetype %d title '%s'",
             cache == COLD ? 6 : 5, value_phrase(CACHE, cache).text);
    }
    end_chart(&chart, axis == THREADS ? "Speed-up against threads" : "Speed-up against ranks",
              "The best time with the fewest, divided by the best time with each number.");
}

/* The values that tell the bars of one chart apart. */
static phrase bar_label(const sweep *sweep, const standing *standing)
{
    const uint64_t *on = standing->setting.on;
    phrase label =
        make_phrase("%s %s%s", value_phrase(MEMORY, on[MEMORY]).text,
                    value_phrase(BACKEND, on[BACKEND]).text, on[DIRECT] ? " direct" : "");
    if (sweep->varies[READAHEAD])
        label = make_phrase("%s by %s", label.text, value_phrase(READAHEAD, on[READAHEAD]).text);
    for (axis axis = THREADS; axis <= RANKS; axis++)
        if (sweep->varies[axis])
            label = make_phrase("%s, %s", label.text,
                                counted(on[axis], axis == RANKS ? "rank" : "thread").text);
    return label;
}

static int by_time(const void *a, const void *b)
{
    double first = median(*(const standing *const *)a, SECONDS);
    double second = median(*(const standing *const *)b, SECONDS);
    return (first > second) - (first < second);
}

static void draw_split(page *page, const sweep *sweep, enum cache_state cache)
{
    const standing *ranked[MOST_SETTINGS];
    size_t count = 0;
    for (const standing *each = sweep->standings; each < sweep->standings + sweep->count; each++)
        if (has_times(each) && each->setting.on[CACHE] == cache)
            ranked[count++] = each;
    qsort(ranked, count, sizeof(const standing *), by_time);
    size_t shown = sm_min(count, MOST_BARS);
    chart chart = begin_chart(page, "Time (seconds)", "",
                              sm_max(BARS_MARGIN + BAR_HEIGHT * shown, CHART_HEIGHT));
    instruct(&chart, "set xrange [0:*]\nset yrange [%zu.6:0.4]\nset grid xtics noytics", shown);
    instruct(&chart, "set key at screen 0.5,0.99 center top vertical maxrows 1\nset tmargin 2");
    instruct(&chart, "set ytics ()");
    size_t longest = 0;
    point bars[MOST_BARS] = {0};
    for (size_t bar = 0; bar < shown; bar++) {
        phrase label = bar_label(sweep, ranked[bar]);
        bars[bar].y = (double)bar + 1;
        add_tick(&chart, 'y', bars[bar].y, label.text);
        longest = sm_max(longest, strlen(label.text));
    }
    /* gnuplot takes letters for wider than they are, and would leave the bars little room. */
    instruct(&chart, "set lmargin %zu", 3 + longest * 4 / 5);
    static const struct {
        measure measure;
        const char *title;
        const char *color;
    } parts[] = {{COMPUTE, "compute", "#0072b2"},
                 {IO_WAIT, "I/O wait", "#e69f00"},
                 {COMMUNICATION, "comm.", "#009e73"},
                 {SECONDS, "other", "#c5cbd3"}};
    for (size_t part = 0; part < sizeof parts / sizeof *parts; part++) {
        for (size_t bar = 0; bar < shown; bar++) {
            double start = bars[bar].third = bars[bar].fourth;
            double seconds = median(ranked[bar], parts[part].measure);
            bars[bar].fourth =
                parts[part].measure == SECONDS ? fmax(start, seconds) : start + seconds;
        }
        plot(&chart, bars, shown,
             "using 3:2:3:4:($2-0.35):($2+0.35) with boxxyerror linecolor '%s' title '%s'",
             parts[part].color, parts[part].title);
    }
    end_chart(&chart, cache_heading("Where the time goes", cache).text,
              shown < count ? "The fastest settings. Other is the time outside the passes."
                            : "Fastest first. Other is the time outside the passes.");
}

static void put_table(page *page, const sweep *sweep)
{
    begin_table(
        page, "All settings",
        "Medians. Spread is the range of the times over their median, and device the part of "
        "the bytes read that came from storage. The last three columns are seconds.",
        true);
    const standing *best[] = {judge(sweep, COLD).best, judge(sweep, WARM).best};
    for (size_t index = 0; index <= sweep->count; index++) {
        const standing *each = index ? &sweep->standings[index - 1] : NULL;
        sweep_line line = tabulate(sweep, each);
        put_markup(page,
                   each && each == best[each->setting.on[CACHE]] ? "<tr class=\"best\">" : "<tr>");
        for (size_t cell = 0; cell < line.count; cell++)
            put_element(page, each ? "td" : "th", "%s", line.cells[cell].text);
        if (line.problem)
            put_element(page, make_phrase("td class=\"text note\" colspan=\"%d\"", FIGURES).text,
                        "%s", line.problem);
    }
    end_table(page);
}

static void put_sentence(void *page, const char *sentence)
{
    put_element(page, "p", "%s", sentence);
}

static void put_conclusions(page *page, const sweep *sweep, const json_t *head)
{
    put_element(page, "p class=\"note\"", "starmeans %s", text_of(head, "job"));
    put_markup(page, "<dl>");
    put_count(page, head, "Rows", "rows");
    put_count(page, head, "Columns", "columns");
    put_fact(page, "Processor", text_of(head, "cpu"));
    put_count(page, head, "Cores", "cores");
    put_fact(page, "Linux", text_of(head, "linux"));
    put_fact(page, "File system", text_of(head, "file_system"));
    put_fact(page, "Version", text_of(head, "version"));
    put_markup(page, "</dl>\n");
    for (enum cache_state cache = 0; cache < CACHE_STATES; cache++) {
        if (!judge(sweep, cache).best)
            continue;
        put_markup(page, "<section class=\"advice\">");
        tell_verdict(sweep, cache, put_sentence, page);
        put_markup(page, "</section>\n");
    }
    put_markup(page, "<section>");
    tell_checks(sweep, json_is_true(json_object_get(head, "online")), put_sentence, page);
    put_markup(page, "</section>\n");
}

sm_status report_sweep(page *page, const subject *subject)
{
    const sweep *sweep = NULL;
    SM_TRY(load_sweep(&sweep, subject->folder, page->error));
    put_conclusions(page, sweep, subject->head);
    for (enum cache_state cache = 0; cache < CACHE_STATES && sweep->varies[MEMORY]; cache++)
        draw_times(page, sweep, cache);
    for (enum cache_state cache = 0; cache < CACHE_STATES; cache++)
        draw_split(page, sweep, cache);
    draw_peaks(page, sweep);
    draw_speedup(page, sweep, THREADS);
    draw_speedup(page, sweep, RANKS);
    put_table(page, sweep);
    return SM_OK;
}
