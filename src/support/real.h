// Floats to and from text with a decimal point, whatever locale the host program has set.
#pragma once

#include <stddef.h>

// As strtod. `end` may be NULL.
double tn_read_real(const char *text, char **end);
// As snprintf, for a format that takes a precision and a double, such as "%.*g".
void tn_write_real(char *digits, size_t room, const char *format, int precision, double value);
