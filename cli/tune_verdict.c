#include "cli/tune_verdict.h"

#include "cli/settings.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

static const double near_enough = 1.05;
static const double least_cold_share = 0.9;
static const double most_warm_share = 0.1;

/* The part of the bytes read that came from the device. Prefetch can take it past 1. */
static double device_share(const standing *standing)
{
    return median(standing, DEVICE_BYTES) / fmax(median(standing, READ_BYTES), 1);
}

static void add_figures(sweep_line *line, const standing *standing)
{
    double seconds = median(standing, SECONDS);
    double range = most(standing, SECONDS) - least(standing, SECONDS);
    const phrase figures[FIGURES] = {
        make_phrase("%.3f", seconds),
        standing->runs > 1 ? make_phrase("%.0f%%", 100 * range / seconds) : make_phrase("-"),
        grouped((uint64_t)(median(standing, READ_BYTES) / 1e6 / seconds)),
        make_phrase("%.0f%%", 100 * device_share(standing)),
        size_phrase((uint64_t)most(standing, PEAK_BYTES)),
        make_phrase("%.3f", median(standing, COMPUTE)),
        make_phrase("%.3f", median(standing, IO_WAIT)),
        make_phrase("%.3f", median(standing, COMMUNICATION)),
    };
    memcpy(line->cells + line->count, figures, sizeof figures);
    line->count += FIGURES;
}

sweep_line tabulate(const sweep *sweep, const standing *standing)
{
    static const char *const headings[FIGURES] = {"seconds",  "spread",  "MB/s",     "device",
                                                  "peak RSS", "compute", "I/O wait", "comm."};
    sweep_line line = {0};
    for (axis axis = 0; axis < AXES; axis++)
        if (axis <= BACKEND || sweep->varies[axis])
            line.cells[line.count++] = standing ? value_phrase(axis, standing->setting.on[axis])
                                                : make_phrase("%s", axes[axis].name);
    if (!standing)
        for (size_t index = 0; index < FIGURES; index++)
            line.cells[line.count++] = make_phrase("%s", headings[index]);
    else if (has_times(standing))
        add_figures(&line, standing);
    else
        line.problem = standing->problem;
    return line;
}

__attribute__((format(printf, 2, 3))) static void append(sentence *to, const char *format, ...)
{
    size_t length = strlen(to->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to->text + length, sizeof to->text - length, format, arguments);
    va_end(arguments);
}

sentence options_of(const sweep *sweep, const standing *standing)
{
    const uint64_t *on = standing->setting.on;
    sentence options = {""};
    append(&options, "--memory %s --io %s%s", value_phrase(MEMORY, on[MEMORY]).text,
           value_phrase(BACKEND, on[BACKEND]).text, on[DIRECT] ? " --direct" : "");
    if (sweep->varies[READAHEAD] || on[READAHEAD] != DEFAULT_READAHEAD)
        append(&options, " --readahead %s", value_phrase(READAHEAD, on[READAHEAD]).text);
    if (on[THREADS])
        append(&options, " --threads %s", value_phrase(THREADS, on[THREADS]).text);
    if (on[RANKS] > 1)
        append(&options, " under mpirun -n %s", value_phrase(RANKS, on[RANKS]).text);
    return options;
}

static bool is_more_frugal(const standing *one, const standing *other)
{
    uint64_t budget = one->setting.on[MEMORY];
    return budget != other->setting.on[MEMORY] ? budget < other->setting.on[MEMORY]
                                               : median(one, SECONDS) < median(other, SECONDS);
}

verdict judge(const sweep *sweep, enum cache_state cache)
{
    setting pattern = ANY_SETTING;
    pattern.on[CACHE] = cache;
    const standing *best = fastest(sweep, pattern);
    verdict found = {.best = best, .frugal = best};
    for (const standing *each = sweep->standings; each < sweep->standings + sweep->count; each++) {
        if (!best || each == best || !has_times(each) || !matches(each, pattern))
            continue;
        if (median(each, SECONDS) <= near_enough * median(best, SECONDS) &&
            is_more_frugal(each, found.frugal))
            found.frugal = each;
        /* The noise is what the runs themselves show: two settings tie if their times overlap. */
        if (least(each, SECONDS) > most(best, SECONDS))
            continue;
        if (found.ties++ == 0 || median(each, SECONDS) < median(found.rival, SECONDS))
            found.rival = each;
    }
    return found;
}

static void tell_cache(const sweep *sweep, enum cache_state cache, listener *listen, void *context)
{
    size_t misses = 0;
    for (const standing *each = sweep->standings; each < sweep->standings + sweep->count; each++)
        if (has_times(each) && each->setting.on[CACHE] == cache)
            misses += cache == COLD
                          ? device_share(each) < least_cold_share
                          : device_share(each) > most_warm_share && !each->setting.on[DIRECT];
    if (misses == 0)
        return;
    sentence said = {""};
    append(&said,
           cache == COLD ? "Not fully cold: under 90%% of the bytes came from the device for %s."
                         : "Not fully warm: over 10%% of the bytes came from the device for %s.",
           counted(misses, cache == COLD ? "cold setting" : "warm setting").text);
    listen(context, said.text);
}

void tell_checks(const sweep *sweep, bool online, listener *listen, void *context)
{
    if (!sweep->digests_differ)
        listen(context, "Every run gave the same result.");
    else if (online)
        listen(context, "The results differ, as those of online k-means may.");
    else
        listen(context, "The results differ, which they must not: see the digests in tune.csv.");
    for (enum cache_state cache = 0; cache < CACHE_STATES; cache++)
        tell_cache(sweep, cache, listen, context);
}

static void tell_setting(const sweep *sweep, const char *lead, const standing *standing,
                         listener *listen, void *context)
{
    sentence said = {""};
    append(&said, "%s %s (%.3f s)", lead, options_of(sweep, standing).text,
           median(standing, SECONDS));
    listen(context, said.text);
}

void tell_verdict(const sweep *sweep, enum cache_state cache, listener *listen, void *context)
{
    verdict found = judge(sweep, cache);
    if (!found.best)
        return;
    tell_setting(sweep, cache == COLD ? "With a cold cache, use" : "With a warm cache, use",
                 found.best, listen, context);
    if (found.ties > 0)
        tell_setting(
            sweep,
            found.ties == 1
                ? "A tie, inside the noise, with"
                : make_phrase("A tie with %zu settings, the closest being", found.ties).text,
            found.rival, listen, context);
    else if (found.best->runs == 1)
        listen(context, "One run shows no noise, so ties are unknown; raise --repeats.");
    tell_setting(sweep, "The smallest budget within 5% of the best:", found.frugal, listen,
                 context);
}
