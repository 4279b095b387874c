#include "cli/session.h"

#include "cli/dry_run.h"
#include "cli/machine.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/settings.h"
#include "cli/terminal.h"
#include "engine/arithmetic.h"
#include "engine/job.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALL_INPUT_BYTES = 256 * 1024,
    FIRST_TRIAL_BYTES = 256 * 1024,
    MOST_TRIALS = 16
};

static void print_note(const char *text)
{
    clear_progress();
    say(stderr, "Note: %s", text);
}

void hold_notes(session *session)
{
    session->holding_notes = true;
}

void announce(session *session, const char *line)
{
    if (session->sizing)
        return;
    if (session->talks) {
        clear_progress();
        say(stderr, "%s", line);
    }
    for (size_t index = 0; index < session->held_count; index++)
        print_note(session->held[index]);
    session->held_count = 0;
    session->holding_notes = false;
}

static void on_note(void *context, const char *text)
{
    session *session = context;
    record_note(&session->summary, text);
    if (!session->talks)
        return;
    if (session->holding_notes && session->held_count < HELD_NOTES)
        snprintf(session->held[session->held_count++], sizeof *session->held, "%s", text);
    else
        print_note(text);
}

static bool on_progress(void *context, const char *pass, unsigned number, uint64_t done,
                        uint64_t total)
{
    const session *session = context;
    if (session->talks)
        show_progress(pass, number, done, total);
    return !asked_to_stop();
}

static void on_pass(void *context, const sm_pass *pass)
{
    session *session = context;
    record_pass(&session->summary, pass);
}

static sm_status open_folder(const session *session, sm_folder *folder, const char *path,
                             unsigned flags)
{
    int code = sm_folder_open(folder, path, session->backend, flags);
    return code < 0 ? sm_fail_io(session->error, path, "open the folder", code) : SM_OK;
}

static void close_folder(sm_folder *folder)
{
    if (folder->backend)
        sm_folder_close(folder);
}

static sm_status open_parts(session *session)
{
    for (size_t part = 0; part < session->task->part_count; part++) {
        char path[PATH_MAX];
        SM_TRY(sm_publication_subfolder(the_publication(), session->task->part_names[part], path));
        SM_TRY(open_folder(session, &session->parts[part], path, 0));
        session->part_volumes[part] = &session->parts[part].volume;
    }
    return SM_OK;
}

static sm_status open_output(session *session)
{
    if (!session->leader || session->task->output == NO_OUTPUT)
        return SM_OK;
    if (strcmp(settings.output, "-") == 0)
        return sm_fail(session->error, SM_WRONG_CALL,
                       "-o -: a result is a folder, so it cannot go to standard output; name one");
    unsigned flags = (session->task->output == FILE_OUTPUT ? SM_PUBLISH_FILE : 0) |
                     (settings.force ? SM_PUBLISH_FORCE : 0) |
                     (settings.resume ? SM_PUBLISH_RESUME : 0);
    if (session->dry_run)
        return sm_publication_check(the_publication(), settings.output, flags, session->error);
    SM_TRY(begin_publication(settings.output, flags, session->error));
    SM_TRY(open_folder(session, &session->results, the_publication()->folder, 0));
    SM_TRY(open_folder(session, &session->checkpoints, the_publication()->partial, 0));
    return open_parts(session);
}

/* Beside the output. A rank on another host may have no such folder, and /tmp is often memory. */
static const char *scratch_path(const session *session, char beside[PATH_MAX])
{
    if (settings.tmp)
        return settings.tmp;
    if (session->results.backend)
        return the_publication()->partial;
    snprintf(beside, PATH_MAX, "%s", settings.output ? settings.output : "");
    const char *folder = dirname(beside);
    if (access(folder, W_OK | X_OK) == 0)
        return folder;
    folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static sm_status open_scratch(session *session)
{
    char beside[PATH_MAX];
    const char *path = scratch_path(session, beside);
    SM_TRY(open_folder(session, &session->scratch, path, file_flags()));
    if (access(path, W_OK | X_OK) != 0)
        return sm_fail_io(session->error, path, "create scratch files", -errno);
    return SM_OK;
}

/* The library knows its scratch files by no other name. */
static void name_scratch_folder(const session *session)
{
    char *message = session->error->message;
    char cause[sizeof session->error->message / 2];
    char beside[PATH_MAX];
    if (strncmp(message, SM_SCRATCH_NAME ":", sizeof SM_SCRATCH_NAME) != 0)
        return;
    snprintf(cause, sizeof cause, "%.500s", message + sizeof SM_SCRATCH_NAME);
    snprintf(message, sizeof session->error->message,
             SM_SCRATCH_NAME " in %.400s:%s; --tmp DIR puts them elsewhere",
             scratch_path(session, beside), cause);
}

static sm_status run_task(session *session)
{
    session->shape_unknown = false;
    session->file = NULL;
    if (session->task->output == FILE_OUTPUT && session->leader && !session->dry_run)
        SM_TRY(sm_result_file(session->job, the_publication()->file_name, &session->file));
    return session->task->run(session);
}

static sm_settings job_settings(session *session)
{
    const sm_world *world = &session->call->launch->world;
    const char *kernel = getenv("STARMEANS_KERNEL");
    const char *eager = getenv("STARMEANS_CHECKPOINT_ALWAYS");
    return (sm_settings){
        .backend = session->backend,
        .scratch = &session->scratch.volume,
        .results = session->results.backend ? &session->results.volume : NULL,
        .request_bytes = settings.readahead,
        .threads = settings.threads ? settings.threads : machine_cores((unsigned)world->host_ranks),
        .group = &world->group,
        .fixed_partition = settings.fixed_partition,
        .kernel = kernel && *kernel ? kernel : NULL,
        .dry_run = session->dry_run,
        .observer = {on_progress, on_pass, on_note, record_region, session},
        .checkpoints = {.enabled = session->task->resumable,
                        .resume = settings.resume,
                        .at_every_chance = eager && *eager,
                        .volume = &session->checkpoints.volume},
    };
}

/* A small job would touch a few bytes of each, and clearing them would be most of its time. */
static bool wants_huge_pages(const session *session)
{
    const call *call = session->call;
    uint64_t bytes = 0;
    for (size_t index = 0; index < call->operand_count && bytes < SMALL_INPUT_BYTES; index++) {
        struct stat status;
        bool sized = stat(call->operands[index], &status) == 0 && S_ISREG(status.st_mode);
        bytes += sized ? (uint64_t)status.st_size : SMALL_INPUT_BYTES;
    }
    return bytes >= SMALL_INPUT_BYTES && !session->backend->map;
}

/* The workspace and the job's code are given back, so that what follows has the whole budget. */
static sm_status run_job(session *session, const sm_settings *how, size_t bytes)
{
    workspace *space = &session->workspace;
    SM_TRY(map_workspace(space, bytes, wants_huge_pages(session) && !how->dry_run, session->error));
    sm_status status = sm_job_open(&session->job, how, space->memory, bytes, session->error);
    if (status == SM_OK) {
        if (session->sizing)
            session->job->touchable = sm_max(session->budget.workspace, FIRST_TRIAL_BYTES);
        watch_job(session->job);
        status = run_task(session);
        watch_job(NULL);
        session->usage = sm_job_usage(session->job);
        session->saves = session->job->saving.count;
        session->saving_seconds = session->job->saving.all_seconds;
        sm_status closed = sm_job_close(session->job);
        status = status == SM_OK ? closed : status;
    }
    session->job = NULL;
    unmap_workspace(space);
    shed_library_pages();
    return status;
}

/* A job that is refused early has not yet seen all that it will need. Dry runs, each in the
 * workspace that the one before asked for, find the rest. False if they could not get that far. */
static bool find_floor(session *session, size_t *needed)
{
    sm_error *error = session->error;
    sm_error trial = {.status = SM_NO_ROOM};
    sm_settings how = job_settings(session);
    /* The other ranks may not have been refused, so this one plans for them all. */
    sm_group imagined = sm_solo_group;
    imagined.size = how.group->size;
    how.group = &imagined;
    how.observer = (sm_observer){.progress = on_progress, .context = session};
    how.dry_run = session->dry_run = session->sizing = true;
    bool seen = session->rows > 0 && !session->shape_unknown;
    session->wants_census = !seen;
    session->error = &trial;
    for (int round = 0;
         round < MOST_TRIALS && trial.status == SM_NO_ROOM && !session->piped && !session->counted;
         round++) {
        trial.status = SM_OK;
        size_t bytes = sm_max(*needed, FIRST_TRIAL_BYTES);
        sm_status status = run_job(session, &how, bytes);
        *needed = sm_max(*needed, session->usage.floor_bytes);
        if (status == SM_NO_ROOM)
            *needed = sm_max(*needed, trial.needed_bytes);
        if (*needed <= bytes)
            break;
    }
    session->error = error;
    return seen || ((trial.status == SM_OK || (session->counted && trial.status == SM_NO_ROOM)) &&
                    !session->shape_unknown);
}

static sm_status refuse(session *session)
{
    sm_error *error = session->error;
    bool certain = find_floor(session, &error->needed_bytes);
    snprintf(error->message, sizeof error->message,
             "a budget of %s is too small for this job; use --memory %" PRIu64 "M%s%s",
             size_phrase(session->budget.bytes).text,
             mebibytes_for(&session->budget, error->needed_bytes),
             certain ? "" : ", or more if the data turns out to need it",
             settings.io == IO_MEMORY ? ", or leave out --io memory" : "");
    return SM_NO_ROOM;
}

static sm_status run_steps(session *session)
{
    const launch *launch = session->call->launch;
    const sm_group *group = &launch->world.group;
    sm_error *error = session->error;
    SM_TRY(choose_backend(&session->backend, error));
    SM_TRY(watch_signals(launch, error));
    SM_TRY(open_output(session));
    SM_TRY(open_scratch(session));
    if (session->leader && !session->dry_run &&
        (settings.json || session->task->output == FOLDER_OUTPUT))
        SM_TRY(open_summary(&session->summary, &session->scratch.volume, error));
    session->budget = divide_budget(settings.memory, &launch->world);

    sm_settings how = job_settings(session);
    sm_status status = run_job(session, &how, session->budget.workspace);
    SM_TRY(status == SM_NO_ROOM ? refuse(session) : status);

    /* Nothing is published unless every rank gets here. */
    int64_t peak = (int64_t)peak_resident_bytes();
    group->reduce(group, &peak, 1, SM_MAX);
    session->peak_bytes = (uint64_t)peak;
    if (!session->leader)
        return SM_OK;
    clear_progress();
    SM_TRY(session->dry_run ? print_plan(session) : report_outcome(session));
    /* Printing comes first, so that a run which fails in any way leaves an earlier result. */
    SM_TRY(flush_output(error));
    return check_signals(error);
}

sm_status run_session(const call *call, const task *task, sm_error *error)
{
    bool leader = call->launch->world.group.rank == 0;
    session session = {
        .call = call,
        .task = task,
        .error = error,
        .dry_run = settings.dry_run,
        .leader = leader,
        .talks = leader && !settings.quiet,
    };
    sm_status status = run_steps(&session);
    if (status == SM_IO_FAILED)
        name_scratch_folder(&session);

    close_summary(&session.summary);
    close_folder(&session.scratch);
    close_folder(&session.results);
    close_folder(&session.checkpoints);
    for (size_t part = 0; part < task->part_count; part++)
        close_folder(&session.parts[part]);
    return end_publication(status);
}
