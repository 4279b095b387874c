/* The external sorter. Records have one size, a multiple of 8 bytes, and begin with `key_words`
 * uint64 keys, the most significant first. The sort is stable, so the order never depends on the
 * memory. Records that fit the memory never reach the files. The caller supplies both. */
#ifndef SM_IO_SORTER_H
#define SM_IO_SORTER_H

#include "io/radix.h"
#include "io/stream.h"

typedef struct sm_sorter sm_sorter;

/* The least memory that works, for any number of records. */
size_t sm_sorter_floor(const sm_io_settings *settings, sm_sorter_shape shape);

/* The memory with which `records` never spill. */
size_t sm_sorter_bytes(const sm_io_settings *settings, sm_sorter_shape shape, uint64_t records);

/* Builds a sorter inside `memory`, which is aligned for windows. */
sm_sorter *sm_sorter_init(sm_channel *channel, sm_sorter_shape shape, void *memory, size_t bytes);

/* Begins a sort, and forgets any earlier one. Runs are merged between two scratch files. */
void sm_sorter_start(sm_sorter *sorter, const sm_file *runs, const sm_file *merged_runs);

sm_status sm_sorter_add(sm_sorter *sorter, const void *records, size_t count);

/* After the last add: hands out the next records in order, valid until the next call; none only
 * at the end. */
sm_status sm_sorter_take(sm_sorter *sorter, const void **records, size_t *count);

/* The same a record at a time; NULL at the end. */
sm_status sm_sorter_next(sm_sorter *sorter, const void **record);

#endif
