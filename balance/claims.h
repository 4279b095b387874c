/* Threads divide a range of work by claiming stretches of it: long ones first, which suits the
 * kernel's prefetch, and short ones near the end, so that they finish together. */
#ifndef SM_BALANCE_CLAIMS_H
#define SM_BALANCE_CLAIMS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct sm_range {
    uint64_t first;
    uint64_t end;
} sm_range;

typedef struct sm_claims {
    _Atomic uint64_t next;
    uint64_t end;
    uint64_t grain; /* every stretch but the last is a multiple of this */
    unsigned threads;
} sm_claims;

void sm_claims_start(sm_claims *claims, sm_range range, uint64_t grain, unsigned threads);

/* False once all is claimed. */
bool sm_claim(sm_claims *claims, sm_range *stretch);

/* Share `index` of `count` nearly equal shares of a range. */
sm_range sm_share(sm_range range, uint64_t index, uint64_t count);

#endif
