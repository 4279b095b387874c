#include "cli/tune_trial.h"

#include "cli/child.h"
#include "cli/input.h"
#include "cli/launch.h"
#include "cli/machine.h"
#include "cli/summary.h"
#include "io/page_cache.h"
#include "io/result_files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_ADDED_WORDS = 2 * AXES + 12
};

typedef struct command_line {
    const char **words;
    size_t count;
    phrase names[AXES];
    phrase values[AXES];
} command_line;

static void add(command_line *line, const char *word)
{
    line->words[line->count++] = word;
}

/* The added options come before the job's own words, which may hold a "--". */
static void compose(command_line *line, const bench *bench, setting setting)
{
    for (axis axis = 0; axis < AXES; axis++) {
        line->names[axis] = make_phrase("--%s", axes[axis].name);
        line->values[axis] = value_phrase(axis, setting.on[axis]);
    }
    if (setting.on[RANKS] > 1) {
        add(line, "mpirun");
        add(line, "-n");
        add(line, line->values[RANKS].text);
    }
    add(line, bench->program);
    add(line, bench->words[0]);
    add(line, "--quiet");
    add(line, "-o");
    add(line, bench->folder);
    if (setting.on[CACHE] == COLD)
        add(line, "--evict");
    for (axis axis = MEMORY; axis <= THREADS; axis++) {
        if (bench->fixed[axis] || !setting.on[axis]) /* 0 is the default wherever it can occur */
            continue;
        add(line, line->names[axis].text);
        if (axis != DIRECT)
            add(line, line->values[axis].text);
    }
    memcpy(line->words + line->count, bench->words + 1, (bench->word_count - 1) * sizeof(char *));
}

static sm_status run_job(const bench *bench, trial *trial)
{
    sm_result_folder earlier = {.path = bench->folder, .error = bench->error};
    if (access(bench->folder, F_OK) == 0)
        SM_TRY(sm_clear_folder(earlier, false));
    command_line line = {.words = calloc(bench->word_count + MOST_ADDED_WORDS, sizeof(char *))};
    if (!line.words)
        return sm_fail_io(bench->error, "the job", "start", -ENOMEM);
    compose(&line, bench, trial->setting);
    child job = {.words = line.words, .waiting = bench->waiting};
    sm_status status = run_child(&job, bench->error);
    free(line.words);
    snprintf(trial->problem, sizeof trial->problem, "%s", job.complaint);
    trial->measures[DEVICE_BYTES] = (double)job.device_bytes;
    return status;
}

static void add_input(void *context, const json_t *input)
{
    bench *bench = context;
    bench->input_bytes += sm_bytes_under(text_of(input, "path"));
    (void)check_not_replaced(text_of(input, "path"), bench->error);
}

sm_status rehearse(bench *bench, const sm_publication *publication, setting setting)
{
    if (!realpath("/proc/self/exe", bench->program))
        return sm_fail_io(bench->error, "/proc/self/exe", "find this program", -errno);
    SM_TRY(sm_join_path(bench->folder, publication->partial, SM_TRIAL_NAME, bench->error));
    trial trial = {.setting = setting};
    SM_TRY(run_job(bench, &trial));
    if (*trial.problem)
        return sm_fail(bench->error, SM_BAD_INPUT, "%s", trial.problem);
    SM_TRY(load_summary_head(bench->folder, &bench->head, bench->error));
    SM_TRY(open_in_folder(bench->folder, "summary.json", "re", &bench->summary, bench->error));
    SM_TRY(read_saved_list(bench->summary, "inputs", add_input, bench, bench->error));
    return sm_failure(bench->error);
}

void close_bench(bench *bench)
{
    json_decref(bench->head);
    if (bench->summary)
        fclose(bench->summary);
}

static void prepare_file(void *context, const json_t *input)
{
    const setting *setting = context;
    if (setting->on[CACHE] == COLD)
        sm_make_cold(text_of(input, "path"));
    else if (!asked_to_stop())
        sm_make_warm(text_of(input, "path"));
}

/* The ranks work side by side, so their times are averaged. */
static void add_pass(void *context, const json_t *pass)
{
    trial *trial = context;
    double ranks = (double)trial->setting.on[RANKS];
    trial->measures[COMPUTE] += number_of(pass, "compute_seconds") / ranks;
    trial->measures[IO_WAIT] += number_of(pass, "io_seconds") / ranks;
    trial->measures[COMMUNICATION] += number_of(pass, "communication_seconds") / ranks;
    trial->measures[READ_BYTES] += number_of(pass, "bytes");
}

static sm_status read_measures(const bench *bench, trial *trial)
{
    json_t *head = NULL;
    SM_TRY(load_summary_head(bench->folder, &head, bench->error));
    trial->measures[SECONDS] = number_of(head, "seconds");
    trial->measures[PEAK_BYTES] = number_of(head, "peak_rss_bytes");
    snprintf(trial->digest, sizeof trial->digest, "%s", text_of(head, "digest"));
    json_decref(head);
    return read_saved_passes(bench->folder, add_pass, trial, bench->error);
}

static const char *foreseen_problem(const bench *bench, setting setting)
{
    uint64_t memory = machine_memory();
    if (setting.on[MEMORY] > memory / setting.on[RANKS])
        return "the budget is more than this machine's memory";
    if (setting.on[CACHE] == WARM && bench->input_bytes > memory)
        return "the input is larger than this machine's memory, so it is never warm";
    return NULL;
}

sm_status run_trial(bench *bench, trial *trial)
{
    const char *problem = foreseen_problem(bench, trial->setting);
    if (problem) {
        snprintf(trial->problem, sizeof trial->problem, "%s", problem);
        return SM_OK;
    }
    SM_TRY(read_saved_list(bench->summary, "inputs", prepare_file, &trial->setting, bench->error));
    SM_TRY(run_job(bench, trial));
    if (!*trial->problem)
        return read_measures(bench, trial);
    /* A message may begin with a file's name, or "--", which a spreadsheet would take for a sum. */
    char cause[sizeof trial->problem - sizeof "failed: "];
    excerpt(cause, sizeof cause, trial->problem, SIZE_MAX);
    snprintf(trial->problem, sizeof trial->problem, "failed: %s", cause);
    return SM_OK;
}
