/* Counts of pairs by similarity. A bin begins at a round threshold: there is one for each
 * thousandth, and ever finer ones toward 1, where the similarities of few columns crowd. */
#ifndef SM_ENGINE_STAR_HISTOGRAM_H
#define SM_ENGINE_STAR_HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

enum {
    SM_BIN_OF_ONE = 1351,
    SM_BIN_ABOVE_ONE,
    SM_BINS
};

typedef struct sm_histogram {
    uint64_t rows;          /* all of whose pairs were looked at */
    int64_t pairs[SM_BINS]; /* bin 0, below a thousandth, is incomplete */
} sm_histogram;

double sm_bin_threshold(size_t bin);

/* The highest bin whose threshold a similarity reaches. */
size_t sm_bin_of(double similarity);

/* The pairs in a bin and above. */
uint64_t sm_pairs_from(const sm_histogram *histogram, size_t bin);

#endif
