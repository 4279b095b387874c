/* Turns a sparse row into the terms and marks of its record. A marker serves one thread. */
#ifndef SM_ENGINE_STAR_JOIN_MARKS_H
#define SM_ENGINE_STAR_JOIN_MARKS_H

#include "engine/star/join_parts.h"

/* Columns that share a cell count as one, which can only raise a score. */
typedef union sm_cell {
    uint32_t count; /* of entries, until the columns are grouped */
    struct {
        uint16_t key;
        uint16_t group;
    };
} sm_cell;

typedef struct sm_marker {
    const sm_join_task *task;
    const sm_cell *cells;
    unsigned cell_bits;
    uint64_t *entries; /* of one row: group, key and weight, from the high bits down */
    uint32_t entry_count;
    sm_term *terms; /* of the last record; both have room for the longest row */
} sm_marker;

enum {
    SM_SIZE_CLASSES = 8 * 32
};

/* Rises with the count, in eight steps for each doubling. */
static inline unsigned sm_size_class(uint32_t count)
{
    if (count < 8)
        return count;
    unsigned shift = sm_floor_bits(count) - 3;
    return 8 * shift + (count >> shift);
}

/* Takes the row that the next two functions work on. */
void sm_list_entries(sm_marker *marker, sm_row row);

/* Marks the groups in which the row has at least this reach. It uses the entries up. */
void sm_mark_groups(sm_marker *marker, double least_reach, sm_record *record);

/* Marks the row for one group of all columns, in which those of the groups from `first_folded` on
 * are folded into one term. */
void sm_mark_one_group(sm_marker *marker, uint32_t first_folded, sm_record *record);

#endif
