#include "io/format/zip.h"

#include "io/format/zip_records.h"

enum {
    ENCRYPTED = 1,
    DEFLATED = 8
};

typedef struct archive {
    sm_window *window;
    const sm_file *file;
} archive;

static sm_status require(archive zip, bool sound)
{
    if (sound)
        return SM_OK;
    return sm_fail(zip.window->channel->error, SM_BAD_INPUT,
                   "%s: the .npz file is cut short, damaged, encrypted or not made by NumPy; "
                   "save or copy it again",
                   zip.file->name);
}

static sm_status require_range(archive zip, uint64_t at, uint64_t bytes)
{
    return require(zip, at <= zip.file->size && bytes <= zip.file->size - at);
}

static sm_status read_at(archive zip, uint64_t at, void *to, size_t bytes)
{
    SM_TRY(require_range(zip, at, bytes));
    return sm_window_copy(zip.window, (sm_array){zip.file, 0}, at, to, bytes);
}

/* A comment may follow the end record. */
static sm_status find_end(archive zip, uint64_t *at)
{
    const uint32_t signature = SM_ZIP_END;
    SM_TRY(require_range(zip, 0, sizeof(sm_zip_end)));
    uint64_t last = zip.file->size - sizeof(sm_zip_end);
    for (uint64_t end = last + 1, first = end; end > 0 && last + 1 - end <= UINT16_MAX;
         end = first) {
        const void *bytes = NULL;
        first -= sm_min(end, SM_BLOCK_BYTES - sizeof signature);
        SM_TRY(sm_window_fetch(zip.window, (sm_array){zip.file, 0}, first,
                               end - first + sizeof signature, &bytes));
        for (*at = end; (*at)-- > first;)
            if (memcmp((const char *)bytes + (*at - first), &signature, sizeof signature) == 0)
                return SM_OK;
    }
    return require(zip, false);
}

static sm_status find_directory(archive zip, uint64_t *offset, uint64_t *entries)
{
    uint64_t at = 0;
    sm_zip_end end = {0};
    sm_zip64_locator locator = {0};
    SM_TRY(find_end(zip, &at));
    SM_TRY(read_at(zip, at, &end, sizeof end));
    if (at >= sizeof locator)
        SM_TRY(read_at(zip, at - sizeof locator, &locator, sizeof locator));
    sm_zip64_end wide = {SM_ZIP64_END, .entries = end.entries,
                         .directory_offset = end.directory_offset};
    if (locator.signature == SM_ZIP64_LOCATOR)
        SM_TRY(read_at(zip, locator.end_offset, &wide, sizeof wide));
    *offset = wide.directory_offset;
    *entries = wide.entries;
    return require(zip, wide.signature == SM_ZIP64_END);
}

/* Replaces those of the three numbers that are all ones, from the extra fields in [at, end). */
static sm_status widen(archive zip, uint64_t at, uint64_t end, uint64_t numbers[3])
{
    for (sm_zip_extra extra = {0}; at + sizeof extra <= end; at += sizeof extra + extra.bytes) {
        SM_TRY(read_at(zip, at, &extra, sizeof extra));
        if (extra.kind != SM_ZIP64_EXTRA)
            continue;
        for (size_t index = 0, used = 0; index < 3; index++) {
            if (numbers[index] != UINT32_MAX)
                continue;
            SM_TRY(read_at(zip, at + sizeof extra + used, &numbers[index], sizeof *numbers));
            used += sizeof *numbers;
            SM_TRY(require(zip, used <= extra.bytes));
        }
        break;
    }
    return SM_OK;
}

static sm_status find_data(archive zip, uint64_t local_offset, sm_packed *packed)
{
    sm_zip_local local = {0};
    SM_TRY(read_at(zip, local_offset, &local, sizeof local));
    SM_TRY(require(zip, local.signature == SM_ZIP_LOCAL));
    uint64_t at = local_offset + sizeof local + local.facts.name_bytes + local.facts.extra_bytes;
    packed->array = (sm_array){zip.file, at};
    return require_range(zip, at, packed->bytes);
}

/* Moves `at` on to the directory's next entry. */
static sm_status read_entry(archive zip, uint64_t *at, sm_member *member)
{
    sm_zip_entry entry = {0};
    SM_TRY(read_at(zip, *at, &entry, sizeof entry));
    const sm_zip_facts facts = entry.facts;
    SM_TRY(require(zip, entry.signature == SM_ZIP_ENTRY && !(facts.flags & ENCRYPTED) &&
                            (facts.method == 0 || facts.method == DEFLATED)));
    uint64_t name = *at + sizeof entry;
    uint64_t extra = name + facts.name_bytes;
    *at = extra + facts.extra_bytes + entry.comment_bytes;
    SM_TRY(read_at(zip, name, member->name, sm_min(facts.name_bytes, sizeof member->name - 1)));
    uint64_t numbers[] = {facts.bytes, facts.stored_bytes, entry.local_offset};
    SM_TRY(widen(zip, extra, extra + facts.extra_bytes, numbers));
    member->packed = (sm_packed){
        .bytes = numbers[1],
        .packing = facts.method == DEFLATED ? SM_ZIP_DEFLATED : SM_ZIP_STORED,
        .checksum = facts.checksum,
    };
    return find_data(zip, numbers[2], &member->packed);
}

sm_status sm_read_zip_catalog(sm_window *window, const sm_file *file, sm_zip_catalog *catalog)
{
    const archive zip = {window, file};
    uint64_t at = 0;
    *catalog = (sm_zip_catalog){.count = 0};
    SM_TRY(find_directory(zip, &at, &catalog->count));
    for (; catalog->listed < sm_min(catalog->count, SM_MOST_MEMBERS); catalog->listed++)
        SM_TRY(read_entry(zip, &at, &catalog->members[catalog->listed]));
    return SM_OK;
}
