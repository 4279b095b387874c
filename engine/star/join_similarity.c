#include "engine/star/join_similarity.h"

#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"

enum {
    STRETCH = 16 * SM_PARTIAL_SUMS,
    LOWEST_EXPONENT = -1000 /* so that the scale of a subnormal row is finite */
};

double sm_row_scale(sm_dtype dtype, sm_row row)
{
    if (dtype != SM_FLOAT64)
        return 1;
    const double *values = row.values;
    double largest = 0;
    for (uint32_t entry = 0; entry < row.length; entry++)
        largest = fabs(values[entry]) > largest ? fabs(values[entry]) : largest;
    int exponent = 0;
    (void)frexp(largest, &exponent);
    return ldexp(1, exponent < LOWEST_EXPONENT ? -LOWEST_EXPONENT : -exponent);
}

sm_norm sm_sparse_norm(sm_metric metric, sm_dtype dtype, sm_row row)
{
    double scale = sm_row_scale(dtype, row);
    double sums[SM_PARTIAL_SUMS] = {0};
    for (uint32_t entry = 0; entry < row.length; entry++) {
        double value = sm_weigh(metric, sm_sparse_value(dtype, row, entry), scale);
        sums[row.indices[entry] % SM_PARTIAL_SUMS] += value * value;
    }
    double square = sm_fold(sums);
    return (sm_norm){scale, square > 0 ? square : NAN};
}

static double sparse_similarity(sm_metric metric, sm_dtype dtype, sm_row a, sm_row b)
{
    sm_norm a_norm = sm_sparse_norm(metric, dtype, a);
    sm_norm b_norm = sm_sparse_norm(metric, dtype, b);
    double sums[SM_PARTIAL_SUMS] = {0};
    for (uint32_t in_a = 0, in_b = 0; in_a < a.length && in_b < b.length;) {
        uint32_t a_column = a.indices[in_a];
        uint32_t b_column = b.indices[in_b];
        if (a_column == b_column)
            sums[a_column % SM_PARTIAL_SUMS] +=
                sm_weigh(metric, sm_sparse_value(dtype, a, in_a), a_norm.scale) *
                sm_weigh(metric, sm_sparse_value(dtype, b, in_b), b_norm.scale);
        in_a += a_column <= b_column;
        in_b += b_column <= a_column;
    }
    return sm_ratio(metric, sm_fold(sums), a_norm.square, b_norm.square);
}

static double dense_similarity(const sm_kernel *kernel, sm_metric metric, sm_dtype dtype, sm_row a,
                               sm_row b)
{
    double a_scale = sm_row_scale(dtype, a);
    double b_scale = sm_row_scale(dtype, b);
    double dot[SM_PARTIAL_SUMS] = {0};
    double a_square[SM_PARTIAL_SUMS] = {0};
    double b_square[SM_PARTIAL_SUMS] = {0};
    for (size_t first = 0; first < a.length; first += STRETCH) {
        size_t count = sm_min(a.length - first, STRETCH);
        size_t offset = first * sm_dtype_bytes(dtype);
        double a_values[STRETCH];
        double b_values[STRETCH];
        kernel->to_doubles((const char *)a.values + offset, dtype, count, a_values);
        kernel->to_doubles((const char *)b.values + offset, dtype, count, b_values);
        for (size_t index = 0; index < count; index++) {
            double x = sm_weigh(metric, a_values[index], a_scale);
            double y = sm_weigh(metric, b_values[index], b_scale);
            dot[index % SM_PARTIAL_SUMS] += x * y;
            a_square[index % SM_PARTIAL_SUMS] += x * x;
            b_square[index % SM_PARTIAL_SUMS] += y * y;
        }
    }
    return sm_ratio(metric, sm_fold(dot), sm_fold(a_square), sm_fold(b_square));
}

double sm_similarity(const sm_job *job, const sm_rows *rows, sm_metric metric, sm_row a, sm_row b)
{
    const sm_kernel *kernel = job->kernel;
    if (sm_is_sparse(rows))
        return sparse_similarity(metric, rows->dtype, a, b);
    if (rows->dtype != SM_FLOAT32 || metric != SM_COSINE)
        return dense_similarity(kernel, metric, rows->dtype, a, b);
    return sm_ratio(metric, kernel->dot(a.values, b.values, false, a.length),
                    kernel->dot(a.values, a.values, false, a.length),
                    kernel->dot(b.values, b.values, false, b.length));
}
