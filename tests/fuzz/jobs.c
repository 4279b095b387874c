/* The actions that run a job. All that it writes stays in memory. */
#include "tests/fuzz/actions.h"

#include "cli/input.h"
#include "engine/checkpoint.h"
#include "engine/score.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    WORKSPACE_BYTES = 2 << 20,
    FILE_BYTES = 1 << 20 /* a few bytes can declare billions of rows */
};

static struct chosen {
    sm_kmeans_options kmeans;
    double threshold;
    unsigned threads;
    const char *truth;
} chosen;

const option_group job_options = {
    NULL,
    (option_spec[]){
        {"clusters", "K", .letter = 'k', .count = &chosen.kmeans.k},
        {"algorithm", "lloyd|online", .choice = &chosen.kmeans.algorithm},
        {"n-init", "N", .count = &chosen.kmeans.restarts},
        {"threshold", "B", .number = &chosen.threshold},
        {"threads", "N", .count = &chosen.threads},
        {"model", "DIR", .text = &input.model},
        {"truth", "FILE", .text = &chosen.truth},
        {"categories", NULL, .flag = &input.categories},
        {0},
    },
};

void reset_job_options(void)
{
    chosen = (struct chosen){.kmeans = sm_kmeans_defaults(0)};
    input = (sm_import_options){0};
}

static int create_file(sm_volume *volume, const char *name, sm_file *file)
{
    (void)volume, (void)name;
    void *bytes =
        mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *file = sm_memory_file(file->name, bytes, FILE_BYTES);
    return bytes == MAP_FAILED ? -ENOMEM : 0;
}

static int close_file(sm_volume *volume, sm_file *file)
{
    (void)volume;
    return file->context == fuzz_case.bytes ? 0 : munmap(file->context, FILE_BYTES);
}

/* No mutation would get past the checksums, so they are made to fit. */
static int open_checkpoint(sm_volume *volume, const char *name, sm_file *file)
{
    (void)volume;
    sm_checkpoint_head *head = (void *)fuzz_case.bytes;
    if (fuzz_case.size >= sizeof *head) {
        head->body_bytes = fuzz_case.size - sizeof *head;
        head->body_checksum = XXH64(head + 1, head->body_bytes, 0);
        head->checksum = XXH64(head, offsetof(sm_checkpoint_head, checksum), 0);
    }
    *file = sm_memory_file(name, fuzz_case.bytes, fuzz_case.size);
    return 0;
}

static int rename_file(sm_volume *volume, const char *from, const char *to)
{
    (void)volume, (void)from, (void)to;
    return 0;
}

typedef sm_status job_steps(sm_job *job, const call *call);

static sm_status run_job(job_steps *steps, const call *call, sm_error *error)
{
    static unsigned char workspace[WORKSPACE_BYTES];
    sm_volume volume = {create_file, close_file, .open = open_checkpoint, .rename = rename_file};
    sm_settings settings = {
        .backend = &sm_read_backend,
        .scratch = &volume,
        .results = &volume,
        .threads = chosen.threads,
        .checkpoints = {.enabled = true, .resume = true, .volume = &volume},
    };
    sm_job *job = NULL;
    if (sm_job_open(&job, &settings, workspace, sizeof workspace, error) != SM_OK)
        abort();
    sm_status status = steps(job, call);
    sm_status closed = sm_job_close(job);
    return status == SM_OK ? closed : status;
}

static sm_status import(sm_job *job, const call *call, sm_imported *imported)
{
    input.paths = call->operands;
    input.path_count = call->operand_count;
    return sm_import(job, &input, imported);
}

typedef struct inspection {
    const sm_rows *rows;
    sm_scan scan;
} inspection;

static void lay_out_inspection(sm_plan *plan, void *state)
{
    inspection *work = state;
    sm_take_scan(plan, 0, &work->scan, work->rows, SM_BLOCK_BYTES);
}

static sm_status inspect(sm_job *job, void *state)
{
    (void)job;
    inspection *work = state;
    sm_scan_start(&work->scan, (sm_range){0, work->rows->count});
    for (sm_batch batch = {.count = 1}; batch.count;) {
        if (sm_scan_next(&work->scan, &batch) != SM_OK)
            abort();
        for (size_t index = 0; batch.starts && index < batch.count; index++) {
            sm_row row = sm_batch_row(work->rows, &batch, index);
            for (uint32_t entry = 0; entry < row.length; entry++)
                assert(row.indices[entry] <
                       (entry + 1 < row.length ? row.indices[entry + 1] : work->rows->columns));
        }
    }
    return SM_OK;
}

/* A list may name no file outside its scene, and gzip could hide a slash. */
static bool may_leave_the_scene(const call *call)
{
    return *call->operands[0] == '@' && (memchr(fuzz_case.bytes, '/', fuzz_case.size) ||
                                         memmem(fuzz_case.bytes, fuzz_case.size, "\x1f\x8b", 2));
}

static sm_status convert(sm_job *job, const call *call)
{
    if (may_leave_the_scene(call))
        return SM_OK;
    sm_imported imported;
    SM_TRY(import(job, call, &imported));
    inspection work = {.rows = &imported.data.rows};
    return sm_phase_run(job, &(sm_phase){.name = "inspect", lay_out_inspection, inspect, &work});
}

static sm_status import_from_model(sm_job *job, const char *path, sm_imported *imported)
{
    return sm_import(job, &(sm_import_options){.paths = &path, .path_count = 1}, imported);
}

static sm_status assign(sm_job *job, const call *call)
{
    phrase centers_path = make_phrase("%s/centers.npy", input.model);
    phrase scaling_path = make_phrase("%s/scaling.npy", input.model);
    sm_imported centers;
    sm_imported scaling;
    sm_imported rows;
    sm_assign_options options = {.centers = &centers.data};
    SM_TRY(import_from_model(job, centers_path.text, &centers));
    if (access(scaling_path.text, F_OK) == 0) {
        SM_TRY(import_from_model(job, scaling_path.text, &scaling));
        options.scaling = &scaling.data;
    }
    SM_TRY(import(job, call, &rows));
    return sm_assign(job, &rows.data, &options, &(sm_kmeans_result){0});
}

static sm_status score(sm_job *job, const call *call)
{
    sm_agreement found;
    input.paths = &chosen.truth;
    input.path_count = 1;
    SM_TRY(sm_score(job, call->operands[0], &input, &found));
    assert(found.f1 >= 0 && found.f1 < 1 + 1e-9);
    assert(found.nmi >= 0 && found.nmi < 1 + 1e-9);
    assert(found.ari >= -1 && found.ari < 1 + 1e-9);
    return SM_OK;
}

static sm_status kmeans(sm_job *job, const call *call)
{
    sm_imported rows;
    SM_TRY(import(job, call, &rows));
    return sm_kmeans(job, &rows.data, &chosen.kmeans, &(sm_kmeans_result){0});
}

static sm_status star(sm_job *job, const call *call)
{
    sm_imported rows;
    SM_TRY(import(job, call, &rows));
    sm_star_options options = {SM_COSINE, .thresholds = &chosen.threshold, .threshold_count = 1};
    return sm_star(job, &rows.data, &options, &(sm_star_result){0});
}

#define JOB_ACTION(name)                                                                           \
    sm_status fuzz_##name(const call *call, sm_error *error)                                       \
    {                                                                                              \
        return run_job(name, call, error);                                                         \
    }

JOB_ACTION(convert)
JOB_ACTION(assign)
JOB_ACTION(score)
JOB_ACTION(kmeans)
JOB_ACTION(star)
