/* Stars with equal clusters have equal degrees of both kinds, so they rise in the same round. A
 * hash of each cluster brings them together, and their lists are then compared in full. Should
 * unequal clusters share a hash, all ranks start again with another one. */
#include "engine/star/clusters.h"

#include "engine/star/lists.h"

#define LOWEST_STAR ((uint32_t)1 << 31)

enum {
    STARS_PER_MESSAGE = 512
};

typedef struct hashed_star {
    uint64_t hash;
    uint64_t vertex;
} hashed_star;

typedef struct overlap {
    uint64_t entries;
    uint64_t stamped;
} overlap;

typedef struct linker {
    sm_star_job *star;
    sm_lists lists;
    sm_list list;
    uint32_t *stamps; /* by place */
    /* For each vertex: SM_NO_VERTEX, or for a star the lowest star of its cluster. Later, the
     * cluster's number in place of that, with LOWEST_STAR. */
    uint32_t *clusters;
    int64_t *message;
    sm_sorter *sorter;
    sm_reader reader;
    sm_writer writer;
} linker;

static void lay_out(sm_plan *plan, void *state)
{
    linker *linker = state;
    const sm_star_job *star = linker->star;
    linker->clusters = sm_take(plan, "cover", star->vertices, sizeof *linker->clusters);
    linker->stamps =
        sm_take(plan, "cover", sm_most_owned(plan->job, star->vertices), sizeof *linker->stamps);
    linker->message = sm_take(plan, "messages", STARS_PER_MESSAGE, 2 * sizeof *linker->message);
    linker->sorter = sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(hashed_star), 1}, star->stars,
                                    plan->room / 2);
    sm_take_reader(plan, 0, &linker->reader, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &linker->writer, sm_stream_bytes(plan));
    sm_take_lists(plan, &linker->lists, star);
    sm_take_list(plan, &linker->list, &linker->lists);
}

static void start_reading_stars(linker *linker)
{
    sm_reader_start(&linker->reader, sm_star_array(linker->star, SM_STARS), sizeof(uint32_t), 0,
                    linker->star->stars);
}

/* This rank's share of a cluster's hash, in halves, so that the ranks' sum cannot overflow. */
static sm_status hash_list(sm_list *list, uint32_t vertex, uint64_t seed, int64_t halves[2])
{
    uint64_t hash = 0;
    SM_TRY(sm_list_open(list, vertex));
    while (list->count) {
        for (size_t index = 0; index < list->count; index++)
            hash += sm_random(seed, list->places[index]);
        SM_TRY(sm_list_next(list));
    }
    halves[0] = (int64_t)(hash & UINT32_MAX);
    halves[1] = (int64_t)(hash >> 32);
    return SM_OK;
}

/* Short hashes sort faster. These are long enough for 31 attempts in 32 to succeed. */
static uint64_t hash_mask(uint64_t stars)
{
    uint64_t mask = 15;
    for (; stars; stars /= 2)
        mask = mask << 2 | 3;
    return mask;
}

static sm_status sort_by_hash(sm_job *job, linker *linker, uint64_t attempt)
{
    const uint64_t seed = sm_random(sm_mix(attempt), (uint64_t)job->rank);
    const uint64_t mask = hash_mask(linker->star->stars);
    start_reading_stars(linker);
    sm_star_start_sort(linker->star, linker->sorter);
    uint32_t stars[STARS_PER_MESSAGE];
    for (uint64_t left = linker->star->stars, count = 0; left; left -= count) {
        count = sm_min(left, STARS_PER_MESSAGE);
        SM_TRY(sm_reader_copy(&linker->reader, stars, count));
        for (size_t index = 0; index < count; index++)
            SM_TRY(hash_list(&linker->list, stars[index], seed, &linker->message[2 * index]));
        sm_reduce(job, linker->message, 2 * count, SM_SUM);
        for (size_t index = 0; index < count; index++) {
            const int64_t *halves = &linker->message[2 * index];
            uint64_t hash = (uint64_t)halves[0] + ((uint64_t)halves[1] << 32);
            SM_TRY(sm_sorter_add(linker->sorter, &(hashed_star){hash & mask, stars[index]}, 1));
        }
        SM_TRY(sm_progress(job, 0, 0));
    }
    return SM_OK;
}

/* Stamps a star's list, and counts its entries and those that bore the stamp already. */
static sm_status stamp_list(linker *linker, uint32_t vertex, uint32_t stamp, overlap *counts)
{
    sm_list *list = &linker->list;
    *counts = (overlap){0};
    SM_TRY(sm_list_open(list, vertex));
    while (list->count) {
        for (size_t index = 0; index < list->count; index++) {
            counts->stamped += linker->stamps[list->places[index]] == stamp;
            linker->stamps[list->places[index]] = stamp;
        }
        counts->entries += list->count;
        SM_TRY(sm_list_next(list));
    }
    return SM_OK;
}

static sm_status compare_lists(linker *linker, uint32_t a, uint32_t b, bool *differ)
{
    overlap first;
    overlap second;
    SM_TRY(stamp_list(linker, a, b, &first));
    SM_TRY(stamp_list(linker, b, b, &second));
    *differ |= second.entries != first.entries || second.stamped != first.entries;
    return SM_OK;
}

/* The sort is stable, so the first star with a hash is the lowest. */
static sm_status match_stars(linker *linker, bool *collided)
{
    hashed_star lowest = {.vertex = SM_NO_VERTEX};
    for (;;) {
        const void *record = NULL;
        SM_TRY(sm_sorter_next(linker->sorter, &record));
        const hashed_star *next = record;
        if (!next)
            return SM_OK;
        if (lowest.vertex != SM_NO_VERTEX && next->hash == lowest.hash)
            SM_TRY(
                compare_lists(linker, (uint32_t)lowest.vertex, (uint32_t)next->vertex, collided));
        else
            lowest = *next;
        linker->clusters[next->vertex] = (uint32_t)lowest.vertex;
    }
}

static sm_status find_equal_clusters(sm_job *job, linker *linker)
{
    memset(linker->clusters, 0xff, linker->star->vertices * sizeof *linker->clusters);
    SM_TRY(sm_load_lists(&linker->list));
    for (uint64_t attempt = 0;; attempt++) {
        bool collided = false;
        memset(linker->stamps, 0xff,
               sm_owned(job, linker->star->vertices) * sizeof *linker->stamps);
        SM_TRY(sort_by_hash(job, linker, attempt));
        SM_TRY(match_stars(linker, &collided));
        if (!sm_agree(job, collided, SM_MAX))
            return SM_OK;
    }
}

static inline void link_star(linker *linker, uint32_t from, uint32_t to, double similarity)
{
    uint32_t cluster = linker->clusters[from];
    if (cluster == SM_NO_VERTEX)
        return;
    sm_link link = {
        .cluster = cluster & ~LOWEST_STAR,
        .from_lowest = cluster >= LOWEST_STAR,
        .vertex = to,
        .to_star = (cluster | LOWEST_STAR) == (linker->clusters[to] | LOWEST_STAR),
        .similarity = similarity,
    };
    if (link.from_lowest || !link.to_star)
        sm_write(&linker->writer, &link, sizeof link);
}

static sm_status number_clusters(sm_job *job, linker *linker)
{
    uint32_t count = 0;
    start_reading_stars(linker);
    for (uint64_t index = 0; index < linker->star->stars; index++) {
        const void *record = NULL;
        SM_TRY(sm_reader_next(&linker->reader, &record));
        uint32_t vertex = *(const uint32_t *)record;
        uint32_t lowest = linker->clusters[vertex];
        linker->clusters[vertex] =
            lowest == vertex ? count++ | LOWEST_STAR : linker->clusters[lowest] & ~LOWEST_STAR;
        if (job->rank == 0)
            link_star(linker, vertex, vertex, 1);
    }
    linker->star->result.clusters = count;
    return SM_OK;
}

static sm_status link_edges(sm_job *job, linker *linker)
{
    sm_star_job *star = linker->star;
    sm_reader_start(&linker->reader, sm_star_array(star, SM_PAIRS), sizeof(sm_edge), 0,
                    star->edges.count);
    size_t count = 0;
    do {
        const void *records = NULL;
        SM_TRY(sm_reader_take(&linker->reader, SIZE_MAX, &records, &count));
        for (size_t index = 0; index < count; index++) {
            const sm_edge *edge = (const sm_edge *)records + index;
            if (edge->similarity < star->cutoff)
                continue;
            link_star(linker, edge->a, edge->b, edge->similarity);
            link_star(linker, edge->b, edge->a, edge->similarity);
        }
        SM_TRY(sm_progress(job, 0, count));
    } while (count);
    return sm_writer_flush(&linker->writer);
}

static sm_status run(sm_job *job, void *state)
{
    linker *linker = state;
    sm_star_job *star = linker->star;
    sm_array links = sm_star_array(star, SM_LINKS);
    SM_TRY(find_equal_clusters(job, linker));
    sm_writer_start(&linker->writer, links);
    SM_TRY(number_clusters(job, linker));
    SM_TRY(link_edges(job, linker));
    star->links = sm_writer_length(&linker->writer) / sizeof(sm_link);
    return sm_collect_records(job, links, sizeof(sm_link), &star->links, &linker->reader,
                              &linker->writer);
}

sm_status sm_link_clusters(sm_star_job *star)
{
    linker linker = {.star = star};
    sm_phase phase = {.name = "clusters", .lay_out = lay_out, .run = run, .state = &linker};
    return sm_star_step(star, phase, star->edges.count);
}
