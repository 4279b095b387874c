/* The libFuzzer side of every target. It runs in a folder that targets.py has prepared, with a
 * subfolder for each scene: the words of a `command`, the files that it names, and a `sound` case.
 * One of those files is a link to CASE_DESCRIPTOR. The first byte of a case chooses the scene, and
 * the rest is that file. */
#include "tests/fuzz/actions.h"

#include "cli/input.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    CASE_DESCRIPTOR = 100,
    CASE_SECONDS = 10,
    MOST_SCENES = 32,
    MOST_FILE_BYTES = 1 << 16,
    STRETCHED_BYTES = 150000 /* more than the buffers that the jobs get */
};

static const struct action {
    const char *name;
    sm_status (*run)(const call *call, sm_error *error);
} actions[] = {
    {"convert", fuzz_convert}, {"assign", fuzz_assign},   {"score", fuzz_score},
    {"kmeans", fuzz_kmeans},   {"star", fuzz_star},       {"report", fuzz_report},
    {"tune", fuzz_tune},       {"numbers", fuzz_numbers}, {"words", fuzz_words},
};

typedef struct scene {
    int folder;
    char words[MOST_FILE_BYTES];
    size_t word_bytes;
} scene;

struct fuzz_case fuzz_case;
static scene scenes[MOST_SCENES];
static size_t scene_count;
static int home;
static timer_t case_timer;
static bool stretch;

static const option_group scene_options = {
    NULL,
    (option_spec[]){
        {"stretch", NULL, "repeat what follows the first line of the case", .flag = &stretch},
        {0},
    },
};

static const command scene_command = {
    .name = "scene",
    .operands = "INPUT...",
    .groups = {&scene_options, &job_options, &input_options, &feature_options},
};

static void require(bool done, const char *what)
{
    if (done)
        return;
    perror(what);
    abort();
}

static void show_case(const unsigned char *data, size_t size)
{
    const unsigned char *line_end = stretch ? memchr(data, '\n', size) : NULL;
    size_t rest = line_end ? (size_t)(data + size - line_end - 1) : 0;
    fuzz_case.size = size + (rest ? STRETCHED_BYTES / rest * rest : 0);
    fuzz_case.bytes = malloc(fuzz_case.size);
    memcpy(fuzz_case.bytes, data, size);
    for (size_t at = size; at < fuzz_case.size; at += rest)
        memcpy(fuzz_case.bytes + at, data + size - rest, rest);
    require(ftruncate(CASE_DESCRIPTOR, (off_t)fuzz_case.size) == 0 &&
                pwrite(CASE_DESCRIPTOR, fuzz_case.bytes, fuzz_case.size, 0) ==
                    (ssize_t)fuzz_case.size,
            "the case");
}

static sm_error play(scene *scene, const unsigned char *data, size_t size)
{
    char *words[MOST_WORDS + 1];
    int count = split_words(scene->words, scene->word_bytes, words);
    const struct action *action = actions;
    while (strcmp(action->name, *words) != 0)
        action++;
    sm_error error = {.status = SM_OK};
    call call = {.command = &scene_command};
    stretch = false;
    reset_job_options();
    require(parse_afresh(&call, count, words, &error) == SM_OK, error.message);

    show_case(data, size);
    require(fchdir(scene->folder) == 0, "the scene");
    sm_status status = action->run(&call, &error);
    assert(status == error.status && (status == SM_OK || error.message[0]));
    require(fchdir(home) == 0, "the target");
    free(fuzz_case.bytes);
    return error;
}

static size_t read_whole(int folder, const char *name, void *bytes)
{
    int descriptor = openat(folder, name, O_RDONLY);
    ssize_t size = read(descriptor, bytes, MOST_FILE_BYTES);
    require(size >= 0 && size < MOST_FILE_BYTES, name);
    close(descriptor);
    return (size_t)size;
}

/* A scene that refused its sound case would fuzz nothing but that refusal. */
static void load_scenes(void)
{
    static unsigned char sound[MOST_FILE_BYTES];
    for (; scene_count < MOST_SCENES; scene_count++) {
        scene *scene = &scenes[scene_count];
        phrase path = make_phrase("scenes/%zu", scene_count);
        scene->folder = open(path.text, O_DIRECTORY);
        if (scene->folder < 0)
            break;
        scene->word_bytes = read_whole(scene->folder, "command", scene->words);
        sm_error error = play(scene, sound, read_whole(scene->folder, "sound", sound));
        if (error.status != SM_OK) {
            say(stderr, "%s refuses its sound case: %s", path.text, error.message);
            abort();
        }
    }
    require(scene_count > 0, "scenes/0");
}

/* Limits are in CPU time, so that a busy machine neither shortens a run nor fakes a hang. */
static timer_t make_timer(int signal)
{
    timer_t timer = NULL;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    require(timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0, "a timer");
    return timer;
}

static void set_timer(timer_t timer, long seconds)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer declares it */
int LLVMFuzzerInitialize(int *count, char ***words)
{
    (void)count, (void)words;
    home = open(".", O_DIRECTORY);
    require(dup2(memfd_create("case", 0), CASE_DESCRIPTOR) == CASE_DESCRIPTOR, "the case");
    load_scenes();
    case_timer = make_timer(SIGABRT);
    const char *seconds = getenv("FUZZ_SECONDS");
    if (seconds) /* libFuzzer takes this signal as a request to finish */
        set_timer(make_timer(SIGUSR1), strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const unsigned char *data, size_t size)
{
    if (size == 0)
        return 0;
    set_timer(case_timer, CASE_SECONDS);
    play(&scenes[data[0] % scene_count], data + 1, size - 1);
    set_timer(case_timer, 0);
    return 0;
}
