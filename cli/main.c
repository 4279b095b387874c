/* The starmeans program: finds the command, and runs it. */
#include "config.h"

#include "cli/agreement.h"
#include "cli/help.h"
#include "cli/launch.h"
#include "cli/terminal.h"

#include <string.h>

/* Each is defined in the file of its name, as NAME_command. */
/* clang-format off */
#define COMMANDS(EACH) \
    EACH(kmeans) \
    EACH(assign) \
    EACH(star) \
    EACH(pairs) \
    EACH(score) \
    EACH(convert) \
    EACH(generate) \
    EACH(tune) \
    EACH(report)
/* clang-format on */

#define DECLARE(name) extern const command name##_command;
#define LIST(name) &name##_command,
COMMANDS(DECLARE)
static const command *const commands[] = {COMMANDS(LIST) NULL};

static const command *find_command(const char *name)
{
    const command *const *found = commands;
    while (*found && strcmp((*found)->name, name) != 0)
        found++;
    return *found;
}

static sm_status run_without_command(int count, char **words, sm_error *error)
{
    if (count < 2)
        return sm_fail(error, SM_WRONG_CALL, "a command is needed; see 'starmeans --help'");
    if (strcmp(words[1], "--version") == 0)
        puts(PACKAGE_STRING);
    else if (asks_for_help(2, words) || strcmp(words[1], "help") == 0)
        print_program_help(commands);
    else
        return sm_fail(error, SM_WRONG_CALL, "there is no command '%s'; see 'starmeans --help'",
                       words[1]);
    return SM_OK;
}

static sm_status run(int count, char **words, launch *launch, sm_error *error)
{
    bool help = count > 1 && strcmp(words[1], "help") == 0;
    const command *command = count > 1 + help ? find_command(words[1 + help]) : NULL;
    SM_TRY(start_launch(launch, command && command->parallel, error));
    if (!command)
        return run_without_command(count, words, error);
    if (command->set_defaults)
        command->set_defaults();
    call call = {.command = command, .launch = launch};
    if (!help && !asks_for_help(count, words)) {
        SM_TRY(parse_call(&call, count - 1, words + 1, error));
        SM_TRY(check_ranks_agree(&call, error));
        return command->run(&call, error);
    }
    if (launch->world.group.rank == 0)
        print_command_help(command);
    return SM_OK;
}

int main(int count, char **words)
{
    static launch launch; /* the thread that watches for signals outlives this call */
    sm_error error = {.status = SM_OK};
    prepare_process();
    if (run(count, words, &launch, &error) == SM_OK)
        (void)flush_output(&error);
    return end_launch(&launch, &error);
}
