#include "cli/progress.h"

#include "cli/terminal.h"
#include "io/window.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    BAR_CELLS = 20,
    USUAL_WIDTH = 80,
    TEXT_BYTES = 256
};

static const double first_bar_seconds = 0.3;
static const double bar_seconds = 0.1;
static const double line_seconds = 60;

static struct {
    bool terminal;
    atomic_bool drawn;
    double due;
    const char *repeated;
    unsigned most_repeats;

    const char *pass; /* the current one */
    unsigned number;
    double pass_started;
    double pass_before; /* the seconds of the one before it, if that had the same name */
    double heard;       /* when the last report came */
} progress;

void expect_passes(const char *pass, unsigned most)
{
    progress.repeated = pass;
    progress.most_repeats = most;
}

static void follow_pass(const char *pass, unsigned number, double now)
{
    if (!progress.pass) {
        progress.terminal = isatty(STDERR_FILENO);
        progress.due = now + (progress.terminal ? first_bar_seconds : line_seconds);
        progress.heard = now;
    }
    bool same_name = progress.pass && strcmp(progress.pass, pass) == 0;
    if (!same_name || progress.number != number) {
        progress.pass_before = same_name ? progress.heard - progress.pass_started : 0;
        progress.pass_started = progress.heard;
    }
    progress.pass = pass;
    progress.number = number;
    progress.heard = now;
}

static void describe_estimate(char text[TEXT_BYTES], double fraction)
{
    double spent = progress.heard - progress.pass_started;
    if (fraction == 0 || (spent < first_bar_seconds && progress.pass_before == 0)) {
        snprintf(text, TEXT_BYTES, "%s so far", time_phrase(spent).text);
        return;
    }
    double whole = progress.pass_before > spent ? progress.pass_before : spent / fraction;
    double left = whole * (1 - fraction);
    if (progress.repeated && strcmp(progress.repeated, progress.pass) == 0 &&
        progress.number < progress.most_repeats)
        snprintf(text, TEXT_BYTES, "up to %s left",
                 time_phrase(left + whole * (progress.most_repeats - progress.number)).text);
    else
        snprintf(text, TEXT_BYTES, "about %s left in this step", time_phrase(left).text);
}

static void draw_bar(const char *name, double fraction, const char *estimate)
{
    char bar[BAR_CELLS + 1] = "";
    memset(bar, '-', BAR_CELLS);
    memset(bar, '#', (size_t)(fraction * BAR_CELLS));
    char line[3 * TEXT_BYTES];
    snprintf(line, sizeof line, "%s [%s] %3.0f%%, %s", name, bar, 100 * fraction, estimate);
    /* A line that wraps cannot be drawn over. */
    struct winsize screen = {0};
    (void)ioctl(STDERR_FILENO, TIOCGWINSZ, &screen);
    fprintf(stderr, "\r%.*s\033[K", (screen.ws_col ? screen.ws_col : USUAL_WIDTH) - 1, line);
    progress.drawn = true;
}

void show_progress(const char *pass, unsigned number, uint64_t done, uint64_t total)
{
    if (!pass)
        return;
    double now = sm_seconds();
    follow_pass(pass, number, now);
    if (now < progress.due)
        return;
    progress.due = now + (progress.terminal ? bar_seconds : line_seconds);

    double fraction = total ? (double)(done < total ? done : total) / (double)total : 0;
    char name[TEXT_BYTES];
    char estimate[TEXT_BYTES];
    snprintf(name, sizeof name, number ? "%s %u" : "%s", pass, number);
    describe_estimate(estimate, fraction);
    if (progress.terminal)
        draw_bar(name, fraction, estimate);
    else if (total)
        say(stderr, "%s: %.0f%%, %s", name, 100 * fraction, estimate);
    else
        say(stderr, "%s: %s", name, estimate);
}

void clear_progress(void)
{
    if (atomic_exchange(&progress.drawn, false))
        fputs("\r\033[K", stderr);
}
