#include "cli/dry_run.h"

#include "cli/settings.h"
#include "cli/terminal.h"

#include <inttypes.h>
#include <string.h>

static json_t *phases; /* {phase: {region: bytes}}, in the order of their first mention */

static json_t *with_key(json_t *object, const char *key, json_t *initial)
{
    if (!json_object_get(object, key))
        json_object_set(object, key, initial);
    json_decref(initial);
    return json_object_get(object, key);
}

void record_region(void *context, const char *phase, const char *region, size_t bytes)
{
    const session *session = context;
    char name[LINE_BYTES];
    if (session->side_file && strcmp(phase, "import") == 0) {
        snprintf(name, sizeof name, "import of the %s", session->side_file);
        phase = name;
    }
    if (!phases)
        phases = json_object();
    json_t *sum = with_key(with_key(phases, phase, json_object()), region, json_integer(0));
    json_integer_set(sum, json_integer_value(sum) + (json_int_t)bytes);
}

static const char *unknown(const session *session)
{
    return session->shape_unknown
               ? "the data's shape, and so all that follows the import, until the input is read"
               : session->task->unknown;
}

static void print_phase(const char *phase, json_t *regions)
{
    const char *region = NULL;
    json_t *bytes = NULL;
    uint64_t total = 0;
    json_object_foreach(regions, region, bytes) total += (uint64_t)json_integer_value(bytes);
    say(stdout, "%-34s%9s", phase, size_phrase(total).text);
    json_object_foreach(regions, region, bytes)
        say(stdout, "  %-32s%9s", region, size_phrase((uint64_t)json_integer_value(bytes)).text);
}

static void print_for_people(const session *session, uint64_t floor_mebibytes)
{
    const budget *budget = &session->budget;
    say(stdout, "Budget: %s, of which the process itself takes %s.",
        size_phrase(budget->bytes).text, size_phrase(budget->reserve).text);
    say(stdout, "Backend %s, kernel %s, %s.", io_name(session->backend), session->usage.kernel,
        counted(session->usage.threads, "thread").text);
    putchar('\n');
    const char *phase = NULL;
    json_t *regions = NULL;
    json_object_foreach(phases, phase, regions) print_phase(phase, regions);
    putchar('\n');
    say(stdout, "Floor: --memory %" PRIu64 "M", floor_mebibytes);
    say(stdout, "Scratch space: %s",
        session->usage.scratch_bytes ? size_phrase(session->usage.scratch_bytes).text
        : unknown(session)           ? "none known yet"
                                     : "none");
    if (unknown(session))
        say(stdout, "Not known yet: %s.", unknown(session));
}

static sm_status print_as_json(const session *session, uint64_t floor_mebibytes)
{
    const command *command = session->call->command;
    json_t *head = json_pack(
        "{si ss sb sI sI sI sI sI sI ss ss si ss? sO?}", "format", SUMMARY_FORMAT, "command",
        command->name, "dry_run", true, "rows", (json_int_t)session->rows, "columns",
        (json_int_t)session->columns, "memory_bytes", (json_int_t)session->budget.bytes,
        "reserve_bytes", (json_int_t)session->budget.reserve, "floor_bytes",
        (json_int_t)floor_mebibytes << 20, "scratch_bytes",
        (json_int_t)session->usage.scratch_bytes, "io", io_name(session->backend), "kernel",
        session->usage.kernel, "threads", (int)session->usage.threads, "unknown", unknown(session),
        "phases", phases);
    sm_status status = print_summary(&session->summary, head, command, stdout, session->error);
    json_decref(head);
    return status;
}

sm_status print_plan(const session *session)
{
    uint64_t floor_mebibytes = mebibytes_for(&session->budget, session->usage.floor_bytes);
    if (settings.json)
        return print_as_json(session, floor_mebibytes);
    print_for_people(session, floor_mebibytes);
    return SM_OK;
}
