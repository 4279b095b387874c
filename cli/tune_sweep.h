/* A sweep: settings that differ along a few axes, their runs in tune.csv, and what those come to.
 * Both tune and report work from that file. */
#ifndef SM_CLI_TUNE_SWEEP_H
#define SM_CLI_TUNE_SWEEP_H

#include "cli/options.h"
#include "cli/saved.h"
#include "io/digest.h"

enum {
    MOST_SETTINGS = 512,
    MOST_REPEATS = 100,
    REMARK_BYTES = 512
};

typedef enum axis {
    CACHE,
    MEMORY,
    BACKEND,
    DIRECT,
    READAHEAD,
    THREADS,
    RANKS,
    AXES
} axis;

enum cache_state {
    COLD,
    WARM,
    CACHE_STATES
};

typedef struct axis_spec {
    const char *name;    /* that of the job's option, where it has one */
    const char *choices; /* a value is the index of one; NULL for a number */
    bool size;
} axis_spec;

extern const axis_spec axes[AXES];

/* With 0 threads the job chooses. */
typedef struct setting {
    uint64_t on[AXES];
} setting;

/* Exact, and as an option takes it: cold, 64M, 2. */
phrase value_phrase(axis axis, uint64_t value);

typedef enum measure {
    SECONDS,
    COMPUTE,
    IO_WAIT,
    COMMUNICATION,
    READ_BYTES,
    DEVICE_BYTES,
    PEAK_BYTES,
    MEASURES
} measure;

typedef struct trial {
    setting setting;
    double measures[MEASURES];
    char digest[SM_DIGEST_BYTES];
    char problem[REMARK_BYTES]; /* why it did not run; empty if it did */
} trial;

void write_trial_header(FILE *table);
void write_trial(FILE *table, unsigned repeat, const trial *trial);

/* What the runs of one setting come to. */
typedef struct standing {
    setting setting;
    unsigned runs;
    double samples[MEASURES][MOST_REPEATS]; /* each in rising order */
    char problem[REMARK_BYTES];             /* of a run that failed */
} standing;

typedef struct sweep {
    size_t count;
    bool varies[AXES];
    char digest[SM_DIGEST_BYTES]; /* of the first run */
    bool digests_differ;
    standing standings[MOST_SETTINGS];
} sweep;

/* There is one sweep for a process, in static memory. It fails unless some setting has times. */
sm_status load_sweep(const sweep **sweep, const char *folder, sm_error *error);

static inline bool has_times(const standing *standing)
{
    return standing->runs > 0 && !*standing->problem;
}

double median(const standing *standing, measure measure);
double least(const standing *standing, measure measure);
double most(const standing *standing, measure measure);

/* The setting with the least median time among those that agree with `pattern`, or NULL. */
#define ANY UINT64_MAX
#define ANY_SETTING ((setting){{ANY, ANY, ANY, ANY, ANY, ANY, ANY}})
const standing *fastest(const sweep *sweep, setting pattern);
bool matches(const standing *standing, setting pattern);

#endif
