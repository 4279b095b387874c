#include "engine/kmeans/bounds.h"

#include "engine/kmeans/nearest.h"

enum {
    LEAST_BOARD_ROWS = 4,
    MOST_BOARD_ROWS = 256,
    CACHED_SCORES = 128 * 1024,
    FLOAT_BOARDS = 32,
    STEP = SM_PANEL_CENTERS, /* rows that are measured together, and then rounded while in cache */
    BYTE_DUELS = 8,          /* a row with more rivals than this goes on in floats */
    ORDERED_DUELS = 16       /* with still more, their scores no longer tell the likeliest */
};

typedef struct sm_pruner {
    _Alignas(SM_CACHE_LINE) sm_board board;
    uint32_t *doubtful; /* the points whose bounds have met */
    uint32_t *points;   /* this and the next by row of the board */
    float *own_lower;
    unsigned float_boards; /* to come before bytes get another try */
} sm_pruner;

typedef struct batch_work {
    const sm_groups *groups;
    const sm_centers *centers;
    const sm_kernel *kernel;
    sm_pruner *pruner;
    sm_board *board;
    const sm_points *points;
    int32_t *labels;
    unsigned char *bounds;
} batch_work;

/* Points, a center for each, and bounds on their distances. */
typedef struct pairing {
    uint32_t count;
    uint32_t points[STEP];
    int32_t centers[STEP];
    float lower[STEP];
    float upper[STEP];
} pairing;

/* The scores should stay in a core's cache, unless the panels that pass through it weigh more. */
static size_t ideal_rows(const sm_groups *groups)
{
    size_t cached = CACHED_SCORES / groups->count / groups->size;
    return sm_clamp(sm_max(cached, groups->centers->columns / 3), STEP, MOST_BOARD_ROWS);
}

static void take_pruner(sm_plan *plan, sm_pruner *own, const sm_groups *groups, size_t batch_rows)
{
    size_t words =
        sm_probe_words(groups->used.floats ? SM_FLOATS : SM_BYTES, groups->centers->columns);
    size_t places = (size_t)groups->count * groups->size;
    size_t lowest = sm_round_up(groups->count, SM_PANEL_CENTERS);
    size_t rows =
        sm_clamp(plan->room / 2 / plan->threads / sizeof(float) / (places + lowest + words),
                 LEAST_BOARD_ROWS, sm_min(ideal_rows(groups), batch_rows));
    size_t padded = rows + SM_PANEL_CENTERS;
    own->float_boards = 0;
    own->doubtful = sm_take(plan, "row state", batch_rows, sizeof(uint32_t));
    own->points = sm_take(plan, "tiles", padded, sizeof(uint32_t));
    own->own_lower = sm_take(plan, "tiles", padded, sizeof(float));
    own->board = (sm_board){
        .capacity = (uint32_t)rows,
        .values = sm_take(plan, "tiles", padded, sizeof(void *)),
        .bounds = sm_take(plan, "tiles", padded, sizeof(void *)),
        .upper = sm_take(plan, "tiles", padded, sizeof(float)),
        .own_places = sm_take(plan, "tiles", padded, sizeof(uint32_t)),
        .own_groups = sm_take(plan, "tiles", padded, sizeof(uint32_t)),
        .needs = {sm_take(plan, "tiles", padded, sizeof(uint32_t)),
                  sm_take(plan, "tiles", padded, sizeof(uint32_t))},
        .scale = sm_take(plan, "tiles", padded, sizeof(float)),
        .square = sm_take(plan, "tiles", padded, sizeof(float)),
        .error = sm_take(plan, "tiles", padded, sizeof(float)),
        .reach = sm_take(plan, "tiles", padded, sizeof(float)),
        .limits = sm_take(plan, "tiles", padded, sizeof(float)),
        .active = sm_take(plan, "tiles", padded, sizeof(uint32_t)),
        .rivals = sm_take(plan, "tiles", padded, sizeof(uint32_t)),
        .words = sm_take(plan, "tiles", rows, words * sizeof(uint32_t)),
        .scores = sm_take(plan, "tiles", rows, places * sizeof(float)),
        .lowest = sm_take(plan, "tiles", rows, lowest * sizeof(float)),
    };
    for (size_t index = 0; own->board.lowest && index < rows * lowest; index++)
        own->board.lowest[index] = INFINITY;
}

void sm_take_pruning(sm_plan *plan, sm_pruning *pruning, const sm_groups *groups, size_t batch_rows)
{
    pruning->groups = groups;
    pruning->pruners = sm_take(plan, "threads", plan->threads, sizeof *pruning->pruners);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        take_pruner(plan, SM_SLOT(pruning->pruners, thread), groups, batch_rows);
}

void sm_forget_bounds(const sm_groups *groups, sm_row_bounds *bounds)
{
    memset(bounds, 0, sm_bounds_bytes(groups->count));
    bounds->upper = INFINITY;
}

static sm_row_bounds *bounds_of(const batch_work *work, uint32_t point)
{
    return (sm_row_bounds *)(work->bounds + point * sm_bounds_bytes(work->groups->count));
}

/* As the frame wants them. */
static inline const void *values_of(const batch_work *work, uint32_t point)
{
    const sm_points *points = work->points;
    if (work->centers->frame.origin_bytes)
        return points->stored.values + point * points->stored.stride;
    if (points->prepared)
        sm_prepare_point(work->centers->source, points, point);
    return points->batch.values + point * points->batch.stride;
}

static double exact_square(const batch_work *work, uint32_t point, int32_t center)
{
    sm_prepare_point(work->centers->source, work->points, point);
    return sm_exact_square(work->centers, work->points, point, (uint32_t)center);
}

static uint32_t doubt_all(const batch_work *work)
{
    uint32_t listed = 0;
    for (uint32_t point = 0; point < work->points->batch.count; point++) {
        sm_forget_bounds(work->groups, bounds_of(work, point));
        work->pruner->doubtful[listed] = point;
        listed += !sm_absent(work->points, point);
    }
    return listed;
}

static void measure(const batch_work *work, pairing *pairs)
{
    const sm_centers *centers = work->centers;
    if (work->groups->keeps_floats) {
        const void *values[STEP];
        for (uint32_t pair = 0; pair < pairs->count; pair++)
            values[pair] = values_of(work, pairs->points[pair]);
        work->kernel->measure(&centers->frame, values, work->groups->probes[SM_FLOATS],
                              pairs->centers, pairs->count, pairs->lower, pairs->upper);
        return;
    }
    for (uint32_t pair = 0; pair < pairs->count; pair++) {
        double square = exact_square(work, pairs->points[pair], pairs->centers[pair]);
        pairs->lower[pair] = sm_at_least(centers, square);
        pairs->upper[pair] = sm_at_most(centers, square);
    }
}

/* Puts a point on the board if it must try any group. */
static void enlist(const batch_work *work, uint32_t point, float lower, float upper)
{
    sm_board *board = work->board;
    sm_row_bounds *bounds = bounds_of(work, point);
    bounds->upper = upper;
    uint64_t needs = work->kernel->reopen(bounds->levels, work->groups->count, upper);
    int32_t label = work->labels[point];
    uint32_t row = board->rows;
    board->rows += needs != 0;
    work->pruner->points[row] = point;
    work->pruner->own_lower[row] = lower;
    board->values[row] = values_of(work, point);
    board->bounds[row] = bounds;
    board->upper[row] = upper;
    board->own_places[row] = label < 0 ? 0 : work->groups->places[label];
    board->own_groups[row] = label < 0 ? SM_MOST_GROUPS : work->groups->group_of[label];
    board->needs[0][row] = (uint32_t)needs;
    board->needs[1][row] = (uint32_t)(needs >> 32);
}

static sm_precision first_precision(const batch_work *work)
{
    return work->groups->used.bytes && work->pruner->float_boards == 0 ? SM_BYTES : SM_FLOATS;
}

/* The distance to a point's own center is often all that its bounds lack. */
static void enlist_some(const batch_work *work, const uint32_t *points, uint32_t count, bool blank)
{
    pairing own = {.count = count};
    for (uint32_t pair = 0; pair < count; pair++) {
        own.points[pair] = points[pair];
        own.centers[pair] = work->labels[points[pair]];
        own.lower[pair] = own.upper[pair] = INFINITY;
    }
    if (!blank)
        measure(work, &own);
    uint32_t first = work->board->rows;
    for (uint32_t pair = 0; pair < count; pair++)
        enlist(work, points[pair], own.lower[pair], own.upper[pair]);
    work->kernel->round(&work->centers->frame, first_precision(work), work->board, first);
}

static bool wins_exactly(const batch_work *work, uint32_t point, int32_t rival)
{
    int32_t label = work->labels[point];
    return label < 0 || sm_is_nearer(exact_square(work, point, rival), rival,
                                     exact_square(work, point, label), label);
}

/* The center that loses falls under the bound of its group. */
static void duel(const batch_work *work, uint32_t row, int32_t rival, float lower, float upper)
{
    sm_board *board = work->board;
    uint32_t point = work->pruner->points[row];
    float *own_lower = &work->pruner->own_lower[row];
    int32_t loser = rival;
    float lost = lower;
    if (lower <= board->upper[row] && (upper < *own_lower || wins_exactly(work, point, rival))) {
        loser = work->labels[point];
        lost = *own_lower;
        work->labels[point] = rival;
        *own_lower = lower;
        board->bounds[row]->upper = board->upper[row] = upper;
    }
    if (loser < 0)
        return;
    uint16_t *level = &board->bounds[row]->levels[work->groups->group_of[loser]];
    lost *= 1 / SM_LEVEL_UNIT;
    *level = (uint16_t)(lost < (float)*level ? lost : (float)*level);
}

/* Each row meets the center at its place. */
static void duel_some(const batch_work *work, const uint32_t *rows, const uint32_t *places,
                      uint32_t count)
{
    pairing rivals = {.count = count};
    for (uint32_t pair = 0; pair < count; pair++) {
        rivals.points[pair] = work->pruner->points[rows[pair]];
        rivals.centers[pair] = (int32_t)work->groups->members[places[pair]];
    }
    measure(work, &rivals);
    for (uint32_t pair = 0; pair < count; pair++)
        duel(work, rows[pair], rivals.centers[pair], rivals.lower[pair], rivals.upper[pair]);
}

/* Each row meets up to `rounds` rivals, the likeliest first, until its bound rules out the rest.
 * Returns the number of duels. */
static uint64_t duel_in_order(const batch_work *work, const sm_panels *panels, uint32_t rounds)
{
    sm_board *board = work->board;
    work->kernel->try_groups(panels, board);
    uint64_t duels = 0;
    for (uint32_t round = 0; round < rounds && board->active_count; round++) {
        work->kernel->find_rivals(panels, board);
        for (uint32_t first = 0; first < board->active_count; first += STEP)
            duel_some(work, board->active + first, board->rivals + first,
                      (uint32_t)sm_min(board->active_count - first, STEP));
        duels += board->active_count;
    }
    return duels;
}

/* Tight groups far from the origin leave a row hundreds of rivals, too many to pick one by one. */
static void duel_the_rest(const batch_work *work, const sm_panels *panels, uint32_t row)
{
    float *lowest = sm_lowest_of(panels, work->board, row);
    float limit = work->board->limits[row];
    uint32_t rows[STEP];
    uint32_t places[STEP];
    uint32_t count = 0;
    for (uint32_t pair = 0; pair < STEP; pair++)
        rows[pair] = row;
    for (uint32_t group = 0; group < panels->groups; group++) {
        if (lowest[group] > limit)
            continue;
        const float *scores = sm_scores_of(panels, work->board, group, row);
        lowest[group] = limit; /* all that are ruled out score more */
        for (uint32_t within = 0; within < panels->group_size; within++) {
            places[count] = group * panels->group_size + within;
            count += scores[within] <= limit;
            if (count == STEP)
                duel_some(work, rows, places, STEP);
            count %= STEP;
        }
    }
    duel_some(work, rows, places, count);
}

static void clear_board(const batch_work *work, const sm_panels *panels)
{
    work->kernel->conclude(panels, work->board);
    work->board->rows = 0;
}

static void settle_board(const batch_work *work, sm_precision precision)
{
    const sm_panels *panels = &work->groups->panels[precision];
    duel_in_order(work, panels, ORDERED_DUELS);
    for (uint32_t index = 0; index < work->board->active_count; index++)
        duel_the_rest(work, panels, work->board->active[index]);
    clear_board(work, panels);
}

static void search_board(const batch_work *work)
{
    const sm_board *board = work->board;
    sm_pruner *pruner = work->pruner;
    sm_precision precision = first_precision(work);
    pruner->float_boards -= pruner->float_boards > 0;
    if (precision == SM_FLOATS || !work->groups->used.floats) {
        settle_board(work, precision);
        return;
    }
    /* A duel costs about what floats cost beyond bytes for two panels. */
    uint64_t panels = work->groups->count * work->groups->size / SM_PANEL_CENTERS;
    uint64_t affordable = board->rows * sm_min(1 + panels / 4, BYTE_DUELS - 2);
    const sm_panels *bytes = &work->groups->panels[SM_BYTES];
    if (duel_in_order(work, bytes, BYTE_DUELS) > affordable + board->capacity / 2)
        pruner->float_boards = FLOAT_BOARDS;
    clear_board(work, bytes);
    for (uint32_t index = 0; index < board->active_count; index++) {
        uint32_t row = board->active[index];
        enlist(work, pruner->points[row], pruner->own_lower[row], board->upper[row]);
    }
    work->kernel->round(&work->centers->frame, SM_FLOATS, board, 0);
    if (board->rows)
        settle_board(work, SM_FLOATS);
}

void sm_relabel(const sm_pruning *pruning, unsigned thread, const sm_points *points, bool blank,
                int32_t *labels, void *bounds)
{
    const sm_groups *groups = pruning->groups;
    sm_pruner *pruner = &pruning->pruners[thread];
    sm_board *board = &pruner->board;
    const batch_work work = {
        groups, groups->centers, groups->centers->kernel, pruner, board, points, labels, bounds};
    uint32_t count = blank ? doubt_all(&work)
                           : work.kernel->loosen(&groups->drifts, labels, bounds,
                                                 (uint32_t)points->batch.count, pruner->doubtful);
    for (uint32_t done = 0; done < count;) {
        uint32_t step = (uint32_t)sm_min(sm_min(count - done, STEP), board->capacity - board->rows);
        enlist_some(&work, pruner->doubtful + done, step, blank);
        done += step;
        if (board->rows == board->capacity || (board->rows && done == count))
            search_board(&work);
    }
}
