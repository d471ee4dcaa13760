// Memory that compiled code fills, and grows when it must.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Zeroed, it is empty. A run reuses `data` if `capacity` bytes are enough. Otherwise it frees it, unless it is
// borrowed, and allocates more. Its owner releases it with free(), also after a run that failed.
typedef struct TnStorage {
    void *data;
    int64_t capacity;
    bool is_borrowed;
} TnStorage;

enum { TN_MAX_RESULT_RANK = 64 };

// A row-major output. Passing the same one to the next run saves that run its allocation.
typedef struct TnResult {
    TnStorage storage;
    int64_t sizes[TN_MAX_RESULT_RANK];
} TnResult;
