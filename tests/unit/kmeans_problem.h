/* Seeded random problems for k-means, and the checks of their results that several suites share. */
#ifndef SM_TESTS_KMEANS_PROBLEM_H
#define SM_TESTS_KMEANS_PROBLEM_H

#include "tests/unit/kmeans_run.h"

enum {
    BLOBS,
    NOISE,
    LATTICE, /* few distinct values, so ties and empty clusters */
    HEAVY_TAILS,
    OFFSET,
    FAR_APART, /* tight groups far from their mean, where bytes rule out nothing */
    OUTLIERS,
    SHAPES
};

typedef struct problem {
    size_t rows;
    uint32_t columns;
    double *values;
    float *narrow;
    double *weights;
    double *start;
    bool sparse;
    sm_kmeans_options options;
    const sm_data *data;
    dense_input inputs[3];
    sparse_input sparse_rows;
} problem;

double random_value(uint64_t *state, int shape, size_t group, size_t column);

/* Fills in the values, weights and data of a problem whose shape is set. */
void make_rows(problem *made, uint64_t *state, int shape, bool wide);

/* Small, with a shape, a metric and a stopping rule drawn at random. */
void make_problem(problem *made, uint64_t *state);

void start_at_rows(problem *made, uint64_t *state);

void free_problem(problem *made);

/* The tolerance is relative. */
size_t count_unlike(const double *a, const double *b, size_t count, double tolerance);

/* The problem must have a start, which this overwrites. */
void assert_naive(const problem *given, way how);

/* Rows like texts: a few entries in many columns, the low ones common. Many rows share no column
 * with a center, and with counts for values there are ties of all kinds. */
void make_text_rows(problem *made, uint64_t *state, bool extreme);

void make_texts(problem *made, uint64_t *state, bool extreme);

void assert_assign_repeats(const problem *given, const kmeans_run *trained, way how);

#endif
