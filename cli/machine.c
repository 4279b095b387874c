#include "cli/machine.h"

#include "engine/arithmetic.h"

#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNLIMITED UINT64_MAX

/* Number `index` on a file's first line. Limits that are not set read "max" or -1. */
static uint64_t read_limit(const char *folder, const char *name, int index)
{
    char path[PATH_MAX + 32];
    char line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return UNLIMITED;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    long long limit = 0;
    for (; rest && index >= 0; index--)
        limit = strtoll(rest, &rest, 10);
    return limit > 0 ? (uint64_t)limit : UNLIMITED;
}

/* Each of these reads the files of cgroup v2 and of v1; a folder has only one kind. */
static uint64_t memory_limit(const char *folder)
{
    return sm_min(read_limit(folder, "memory.max", 0),
                  read_limit(folder, "memory.limit_in_bytes", 0));
}

static uint64_t core_limit(const char *folder)
{
    uint64_t quota =
        sm_min(read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.cfs_quota_us", 0));
    if (quota == UNLIMITED)
        return UNLIMITED;
    uint64_t period =
        sm_min(read_limit(folder, "cpu.max", 1), read_limit(folder, "cpu.cfs_period_us", 0));
    return (quota - 1) / period + 1;
}

static bool lists(const char *controllers, const char *controller)
{
    size_t length = strlen(controller);
    for (const char *at = controllers; (at = strstr(at, controller)); at += length)
        if ((at == controllers || at[-1] == ',') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

/* The least limit on the way from this process's group to the root. A container may see only the
 * end of that way. A line of /proc/self/cgroup is "number:controllers:path". */
static uint64_t group_limit(const char *controller, uint64_t (*limit_in)(const char *folder))
{
    uint64_t least = UNLIMITED;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    for (char line[PATH_MAX]; groups && fgets(line, sizeof line, groups);) {
        char *rest = line;
        (void)strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *path = strsep(&rest, "\n");
        if (!path || (*controllers && !lists(controllers, controller)))
            continue;
        char folder[PATH_MAX];
        int root = snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s", controllers);
        snprintf(folder + root, sizeof folder - (size_t)root, "%s", path);
        for (char *end = strchr(folder, '\0'); end; end = strrchr(folder + root, '/')) {
            *end = '\0';
            least = sm_min(least, limit_in(folder));
        }
    }
    if (groups)
        fclose(groups);
    return least;
}

uint64_t machine_memory(void)
{
    uint64_t least = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0)
        least = sm_min(least, limit.rlim_cur);
    if (getrlimit(RLIMIT_DATA, &limit) == 0)
        least = sm_min(least, limit.rlim_cur);
    return sm_min(least, group_limit("memory", memory_limit));
}

unsigned machine_cores(unsigned sharers)
{
    /* A launcher may have given each process cores of its own, or left them all to everyone. */
    uint64_t online = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t share = sm_min(online, group_limit("cpu", core_limit)) / sharers;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        share = sm_min(share, (uint64_t)CPU_COUNT(&allowed));
    return (unsigned)sm_max(share, 1);
}

/* -1 unless the line begins with the key. */
static long long number_after(const char *key, const char *line)
{
    return strncmp(line, key, strlen(key)) == 0 ? strtoll(line + strlen(key), NULL, 10) : -1;
}

uint64_t peak_resident_bytes(void)
{
    long long kibibytes = -1;
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && kibibytes < 0 && fgets(line, sizeof line, status);)
        kibibytes = number_after("VmHWM:", line);
    if (status)
        fclose(status);
    return kibibytes < 0 ? 0 : (uint64_t)kibibytes * 1024;
}

void processor_name(char *name, size_t capacity)
{
    *name = '\0';
    FILE *cpus = fopen("/proc/cpuinfo", "re");
    for (char line[256], model[256]; cpus && !*name && fgets(line, sizeof line, cpus);)
        if (sscanf(line, "model name : %255[^\n]", model) == 1)
            snprintf(name, capacity, "%s", model);
    if (cpus)
        fclose(cpus);
}

/* That of the deepest mount above the file, and of the last one made there. */
void file_system_name(const char *path, char *name, size_t capacity)
{
    *name = '\0';
    char real[PATH_MAX];
    FILE *mounts = realpath(path, real) ? setmntent("/proc/self/mounts", "re") : NULL;
    size_t deepest = 0;
    for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        size_t length = strlen(mount->mnt_dir);
        if (length >= deepest && strncmp(real, mount->mnt_dir, length) == 0 &&
            (length == 1 || real[length] == '/' || !real[length])) {
            deepest = length;
            snprintf(name, capacity, "%s", mount->mnt_type);
        }
    }
    if (mounts)
        endmntent(mounts);
}

/* A line of /proc/self/maps: "first-end permissions offset device inode path". */
typedef struct mapping {
    uintptr_t first;
    uintptr_t end;
    bool constant_file;
} mapping;

static bool read_mapping(const char *line, mapping *found)
{
    char *rest = NULL;
    uintptr_t first = strtoull(line, &rest, 16);
    if (*rest != '-')
        return false;
    uintptr_t end = strtoull(rest + 1, &rest, 16);
    bool constant = strncmp(rest, " r--p", 5) == 0 || strncmp(rest, " r-xp", 5) == 0;
    *found = (mapping){first, end, constant && strchr(rest, '/')};
    return true;
}

/* A page that was relocated, or patched by MPI or a debugger, counts as anonymous and must stay. */
void shed_library_pages(void)
{
    FILE *maps = fopen("/proc/self/smaps", "re");
    mapping current = {0};
    for (char line[PATH_MAX + 128]; maps && fgets(line, sizeof line, maps);)
        if (!read_mapping(line, &current) && current.constant_file &&
            number_after("Anonymous:", line) == 0)
            (void)madvise((void *)current.first, current.end - current.first, MADV_DONTNEED);
    if (maps)
        fclose(maps);
}

void mapped_file_name(const void *address, char *name, size_t capacity)
{
    snprintf(name, capacity, "memory");
    FILE *maps = fopen("/proc/self/maps", "re");
    mapping current;
    for (char line[PATH_MAX + 128]; maps && fgets(line, sizeof line, maps);) {
        const char *path = strchr(line, '/');
        if (path && read_mapping(line, &current) && current.first <= (uintptr_t)address &&
            (uintptr_t)address < current.end)
            snprintf(name, capacity, "%.*s", (int)strcspn(path, "\n"), path);
    }
    if (maps)
        fclose(maps);
}
