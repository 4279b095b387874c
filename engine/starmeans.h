/* starmeans: k-means and extended star clustering of data that outgrows memory.
 *
 * A job lives in a workspace that the caller supplies, and reaches data only through backends. On
 * one thread, sm_kmeans, sm_assign, sm_star and sm_pairs call no malloc, open or pthread_create.
 * Results do not depend on the workspace, the backend, the threads, the ranks or the kernel.
 * After a failure, a job can only be closed. */
#ifndef STARMEANS_H
#define STARMEANS_H

#include "balance/group.h"
#include "io/backend.h"
#include "io/posix.h"
#include "io/rows.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Jobs */

typedef struct sm_job sm_job;

/* What one rank did in one pass. Times are means over its threads. */
typedef struct sm_pass {
    const char *name;
    unsigned number; /* among the passes of this name, from 0 */
    int rank;
    unsigned threads;
    uint64_t rows;
    uint64_t bytes;
    uint64_t requests;
    uint64_t messages;
    uint64_t message_bytes;
    uint64_t moved; /* k-means: rows of all ranks that changed cluster */
    double compute_seconds;
    double io_seconds;
    double communication_seconds;
} sm_pass;

/* All optional, and called on the thread that runs the job. */
typedef struct sm_observer {
    /* Called often; `total` is 0 when unknown. Returning false cancels the job. */
    bool (*progress)(void *context, const char *pass, unsigned number, uint64_t done,
                     uint64_t total);
    /* On rank 0, once for each pass and rank. */
    void (*pass)(void *context, const sm_pass *pass);
    /* Something that the user should know. */
    void (*note)(void *context, const char *text);
    /* In a dry run: a piece of the memory plan. A region's name may come several times. */
    void (*region)(void *context, const char *phase, const char *region, size_t bytes);
    void *context;
} sm_observer;

/* sm_kmeans, sm_star and sm_pairs keep their work so far in the file SM_CHECKPOINT_NAME, which the
 * caller removes once the results are safe. A cancelled job may go on to its next checkpoint. */
typedef struct sm_checkpoints {
    bool enabled;
    bool resume;          /* from the checkpoint, if there is one */
    bool at_every_chance; /* whatever it costs; for tests */
    sm_volume *volume;    /* used on rank 0 */
} sm_checkpoints;

enum {
    SM_MOST_THREADS = 1024
};

typedef struct sm_settings {
    const sm_backend *backend; /* needed if it queues or maps, to size the buffers */
    sm_volume *scratch;
    sm_volume *results;    /* used on rank 0 */
    size_t request_bytes;  /* the most that one read asks for; 0: the default */
    unsigned threads;      /* at most, and up to SM_MOST_THREADS; 0: one */
    const sm_group *group; /* NULL: one process */
    bool fixed_partition;  /* no load balancing among ranks */
    const char *kernel;    /* portable, avx2, avx512 or neon; NULL: the fastest here */
    bool dry_run;          /* describe the plan, and stop */
    sm_observer observer;
    sm_checkpoints checkpoints;
} sm_settings;

typedef struct sm_usage {
    const char *kernel;
    unsigned threads;       /* the most that any phase had */
    size_t floor_bytes;     /* the smallest workspace for what the job has been asked so far */
    uint64_t scratch_bytes; /* estimated in a dry run */
} sm_usage;

/* `error` must outlive the job, and describes any failure of it. */
sm_status sm_job_open(sm_job **job, const sm_settings *settings, void *workspace, size_t bytes,
                      sm_error *error);
sm_usage sm_job_usage(const sm_job *job);

/* Closes the job's files. The results are whole only if this succeeds too. */
sm_status sm_job_close(sm_job *job);

/* Data */

typedef enum sm_data_kind {
    SM_MATRIX,
    SM_TABLE,
    SM_TEXT,
    SM_EDGES /* a square sparse matrix of the pairs that were listed */
} sm_data_kind;

/* Only `rows` is required. */
typedef struct sm_data {
    sm_rows rows;
    const char *name; /* for messages */
    sm_data_kind kind;
    sm_strings ids;          /* for each row */
    sm_strings texts;        /* the first 200 characters of each row */
    sm_strings names;        /* for each column: its heading or term */
    const bool *categorical; /* for each column: values are codes, equal or not (Gower) */
} sm_data;

typedef enum sm_metric {
    SM_EUCLIDEAN,
    SM_COSINE,
    SM_JACCARD,
    SM_GOWER,
    SM_PRECOMPUTED,
    SM_CALLBACK
} sm_metric;

/* K-means */

typedef enum sm_algorithm {
    SM_LLOYD,
    SM_ONLINE
} sm_algorithm;

typedef enum sm_seeding {
    SM_KMEANS_PLUS_PLUS,
    SM_RANDOM_ROWS
} sm_seeding;

typedef struct sm_kmeans_options {
    uint32_t k;
    sm_metric metric; /* SM_EUCLIDEAN or SM_COSINE */
    sm_algorithm algorithm;
    sm_seeding seeding;
    const sm_data *start;   /* k rows in the input's units, in place of the seeding */
    const sm_data *weights; /* one dense column, a row for each row of the data */
    bool standardize;
    uint64_t sample; /* train on this many rows; 0: all */
    uint64_t seed;
    unsigned restarts;
    unsigned max_iterations;
    double tolerance; /* stop when at most this fraction of the rows moved */
    bool labels_csv;  /* write labels.csv for a matrix too */
} sm_kmeans_options;

typedef struct sm_kmeans_result {
    unsigned iterations;
    bool converged;
    double inertia;
    uint64_t unlabelled; /* rows with label -1 */
} sm_kmeans_result;

sm_kmeans_options sm_kmeans_defaults(uint32_t k);

/* Refuses what sm_kmeans would refuse for any data. */
sm_status sm_kmeans_check(const sm_kmeans_options *options, sm_error *error);

/* Writes centers.npy, labels.npy, distances.npy, overview.csv and, with `standardize`,
 * scaling.npy. */
sm_status sm_kmeans(sm_job *job, const sm_data *data, const sm_kmeans_options *options,
                    sm_kmeans_result *result);

typedef struct sm_assign_options {
    const sm_data *centers; /* the rows of centers.npy */
    const sm_data *scaling; /* the rows of scaling.npy, if the model has one */
    sm_metric metric;
    bool labels_csv;
} sm_assign_options;

/* Writes labels.npy and distances.npy. */
sm_status sm_assign(sm_job *job, const sm_data *data, const sm_assign_options *options,
                    sm_kmeans_result *result);

/* Extended star */

typedef struct sm_star_options {
    sm_metric metric;
    /* With SM_CALLBACK: called for a < b, from any of the job's threads, and twice for a few pairs.
     * Those threads have the system's usual stacks. Of the rows, only their count is needed, unless
     * they are of the kind SM_TABLE. */
    double (*similarity)(void *context, uint64_t a, uint64_t b);
    void *context;
    const double *thresholds; /* none: choose one */
    size_t threshold_count;
    sm_volume *const *volumes; /* for each threshold's results; NULL: the job's */
    bool labels_csv;
} sm_star_options;

enum {
    SM_SPREAD_STEPS = 100
};

/* The similarities within a sample of the distinct rows, for the thresholds 0.01, 0.02, ..., 1. */
typedef struct sm_star_spread {
    uint64_t rows;                   /* in the sample */
    uint64_t pairs[SM_SPREAD_STEPS]; /* of the sample that reach the threshold */
    double degrees[SM_SPREAD_STEPS]; /* the estimated mean of a row's distinct neighbors */
} sm_star_spread;

typedef struct sm_star_result {
    double threshold;
    uint64_t edges;
    uint64_t clusters;
    uint64_t memberships;
    uint64_t isolated;
    uint64_t largest; /* the rows of the largest cluster */
    sm_star_spread spread;
} sm_star_result;

/* Writes labels.npy, clusters.csv and overview.csv, and gives a result for each threshold. */
sm_status sm_star(sm_job *job, const sm_data *data, const sm_star_options *options,
                  sm_star_result *results);

/* Writes the graph of one threshold to `file`, as CSV or in Matrix Market format. */
sm_status sm_pairs(sm_job *job, const sm_data *data, const sm_star_options *options,
                   const sm_file *file, bool matrix_market, uint64_t *pairs);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
