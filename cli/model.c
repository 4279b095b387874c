#include "cli/model.h"

#include <string.h>
#include <sys/stat.h>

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

static sm_status read_facts(model *model, sm_error *error)
{
    json_t *head = NULL;
    SM_TRY(load_summary_head(model->folder, &head, error));
    const char *command = NULL;
    const char *metric = NULL;
    int standardized = 0;
    bool sound = json_unpack(head, "{ss ss sb}", "command", &command, "metric", &metric,
                             "standardized", &standardized) == 0 &&
                 strcmp(command, "kmeans") == 0 &&
                 find_choice(KMEANS_METRICS, metric, &model->metric);
    model->standardized = standardized;
    json_decref(head);
    if (!sound)
        return sm_fail(error, SM_BAD_INPUT, "%s: not a result of 'starmeans kmeans'",
                       model->folder);
    return SM_OK;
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
