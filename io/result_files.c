#include "io/result_files.h"

#include "io/descriptor.h"
#include "io/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#define SUMMARY_NAME "summary.json"

/* Every file that any command writes into a result. */
static const char *const result_names[] = {
    "centers.npy",    "clusters.csv",   "distances.npy", "labels.csv",   "labels.npy",
    "overview.csv",   "scaling.npy",    SUMMARY_NAME,    "tune.csv",     "vocabulary.txt",
    "stop_words.txt", "tokenizer.json", "idf.npy",       "import.model",
};

sm_status sm_join_path(char path[PATH_MAX], const char *folder, const char *name, sm_error *error)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return sm_fail_io(error, folder, "create", -ENAMETOOLONG);
    return SM_OK;
}

static bool begins_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_threshold(const char *name)
{
    char *end = NULL;
    (void)strtod(name, &end);
    return *end == '\0';
}

/* A sweep's runs publish inside the sweep's own partial folder. */
static bool is_partial_folder(const FTSENT *entry)
{
    return entry->fts_level == 0 || !strcmp(entry->fts_name, SM_TRIAL_NAME ".partial");
}

static bool is_own(const sm_result_folder *folder, const FTSENT *entry)
{
    const char *name = entry->fts_name;
    bool in_partial = folder->partial && is_partial_folder(entry->fts_parent);
    if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
        return is_threshold(name) ||
               (in_partial && (!strcmp(name, SM_BUILT_NAME) || !strcmp(name, SM_REPLACED_NAME) ||
                               !strcmp(name, SM_TRIAL_NAME) || is_partial_folder(entry)));
    if (entry->fts_info != FTS_F)
        return false;
    for (size_t index = 0; index < sizeof result_names / sizeof *result_names; index++)
        if (!strcmp(name, result_names[index]))
            return true;
    return (folder->file_name && !strcmp(name, folder->file_name)) ||
           (folder->partial && begins_with(name, SM_SCRATCH_PREFIX)) ||
           (in_partial && (!strcmp(name, SM_LOCK_NAME) || !strcmp(name, SM_CHECKPOINT_NAME)));
}

/* Sees each entry below the folder: a subfolder before (FTS_D) and after (FTS_DP) its own. */
typedef sm_status visitor(void *context, FTS *tree, FTSENT *entry);

static sm_status walk(const char *path, visitor *visit, void *context, sm_error *error)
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

/* People have a labels.npy or a summary.json of their own, so names alone prove nothing. */
static bool is_own_summary(const char *path)
{
    sm_file file;
    if (sm_file_open(&file, path, &sm_read_backend, 0) < 0)
        return false;
    char head[SM_BLOCK_BYTES + 1] = "";
    sm_descriptor_read(&file, 0, head, SM_BLOCK_BYTES);
    sm_file_close(&file);
    return strstr(head, "\"format\"") && strstr(head, "\"command\"");
}

typedef struct survey {
    sm_result_folder folder;
    bool entries;
    bool summary;
    char *foreign;
} survey;

static sm_status survey_entry(void *context, FTS *tree, FTSENT *entry)
{
    survey *found = context;
    found->entries = true;
    if (!is_own(&found->folder, entry)) {
        fts_set(tree, entry, FTS_SKIP);
        snprintf(found->foreign, PATH_MAX, "%s", entry->fts_path);
    } else if (!strcmp(entry->fts_name, SUMMARY_NAME)) {
        found->summary |= is_own_summary(entry->fts_path);
    }
    return SM_OK;
}

sm_status sm_survey_folder(sm_result_folder folder, sm_contents *contents, char foreign[PATH_MAX])
{
    survey found = {.folder = folder, .foreign = foreign};
    foreign[0] = '\0';
    SM_TRY(walk(folder.path, survey_entry, &found, folder.error));
    *contents = foreign[0]      ? SM_FOREIGN
                : found.summary ? SM_RESULT
                : found.entries ? SM_REMNANTS
                                : SM_NOTHING;
    return SM_OK;
}

typedef struct clearing {
    sm_result_folder folder;
    bool keep_checkpoints;
} clearing;

static sm_status clear_entry(void *context, FTS *tree, FTSENT *entry)
{
    const clearing *task = context;
    bool kept = entry->fts_level == 1 &&
                (!strcmp(entry->fts_name, SM_LOCK_NAME) ||
                 (task->keep_checkpoints && !strcmp(entry->fts_name, SM_CHECKPOINT_NAME)));
    if (kept || !is_own(&task->folder, entry))
        fts_set(tree, entry, FTS_SKIP);
    else if (entry->fts_info != FTS_D && remove(entry->fts_path) < 0 && errno != ENOTEMPTY)
        return sm_fail_io(task->folder.error, entry->fts_path, "remove", -errno);
    return SM_OK;
}

sm_status sm_clear_folder(sm_result_folder folder, bool keep_checkpoints)
{
    return walk(folder.path, clear_entry, &(clearing){folder, keep_checkpoints}, folder.error);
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
    SM_TRY(walk(path, sync_entry, error, error));
    return sm_sync_folder(path, error);
}

/* The sum of the files' hashes does not depend on the order in which a folder lists them. */
typedef struct digest_sum {
    size_t folder_length;
    XXH3_state_t *state;
    XXH128_hash_t sum;
    sm_error *error;
} digest_sum;

static int hash_file(XXH3_state_t *state, const char *path)
{
    sm_file file;
    int64_t result = sm_file_open(&file, path, &sm_read_backend, 0);
    unsigned char buffer[8 * SM_BLOCK_BYTES];
    for (uint64_t offset = 0; result >= 0 && offset < file.size; offset += (uint64_t)result) {
        result = sm_descriptor_read(&file, offset, buffer, sizeof buffer);
        if (result > 0)
            XXH3_128bits_update(state, buffer, (size_t)result);
        else if (result == 0)
            result = -ENODATA;
    }
    sm_file_close(&file);
    return result < 0 ? (int)result : 0;
}

static sm_status digest_entry(void *context, FTS *tree, FTSENT *entry)
{
    (void)tree;
    digest_sum *digest = context;
    if (entry->fts_info != FTS_F || !strcmp(entry->fts_name, SUMMARY_NAME))
        return SM_OK;
    const char *name = entry->fts_path + digest->folder_length;
    name += strspn(name, "/");
    XXH3_128bits_reset(digest->state);
    XXH3_128bits_update(digest->state, name, strlen(name) + 1);
    int code = hash_file(digest->state, entry->fts_path);
    if (code < 0)
        return sm_fail_io(digest->error, entry->fts_path, "read", code);
    XXH128_hash_t hash = XXH3_128bits_digest(digest->state);
    digest->sum.low64 += hash.low64;
    digest->sum.high64 += hash.high64;
    return SM_OK;
}

sm_status sm_digest_folder(const char *folder, char digest[SM_DIGEST_BYTES], sm_error *error)
{
    XXH3_state_t state;
    digest_sum all = {.folder_length = strlen(folder), .state = &state, .error = error};
    SM_TRY(walk(folder, digest_entry, &all, error));
    snprintf(digest, SM_DIGEST_BYTES, "%016" PRIx64 "%016" PRIx64, all.sum.high64, all.sum.low64);
    return SM_OK;
}
