/* A stable merge of sorted runs that follow each other in a file. The caller supplies the memory.
 */
#ifndef SM_IO_MERGE_H
#define SM_IO_MERGE_H

#include "io/radix.h"
#include "io/stream.h"

typedef struct sm_merge {
    sm_sorter_shape shape;
    size_t ways;
    sm_reader *readers;
    const uint64_t **heads;      /* each run's next record, or NULL at its end */
    struct sm_contender *losers; /* a tree of the heads, with the winner at 0 */
    unsigned char *output;
    size_t output_records;
} sm_merge;

/* The least memory for a merge of `ways` runs. Each further run takes the same. */
size_t sm_merge_floor(const sm_io_settings *settings, sm_sorter_shape shape, size_t ways);

/* `memory` is aligned for windows, and is free again after sm_merge_close. */
void sm_merge_open(sm_merge *merge, sm_channel *channel, sm_sorter_shape shape, size_t ways,
                   void *memory, size_t bytes);
void sm_merge_close(sm_merge *merge);

/* Begins on the runs of `length` records that start at record `first`, and none past `end`. */
sm_status sm_merge_start(sm_merge *merge, const sm_file *file, uint64_t first, uint64_t length,
                         uint64_t end);

/* Puts the next records in `output`; none only at the end. */
sm_status sm_merge_next(sm_merge *merge, size_t *count);

#endif
