/* Scores sparse probes against a tile of sparse rows. Part of every kernel. */

enum {
    SHORT_LANES = 2 * LANES,
    /* So many running sums stay in registers. */
    SWEPT_VECTORS = SM_SWEEP_ROWS / SHORT_LANES < 8 ? SM_SWEEP_ROWS / SHORT_LANES : 8,
    SWEPT_LANES = SWEPT_VECTORS * SHORT_LANES,
    SPANS_AHEAD = 4
};

/* Marks the rows from `lane` on, as many as are swept at once, whose sums reach `least`. */
INLINE void sweep_lanes(sm_sparse_tile tile, uint32_t lane, const sm_term *terms, uint32_t count,
                        uint16_t least, uint64_t *rows)
{
    bits16 sums[SWEPT_VECTORS] = {0};
    for (const sm_term *term = terms; term < terms + count; term++) {
        const uint16_t *line = tile.lines[tile.slots[term->key & tile.key_mask]] + lane;
        bits16 weight = (bits16){0} + term->weight;
        UNROLLED
        for (size_t vector = 0; vector < SWEPT_VECTORS; vector++)
            sums[vector] =
                add_high_product(sums[vector], (bits16)load(line + vector * SHORT_LANES), weight);
    }
    UNROLLED
    for (uint32_t vector = 0; vector < SWEPT_VECTORS; vector++) {
        uint32_t first = lane + vector * SHORT_LANES;
        rows[first / 64] |= (uint64_t)at_least(sums[vector], (bits16){0} + least) << first % 64;
    }
}

ENTRY size_t sweep(const sm_sparse_tile *tile, const sm_term *terms, const sm_span *probes,
                   size_t count, int32_t limit, sm_hit *hits)
{
    const sm_sparse_tile held = *tile;
    sm_hit *hit = hits;
    for (size_t probe = 0; probe < count; probe++) {
        if (probe + SPANS_AHEAD < count)
            __builtin_prefetch(terms + probes[probe + SPANS_AHEAD].first);
        sm_span span = probes[probe];
        /* Each product loses less than 1. */
        int64_t least = (int64_t)limit - span.count;
        uint64_t rows[SM_SWEEP_ROWS / 64] = {0};
        UNROLLED
        for (uint32_t lane = 0; lane < SM_SWEEP_ROWS; lane += SWEPT_LANES)
            sweep_lanes(held, lane, terms + span.first, span.count,
                        (uint16_t)(least > 0 ? least : 0), rows);
        uint64_t any = 0;
        UNROLLED
        for (int word = 0; word < SM_SWEEP_ROWS / 64; word++)
            any |= hit->rows[word] = rows[word];
        hit->probe = probe;
        hit += any != 0;
    }
    return (size_t)(hit - hits);
}
