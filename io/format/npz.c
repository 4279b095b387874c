#include "io/format/npz.h"

#include <inttypes.h>
#include <stdio.h>

static const sm_member *find(const sm_zip_catalog *catalog, const char *name)
{
    for (size_t index = 0; index < catalog->listed; index++)
        if (strcmp(catalog->members[index].name, name) == 0)
            return &catalog->members[index];
    return NULL;
}

static sm_status fail(const sm_source *source, const char *name, const char *cause)
{
    return sm_fail(source->error, SM_BAD_INPUT, "%s: %s %s; save it with scipy.sparse.save_npz",
                   source->name, name, cause);
}

static sm_status open_member(sm_source *source, const sm_zip_catalog *catalog, const char *name,
                             sm_dense_header *header)
{
    const sm_member *member = find(catalog, name);
    if (!member)
        return fail(source, name, "is missing from the sparse matrix");
    SM_TRY(sm_source_open_packed(source, &member->packed));
    return sm_read_npy_header(source, header);
}

/* Reading on to the end compares the checksum. */
static sm_status read_whole(sm_source *source, const char *name, void *to, size_t bytes)
{
    char *held = NULL;
    size_t count = 0;
    SM_TRY(sm_source_peek(source, bytes + 1, &held, &count));
    if (count != bytes)
        return fail(source, name, "has the wrong length");
    memcpy(to, held, bytes);
    return SM_OK;
}

static sm_status read_layout(sm_source *source, const sm_zip_catalog *catalog, sm_npz *npz)
{
    static const char *const names[] = {
        [SM_NPZ_CSR] = "csr", [SM_NPZ_CSC] = "csc", [SM_NPZ_COO] = "coo"};
    sm_dense_header header;
    char text[3 * sizeof(uint32_t)];
    SM_TRY(open_member(source, catalog, "format.npy", &header));
    size_t width = header.string_bytes / 3;
    if (width != 1 && width != sizeof(uint32_t))
        return fail(source, "format.npy", "does not name a format");
    SM_TRY(read_whole(source, "format.npy", text, 3 * width));
    const char *letters = text + (header.big_endian ? width - 1 : 0);
    char name[] = {letters[0], letters[width], letters[2 * width], '\0'};
    for (npz->layout = SM_NPZ_CSR; npz->layout <= SM_NPZ_COO; npz->layout++)
        if (strcmp(name, names[npz->layout]) == 0)
            return SM_OK;
    return sm_fail(source->error, SM_BAD_INPUT,
                   "%s: %s matrices are not read; convert it with tocsr()", source->name, name);
}

static bool holds_integers(const sm_dense_header *header)
{
    return !header->string_bytes && header->dtype >= SM_INT8;
}

static sm_status read_shape(sm_source *source, const sm_zip_catalog *catalog, sm_npz *npz)
{
    sm_dense_header header;
    SM_TRY(open_member(source, catalog, "shape.npy", &header));
    if (!holds_integers(&header) || header.rows != 2 || header.columns != 1)
        return fail(source, "the sparse array", "does not have two dimensions");
    size_t size = sm_stored_bytes(&header);
    char numbers[2 * sizeof(uint64_t)];
    SM_TRY(read_whole(source, "shape.npy", numbers, 2 * size));
    sm_normalize_numbers(&header, numbers, 2);
    uint64_t columns = 0;
    memcpy(&npz->rows, numbers, size);
    memcpy(&columns, numbers + size, size);
    if (npz->rows > SM_MOST_SPARSE_ROWS || columns > SM_MOST_COLUMNS)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: the matrix is past the limit of %" PRIu64 " rows and %" PRIu64
                       " columns",
                       source->name, SM_MOST_SPARSE_ROWS, SM_MOST_COLUMNS);
    npz->columns = (uint32_t)columns;
    return SM_OK;
}

static sm_status read_array(sm_source *source, const sm_zip_catalog *catalog, sm_npz *npz,
                            sm_npz_array array)
{
    static const char *const compressed[] = {"data.npy", "indices.npy", "indptr.npy"};
    static const char *const coordinates[] = {"data.npy", "col.npy", "row.npy"};
    const char *name = (npz->layout == SM_NPZ_COO ? coordinates : compressed)[array];
    sm_dense_header header;
    SM_TRY(open_member(source, catalog, name, &header));
    npz->arrays[array] = source->unpacker.packed;
    if (array == SM_NPZ_VALUES) {
        npz->entries = header.rows;
        npz->dtype = header.dtype;
    }
    uint64_t length = npz->entries;
    if (array == SM_NPZ_MAJOR && npz->layout != SM_NPZ_COO)
        length = (npz->layout == SM_NPZ_CSR ? npz->rows : npz->columns) + 1;
    if (header.rows != length || header.columns != 1)
        return fail(source, name, "has the wrong length");
    if (array == SM_NPZ_VALUES ? header.string_bytes > 0 : !holds_integers(&header))
        return fail(source, name, "has the wrong type");
    return SM_OK;
}

static bool is_npy(const sm_member *member)
{
    const char *dot = strrchr(member->name, '.');
    return strlen(member->name) == sizeof member->name - 1 || (dot && strcmp(dot, ".npy") == 0);
}

static sm_status refuse_archive(const sm_source *source, const char *path,
                                const sm_zip_catalog *catalog)
{
    char names[SM_MOST_MEMBERS * (SM_MEMBER_NAME_BYTES + 2)] = "";
    bool arrays = true;
    for (size_t index = 0, length = 0; index < catalog->listed; index++) {
        arrays &= is_npy(&catalog->members[index]);
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", index ? ", " : "",
                                   catalog->members[index].name);
    }
    if (arrays)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: the file holds %" PRIu64 " arrays (%s); save the one to cluster "
                       "alone, with numpy.save",
                       path, catalog->count, names);
    const char *kind = "a zip archive, but not of arrays; unpack it";
    if (strstr(names, ".xml") || strstr(names, ".rels"))
        kind = "a workbook (xlsx) or a like document; save it as CSV or plain text";
    else if (strstr(names, ".pkl"))
        kind = "a PyTorch pickle; save the tensor with numpy.save";
    return sm_fail(source->error, SM_BAD_INPUT, "%s: this is %s", path, kind);
}

sm_status sm_read_npz(sm_source *source, const sm_file *file, sm_npz *npz)
{
    sm_zip_catalog catalog;
    *npz = (sm_npz){.layout = SM_NPZ_DENSE};
    SM_TRY(sm_read_zip_catalog(&source->unpacker.reader.window, file, &catalog));
    if (catalog.count == 1 && is_npy(&catalog.members[0])) {
        npz->arrays[SM_NPZ_VALUES] = catalog.members[0].packed;
        return SM_OK;
    }
    if (!find(&catalog, "format.npy") || !find(&catalog, "shape.npy"))
        return refuse_archive(source, file->name, &catalog);
    SM_TRY(read_layout(source, &catalog, npz));
    SM_TRY(read_shape(source, &catalog, npz));
    for (sm_npz_array array = SM_NPZ_VALUES; array < SM_NPZ_ARRAYS; array++)
        SM_TRY(read_array(source, &catalog, npz, array));
    return SM_OK;
}
