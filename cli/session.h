/* The frame around every command that runs a job: the budget, the backend, scratch space, progress
 * and notes, the summary, and the publishing of a result that is whole. */
#ifndef SM_CLI_SESSION_H
#define SM_CLI_SESSION_H

#include "cli/budget.h"
#include "cli/launch.h"
#include "cli/summary.h"

enum {
    MOST_PARTS = 32,
    HELD_NOTES = 16
};

typedef struct session session;

typedef enum output_kind {
    NO_OUTPUT,
    FILE_OUTPUT,
    FOLDER_OUTPUT
} output_kind;

/* What a command does. Its result may have several parts, each a full result in a subfolder. */
typedef struct task {
    output_kind output;
    const char *const *part_names;
    size_t part_count; /* 0: the result is not divided, and is part 0 */
    bool resumable;    /* it writes checkpoints */

    /* On every rank, with the job open. It runs again, as a dry run, to size a refusal. */
    sm_status (*run)(session *session);
    /* These are optional, and run on rank 0 once the job is closed. They give a JSON object for the
     * summary, add to it, and print a few lines for people; `folder` holds the part's files. */
    json_t *(*facts)(size_t part);
    sm_status (*add_file_facts)(const char *folder, json_t *facts, sm_error *error);
    sm_status (*tell)(size_t part, const char *folder, sm_error *error);
    const char *unknown; /* optional: what a dry run cannot know even of data with a known shape */
} task;

struct session {
    const call *call;
    const task *task;
    sm_error *error;
    sm_job *job;
    bool dry_run;
    bool leader; /* rank 0, which alone prints and publishes */
    /* Where the output goes. NULL in a dry run, and on other ranks than the leader. */
    const sm_file *file;
    sm_volume *part_volumes[MOST_PARTS];

    /* The data, for the summary. */
    uint64_t rows;
    uint64_t columns;
    bool shape_unknown;
    const char *side_file; /* what is being imported, if not the input: "weights" */
    bool piped;            /* something was read that cannot be read again */
    bool wants_census;     /* a refusal is being sized before the input's shape was seen */
    bool counted;          /* that census was taken */

    /* The rest is the frame's. */
    bool talks;
    bool sizing; /* a refusal, so only progress is shown */
    const sm_backend *backend;
    budget budget;
    workspace workspace;
    sm_usage usage;
    uint64_t saves;
    double saving_seconds;
    uint64_t peak_bytes;
    sm_folder scratch;
    sm_folder results;
    sm_folder checkpoints;
    sm_folder parts[MOST_PARTS];
    summary summary;
    bool holding_notes;
    size_t held_count;
    char held[HELD_NOTES][sizeof(sm_error){0}.message];
};

sm_status run_session(const call *call, const task *task, sm_error *error);

/* Notes wait from now until `announce` has printed the run's first line. */
void hold_notes(session *session);
void announce(session *session, const char *line);

#endif
