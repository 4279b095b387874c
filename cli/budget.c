#include "cli/budget.h"

#include "cli/machine.h"
#include "engine/arithmetic.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    KIBIBYTE = 1024,
    MEBIBYTE = 1024 * KIBIBYTE,
    /* Code and libraries, the main stack, stdio, and what importers' libraries page in. */
    USUAL_RESERVE = 4608 * KIBIBYTE,
    GROWTH = 1280 * KIBIBYTE, /* the part of that which is not yet resident when a job starts */
    /* Likewise with MPI running. It also maps buffers for each peer on the host. */
    LAUNCHED_RESERVE = 17 * MEBIBYTE,
    LAUNCHED_GROWTH = 3 * MEBIBYTE,
    PEER_BYTES = 256 * KIBIBYTE,
    /* A huge page is cleared whole, which would slow a tiny job down. */
    SMALL_PAGE_BYTES = 2 * MEBIBYTE
};

/* The usual figure keeps plans and refusals the same from run to run. The measured one keeps the
 * cap on a system whose libraries or pages are larger. */
static size_t reserve_bytes(const sm_world *world)
{
    size_t usual = world->launched ? LAUNCHED_RESERVE : USUAL_RESERVE;
    size_t measured = resident_bytes() + (world->launched ? LAUNCHED_GROWTH : GROWTH);
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    measured = 0; /* a sanitizer's memory is not the program's */
#endif
    size_t peers = (size_t)(world->host_ranks - 1) * PEER_BYTES;
    return peers + (measured <= usual ? usual : sm_round_up(measured, MEBIBYTE / 2));
}

budget divide_budget(uint64_t bytes, const sm_world *world)
{
    if (!bytes)
        bytes = machine_memory() / 4 / (unsigned)world->host_ranks / MEBIBYTE * MEBIBYTE;
    int64_t least[] = {(int64_t)bytes, -(int64_t)reserve_bytes(world)};
    world->group.reduce(&world->group, least, 2, SM_MIN);
    budget agreed = {.bytes = (uint64_t)least[0], .reserve = (size_t)-least[1]};
    agreed.workspace = agreed.bytes - sm_min(agreed.bytes, agreed.reserve);
    return agreed;
}

uint64_t mebibytes_for(const budget *budget, size_t workspace)
{
    return sm_round_up(budget->reserve + workspace, MEBIBYTE) / MEBIBYTE;
}

sm_status map_workspace(workspace *workspace, size_t bytes, bool huge_pages, sm_error *error)
{
    *workspace = (struct workspace){0};
    if (bytes == 0)
        return SM_OK;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return sm_fail_io(error, "--memory", "reserve that much", -errno);
    *workspace = (struct workspace){memory, bytes};
    /* Huge pages never reach beyond the mapping, so the cap holds. Both hints may be ignored. */
    size_t small = huge_pages ? sm_min(bytes, SMALL_PAGE_BYTES) : bytes;
    (void)madvise(memory, small, MADV_NOHUGEPAGE);
    (void)madvise(memory + small, bytes - small, MADV_HUGEPAGE);
    return SM_OK;
}

void unmap_workspace(workspace *workspace)
{
    if (workspace->memory)
        munmap(workspace->memory, workspace->bytes);
    *workspace = (struct workspace){0};
}
