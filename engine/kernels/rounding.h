/* Rounds rows to bytes or floats, as probes and as tiles. Part of every kernel. */

/* A vector with a larger square is left out, so that no score overflows. */
#define LARGEST_SQUARE 0x1p98F

/* `count` <= LANES columns of a row in its frame, and zeros. Each is off by at most 2^-24 of
 * itself, since the scale is a power of two. */
INLINE floats framed(const sm_frame *frame, bool wide, const void *row, uint32_t first,
                     uint32_t count)
{
    if (!wide) {
        floats values = (floats)load_up_to((const float *)row + first, count);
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

/* Adds to a measured error what framing, measuring and underflow may have hidden. */
INLINE floats error_bound(floats square, floats error_square, float rounding)
{
    floats hidden = multiply_add(square_root(square), all(0x1p-21F), all(0x1p-50F));
    return multiply_add(square_root(error_square), all(1 + rounding), hidden);
}

INLINE floats magnitude(floats values)
{
    return (floats)((ints)values & INT32_MAX);
}

INLINE float largest_magnitude(const sm_frame *frame, bool wide, const void *row)
{
    floats largest[2] = {all(0x1p-60F), all(0)}; /* never 0, since it is a divisor */
    uint32_t first = 0;
    for (; first + 2 * LANES <= frame->columns; first += 2 * LANES) {
        largest[0] = greater(largest[0], magnitude(framed(frame, wide, row, first, LANES)));
        largest[1] = greater(largest[1], magnitude(framed(frame, wide, row, first + LANES, LANES)));
    }
    for (; first < frame->columns; first += LANES) {
        floats values = framed(frame, wide, row, first, present(frame->columns, first, LANES));
        largest[0] = greater(largest[0], magnitude(values));
    }
    return largest_of(greater(largest[0], largest[1]));
}

typedef struct byte_scale {
    float step;
    float inverse;
    float rounder; /* adding it leaves a whole number, plus the zero level, in the low byte */
} byte_scale;

INLINE byte_scale scale_for(float largest, int levels, int zero)
{
    return (byte_scale){largest * (1.0F / (float)levels), (float)levels / largest,
                        0x1.8p23F + (float)zero};
}

typedef struct byte_sums {
    floats levels; /* squared */
    floats errors; /* squared */
} byte_sums;

INLINE void round_lanes(floats values, byte_scale scale, unsigned char *bytes, byte_sums *sums)
{
    floats shifted = multiply_add(values, all(scale.inverse), all(scale.rounder));
    floats levels = shifted - scale.rounder;
    floats errors = multiply_add(levels, all(-scale.step), values);
    store_bytes(bytes, (ints)shifted);
    sums->levels = multiply_add(levels, levels, sums->levels);
    sums->errors = multiply_add(errors, errors, sums->errors);
}

/* The caller adds up the lanes of the result. */
INLINE byte_sums round_to_bytes(const sm_frame *frame, bool wide, const void *row, byte_scale scale,
                                uint32_t *words)
{
    unsigned char *bytes = (unsigned char *)words;
    byte_sums sums[2] = {0};
    uint32_t first = 0;
    for (; first + 2 * LANES <= frame->columns; first += 2 * LANES) {
        round_lanes(framed(frame, wide, row, first, LANES), scale, bytes + first, &sums[0]);
        round_lanes(framed(frame, wide, row, first + LANES, LANES), scale, bytes + first + LANES,
                    &sums[1]);
    }
    for (; first < frame->columns; first += LANES)
        round_lanes(framed(frame, wide, row, first, present(frame->columns, first, LANES)), scale,
                    bytes + first, &sums[0]);
    return (byte_sums){sums[0].levels + sums[1].levels, sums[0].errors + sums[1].errors};
}

INLINE byte_sums round_to_floats(const sm_frame *frame, const void *row, uint32_t *words)
{
    byte_sums sums = {0};
    for (uint32_t first = 0; first < frame->columns; first += LANES) {
        floats values =
            framed(frame, frame->wide, row, first, present(frame->columns, first, LANES));
        store(words + first, (ints)values);
        sums.levels = multiply_add(values, values, sums.levels);
    }
    return sums;
}

/* What the rows' zero level adds to a product with this probe, negated. */
INLINE int32_t zero_offset(const uint32_t *words, uint32_t depth)
{
    ints zeros = (ints){0} + (int32_t)(ROW_ZERO * 0x01010101U);
    ints sums = {0};
    for (uint32_t first = 0; first < depth; first += LANES)
        sums = dot_bytes(sums, zeros, load_some(words + first, present(depth, first, LANES)));
    int32_t offset = 0;
    for (int lane = 0; lane < LANES; lane++)
        offset -= sums[lane];
    return offset;
}

ENTRY void encode(const sm_frame *frame, sm_precision precision, const void *row, uint32_t *words,
                  sm_probe *probe)
{
    uint32_t depth = sm_depth(precision, frame->columns);
    *probe = (sm_probe){.words = words, .gain = 1, .id = probe->id};
    byte_sums sums;
    if (precision == SM_BYTES) {
        byte_scale scale = scale_for(largest_magnitude(frame, frame->wide, row), 127, 0);
        sums = round_to_bytes(frame, frame->wide, row, scale, words);
        probe->gain = scale.step;
        probe->offset = zero_offset(words, depth);
    } else {
        sums = round_to_floats(frame, row, words);
    }
    probe->square = sum_of(sums.levels) * probe->gain * probe->gain;
    probe->error = error_bound(all(probe->square), all(sum_of(sums.errors)),
                               sm_filter_rounding(precision, frame->columns))[0];
    if (probe->square <= LARGEST_SQUARE && probe->error < INFINITY)
        return;
    memset(words, 0, depth * sizeof *words);
    *probe = (sm_probe){.words = words, .error = INFINITY, .id = probe->id};
}

/* Stores `count` of the transposed lines, as the words from `first` on of the rows from `lane`. */
INLINE void store_lines(sm_tile *tile, uint32_t lane, uint32_t first, uint32_t count,
                        const ints lines[LANES])
{
    uint32_t *words = tile->words + (size_t)first * SM_TILE_ROWS + lane;
    UNROLLED
    for (uint32_t line = 0; line < LANES; line++)
        if (line < count)
            store(words + line * SM_TILE_ROWS, lines[line]);
}

/* Sums each of LANES vectors into one lane. */
INLINE floats sums_of(floats lines[LANES])
{
    UNROLLED
    for (int left = LANES / 2; left > 0; left /= 2) {
        UNROLLED
        for (int line = 0; line < left; line++)
            lines[line] = ZIP(lines[line], lines[line + left], 0) +
                          ZIP(lines[line], lines[line + left], LANES / 2);
    }
    return lines[0];
}

/* Rounds `count` <= LANES rows, whose words follow each other from `words` on. */
INLINE void round_lanes_of_rows(sm_frame frame, bool wide, const void *const *rows, uint32_t count,
                                uint32_t *words, sm_rounded *rounded)
{
    size_t stride = sm_probe_words(SM_BYTES, frame.columns);
    floats levels[LANES];
    floats errors[LANES];
    /* One row ahead, so that the wait for a row's largest value overlaps the work on another. */
    byte_scale next = scale_for(largest_magnitude(&frame, wide, rows[0]), ROW_LEVELS, ROW_ZERO);
    for (uint32_t row = 0; row < count; row++) {
        byte_scale scale = next;
        if (row + 1 < count)
            next = scale_for(largest_magnitude(&frame, wide, rows[row + 1]), ROW_LEVELS, ROW_ZERO);
        byte_sums sums = round_to_bytes(&frame, wide, rows[row], scale, words + row * stride);
        rounded[row] = (sm_rounded){.words = words + row * stride, .step = scale.step};
        levels[row] = sums.levels;
        errors[row] = sums.errors;
    }
    for (uint32_t row = count; row < LANES; row++)
        levels[row] = errors[row] = all(0);
    byte_sums sums = {sums_of(levels), sums_of(errors)};
    for (uint32_t row = 0; row < count; row++) {
        rounded[row].square = sums.levels[row] * rounded[row].step * rounded[row].step;
        rounded[row].error_square = sums.errors[row];
    }
}

ENTRY void round_rows(const sm_frame *frame, const void *const *rows, uint32_t count,
                      uint32_t *words, sm_rounded *rounded)
{
    for (uint32_t first = 0; first < count; first += LANES) {
        uint32_t *to = words + first * sm_probe_words(SM_BYTES, frame->columns);
        if (frame->wide)
            round_lanes_of_rows(*frame, true, rows + first, present(count, first, LANES), to,
                                rounded + first);
        else
            round_lanes_of_rows(*frame, false, rows + first, present(count, first, LANES), to,
                                rounded + first);
    }
}

/* With at most `most` columns, the compiler drops the shuffles that would make the other lines. */
INLINE floats pack_float_columns(const sm_frame *frame, bool wide, const void *const *rows,
                                 sm_tile *tile, uint32_t lane, uint32_t first, uint32_t count,
                                 uint32_t most)
{
    ints lines[LANES];
    UNROLLED
    for (uint32_t row = 0; row < LANES; row++)
        lines[row] = (ints)framed(frame, wide, rows[row], first, count);
    transpose(lines);
    store_lines(tile, lane, first, count < most ? count : most, lines);
    floats squares[2] = {0};
    UNROLLED
    for (uint32_t line = 0; line < most; line++)
        squares[line % 2] =
            multiply_add((floats)lines[line], (floats)lines[line], squares[line % 2]);
    return squares[0] + squares[1];
}

INLINE byte_sums pack_floats(const sm_frame *frame, bool wide, const void *const *rows,
                             sm_tile *tile, uint32_t lane)
{
    store(tile->scale + lane, (ints)all(1));
    byte_sums sums = {0};
    for (uint32_t first = 0; first < frame->columns; first += LANES) {
        uint32_t count = present(frame->columns, first, LANES);
        sums.levels +=
            count <= LANES / 2
                ? pack_float_columns(frame, wide, rows, tile, lane, first, count, LANES / 2)
                : pack_float_columns(frame, wide, rows, tile, lane, first, count, LANES);
    }
    return sums;
}

ENTRY void leave_out(sm_tile *tile, uint32_t row)
{
    for (size_t word = 0; word < tile->depth; word++)
        tile->words[word * SM_TILE_ROWS + row] = 0;
    tile->scale[row] = 0;
    tile->square[row] = 0;
    tile->error[row] = INFINITY;
}

INLINE void store_errors(sm_tile *tile, uint32_t lane, uint32_t columns, byte_sums sums)
{
    floats error =
        error_bound(sums.levels, sums.errors, sm_filter_rounding(tile->precision, columns));
    store(tile->square + lane, (ints)sums.levels);
    store(tile->error + lane, (ints)error);
    uint32_t usable = at_most(sums.levels, all(LARGEST_SQUARE)) & at_most(error, all(0x1p60F));
    for (uint32_t left_out = ~usable & ((1U << LANES) - 1); left_out; left_out &= left_out - 1)
        leave_out(tile, lane + (uint32_t)__builtin_ctz(left_out));
}

/* Lanes past the `count` rows repeat the first. */
ENTRY void gather_lanes(uint32_t columns, const sm_rounded *rows, uint32_t count, sm_tile *tile,
                        uint32_t lane)
{
    const uint32_t *words[LANES];
    for (uint32_t row = 0; row < LANES; row++) {
        const sm_rounded *rounded = &rows[row < count ? row : 0];
        words[row] = rounded->words;
        tile->scale[lane + row] = rounded->step;
        tile->square[lane + row] = rounded->square;
        tile->error[lane + row] = rounded->error_square;
    }
    for (uint32_t first = 0, depth = tile->depth; first < depth; first += LANES) {
        ints lines[LANES];
        UNROLLED
        for (uint32_t row = 0; row < LANES; row++)
            lines[row] = load(words[row] + first);
        transpose(lines);
        store_lines(tile, lane, first, present(depth, first, LANES), lines);
    }
    store_errors(tile, lane, columns,
                 (byte_sums){(floats)load(tile->square + lane), (floats)load(tile->error + lane)});
}

INLINE void start_tile(sm_tile *tile, sm_precision precision, uint32_t columns, uint32_t count)
{
    tile->precision = precision;
    tile->depth = sm_depth(precision, columns);
    tile->rows = count;
}

ENTRY void gather(uint32_t columns, const sm_rounded *rows, uint32_t count, sm_tile *tile)
{
    start_tile(tile, SM_BYTES, columns, count);
    for (uint32_t lane = 0; lane < count; lane += LANES)
        gather_lanes(columns, rows + lane, present(count, lane, LANES), tile, lane);
}

INLINE void pack_float_lanes(sm_frame frame, const void *const *rows, uint32_t count, sm_tile *tile,
                             uint32_t lane)
{
    const void *padded[LANES];
    if (count < LANES) {
        for (uint32_t row = 0; row < LANES; row++)
            padded[row] = rows[row < count ? row : 0];
        rows = padded;
    }
    store_errors(tile, lane, frame.columns,
                 frame.wide ? pack_floats(&frame, true, rows, tile, lane)
                            : pack_floats(&frame, false, rows, tile, lane));
}

ENTRY void pack(const sm_frame *frame, sm_precision precision, const void *const *rows,
                uint32_t count, sm_tile *tile, uint32_t *staging)
{
    start_tile(tile, precision, frame->columns, count);
    for (uint32_t lane = 0; lane < count; lane += LANES) {
        uint32_t in_lanes = present(count, lane, LANES);
        if (precision == SM_FLOATS) {
            pack_float_lanes(*frame, rows + lane, in_lanes, tile, lane);
            continue;
        }
        sm_rounded rounded[LANES];
        round_rows(frame, rows + lane, in_lanes, staging, rounded);
        gather_lanes(frame->columns, rounded, in_lanes, tile, lane);
    }
}
