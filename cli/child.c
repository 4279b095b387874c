#include "cli/child.h"

#include "cli/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    POLL_MICROSECONDS = 20 * 1000,
    SECTOR_BYTES = 512
};

#define OWN_PREFIX "starmeans: "

sm_status open_memory_file(FILE **file, sm_error *error)
{
    int descriptor = memfd_create("starmeans", MFD_CLOEXEC);
    *file = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
    return *file ? SM_OK : sm_fail_io(error, "a file in memory", "create", -errno);
}

static void redirect(posix_spawn_file_actions_t *actions, FILE *file, int descriptor)
{
    if (file && fseek(file, 0, SEEK_SET) == 0)
        posix_spawn_file_actions_adddup2(actions, fileno(file), descriptor);
    else
        posix_spawn_file_actions_addopen(actions, descriptor, "/dev/null", O_RDWR, 0);
}

static int start(const child *child, FILE *errors, pid_t *process)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    redirect(&actions, child->input, STDIN_FILENO);
    redirect(&actions, child->output, STDOUT_FILENO);
    redirect(&actions, errors, STDERR_FILENO);
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, the child's status would be lost */
    int code = posix_spawnp(process, *child->words, &actions, NULL, (char **)child->words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return -code;
}

static int await(child *child, pid_t process)
{
    int status = 0;
    struct rusage usage = {0};
    for (bool told = false; wait4(process, &status, WNOHANG, &usage) == 0;) {
        if (asked_to_stop() && !told)
            told = kill(process, SIGTERM) == 0;
        if (child->waiting)
            child->waiting();
        usleep(POLL_MICROSECONDS);
    }
    child->device_bytes = (uint64_t)usage.ru_inblock * SECTOR_BYTES;
    return status;
}

/* This program's own error if there is one, and otherwise the first line that holds words. */
static void find_complaint(child *child, FILE *errors, int status)
{
    char *complaint = child->complaint;
    fseek(errors, 0, SEEK_SET);
    for (char line[sizeof child->complaint]; fgets(line, sizeof line, errors);) {
        line[strcspn(line, "\n")] = '\0';
        bool own = strncmp(line, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
        if (own || !*complaint)
            snprintf(complaint, sizeof child->complaint, "%s",
                     line + (own ? strlen(OWN_PREFIX) : strspn(line, " -^")));
        if (own)
            return;
    }
    if (WIFSIGNALED(status))
        snprintf(complaint, sizeof child->complaint, "ended by a signal: %s",
                 strsignal(WTERMSIG(status)));
    else if (!*complaint)
        snprintf(complaint, sizeof child->complaint, "ended with status %d", WEXITSTATUS(status));
}

sm_status run_child(child *child, sm_error *error)
{
    FILE *errors = NULL;
    SM_TRY(open_memory_file(&errors, error));
    pid_t process = 0;
    child->start_code = start(child, errors, &process);
    int status = child->start_code < 0 ? 0 : await(child, process);
    if (child->start_code < 0)
        snprintf(child->complaint, sizeof child->complaint, "cannot start %s: %s", *child->words,
                 strerror(-child->start_code));
    else if (status != 0)
        find_complaint(child, errors, status);
    fclose(errors);
    return check_signals(error);
}
