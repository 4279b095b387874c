/* Centers for sparse rows. Their values are dense but mostly 0, so a bit for each says which are
 * not, and all work on a center follows those bits. A table by column holds the values in 16 bits,
 * to screen the centers for a row. All memory is the plan's. */
#ifndef SM_ENGINE_KMEANS_SPARSE_H
#define SM_ENGINE_KMEANS_SPARSE_H

#include "engine/kmeans/leaders.h"
#include "engine/kmeans/sums.h"

struct sm_centers;

typedef struct sm_sparse_centers {
    sm_column_table table;
    uint64_t *support; /* by center: where its bit is clear, a value and its table entry are 0 */
    size_t support_words;
    /* Its factors and squares are always kept, and only a pull changes a factor from 1. It has
     * values if the room allows, and they are used for centers that 16 bits cannot tell apart. */
    sm_exact_table exact;
    sm_twofold *own_squares; /* by center: of its values as they are stored, without the factor */
    bool crowded;
    uint32_t cleared; /* centers that sm_sparse_load or sm_sparse_copy have had in use */
} sm_sparse_centers;

void sm_take_sparse_centers(sm_plan *plan, struct sm_centers *centers, uint32_t capacity);

/* Takes on the centers' values and count, using all threads. */
sm_status sm_sparse_set(struct sm_centers *centers);

/* Makes the centers, in `values`, of rows that this rank can read. Nothing else may have changed
 * the values since the last call. */
sm_status sm_sparse_load(struct sm_centers *centers, double *values, const sm_sweep *sweep,
                         const sm_leader *rows, uint32_t count);

/* A copy is of the same plan and capacity. It keeps its own values and its count from call to call.
 */
void sm_sparse_copy(struct sm_centers *copy, const struct sm_centers *centers);

/* center = keep * center + take * row */
void sm_sparse_pull(const struct sm_centers *centers, uint32_t center, sm_row row, double keep,
                    double take);

void sm_take_patch(sm_plan *plan, sm_patch *patch, const sm_source *source);

/* Fills a patch with all that is not 0 of a center, and of its cluster's sums over `divisor`.
 * Returns the length of these two vectors. */
uint32_t sm_cut_patch(sm_patch *patch, const struct sm_centers *centers, const sm_sums *sums,
                      uint32_t center, double divisor);

/* Gives the center the patch's values `after`, which must be 0 where both vectors were. */
void sm_apply_patch(const sm_patch *patch, const struct sm_centers *centers, uint32_t center);

/* The defined squared distance. */
double sm_sparse_square(const struct sm_centers *centers, sm_row row, uint32_t center);

/* A search serves one thread. */
typedef struct sm_sparse_search {
    sm_sieve sieve;
    double *squares;
} sm_sparse_search;

void sm_take_sparse_search(sm_plan *plan, sm_sparse_search *search, uint32_t capacity);

typedef struct sm_nearest {
    int32_t center;
    float margin; /* without a limit, if positive: all other squares are this much greater */
    double square;
} sm_nearest;

/* The nearest center, unless its square is above `limit`: then some square above that. Without a
 * finite limit, the square may be SM_UNKNOWN_SQUARE. */
sm_nearest sm_sparse_screen(const sm_sparse_search *search, const struct sm_centers *centers,
                            sm_row row, sm_upcoming upcoming, double limit);

/* The same for a point, if those after it are to come next. */
sm_nearest sm_sparse_nearest(const sm_sparse_search *search, const struct sm_centers *centers,
                             const sm_points *points, size_t point, double limit);

#endif
