#include "cli/tune_grid.h"

#include "cli/input.h"
#include "cli/settings.h"
#include "engine/arithmetic.h"
#include "io/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

extern const command kmeans_command;
extern const command star_command;

static const char *lists[AXES] = {
    [CACHE] = "cold,warm", [MEMORY] = "8M,64M,1G", [BACKEND] = "read,mmap,uring",
    [DIRECT] = "off",      [READAHEAD] = "1M",     [RANKS] = "1",
};

const option_group list_options = {
    NULL,
    (option_spec[]){
        {"cache", "LIST", "cold: every pass reads from the device; warm: from the page cache",
         .text = &lists[CACHE]},
        {"budgets", "LIST", "values of --memory", .text = &lists[MEMORY]},
        {"backends", "LIST", "values of --io", .text = &lists[BACKEND]},
        {"direct", "LIST", "off, on, or both as off,on", .text = &lists[DIRECT]},
        {"readahead", "LIST", "values of --readahead", .text = &lists[READAHEAD]},
        {"threads", "LIST", "values of --threads", "the job's default", .text = &lists[THREADS]},
        {"ranks", "LIST", "numbers of processes; more than one run under mpirun",
         .text = &lists[RANKS]},
        {0},
    },
};

static sm_status add_value(grid *grid, axis axis, const char *word, sm_error *error)
{
    const char *name = list_options.options[axis].name;
    unsigned choice = 0;
    uint64_t value = 0;
    option_spec item = {.name = name, .argument = axes[axis].choices};
    if (axes[axis].choices)
        item.choice = &choice;
    else if (axes[axis].size)
        item.size = &value;
    else
        item =
            (option_spec){.name = name, .large_count = &value, .least = 1, .most = SM_MOST_THREADS};
    SM_TRY(set_option(&item, word, error));
    value = axes[axis].size ? sm_max(value / 1024, 1) * 1024 : value + choice;
    for (size_t index = 0; index < grid->counts[axis]; index++)
        if (grid->values[axis][index] == value)
            return sm_fail(error, SM_WRONG_CALL, "--%s: %s is listed twice", name, word);
    if (grid->counts[axis] == MOST_VALUES)
        return sm_fail(error, SM_WRONG_CALL, "--%s: at most %d at a time", name, MOST_VALUES);
    grid->values[axis][grid->counts[axis]++] = value;
    return SM_OK;
}

static sm_status read_list(grid *grid, axis axis, const char *list, sm_error *error)
{
    if (!list) {
        grid->counts[axis] = 1;
        return SM_OK;
    }
    char typed[LINE_BYTES];
    if (snprintf(typed, sizeof typed, "%s", list) >= (int)sizeof typed)
        return sm_fail(error, SM_WRONG_CALL, "--%s: the list is too long",
                       list_options.options[axis].name);
    for (char *rest = typed; rest;)
        SM_TRY(add_value(grid, axis, strsep(&rest, ","), error));
    return SM_OK;
}

static sm_status check_file(const char *path, sm_error *error)
{
    if (is_pipe(path))
        return sm_fail(error, SM_WRONG_CALL,
                       "%s: a pipe can be read only once; save it in a file for tune", path);
    return sm_lies_within(path, settings.output) ? refuse_to_replace(path, error) : SM_OK;
}

static sm_status check_job(const call *job, sm_error *error)
{
    static const char *const needless[] = {"output", "dry-run", "evict", "resume"};
    for (size_t index = 0; index < sizeof needless / sizeof *needless; index++)
        if (was_given(job, needless[index]))
            return sm_fail(error, SM_WRONG_CALL, "leave --%s out of the job, since tune decides it",
                           needless[index]);
    for (size_t index = 0; index < job->operand_count; index++)
        SM_TRY(check_file(job->operands[index], error));
    static const char *const with_files[] = {"weights", "init", "stop-words"};
    for (size_t index = 0; index < sizeof with_files / sizeof *with_files; index++) {
        const option_spec *option = find_option(job->command, with_files[index]);
        if (option && option->given)
            SM_TRY(check_file(option->given, error));
    }
    return SM_OK;
}

/* Parsing reorders the words and sets the shared variables, so it gets copies of both. */
static sm_status parse_job(call *job, const call *tune, sm_error *error)
{
    char **words = calloc(tune->operand_count + 1, sizeof *words);
    if (!words)
        return sm_fail_io(error, "the job", "read", -ENOMEM);
    memcpy(words, tune->operands, tune->operand_count * sizeof *words);
    struct settings own = settings;
    find_option(job->command, "output")->required = false;
    sm_status status = parse_call(job, (int)tune->operand_count, words, error);
    if (status == SM_OK)
        status = check_job(job, error);
    settings = own;
    free(words);
    return status;
}

sm_status lay_out_grid(grid *grid, bench *bench, const call *call)
{
    sm_error *error = bench->error;
    bool kmeans = strcmp(*call->operands, kmeans_command.name) == 0;
    if (!kmeans && strcmp(*call->operands, star_command.name) != 0)
        return sm_fail(error, SM_WRONG_CALL, "tune runs kmeans or star, not '%s'", *call->operands);
    struct call job = {.command = kmeans ? &kmeans_command : &star_command};
    SM_TRY(parse_job(&job, call, error));
    bench->words = call->operands;
    bench->word_count = call->operand_count;

    const option_spec *algorithm = find_option(job.command, "algorithm");
    *grid = (struct grid){.size = 1, .online = algorithm && *algorithm->choice == SM_ONLINE};
    for (axis axis = 0; axis < AXES; axis++) {
        const option_spec *own = find_option(job.command, axes[axis].name);
        const char *fixed = own && own->given && own->flag ? "on" : own ? own->given : NULL;
        if (fixed && list_options.options[axis].given)
            return sm_fail(error, SM_WRONG_CALL, "the job has --%s, and tune has --%s; drop one",
                           axes[axis].name, list_options.options[axis].name);
        bench->fixed[axis] = fixed != NULL;
        SM_TRY(read_list(grid, axis, fixed ? fixed : lists[axis], error));
        grid->size *= grid->counts[axis];
    }
    if (grid->size > MOST_SETTINGS)
        return sm_fail(error, SM_WRONG_CALL, "the lists make %s; shorten them to at most %d",
                       counted(grid->size, "setting").text, MOST_SETTINGS);
    return SM_OK;
}

setting nth_setting(const grid *grid, size_t index)
{
    setting found;
    for (axis axis = AXES; axis-- > 0; index /= grid->counts[axis])
        found.on[axis] = grid->values[axis][index % grid->counts[axis]];
    return found;
}
