/* A plot that gnuplot draws into a page, as SVG. Its script holds only numbers and the project's
 * own words: nothing that a user named or wrote may be passed here, but in a caption. */
#ifndef SM_CLI_REPORT_CHART_H
#define SM_CLI_REPORT_CHART_H

#include "cli/report_page.h"

enum {
    CHART_HEIGHT = 380,
    COLORS = 8 /* line types 1 to 8 */
};

#define GUIDE_STYLE "with lines dashtype 2 linewidth 1.5 linecolor '#5b6673'"

/* A style takes as many of these columns as it needs. */
typedef struct point {
    double x;
    double y;
    double third;
    double fourth;
} point;

typedef struct chart {
    page *page;
    FILE *script; /* NULL once the page has failed, and then nothing is drawn */
    unsigned series;
} chart;

chart begin_chart(page *page, const char *x_label, const char *y_label, unsigned height);

/* A line of the script. */
__attribute__((format(printf, 2, 3))) void instruct(chart *chart, const char *format, ...);

/* Labels a place on axis 'x' or 'y', after `set xtics ()` has removed the others. */
void add_tick(chart *chart, char axis, double place, const char *label);

/* Keeps the ticks of an axis that counts up to `most` on whole numbers. */
void count_along(chart *chart, char axis, double most);

/* Adds a series. The format continues gnuplot's "plot DATA". */
__attribute__((format(printf, 4, 5))) void plot(chart *chart, const point *points, size_t count,
                                                const char *format, ...);

void end_chart(chart *chart, const char *heading, const char *caption);

#endif
