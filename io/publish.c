#include "io/publish.h"

#include "io/permissions.h"
#include "io/result_files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static sm_status refuse(const sm_publication *publication, const char *cause)
{
    return sm_fail(publication->error, SM_IO_FAILED, "%s: %s", publication->shown, cause);
}

/* For a system call that has just failed. */
static sm_status cannot(const sm_publication *publication, const char *action)
{
    return sm_fail_io(publication->error, publication->shown, action, -errno);
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static const char *parent_of(const char *path, char copy[PATH_MAX])
{
    return dirname(strcpy(copy, path));
}

static sm_status find_target(sm_publication *publication)
{
    char path[PATH_MAX];
    size_t length = (size_t)snprintf(path, sizeof path, "%s", publication->shown);
    if (length == 0)
        return sm_fail(publication->error, SM_WRONG_CALL, "the output's name is empty");
    if (length >= sizeof path)
        return sm_fail_io(publication->error, "the output", "create", -ENAMETOOLONG);
    if (publication->flags & SM_PUBLISH_FILE && path[length - 1] == '/')
        return refuse(publication, "names a folder, but this result is a file");
    while (length > 1 && path[length - 1] == '/')
        path[--length] = '\0';
    if (realpath(path, publication->target))
        return SM_OK;
    if (errno != ENOENT)
        return cannot(publication, "create");
    struct stat link;
    if (lstat(path, &link) == 0)
        return refuse(publication, "is a link that leads to no file or folder; name another path");
    strcpy(publication->target, path);
    return SM_OK;
}

static sm_status name_paths(sm_publication *publication)
{
    SM_TRY(find_target(publication));
    if (snprintf(publication->partial, PATH_MAX, "%s.partial", publication->target) >= PATH_MAX)
        return sm_fail_io(publication->error, publication->shown, "create", -ENAMETOOLONG);
    const char *slash = strrchr(publication->target, '/');
    if (publication->flags & SM_PUBLISH_FILE)
        publication->file_name = slash ? slash + 1 : publication->target;
    return sm_join_path(publication->folder, publication->partial, SM_BUILT_NAME,
                        publication->error);
}

static bool is_mount_point(const char *path)
{
    struct statx status;
    return statx(AT_FDCWD, path, 0, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/* --force alone would also drop a checkpoint. */
static sm_status check_force(const sm_publication *publication, const char *obstacle)
{
    if (publication->flags & SM_PUBLISH_FORCE)
        return SM_OK;
    return sm_fail(
        publication->error, SM_IO_FAILED, "%s: %s; %s", publication->shown, obstacle,
        sm_publication_has_checkpoint(publication)
            ? "to continue the unfinished run that is to replace it, give both --resume and --force"
            : "add --force to replace it");
}

static sm_status check_file(const sm_publication *publication, const struct stat *status)
{
    if (!S_ISREG(status->st_mode) || is_mount_point(publication->target))
        return refuse(publication, "is not a file that can be replaced; name another path");
    return status->st_size > 0 ? check_force(publication, "already exists") : SM_OK;
}

static sm_status check_folder(const sm_publication *publication, const struct stat *status)
{
    struct stat current;
    if (!S_ISDIR(status->st_mode))
        return refuse(publication, "exists and is not a folder; name another path");
    if (is_mount_point(publication->target))
        return refuse(publication, "is a mount point, which cannot be replaced; name a new folder "
                                   "inside it");
    if (stat(".", &current) == 0 && same_file(status, &current))
        return refuse(publication, "is the current folder; name a new folder inside it");
    sm_contents contents = SM_NOTHING;
    char foreign[PATH_MAX];
    sm_result_folder folder = {.path = publication->target, .error = publication->error};
    SM_TRY(sm_survey_folder(folder, &contents, foreign));
    if (contents == SM_FOREIGN)
        return sm_fail(publication->error, SM_IO_FAILED,
                       "%s: holds %s, which is no part of a starmeans result; name another folder",
                       publication->shown, foreign + strlen(folder.path) + 1);
    if (contents == SM_REMNANTS)
        return refuse(publication, "is not empty, and is no starmeans result; name another folder");
    return contents == SM_RESULT ? check_force(publication, "already holds a result") : SM_OK;
}

/* The mode stays 0 if the target is absent. */
static sm_status check_target(const sm_publication *publication, mode_t *mode)
{
    struct stat status;
    *mode = 0;
    if (lstat(publication->target, &status) < 0)
        return errno == ENOENT ? SM_OK : cannot(publication, "create");
    *mode = status.st_mode;
    SM_TRY(publication->file_name ? check_file(publication, &status)
                                  : check_folder(publication, &status));
    return access(publication->target, W_OK) < 0 ? cannot(publication, "write") : SM_OK;
}

static sm_result_folder partial_folder(const sm_publication *publication)
{
    return (sm_result_folder){publication->partial, true, publication->file_name,
                              publication->error};
}

static sm_status check_partial(const sm_publication *publication)
{
    sm_contents contents = SM_NOTHING;
    char foreign[PATH_MAX];
    SM_TRY(sm_survey_folder(partial_folder(publication), &contents, foreign));
    if (contents != SM_FOREIGN)
        return SM_OK;
    return sm_fail(publication->error, SM_IO_FAILED,
                   "%s: starmeans did not write this, and needs the folder; move it away", foreign);
}

sm_status sm_publication_check(sm_publication *publication, const char *path, unsigned flags,
                               sm_error *error)
{
    *publication = (sm_publication){.shown = path, .flags = flags, .error = error};
    SM_TRY(name_paths(publication));
    mode_t mode = 0;
    SM_TRY(check_target(publication, &mode));
    char parent[PATH_MAX];
    if (access(parent_of(publication->target, parent), W_OK | X_OK) < 0)
        return cannot(publication, "create");
    struct stat status;
    if (lstat(publication->partial, &status) == 0 && !S_ISDIR(status.st_mode))
        return sm_fail(error, SM_IO_FAILED, "%s: is not a folder, and is in the way; move it away",
                       publication->partial);
    return SM_OK;
}

/* A lock on a file, unlike one on a folder, also holds among the hosts of an NFS share. It counts
 * only if the file still has its name, since the run before may just have removed it. */
static sm_status try_lock(sm_publication *publication, const char *path)
{
    if (mkdir(publication->partial, 0700) < 0 && errno != EEXIST)
        return cannot(publication, "create");
    int lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (lock < 0)
        return errno == ENOENT ? SM_OK : sm_fail_io(publication->error, path, "create", -errno);
    /* Any other failure means a file system without locks, as Lustre can be. */
    bool taken = flock(lock, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    struct stat held;
    struct stat named;
    publication->locked =
        !taken && fstat(lock, &held) == 0 && lstat(path, &named) == 0 && same_file(&held, &named);
    if (publication->locked)
        publication->lock = lock;
    else
        close(lock);
    return taken ? refuse(publication, "another run is writing it; wait, or name another path")
                 : SM_OK;
}

static void unlock(sm_publication *publication)
{
    char path[PATH_MAX];
    if (sm_join_path(path, publication->partial, SM_LOCK_NAME, publication->error) == SM_OK)
        unlink(path);
    close(publication->lock);
    publication->locked = false;
    rmdir(publication->partial);
}

/* Where folders cannot be exchanged, a run may have been killed between its two renames. */
static sm_status restore_replaced(const sm_publication *publication)
{
    char replaced[PATH_MAX];
    SM_TRY(sm_join_path(replaced, publication->partial, SM_REPLACED_NAME, publication->error));
    if (access(publication->folder, F_OK) < 0 || access(replaced, F_OK) < 0)
        return SM_OK;
    if (access(publication->target, F_OK) < 0 && rename(replaced, publication->target) < 0)
        return cannot(publication, "restore");
    return SM_OK;
}

bool sm_publication_has_checkpoint(const sm_publication *publication)
{
    char path[PATH_MAX];
    sm_error ignored = {.status = SM_OK};
    return publication->partial[0] &&
           sm_join_path(path, publication->partial, SM_CHECKPOINT_NAME, &ignored) == SM_OK &&
           access(path, F_OK) == 0;
}

static sm_status prepare(const sm_publication *publication)
{
    SM_TRY(check_partial(publication));
    SM_TRY(restore_replaced(publication));
    mode_t mode = 0;
    SM_TRY(check_target(publication, &mode));
    if (!(publication->flags & (SM_PUBLISH_RESUME | SM_PUBLISH_FORCE)) &&
        sm_publication_has_checkpoint(publication))
        return refuse(publication, "an unfinished run left a checkpoint; repeat that run with "
                                   "--resume to continue it, or add --force to drop it");
    SM_TRY(sm_clear_folder(partial_folder(publication), publication->flags & SM_PUBLISH_RESUME));
    if (mkdir(publication->folder, 0777) < 0)
        return cannot(publication, "create");
    if (S_ISDIR(mode)) /* a folder may pass its group and access list on to new files */
        sm_inherit_permissions(publication->target, publication->folder);
    return SM_OK;
}

sm_status sm_publication_begin(sm_publication *publication, const char *path, unsigned flags,
                               sm_error *error)
{
    SM_TRY(sm_publication_check(publication, path, flags, error));
    char lock_path[PATH_MAX];
    SM_TRY(sm_join_path(lock_path, publication->partial, SM_LOCK_NAME, error));
    while (!publication->locked)
        SM_TRY(try_lock(publication, lock_path));
    sm_status status = prepare(publication);
    if (status != SM_OK)
        unlock(publication);
    return status;
}

sm_status sm_publication_subfolder(sm_publication *publication, const char *name,
                                   char path[PATH_MAX])
{
    SM_TRY(sm_join_path(path, publication->folder, name, publication->error));
    return mkdir(path, 0777) < 0 ? sm_fail_io(publication->error, path, "create", -errno) : SM_OK;
}

static sm_status replace_folder(const sm_publication *publication)
{
    const char *built = publication->folder;
    SM_TRY(sm_inherit_permissions_below(publication->target, built, publication->error));
    if (renameat2(AT_FDCWD, built, AT_FDCWD, publication->target, RENAME_EXCHANGE) == 0)
        return SM_OK;
    char replaced[PATH_MAX];
    SM_TRY(sm_join_path(replaced, publication->partial, SM_REPLACED_NAME, publication->error));
    if (rename(publication->target, replaced) < 0)
        return cannot(publication, "replace");
    if (rename(built, publication->target) == 0)
        return SM_OK;
    sm_status status = cannot(publication, "replace");
    (void)restore_replaced(publication);
    return status;
}

static sm_status move_into_place(const sm_publication *publication, const char *built)
{
    mode_t mode = 0;
    SM_TRY(check_target(publication, &mode));
    sm_inherit_permissions(publication->target, built);
    if (S_ISDIR(mode))
        return replace_folder(publication);
    return rename(built, publication->target) < 0 ? cannot(publication, "create") : SM_OK;
}

/* What cannot be removed does no harm, and the next run names it. */
static void clean_up(sm_publication *publication, bool keep_checkpoints)
{
    sm_result_folder folder = partial_folder(publication);
    folder.error = &(sm_error){.status = SM_OK};
    (void)sm_clear_folder(folder, keep_checkpoints);
    unlock(publication);
}

sm_status sm_publish(sm_publication *publication)
{
    sm_error *error = publication->error;
    char path[PATH_MAX];
    if (publication->file_name) {
        SM_TRY(sm_join_path(path, publication->folder, publication->file_name, error));
    } else {
        SM_TRY(sm_sync_folders(publication->folder, error));
        strcpy(path, publication->folder);
    }
    sm_status status = move_into_place(publication, path);
    if (status != SM_OK) {
        size_t length = strlen(error->message);
        snprintf(error->message + length, sizeof error->message - length,
                 " (the new result is in %.400s until the next run)", path);
        unlock(publication);
        return status;
    }
    /* The new name must be on the disk before the old result is removed. */
    status = sm_sync_folder(parent_of(publication->target, path), error);
    clean_up(publication, false);
    return status;
}

void sm_publication_discard(sm_publication *publication)
{
    if (publication->locked)
        clean_up(publication, true);
}
