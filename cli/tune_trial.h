/* Runs the job under one setting, in a fresh process and with the page cache as the setting says.
 */
#ifndef SM_CLI_TUNE_TRIAL_H
#define SM_CLI_TUNE_TRIAL_H

#include "cli/tune_sweep.h"
#include "io/publish.h"

typedef struct bench {
    const char *const *words; /* the job's command line, from the command's name on */
    size_t word_count;
    bool fixed[AXES]; /* those words set it */
    void (*waiting)(void);
    sm_error *error;

    char program[PATH_MAX];
    char folder[PATH_MAX]; /* takes each run's result in turn */
    json_t *head;          /* of the rehearsal's summary */
    FILE *summary;         /* the rehearsal's, which lists the input files */
    uint64_t input_bytes;
} bench;

/* Runs the job once, untimed, to find its files and to fail early if it cannot run at all. The
 * results go into the publication's folder for unfinished work. */
sm_status rehearse(bench *bench, const sm_publication *publication, setting setting);
void close_bench(bench *bench);

/* A setting that cannot run is no failure: it leaves a problem in the trial. */
sm_status run_trial(bench *bench, trial *trial);

#endif
