#include "io/permissions.h"

#include "io/result_files.h"

#include <linux/xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static void inherit_list(const char *earlier, const char *heir, const char *name)
{
    char list[XATTR_SIZE_MAX];
    ssize_t bytes = getxattr(earlier, name, list, sizeof list);
    if (bytes > 0)
        setxattr(heir, name, list, (size_t)bytes, 0);
    else
        removexattr(heir, name);
}

void sm_inherit_permissions(const char *earlier, const char *heir)
{
    struct stat status;
    if (lstat(earlier, &status) < 0)
        return;
    /* Only root can give a file away, and only a member can give it to a group. */
    bool same_group = chown(heir, status.st_uid, status.st_gid) == 0 ||
                      chown(heir, (uid_t)-1, status.st_gid) == 0;
    inherit_list(earlier, heir, XATTR_NAME_POSIX_ACL_ACCESS);
    inherit_list(earlier, heir, XATTR_NAME_POSIX_ACL_DEFAULT);
    mode_t mode = status.st_mode & ALLPERMS;
    mode_t beyond_others = S_IRWXG & ~((mode & S_IRWXO) << 3);
    chmod(heir, same_group ? mode : mode & ~beyond_others);
}

typedef struct succession {
    const char *earlier;
    const char *heir;
    sm_error *error;
} succession;

static sm_status inherit_entry(void *context, FTS *tree, FTSENT *entry)
{
    (void)tree;
    const succession *folders = context;
    char earlier[PATH_MAX];
    SM_TRY(sm_join_path(earlier, folders->earlier, sm_path_below(folders->heir, entry),
                        folders->error));
    if (access(earlier, F_OK) < 0)
        SM_TRY(sm_join_path(earlier, folders->earlier,
                            entry->fts_info == FTS_F ? SM_SUMMARY_NAME : ".", folders->error));
    if (entry->fts_info != FTS_D)
        sm_inherit_permissions(earlier, entry->fts_path);
    return SM_OK;
}

sm_status sm_inherit_permissions_below(const char *earlier, const char *heir, sm_error *error)
{
    return sm_walk_tree(heir, inherit_entry, &(succession){earlier, heir, error}, error);
}
