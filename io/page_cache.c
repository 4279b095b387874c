#include "io/page_cache.h"

#include "io/descriptor.h"

#include <fts.h>

/* Gives the files' bytes. `treat` is optional. */
static uint64_t walk_files(const char *path, void (*treat)(const sm_file *file))
{
    uint64_t bytes = 0;
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; tree && (entry = fts_read(tree));) {
        sm_file file;
        if (sm_file_open(&file, entry->fts_path, &sm_read_backend, 0) < 0)
            continue;
        if (treat)
            treat(&file);
        bytes += file.size;
        sm_file_close(&file);
    }
    if (tree)
        fts_close(tree);
    return bytes;
}

static void drop(const sm_file *file)
{
    sm_write_and_drop(file->descriptor, 0, 0);
}

static void load(const sm_file *file)
{
    unsigned char buffer[8 * SM_BLOCK_BYTES];
    uint64_t offset = 0;
    for (int64_t bytes; (bytes = sm_descriptor_read(file, offset, buffer, sizeof buffer)) > 0;)
        offset += (uint64_t)bytes;
}

void sm_make_cold(const char *path)
{
    (void)walk_files(path, drop);
}

void sm_make_warm(const char *path)
{
    (void)walk_files(path, load);
}

uint64_t sm_bytes_under(const char *path)
{
    return walk_files(path, NULL);
}
