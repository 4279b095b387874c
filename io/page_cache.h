/* Puts a file, or all files under a folder, into the page cache or takes them out, with no
 * privileges. These are requests: a caller who must know counts the bytes that later come from the
 * device. What cannot be opened is skipped. Listing a folder allocates. */
#ifndef SM_IO_PAGE_CACHE_H
#define SM_IO_PAGE_CACHE_H

#include <stdint.h>

void sm_make_cold(const char *path);
void sm_make_warm(const char *path);
uint64_t sm_bytes_under(const char *path);

#endif
