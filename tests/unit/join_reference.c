#include "tests/unit/join_reference.h"

#include "engine/arithmetic.h"
#include "tests/unit/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static sm_row dense_row(matrix rows, size_t row)
{
    return (sm_row){rows.values + row * rows.columns, NULL, rows.columns};
}

static sm_row sparse_row(const sm_rows *rows, size_t row)
{
    const uint64_t *starts = rows->starts.file->context;
    return (sm_row){(char *)rows->values.file->context + starts[row] * sm_dtype_bytes(rows->dtype),
                    (uint32_t *)rows->indices.file->context + starts[row],
                    (uint32_t)(starts[row + 1] - starts[row])};
}

/* Long doubles hold every square that a test meets. */
UNSANITIZED static long double plain_dot(sm_metric metric, const double *dense, sm_row sparse)
{
    const double *values = sparse.values;
    long double sum = 0;
    for (uint32_t entry = 0; entry < sparse.length; entry++) {
        double value = dense[sparse.indices[entry]];
        if (value != 0)
            sum += metric == SM_JACCARD ? 1 : (long double)value * values[entry];
    }
    return sum;
}

graph naive_join(matrix rows, sm_metric metric, double threshold)
{
    rig rig;
    rig_open(&rig, SMALL_WORKSPACE, (sm_settings){0});
    sparse_input input;
    const sm_rows *sparse = &sparse_data(&input, rows.values, rows.rows, rows.columns)->rows;
    const sm_rows dense = {.columns = rows.columns, .dtype = SM_FLOAT64};
    long double *squares = calloc(rows.rows + 1, sizeof *squares);
    for (size_t row = 0; row < rows.rows; row++)
        squares[row] = plain_dot(metric, dense_row(rows, row).values, sparse_row(sparse, row));
    graph all = {calloc(rows.rows * rows.rows / 2 + 1, sizeof(sm_edge)), 0};
    for (uint32_t a = 0; a < rows.rows; a++)
        for (uint32_t b = a + 1; b < rows.rows; b++) {
            long double dot = plain_dot(metric, dense_row(rows, a).values, sparse_row(sparse, b));
            long double plain = dot / (metric == SM_JACCARD ? squares[a] + squares[b] - dot
                                                            : sqrtl(squares[a] * squares[b]));
            if (squares[a] == 0 || squares[b] == 0 || plain < threshold - SM_THRESHOLD_SLACK)
                continue;
            double defined = sm_similarity(rig.job, sparse, metric, sparse_row(sparse, b),
                                           sparse_row(sparse, a));
            if (!(fabsl(defined - plain) < 1e-14 && defined <= 1) ||
                (all.count % 64 == 0 &&
                 defined != sm_similarity(rig.job, &dense, metric, dense_row(rows, a),
                                          dense_row(rows, b))))
                ck_abort_msg("rows %u and %u: %.17g for %.17Lg", a, b, defined, plain);
            all.edges[all.count++] = (sm_edge){a, b, defined};
        }
    free(squares);
    free_sparse_data(&input);
    rig_close(&rig);
    return all;
}

matrix some_documents(uint64_t *seed, size_t count, uint32_t columns, unsigned length)
{
    matrix rows = {calloc(count * columns + 1, sizeof(double)), count, columns};
    bool signs = random_below(seed, 3) == 0;
    bool whole = random_below(seed, 3) == 0;
    for (size_t row = 0; row < count; row++) {
        double *values = rows.values + row * columns;
        uint64_t words = random_below(seed, (random_below(seed, 50) ? 2 : 20) * length);
        if (row > 0 && random_below(seed, 2)) {
            memcpy(values, dense_row(rows, random_below(seed, row)).values, columns * 8);
            words = random_below(seed, length / 2 + 1);
        }
        while (words-- > 0) {
            uint32_t rank = (uint32_t)pow(columns, sqrt(random_uniform(seed)));
            double size = whole ? 1 : (float)(log(rank + 1) * (0.1 + random_uniform(seed)));
            values[rank * 7919ULL % columns] = signs && random_below(seed, 2) ? -size : size;
        }
    }
    return rows;
}

matrix some_clusters(uint64_t *seed, size_t count, uint32_t columns, double least)
{
    matrix rows = {calloc(count * columns + 1, sizeof(double)), count, columns};
    for (size_t row = 0; row < count; row++) {
        uint64_t center = random_below(seed, 7);
        uint64_t noise = random_below(seed, 60);
        for (uint32_t column = 0; center > 0 && column < columns; column++)
            rows.values[row * columns + column] =
                least + (double)(sm_random(center, column) % 64 + random_below(seed, noise + 1));
    }
    return rows;
}
