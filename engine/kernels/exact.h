/* Conversions and arithmetic in double, with the same bits in every kernel. Part of each. */

#define CONVERT(type, to)                                                                          \
    do {                                                                                           \
        const type *restrict from = values;                                                        \
        size_t index = 0;                                                                          \
        for (; index + 64 <= count; index += 64) /* a fixed length is vectorized even at -O2 */    \
            for (size_t lane = 0; lane < 64; lane++)                                               \
                (to)[index + lane] = (__typeof__(*(to)))from[index + lane];                        \
        for (; index < count; index++)                                                             \
            (to)[index] = (__typeof__(*(to)))from[index];                                          \
    } while (0)

INLINE void convert_halves(const uint16_t *halves, size_t count, float *to)
{
    size_t index = 0;
    for (; index + LANES <= count; index += LANES)
        store(to + index, (ints)load_halves(halves + index));
    uint16_t last[LANES] = {0};
    memcpy(last, halves + index, (count - index) * sizeof *halves);
    floats converted = load_halves(last);
    memcpy(to + index, &converted, (count - index) * sizeof *to);
}

ENTRY void to_floats(const void *restrict values, sm_dtype dtype, size_t count, float *restrict to)
{
    if (dtype == SM_FLOAT16)
        convert_halves(values, count, to);
    else if (dtype == SM_INT8)
        CONVERT(int8_t, to);
    else if (dtype == SM_UINT8)
        CONVERT(uint8_t, to);
    else if (dtype == SM_INT16)
        CONVERT(int16_t, to);
    else if (dtype == SM_UINT16)
        CONVERT(uint16_t, to);
    else
        memcpy(to, values, count * sizeof *to);
}

ENTRY void to_doubles(const void *restrict values, sm_dtype dtype, size_t count,
                      double *restrict to)
{
    if (dtype == SM_FLOAT32)
        CONVERT(float, to);
    else if (dtype == SM_FLOAT64)
        memcpy(to, values, count * sizeof *to);
    else if (dtype == SM_INT32)
        CONVERT(int32_t, to);
    else if (dtype == SM_UINT32)
        CONVERT(uint32_t, to);
    else if (dtype == SM_INT64)
        CONVERT(int64_t, to);
    else if (dtype == SM_UINT64)
        CONVERT(uint64_t, to);
    else
        for (size_t first = 0; first < count; first += 256) {
            float between[256];
            size_t piece = count - first < 256 ? count - first : 256;
            to_floats((const char *)values + first * sm_dtype_bytes(dtype), dtype, piece, between);
            to_doubles(between, SM_FLOAT32, piece, to + first);
        }
}

ENTRY void to_bytes(const void *values, bool wide, size_t count, unsigned char *bytes)
{
    size_t index = 0;
    for (; index + LANES <= count; index += LANES) {
        floats whole = wide ? narrow(load_doubles(values, true, index, WIDE_LANES),
                                     load_doubles(values, true, index + WIDE_LANES, WIDE_LANES))
                            : (floats)load((const float *)values + index);
        store_bytes(bytes + index, __builtin_convertvector(whole, ints));
    }
    for (; index < count; index++)
        bytes[index] = (unsigned char)(int)load_doubles(values, wide, index, 1)[0];
}

enum {
    PARTIAL_SUMS = 16,
    PARTIAL_VECTORS = PARTIAL_SUMS / WIDE_LANES
};

INLINE void add_terms(doubles sums[PARTIAL_VECTORS], bool differences, const void *a, bool a_wide,
                      const void *b, bool b_wide, uint32_t first, uint32_t count)
{
    UNROLLED
    for (uint32_t vector = 0; vector < PARTIAL_VECTORS; vector++) {
        uint32_t in_vector = present(count, vector * WIDE_LANES, WIDE_LANES);
        if (in_vector == 0)
            break;
        doubles x = load_doubles(a, a_wide, first + vector * WIDE_LANES, in_vector);
        doubles y = load_doubles(b, b_wide, first + vector * WIDE_LANES, in_vector);
        sums[vector] += differences ? (x - y) * (x - y) : x * y;
    }
}

INLINE double ordered_sum(bool differences, const void *a, bool a_wide, const void *b, bool b_wide,
                          uint32_t columns)
{
    doubles sums[PARTIAL_VECTORS] = {0};
    uint32_t first = 0;
    for (; first + PARTIAL_SUMS <= columns; first += PARTIAL_SUMS)
        add_terms(sums, differences, a, a_wide, b, b_wide, first, PARTIAL_SUMS);
    add_terms(sums, differences, a, a_wide, b, b_wide, first, columns - first);
    UNROLLED
    for (int half = PARTIAL_VECTORS / 2; half > 0; half /= 2) {
        UNROLLED
        for (int vector = 0; vector < half; vector++)
            sums[vector] += sums[vector + half];
    }
    return folded(sums[0]);
}

ENTRY double squared_distance(const void *row, bool wide, const double *center, uint32_t columns)
{
    return wide ? ordered_sum(true, row, true, center, true, columns)
                : ordered_sum(true, row, false, center, true, columns);
}

ENTRY double dot(const void *a, const void *b, bool wide, uint32_t columns)
{
    return wide ? ordered_sum(false, a, true, b, true, columns)
                : ordered_sum(false, a, false, b, false, columns);
}

ENTRY void rescale(double *row, const double *shifts, const double *factors, uint32_t columns)
{
    uint32_t first = 0;
    for (; first + WIDE_LANES <= columns; first += WIDE_LANES) {
        doubles values = (doubles)load(row + first);
        values = shifts ? (values - (doubles)load(shifts + first)) * (doubles)load(factors + first)
                        : values * factors[0];
        store(row + first, (ints)values);
    }
    for (; first < columns; first++)
        row[first] =
            shifts ? (row[first] - shifts[first]) * factors[first] : row[first] * factors[0];
}

INLINE doubles pull_lanes(double *center, const void *row, bool wide, double keep, double take,
                          uint32_t first, uint32_t count)
{
    doubles before = load_doubles(center, true, first, count);
    doubles after = keep * before + take * load_doubles(row, wide, first, count);
    store_doubles(center + first, after, count);
    return (after - before) * (after - before);
}

ENTRY double pull(double *center, const void *row, bool wide, double keep, double take,
                  uint32_t columns)
{
    doubles steps = {0};
    uint32_t first = 0;
    for (; wide && first + WIDE_LANES <= columns; first += WIDE_LANES)
        steps += pull_lanes(center, row, true, keep, take, first, WIDE_LANES);
    for (; first + WIDE_LANES <= columns; first += WIDE_LANES)
        steps += pull_lanes(center, row, false, keep, take, first, WIDE_LANES);
    if (first < columns)
        steps += pull_lanes(center, row, wide, keep, take, first, columns - first);
    return folded(steps);
}
