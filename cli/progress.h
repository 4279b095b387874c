/* Progress on standard error, with a time estimate: a bar on a terminal, and otherwise a line a
 * minute. A job that ends at once shows none. */
#ifndef SM_CLI_PROGRESS_H
#define SM_CLI_PROGRESS_H

#include <stdint.h>

/* Passes of this name repeat, at most `most` times, which lets the estimate reach beyond one. */
void expect_passes(const char *pass, unsigned most);

/* Cheap enough to call for every batch. `total` is 0 when unknown. */
void show_progress(const char *pass, unsigned number, uint64_t done, uint64_t total);

/* Takes the bar off the screen, to make way for a line of text. */
void clear_progress(void);

#endif
