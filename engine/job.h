/* A job from the inside: its files, its ranks, and the accounts of its passes. */
#ifndef SM_ENGINE_JOB_H
#define SM_ENGINE_JOB_H

#include "engine/starmeans.h"
#include "io/window.h"

enum {
    SM_JOB_FILES = 48
};

/* The times and flags by which engine/checkpoint.c spaces its saves. */
typedef struct sm_saving {
    double opened; /* the job */
    double ended;  /* the latest save */
    double seconds;
    uint64_t count; /* of all saves */
    double all_seconds;
    _Atomic bool behind; /* there is work to save at the next chance, so a cancellation waits */
    bool cancelled;
} sm_saving;

struct sm_job {
    sm_settings settings;
    sm_io_settings io;
    sm_error *error;
    const struct sm_kernel *kernel;
    sm_usage usage;
    int rank;
    int ranks;

    unsigned char *workspace;
    size_t capacity;
    size_t used;
    size_t floor_used; /* what `used` would be in the smallest workspace */
    size_t kept;       /* by sm_keep */
    /* What inputs and their lists may fill. It is less than the capacity only in a dry run that
     * plans for more memory than the process may use. */
    size_t touchable;
    struct sm_phase *phase; /* the innermost one that is running */

    sm_pass pass;
    double pass_start;
    _Atomic uint64_t pass_rows;
    uint64_t pass_total;
    sm_saving saving;

    sm_file files[SM_JOB_FILES];
    sm_volume *file_volumes[SM_JOB_FILES]; /* NULL where the slot is free */
};

/* Files stay open until sm_close_file or the job's end. `name` must last as long. */
sm_status sm_scratch_file(sm_job *job, const sm_file **file);
sm_status sm_result_file(sm_job *job, const char *name, const sm_file **file);
sm_status sm_volume_file(sm_job *job, sm_volume *volume, const char *name, const sm_file **file);
/* Opens a file for reading, or gives NULL if there is none. */
sm_status sm_existing_file(sm_job *job, sm_volume *volume, const char *name, const sm_file **file);
sm_status sm_close_file(sm_job *job, const sm_file *file);

__attribute__((format(printf, 2, 3))) void sm_note(const sm_job *job, const char *format, ...);

/* A pass is a stretch of work that the user sees and the summary lists. It may span phases.
 * `total` counts the rows, or other units, that this rank expects to handle. All ranks end a pass
 * together. */
void sm_pass_begin(sm_job *job, const char *name, unsigned number, uint64_t total);
void sm_pass_end(sm_job *job);

/* Counts `rows` as done, from any thread. Fails once the job is cancelled or has failed. */
sm_status sm_progress(sm_job *job, unsigned thread, uint64_t rows);
sm_status sm_cancel(sm_job *job);

/* The group's operations, timed and counted for the current pass. */
void sm_reduce(sm_job *job, int64_t *values, size_t count, sm_reduction reduction);
uint64_t sm_agree(sm_job *job, uint64_t value, sm_reduction reduction); /* below 2^63 */
void sm_reduce_magnitudes(sm_job *job, double *values, size_t count, sm_reduction min_or_max);
void sm_broadcast(sm_job *job, void *data, size_t bytes, int root);
size_t sm_exchange(sm_job *job, const void *out, size_t out_bytes, int to, void *in,
                   size_t in_capacity, int from);

#endif
