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
        sm_take_sparse_search(plan, &search->sparse, capacity);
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
    /* One more takes the writes that are meant for no center of the chunk. */
    search->scores = sm_take(plan, "tiles", search->chunk + 1, sizeof *search->scores);
    search->masks = sm_take(plan, "tiles", search->chunk, sizeof *search->masks);
    search->selected = sm_take(plan, "tiles", search->chunk, sizeof *search->selected);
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

/* The nearer center keeps the row. Returns the other's square. */
static double contend(sm_search *search, uint32_t row, int32_t center, double square)
{
    int32_t label = search->labels[row];
    double held = label == SM_UNLABELLED ? INFINITY : search->squares[row];
    if (!sm_is_nearer(square, center, held, label))
        return square;
    search->labels[row] = center;
    search->squares[row] = square;
    return held;
}

static void duel(sm_search *search, const sm_centers *centers, const sm_points *points,
                 uint32_t row, uint32_t center)
{
    int32_t label = search->labels[row];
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
                              const sm_probe *probes, bool unlabelled)
{
    uint64_t rows = search->verdict.clear;
    if (!unlabelled) {
        for (; rows; rows &= rows - 1) {
            uint32_t row = (uint32_t)__builtin_ctzll(rows);
            duel(search, centers, points, row, probes[search->ranking.index[row]].id);
        }
        return;
    }
    /* Such rows are all clear or contested, and few are contested. */
    for (uint32_t row = 0, count = search->count; row < count; row++)
        search->labels[row] = (int32_t)probes[search->ranking.index[row]].id;
    for (rows = search->verdict.contested; rows; rows &= rows - 1)
        search->labels[__builtin_ctzll(rows)] = SM_UNLABELLED;
}

/* The centers that a contested row ruled out bound it from below, once the others are struck off.
 */
static void bound_contested_rows(sm_search *search, const sm_centers *centers, size_t count)
{
    uint64_t contested = search->verdict.contested;
    sm_bounds rest = search->bounds;
    for (uint32_t row = 0; row < SM_TILE_ROWS; row++)
        rest.upper[row] = -1;
    centers->kernel->rank(search->scores, count, search->count, &search->ranking);
    centers->kernel->judge(&search->tile, &search->ranking,
                           &centers->filters[search->tile.precision].spread, &rest,
                           &search->verdict);
    for (; contested; contested &= contested - 1) {
        int row = __builtin_ctzll(contested);
        search->bounds.lower[row] = rest.lower[row];
    }
}

static void settle_contested_rows(sm_search *search, const sm_centers *centers,
                                  const sm_points *points, const sm_probe *probes, size_t count)
{
    for (uint64_t rows = search->verdict.contested; rows && !search->tight_lower;
         rows &= rows - 1) {
        int row = __builtin_ctzll(rows);
        if (search->bounds.upper[row] < search->bounds.lower[row])
            search->bounds.lower[row] = search->bounds.upper[row];
    }
    for (size_t index = 0; index < search->selected_count; index++) {
        uint32_t probe = search->selected[index];
        for (uint64_t rows = search->masks[probe]; rows; rows &= rows - 1) {
            uint32_t row = (uint32_t)__builtin_ctzll(rows);
            duel(search, centers, points, row, probes[probe].id);
            search->scores[probe].of[row] = INFINITY;
        }
    }
    if (search->tight_lower)
        bound_contested_rows(search, centers, count);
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

/* Lists the probes that some contested row could not rule out. */
static void select_probes(sm_search *search, const sm_kernel *kernel, size_t count)
{
    kernel->select(search->scores, count, search->count, &search->verdict.limits, search->masks);
    size_t selected = 0;
    for (size_t probe = 0; probe < count; probe++) {
        search->selected[selected] = (uint32_t)probe;
        selected += search->masks[probe] != 0;
    }
    search->selected_count = selected;
}

static bool floats_would_pay(const sm_search *search, const sm_centers *centers, size_t count)
{
    size_t affordable = search->count * (count / SCORES_PER_DUEL + 2);
    if (search->tile.precision == SM_FLOATS || !centers->filters[SM_FLOATS].used)
        return false;
    size_t duels = 0;
    for (size_t index = 0; index < search->selected_count; index++)
        duels += (size_t)__builtin_popcountll(search->masks[search->selected[index]]);
    return duels > affordable;
}

/* Returns false if the bytes rule out too little. The bounds that it leaves are still true. */
static bool search_chunk(sm_search *search, const sm_centers *centers, const sm_points *points,
                         size_t first, size_t count, bool unlabelled)
{
    const sm_kernel *kernel = centers->kernel;
    const sm_filter *filter = &centers->filters[search->tile.precision];
    const sm_probe *probes = filter->probes + first;
    kernel->score(&search->tile, probes, count, search->scores);
    kernel->rank(search->scores, count, search->count, &search->ranking);
    kernel->judge(&search->tile, &search->ranking, &filter->spread, &search->bounds,
                  &search->verdict);
    if (search->verdict.contested) {
        select_probes(search, kernel, count);
        if (floats_would_pay(search, centers, count))
            return false;
    }
    settle_clear_rows(search, centers, points, probes, unlabelled);
    if (search->verdict.contested)
        settle_contested_rows(search, centers, points, probes, count);
    return true;
}

static void search_sparse(sm_search *search, const sm_centers *centers, const sm_points *points)
{
    for (uint32_t row = 0; row < search->count; row++) {
        double limit = search->labels[row] == SM_UNLABELLED ? INFINITY : search->squares[row];
        sm_nearest nearest =
            sm_sparse_nearest(&search->sparse, centers, points, search->points[row], limit);
        contend(search, row, nearest.center, nearest.square);
    }
}

void sm_search_run(sm_search *search, const sm_centers *centers, const sm_points *points)
{
    if (points->batch.starts) {
        search_sparse(search, centers, points);
        return;
    }
    bool bytes = centers->filters[SM_BYTES].used && search->float_tiles == 0;
    search->float_tiles -= search->float_tiles > 0;
    pack(search, centers, points, bytes ? SM_BYTES : SM_FLOATS);
    bool unlabelled = search->labels[0] == SM_UNLABELLED;
    for (size_t first = 0; first < centers->count; first += search->chunk, unlabelled = false)
        while (!search_chunk(search, centers, points, first,
                             sm_min(search->chunk, centers->count - first), unlabelled)) {
            search->float_tiles = FLOAT_TILES;
            pack(search, centers, points, SM_FLOATS);
        }
}

void sm_label_points(sm_search *search, const sm_centers *centers, const sm_points *points,
                     int32_t *labels)
{
    for (size_t first = 0; first < points->batch.count; first += SM_TILE_ROWS) {
        sm_search_afresh(search, points, first);
        sm_search_run(search, centers, points);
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
