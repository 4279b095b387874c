/* The life of the process: its place among the ranks, its signals, and its end. */
#ifndef SM_CLI_LAUNCH_H
#define SM_CLI_LAUNCH_H

#include "balance/mpi.h"
#include "engine/job.h"
#include "io/publish.h"

typedef struct launch {
    sm_world world;
    double started; /* by sm_seconds, once MPI is running */
} launch;

/* Makes the standard streams safe to use, and failures to write them visible. */
void prepare_process(void);

/* Only a `parallel` command joins the other processes of a launcher. */
sm_status start_launch(launch *launch, bool parallel, sm_error *error);

/* Reports a failure, once for all ranks, and gives the exit status. */
int end_launch(const launch *launch, const sm_error *error);

/* From here on SIGINT, SIGTERM and SIGHUP ask the job to stop. If it does not, or on SIGBUS, a
 * thread discards the publication and ends the process. */
sm_status watch_signals(const launch *launch, sm_error *error);
bool asked_to_stop(void);
sm_status check_signals(sm_error *error); /* fails if so */

/* That thread waits for this job while it has work to save. NULL before the job is closed. */
void watch_job(const sm_job *job);

/* The process's one publication, which these keep from that thread while they work on it. */
sm_publication *the_publication(void);
sm_status begin_publication(const char *path, unsigned flags, sm_error *error);

/* Publishes what was begun if the job's `status` is SM_OK, and otherwise discards it. */
sm_status end_publication(sm_status status);

#endif
