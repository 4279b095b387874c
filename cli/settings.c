#include "cli/settings.h"

#include "io/posix.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

struct settings settings = {.readahead = DEFAULT_READAHEAD};

const option_group run_options = {
    "Running",
    (option_spec[]){
        {"memory", "SIZE", "the most memory that the process, or each rank, may hold, such as 64M",
         "a quarter of the machine's", .size = &settings.memory, .local = true},
        {"threads", "N", "the most threads to compute on", "one for each core",
         .count = &settings.threads, .local = true, .least = 1, .most = SM_MOST_THREADS},
        {"dry-run", NULL, "print the memory plan, and create nothing", .flag = &settings.dry_run},
        {"json", NULL, "print the summary as JSON", .flag = &settings.json, .local = true},
        {"quiet", NULL, "print no progress, notes or result", .flag = &settings.quiet,
         .local = true},
        {0},
    },
};

const option_group io_options = {
    "Storage",
    (option_spec[]){
        {"io", IO_CHOICES, "how blocks are read; memory loads the rows once",
         .choice = &settings.io, .local = true},
        {"direct", NULL, "bypass the page cache (read and uring only)", .flag = &settings.direct,
         .local = true},
        {"evict", NULL, "drop blocks from the page cache behind the scan", .flag = &settings.evict,
         .local = true},
        {"readahead", "SIZE", "the most that one request reads, in multiples of 4K",
         .size = &settings.readahead, .local = true},
        {"tmp", "DIR", "where scratch files go", "beside the output", .text = &settings.tmp,
         .local = true},
        {0},
    },
};

const option_group rank_options = {
    "Under mpirun",
    (option_spec[]){
        {"balance", "on|off", "give faster ranks more rows", .choice = &settings.fixed_partition},
        {0},
    },
};

bool output_ends_with(const char *suffix)
{
    size_t length = strlen(settings.output);
    return length >= strlen(suffix) &&
           strcasecmp(settings.output + length - strlen(suffix), suffix) == 0;
}

sm_status check_output_ending(const char *usual, const char *other, sm_error *error)
{
    if (output_ends_with(usual) || (other && output_ends_with(other)))
        return SM_OK;
    return sm_fail(error, SM_WRONG_CALL, "-o %s: the name must end in %s%s%s", settings.output,
                   usual, other ? " or " : "", other ? other : "");
}

static sm_status choose_uring(const sm_backend **backend, sm_error *error)
{
    int code = sm_uring_backend(backend);
    if (code == 0)
        return SM_OK;
    return sm_fail(error, SM_IO_FAILED, "--io uring: io_uring is not available (%s); use --io read",
                   code == -ENOTSUP ? "this build has no liburing" : strerror(-code));
}

sm_status choose_backend(const sm_backend **backend, sm_error *error)
{
    if (settings.direct && (settings.io == IO_MMAP || settings.io == IO_MEMORY))
        return sm_fail(error, SM_WRONG_CALL, "--direct works only with --io read or --io uring");
    if (settings.readahead % SM_BLOCK_BYTES)
        return sm_fail(error, SM_WRONG_CALL, "--readahead must be a multiple of 4K");
    *backend = settings.io == IO_MMAP ? &sm_mmap_backend : &sm_read_backend;
    if (settings.io == IO_URING)
        return choose_uring(backend, error);
    /* Direct reads get no prefetch from the kernel, so they need to be in flight. */
    if (settings.io == IO_AUTO && settings.direct)
        (void)sm_uring_backend(backend);
    return SM_OK;
}

unsigned file_flags(void)
{
    return (settings.direct ? SM_DIRECT : 0) | (settings.evict ? SM_EVICT : 0);
}

const char *io_name(const sm_backend *backend)
{
    return settings.io == IO_MEMORY ? sm_memory_backend.name : backend->name;
}
