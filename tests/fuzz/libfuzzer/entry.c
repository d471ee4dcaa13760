// The libFuzzer program. TENON_READER names the reader that it drives.
#include "tests/fuzz/readers.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    const char *name = getenv("TENON_READER");
    Reader *read = name ? reader_named(name) : NULL;
    if (!read) {
        fputs("TENON_READER must name a reader: see tests/fuzz/readers.h\n", stderr);
        _Exit(2);
    }
    read((const char *)bytes, length);
    return 0;
}
