#include "engine/kmeans/nearest.h"

enum {
    LEAST_CHUNK = 30, /* both are multiples of every kernel's block of probes, or nearly */
    MOST_CHUNK = 1080,
    /* An exact distance costs about what this many scores in float cost beyond those in bytes. */
    SCORES_PER_DUEL = 6,
    FLOAT_TILES = 32
};

void sm_take_search(sm_plan *plan, sm_search *search, const sm_centers *centers, uint32_t capacity)
{
    *search = (sm_search){0};
    if (sm_sparse(centers->source)) {
        search->sparse_squares =
            sm_take(plan, "tiles", sm_round_up(capacity, SM_SUM_COLUMNS), sizeof(double));
        return;
    }
    sm_precision deepest = centers->filters[SM_FLOATS].used ? SM_FLOATS : SM_BYTES;
    search->tile.words = sm_take(plan, "tiles", sm_depth(deepest, centers->columns),
                                 SM_TILE_ROWS * sizeof(uint32_t));
    if (centers->filters[SM_BYTES].used)
        search->staging =
            sm_take(plan, "tiles", sm_staging_words(SM_BYTES, centers->columns), sizeof(uint32_t));
    size_t affordable = plan->room / 2 / plan->threads / sizeof(sm_scores);
    search->chunk = sm_clamp(affordable - affordable % LEAST_CHUNK, LEAST_CHUNK, MOST_CHUNK);
    search->chunk = sm_min(search->chunk, capacity);
    search->scores = sm_take(plan, "tiles", search->chunk, sizeof *search->scores);
    search->masks = sm_take(plan, "tiles", search->chunk, sizeof *search->masks);
    if (search->scores) /* lanes past a tile's rows are read, so they should not be denormal */
        memset(search->scores, 0, search->chunk * sizeof *search->scores);
}

void sm_search_afresh(sm_search *search, const sm_points *points, size_t first)
{
    for (uint32_t row = 0; row < SM_TILE_ROWS; row++) {
        search->points[row] = (uint32_t)first + row;
        search->labels[row] = SM_UNLABELLED;
        search->squares[row] = SM_UNKNOWN_SQUARE;
        search->bounds.upper[row] = INFINITY;
        search->bounds.lower[row] = SM_FARTHEST;
    }
    search->count = (uint32_t)sm_min(points->batch.count - first, SM_TILE_ROWS);
}

/* The nearer center keeps the row, and on a tie the lower. Returns the other's square. */
static double contend(sm_search *search, uint32_t row, int32_t center, double square)
{
    int32_t label = search->labels[row];
    double held = label == SM_UNLABELLED ? INFINITY : search->squares[row];
    if (!(square < held || (square == held && center < label)))
        return square;
    search->labels[row] = center;
    search->squares[row] = square;
    return held;
}

static void duel(sm_search *search, const sm_centers *centers, const sm_points *points,
                 uint32_t row, uint32_t center)
{
    int32_t label = search->labels[row];
    if (label == (int32_t)center)
        return;
    size_t point = search->points[row];
    if (label >= 0 && search->squares[row] == SM_UNKNOWN_SQUARE)
        search->squares[row] = sm_exact_square(centers, points, point, (uint32_t)label);
    double square = sm_exact_square(centers, points, point, center);
    float beaten = sm_at_least(centers, contend(search, row, (int32_t)center, square));
    if (beaten < search->bounds.lower[row])
        search->bounds.lower[row] = beaten;
    if (search->labels[row] != SM_UNLABELLED)
        search->bounds.upper[row] = sm_at_most(centers, search->squares[row]);
}

static void settle_clear_rows(sm_search *search, const sm_centers *centers, const sm_points *points,
                              const sm_probe *probes)
{
    for (uint64_t rows = search->verdict.clear; rows; rows &= rows - 1) {
        uint32_t row = (uint32_t)__builtin_ctzll(rows);
        uint32_t center = probes[search->ranking.index[row]].id;
        if (search->labels[row] == SM_UNLABELLED)
            search->labels[row] = (int32_t)center;
        else
            duel(search, centers, points, row, center);
    }
}

/* The centers that a contested row rules out bound it from below, once the others are struck off.
 */
static void settle_contested_rows(sm_search *search, const sm_centers *centers,
                                  const sm_points *points, const sm_filter *filter,
                                  const sm_probe *probes, size_t count)
{
    for (size_t probe = 0; probe < count; probe++)
        for (uint64_t rows = search->masks[probe]; rows; rows &= rows - 1) {
            uint32_t row = (uint32_t)__builtin_ctzll(rows);
            duel(search, centers, points, row, probes[probe].id);
            search->scores[probe].of[row] = INFINITY;
        }
    if (!search->wants_lower)
        return;
    uint64_t contested = search->verdict.contested;
    sm_bounds rest = search->bounds;
    for (uint32_t row = 0; row < SM_TILE_ROWS; row++)
        rest.upper[row] = -1;
    centers->kernel->rank(search->scores, count, search->count, &search->ranking);
    centers->kernel->judge(&search->tile, &search->ranking, &filter->spread, &rest,
                           &search->verdict);
    for (; contested; contested &= contested - 1) {
        int row = __builtin_ctzll(contested);
        search->bounds.lower[row] = rest.lower[row];
    }
}

static void pack(sm_search *search, const sm_centers *centers, const sm_points *points,
                 sm_precision precision)
{
    const void *rows[SM_TILE_ROWS];
    for (uint32_t row = 0; row < search->count; row++)
        rows[row] = points->batch.values + search->points[row] * points->batch.stride;
    centers->kernel->pack(&centers->frame, precision, rows, search->count, &search->tile,
                          search->staging);
}

static bool leaves_too_many(const sm_search *search, size_t count)
{
    size_t duels = 0;
    for (size_t probe = 0; probe < count; probe++)
        for (uint64_t rows = search->masks[probe]; rows; rows &= rows - 1)
            duels++;
    return duels > search->count * (count / SCORES_PER_DUEL + 2);
}

static void search_chunk(sm_search *search, const sm_centers *centers, const sm_points *points,
                         size_t first, size_t count)
{
    const sm_kernel *kernel = centers->kernel;
    for (;;) {
        const sm_filter *filter = &centers->filters[search->tile.precision];
        const sm_probe *probes = filter->listed + first;
        sm_bounds before = search->bounds;
        kernel->score(&search->tile, probes, count, search->scores);
        kernel->rank(search->scores, count, search->count, &search->ranking);
        kernel->judge(&search->tile, &search->ranking, &filter->spread, &search->bounds,
                      &search->verdict);
        if (search->verdict.contested)
            kernel->select(search->scores, count, search->count, &search->verdict.limits,
                           search->masks);
        if (search->verdict.contested && search->tile.precision == SM_BYTES &&
            centers->filters[SM_FLOATS].used && leaves_too_many(search, count)) {
            search->bounds = before;
            search->float_tiles = FLOAT_TILES;
            pack(search, centers, points, SM_FLOATS);
            continue;
        }
        settle_clear_rows(search, centers, points, probes);
        if (search->verdict.contested)
            settle_contested_rows(search, centers, points, filter, probes, count);
        return;
    }
}

static void search_sparse(sm_search *search, const sm_centers *centers, const sm_points *points)
{
    double *squares = search->sparse_squares;
    for (uint32_t row = 0; row < search->count; row++) {
        sm_row point = sm_point(points, search->points[row]);
        centers->kernel->sparse_distances(point.values, point.indices, point.length,
                                          &centers->table, centers->count, squares);
        uint32_t nearest = 0;
        for (uint32_t center = 1; center < centers->count; center++)
            if (squares[center] < squares[nearest])
                nearest = center;
        contend(search, row, (int32_t)nearest, squares[nearest] < 0 ? 0 : squares[nearest]);
    }
}

void sm_search_run(sm_search *search, const sm_centers *centers, const sm_points *points,
                   size_t tried)
{
    if (points->batch.starts) {
        search_sparse(search, centers, points);
        return;
    }
    bool bytes = centers->filters[SM_BYTES].used && search->float_tiles == 0;
    search->float_tiles -= search->float_tiles > 0;
    pack(search, centers, points, bytes ? SM_BYTES : SM_FLOATS);
    for (size_t first = 0; first < tried; first += search->chunk)
        search_chunk(search, centers, points, first, sm_min(search->chunk, tried - first));
}

void sm_label_points(sm_search *search, const sm_centers *centers, const sm_points *points,
                     int32_t *labels)
{
    for (size_t first = 0; first < points->batch.count; first += SM_TILE_ROWS) {
        sm_search_afresh(search, points, first);
        sm_search_run(search, centers, points, centers->count);
        memcpy(labels + first, search->labels, search->count * sizeof *labels);
    }
    sm_unlabel_absent(points, labels);
}

void sm_unlabel_absent(const sm_points *points, int32_t *labels)
{
    for (size_t point = 0; points->absent && point < points->batch.count; point++)
        if (points->absent[point])
            labels[point] = SM_UNLABELLED;
}
