#include "balance/claims.h"

void sm_claims_start(sm_claims *claims, sm_range range, uint64_t grain, unsigned threads)
{
    atomic_store(&claims->next, range.first);
    claims->end = range.end;
    claims->grain = grain;
    claims->threads = threads;
}

bool sm_claim(sm_claims *claims, sm_range *stretch)
{
    stretch->first = atomic_load(&claims->next);
    do {
        uint64_t left = claims->end - stretch->first;
        if (left == 0)
            return false;
        uint64_t length = (left / (4ULL * claims->threads) / claims->grain + 1) * claims->grain;
        stretch->end = stretch->first + (length < left ? length : left);
    } while (!atomic_compare_exchange_weak(&claims->next, &stretch->first, stretch->end));
    return true;
}

sm_range sm_share(sm_range range, uint64_t index, uint64_t count)
{
    uint64_t each = (range.end - range.first) / count;
    uint64_t longer = (range.end - range.first) % count;
    uint64_t first = range.first + index * each + (index < longer ? index : longer);
    return (sm_range){first, first + each + (index < longer)};
}
