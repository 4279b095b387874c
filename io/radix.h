/* A stable sort of records in memory, by their leading uint64 keys. It needs 8 KiB of stack, and
 * 2 KiB more for each key word at worst. */
#ifndef SM_IO_RADIX_H
#define SM_IO_RADIX_H

#include <stddef.h>
#include <stdint.h>

typedef struct sm_sorter_shape {
    size_t record_bytes; /* a multiple of 8 */
    unsigned key_words;  /* the most significant first */
} sm_sorter_shape;

/* `spare` has room for `count` records too. */
void sm_radix_sort(sm_sorter_shape shape, void *records, void *spare, uint32_t count);

/* Calls an always-inline function whose first argument is the words in a record. It is a constant
 * for the common widths, so that a record moves in a few instructions. */
#define SM_BY_WIDTH(function, words, ...)                                                          \
    ((words) == 1   ? function(1, __VA_ARGS__)                                                     \
     : (words) == 2 ? function(2, __VA_ARGS__)                                                     \
     : (words) == 3 ? function(3, __VA_ARGS__)                                                     \
     : (words) == 4 ? function(4, __VA_ARGS__)                                                     \
                    : function(words, __VA_ARGS__))

#endif
