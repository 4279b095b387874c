#include "engine/kmeans/units.h"

#include "engine/output/arrays.h"

#include <math.h>

/* A center this near to length 1 is left alone, so that assign repeats the training's bits. */
#define UNIT_SQUARE_TOLERANCE 1e-12

sm_status sm_read_vectors(sm_job *job, sm_scan *scan, const sm_data *data, double *vectors)
{
    sm_data complete = *data;
    complete.rows.missing_cells = false;
    const sm_rows *rows = &data->rows;
    sm_scan_start(scan, (sm_range){0, rows->count});
    for (sm_batch batch = {0}; batch.first + batch.count < rows->count;) {
        SM_TRY(sm_scan_next(scan, &batch));
        SM_TRY(sm_check_batch(job, &complete, &batch));
        for (size_t index = 0; index < batch.count; index++)
            sm_densify(job->kernel, sm_batch_row(rows, &batch, index), rows->dtype, rows->columns,
                       vectors + (batch.first + index) * rows->columns);
    }
    return SM_OK;
}

/* Shifting sparse rows would fill them, and would change no distance. */
void sm_standardize(sm_model *model)
{
    for (uint32_t column = 0; column < sm_columns(&model->source); column++) {
        if (sm_sparse(&model->source))
            model->means[column] = 0;
        if (!(model->deviations[column] >= 0x1p-1000))
            model->deviations[column] = 1;
        model->factors[column] = 1 / model->deviations[column];
    }
    model->source.shifts = model->means;
    model->source.factors = model->factors;
}

sm_status sm_adopt_centers(sm_model *model, const char *name)
{
    const sm_source *source = &model->source;
    const sm_kernel *kernel = source->job->kernel;
    uint32_t columns = sm_columns(source);
    for (uint32_t index = 0; index < model->options.k; index++) {
        double *center = model->centers + (size_t)index * columns;
        if (source->factors)
            kernel->rescale(center, source->shifts, source->factors, columns);
        for (uint32_t column = 0; source->factors && column < columns; column++)
            if (!(fabs(center[column]) <= SM_LARGEST_VALUE))
                return sm_fail(source->job->error, SM_BAD_INPUT,
                               "%s: row %u, column %u is more than %g standard deviations from the "
                               "mean; give centers in the units of the input",
                               name, index, column, SM_LARGEST_VALUE);
        if (source->cosine &&
            fabs(kernel->dot(center, center, true, columns) - 1) > UNIT_SQUARE_TOLERANCE &&
            !sm_normalize(kernel, center, columns))
            return sm_fail(source->job->error, SM_BAD_INPUT,
                           "%s: row %u is all zeros, so it has no direction under cosine", name,
                           index);
    }
    return SM_OK;
}

static sm_status write_matrix(sm_job *job, const char *name, const double *values, size_t rows,
                              size_t columns)
{
    if (job->rank != 0)
        return SM_OK;
    sm_array array;
    SM_TRY(sm_create_result_array(job, name, SM_FLOAT64, rows, columns, &array));
    SM_TRY(sm_channel_write(sm_thread_channel(job, 0), array, 0, values,
                            rows * columns * sizeof *values));
    return sm_close_file(job, array.file);
}

sm_status sm_write_centers(sm_job *job, sm_model *model)
{
    size_t columns = sm_columns(&model->source);
    size_t k = model->options.k;
    if (!model->source.factors)
        return write_matrix(job, "centers.npy", model->centers, k, columns);
    for (size_t index = 0; index < k * columns; index++)
        model->centers[index] = model->centers[index] * model->deviations[index % columns] +
                                model->means[index % columns];
    SM_TRY(write_matrix(job, "centers.npy", model->centers, k, columns));
    SM_TRY(write_matrix(job, "scaling.npy", model->means, 2, columns));
    return sm_adopt_centers(model, "centers.npy");
}
