/* NumPy's .npy, versions 1 to 3: a magic string, a version, and the text of a Python dictionary. */
#include "io/format/dense.h"
#include "io/format/npy_header.h"

#include <stdio.h>

enum {
    LONGEST_HEADER = SM_LEAST_SOURCE_BYTES - 1,
    LONGEST_STRING = 4096
};

bool sm_parse_npy_type(const char *code, sm_dense_header *header)
{
    header->big_endian = *code == '>';
    code += *code && strchr("<>|=", *code);
    uint64_t size = 0;
    if (!*code || !sm_parse_unsigned(code + 1, strlen(code + 1), &size))
        return false;
    if (*code == 'S' || *code == 'U') {
        header->string_bytes = size * (*code == 'U' ? 4 : 1);
        return size > 0 && size <= LONGEST_STRING;
    }
    header->extended = *code == 'f' && size == sizeof(long double) && size > sizeof(double);
    if (header->extended)
        code = "f8";
    if (strcmp(code, "b1") == 0)
        code = "u1";
    for (header->dtype = SM_FLOAT32; header->dtype <= SM_UINT64; header->dtype++)
        if (strcmp(code, sm_npy_type(header->dtype)) == 0)
            return true;
    return false;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* The text after `'key':`, or an empty one. */
static const char *value_of(const char *dictionary, const char *key)
{
    const char *text = strstr(dictionary, key);
    if (!text || !text[strlen(key)])
        return "";
    text = skip_spaces(text + strlen(key) + 1);
    return *text == ':' ? skip_spaces(text + 1) : "";
}

static sm_status fail_header(const sm_source *source, const char *part)
{
    return sm_fail(source->error, SM_BAD_INPUT, "%s: the .npy header has no valid %s", source->name,
                   part);
}

static sm_status parse_type(const sm_source *source, const char *text, sm_dense_header *header)
{
    char code[16] = "";
    if (*text == '\'' || *text == '"')
        snprintf(code, sizeof code, "%.*s", (int)strcspn(text + 1, "'\""), text + 1);
    if (sm_parse_npy_type(code, header))
        return SM_OK;
    const char *cause = NULL;
    if (*text == '[')
        cause = "records with named fields; save the numeric fields as one plain array, or as CSV";
    else if (code[0] && code[1] == 'O')
        cause = "pickled Python objects; convert it with numpy.stack or astype('float32')";
    else if (code[0] && code[1] == 'c')
        cause = "complex values; save their magnitudes, or their real and imaginary parts as "
                "separate columns";
    else if (code[0])
        cause = "values that are not real numbers; convert it with astype('float32')";
    else
        return fail_header(source, "type");
    return sm_fail(source->error, SM_BAD_INPUT, "%s: the array holds %s", source->name, cause);
}

static bool parse_shape(const char *text, sm_dense_header *header)
{
    if (*text != '(')
        return false;
    for (text = skip_spaces(text + 1); *text != ')'; header->dimensions++) {
        size_t digits = strspn(text, "0123456789");
        if (header->dimensions == SM_MOST_DIMENSIONS ||
            !sm_parse_unsigned(text, digits, &header->shape[header->dimensions]))
            return false;
        /* Python 2 wrote long integers with an L. */
        text = skip_spaces(text + digits + (text[digits] == 'L'));
        if (*text != ',' && *text != ')')
            return false;
        text = skip_spaces(text + (*text == ','));
    }
    return true;
}

static sm_status parse_dictionary(const sm_source *source, const char *text,
                                  sm_dense_header *header)
{
    SM_TRY(parse_type(source, value_of(text, "descr"), header));
    const char *order = value_of(text, "fortran_order");
    header->fortran_order = strncmp(order, "True", 4) == 0;
    if (!header->fortran_order && strncmp(order, "False", 5) != 0)
        return fail_header(source, "order");
    if (!parse_shape(value_of(text, "shape"), header))
        return fail_header(source, "shape");
    return sm_flatten_shape(source, header);
}

sm_status sm_read_npy_header(sm_source *source, sm_dense_header *header)
{
    *header = (sm_dense_header){0};
    unsigned char preamble[8];
    SM_TRY(sm_read_header_bytes(source, header, preamble, sizeof preamble));
    if (memcmp(preamble, "\x93NUMPY", 6) != 0)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: this is not a .npy file; if it holds bare numbers, as from tofile or "
                       "memmap, give --format raw, --dtype and --dims",
                       source->name);
    if (preamble[6] < 1 || preamble[6] > 3)
        return fail_header(source, "version");
    uint32_t length = 0;
    SM_TRY(sm_read_header_bytes(source, header, &length, preamble[6] == 1 ? 2 : 4));
    if (length == 0 || length > LONGEST_HEADER)
        return fail_header(source, "length");
    char *text = NULL;
    size_t count = 0;
    SM_TRY(sm_source_peek(source, length, &text, &count));
    if (count < length)
        return fail_header(source, "end; was the file cut short?");
    sm_source_skip(source, length);
    header->bytes += length;
    text[length - 1] = '\0';
    return parse_dictionary(source, text, header);
}
