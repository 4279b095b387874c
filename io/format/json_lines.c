#include "io/format/json_lines.h"

#include <assert.h>
#include <inttypes.h>
#include <jansson.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Bytes that jansson 2.14 takes from glibc at worst. A token is gathered in a buffer that
     * doubles, and then copied; so are the tables of arrays and objects. */
    COST_OF_BYTE = 3,
    COST_OF_OBJECT = 256,
    COST_OF_ARRAY = 160,
    COST_OF_MEMBER = 144,
    COST_OF_VALUE = 32 + 32,
    COST_OF_STRING = 48,
    MOST_FIELDS = 2,
    NUMBER_BYTES = 32
};

#define FAIL_AT(error, line, format, ...)                                                          \
    sm_fail(error, SM_BAD_INPUT, "%s: line %" PRIu64 ": " format, (line)->file, (line)->number,    \
            __VA_ARGS__)

static const char *closing_quote(const char *quote, const char *end)
{
    while ((quote = memchr(quote + 1, '"', (size_t)(end - quote - 1)))) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote;
    }
    return end - 1;
}

size_t sm_most_json_cost(char byte)
{
    switch (byte) {
    case '"':
        return COST_OF_BYTE + COST_OF_STRING;
    case '{':
    case '[':
        return COST_OF_BYTE + COST_OF_VALUE + COST_OF_OBJECT;
    case ',':
        return COST_OF_BYTE + COST_OF_VALUE;
    default:
        return COST_OF_BYTE + (byte == ':' ? COST_OF_MEMBER : 0);
    }
}

/* jansson bounds neither its memory nor, within a thread's stack, its recursion. So the brackets
 * and commas are counted first. False if the line is nested too deeply. */
static bool weigh(sm_json_line *line)
{
    const char *end = line->text + line->length;
    ptrdiff_t depth = 0;
    line->cost = COST_OF_BYTE * line->length;
    for (const char *next = line->text; next < end && depth <= SM_DEEPEST_JSON; next++) {
        if (*next == '"') {
            line->cost += COST_OF_STRING;
            next = closing_quote(next, end);
        } else if (*next == '{' || *next == '[') {
            line->cost += COST_OF_VALUE + (*next == '{' ? COST_OF_OBJECT : COST_OF_ARRAY);
            depth++;
        } else if (*next == '}' || *next == ']') {
            depth--;
        } else if (*next == ',' || *next == ':') {
            line->cost += *next == ',' ? COST_OF_VALUE : COST_OF_MEMBER;
        }
    }
    return depth <= SM_DEEPEST_JSON;
}

sm_status sm_next_json_line(sm_source *source, size_t allowance, sm_json_line *line)
{
    size_t blanks = 0;
    do {
        SM_TRY(sm_source_line(source, &line->text, &line->length));
        if (!line->text)
            return SM_OK;
        blanks = strspn(line->text, " \t");
    } while (blanks == line->length);
    line->file = source->name;
    line->number = source->line;
    if (line->text[blanks] == '[')
        return FAIL_AT(source->error, line, "%s",
                       "this is a JSON array, not an object a line; pipe in `jq -c '.[]'`");
    if (!weigh(line))
        return FAIL_AT(source->error, line, "the JSON is nested deeper than the limit of %d",
                       SM_DEEPEST_JSON);
    if (line->cost <= allowance)
        return SM_OK;
    /* A sixteenth of a workspace is the least that callers set aside. */
    source->error->needed_bytes = source->workspace_bytes + 16 * line->cost;
    return sm_fail(source->error, SM_NO_ROOM,
                   "%s: line %" PRIu64 " holds more JSON than the memory does", line->file,
                   line->number);
}

static sm_status fail_to_parse(const sm_json_line *line, const json_error_t *cause, sm_error *error)
{
    const char *cure = "each line must hold one whole object";
    if (json_error_code(cause) == json_error_invalid_utf8 || memchr(line->text, 0, line->length))
        cure = "the text is not UTF-8, so give its --encoding";
    else if (json_error_code(cause) == json_error_duplicate_key)
        cure = "keep one of the two";
    else if (strstr(cause->text, "'NaN'"))
        cure = "write null for a missing value";
    return FAIL_AT(error, line, "bad JSON at character %d: %s; %s", cause->column, cause->text,
                   cure);
}

static sm_status fail_for_absence(const sm_json_line *line, json_t *object,
                                  const sm_json_field *field, sm_error *error)
{
    char names[256] = "";
    size_t used = 0;
    for (void *at = json_object_iter(object); at && used < sizeof names;
         at = json_object_iter_next(object, at))
        used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "",
                                 json_object_iter_key(at));
    return FAIL_AT(error, line, "no field \"%s\" among {%s}; name one with %s", field->name, names,
                   field->option);
}

/* With the fewest digits that give the same number again. */
static size_t print_scalar(const json_t *value, char *text)
{
    size_t length = 0;
    for (size_t digits = 15; digits <= 17; digits++) {
        length = json_dumpb(value, text, NUMBER_BYTES - 1,
                            JSON_ENCODE_ANY | JSON_REAL_PRECISION(digits));
        text[length] = '\0';
        if (!json_is_real(value) || strtod(text, NULL) == json_real_value(value))
            break;
    }
    return length;
}

/* `rounded` says that integers were read as reals, since one of them was too large. */
static sm_status copy_value(const sm_json_line *line, const json_t *value, bool rounded,
                            sm_json_field *field, size_t *used, sm_error *error)
{
    if (json_is_object(value) || json_is_array(value))
        return FAIL_AT(error, line, "the field \"%s\" holds %s, where a string belongs",
                       field->name, json_is_array(value) ? "an array" : "an object");
    char number[NUMBER_BYTES] = "";
    const char *text = json_is_string(value) ? json_string_value(value) : number;
    field->length = json_string_length(value);
    if (json_is_number(value) || json_is_boolean(value))
        field->length = print_scalar(value, number);
    if ((rounded && json_is_real(value)) || field->length > line->length - *used)
        return FAIL_AT(error, line, "a number is too long to copy; put \"%s\" in quotes",
                       field->name);
    field->value = memcpy(line->text + *used, text, field->length);
    *used += field->length;
    return SM_OK;
}

static sm_status copy_fields(const sm_json_line *line, json_t *object, bool rounded,
                             sm_json_field *fields, size_t count, sm_error *error)
{
    size_t used = 0;
    for (sm_json_field *field = fields; field < fields + count; field++) {
        const json_t *value = json_object_get(object, field->name);
        field->value = NULL;
        field->length = 0;
        if (!value && field->option)
            return fail_for_absence(line, object, field, error);
        if (field > fields && strcmp(field->name, fields->name) == 0)
            *field = *fields;
        else if (value)
            SM_TRY(copy_value(line, value, rounded, field, &used, error));
    }
    return SM_OK;
}

sm_status sm_read_json_fields(const sm_json_line *line, sm_json_field *fields, size_t count,
                              sm_error *error)
{
    assert(count <= MOST_FIELDS);
    size_t flags = JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_error_t cause;
    json_t *object = json_loadb(line->text, line->length, flags, &cause);
    bool rounded = !object && json_error_code(&cause) == json_error_numeric_overflow;
    if (rounded)
        object = json_loadb(line->text, line->length, flags | JSON_DECODE_INT_AS_REAL, &cause);
    if (!object)
        return fail_to_parse(line, &cause, error);
    sm_status status = copy_fields(line, object, rounded, fields, count, error);
    json_decref(object);
    return status;
}

void sm_release_json_memory(void *set_aside, size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t before = -(uintptr_t)set_aside % page;
    if (bytes > before) {
        char *pages = (char *)set_aside + before;
        bytes = (bytes - before) / page * page;
        (void)madvise(pages, bytes, MADV_NOHUGEPAGE); /* or a neighbor's page would cover them */
        (void)madvise(pages, bytes, MADV_DONTNEED);
    }
#ifdef __GLIBC__
    (void)malloc_trim(0);
#endif
}
