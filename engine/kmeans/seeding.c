#include "engine/kmeans/seeding.h"

#include "engine/kmeans/owners.h"

enum {
    DRAWING_ROUNDS = 4,
    TRIALS = 8,        /* for each pick */
    PICKED_SHARE = 16, /* a scan adds one seed, and one more for this many that there are */
    LEAST_BATCH = 32,  /* so that a small k has enough candidates too, if they are small */
    SMALL_COLUMNS = 4096
};

uint32_t sm_seeding_capacity(const sm_source *source, uint32_t k)
{
    return (uint32_t)sm_max(k, sm_columns(source) <= SMALL_COLUMNS ? LEAST_BATCH : TRIALS);
}

/* Rows that are drawn by weight alone tell least, so the first round has only half a batch. */
static size_t most_candidates(const sm_model *model)
{
    return model->capacity / 2 + (size_t)(DRAWING_ROUNDS - 1) * model->capacity;
}

static void lay_out_drawing(sm_plan *plan, void *state)
{
    sm_seeder *seeder = state;
    sm_take_contest(plan, &seeder->drawing, most_candidates(seeder->model));
    seeder->slots = sm_take(plan, "chosen rows", most_candidates(seeder->model), sizeof(uint64_t));
    seeder->batch = sm_take(plan, "chosen rows", seeder->model->capacity, sizeof(sm_leader));
}

static sm_status draw_first(sm_job *job, sm_seeder *seeder, size_t count)
{
    sm_begin_sweep_pass(seeder->drawing.source, "seeding", seeder->passes++);
    SM_TRY(sm_contest_begin(&seeder->drawing, count));
    sm_pass_end(job);
    return SM_OK;
}

static sm_status draw_random_rows(sm_job *job, void *state)
{
    sm_seeder *seeder = state;
    sm_contest *contest = &seeder->drawing;
    SM_TRY(draw_first(job, seeder, seeder->model->options.k));
    if (contest->drawn.count < seeder->model->options.k)
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: only %zu of the rows can be seeds; lower -k%s",
                       sm_data_name(contest->source->data), contest->drawn.count,
                       seeder->model->options.sample ? ", or raise --sample" : "");
    SM_TRY(sm_load_seeds(contest, contest->drawn.entries, contest->drawn.count));
    return sm_contest_end(contest);
}

/* A candidate that repeats another attracts no rows, so its slot is free again. */
static sm_status add_drawn(sm_job *job, sm_seeder *seeder)
{
    sm_contest *contest = &seeder->drawing;
    size_t slot = 0;
    for (size_t index = 0; index < contest->drawn.count; index++, slot++) {
        while (contest->tallies[slot] != 0)
            slot++;
        seeder->slots[slot] = contest->drawn.entries[index].row;
        seeder->batch[index] = (sm_leader){.row = seeder->slots[slot], .tag = (int64_t)slot};
    }
    sm_begin_sweep_pass(contest->source, "seeding", seeder->passes++);
    SM_TRY(sm_add_seeds(contest, seeder->batch, contest->drawn.count, seeder->model->capacity));
    sm_pass_end(job);
    return SM_OK;
}

static void list_candidates(sm_seeder *seeder)
{
    const sm_contest *contest = &seeder->drawing;
    sm_leaders_start(&seeder->candidates, contest->tally_count);
    for (size_t slot = 0; slot < contest->tally_count; slot++)
        if (contest->tallies[slot] != 0)
            sm_leaders_offer(&seeder->candidates, (sm_leader){.row = seeder->slots[slot],
                                                              .tag = contest->tallies[slot]});
    sm_leaders_sort(&seeder->candidates);
}

static sm_status draw_candidates(sm_job *job, void *state)
{
    sm_seeder *seeder = state;
    sm_contest *contest = &seeder->drawing;
    uint32_t k = seeder->model->options.k;
    memset(contest->tallies, 0, contest->tally_count * sizeof *contest->tallies);
    seeder->candidates.count = 0;
    SM_TRY(draw_first(job, seeder, seeder->model->capacity / 2));
    for (unsigned round = 0;
         contest->drawn.count && (round < DRAWING_ROUNDS || seeder->candidates.count < k);
         round++) {
        SM_TRY(add_drawn(job, seeder));
        list_candidates(seeder);
    }
    /* If they are too few, the picking finds out how many of them differ. */
    if (seeder->candidates.count == 0)
        return sm_fail_few_distinct(seeder->model, 0);
    return sm_contest_end(contest);
}

static void lay_out_picking(sm_plan *plan, void *state)
{
    sm_seeder *seeder = state;
    sm_take_contest(plan, &seeder->picking, seeder->model->capacity);
    sm_take_partition(plan, &seeder->source.partition, &seeder->excerpt.data.rows);
    sm_take_leaders(plan, &seeder->best, seeder->model->capacity);
    seeder->picked = sm_take(plan, "chosen rows", seeder->model->options.k, sizeof(sm_leader));
    seeder->weight_values =
        sm_take(plan, "weights", most_candidates(seeder->model), sizeof(double));
}

static void weigh_candidates(sm_seeder *seeder)
{
    size_t count = seeder->candidates.count;
    seeder->picking.largest_weight = 0;
    for (size_t index = 0; index < count; index++) {
        seeder->weight_values[index] = (double)seeder->candidates.entries[index].tag;
        seeder->picking.largest_weight =
            fmax(seeder->picking.largest_weight, seeder->weight_values[index]);
    }
    seeder->weight_file = sm_memory_file("weights", seeder->weight_values, count * sizeof(double));
    seeder->weight_part = (sm_part){.values.file = &seeder->weight_file, .rows = count};
}

/* Appends the drawn rows that gain the most to those picked. */
static size_t pick_best(sm_seeder *seeder, size_t picked, size_t wanted)
{
    const sm_contest *contest = &seeder->picking;
    sm_leaders_start(&seeder->best, wanted);
    for (size_t trial = 0; trial < contest->drawn.count; trial++)
        sm_leaders_offer(&seeder->best,
                         (sm_leader){.value = (double)contest->tallies[trial], .row = trial});
    sm_leaders_sort(&seeder->best);
    for (size_t index = 0; index < seeder->best.count; index++)
        seeder->picked[picked + index] = contest->drawn.entries[seeder->best.entries[index].row];
    return seeder->best.count;
}

static sm_status pick_seeds(sm_job *job, void *state)
{
    sm_seeder *seeder = state;
    sm_contest *contest = &seeder->picking;
    uint32_t k = seeder->model->options.k;
    weigh_candidates(seeder);
    SM_TRY(sm_divide_rows(job, &seeder->source.partition, &seeder->excerpt.data));
    SM_TRY(sm_contest_begin(contest, 1));
    seeder->picked[0] = contest->drawn.entries[0];
    for (size_t picked = 1, latest = 1; picked < k; picked += latest) {
        size_t wanted = sm_min(1 + picked / PICKED_SHARE, k - picked);
        size_t trials = sm_min(TRIALS * wanted, seeder->model->capacity);
        SM_TRY(sm_add_seeds(contest, seeder->picked + picked - latest, latest, trials));
        if (contest->drawn.count == 0)
            return sm_fail_few_distinct(seeder->model, picked);
        SM_TRY(sm_try_drawn(contest));
        latest = pick_best(seeder, picked, wanted);
    }
    SM_TRY(sm_load_seeds(contest, seeder->picked, k));
    return sm_contest_end(contest);
}

static uint64_t candidate_row(const void *context, uint64_t index)
{
    return ((const sm_leaders *)context)->entries[index].row;
}

void sm_seeder_init(sm_seeder *seeder, sm_model *model, const sm_source *source)
{
    bool random = model->options.seeding == SM_RANDOM_ROWS;
    uint64_t count = sm_min(most_candidates(model), source->data->rows.count);
    *seeder = (sm_seeder){
        .model = model,
        .step_count = random ? 1 : SM_SEEDING_STEPS,
        .drawing = {.model = model, .source = source},
        .picking = {.model = model, .source = &seeder->source},
        .source = *source,
        .weights.rows = {.count = count,
                         .columns = 1,
                         .dtype = SM_FLOAT64,
                         .parts = &seeder->weight_part,
                         .part_count = 1},
    };
    seeder->steps[0] = (sm_phase){.name = "drawing seeds",
                                  .lay_out = lay_out_drawing,
                                  .run = random ? draw_random_rows : draw_candidates,
                                  .state = seeder,
                                  .threads = sm_useful_threads(source, model->capacity / 8)};
    seeder->steps[1] = sm_excerpt_phase(&seeder->excerpt, source->data, &source->partition,
                                        (sm_selection){count, candidate_row, &seeder->candidates});
    seeder->source.data = &seeder->excerpt.data;
    seeder->source.weights = &seeder->weights;
    seeder->steps[2] = (sm_phase){.name = "picking seeds",
                                  .lay_out = lay_out_picking,
                                  .run = pick_seeds,
                                  .state = seeder,
                                  .threads = sm_useful_threads(&seeder->source, 4)};
}

void sm_take_seeder(sm_plan *plan, sm_seeder *seeder)
{
    sm_take_leaders(plan, &seeder->candidates, most_candidates(seeder->model));
}

sm_status sm_seed(sm_job *job, sm_seeder *seeder, uint64_t stream)
{
    seeder->drawing.stream = sm_random(stream, 0);
    seeder->drawing.largest_weight = seeder->model->magnitudes.largest_weight;
    SM_TRY(sm_phase_run(job, &seeder->steps[0]));
    if (seeder->step_count == 1)
        return SM_OK;

    sm_pass_begin(job, "seeding", seeder->passes++, 0);
    seeder->excerpt.selection.count = seeder->candidates.count;
    SM_TRY(sm_phase_run(job, &seeder->steps[1]));
    seeder->source.shifts = seeder->drawing.source->shifts;
    seeder->source.factors = seeder->drawing.source->factors;
    seeder->picking.stream = sm_random(stream, 1);
    SM_TRY(sm_phase_run(job, &seeder->steps[2]));
    sm_pass_end(job);
    return sm_excerpt_close(job, &seeder->excerpt);
}
