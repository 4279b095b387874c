#include "engine/text/tokenizer.h"

#include "engine/arithmetic.h"
#include "engine/import/builders.h"
#include "engine/output/arrays.h"
#include "engine/text/counter.h"
#include "io/format/json_lines.h"
#include "io/format/utf8.h"

#include <inttypes.h>
#include <libstemmer.h>
#include <stdio.h>
#include <stdlib.h>

#define OPTIONS_FILE "tokenizer.json"
#define STOP_WORDS_FILE "stop_words.txt"

enum {
    MOST_STOP_WORDS = 1000000,
    OPTIONS_COST = 4096
};

void sm_take_term_reader(sm_plan *plan, sm_term_reader *reader, size_t capacity)
{
    sm_take_reader(plan, 0, &reader->starts, capacity);
    sm_take_reader(plan, 0, &reader->bytes, capacity);
}

sm_status sm_start_terms(sm_term_reader *reader, const sm_strings *terms, uint64_t count)
{
    if (count == 0)
        return SM_OK;
    uint64_t end = 0;
    sm_reader_start(&reader->starts, terms->starts, sizeof end, count, count + 1);
    SM_TRY(sm_reader_copy(&reader->starts, &end, 1));
    sm_reader_start(&reader->starts, terms->starts, sizeof end, 1, count + 1);
    sm_reader_start(&reader->bytes, terms->bytes, 1, 0, end);
    reader->start = 0;
    return SM_OK;
}

sm_status sm_next_term(sm_term_reader *reader)
{
    uint64_t end = 0;
    SM_TRY(sm_reader_copy(&reader->starts, &end, 1));
    reader->length = end - reader->start;
    reader->start = end;
    return sm_reader_copy(&reader->bytes, reader->text, reader->length);
}

static sm_status fail_for_language(const char *language, sm_error *error)
{
    char known[512] = "";
    size_t used = 0;
    for (const char **name = sb_stemmer_list(); *name && used < sizeof known; name++)
        used +=
            (size_t)snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", *name);
    return sm_fail(error, SM_WRONG_CALL, "--stem %s: the languages are %s", language, known);
}

static sm_status choose(sm_tokenizer *tokenizer, const char *language, unsigned long ngrams,
                        sm_error *error)
{
    if (ngrams > SM_LONGEST_NGRAM)
        return sm_fail(error, SM_WRONG_CALL, "--ngrams must be from 1 to %d", SM_LONGEST_NGRAM);
    tokenizer->ngrams = (unsigned)ngrams;
    if (!language)
        return SM_OK;
    if (ngrams)
        return sm_fail(error, SM_WRONG_CALL, "--stem works on words, so not with --ngrams");
    struct sb_stemmer *stemmer = sb_stemmer_new(language, NULL);
    if (!stemmer)
        return fail_for_language(language, error);
    sb_stemmer_delete(stemmer);
    snprintf(tokenizer->stem, sizeof tokenizer->stem, "%s", language);
    return SM_OK;
}

typedef struct loading {
    sm_tokenizer *tokenizer;
    const sm_file *options; /* a model's, or NULL */
    const sm_file *stop_words;
    sm_source source;
    char *folded;
    sm_strings_builder builder;
} loading;

static void lay_out_loading(sm_plan *plan, void *state)
{
    loading *load = state;
    sm_take_source(plan, &load->source,
                   sm_clamp(plan->room / 8, SM_LEAST_SOURCE_BYTES, SM_LONGEST_LINE));
    load->folded = sm_take(plan, "stop words", SM_LEAST_FOLD_BYTES + SM_FOLDED_SLACK, 1);
    sm_take_strings_builder(plan, &load->builder);
}

static sm_status load_options(loading *load, sm_error *error)
{
    sm_json_line line = {0};
    sm_json_field fields[] = {{.name = "stem"}, {.name = "ngrams"}};
    SM_TRY(sm_source_open(&load->source, load->options));
    SM_TRY(sm_next_json_line(&load->source, OPTIONS_COST, &line));
    if (line.text)
        SM_TRY(sm_read_json_fields(&line, fields, 2, error));
    if (!fields[0].value || !fields[1].value)
        return sm_fail(error, SM_BAD_INPUT,
                       "%s: the options that the model was saved with are gone",
                       load->options->name);
    char language[sizeof load->tokenizer->stem];
    char ngrams[16];
    snprintf(language, sizeof language, "%.*s", (int)fields[0].length, fields[0].value);
    snprintf(ngrams, sizeof ngrams, "%.*s", (int)fields[1].length, fields[1].value);
    return choose(load->tokenizer, *language ? language : NULL, strtoul(ngrams, NULL, 10), error);
}

static void add_stop_words(void *state, const char *folded, const sm_words *words)
{
    loading *load = state;
    for (size_t index = 0; index < words->count; index++) {
        size_t bytes = sm_word_bytes(words, index);
        sm_add_string(&load->builder, folded + sm_word_start(words, index), bytes);
        load->tokenizer->stop_bytes += bytes + 1;
    }
    load->tokenizer->stop_count += words->count;
}

/* Published lists mark their comments with '#' or, as Snowball's do, with '|'. */
static sm_status load_stop_words(sm_job *job, loading *load)
{
    sm_source *source = &load->source;
    SM_TRY(sm_source_open(source, load->stop_words));
    SM_TRY(sm_start_strings(job, &load->builder));
    for (;;) {
        char *line = NULL;
        size_t length = 0;
        SM_TRY(sm_source_line(source, &line, &length));
        if (!line)
            return sm_finish_strings(&load->builder, &load->tokenizer->stop_words);
        if (!sm_is_text(line, length))
            return sm_fail(job->error, SM_BAD_INPUT,
                           "%s: line %" PRIu64 ": the bytes are not UTF-8 text; save the stop "
                           "words in that encoding",
                           source->name, source->line);
        sm_folding folding = {
            .next = line, .end = line + strcspn(line, "#|"), .pairs = !load->tokenizer->ngrams};
        sm_fold_and_split(folding, load->folded, SM_LEAST_FOLD_BYTES, add_stop_words, load);
        if (load->tokenizer->stop_count > MOST_STOP_WORDS)
            return sm_fail(job->error, SM_BAD_INPUT,
                           "%s: there are more stop words than the limit of %d", source->name,
                           MOST_STOP_WORDS);
    }
}

static sm_status run_loading(sm_job *job, void *state)
{
    loading *load = state;
    if (load->options)
        SM_TRY(load_options(load, job->error));
    return job->settings.dry_run ? SM_OK : load_stop_words(job, load);
}

sm_status sm_settle_tokenizer(sm_importer *importer)
{
    const sm_import_options *options = importer->options;
    sm_error *error = importer->job->error;
    loading load = {.tokenizer = &importer->imported->tokenizer};
    if (!(options->min_df >= 0 && options->max_df >= 0))
        return sm_fail(error, SM_WRONG_CALL, "--min-df and --max-df must not be negative");
    if (importer->model.present) {
        if (options->stem || options->ngrams || options->stop_words || options->min_df > 0 ||
            options->max_df > 0)
            return sm_fail(error, SM_WRONG_CALL,
                           "the model decides the terms: leave out --stem, --stop-words, "
                           "--ngrams, --min-df and --max-df");
        SM_TRY(sm_open_side_file(importer, options->model, OPTIONS_FILE, &load.options));
        SM_TRY(sm_open_side_file(importer, options->model, STOP_WORDS_FILE, &load.stop_words));
    } else {
        SM_TRY(choose(load.tokenizer, options->stem, options->ngrams, error));
        if (!options->stop_words)
            return SM_OK;
        SM_TRY(sm_open_side_file(importer, NULL, options->stop_words, &load.stop_words));
    }
    sm_phase phase = {
        .name = "read stop words", .lay_out = lay_out_loading, .run = run_loading, .state = &load};
    return sm_phase_run(importer->job, &phase);
}

typedef struct saving {
    const sm_imported *imported;
    sm_term_reader terms;
    sm_writer writer;
} saving;

static void lay_out_saving(sm_plan *plan, void *state)
{
    saving *save = state;
    sm_take_term_reader(plan, &save->terms, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &save->writer, sm_stream_bytes(plan));
}

static sm_status save_terms(sm_job *job, saving *save, const char *name, const sm_strings *terms,
                            uint64_t count)
{
    SM_TRY(sm_start_result(job, &save->writer, name));
    SM_TRY(sm_start_terms(&save->terms, terms, count));
    for (uint64_t index = 0; index < count; index++) {
        SM_TRY(sm_next_term(&save->terms));
        sm_write(&save->writer, save->terms.text, save->terms.length);
        sm_write(&save->writer, "\n", 1);
    }
    return sm_end_result(job, &save->writer);
}

static sm_status run_saving(sm_job *job, void *state)
{
    saving *save = state;
    const sm_data *data = &save->imported->data;
    const sm_tokenizer *tokenizer = &save->imported->tokenizer;
    SM_TRY(save_terms(job, save, SM_VOCABULARY_FILE, &data->names, data->rows.columns));
    SM_TRY(save_terms(job, save, STOP_WORDS_FILE, &tokenizer->stop_words, tokenizer->stop_count));
    char text[128];
    int length = snprintf(text, sizeof text, "{\"stem\": \"%s\", \"ngrams\": %u}\n",
                          tokenizer->stem, tokenizer->ngrams);
    SM_TRY(sm_start_result(job, &save->writer, OPTIONS_FILE));
    sm_write(&save->writer, text, (size_t)length);
    return sm_end_result(job, &save->writer);
}

sm_status sm_save_text_model(sm_job *job, const sm_imported *imported)
{
    saving save = {.imported = imported};
    sm_phase phase = {
        .name = "save the terms", .lay_out = lay_out_saving, .run = run_saving, .state = &save};
    return sm_phase_run(job, &phase);
}
