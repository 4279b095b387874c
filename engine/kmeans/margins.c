#include "engine/kmeans/margins.h"

/* A word is its margin in these units, times 256, plus its label. */
#define UNITS 0x1p18F
#define MOST_UNITS 0x1p22F

enum {
    LABEL_VALUES = UINT8_MAX + 1,
    MOST_SEARCH_WORK = 1024
};

bool sm_margins_suit(const sm_source *source, uint32_t k)
{
    return k <= SM_MOST_MARGIN_CENTERS && (uint64_t)k * (sm_columns(source) + 8) < MOST_SEARCH_WORK;
}

void sm_margins_follow(sm_margins *margins, const float *drifts)
{
    uint32_t k = margins->centers->count;
    for (uint32_t own = 0; own < k; own++) {
        float largest = 0;
        for (uint32_t other = 0; other < k; other++)
            largest = other != own && drifts[other] > largest ? drifts[other] : largest;
        float units = fminf(ceilf(sm_farther(drifts[own], largest) * UNITS), MOST_UNITS);
        margins->losses[own] = (int32_t)units * LABEL_VALUES;
    }
}

static void search_tile(const sm_margins *margins, sm_search *search, const sm_points *points,
                        int32_t *words, sm_moves *moves)
{
    sm_search_run(search, margins->centers, points);
    int32_t renewed[SM_TILE_ROWS];
    for (uint32_t row = 0; row < SM_TILE_ROWS; row++) {
        float units = sm_nearer(search->bounds.lower[row], search->bounds.upper[row]) * UNITS;
        units = units > 0 ? units : 0;
        units = units < MOST_UNITS ? units : MOST_UNITS;
        renewed[row] = (int32_t)units * LABEL_VALUES + search->labels[row];
    }
    size_t moved = moves->count;
    for (uint32_t row = 0; row < search->count; row++) {
        uint32_t point = search->points[row];
        int32_t before = moves->before[point] = sm_label_in(words[point]);
        words[point] = sm_absent(points, point) ? SM_UNLABELLED : renewed[row];
        moves->points[moved] = point;
        moved += sm_label_in(words[point]) != before;
    }
    moves->count = moved;
}

void sm_renew_margins(const sm_margins *margins, sm_search *search, const sm_points *points,
                      int32_t *words, sm_moves *moves)
{
    /* The movers overwrite this list from its start, as it is used up. */
    uint32_t *doubtful = moves->points;
    size_t count = 0;
    for (uint32_t point = 0, end = (uint32_t)points->batch.count; point < end; point++) {
        int32_t word = words[point] - margins->losses[(uint8_t)words[point]];
        words[point] = word;
        doubtful[count] = point;
        count += word < LABEL_VALUES;
    }
    for (size_t place = 0; points->unprepared && place < count; place++)
        sm_prepare_point(margins->centers->source, points, doubtful[place]);
    moves->count = 0;
    for (size_t first = 0; first < count; first += SM_TILE_ROWS) {
        sm_search_afresh(search, points, 0);
        search->count = (uint32_t)sm_min(count - first, SM_TILE_ROWS);
        memcpy(search->points, doubtful + first, search->count * sizeof *doubtful);
        search_tile(margins, search, points, words, moves);
    }
}
