/* The files that starmeans leaves in a folder, known by their names. Symbolic links are never
 * followed, and never count as its own. Listing a folder allocates, so this is no part of a job. */
#ifndef SM_IO_RESULT_FILES_H
#define SM_IO_RESULT_FILES_H

#include "io/error.h"

#include <limits.h>

#define SM_LOCK_NAME "starmeans.lock"
#define SM_BUILT_NAME "result"
#define SM_REPLACED_NAME "replaced"
#define SM_TRIAL_NAME "trial"

typedef enum sm_contents {
    SM_NOTHING,
    SM_RESULT,   /* own files alone, with a summary that starmeans wrote */
    SM_REMNANTS, /* own names alone */
    SM_FOREIGN
} sm_contents;

/* A folder, and what counts as starmeans' own in it. */
typedef struct sm_result_folder {
    const char *path;
    bool partial;          /* the lock, checkpoints and unfinished results too */
    const char *file_name; /* one more name, or NULL */
    sm_error *error;
} sm_result_folder;

/* With SM_FOREIGN, `foreign` is the path of one such entry. */
sm_status sm_survey_folder(sm_result_folder folder, sm_contents *contents, char foreign[PATH_MAX]);

/* Removes its own files and emptied subfolders, but for the lock. */
sm_status sm_clear_folder(sm_result_folder folder, bool keep_checkpoints);

/* Puts the entries of a folder and of its subfolders on the disk. */
sm_status sm_sync_folders(const char *path, sm_error *error);
sm_status sm_sync_folder(const char *path, sm_error *error);

sm_status sm_join_path(char path[PATH_MAX], const char *folder, const char *name, sm_error *error);

#endif
