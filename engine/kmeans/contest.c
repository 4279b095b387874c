#include "engine/kmeans/contest.h"

/* Tallies are whole numbers, so that their order is no matter. This is the most for one row. */
#define TALLY_SCALE 0x1p22

/* The square keeps the high half of its bits, which has the range of a double. */
typedef struct nearest_seed {
    uint32_t square;
    uint32_t seed;
} nearest_seed;

typedef struct sm_contestant {
    sm_search search;
    int64_t *tallies;
    double largest_mass;
} sm_contestant;

static uint32_t shortened(double square)
{
    uint64_t bits = 0;
    memcpy(&bits, &square, sizeof bits);
    return (uint32_t)(bits >> 32);
}

static double square_of(nearest_seed record)
{
    uint64_t bits = (uint64_t)record.square << 32;
    double square = 0;
    memcpy(&square, &bits, sizeof square);
    return square;
}

void sm_take_contest(sm_plan *plan, sm_contest *contest, size_t tally_count)
{
    uint32_t capacity = contest->model->capacity;
    size_t room = sm_take_sweep(plan, &contest->sweep, contest->source, 0);
    sm_take_centers(plan, &contest->centers, contest->source, capacity);
    sm_take_ledger(plan, &contest->ledger, &contest->sweep, sizeof(nearest_seed),
                   room / sizeof(nearest_seed));
    sm_take_leaders(plan, &contest->drawn, capacity);
    contest->tally_count = tally_count;
    contest->contestants = sm_take(plan, "threads", plan->threads, sizeof *contest->contestants);
    for (unsigned thread = plan->threads; thread-- > 0;) {
        sm_contestant *own = SM_SLOT(contest->contestants, thread);
        sm_take_search(plan, &own->search, &contest->centers, capacity);
        contest->tallies = own->tallies =
            sm_take(plan, "chosen rows", tally_count, sizeof(int64_t));
    }
}

static void offer(sm_contest *contest, uint64_t row, double mass)
{
    double chance = sm_unit_interval(sm_random(contest->stream, row));
    /* Spares the division where the priority is clearly too low. */
    if (mass > 0 && mass * 2 >= sm_leaders_bar(&contest->drawn) * chance)
        sm_leaders_offer(&contest->drawn, (sm_leader){.value = mass / chance, .row = row});
}

/* At most 1, so that no mass overflows. */
static double relative_weight(const sm_contest *contest, const sm_points *points, size_t point)
{
    double weight = sm_weight(points, point);
    return points->weights ? weight / contest->largest_weight : weight;
}

static sm_status draw_by_weight(void *state, unsigned thread, const sm_points *points)
{
    (void)thread;
    for (size_t point = 0; point < points->batch.count; point++)
        offer(state, points->batch.first + point, relative_weight(state, points, point));
    return SM_OK;
}

static sm_status draw(sm_contest *contest, sm_visit *visit, size_t wanted)
{
    contest->stream = sm_random(contest->stream, UINT64_MAX - 1);
    sm_leaders_start(&contest->drawn, wanted);
    SM_TRY(sm_run_sweep(&contest->sweep, visit, contest));
    sm_leaders_agree(contest->source->job, &contest->drawn);
    return SM_OK;
}

sm_status sm_contest_begin(sm_contest *contest, size_t count)
{
    contest->blank = true;
    SM_TRY(sm_ledger_open(&contest->ledger));
    return draw(contest, draw_by_weight, count);
}

sm_status sm_contest_end(sm_contest *contest)
{
    return sm_ledger_close(&contest->ledger);
}

/* Leaves a label of 0 or more, and its square, for each row that a new seed would take. */
static void challenge(const sm_contest *contest, sm_search *search, const sm_points *points,
                      const nearest_seed *records, size_t first)
{
    const sm_centers *centers = &contest->centers;
    sm_search_afresh(search, points, first);
    for (uint32_t row = 0; !contest->blank && row < search->count; row++) {
        search->labels[row] = SM_OUTSIDER;
        search->squares[row] = square_of(records[first + row]);
        search->bounds.upper[row] = sm_at_most(centers, search->squares[row]);
    }
    sm_search_run(search, centers, points);
    for (uint32_t row = 0; row < search->count; row++)
        if (search->squares[row] == SM_UNKNOWN_SQUARE)
            search->squares[row] =
                sm_exact_square(centers, points, first + row, (uint32_t)search->labels[row]);
}

static sm_status commit(void *state, unsigned thread, const sm_points *points)
{
    sm_contest *contest = state;
    sm_contestant *own = &contest->contestants[thread];
    nearest_seed *records = NULL;
    SM_TRY(sm_ledger_lend(&contest->ledger, thread, sm_rows_of(points), contest->blank, &records));
    for (size_t first = 0; first < points->batch.count; first += SM_TILE_ROWS) {
        challenge(contest, &own->search, points, records, first);
        for (uint32_t row = 0; row < own->search.count; row++) {
            nearest_seed *record = &records[first + row];
            int32_t label = own->search.labels[row];
            if (label >= 0)
                *record = (nearest_seed){shortened(own->search.squares[row]),
                                         (uint32_t)contest->seeds[label].tag};
            double weight = relative_weight(contest, points, first + row);
            double square = square_of(*record);
            double mass = square > sm_alike_square(contest->source) ? weight * square : 0;
            own->tallies[record->seed] += (int64_t)(weight * TALLY_SCALE) + (weight > 0);
            own->largest_mass = mass > own->largest_mass ? mass : own->largest_mass;
            offer(contest, points->batch.first + first + row, mass);
        }
    }
    return sm_ledger_save(&contest->ledger, thread, sm_rows_of(points));
}

static sm_status try_out(void *state, unsigned thread, const sm_points *points)
{
    const sm_contest *contest = state;
    sm_contestant *own = &contest->contestants[thread];
    nearest_seed *records = NULL;
    SM_TRY(sm_ledger_lend(&contest->ledger, thread, sm_rows_of(points), false, &records));
    for (size_t first = 0; first < points->batch.count; first += SM_TILE_ROWS) {
        challenge(contest, &own->search, points, records, first);
        for (uint32_t row = 0; row < own->search.count; row++) {
            if (own->search.labels[row] < 0)
                continue;
            double gain = relative_weight(contest, points, first + row) *
                          (square_of(records[first + row]) - own->search.squares[row]);
            own->tallies[own->search.labels[row]] +=
                (int64_t)(gain / contest->largest_mass * TALLY_SCALE);
        }
    }
    return SM_OK;
}

/* Rows that another rank must read arrive as dense vectors. */
static bool loads_entries(const sm_contest *contest)
{
    return sm_sparse(contest->source) && sm_partition_is_replicated(&contest->source->partition);
}

sm_status sm_load_seeds(sm_contest *contest, const sm_leader *seeds, size_t count)
{
    if (loads_entries(contest))
        return sm_sparse_load(&contest->centers, contest->model->centers, &contest->sweep, seeds,
                              (uint32_t)count);
    for (size_t seed = 0; seed < count; seed++)
        SM_TRY(sm_share_point(&contest->sweep, seeds[seed].row,
                              contest->model->centers + seed * sm_columns(contest->source)));
    return SM_OK;
}

static sm_status begin_scan(sm_contest *contest, const sm_leader *seeds, size_t count)
{
    for (unsigned thread = 0; thread < sm_threads(contest->source->job); thread++) {
        memset(contest->contestants[thread].tallies, 0, contest->tally_count * sizeof(int64_t));
        contest->contestants[thread].largest_mass = 0;
    }
    contest->seeds = seeds;
    SM_TRY(sm_load_seeds(contest, seeds, count));
    if (loads_entries(contest))
        return SM_OK;
    return sm_centers_set(&contest->centers, contest->model->centers, (uint32_t)count);
}

static void end_scan(sm_contest *contest)
{
    sm_job *job = contest->source->job;
    contest->largest_mass = contest->contestants->largest_mass;
    for (unsigned thread = 1; thread < sm_threads(job); thread++) {
        const sm_contestant *own = &contest->contestants[thread];
        for (size_t seed = 0; seed < contest->tally_count; seed++)
            contest->tallies[seed] += own->tallies[seed];
        contest->largest_mass = fmax(contest->largest_mass, own->largest_mass);
    }
    sm_reduce(job, contest->tallies, contest->tally_count, SM_SUM);
    sm_reduce_magnitudes(job, &contest->largest_mass, 1, SM_MAX);
    contest->blank = false;
}

sm_status sm_add_seeds(sm_contest *contest, const sm_leader *seeds, size_t count, size_t wanted)
{
    SM_TRY(begin_scan(contest, seeds, count));
    SM_TRY(draw(contest, commit, wanted));
    end_scan(contest);
    return SM_OK;
}

sm_status sm_try_drawn(sm_contest *contest)
{
    SM_TRY(begin_scan(contest, contest->drawn.entries, contest->drawn.count));
    SM_TRY(sm_run_sweep(&contest->sweep, try_out, contest));
    end_scan(contest);
    return SM_OK;
}
