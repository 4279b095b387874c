/* Places a k-means result's centers on a plane: their first two principal components. */
#ifndef SM_CLI_REPORT_MAP_H
#define SM_CLI_REPORT_MAP_H

#include "cli/report.h"

enum {
    MOST_PLACES = 400
};

typedef struct center_map {
    uint64_t stride; /* place i is that of cluster i * stride */
    size_t count;
    point places[MOST_PLACES];
    double shares[2]; /* of the variance among the placed centers, along x and y */
} center_map;

sm_status map_centers(center_map *map, const subject *subject);

#endif
