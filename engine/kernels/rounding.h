/* Rounds rows to bytes or floats, and measures what that costs. Part of every kernel. */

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
