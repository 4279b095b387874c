/* The table screens the centers for a sparse row, and the defined distance decides the rest. */
#include "engine/kmeans/nearest.h"

enum {
    PREFETCHED_CENTERS = 4
};

/* Of a center's square. A distance below this has lost too many digits to the short formula. */
#define CANCELLED_SHARE 0x1p-30

/* The squared differences in the row's columns, and the center's squares in all others. Those are
 * what remains of its own square, which is kept to twice the digits for this. */
static double careful_square(const sm_centers *centers, sm_row row, uint32_t center)
{
    const double *values = row.values;
    const double *own = sm_center(centers, center);
    double factor = centers->sparse.exact.factors[center];
    double differences = 0;
    sm_twofold shared = {0};
    for (uint32_t entry = 0; entry < row.length; entry++) {
        double value = own[row.indices[entry]];
        differences += (values[entry] - factor * value) * (values[entry] - factor * value);
        sm_twofold_add(&shared, value * value);
    }
    sm_twofold all = centers->sparse.own_squares[center];
    double others = (all.sum - shared.sum) + (all.lost - shared.lost);
    return differences + (others > 0 ? factor * factor * others : 0);
}

static double unless_cancelled(const sm_centers *centers, sm_row row, uint32_t center,
                               double square)
{
    bool cancelled = square <= CANCELLED_SHARE * fabs(centers->sparse.exact.squares[center]);
    return cancelled ? careful_square(centers, row, center) : square;
}

static double defined_square(const sm_centers *centers, sm_row row, uint32_t center)
{
    const double *values = row.values;
    const double *own = sm_center(centers, center);
    double twice = 2 * centers->sparse.exact.factors[center];
    double sum = 0;
    for (uint32_t entry = 0; entry < row.length; entry++)
        sum += values[entry] * (values[entry] - twice * own[row.indices[entry]]);
    return unless_cancelled(centers, row, center, sum + centers->sparse.exact.squares[center]);
}

/* Not inlined, gcc drops the call as useless. */
static inline __attribute__((always_inline)) void prefetch(const sm_centers *centers, sm_row row,
                                                           uint32_t center)
{
    for (uint32_t entry = 0; entry < row.length; entry++)
        __builtin_prefetch(sm_center(centers, center) + row.indices[entry]);
}

double sm_sparse_square(const sm_centers *centers, sm_row row, uint32_t center)
{
    prefetch(centers, row, center);
    return defined_square(centers, row, center);
}

void sm_take_sparse_search(sm_plan *plan, sm_sparse_search *search, uint32_t capacity)
{
    size_t stride = sm_round_up(capacity, SM_LINE_CENTERS);
    search->sieve.lowers = sm_take(plan, "tiles", stride, sizeof(float));
    search->sieve.overlaps = sm_take(plan, "tiles", stride, sizeof(float));
    search->sieve.kept = sm_take(plan, "tiles", capacity, sizeof(uint32_t));
    search->squares = sm_take(plan, "tiles", stride, sizeof *search->squares);
}

static sm_nearest try_all(double *squares, const sm_centers *centers, sm_row row)
{
    centers->kernel->sparse_distances(row.values, row.indices, row.length, &centers->sparse.exact,
                                      centers->count, squares);
    sm_nearest nearest = {.square = INFINITY};
    for (uint32_t center = 0; center < centers->count; center++) {
        double square = unless_cancelled(centers, row, center, squares[center]);
        if (square < nearest.square)
            nearest = (sm_nearest){.center = (int32_t)center, .square = square};
    }
    return nearest;
}

/* The defined sum over the entries, for a center that is 0 in all their columns. */
static double own_square(sm_row row)
{
    const double *values = row.values;
    double sum = 0;
    for (uint32_t entry = 0; entry < row.length; entry++)
        sum += values[entry] * values[entry];
    return sum;
}

/* Under cosine, all centers that share no column with a row are within rounding of a tie. They can
 * be many, so they are settled without a look at their values. */
static sm_nearest decide(const sm_sieve *sieve, uint32_t kept, const sm_centers *centers,
                         sm_row row, double own)
{
    for (uint32_t index = 0; index < sm_min(kept, PREFETCHED_CENTERS); index++)
        if (sieve->overlaps[sieve->kept[index]] != 0)
            prefetch(centers, row, sieve->kept[index]);
    sm_nearest nearest = {.square = INFINITY};
    for (uint32_t index = 0; index < kept; index++) {
        uint32_t center = sieve->kept[index];
        double square = sieve->overlaps[center] == 0 ? own + centers->sparse.exact.squares[center]
                                                     : defined_square(centers, row, center);
        if (square < nearest.square)
            nearest = (sm_nearest){.center = (int32_t)center, .square = square};
    }
    return nearest;
}

/* Pulls can round the square of a center below 0. */
static sm_nearest clamped(sm_nearest nearest)
{
    nearest.square = nearest.square < 0 ? 0 : nearest.square;
    return nearest;
}

sm_nearest sm_sparse_screen(const sm_sparse_search *search, const sm_centers *centers, sm_row row,
                            sm_upcoming upcoming, double limit)
{
    if (centers->sparse.crowded)
        return try_all(search->squares, centers, row);
    const sm_sieve *sieve = &search->sieve;
    sm_screened_row entries = {row.values, row.indices, row.length, upcoming};
    bool limited = limit < INFINITY;
    double own = limited ? own_square(row) : 0;
    sm_screened screened =
        centers->kernel->screen(&centers->sparse.table, &entries, (float)(limit - own), sieve);
    if (screened.kept == 1 && !limited)
        return (sm_nearest){(int32_t)sieve->kept[0], screened.margin, SM_UNKNOWN_SQUARE};
    return clamped(decide(sieve, screened.kept, centers, row, limited ? own : own_square(row)));
}

sm_nearest sm_sparse_nearest(const sm_sparse_search *search, const sm_centers *centers,
                             const sm_points *points, size_t point, double limit)
{
    const sm_batch *batch = &points->batch;
    sm_row row = sm_point(points, point);
    sm_upcoming upcoming = {row.indices, batch->starts[batch->count] - batch->starts[point]};
    return sm_sparse_screen(search, centers, row, upcoming, limit);
}
