/* Sparse rows against centers that are stored by column, and the sums of such rows. Part of every
 * kernel. */

enum {
    LINE_VECTORS = SM_LINE_CENTERS / 2 / LANES,
    SCREEN_VECTORS = BLOCK_VECTORS, /* each takes four registers */
    ENTRIES_AHEAD = 160
};

typedef struct screening {
    const sm_column_table *table;
    sm_screened_row row;
    const sm_sieve *sieve;
    floats least_upper;
    floats row_length; /* at least the sum of the row's magnitudes, in every lane */
} screening;

/* A score is |c|^2 - 2 x.c. With m for the sum of |x| |c| as rounded, the rounding of the centers
 * to 8 bits errs by 2^-8 m, that of the row and of n additions by less than (n + 1) 2^-23 m, and
 * the raising of tiny values by SM_TABLE_TINY times the sum of |x|. The terms of the margin are
 * doubled first, so that it overflows before the score does. A NaN then rules nothing out. */
INLINE void bound_scores(screening *work, size_t center, floats dots, floats overlaps)
{
    float rounding =
        work->row.length < 1 << 20 ? 0x1.1p-9F + (float)work->row.length * 0x1p-23F : INFINITY;
    floats gains = (floats)load(work->table->gains + center);
    floats squares = (floats)load(work->table->squares + center);
    floats scores = squares - gains * dots;
    floats margins = (gains * overlaps * 2) * rounding + (squares * 2) * 0x1p-22F +
                     (gains * work->row_length * (2 * SM_TABLE_TINY) + 0x1p-120F);
    floats uppers = scores + margins;
    work->least_upper =
        (floats)choose(uppers < work->least_upper, (ints)uppers, (ints)work->least_upper);
    store(work->sieve->lowers + center, (ints)(scores - margins));
    store(work->sieve->overlaps + center, (ints)overlaps);
}

INLINE void screen_block(screening *work, size_t first, int vectors)
{
    floats dots[SCREEN_VECTORS][2] = {0};
    floats overlaps[SCREEN_VECTORS][2] = {0};
    floats row_length = {0};
    const uint16_t *block = work->table->values + first * 2 * LANES;
    size_t stride = work->table->stride;
    for (size_t entry = 0; entry < work->row.length; entry++) {
        const uint16_t *line = block + work->row.indices[entry] * stride;
        const uint16_t *later =
            entry + ENTRIES_AHEAD < work->row.upcoming.count
                ? block + work->row.upcoming.columns[entry + ENTRIES_AHEAD] * stride
                : line;
        floats value = all((float)work->row.values[entry]);
        /* Never so small that a product with it could vanish. */
        floats size = magnitude(value) + SM_TABLE_TINY;
        row_length += size;
        UNROLLED
        for (int vector = 0; vector < vectors; vector++) {
            if (vector % LINE_VECTORS == 0)
                __builtin_prefetch(later + vector * 2 * LANES);
            ints pairs = load(line + vector * 2 * LANES);
            floats halves[2] = {(floats)((bits32)pairs << 16), (floats)(pairs & -0x10000)};
            UNROLLED
            for (int half = 0; half < 2; half++) {
                dots[vector][half] = multiply_add(value, halves[half], dots[vector][half]);
                overlaps[vector][half] =
                    multiply_add(size, magnitude(halves[half]), overlaps[vector][half]);
            }
        }
    }
    work->row_length = row_length;
    UNROLLED
    for (int vector = 0; vector < vectors; vector++) {
        size_t place = first + (size_t)vector;
        size_t center = place / LINE_VECTORS * SM_LINE_CENTERS + place % LINE_VECTORS * LANES;
        UNROLLED
        for (int half = 0; half < 2; half++)
            bound_scores(work, center + (size_t)half * SM_LINE_CENTERS / 2, dots[vector][half],
                         overlaps[vector][half]);
    }
}

INLINE sm_screened sift(const sm_column_table *table, const sm_sieve *sieve, floats bar)
{
    uint32_t kept = 0;
    floats next = all(0x1p120F);
    for (uint32_t line = 0; line < table->count; line += SM_LINE_CENTERS) {
        uint32_t ruled_out = 0;
        UNROLLED
        for (uint32_t lane = 0; lane < SM_LINE_CENTERS; lane += LANES) {
            floats lowers = (floats)load(sieve->lowers + line + lane);
            ruled_out |= at_most(bar, lowers) << lane;
            next = lesser(next, (floats)choose(bar <= lowers, (ints)lowers, (ints)all(INFINITY)));
        }
        uint64_t exists = ((uint64_t)1 << present(table->count, line, SM_LINE_CENTERS)) - 1;
        for (uint32_t left = ~ruled_out & (uint32_t)exists; left; left &= left - 1)
            sieve->kept[kept++] = line + (uint32_t)__builtin_ctz(left);
    }
    return (sm_screened){kept, (-largest_of(-next) - bar[0]) * (1 - 0x1p-22F)};
}

ENTRY sm_screened screen(const sm_column_table *table, const sm_screened_row *row, float limit,
                         const sm_sieve *sieve)
{
    screening work = {.table = table, .row = *row, .sieve = sieve, .least_upper = all(limit)};
    size_t vectors = table->stride / (2 * LANES);
    size_t first = 0;
    for (; first + SCREEN_VECTORS <= vectors; first += SCREEN_VECTORS)
        screen_block(&work, first, SCREEN_VECTORS);
    for (; first + 2 <= vectors; first += 2)
        screen_block(&work, first, 2);
    if (first < vectors)
        screen_block(&work, first, 1);

    /* The defined square of either center is rounded too, and it includes |x|^2. */
    floats slack = work.row_length * work.row_length * (((float)row->length + 4) * 0x1p-50F);
    floats bar = all(-largest_of(-work.least_upper));
    bar += magnitude(bar) * 0x1p-22F + slack + 0x1p-120F;
    return sift(table, sieve, bar);
}

INLINE void sparse_block(const double *values, const uint32_t *indices, uint32_t length,
                         const sm_exact_table *centers, size_t first, int vectors, double *squares)
{
    doubles sums[4] = {0};
    doubles twice[4];
    UNROLLED
    for (int vector = 0; vector < vectors; vector++)
        twice[vector] = 2 * (doubles)load(centers->factors + first + vector * WIDE_LANES);
    for (uint32_t entry = 0; entry < length; entry++) {
        const double *line = centers->values + indices[entry] * centers->stride + first;
        UNROLLED
        for (int vector = 0; vector < vectors; vector++)
            sums[vector] +=
                values[entry] *
                (values[entry] - twice[vector] * (doubles)load(line + vector * WIDE_LANES));
    }
    UNROLLED
    for (int vector = 0; vector < vectors; vector++) {
        size_t center = first + (size_t)vector * WIDE_LANES;
        store(squares + center, (ints)(sums[vector] + (doubles)load(centers->squares + center)));
    }
}

ENTRY void sparse_distances(const double *values, const uint32_t *indices, uint32_t length,
                            const sm_exact_table *centers, size_t count, double *squares)
{
    size_t first = 0;
    for (; first + 3 * WIDE_LANES < count; first += 4 * WIDE_LANES)
        sparse_block(values, indices, length, centers, first, 4, squares);
    if (first + 2 * WIDE_LANES < count)
        sparse_block(values, indices, length, centers, first, 3, squares);
    else if (first + WIDE_LANES < count)
        sparse_block(values, indices, length, centers, first, 2, squares);
    else if (first < count)
        sparse_block(values, indices, length, centers, first, 1, squares);
}

INLINE uint8_t nonzero_columns(const sm_grid *group, const sm_limb *sums)
{
    uint32_t columns = 0;
    UNROLLED
    for (uint32_t lane = 0; lane < SM_SUM_COLUMNS; lane += WIDE_LANES) {
        longs bits = {0};
        for (size_t limb = group->first_limb[0]; limb < group->first_limb[1]; limb++)
            bits |= (longs)load(sums[limb] + lane);
        doubles ones = (doubles)((bits != 0) & (longs)((doubles){0} + 1));
        columns |= at_most(all(1), narrow(ones, (doubles){0})) << lane;
    }
    return (uint8_t)columns;
}

ENTRY __attribute__((flatten)) void divide_groups(const sm_grid *grid, sm_limb *sums,
                                                  double divisor, const sm_patch *patch)
{
    for (size_t slot = 0; slot < patch->slots; slot++) {
        const uint32_t *later = grid->first_limb + sm_later_group(patch, slot);
        __builtin_prefetch(sums[later[0]]);
        __builtin_prefetch(sums[later[1] - 1]);
        __builtin_prefetch(grid->rounders[later[0]]);
        __builtin_prefetch(grid->rounders[later[1] - 1]);
        double *quotients = patch->after + slot * SM_SUM_COLUMNS;
        if (patch->groups[slot] == SM_NO_GROUP) {
            memset(quotients, 0, SM_SUM_COLUMNS * sizeof *quotients);
            continue;
        }
        sm_grid group = {SM_SUM_COLUMNS, grid->first_limb + patch->groups[slot], grid->rounders};
        if (patch->marks[slot] == SM_TOUCHED) {
            carry(&group, sums);
            patch->marks[slot] = nonzero_columns(&group, (const sm_limb *)sums);
        }
        divide(&group, (const sm_limb *)sums, divisor, quotients);
    }
}
