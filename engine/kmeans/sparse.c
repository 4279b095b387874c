#include "engine/kmeans/centers.h"

enum {
    WORD_COLUMNS = 64,
    SAMPLED_PAIRS = 7,
    CROWDED_SHARE = 32
};

void sm_take_sparse_centers(sm_plan *plan, sm_centers *centers, uint32_t capacity)
{
    const char *region = "centers by column";
    size_t stride = sm_round_up(capacity, SM_LINE_CENTERS);
    size_t lanes = sm_round_up(capacity, SM_SUM_COLUMNS);
    size_t words = sm_round_up(centers->columns, WORD_COLUMNS) / WORD_COLUMNS;
    centers->sparse = (sm_sparse_centers){
        .table = {.values = sm_take(plan, region, centers->columns, stride * sizeof(uint16_t)),
                  .gains = sm_take(plan, region, stride, sizeof(float)),
                  .squares = sm_take(plan, region, stride, sizeof(float))},
        .support = sm_take(plan, region, capacity, words * sizeof(uint64_t)),
        .support_words = words,
        .exact = {.factors = sm_take(plan, region, lanes, sizeof(double)),
                  .squares = sm_take(plan, region, lanes, sizeof(double)),
                  .stride = lanes},
        .own_squares = sm_take(plan, region, capacity, sizeof(sm_twofold)),
    };
    if (plan->room / sizeof(double) / lanes >= centers->columns)
        centers->sparse.exact.values =
            sm_take(plan, region, centers->columns, lanes * sizeof(double));
}

static uint64_t *support_of(const sm_centers *centers, uint32_t center)
{
    return centers->sparse.support + center * centers->sparse.support_words;
}

static size_t lowest_column(size_t word, uint64_t bits)
{
    return word * WORD_COLUMNS + (size_t)__builtin_ctzll(bits);
}

/* Unlike a comparison, this tells -0 from 0. */
static bool has_bits(double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits != 0;
}

static uint16_t *table_entry(const sm_centers *centers, uint32_t center, size_t column)
{
    const sm_column_table *table = &centers->sparse.table;
    return table->values + column * table->stride + sm_table_place(center);
}

static void put_exact(const sm_centers *centers, uint32_t center, size_t column, double value)
{
    const sm_exact_table *exact = &centers->sparse.exact;
    if (centers->sparse.crowded)
        exact->values[column * exact->stride + center] = value;
}

static inline void put_value(const sm_centers *centers, uint32_t center, size_t column,
                             double value)
{
    sm_center(centers, center)[column] = value;
    support_of(centers, center)[column / WORD_COLUMNS] |= (uint64_t)1 << column % WORD_COLUMNS;
    *table_entry(centers, center, column) = sm_table_value(value);
    put_exact(centers, center, column, value);
}

static void put_size(const sm_centers *centers, uint32_t center, double factor, double square)
{
    centers->sparse.exact.factors[center] = factor;
    centers->sparse.exact.squares[center] = square;
    centers->sparse.table.gains[center] = (float)(2 * factor);
    centers->sparse.table.squares[center] = square > 0 ? (float)square : 0;
}

/* Brings the table, the support and the square up to date with the values. The square is summed in
 * column order, so that a row equal to the center is at distance 0 exactly. */
static void follow(const sm_centers *centers, uint32_t center)
{
    const double *values = sm_center(centers, center);
    uint64_t *support = support_of(centers, center);
    uint16_t *entries = table_entry(centers, center, 0);
    size_t stride = centers->sparse.table.stride;
    sm_twofold square = {0};
    for (size_t word = 0, words = centers->sparse.support_words; word < words; word++) {
        uint64_t left = 0;
        for (uint64_t bits = support[word]; bits; bits &= bits - 1) {
            size_t column = lowest_column(word, bits);
            sm_twofold_add(&square, values[column] * values[column]);
            entries[column * stride] = sm_table_value(values[column]);
            put_exact(centers, center, column, values[column]);
            left |= bits & -bits & -(uint64_t)has_bits(values[column]);
        }
        support[word] = left;
    }
    centers->sparse.own_squares[center] = square;
    put_size(centers, center, 1, square.sum);
}

/* Adding 0 turns -0 into 0, which leaves the support. */
static void rescale(const sm_centers *centers, uint32_t center, double factor)
{
    double *values = sm_center(centers, center);
    const uint64_t *support = support_of(centers, center);
    for (size_t word = 0; word < centers->sparse.support_words; word++)
        for (uint64_t bits = support[word]; bits; bits &= bits - 1)
            values[lowest_column(word, bits)] = values[lowest_column(word, bits)] * factor + 0.0;
    follow(centers, center);
}

/* The table must be all 0, or of the same count. No row is near the rest of its last line. */
static void shape_table(sm_centers *centers)
{
    sm_column_table *table = &centers->sparse.table;
    table->count = centers->count;
    table->stride = sm_round_up(centers->count, SM_LINE_CENTERS);
    for (size_t center = centers->count; center < table->stride; center++) {
        table->gains[center] = 0;
        table->squares[center] = INFINITY;
    }
    for (size_t center = centers->count; center < centers->sparse.exact.stride; center++)
        centers->sparse.exact.factors[center] = centers->sparse.exact.squares[center] = 0;
}

static bool are_close(const sm_centers *centers, uint32_t center, uint32_t other)
{
    const double *values[] = {sm_center(centers, center), sm_center(centers, other)};
    const uint64_t *support = support_of(centers, center);
    double product = 0;
    for (size_t word = 0; word < centers->sparse.support_words; word++)
        for (uint64_t bits = support[word]; bits; bits &= bits - 1)
            product += values[0][lowest_column(word, bits)] * values[1][lowest_column(word, bits)];
    double squares = centers->sparse.exact.squares[center] + centers->sparse.exact.squares[other];
    return squares - 2 * product < squares / CROWDED_SHARE;
}

/* Centers that are much nearer to each other than to 0, as with a column of years, would nearly all
 * pass the screen. Only speed depends on this. */
static void check_crowding(sm_centers *centers)
{
    sm_sparse_centers *sparse = &centers->sparse;
    if (sparse->crowded || !sparse->exact.values || centers->count <= SAMPLED_PAIRS)
        return;
    uint32_t close = 0;
    for (uint32_t pair = 0; pair < SAMPLED_PAIRS; pair++)
        close += are_close(centers, pair, centers->count - 1 - pair / 2);
    if (close <= SAMPLED_PAIRS / 2)
        return;
    sparse->crowded = true;
    memset(sparse->exact.values, 0, centers->columns * sparse->exact.stride * sizeof(double));
    for (uint32_t center = 0; center < centers->count; center++)
        follow(centers, center);
}

static void find_support(const sm_centers *centers, uint32_t center)
{
    const double *values = sm_center(centers, center);
    uint64_t *support = support_of(centers, center);
    static const double zeros[WORD_COLUMNS];
    for (size_t first = 0; first < centers->columns; first += WORD_COLUMNS) {
        size_t count = sm_min(WORD_COLUMNS, centers->columns - first);
        uint64_t bits = 0;
        if (memcmp(values + first, zeros, count * sizeof *values) != 0)
            for (size_t column = first + count; column-- > first;)
                bits = bits * 2 + has_bits(values[column]);
        support[first / WORD_COLUMNS] = bits;
    }
}

typedef struct setting {
    const sm_centers *centers;
    sm_claims claims;
} setting;

static sm_status clear_table(void *state, unsigned thread)
{
    const sm_centers *centers = ((setting *)state)->centers;
    sm_range columns =
        sm_share((sm_range){0, centers->columns}, thread, sm_threads(centers->source->job));
    memset(table_entry(centers, 0, columns.first), 0,
           (columns.end - columns.first) * centers->sparse.table.stride * sizeof(uint16_t));
    return SM_OK;
}

static sm_status take_on(void *state, unsigned thread)
{
    (void)thread;
    setting *work = state;
    for (sm_range claimed; sm_claim(&work->claims, &claimed);)
        for (uint32_t center = (uint32_t)claimed.first; center < claimed.end; center++) {
            find_support(work->centers, center);
            follow(work->centers, center);
        }
    return SM_OK;
}

sm_status sm_sparse_set(sm_centers *centers)
{
    sm_job *job = centers->source->job;
    setting work = {.centers = centers};
    centers->sparse.cleared = 0;
    centers->sparse.crowded = false;
    shape_table(centers);
    SM_TRY(sm_parallel(job, clear_table, &work));
    sm_claims_start(&work.claims, (sm_range){0, centers->count}, 1, sm_threads(job));
    SM_TRY(sm_parallel(job, take_on, &work));
    check_crowding(centers);
    return SM_OK;
}

/* Makes `count` centers of zeros. Only memory that has not served before is cleared whole. */
static void clear(sm_centers *centers, uint32_t count)
{
    sm_sparse_centers *sparse = &centers->sparse;
    for (uint32_t center = 0; sparse->cleared && center < centers->count; center++)
        rescale(centers, center, 0);
    centers->count = count;
    shape_table(centers);
    if (count <= sparse->cleared)
        return;
    size_t more = count - sparse->cleared;
    size_t stride = sm_round_up(sparse->cleared, SM_LINE_CENTERS);
    memset(sm_center(centers, sparse->cleared), 0, more * centers->columns * sizeof(double));
    memset(support_of(centers, sparse->cleared), 0,
           more * sparse->support_words * sizeof(uint64_t));
    memset(sparse->table.values + centers->columns * stride, 0,
           centers->columns * (sparse->table.stride - stride) * sizeof(uint16_t));
    sparse->cleared = count;
}

sm_status sm_sparse_load(sm_centers *centers, double *values, const sm_sweep *sweep,
                         const sm_leader *rows, uint32_t count)
{
    centers->values = values;
    clear(centers, count);
    for (uint32_t center = 0; center < count; center++) {
        sm_points points;
        SM_TRY(sm_read_point(sweep, rows[center].row, &points));
        sm_row row = sm_point(&points, 0);
        const double *entries = row.values;
        for (uint32_t entry = 0; row.indices && entry < row.length; entry++)
            put_value(centers, center, row.indices[entry], entries[entry] + 0.0); /* no -0 */
        follow(centers, center);
    }
    check_crowding(centers);
    return SM_OK;
}

void sm_sparse_copy(sm_centers *copy, const sm_centers *centers)
{
    size_t words = centers->sparse.support_words;
    if (!copy->sparse.cleared)
        clear(copy, centers->count);
    for (uint32_t center = 0; center < centers->count; center++) {
        const uint64_t *wanted = support_of(centers, center);
        const double *values = sm_center(centers, center);
        uint64_t *support = support_of(copy, center);
        double *own = sm_center(copy, center);
        for (size_t word = 0; word < words; word++) {
            for (uint64_t bits = support[word] | wanted[word]; bits; bits &= bits - 1)
                own[lowest_column(word, bits)] = values[lowest_column(word, bits)];
            support[word] = wanted[word];
        }
        copy->sparse.own_squares[center] = centers->sparse.own_squares[center];
        put_size(copy, center, 1, centers->sparse.exact.squares[center]);
    }
    memcpy(copy->sparse.table.values, centers->sparse.table.values,
           centers->columns * centers->sparse.table.stride * sizeof(uint16_t));
    copy->sparse.crowded = centers->sparse.crowded;
    if (copy->sparse.crowded)
        memcpy(copy->sparse.exact.values, centers->sparse.exact.values,
               centers->columns * centers->sparse.exact.stride * sizeof(double));
}

/* Only the row's own columns change, unless the factor leaves the range that suits the table. */
void sm_sparse_pull(const sm_centers *centers, uint32_t center, sm_row row, double keep,
                    double take)
{
    double factor = centers->sparse.exact.factors[center] * keep;
    double square = centers->sparse.exact.squares[center] * keep * keep;
    if (!(factor > 0x1p-20 && factor < 0x1p20)) {
        rescale(centers, center, factor);
        factor = 1;
    }
    const double *values = row.values;
    const double *own = sm_center(centers, center);
    double inverse = 1 / factor;
    sm_twofold own_square = centers->sparse.own_squares[center];
    for (uint32_t entry = 0; entry < row.length; entry++) {
        double before = own[row.indices[entry]];
        double added = take * values[entry];
        square += added * (added + 2 * factor * before);
        double after = before + added * inverse;
        sm_twofold_add(&own_square, -before * before);
        sm_twofold_add(&own_square, after * after);
        put_value(centers, center, row.indices[entry], after);
    }
    centers->sparse.own_squares[center] = own_square;
    put_size(centers, center, factor, square);
}

void sm_take_patch(sm_plan *plan, sm_patch *patch, const sm_source *source)
{
    size_t slots = sm_round_up(sm_columns(source), 2 * (size_t)SM_SUM_COLUMNS) / SM_SUM_COLUMNS;
    *patch = (sm_patch){.after = sm_take(plan, "centers", slots, SM_SUM_COLUMNS * sizeof(double))};
    if (!sm_sparse(source))
        return;
    patch->before = sm_take(plan, "centers", slots, SM_SUM_COLUMNS * sizeof(double));
    patch->groups = sm_take(plan, "centers", slots, sizeof *patch->groups);
    patch->marks = sm_take(plan, "centers", slots, sizeof *patch->marks);
}

/* The support as a byte for each group of columns. */
static uint8_t *group_bits(const sm_centers *centers, uint32_t center)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "low bits come first");
    return (uint8_t *)support_of(centers, center);
}

static void list_groups(sm_patch *patch, size_t count, const uint8_t *support, const uint8_t *marks)
{
    size_t ends[2] = {0, 1};
    for (size_t parity = 0; parity < 2; parity++) {
        size_t end = parity;
        for (size_t group = parity; group < count; group += 2) {
            patch->groups[end] = (uint32_t)group;
            end += !marks || (support[group] | marks[group]) ? 2 : 0;
        }
        ends[parity] = end;
    }
    patch->slots = sm_max(ends[0], ends[1] - 1);
    for (size_t slot = sm_min(ends[0], ends[1]); slot < patch->slots; slot += 2)
        patch->groups[slot] = SM_NO_GROUP;
}

/* Only a center's last group may be short. */
static void copy_group(double *to, const double *from, size_t columns_left)
{
    if (columns_left >= SM_SUM_COLUMNS)
        memcpy(to, from, SM_SUM_COLUMNS * sizeof *to);
    else
        memcpy(to, from, columns_left * sizeof *to);
}

uint32_t sm_cut_patch(sm_patch *patch, const sm_centers *centers, const sm_sums *sums,
                      uint32_t center, double divisor)
{
    list_groups(patch, sm_column_groups(centers->source), group_bits(centers, center),
                sm_sums_marks(sums, center));
    const double *values = sm_center(centers, center);
    memset(patch->before, 0, patch->slots * SM_SUM_COLUMNS * sizeof *patch->before);
    for (size_t slot = 0; slot < patch->slots; slot++) {
        __builtin_prefetch(values + (size_t)sm_later_group(patch, slot) * SM_SUM_COLUMNS);
        size_t first = (size_t)patch->groups[slot] * SM_SUM_COLUMNS;
        if (patch->groups[slot] != SM_NO_GROUP)
            copy_group(patch->before + slot * SM_SUM_COLUMNS, values + first,
                       centers->columns - first);
    }
    sm_sums_divide_patch(sums, center, divisor, patch);
    return (uint32_t)(patch->slots * SM_SUM_COLUMNS);
}

void sm_apply_patch(const sm_patch *patch, const sm_centers *centers, uint32_t center)
{
    double *values = sm_center(centers, center);
    uint8_t *support = group_bits(centers, center);
    for (size_t slot = 0; slot < patch->slots; slot++) {
        if (patch->groups[slot] == SM_NO_GROUP)
            continue;
        size_t first = (size_t)patch->groups[slot] * SM_SUM_COLUMNS;
        copy_group(values + first, patch->after + slot * SM_SUM_COLUMNS, centers->columns - first);
        support[patch->groups[slot]] |= patch->marks[slot];
    }
    follow(centers, center);
}
