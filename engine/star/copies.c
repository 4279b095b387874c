#include "engine/star/copies.h"

#include "engine/star/identical.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    /* So few copies cost the join less than a file of the rows without them would. */
    ROWS_PER_HARMLESS_PAIR = 64
};

/* The key is the first of some identical rows, and a hash of the text of one of them. */
typedef struct spelling {
    uint64_t key;
    uint64_t row;
} spelling;

typedef struct counter {
    sm_star_job *star;
    uint32_t *firsts; /* for each row, the first that is identical; in the end, its vertex */
    uint32_t *votes;
    sm_reader reader;
    sm_reader text;
    sm_sorter *sorter;
} counter;

static bool has_texts(const sm_star_job *star)
{
    return star->data->texts.starts.file || star->data->kind == SM_TEXT;
}

static void lay_out(sm_plan *plan, void *state)
{
    counter *counter = state;
    const sm_star_job *star = counter->star;
    counter->firsts = sm_take(plan, "copies", star->rows, sizeof *counter->firsts);
    counter->votes = sm_take(plan, "copies", star->rows, sizeof *counter->votes);
    sm_take_reader(plan, 0, &counter->reader, sm_stream_for(plan, star->rows * sizeof(uint64_t)));
    if (!has_texts(star))
        return;
    sm_take_reader(plan, 0, &counter->text,
                   sm_max(sm_stream_bytes(plan), star->data->texts.longest));
    counter->sorter =
        sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(spelling), 1}, star->rows, plan->room);
}

static sm_status count_copies(counter *counter)
{
    sm_star_job *star = counter->star;
    sm_reader_start(&counter->reader, sm_star_array(star, SM_MARKS), sizeof(uint64_t), 0,
                    star->rows);
    for (uint32_t row = 0; row < star->rows; row++) {
        const void *record = NULL;
        SM_TRY(sm_reader_next(&counter->reader, &record));
        uint64_t mark = *(const uint64_t *)record;
        counter->firsts[row] = mark >= SM_COPY ? (uint32_t)(mark - SM_COPY) : row;
        counter->votes[row] = 0;
        star->copy_pairs += counter->votes[counter->firsts[row]]++;
        star->distinct += mark < SM_BLANK;
        star->blanks += mark == SM_BLANK;
    }
    return SM_OK;
}

/* Hashes the bytes [begin, end) of the texts, which come in rising order. */
static sm_status hash_text(counter *counter, sm_range bytes, uint64_t all_bytes, uint32_t *hash)
{
    sm_reader *text = &counter->text;
    if (bytes.end > text->at || !text->stop) {
        const void *data = NULL;
        size_t count = 0;
        sm_reader_start(text, counter->star->data->texts.bytes, 1, bytes.first, all_bytes);
        SM_TRY(sm_reader_take(text, 1, &data, &count));
    }
    *hash = (uint32_t)XXH3_64bits(text->stop - (text->at - bytes.first), bytes.end - bytes.first);
    return SM_OK;
}

static sm_status sort_spellings(counter *counter)
{
    const sm_star_job *star = counter->star;
    const sm_array starts = star->data->texts.starts;
    uint64_t all_bytes = 0;
    SM_TRY(sm_window_copy(&counter->reader.window, starts, star->rows * sizeof all_bytes,
                          &all_bytes, sizeof all_bytes));
    sm_star_start_sort(star, counter->sorter);
    sm_reader_start(&counter->reader, starts, sizeof(uint64_t), 0, star->rows + 1);
    sm_range bytes = {0};
    SM_TRY(sm_reader_copy(&counter->reader, &bytes.end, 1));
    for (uint32_t row = 0; row < star->rows; row++) {
        const void *end = NULL;
        SM_TRY(sm_reader_next(&counter->reader, &end));
        bytes = (sm_range){bytes.end, *(const uint64_t *)end};
        uint32_t first = counter->firsts[row];
        if (counter->votes[first] < 3) /* the first spelling cannot lose */
            continue;
        uint32_t hash = 0;
        SM_TRY(hash_text(counter, bytes, all_bytes, &hash));
        SM_TRY(sm_sorter_add(counter->sorter, &(spelling){(uint64_t)first << 32 | hash, row}, 1));
    }
    return SM_OK;
}

/* Texts that differ in case or punctuation may give identical rows. Of those, people want to see
 * the usual spelling, so it gets the votes. */
static sm_status elect_spellings(counter *counter)
{
    const void *record = NULL;
    SM_TRY(sm_sorter_next(counter->sorter, &record));
    while (record) {
        const uint64_t first = ((const spelling *)record)->key >> 32;
        uint64_t winner = first;
        uint64_t most = 0;
        while (record && ((const spelling *)record)->key >> 32 == first) {
            const spelling rival = *(const spelling *)record;
            uint64_t count = 0;
            for (; record && ((const spelling *)record)->key == rival.key; count++)
                SM_TRY(sm_sorter_next(counter->sorter, &record));
            if (count > most || (count == most && rival.row < winner)) {
                most = count;
                winner = rival.row;
            }
        }
        uint32_t votes = counter->votes[first];
        counter->votes[first] = 0;
        counter->votes[winner] = votes;
    }
    return SM_OK;
}

static sm_status run(sm_job *job, void *state)
{
    counter *counter = state;
    sm_star_job *star = counter->star;
    SM_TRY(count_copies(counter));
    if (star->data->texts.starts.file && star->copy_pairs && job->rank == 0) {
        SM_TRY(sort_spellings(counter));
        SM_TRY(elect_spellings(counter));
    }
    uint32_t *vertices = counter->firsts;
    const bool collapse = star->copy_pairs > star->rows / ROWS_PER_HARMLESS_PAIR;
    uint32_t count = 0;
    for (uint32_t row = 0; row < star->rows; row++)
        vertices[row] = collapse && vertices[row] != row ? vertices[vertices[row]] : count++;
    star->vertices = count;
    sm_channel *channel = sm_thread_channel(job, 0);
    size_t bytes = star->rows * sizeof(uint32_t);
    SM_TRY(sm_channel_write(channel, sm_star_array(star, SM_VERTICES), 0, vertices, bytes));
    SM_TRY(sm_channel_write(channel, sm_star_array(star, SM_VOTES), 0, counter->votes, bytes));
    return sm_progress(job, 0, star->rows);
}

sm_status sm_find_copies(sm_star_job *star)
{
    SM_TRY(sm_mark_rows(star));
    counter counter = {.star = star};
    sm_phase phase = {.name = "vertices", .lay_out = lay_out, .run = run, .state = &counter};
    return sm_star_step(star, phase, star->rows);
}

void sm_start_reading_vertices(const sm_star_job *star, sm_reader *reader)
{
    sm_reader_start(reader, sm_star_array(star, SM_VERTICES), sizeof(uint32_t), 0, star->rows);
}

sm_status sm_load_weights(const sm_star_job *star, sm_reader *reader, uint32_t *weights)
{
    memset(weights, 0, star->vertices * sizeof *weights);
    sm_start_reading_vertices(star, reader);
    for (uint32_t row = 0; row < star->rows; row++) {
        const void *vertex = NULL;
        SM_TRY(sm_reader_next(reader, &vertex));
        weights[*(const uint32_t *)vertex]++;
    }
    return SM_OK;
}

void sm_take_chains(sm_plan *plan, sm_chains *chains, const sm_star_job *star)
{
    chains->first = sm_take(plan, "copies", star->vertices, sizeof *chains->first);
    chains->next = sm_take(plan, "copies", star->rows, sizeof *chains->next);
}

sm_status sm_load_chains(const sm_star_job *star, sm_reader *reader, const sm_chains *chains)
{
    memset(chains->first, 0xff, star->vertices * sizeof *chains->first);
    sm_start_reading_vertices(star, reader);
    for (uint32_t row = 0; row < star->rows; row++) {
        const void *vertex = NULL;
        SM_TRY(sm_reader_next(reader, &vertex));
        uint32_t *first = &chains->first[*(const uint32_t *)vertex];
        chains->next[row] = *first;
        *first = row;
    }
    return SM_OK;
}
