/* Tells text from other bytes. */
#ifndef SM_IO_FORMAT_UTF8_H
#define SM_IO_FORMAT_UTF8_H

#include <stdbool.h>
#include <stddef.h>

/* Valid UTF-8 without a zero byte, which is the sign of UTF-16 or of a binary file. */
bool sm_is_text(const char *bytes, size_t length);

#endif
