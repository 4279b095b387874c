/* Extended star from rows to result files. The edges are found once, at the lowest threshold. */
#include "engine/output/output.h"
#include "engine/star/clusters.h"
#include "engine/star/cover.h"
#include "engine/star/lists.h"
#include "engine/star/neighbors.h"
#include "engine/star/saving.h"
#include "engine/star/threshold.h"

#include <math.h>

static sm_status write_tables(sm_star_job *star, sm_array labels)
{
    sm_job *job = star->job;
    const sm_outcome outcome = {
        .star = true,
        .labels_csv = star->options->labels_csv,
        .labels = labels,
        .values = sm_star_array(star, SM_SIMILARITIES),
        .cluster_count = star->mode == SM_WORK ? star->result.clusters : star->rows,
        .clusters = sm_star_array(star, SM_CLUSTERS),
        .memberships = sm_star_array(star, SM_MEMBERSHIPS),
        .membership_count = star->mode == SM_WORK ? star->result.memberships : star->rows,
    };
    if (star->mode == SM_MEASURE) {
        star->floor = sm_max(star->floor, sm_tables_floor(job, star->data, &outcome));
        return SM_OK;
    }
    if (star->mode == SM_DESCRIBE)
        return sm_write_tables(job, star->data, &outcome);
    sm_pass_begin(job, "tables", star->number, 0);
    if (job->rank == 0) {
        SM_TRY(sm_write_tables(job, star->data, &outcome));
        SM_TRY(sm_close_file(job, labels.file));
    }
    sm_broadcast(job, &star->result, sizeof star->result, 0);
    sm_pass_end(job);
    return SM_OK;
}

static sm_status cluster(sm_star_job *star, double threshold)
{
    star->cutoff = sm_cutoff(star, threshold);
    star->result = (sm_star_result){.threshold = threshold};
    sm_array labels = {0};
    SM_TRY(sm_build_lists(star));
    SM_TRY(sm_offer_graph(star, true));
    SM_TRY(sm_cover(star));
    SM_TRY(sm_offer_graph(star, true));
    SM_TRY(sm_link_clusters(star));
    SM_TRY(sm_place_rows(star, &labels));
    SM_TRY(sm_offer_graph(star, star->number + 1 < star->options->threshold_count));
    return write_tables(star, labels);
}

static sm_status steps(sm_star_job *star, void *context)
{
    sm_star_result *results = context;
    const sm_star_options *options = star->options;
    const bool working = star->mode == SM_WORK;
    sm_histogram histogram;
    SM_TRY(sm_survey(star, &histogram));
    double lowest = options->threshold_count ? options->thresholds[0] : 1;
    if (working && !options->threshold_count)
        SM_TRY(sm_choose_threshold(star, &histogram, &lowest));
    for (size_t index = 0; index < options->threshold_count; index++)
        lowest = fmin(lowest, options->thresholds[index]);
    SM_TRY(sm_find_neighbors(star, &histogram, lowest, 0));
    if (!working)
        return cluster(star, lowest);

    for (star->number = 0; star->number < sm_max(options->threshold_count, 1); star->number++) {
        if (options->volumes)
            star->job->settings.results = options->volumes[star->number];
        SM_TRY(
            cluster(star, options->threshold_count ? options->thresholds[star->number] : lowest));
        star->result.spread = sm_describe_spread(star, &histogram);
        sm_advise(star, &histogram, &star->result);
        results[star->number] = star->result;
    }
    return SM_OK;
}

sm_status sm_star(sm_job *job, const sm_data *data, const sm_star_options *options,
                  sm_star_result *results)
{
    if (options->threshold_count > 1 && !options->volumes && job->rank == 0 &&
        !job->settings.dry_run)
        return sm_fail(job->error, SM_WRONG_CALL, "each of several thresholds needs a volume");
    sm_volume *own_volume = job->settings.results;
    sm_star_job star = {.job = job, .data = data, .options = options};
    sm_status status = sm_star_walk(&star, steps, results);
    job->settings.results = own_volume;
    return status;
}
