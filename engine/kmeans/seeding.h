/* Chooses the first centers among the rows. A few scans draw several times k candidates, each by
 * its squared distance from those before (k-means||, Bahmani et al.). Greedy k-means++ then picks k
 * of them, with each candidate weighing as much as the rows nearest to it. */
#ifndef SM_ENGINE_KMEANS_SEEDING_H
#define SM_ENGINE_KMEANS_SEEDING_H

#include "engine/kmeans/contest.h"
#include "engine/kmeans/excerpt.h"

enum {
    SM_SEEDING_STEPS = 3
};

typedef struct sm_seeder {
    sm_phase steps[SM_SEEDING_STEPS]; /* drawing, copying and picking */
    size_t step_count;
    sm_model *model;
    unsigned passes;

    sm_contest drawing;
    sm_leader *batch;
    uint64_t *slots; /* the candidates' rows while they are drawn */

    sm_leaders candidates; /* in row order, tagged with their weights */
    sm_excerpt excerpt;
    sm_source source;
    double *weight_values;
    sm_file weight_file;
    sm_part weight_part;
    sm_data weights;

    sm_contest picking;
    sm_leaders best;
    sm_leader *picked;
} sm_seeder;

/* The centers that the model must have room for. */
uint32_t sm_seeding_capacity(const sm_source *source, uint32_t k);

void sm_seeder_init(sm_seeder *seeder, sm_model *model, const sm_source *source);

/* What must last from step to step, in the phase that runs them. */
void sm_take_seeder(sm_plan *plan, sm_seeder *seeder);

/* Leaves k centers in the model. */
sm_status sm_seed(sm_job *job, sm_seeder *seeder, uint64_t stream);

#endif
