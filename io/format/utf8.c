#include "io/format/utf8.h"

#include <stdint.h>
#include <string.h>
#include <utf8proc.h>

/* Whether each of eight bytes is from 1 to 127. */
static bool is_plain(const char *bytes)
{
    uint64_t word = 0;
    memcpy(&word, bytes, sizeof word);
    return ((word | (word - 0x0101010101010101U)) & 0x8080808080808080U) == 0;
}

bool sm_is_text(const char *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        /* The last eight bytes may overlap those before. */
        if (length >= 8 && is_plain(bytes + (at + 8 <= length ? at : length - 8))) {
            at += 8;
            continue;
        }
        int32_t character = 0;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)bytes + at,
                                                 (utf8proc_ssize_t)(length - at), &character);
        if (size < 0 || character == 0)
            return false;
        at += (size_t)size;
    }
    return true;
}
