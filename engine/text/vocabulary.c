#include "engine/text/vocabulary.h"

#include "engine/import/weighting.h"

#include <inttypes.h>

/* All the mentions of one key. */
typedef struct term {
    sm_key key; /* swapped */
    uint64_t frequency;
    uint32_t names;
    size_t length;
    char text[SM_LONGEST_WORD + SM_KEY_BYTES];
} term;

void sm_take_vocabulary(sm_plan *plan, sm_vocabulary *vocabulary, sm_importer *importer)
{
    size_t bytes = sm_stream_bytes(plan);
    vocabulary->importer = importer;
    sm_take_writer(plan, 0, &vocabulary->terms, bytes);
    sm_take_writer(plan, 0, &vocabulary->names, bytes);
    sm_take_writer(plan, 0, &vocabulary->idf, bytes);
    sm_take_strings_builder(plan, &vocabulary->spellings);
    if (importer->model.present) {
        sm_take_source(plan, &vocabulary->model_terms, SM_LEAST_SOURCE_BYTES);
        sm_take_reader(plan, 0, &vocabulary->model_idf, bytes);
    }
}

/* Each epoch spells a long term again. False if this spelling differs from the first. */
static bool take_letters(term *gathered, const sm_mention *mention, size_t *spelled)
{
    size_t count = strnlen(mention->letters, sizeof mention->letters);
    char *place = gathered->text + *spelled;
    *spelled += count;
    if (gathered->names > 1)
        return *spelled <= gathered->length && memcmp(place, mention->letters, count) == 0;
    memcpy(place, mention->letters, count);
    gathered->length = *spelled;
    return true;
}

/* Takes in the mentions of one key, from `mention` on, and writes out their names. */
static sm_status gather(sm_vocabulary *vocabulary, sm_sorter *mentions, const sm_mention **mention,
                        term *gathered)
{
    sm_key bytes = sm_swap_key((*mention)->key);
    gathered->key = (*mention)->key;
    gathered->frequency = 0;
    gathered->names = 0;
    gathered->length = strnlen(memcpy(gathered->text, &bytes, sizeof bytes), sizeof bytes);
    uint64_t last_shared = UINT64_MAX;
    size_t spelled = 0;
    bool alike = true;
    while (alike && *mention && sm_same_key((*mention)->key, gathered->key)) {
        if ((*mention)->kind == SM_SHARED) {
            gathered->frequency -= (*mention)->value == last_shared;
            last_shared = (*mention)->value;
        } else if ((*mention)->kind == SM_COUNTED) {
            alike = spelled == 0 || spelled == gathered->length;
            spelled = 0;
            gathered->frequency += (*mention)->value;
            gathered->names++;
            sm_write(&vocabulary->names, &(*mention)->name, sizeof(*mention)->name);
        } else {
            alike = take_letters(gathered, *mention, &spelled);
        }
        SM_TRY(sm_sorter_next(mentions, (const void **)mention));
    }
    if (alike && (spelled == 0 || spelled == gathered->length))
        return SM_OK;
    return sm_fail(vocabulary->importer->job->error, SM_BAD_INPUT,
                   "the word \"%.*s\" has the 120-bit hash of another; make it a stop word",
                   (int)gathered->length, gathered->text);
}

static sm_status add_column(sm_vocabulary *vocabulary, const char *text, size_t length, double idf)
{
    if (vocabulary->verdicts.columns == INT32_MAX)
        return sm_fail(vocabulary->importer->job->error, SM_BAD_INPUT,
                       "there are more terms than the limit of %d; raise --min-df", INT32_MAX);
    vocabulary->verdicts.columns++;
    sm_add_string(&vocabulary->spellings, text, length);
    sm_write(&vocabulary->idf, &idf, sizeof idf);
    return SM_OK;
}

/* Dividing gives the very double that a fraction such as 0.1 was read as; multiplying does not. */
static bool is_wanted(const sm_import_options *options, uint64_t frequency, uint64_t documents)
{
    double count = (double)frequency;
    double fraction = count / (double)documents;
    return (options->min_df < 1 ? fraction : count) >= options->min_df &&
           (options->max_df == 0 || (options->max_df <= 1 ? fraction : count) <= options->max_df);
}

static sm_status judge_by_frequency(sm_vocabulary *vocabulary, const term *gathered,
                                    uint64_t documents, sm_verdict *verdict)
{
    if (!is_wanted(vocabulary->importer->options, gathered->frequency, documents))
        return SM_OK;
    verdict->column = vocabulary->verdicts.columns;
    verdict->idf = sm_idf(documents, gathered->frequency);
    return add_column(vocabulary, gathered->text, gathered->length, verdict->idf);
}

static bool precedes(sm_key a, sm_key b)
{
    return a.words[0] != b.words[0] ? a.words[0] < b.words[0] : a.words[1] < b.words[1];
}

static sm_status next_model_term(sm_vocabulary *vocabulary)
{
    const sm_import_model *model = &vocabulary->importer->model;
    sm_source *source = &vocabulary->model_terms;
    sm_key before = vocabulary->model_term.key;
    char *text = NULL;
    size_t length = 0;
    SM_TRY(sm_source_line(source, &text, &length));
    vocabulary->model_term.text = text;
    vocabulary->model_term.length = length;
    if (!text && source->line == model->columns)
        return SM_OK;
    if (text)
        vocabulary->model_term.key = sm_swap_key(sm_key_of(text, length));
    if (!text || source->line > model->columns || !precedes(before, vocabulary->model_term.key))
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: line %" PRIu64 ": these are not the %" PRIu32
                       " terms that the model was saved with",
                       source->name, source->line, model->columns);
    if (model->idf.file)
        SM_TRY(sm_reader_copy(&vocabulary->model_idf, &vocabulary->model_term.idf, 1));
    return add_column(vocabulary, text, length, vocabulary->model_term.idf);
}

static sm_status start_model(sm_vocabulary *vocabulary)
{
    const sm_import_model *model = &vocabulary->importer->model;
    SM_TRY(sm_source_open(&vocabulary->model_terms, vocabulary->model));
    if (model->idf.file)
        sm_reader_start(&vocabulary->model_idf, model->idf, sizeof(double), 0, model->columns);
    return next_model_term(vocabulary);
}

static sm_status judge_by_model(sm_vocabulary *vocabulary, const term *gathered,
                                sm_verdict *verdict)
{
    while (vocabulary->model_term.text && precedes(vocabulary->model_term.key, gathered->key))
        SM_TRY(next_model_term(vocabulary));
    if (vocabulary->model_term.text && vocabulary->model_term.length == gathered->length &&
        memcmp(vocabulary->model_term.text, gathered->text, gathered->length) == 0) {
        verdict->column = vocabulary->verdicts.columns - 1;
        verdict->idf = vocabulary->model_term.idf;
    }
    return SM_OK;
}

static sm_status judge_terms(sm_vocabulary *vocabulary, sm_sorter *mentions, uint64_t documents)
{
    const sm_mention *mention = NULL;
    term gathered;
    SM_TRY(sm_sorter_next(mentions, (const void **)&mention));
    while (mention) {
        SM_TRY(gather(vocabulary, mentions, &mention, &gathered));
        sm_verdict verdict = {.column = SM_DROPPED, .names = gathered.names};
        SM_TRY(vocabulary->model ? judge_by_model(vocabulary, &gathered, &verdict)
                                 : judge_by_frequency(vocabulary, &gathered, documents, &verdict));
        sm_write(&vocabulary->terms, &verdict, sizeof verdict);
        vocabulary->verdicts.name_count += gathered.names;
        if (++vocabulary->verdicts.term_count % 65536 == 0)
            SM_TRY(sm_progress(vocabulary->importer->job, 0, 0));
    }
    while (vocabulary->model_term.text)
        SM_TRY(next_model_term(vocabulary));
    return SM_OK;
}

sm_status sm_settle_vocabulary(sm_vocabulary *vocabulary, sm_sorter *mentions, uint64_t documents)
{
    sm_job *job = vocabulary->importer->job;
    sm_imported *imported = vocabulary->importer->imported;
    SM_TRY(sm_start_scratch(job, &vocabulary->terms));
    SM_TRY(sm_start_scratch(job, &vocabulary->names));
    SM_TRY(sm_start_scratch(job, &vocabulary->idf));
    SM_TRY(sm_start_strings(job, &vocabulary->spellings));
    if (vocabulary->model)
        SM_TRY(start_model(vocabulary));
    SM_TRY(judge_terms(vocabulary, mentions, documents));
    if (vocabulary->verdicts.columns == 0 && vocabulary->verdicts.term_count > 0)
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: --min-df and --max-df leave none of the %" PRIu64 " terms",
                       imported->data.name, vocabulary->verdicts.term_count);
    if (vocabulary->verdicts.term_count == 0 && documents > 0)
        sm_note(job, "%s: no document holds a term", imported->data.name);
    vocabulary->verdicts.terms = vocabulary->terms.array;
    vocabulary->verdicts.names = vocabulary->names.array;
    if (imported->weighting == SM_TFIDF)
        imported->idf = vocabulary->idf.array;
    SM_TRY(sm_writer_flush(&vocabulary->terms));
    SM_TRY(sm_writer_flush(&vocabulary->names));
    SM_TRY(sm_writer_flush(&vocabulary->idf));
    return sm_finish_strings(&vocabulary->spellings, &imported->data.names);
}
