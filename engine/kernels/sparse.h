/* Sparse rows against centers that are stored by column. Part of every kernel. */

INLINE void sparse_block(const double *values, const uint32_t *indices, uint32_t length,
                         const sm_column_table *centers, size_t first, int vectors, double *squares)
{
    doubles sums[4] = {0};
    doubles twice[4];
    UNROLLED
    for (int vector = 0; vector < vectors; vector++)
        twice[vector] = 2 * (doubles)load(centers->factors + first + vector * WIDE_LANES);
    for (uint32_t entry = 0; entry < length; entry++) {
        const double *line = centers->values + indices[entry] * centers->stride + first;
        UNROLLED
        for (int vector = 0; vector < vectors; vector++)
            sums[vector] +=
                values[entry] *
                (values[entry] - twice[vector] * (doubles)load(line + vector * WIDE_LANES));
    }
    UNROLLED
    for (int vector = 0; vector < vectors; vector++) {
        size_t center = first + (size_t)vector * WIDE_LANES;
        store(squares + center, (ints)(sums[vector] + (doubles)load(centers->squares + center)));
    }
}

ENTRY void sparse_distances(const double *values, const uint32_t *indices, uint32_t length,
                            const sm_column_table *centers, size_t count, double *squares)
{
    size_t first = 0;
    for (; first + 3 * WIDE_LANES < count; first += 4 * WIDE_LANES)
        sparse_block(values, indices, length, centers, first, 4, squares);
    if (first + 2 * WIDE_LANES < count)
        sparse_block(values, indices, length, centers, first, 3, squares);
    else if (first + WIDE_LANES < count)
        sparse_block(values, indices, length, centers, first, 2, squares);
    else if (first < count)
        sparse_block(values, indices, length, centers, first, 1, squares);
}
