#include "engine/kmeans/online.h"

void sm_take_online_task(sm_plan *plan, sm_online_task *task, const sm_source *source, uint32_t k)
{
    *task = (sm_online_task){0};
    sm_take_centers(plan, &task->centers, source, k);
    task->counts = sm_take(plan, "centers of tasks", k, sizeof *task->counts);
    task->values = sm_take(plan, "centers of tasks", k, sm_columns(source) * sizeof(double));
    if (sm_sparse(source))
        return;
    task->drifts = sm_take(plan, "centers of tasks", k, sizeof *task->drifts);
    task->rivals = sm_take(plan, "centers of tasks", k, sizeof *task->rivals);
}

void sm_online_start(sm_online_task *task, const sm_centers *centers, const double *priors,
                     double share)
{
    sm_centers_copy(&task->centers, centers, task->values);
    for (uint32_t center = 0; center < centers->count; center++)
        task->counts[center] = priors[center] * share;
    if (task->drifts)
        memset(task->drifts, 0, centers->count * sizeof *task->drifts);
}

typedef struct step {
    double keep; /* of the center */
    double take; /* of the row */
} step;

/* Under cosine the count is the length of count * center + weight * row, and both have length 1. */
static step count_row(sm_online_task *task, uint32_t center, double weight, double square)
{
    double before = task->counts[center];
    double after = before + weight;
    if (task->centers.source->cosine)
        after = sqrt(after * after - before * weight * square);
    if (!(after > before * 0x1p-20)) /* the row cancels the center, which leaves no direction */
        return (step){1, 0};
    task->counts[center] = after;
    return (step){before / after, weight / after};
}

static void label_sparse(sm_online_task *task, sm_search *search, const sm_points *points,
                         size_t point, int32_t *labels)
{
    const sm_centers *centers = &task->centers;
    labels[point] = sm_sparse_nearest(&search->sparse, centers, points, point, INFINITY).center;
    if (sm_weight(points, point) == 0)
        return;
    uint32_t center = (uint32_t)labels[point];
    double square = centers->source->cosine ? sm_exact_square(centers, points, point, center) : 0;
    step pull = count_row(task, center, sm_weight(points, point), square);
    sm_sparse_pull(centers, center, sm_point(points, point), pull.keep, pull.take);
}

/* Among the centers that the row's lower bound no longer rules out. Those that were not pulled are
 * still behind the search's nearest, unless that has moved. */
static uint32_t contest_again(const sm_online_task *task, const sm_points *points, size_t point,
                              uint32_t nearest, double least, float lower)
{
    const sm_centers *centers = &task->centers;
    float upper = sm_at_most(centers, least);
    if (sm_nearer(lower, task->largest_drift) > upper)
        return nearest;
    bool only_pulled = task->drifts[nearest] == 0 || sm_nearer(lower, 0) > upper;
    uint32_t count = 0;
    for (uint32_t index = 0; index < (only_pulled ? task->pulled_count : centers->count); index++) {
        uint32_t center = task->rivals[count] = only_pulled ? task->pulled[index] : index;
        count += !(sm_nearer(lower, task->drifts[center]) > upper);
    }
    for (uint32_t index = 0; index < count; index++) {
        uint32_t center = task->rivals[index];
        double square = sm_exact_square(centers, points, point, center);
        if (sm_is_nearer(square, (int32_t)center, least, (int32_t)nearest)) {
            least = square;
            nearest = center;
        }
    }
    return nearest;
}

/* The search saw the centers as they were before the tile's earlier rows pulled some of them. */
static uint32_t nearest_now(const sm_online_task *task, const sm_search *search,
                            const sm_points *points, uint32_t row)
{
    uint32_t nearest = (uint32_t)search->labels[row];
    float lower = search->bounds.lower[row];
    if (sm_nearer(lower, task->largest_drift) >
        sm_farther(search->bounds.upper[row], task->drifts[nearest]))
        return nearest;
    size_t point = search->points[row];
    return contest_again(task, points, point, nearest,
                         sm_exact_square(&task->centers, points, point, nearest), lower);
}

static void pull_dense(sm_online_task *task, uint32_t center, const sm_points *points, size_t point)
{
    sm_centers *centers = &task->centers;
    double square = centers->source->cosine ? sm_exact_square(centers, points, point, center) : 0;
    step pull = count_row(task, center, sm_weight(points, point), square);
    double moved = centers->kernel->pull(sm_center(centers, center), sm_point(points, point).values,
                                         points->wide, pull.keep, pull.take, centers->columns);
    task->pulled[task->pulled_count] = center;
    task->pulled_count += task->drifts[center] == 0;
    task->drifts[center] = sm_farther(task->drifts[center], sm_at_most(centers, moved));
    float drift = task->drifts[center];
    task->largest_drift = drift > task->largest_drift ? drift : task->largest_drift;
}

static void label_tile(sm_online_task *task, sm_search *search, const sm_points *points,
                       size_t first, int32_t *labels)
{
    sm_search_afresh(search, points, first);
    sm_search_run(search, &task->centers, points);
    for (uint32_t row = 0; row < search->count; row++) {
        uint32_t center = nearest_now(task, search, points, row);
        labels[first + row] = (int32_t)center;
        if (sm_weight(points, first + row) > 0)
            pull_dense(task, center, points, first + row);
    }
    for (; task->pulled_count; task->pulled_count--) {
        uint32_t center = task->pulled[task->pulled_count - 1];
        sm_centers_follow_one(&task->centers, center, task->drifts[center]);
        task->drifts[center] = 0;
    }
    task->largest_drift = 0;
}

void sm_label_online(sm_online_task *task, sm_search *search, const sm_points *points,
                     int32_t *labels)
{
    bool sparse = points->batch.starts != NULL;
    for (size_t first = 0; first < points->batch.count; first += sparse ? 1 : SM_TILE_ROWS)
        (sparse ? label_sparse : label_tile)(task, search, points, first, labels);
    sm_unlabel_absent(points, labels);
}
