/* Rounds rows to bytes or floats, as probes and as tiles. Part of every kernel. */

/* A vector with a larger square is left out, so that no score overflows. */
#define LARGEST_SQUARE 0x1p98F

typedef enum row_kind {
    OF_FLOATS,
    OF_DOUBLES,
    OF_BYTES
} row_kind;

INLINE floats byte_values(const sm_frame *frame, const unsigned char *bytes, uint32_t count)
{
    unsigned char last[LANES];
    if (count < LANES)
        bytes = memcpy(memset(last, frame->flip, LANES), bytes, count);
    return __builtin_convertvector(load_bytes(bytes) ^ frame->flip, floats);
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

/* The largest in each lane. */
INLINE floats magnitudes(const sm_frame *frame, row_kind kind, const void *row)
{
    floats largest[2] = {all(0x1p-60F), all(0)}; /* never 0, since it is a divisor */
    uint32_t first = 0;
    for (; first + 2 * LANES <= frame->columns; first += 2 * LANES) {
        largest[0] = greater(largest[0], magnitude(framed(frame, kind, row, first, LANES)));
        largest[1] = greater(largest[1], magnitude(framed(frame, kind, row, first + LANES, LANES)));
    }
    for (; first < frame->columns; first += LANES) {
        floats values = framed(frame, kind, row, first, present(frame->columns, first, LANES));
        largest[0] = greater(largest[0], magnitude(values));
    }
    return greater(largest[0], largest[1]);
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
INLINE byte_sums round_to_bytes(const sm_frame *frame, row_kind kind, const void *row,
                                byte_scale scale, uint32_t *words)
{
    unsigned char *bytes = (unsigned char *)words;
    byte_sums sums[2] = {0};
    uint32_t first = 0;
    for (; first + 2 * LANES <= frame->columns; first += 2 * LANES) {
        round_lanes(framed(frame, kind, row, first, LANES), scale, bytes + first, &sums[0]);
        round_lanes(framed(frame, kind, row, first + LANES, LANES), scale, bytes + first + LANES,
                    &sums[1]);
    }
    for (; first < frame->columns; first += LANES)
        round_lanes(framed(frame, kind, row, first, present(frame->columns, first, LANES)), scale,
                    bytes + first, &sums[0]);
    return (byte_sums){sums[0].levels + sums[1].levels, sums[0].errors + sums[1].errors};
}

/* Turns a byte from 0 to 255 into a level. Where those have a sign, it is 128 lower. */
enum {
    LEVEL_FLIP = ROW_ZERO ? 0 : 128
};

INLINE byte_sums copy_bytes(const sm_frame *frame, const unsigned char *row, uint32_t *words)
{
    int32_t flips = (int32_t)((frame->flip ^ LEVEL_FLIP) * 0x01010101U);
    size_t bytes = frame->columns;
    size_t done = 0;
    for (; done + sizeof(ints) <= bytes; done += sizeof(ints))
        store((char *)words + done, load(row + done) ^ flips);
    for (; done + sizeof(uint64_t) <= bytes; done += sizeof(uint64_t)) {
        uint64_t eight = 0;
        memcpy(&eight, row + done, sizeof eight);
        eight ^= (uint32_t)flips * 0x100000001U;
        memcpy((char *)words + done, &eight, sizeof eight);
    }
    for (; done < bytes; done++)
        ((unsigned char *)words)[done] = row[done] ^ (unsigned char)flips;
    sm_frame unscaled = *frame;
    unscaled.scale = 1;
    return (byte_sums){.levels = squared_steps(&unscaled, OF_BYTES, row, false, NULL)};
}

INLINE byte_sums round_to_floats(const sm_frame *frame, row_kind kind, const void *row,
                                 uint32_t *words)
{
    byte_sums sums = {0};
    for (uint32_t first = 0; first < frame->columns; first += LANES) {
        floats values = framed(frame, kind, row, first, present(frame->columns, first, LANES));
        store(words + first, (ints)values);
        sums.levels = multiply_add(values, values, sums.levels);
    }
    return sums;
}

/* What the bytes of a row at the origin make of a product with this probe, negated. */
INLINE int32_t zero_offset(const sm_frame *frame, const uint32_t *words, uint32_t depth)
{
    ints sums = {0};
    for (uint32_t first = 0; first < depth; first += LANES) {
        ints zeros = frame->origin_bytes
                         ? load(frame->origin_bytes + first) ^ (int32_t)(LEVEL_FLIP * 0x01010101U)
                         : (ints){0} + (int32_t)(ROW_ZERO * 0x01010101U);
        sums = dot_bytes(sums, zeros, load_some(words + first, present(depth, first, LANES)));
    }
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
    row_kind kind = frame->wide ? OF_DOUBLES : OF_FLOATS;
    byte_sums sums;
    if (precision == SM_BYTES) {
        /* A bit that rows cannot spare comes off the probe. */
        int levels = frame->origin_bytes ? ROW_LEVELS : 127;
        byte_scale scale = scale_for(largest_of(magnitudes(frame, kind, row)), levels, 0);
        sums = round_to_bytes(frame, kind, row, scale, words);
        probe->gain = scale.step;
        probe->offset = zero_offset(frame, words, depth);
    } else {
        sums = round_to_floats(frame, kind, row, words);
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

/* Lane r gets the sum, or the largest, of the values in vector r. */
INLINE floats fold_each(floats lines[LANES], bool largest)
{
    UNROLLED
    for (int left = LANES / 2; left > 0; left /= 2) {
        UNROLLED
        for (int line = 0; line < left; line++) {
            floats low = ZIP(lines[line], lines[line + left], 0);
            floats high = ZIP(lines[line], lines[line + left], LANES / 2);
            lines[line] = largest ? greater(low, high) : low + high;
        }
    }
    return lines[0];
}

INLINE floats sums_of(floats lines[LANES])
{
    return fold_each(lines, false);
}

/* Up to LANES rounded rows, as a tile has them. */
typedef struct lane_figures {
    floats scale;
    floats square;
    floats error;
} lane_figures;

INLINE lane_figures figures_of(floats scale, byte_sums sums, sm_precision precision,
                               uint32_t columns)
{
    floats square = sums.levels * scale * scale;
    floats error = error_bound(square, sums.errors, sm_filter_rounding(precision, columns));
    ints usable = (square <= all(LARGEST_SQUARE)) & (error <= all(0x1p60F));
    return (lane_figures){(floats)((ints)scale & usable), (floats)((ints)square & usable),
                          (floats)choose(usable, (ints)error, (ints)all(INFINITY))};
}

/* A bit for each row that is too large for the filter, or holds a NaN. */
INLINE uint32_t left_out(lane_figures figures)
{
    return at_most(all(INFINITY), figures.error);
}

INLINE lane_figures round_each(sm_frame frame, row_kind kind, sm_precision precision,
                               const void *const *rows, uint32_t count, uint32_t *words)
{
    bool copied = precision == SM_BYTES && kind == OF_BYTES;
    bool stepped = precision == SM_BYTES && !copied;
    float steps[LANES];
    float inverses[LANES];
    floats levels[LANES];
    floats errors[LANES];
    store(steps, (ints)all(copied ? (float)frame.scale : 1));
    /* All steps first, so that the wait for one row's largest value overlaps the next. */
    if (stepped) {
        for (uint32_t row = 0; row < LANES; row++)
            levels[row] = row < count ? magnitudes(&frame, kind, rows[row]) : all(1);
        floats largest = fold_each(levels, true);
        store(steps, (ints)(largest * (1.0F / ROW_LEVELS)));
        store(inverses, (ints)(ROW_LEVELS / largest));
    }
    for (uint32_t row = 0; row < count; row++, words += sm_probe_words(precision, frame.columns)) {
        byte_sums sums;
        if (stepped)
            sums = round_to_bytes(&frame, kind, rows[row],
                                  (byte_scale){steps[row], inverses[row], 0x1.8p23F + ROW_ZERO},
                                  words);
        else
            sums = copied ? copy_bytes(&frame, rows[row], words)
                          : round_to_floats(&frame, kind, rows[row], words);
        levels[row] = sums.levels;
        errors[row] = sums.errors;
    }
    for (uint32_t row = count; row < LANES; row++)
        levels[row] = errors[row] = all(0);
    byte_sums sums = {sums_of(levels), stepped ? sums_of(errors) : all(0)};
    return figures_of((floats)load(steps), sums, precision, frame.columns);
}

INLINE lane_figures round_any(const sm_frame *frame, sm_precision precision,
                              const void *const *rows, uint32_t count, uint32_t *words)
{
    return frame->origin_bytes ? round_each(*frame, OF_BYTES, precision, rows, count, words)
           : frame->wide       ? round_each(*frame, OF_DOUBLES, precision, rows, count, words)
                               : round_each(*frame, OF_FLOATS, precision, rows, count, words);
}

/* Rounds `count` <= LANES rows, whose words follow each other from `words` on. */
ENTRY lane_figures round_some(const sm_frame *frame, sm_precision precision,
                              const void *const *rows, uint32_t count, uint32_t *words)
{
    return precision == SM_BYTES ? round_any(frame, SM_BYTES, rows, count, words)
                                 : round_any(frame, SM_FLOATS, rows, count, words);
}

ENTRY void round_board(const sm_frame *frame, sm_precision precision, const sm_board *board,
                       uint32_t first)
{
    size_t stride = sm_probe_words(precision, frame->columns);
    float rounding = sm_filter_rounding(precision, frame->columns);
    for (; first < board->rows; first += LANES) {
        uint32_t *words = board->words + first * stride;
        lane_figures figures = round_some(frame, precision, board->values + first,
                                          present(board->rows, first, LANES), words);
        store(board->scale + first, (ints)figures.scale);
        store(board->square + first, (ints)figures.square);
        store(board->error + first, (ints)figures.error);
        store(board->reach + first, (ints)reach_of(figures.square, figures.error, rounding));
        for (uint32_t out = left_out(figures); out; out &= out - 1)
            memset(words + (size_t)__builtin_ctz(out) * stride, 0, stride * sizeof *words);
    }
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

/* A line holds one column of LANES rows. With at most `most` columns, the compiler drops the
 * shuffles that would make the other lines. Narrow rows are framed after that, in fewer vectors. */
INLINE floats pack_float_columns(const sm_frame *frame, bool wide, const void *const *rows,
                                 sm_tile *tile, uint32_t lane, uint32_t first, uint32_t count,
                                 uint32_t most)
{
    ints lines[LANES];
    UNROLLED
    for (uint32_t row = 0; row < LANES; row++)
        lines[row] = wide ? (ints)framed(frame, OF_DOUBLES, rows[row], first, count)
                          : load_some((const float *)rows[row] + first, count);
    transpose(lines);
    floats squares[2] = {0};
    UNROLLED
    for (uint32_t line = 0; line < most; line++) {
        if (line >= count)
            break;
        floats values = (floats)lines[line];
        if (!wide && frame->origin)
            values -= ((const float *)frame->origin)[first + line];
        if (!wide)
            values *= (float)frame->scale;
        store(tile->words + (size_t)(first + line) * SM_TILE_ROWS + lane, (ints)values);
        squares[line % 2] = multiply_add(values, values, squares[line % 2]);
    }
    return squares[0] + squares[1];
}

/* Returns the rows' squares. */
INLINE floats pack_floats(sm_frame frame, bool wide, const void *const *rows, uint32_t count,
                          sm_tile *tile, uint32_t lane)
{
    const void *padded[LANES];
    if (count < LANES) {
        for (uint32_t row = 0; row < LANES; row++)
            padded[row] = rows[row < count ? row : 0];
        rows = padded;
    }
    floats squares = {0};
    for (uint32_t first = 0; first < frame.columns; first += LANES) {
        uint32_t columns = present(frame.columns, first, LANES);
        squares +=
            columns <= LANES / 2
                ? pack_float_columns(&frame, wide, rows, tile, lane, first, columns, LANES / 2)
                : pack_float_columns(&frame, wide, rows, tile, lane, first, columns, LANES);
    }
    return squares;
}

/* Lanes past the `count` rows repeat the words of the first. */
ENTRY lane_figures pack_bytes(const sm_frame *frame, const void *const *rows, uint32_t count,
                              sm_tile *tile, uint32_t lane, uint32_t *staging)
{
    size_t stride = sm_probe_words(SM_BYTES, frame->columns);
    lane_figures figures = round_some(frame, SM_BYTES, rows, count, staging);
    for (uint32_t first = 0, depth = tile->depth; first < depth; first += LANES) {
        ints lines[LANES];
        UNROLLED
        for (uint32_t row = 0; row < LANES; row++)
            lines[row] = load(staging + (row < count ? row : 0) * stride + first);
        transpose(lines);
        store_lines(tile, lane, first, present(depth, first, LANES), lines);
    }
    return figures;
}

/* Returns a bit for each of the tile's rows that is left out. */
INLINE uint64_t store_figures(sm_tile *tile, uint32_t lane, lane_figures figures)
{
    store(tile->scale + lane, (ints)figures.scale);
    store(tile->square + lane, (ints)figures.square);
    store(tile->error + lane, (ints)figures.error);
    return (uint64_t)left_out(figures) << lane;
}

/* The figures come after all the words, since each takes a long chain of steps. */
INLINE uint64_t pack_all_floats(sm_frame frame, bool wide, const void *const *rows, uint32_t count,
                                sm_tile *tile)
{
    for (uint32_t lane = 0; lane < count; lane += LANES)
        store(tile->square + lane,
              (ints)pack_floats(frame, wide, rows + lane, present(count, lane, LANES), tile, lane));
    uint64_t out = 0;
    for (uint32_t lane = 0; lane < count; lane += LANES) {
        byte_sums sums = {.levels = (floats)load(tile->square + lane)};
        out |= store_figures(tile, lane, figures_of(all(1), sums, SM_FLOATS, frame.columns));
    }
    return out;
}

ENTRY void pack(const sm_frame *frame, sm_precision precision, const void *const *rows,
                uint32_t count, sm_tile *tile, uint32_t *staging)
{
    tile->precision = precision;
    tile->depth = sm_depth(precision, frame->columns);
    tile->rows = count;
    uint64_t out = 0;
    if (precision == SM_FLOATS)
        out = frame->wide ? pack_all_floats(*frame, true, rows, count, tile)
                          : pack_all_floats(*frame, false, rows, count, tile);
    for (uint32_t lane = 0; precision == SM_BYTES && lane < count; lane += LANES)
        out |= store_figures(
            tile, lane,
            pack_bytes(frame, rows + lane, present(count, lane, LANES), tile, lane, staging));
    for (; out; out &= out - 1)
        for (size_t word = 0; word < tile->depth; word++)
            tile->words[word * SM_TILE_ROWS + (size_t)__builtin_ctzll(out)] = 0;
}
