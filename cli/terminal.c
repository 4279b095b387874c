#include "cli/terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <utf8proc.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    LONGEST_CHARACTER = 4
};

/* A byte that begins no character stands for the replacement character. */
static int32_t next_character(const char **text)
{
    int32_t character = 0;
    utf8proc_ssize_t bytes = utf8proc_iterate((const uint8_t *)*text, -1, &character);
    *text += bytes > 0 ? bytes : 1;
    return bytes > 0 ? character : REPLACEMENT_CHARACTER;
}

static size_t put_character(char *to, int32_t character)
{
    return (size_t)utf8proc_encode_char(character, (uint8_t *)to);
}

/* C0 and C1 controls, line separators, and the marks that reverse what follows them. */
static bool is_control(int32_t character)
{
    return character < 0x20 || (character >= 0x7f && character < 0xa0) ||
           (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

size_t format_printable(char line[PRINTABLE_BYTES], const char *format, va_list arguments)
{
    char raw[LINE_BYTES];
    vsnprintf(raw, sizeof raw, format, arguments);
    size_t length = 0;
    for (const char *text = raw; *text;) {
        int32_t character = next_character(&text);
        length += put_character(line + length, is_control(character) ? ' ' : character);
    }
    line[length] = '\0';
    return length;
}

void say(FILE *stream, const char *format, ...)
{
    char line[PRINTABLE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    size_t length = format_printable(line, format, arguments);
    va_end(arguments);
    line[length++] = '\n';
    fwrite(line, 1, length, stream);
}

void excerpt(char *copy, size_t capacity, const char *text, size_t most)
{
    size_t length = 0;
    for (; *text && most && length + LONGEST_CHARACTER + sizeof "..." <= capacity; most--)
        length += put_character(copy + length, next_character(&text));
    snprintf(copy + length, capacity - length, "%s", *text ? "..." : "");
}

sm_status flush_output(sm_error *error)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return sm_fail_io(error, "standard output", "write", errno ? -errno : -EIO);
    return SM_OK;
}

phrase make_phrase(const char *format, ...)
{
    phrase made;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

phrase grouped(uint64_t number)
{
    phrase made = {""};
    phrase digits = make_phrase("%" PRIu64, number);
    char *to = made.text;
    for (const char *digit = digits.text; *digit; digit++) {
        if (digit > digits.text && strlen(digit) % 3 == 0)
            *to++ = ',';
        *to++ = *digit;
    }
    return made;
}

phrase counted(uint64_t number, const char *noun)
{
    return make_phrase("%s %s%s", grouped(number).text, noun, number == 1 ? "" : "s");
}

phrase size_phrase(uint64_t bytes)
{
    const char *unit = "KMGT";
    double count = (double)bytes / 1024;
    for (; count >= 1024 && unit[1]; unit++)
        count /= 1024;
    return make_phrase("%.*f%c", count == (double)(uint64_t)count ? 0 : 1, count, *unit);
}

phrase time_phrase(double seconds)
{
    if (seconds < 60)
        return make_phrase("%.*f s", seconds < 10 ? 2 : 0, seconds);
    uint64_t whole = (uint64_t)seconds;
    if (whole < 3600)
        return make_phrase("%" PRIu64 " min %" PRIu64 " s", whole / 60, whole % 60);
    return make_phrase("%" PRIu64 " h %" PRIu64 " min", whole / 3600, whole / 60 % 60);
}
