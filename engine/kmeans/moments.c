#include "engine/kmeans/moments.h"

#include <math.h>

#define DOMINANT_VARIANCE 0.9
/* Deviations are scaled to at most 1, and their squares summed to this precision. */
#define FINEST_SQUARE 0x1p-170

enum {
    SHOWN_NAME_BYTES = 200
};

static size_t term_length(const sm_source *source)
{
    return sm_sparse(source) ? source->data->rows.longest_row : sm_columns(source);
}

/* add_zeros adds the weight of all rows at once. Without weights, the terms' range must hold it. */
static double largest_term(const sm_source *source)
{
    return sm_sparse(source) && !source->weights ? (double)source->data->rows.count : 1;
}

static void lay_out(sm_plan *plan, void *state)
{
    sm_moments *moments = state;
    const sm_source *source = &moments->model->source;
    moments->magnitudes = moments->model->magnitudes;
    if (moments->squaring) {
        size_t length = sm_padded_columns(source);
        moments->magnitudes.largest = sm_take(plan, "column ranges", length, sizeof(double));
        moments->magnitudes.finest = sm_take(plan, "column ranges", length, sizeof(double));
        if (sm_sparse(source))
            moments->magnitudes.largest_weight *= 2 * (double)source->data->rows.count;
        moments->magnitudes.limbs = sm_count_uniform_limbs(source, &moments->magnitudes,
                                                           largest_term(source), FINEST_SQUARE);
        moments->terms = sm_take(plan, "converted rows", term_length(source),
                                 plan->threads * sizeof *moments->terms);
        sm_take_window(plan, 0, &moments->window, SHOWN_NAME_BYTES);
    }
    sm_take_sweep(plan, &moments->sweep, source, 0);
    sm_take_sums(plan, &moments->sums, source, &moments->magnitudes, 1);
}

static double scaled_square(const sm_model *model, uint32_t column, double value)
{
    double deviation = (value - model->means[column]) * model->factors[column];
    return deviation * deviation;
}

/* A sparse row's entry stands in place of a zero, which add_zeros counts for every row. */
static void add_squares(const sm_moments *moments, unsigned thread, const sm_points *points,
                        size_t point)
{
    const sm_model *model = moments->model;
    double *terms = moments->terms + thread * term_length(&model->source);
    double weight = sm_weight(points, point);
    sm_row row = sm_point(points, point);
    model->source.job->kernel->to_doubles(row.values, points->wide ? SM_FLOAT64 : SM_FLOAT32,
                                          row.length, terms);
    row.values = terms;
    for (uint32_t entry = 0; entry < row.length; entry++)
        terms[entry] = scaled_square(model, row.indices ? row.indices[entry] : entry, terms[entry]);
    sm_sums_add(&moments->sums, thread, 0, row, true, weight);
    if (!row.indices)
        return;
    for (uint32_t entry = 0; entry < row.length; entry++)
        terms[entry] = -scaled_square(model, row.indices[entry], 0);
    sm_sums_add(&moments->sums, thread, 0, row, true, weight);
}

/* Each row was added twice, so the sums hold twice the weight of all. A double may round that, and
 * the zeros would then not cancel, so it is taken out in as many parts as it needs. */
static void add_zeros(const sm_moments *moments)
{
    const sm_model *model = moments->model;
    sm_row halves = {model->deviations, NULL, sm_columns(&model->source)};
    for (uint32_t column = 0; column < halves.length; column++)
        model->deviations[column] = -scaled_square(model, column, 0) / 2;
    do
        sm_sums_add(&moments->sums, 0, 0, halves, true, -sm_sums_weight(&moments->sums, 0));
    while (model->source.weights && sm_sums_weight(&moments->sums, 0) != 0);
}

static sm_status visit(void *state, unsigned thread, const sm_points *points)
{
    const sm_moments *moments = state;
    for (size_t point = 0; point < points->batch.count; point++) {
        if (!moments->squaring)
            sm_sums_move(&moments->sums, thread, points, &(sm_move){(uint32_t)point, -1, 0}, 1);
        else if (sm_weight(points, point) > 0)
            add_squares(moments, thread, points, point);
    }
    return SM_OK;
}

static sm_status read_name(sm_moments *moments, uint32_t column, char name[SHOWN_NAME_BYTES])
{
    const sm_strings *names = &moments->model->source.data->names;
    uint64_t bounds[2];
    if (!names->starts.file)
        return SM_OK;
    SM_TRY(sm_window_copy(&moments->window, names->starts, column * sizeof *bounds, bounds,
                          sizeof bounds));
    if (bounds[1] - bounds[0] >= SHOWN_NAME_BYTES)
        return SM_OK;
    return sm_window_copy(&moments->window, names->bytes, bounds[0], name, bounds[1] - bounds[0]);
}

static sm_status note_dominant_column(sm_job *job, sm_moments *moments)
{
    const double *deviations = moments->model->deviations;
    uint32_t columns = sm_columns(&moments->model->source);
    uint32_t widest = 0;
    for (uint32_t column = 0; column < columns; column++)
        widest = deviations[column] > deviations[widest] ? column : widest;
    double share = deviations[widest] * deviations[widest] /
                   job->kernel->dot(deviations, deviations, true, columns);
    if (!(share > DOMINANT_VARIANCE))
        return SM_OK;
    char name[SHOWN_NAME_BYTES] = "";
    SM_TRY(read_name(moments, widest, name));
    sm_note(
        job,
        "column %u%s%s%s holds %.0f%% of the variance, so it decides the clusters almost alone; "
        "--standardize gives all columns the same say",
        widest, *name ? " (" : "", name, *name ? ")" : "", floor(100 * share));
    return SM_OK;
}

static void prepare_squares(const sm_moments *moments)
{
    const sm_model *model = moments->model;
    uint32_t columns = sm_columns(&model->source);
    for (size_t column = 0; column < sm_padded_columns(&model->source); column++) {
        moments->magnitudes.largest[column] = largest_term(&model->source);
        moments->magnitudes.finest[column] = FINEST_SQUARE;
    }
    for (uint32_t column = 0; column < columns; column++)
        model->factors[column] =
            ldexp(0.25, -ilogb(fmax(model->magnitudes.largest[column], 0x1p-1000)));
}

static void find_deviations(const sm_moments *moments)
{
    const sm_model *model = moments->model;
    if (sm_sparse(&model->source))
        add_zeros(moments);
    sm_sums_divide(&moments->sums, 0, model->total_weight, model->deviations);
    for (uint32_t column = 0; column < sm_columns(&model->source); column++) {
        double deviation = sqrt(fmax(model->deviations[column], 0)) / model->factors[column];
        /* The total weight is rounded, so even a constant column's mean can be off by an ulp. */
        double noise = model->source.weights ? fabs(model->means[column]) * 0x1p-51 : 0;
        model->deviations[column] = deviation > noise ? deviation : 0;
    }
}

static sm_status run(sm_job *job, void *state)
{
    sm_moments *moments = state;
    sm_model *model = moments->model;
    if (moments->squaring)
        prepare_squares(moments);
    SM_TRY(sm_sums_clear(&moments->sums));
    sm_begin_sweep_pass(&model->source, "moments", moments->squaring);
    SM_TRY(sm_run_sweep(&moments->sweep, visit, moments));
    SM_TRY(sm_sums_total(&moments->sums));
    sm_pass_end(job);
    if (!moments->squaring) {
        model->total_weight = sm_sums_weight(&moments->sums, 0);
        sm_sums_divide(&moments->sums, 0, model->total_weight, model->means);
        return SM_OK;
    }
    find_deviations(moments);
    return model->options.standardize ? SM_OK : note_dominant_column(job, moments);
}

sm_phase sm_moments_phase(sm_moments *moments, sm_model *model, bool squaring)
{
    *moments = (sm_moments){.model = model, .squaring = squaring};
    return (sm_phase){.name = squaring ? "deviations" : "means",
                      .lay_out = lay_out,
                      .run = run,
                      .state = moments,
                      .threads = sm_useful_threads(&model->source, 2)};
}
