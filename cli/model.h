/* A k-means result that a later run builds on. Only rank 0 needs to see its folder. */
#ifndef SM_CLI_MODEL_H
#define SM_CLI_MODEL_H

#include "cli/session.h"

/* In the order of sm_metric. */
#define KMEANS_METRICS "euclidean|cosine"

typedef struct model {
    const char *folder;
    sm_metric metric;
    bool standardized;
    char centers_path[PATH_MAX];
    char scaling_path[PATH_MAX];
} model;

/* All ranks call these together. */
bool is_folder(const call *call, const char *path);
sm_status open_model(model *model, const call *call, const char *folder, sm_error *error);

/* The facts of a summary that open_model reads back. */
json_t *model_facts(uint32_t clusters, sm_metric metric, bool standardized,
                    const sm_kmeans_result *result);

/* Adds to them a digest of each file in `folder` that a later run depends on. */
sm_status record_model_files(const char *folder, json_t *facts, sm_error *error);

#endif
