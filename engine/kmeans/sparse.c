#include "engine/kmeans/centers.h"

enum {
    TABLE_GRAIN = 256
};

void sm_take_sparse_centers(sm_plan *plan, sm_centers *centers, uint32_t capacity)
{
    size_t stride = sm_round_up(capacity, SM_SUM_COLUMNS);
    sm_column_table *table = &centers->sparse.table;
    table->values = sm_take(plan, "centers by column", centers->columns, stride * sizeof(double));
    table->factors = sm_take(plan, "centers by column", stride, sizeof(double));
    table->squares = sm_take(plan, "centers by column", stride, sizeof(double));
}

/* In column order, so that a row equal to the center is at distance 0 exactly. */
static void measure_square(const sm_centers *centers, uint32_t center)
{
    const double *values = sm_center(centers, center);
    double square = 0;
    for (uint32_t column = 0; column < centers->columns; column++)
        square += values[column] * values[column];
    centers->sparse.table.squares[center] = square;
}

static void tabulate(const sm_centers *centers, sm_range columns)
{
    const sm_column_table *table = &centers->sparse.table;
    for (size_t first = 0; first < table->stride; first += SM_SUM_COLUMNS)
        for (size_t column = columns.first; column < columns.end; column++)
            for (size_t center = first; center < first + SM_SUM_COLUMNS; center++)
                table->values[column * table->stride + center] =
                    center < centers->count ? sm_center(centers, center)[column] : 0;
}

typedef struct tabulating {
    const sm_centers *centers;
    const float *drifts;
    sm_claims center_claims;
    sm_claims column_claims;
} tabulating;

static sm_status follow(void *state, unsigned thread)
{
    (void)thread;
    tabulating *work = state;
    for (sm_range claimed; sm_claim(&work->center_claims, &claimed);)
        for (uint32_t center = (uint32_t)claimed.first; center < claimed.end; center++)
            if (!work->drifts || work->drifts[center] != 0)
                measure_square(work->centers, center);
    for (sm_range claimed; sm_claim(&work->column_claims, &claimed);)
        for (; claimed.first < claimed.end; claimed.first += TABLE_GRAIN)
            tabulate(work->centers,
                     (sm_range){claimed.first, sm_min(claimed.first + TABLE_GRAIN, claimed.end)});
    return SM_OK;
}

sm_status sm_sparse_follow(sm_centers *centers, const float *drifts)
{
    sm_column_table *table = &centers->sparse.table;
    table->stride = sm_round_up(centers->count, SM_SUM_COLUMNS);
    for (size_t center = 0; !drifts && center < table->stride; center++) {
        table->factors[center] = 1;
        table->squares[center] = 0;
    }
    sm_job *job = centers->source->job;
    tabulating work = {.centers = centers, .drifts = drifts};
    sm_claims_start(&work.center_claims, (sm_range){0, centers->count}, 1, sm_threads(job));
    sm_claims_start(&work.column_claims, (sm_range){0, centers->columns}, TABLE_GRAIN,
                    sm_threads(job));
    return sm_parallel(job, follow, &work);
}

void sm_sparse_copy(sm_centers *copy, const sm_centers *centers)
{
    const sm_column_table *from = &centers->sparse.table;
    sm_column_table *to = &copy->sparse.table;
    size_t line_bytes = (to->stride = from->stride) * sizeof(double);
    memcpy(to->values, from->values, centers->columns * line_bytes);
    memcpy(to->factors, from->factors, line_bytes);
    memcpy(to->squares, from->squares, line_bytes);
}

double sm_sparse_square(const sm_centers *centers, sm_row row, uint32_t center)
{
    const double *values = row.values;
    const double *own = sm_center(centers, center);
    double sum = 0;
    for (uint32_t entry = 0; entry < row.length; entry++)
        sum += values[entry] * (values[entry] - 2 * own[row.indices[entry]]);
    sum += centers->sparse.table.squares[center];
    return sum < 0 ? 0 : sum;
}

void sm_take_sparse_search(sm_plan *plan, sm_sparse_search *search, const sm_centers *centers,
                           uint32_t capacity)
{
    (void)centers;
    search->squares = sm_take(plan, "tiles", sm_round_up(capacity, SM_SUM_COLUMNS), sizeof(double));
}

sm_nearest sm_sparse_nearest(sm_sparse_search *search, const sm_centers *centers, sm_row row,
                             double limit)
{
    (void)limit;
    double *squares = search->squares;
    centers->kernel->sparse_distances(row.values, row.indices, row.length, &centers->sparse.table,
                                      centers->count, squares);
    uint32_t nearest = 0;
    for (uint32_t center = 1; center < centers->count; center++)
        if (squares[center] < squares[nearest])
            nearest = center;
    return (sm_nearest){(int32_t)nearest, squares[nearest] < 0 ? 0 : squares[nearest]};
}
