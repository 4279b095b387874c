/* Brings the members of each worker's groups into memory, in rounds of as many groups as fit. A
 * group that is too large for a round is joined piece against piece. Where many rounds would each
 * scan all the records, one scan first copies out the records of each. */
#include "engine/star/join_tile.h"

#include "io/radix.h"

#include <stdatomic.h>

enum {
    POSTING_WORDS = (sizeof(sm_posting) + sizeof(sm_span)) / 4,
    GLANCED_MARKS = 12,
    MOST_WORDS = 1 << 30,
    MOST_ROUNDS = 1024, /* that one scan serves */
    COPY_COST = 6       /* in scans of a record */
};

typedef struct group_round {
    sm_range groups;
    uint64_t words;  /* the most that its members' records have */
    uint64_t needed; /* the most words that they take in memory */
    bool shared;
    sm_range records; /* where in the file to find them */
    sm_writer copy;
} group_round;

typedef struct sm_sweeper {
    sm_sparse_join *join;
    int32_t number;
    int32_t workers;
    sm_window window;
    uint32_t *words;
    size_t capacity;
    group_round *rounds;
    size_t round_capacity;
    size_t round_count;
    sm_range copies; /* its part of the file, past the records */
    sm_sparse_filter filter;
} sweeper;

/* Loaded members. Records fill its room from the bottom, and postings and spans from the top. */
typedef struct piece {
    sm_range groups;
    sm_range records;           /* the words of the file that were scanned */
    const struct piece *others; /* it takes the members that this one lacks; NULL: the worker's */
    sm_range room;              /* the worker's words that are still free */
    sm_posting *postings;
    size_t count;
} piece;

static void lay_out(sm_plan *plan, void *state)
{
    sm_sparse_join *join = state;
    const sm_rows *rows = &join->task.data->rows;
    uint64_t longest = sm_longest_record(rows);
    uint64_t useful = 2 * sm_all_records(rows) + POSTING_WORDS * rows->entries;
    uint64_t fewest = sm_max(2 * (longest + POSTING_WORDS + 2), SM_BLOCK_BYTES);
    uint64_t words = sm_clamp(plan->room / plan->threads / 4, fewest, sm_min(useful, MOST_WORDS));
    join->sweepers = sm_take(plan, "threads", plan->threads, sizeof *join->sweepers);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        sweeper *own = SM_SLOT(join->sweepers, thread);
        *own = (sweeper){
            .join = join,
            .capacity = sm_round_up(words, 4),
            .round_capacity = sm_min(words * 4 / SM_BLOCK_BYTES, MOST_ROUNDS),
        };
        sm_take_window(plan, thread, &own->window, sm_stream_bytes(plan) + 4 * longest);
        own->words = sm_take(plan, "records", own->capacity, 4);
        own->rounds = sm_take(plan, "records", own->round_capacity, sizeof *own->rounds);
        sm_take_sparse_filter(plan, thread, &own->filter, join);
        own->filter.words = own->words;
    }
}

static bool works_on(const sweeper *own, uint64_t group)
{
    int32_t worker = own->join->groups[group].worker;
    return worker == own->number || worker == SM_EVERY_WORKER;
}

static bool within(uint64_t value, sm_range range)
{
    return value - range.first < range.end - range.first;
}

/* Whether a record may be in one of the groups, found without branches. It reads GLANCED_MARKS
 * words of marks, however many the record has. */
static bool glance(const sm_record *record, sm_range groups)
{
    typedef int32_t four __attribute__((vector_size(16)));
    typedef uint32_t four_marks __attribute__((vector_size(16)));
    four found = {0};
#pragma GCC unroll 4
    for (int32_t first = 0; first < GLANCED_MARKS; first += 4) {
        four_marks marks;
        memcpy(&marks, record->marks + first, sizeof marks);
        four group = (four)(marks >> 16);
        found |= (group >= (int32_t)groups.first) & (group < (int32_t)groups.end) &
                 ((four){0, 1, 2, 3} + first < (int32_t)record->mark_count);
    }
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return (halves[0] | halves[1] | (record->mark_count > GLANCED_MARKS)) != 0;
}

typedef bool record_visitor(sweeper *own, void *state, const sm_record *record, uint64_t at);

/* Visits at least the records that are in one of the groups. If the visitor declines one,
 * `records` is cut off before it. */
__attribute__((always_inline)) static inline sm_status
scan_records(sweeper *own, sm_range *records, sm_range groups, record_visitor *visit, void *state)
{
    for (uint64_t first = records->first, at = 0; first < records->end; first += at) {
        size_t count = sm_min(own->window.capacity / 4, records->end - first);
        const void *words = NULL;
        SM_TRY(sm_window_fetch(&own->window, (sm_array){own->join->records, 0}, first * 4,
                               count * 4, &words));
        for (at = 0; at + sm_record_words(0, 0) <= count;) {
            const sm_record *record = (const sm_record *)((const uint32_t *)words + at);
            uint64_t length = sm_record_words(record->mark_count, record->term_count);
            if (at + length > count)
                break;
            bool near_end = at + sm_record_words(GLANCED_MARKS, 0) > count;
            if ((near_end || glance(record, groups)) && !visit(own, state, record, first + at)) {
                records->end = first + at;
                return SM_OK;
            }
            at += length;
        }
    }
    return SM_OK;
}

static bool takes(const sweeper *own, const piece *loaded, uint16_t group, uint32_t row,
                  uint64_t at)
{
    if (!within(group, loaded->groups) || !works_on(own, group))
        return false;
    bool mine = own->join->groups[group].worker == own->number ||
                row % (uint32_t)own->workers == (uint32_t)own->number;
    mine = mine && within(sm_member_place(group, row), own->join->share);
    return loaded->others ? !mine || !within(at, loaded->others->records) : mine;
}

/* Takes the record if it has members for the piece, and declines it if it does not fit. Only a
 * piece of one group can run out of room, so no record is taken in part. */
static bool offer(sweeper *own, void *state, const sm_record *record, uint64_t at)
{
    piece *loaded = state;
    uint64_t words = sm_record_words(record->mark_count, record->term_count);
    uint64_t offset = loaded->room.first;
    for (const sm_mark *mark = record->marks; mark < record->marks + record->mark_count; mark++) {
        if (!takes(own, loaded, mark->group, record->row, at))
            continue;
        if (offset + words + POSTING_WORDS > loaded->room.end)
            return false;
        if (loaded->room.first == offset)
            memcpy(own->words + offset, record, words * 4);
        loaded->room = (sm_range){offset + words, loaded->room.end - POSTING_WORDS};
        *--loaded->postings = (sm_posting){(uint32_t)offset, *mark};
        loaded->count++;
    }
    return true;
}

/* Scans the piece's records until it is full. */
static sm_status load(sweeper *own, piece *loaded)
{
    loaded->postings = (sm_posting *)(own->words + loaded->room.end);
    SM_TRY(scan_records(own, &loaded->records, loaded->groups, offer, loaded));
    sm_radix_sort((sm_sorter_shape){sizeof(sm_posting), 1}, loaded->postings,
                  loaded->postings - loaded->count, (uint32_t)loaded->count);
    return sm_progress(own->join->task.job, own->filter.thread, 0);
}

/* The members of a group, which is no lower than that of the last call with this cursor. */
static sm_roster next_roster(const piece *loaded, size_t *cursor, uint64_t group)
{
    size_t first = *cursor;
    while (first < loaded->count && loaded->postings[first].mark.group < group)
        first++;
    size_t end = first;
    while (end < loaded->count && loaded->postings[end].mark.group == group)
        end++;
    *cursor = end;
    return (sm_roster){loaded->postings + first, (sm_span *)(loaded->postings - loaded->count),
                       end - first};
}

static sm_status filter_pieces(sweeper *own, const piece *rows, const piece *probes)
{
    size_t row_cursor = 0;
    size_t probe_cursor = 0;
    while (probe_cursor < probes->count) {
        uint16_t group = probes->postings[probe_cursor].mark.group;
        sm_roster probe_roster = next_roster(probes, &probe_cursor, group);
        sm_roster row_roster = next_roster(rows, &row_cursor, group);
        if (row_roster.count > 0)
            SM_TRY(sm_filter_rosters(&own->filter, row_roster, probe_roster));
    }
    return SM_OK;
}

/* Each member is in one piece of its worker, which meets itself and then all other members. */
static sm_status join_round(sweeper *own, const group_round *next)
{
    sm_range all = next->records;
    size_t room = next->needed <= own->capacity ? own->capacity : own->capacity / 2;
    for (sm_range left = all; left.first < left.end;) {
        piece rows = {.groups = next->groups, .records = left, .room = {0, room}};
        SM_TRY(load(own, &rows));
        SM_TRY(filter_pieces(own, &rows, &rows));
        bool whole = !next->shared && left.first == all.first && rows.records.end == all.end;
        sm_range rest = room == own->capacity ? rows.room : (sm_range){room, own->capacity};
        for (sm_range unmet = all; !whole && rows.count > 0 && unmet.first < unmet.end;) {
            piece probes = {
                .groups = next->groups, .records = unmet, .others = &rows, .room = rest};
            SM_TRY(load(own, &probes));
            SM_TRY(filter_pieces(own, &rows, &probes));
            unmet.first = probes.records.end;
        }
        left.first = rows.records.end;
    }
    return SM_OK;
}

/* As many groups as fit, with at least one of the worker's if any is left. A piece holds a record
 * once, however many of its groups the row is in. */
static group_round plan_round(const sweeper *own, uint64_t first)
{
    const sm_sparse_join *join = own->join;
    uint64_t all = join->record_words;
    group_round next = {.groups = {first, first}, .records = {0, all}};
    uint64_t words = 0;
    uint64_t members = 0;
    for (; next.groups.end < join->group_count; next.groups.end++) {
        if (!works_on(own, next.groups.end))
            continue;
        const sm_column_group *group = &join->groups[next.groups.end];
        bool shared = next.shared || group->worker == SM_EVERY_WORKER;
        words += group->words;
        members += group->members;
        uint64_t needed = sm_min(words, shared ? 2 * all : all) + members * POSTING_WORDS;
        if (needed > own->capacity && next.needed > 0)
            break;
        next.words = sm_min(words, all);
        next.needed = needed;
        next.shared = shared;
    }
    return next;
}

/* Plans rounds for as long as the copies of their records would fit, and gives the size of those.
 */
static uint64_t plan_rounds(sweeper *own, uint64_t first)
{
    uint64_t most = own->copies.end > 0 ? own->copies.end - own->copies.first
                                        : SM_MOST_COPIES * own->join->record_words /
                                              sm_threads(own->join->task.job);
    uint64_t words = 0;
    for (own->round_count = 0; own->round_count < own->round_capacity; own->round_count++) {
        group_round next = plan_round(own, first);
        if (next.words == 0 || (words > 0 && words + next.words > most))
            break;
        own->rounds[own->round_count] = next;
        words += next.words;
        first = next.groups.end;
    }
    return words;
}

static sm_range planned_groups(const sweeper *own)
{
    return (sm_range){own->rounds[0].groups.first, own->rounds[own->round_count - 1].groups.end};
}

static bool copy_record(sweeper *own, void *state, const sm_record *record, uint64_t at)
{
    (void)at;
    sm_range groups = *(const sm_range *)state;
    for (const sm_mark *mark = record->marks; mark < record->marks + record->mark_count; mark++) {
        if (!within(mark->group, groups) || !works_on(own, mark->group))
            continue;
        group_round *found = own->rounds;
        for (size_t count = own->round_count; count > 1; count -= count / 2)
            found += found[count / 2].groups.first <= mark->group ? count / 2 : 0;
        sm_write(&found->copy, record, 4 * sm_record_words(record->mark_count, record->term_count));
        groups.first = found->groups.end;
    }
    return true;
}

/* Gives each planned round records of its own. The worker's words serve as the write buffers. */
static sm_status copy_records(sweeper *own, uint64_t words)
{
    if (own->copies.end == 0) {
        own->copies.first =
            own->join->record_words + atomic_fetch_add(&own->join->copy_words, words);
        own->copies.end = own->copies.first + words;
    }
    size_t buffer_words = own->capacity / own->round_count;
    uint64_t first = own->copies.first;
    for (size_t index = 0; index < own->round_count; first += own->rounds[index++].words)
        own->rounds[index].copy = (sm_writer){
            .channel = own->window.channel,
            .buffer = (unsigned char *)(own->words + index * buffer_words),
            .capacity = 4 * sm_min(buffer_words, own->window.capacity / 4),
            .array = {own->join->records, 4 * first},
        };
    sm_range groups = planned_groups(own);
    SM_TRY(
        scan_records(own, &(sm_range){0, own->join->record_words}, groups, copy_record, &groups));
    for (group_round *next = own->rounds; next < own->rounds + own->round_count; next++) {
        SM_TRY(sm_writer_flush(&next->copy));
        next->records.first = next->copy.array.offset / 4;
        next->records.end = next->records.first + sm_writer_length(&next->copy) / 4;
    }
    return SM_OK;
}

static sm_status sweep_groups(void *state, unsigned thread)
{
    const sm_sparse_join *join = state;
    sweeper *own = &join->sweepers[thread];
    for (uint64_t first = 0, words = 0; own->workers > 0 && (words = plan_rounds(own, first)) > 0;
         first = planned_groups(own).end) {
        if ((own->round_count - 1) * join->record_words > COPY_COST * words)
            SM_TRY(copy_records(own, words));
        for (size_t index = 0; index < own->round_count; index++)
            SM_TRY(join_round(own, &own->rounds[index]));
    }
    return sm_flush_edges(&own->filter.sink);
}

static sm_status run(sm_job *job, void *state)
{
    sm_sparse_join *join = state;
    int32_t threads = (int32_t)sm_agree(job, sm_threads(job), SM_MIN);
    int32_t workers = threads * job->ranks;
    for (int32_t thread = 0; thread < threads; thread++) {
        join->sweepers[thread].number = thread * job->ranks + job->rank;
        join->sweepers[thread].workers = workers;
    }
    sm_pass_begin(job, "join", (unsigned)join->task.edges->shares.position.done,
                  sm_deal_groups(join, workers) / (uint64_t)job->ranks);
    SM_TRY(sm_parallel(job, sweep_groups, join));
    sm_pass_end(job);
    return SM_OK;
}

sm_phase sm_sweep_phase(sm_sparse_join *join)
{
    return (sm_phase){
        .name = "sweep", .lay_out = lay_out, .run = run, .state = join, .threads = SM_ALL_THREADS};
}
