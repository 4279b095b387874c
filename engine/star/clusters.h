/* From stars to clusters, and from those to each row's memberships and label. */
#ifndef SM_ENGINE_STAR_CLUSTERS_H
#define SM_ENGINE_STAR_CLUSTERS_H

#include "engine/star/star.h"

/* A star of a cluster, and one of the cluster's vertices. Between the cluster's own stars there
 * are only the links from the lowest one, which has a link to itself too. */
typedef struct sm_link {
    uint32_t cluster : 31;
    uint32_t from_lowest : 1;
    uint32_t vertex : 31;
    uint32_t to_star : 1; /* of this cluster */
    double similarity;
} sm_link;

/* The step that merges equal clusters, numbers the rest, and leaves all SM_LINKS on rank 0. */
sm_status sm_link_clusters(sm_star_job *star);

/* The steps that make of them, on rank 0, labels.npy and the arrays of an sm_outcome. They
 * complete the result. `labels` stays open. */
sm_status sm_place_rows(sm_star_job *star, sm_array *labels);

#endif
