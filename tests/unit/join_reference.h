/* Seeded rows for the join, and the pairs that it must find. The caller frees both. */
#ifndef SM_TESTS_JOIN_REFERENCE_H
#define SM_TESTS_JOIN_REFERENCE_H

#include "engine/star/join.h"

enum {
    SMALL_WORKSPACE = 256 << 10,
    LARGE_WORKSPACE = 32 << 20
};

typedef struct matrix {
    double *values;
    size_t rows;
    uint32_t columns;
} matrix;

typedef struct graph {
    sm_edge *edges;
    size_t count;
} graph;

/* Rows of about `length` words, some rare and some common. Some rows are empty or long, and half
 * are edits of earlier ones. Floats hold all values. */
matrix some_documents(uint64_t *seed, size_t count, uint32_t columns, unsigned length);

/* Whole numbers around a few centers, which every dtype holds. */
matrix some_clusters(uint64_t *seed, size_t count, uint32_t columns, double least);

/* Every pair by the textbook. It also checks sm_similarity, whose bits the edges get. */
graph naive_join(matrix rows, sm_metric metric, double threshold);

#endif
