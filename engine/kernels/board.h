/* The filter for rows that each need only a few of the centers. The centers lie across the lanes,
 * in panels, so that any list of rows can be scored without repacking. */
#ifndef SM_ENGINE_KERNELS_BOARD_H
#define SM_ENGINE_KERNELS_BOARD_H

#include "engine/kernels/kernel.h"
#include "io/sizes.h"

enum {
    SM_PANEL_CENTERS = 16,
    SM_MOST_GROUPS = 64
};

/* Probes side by side. Empty lanes have an infinite bias, and are otherwise zero. */
typedef struct sm_panel {
    _Alignas(64) float gain[SM_PANEL_CENTERS];
    float bias[SM_PANEL_CENTERS];
    int32_t offsets[2 * SM_PANEL_CENTERS]; /* this and the next in the kernel's order */
    uint32_t words[];
} sm_panel;

static inline size_t sm_panel_bytes(uint32_t depth)
{
    return sizeof(sm_panel) + sizeof(uint32_t) * SM_PANEL_CENTERS * (depth + depth % 2);
}

/* Centers have places in a list of panels, which is cut into groups of equal size. */
typedef struct sm_panels {
    unsigned char *memory;
    sm_precision precision;
    uint32_t depth;
    uint32_t groups;
    uint32_t group_size; /* in places; whole panels */
    sm_spread spread;
} sm_panels;

#define SM_LEVEL_UNIT 0x1p-12F

enum {
    SM_TOP_LEVEL = UINT16_MAX,
    SM_LEVEL_GRAIN = 8
};

/* What a row keeps between passes, in the frame's units. */
typedef struct sm_row_bounds {
    float upper;       /* on the distance to its own center */
    uint16_t levels[]; /* for each group: no other center in it is nearer, in SM_LEVEL_UNITs */
} sm_row_bounds;

static inline size_t sm_bounds_bytes(uint32_t groups)
{
    return sizeof(sm_row_bounds) + sm_round_up(groups, SM_LEVEL_GRAIN) * sizeof(uint16_t);
}

/* How far the centers have moved, at most. */
typedef struct sm_drifts {
    float levels[SM_MOST_GROUPS]; /* by group, in whole levels */
    const float *centers;
    uint32_t groups;
} sm_drifts;

/* Rows that search the panels together. Arrays by row have room for SM_PANEL_CENTERS more than the
 * capacity, but for the last three. */
typedef struct sm_board {
    uint32_t capacity;
    uint32_t rows;

    const void **values; /* these are the caller's */
    sm_row_bounds **bounds;
    float *upper;
    uint32_t *own_places; /* of a center that is no rival */
    uint32_t *own_groups; /* its group, or SM_MOST_GROUPS for none */
    uint32_t *needs[2];   /* the low and high half of a bit for each group to try */

    float *scale; /* these three as in a tile */
    float *square;
    float *error;
    float *reach;  /* at least the length of the true row */
    float *limits; /* the highest score of a rival, when the last were found */

    uint32_t active_count;
    uint32_t *active; /* rows */
    uint32_t *rivals; /* the places of theirs, in that order */

    uint32_t *words; /* sm_probe_words for each row */
    float *scores;   /* by group, row and place in the group */
    float *lowest;   /* by row and group, in whole panels; infinite between searches */
} sm_board;

static inline float *sm_scores_of(const sm_panels *panels, const sm_board *board, size_t group,
                                  size_t row)
{
    return board->scores + (group * board->capacity + row) * panels->group_size;
}

static inline float *sm_lowest_of(const sm_panels *panels, const sm_board *board, size_t row)
{
    return board->lowest + row * sm_round_up(panels->groups, SM_PANEL_CENTERS);
}

#endif
