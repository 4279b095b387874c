#include "cli/model.h"

#include "cli/saved.h"
#include "io/digest.h"
#include "io/format/paths.h"
#include "io/result_files.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define FILES_KEY "model_files"

static void share(const call *call, void *data, size_t bytes)
{
    const sm_group *group = &call->launch->world.group;
    group->broadcast(group, data, bytes, 0);
}

bool is_folder(const call *call, const char *path)
{
    struct stat status;
    bool folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    share(call, &folder, sizeof folder);
    return folder;
}

sm_status record_model_files(const char *folder, json_t *facts, sm_error *error)
{
    json_t *digests = json_object();
    json_object_set_new(facts, FILES_KEY, digests);
    for (const char *const *name = sm_model_names; *name; name++) {
        char digest[SM_DIGEST_BYTES];
        if (!sm_folder_holds(folder, *name))
            continue;
        SM_TRY(sm_digest_file(folder, *name, digest, error));
        if (json_object_set_new(digests, *name, json_string(digest)) != 0)
            return sm_fail_io(error, SM_SUMMARY_NAME, "put together", -ENOMEM);
    }
    return SM_OK;
}

/* Without one of its files, or with another model's, it would give other labels and no error. */
static sm_status check_model_files(const char *folder, const json_t *digests, sm_error *error)
{
    for (const char *const *name = sm_model_names; digests && *name; name++) {
        char digest[SM_DIGEST_BYTES] = "";
        if (sm_folder_holds(folder, *name))
            SM_TRY(sm_digest_file(folder, *name, digest, error));
        if (strcmp(digest, text_of(digests, *name)) != 0)
            return sm_fail(error, SM_BAD_INPUT, "%s: %s is %s; copy the whole result", folder,
                           *name, *digest ? "not as kmeans left it" : "missing");
    }
    return SM_OK;
}

static sm_status take_facts(model *model, json_t *head, sm_error *error)
{
    const char *command = NULL;
    const char *metric = NULL;
    int standardized = 0;
    if (json_unpack(head, "{ss ss sb}", "command", &command, "metric", &metric, "standardized",
                    &standardized) != 0 ||
        strcmp(command, "kmeans") != 0 || !find_choice(KMEANS_METRICS, metric, &model->metric))
        return sm_fail(error, SM_BAD_INPUT, "%s: not a result of 'starmeans kmeans'",
                       model->folder);
    model->standardized = standardized;
    return check_model_files(model->folder, json_object_get(head, FILES_KEY), error);
}

static sm_status read_facts(model *model, sm_error *error)
{
    json_t *head = NULL;
    SM_TRY(load_summary_head(model->folder, &head, error));
    sm_status status = take_facts(model, head, error);
    json_decref(head);
    return status;
}

sm_status open_model(model *model, const call *call, const char *folder, sm_error *error)
{
    model->folder = folder;
    if (call->launch->world.group.rank == 0)
        SM_TRY(read_facts(model, error));
    share(call, &model->metric, sizeof model->metric);
    share(call, &model->standardized, sizeof model->standardized);
    /* The path of the summary fitted, and it is longer. */
    snprintf(model->centers_path, PATH_MAX, "%s/centers.npy", folder);
    snprintf(model->scaling_path, PATH_MAX, "%s/scaling.npy", folder);
    return SM_OK;
}

json_t *model_facts(uint32_t clusters, sm_metric metric, bool standardized,
                    const sm_kmeans_result *result)
{
    return json_pack("{sI ss sb so? sI}", "clusters", (json_int_t)clusters, "metric",
                     nth_choice(KMEANS_METRICS, metric).text, "standardized", standardized,
                     "inertia", json_real(result->inertia), "unlabelled",
                     (json_int_t)result->unlabelled);
}
