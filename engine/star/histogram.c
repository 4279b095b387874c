#include "engine/star/histogram.h"

#include "engine/star/join.h"
#include "io/sizes.h"

enum {
    COARSE_BINS = 991, /* up to 0.99 */
    BINS_PER_DIGIT = 90
};

/* Each is one division of integers, and so the double that its decimal digits would be read as. */
double sm_bin_threshold(size_t bin)
{
    if (bin < COARSE_BINS)
        return (double)bin / 1000;
    if (bin >= SM_BIN_OF_ONE)
        return bin == SM_BIN_OF_ONE ? 1 : 1.001; /* rounding never carries a 1 that far */
    static const double units[] = {1e4, 1e5, 1e6, 1e7};
    double unit = units[(bin - COARSE_BINS) / BINS_PER_DIGIT];
    return (unit - 99 + (double)((bin - COARSE_BINS) % BINS_PER_DIGIT)) / unit;
}

size_t sm_bin_of(double similarity)
{
    similarity += SM_THRESHOLD_SLACK;
    if (similarity < -1)
        return 0;
    if (similarity < 0.99) /* without a branch on the sign, which is often a toss-up */
        return sm_max((uint64_t)((int64_t)(similarity * 1000) + 1000), 1000) - 1000;
    size_t low = COARSE_BINS - 1;
    for (size_t high = SM_BINS; high - low > 1;) {
        size_t middle = (low + high) / 2;
        if (sm_bin_threshold(middle) <= similarity)
            low = middle;
        else
            high = middle;
    }
    return low;
}

uint64_t sm_pairs_from(const sm_histogram *histogram, size_t bin)
{
    uint64_t pairs = 0;
    for (; bin < SM_BINS; bin++)
        pairs += (uint64_t)histogram->pairs[bin];
    return pairs;
}
