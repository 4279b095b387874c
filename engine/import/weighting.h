/* Term weights. They are computed in double, and whoever stores them rounds them to float32. */
#ifndef SM_ENGINE_IMPORT_WEIGHTING_H
#define SM_ENGINE_IMPORT_WEIGHTING_H

#include "engine/arithmetic.h"
#include "engine/import/importer.h"

/* For a column that `frequency` of the `rows` use. One that none uses weighs nothing. */
static inline double sm_idf(uint64_t rows, uint64_t frequency)
{
    return frequency ? sm_log((double)(rows + 1) / (double)frequency) : 0;
}

/* `total` is the sum of the row's counts, and only SM_TF uses it; only SM_TFIDF uses `idf`. */
static inline double sm_weight(sm_weighting weighting, double count, double total, double idf)
{
    if (weighting == SM_TFIDF)
        return count == 1 ? idf : (1 + sm_log(count)) * idf;
    return weighting == SM_TF ? count / total : count;
}

/* Replaces the imported rows, dense or sparse, by sparse rows of their weights. */
sm_status sm_weigh_rows(sm_importer *importer);

#endif
