/* Compares a result with the true classes of its rows, inside the budget at any size. */
#ifndef SM_ENGINE_SCORE_H
#define SM_ENGINE_SCORE_H

#include "engine/import/import.h"

typedef struct sm_agreement {
    uint64_t rows;
    uint64_t classes;
    uint64_t clusters;
    uint64_t unlabelled;
    double f1;  /* each class's best F1 over the clusters, weighted by the class's size */
    double nmi; /* of the labels, in which -1 is a label like any other */
    double ari;
} sm_agreement;

/* The options name one file, with a class a line, an array of them, or a table or JSON Lines whose
 * text_column holds them. The clusters are those of clusters.csv in the result's `folder`, if it
 * has one, and otherwise those of the labels. */
sm_status sm_score(sm_job *job, const char *folder, const sm_import_options *options,
                   sm_agreement *agreement);

#endif
