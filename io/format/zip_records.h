/* The records of a zip file, as PKWARE's APPNOTE.TXT lays them out. Each member has a local header
 * and its data; then come the directory, with an entry for each, and the end record. A number that
 * does not fit its field leaves all ones there, and is in a zip64 record. */
#ifndef SM_IO_FORMAT_ZIP_RECORDS_H
#define SM_IO_FORMAT_ZIP_RECORDS_H

#include <stdint.h>

enum {
    SM_ZIP_LOCAL = 0x04034b50,
    SM_ZIP_ENTRY = 0x02014b50,
    SM_ZIP_END = 0x06054b50,
    SM_ZIP64_END = 0x06064b50,
    SM_ZIP64_LOCATOR = 0x07064b50,
    SM_ZIP64_EXTRA = 1
};

#pragma pack(push, 1)

typedef struct sm_zip_facts {
    uint16_t needed_version;
    uint16_t flags;
    uint16_t method;
    uint16_t time;
    uint16_t date;
    uint32_t checksum;
    uint32_t stored_bytes;
    uint32_t bytes;
    uint16_t name_bytes;  /* the name follows the record, */
    uint16_t extra_bytes; /* and the extra fields follow the name */
} sm_zip_facts;

typedef struct sm_zip_local {
    uint32_t signature;
    sm_zip_facts facts;
} sm_zip_local;

typedef struct sm_zip_entry {
    uint32_t signature;
    uint16_t version;
    sm_zip_facts facts;
    uint16_t comment_bytes;
    uint16_t disk;
    uint16_t internal_attributes;
    uint32_t external_attributes;
    uint32_t local_offset;
} sm_zip_entry;

/* The zip64 field holds those of bytes, stored_bytes and local_offset that are all ones. */
typedef struct sm_zip_extra {
    uint16_t kind;
    uint16_t bytes;
} sm_zip_extra;

typedef struct sm_zip64_end {
    uint32_t signature;
    uint64_t bytes_after; /* this field */
    uint16_t version;
    uint16_t needed_version;
    uint32_t disk;
    uint32_t directory_disk;
    uint64_t disk_entries;
    uint64_t entries;
    uint64_t directory_bytes;
    uint64_t directory_offset;
} sm_zip64_end;

/* Lies just before the end record. */
typedef struct sm_zip64_locator {
    uint32_t signature;
    uint32_t end_disk;
    uint64_t end_offset;
    uint32_t disks;
} sm_zip64_locator;

typedef struct sm_zip_end {
    uint32_t signature;
    uint16_t disk;
    uint16_t directory_disk;
    uint16_t disk_entries;
    uint16_t entries;
    uint32_t directory_bytes;
    uint32_t directory_offset;
    uint16_t comment_bytes;
} sm_zip_end;

#pragma pack(pop)

#endif
