// UTF-8 and UTF-16, a character at a time.
#pragma once

#include "support/memory.h"

// The length of the well-formed UTF-8 character at the start of the text, which is not empty; 0 if there is none.
int tn_utf8_decode(const char *text, size_t length, uint32_t *character);
// Writes one to four bytes, and returns how many. A surrogate becomes U+FFFD.
int tn_utf8_encode(uint32_t character, char *bytes);
// The character that a surrogate pair stands for. If the two are no such pair, it is `first`.
uint32_t tn_utf16_join(uint32_t first, uint32_t second);
