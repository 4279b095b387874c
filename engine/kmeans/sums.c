#include "engine/kmeans/sums.h"

#include <float.h>
#include <math.h>
#include <sched.h>

enum {
    SUM_BITS = 60, /* of a top limb, for a value and the number of rows */
    ROWS_BETWEEN_CARRIES = 4096,
    LOWEST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG,
    /* Threads share sums that are costly to merge, if each has so many clusters that they seldom
     * meet. */
    PRIVATE_COPY_BYTES = 2 << 20,
    SHARED_CLUSTERS = 8,
    MESSAGE_LIMBS = 4096,
    MOVES_AHEAD = 2
};

/* The first limb of a cluster holds these. Those of the weight and the columns follow. */
enum {
    MEMBERS,
    CHANGES,
    UNCARRIED,
    LOCK
};

typedef struct bit_range {
    int low;  /* values are multiples of 2^low */
    int high; /* and less than 2^high in magnitude */
} bit_range;

static bit_range range_of(double largest, double finest)
{
    return largest > 0 ? (bit_range){ilogb(finest), ilogb(largest) + 1} : (bit_range){0, 0};
}

static bit_range weight_range(const sm_magnitudes *magnitudes)
{
    const bit_range typical = {-80, 10};
    return magnitudes->known ? range_of(magnitudes->largest_weight, magnitudes->finest_weight)
                             : typical;
}

static bit_range weighted(const sm_sums *sums, bit_range range)
{
    if (!sums->source->weights)
        return range;
    bit_range weights = weight_range(sums->magnitudes);
    int low = range.low + weights.low;
    return (bit_range){low < LOWEST_EXPONENT ? LOWEST_EXPONENT : low, range.high + weights.high};
}

static bit_range column_range(const sm_sums *sums, size_t column)
{
    return weighted(sums,
                    range_of(sums->magnitudes->largest[column], sums->magnitudes->finest[column]));
}

/* The more a top limb holds, the more values leave the other limbs alone. */
static int top_bits(const sm_sums *sums)
{
    int row_bits = 64 - __builtin_clzll(sums->magnitudes->rows | 1);
    return (int)sm_min((uint64_t)(SUM_BITS - row_bits), SM_LIMB_BITS);
}

static uint32_t limbs_for(const sm_sums *sums, bit_range range)
{
    int below_top = range.high - range.low - top_bits(sums);
    return below_top > 0 ? 2 + (uint32_t)(below_top - 1) / SM_LIMB_BITS : 1;
}

static uint32_t typical_limbs(const sm_source *source)
{
    sm_dtype dtype = source->data->rows.dtype;
    /* Unlike dense values, the entries of sparse rows are seldom near 0. */
    uint32_t widest = sm_sparse(source) ? 2 : 3;
    uint32_t limbs = dtype == SM_FLOAT64 || source->cosine || source->standardized ? widest
                     : dtype != SM_FLOAT16 && sm_dtype_bytes(dtype) <= 2           ? 1
                                                                                   : 2;
    return limbs + (source->weights ? 2 : 0);
}

static uint32_t group_limbs(const sm_sums *sums, size_t group)
{
    if (!sums->magnitudes->known)
        return typical_limbs(sums->source);
    uint32_t limbs = 1;
    for (size_t lane = 0; lane < SM_SUM_COLUMNS; lane++)
        limbs = (uint32_t)sm_max(
            limbs, limbs_for(sums, column_range(sums, group * SM_SUM_COLUMNS + lane)));
    return limbs;
}

static void set_rounders(const sm_sums *sums, const sm_grid *grid, size_t column, bit_range range)
{
    const uint32_t *limbs = grid->first_limb + column / SM_SUM_COLUMNS;
    int unit = range.high - top_bits(sums) - (int)(limbs[1] - limbs[0] - 1) * SM_LIMB_BITS;
    unit = unit < LOWEST_EXPONENT ? LOWEST_EXPONENT : unit;
    for (uint32_t limb = limbs[1]; limb-- > limbs[0]; unit += SM_LIMB_BITS)
        grid->rounders[limb][column % SM_SUM_COLUMNS] = ldexp(1.5, unit + 52);
}

static uint32_t weight_limbs(const sm_sums *sums)
{
    return sums->source->weights ? limbs_for(sums, weight_range(sums->magnitudes)) : 0;
}

static void build_grids(const sm_sums *sums)
{
    uint32_t *first_limb = sums->weight_grid.first_limb;
    first_limb[0] = 1;
    first_limb[1] = 1 + weight_limbs(sums);
    for (size_t lane = 0; lane < SM_SUM_COLUMNS; lane++)
        set_rounders(sums, &sums->weight_grid, lane, weight_range(sums->magnitudes));
    for (size_t group = 0; group < sm_column_groups(sums->source); group++) {
        first_limb[group + 2] = first_limb[group + 1] + group_limbs(sums, group);
        for (size_t column = group * SM_SUM_COLUMNS; column < (group + 1) * SM_SUM_COLUMNS;
             column++)
            set_rounders(sums, &sums->grid, column, column_range(sums, column));
    }
}

size_t sm_count_limbs(const sm_source *source, const sm_magnitudes *magnitudes)
{
    sm_sums sums = {.source = source, .magnitudes = magnitudes};
    size_t limbs = 1 + weight_limbs(&sums);
    for (size_t group = 0; group < sm_column_groups(source); group++)
        limbs += group_limbs(&sums, group);
    return limbs;
}

size_t sm_count_uniform_limbs(const sm_source *source, const sm_magnitudes *magnitudes,
                              double largest, double finest)
{
    sm_sums sums = {.source = source, .magnitudes = magnitudes};
    uint32_t limbs = limbs_for(&sums, weighted(&sums, range_of(largest, finest)));
    return 1 + weight_limbs(&sums) + sm_column_groups(source) * limbs;
}

void sm_take_sums(sm_plan *plan, sm_sums *sums, const sm_source *source,
                  const sm_magnitudes *magnitudes, uint32_t count)
{
    *sums = (sm_sums){.source = source, .magnitudes = magnitudes, .count = count};
    sums->cluster_limbs = magnitudes->limbs;
    uint32_t *first_limb = sm_take(plan, "sums", sm_column_groups(source) + 2, sizeof *first_limb);
    double(*rounders)[SM_SUM_COLUMNS] =
        sm_take(plan, "sums", sums->cluster_limbs, sizeof *rounders);
    sums->weight_grid = (sm_grid){1, first_limb, rounders};
    sums->grid = (sm_grid){sm_columns(source), first_limb ? first_limb + 1 : NULL, rounders};
    uint64_t limbs = (uint64_t)count * sums->cluster_limbs;
    uint64_t affordable = plan->room / 2 / plan->threads;
    if (count >= (uint64_t)SHARED_CLUSTERS * plan->threads)
        affordable = sm_min(affordable, PRIVATE_COPY_BYTES);
    sums->copies = limbs <= affordable / sizeof(sm_limb) ? plan->threads : 1;
    sums->limbs = sm_take(plan, "sums", limbs, sums->copies * sizeof(sm_limb));
    /* Merging visits all columns anyway. */
    if (sm_sparse(source) && sums->copies == 1 && plan->job->ranks == 1)
        sums->marks = sm_take(plan, "sums", count, sm_column_groups(source));
}

static sm_limb *limbs_of(const sm_sums *sums, size_t copy, size_t cluster)
{
    return sums->limbs + (copy * sums->count + cluster) * sums->cluster_limbs;
}

uint8_t *sm_sums_marks(const sm_sums *sums, uint32_t cluster)
{
    return sums->marks ? sums->marks + cluster * sm_column_groups(sums->source) : NULL;
}

/* On all threads, since this is when large sums are first touched. */
static sm_status clear_share(void *state, unsigned thread)
{
    const sm_sums *sums = state;
    sm_range all = {0, (uint64_t)sums->copies * sums->count * sums->cluster_limbs};
    sm_range limbs = sm_share(all, thread, sm_threads(sums->source->job));
    memset(sums->limbs + limbs.first, 0, (limbs.end - limbs.first) * sizeof(sm_limb));
    return SM_OK;
}

sm_status sm_sums_clear(sm_sums *sums)
{
    build_grids(sums);
    if (sums->marks)
        memset(sums->marks, 0, sums->count * sm_column_groups(sums->source));
    return sm_parallel(sums->source->job, clear_share, sums);
}

static void carry(const sm_sums *sums, sm_limb *limbs)
{
    if (limbs[0][UNCARRIED] == 0)
        return;
    limbs[0][UNCARRIED] = 0;
    sums->source->job->kernel->carry(&sums->grid, limbs);
    if (sums->source->weights)
        sums->source->job->kernel->carry(&sums->weight_grid, limbs);
}

static void mark(const sm_sums *sums, uint32_t cluster, sm_row row)
{
    uint8_t *marks = sm_sums_marks(sums, cluster);
    if (!row.indices)
        memset(marks, SM_TOUCHED, sm_column_groups(sums->source));
    for (uint32_t entry = 0; row.indices && entry < row.length; entry++)
        marks[row.indices[entry] / SM_SUM_COLUMNS] = SM_TOUCHED;
}

/* One thread's way to the sums, with all that adding a row needs at hand. */
typedef struct adder {
    const sm_sums *sums;
    const sm_kernel *kernel;
    sm_limb *limbs;
    bool shared;
    bool weighted;
} adder;

static adder adder_for(const sm_sums *sums, unsigned thread)
{
    const sm_job *job = sums->source->job;
    bool shared = sums->copies < job->phase->pool.threads;
    return (adder){sums, job->kernel, limbs_of(sums, shared ? 0 : thread, 0), shared,
                   sums->source->weights != NULL};
}

static inline __attribute__((always_inline)) void add(const adder *to, size_t cluster, sm_row row,
                                                      bool wide, double weight)
{
    const sm_sums *sums = to->sums;
    sm_limb *limbs = to->limbs + cluster * sums->cluster_limbs;
    int64_t *tallies = limbs[0];
    while (to->shared && __atomic_exchange_n(&tallies[LOCK], 1, __ATOMIC_ACQUIRE))
        sched_yield();
    if (row.indices)
        to->kernel->add_entries(&sums->grid, row.values, row.indices, row.length, weight, limbs);
    else
        to->kernel->add_row(&sums->grid, row.values, wide, weight, limbs);
    if (to->weighted)
        to->kernel->add_row(&sums->weight_grid, &(double){weight}, true, 1, limbs);
    if (sums->marks)
        mark(sums, (uint32_t)cluster, row);
    tallies[MEMBERS] += weight > 0 ? 1 : -1;
    tallies[CHANGES] = 1;
    if (++tallies[UNCARRIED] == ROWS_BETWEEN_CARRIES)
        carry(sums, limbs);
    if (to->shared)
        __atomic_store_n(&tallies[LOCK], 0, __ATOMIC_RELEASE);
}

void sm_sums_add(const sm_sums *sums, unsigned thread, uint32_t cluster, sm_row row, bool wide,
                 double weight)
{
    adder to = adder_for(sums, thread);
    add(&to, cluster, row, wide, weight);
}

/* Each entry of a sparse row would miss the cache. Not inlined, gcc drops the call as useless. */
static inline __attribute__((always_inline)) void prefetch_entries(const adder *to, sm_row row,
                                                                   int32_t cluster)
{
    if (cluster < 0)
        return;
    sm_limb *limbs = to->limbs + (size_t)cluster * to->sums->cluster_limbs;
    for (uint32_t entry = 0; row.indices && entry < row.length; entry++) {
        const uint32_t *first_limb =
            to->sums->grid.first_limb + row.indices[entry] / SM_SUM_COLUMNS;
        __builtin_prefetch(limbs[first_limb[0]], 1);
        __builtin_prefetch(limbs[first_limb[1] - 1], 1);
    }
}

void sm_sums_move(const sm_sums *sums, unsigned thread, const sm_points *shared_points,
                  const sm_move *moves, size_t count)
{
    const adder to = adder_for(sums, thread);
    const sm_points points = *shared_points;
    for (const sm_move *move = moves; move < moves + count; move++) {
        if (points.batch.starts && moves + count - move > MOVES_AHEAD) {
            const sm_move *later = move + MOVES_AHEAD;
            prefetch_entries(&to, sm_point(&points, later->point), later->from);
            prefetch_entries(&to, sm_point(&points, later->point), later->to);
        }
        if (points.prepared)
            sm_prepare_point(sums->source, &points, move->point);
        double weight = sm_weight(&points, move->point);
        sm_row row = sm_point(&points, move->point);
        if (weight > 0 && move->from >= 0)
            add(&to, (size_t)move->from, row, points.wide, -weight);
        if (weight > 0)
            add(&to, (size_t)move->to, row, points.wide, weight);
    }
}

typedef struct merging {
    const sm_sums *sums;
    sm_claims claims;
} merging;

static void merge_cluster(const sm_sums *sums, size_t cluster)
{
    sm_limb *total = limbs_of(sums, 0, cluster);
    carry(sums, total);
    for (unsigned copy = 1; copy < sums->copies; copy++) {
        sm_limb *part = limbs_of(sums, copy, cluster);
        if (!part[0][CHANGES])
            continue;
        carry(sums, part);
        for (size_t limb = 0; limb < sums->cluster_limbs; limb++)
            for (size_t lane = 0; lane < SM_SUM_COLUMNS; lane++)
                total[limb][lane] += part[limb][lane];
        memset(part, 0, sums->cluster_limbs * sizeof *part);
        total[0][UNCARRIED] = 1;
        carry(sums, total);
    }
}

static sm_status merge(void *state, unsigned thread)
{
    (void)thread;
    merging *work = state;
    for (sm_range clusters; sm_claim(&work->claims, &clusters);)
        for (size_t cluster = clusters.first; cluster < clusters.end; cluster++)
            merge_cluster(work->sums, cluster);
    return SM_OK;
}

static sm_status merge_all(const sm_sums *sums)
{
    sm_job *job = sums->source->job;
    merging work = {.sums = sums};
    sm_claims_start(&work.claims, (sm_range){0, sums->count}, 1, sm_threads(job));
    return sm_parallel(job, merge, &work);
}

/* Rank 0 holds the sums from pass to pass, and the others only what they have added since. */
sm_status sm_sums_total(sm_sums *sums)
{
    sm_job *job = sums->source->job;
    if (sums->marks) /* there is nothing to merge, and the readers carry what they read */
        return SM_OK;
    SM_TRY(merge_all(sums));
    if (job->ranks == 1)
        return SM_OK;
    size_t limbs = sums->count * sums->cluster_limbs;
    for (size_t first = 0; first < limbs; first += MESSAGE_LIMBS)
        sm_reduce(job, sums->limbs[first], sm_min(limbs - first, MESSAGE_LIMBS) * SM_SUM_COLUMNS,
                  SM_SUM);
    for (uint32_t cluster = 0; cluster < sums->count; cluster++)
        limbs_of(sums, 0, cluster)[0][UNCARRIED] = sm_sums_changed(sums, cluster);
    return merge_all(sums);
}

void sm_sums_resume(const sm_sums *sums, bool updated)
{
    if (sums->source->job->rank != 0)
        memset(sums->limbs, 0, sums->count * sums->cluster_limbs * sizeof(sm_limb));
    for (uint32_t cluster = 0; updated && cluster < sums->count; cluster++)
        limbs_of(sums, 0, cluster)[0][CHANGES] = 0;
}

int64_t sm_sums_members(const sm_sums *sums, uint32_t cluster)
{
    return limbs_of(sums, 0, cluster)[0][MEMBERS];
}

bool sm_sums_changed(const sm_sums *sums, uint32_t cluster)
{
    return limbs_of(sums, 0, cluster)[0][CHANGES] != 0;
}

double sm_sums_weight(const sm_sums *sums, uint32_t cluster)
{
    if (!sums->source->weights)
        return (double)sm_sums_members(sums, cluster);
    const sm_kernel *kernel = sums->source->job->kernel;
    double weight = 0;
    kernel->carry(&sums->weight_grid, limbs_of(sums, 0, cluster));
    kernel->divide(&sums->weight_grid, limbs_of(sums, 0, cluster), 1, &weight);
    return weight;
}

void sm_sums_divide(const sm_sums *sums, uint32_t cluster, double divisor, double *quotients)
{
    carry(sums, limbs_of(sums, 0, cluster));
    sums->source->job->kernel->divide(&sums->grid, limbs_of(sums, 0, cluster), divisor, quotients);
}

void sm_sums_divide_patch(const sm_sums *sums, uint32_t cluster, double divisor,
                          const sm_patch *patch)
{
    uint8_t *marks = sm_sums_marks(sums, cluster);
    for (size_t slot = 0; slot < patch->slots; slot++)
        patch->marks[slot] =
            marks && patch->groups[slot] != SM_NO_GROUP ? marks[patch->groups[slot]] : SM_TOUCHED;
    sums->source->job->kernel->divide_groups(&sums->grid, limbs_of(sums, 0, cluster), divisor,
                                             patch);
    for (size_t slot = 0; marks && slot < patch->slots; slot++)
        if (patch->groups[slot] != SM_NO_GROUP)
            marks[patch->groups[slot]] = patch->marks[slot];
}
