/* The options that turn text into terms: from the user or from a model, and into a model. */
#ifndef SM_ENGINE_TEXT_TOKENIZER_H
#define SM_ENGINE_TEXT_TOKENIZER_H

#include "engine/import/importer.h"
#include "engine/text/words.h"

#define SM_VOCABULARY_FILE "vocabulary.txt"

/* Between phases. Checks the options and sets imported->tokenizer, whose files the job owns. */
sm_status sm_settle_tokenizer(sm_importer *importer);

/* Reads terms or stop words in order, on thread 0. */
typedef struct sm_term_reader {
    sm_reader starts;
    sm_reader bytes;
    uint64_t start;
    size_t length;
    char text[SM_LONGEST_WORD + SM_FOLDED_SLACK];
} sm_term_reader;

void sm_take_term_reader(sm_plan *plan, sm_term_reader *reader, size_t capacity);
sm_status sm_start_terms(sm_term_reader *reader, const sm_strings *terms, uint64_t count);
sm_status sm_next_term(sm_term_reader *reader);

#endif
