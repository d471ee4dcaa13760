// An NVIDIA GPU as a device. The driver is opened on first use, so nothing of CUDA is needed to build or to link.
#pragma once

#include "runtime/instance.h"

// It takes a launch's arguments, then the scratch memory and a TnFailure. A task is a block.
typedef struct TnCudaKernel {
    int32_t name, ptx; // in `text`
    int32_t threads, shared_bytes;
    int32_t can_fail;
    int32_t waits;      // for the kernel before it, by itself, so it may be started early
    int32_t is_variant; // it serves only some sizes, so it is compiled when it is first launched
} TnCudaKernel;

// What an image's launches refer to.
typedef struct TnCudaCode {
    const TnCudaKernel *kernels;
    const char *text;
    int64_t count;
} TnCudaCode;

// These use the GPU of the thread's current context, or else the first. They fill in `error` when they fail.

// Its compute capability, as in 90 for 9.0; 0 if there is no such GPU.
int tn_cuda_capability(TnRunError *error);
// Compiles the kernels for it. The code must outlive the device, which is NULL after a failure.
const TnDevice *tn_cuda_open(const TnCudaCode *code, TnRunError *error);
int tn_cuda_number(const TnDevice *device); // of its GPU

// Releases an output that a run left on a GPU. Its device may have been closed. NULL is ignored.
void tn_cuda_free(void *memory);

// Calls `body` for each number below `count`, on as many threads as there are processors.
void tn_in_parallel(int count, void (*body)(void *data, int number), void *data);
