/* A folder and all that lies below it. Symbolic links are never followed. Listing a folder
 * allocates, so this is no part of a job. */
#ifndef SM_IO_TREE_H
#define SM_IO_TREE_H

#include "io/error.h"

#include <fts.h>
#include <limits.h>

sm_status sm_join_path(char path[PATH_MAX], const char *folder, const char *name, sm_error *error);

/* Sees each entry below the folder: a subfolder before (FTS_D) and after (FTS_DP) its own. */
typedef sm_status sm_entry_visitor(void *context, FTS *tree, FTSENT *entry);
sm_status sm_walk_tree(const char *path, sm_entry_visitor *visit, void *context, sm_error *error);

/* An entry's path from the `folder` that is being walked. */
const char *sm_path_below(const char *folder, const FTSENT *entry);

/* Whether both exist, and once links are followed, `path` is `outer` or lies below it. */
bool sm_lies_within(const char *path, const char *outer);

/* Puts the entries of a folder and of its subfolders on the disk. */
sm_status sm_sync_folders(const char *path, sm_error *error);
sm_status sm_sync_folder(const char *path, sm_error *error);

#endif
