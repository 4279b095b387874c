/* The actions that need no job: numbers, command lines, and the text files of a result. */
#include "tests/fuzz/actions.h"

#include "cli/input.h"
#include "cli/overview.h"
#include "cli/summary.h"
#include "cli/tune_grid.h"
#include "cli/tune_verdict.h"
#include "io/format/number.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

extern const command kmeans_command;
extern const command star_command;
extern const command tune_command;

static bool same_number(double a, double b)
{
    return isnan(a) ? isnan(b) : a == b && signbit(a) == signbit(b);
}

/* Gives where the number ends, or NULL. */
static const char *check_real(const char *text, const char *end, char mark, double *value)
{
    const char *after = sm_scan_real(text, end, mark, value);
    if (!after)
        return NULL;
    assert(after > text && after <= end);
    char *copy = strndup(text, (size_t)(after - text));
    char *point = strchr(copy, mark);
    if (point)
        *point = '.';
    char *copy_end = NULL;
    double wanted = strtod(copy, &copy_end);
    assert(same_number(*value, wanted) && copy_end - copy == after - text);
    free(copy);
    return after;
}

static void check_reals(const char *text, const char *end, char mark, char delimiter)
{
    double singly[MOST_WORDS];
    double together[MOST_WORDS];
    for (size_t count = 1, at = 0; count <= MOST_WORDS; count++) {
        const char *after = check_real(text + at, end, mark, &singly[count - 1]);
        assert(sm_scan_reals(text, end, mark, delimiter, count, together) == after);
        for (size_t index = 0; after && index < count; index++)
            assert(same_number(singly[index], together[index]));
        if (!after || after == end || *after != delimiter)
            return;
        at = (size_t)(after - text) + 1;
    }
}

sm_status fuzz_numbers(const call *call, sm_error *error)
{
    (void)error;
    const char *text = (const char *)fuzz_case.bytes;
    const char *marks = call->operands[0]; /* the decimal mark and the delimiter */
    check_reals(text, text + fuzz_case.size, marks[0], marks[1]);

    char *copy = strndup(text, fuzz_case.size);
    uint64_t found = 0;
    uint64_t wanted = 0;
    bool whole = strlen(copy) == fuzz_case.size && read_count(copy, &wanted);
    assert(sm_parse_unsigned(text, fuzz_case.size, &found) == whole);
    assert(!whole || found == wanted);
    free(copy);
    return SM_OK;
}

int split_words(char *text, size_t size, char *words[MOST_WORDS + 1])
{
    int count = 0;
    for (char *end; count < MOST_WORDS && (end = memchr(text, '\0', size)); text = end + 1) {
        words[count++] = text;
        size -= (size_t)(end + 1 - text);
    }
    words[count] = NULL;
    return count;
}

static void forget_options(const command *command)
{
    option_spec *option = NULL;
    for (size_t index = 0; (option = nth_option(command, index)); index++)
        option->given = NULL;
}

sm_status parse_afresh(call *call, int count, char **words, sm_error *error)
{
    forget_options(call->command);
    return parse_call(call, count, words, error);
}

static sm_status read_grid(const call *call, sm_error *error)
{
    grid grid;
    forget_options(&kmeans_command);
    forget_options(&star_command);
    return lay_out_grid(&grid, &(bench){.error = error}, call);
}

/* The values of the input's options are read only once there is a file. */
static sm_status read_scene_input(const call *scene, sm_error *error)
{
    input.stop_words = NULL;
    return fuzz_convert(scene, error);
}

sm_status fuzz_words(const call *scene, sm_error *error)
{
    static const command *const commands[] = {&kmeans_command, &star_command, &tune_command};
    char *words[MOST_WORDS + 1];
    int count = split_words((char *)fuzz_case.bytes, fuzz_case.size, words);
    unsigned which = 0;
    if (count == 0 || !find_choice("kmeans|star|tune", *words, &which) ||
        memchr(fuzz_case.bytes, '/', fuzz_case.size)) /* names no file outside the scene */
        return sm_fail(error, SM_WRONG_CALL, "the case is no call");

    /* The lists of a sweep must not point into an earlier case. */
    const char *lists[AXES];
    for (axis axis = 0; axis < AXES; axis++)
        lists[axis] = *list_options.options[axis].text;
    call call = {.command = commands[which]};
    sm_status status = parse_afresh(&call, count, words, error);
    if (status == SM_OK)
        status = call.command == &tune_command ? read_grid(&call, error)
                                               : read_scene_input(scene, error);
    for (axis axis = 0; axis < AXES; axis++)
        *list_options.options[axis].text = lists[axis];
    return status;
}

static void see_item(void *context, const json_t *item)
{
    (void)context;
    assert(item);
}

static sm_status read_summary(const char *folder, sm_error *error)
{
    json_t *head = NULL;
    SM_TRY(load_summary_head(folder, &head, error));
    json_decref(head);
    FILE *summary = NULL;
    SM_TRY(open_in_folder(folder, "summary.json", "re", &summary, error));
    sm_status status = read_saved_list(summary, "inputs", see_item, NULL, error);
    if (status == SM_OK)
        status = read_saved_list(summary, "passes", see_item, NULL, error);
    fclose(summary);
    return status;
}

sm_status fuzz_report(const call *call, sm_error *error)
{
    SM_TRY(read_summary(call->operands[0], error));
    return print_overview(call->operands[0], error);
}

static void hear(void *context, const char *sentence)
{
    (void)context;
    assert(*sentence);
}

sm_status fuzz_tune(const call *call, sm_error *error)
{
    const sweep *sweep = NULL;
    SM_TRY(load_sweep(&sweep, call->operands[0], error));
    for (size_t index = 0; index < sweep->count; index++)
        assert(tabulate(sweep, &sweep->standings[index]).count <= AXES + FIGURES);
    tell_checks(sweep, false, hear, NULL);
    for (enum cache_state cache = 0; cache < CACHE_STATES; cache++)
        tell_verdict(sweep, cache, hear, NULL);
    return SM_OK;
}
