#include "tests/unit/kmeans_run.h"

#include "tests/unit/ranks.h"

#include <string.h>
#include <unistd.h>

const way plain_way = {.spare_bytes = 16 << 20, .threads = 2, .ranks = 1};

way random_way(uint64_t *state)
{
    const size_t spares[] = {0, 20 << 10, 300 << 10, 32 << 20};
    const int ranks[] = {1, 1, 1, 2, 3, 5};
    way chosen = {0};
    chosen.spare_bytes = spares[random_below(state, 4)];
    chosen.threads = 1 + (unsigned)random_below(state, 5);
    chosen.ranks = ranks[random_below(state, 6)];
    chosen.kernel = some_kernel(random_below(state, 4));
    chosen.request_bytes = random_below(state, 2) * SM_BLOCK_BYTES;
    return chosen;
}

typedef struct call {
    kmeans_run *run;
    const sm_data *data;
    const sm_kmeans_options *kmeans;
    const sm_assign_options *assign;
    way way;
    size_t workspace_bytes;
} call;

static sm_status make_call(const call *what, sm_job *job, sm_kmeans_result *result)
{
    return what->kmeans ? sm_kmeans(job, what->data, what->kmeans, result)
                        : sm_assign(job, what->data, what->assign, result);
}

static bool dawdle(void *context, const char *pass, unsigned number, uint64_t done, uint64_t total)
{
    (void)context, (void)pass;
    if (number >= 1 && number <= 3 && done == total)
        usleep(200000);
    return true;
}

static void watch_pass(void *context, const sm_pass *pass)
{
    kmeans_run *run = context;
    if (pass->rank != 0 || strcmp(pass->name, "iteration") != 0)
        return;
    run->least_rows = pass->rows < run->least_rows ? pass->rows : run->least_rows;
    run->iteration_bytes = pass->bytes;
}

static sm_settings settings_for(const call *what, const sm_group *group)
{
    bool slow = what->way.slow_rank && group->rank == 0;
    return (sm_settings){
        .threads = what->way.threads,
        .kernel = what->way.kernel,
        .request_bytes = what->way.request_bytes,
        .group = group,
        .observer = {.progress = slow ? dawdle : NULL, .pass = watch_pass, .context = what->run},
    };
}

static void find_floor(const sm_group *group, void *context)
{
    call *what = context;
    sm_settings settings = settings_for(what, group);
    settings.dry_run = true;
    rig dry;
    rig_open(&dry, 64 << 20, settings);
    (void)make_call(what, dry.job, &(sm_kmeans_result){0});
    if (group->rank == 0)
        what->workspace_bytes = sm_job_usage(dry.job).floor_bytes + what->way.spare_bytes;
    rig_close(&dry);
}

static uint64_t ample_space(sm_volume *volume)
{
    (void)volume;
    return UINT64_MAX;
}

static void run_rank(const sm_group *group, void *context)
{
    call *what = context;
    kmeans_run other;
    kmeans_run *run = group->rank == 0 ? what->run : &other;
    rig_open(&run->rig, what->workspace_bytes, settings_for(what, group));
    run->rig.volume.free_bytes = ample_space;
    run->status = make_call(what, run->rig.job, &run->result);
    if (group->rank != 0)
        rig_close(&other.rig);
}

static void run_call(call what)
{
    kmeans_run *run = what.run;
    *run = (kmeans_run){.least_rows = UINT64_MAX};
    run_on_ranks(what.way.ranks, find_floor, &what);
    if (what.workspace_bytes == what.way.spare_bytes) /* the call is wrong, and has no floor */
        what.workspace_bytes = 1 << 20;
    run_on_ranks(what.way.ranks, run_rank, &what);
    if (run->status == SM_NO_ROOM) { /* the columns' ranges are wider than a dry run assumes */
        what.workspace_bytes = run->rig.error.needed_bytes;
        rig_close(&run->rig);
        run_on_ranks(what.way.ranks, run_rank, &what);
    }
    if (run->status != SM_OK)
        return;
    run->centers = what.kmeans ? rig_array(&run->rig, "centers.npy") : NULL;
    run->labels = rig_array(&run->rig, "labels.npy");
    run->distances = rig_array(&run->rig, "distances.npy");
}

void run_kmeans(kmeans_run *run, const sm_data *data, sm_kmeans_options options, way way)
{
    run_call((call){.run = run, .data = data, .kmeans = &options, .way = way});
}

void run_assign(kmeans_run *run, const sm_data *data, sm_assign_options options, way way)
{
    run_call((call){.run = run, .data = data, .assign = &options, .way = way});
}

void close_run(kmeans_run *run)
{
    rig_close(&run->rig);
}

void assert_same_result(const kmeans_run *a, const kmeans_run *b, const char *name)
{
    assert_ok(&a->rig, a->status);
    assert_ok(&b->rig, b->status);
    size_t a_bytes = 0;
    size_t b_bytes = 0;
    const void *a_data = rig_result(&a->rig, name, &a_bytes);
    const void *b_data = rig_result(&b->rig, name, &b_bytes);
    ck_assert_msg(a_bytes == b_bytes && memcmp(a_data, b_data, a_bytes) == 0, "%s differs", name);
}
