#include "engine/kmeans/labelling.h"

#include "engine/kmeans/nearest.h"

typedef struct sm_labeller {
    sm_search search;
    int32_t *labels;
} sm_labeller;

static void lay_out(sm_plan *plan, void *state)
{
    sm_labelling *labelling = state;
    sm_model *model = labelling->model;
    sm_take_sweep(plan, &labelling->sweep, &model->source, 0);
    sm_take_centers(plan, &labelling->centers, &model->source, model->options.k);
    sm_take_tally(plan, &labelling->tally, model, &labelling->centers, labelling->sweep.most_rows);
    labelling->labellers = sm_take(plan, "threads", plan->threads, sizeof *labelling->labellers);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        sm_labeller *own = SM_SLOT(labelling->labellers, thread);
        sm_take_search(plan, &own->search, &labelling->centers, model->options.k);
        own->labels = sm_take(plan, "write buffers", labelling->sweep.most_rows, sizeof(int32_t));
    }
}

static sm_status visit(void *state, unsigned thread, const sm_points *points)
{
    const sm_labelling *labelling = state;
    sm_labeller *own = &labelling->labellers[thread];
    sm_label_points(&own->search, &labelling->centers, points, own->labels);
    return sm_tally_points(&labelling->tally, thread, points, own->labels);
}

static sm_status run(sm_job *job, void *state)
{
    sm_labelling *labelling = state;
    const sm_model *model = labelling->model;
    sm_begin_sweep_pass(&model->source, "labelling", 0);
    SM_TRY(sm_centers_set(&labelling->centers, model->centers, model->options.k));
    SM_TRY(sm_tally_begin(&labelling->tally, true));
    SM_TRY(sm_run_sweep(&labelling->sweep, visit, labelling));
    SM_TRY(sm_tally_end(&labelling->tally));
    sm_pass_end(job);
    return SM_OK;
}

sm_phase sm_labelling_phase(sm_labelling *labelling, sm_model *model)
{
    *labelling = (sm_labelling){.model = model};
    return (sm_phase){.name = "labelling",
                      .lay_out = lay_out,
                      .run = run,
                      .state = labelling,
                      .threads = sm_useful_threads(&model->source, model->options.k)};
}
