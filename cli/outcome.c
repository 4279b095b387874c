#include "config.h"

#include "cli/outcome.h"

#include "cli/machine.h"
#include "cli/settings.h"
#include "cli/terminal.h"
#include "engine/arithmetic.h"
#include "io/digest.h"
#include "io/window.h"

#include <errno.h>

static double seconds(const session *session)
{
    return sm_seconds() - session->call->launch->started;
}

static uint64_t peak_bytes(const session *session)
{
    return sm_max(session->peak_bytes, peak_resident_bytes());
}

static json_t *running_facts(const session *session)
{
    return json_pack("{sf sI sI ss ss si si sI sf}", "seconds", to_microseconds(seconds(session)),
                     "memory_bytes", (json_int_t)session->budget.bytes, "peak_rss_bytes",
                     (json_int_t)peak_bytes(session), "io", io_name(session->backend), "kernel",
                     session->usage.kernel, "threads", (int)session->usage.threads, "ranks",
                     session->call->launch->world.group.size, "checkpoints",
                     (json_int_t)session->saves, "checkpoint_seconds",
                     to_microseconds(session->saving_seconds));
}

/* Saves and prints the summary of the files in `folder`, as far as each is due. */
static sm_status summarize(const session *session, json_t *facts, const char *folder, bool printed)
{
    const command *command = session->call->command;
    output_kind output = session->task->output;
    char digest[SM_DIGEST_BYTES];
    if (output != NO_OUTPUT)
        SM_TRY(sm_digest_folder(folder, digest, session->error));
    json_t *head = json_pack("{si ss ss sI sI}", "format", SUMMARY_FORMAT, "command", command->name,
                             "version", PACKAGE_VERSION, "rows", (json_int_t)session->rows,
                             "columns", (json_int_t)session->columns);
    sm_status status = SM_OK;
    if (json_object_update(head, facts) != 0 ||
        json_object_update_new(head, running_facts(session)) != 0 ||
        (output != NO_OUTPUT && json_object_set_new(head, "digest", json_string(digest)) != 0))
        status = sm_fail_io(session->error, "summary.json", "put together", -ENOMEM);
    if (status == SM_OK && output == FOLDER_OUTPUT)
        status = save_summary(&session->summary, head, command, folder, session->error);
    if (status == SM_OK && printed)
        status = print_summary(&session->summary, head, command, stdout, session->error);
    json_decref(head);
    return status;
}

/* A divided result's own summary lists the facts of its parts, which `listed` gathers. */
static sm_status report_part(const session *session, size_t part, json_t *listed)
{
    const task *task = session->task;
    char folder[2 * PATH_MAX];
    snprintf(folder, sizeof folder, listed ? "%s/%s" : "%s%s", the_publication()->folder,
             listed ? task->part_names[part] : "");
    json_t *facts = task->facts ? task->facts(part) : json_object();
    sm_status status =
        task->add_file_facts ? task->add_file_facts(folder, facts, session->error) : SM_OK;
    if (status == SM_OK && (settings.json || task->output == FOLDER_OUTPUT))
        status = summarize(session, facts, folder, settings.json && !listed);
    if (listed) {
        json_object_set_new(facts, "folder", json_string(task->part_names[part]));
        json_array_append(listed, facts);
    }
    json_decref(facts);
    SM_TRY(status);
    if (settings.json || settings.quiet || !task->tell)
        return SM_OK;
    return task->tell(part, folder, session->error);
}

static sm_status report_parts(const session *session)
{
    json_t *facts = json_pack("{s[]}", "results");
    sm_status status = SM_OK;
    for (size_t part = 0; status == SM_OK && part < session->task->part_count; part++)
        status = report_part(session, part, json_object_get(facts, "results"));
    if (status == SM_OK)
        status = summarize(session, facts, the_publication()->folder, settings.json);
    json_decref(facts);
    return status;
}

sm_status report_outcome(const session *session)
{
    SM_TRY(session->task->part_count ? report_parts(session) : report_part(session, 0, NULL));
    if (settings.json || settings.quiet || session->task->output == NO_OUTPUT)
        return SM_OK;
    say(stdout, "Wrote %s in %s. Peak memory%s: %s of %s.", settings.output,
        time_phrase(seconds(session)).text,
        session->call->launch->world.group.size > 1 ? " of a rank" : "",
        size_phrase(peak_bytes(session)).text, size_phrase(session->budget.bytes).text);
    return SM_OK;
}
