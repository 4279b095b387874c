/* The kinds of report. Each reads the result in `folder`, whose summary begins with `head`, and
 * fills the page. Whatever the result's size, a page has a bounded number of points and lines. */
#ifndef SM_CLI_REPORT_H
#define SM_CLI_REPORT_H

#include "cli/overview.h"
#include "cli/report_chart.h"
#include "cli/session.h"

enum {
    LISTED_CLUSTERS = 25
};

typedef struct subject {
    session *session;
    const char *folder;
    const json_t *head;
} subject;

sm_status report_kmeans(page *page, const subject *subject);
sm_status report_star(page *page, const subject *subject);
sm_status report_sweep(page *page, const subject *subject);

/* What the two kinds of clustering share. */
void put_count(page *page, const json_t *head, const char *name, const char *key);
void put_run_facts(page *page, const json_t *head);

/* A table of the largest clusters. `stars` is optional, and has a text for each of them. */
void put_largest(page *page, const overview *overview, const phrase *stars);

#endif
