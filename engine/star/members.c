/* Rank 0 turns the links between vertices into results for rows. */
#include "engine/star/clusters.h"

#include "engine/output/arrays.h"
#include "engine/output/output.h"
#include "engine/star/copies.h"

#include <math.h>

/* The key is the cluster, the row, and whether it is a star. */
typedef struct member {
    uint64_t key;
    double similarity;
} member;

typedef struct lister {
    sm_star_job *star;
    sm_reader reader;
    sm_writer clusters;
    sm_writer memberships;

    sm_chains chains;
    sm_sorter *sorter;

    int32_t *labels;      /* for each vertex */
    double *similarities; /* to its most similar star; NaN for a star, which nothing can beat */
    sm_writer row_labels;
    sm_writer row_similarities;
    sm_array *labels_array;
} lister;

static void take_streams(sm_plan *plan, lister *lister)
{
    sm_take_reader(plan, 0, &lister->reader, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &lister->clusters, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &lister->memberships, sm_stream_bytes(plan));
}

/* Results continue after those that are counted already. */
static void start_streams(lister *lister, uint64_t clusters)
{
    const sm_star_job *star = lister->star;
    sm_reader_start(&lister->reader, sm_star_array(star, SM_LINKS), sizeof(sm_link), 0,
                    star->links);
    sm_writer_start(&lister->clusters,
                    (sm_array){star->files[SM_CLUSTERS], clusters * sizeof(sm_cluster)});
    sm_writer_start(
        &lister->memberships,
        (sm_array){star->files[SM_MEMBERSHIPS], star->result.memberships * sizeof(sm_membership)});
}

static void write_membership(lister *lister, sm_membership membership)
{
    sm_write(&lister->memberships, &membership, sizeof membership);
    lister->star->result.memberships++;
}

static void write_cluster(lister *lister, sm_cluster cluster)
{
    sm_write(&lister->clusters, &cluster, sizeof cluster);
    lister->star->result.largest = sm_max(lister->star->result.largest, cluster.size);
}

static sm_status flush_streams(lister *lister)
{
    SM_TRY(sm_writer_flush(&lister->clusters));
    return sm_writer_flush(&lister->memberships);
}

static void lay_out_members(sm_plan *plan, void *state)
{
    lister *lister = state;
    const sm_star_job *star = lister->star;
    take_streams(plan, lister);
    sm_take_chains(plan, &lister->chains, star);
    /* Copies may be members of several clusters each, and then the sorter spills. */
    lister->sorter = sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(member), 1},
                                    star->links + 4 * (star->rows - star->vertices), plan->room);
}

static sm_status add_members(lister *lister, const sm_link *link)
{
    const sm_chains *chains = &lister->chains;
    for (uint32_t row = chains->first[link->vertex]; row != SM_NO_VERTEX; row = chains->next[row]) {
        member member = {(uint64_t)link->cluster << 32 | row << 1 | link->to_star,
                         link->similarity};
        SM_TRY(sm_sorter_add(lister->sorter, &member, 1));
    }
    return SM_OK;
}

static sm_status sort_members(sm_job *job, lister *lister)
{
    sm_star_start_sort(lister->star, lister->sorter);
    size_t count = 0;
    do {
        const void *records = NULL;
        SM_TRY(sm_reader_take(&lister->reader, SIZE_MAX, &records, &count));
        const sm_link *links = records;
        for (size_t index = 0; index < count; index++)
            if (links[index].from_lowest)
                SM_TRY(add_members(lister, &links[index]));
        SM_TRY(sm_progress(job, 0, count));
    } while (count);
    return SM_OK;
}

/* The representative has the most votes, is a star on a tie, and then is the lowest row. */
static sm_status write_members(lister *lister, const uint32_t *votes)
{
    const void *record = NULL;
    SM_TRY(sm_sorter_next(lister->sorter, &record));
    for (uint32_t number = 0; record; number++) {
        sm_cluster cluster = {0};
        uint64_t best = 0;
        for (const member *next = record; next && next->key >> 32 == number; next = record) {
            sm_membership membership = {number, next->key & 1, (uint32_t)next->key >> 1,
                                        next->similarity};
            write_membership(lister, membership);
            cluster.size++;
            uint64_t merit = 2 * (uint64_t)votes[membership.row] + membership.is_star;
            if (merit > best) {
                best = merit;
                cluster.representative = membership.row;
            }
            SM_TRY(sm_sorter_next(lister->sorter, &record));
        }
        write_cluster(lister, cluster);
    }
    return flush_streams(lister);
}

static sm_status list_members(sm_job *job, void *state)
{
    lister *lister = state;
    const sm_star_job *star = lister->star;
    if (job->rank != 0)
        return SM_OK;
    SM_TRY(sm_load_chains(star, &lister->reader, &lister->chains));
    start_streams(lister, 0);
    SM_TRY(sort_members(job, lister));
    uint32_t *votes = lister->chains.next; /* the chains have served */
    SM_TRY(sm_window_copy(&lister->reader.window, sm_star_array(star, SM_VOTES), 0, votes,
                          star->rows * sizeof *votes));
    return write_members(lister, votes);
}

static void lay_out_labels(sm_plan *plan, void *state)
{
    lister *lister = state;
    uint64_t vertices = lister->star->vertices;
    take_streams(plan, lister);
    lister->labels = sm_take(plan, "labels", vertices, sizeof *lister->labels);
    lister->similarities = sm_take(plan, "labels", vertices, sizeof *lister->similarities);
    sm_take_writer(plan, 0, &lister->row_labels, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &lister->row_similarities, sm_stream_bytes(plan));
}

static sm_status choose_labels(sm_job *job, lister *lister)
{
    memset(lister->labels, 0xff, lister->star->vertices * sizeof *lister->labels);
    size_t count = 0;
    do {
        const void *records = NULL;
        SM_TRY(sm_reader_take(&lister->reader, SIZE_MAX, &records, &count));
        for (size_t index = 0; index < count; index++) {
            const sm_link *link = (const sm_link *)records + index;
            int32_t *label = &lister->labels[link->vertex];
            double *best = &lister->similarities[link->vertex];
            if (link->to_star || *label < 0 || link->similarity > *best ||
                (link->similarity == *best && link->cluster < *label)) {
                *label = link->cluster;
                *best = link->to_star ? NAN : link->similarity;
            }
        }
        SM_TRY(sm_progress(job, 0, count));
    } while (count);
    return SM_OK;
}

/* A row that no star reaches is isolated, and becomes a cluster of one. */
static void label_row(lister *lister, uint32_t row, uint32_t vertex)
{
    sm_star_result *result = &lister->star->result;
    int32_t label = lister->labels[vertex];
    double similarity = 1;
    if (label < 0) {
        label = (int32_t)result->clusters++;
        result->isolated++;
        write_membership(lister, (sm_membership){(uint32_t)label, true, row, similarity});
        write_cluster(lister, (sm_cluster){1, row});
    } else if (!isnan(lister->similarities[vertex])) {
        similarity = lister->similarities[vertex];
    }
    sm_write(&lister->row_labels, &label, sizeof label);
    sm_write(&lister->row_similarities, &similarity, sizeof similarity);
}

static sm_status label_rows(sm_job *job, void *state)
{
    lister *lister = state;
    const sm_star_job *star = lister->star;
    if (job->rank != 0)
        return SM_OK;
    start_streams(lister, star->result.clusters);
    SM_TRY(choose_labels(job, lister));
    SM_TRY(
        sm_create_result_array(job, "labels.npy", SM_INT32, star->rows, 0, lister->labels_array));
    sm_writer_start(&lister->row_labels, *lister->labels_array);
    sm_writer_start(&lister->row_similarities, sm_star_array(star, SM_SIMILARITIES));
    sm_start_reading_vertices(star, &lister->reader);
    for (uint32_t row = 0; row < star->rows; row++) {
        const void *vertex = NULL;
        SM_TRY(sm_reader_next(&lister->reader, &vertex));
        label_row(lister, row, *(const uint32_t *)vertex);
    }
    SM_TRY(sm_writer_flush(&lister->row_labels));
    SM_TRY(sm_writer_flush(&lister->row_similarities));
    return flush_streams(lister);
}

sm_status sm_place_rows(sm_star_job *star, sm_array *labels)
{
    lister lister = {.star = star, .labels_array = labels};
    sm_phase members = {
        .name = "members", .lay_out = lay_out_members, .run = list_members, .state = &lister};
    SM_TRY(sm_star_step(star, members, star->links));
    sm_phase labelling = {
        .name = "labels", .lay_out = lay_out_labels, .run = label_rows, .state = &lister};
    return sm_star_step(star, labelling, star->links);
}
