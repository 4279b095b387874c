/* Gives the rows of a data set to the ranks that can read them. */
#ifndef SM_ENGINE_KMEANS_OWNERS_H
#define SM_ENGINE_KMEANS_OWNERS_H

#include "balance/partition.h"
#include "engine/plan.h"

void sm_take_partition(sm_plan *plan, sm_partition *partition, const sm_rows *rows);

/* All ranks agree on who can read what, and on equal shares. */
sm_status sm_divide_rows(sm_job *job, sm_partition *partition, const sm_data *data);

int sm_owner(const sm_partition *partition, uint64_t row);

/* The number of a rank's rows, and the first of them. */
uint64_t sm_owned_rows(const sm_partition *partition, int rank, uint64_t *first);

#endif
