#include "tests/unit/backends.h"

#include "engine/arithmetic.h"

#include <errno.h>
#include <ftw.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

enum {
    WORKSPACE_BYTES = 8 << 20,
    QUEUE_DEPTH = 5
};

struct faults faults;

static int next_operation(void)
{
    return ++faults.operations == faults.failing ? -EIO : 0;
}

/* How many of `bytes` the next read or write will move, or its errno. */
static int64_t next_transfer(size_t bytes)
{
    if (next_operation() < 0)
        return -EIO;
    uint64_t chance = sm_random(0, faults.operations);
    if (chance % 8 < 2)
        return chance % 8 ? -EINTR : -EAGAIN;
    return (int64_t)(chance % 8 == 2 ? 1 + chance / 8 % bytes : bytes);
}

static int64_t faulty_read(const sm_file *file, uint64_t offset, void *buffer, size_t bytes)
{
    int64_t moved = next_transfer(bytes);
    return moved < 0 ? moved : sm_read_backend.read(file, offset, buffer, (size_t)moved);
}

static int64_t faulty_write(const sm_file *file, uint64_t offset, const void *data, size_t bytes)
{
    int64_t moved = next_transfer(bytes);
    return moved < 0 ? moved : sm_read_backend.write(file, offset, data, (size_t)moved);
}

typedef struct faulty_queue {
    sm_request *requests[QUEUE_DEPTH];
    size_t count;
} faulty_queue;

static int open_queue(void *queue)
{
    *(faulty_queue *)queue = (faulty_queue){0};
    int code = next_operation();
    faults.open_queues += code == 0;
    return code;
}

static int submit(void *state, sm_request *request)
{
    faulty_queue *queue = state;
    if (queue->count == QUEUE_DEPTH)
        ck_abort_msg("more reads in flight than the queue holds");
    if (next_operation() < 0)
        return -EIO;
    memset(request->buffer, 0xee, request->bytes); /* nobody may count on these bytes meanwhile */
    queue->requests[queue->count++] = request;
    return 0;
}

static int start(void *queue)
{
    (void)queue;
    return next_operation();
}

static int reap(void *state, sm_request **done)
{
    faulty_queue *queue = state;
    if (queue->count == 0)
        ck_abort_msg("a wait with no read in flight would never end");
    if (next_operation() < 0)
        return -EIO;
    size_t chosen = sm_random(1, faults.operations) % queue->count;
    sm_request *request = queue->requests[chosen];
    queue->requests[chosen] = queue->requests[--queue->count];
    request->result = faulty_read(request->file, request->offset, request->buffer, request->bytes);
    *done = request;
    return 0;
}

static void close_queue(void *state)
{
    const faulty_queue *queue = state;
    if (queue->count)
        ck_abort_msg("a queue was closed with reads in flight");
    faults.open_queues--;
}

static const sm_backend faulty_reads = {
    .name = "faulty reads", .read = faulty_read, .write = faulty_write};

static const sm_backend faulty_queued_reads = {
    .name = "faulty queue",
    .read = faulty_read,
    .write = faulty_write,
    .queue_bytes = sizeof(faulty_queue),
    .queue_depth = QUEUE_DEPTH,
    .open_queue = open_queue,
    .submit = submit,
    .start = start,
    .reap = reap,
    .close_queue = close_queue,
};

static int create_file(sm_volume *volume, const char *name, sm_file *file)
{
    sm_volume *real = volume->context;
    int code = next_operation();
    if (code == 0)
        code = real->create(real, name, file);
    faults.open_files += code == 0;
    return code;
}

/* It does not sync, since the sweeps close thousands of files. */
static int close_file(sm_volume *volume, sm_file *file)
{
    (void)volume;
    sm_file_close(file);
    faults.open_files--;
    return next_operation();
}

static int open_file(sm_volume *volume, const char *name, sm_file *file)
{
    sm_volume *real = volume->context;
    int code = next_operation();
    if (code == 0)
        code = real->open(real, name, file);
    faults.open_files += code == 0;
    return code;
}

static int rename_file(sm_volume *volume, const char *from, const char *to)
{
    sm_volume *real = volume->context;
    int code = next_operation();
    return code < 0 ? code : real->rename(real, from, to);
}

static bool is_faulty(const disk *disk)
{
    return disk->backend->read == faulty_read;
}

static bool takes_direct_reads(disk *disk)
{
    sm_file file;
    int code = disk->folder.volume.create(&disk->folder.volume, NULL, &file);
    ck_assert(code == 0 || code == SM_DIRECT_REFUSED);
    sm_file_close(&file);
    return code == 0;
}

bool disk_open(disk *disk, int kind, size_t request_bytes)
{
    static const struct {
        const sm_backend *backend; /* NULL: io_uring */
        unsigned flags;
    } kinds[DISK_KINDS] = {
        [FAULTY_READS] = {&faulty_reads, 0},
        [FAULTY_QUEUE] = {&faulty_queued_reads, 0},
        {&sm_read_backend, 0},
        {&sm_read_backend, SM_DIRECT},
        {&sm_read_backend, SM_EVICT},
        {&sm_read_backend, SM_REOPEN},
        {&sm_read_backend, SM_DIRECT | SM_EVICT | SM_REOPEN},
        {&sm_mmap_backend, 0},
        {&sm_mmap_backend, SM_EVICT},
        {&sm_mmap_backend, SM_REOPEN},
        {&sm_mmap_backend, SM_EVICT | SM_REOPEN},
        {NULL, 0},
        {NULL, SM_DIRECT},
        {NULL, SM_EVICT},
        {NULL, SM_REOPEN},
        {NULL, SM_DIRECT | SM_EVICT | SM_REOPEN},
    };
    *disk = (struct disk){.backend = kinds[kind].backend, .flags = kinds[kind].flags};
    if (!disk->backend && sm_uring_backend(&disk->backend) < 0)
        return false;
    make_test_folder(disk->path);
    ck_assert_int_eq(sm_folder_open(&disk->folder, disk->path, disk->backend, disk->flags), 0);
    disk->faulty_volume = (sm_volume){create_file, close_file, .context = &disk->folder.volume,
                                      open_file, rename_file};
    if (disk->flags & SM_DIRECT && !takes_direct_reads(disk)) {
        disk_close(disk);
        return false;
    }
    disk_restart(disk, (sm_settings){.request_bytes = request_bytes}, WORKSPACE_BYTES);
    return true;
}

static void close_job(disk *disk)
{
    (void)sm_job_close(disk->job);
    ck_assert_int_eq(faults.open_queues, 0);
    ck_assert_int_eq(faults.open_files, 0);
    free(disk->workspace);
}

void disk_restart(disk *disk, sm_settings settings, size_t workspace_bytes)
{
    close_job(disk);
    disk->workspace = malloc(workspace_bytes);
    settings.backend = disk->backend;
    settings.scratch = is_faulty(disk) ? &disk->faulty_volume : &disk->folder.volume;
    settings.results = settings.checkpoints.volume = settings.scratch;
    assert_ok(disk,
              sm_job_open(&disk->job, &settings, disk->workspace, workspace_bytes, &disk->error));
}

const sm_file *disk_input(disk *disk, const void *bytes, size_t size)
{
    size_t index = disk->input_count++;
    char name[32];
    snprintf(name, sizeof name, "input-%zu", index);
    char *path = strcpy(disk->inputs[index].path, path_in(disk->path, name));
    write_file(path, bytes, size);
    ck_assert_int_eq(sm_file_open(&disk->inputs[index].file, path, disk->backend, disk->flags), 0);
    ck_assert_uint_eq(disk->inputs[index].file.size, size);
    return &disk->inputs[index].file;
}

void disk_close(disk *disk)
{
    close_job(disk);
    for (size_t index = 0; index < disk->input_count; index++)
        sm_file_close(&disk->inputs[index].file);
    sm_folder_close(&disk->folder);
    remove_test_folder(disk->path);
}

void deny_system_call(int number, int code)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, code ? SECCOMP_RET_ERRNO | code : SECCOMP_RET_TRAP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

bool can_deny_system_calls(void)
{
    return !getenv("STARMEANS_EMULATOR");
}

void make_test_folder(char path[PATH_MAX])
{
    char name[] = "test-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(name));
    ck_assert_ptr_nonnull(realpath(name, path));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void remove_test_folder(const char *path)
{
    ck_assert_int_eq(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

const char *path_in(const char *folder, const char *name)
{
    static char path[PATH_MAX];
    ck_assert_int_lt(snprintf(path, sizeof path, "%s/%s", folder, name), PATH_MAX);
    return path;
}

void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file, "cannot create %s", path);
    ck_assert_uint_eq(fwrite(bytes, 1, size, file), size);
    ck_assert_int_eq(fclose(file), 0);
}

char *read_file(const char *path, size_t *size)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rb") : NULL;
    if (!file)
        return NULL;
    *size = (size_t)status.st_size;
    char *bytes = calloc(*size + 1, 1);
    ck_assert_uint_eq(fread(bytes, 1, *size, file), *size);
    ck_assert_int_eq(fclose(file), 0);
    return bytes;
}
