/* Keeps a row's lower bound for each group of centers. Part of every kernel. */

typedef uint16_t level_lanes __attribute__((vector_size(2 * LANES)));

/* Only the widest vectors can reach past a row's levels, by one grain. */
INLINE bool overhangs(uint32_t groups, uint32_t first)
{
    return LANES > SM_LEVEL_GRAIN && groups - first <= SM_LEVEL_GRAIN;
}

INLINE floats load_levels(const uint16_t *levels, uint32_t groups, uint32_t first)
{
    ints words = load_some(levels + first, overhangs(groups, first) ? LANES / 4 : LANES / 2);
    level_lanes lanes;
    memcpy(&lanes, &words, sizeof lanes);
    return __builtin_convertvector(__builtin_convertvector(lanes, ints), floats);
}

/* Rounds down. */
INLINE void store_levels(uint16_t *levels, uint32_t groups, uint32_t first, floats values)
{
    level_lanes lanes = __builtin_convertvector(__builtin_convertvector(values, ints), level_lanes);
    if (overhangs(groups, first))
        memcpy(levels + first, &lanes, sizeof lanes / 2);
    else
        memcpy(levels + first, &lanes, sizeof lanes);
}

ENTRY void conclude(const sm_panels *shared_panels, const sm_board *shared_board)
{
    const sm_panels panels = *shared_panels;
    const sm_board board = *shared_board;
    for (uint32_t row = 0; row < board.rows; row++) {
        row_errors errors = errors_of(all(board.square[row]), all(board.error[row]),
                                      all(board.reach[row]), &panels.spread);
        float *lowest = sm_lowest_of(&panels, &board, row);
        uint16_t *levels = board.bounds[row]->levels;
        for (uint32_t first = 0; first < panels.groups; first += LANES) {
            floats lower = lower_bound(&errors, &panels.spread, (floats)load(lowest + first));
            floats held = load_levels(levels, panels.groups, first);
            store_levels(levels, panels.groups, first, lesser(lower * (1 / SM_LEVEL_UNIT), held));
            store(lowest + first, (ints)all(INFINITY));
        }
    }
}

ENTRY uint64_t reopen(uint16_t *levels, uint32_t groups, float upper)
{
    floats limit = all(upper * (1 / SM_LEVEL_UNIT));
    uint64_t within = 0;
    for (uint32_t first = 0; first < groups; first += LANES) {
        floats lower = load_levels(levels, groups, first);
        within |= (uint64_t)at_most(lower, limit) << first;
        store_levels(levels, groups, first,
                     (floats)choose(lower <= limit, (ints)all(SM_TOP_LEVEL), (ints)lower));
    }
    return within & row_mask(groups);
}

ENTRY uint32_t loosen(const sm_drifts *shared_drifts, const int32_t *labels, void *records,
                      uint32_t count, uint32_t *doubtful)
{
    const sm_drifts drifts = *shared_drifts;
    uint32_t listed = 0;
    for (uint32_t row = 0; row < count; row++) {
        if (labels[row] < 0)
            continue;
        sm_row_bounds *bounds = (void *)((char *)records + row * sm_bounds_bytes(drifts.groups));
        float upper = bounds->upper = sm_farther(bounds->upper, drifts.centers[labels[row]]);
        uint64_t within = 0;
        for (uint32_t first = 0; first < drifts.groups; first += LANES) {
            floats lower = load_levels(bounds->levels, drifts.groups, first);
            lower = greater(lower - (floats)load(drifts.levels + first), all(0));
            store_levels(bounds->levels, drifts.groups, first, lower);
            within |= (uint64_t)at_most(lower, all(upper * (1 / SM_LEVEL_UNIT))) << first;
        }
        doubtful[listed] = row;
        listed += (within & row_mask(drifts.groups)) != 0;
    }
    return listed;
}
