/* Identical rows. They have the same neighbors and are neighbors of each other, so one vertex can
 * stand for them all. Rows that can have no neighbors, the blank ones, each stay a vertex, and
 * so do all rows where copies are rare. */
#ifndef SM_ENGINE_STAR_COPIES_H
#define SM_ENGINE_STAR_COPIES_H

#include "engine/star/star.h"

/* The mark of the first of identical rows is a hash of its numbers, below SM_BLANK, or that itself.
 * The mark of a later copy is SM_COPY plus the first row. */
#define SM_BLANK ((uint64_t)1 << 62)
#define SM_COPY ((uint64_t)1 << 63)

/* The steps that check the rows, write SM_MARKS, SM_VERTICES and SM_VOTES, and count the vertices.
 * The first of identical rows speaks for them or, for text, the first with the usual spelling. */
sm_status sm_find_copies(sm_star_job *star);

void sm_start_reading_vertices(const sm_star_job *star, sm_reader *reader);

/* Counts the rows of each vertex. */
sm_status sm_load_weights(const sm_star_job *star, sm_reader *reader, uint32_t *weights);

/* The rows of each vertex, from the highest down to SM_NO_VERTEX. */
typedef struct sm_chains {
    uint32_t *first; /* for each vertex */
    uint32_t *next;  /* for each row */
} sm_chains;

void sm_take_chains(sm_plan *plan, sm_chains *chains, const sm_star_job *star);
sm_status sm_load_chains(const sm_star_job *star, sm_reader *reader, const sm_chains *chains);

#endif
