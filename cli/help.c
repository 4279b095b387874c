#include "cli/help.h"

#include "cli/terminal.h"

#include <inttypes.h>
#include <string.h>

enum {
    HELP_COLUMN = 26,
    PAGE_WIDTH = 80
};

bool asks_for_help(int count, char *const *words)
{
    for (int index = 1; index < count && strcmp(words[index], "--") != 0; index++)
        if (strcmp(words[index], "--help") == 0 || strcmp(words[index], "-h") == 0)
            return true;
    return false;
}

void print_program_help(const command *const *commands)
{
    puts("Usage: starmeans COMMAND [OPTION]...\n"
         "Cluster data of any size inside a memory budget.\n\nCommands:");
    for (; *commands; commands++)
        printf("  %-10s%s\n", (*commands)->name, (*commands)->purpose);
    puts("\n'starmeans COMMAND --help' lists a command's options, with an example.\n"
         "'starmeans --version' prints the version.");
}

/* Empty if there is none to show. */
static void describe_default(const option_spec *option, char *text, size_t capacity)
{
    *text = '\0';
    if (option->required || option->flag)
        return;
    if (option->otherwise)
        snprintf(text, capacity, "%s", option->otherwise);
    else if (option->text)
        snprintf(text, capacity, "%s", *option->text ? *option->text : "");
    else if (option->choice)
        snprintf(text, capacity, "%s", chosen_word(option).text);
    else if (option->size)
        snprintf(text, capacity, "%s", size_phrase(*option->size).text);
    else if (option->number)
        snprintf(text, capacity, "%g", *option->number);
    else
        snprintf(text, capacity, "%" PRIu64, option->count ? *option->count : *option->large_count);
}

/* Goes on from `column`, breaking lines between words. */
static void print_wrapped(const char *text, int column)
{
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > PAGE_WIDTH)
            column = printf("\n%*s", HELP_COLUMN - 1, "") - 1;
        column += printf(" %.*s", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_option(const option_spec *option)
{
    int column = option->letter ? printf("  -%c, ", option->letter) : printf("  ");
    column += printf("--%s", option->name);
    if (option->argument)
        column += printf(" %s", option->argument);
    if (column > HELP_COLUMN - 2)
        column = printf("\n") - 1;
    column += printf("%*s", HELP_COLUMN - 1 - column, "");

    char usual[LINE_BYTES / 4];
    char text[LINE_BYTES];
    describe_default(option, usual, sizeof usual);
    snprintf(text, sizeof text, *usual ? "%s (default: %s)" : "%s%s", option->help, usual);
    print_wrapped(text, column);
}

void print_command_help(const command *command)
{
    printf("Usage: starmeans %s", command->name);
    bool operands_last = takes_a_job(command);
    if (command->operands && !operands_last)
        printf(" %s", command->operands);
    const option_spec *option = NULL;
    for (size_t index = 0; (option = nth_option(command, index)); index++) {
        if (option->required && option->letter)
            printf(" -%c %s", option->letter, option->argument);
        else if (option->required)
            printf(" --%s %s", option->name, option->argument);
    }
    printf(" [OPTION]...%s%s\n%s\n", operands_last ? " " : "",
           operands_last ? command->operands : "", command->purpose);
    if (command->operands && strstr(command->operands, "INPUT"))
        puts("An INPUT is a file, a folder, @LIST with a file a line, or - for standard input.");
    for (size_t group = 0; group < MOST_GROUPS && command->groups[group]; group++) {
        if (command->groups[group]->title)
            printf("\n%s:\n", command->groups[group]->title);
        for (option = command->groups[group]->options; option->name; option++)
            print_option(option);
    }
    printf("\nExample:\n  starmeans %s %s\n", command->name, command->example);
}
