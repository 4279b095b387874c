#include "engine/star/join_tile.h"

enum {
    FEWEST_KEYS = 1024,
    FEWEST_WEIGHTS = 8192,
    MOST_KEYS = 1 << 16,
    MOST_WEIGHTS = MOST_KEYS * SM_SWEEP_STEP,
    LONG_ROW = 512,
    RECORDS_AHEAD = 24,
    SWEPT_PROBES = 256 /* at a time */
};

void sm_take_sparse_filter(sm_plan *plan, unsigned thread, sm_sparse_filter *filter,
                           sm_sparse_join *join)
{
    const sm_rows *rows = &join->task.data->rows;
    size_t room = plan->room / plan->threads;
    uint64_t useful = ((uint64_t)rows->longest_row * SM_SWEEP_ROWS + 1) * SM_SWEEP_ROWS;
    size_t keys = 1U << sm_floor_bits(sm_clamp(room / 16, FEWEST_KEYS, MOST_KEYS));
    size_t weights = sm_clamp(room / 8, FEWEST_WEIGHTS, sm_min(useful, MOST_WEIGHTS));
    *filter = (sm_sparse_filter){
        .join = join,
        .thread = thread,
        .tile.slots = sm_take(plan, "tiles", keys, sizeof *filter->tile.slots),
        .tile.weights = sm_take(plan, "tiles", weights, sizeof *filter->tile.weights),
        .tile.key_mask = (uint32_t)keys - 1,
        .weight_count = weights,
        /* Weights are rounded up, so those of neighbors have products that add up to more. */
        .limit =
            (int32_t)floor(join->task.least_cosine * SM_UNIT_WEIGHT * SM_UNIT_WEIGHT * 0x1p-16),
        .hits = sm_take(plan, "tiles", SWEPT_PROBES, sizeof *filter->hits),
    };
    sm_take_candidate_sink(plan, thread, &filter->sink, join->task.edges);
    if (plan->real)
        memset(filter->tile.slots, 0, keys * sizeof *filter->tile.slots);
}

static const sm_record *record_of(const sm_sparse_filter *filter, sm_posting posting)
{
    return (const sm_record *)(filter->words + posting.offset);
}

/* Finds the terms of each member from its group on, and starts to fetch them. */
static void find_spans(const sm_sparse_filter *filter, sm_roster roster)
{
    for (size_t index = 0; index < roster.count; index++) {
        if (index + RECORDS_AHEAD < roster.count)
            __builtin_prefetch(record_of(filter, roster.postings[index + RECORDS_AHEAD]));
        sm_posting posting = roster.postings[index];
        const sm_record *record = record_of(filter, posting);
        uint32_t before = (uint32_t)sm_record_words(record->mark_count, posting.mark.skipped);
        roster.spans[index] =
            (sm_span){posting.offset + before, record->term_count - posting.mark.skipped};
        __builtin_prefetch(filter->words + roster.spans[index].first);
        __builtin_prefetch(filter->words + roster.spans[index].first + roster.spans[index].count -
                           1);
    }
}

static unsigned level_of(sm_roster roster, size_t index)
{
    return roster.postings[index].mark.level;
}

/* The highest level of a neighbor of a member with this one, by the product of their reaches. */
static unsigned last_level(const sm_sparse_join *join, unsigned level)
{
    if (join->one_group)
        return SM_LEVELS;
    double least_reach = join->task.least_cosine * SM_LEVELS / (SM_LEVELS - level);
    return least_reach < 1 ? (unsigned)((1 - least_reach) * SM_LEVELS) : 0;
}

/* Two rows are members of a few groups, so a merge is quick. */
static bool meet_before(const sm_record *a, const sm_record *b, uint16_t group)
{
    const sm_mark *in_a = a->marks;
    const sm_mark *in_b = b->marks;
    while (in_a->group != in_b->group) {
        bool lower = in_a->group < in_b->group;
        in_a += lower;
        in_b += !lower;
    }
    return in_a->group != group;
}

static void propose(sm_sparse_filter *filter, sm_posting row, sm_posting probe, bool same_roster)
{
    const sm_record *a = record_of(filter, row);
    const sm_record *b = record_of(filter, probe);
    bool in_order = same_roster || row.mark.level < probe.mark.level ||
                    (row.mark.level == probe.mark.level && a->row < b->row);
    if (in_order && !meet_before(a, b, row.mark.group))
        sm_add_candidate(&filter->sink, (sm_candidate){.a = a->row, .b = b->row});
}

/* A bit for each of the rows before `end` that the word of hits stands for. */
static uint64_t rows_before(size_t end, size_t word)
{
    size_t count = end - sm_min(end, 64 * word);
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

/* Sweeps the probes in `range` past the tile, which holds `held`. */
static void sweep(sm_sparse_filter *filter, sm_roster held, sm_roster probes, sm_range range,
                  bool same_roster)
{
    const sm_join_task *task = &filter->join->task;
    int32_t limit = filter->limit * (int32_t)filter->gain;
    for (size_t first = range.first; first < range.end; first += SWEPT_PROBES) {
        size_t count = sm_min(range.end - first, SWEPT_PROBES);
        task->job->kernel->sweep(&filter->tile, (const sm_term *)filter->words,
                                 probes.spans + first, count, limit, filter->hits);
        for (size_t index = 0; index < count; index++) {
            const sm_posting *probe = &probes.postings[first + index];
            size_t end =
                sm_min(same_roster ? (size_t)(probe - held.postings) : SIZE_MAX, held.count);
            for (size_t word = 0; word < SM_SWEEP_ROWS / 64; word++)
                for (uint64_t rows = filter->hits[index].rows[word] & rows_before(end, word); rows;
                     rows &= rows - 1)
                    propose(filter, held.postings[64 * word + (size_t)__builtin_ctzll(rows)],
                            *probe, same_roster);
        }
    }
}

static const sm_term *terms_of(const sm_sparse_filter *filter, sm_span span)
{
    return (const sm_term *)filter->words + span.first;
}

/* Gives each new key the next slot, and returns the last. Slot 0 is for the keys of no row,
 * so it is free for the last key if the tile has them all. */
static size_t add_keys(const sm_sparse_filter *filter, sm_span span, size_t last)
{
    const sm_term *terms = terms_of(filter, span);
    sm_sparse_tile tile = filter->tile;
    for (const sm_term *term = terms; term < terms + span.count; term++) {
        uint16_t *slot = &tile.slots[term->key & tile.key_mask];
        size_t fresh = *slot == 0;
        last += fresh;
        *slot |= (uint16_t)(last & -fresh);
    }
    return last;
}

/* Chooses the first members of a roster for the tile, and their slots. Long rows get a narrow tile,
 * and where even one row has too many keys, they share slots. Gives the number of slots. */
static size_t plan_tile(sm_sparse_filter *filter, sm_roster *roster)
{
    size_t count = 0;
    size_t last = 0;
    do
        last = add_keys(filter, roster->spans[count++], last);
    while (count < sm_min(roster->count, SM_SWEEP_ROWS) &&
           sm_min(last + 1 + roster->spans[count].count, MOST_KEYS) *
                   sm_round_up(count + 1, SM_SWEEP_STEP) <=
               filter->weight_count);
    roster->count = count;
    filter->tile.width = (uint32_t)sm_round_up(count, SM_SWEEP_STEP);
    size_t wanted = sm_min(last + 1, MOST_KEYS);
    size_t slots = sm_min(wanted, filter->weight_count / filter->tile.width);
    const sm_term *terms = terms_of(filter, roster->spans[0]);
    for (size_t term = 0; slots < wanted && term < roster->spans[0].count; term++)
        filter->tile.slots[terms[term].key & filter->tile.key_mask] =
            (uint16_t)(1 + term % (slots - 1));
    return slots;
}

static void empty_tile(const sm_sparse_filter *filter, sm_roster held)
{
    for (size_t lane = 0; lane < held.count; lane++) {
        const sm_term *terms = terms_of(filter, held.spans[lane]);
        for (const sm_term *term = terms; term < terms + held.spans[lane].count; term++)
            filter->tile.slots[term->key & filter->tile.key_mask] = 0;
    }
}

/* A sweep allows for a loss of 1 in each product, which for long rows would let every pair pass.
 * But their weights are small, so they and the limit can be scaled up. */
static uint32_t choose_gain(const sm_sparse_filter *filter, sm_roster held)
{
    if (held.spans[0].count < LONG_ROW)
        return 1;
    uint64_t largest = filter->limit > 0 ? (uint64_t)filter->limit : 1;
    for (size_t lane = 0; lane < held.count; lane++)
        for (size_t term = 0; term < held.spans[lane].count; term++)
            largest = sm_max(largest, terms_of(filter, held.spans[lane])[term].weight);
    return (uint32_t)(UINT16_MAX / largest);
}

/* Gives the members that the tile now holds. Where terms of a row share a slot, it keeps the larger
 * weight, which can only raise a score. */
static sm_roster fill_tile(sm_sparse_filter *filter, sm_roster roster)
{
    size_t slots = plan_tile(filter, &roster);
    uint32_t gain = filter->gain = choose_gain(filter, roster);
    sm_sparse_tile tile = filter->tile;
    memset(tile.weights, 0, slots * tile.width * sizeof *tile.weights);
    for (size_t lane = 0; lane < roster.count; lane++) {
        const sm_term *terms = terms_of(filter, roster.spans[lane]);
        for (const sm_term *term = terms; term < terms + roster.spans[lane].count; term++) {
            size_t slot = tile.slots[term->key & tile.key_mask];
            uint16_t *weight = &tile.weights[slot * tile.width + lane];
            *weight = (uint16_t)sm_max(*weight, term->weight * gain);
        }
    }
    return roster;
}

sm_status sm_filter_rosters(sm_sparse_filter *filter, sm_roster rows, sm_roster probes)
{
    const sm_sparse_join *join = filter->join;
    bool same_roster = rows.postings == probes.postings;
    uint64_t members = join->groups[rows.postings[0].mark.group].members;
    find_spans(filter, rows);
    if (!same_roster)
        find_spans(filter, probes);
    sm_range range = {0, probes.count};
    uint64_t reported = 0;
    for (size_t first = 0; first < rows.count;) {
        unsigned level = level_of(rows, first);
        range.first = same_roster ? first + 1 : range.first;
        while (range.first < range.end && level_of(probes, range.first) < level)
            range.first++;
        for (unsigned last = last_level(join, level);
             range.first < range.end && level_of(probes, range.end - 1) > last;)
            range.end--;
        if (range.first >= range.end)
            break;
        sm_roster held = fill_tile(
            filter, (sm_roster){rows.postings + first, rows.spans + first, rows.count - first});
        sweep(filter, held, probes, range, same_roster);
        empty_tile(filter, held);
        first += held.count;
        /* A member counts as done once it has met all of its group. */
        uint64_t done = first * probes.count / members;
        SM_TRY(sm_progress(join->task.job, filter->thread, done - reported));
        reported = done;
    }
    return sm_progress(join->task.job, filter->thread,
                       rows.count * probes.count / members - reported);
}
