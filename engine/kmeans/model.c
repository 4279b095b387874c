#include "engine/kmeans/model.h"

#include "engine/kmeans/owners.h"
#include "engine/layout.h"

#include <inttypes.h>

#define LEAST_MAGNITUDE 1e-154 /* whose square is about the least normal double */

sm_status sm_check_kmeans_data(sm_job *job, const sm_data *data, sm_metric metric)
{
    if (metric != SM_EUCLIDEAN && metric != SM_COSINE)
        return sm_fail(job->error, SM_WRONG_CALL, "k-means takes the metrics euclidean and cosine");
    if (data->rows.count == 0 || data->rows.columns == 0)
        return sm_fail(job->error, SM_BAD_INPUT, "%s: it has no %s", sm_data_name(data),
                       data->rows.count ? "columns" : "rows");
    return sm_check_layout(job, data);
}

void sm_model_init(sm_model *model, sm_job *job, const sm_data *data,
                   const sm_kmeans_options *options)
{
    *model = (sm_model){
        .source = {.job = job,
                   .data = data,
                   .weights = options->weights,
                   .cosine = options->metric == SM_COSINE,
                   .standardized = options->standardize},
        .options = *options,
        .capacity = options->k,
        .outcome = {.labels_csv = options->labels_csv, .cluster_count = options->k},
    };
    model->magnitudes.rows = data->rows.count;
    model->magnitudes.limbs = sm_count_limbs(&model->source, &model->magnitudes);
}

void sm_take_model(sm_plan *plan, sm_model *model, bool with_moments)
{
    size_t columns = sm_columns(&model->source);
    model->centers = sm_take(plan, "centers", model->capacity, columns * sizeof(double));
    model->clusters = sm_take(plan, "cluster sizes", model->options.k, sizeof *model->clusters);
    sm_take_partition(plan, &model->source.partition, &model->source.data->rows);
    model->means = sm_take(plan, "scaling", with_moments ? 3 * columns : 0, sizeof(double));
    if (model->means && with_moments) {
        model->deviations = model->means + columns;
        model->factors = model->deviations + columns;
    }
}

size_t sm_largest_floor(sm_model *model, const sm_phase *phases, size_t count)
{
    sm_job *job = model->source.job;
    size_t floor = sm_tables_floor(job, model->source.data, &model->outcome);
    for (size_t index = 0; index < count; index++)
        floor = sm_max(floor, sm_phase_floor(job, &phases[index]));
    return floor;
}

sm_status sm_run_model(sm_model *model, sm_phase *phase, const sm_phase *inner, size_t count)
{
    sm_job *job = model->source.job;
    phase->inner_floor = sm_largest_floor(model, inner, count);
    if (!job->settings.dry_run)
        return sm_phase_run(job, phase);
    SM_TRY(sm_require(job, sm_phase_floor(job, phase)));
    sm_phase_describe(job, phase, inner, count);
    return sm_write_tables(job, model->source.data, &model->outcome);
}

sm_status sm_finish_result(sm_job *job, sm_model *model)
{
    const sm_source *source = &model->source;
    uint64_t unlabelled = model->result.unlabelled;
    if (unlabelled)
        sm_note(job, "%" PRIu64 " %s the label -1, for %s", unlabelled,
                unlabelled == 1 ? "row has" : "rows have",
                !source->cosine                    ? "a missing cell"
                : source->data->rows.missing_cells ? "a missing cell or being all zeros"
                                                   : "being all zeros, which have no direction");
    if (job->rank == 0)
        SM_TRY(sm_write_tables(job, source->data, &model->outcome));
    SM_TRY(sm_close_file(job, model->outcome.labels.file));
    return sm_close_file(job, model->outcome.values.file);
}

sm_status sm_check_magnitudes(const sm_model *model)
{
    const sm_source *source = &model->source;
    double largest = 0;
    for (uint32_t column = 0; column < sm_columns(source); column++)
        largest = model->magnitudes.largest[column] > largest ? model->magnitudes.largest[column]
                                                              : largest;
    if (largest == 0 || largest >= LEAST_MAGNITUDE)
        return SM_OK;
    return sm_fail(source->job->error, SM_BAD_INPUT,
                   "%s: no value reaches %g in magnitude, so squared distances would underflow; "
                   "scale the values up, or give --standardize",
                   sm_data_name(source->data), LEAST_MAGNITUDE);
}

static bool may_underflow(const sm_model *model)
{
    for (uint32_t column = 0; column < sm_columns(&model->source); column++)
        if (model->magnitudes.finest[column] < LEAST_MAGNITUDE)
            return true;
    return false;
}

sm_status sm_fail_few_distinct(const sm_model *model, uint64_t distinct)
{
    const sm_source *source = &model->source;
    return sm_fail(
        source->job->error, SM_BAD_INPUT,
        "%s: %s only %" PRIu64 " distinct row%s%s, too few for k = %u%s; lower -k",
        sm_data_name(source->data), model->options.sample ? "the sample has" : "it has", distinct,
        distinct == 1 ? "" : "s", source->cosine ? " under cosine" : "", model->options.k,
        may_underflow(model)
            ? " (differences under 1e-160 vanish when squared, unless you give --standardize)"
            : "");
}
