/* Counts the columns, groups them, and rewrites each sparse row as a record for the filter.
 * Columns that share a cell of the table count as one, which can only raise a score. */
#include "engine/star/join_parts.h"

#include <stdatomic.h>

enum {
    FEWEST_CELLS = 1024,
    MOST_CELLS = 1 << 22,
    CLASSES = 8 * 32,
    SAMPLED_ROWS = 512,
    /* Costs, in sweeps of one term past a tile. */
    MEMBER_COST = 40,
    LOADED_TERM_COST = 4,
    PROBE_COST = 4
};

/* Takes the place of a cell's count once the columns are grouped. */
typedef union cell {
    uint32_t count;
    struct {
        uint16_t key;
        uint16_t group;
    };
} cell;

typedef struct sm_recorder {
    sm_sparse_join *join;
    unsigned thread;
    sm_scan scan;
    cell *cells; /* the first thread's serve all, once they are summed */
    unsigned cell_bits;
    sm_column_group *groups;
    uint64_t *entries; /* of one row: group, key and weight, from the high bits down */
    sm_term *terms;
    uint32_t *buffer;
    size_t capacity;
    size_t used;
} recorder;

static void lay_out(sm_plan *plan, void *state)
{
    sm_sparse_join *join = state;
    const sm_rows *rows = &join->task.data->rows;
    uint64_t useful = sm_min(2 * sm_min(rows->columns, rows->entries), MOST_CELLS + 1) - 1;
    uint64_t cells = sm_clamp(plan->room / 8 / plan->threads, FEWEST_CELLS,
                              rows->entries ? useful : FEWEST_CELLS);
    join->recorders = sm_take(plan, "threads", plan->threads, sizeof *join->recorders);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        recorder *own = SM_SLOT(join->recorders, thread);
        *own = (recorder){.join = join, .thread = thread, .cell_bits = sm_floor_bits(cells)};
        sm_take_scan(plan, thread, &own->scan, rows, sm_stream_bytes(plan));
        own->cells = sm_take(plan, "column counts", 1ULL << own->cell_bits, sizeof(cell));
        own->groups = thread
                          ? sm_take(plan, "column groups", join->group_count, sizeof *own->groups)
                          : join->groups;
        own->entries = sm_take(plan, "rows", rows->longest_row, sizeof *own->entries);
        own->terms = sm_take(plan, "rows", rows->longest_row, sizeof *own->terms);
        own->capacity = sm_stream_bytes(plan) / 4 + sm_longest_record(rows);
        own->buffer = sm_take(plan, "write buffers", own->capacity, 4);
    }
}

static sm_status count_batch(void *state, const sm_batch *batch)
{
    recorder *own = state;
    SM_TRY(sm_check_batch(own->join->task.job, own->join->task.data, batch));
    unsigned bits = own->cell_bits;
    uint64_t entries = batch->starts[batch->count] - batch->starts[0];
    for (uint64_t entry = 0; entry < entries; entry++)
        own->cells[sm_column_cell(batch->indices[entry], bits)].count++;
    return SM_OK;
}

static sm_status count_columns(void *state, unsigned thread)
{
    sm_sparse_join *join = state;
    recorder *own = &join->recorders[thread];
    memset(own->cells, 0, sizeof(cell) << own->cell_bits);
    memset(own->groups, 0, join->group_count * sizeof *own->groups);
    return sm_visit_claims(join->task.job, thread, &own->scan, &join->claims, count_batch, own);
}

/* Rises with the count, in eight steps for each doubling. */
static unsigned size_class(uint32_t count)
{
    if (count < 8)
        return count;
    unsigned shift = sm_floor_bits(count) - 3;
    return 8 * shift + (count >> shift);
}

/* Orders the cells by class. A group has about a tile of entries, or one common column. Keys count
 * from the commonest column, so that the busy ones share few cache lines. */
static void group_columns(sm_sparse_join *join, unsigned threads)
{
    cell *cells = join->recorders[0].cells;
    uint32_t cell_count = 1U << join->recorders[0].cell_bits;
    uint64_t entries_before[CLASSES + 1] = {0};
    uint32_t cells_before[CLASSES + 1] = {0};
    for (uint32_t index = 0; index < cell_count; index++) {
        for (unsigned thread = 1; thread < threads; thread++)
            cells[index].count += join->recorders[thread].cells[index].count;
        entries_before[size_class(cells[index].count) + 1] += cells[index].count;
        cells_before[size_class(cells[index].count) + 1]++;
    }
    for (unsigned step = 0; step < CLASSES; step++) {
        entries_before[step + 1] += entries_before[step];
        cells_before[step + 1] += cells_before[step];
    }
    uint64_t size = sm_max(entries_before[CLASSES] / join->group_count + 1, SM_SWEEP_ROWS);
    for (uint32_t index = 0; index < cell_count; index++) {
        uint32_t count = cells[index].count;
        unsigned step = size_class(count);
        cells[index].key = (uint16_t)(cell_count - ++cells_before[step]);
        cells[index].group = (uint16_t)(entries_before[step] / size);
        entries_before[step] += count;
    }
}

/* Lists the row's nonzero entries. The key of a negative value is inverted, since only products of
 * like signs raise a cosine. */
static uint32_t list_entries(recorder *own, sm_row row)
{
    sm_metric metric = own->join->task.metric;
    sm_dtype dtype = own->scan.rows->dtype;
    sm_norm norm = sm_sparse_norm(metric, dtype, row);
    if (isnan(norm.square))
        return 0;
    const cell *cells = own->join->recorders[0].cells;
    double factor = SM_UNIT_WEIGHT / sqrt(norm.square);
    uint32_t count = 0;
    for (uint32_t entry = 0; entry < row.length; entry++) {
        double value = sm_weigh(metric, sm_sparse_value(dtype, row, entry), norm.scale);
        cell column = cells[sm_column_cell(row.indices[entry], own->cell_bits)];
        uint32_t key = value < 0 ? column.key ^ UINT16_MAX : column.key;
        uint32_t weight = (uint32_t)(fabs(value) * factor) + 1;
        if (value != 0)
            own->entries[count++] = (uint64_t)column.group << 32 | key << 16 | weight;
    }
    return count;
}

static sm_term term_of(uint64_t entry)
{
    return (sm_term){(uint16_t)(entry >> 16), (uint16_t)entry};
}

static uint64_t square_of(uint64_t entry)
{
    return (entry & UINT16_MAX) * (entry & UINT16_MAX);
}

static void sift_down(uint64_t *heap, size_t count, size_t at)
{
    uint64_t moved = heap[at];
    for (size_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1] < heap[child];
        if (moved <= heap[child])
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* Takes the entries in order of their groups for as long as the reach suffices. The weights are
 * rounded up, and so is the reach. */
static void mark_groups(recorder *own, sm_record *record)
{
    uint64_t *heap = own->entries;
    uint32_t left = record->term_count;
    uint64_t square = 0;
    for (uint32_t index = 0; index < left; index++)
        square += square_of(heap[index]);
    for (uint32_t index = left / 2; index-- > 0;)
        sift_down(heap, left, index);
    double least = own->join->task.least_cosine * SM_UNIT_WEIGHT;
    uint32_t taken = 0;
    for (uint32_t last = UINT32_MAX; left > 0 && (double)square >= least * least; taken++) {
        uint32_t group = (uint32_t)(heap[0] >> 32);
        double lost = 1 - sqrt((double)square) / SM_UNIT_WEIGHT;
        record->marks[record->mark_count] = (sm_mark){
            .skipped = (uint8_t)sm_min(taken, UINT8_MAX),
            .level = (uint8_t)(lost > 0 ? lost * SM_LEVELS : 0),
            .group = (uint16_t)group,
        };
        record->mark_count += group != last;
        last = group;
        square -= square_of(heap[0]);
        own->terms[taken] = term_of(heap[0]);
        heap[0] = heap[--left];
        sift_down(heap, left, 0);
    }
    for (uint32_t index = 0; index < left; index++)
        own->terms[taken + index] = term_of(heap[index]);
}

/* The shorter row of a pair will be the probe, whose terms are what a sweep costs. Random low bits
 * spread rows of one length over several levels. */
static void mark_one_group(recorder *own, sm_record *record)
{
    unsigned length = size_class((uint32_t)sm_min(record->term_count, UINT16_MAX)) / 2;
    unsigned level = SM_LEVELS - 1 - 4 * length - sm_mix(record->row) % 4;
    record->marks[record->mark_count++] = (sm_mark){.level = (uint8_t)level};
    for (uint32_t index = 0; index < record->term_count; index++)
        own->terms[index] = term_of(own->entries[index]);
}

/* Builds the record at the end of the buffer. Its terms are left in own->terms. */
static sm_record *mark_row(recorder *own, uint64_t number, sm_row row)
{
    sm_record *record = (sm_record *)(own->buffer + own->used);
    *record = (sm_record){.row = (uint32_t)number, .term_count = list_entries(own, row)};
    if (record->term_count > 0 && own->join->one_group)
        mark_one_group(own, record);
    else
        mark_groups(own, record);
    return record;
}

/* Groups prune the pairs of short rows, but long rows meet in so many that it is cheaper to score
 * each pair once. This prices both ways on a sample that is the same on every rank. */
static sm_status choose_grouping(sm_sparse_join *join)
{
    recorder *own = &join->recorders[0];
    uint64_t count = own->scan.rows->count;
    uint64_t sampled = sm_min(count, SAMPLED_ROWS);
    double tiles_per_row = (double)count / (double)sm_max(sampled, 1) / SM_SWEEP_ROWS;
    double grouped = 0;
    double whole = 0;
    for (uint64_t index = 0; index < sampled; index++) {
        sm_range stretch = sm_share((sm_range){0, count}, index, sampled);
        uint64_t number = stretch.first + sm_mix(index) % (stretch.end - stretch.first);
        sm_row row;
        SM_TRY(sm_scan_row(&own->scan, number, &row));
        const sm_record *record = mark_row(own, number, row);
        whole += (record->term_count + PROBE_COST) * (double)index * tiles_per_row;
        for (const sm_mark *mark = record->marks; mark < record->marks + record->mark_count;
             mark++) {
            double terms = record->term_count - mark->skipped;
            double tiles = join->groups[mark->group].members++ * tiles_per_row;
            grouped += MEMBER_COST + terms * LOADED_TERM_COST + (terms + PROBE_COST) * tiles;
        }
    }
    memset(join->groups, 0, join->group_count * sizeof *join->groups);
    /* Where a cosine of 0 suffices, neighbors need not share a column. */
    join->one_group = whole < grouped || join->task.least_cosine <= 0;
    return SM_OK;
}

static sm_status flush_records(recorder *own)
{
    sm_sparse_join *join = own->join;
    size_t words = own->used;
    own->used = 0;
    uint64_t first = atomic_fetch_add(&join->record_words, words);
    return sm_channel_write(sm_thread_channel(join->task.job, own->thread),
                            (sm_array){join->records, 0}, first * 4, own->buffer, words * 4);
}

static sm_status record_batch(void *state, const sm_batch *batch)
{
    recorder *own = state;
    const sm_rows *rows = own->scan.rows;
    for (size_t index = 0; index < batch->count; index++) {
        if (own->used + sm_longest_record(rows) > own->capacity)
            SM_TRY(flush_records(own));
        sm_record *record = mark_row(own, batch->first + index, sm_batch_row(rows, batch, index));
        uint64_t words = sm_record_words(record->mark_count, record->term_count);
        for (uint32_t mark = 0; mark < record->mark_count; mark++) {
            own->groups[record->marks[mark].group].members++;
            own->groups[record->marks[mark].group].words += words;
        }
        memcpy(record->marks + record->mark_count, own->terms,
               record->term_count * sizeof *own->terms);
        own->used += record->mark_count ? words : 0;
    }
    return SM_OK;
}

static sm_status record_rows(void *state, unsigned thread)
{
    sm_sparse_join *join = state;
    recorder *own = &join->recorders[thread];
    SM_TRY(sm_visit_claims(join->task.job, thread, &own->scan, &join->claims, record_batch, own));
    return flush_records(own);
}

static sm_status run(sm_job *job, void *state)
{
    sm_sparse_join *join = state;
    unsigned threads = sm_threads(job);
    sm_range all = {0, join->task.data->rows.count};
    sm_pass_begin(job, "index", 0, 2 * all.end);
    /* The ranks divide the work by groups, so theirs must be the same. */
    int64_t sizes[2] = {join->group_count, join->recorders[0].cell_bits};
    sm_reduce(job, sizes, 2, SM_MIN);
    join->group_count = (uint32_t)sizes[0];
    for (unsigned thread = 0; thread < threads; thread++)
        join->recorders[thread].cell_bits = (unsigned)sizes[1];

    sm_claims_start(&join->claims, all, 1, threads);
    SM_TRY(sm_parallel(job, count_columns, join));
    group_columns(join, threads);
    SM_TRY(choose_grouping(join));
    sm_claims_start(&join->claims, all, 1, threads);
    SM_TRY(sm_parallel(job, record_rows, join));
    for (unsigned thread = 1; thread < threads; thread++)
        for (uint32_t group = 0; group < join->group_count; group++) {
            join->groups[group].members += join->recorders[thread].groups[group].members;
            join->groups[group].words += join->recorders[thread].groups[group].words;
        }
    sm_pass_end(job);
    return SM_OK;
}

sm_phase sm_record_phase(sm_sparse_join *join)
{
    return (sm_phase){
        .name = "index", .lay_out = lay_out, .run = run, .state = join, .threads = SM_ALL_THREADS};
}
