/* The result tables that both algorithms write, on rank 0. */
#ifndef SM_ENGINE_OUTPUT_OUTPUT_H
#define SM_ENGINE_OUTPUT_OUTPUT_H

#include "engine/plan.h"

typedef struct sm_cluster {
    uint64_t size;
    uint64_t representative; /* a row, or SM_NO_ROW for an empty cluster */
} sm_cluster;

#define SM_NO_ROW UINT64_MAX

typedef struct sm_membership {
    uint32_t cluster : 31;
    uint32_t is_star : 1;
    uint32_t row;
    double similarity; /* to the cluster's lowest star */
} sm_membership;

/* What an algorithm found. It has written the .npy files itself. */
typedef struct sm_outcome {
    bool star;
    bool labels_csv; /* asked for; tables and text get it anyway */
    sm_array labels; /* int32 for each row; -1 for none */
    sm_array values; /* double for each row: its distance, or for star its similarity */
    uint64_t cluster_count;
    sm_array clusters;    /* an sm_cluster for each; absent for assign, which has no overview */
    sm_array memberships; /* star: by cluster, then row */
    uint64_t membership_count;
} sm_outcome;

/* The memory that sm_write_tables needs. It depends on the data and on the outcome's flags, but
 * not on its counts or arrays, so it is known before the job starts. */
size_t sm_tables_floor(sm_job *job, const sm_data *data, const sm_outcome *outcome);

/* Writes those of clusters.csv, labels.csv and overview.csv that are due, in phases of its own,
 * and closes them. In a dry run it describes those phases. */
sm_status sm_write_tables(sm_job *job, const sm_data *data, const sm_outcome *outcome);

#endif
