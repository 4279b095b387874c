#include "cli/agreement.h"

#include "cli/launch.h"

#include <string.h>
#include <xxhash.h>

static uint64_t hash_of(const char *text, uint64_t seed)
{
    return text ? XXH64(text, strlen(text), seed) : 0;
}

static sm_status check_same(const call *call, uint64_t hash, const char *what, sm_error *error)
{
    const sm_group *group = &call->launch->world.group;
    int64_t extremes[] = {(int64_t)(hash >> 1), -(int64_t)(hash >> 1)};
    group->reduce(group, extremes, 2, SM_MAX);
    if (extremes[0] == -extremes[1])
        return SM_OK;
    return sm_fail(error, SM_WRONG_CALL,
                   "the ranks share one job, but differ in %s; give them all the same", what);
}

sm_status check_ranks_agree(const call *call, sm_error *error)
{
    SM_TRY(check_same(call, hash_of(call->command->name, 0), "their command", error));
    uint64_t operands = 0;
    for (size_t index = 0; index < call->operand_count; index++)
        operands = hash_of(call->operands[index], operands);
    SM_TRY(check_same(call, operands, "their inputs", error));
    const option_spec *option = NULL;
    for (size_t index = 0; (option = nth_option(call->command, index)); index++)
        if (!option->local)
            SM_TRY(check_same(call, hash_of(option->given, 0),
                              make_phrase("--%s", option->name).text, error));
    return SM_OK;
}
