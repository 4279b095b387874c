/* Text import. The first phase reads documents, folds them on all threads, counts their terms and
 * settles the vocabulary. The second, in vectors.c, weighs the counts. */
#include "engine/conveyor.h"
#include "engine/text/documents.h"
#include "engine/text/tokenizer.h"
#include "engine/text/vectors.h"

#include "engine/arithmetic.h"

#include <errno.h>
#include <libstemmer.h>

enum {
    EXCERPT_CHARACTERS = 200,
    ROOM_PER_BYTE = 256, /* of input; more could seldom be used */
    SMALL_ROOM = 1024 * 1024
};

typedef struct tray {
    sm_bundle bundle;
    char *folded;
    size_t folded_passages; /* the others did not fit, and are folded as they are counted */
    sm_error error;         /* raised in order, so that the first bad line is the one named */
} tray;

typedef struct excerpt {
    char text[4 * EXCERPT_CHARACTERS];
    size_t length;
    size_t characters;
    bool begun;
} excerpt;

typedef struct counting {
    sm_importer *importer;
    const sm_tokenizer *tokenizer;
    size_t free_bytes;
    sm_documents documents;
    tray *trays;
    size_t folded_capacity;
    sm_term_reader stop_words;
    sm_counter counter;
    const sm_file *runs[2];
    sm_vocabulary vocabulary;

    sm_strings_builder texts;
    sm_strings_builder ids;
    excerpt excerpt;
    uint64_t recorded; /* documents */
    bool has_ids;
} counting;

static void lay_out(sm_plan *plan, void *state)
{
    counting *all = state;
    size_t room = plan->room;
    /* Lines soon get their full share, so that threads do not lower the longest that fits. */
    plan->room = sm_min(4 * room, all->free_bytes);
    sm_take_documents(plan, &all->documents, all->importer);
    uint64_t file_bytes = all->importer->file_bytes;
    plan->room = file_bytes ? sm_min(room, sm_max(file_bytes * ROOM_PER_BYTE, SMALL_ROOM)) : room;
    all->trays = sm_take(plan, "documents", sm_trays(plan->threads), sizeof(tray));
    for (unsigned index = 0; index < sm_trays(plan->threads); index++) {
        tray *each = SM_SLOT(all->trays, index);
        sm_take_bundle(plan, &each->bundle);
        /* Pairs of characters take 7 bytes for 3. */
        all->folded_capacity = sm_max(each->bundle.capacity / 2 * 5, SM_LEAST_FOLD_BYTES);
        each->folded = sm_take(plan, "documents", all->folded_capacity + SM_FOLDED_SLACK, 1);
    }
    sm_take_term_reader(plan, &all->stop_words, SM_BLOCK_BYTES);
    sm_take_counter(plan, plan->threads - 1, &all->counter, all->tokenizer->stop_count,
                    all->tokenizer->stop_bytes);
    sm_take_vocabulary(plan, &all->vocabulary, all->importer);
    sm_take_strings_builder(plan, &all->texts);
    sm_take_strings_builder(plan, &all->ids);
    plan->room = room;
}

static sm_status read_bundle(void *state, sm_load *load)
{
    counting *all = state;
    return sm_read_bundle(&all->documents, &all->trays[load->tray].bundle, &load->last,
                          &load->borrows);
}

static sm_folding folding_of(const counting *all, const sm_passage *passage)
{
    return (sm_folding){.next = passage->text,
                        .end = passage->text + passage->length,
                        .pairs = !all->tokenizer->ngrams};
}

static sm_status fold_bundle(void *state, sm_load *load)
{
    const counting *all = state;
    tray *own = &all->trays[load->tray];
    own->error.status = SM_OK;
    own->folded_passages = 0;
    size_t used = 0;
    for (size_t index = 0; index < own->bundle.count; index++) {
        sm_passage *passage = &own->bundle.passages[index];
        if (sm_open_passage(&all->documents, &own->bundle, passage, &own->error) != SM_OK)
            break;
        if (own->folded_passages < index)
            continue;
        sm_folding folding = folding_of(all, passage);
        used += sm_fold(&folding, own->folded + used, all->folded_capacity - used);
        passage->folded_end = (uint32_t)used;
        own->folded_passages += folding.next == folding.end;
    }
    return SM_OK;
}

static sm_status count_bundle(void *state, sm_load *load)
{
    counting *all = state;
    const tray *own = &all->trays[load->tray];
    sm_error *error = all->importer->job->error;
    if (own->error.status != SM_OK)
        return sm_fail(error, own->error.status, "%s", own->error.message);
    size_t first = 0;
    for (size_t index = 0; index < own->bundle.count; index++) {
        const sm_passage *passage = &own->bundle.passages[index];
        if (index < own->folded_passages)
            sm_split(own->folded + first, passage->folded_end - first, sm_count, &all->counter);
        else
            sm_fold_and_split(folding_of(all, passage), own->folded, all->folded_capacity, sm_count,
                              &all->counter);
        first = passage->folded_end;
        if (!passage->unfinished)
            sm_end_document(&all->counter);
    }
    return sm_failure(error);
}

static void extend_excerpt(excerpt *start, const char *text, size_t length)
{
    size_t bytes = 0;
    size_t characters = start->characters;
    for (; bytes < length && (characters < EXCERPT_CHARACTERS || !sm_starts_character(text[bytes]));
         bytes++)
        characters += sm_starts_character(text[bytes]);
    memcpy(start->text + start->length, text, bytes);
    start->length += bytes;
    start->characters = characters;
}

static void record_text(counting *all, const sm_passage *passage)
{
    excerpt *start = &all->excerpt;
    if (!start->begun && !passage->unfinished && passage->length <= EXCERPT_CHARACTERS) {
        sm_add_string(&all->texts, passage->text, passage->length);
        return;
    }
    if (start->begun && passage->unfinished)
        extend_excerpt(start, "\n", 1);
    extend_excerpt(start, passage->text, passage->length);
    start->begun = passage->unfinished;
    if (!passage->unfinished) {
        sm_add_string(&all->texts, start->text, start->length);
        start->length = 0;
        start->characters = 0;
    }
}

/* Ids begin with the first document that has one. Those without get an empty one. */
static sm_status record_id(counting *all, const sm_passage *passage)
{
    if (passage->id && !all->has_ids) {
        all->has_ids = true;
        SM_TRY(sm_start_strings(all->importer->job, &all->ids));
        for (uint64_t row = 0; row < all->recorded; row++)
            sm_add_string(&all->ids, "", 0);
    }
    if (all->has_ids)
        sm_add_string(&all->ids, passage->id ? passage->id : "", passage->id_length);
    all->recorded++;
    return SM_OK;
}

static sm_status record_bundle(void *state, sm_load *load)
{
    counting *all = state;
    const sm_bundle *bundle = &all->trays[load->tray].bundle;
    for (size_t index = 0; index < bundle->count; index++) {
        record_text(all, &bundle->passages[index]);
        if (!bundle->passages[index].unfinished)
            SM_TRY(record_id(all, &bundle->passages[index]));
    }
    return SM_OK;
}

static sm_status start_counter(sm_job *job, counting *all)
{
    const sm_tokenizer *tokenizer = all->tokenizer;
    sm_counter_start(&all->counter);
    SM_TRY(sm_start_terms(&all->stop_words, &tokenizer->stop_words, tokenizer->stop_count));
    for (uint64_t index = 0; index < tokenizer->stop_count; index++) {
        SM_TRY(sm_next_term(&all->stop_words));
        sm_add_stop_word(&all->counter, all->stop_words.text, all->stop_words.length);
    }
    SM_TRY(sm_scratch_file(job, &all->runs[0]));
    SM_TRY(sm_scratch_file(job, &all->runs[1]));
    sm_sorter_start(all->counter.sorter, all->runs[0], all->runs[1]);
    return sm_start_scratch(job, &all->counter.writer);
}

static sm_status run(sm_job *job, void *state)
{
    counting *all = state;
    sm_data *data = &all->importer->imported->data;
    const sm_station stations[] = {{read_bundle, 0},
                                   {fold_bundle, SM_ANY_THREAD},
                                   {count_bundle, sm_threads(job) - 1},
                                   {record_bundle, 0}};
    SM_TRY(start_counter(job, all));
    SM_TRY(sm_start_strings(job, &all->texts));
    sm_release_parser_memory(&all->documents);
    sm_status status = sm_convey(job, stations, sizeof stations / sizeof *stations, all);
    sm_release_parser_memory(&all->documents);
    SM_TRY(status);
    SM_TRY(sm_finish_strings(&all->texts, &data->texts));
    if (all->has_ids)
        SM_TRY(sm_finish_strings(&all->ids, &data->ids));
    SM_TRY(sm_counter_finish(&all->counter));
    return sm_settle_vocabulary(&all->vocabulary, all->counter.sorter,
                                all->counter.counts.documents);
}

static sm_status count_terms(sm_job *job, counting *all)
{
    all->free_bytes = sm_free_bytes(job);
    sm_phase phase = {.name = "count terms",
                      .lay_out = lay_out,
                      .run = run,
                      .state = all,
                      .threads = sm_conveyor_threads(job)};
    if (job->settings.dry_run)
        return sm_phase_run_or_describe(job, &phase);
    all->counter.ngrams = all->tokenizer->ngrams;
    if (*all->tokenizer->stem) {
        all->counter.stemmer = sb_stemmer_new(all->tokenizer->stem, NULL);
        if (!all->counter.stemmer)
            return sm_fail_io(job->error, "--stem", "start the stemmer", -ENOMEM);
    }
    sm_status status = sm_phase_run(job, &phase);
    sb_stemmer_delete(all->counter.stemmer);
    SM_TRY(status);
    SM_TRY(sm_close_file(job, all->runs[0]));
    return sm_close_file(job, all->runs[1]);
}

sm_status sm_import_text(sm_importer *importer)
{
    sm_job *job = importer->job;
    sm_imported *imported = importer->imported;
    counting all = {.importer = importer, .tokenizer = &imported->tokenizer};
    imported->data.kind = SM_TEXT;
    imported->shape_unknown = job->settings.dry_run;
    SM_TRY(sm_settle_tokenizer(importer));
    if (importer->model.present)
        SM_TRY(sm_open_side_file(importer, importer->options->model, SM_VOCABULARY_FILE,
                                 &all.vocabulary.model));
    SM_TRY(count_terms(job, &all));
    SM_TRY(sm_make_vectors(importer, &all.counter.counts, &all.vocabulary.verdicts));
    if (job->settings.dry_run)
        return SM_OK;
    SM_TRY(sm_close_file(job, all.counter.counts.words.file));
    SM_TRY(sm_close_file(job, all.vocabulary.verdicts.terms.file));
    return sm_close_file(job, all.vocabulary.verdicts.names.file);
}
