// Floats to and from text, in the C locale.
#include "support/real.h"

#include "support/memory.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

// For this thread alone. Returns the locale that it had.
static locale_t enter_plain_locale(void) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        tn_out_of_memory();
    return uselocale(plain);
}

static void leave_plain_locale(locale_t earlier) { freelocale(uselocale(earlier)); }

double tn_read_real(const char *text, char **end) {
    locale_t earlier = enter_plain_locale();
    double value = strtod(text, end);
    leave_plain_locale(earlier);
    return value;
}

void tn_write_real(char *digits, size_t room, const char *format, int precision, double value) {
    locale_t earlier = enter_plain_locale();
    snprintf(digits, room, format, precision, value);
    leave_plain_locale(earlier);
}
