#include "io/format/csv_writer.h"

/* Spreadsheets may trim spaces first. A negative number is only a number. */
bool sm_is_formula(const char *text, size_t length)
{
    while (length > 1 && *text == ' ') {
        text++;
        length--;
    }
    if (length == 0)
        return false;
    double value = 0;
    if (*text == '-')
        return !sm_parse_real(text, length, '.', &value) || !isfinite(value);
    return *text != '\0' && strchr("=+@\t\r\n", *text);
}

/* Semicolons and tabs too, since some spreadsheets split there and would find a formula after. */
static bool needs_quotes(const char *text, size_t length)
{
    static const bool special[256] = {
        [','] = true, ['"'] = true, ['\n'] = true, ['\r'] = true, [';'] = true, ['\t'] = true};
    bool found = false;
#pragma GCC unroll 8
    for (size_t index = 0; index < length; index++)
        found |= special[(unsigned char)text[index]];
    return found;
}

void sm_csv_text(sm_writer *writer, const char *text, size_t length, char after)
{
    bool quoted = needs_quotes(text, length);
    if (quoted)
        sm_write(writer, "\"", 1);
    if (sm_is_formula(text, length))
        sm_write(writer, "'", 1);
    const char *end = text + length;
    for (const char *quote = NULL; quoted && (quote = memchr(text, '"', (size_t)(end - text)));) {
        sm_write(writer, text, (size_t)(quote + 1 - text));
        sm_write(writer, "\"", 1);
        text = quote + 1;
    }
    sm_write(writer, text, (size_t)(end - text));
    if (quoted)
        sm_write(writer, "\"", 1);
    sm_write(writer, &after, 1);
}
