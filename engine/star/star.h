/* What the steps of extended star share. The graph's vertices are the rows less their copies,
 * numbered in row order, and a vertex weighs as many rows as it stands for. Vertex v belongs to
 * rank v mod ranks, where its place is v / ranks.
 *
 * Steps hand their results on in scratch files, and hold at most 16 bytes a row besides what is
 * elastic. All ranks take each step together. A job walks through its steps first to find its
 * floor, and then to describe or to run them. */
#ifndef SM_ENGINE_STAR_STAR_H
#define SM_ENGINE_STAR_STAR_H

#include "engine/arithmetic.h"
#include "engine/star/join.h"

#define SM_NO_VERTEX UINT32_MAX

typedef enum sm_star_mode {
    SM_MEASURE,
    SM_DESCRIBE,
    SM_WORK
} sm_star_mode;

typedef enum sm_star_file {
    SM_MARKS,    /* uint64 for each row: see copies.h */
    SM_VERTICES, /* uint32 for each row: its vertex */
    SM_VOTES,    /* uint32 for each row: how many identical rows it speaks for */
    SM_SUBSET,   /* the rows of the sample, and later those of the vertices */
    SM_SCALES,   /* Gower: the scale of each column, and then its lowest value (doubles) */
    SM_PAIRS,    /* the sm_edges that this rank found */
    SM_LISTS,    /* this rank's part of the graph: see lists.h */
    SM_STARS,    /* uint32 vertices, in the order chosen */
    SM_LINKS,    /* sm_links: see clusters.h */
    SM_CLUSTERS, /* this and the next two are the arrays of an sm_outcome */
    SM_MEMBERSHIPS,
    SM_SIMILARITIES,
    SM_RUNS, /* this and the next serve one step at a time, most often its sorter */
    SM_MERGED_RUNS,
    SM_STAR_FILES
} sm_star_file;

/* Until a step has found a count, it holds an upper bound. */
typedef struct sm_star_job {
    sm_job *job;
    const sm_data *data;
    const sm_star_options *options;
    sm_star_mode mode;
    size_t floor;
    const sm_file *files[SM_STAR_FILES];

    uint64_t rows;
    uint64_t vertices;
    uint64_t blanks;     /* rows that can have no neighbors */
    uint64_t distinct;   /* among the other rows */
    uint64_t copy_pairs; /* of identical rows */
    sm_edges edges;
    struct {
        uint64_t input; /* these two are fingerprints; this one is 0 until it is needed */
        uint64_t options;
        uint64_t shares;
    } saved;

    unsigned number; /* of the threshold at hand, to which the rest belongs */
    double cutoff;   /* the least similarity of an edge */
    uint64_t list_bytes;
    uint64_t stars;
    uint64_t links;
    sm_star_result result;
} sm_star_job;

/* Walks through `steps` to find the floor, and then again for real or for a dry run. */
sm_status sm_star_walk(sm_star_job *star, sm_status (*steps)(sm_star_job *star, void *context),
                       void *context);

/* Measures, describes or runs a phase, as a pass of `total` units. */
sm_status sm_star_step(sm_star_job *star, sm_phase phase, uint64_t total);

static inline sm_array sm_star_array(const sm_star_job *star, sm_star_file file)
{
    return (sm_array){star->files[file], 0};
}

static inline void sm_star_start_sort(const sm_star_job *star, sm_sorter *sorter)
{
    sm_sorter_start(sorter, star->files[SM_RUNS], star->files[SM_MERGED_RUNS]);
}

/* Whether similarities follow from the rows' content, so that identical rows are alike. */
static inline bool sm_compares_rows(const sm_star_job *star)
{
    return star->options->metric != SM_PRECOMPUTED && star->options->metric != SM_CALLBACK;
}

/* How many of the numbers below `count` belong to this rank. */
static inline uint64_t sm_owned(const sm_job *job, uint64_t count)
{
    return (count + (unsigned)(job->ranks - 1 - job->rank)) / (unsigned)job->ranks;
}

/* The same for rank 0. Layouts use it, so that all ranks have one floor. */
static inline uint64_t sm_most_owned(const sm_job *job, uint64_t count)
{
    return (count + (unsigned)job->ranks - 1) / (unsigned)job->ranks;
}

/* A stream's buffer, no larger than `bytes` can use. */
static inline size_t sm_stream_for(const sm_plan *plan, uint64_t bytes)
{
    return sm_clamp(sm_round_up(bytes, SM_BLOCK_BYTES), SM_BLOCK_BYTES, sm_stream_bytes(plan));
}

typedef sm_status sm_record_taker(void *state, const void *records, size_t bytes);

/* Hands the records that the other ranks' readers have left to `take` on rank 0, through `buffer`.
 */
sm_status sm_receive_records(sm_job *job, sm_reader *reader, void *buffer, size_t bytes,
                             sm_record_taker *take, void *state);

/* Appends the other ranks' records to those in rank 0's file, and counts them there. The reader
 * and the writer serve as buffers. */
sm_status sm_collect_records(sm_job *job, sm_array array, size_t record_bytes, uint64_t *count,
                             sm_reader *reader, sm_writer *writer);

#endif
