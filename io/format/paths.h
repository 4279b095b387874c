/* What a path names, and the files that a folder holds. */
#ifndef SM_IO_FORMAT_PATHS_H
#define SM_IO_FORMAT_PATHS_H

#include "io/error.h"

enum {
    SM_PATH_BYTES = 4096,
    SM_DEEPEST_FOLDER = 16,
    SM_FOLDER_LIBRARY_BYTES = 256 * 1024 /* what the C library may allocate for a visit */
};

typedef enum sm_path_kind {
    SM_PLAIN_FILE,
    SM_FOLDER,
    SM_PIPE
} sm_path_kind;

/* The path "-" is a pipe. Returns 0 or a negative errno. */
int sm_examine_path(const char *path, sm_path_kind *kind, uint64_t *bytes);

bool sm_folder_holds(const char *folder, const char *name);

/* `within` is the end of the file's path, after the folder that is being visited. */
typedef sm_status sm_visitor(void *context, const char *within, uint64_t bytes);

/* Visits the plain files in a folder and in the folders below, in no particular order. Names that
 * begin with a dot or end in ".partial" are left out, and so are _SUCCESS and the folders of
 * results. */
sm_status sm_visit_folder(const char *folder, sm_visitor *visit, void *context, sm_error *error);

#endif
