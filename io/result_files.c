#include "io/result_files.h"

#include "io/descriptor.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These two lists hold every file that any command writes into a result. */
const char *const sm_model_names[] = {
    "centers.npy",    "scaling.npy",    "import.model",   "idf.npy",
    "vocabulary.txt", "stop_words.txt", "tokenizer.json", NULL,
};

static const char *const outcome_names[] = {
    "clusters.csv", "distances.npy", "labels.csv", "labels.npy",
    "overview.csv", SM_SUMMARY_NAME, "tune.csv",   NULL,
};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

static bool is_threshold(const char *name)
{
    char *end = NULL;
    (void)strtod(name, &end);
    return *end == '\0';
}

static bool is_folder(const FTSENT *entry)
{
    return entry->fts_info == FTS_D || entry->fts_info == FTS_DP;
}

/* A sweep's runs publish inside the sweep's own partial folder. */
static bool is_partial_folder(const FTSENT *entry)
{
    return entry->fts_level == 0 || !strcmp(entry->fts_name, SM_TRIAL_NAME ".partial");
}

static bool belongs_in_partial(const FTSENT *entry)
{
    const char *name = entry->fts_name;
    if (is_folder(entry))
        return !strcmp(name, SM_BUILT_NAME) || !strcmp(name, SM_REPLACED_NAME) ||
               !strcmp(name, SM_TRIAL_NAME) || is_partial_folder(entry);
    return !strcmp(name, SM_LOCK_NAME) || !strcmp(name, SM_CHECKPOINT_NAME) ||
           !strncmp(name, SM_SCRATCH_PREFIX, strlen(SM_SCRATCH_PREFIX));
}

static bool is_own(const sm_result_folder *folder, const FTSENT *entry)
{
    const char *name = entry->fts_name;
    if (!is_folder(entry) && entry->fts_info != FTS_F)
        return false;
    if (folder->partial && is_partial_folder(entry->fts_parent))
        return belongs_in_partial(entry);
    if (is_folder(entry))
        return is_threshold(name);
    return is_among(name, sm_model_names) || is_among(name, outcome_names) ||
           (folder->file_name && !strcmp(name, folder->file_name));
}

/* Whether a text much shorter than a block begins in the summary's first `bytes`. */
static bool summary_holds(const char *folder, const char *text, uint64_t bytes)
{
    char path[PATH_MAX];
    sm_file file;
    if (sm_join_path(path, folder, SM_SUMMARY_NAME, &(sm_error){0}) != SM_OK ||
        sm_file_open(&file, path, &sm_read_backend, 0) < 0)
        return false;
    bool found = false;
    for (uint64_t at = 0; !found && at < bytes && at < file.size; at += SM_BLOCK_BYTES) {
        char blocks[2 * SM_BLOCK_BYTES + 1] = "";
        sm_descriptor_read(&file, at, blocks, sizeof blocks - 1);
        found = strstr(blocks, text) != NULL;
    }
    sm_file_close(&file);
    return found;
}

bool sm_is_result(const char *folder)
{
    return summary_holds(folder, "\"format\": 1,", 1) && summary_holds(folder, "\"command\"", 1);
}

/* People also name folders after numbers, and put results of other runs in them. */
static bool is_listed_part(const char *folder, const FTSENT *entry)
{
    char text[NAME_MAX + 16];
    snprintf(text, sizeof text, "\"folder\": \"%s\"", entry->fts_name);
    return entry->fts_level == 1 && summary_holds(folder, text, SM_MOST_HEAD_BYTES);
}

typedef struct survey {
    sm_result_folder folder;
    bool entries;
    char *foreign;
} survey;

static sm_status survey_entry(void *context, FTS *tree, FTSENT *entry)
{
    survey *found = context;
    const sm_result_folder *folder = &found->folder;
    found->entries = true;
    if (!is_own(folder, entry) ||
        (is_folder(entry) && !folder->partial && !is_listed_part(folder->path, entry))) {
        fts_set(tree, entry, FTS_SKIP);
        snprintf(found->foreign, PATH_MAX, "%s", entry->fts_path);
    } else if (is_folder(entry) && access(entry->fts_path, W_OK) < 0) {
        return sm_fail_io(folder->error, entry->fts_path, "write", -errno);
    }
    return SM_OK;
}

sm_status sm_survey_folder(sm_result_folder folder, sm_contents *contents, char foreign[PATH_MAX])
{
    survey found = {.folder = folder, .foreign = foreign};
    foreign[0] = '\0';
    SM_TRY(sm_walk_tree(folder.path, survey_entry, &found, folder.error));
    *contents = foreign[0]                  ? SM_FOREIGN
                : sm_is_result(folder.path) ? SM_RESULT
                : found.entries             ? SM_REMNANTS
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
    return sm_walk_tree(folder.path, clear_entry, &(clearing){folder, keep_checkpoints},
                        folder.error);
}
