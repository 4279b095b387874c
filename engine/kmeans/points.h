/* Rows as k-means sees them: float or double, standardized or of length 1 if so asked, and with
 * their weights. A sweep hands this rank's points to its threads, a batch at a time. */
#ifndef SM_ENGINE_KMEANS_POINTS_H
#define SM_ENGINE_KMEANS_POINTS_H

#include "balance/partition.h"
#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"
#include "engine/scan.h"

#define SM_LARGEST_WEIGHT 1e20

typedef struct sm_source {
    sm_job *job;
    const sm_data *data;
    const sm_data *weights; /* optional */
    bool cosine;
    bool standardized;
    const double *shifts; /* once these are known, a point is (row - shifts) * factors */
    const double *factors;
    sm_partition partition;
    const sm_rows *compact; /* optional: the same values in fewer bytes, to scan instead */
} sm_source;

static inline uint32_t sm_columns(const sm_source *source)
{
    return source->data->rows.columns;
}

static inline bool sm_sparse(const sm_source *source)
{
    return sm_is_sparse(&source->data->rows);
}

static inline const sm_rows *sm_scanned_rows(const sm_source *source)
{
    return source->compact ? source->compact : &source->data->rows;
}

/* Points this near count as one: rows of one direction differ a little once they have length 1. */
static inline double sm_alike_square(const sm_source *source)
{
    return source->cosine ? 0x1p-96 : 0;
}

bool sm_is_transformed(const sm_source *source);

/* Whether the scanned rows are dense bytes, with the values of the points. */
bool sm_stored_as_bytes(const sm_source *source);

/* Whether points are double, not float. */
bool sm_wide(const sm_source *source);

typedef struct sm_points {
    sm_batch stored;
    sm_batch batch;
    uint32_t columns;
    bool wide;
    bool *prepared;        /* unless NULL, a point may be used only after sm_prepare_point */
    const double *weights; /* NULL: all are 1 */
    const bool *absent;    /* rows with a missing cell or no direction, set to 0; NULL: none */
} sm_points;

static inline sm_row sm_point(const sm_points *points, size_t index)
{
    return sm_batch_row(&(sm_rows){.columns = points->columns}, &points->batch, index);
}

static inline bool sm_absent(const sm_points *points, size_t index)
{
    return points->absent && points->absent[index];
}

/* 0 for an absent row. */
static inline double sm_weight(const sm_points *points, size_t index)
{
    return sm_absent(points, index) ? 0 : points->weights ? points->weights[index] : 1;
}

typedef struct sm_sweep {
    const sm_source *source;
    struct sm_feed *feeds; /* one for each thread */
    size_t most_rows;      /* in a batch */
    bool fixed_shares;     /* each thread gets the same rows in every sweep */
    bool lazy;             /* surveyed rows: the visit prepares those that it needs */
} sm_sweep;

/* Before this, a sparse point has its stored values, as doubles. */
void sm_prepare_point(const sm_source *source, const sm_points *points, size_t index);

typedef sm_status sm_visit(void *state, unsigned thread, const sm_points *points);

/* The threads that a sweep with about this much arithmetic for each value can keep busy. */
unsigned sm_useful_threads(const sm_source *source, uint64_t work_per_value);

/* Batches fit a core's cache, or have `wanted_rows` if that is more and the room allows. Returns
 * the part of the plan's room that is left once they have their full size. */
size_t sm_take_sweep(sm_plan *plan, sm_sweep *sweep, const sm_source *source, size_t wanted_rows);

/* Begins a pass over this rank's rows. */
void sm_begin_sweep_pass(const sm_source *source, const char *name, unsigned number);

sm_status sm_run_sweep(const sm_sweep *sweep, sm_visit *visit, void *state);

/* Gives every rank one point, from anywhere, as a dense vector. */
sm_status sm_share_point(const sm_sweep *sweep, uint64_t row, double *vector);

/* One point of this rank's, valid until the sweep's next use. */
sm_status sm_read_point(const sm_sweep *sweep, uint64_t row, sm_points *points);

/* Scales a vector to length 1. False for one of zeros. */
bool sm_normalize(const sm_kernel *kernel, double *vector, uint32_t length);

#endif
