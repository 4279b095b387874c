/* Scores tiles against probes, and draws what is certain from the scores. Part of every kernel.
 * Rows lie across the lanes, so no step needs a sum or a minimum within a vector. */

/* `vectors` x `count` running sums stay in registers. */
INLINE void score_block(const sm_tile *tile, bool bytes, uint32_t lane, int vectors,
                        const sm_probe *probes, int count, sm_scores *scores)
{
    ints byte_sums[BLOCK_PROBES][BLOCK_VECTORS];
    floats float_sums[BLOCK_PROBES][BLOCK_VECTORS];
    UNROLLED
    for (int probe = 0; probe < count; probe++) {
        UNROLLED
        for (int vector = 0; vector < vectors; vector++) {
            byte_sums[probe][vector] = (ints){0} + probes[probe].offset;
            float_sums[probe][vector] = all(0);
        }
    }
    const uint32_t *line = tile->words + lane;
    size_t word = 0;
    do {
        ints rows[BLOCK_VECTORS];
        UNROLLED
        for (int vector = 0; vector < vectors; vector++)
            rows[vector] = load(line + vector * LANES);
        UNROLLED
        for (int probe = 0; probe < count; probe++) {
            ints factor = (ints){0} + (int32_t)probes[probe].words[word];
            UNROLLED
            for (int vector = 0; vector < vectors; vector++)
                if (bytes)
                    byte_sums[probe][vector] =
                        dot_bytes(byte_sums[probe][vector], rows[vector], factor);
                else
                    float_sums[probe][vector] = multiply_add((floats)rows[vector], (floats)factor,
                                                             float_sums[probe][vector]);
        }
        line += SM_TILE_ROWS;
    } while (++word < tile->depth);
    UNROLLED
    for (int probe = 0; probe < count; probe++) {
        floats gain = all(probes[probe].gain);
        floats bias = all(probes[probe].bias);
        UNROLLED
        for (int vector = 0; vector < vectors; vector++) {
            floats sums = bytes ? __builtin_convertvector(byte_sums[probe][vector], floats)
                                : float_sums[probe][vector];
            if (bytes)
                sums *= (floats)load(tile->scale + lane + vector * LANES);
            store(scores[probe].of + lane + vector * LANES, (ints)multiply_add(sums, gain, bias));
        }
    }
}

INLINE void score_rows(const sm_tile *tile, bool bytes, const sm_probe *probes, int count,
                       sm_scores *scores)
{
    uint32_t lane = 0;
    for (; lane + (BLOCK_VECTORS - 1) * LANES < tile->rows; lane += BLOCK_VECTORS * LANES)
        score_block(tile, bytes, lane, BLOCK_VECTORS, probes, count, scores);
    for (; lane < tile->rows; lane += LANES)
        score_block(tile, bytes, lane, 1, probes, count, scores);
}

INLINE void score_probes(const sm_tile *tile, bool bytes, const sm_probe *probes, size_t count,
                         sm_scores *scores)
{
    size_t done = 0;
    for (; done + BLOCK_PROBES <= count; done += BLOCK_PROBES)
        score_rows(tile, bytes, probes + done, BLOCK_PROBES, scores + done);
    for (; done + 2 <= count; done += 2)
        score_rows(tile, bytes, probes + done, 2, scores + done);
    if (done < count)
        score_rows(tile, bytes, probes + done, 1, scores + done);
}

ENTRY void score(const sm_tile *tile, const sm_probe *probes, size_t count, sm_scores *scores)
{
    if (tile->precision == SM_BYTES)
        score_probes(tile, true, probes, count, scores);
    else
        score_probes(tile, false, probes, count, scores);
}

ENTRY void rank(const sm_scores *scores, size_t count, uint32_t rows, sm_ranking *ranking)
{
    for (uint32_t lane = 0; lane < rows; lane += BLOCK_VECTORS * LANES) {
        floats lowest[BLOCK_VECTORS];
        floats second[BLOCK_VECTORS];
        ints index[BLOCK_VECTORS];
        UNROLLED
        for (int vector = 0; vector < BLOCK_VECTORS; vector++) {
            lowest[vector] = second[vector] = all(INFINITY);
            index[vector] = (ints){0};
        }
        ints number = {0};
        for (size_t probe = 0; probe < count; probe++, number += 1) {
            UNROLLED
            for (int vector = 0; vector < BLOCK_VECTORS; vector++) {
                floats value = (floats)load(scores[probe].of + lane + vector * LANES);
                index[vector] = choose(value < lowest[vector], number, index[vector]);
                second[vector] = lesser(second[vector], greater(lowest[vector], value));
                lowest[vector] = lesser(lowest[vector], value);
            }
        }
        UNROLLED
        for (int vector = 0; vector < BLOCK_VECTORS; vector++) {
            store(ranking->lowest + lane + vector * LANES, (ints)lowest[vector]);
            store(ranking->second + lane + vector * LANES, (ints)second[vector]);
            store(ranking->index + lane + vector * LANES, index[vector]);
        }
    }
}

INLINE uint64_t row_mask(uint32_t rows)
{
    return rows == SM_TILE_ROWS ? UINT64_MAX : ((uint64_t)1 << rows) - 1;
}

ENTRY void select_rows(const sm_scores *scores, size_t count, uint32_t rows,
                       const sm_scores *limits, uint64_t *masks)
{
    const sm_scores held = *limits;
    for (size_t probe = 0; probe < count; probe++) {
        uint64_t mask = 0;
        UNROLLED
        for (int lane = 0; lane < SM_TILE_ROWS; lane += LANES)
            mask |= (uint64_t)at_most((floats)load(scores[probe].of + lane),
                                      (floats)load(held.of + lane))
                    << lane;
        masks[probe] = mask & row_mask(rows);
    }
}

/* The proof. Let x and c be a row and a center, X and C the rounded ones, D = |X - C|, and g the
 * rounding. Their squares and the score are off by less than 3g (|X|^2 + |C|^2) in all, so with
 * both squares deflated by 4g, A = score + square <= D^2 <= A + 8g (|X|^2 + |C|^2). As |C|^2 is at
 * most 2 |X|^2 + 2 D^2, also D^2 <= (A + 24g |X|^2) / (1 - 16g). By the triangle inequality |x - c|
 * is within the two errors of D. A center at distance d is no longer than |X| + error + d, which
 * bounds its error whatever the other centers are. MARGIN covers the rounding of these few steps.
 */
#define MARGIN 0x1p-20F

typedef struct row_errors {
    floats deflated; /* the square, less what underflow may have added */
    floats error;
    floats reach; /* the length plus the error */
} row_errors;

INLINE floats reach_of(floats square, floats error, float rounding)
{
    return square_root(square) * (1 + rounding) + error;
}

INLINE row_errors errors_of(floats square, floats error, floats reach, const sm_spread *spread)
{
    /* A row this long could be near a center that is out of the filter's range. */
    ints within = square < all(0x1p86F);
    return (row_errors){
        .deflated = square * (1 - sm_deflation(spread->rounding)) - 2 * SM_FILTER_TINY,
        .error = (floats)choose(within, (ints)error, (ints)all(INFINITY)),
        .reach = reach,
    };
}

/* The most by which a true and a rounded distance differ, if either is at most `distance`. */
INLINE floats slack(const row_errors *row, const sm_spread *spread, floats distance)
{
    floats relative =
        multiply_add(row->reach + distance, all(spread->relative_error), all(0x1p-48F));
    return (row->error + lesser(relative, all(spread->largest_error))) * (1 + MARGIN);
}

INLINE floats lower_bound(const row_errors *row, const sm_spread *spread, floats score)
{
    floats square = lesser(greater(score + row->deflated, all(0)), all(0x1p90F));
    floats distance = square_root(square) * (1 - MARGIN);
    return greater(distance - slack(row, spread, distance), all(0)) * (1 - MARGIN);
}

/* Infinite for a center that is out of the filter's range. */
INLINE floats upper_bound(const row_errors *row, const sm_spread *spread, floats score)
{
    floats hidden = row->reach * row->reach * (25 * spread->rounding) + 4 * SM_FILTER_TINY;
    floats square = (score + row->deflated + hidden) * (1 + 32 * spread->rounding);
    floats distance = square_root(greater(square, all(0)));
    distance = (distance + slack(row, spread, distance)) * (1 + MARGIN);
    return (floats)choose(square < all(0x1p88F), (ints)distance, (ints)all(INFINITY));
}

/* The highest score of a center that may be within `upper`. */
INLINE floats score_limit(const row_errors *row, const sm_spread *spread, floats upper)
{
    floats farthest = upper + slack(row, spread, upper);
    floats limit = farthest * farthest * (1 + 4 * MARGIN) - row->deflated;
    return (floats)choose(upper < all(0x1p44F), (ints)limit, (ints)all(INFINITY));
}

ENTRY void judge(const sm_tile *tile, const sm_ranking *ranking, const sm_spread *spread,
                 sm_bounds *bounds, sm_verdict *verdict)
{
    uint64_t clear = 0;
    uint64_t contested = 0;
    for (uint32_t lane = 0; lane < tile->rows; lane += LANES) {
        floats square = (floats)load(tile->square + lane);
        floats error = (floats)load(tile->error + lane);
        row_errors row =
            errors_of(square, error, reach_of(square, error, spread->rounding), spread);
        floats lowest = (floats)load(ranking->lowest + lane);
        floats first = lower_bound(&row, spread, lowest);
        floats second = lower_bound(&row, spread, (floats)load(ranking->second + lane));
        floats upper =
            lesser((floats)load(bounds->upper + lane), upper_bound(&row, spread, lowest));
        floats lower = (floats)load(bounds->lower + lane);
        floats ruled_out = (floats)choose(first > upper, (ints)first, (ints)second);
        store(bounds->upper + lane, (ints)upper);
        store(bounds->lower + lane,
              choose(second > upper, (ints)lesser(lower, ruled_out), (ints)lower));

        floats limit = score_limit(&row, spread, upper);
        store(verdict->limits.of + lane, choose(second > upper, (ints)all(-INFINITY), (ints)limit));
        uint64_t several = at_most(second, upper);
        contested |= several << lane;
        clear |= (at_most(first, upper) & ~several) << lane;
    }
    verdict->clear = clear & row_mask(tile->rows);
    verdict->contested = contested & row_mask(tile->rows);
}

enum {
    LABEL_MASK = (1 << SM_LABEL_BITS) - 1
};

INLINE uint32_t spend_lanes(const int32_t *losses, uint32_t labels, int32_t *words, uint32_t first,
                            uint32_t count, uint32_t *spent)
{
    ints held = load_up_to(words + first, count);
    held -= look_up(losses, labels, held & LABEL_MASK);
    memcpy(words + first, &held, count * sizeof *words);
    uint32_t low = at_most(__builtin_convertvector(held, floats), all(LABEL_MASK));
    return store_chosen(spent, lane_numbers() + (int32_t)first, low & (uint32_t)row_mask(count));
}

ENTRY uint32_t spend(const int32_t *losses, uint32_t labels, int32_t *words, uint32_t first,
                     uint32_t end, uint32_t *spent)
{
    uint32_t count = 0;
    for (; first + LANES <= end; first += LANES)
        count += spend_lanes(losses, labels, words, first, LANES, spent + count);
    if (first < end)
        count += spend_lanes(losses, labels, words, first, end - first, spent + count);
    return count;
}
