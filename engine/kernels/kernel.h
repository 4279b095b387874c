/* The inner loops, one set for each instruction set. All are built from the same source.
 *
 * The filter scores a tile of rows against probes (centers, or other rows) in low precision, and
 * says by how much each rounded vector differs from the true one. Its figures differ between
 * kernels, so they may only rule things out. All other operations give the same bits everywhere.
 * The caller owns all memory. Rows need no padding, and only the alignment of their elements. */
#ifndef SM_ENGINE_KERNELS_KERNEL_H
#define SM_ENGINE_KERNELS_KERNEL_H

#include "engine/kernels/sparse_types.h"
#include "io/rows.h"

enum {
    SM_TILE_ROWS = 64,
    SM_GOWER_ROWS = 32,
    SM_MOST_BYTE_COLUMNS = 65536, /* beyond this, sums of byte products could overflow */
    SM_SUM_COLUMNS = 8,           /* exact sums treat columns in groups of this many */
    SM_LIMB_BITS = 50,
    SM_LABEL_BITS = 10
};

typedef enum sm_precision {
    SM_BYTES,
    SM_FLOATS
} sm_precision;

/* The filter sees a row x as (x - origin) * scale. */
typedef struct sm_frame {
    uint32_t columns;
    bool wide;          /* rows and origin are double, not float */
    const void *origin; /* NULL for none */
    double scale;       /* a power of two that the rows' type can hold */
    /* Boards can take rows of bytes as they are, without any error. A value is then its byte XOR
     * `flip`, and the origin has whole values, both as floats and here, in sm_probe_words. */
    const uint32_t *origin_bytes;
    uint8_t flip;
} sm_frame;

/* Rounded rows, side by side. `error` is infinite, and the words are zero, for a row that is too
 * large for the filter or holds a NaN. */
typedef struct sm_tile {
    _Alignas(64) float scale[SM_TILE_ROWS]; /* the rounded row is its words times this */
    float square[SM_TILE_ROWS];             /* its squared length, within sm_filter_rounding */
    float error[SM_TILE_ROWS];              /* at least its distance from the true row */
    uint32_t *words;                        /* sm_depth x SM_TILE_ROWS, on a cache line */
    uint32_t depth;
    uint32_t rows;
    sm_precision precision;
} sm_tile;

/* One rounded vector. It scores a rounded row as bias + gain * (the row . its words), so that as
 * encoded it gives their dot product. Callers may multiply the gain and set the bias. */
typedef struct sm_probe {
    const uint32_t *words;
    float gain;
    float bias;
    float square; /* as in a tile */
    float error;
    int32_t offset; /* the kernel's */
    uint32_t id;    /* the caller's */
} sm_probe;

/* One probe's score for each row of a tile. Those past the tile's rows mean nothing. */
typedef struct sm_scores {
    _Alignas(64) float of[SM_TILE_ROWS];
} sm_scores;

typedef struct sm_ranking {
    _Alignas(64) float lowest[SM_TILE_ROWS];
    float second[SM_TILE_ROWS];
    int32_t index[SM_TILE_ROWS]; /* of the lowest */
} sm_ranking;

/* The 32-bit words of a rounded vector. */
static inline uint32_t sm_depth(sm_precision precision, uint32_t columns)
{
    return precision == SM_BYTES ? (columns + 3) / 4 : columns;
}

/* The words that encoding may write: the depth, in whole cache lines. */
static inline size_t sm_probe_words(sm_precision precision, uint32_t columns)
{
    return ((size_t)sm_depth(precision, columns) + 15) / 16 * 16;
}

/* The words of working memory that packing a tile needs. */
static inline size_t sm_staging_words(sm_precision precision, uint32_t columns)
{
    return precision == SM_BYTES ? 16 * sm_probe_words(precision, columns) : 0;
}

/* A square is within this fraction of its true value, and a score within this fraction of
 * |bias| + |row| |scaled probe| of its own, apart from an underflow of at most SM_FILTER_TINY. */
static inline float sm_filter_rounding(sm_precision precision, uint32_t columns)
{
    return (float)(precision == SM_BYTES ? columns / 4 + 32 : columns + 8) * 0x1.1p-24F;
}

#define SM_FILTER_TINY 0x1p-100F

/* How far a set of probes may be from the centers that they stand for. Their gain must be -2 times
 * the encoded one, and their bias their square less sm_deflation of it. */
typedef struct sm_spread {
    float rounding;       /* sm_filter_rounding */
    float largest_error;  /* of any probe */
    float relative_error; /* an error is at most this times the true or the rounded length */
} sm_spread;

static inline float sm_deflation(float rounding)
{
    return 4 * rounding;
}

/* The bias of a center too large for the filter, whose gain is 0. No row of the filter is nearer
 * than its root. */
#define SM_FAR_SCORE 0x1p96F

/* What is known of each row's distances, in the frame's units. */
typedef struct sm_bounds {
    _Alignas(64) float upper[SM_TILE_ROWS]; /* some center is at most this far */
    float lower[SM_TILE_ROWS];              /* no center that was ruled out is nearer */
} sm_bounds;

/* Sums and differences of bounds, rounded to the safe side. */
static inline float sm_farther(float upper, float drift)
{
    return (upper + drift) * (1 + 0x1p-22F);
}

static inline float sm_nearer(float lower, float drift)
{
    return (lower - drift) * (1 - 0x1p-22F);
}

/* A row in neither mask has no ranked probe within its upper bound. */
typedef struct sm_verdict {
    sm_scores limits;   /* for a contested row, the highest score that may be the nearest */
    uint64_t clear;     /* only the lowest probe may be the nearest */
    uint64_t contested; /* several may be; the row's lower bound is left as it was */
} sm_verdict;

/* Exact sums hold each column as a few int64 limbs, the most significant first, which count units
 * that are SM_LIMB_BITS apart. The limbs of a group of columns lie side by side. */
typedef struct sm_grid {
    uint32_t columns;
    uint32_t *first_limb; /* of each group, and one more */
    /* For each limb and column, 1.5 * 2^52 units: adding it rounds a number to whole units. */
    double (*rounders)[SM_SUM_COLUMNS];
} sm_grid;

typedef int64_t sm_limb[SM_SUM_COLUMNS];

/* The filter for pairs of sparse rows works on terms, whose weights are fractions of 2^16. */
enum {
    SM_SWEEP_STEP = 32,
    SM_SWEEP_ROWS = 4 * SM_SWEEP_STEP
};

typedef struct sm_term {
    uint16_t key;
    uint16_t weight;
} sm_term;

/* The terms of one probe. */
typedef struct sm_span {
    uint32_t first;
    uint32_t count;
} sm_span;

/* The weight of a key in row r is weights[slots[key & key_mask] * width + r]. */
typedef struct sm_sparse_tile {
    uint16_t *slots;
    uint16_t *weights;
    uint32_t key_mask;
    uint32_t width; /* whole steps, up to SM_SWEEP_ROWS */
} sm_sparse_tile;

/* A bit for each row of a sparse tile. */
typedef struct sm_hits {
    uint64_t rows[SM_SWEEP_ROWS / 64];
} sm_hits;

typedef struct sm_gower_column {
    float cells[SM_GOWER_ROWS];
    float caps[SM_GOWER_ROWS];
} sm_gower_column;

struct sm_panels;
struct sm_board;
struct sm_drifts;

typedef struct sm_kernel {
    const char *name;

    /* The filter on tiles. */
    void (*pack)(const sm_frame *frame, sm_precision precision, const void *const *rows,
                 uint32_t count, sm_tile *tile, uint32_t *staging);
    void (*encode)(const sm_frame *frame, sm_precision precision, const void *row, uint32_t *words,
                   sm_probe *probe);
    void (*score)(const sm_tile *tile, const sm_probe *probes, size_t count, sm_scores *scores);
    void (*rank)(const sm_scores *scores, size_t count, uint32_t rows, sm_ranking *ranking);
    /* Sets bit r of masks[p] where probe p scores row r at most limits->of[r]. */
    void (*select)(const sm_scores *scores, size_t count, uint32_t rows, const sm_scores *limits,
                   uint64_t *masks);
    /* Turns a ranking of centers into bounds on true distances, and tightens `bounds` by them. */
    void (*judge)(const sm_tile *tile, const sm_ranking *ranking, const sm_spread *spread,
                  sm_bounds *bounds, sm_verdict *verdict);
    /* Takes from each of the words `first` to `end` the loss that its low SM_LABEL_BITS name, and
     * lists those that have no higher bits left. Both tables are touched in whole cache lines, and
     * `losses` must be 0 from `labels` on. */
    uint32_t (*spend)(const int32_t *losses, uint32_t labels, int32_t *words, uint32_t first,
                      uint32_t end, uint32_t *spent);

    /* The filter on boards, whose types are in board.h. */
    void (*place)(const struct sm_panels *panels, uint32_t place, const sm_probe *probe);
    /* Loosens the bounds of `count` rows that have a label, and lists those in which they meet. */
    uint32_t (*loosen)(const struct sm_drifts *drifts, const int32_t *labels, void *bounds,
                       uint32_t count, uint32_t *doubtful);
    /* Bounds the distance from each row to the float probe that `centers` names for it. All four
     * arrays have room for whole panels. */
    void (*measure)(const sm_frame *frame, const void *const *rows, const sm_probe *probes,
                    const int32_t *centers, uint32_t count, float *lower, float *upper);
    /* Sets the levels that are within `upper` to the top, and returns a bit for each. */
    uint64_t (*reopen)(uint16_t *levels, uint32_t groups, float upper);
    /* Rounds the board's rows from `first` on. */
    void (*round)(const sm_frame *frame, sm_precision precision, const struct sm_board *board,
                  uint32_t first);
    /* Scores each row against the groups that it needs, and makes it active. */
    void (*try_groups)(const struct sm_panels *panels, struct sm_board *board);
    /* Strikes off each active row's lowest score, whose place becomes its rival. A row ends being
     * active instead if that center cannot be within its upper bound. */
    void (*find_rivals)(const struct sm_panels *panels, struct sm_board *board);
    /* Lowers each row's levels to what the scores that are left prove. */
    void (*conclude)(const struct sm_panels *panels, const struct sm_board *board);

    /* Sparse rows against centers, whose types are in sparse_types.h. */
    /* Keeps, in order, each center whose defined square from a sparse row may be the least, and at
     * most |row|^2 + limit. */
    sm_screened (*screen)(const sm_column_table *table, const sm_screened_row *row, float limit,
                          const sm_sieve *sieve);
    /* |c|^2 + the sum of x (x - 2c) over the entries in order, for `count` centers, rounded up. */
    void (*sparse_distances)(const double *values, const uint32_t *indices, uint32_t length,
                             const sm_exact_table *centers, size_t count, double *squares);

    /* Filters for pairs of rows: sparse ones, and those of a table. */
    /* A probe hits every row with which its products add up to limit * 2^16, and none with which
     * they fall short by more than its count * 2^16. The limit is below 2^16. */
    void (*sweep)(const sm_sparse_tile *tile, const sm_term *terms, const sm_span *probes,
                  size_t count, int32_t limit, sm_hits *hits);
    /* For `count` tiles of `columns` each: a bit for each row whose sum of min(|cell - row|, cap),
     * over the columns in which `row` is not NaN, is at most `limit`. */
    void (*gower)(const sm_gower_column *tiles, size_t count, const float *row, uint32_t columns,
                  float limit, uint32_t *near);

    /* Conversions. The one to floats is for the types that they hold exactly. */
    void (*to_doubles)(const void *values, sm_dtype dtype, size_t count, double *doubles);
    void (*to_floats)(const void *values, sm_dtype dtype, size_t count, float *floats);
    /* Whole numbers from -128 to 255, as their low bytes. */
    void (*to_bytes)(const void *values, bool wide, size_t count, unsigned char *bytes);

    /* Sums in double, in one order: column j goes to partial sum j mod 16, and then the upper half
     * of the partial sums is added to the lower until one is left. */
    double (*squared_distance)(const void *row, bool wide, const double *center, uint32_t columns);
    double (*dot)(const void *a, const void *b, bool wide, uint32_t columns);
    /* (x - shift) * factor for each column, or x * factors[0] without shifts. */
    void (*rescale)(double *row, const double *shifts, const double *factors, uint32_t columns);
    /* center = keep * center + take * row. Returns about the square of the center's step. */
    double (*pull)(double *center, const void *row, bool wide, double keep, double take,
                   uint32_t columns);

    /* Exact sums. For each column of `count` rows, `survey` raises `largest` to any magnitude (to
     * infinity for a NaN) and lowers `finest` to any lowest set bit. Both have whole groups of
     * columns. It returns whether any value has its sign bit set. */
    bool (*survey)(const void *rows, size_t stride, size_t count, bool wide, uint32_t columns,
                   double *largest, double *finest);
    /* Adds weight * row. Less than a last limb's unit is rounded away, alike in any order. */
    void (*add_row)(const sm_grid *grid, const void *row, bool wide, double weight, sm_limb *sums);
    void (*add_entries)(const sm_grid *grid, const double *values, const uint32_t *indices,
                        uint32_t length, double weight, sm_limb *sums);
    /* Makes room for 4,096 more rows, and makes equal sums equal limb by limb. */
    void (*carry)(const sm_grid *grid, sm_limb *sums);
    /* The carried sums over a divisor, to within a hair of half an ulp. */
    void (*divide)(const sm_grid *grid, const sm_limb *sums, double divisor, double *quotients);
    /* Divides a patch's groups into its `after`. Those that were touched are carried and marked. */
    void (*divide_groups)(const sm_grid *grid, sm_limb *sums, double divisor,
                          const sm_patch *patch);
} sm_kernel;

/* The kernel of that name, or for NULL the fastest. NULL if this CPU cannot run it. */
const sm_kernel *sm_kernel_find(const char *name);

#endif
