/* A rank knows the degrees of its own vertices, and which of them are covered. A vertex's key is
 * its complement degree and below that its degree, so the stars of a round are the vertices with
 * the greatest key. Both degrees count rows: all copies of a neighbor, and a row's own copies. */
#include "engine/star/cover.h"

#include "engine/star/copies.h"
#include "engine/star/lists.h"
#include "engine/star/queues.h"

#define ONE_UNCOVERED ((uint64_t)1 << 32)
#define ONE_NEIGHBOR (ONE_UNCOVERED + 1)

enum {
    BATCH = 32,        /* vertices whose cache misses overlap */
    SHORT_FRACTION = 8 /* of a long message */
};

typedef struct cover {
    sm_star_job *star;
    sm_lists lists;
    sm_list list;
    uint32_t *weights;
    sm_tournament degrees; /* by place, as are the next two */
    bool *covered;
    sm_set news;       /* this rank's new stars, or its newly covered vertices */
    sm_set shared;     /* those of all ranks, by vertex */
    size_t quota;      /* the vertices that a rank may put into a long message */
    uint32_t *message; /* reduced two to a word, so quotas are even */
    sm_reader reader;
    sm_writer stars;
} cover;

static void lay_out(sm_plan *plan, void *state)
{
    cover *cover = state;
    const sm_star_job *star = cover->star;
    unsigned ranks = (unsigned)plan->job->ranks;
    uint64_t places = sm_most_owned(plan->job, star->vertices);
    cover->weights = sm_take(plan, "cover", star->vertices, sizeof *cover->weights);
    sm_take_tournament(plan, &cover->degrees, places);
    cover->covered = sm_take(plan, "cover", places, sizeof *cover->covered);
    sm_take_set(plan, &cover->news, places);
    sm_take_set(plan, &cover->shared, star->vertices);
    cover->quota = sm_round_up(sm_max(2048 / ranks, 64), (size_t)2 * SHORT_FRACTION);
    cover->message = sm_take(plan, "messages", cover->quota * ranks, sizeof *cover->message);
    sm_take_reader(plan, 0, &cover->reader, sm_stream_for(plan, star->rows));
    sm_take_writer(plan, 0, &cover->stars, sm_stream_for(plan, star->rows));
    sm_take_lists(plan, &cover->lists, star);
    sm_take_list(plan, &cover->list, &cover->lists);
}

/* Each rank writes up to `quota` of its places, each plus 1, into its own stretch of a message of
 * zeros, and a sum joins them. Says whether any rank may have more. */
static bool share_some_news(sm_job *job, cover *cover, size_t quota)
{
    const uint32_t ranks = (uint32_t)job->ranks;
    memset(cover->message, 0, quota * ranks * sizeof *cover->message);
    uint32_t *own = cover->message + quota * (size_t)job->rank;
    for (size_t count = 0; count < quota && sm_set_take(&cover->news, &own[count]); count++)
        own[count]++;
    sm_reduce(job, (void *)cover->message, quota / 2 * ranks, SM_SUM);
    bool more = false;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        const uint32_t *places = cover->message + quota * rank;
        for (size_t index = 0; index < quota && places[index]; index++)
            sm_set_add(&cover->shared, (places[index] - 1) * ranks + rank);
        more |= places[quota - 1] != 0;
    }
    return more;
}

/* Most rounds have little news, and then one short message carries it all. */
static void share_news(sm_job *job, cover *cover)
{
    for (size_t quota = cover->quota / SHORT_FRACTION; share_some_news(job, cover, quota);)
        quota = cover->quota;
}

/* Adds `change` to the keys of the vertex and its neighbors. */
static sm_status change_keys(cover *cover, uint32_t vertex, uint64_t change)
{
    sm_list *list = &cover->list;
    uint64_t *restrict keys = cover->degrees.keys;
    SM_TRY(sm_list_open(list, vertex));
    while (list->count) {
        const uint32_t *end = list->places + list->count;
        for (const uint32_t *place = list->places; place < end; place++)
            keys[*place] += change;
        SM_TRY(sm_list_next(list));
    }
    return SM_OK;
}

/* A vertex and its neighbors are the entries of its lists on all ranks. This counts them as if
 * each were one row. */
static sm_status count_entries(sm_job *job, cover *cover)
{
    const uint64_t vertices = cover->star->vertices;
    const uint32_t ranks = (uint32_t)job->ranks;
    const size_t most = cover->quota * ranks;
    for (uint64_t first = 0, place = 0; first < vertices; first += most) {
        size_t count = sm_min(vertices - first, most);
        memset(cover->message, 0, most * sizeof *cover->message);
        for (size_t index = 0; index < count; index++) {
            uint64_t length = 0;
            SM_TRY(sm_list_length(&cover->list, (uint32_t)(first + index), &length));
            cover->message[index] = (uint32_t)length;
        }
        sm_reduce(job, (void *)cover->message, (count + 1) / 2, SM_SUM);
        for (size_t index = (size_t)job->rank; index < count; index += ranks)
            cover->degrees.keys[place++] = cover->message[index] * ONE_NEIGHBOR;
    }
    return SM_OK;
}

static sm_status count_degrees(sm_job *job, cover *cover)
{
    sm_star_job *star = cover->star;
    SM_TRY(sm_load_weights(star, &cover->reader, cover->weights));
    SM_TRY(sm_load_lists(&cover->list));
    SM_TRY(count_entries(job, cover));
    for (uint32_t vertex = 0; vertex < star->vertices; vertex++)
        if (cover->weights[vertex] > 1)
            SM_TRY(change_keys(cover, vertex, (cover->weights[vertex] - 1) * ONE_NEIGHBOR));
    uint64_t ends = 0;
    uint64_t isolated = 0;
    for (uint64_t place = 0, places = sm_owned(job, star->vertices); place < places; place++) {
        uint64_t key = cover->degrees.keys[place] -= ONE_NEIGHBOR; /* the row itself */
        ends += key % ONE_UNCOVERED * cover->weights[place * (unsigned)job->ranks + job->rank];
        isolated += key == 0;
        cover->covered[place] = false;
    }
    star->result.edges = sm_agree(job, ends, SM_SUM) / 2;
    return sm_progress(job, 0, isolated);
}

/* Algorithm 4. False once no row has an uncovered neighbor, and so only isolated rows are left. */
static bool find_stars(sm_job *job, cover *cover)
{
    uint64_t greatest = sm_agree(job, sm_greatest_key(&cover->degrees), SM_MAX);
    if (greatest < ONE_UNCOVERED)
        return false;
    sm_find_winners(&cover->degrees, greatest, &cover->news);
    share_news(job, cover);
    return true;
}

/* The next of the shared vertices. */
static size_t take_batch(cover *cover, uint32_t vertices[BATCH])
{
    size_t count = 0;
    for (; count < BATCH && sm_set_take(&cover->shared, &vertices[count]); count++)
        __builtin_prefetch(&cover->weights[vertices[count]]);
    sm_prefetch_lists(&cover->lists, vertices, count);
    return count;
}

static sm_status cover_neighbors(cover *cover, uint32_t vertex, uint64_t *newly)
{
    sm_list *list = &cover->list;
    SM_TRY(sm_list_open(list, vertex));
    while (list->count) {
        for (size_t index = 0; index < list->count; index++) {
            uint32_t place = list->places[index];
            if (cover->covered[place])
                continue;
            cover->covered[place] = true;
            cover->degrees.keys[place] += ONE_UNCOVERED; /* it will be taken off its own key */
            sm_set_add(&cover->news, place);
            ++*newly;
        }
        SM_TRY(sm_list_next(list));
    }
    return SM_OK;
}

/* Algorithm 5. Equal clusters cover the same rows, so they can be told apart later. */
static sm_status build_clusters(sm_job *job, cover *cover)
{
    uint64_t newly = 0;
    uint32_t stars[BATCH];
    for (size_t count = 0; (count = take_batch(cover, stars)) > 0;) {
        sm_write(&cover->stars, stars, count * sizeof *stars);
        for (const uint32_t *star = stars; star < stars + count; star++)
            SM_TRY(cover_neighbors(cover, *star, &newly));
    }
    return sm_progress(job, 0, newly);
}

/* Algorithm 6. A star's complement degree falls to 0 here, which takes it out of the running. */
static sm_status update_complement_degrees(sm_job *job, cover *cover)
{
    share_news(job, cover);
    uint32_t covered[BATCH];
    for (size_t count = 0; (count = take_batch(cover, covered)) > 0;)
        for (const uint32_t *vertex = covered; vertex < covered + count; vertex++)
            SM_TRY(change_keys(cover, *vertex, cover->weights[*vertex] * -ONE_UNCOVERED));
    return SM_OK;
}

/* Algorithms 1 and 2. */
static sm_status extended_star(sm_job *job, void *state)
{
    cover *cover = state;
    sm_writer_start(&cover->stars, sm_star_array(cover->star, SM_STARS));
    SM_TRY(count_degrees(job, cover));
    while (find_stars(job, cover)) {
        SM_TRY(build_clusters(job, cover));
        SM_TRY(update_complement_degrees(job, cover));
    }
    cover->star->stars = sm_writer_length(&cover->stars) / sizeof(uint32_t);
    return sm_writer_flush(&cover->stars);
}

sm_status sm_cover(sm_star_job *star)
{
    cover cover = {.star = star};
    sm_phase phase = {.name = "cover", .lay_out = lay_out, .run = extended_star, .state = &cover};
    return sm_star_step(star, phase, sm_owned(star->job, star->vertices));
}
