#include "engine/star/join_marks.h"

/* The key of a negative value is inverted, since only products of
 * like signs raise a cosine. */
void sm_list_entries(sm_marker *marker, sm_row row)
{
    sm_metric metric = marker->task->metric;
    sm_dtype dtype = marker->task->data->rows.dtype;
    sm_norm norm = sm_sparse_norm(metric, dtype, row);
    uint32_t length = isnan(norm.square) ? 0 : row.length;
    const sm_cell *cells = marker->cells;
    unsigned bits = marker->cell_bits;
    double factor = SM_UNIT_WEIGHT / sqrt(norm.square);
    uint32_t count = 0;
    for (uint32_t entry = 0; entry < length; entry++) {
        double value = sm_weigh(metric, sm_sparse_value(dtype, row, entry), norm.scale);
        sm_cell column = cells[sm_column_cell(row.indices[entry], bits)];
        uint32_t key = value < 0 ? column.key ^ UINT16_MAX : column.key;
        uint32_t weight = (uint32_t)(fabs(value) * factor) + 1;
        if (value != 0)
            marker->entries[count++] = (uint64_t)column.group << 32 | key << 16 | weight;
    }
    marker->entry_count = count;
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
void sm_mark_groups(sm_marker *marker, double least_reach, sm_record *record)
{
    uint64_t *heap = marker->entries;
    uint32_t left = record->term_count = marker->entry_count;
    record->mark_count = 0;
    uint64_t square = 0;
    for (uint32_t index = 0; index < left; index++)
        square += square_of(heap[index]);
    for (uint32_t index = left / 2; index-- > 0;)
        sift_down(heap, left, index);
    double least = least_reach * SM_UNIT_WEIGHT;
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
        marker->terms[taken] = term_of(heap[0]);
        heap[0] = heap[--left];
        sift_down(heap, left, 0);
    }
    for (uint32_t index = 0; index < left; index++)
        marker->terms[taken + index] = term_of(heap[index]);
}

/* The folded term weighs the length of the entries that it stands for. By the inequality of Cauchy
 * and Schwarz, that can only raise a score. */
static uint32_t fold_terms(sm_marker *marker, uint64_t first_folded)
{
    uint64_t square = 0;
    uint32_t count = 0;
    for (uint32_t index = 0; index < marker->entry_count; index++) {
        uint64_t entry = marker->entries[index];
        uint32_t kept = entry >> 32 < first_folded;
        marker->terms[count] = term_of(entry);
        count += kept;
        square += square_of(entry) * (1 - kept);
    }
    uint64_t weight = sm_min((uint64_t)sqrt((double)square) + 1, UINT16_MAX);
    if (square > 0)
        marker->terms[count++] = (sm_term){.key = 0, .weight = (uint16_t)weight};
    return count;
}

/* The shorter row of a pair will be the probe, whose terms are what a sweep costs. Random low bits
 * spread rows of one length over several levels. */
void sm_mark_one_group(sm_marker *marker, uint32_t first_folded, sm_record *record)
{
    record->term_count = fold_terms(marker, first_folded);
    unsigned length = sm_size_class((uint32_t)sm_min(record->term_count, UINT16_MAX)) / 2;
    unsigned level = SM_LEVELS - 1 - 4 * length - sm_mix(record->row) % 4;
    record->mark_count = record->term_count > 0;
    if (record->mark_count > 0)
        record->marks[0] = (sm_mark){.level = (uint8_t)level};
}
