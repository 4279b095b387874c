#include "io/format/format.h"

#include <stdio.h>
#include <strings.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const struct {
    const char *name;
    const char *endings[4];
} formats[SM_FORMAT_COUNT] = {
    [SM_UNKNOWN_FORMAT] = {"unknown", {NULL}},
    [SM_NPY] = {"npy", {".npy"}},
    [SM_IDX] = {"idx", {".idx", "-ubyte"}},
    [SM_FVECS] = {"fvecs", {".fvecs"}},
    [SM_BVECS] = {"bvecs", {".bvecs"}},
    [SM_IVECS] = {"ivecs", {".ivecs"}},
    [SM_FBIN] = {"fbin", {".fbin"}},
    [SM_U8BIN] = {"u8bin", {".u8bin"}},
    [SM_I8BIN] = {"i8bin", {".i8bin"}},
    [SM_RAW] = {"raw", {".raw"}},
    [SM_NPZ] = {"npz", {".npz"}},
    [SM_MATRIX_MARKET] = {"mtx", {".mtx", ".mm"}},
    [SM_SVMLIGHT] = {"svmlight", {".svmlight", ".svm", ".libsvm"}},
    [SM_CLUTO] = {"cluto", {".mat", ".cluto"}},
    [SM_EDGE_LIST] = {"edges", {".edges"}},
    [SM_NUMBERS] = {"numbers", {NULL}},
    [SM_CSV] = {"csv", {".csv"}},
    [SM_TSV] = {"tsv", {".tsv", ".tab"}},
    [SM_LINES] = {"lines", {NULL}},
    [SM_JSON_LINES] = {"jsonl", {".jsonl", ".ndjson", ".json"}},
    [SM_DOCUMENTS] = {"documents", {NULL}},
};

const char *sm_format_name(sm_format format)
{
    return formats[format].name;
}

sm_status sm_format_named(const char *name, sm_format *format, sm_error *error)
{
    char names[256];
    size_t length = 0;
    for (*format = SM_NPY; *format < SM_FORMAT_COUNT; ++*format) {
        if (strcasecmp(name, formats[*format].name) == 0)
            return SM_OK;
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s",
                                   length ? ", " : "", formats[*format].name);
    }
    return sm_fail(error, SM_WRONG_CALL, "--format %s is not one of %s", name, names);
}

static bool ends_with(const char *path, size_t length, const char *ending)
{
    size_t ending_length = strlen(ending);
    return length >= ending_length &&
           strncasecmp(path + length - ending_length, ending, ending_length) == 0;
}

bool sm_path_ends_with(const char *path, const char *ending)
{
    size_t length = strlen(path);
    return ends_with(path, length, ending) ||
           (ends_with(path, length, ".gz") && ends_with(path, length - 3, ending));
}

sm_format sm_format_of_path(const char *path)
{
    for (sm_format format = SM_NPY; format < SM_FORMAT_COUNT; format++)
        for (const char *const *ending = formats[format].endings; *ending; ending++)
            if (sm_path_ends_with(path, *ending))
                return format;
    return SM_UNKNOWN_FORMAT;
}

#define EXPORT_TABLE "export it as CSV, or save its vectors with numpy.save"
#define EXPORT_ARRAY "save the array with numpy.save, or scipy.sparse.save_npz if it is sparse"
#define MAGIC(bytes) bytes, sizeof(bytes) - 1

/* Kinds of file that people try, by their magic bytes or else by the ending of their names. */
static const struct foreign {
    const char *magic;
    size_t magic_bytes;
    size_t offset;
    const char *ending;
    const char *kind;
    const char *cure;
} foreigners[] = {
    {MAGIC("PAR1\x15"), 0, ".parquet", "a Parquet file", EXPORT_TABLE},
    {MAGIC("ARROW1\0\0"), 0, ".feather", "an Arrow or Feather file", EXPORT_TABLE},
    {MAGIC("SQLite format 3\0"), 0, NULL, "an SQLite database", "export the table as CSV"},
    {MAGIC("\x89HDF\r\n"), 0, NULL, "an HDF5 file", EXPORT_ARRAY},
    {MAGIC(" MAT-file"), 10, NULL, "a MATLAB file", "export the matrix as CSV or Matrix Market"},
    {MAGIC("X\n\0\0\0"), 0, ".rds", "an R object", "export it with write.csv or Matrix::writeMM"},
    {MAGIC("\xd0\xcf\x11\xe0"), 0, NULL, "an Excel or Word file", "save it as CSV or plain text"},
    {NULL, 0, 0, ".xlsx", "an Excel workbook (xlsx)", "save the sheet as CSV"},
    {NULL, 0, 0, ".ods", "a spreadsheet", "save the sheet as CSV"},
    {NULL, 0, 0, ".docx", "a Word file", "save it as plain text"},
    {MAGIC("%PDF-1."), 0, NULL, "a PDF file", "extract its text with pdftotext"},
    {MAGIC("\x80\x02"), 0, ".pkl", "a Python pickle", EXPORT_ARRAY},
    {MAGIC("\x80\x03"), 0, ".pickle", "a Python pickle", EXPORT_ARRAY},
    {MAGIC("\x80\x04\x95"), 0, NULL, "a Python pickle", EXPORT_ARRAY},
    {MAGIC("\x80\x05\x95"), 0, NULL, "a Python pickle", EXPORT_ARRAY},
    {NULL, 0, 0, ".pt", "a PyTorch pickle", EXPORT_ARRAY},
    {NULL, 0, 0, ".safetensors", "a safetensors file", EXPORT_ARRAY},
    {MAGIC("\x28\xb5\x2f\xfd"), 0, NULL, "compressed with zstd",
     "pipe it in: zstdcat FILE | ... -"},
    {MAGIC("\xfd\x37zXZ\0"), 0, NULL, "compressed with xz", "pipe it in: xzcat FILE | ... -"},
    {MAGIC("1AY&SY"), 4, NULL, "compressed with bzip2", "pipe it in: bzcat FILE | ... -"},
    {MAGIC("\x04\x22\x4d\x18"), 0, NULL, "compressed with lz4", "pipe it in: lz4cat FILE | ... -"},
    {MAGIC("ustar\0"), 257, NULL, "a tar archive", "unpack it, and name the folder"},
    {MAGIC("ustar  \0"), 257, NULL, "a tar archive", "unpack it, and name the folder"},
};

typedef struct head {
    char *bytes;
    size_t count;
} head;

static bool has_magic(head head, const char *magic, size_t magic_bytes, size_t offset)
{
    return head.count >= offset + magic_bytes &&
           memcmp(head.bytes + offset, magic, magic_bytes) == 0;
}

static bool is_foreign(const struct foreign *foreign, head head, const char *path, sm_format format)
{
    if (foreign->ending && format == SM_UNKNOWN_FORMAT && sm_path_ends_with(path, foreign->ending))
        return true;
    /* A format without a magic of its own may begin with a short one by chance. */
    bool headless = format >= SM_FVECS && format <= SM_RAW;
    return foreign->magic_bytes >= (headless ? 4 : 1) &&
           has_magic(head, foreign->magic, foreign->magic_bytes, foreign->offset);
}

static bool is_idx(head head)
{
    return head.count >= 8 && has_magic(head, MAGIC("\0\0"), 0) && head.bytes[2] >= 0x08 &&
           head.bytes[2] <= 0x0e && head.bytes[3] > 0;
}

sm_status sm_recognize_magic(sm_source *source, sm_format *format)
{
    head head;
    SM_TRY(sm_source_peek(source, 512, &head.bytes, &head.count));
    for (const struct foreign *kind = foreigners; kind < foreigners + COUNT(foreigners); kind++)
        if (is_foreign(kind, head, source->name, *format))
            return sm_fail(source->error, SM_BAD_INPUT,
                           "%s: this is %s, which starmeans does not read; %s", source->name,
                           kind->kind, kind->cure);
    if (has_magic(head, MAGIC("\x93NUMPY"), 0))
        *format = SM_NPY;
    else if (has_magic(head, MAGIC("PK\3\4"), 0) || has_magic(head, MAGIC("PK\5\6"), 0))
        *format = SM_NPZ;
    else if (has_magic(head, MAGIC("%%MatrixMarket"), 0))
        *format = SM_MATRIX_MARKET;
    else if (*format == SM_UNKNOWN_FORMAT && is_idx(head))
        *format = SM_IDX;
    return SM_OK;
}
