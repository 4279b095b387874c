/* Scores a board of rows against groups of centers, and finds each row's rivals. Part of every
 * kernel. */

#include <float.h>

enum {
    /* With wide vectors a center has two lanes, so that one load from a row serves two products. */
    STEP_WORDS = LANES > 8 ? 2 : 1,
    STEP_VECTORS = SM_PANEL_CENTERS * STEP_WORDS / LANES,
    PANEL_VECTORS = SM_PANEL_CENTERS / LANES,
    BLOCK_ROWS = 4
};

INLINE sm_panel *panel_at(const sm_panels *panels, uint32_t place)
{
    return (sm_panel *)(panels->memory + place / SM_PANEL_CENTERS * sm_panel_bytes(panels->depth));
}

ENTRY void place_probe(const sm_panels *panels, uint32_t place, const sm_probe *probe)
{
    sm_panel *panel = panel_at(panels, place);
    size_t lane = place % SM_PANEL_CENTERS;
    panel->gain[lane] = probe->gain;
    panel->bias[lane] = probe->bias;
    panel->offsets[lane * STEP_WORDS] = probe->offset;
    for (size_t word = 0, depth = panels->depth; word < depth; word++)
        panel->words[(word / STEP_WORDS * SM_PANEL_CENTERS + lane) * STEP_WORDS +
                     word % STEP_WORDS] = probe->words[word];
}

INLINE ints repeat_step(const uint32_t *words)
{
    if (STEP_WORDS == 1)
        return (ints){0} + (int32_t)words[0];
    int64_t pair = 0;
    memcpy(&pair, words, sizeof pair);
    return (ints)((longs){0} + pair);
}

/* One row's products with LANES centers, from its running sums. */
INLINE floats products_of(const ints sums[STEP_VECTORS], int vector, bool bytes)
{
    if (STEP_WORDS == 1)
        return bytes ? __builtin_convertvector(sums[vector], floats) : (floats)sums[vector];
    ints even = UNZIP(sums[0], sums[1], 0);
    ints odd = UNZIP(sums[0], sums[1], 1);
    return bytes ? __builtin_convertvector(even + odd, floats) : (floats)even + (floats)odd;
}

INLINE void multiply_block(const sm_panel *panel, uint32_t depth, bool bytes,
                           const uint32_t *const words[BLOCK_ROWS],
                           ints sums[BLOCK_ROWS][STEP_VECTORS])
{
    UNROLLED
    for (int row = 0; row < BLOCK_ROWS; row++) {
        UNROLLED
        for (int vector = 0; vector < STEP_VECTORS; vector++)
            sums[row][vector] = bytes ? load(panel->offsets + vector * LANES) : (ints){0};
    }
    const uint32_t *line = panel->words;
    size_t word = 0;
    do {
        ints centers[STEP_VECTORS];
        UNROLLED
        for (int vector = 0; vector < STEP_VECTORS; vector++)
            centers[vector] = load(line + vector * LANES);
        UNROLLED
        for (int row = 0; row < BLOCK_ROWS; row++) {
            ints step = repeat_step(words[row] + word);
            UNROLLED
            for (int vector = 0; vector < STEP_VECTORS; vector++)
                sums[row][vector] = bytes
                                        ? dot_bytes(sums[row][vector], step, centers[vector])
                                        : (ints)multiply_add((floats)step, (floats)centers[vector],
                                                             (floats)sums[row][vector]);
        }
        line += STEP_VECTORS * LANES;
    } while ((word += STEP_WORDS) < depth);
}

INLINE floats lesser_halves(floats a, floats b)
{
    return lesser(ZIP(a, b, 0), ZIP(a, b, LANES / 2));
}

/* Each lane gets the least of those that are a multiple of four away. */
INLINE floats least_by_fours(floats a)
{
    a = LANES > 8 ? lesser(a, SWAP(a, 8)) : a;
    return LANES > 4 ? lesser(a, SWAP(a, 4)) : a;
}

/* Lane r gets the least value in vector r. */
INLINE floats least_of_each(const floats lowest[BLOCK_ROWS])
{
    return least_by_fours(
        lesser_halves(lesser_halves(lowest[0], lowest[2]), lesser_halves(lowest[1], lowest[3])));
}

/* Scores a block of rows against the first `size` places of a group, which are all. */
INLINE void try_block(const sm_panels *panels, const sm_board *board, bool bytes, uint32_t group,
                      uint32_t size, const uint32_t *list)
{
    const uint32_t *words[BLOCK_ROWS];
    float *scores[BLOCK_ROWS];
    floats lowest[BLOCK_ROWS];
    UNROLLED
    for (int index = 0; index < BLOCK_ROWS; index++) {
        words[index] = board->words + list[index] * sm_probe_words(SM_FLOATS, panels->depth);
        scores[index] = board->scores + ((size_t)group * board->capacity + list[index]) * size;
        lowest[index] = all(INFINITY);
    }
    for (uint32_t within = 0; within < size; within += SM_PANEL_CENTERS) {
        const sm_panel *panel = panel_at(panels, group * size + within);
        ints sums[BLOCK_ROWS][STEP_VECTORS];
        multiply_block(panel, panels->depth, bytes, words, sums);
        UNROLLED
        for (int vector = 0; vector < PANEL_VECTORS; vector++) {
            floats gain = (floats)load(panel->gain + vector * LANES);
            floats bias = (floats)load(panel->bias + vector * LANES);
            UNROLLED
            for (int index = 0; index < BLOCK_ROWS; index++) {
                floats score = products_of(sums[index], vector, bytes);
                score = multiply_add(bytes ? score * board->scale[list[index]] : score, gain, bias);
                store(scores[index] + within + vector * LANES, (ints)score);
                lowest[index] =
                    vector || size > SM_PANEL_CENTERS ? lesser(lowest[index], score) : score;
            }
        }
    }
    floats least = least_of_each(lowest);
    UNROLLED
    for (int index = 0; index < BLOCK_ROWS; index++)
        sm_lowest_of(panels, board, list[index])[group] = least[index];
}

/* Lists the rows that need a group, and fills the last block with repeats. */
INLINE uint32_t list_triers(const sm_board *board, uint32_t group, uint32_t *list)
{
    uint32_t count = 0;
    for (uint32_t first = 0; first < board->rows; first += LANES) {
        ints rows = lane_numbers() + (int32_t)first;
        ints needs = load(board->needs[group / 32] + first) >> group % 32 & 1;
        uint32_t bits = at_most(all(1), __builtin_convertvector(needs, floats));
        count += store_chosen(list + count, rows,
                              bits & (uint32_t)row_mask(present(board->rows, first, LANES)));
    }
    if (count)
        list[count] = list[count + 1] = list[count + 2] = list[count - 1];
    return count;
}

INLINE void try_each_group(sm_panels panels, sm_board board, bool bytes)
{
    for (uint32_t group = 0; group < panels.groups; group++) {
        uint32_t count = list_triers(&board, group, board.active);
        for (uint32_t first = 0; first < count; first += BLOCK_ROWS)
            if (panels.group_size == SM_PANEL_CENTERS)
                try_block(&panels, &board, bytes, group, SM_PANEL_CENTERS, board.active + first);
            else
                try_block(&panels, &board, bytes, group, panels.group_size, board.active + first);
    }
}

/* In every lane. The values are whole vectors. */
INLINE floats least_value(const float *values, uint32_t count)
{
    floats least = (floats)load(values);
    for (uint32_t first = LANES; first < count; first += LANES)
        least = lesser(least, (floats)load(values + first));
    least = least_by_fours(least);
    least = lesser(least, SWAP(least, 2));
    return lesser(least, SWAP(least, 1));
}

/* A bit for each of up to 64 values that is at most the limit. */
INLINE uint64_t values_within(const float *values, uint32_t count, floats limit)
{
    uint64_t within = 0;
    for (uint32_t first = 0; first < count; first += LANES)
        within |= (uint64_t)at_most((floats)load(values + first), limit) << first;
    return within;
}

/* Stores whole vectors, since a load cannot be served from a narrower store that is under way. */
INLINE void replace_value(float *values, uint32_t index, floats value)
{
    float *line = values + index / LANES * LANES;
    store(line, choose(lane_numbers() == (int32_t)(index % LANES), (ints)value, load(line)));
}

INLINE void strike(const sm_panels *panels, const sm_board *board, uint32_t row, uint32_t group,
                   uint32_t within)
{
    float *scores = sm_scores_of(panels, board, group, row);
    replace_value(scores, within, all(INFINITY));
    replace_value(sm_lowest_of(panels, board, row), group, least_value(scores, panels->group_size));
}

/* Of the rows that have tried their own center's group. */
INLINE void strike_own_centers(sm_panels panels, sm_board board)
{
    uint32_t count = 0;
    for (uint32_t row = 0; row < board.rows; row++) {
        uint32_t group = board.own_groups[row];
        board.active[count] = row;
        count += group < SM_MOST_GROUPS && board.needs[group / 32][row] >> group % 32 & 1;
    }
    for (uint32_t index = 0; index < count; index++) {
        uint32_t row = board.active[index];
        uint32_t group = board.own_groups[row];
        strike(&panels, &board, row, group, board.own_places[row] - group * panels.group_size);
    }
}

ENTRY void try_groups(const sm_panels *panels, sm_board *board)
{
    if (panels->precision == SM_BYTES)
        try_each_group(*panels, *board, true);
    else
        try_each_group(*panels, *board, false);
    strike_own_centers(*panels, *board);
    for (uint32_t first = 0; first < board->rows; first += LANES)
        store(board->active + first, lane_numbers() + (int32_t)first);
    board->active_count = board->rows;
}

INLINE uint32_t strike_lowest(const sm_panels *panels, const sm_board *board, uint32_t row)
{
    float *lowest = sm_lowest_of(panels, board, row);
    floats least = least_value(lowest, panels->groups);
    uint32_t group = (uint32_t)__builtin_ctzll(values_within(lowest, panels->groups, least));
    float *scores = sm_scores_of(panels, board, group, row);
    uint32_t within = 0;
    uint64_t found = 0;
    while (!(found = values_within(scores + within, SM_PANEL_CENTERS, least)))
        within += SM_PANEL_CENTERS;
    within += (uint32_t)__builtin_ctzll(found);
    strike(panels, board, row, group, within);
    return group * panels->group_size + within;
}

ENTRY void find_rivals(const sm_panels *shared_panels, sm_board *shared_board)
{
    const sm_panels panels = *shared_panels;
    const sm_board board = *shared_board;
    for (uint32_t first = 0; first < board.rows; first += LANES) {
        row_errors errors =
            errors_of((floats)load(board.square + first), (floats)load(board.error + first),
                      (floats)load(board.reach + first), &panels.spread);
        floats limit = score_limit(&errors, &panels.spread, (floats)load(board.upper + first));
        store(board.limits + first, (ints)lesser(limit, all(FLT_MAX)));
    }
    uint32_t kept = 0;
    for (uint32_t index = 0; index < board.active_count; index++) {
        uint32_t row = board.active[kept] = board.active[index];
        kept += values_within(sm_lowest_of(&panels, &board, row), panels.groups,
                              all(board.limits[row])) != 0;
    }
    for (uint32_t index = 0; index < kept; index++)
        board.rivals[index] = strike_lowest(&panels, &board, board.active[index]);
    shared_board->active_count = kept;
}
