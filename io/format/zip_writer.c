#include "io/format/zip_writer.h"

#include "io/format/zip_records.h"

#include <assert.h>
#include <isa-l/crc.h>

enum {
    ZIP64_VERSION = 45,
    FIRST_DATE = 1 << 5 | 1 /* 1 January 1980 */
};

/* `wide_numbers` go into the zip64 field: none, both sizes, or those and the offset. */
static sm_zip_facts facts_of(const sm_written_member *member, size_t wide_numbers)
{
    uint32_t bytes = wide_numbers ? UINT32_MAX : (uint32_t)member->bytes;
    return (sm_zip_facts){
        .needed_version = ZIP64_VERSION,
        .date = FIRST_DATE,
        .checksum = member->checksum,
        .stored_bytes = bytes,
        .bytes = bytes,
        .name_bytes = (uint16_t)strlen(member->name),
        .extra_bytes = (uint16_t)(wide_numbers ? sizeof(sm_zip_extra) + 8 * wide_numbers : 0),
    };
}

static void write_name_and_extra(sm_writer *writer, const sm_written_member *member,
                                 size_t wide_numbers)
{
    sm_write(writer, member->name, strlen(member->name));
    if (wide_numbers == 0)
        return;
    uint64_t numbers[] = {member->bytes, member->bytes, member->offset};
    sm_zip_extra extra = {SM_ZIP64_EXTRA, (uint16_t)(wide_numbers * sizeof *numbers)};
    sm_write(writer, &extra, sizeof extra);
    sm_write(writer, numbers, extra.bytes);
}

/* As NumPy's, it is always wide, so that its length does not depend on the member's. */
static void write_local_header(sm_writer *writer, const sm_written_member *member)
{
    sm_write(writer, &(sm_zip_local){SM_ZIP_LOCAL, facts_of(member, 2)}, sizeof(sm_zip_local));
    write_name_and_extra(writer, member, 2);
}

void sm_zip_begin_member(sm_zip_writer *zip, const char *name)
{
    assert(zip->count < SM_MOST_MEMBERS);
    sm_written_member *member = &zip->members[zip->count++];
    *member = (sm_written_member){name, .offset = sm_writer_length(&zip->writer)};
    write_local_header(&zip->writer, member);
}

void sm_zip_write(sm_zip_writer *zip, const void *data, size_t bytes)
{
    sm_written_member *member = &zip->members[zip->count - 1];
    member->checksum = crc32_gzip_refl(member->checksum, data, bytes);
    member->bytes += bytes;
    sm_write(&zip->writer, data, bytes);
}

static void write_entry(sm_writer *writer, const sm_written_member *member)
{
    size_t wide_numbers = sm_max(member->bytes, member->offset) >= UINT32_MAX ? 3 : 0;
    sm_zip_entry entry = {SM_ZIP_ENTRY, ZIP64_VERSION, facts_of(member, wide_numbers),
                          .local_offset = wide_numbers ? UINT32_MAX : (uint32_t)member->offset};
    sm_write(writer, &entry, sizeof entry);
    write_name_and_extra(writer, member, wide_numbers);
}

static void write_end(sm_writer *writer, uint16_t entries, uint64_t directory)
{
    const uint64_t here = sm_writer_length(writer);
    if (directory >= UINT32_MAX) {
        sm_zip64_end end = {
            .signature = SM_ZIP64_END,
            .bytes_after = sizeof end - offsetof(sm_zip64_end, version),
            .version = ZIP64_VERSION,
            .needed_version = ZIP64_VERSION,
            .disk_entries = entries,
            .entries = entries,
            .directory_bytes = here - directory,
            .directory_offset = directory,
        };
        sm_zip64_locator locator = {SM_ZIP64_LOCATOR, .end_offset = here, .disks = 1};
        sm_write(writer, &end, sizeof end);
        sm_write(writer, &locator, sizeof locator);
    }
    sm_zip_end end = {
        .signature = SM_ZIP_END,
        .disk_entries = entries,
        .entries = entries,
        .directory_bytes = (uint32_t)(here - directory),
        .directory_offset = (uint32_t)sm_min(directory, UINT32_MAX),
    };
    sm_write(writer, &end, sizeof end);
}

sm_status sm_zip_finish(sm_zip_writer *zip)
{
    sm_writer *writer = &zip->writer;
    const sm_array archive = writer->array;
    const uint64_t directory = sm_writer_length(writer);
    for (size_t index = 0; index < zip->count; index++)
        write_entry(writer, &zip->members[index]);
    write_end(writer, (uint16_t)zip->count, directory);
    /* Only now are the sizes and checksums known for the local headers. */
    for (const sm_written_member *member = zip->members; member < zip->members + zip->count;
         member++) {
        SM_TRY(sm_writer_flush(writer));
        sm_writer_start(writer, (sm_array){archive.file, archive.offset + member->offset});
        write_local_header(writer, member);
    }
    return sm_writer_flush(writer);
}
