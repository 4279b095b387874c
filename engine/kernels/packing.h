/* Lays rounded rows across the lanes of a tile. Part of every kernel. */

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
