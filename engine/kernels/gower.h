/* Gower's similarity, with rows across the lanes. Part of each kernel. */

enum {
    GOWER_VECTORS = SM_GOWER_ROWS / WIDE_LANES,
    COLUMNS_PER_CHECK = 4
};

INLINE void add_gower_column(const double *cells, double cell, double scale,
                             doubles distances[GOWER_VECTORS])
{
    const doubles ones = 1 - (doubles){0};
    UNROLLED
    for (int vector = 0; vector < GOWER_VECTORS; vector++) {
        doubles difference = (doubles)load(cells + vector * WIDE_LANES) - cell;
        doubles distance = (doubles)((longs)difference & INT64_MAX) * scale;
        longs near = distance <= ones; /* a missing cell is neither */
        longs far = distance > ones;
        distances[vector] += (doubles)((near & (longs)distance) | (far & (longs)ones));
    }
}

INLINE bool any_within(const doubles distances[GOWER_VECTORS], double limit)
{
    longs within = {0};
    UNROLLED
    for (int vector = 0; vector < GOWER_VECTORS; vector++)
        within |= distances[vector] <= limit;
    return folded((doubles)(within & (longs)(1 - (doubles){0}))) != 0;
}

INLINE doubles shared_columns(const double *lanes, const double *row, uint32_t columns)
{
    longs shared = {0};
    for (size_t column = 0; column < columns; column++)
        shared -= (doubles)load(lanes + column * SM_GOWER_ROWS) - row[column] < INFINITY;
    return __builtin_convertvector(shared, doubles);
}

ENTRY bool gower(const double *tile, const double *row, const double *scales, uint32_t columns,
                 double limit, double *similarities)
{
    doubles distances[GOWER_VECTORS] = {0};
    for (size_t column = 0; column < columns; column++) {
        add_gower_column(tile + column * SM_GOWER_ROWS, row[column], scales[column], distances);
        if (((column + 1) % COLUMNS_PER_CHECK == 0 || column + 1 == columns) &&
            !any_within(distances, limit))
            return false;
    }
    UNROLLED
    for (int vector = 0; vector < GOWER_VECTORS; vector++) {
        doubles shared = shared_columns(tile + vector * WIDE_LANES, row, columns);
        store(similarities + vector * WIDE_LANES, (ints)(1 - distances[vector] / shared));
    }
    return true;
}
