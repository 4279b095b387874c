/* Puts a whole file into the page cache or takes it out, with no privileges. These are requests: a
 * caller who must know counts the bytes that later come from the device. */
#ifndef SM_IO_PAGE_CACHE_H
#define SM_IO_PAGE_CACHE_H

#include <stdint.h>

void sm_make_cold(const char *path);
void sm_make_warm(const char *path);

/* 0 if the file cannot be opened. */
uint64_t sm_file_bytes(const char *path);

#endif
