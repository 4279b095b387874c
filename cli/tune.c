/* starmeans tune */
#include "config.h"

#include "cli/launch.h"
#include "cli/machine.h"
#include "cli/progress.h"
#include "cli/settings.h"
#include "cli/summary.h"
#include "cli/tune_grid.h"
#include "cli/tune_verdict.h"
#include "engine/arithmetic.h"

#include <errno.h>
#include <string.h>
#include <sys/utsname.h>

static uint32_t repeats = 3;
static struct {
    size_t done;
    size_t total;
} runs;

static const option_group tune_options = {
    "Options",
    (option_spec[]){
        OUTPUT_OPTIONS("DIR", "the folder for tune.csv and the summary"),
        {"repeats", "N", "timed runs of each setting", .count = &repeats, .least = 1,
         .most = MOST_REPEATS},
        {"json", NULL, "print the summary as JSON", .flag = &settings.json},
        {"quiet", NULL, "print no progress or result", .flag = &settings.quiet},
        {0},
    },
};

static void show_runs(void)
{
    if (!settings.quiet)
        show_progress("runs", 0, runs.done, runs.total);
}

/* The setting most likely to run: the largest budget that the machine has, and the defaults. */
static setting easiest_setting(const grid *grid)
{
    setting easiest = {{[CACHE] = WARM, [MEMORY] = grid->values[MEMORY][0], [RANKS] = 1}};
    for (size_t index = 0; index < grid->counts[MEMORY]; index++)
        easiest.on[MEMORY] = sm_max(easiest.on[MEMORY], grid->values[MEMORY][index]);
    easiest.on[MEMORY] = sm_min(easiest.on[MEMORY], machine_memory());
    return easiest;
}

/* Every setting runs once before any runs again, so that a slow spell does not fall on one. */
static sm_status run_trials(const grid *grid, bench *bench, FILE *table)
{
    bool failed[MOST_SETTINGS] = {false};
    write_trial_header(table);
    for (unsigned repeat = 0; repeat < repeats; repeat++) {
        for (size_t index = 0; index < grid->size; index++) {
            if (failed[index])
                continue;
            trial trial = {.setting = nth_setting(grid, index)};
            SM_TRY(run_trial(bench, &trial));
            write_trial(table, repeat, &trial);
            failed[index] = *trial.problem;
            runs.total -= failed[index] ? repeats - repeat - 1 : 0;
            runs.done++;
        }
    }
    return SM_OK;
}

static sm_status measure_grid(const grid *grid, bench *bench, const char *folder)
{
    runs.total = grid->size * repeats + 1;
    if (!settings.quiet)
        say(stderr, "Timing %s, with %s of each after one to rehearse.",
            counted(grid->size, "setting").text, counted(repeats, "run").text);
    SM_TRY(rehearse(bench, the_publication(), easiest_setting(grid)));
    runs.done++;
    FILE *table = NULL;
    SM_TRY(open_in_folder(folder, "tune.csv", "we", &table, bench->error));
    sm_status status = run_trials(grid, bench, table);
    clear_progress();
    sm_status closed = close_durably(table, "tune.csv", bench->error);
    return status == SM_OK ? closed : status;
}

static void print_line(const sweep_line *headings, const sweep_line *line)
{
    char text[LINE_BYTES];
    int length = 0;
    for (size_t index = 0; index < line->count; index++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%*s",
                           (int)sm_max(strlen(headings->cells[index].text), 6) + (index > 0),
                           line->cells[index].text);
    say(stdout, line->problem ? "%s  %s" : "%s%s", text, line->problem ? line->problem : "");
}

static void print_sentence(void *context, const char *sentence)
{
    (void)context;
    say(stdout, "%s", sentence);
}

static void print_sweep(const sweep *sweep, bool online)
{
    sweep_line headings = tabulate(sweep, NULL);
    print_line(&headings, &headings);
    for (size_t index = 0; index < sweep->count; index++) {
        sweep_line line = tabulate(sweep, &sweep->standings[index]);
        print_line(&headings, &line);
    }
    putchar('\n');
    tell_checks(sweep, online, print_sentence, NULL);
    for (enum cache_state cache = 0; cache < CACHE_STATES; cache++) {
        if (judge(sweep, cache).best)
            putchar('\n');
        tell_verdict(sweep, cache, print_sentence, NULL);
    }
}

static json_t *json_of_verdicts(const sweep *sweep)
{
    json_t *verdicts = json_object();
    for (enum cache_state cache = 0; cache < CACHE_STATES; cache++) {
        verdict found = judge(sweep, cache);
        if (found.best)
            json_object_set_new(verdicts, value_phrase(CACHE, cache).text,
                                json_pack("{ss sf sI ss}", "use",
                                          options_of(sweep, found.best).text, "seconds",
                                          to_microseconds(median(found.best, SECONDS)), "ties",
                                          (json_int_t)found.ties, "smallest_budget",
                                          options_of(sweep, found.frugal).text));
    }
    return verdicts;
}

static void name_first_input(void *path, const json_t *input)
{
    if (!*(char *)path)
        snprintf(path, PATH_MAX, "%s", text_of(input, "path"));
}

static json_t *json_of_machine(const bench *bench)
{
    char path[PATH_MAX] = "";
    (void)read_saved_list(bench->summary, "inputs", name_first_input, path, &(sm_error){0});
    char cpu[LINE_BYTES / 8];
    char file_system[LINE_BYTES / 8];
    struct utsname system = {0};
    uname(&system);
    processor_name(cpu, sizeof cpu);
    file_system_name(path, file_system, sizeof file_system);
    return json_pack("{so so si so}", "linux", json_of_text(system.release), "cpu",
                     json_of_text(*cpu ? cpu : system.machine), "cores", (int)machine_cores(1),
                     "file_system", json_of_text(file_system));
}

static sm_status summarize(const call *call, const bench *bench, const sweep *sweep, bool online)
{
    char job[LINE_BYTES] = "";
    for (size_t index = 0, length = 0; index < bench->word_count && length < sizeof job; index++)
        length += (size_t)snprintf(job + length, sizeof job - length, index ? " %s" : "%s",
                                   bench->words[index]);
    json_t *head =
        json_pack("{si ss ss so sI sI sb sb so}", "format", SUMMARY_FORMAT, "command", "tune",
                  "version", PACKAGE_VERSION, "job", json_of_text(job), "rows",
                  (json_int_t)count_of(bench->head, "rows"), "columns",
                  (json_int_t)count_of(bench->head, "columns"), "online", online, "same_result",
                  !sweep->digests_differ, "recommended", json_of_verdicts(sweep));
    const summary no_lists = {0};
    sm_status status =
        json_object_update_new(head, json_of_machine(bench)) == 0
            ? save_summary(&no_lists, head, call->command, the_publication()->folder, bench->error)
            : sm_fail_io(bench->error, "summary.json", "put together", -ENOMEM);
    if (status == SM_OK && settings.json)
        status = print_summary(&no_lists, head, call->command, stdout, bench->error);
    json_decref(head);
    return status;
}

static sm_status make_sweep(const call *call, const grid *grid, bench *bench, const sweep **sweep)
{
    sm_error *error = bench->error;
    SM_TRY(begin_publication(settings.output, settings.force ? SM_PUBLISH_FORCE : 0, error));
    SM_TRY(measure_grid(grid, bench, the_publication()->folder));
    SM_TRY(load_sweep(sweep, the_publication()->folder, error));
    SM_TRY(summarize(call, bench, *sweep, grid->online));
    if (!settings.json && !settings.quiet)
        print_sweep(*sweep, grid->online);
    return flush_output(error);
}

static sm_status run(const call *call, sm_error *error)
{
    grid grid;
    bench bench = {.waiting = show_runs, .error = error};
    const sweep *sweep = NULL;
    SM_TRY(lay_out_grid(&grid, &bench, call));
    SM_TRY(watch_signals(call->launch, error));
    sm_status status = make_sweep(call, &grid, &bench, &sweep);
    close_bench(&bench);
    SM_TRY(end_publication(status));
    /* The sweep is published all the same, since it is the evidence. */
    if (sweep && sweep->digests_differ && !grid.online)
        return sm_fail(error, SM_BAD_INPUT,
                       "%s/tune.csv: the runs gave different results; did the input change?",
                       settings.output);
    return SM_OK;
}

const command tune_command = {
    .name = "tune",
    .purpose = "Time a job under several budgets and backends, and recommend options.",
    .operands = "-- kmeans|star ARGUMENT...",
    .example = "--budgets 16M,64M,1G -o sweep -- kmeans embeddings.npy -k 256 --max-iter 10",
    .groups = {&tune_options, &list_options},
    .run = run,
};
