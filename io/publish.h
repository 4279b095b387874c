/* A result is whole or absent. It is built inside PATH.partial/, under a lock, and published by
 * renaming, so an earlier result survives a run that fails or is killed. Nothing is ever removed
 * but files with the names that starmeans gives them (io/result_files.c lists those).
 *
 *     PATH.partial/starmeans.lock
 *     PATH.partial/checkpoint      outlives a failed run; never published
 *     PATH.partial/trial*          the result of a sweep's current run; never published
 *     PATH.partial/result/         becomes PATH, or holds the one file that does
 *
 * The caller owns the structure. Only one rank publishes. */
#ifndef SM_IO_PUBLISH_H
#define SM_IO_PUBLISH_H

#include "io/error.h"

#include <limits.h>

enum {
    SM_PUBLISH_FILE = 1,  /* the result is one file, not a folder */
    SM_PUBLISH_FORCE = 2, /* it may replace an earlier result, and drop a checkpoint */
    SM_PUBLISH_RESUME = 4 /* the checkpoint of an earlier run is kept */
};

typedef struct sm_publication {
    char folder[PATH_MAX];  /* write the result here (sm_folder_open) */
    const char *file_name;  /* with SM_PUBLISH_FILE: the file to create in `folder` */
    char partial[PATH_MAX]; /* for scratch files and checkpoints */

    char target[PATH_MAX]; /* the path, with symbolic links followed */
    const char *shown;     /* the path as given */
    unsigned flags;
    bool locked;
    int lock;
    sm_error *error;
} sm_publication;

/* Refuses a path that cannot take the result, and touches nothing: for dry runs. */
sm_status sm_publication_check(sm_publication *publication, const char *path, unsigned flags,
                               sm_error *error);

/* Checks likewise, takes the lock, and makes an empty `folder`. */
sm_status sm_publication_begin(sm_publication *publication, const char *path, unsigned flags,
                               sm_error *error);

bool sm_publication_has_checkpoint(const sm_publication *publication);

/* Makes a folder inside `folder`, named by a threshold, and gives its path. */
sm_status sm_publication_subfolder(sm_publication *publication, const char *name,
                                   char path[PATH_MAX]);

/* Publishes, once all files are closed, and removes PATH.partial. If the path can no longer take
 * the result, the result stays where it was built, and the message says so. */
sm_status sm_publish(sm_publication *publication);

/* Removes what was built. Does nothing to a zeroed structure, or after a failed begin or
 * sm_publish, so it can end every run. */
void sm_publication_discard(sm_publication *publication);

#endif
