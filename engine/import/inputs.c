#include "engine/import/inputs.h"

#include "engine/arithmetic.h"
#include "io/descriptor.h"

#include <errno.h>
#include <stdio.h>

enum {
    MOST_OPEN_FILES = 128,
    DECODER_LIBRARY_BYTES = 768 * 1024 /* iconv loads its tables, and keeps them */
};

static void close_file(sm_file *file)
{
    if (file->backend)
        (sm_is_pipe(file) ? sm_pipe_close : sm_file_close)(file);
    file->backend = NULL;
}

void sm_close_input(sm_inputs *inputs)
{
    close_file(&inputs->current);
    if (inputs->decoder)
        iconv_close(inputs->decoder);
    inputs->decoder = NULL;
}

static int create_nothing(sm_volume *volume, const char *name, sm_file *file)
{
    (void)volume;
    (void)name;
    (void)file;
    return 0;
}

void sm_close_inputs(sm_inputs *inputs)
{
    sm_close_input(inputs);
    for (size_t index = 0; inputs->files && index < inputs->count; index++)
        close_file(&inputs->files[index]);
}

/* A file may have changed after its last read. One that is gone has not been rewritten. */
static int close_inputs(sm_volume *volume, sm_file *handle)
{
    (void)handle;
    sm_inputs *inputs = volume->context;
    sm_close_inputs(inputs);
    for (size_t index = 0; index < inputs->count; index++) {
        const sm_input *input = &inputs->inputs[index];
        uint64_t stamp = input->stamp ? sm_path_stamp(input->path) : 0;
        if (stamp && stamp != input->stamp)
            (void)sm_fail(inputs->error, SM_IO_FAILED,
                          "%s: it was changed during the run; run again once it is complete",
                          input->path);
    }
    return 0;
}

sm_status sm_begin_inputs(sm_importer *importer)
{
    sm_job *job = importer->job;
    void *memory = NULL;
    if (importer->options->encoding && job->rank == 0)
        SM_TRY(sm_reserve(job, "libraries", DECODER_LIBRARY_BYTES, 1, &memory));
    SM_TRY(sm_keep(job, "inputs", 1, sizeof(sm_inputs), &memory));
    sm_inputs *inputs = importer->inputs = memory;
    inputs->error = job->error;
    inputs->closer = (sm_volume){create_nothing, close_inputs, .context = inputs};
    const sm_file *handle = NULL;
    SM_TRY(sm_volume_file(job, &inputs->closer, "inputs", &handle));
    const char *format = importer->options->format;
    return format ? sm_format_named(format, &inputs->chosen, job->error) : SM_OK;
}

static sm_status reserve_pipe(sm_job *job, sm_pipe **pipe)
{
    void *memory = *pipe;
    if (!memory)
        SM_TRY(sm_reserve(job, "inputs", 1, sizeof **pipe, &memory));
    *pipe = memory;
    return SM_OK;
}

sm_status sm_expect_pipe(sm_importer *importer)
{
    return reserve_pipe(importer->job, &importer->inputs->pipe);
}

sm_status sm_expect_parts(sm_importer *importer)
{
    sm_inputs *inputs = importer->inputs;
    void *memory = NULL;
    if (inputs->files)
        return SM_OK;
    SM_TRY(sm_keep(importer->job, "inputs", inputs->count, sizeof *inputs->parts, &memory));
    inputs->parts = memory;
    SM_TRY(sm_keep(importer->job, "inputs", inputs->count, sizeof *inputs->files, &memory));
    inputs->files = memory;
    return SM_OK;
}

static sm_status open_path(const sm_importer *importer, const char *path, unsigned flags,
                           sm_pipe *pipe, sm_file *file)
{
    const sm_backend *backend = importer->job->io.backend;
    if (backend->address)
        backend = &sm_read_backend;
    sm_file opened;
    int code = strcmp(path, "-") == 0 ? -ESPIPE : sm_file_open(&opened, path, backend, flags);
    if (code == -ESPIPE && pipe)
        code = sm_pipe_open(&opened, pipe, path);
    if (code < 0)
        return sm_fail_io(importer->job->error, path, "open", code);
    *file = opened;
    return SM_OK;
}

sm_status sm_open_input(sm_importer *importer, const char *path)
{
    sm_inputs *inputs = importer->inputs;
    if (inputs->current.backend)
        return SM_OK;
    bool many = importer->file_count > MOST_OPEN_FILES && !sm_is_textual(importer->format);
    return open_path(importer, path, importer->options->file_flags | (many ? SM_REOPEN : 0),
                     inputs->pipe, &inputs->current);
}

typedef struct side_file {
    sm_volume closer;
    sm_file file;
    char path[];
} side_file;

static int close_side_file(sm_volume *volume, sm_file *handle)
{
    (void)handle;
    close_file(volume->context);
    return 0;
}

sm_status sm_open_side_file(sm_importer *importer, const char *folder, const char *name,
                            const sm_file **file)
{
    sm_job *job = importer->job;
    size_t bytes = (folder ? strlen(folder) + 1 : 0) + strlen(name) + 1;
    void *memory = NULL;
    SM_TRY(sm_keep(job, "inputs", 1, sizeof(side_file) + bytes, &memory));
    side_file *side = memory;
    snprintf(side->path, bytes, "%s%s%s", folder ? folder : "", folder ? "/" : "", name);
    side->closer = (sm_volume){create_nothing, close_side_file, .context = &side->file};
    SM_TRY(sm_volume_file(job, &side->closer, side->path, file));
    *file = &side->file;

    sm_path_kind kind = SM_PLAIN_FILE;
    uint64_t size = 0;
    sm_pipe *pipe = NULL;
    if (sm_examine_path(side->path, &kind, &size) == 0 && kind == SM_PIPE)
        SM_TRY(reserve_pipe(job, &pipe));
    return open_path(importer, side->path, 0, pipe, &side->file);
}

void sm_take_source_for(sm_plan *plan, unsigned thread, sm_source *source, size_t capacity)
{
    capacity = sm_max(capacity, SM_LEAST_SOURCE_BYTES);
    *source = (sm_source){
        .error = plan->job->error,
        .capacity = capacity,
        .workspace_bytes = plan->job->capacity,
    };
    sm_take_reader(plan, thread, &source->unpacker.reader, sm_stream_bytes(plan));
    source->unpacker.work = sm_take(plan, "inflating", 1, sm_unpacker_work_bytes());
    source->undecoded = sm_take(plan, "read buffers", SM_UNDECODED_BYTES, 1);
    source->buffer = sm_take(plan, "lines", capacity + SM_SOURCE_SLACK, 1);
}

void sm_take_source(sm_plan *plan, sm_source *source, size_t capacity)
{
    sm_take_source_for(plan, 0, source, capacity);
}

sm_status sm_report_source(sm_job *job, unsigned thread, const sm_source *source,
                           uint64_t *reported)
{
    uint64_t before = *reported;
    *reported = sm_max(before, source->unpacker.taken);
    return sm_progress(job, thread, *reported - before);
}

sm_status sm_run_or_describe(sm_job *job, sm_phase *phase)
{
    if (!job->settings.dry_run)
        return sm_phase_run(job, phase);
    SM_TRY(sm_require(job, sm_phase_floor(job, phase)));
    sm_phase_describe(job, phase, NULL, 0);
    return SM_OK;
}

sm_status sm_run_described(sm_job *job, sm_phase *phase)
{
    SM_TRY(sm_phase_run(job, phase));
    if (job->settings.dry_run)
        sm_phase_describe(job, phase, NULL, 0);
    return SM_OK;
}
