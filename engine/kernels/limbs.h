/* Sums of doubles as integers on a grid, which are the same in any order. Part of every kernel. */

/* Non-negative doubles, infinity and NaN order as their bits do. */
INLINE longs larger_bits(longs a, longs b)
{
    return (longs)choose((ints)(a > b), (ints)a, (ints)b);
}

INLINE void survey_lanes(doubles values, longs *largest, longs *finest_negated)
{
    longs bits = (longs)values & INT64_MAX;
    /* Clearing the lowest set bit takes away its worth, unless that bit is the implicit one. */
    longs cleared = bits & (bits - 1) & ((bits64)bits << 12 != 0);
    longs lowest = (longs)((doubles)bits - (doubles)cleared);
    *largest = larger_bits(*largest, bits);
    /* Wraps a zero round to the far end, where it is never the finest. */
    *finest_negated = larger_bits(*finest_negated, -lowest & INT64_MAX);
}

/* This and the next return the union of the values' bits. */
INLINE longs survey_columns(const char *rows, size_t stride, size_t count, bool wide,
                            uint32_t first, uint32_t columns, double *largest, double *finest)
{
    longs high = (longs)load(largest + first);
    longs low = -(longs)load(finest + first) & INT64_MAX;
    longs seen = {0};
    for (size_t row = 0; row < count; row++) {
        doubles values = load_doubles(rows + row * stride, wide, first, columns);
        survey_lanes(values, &high, &low);
        seen |= (longs)values;
    }
    longs infinity = (longs)((doubles){0} + INFINITY);
    store(largest + first, (ints)-larger_bits(-high, -infinity));
    store(finest + first, (ints)(-low & INT64_MAX));
    return seen;
}

INLINE longs survey_rows(const char *rows, size_t stride, size_t count, bool wide, uint32_t columns,
                         double *largest, double *finest)
{
    longs seen = {0};
    uint32_t first = 0;
    for (; first + WIDE_LANES <= columns; first += WIDE_LANES)
        seen |= survey_columns(rows, stride, count, wide, first, WIDE_LANES, largest, finest);
    if (first < columns)
        seen |= survey_columns(rows, stride, count, wide, first, columns - first, largest, finest);
    return seen;
}

ENTRY bool survey(const void *rows, size_t stride, size_t count, bool wide, uint32_t columns,
                  double *largest, double *finest)
{
    const size_t block = 16; /* rows that share a visit to the two arrays */
    longs seen = {0};
    for (size_t first = 0; first < count; first += block) {
        const char *from = (const char *)rows + first * stride;
        size_t in_block = count - first < block ? count - first : block;
        seen |= wide ? survey_rows(from, stride, in_block, true, columns, largest, finest)
                     : survey_rows(from, stride, in_block, false, columns, largest, finest);
    }
    return folded((doubles)(seen >> 63 & (longs)((doubles){0} + 1))) > 0;
}

/* a * b - product, exactly (Dekker): halves of 26 bits multiply without rounding. */
INLINE doubles product_error(doubles a, double b, doubles product)
{
    const double splitter = 0x1p27 + 1;
    doubles a_high = a * splitter - (a * splitter - a);
    double b_high = b * splitter - (b * splitter - b);
    doubles a_low = a - a_high;
    double b_low = b - b_high;
    return ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low;
}

/* A rounder's low bits count units, so the sum's bits less the rounder's are the limb's share. */
INLINE void add_to_limbs(const sm_grid *grid, uint32_t first, doubles values, sm_limb *sums)
{
    const uint32_t *limbs = grid->first_limb + first / SM_SUM_COLUMNS;
    uint32_t lane = first % SM_SUM_COLUMNS;
    for (size_t limb = limbs[0], end = limbs[1]; limb < end; limb++) {
        doubles rounder = (doubles)load(grid->rounders[limb] + lane);
        doubles rounded = values + rounder;
        bits64 sum = (bits64)load(sums[limb] + lane) + ((bits64)rounded - (bits64)rounder);
        store(sums[limb] + lane, (ints)sum);
        values -= rounded - rounder;
        /* A lane of set bits is a NaN. */
        if (at_most((floats)(values != 0), all(0)) == (1U << LANES) - 1)
            return;
    }
}

INLINE void add_weighted(const sm_grid *grid, uint32_t first, doubles values, double weight,
                         bool unit, sm_limb *sums)
{
    doubles product = values * weight;
    add_to_limbs(grid, first, product, sums);
    if (!unit)
        add_to_limbs(grid, first, product_error(values, weight, product), sums);
}

INLINE void add_columns(sm_grid grid, const void *row, bool wide, double weight, bool unit,
                        sm_limb *sums)
{
    uint32_t first = 0;
    for (; first + WIDE_LANES <= grid.columns; first += WIDE_LANES)
        add_weighted(&grid, first, load_doubles(row, wide, first, WIDE_LANES), weight, unit, sums);
    if (first < grid.columns)
        add_weighted(&grid, first, load_doubles(row, wide, first, grid.columns - first), weight,
                     unit, sums);
}

ENTRY void add_row(const sm_grid *grid, const void *row, bool wide, double weight, sm_limb *sums)
{
    if (fabs(weight) != 1)
        add_columns(*grid, row, wide, weight, false, sums);
    else if (wide)
        add_columns(*grid, row, true, weight, true, sums);
    else
        add_columns(*grid, row, false, weight, true, sums);
}

ENTRY void add_entries(const sm_grid *grid, const double *values, const uint32_t *indices,
                       uint32_t length, double weight, sm_limb *sums)
{
    longs lanes;
    for (int lane = 0; lane < WIDE_LANES; lane++)
        lanes[lane] = lane;
    for (uint32_t entry = 0; entry < length; entry++) {
        uint32_t lane = indices[entry] % WIDE_LANES;
        doubles alone = (doubles)((longs)(values[entry] - (doubles){0}) & (lanes == lane));
        add_weighted(grid, indices[entry] - lane, alone, weight, fabs(weight) == 1, sums);
    }
}

ENTRY void carry(const sm_grid *grid, sm_limb *sums)
{
    for (uint32_t first = 0; first < grid->columns; first += WIDE_LANES) {
        const uint32_t *limbs = grid->first_limb + first / SM_SUM_COLUMNS;
        uint32_t lane = first % SM_SUM_COLUMNS;
        for (size_t limb = limbs[1] - 1; limb > limbs[0]; limb--) {
            longs sum = (longs)load(sums[limb] + lane);
            bits64 above = (bits64)load(sums[limb - 1] + lane) + (bits64)(sum >> SM_LIMB_BITS);
            store(sums[limb - 1] + lane, (ints)above);
            store(sums[limb] + lane, (ints)(sum & (((int64_t)1 << SM_LIMB_BITS) - 1)));
        }
    }
}

/* Adds to a sum that is kept as high + low, losing nothing of the high part (Knuth). */
INLINE void add_precisely(doubles term, doubles *high, doubles *low)
{
    doubles sum = *high + term;
    doubles taken = sum - *high;
    *low += (*high - (sum - taken)) + (term - taken);
    *high = sum;
}

/* A count below 2^51 in magnitude, times the rounder's unit. */
INLINE doubles worth(longs count, doubles rounder)
{
    return (doubles)((longs)rounder + count) - rounder;
}

ENTRY void divide(const sm_grid *grid, const sm_limb *sums, double divisor, double *quotients)
{
    for (uint32_t first = 0; first < grid->columns; first += WIDE_LANES) {
        const uint32_t *limbs = grid->first_limb + first / SM_SUM_COLUMNS;
        uint32_t lane = first % SM_SUM_COLUMNS;
        longs top = (longs)load(sums[limbs[0]] + lane);
        doubles rounder = (doubles)load(grid->rounders[limbs[0]] + lane);
        doubles high = worth(top >> 32, rounder) * 0x1p32;
        doubles low = {0};
        add_precisely(worth(top & UINT32_MAX, rounder), &high, &low);
        for (size_t limb = limbs[0] + 1; limb < limbs[1]; limb++)
            add_precisely(
                worth((longs)load(sums[limb] + lane), (doubles)load(grid->rounders[limb] + lane)),
                &high, &low);
        doubles quotient = high / divisor;
        doubles product = quotient * divisor;
        doubles remainder = (high - product) - product_error(quotient, divisor, product) + low;
        quotient += remainder / divisor;
        store_doubles(quotients + first, quotient, present(grid->columns, first, WIDE_LANES));
    }
}
