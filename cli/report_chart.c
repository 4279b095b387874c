#include "cli/report_chart.h"

#include "cli/child.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Okabe and Ito's, which the color-blind can tell apart. */
static const char *const colors[COLORS] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                           "#d55e00", "#56b4e9", "#333333", "#b8a800"};

void instruct(chart *chart, const char *format, ...)
{
    if (!chart->script)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(chart->script, format, arguments);
    va_end(arguments);
    putc('\n', chart->script);
}

chart begin_chart(page *page, const char *x_label, const char *y_label, unsigned height)
{
    chart made = {.page = page};
    if (sm_failure(page->error) == SM_OK)
        (void)open_memory_file(&made.script, page->error);
    instruct(&made,
             "set terminal svg size 600,%u dynamic noenhanced font 'sans-serif,13' name 'chart%u' "
             "background 'white'",
             height, ++page->charts);
    for (int color = 0; color < COLORS; color++)
        instruct(&made, "set linetype %d linecolor '%s' linewidth 2 pointtype %d pointsize 0.7",
                 color + 1, colors[color], 5 + (2 + 2 * color) % 10);
    instruct(&made,
             "set linetype cycle %d\n"
             "set border 3 linecolor '#5b6673'\n"
             "set tics nomirror out scale 0.5,0 textcolor '#1f2933'\n"
             "set grid ytics linetype 1 linewidth 1 linecolor '#e8ebee'\n"
             "set format '%%.10g'\n"
             "set key above left Left reverse samplen 2 width 1\n"
             "set style fill solid noborder\n"
             "set rmargin 4\n"
             "set xlabel '%s'\n"
             "set ylabel '%s'\n"
             "series = ''",
             COLORS, x_label, y_label);
    return made;
}

void add_tick(chart *chart, char axis, double place, const char *label)
{
    instruct(chart, "set %ctics add ('%s' %.17g)", axis, label, place);
}

void count_along(chart *chart, char axis, double most)
{
    if (most <= 10)
        instruct(chart, "set %ctics 1", axis);
}

void plot(chart *chart, const point *points, size_t count, const char *format, ...)
{
    if (count == 0)
        return;
    instruct(chart, "$data%u << END", ++chart->series);
    for (const point *each = points; each < points + count; each++)
        instruct(chart, "%.10g %.10g %.10g %.10g", each->x, each->y, each->third, each->fourth);
    char style[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(style, sizeof style, format, arguments);
    va_end(arguments);
    instruct(chart, "END\nseries = series . \"$data%u %s, \"", chart->series, style);
}

/* Leaves out the XML prologue, and the titles that a browser would show as tips. */
static void copy_svg(FILE *svg, FILE *html)
{
    char *line = NULL;
    size_t capacity = 0;
    fseek(svg, 0, SEEK_SET);
    while (getline(&line, &capacity, svg) > 0) {
        const char *title = strstr(line, "<title>");
        const char *rest = title ? strstr(title, "</title>") : NULL;
        if (rest)
            fprintf(html, "%.*s%s", (int)(title - line), line, rest + strlen("</title>"));
        else if (strncmp(line, "<?xml", strlen("<?xml")) != 0)
            fputs(line, html);
    }
    free(line);
}

static sm_status draw(chart *chart, FILE *svg)
{
    sm_error *error = chart->page->error;
    instruct(chart, "eval 'plot ' . series");
    /* With -d it reads none of the user's start-up files. */
    child gnuplot = {.words = (const char *[]){"gnuplot", "-d", NULL}, chart->script, svg};
    SM_TRY(run_child(&gnuplot, error));
    if (gnuplot.start_code == -ENOENT)
        return sm_fail(error, SM_IO_FAILED,
                       "report draws with gnuplot, which is not in PATH; install it (on Debian and "
                       "Ubuntu, the package gnuplot-nox)");
    if (*gnuplot.complaint)
        return sm_fail(error, SM_IO_FAILED, "gnuplot failed: %s", gnuplot.complaint);
    copy_svg(svg, chart->page->html);
    return SM_OK;
}

void end_chart(chart *chart, const char *heading, const char *caption)
{
    page *page = chart->page;
    FILE *svg = NULL;
    if (chart->series > 0 && chart->script && open_memory_file(&svg, page->error) == SM_OK) {
        put_markup(page, "<figure>\n");
        put_element(page, "h3", "%s", heading);
        put_element(page, "p class=\"note\"", "%s", caption);
        (void)draw(chart, svg);
        put_markup(page, "</figure>\n");
        fclose(svg);
    }
    if (chart->script)
        fclose(chart->script);
}
