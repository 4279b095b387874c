#include "io/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

sm_status sm_join_path(char path[PATH_MAX], const char *folder, const char *name, sm_error *error)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return sm_fail_io(error, folder, "create", -ENAMETOOLONG);
    return SM_OK;
}

sm_status sm_walk_tree(const char *path, sm_entry_visitor *visit, void *context, sm_error *error)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return sm_fail_io(error, path, "list", -errno);
    sm_status status = SM_OK;
    for (FTSENT *entry = NULL; status == SM_OK && (entry = fts_read(tree));) {
        if (entry->fts_errno)
            status = sm_fail_io(error, entry->fts_path, "list", -entry->fts_errno);
        else if (entry->fts_level > 0)
            status = visit(context, tree, entry);
    }
    if (status == SM_OK && errno)
        status = sm_fail_io(error, path, "list", -errno);
    fts_close(tree);
    return status;
}

const char *sm_path_below(const char *folder, const FTSENT *entry)
{
    const char *rest = entry->fts_path + strlen(folder);
    return rest + strspn(rest, "/");
}

bool sm_lies_within(const char *path, const char *outer)
{
    char real[PATH_MAX];
    char real_outer[PATH_MAX];
    if (!realpath(outer, real_outer) || !realpath(path, real))
        return false;
    size_t length = strlen(real_outer);
    return strncmp(real, real_outer, length) == 0 && (real[length] == '\0' || real[length] == '/');
}

sm_status sm_sync_folder(const char *path, sm_error *error)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int code = descriptor < 0 || fsync(descriptor) < 0 ? -errno : 0;
    if (descriptor >= 0)
        close(descriptor);
    /* Some file systems cannot sync a folder, and some folders can be written but not read. */
    if (code == 0 || code == -EINVAL || code == -EACCES)
        return SM_OK;
    return sm_fail_io(error, path, "finish writing", code);
}

static sm_status sync_entry(void *error, FTS *tree, FTSENT *entry)
{
    (void)tree;
    return entry->fts_info == FTS_DP ? sm_sync_folder(entry->fts_path, error) : SM_OK;
}

sm_status sm_sync_folders(const char *path, sm_error *error)
{
    SM_TRY(sm_walk_tree(path, sync_entry, error, error));
    return sm_sync_folder(path, error);
}
