#include "engine/kmeans/tally.h"

#include "engine/kmeans/owners.h"
#include "engine/kmeans/total.h"
#include "engine/output/arrays.h"

#include <inttypes.h>

enum {
    LABELS,
    DISTANCES,
    MESSAGE_BYTES = 128 * 1024
};

static const size_t element_bytes[] = {[LABELS] = sizeof(int32_t), [DISTANCES] = sizeof(double)};

typedef struct sm_tallier {
    _Alignas(SM_CACHE_LINE) sm_total inertia;
    int64_t unlabelled;
    double *distances; /* of a batch */
    int64_t *sizes;    /* these three by cluster */
    double *least_squares;
    int64_t *nearest_rows;
} sm_tallier;

void sm_take_tally(sm_plan *plan, sm_tally *tally, sm_model *model, const sm_centers *centers,
                   size_t batch_rows)
{
    uint32_t k = model->options.k;
    *tally = (sm_tally){.model = model, .centers = centers};
    tally->talliers = sm_take(plan, "threads", plan->threads, sizeof *tally->talliers);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        *SM_SLOT(tally->talliers, thread) = (sm_tallier){
            .distances = sm_take(plan, "write buffers", batch_rows, sizeof(double)),
            .sizes = sm_take(plan, "cluster sizes", k, sizeof(int64_t)),
            .least_squares = sm_take(plan, "cluster sizes", k, sizeof(double)),
            .nearest_rows = sm_take(plan, "cluster sizes", k, sizeof(int64_t)),
        };
    if (plan->job->ranks > 1) {
        sm_take_window(plan, 0, &tally->window, MESSAGE_BYTES);
        tally->message = sm_take(plan, "messages", MESSAGE_BYTES, 1);
    }
}

sm_status sm_tally_begin(sm_tally *tally, bool writes)
{
    const sm_source *source = tally->centers->source;
    sm_job *job = source->job;
    tally->writes = writes;
    for (sm_tallier *own = tally->talliers; own < tally->talliers + sm_threads(job); own++)
        for (uint32_t cluster = 0; cluster < tally->centers->count; cluster++) {
            own->sizes[cluster] = 0;
            own->least_squares[cluster] = INFINITY;
            own->nearest_rows[cluster] = INT64_MAX;
        }
    if (!writes)
        return SM_OK;
    if (job->rank != 0) {
        SM_TRY(sm_scratch_file(job, &tally->arrays[LABELS].file));
        return sm_scratch_file(job, &tally->arrays[DISTANCES].file);
    }
    uint64_t rows = source->data->rows.count;
    SM_TRY(sm_create_result_array(job, "labels.npy", SM_INT32, rows, 0, &tally->arrays[LABELS]));
    return sm_create_result_array(job, "distances.npy", SM_FLOAT64, rows, 0,
                                  &tally->arrays[DISTANCES]);
}

static void propose(const sm_tallier *own, size_t cluster, double square, int64_t row)
{
    double least = own->least_squares[cluster];
    if (square < least || (square == least && row < own->nearest_rows[cluster])) {
        own->least_squares[cluster] = square;
        own->nearest_rows[cluster] = row;
    }
}

/* Sound values can still overflow once they are standardized. */
static sm_status check_points(const sm_source *source, const sm_points *points,
                              const int32_t *labels, const double *distances)
{
    SM_TRY(sm_check_batch(source->job, source->data, &points->stored));
    for (size_t point = 0; point < points->batch.count; point++)
        if (!sm_absent(points, point) && (labels[point] < 0 || !isfinite(distances[point])))
            return sm_fail(source->job->error, SM_BAD_INPUT,
                           "%s: row %" PRIu64 " is too many standard deviations from the model's "
                           "rows to be measured; check its units",
                           sm_data_name(source->data), points->batch.first + point);
    return SM_OK;
}

sm_status sm_tally_points(const sm_tally *tally, unsigned thread, const sm_points *points,
                          const int32_t *labels)
{
    const sm_source *source = tally->centers->source;
    sm_tallier *own = &tally->talliers[thread];
    const sm_batch *batch = &points->batch;
    bool suspect = false; /* the rows of assign have had no survey */
    for (size_t point = 0; point < batch->count; point++) {
        own->distances[point] = 0;
        if (labels[point] < 0) {
            own->unlabelled++;
            suspect |= !sm_absent(points, point);
            continue;
        }
        uint32_t cluster = (uint32_t)labels[point];
        double square = sm_exact_square(tally->centers, points, point, cluster);
        suspect |= !(square < 0.25 * SM_LARGEST_VALUE * SM_LARGEST_VALUE);
        own->distances[point] = source->cosine ? square / 2 : sqrt(square);
        sm_total_add(&own->inertia,
                     sm_weight(points, point) * (source->cosine ? square / 2 : square));
        own->sizes[cluster]++;
        propose(own, cluster, square, (int64_t)(batch->first + point));
    }
    if (suspect)
        SM_TRY(check_points(source, points, labels, own->distances));
    const void *values[] = {[LABELS] = labels, [DISTANCES] = own->distances};
    for (int array = 0; tally->writes && array < 2; array++)
        SM_TRY(sm_channel_write(sm_thread_channel(source->job, thread), tally->arrays[array],
                                batch->first * element_bytes[array], values[array],
                                batch->count * element_bytes[array]));
    return SM_OK;
}

static sm_status collect_segment(sm_job *job, sm_tally *tally, int array, const sm_segment *segment)
{
    uint64_t end = segment->rows.end * element_bytes[array];
    for (uint64_t at = segment->rows.first * element_bytes[array]; at < end; at += MESSAGE_BYTES) {
        size_t bytes = sm_min(end - at, MESSAGE_BYTES);
        if (job->rank == 0) {
            sm_exchange(job, NULL, 0, SM_NO_RANK, tally->message, bytes, segment->rank);
            SM_TRY(sm_channel_write(tally->window.channel, tally->arrays[array], at, tally->message,
                                    bytes));
        } else {
            const void *data = NULL;
            SM_TRY(sm_window_fetch(&tally->window, tally->arrays[array], at, bytes, &data));
            sm_exchange(job, data, bytes, 0, NULL, 0, SM_NO_RANK);
        }
    }
    return SM_OK;
}

static sm_status collect_arrays(sm_job *job, sm_tally *tally)
{
    for (sm_segment segment = {0}; sm_next_segment(&tally->centers->source->partition, &segment);)
        for (int array = 0; array < 2; array++)
            if (segment.rank != 0 && (job->rank == 0 || job->rank == segment.rank))
                SM_TRY(collect_segment(job, tally, array, &segment));
    tally->model->outcome.labels = tally->arrays[LABELS];
    tally->model->outcome.values = tally->arrays[DISTANCES];
    return SM_OK;
}

/* Only the ranks that hold a cluster's least square may name its representative. */
static void agree_on_clusters(sm_job *job, const sm_tallier *all, sm_cluster *clusters, uint32_t k)
{
    double least[256];
    for (size_t first = 0; first < k; first += 256) {
        size_t count = sm_min(k - first, 256);
        memcpy(least, all->least_squares + first, count * sizeof *least);
        sm_reduce_magnitudes(job, least, count, SM_MIN);
        for (size_t index = 0; index < count; index++)
            if (all->least_squares[first + index] != least[index])
                all->nearest_rows[first + index] = INT64_MAX;
    }
    sm_reduce(job, all->nearest_rows, k, SM_MIN);
    sm_reduce(job, all->sizes, k, SM_SUM);
    for (uint32_t cluster = 0; cluster < k; cluster++)
        clusters[cluster] = (sm_cluster){
            .size = (uint64_t)all->sizes[cluster],
            .representative =
                all->sizes[cluster] ? (uint64_t)all->nearest_rows[cluster] : SM_NO_ROW,
        };
}

sm_status sm_tally_end(sm_tally *tally)
{
    sm_model *model = tally->model;
    sm_job *job = model->source.job;
    sm_tallier *all = tally->talliers;
    for (const sm_tallier *own = all + 1; own < all + sm_threads(job); own++) {
        sm_total_merge(&all->inertia, &own->inertia);
        all->unlabelled += own->unlabelled;
        for (uint32_t cluster = 0; cluster < model->options.k; cluster++) {
            all->sizes[cluster] += own->sizes[cluster];
            propose(all, cluster, own->least_squares[cluster], own->nearest_rows[cluster]);
        }
    }
    sm_reduce(job, &all->unlabelled, 1, SM_SUM);
    model->result.unlabelled = (uint64_t)all->unlabelled;
    model->result.inertia = sm_total_value(job, &all->inertia);
    if (!tally->writes)
        return SM_OK;
    agree_on_clusters(job, all, model->clusters, model->options.k);
    return collect_arrays(job, tally);
}
