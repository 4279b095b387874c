/* The filter for Gower's similarity, with rows across the lanes. Part of each kernel. */

enum {
    GOWER_VECTORS = SM_GOWER_ROWS / LANES,
    COLUMNS_PER_CHECK = 16
};

INLINE void add_gower_column(const sm_gower_column *column, float cell, floats sums[GOWER_VECTORS])
{
    UNROLLED
    for (int vector = 0; vector < GOWER_VECTORS; vector++) {
        floats difference = (floats)load(column->cells + vector * LANES) - cell;
        sums[vector] += lesser((floats)((ints)difference & INT32_MAX),
                               (floats)load(column->caps + vector * LANES));
    }
}

INLINE uint32_t gower_tile(const sm_gower_column *tile, const float *row, size_t columns,
                           floats limit)
{
    floats sums[GOWER_VECTORS] = {0};
    uint32_t near = UINT32_MAX;
    for (size_t column = 0; column < columns && near;) {
        size_t end = column + COLUMNS_PER_CHECK < columns ? column + COLUMNS_PER_CHECK : columns;
        for (; column < end; column++)
            if (!__builtin_isnan(row[column]))
                add_gower_column(&tile[column], row[column], sums);
        near = 0;
        UNROLLED
        for (int vector = 0; vector < GOWER_VECTORS; vector++)
            near |= at_most(sums[vector], limit) << vector * LANES;
    }
    return near;
}

ENTRY void gower(const sm_gower_column *tiles, size_t count, const float *row, uint32_t columns,
                 float limit, uint32_t *near)
{
    for (size_t tile = 0; tile < count; tile++)
        near[tile] = gower_tile(tiles + tile * columns, row, columns, limit - (floats){0});
}
