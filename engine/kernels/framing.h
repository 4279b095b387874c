/* Reads rows of any kind as floats in their frame, and measures distances there. Part of every
 * kernel. */

/* A vector with a larger square is left out, so that no score overflows. */
#define LARGEST_SQUARE 0x1p98F

typedef enum row_kind {
    OF_FLOATS,
    OF_DOUBLES,
    OF_BYTES
} row_kind;

INLINE floats byte_values(const sm_frame *frame, const unsigned char *bytes, uint32_t count)
{
    ints flips = frame->flip & (lane_numbers() < (int32_t)count);
    return __builtin_convertvector(load_bytes(bytes, count) ^ flips, floats);
}

/* `count` <= LANES columns of a row in its frame, and zeros. Each is off by at most 2^-24 of
 * itself, since the scale is a power of two. */
INLINE floats framed(const sm_frame *frame, row_kind kind, const void *row, uint32_t first,
                     uint32_t count)
{
    if (kind != OF_DOUBLES) {
        floats values = kind == OF_BYTES
                            ? byte_values(frame, (const unsigned char *)row + first, count)
                            : (floats)load_up_to((const float *)row + first, count);
        if (frame->origin)
            values -= (floats)load_up_to((const float *)frame->origin + first, count);
        return values * (float)frame->scale;
    }
    doubles halves[2];
    UNROLLED
    for (uint32_t half = 0; half < 2; half++) {
        uint32_t in_half = present(count, half * WIDE_LANES, WIDE_LANES);
        halves[half] = load_doubles(row, true, first + half * WIDE_LANES, in_half);
        if (frame->origin)
            halves[half] -= load_doubles(frame->origin, true, first + half * WIDE_LANES, in_half);
    }
    return narrow(halves[0] * frame->scale, halves[1] * frame->scale);
}

/* The squared distance from a row to a float probe or else the origin, spread over the lanes. */
INLINE floats squared_steps(const sm_frame *frame, row_kind kind, const void *row, bool to_probe,
                            const uint32_t *probe)
{
    floats sums[4] = {0};
    uint32_t first = 0;
    for (; first + 4 * LANES <= frame->columns; first += 4 * LANES) {
        UNROLLED
        for (uint32_t part = 0; part < 4; part++) {
            uint32_t column = first + part * LANES;
            floats step = framed(frame, kind, row, column, LANES);
            step -= to_probe ? (floats)load(probe + column) : all(0);
            sums[part] = multiply_add(step, step, sums[part]);
        }
    }
    for (; first < frame->columns; first += LANES) {
        floats step = framed(frame, kind, row, first, present(frame->columns, first, LANES));
        step -= to_probe ? (floats)load(probe + first) : all(0);
        sums[0] = multiply_add(step, step, sums[0]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* A probe's error is eight times what framing it can have cost. That also covers the framing of a
 * row, which is no longer than the probe and their distance together. */
INLINE void measure_lanes(sm_frame frame, row_kind kind, const void *const *rows,
                          const sm_probe *probes, const int32_t *centers, uint32_t count,
                          float *lower, float *upper)
{
    floats squares[LANES];
    float errors[LANES] = {0};
    const uint32_t *words[LANES];
    for (uint32_t row = 0; row < count; row++) {
        errors[row] = probes[centers[row]].error;
        words[row] = probes[centers[row]].words;
    }
    for (uint32_t row = 0; row < count; row++)
        squares[row] = squared_steps(&frame, kind, rows[row], true, words[row]);
    for (uint32_t row = count; row < LANES; row++)
        squares[row] = all(0);
    floats square = sums_of(squares);
    floats distance = square_root(square);
    float rounding = sm_filter_rounding(SM_FLOATS, frame.columns);
    floats error = multiply_add(distance, all(rounding), (floats)load(errors));
    ints usable = (square <= all(LARGEST_SQUARE)) & (all(rounding) < all(1.0F / 32));
    store(lower, (ints)greater(distance - error, all(0)) & usable);
    store(upper, choose(usable, (ints)(distance + error), (ints)all(INFINITY)));
}

ENTRY void measure(const sm_frame *frame, const void *const *rows, const sm_probe *probes,
                   const int32_t *centers, uint32_t count, float *lower, float *upper)
{
    for (uint32_t first = 0; first < count; first += LANES) {
        uint32_t in_lanes = present(count, first, LANES);
        if (frame->origin_bytes)
            measure_lanes(*frame, OF_BYTES, rows + first, probes, centers + first, in_lanes,
                          lower + first, upper + first);
        else if (frame->wide)
            measure_lanes(*frame, OF_DOUBLES, rows + first, probes, centers + first, in_lanes,
                          lower + first, upper + first);
        else
            measure_lanes(*frame, OF_FLOATS, rows + first, probes, centers + first, in_lanes,
                          lower + first, upper + first);
    }
}
