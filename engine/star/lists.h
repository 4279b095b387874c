/* A rank's part of the graph. For every vertex it lists, in no set order, the places of this rank's
 * vertices among the vertex and its neighbors. So ranks tell each other about vertices, never about
 * edges.
 *
 * The file holds the offset of each list and of their end (uint64), and then the lists (uint32).
 * As much of it as the plan allows stays in memory. */
#ifndef SM_ENGINE_STAR_LISTS_H
#define SM_ENGINE_STAR_LISTS_H

#include "engine/star/star.h"

static inline uint64_t sm_most_list_bytes(uint64_t vertices, uint64_t edges)
{
    return (vertices + 1) * sizeof(uint64_t) + (vertices + 2 * edges) * sizeof(uint32_t);
}

/* The step that makes the file from those edges of all ranks that reach the cutoff. */
sm_status sm_build_lists(sm_star_job *star);

typedef struct sm_lists {
    const sm_star_job *star;
    unsigned char *resident;
    uint64_t resident_bytes;
} sm_lists;

/* A stretch of the file beyond the resident part. */
typedef struct sm_list_view {
    sm_window window;
    const unsigned char *data;
    uint64_t begin;
    uint64_t end;
} sm_list_view;

/* Reads one list at a time, a piece at a time. */
typedef struct sm_list {
    const sm_lists *lists;
    const uint32_t *places; /* the current piece */
    size_t count;           /* 0 at the list's end */
    uint64_t at;            /* what follows the piece */
    uint64_t end;
    sm_list_view offsets;
    sm_list_view entries;
} sm_list;

void sm_take_lists(sm_plan *plan, sm_lists *lists, const sm_star_job *star);
void sm_take_list(sm_plan *plan, sm_list *list, const sm_lists *lists);

/* Fills the resident part, through any reader of it. */
sm_status sm_load_lists(sm_list *list);

sm_status sm_list_length(sm_list *list, uint32_t vertex, uint64_t *length);

/* Starts to fetch into the cache the beginnings of those lists that are resident. */
void sm_prefetch_lists(const sm_lists *lists, const uint32_t *vertices, size_t count);

/* Shows the first piece of a vertex's list, and the next one. */
sm_status sm_list_open(sm_list *list, uint32_t vertex);
sm_status sm_list_next(sm_list *list);

#endif
