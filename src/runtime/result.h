// Memory that compiled code fills, and grows when it must.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Zeroed, it is empty. A run reuses `data` if `capacity` bytes are enough. Otherwise it frees it, unless it is
// borrowed, and allocates more. Its owner releases it with free(), also after a run that failed. A run that is
// recorded in a CUDA graph keeps its outputs' memory for the graph, and leaves them borrowed.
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

// A run asks it now and then, on its own thread, and fails if it says so. Zeroed, it never does.
typedef struct TnInterrupt {
    bool (*is_requested)(void *data);
    void *data;
} TnInterrupt;

// Where a run on a GPU gets its large buffers, as tenon_runner_set_allocator describes. Zeroed, it uses its own.
typedef struct TnAllocator {
    void *(*allocate)(void *data, int output, size_t bytes);
    void (*release)(void *data, int input); // may be NULL
    void *data;
} TnAllocator;

// Where a run on a GPU leaves its outputs. Each input may be in the host's memory or the GPU's.
typedef enum {
    TN_OUTPUTS_ON_HOST,
    // Their storage is the GPU's memory. If the inputs are there too, the run may return before its kernels have ended.
    TN_OUTPUTS_ON_DEVICE,
    // For timing: the inputs are taken to be those of the run before, and nothing is copied in or out.
    TN_STAY_ON_DEVICE,
} TnPlacement;
