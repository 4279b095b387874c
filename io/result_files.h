/* The files that starmeans leaves in a folder, known by their names. Symbolic links are never its
 * own. */
#ifndef SM_IO_RESULT_FILES_H
#define SM_IO_RESULT_FILES_H

#include "io/tree.h"

#define SM_SUMMARY_NAME "summary.json"
#define SM_LOCK_NAME "starmeans.lock"
#define SM_BUILT_NAME "result"
#define SM_REPLACED_NAME "replaced"
#define SM_TRIAL_NAME "trial"

enum {
    SM_MOST_HEAD_BYTES = 256 * 1024 /* of a summary; star has a spread for each threshold */
};

/* The files of a k-means result that decide how new rows are labelled. NULL ends the list. */
extern const char *const sm_model_names[];

/* People have a labels.npy or a summary.json of their own, so names alone prove nothing. A result's
 * summary opens with a "format" of 1, and a "command". */
bool sm_is_result(const char *folder);

typedef enum sm_contents {
    SM_NOTHING,
    SM_RESULT,   /* own files alone, with a summary that lists any subfolders */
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

/* With SM_FOREIGN, `foreign` is the path of one such entry. Fails on a subfolder of its own that
 * could not be emptied. */
sm_status sm_survey_folder(sm_result_folder folder, sm_contents *contents, char foreign[PATH_MAX]);

/* Removes its own files and emptied subfolders, but for the lock. */
sm_status sm_clear_folder(sm_result_folder folder, bool keep_checkpoints);

#endif
