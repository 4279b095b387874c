#include "engine/generate.h"

#include "balance/claims.h"
#include "engine/arithmetic.h"
#include "engine/plan.h"
#include "io/format/npy_header.h"

#include <math.h>

enum {
    LAYERS = 256,
    PIECE_VALUES = 256,
    STRETCH_VALUES = 64 * 1024
};

/* Normal deviates by Marsaglia and Tsang's ziggurat: the curve exp(-x^2 / 2) is covered by layers
 * of equal area. Layer i is edge[i] wide, and lies between height[i] and height[i + 1]. */
typedef struct ziggurat {
    double edge[LAYERS + 1];
    double height[LAYERS + 1];
} ziggurat;

static void build_ziggurat(ziggurat *layers)
{
    const double area = 0.004928673233974658;
    layers->edge[1] = 3.654152885361009;
    layers->height[1] = 0.001260285930498598;
    layers->edge[0] = area / layers->height[1];
    layers->height[0] = 0;
    for (int layer = 1; layer < LAYERS - 1; layer++) {
        layers->height[layer + 1] = layers->height[layer] + area / layers->edge[layer];
        layers->edge[layer + 1] = sqrt(-2 * sm_log(layers->height[layer + 1]));
    }
    layers->edge[LAYERS] = 0;
    layers->height[LAYERS] = 1;
}

/* Uniform in [-1, 1), from the high bits. */
static double signed_unit(uint64_t bits)
{
    return (double)((int64_t)bits >> 11) * 0x1p-52;
}

static double normal_tail(double from, uint64_t stream)
{
    for (uint64_t draw = 0;; draw += 2) {
        double beyond = -sm_log(sm_unit_interval(sm_random(stream, draw))) / from;
        if (-2 * sm_log(sm_unit_interval(sm_random(stream, draw + 1))) > beyond * beyond)
            return from + beyond;
    }
}

static inline double normal(const ziggurat *layers, uint64_t bits)
{
    for (;; bits = sm_random(bits, 1)) {
        size_t layer = bits % LAYERS;
        double x = signed_unit(bits) * layers->edge[layer];
        if (fabs(x) < layers->edge[layer + 1])
            return x;
        uint64_t more = sm_random(bits, 0);
        if (layer == 0)
            return copysign(normal_tail(layers->edge[1], more), x);
        double low = layers->height[layer];
        double y = low + sm_unit_interval(more) * (layers->height[layer + 1] - low);
        if (-2 * sm_log(y) > x * x)
            return x;
    }
}

typedef struct generator {
    sm_job *job;
    const sm_mixture *mixture;
    const sm_file *file;
    uint64_t row_stream;
    uint64_t center_stream;
    double reach; /* centers are uniform in the cube from -reach to reach */
    ziggurat *layers;
    sm_writer *writers;
    sm_claims claims;
} generator;

/* Puts neighboring centers about five standard deviations apart, so that components overlap in any
 * shape. Two points of the cube are reach * sqrt(2d / 3) apart, and the nearest of k is about
 * k^(1/d) times closer; that power is a short series here, as libm's differs by CPU. */
static double center_reach(const sm_mixture *mixture)
{
    double exponent = sm_log(mixture->components) / mixture->columns;
    double crowding = 1;
    for (int term = 24; term > 0; term--)
        crowding = 1 + crowding * exponent / term;
    return 5 * crowding / sqrt(2.0 * mixture->columns / 3);
}

/* The first component is drawn three times as often as the last. */
static uint64_t draw_component(uint32_t components, uint64_t bits)
{
    double unit = sm_unit_interval(bits);
    return sm_min((uint64_t)(unit * (1 + unit) / 2 * components), components - 1);
}

static void write_row(const generator *state, sm_writer *writer, uint64_t row)
{
    const sm_mixture *mixture = state->mixture;
    uint64_t noise = sm_random(state->row_stream, row);
    uint64_t center = sm_random(state->center_stream, draw_component(mixture->components, noise));
    double deviation = 1 + signed_unit(center) / 4;
    float piece[PIECE_VALUES];
    for (uint64_t first = 0; first < mixture->columns; first += PIECE_VALUES) {
        size_t count = sm_min(mixture->columns - first, PIECE_VALUES);
        for (size_t index = 0; index < count; index++)
            piece[index] =
                (float)(state->reach * signed_unit(sm_random(center, first + index)) +
                        deviation * normal(state->layers, sm_random(noise, first + index)));
        sm_write(writer, piece, count * sizeof *piece);
    }
}

static sm_status write_rows(void *context, unsigned thread)
{
    generator *state = context;
    sm_writer writer = state->writers[thread]; /* a copy shares no cache line */
    uint64_t row_bytes = state->mixture->columns * sizeof(float);
    for (sm_range left; sm_claim(&state->claims, &left);) {
        sm_writer_start(&writer,
                        (sm_array){state->file, SM_NPY_HEADER_BYTES + left.first * row_bytes});
        while (left.first < left.end) {
            uint64_t count = sm_min(left.end - left.first, state->claims.grain);
            for (uint64_t done = 0; done < count; done++)
                write_row(state, &writer, left.first++);
            SM_TRY(sm_progress(state->job, thread, count));
        }
        SM_TRY(sm_writer_flush(&writer));
    }
    return SM_OK;
}

static void lay_out(sm_plan *plan, void *context)
{
    generator *state = context;
    state->layers = sm_take(plan, "tables", 1, sizeof *state->layers);
    state->writers = sm_take(plan, "write buffers", plan->threads, sizeof *state->writers);
    for (unsigned thread = 0; thread < plan->threads; thread++)
        sm_take_writer(plan, thread, SM_SLOT(state->writers, thread), sm_stream_bytes(plan));
}

static sm_status run(sm_job *job, void *context)
{
    generator *state = context;
    const sm_mixture *mixture = state->mixture;
    char header[SM_NPY_HEADER_BYTES];
    sm_npy_header(header, SM_FLOAT32, mixture->rows, mixture->columns);
    SM_TRY(sm_channel_write(sm_thread_channel(job, 0), (sm_array){state->file, 0}, 0, header,
                            sizeof header));
    build_ziggurat(state->layers);
    sm_claims_start(&state->claims, (sm_range){0, mixture->rows},
                    sm_max(STRETCH_VALUES / mixture->columns, 1), sm_threads(job));
    sm_pass_begin(job, "generate", 0, mixture->rows);
    SM_TRY(sm_parallel(job, write_rows, state));
    sm_pass_end(job);
    return SM_OK;
}

sm_status sm_generate(sm_job *job, const sm_mixture *mixture, const sm_file *file)
{
    if (!mixture->rows || !mixture->columns || !mixture->components)
        return sm_fail(job->error, SM_WRONG_CALL, "a mixture needs rows, columns and components");
    if (mixture->rows > (INT64_MAX - SM_NPY_HEADER_BYTES) / sizeof(float) / mixture->columns)
        return sm_fail(job->error, SM_WRONG_CALL, "the mixture is larger than any file can be");
    generator state = {
        .job = job,
        .mixture = mixture,
        .file = file,
        .row_stream = sm_random(sm_mix(mixture->seed), 0),
        .center_stream = sm_random(sm_mix(mixture->seed), 1),
        .reach = center_reach(mixture),
    };
    sm_phase phase = {"generate", lay_out, run, &state, .threads = SM_ALL_THREADS};
    return sm_phase_run_or_describe(job, &phase);
}
