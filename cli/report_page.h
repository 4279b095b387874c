/* An HTML page that needs no other file and runs no script. Users' text enters only through these
 * calls, which escape it. The first failure stays in `error`. */
#ifndef SM_CLI_REPORT_PAGE_H
#define SM_CLI_REPORT_PAGE_H

#include "cli/terminal.h"

typedef struct page {
    FILE *html;
    sm_error *error;
    unsigned charts;
} page;

void begin_page(page *page, const char *kind, const char *name);
void end_page(page *page);

/* The project's own tags, as they are. */
void put_markup(page *page, const char *markup);

/* An element that holds only text, of at most LINE_BYTES. `tag` may go on with attributes. */
__attribute__((format(printf, 3, 4))) void put_element(page *page, const char *tag,
                                                       const char *format, ...);

/* A list of facts lies between <dl> and </dl>. */
void put_fact(page *page, const char *name, const char *value);

/* A table lies between these two, and each of its lines begins with <tr>. */
void begin_table(page *page, const char *heading, const char *caption, bool wide);
void end_table(page *page);

#endif
