#include "io/digest.h"

#include "io/descriptor.h"
#include "io/result_files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

/* The sum of the files' hashes does not depend on the order in which a folder lists them. */
typedef struct digest_sum {
    const char *folder;
    XXH128_hash_t sum;
    sm_error *error;
} digest_sum;

static int hash_file(XXH3_state_t *state, const char *path)
{
    sm_file file;
    int64_t result = sm_file_open(&file, path, &sm_read_backend, 0);
    unsigned char buffer[8 * SM_BLOCK_BYTES];
    for (uint64_t offset = 0; result >= 0 && offset < file.size; offset += (uint64_t)result) {
        result = sm_descriptor_read(&file, offset, buffer, sizeof buffer);
        if (result > 0)
            XXH3_128bits_update(state, buffer, (size_t)result);
        else if (result == 0)
            result = -ENODATA;
    }
    sm_file_close(&file);
    return result < 0 ? (int)result : 0;
}

static sm_status add_file(digest_sum *all, const char *name)
{
    char path[PATH_MAX];
    SM_TRY(sm_join_path(path, all->folder, name, all->error));
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    XXH3_128bits_update(&state, name, strlen(name) + 1);
    int code = hash_file(&state, path);
    if (code < 0)
        return sm_fail_io(all->error, path, "read", code);
    XXH128_hash_t hash = XXH3_128bits_digest(&state);
    all->sum.low64 += hash.low64;
    all->sum.high64 += hash.high64;
    return SM_OK;
}

static sm_status add_entry(void *context, FTS *tree, FTSENT *entry)
{
    (void)tree;
    digest_sum *all = context;
    if (entry->fts_info != FTS_F || !strcmp(entry->fts_name, SM_SUMMARY_NAME))
        return SM_OK;
    return add_file(all, sm_path_below(all->folder, entry));
}

static void spell(XXH128_hash_t sum, char digest[SM_DIGEST_BYTES])
{
    snprintf(digest, SM_DIGEST_BYTES, "%016" PRIx64 "%016" PRIx64, sum.high64, sum.low64);
}

sm_status sm_digest_folder(const char *folder, char digest[SM_DIGEST_BYTES], sm_error *error)
{
    digest_sum all = {.folder = folder, .error = error};
    SM_TRY(sm_walk_tree(folder, add_entry, &all, error));
    spell(all.sum, digest);
    return SM_OK;
}

sm_status sm_digest_file(const char *folder, const char *name, char digest[SM_DIGEST_BYTES],
                         sm_error *error)
{
    digest_sum one = {.folder = folder, .error = error};
    SM_TRY(add_file(&one, name));
    spell(one.sum, digest);
    return SM_OK;
}
