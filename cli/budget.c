#include "cli/budget.h"

#include "balance/sanitizers.h"
#include "cli/machine.h"
#include "engine/arithmetic.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    KIBIBYTE = 1024,
    MEBIBYTE = 1024 * KIBIBYTE,
    PEER_BYTES = 256 * KIBIBYTE, /* MPI maps buffers for each other rank on the host */
    /* A huge page is cleared whole, which would slow a tiny job down. */
    SMALL_PAGE_BYTES = 2 * MEBIBYTE
};

/* The memory that is not the workspace: code and libraries, the main stack, stdio and jansson.
 * Fixed figures keep plans and refusals the same from run to run. */
typedef struct overhead {
    size_t start;   /* the peak while the process loads */
    size_t reserve; /* the most during a job, once the libraries' pages have been shed */
} overhead;

static const overhead alone = {5376 * KIBIBYTE, 5 * MEBIBYTE};
static const overhead launched = {17 * MEBIBYTE, 11 * MEBIBYTE};

/* A system whose libraries or pages are larger shows it while the process loads. */
static size_t excess_over(const overhead *usual)
{
#ifdef SM_SANITIZED
    uint64_t peak = 0; /* a sanitizer's memory is not the program's */
#else
    uint64_t peak = peak_resident_bytes();
#endif
    return sm_round_up(peak - sm_min(peak, usual->start), MEBIBYTE);
}

static uint64_t default_budget(const sm_world *world)
{
    return machine_memory() / 4 / (unsigned)world->host_ranks / MEBIBYTE * MEBIBYTE;
}

budget divide_budget(uint64_t bytes, const sm_world *world)
{
    const overhead *usual = world->launched ? &launched : &alone;
    int64_t most[] = {-(int64_t)(bytes ? bytes : default_budget(world)),
                      (int64_t)excess_over(usual), world->host_ranks - 1};
    world->group.reduce(&world->group, most, sizeof most / sizeof *most, SM_MAX);
    shed_library_pages();
    budget agreed = {
        .bytes = (uint64_t)-most[0],
        .least = usual->start + (size_t)most[1],
        .reserve = usual->reserve + (size_t)(most[1] + most[2] * PEER_BYTES),
    };
    if (agreed.bytes >= sm_max(agreed.least, agreed.reserve))
        agreed.workspace = agreed.bytes - agreed.reserve;
    return agreed;
}

uint64_t mebibytes_for(const budget *budget, size_t workspace)
{
    return sm_round_up(sm_max(budget->reserve + workspace, budget->least), MEBIBYTE) / MEBIBYTE;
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
