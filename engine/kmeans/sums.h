/* Exact sums of weighted points, for each cluster. They are integers on a grid that holds every
 * bit of every value, so they are the same in any order, and a row can be taken out again. */
#ifndef SM_ENGINE_KMEANS_SUMS_H
#define SM_ENGINE_KMEANS_SUMS_H

#include "engine/kmeans/points.h"

/* The last group may be short. */
static inline size_t sm_column_groups(const sm_source *source)
{
    return sm_round_up(sm_columns(source), SM_SUM_COLUMNS) / SM_SUM_COLUMNS;
}

static inline size_t sm_padded_columns(const sm_source *source)
{
    return sm_column_groups(source) * SM_SUM_COLUMNS;
}

/* The magnitudes that the grid must hold. */
typedef struct sm_magnitudes {
    uint64_t rows;
    bool known;
    double *largest; /* this and the next have sm_padded_columns */
    double *finest;
    double largest_weight;
    double finest_weight;
    size_t limbs; /* of a cluster */
} sm_magnitudes;

/* While the magnitudes are unknown, the count for data that is typical of its type. */
size_t sm_count_limbs(const sm_source *source, const sm_magnitudes *magnitudes);

/* The count if every column had the same range. */
size_t sm_count_uniform_limbs(const sm_source *source, const sm_magnitudes *magnitudes,
                              double largest, double finest);

typedef struct sm_sums {
    const sm_source *source;
    const sm_magnitudes *magnitudes;
    sm_grid grid;
    sm_grid weight_grid;
    uint32_t count;
    size_t cluster_limbs;
    unsigned copies; /* one for each thread, or one that all share */
    sm_limb *limbs;
    uint8_t *marks; /* optional, by cluster and group of columns: as in a patch */
} sm_sums;

void sm_take_sums(sm_plan *plan, sm_sums *sums, const sm_source *source,
                  const sm_magnitudes *magnitudes, uint32_t count);

/* Sets all sums to zero. */
sm_status sm_sums_clear(sm_sums *sums);

/* Adds a vector like a point, or with a negative weight takes it out. */
void sm_sums_add(const sm_sums *sums, unsigned thread, uint32_t cluster, sm_row row, bool wide,
                 double weight);

/* A point that goes from one cluster to another, or into one if `from` is negative. */
typedef struct sm_move {
    uint32_t point;
    int32_t from;
    int32_t to;
} sm_move;

void sm_sums_move(const sm_sums *sums, unsigned thread, const sm_points *points,
                  const sm_move *moves, size_t count);

/* Gives every rank the totals of all threads and ranks, which the functions below read. Nothing
 * may be added until sm_sums_resume. */
sm_status sm_sums_total(sm_sums *sums);

/* With `updated`, the clusters count as unchanged from now on. */
void sm_sums_resume(const sm_sums *sums, bool updated);

/* The rows of positive weight. */
int64_t sm_sums_members(const sm_sums *sums, uint32_t cluster);
bool sm_sums_changed(const sm_sums *sums, uint32_t cluster);
double sm_sums_weight(const sm_sums *sums, uint32_t cluster);
void sm_sums_divide(const sm_sums *sums, uint32_t cluster, double divisor, double *quotients);
void sm_sums_divide_patch(const sm_sums *sums, uint32_t cluster, double divisor,
                          const sm_patch *patch);

/* A cluster's marks, or NULL if any sum may be other than 0. */
uint8_t *sm_sums_marks(const sm_sums *sums, uint32_t cluster);

#endif
