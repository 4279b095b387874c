/* Turns the counter's sorted mentions into columns, on thread 0. Columns are in the order of the
 * terms' keys, which depends neither on the order of the documents nor on the epochs. The memory is
 * a phase's, and the job owns the files. */
#ifndef SM_ENGINE_TEXT_VOCABULARY_H
#define SM_ENGINE_TEXT_VOCABULARY_H

#include "engine/import/builders.h"
#include "engine/import/importer.h"
#include "engine/text/counter.h"

#define SM_DROPPED UINT32_MAX

/* What became of a term. */
typedef struct sm_verdict {
    double idf;
    uint32_t column; /* or SM_DROPPED */
    uint32_t names;  /* the epochs that knew it */
} sm_verdict;

typedef struct sm_verdicts {
    sm_array terms; /* an sm_verdict for each */
    sm_array names; /* the uint64 names of each term in turn */
    uint64_t term_count;
    uint64_t name_count;
    uint32_t columns;
} sm_verdicts;

typedef struct sm_vocabulary {
    sm_importer *importer;
    const sm_file *model; /* the caller's to set: the only terms, one a line; or NULL */
    sm_verdicts verdicts;

    sm_writer terms;
    sm_writer names;
    sm_writer idf;
    sm_strings_builder spellings;

    sm_source model_terms;
    sm_reader model_idf;
    struct {
        const char *text; /* NULL after the last */
        size_t length;
        sm_key key; /* swapped */
        double idf;
    } model_term;
} sm_vocabulary;

void sm_take_vocabulary(sm_plan *plan, sm_vocabulary *vocabulary, sm_importer *importer);

/* Sets `verdicts`, and the imported names and idf. Fails if the options leave no term. */
sm_status sm_settle_vocabulary(sm_vocabulary *vocabulary, sm_sorter *mentions, uint64_t documents);

#endif
