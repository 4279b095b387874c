#include "tests/unit/support.h"

#include "engine/conveyor.h"
#include "engine/text/vocabulary.h"
#include "io/format/json_lines.h"
#include "io/format/utf8.h"

#include <jansson.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static void list_words(void *context, const char *folded, const sm_words *words)
{
    char **end = context;
    for (size_t word = 0; word < words->count; word++)
        *end += sprintf(*end, "%.*s|", (int)sm_word_bytes(words, word),
                        folded + sm_word_start(words, word));
}

/* Each word is followed by a bar. The caller frees them. */
static char *words_of(const char *text, size_t capacity)
{
    char *list = calloc(12 * strlen(text) + 1, 1);
    char *end = list;
    char *buffer = calloc(capacity + SM_FOLDED_SLACK, 1);
    sm_folding folding = {.next = text, .end = text + strlen(text), .pairs = true};
    sm_fold_and_split(folding, buffer, capacity, list_words, &end);
    free(buffer);
    return list;
}

static const char *const spellings[][2] = {
    {"", ""},
    {"  Don't STOP_me, 2night @[`{/:", "don|t|stop|me|2night|"},
    {"Straße STRASSE", "strasse|strasse|"},
    {"cafe\u0301 CAF\u00c9 cafe", "caf\u00e9|caf\u00e9|cafe|"},
    {"\ufb01ne \uff21\uff22\uff11 x\u00b2", "fine|ab1|x2|"},
    {"\ufeffsoft\u00adhyphen no\u00a0break a\u2014b", "softhyphen|no|break|a|b|"},
    {"ΟΔΟΣ οδος", "οδοσ|οδοσ|"},
    {"हिन्दी भाषा", "हिन्दी|भाषा|"},
    {"\u1112\u1161\u11ab국어 말", "한국어|말|"},
    {"東京都に、犬。iPhone手机x", "東京|京都|都に|犬|iphone|手机|x|"},
    {"\uff76\uff9e\uff7d", "ガス|"},
    {"ไทย", "ไท|ทย|"},
    {"a\U0001f600\ufe0fb =\u0338c", "a|b|c|"},
};

START_TEST(text_gives_its_words)
{
    char *words = words_of(spellings[_i][0], SM_LEAST_FOLD_BYTES);
    ck_assert_str_eq(words, spellings[_i][1]);
    free(words);
}
END_TEST

START_TEST(words_do_not_depend_on_the_buffer)
{
    static const char *const pieces[] = {"a",  "Z",      " ",      "é",      "\u0301",
                                         "語", "\ufdfa", "\u3300", "\u1112", "\u1161"};
    uint64_t seed = (uint64_t)_i;
    char *text = calloc(200000, 1);
    for (char *end = text; end < text + 190000;) {
        const char *piece = pieces[random_below(&seed, sizeof pieces / sizeof *pieces)];
        for (uint64_t left = random_below(&seed, 200) ? 1 : random_below(&seed, 3000); left; left--)
            end = stpcpy(end, piece);
    }
    char *whole = words_of(text, 4000000);
    char *in_pieces = words_of(text, SM_LEAST_FOLD_BYTES + random_below(&seed, 100));
    ck_assert(strcmp(whole, in_pieces) == 0);
    ck_assert(sm_is_text(whole, strlen(whole)));
    free(in_pieces);
    free(whole);
    free(text);
}
END_TEST

START_TEST(a_bad_byte_is_found_at_any_place)
{
    static const char bad[] = {'\0', '\x80', '\xe9', '\xff'};
    for (size_t length = 1; length < 30; length++) {
        char text[30];
        memset(text, 'a', sizeof text);
        for (size_t at = 0; at < length; text[at++] = 'a') {
            ck_assert(sm_is_text(text, length));
            text[at] = bad[_i];
            ck_assert(!sm_is_text(text, length));
        }
    }
}
END_TEST

static void lay_out_dictionary(sm_plan *plan, void *state)
{
    sm_take_dictionary(plan, state, 0, 0, 0);
}

static sm_status add_terms_of_one_key(sm_job *job, void *state)
{
    static const char *const terms[] = {"incomprehensibilities", "incomprehensibility",
                                        "incomprehensibilit"};
    (void)job;
    sm_key key = sm_key_of(terms[0], strlen(terms[0]));
    sm_cut_dictionary(state, 1);
    for (uint32_t index = 0; index < 3; index++) {
        ck_assert_uint_eq(sm_find_term(state, key, terms[index], strlen(terms[index])), 0);
        sm_add_term(state, key, terms[index], strlen(terms[index]));
        ck_assert_uint_eq(sm_find_term(state, key, terms[index], strlen(terms[index])), index + 1);
    }
    return SM_OK;
}

START_TEST(long_terms_with_one_hash_stay_apart)
{
    rig rig;
    sm_dictionary dictionary;
    sm_phase phase = {"terms", lay_out_dictionary, add_terms_of_one_key, .state = &dictionary};
    rig_open(&rig, 1 << 20, (sm_settings){0});
    assert_ok(&rig, sm_phase_run(rig.job, &phase));
    rig_close(&rig);
}
END_TEST

typedef struct merging {
    sm_importer importer;
    sm_vocabulary vocabulary;
    sm_sorter *sorter;
    const char *const *spellings;
} merging;

static void lay_out_merging(sm_plan *plan, void *state)
{
    merging *all = state;
    all->sorter = sm_take_sorter(plan, 0, SM_MENTION_SHAPE, 100, SIZE_MAX);
    sm_take_vocabulary(plan, &all->vocabulary, &all->importer);
}

static sm_status merge_spellings_of_one_key(sm_job *job, void *state)
{
    (void)job;
    merging *all = state;
    sm_sorter_start(all->sorter, NULL, NULL);
    for (uint64_t epoch = 0; epoch < 2; epoch++) {
        sm_mention mentions[2] = {{.kind = SM_COUNTED}, {.kind = SM_SPELLED}};
        mentions[0].value = 1;
        memcpy(mentions[1].letters, all->spellings[epoch], strlen(all->spellings[epoch]));
        SM_TRY(sm_sorter_add(all->sorter, mentions, 2));
    }
    return sm_settle_vocabulary(&all->vocabulary, all->sorter, 2);
}

START_TEST(terms_with_one_hash_are_never_merged)
{
    static const char *const pairs[][2] = {{"ab", "ab"}, {"ab", "ax"}, {"ab", "a"}, {"a", "ab"}};
    rig rig;
    rig_open(&rig, 1 << 20, (sm_settings){0});
    sm_import_options options = {0};
    sm_imported imported = {0};
    merging all = {.importer = {.job = rig.job, .options = &options, .imported = &imported},
                   .spellings = pairs[_i]};
    sm_phase phase = {"merge", lay_out_merging, merge_spellings_of_one_key, .state = &all};
    ck_assert_int_eq(sm_phase_run(rig.job, &phase), _i == 0 ? SM_OK : SM_BAD_INPUT);
    ck_assert_uint_eq(all.vocabulary.verdicts.columns, _i == 0);
    rig_close(&rig);
}
END_TEST

enum {
    LOADS = 2000
};

typedef struct works {
    sm_error *error;
    unsigned trays[SM_MOST_TRAYS];
    unsigned loaded;
    unsigned unloaded;
    unsigned failing;
} works;

static sm_status load_number(void *state, sm_load *load)
{
    works *all = state;
    if (all->loaded % 50 == 1 && all->unloaded != all->loaded)
        return sm_fail(all->error, SM_WRONG_CALL, "loaded before a loan came back");
    load->borrows = all->loaded % 50 == 0;
    all->trays[load->tray] = all->loaded++;
    load->last = all->loaded == LOADS;
    return SM_OK;
}

static sm_status triple_number(void *state, sm_load *load)
{
    works *all = state;
    if (all->trays[load->tray] == all->failing)
        return sm_fail(all->error, SM_BAD_INPUT, "as planned");
    if (all->trays[load->tray] % 7 == 0)
        sched_yield();
    all->trays[load->tray] *= 3;
    return SM_OK;
}

static sm_status unload_number(void *state, sm_load *load)
{
    works *all = state;
    bool expected = all->trays[load->tray] == 3 * all->unloaded++;
    return expected ? SM_OK : sm_fail(all->error, SM_WRONG_CALL, "out of order");
}

static void lay_out_nothing(sm_plan *plan, void *state)
{
    (void)plan;
    (void)state;
}

static sm_status convey_numbers(sm_job *job, void *state)
{
    const sm_station stations[] = {
        {load_number, 0}, {triple_number, SM_ANY_THREAD}, {unload_number, sm_threads(job) - 1}};
    return sm_convey(job, stations, 3, state);
}

START_TEST(the_conveyor_keeps_order_and_stops_at_a_failure)
{
    rig rig;
    rig_open(&rig, 4 << 20, (sm_settings){.threads = (unsigned)_i});
    works all = {.error = &rig.error, .failing = LOADS};
    sm_phase phase = {"convey", lay_out_nothing, convey_numbers, &all, .threads = SM_ALL_THREADS};
    assert_ok(&rig, sm_phase_run(rig.job, &phase));
    ck_assert_uint_eq(all.unloaded, LOADS);
    all = (works){.error = &rig.error, .failing = 120};
    ck_assert_int_eq(sm_phase_run(rig.job, &phase), SM_BAD_INPUT);
    ck_assert_uint_le(all.unloaded, 120);
    rig_close(&rig);
}
END_TEST

static size_t allocated;
static size_t most_allocated;

static void *counted_malloc(size_t bytes)
{
    void *memory = malloc(bytes);
    allocated += malloc_usable_size(memory) + sizeof(size_t);
    most_allocated = allocated > most_allocated ? allocated : most_allocated;
    return memory;
}

static void counted_free(void *memory)
{
    allocated -= malloc_usable_size(memory) + sizeof(size_t);
    free(memory);
}

/* A start, a piece that is repeated with its number, and an end. */
static const char *const json_shapes[][3] = {
    {"{\"a\":\"", "x", "\"}"},
    {"{\"a\":[", "{},", "0]}"},
    {"{\"a\":[", "[],", "0]}"},
    {"{\"a\":[", "0,", "0]}"},
    {"{\"a\":[", "\"\",", "0]}"},
    {"{", "\"%d\":0,", "\"a\":0}"},
    {"{", "\"%d\":{\"\":\"\"},", "\"a\":0}"},
};

START_TEST(the_cost_of_json_bounds_what_it_allocates)
{
    json_set_alloc_funcs(counted_malloc, counted_free);
    char *text = malloc(1 << 20);
    /* Tables and buffers waste the most just after they double. */
    for (int count = 9; count < 40000; count = 2 * count - 1) {
        char *end = stpcpy(text, json_shapes[_i][0]);
        for (int index = 0; index < count; index++)
            end += sprintf(end, json_shapes[_i][1], index);
        end = stpcpy(end, json_shapes[_i][2]);
        sm_error error = {0};
        sm_source source = {
            .name = "line", .error = &error, .next = text, .stop = end, .ended = true};
        sm_json_line line = {0};
        ck_assert_int_eq(sm_next_json_line(&source, SIZE_MAX, &line), SM_OK);
        most_allocated = 0;
        ck_assert_int_eq(sm_read_json_fields(&line, NULL, 0, &error), SM_OK);
        ck_assert_uint_le(most_allocated, line.cost);
        ck_assert_uint_eq(allocated, 0);
    }
    free(text);
    json_set_alloc_funcs(malloc, free);
}
END_TEST

SUITE(text)
{
    tcase_add_loop_test(tests, text_gives_its_words, 0, sizeof spellings / sizeof *spellings);
    tcase_add_loop_test(tests, words_do_not_depend_on_the_buffer, 0, 5);
    tcase_add_loop_test(tests, a_bad_byte_is_found_at_any_place, 0, 4);
    tcase_add_test(tests, long_terms_with_one_hash_stay_apart);
    tcase_add_loop_test(tests, terms_with_one_hash_are_never_merged, 0, 4);
    tcase_add_loop_test(tests, the_conveyor_keeps_order_and_stops_at_a_failure, 1, 6);
    tcase_add_loop_test(tests, the_cost_of_json_bounds_what_it_allocates, 0,
                        sizeof json_shapes / sizeof *json_shapes);
}
