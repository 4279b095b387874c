#include "io/format/paths.h"

#include "io/result_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

int sm_examine_path(const char *path, sm_path_kind *kind, uint64_t *bytes)
{
    *kind = SM_PIPE;
    *bytes = 0;
    if (strcmp(path, "-") == 0)
        return 0;
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode))
        *kind = SM_FOLDER;
    if (S_ISREG(status.st_mode)) {
        *kind = SM_PLAIN_FILE;
        *bytes = (uint64_t)status.st_size;
    }
    return 0;
}

typedef struct tour {
    sm_visitor *visit;
    void *context;
    sm_error *error;
    unsigned depth; /* the folders that are open */
    DIR *folders[SM_DEEPEST_FOLDER];
    size_t lengths[SM_DEEPEST_FOLDER]; /* of their paths */
    char path[SM_PATH_BYTES];
} tour;

static sm_status descend(tour *tour)
{
    if (tour->depth == SM_DEEPEST_FOLDER)
        return sm_fail(tour->error, SM_BAD_INPUT,
                       "%s: folders are nested more than %d deep; is there a loop of links?",
                       tour->path, SM_DEEPEST_FOLDER);
    DIR *folder = opendir(tour->path);
    if (!folder)
        return sm_fail_io(tour->error, tour->path, "list", -errno);
    tour->folders[tour->depth] = folder;
    tour->lengths[tour->depth++] = strlen(tour->path);
    return SM_OK;
}

/* The run's own result may be in the making inside the folder. Spark and Hadoop mark a
 * whole set of shards with an empty file. */
static bool is_left_out(const char *name)
{
    const char *dot = strrchr(name, '.');
    return name[0] == '.' || (dot && strcmp(dot, ".partial") == 0) || strcmp(name, "_SUCCESS") == 0;
}

static sm_status step(tour *tour)
{
    size_t length = tour->lengths[tour->depth - 1];
    tour->path[length] = '\0';
    errno = 0;
    const struct dirent *entry = readdir(tour->folders[tour->depth - 1]);
    if (!entry && errno)
        return sm_fail_io(tour->error, tour->path, "list", -errno);
    if (!entry)
        closedir(tour->folders[--tour->depth]);
    if (!entry || is_left_out(entry->d_name))
        return SM_OK;

    size_t space = sizeof tour->path - length;
    if ((size_t)snprintf(tour->path + length, space, "/%s", entry->d_name) >= space)
        return sm_fail_io(tour->error, tour->path, "open", -ENAMETOOLONG);
    sm_path_kind kind = SM_PLAIN_FILE;
    uint64_t bytes = 0;
    int code = sm_examine_path(tour->path, &kind, &bytes);
    if (code < 0)
        return sm_fail_io(tour->error, tour->path, "open", code);
    if (kind == SM_PLAIN_FILE)
        return tour->visit(tour->context, tour->path + tour->lengths[0] + 1, bytes);
    return kind == SM_FOLDER && !sm_is_result(tour->path) ? descend(tour) : SM_OK;
}

sm_status sm_visit_folder(const char *folder, sm_visitor *visit, void *context, sm_error *error)
{
    tour tour = {.visit = visit, .context = context, .error = error};
    snprintf(tour.path, sizeof tour.path, "%s", folder);
    sm_status status = descend(&tour);
    while (status == SM_OK && tour.depth > 0)
        status = step(&tour);
    while (tour.depth > 0)
        closedir(tour.folders[--tour.depth]);
    return status;
}

bool sm_folder_holds(const char *folder, const char *name)
{
    char path[SM_PATH_BYTES];
    sm_path_kind kind = SM_PLAIN_FILE;
    uint64_t bytes = 0;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return sm_examine_path(path, &kind, &bytes) == 0;
}
