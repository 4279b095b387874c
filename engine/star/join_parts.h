/* What the files of the join share. doc/join.md describes the method. */
#ifndef SM_ENGINE_STAR_JOIN_PARTS_H
#define SM_ENGINE_STAR_JOIN_PARTS_H

#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"
#include "engine/star/join_similarity.h"

typedef struct sm_join_task {
    sm_job *job;
    const sm_data *data;
    sm_metric metric;
    double least;        /* the lowest similarity of neighbors */
    double least_cosine; /* below the true cosine of the weighed rows of any neighbors */
    sm_edges *edges;
} sm_join_task;

/* Dense rows, and sparse rows that are nearly so. */

size_t sm_dense_join_floor(const sm_join_task *task);
void sm_dense_join_describe(const sm_join_task *task);
sm_status sm_dense_join(sm_join_task *task);

/* Sparse rows. Columns are ordered from the rarest to the commonest and cut into groups. The reach
 * of a unit row at a group is the length of its part from that group on. The row is a member of
 * each group in which it has an entry and a reach of at least least_cosine.
 *
 * Neighbors are both members of the group of their rarest shared column, since their cosine is at
 * most the product of their reaches there. So they are members of a first group together, and have
 * no column in common before it. That group alone proposes the pair. */

enum {
    SM_LEVELS = 256,
    SM_UNIT_WEIGHT = 65534, /* a term's weight is above its unit row's |value| times this */
    SM_GROUP_PLACES = 1 << 16,
    SM_MOST_COPIES = 2, /* on scratch at a time, as a multiple of the records */
    SM_EVERY_WORKER = -1,
    SM_NO_WORKER = -2
};

typedef struct sm_column_group {
    uint64_t words; /* of its members' records */
    uint32_t members;
    int32_t worker;
} sm_column_group;

/* A membership. Members are ordered by level: the reach is at most 1 - level / SM_LEVELS, or where
 * one group has all columns, longer rows have lower levels. */
typedef struct sm_mark {
    uint8_t skipped; /* so many of the first terms, at least, belong to earlier groups */
    uint8_t level;
    uint16_t group;
} sm_mark;

/* A row as the filter sees it. Its terms follow its marks, which are in the order of the groups. */
typedef struct sm_record {
    uint32_t row;
    uint32_t term_count;
    uint32_t mark_count;
    sm_mark marks[];
} sm_record;

/* Records are measured in words of 4 bytes, the size of a mark and of a term. */
static inline uint64_t sm_record_words(uint64_t marks, uint64_t terms)
{
    return sizeof(sm_record) / 4 + marks + terms;
}

static inline uint64_t sm_longest_record(const sm_rows *rows)
{
    return sm_record_words(sm_min(rows->longest_row, UINT16_MAX), rows->longest_row);
}

/* The most words that all records can have. */
static inline uint64_t sm_all_records(const sm_rows *rows)
{
    return rows->count * sm_record_words(0, 0) + 2 * rows->entries;
}

/* The state of the three phases, which run inside the one that holds the groups. */
typedef struct sm_sparse_join {
    sm_join_task task;
    sm_grouping resumed; /* zeroed unless the search is under way */
    sm_column_group *groups;
    uint32_t group_count;
    unsigned cell_bits;
    double cost; /* of all groups, estimated in sweeps of one term past a tile */
    bool one_group;
    uint32_t first_folded;  /* with one group: see sm_mark_one_group */
    const sm_file *records; /* in no set order */
    _Atomic uint64_t record_words;
    _Atomic uint64_t copy_words; /* that follow the records */
    sm_range share;              /* under way, as places: see sm_member_place */
    sm_claims claims;
    struct sm_recorder *recorders;
    struct sm_sweeper *sweepers;
    struct sm_verifier *verifiers;
} sm_sparse_join;

/* Groups the columns, and writes the records. */
sm_phase sm_record_phase(sm_sparse_join *join);

/* A pair belongs to the share that has the place of its first member. The places of a group follow
 * those of the one before, and its rows are spread evenly over them. */
static inline uint64_t sm_member_place(uint64_t group, uint32_t row)
{
    return group * SM_GROUP_PLACES + row * 0x9e3779b1U / (UINT32_MAX / SM_GROUP_PLACES + 1);
}

/* Sets the share under way, and the worker of each group. Gives the members in the share. */
uint64_t sm_deal_groups(sm_sparse_join *join, int32_t workers);

/* Writes this rank's candidates in that share, among which are all its pairs of neighbors. */
sm_phase sm_sweep_phase(sm_sparse_join *join);

/* Writes the candidates that are neighbors as edges. */
sm_phase sm_verify_phase(sm_sparse_join *join);

/* A column's cell in a table of 2^bits. Columns that fit the table have a cell each. */
static inline uint32_t sm_column_cell(uint32_t column, unsigned bits)
{
    return (column + (column >> bits) * 0x9e3779b1U) & ((1U << bits) - 1);
}

/* The bits of the largest power of two within `count`, which is at least 1. */
static inline unsigned sm_floor_bits(uint64_t count)
{
    return 63 - (unsigned)__builtin_clzll(count);
}

#endif
