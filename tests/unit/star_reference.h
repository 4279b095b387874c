/* Extended star as the paper lists it, on a full matrix in memory. */
#ifndef SM_TESTS_STAR_REFERENCE_H
#define SM_TESTS_STAR_REFERENCE_H

#include "tests/unit/support.h"

typedef struct star_problem {
    sm_metric metric;
    size_t rows;
    size_t columns;
    const double *values; /* rows x columns; with a callback or precomputed, the similarities */
    const bool *categorical;
} star_problem;

/* NaN for a pair that can never be neighbors. */
double reference_similarity(const star_problem *problem, size_t a, size_t b);

/* Fails the test unless the rig's newest results are the problem's at the result's threshold. */
void assert_star_result(const rig *rig, const star_problem *problem, const sm_star_result *result);

/* The same for the text that sm_pairs wrote as CSV. */
void assert_pairs(const char *text, uint64_t count, const star_problem *problem, double threshold);

#endif
