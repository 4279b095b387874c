#include "cli/launch.h"

#include "cli/machine.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "io/window.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    EXIT_FAILED_JOB = 1,
    EXIT_WRONG_CALL = 2,
    GRACE_SECONDS = 2, /* for a job to stop by itself; one that waits for input never does */
    LOOKS_PER_SECOND = 100,
    WATCHER_STACK_BYTES = 256 * 1024
};

static struct {
    const launch *launch;
    const sm_job *job;
    sm_publication publication;
    pthread_mutex_t lock;
    sem_t signalled;
    _Atomic int signal;
    void *_Atomic fault;
    atomic_bool offered; /* to resume */
    bool begun;          /* the publication, so a checkpoint in it is this job's */
    bool ended;          /* the main thread has settled the exit status */
} watch = {.lock = PTHREAD_MUTEX_INITIALIZER};

void prepare_process(void)
{
    /* Otherwise a result file could take the place of a closed stream, and get its text. */
    int descriptor = 0;
    while (descriptor >= 0 && descriptor <= STDERR_FILENO)
        descriptor = open("/dev/null", O_RDONLY);
    close(descriptor);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
#ifdef M_ARENA_MAX
    /* What a library frees in the arena of another thread could not be given back. */
    mallopt(M_ARENA_MAX, 1);
#endif
}

static void abandon_publication(void)
{
    (void)end_publication(SM_CANCELLED);
}

sm_status start_launch(launch *launch, bool parallel, sm_error *error)
{
    launch->world = (sm_world){.group = sm_solo_group, .host_ranks = 1};
    if (parallel && !sm_world_start(&launch->world))
        return sm_fail(error, SM_WRONG_CALL,
                       "this build has no MPI; run it without a launcher, or configure --with-mpi");
    launch->world.doomed = abandon_publication;
    launch->started = sm_seconds();
    return SM_OK;
}

static void report(const launch *launch, const char *message)
{
    clear_progress();
    if (launch->world.group.size > 1)
        say(stderr, "starmeans: rank %d: %s", launch->world.group.rank, message);
    else
        say(stderr, "starmeans: %s", message);
}

static void offer_to_resume(void)
{
    if (watch.begun && sm_publication_has_checkpoint(&watch.publication) &&
        !atomic_exchange(&watch.offered, true))
        say(stderr,
            "The work so far is saved in %s. To continue, repeat the command with --resume.",
            watch.publication.partial);
}

int end_launch(const launch *launch, const sm_error *error)
{
    if (error->status == SM_OK) {
        sm_world_stop(&launch->world);
        return 0;
    }
    int status = error->status == SM_WRONG_CALL ? EXIT_WRONG_CALL : EXIT_FAILED_JOB;
    if (sm_world_fails_first(&launch->world))
        report(launch, error->message);
    if (error->status == SM_CANCELLED || error->status == SM_IO_FAILED)
        offer_to_resume();
    sm_world_abort(&launch->world, status);
    return status;
}

static void on_signal(int number, siginfo_t *information, void *context)
{
    (void)context;
    int saved = errno;
    bool fault = number == SIGBUS && information->si_code > 0; /* not sent by a process */
    if (fault)
        watch.fault = information->si_addr;
    watch.signal = number;
    sem_post(&watch.signalled);
    if (fault)
        for (;;) /* the thread would only fault again */
            pause();
    errno = saved;
}

static void report_fault(void)
{
    char name[LINE_BYTES / 2];
    char message[LINE_BYTES];
    mapped_file_name(watch.fault, name, sizeof name);
    snprintf(message, sizeof message,
             "%s: cannot read a mapped page; was the file changed during the run?", name);
    report(watch.launch, message);
}

void watch_job(const sm_job *job)
{
    pthread_mutex_lock(&watch.lock);
    watch.job = job;
    pthread_mutex_unlock(&watch.lock);
}

static bool has_work_to_save(void)
{
    pthread_mutex_lock(&watch.lock);
    bool behind = watch.job && watch.job->saving.behind;
    pthread_mutex_unlock(&watch.lock);
    return behind;
}

/* Launchers and timeout(1) may send one signal twice, so only a later one ends the wait. */
static void await_save(void)
{
    const int grace = GRACE_SECONDS * LOOKS_PER_SECOND;
    for (int64_t looks = 0; !watch.fault && has_work_to_save(); looks++) {
        if (looks == grace && watch.launch->world.group.rank == 0) {
            clear_progress();
            say(stderr, "Note: stopping after the next checkpoint; signal again to stop at once");
        }
        if (sem_trywait(&watch.signalled) == 0 && looks >= grace)
            return;
        usleep(1000000 / LOOKS_PER_SECOND);
    }
}

static void *await_signal(void *unused)
{
    while (sem_wait(&watch.signalled) != 0)
        continue;
    bool launched = watch.launch->world.launched;
    await_save();
    if (!watch.fault && !launched && !has_work_to_save())
        sleep(GRACE_SECONDS);
    pthread_mutex_lock(&watch.lock);
    sm_publication_discard(&watch.publication);
    if (watch.fault) {
        report_fault();
    } else if (launched) {
        /* The launcher names a rank that a signal ended, unless it sent the signal itself. */
        offer_to_resume();
        signal(watch.signal, SIG_DFL);
        raise(watch.signal);
    } else if (!watch.ended) {
        report(watch.launch, "the job was cancelled");
        offer_to_resume();
    } else {
        return unused;
    }
    _exit(EXIT_FAILED_JOB);
}

sm_status watch_signals(const launch *launch, sm_error *error)
{
    watch.launch = launch;
    sem_init(&watch.signalled, 0, 0);
    pthread_t watcher;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WATCHER_STACK_BYTES); /* too small for a huge page */
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int code = pthread_create(&watcher, &attributes, await_signal, NULL);
    pthread_attr_destroy(&attributes);
    if (code != 0)
        return sm_fail_io(error, "signals", "start a thread", -code);

    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGBUS};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) {
        struct sigaction before;
        if (sigaction(numbers[index], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[index], &action, NULL); /* what nohup ignores stays ignored */
    }
    return SM_OK;
}

bool asked_to_stop(void)
{
    return watch.signal && !watch.fault;
}

sm_status check_signals(sm_error *error)
{
    return asked_to_stop() ? sm_fail(error, SM_CANCELLED, "the job was cancelled") : SM_OK;
}

sm_publication *the_publication(void)
{
    return &watch.publication;
}

sm_status begin_publication(const char *path, unsigned flags, sm_error *error)
{
    pthread_mutex_lock(&watch.lock);
    sm_status status = sm_publication_begin(&watch.publication, path, flags, error);
    watch.begun = status == SM_OK;
    pthread_mutex_unlock(&watch.lock);
    return status;
}

sm_status end_publication(sm_status status)
{
    pthread_mutex_lock(&watch.lock);
    if (status == SM_OK && watch.publication.locked)
        status = sm_publish(&watch.publication);
    sm_publication_discard(&watch.publication);
    watch.ended = true;
    pthread_mutex_unlock(&watch.lock);
    return status;
}
