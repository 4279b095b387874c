/* The search for edges as a row of shares, with a chance for a checkpoint after each. A share is
 * the same pairs for any budget, threads and ranks. */
#ifndef SM_ENGINE_STAR_SHARES_H
#define SM_ENGINE_STAR_SHARES_H

#include "engine/scan.h"

enum {
    SM_MOST_GROUPS = UINT16_MAX,
    SM_MOST_CELL_BITS = 22
};

/* How the sparse join has grouped the columns, which decides its shares. Otherwise zeroed. */
typedef struct sm_grouping {
    uint64_t groups;
    uint64_t cell_bits;
    uint64_t fingerprint;
} sm_grouping;

/* The state in a checkpoint. */
typedef struct sm_search_position {
    uint64_t done;  /* and so the number of the share under way */
    uint64_t count; /* 0 until the search has begun */
    sm_grouping grouping;
} sm_search_position;

/* Whether a search of these rows can have reached the position. */
bool sm_can_be_saved(const sm_search_position *position, const sm_rows *rows);

typedef sm_status sm_step(void *state);

/* Zeroed, it stands for a new search in one share. */
typedef struct sm_shares {
    sm_search_position position;
    sm_step *after_each; /* on all ranks, between phases or in one with room for a scan */
    void *state;
} sm_shares;

/* Calls `search` for each share that is left, on all ranks. A new search is cut into about `wanted`
 * shares, which should take some seconds each. */
sm_status sm_search_shares(sm_job *job, sm_shares *shares, double wanted, sm_step *search,
                           void *state);

/* The shares that a search of all pairs wants, if one has `cells` pairs of cells. */
double sm_shares_of_all_pairs(const sm_job *job, const sm_rows *rows, double cells);

#endif
