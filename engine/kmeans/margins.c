#include "engine/kmeans/margins.h"

/* A word is its margin in these units, times SM_LABEL_VALUES, plus its label. */
#define UNITS 0x1p16F
#define MOST_UNITS 0x1p20F

enum {
    MOST_SEARCH_WORK = 8192, /* measured; it also keeps k below SM_LABEL_VALUES */
    WORK_PER_CENTER = 12,
    STRETCH = 512 /* words that are spent at once */
};

bool sm_margins_suit(const sm_source *source, uint32_t k)
{
    return sm_columns(source) < SM_BYTE_COLUMNS &&
           (uint64_t)k * (sm_columns(source) + WORK_PER_CENTER) < MOST_SEARCH_WORK;
}

void sm_margins_follow(sm_margins *margins, const float *drifts)
{
    uint32_t k = margins->centers->count;
    uint32_t fastest = 0;
    for (uint32_t center = 1; center < k; center++)
        fastest = drifts[center] > drifts[fastest] ? center : fastest;
    float second = 0;
    for (uint32_t center = 0; center < k; center++)
        second = center == fastest ? second : fmaxf(second, drifts[center]);
    for (uint32_t own = 0; own < k; own++) {
        float largest = own == fastest ? second : drifts[fastest];
        float units = fminf(ceilf(sm_farther(drifts[own], largest) * UNITS), MOST_UNITS);
        margins->losses[own] = (int32_t)units * SM_LABEL_VALUES;
    }
}

/* Returns the end of the moves. */
static sm_move *search_tile(const sm_margins *margins, sm_search *search, const sm_points *points,
                            int32_t *words, const uint32_t *listed, uint32_t count, sm_move *move)
{
    sm_search_afresh(search, points, 0);
    search->count = count;
    memcpy(search->points, listed, count * sizeof *listed);
    for (uint32_t row = 0; points->prepared && row < count; row++)
        sm_prepare_point(margins->centers->source, points, listed[row]);
    sm_search_run(search, margins->centers, points);
    int32_t renewed[SM_TILE_ROWS];
    for (uint32_t row = 0; row < SM_TILE_ROWS; row++) {
        float units = sm_nearer(search->bounds.lower[row], search->bounds.upper[row]) * UNITS;
        units = units > 0 ? units : 0;
        units = units < MOST_UNITS ? units : MOST_UNITS;
        renewed[row] = (int32_t)units * SM_LABEL_VALUES + search->labels[row];
    }
    for (uint32_t row = 0; points->absent && row < count; row++)
        renewed[row] = points->absent[listed[row]] ? SM_UNLABELLED : renewed[row];
    for (uint32_t row = 0; row < count; row++) {
        sm_move found = {listed[row], sm_label_in(words[listed[row]]), sm_label_in(renewed[row])};
        words[found.point] = renewed[row];
        *move = found;
        move += found.from != found.to;
    }
    return move;
}

size_t sm_renew_margins(const sm_margins *margins, sm_search *search, const sm_points *points,
                        int32_t *words, sm_move *moves)
{
    const sm_centers *centers = margins->centers;
    uint32_t doubtful[STRETCH + 2 * SM_TILE_ROWS];
    uint32_t count = 0;
    sm_move *move = moves;
    for (uint32_t first = 0, rows = (uint32_t)points->batch.count; first < rows; first += STRETCH) {
        uint32_t end = (uint32_t)sm_min(first + STRETCH, rows);
        count += centers->kernel->spend(margins->losses, centers->count, words, first, end,
                                        doubtful + count);
        while (count >= SM_TILE_ROWS || (count && end == rows)) {
            uint32_t taken = (uint32_t)sm_min(count, SM_TILE_ROWS);
            count -= taken;
            move = search_tile(margins, search, points, words, doubtful + count, taken, move);
        }
    }
    return (size_t)(move - moves);
}
