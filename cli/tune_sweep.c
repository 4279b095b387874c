#include "cli/tune_sweep.h"

#include "cli/settings.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

const axis_spec axes[AXES] = {
    [CACHE] = {.name = "cache", .choices = "cold|warm"},
    [MEMORY] = {.name = "memory", .size = true},
    [BACKEND] = {.name = "io", .choices = IO_CHOICES},
    [DIRECT] = {.name = "direct", .choices = "off|on"},
    [READAHEAD] = {.name = "readahead", .size = true},
    [THREADS] = {.name = "threads"},
    [RANKS] = {.name = "ranks"},
};

static const char *const measure_names[MEASURES] = {
    "seconds",    "compute_seconds", "io_seconds",     "communication_seconds",
    "read_bytes", "device_bytes",    "peak_rss_bytes",
};

phrase value_phrase(axis axis, uint64_t value)
{
    if (axes[axis].choices)
        return nth_choice(axes[axis].choices, (unsigned)value);
    if (!axes[axis].size)
        return value ? make_phrase("%" PRIu64, value) : make_phrase("auto");
    const char *unit = "KMGT";
    for (value /= 1024; value % 1024 == 0 && unit[1]; unit++)
        value /= 1024;
    return make_phrase("%" PRIu64 "%c", value, *unit);
}

static phrase heading_of(axis axis)
{
    return make_phrase("%s%s", axes[axis].name, axes[axis].size ? "_bytes" : "");
}

void write_trial_header(FILE *table)
{
    fputs("repeat,", table);
    for (axis axis = 0; axis < AXES; axis++)
        fprintf(table, "%s,", heading_of(axis).text);
    for (measure measure = 0; measure < MEASURES; measure++)
        fprintf(table, "%s,", measure_names[measure]);
    fputs("digest,problem\n", table);
}

void write_trial(FILE *table, unsigned repeat, const trial *trial)
{
    fprintf(table, "%u,", repeat);
    for (axis axis = 0; axis < AXES; axis++) {
        uint64_t value = trial->setting.on[axis];
        if (axes[axis].size)
            fprintf(table, "%" PRIu64 ",", value);
        else
            fprintf(table, "%s,", value_phrase(axis, value).text);
    }
    for (measure measure = 0; measure < MEASURES; measure++)
        if (*trial->problem)
            putc(',', table);
        else
            fprintf(table, "%.*f,", measure < READ_BYTES ? 6 : 0, trial->measures[measure]);
    fprintf(table, "%s,", trial->digest);
    if (*trial->problem)
        csv_fwrite(table, trial->problem, strlen(trial->problem));
    putc('\n', table);
}

static bool read_value(axis axis, const char *text, uint64_t *value)
{
    unsigned choice = 0;
    if (axes[axis].choices) {
        bool found = find_choice(axes[axis].choices, text, &choice);
        *value = choice;
        return found;
    }
    *value = 0;
    if (axis == THREADS && strcmp(text, "auto") == 0)
        return true;
    return read_count(text, value) && *value >= (axes[axis].size ? 1024 : 1) && *value < ANY;
}

bool matches(const standing *standing, setting pattern)
{
    for (axis axis = 0; axis < AXES; axis++)
        if (pattern.on[axis] != ANY && pattern.on[axis] != standing->setting.on[axis])
            return false;
    return true;
}

/* NULL if the setting is new and there is no room for it. */
static standing *standing_of(sweep *sweep, setting setting)
{
    for (size_t index = 0; index < sweep->count; index++)
        if (matches(&sweep->standings[index], setting))
            return &sweep->standings[index];
    if (sweep->count == MOST_SETTINGS)
        return NULL;
    standing *added = &sweep->standings[sweep->count++];
    added->setting = setting;
    for (axis axis = 0; axis < AXES; axis++)
        sweep->varies[axis] |= setting.on[axis] != sweep->standings->setting.on[axis];
    return added;
}

static void insert_sample(double *samples, unsigned count, double sample)
{
    for (; count > 0 && samples[count - 1] > sample; count--)
        samples[count] = samples[count - 1];
    samples[count] = sample;
}

static bool add_run(void *context, const saved_line *header, const saved_line *line)
{
    sweep *sweep = context;
    setting setting;
    for (axis axis = 0; axis < AXES; axis++)
        if (!read_value(axis, cell_under(header, line, heading_of(axis).text), &setting.on[axis]))
            return false;
    standing *standing = standing_of(sweep, setting);
    if (!standing || standing->runs == MOST_REPEATS)
        return false;
    const char *problem = cell_under(header, line, "problem");
    if (*problem) {
        snprintf(standing->problem, sizeof standing->problem, "%s", problem);
        return true;
    }
    for (measure measure = 0; measure < MEASURES; measure++) {
        double sample = 0;
        if (!read_number(cell_under(header, line, measure_names[measure]), &sample) || sample < 0 ||
            sample > 0x1p62 || (measure == SECONDS && sample < 1e-6))
            return false;
        insert_sample(standing->samples[measure], standing->runs, sample);
    }
    standing->runs++;
    const char *digest = cell_under(header, line, "digest");
    if (!*sweep->digest)
        snprintf(sweep->digest, sizeof sweep->digest, "%s", digest);
    sweep->digests_differ |= strcmp(sweep->digest, digest) != 0;
    return true;
}

sm_status load_sweep(const sweep **sweep, const char *folder, sm_error *error)
{
    static struct sweep loaded;
    *sweep = &loaded;
    SM_TRY(read_saved_table(folder, "tune.csv", add_run, &loaded, error));
    if (!fastest(&loaded, ANY_SETTING))
        return sm_fail(error, SM_BAD_INPUT, "no setting of the sweep could run; the first: %s",
                       loaded.standings->problem);
    return SM_OK;
}

double median(const standing *standing, measure measure)
{
    const double *samples = standing->samples[measure];
    return (samples[(standing->runs - 1) / 2] + samples[standing->runs / 2]) / 2;
}

double least(const standing *standing, measure measure)
{
    return standing->samples[measure][0];
}

double most(const standing *standing, measure measure)
{
    return standing->samples[measure][standing->runs - 1];
}

const standing *fastest(const sweep *sweep, setting pattern)
{
    const standing *best = NULL;
    for (const standing *each = sweep->standings; each < sweep->standings + sweep->count; each++)
        if (has_times(each) && matches(each, pattern) &&
            (!best || median(each, SECONDS) < median(best, SECONDS)))
            best = each;
    return best;
}
