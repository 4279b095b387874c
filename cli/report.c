/* starmeans report */
#include "cli/report.h"

#include "cli/settings.h"
#include "engine/arithmetic.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum {
    LISTED_COLUMNS = 12
};

static const option_group report_options = {
    "Options",
    (option_spec[]){
        OUTPUT_OPTIONS("FILE", "the .html file to write"),
        {"quiet", NULL, "print nothing but errors", .flag = &settings.quiet},
        {0},
    },
};

void put_count(page *page, const json_t *head, const char *name, const char *key)
{
    put_fact(page, name, grouped(count_of(head, key)).text);
}

void put_run_facts(page *page, const json_t *head)
{
    put_fact(page, "Time", time_phrase(fmin(number_of(head, "seconds"), 1e12)).text);
    put_fact(page, "Peak memory",
             make_phrase("%s of %s", size_phrase(count_of(head, "peak_rss_bytes")).text,
                         size_phrase(count_of(head, "memory_bytes")).text)
                 .text);
    put_fact(page, "Backend", text_of(head, "io"));
    put_count(page, head, "Threads", "threads");
    if (count_of(head, "ranks") > 1)
        put_count(page, head, "Ranks", "ranks");
}

static bool holds_text(const saved_line *header, size_t column)
{
    unsigned which = 0;
    return find_choice("id|text|top_terms", header->cells[column], &which);
}

/* After the first three columns come text, or the means of a table's columns. */
static void put_cell(page *page, const saved_line *header, const saved_line *line, size_t column)
{
    const char *cell = line->cells[column];
    double mean = 0;
    if (holds_text(header, column))
        put_element(page, "td class=\"text\"", "%s", cell);
    else if (column > 2 && read_number(cell, &mean))
        put_element(page, "td", fabs(mean) >= 1e6 && fabs(mean) < 1e15 ? "%.0f" : "%.6g", mean);
    else
        put_element(page, "td", "%s", cell);
}

void put_largest(page *page, const overview *overview, const phrase *stars)
{
    const saved_line *header = &overview->header;
    size_t columns = sm_min(header->count, LISTED_COLUMNS);
    begin_table(page, overview->kept < overview->clusters ? "The largest clusters" : "The clusters",
                "Rows go by their numbers. The whole table is overview.csv.", stars || columns > 3);
    put_markup(page, "<tr>");
    for (size_t column = 0; column < columns; column++) {
        if (stars && column == 2)
            put_element(page, "th", "stars");
        put_element(page, holds_text(header, column) ? "th class=\"text\"" : "th", "%s",
                    strcmp(header->cells[column], "top_terms") ? header->cells[column]
                                                               : "top terms");
    }
    for (size_t rank = 0; rank < overview->kept; rank++) {
        const ranked_cluster *cluster = &overview->largest[rank];
        put_markup(page, "<tr>");
        put_cell(page, header, &cluster->line, 0);
        put_element(page, "td", "%s", grouped(cluster->size).text);
        if (stars)
            put_element(page, "td", "%s", stars[rank].text);
        for (size_t column = 2; column < columns; column++)
            put_cell(page, header, &cluster->line, column);
    }
    end_table(page);
}

static sm_status fill_page(page *page, const subject *subject)
{
    static const struct {
        const char *title;
        sm_status (*report)(struct page *page, const struct subject *subject);
    } kinds[] = {
        {"K-means", report_kmeans}, {"Extended star", report_star}, {"Sweep", report_sweep}};
    unsigned kind = 0;
    if (!find_choice("kmeans|star|tune", text_of(subject->head, "command"), &kind))
        return sm_fail(page->error, SM_BAD_INPUT,
                       "%s: report draws the results of kmeans, star and tune, and this is none",
                       subject->folder);
    begin_page(page, kinds[kind].title, subject->folder);
    SM_TRY(kinds[kind].report(page, subject));
    end_page(page);
    return sm_failure(page->error);
}

static sm_status write_page(const subject *subject)
{
    sm_error *error = subject->session->error;
    page page = {.html = open_stream_on(subject->session->file, "w"), .error = error};
    if (!page.html)
        return sm_fail_io(error, settings.output, "open", -errno);
    sm_status status = fill_page(&page, subject);
    sm_status closed = close_durably(page.html, settings.output, error);
    return status == SM_OK ? closed : status;
}

static sm_status run_job(session *session)
{
    /* A dry run comes only after a refusal, which then already names what is needed. */
    if (session->dry_run)
        return SM_OK;
    const char *folder = session->call->operands[0];
    json_t *head = NULL;
    SM_TRY(load_summary_head(folder, &head, session->error));
    sm_status status = write_page(&(subject){session, folder, head});
    json_decref(head);
    return status;
}

static sm_status run(const call *call, sm_error *error)
{
    SM_TRY(check_output_ending(".html", NULL, error));
    return run_session(call, &(task){FILE_OUTPUT, .run = run_job}, error);
}

const command report_command = {
    .name = "report",
    .purpose = "Draw a result of kmeans, star or tune on one web page.",
    .operands = "DIR",
    .example = "sweep -o sweep.html",
    .groups = {&report_options},
    .run = run,
};
