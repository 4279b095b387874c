/* Scores sparse probes against a tile of sparse rows. Part of every kernel. */

enum {
    SHORT_LANES = 2 * LANES,
    SWEPT_VECTORS = 8, /* so many running sums stay in registers */
    SWEPT_LANES = SWEPT_VECTORS * SHORT_LANES,
    SPANS_AHEAD = 2,
    TERMS_IN_CACHE_LINE = 64 / sizeof(sm_term)
};

/* Marks the rows from `lane` on, as many as are swept at once, whose sums reach `least`. */
INLINE void sweep_lanes(sm_sparse_tile tile, uint32_t lane, const sm_term *terms, uint32_t count,
                        uint16_t least, uint64_t *rows)
{
    uint32_t vectors = present(tile.width, lane, SWEPT_LANES) / SHORT_LANES;
    bits16 sums[SWEPT_VECTORS] = {0};
    for (const sm_term *term = terms; term < terms + count; term++) {
        size_t slot = tile.slots[term->key & (size_t)tile.key_mask];
        const uint16_t *line = tile.weights + slot * tile.width + lane;
        bits16 weight = (bits16){0} + term->weight;
        UNROLLED
        for (size_t vector = 0; vector < vectors; vector++)
            sums[vector] =
                add_high_product(sums[vector], (bits16)load(line + vector * SHORT_LANES), weight);
    }
    UNROLLED
    for (uint32_t vector = 0; vector < vectors; vector++) {
        uint32_t first = lane + vector * SHORT_LANES;
        rows[first / 64] |= (uint64_t)at_least(sums[vector], (bits16){0} + least) << first % 64;
    }
}

INLINE void sweep_width(sm_sparse_tile tile, uint32_t width, const sm_term *terms,
                        const sm_span *probes, size_t count, int32_t limit, sm_hits *hits)
{
    tile.width = width;
    for (size_t probe = 0; probe < count; probe++) {
        sm_span ahead = probes[probe + SPANS_AHEAD < count ? probe + SPANS_AHEAD : probe];
        for (uint32_t term = 0; term < ahead.count; term += TERMS_IN_CACHE_LINE)
            __builtin_prefetch(terms + ahead.first + term);
        sm_span span = probes[probe];
        /* Each product loses less than 1. */
        int64_t least = (int64_t)limit - span.count;
        sm_hits found = {0};
        UNROLLED
        for (uint32_t lane = 0; lane < width; lane += SWEPT_LANES)
            sweep_lanes(tile, lane, terms + span.first, span.count,
                        (uint16_t)(least > 0 ? least : 0), found.rows);
        hits[probe] = found;
    }
}

ENTRY void sweep(const sm_sparse_tile *tile, const sm_term *terms, const sm_span *probes,
                 size_t count, int32_t limit, sm_hits *hits)
{
    if (tile->width == SM_SWEEP_STEP)
        sweep_width(*tile, SM_SWEEP_STEP, terms, probes, count, limit, hits);
    else if (tile->width == 2 * SM_SWEEP_STEP)
        sweep_width(*tile, 2 * SM_SWEEP_STEP, terms, probes, count, limit, hits);
    else if (tile->width == 3 * SM_SWEEP_STEP)
        sweep_width(*tile, 3 * SM_SWEEP_STEP, terms, probes, count, limit, hits);
    else
        sweep_width(*tile, SM_SWEEP_ROWS, terms, probes, count, limit, hits);
}
