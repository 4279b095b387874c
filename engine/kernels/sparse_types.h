/* What the kernels' operations for k-means on sparse rows work on. */
#ifndef SM_ENGINE_KERNELS_SPARSE_TYPES_H
#define SM_ENGINE_KERNELS_SPARSE_TYPES_H

#include <stdint.h>
#include <string.h>

enum {
    SM_LINE_CENTERS = 32 /* fill a cache line of the table */
};

/* Centers by column. A center is its values times half its gain, which is within 2^21 of 1. */
typedef struct sm_column_table {
    uint16_t *values; /* `stride` for each column */
    float *gains;     /* these two have `stride` elements too */
    float *squares;
    uint32_t count;
    size_t stride; /* the count, in whole lines */
} sm_column_table;

/* The same in double, with the centers in order. */
typedef struct sm_exact_table {
    double *values;  /* a center is its values times its factor */
    double *factors; /* these two have `stride` elements too */
    double *squares;
    size_t stride; /* a multiple of 8 */
} sm_exact_table;

/* The low halves of a line's words hold its first 16 centers. */
static inline size_t sm_table_place(size_t center)
{
    size_t lane = center % SM_LINE_CENTERS;
    return center - lane + lane % (SM_LINE_CENTERS / 2) * 2 + lane / (SM_LINE_CENTERS / 2);
}

#define SM_TABLE_TINY 0x1p-60F

/* The high half of a float, rounded. Only 0 becomes smaller than SM_TABLE_TINY. */
static inline uint16_t sm_table_value(double value)
{
    float narrow = (float)value;
    uint32_t bits = 0;
    memcpy(&bits, &narrow, sizeof bits);
    const uint32_t tiny = (127 - 60) << 23;
    bits = (bits & INT32_MAX) < tiny ? tiny * (value != 0) : bits;
    return (uint16_t)((bits + 0x8000) >> 16);
}

/* The columns of a row and of those to be screened after it, whose lines are fetched early. */
typedef struct sm_upcoming {
    const uint32_t *columns;
    size_t count;
} sm_upcoming;

typedef struct sm_screened_row {
    const double *values;
    const uint32_t *indices;
    uint32_t length;
    sm_upcoming upcoming;
} sm_screened_row;

/* What screening leaves. The first two are by center, in whole lines. */
typedef struct sm_sieve {
    float *lowers;
    float *overlaps; /* 0 only for a center that is 0 in all of the row's columns */
    uint32_t *kept;
} sm_sieve;

typedef struct sm_screened {
    uint32_t kept;
    float margin; /* the others are farther than one of those by this, and more than any rounding */
} sm_screened;

#define SM_NO_GROUP UINT32_MAX
#define SM_TOUCHED UINT8_MAX

/* Some groups of a center's columns, packed. Even groups are in order in the even slots, and odd
 * ones in the odd, so a sum in the kernels' order has the bits of one over all columns. */
typedef struct sm_patch {
    size_t slots;
    uint32_t *groups; /* by slot; SM_NO_GROUP stands for zeros */
    uint8_t *marks;   /* by slot: SM_TOUCHED, or a bit for each column whose carried sum is not 0 */
    double *before;
    double *after;
} sm_patch;

/* A group whose memory should be fetched while this slot is worked on. */
static inline uint32_t sm_later_group(const sm_patch *patch, size_t slot)
{
    const size_t ahead = 40;
    uint32_t group = slot + ahead < patch->slots ? patch->groups[slot + ahead] : 0;
    return group == SM_NO_GROUP ? 0 : group;
}

#endif
