#include "cli/options.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OPTIONS = 64,
    OPERAND_CODE = 1, /* getopt's, when the letters begin with '-' */
    FIRST_LONG_CODE = 256
};

option_spec *nth_option(const command *command, size_t index)
{
    for (size_t group = 0; group < MOST_GROUPS && command->groups[group]; group++)
        for (option_spec *option = command->groups[group]->options; option->name; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

option_spec *find_option(const command *command, const char *name)
{
    option_spec *option = NULL;
    for (size_t index = 0; (option = nth_option(command, index)); index++)
        if (strcmp(option->name, name) == 0)
            break;
    return option;
}

bool takes_a_job(const command *command)
{
    return command->operands && *command->operands == '-';
}

bool was_given(const call *call, const char *name)
{
    const option_spec *option = find_option(call->command, name);
    return option && option->given;
}

bool read_number(const char *text, double *number)
{
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && !*end && !text[strspn(text, "0123456789.eE+-")] && isfinite(*number);
}

bool read_count(const char *text, uint64_t *count)
{
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0;
}

/* A bare number is refused, since "--memory 64" never means bytes. */
static bool read_size(const char *text, uint64_t *size)
{
    const char *units = "KMGT";
    char *end = NULL;
    double count = strtod(text, &end);
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (!unit || end != text + strspn(text, "0123456789."))
        return false;
    double bytes = ldexp(count, 10 * (int)(unit - units + 1));
    *size = bytes < 0x1p56 ? (uint64_t)bytes : 0;
    return *size > 0;
}

bool find_choice(const char *choices, const char *word, unsigned *index)
{
    for (*index = 0;; ++*index) {
        size_t length = strcspn(choices, "|");
        if (strlen(word) == length && strncmp(choices, word, length) == 0)
            return true;
        if (!choices[length])
            return false;
        choices += length + 1;
    }
}

phrase nth_choice(const char *choices, unsigned index)
{
    for (; index > 0; index--)
        choices += strcspn(choices, "|") + 1;
    return make_phrase("%.*s", (int)strcspn(choices, "|"), choices);
}

phrase chosen_word(const option_spec *option)
{
    return nth_choice(option->argument, *option->choice - (unsigned)option->least);
}

static sm_status fail_value(const option_spec *option, const char *wanted, sm_error *error)
{
    if (option->letter)
        return sm_fail(error, SM_WRONG_CALL, "-%c '%s': expected %s", option->letter, option->given,
                       wanted);
    return sm_fail(error, SM_WRONG_CALL, "--%s '%s': expected %s", option->name, option->given,
                   wanted);
}

static sm_status set_count(const option_spec *option, sm_error *error)
{
    uint64_t widest = option->count ? UINT32_MAX : INT64_MAX; /* the most that JSON keeps */
    uint64_t most = option->most > 0 ? (uint64_t)option->most : widest;
    uint64_t least = (uint64_t)option->least;
    uint64_t value = 0;
    if (!read_count(option->given, &value) || value < least || value > most) {
        char wanted[128];
        snprintf(wanted, sizeof wanted, "a whole number from %s to %s", grouped(least).text,
                 grouped(most).text);
        return fail_value(option, wanted, error);
    }
    if (option->count)
        *option->count = (uint32_t)value;
    else
        *option->large_count = value;
    return SM_OK;
}

static sm_status set_number(const option_spec *option, sm_error *error)
{
    if (read_number(option->given, option->number) && *option->number >= option->least &&
        (option->most == 0 || *option->number <= option->most))
        return SM_OK;
    char wanted[128];
    if (option->most > 0)
        snprintf(wanted, sizeof wanted, "a number from %g to %g", option->least, option->most);
    else
        snprintf(wanted, sizeof wanted, "a number of at least %g", option->least);
    return fail_value(option, wanted, error);
}

sm_status set_option(option_spec *option, const char *text, sm_error *error)
{
    if (option->flag) {
        option->given = "";
        *option->flag = true;
        return SM_OK;
    }
    if (option->given && strcmp(option->given, text) != 0)
        return sm_fail(error, SM_WRONG_CALL, "--%s is given twice, as '%s' and as '%s'",
                       option->name, option->given, text);
    option->given = text;
    if (option->text) {
        *option->text = text;
        return *text ? SM_OK : fail_value(option, option->argument, error);
    }
    if (option->choice) {
        bool found = find_choice(option->argument, text, option->choice);
        *option->choice += (unsigned)option->least;
        return found ? SM_OK : fail_value(option, option->argument, error);
    }
    if (option->size)
        return read_size(text, option->size)
                   ? SM_OK
                   : fail_value(option, "a size with K, M or G, such as 64M", error);
    return option->number ? set_number(option, error) : set_count(option, error);
}

/* The command's options as getopt_long wants them. */
typedef struct getopt_tables {
    struct option names[MOST_OPTIONS + 1];
    char letters[2 * MOST_OPTIONS + sizeof "-:"];
} getopt_tables;

static int option_code(const option_spec *option, size_t index)
{
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)index;
}

static void fill_tables(getopt_tables *tables, const command *command)
{
    *tables = (getopt_tables){.letters = "-:"};
    char *letter = strchr(tables->letters, '\0');
    const option_spec *option = NULL;
    for (size_t index = 0; (option = nth_option(command, index)); index++) {
        assert(index < MOST_OPTIONS);
        tables->names[index] =
            (struct option){option->name, option->flag ? no_argument : required_argument, NULL,
                            option_code(option, index)};
        if (option->letter)
            *letter++ = option->letter;
        if (option->letter && !option->flag)
            *letter++ = ':';
    }
}

static option_spec *option_with_code(const command *command, int code)
{
    option_spec *option = NULL;
    for (size_t index = 0; (option = nth_option(command, index)); index++)
        if (option_code(option, index) == code)
            break;
    return option;
}

/* Says what is wrong with `word`, which names `option` or none. */
static sm_status fail_word(const command *command, const option_spec *option, const char *word,
                           sm_error *error)
{
    if (option && option->flag)
        return sm_fail(error, SM_WRONG_CALL, "%s: the option takes no value", word);
    if (option)
        return sm_fail(error, SM_WRONG_CALL, "%s needs a value: %s", word, option->argument);
    return sm_fail(error, SM_WRONG_CALL, "%s has no option %s; %ssee 'starmeans %s --help'",
                   command->name, word, takes_a_job(command) ? "put -- before the job, or " : "",
                   command->name);
}

static sm_status check_complete(const call *call, sm_error *error)
{
    const command *command = call->command;
    size_t least = command->operands ? 1 : 0;
    if (call->operand_count < least)
        return sm_fail(error, SM_WRONG_CALL, "%s needs %s; see 'starmeans %s --help'",
                       command->name, command->operands, command->name);
    if (call->operand_count > least && !(least && strstr(command->operands, "...")))
        return sm_fail(error, SM_WRONG_CALL, "%s has no use for '%s'; see 'starmeans %s --help'",
                       command->name, call->operands[least], command->name);
    const option_spec *option = NULL;
    for (size_t index = 0; (option = nth_option(command, index)); index++) {
        if (!option->required || option->given)
            continue;
        char letter[] = {option->letter, '\0'};
        return sm_fail(error, SM_WRONG_CALL, "%s needs %s%s %s: %s", command->name,
                       *letter ? "-" : "--", *letter ? letter : option->name, option->argument,
                       option->help);
    }
    return SM_OK;
}

sm_status parse_call(call *call, int count, char **words, sm_error *error)
{
    const command *command = call->command;
    getopt_tables tables;
    fill_tables(&tables, command);
    /* Operands gather at the front of `words`, over what has been read. */
    call->operands = (const char *const *)words;
    for (optind = 0;;) { /* 0 makes getopt forget an earlier call */
        const char *word = words[optind ? optind : 1];
        int code = getopt_long(count, words, tables.letters, tables.names, NULL);
        option_spec *option = option_with_code(command, code);
        if (code == -1) {
            while (optind < count)
                words[call->operand_count++] = words[optind++];
            return check_complete(call, error);
        }
        if (code == OPERAND_CODE)
            words[call->operand_count++] = optarg;
        else if (!option)
            return fail_word(command, option_with_code(command, optopt), word, error);
        else if (optarg == words[optind - 1] && strncmp(optarg, "--", 2) == 0) /* "-o --force" */
            return fail_word(command, option, word, error);
        else
            SM_TRY(set_option(option, optarg, error));
    }
}
