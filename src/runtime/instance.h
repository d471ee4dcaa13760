// Runs a manifest. This folder is also linked into every compiled library, for any target, so it calls nothing but the
// C library, and uses none of that library's types that differ between targets.
#pragma once

#include "runtime/manifest.h"
#include "runtime/result.h"
#include "support/blob.h"

// A manifest with its weights and what loading computed from them. Several threads may run it at once.
typedef struct TnInstance TnInstance;
typedef struct TnDevice TnDevice;
// A set of the buffers that an instance's runs overwrite. Runs on one state take turns.
typedef struct TnState TnState;

typedef struct TnRunError {
    int check; // the one that failed, or 0 for any other cause
    char message[512];
} TnRunError;

// It need not be aligned. Loading takes over the reference to its blob. Without one it copies what it keeps.
typedef struct TnWeight {
    const void *data;
    int64_t bytes;
    TnBlob *blob;
    // If set, the blob is still to be filled from there, which waits until loading needs it.
    const struct TnWeightSource *source;
    int64_t offset;
} TnWeight;

typedef struct TnWeightSource {
    bool (*read)(const struct TnWeightSource *source, int64_t offset, TnBlob *blob, TnRunError *error);
    const char *path;
    int descriptor;
} TnWeightSource;

// An input of the right dtype and rank.
typedef struct TnInputTensor {
    void *data;
    const int64_t *sizes;
    const int64_t *strides; // in elements; NULL for row-major
    // For guards only. `data` is past the offset already. A tensor with no base is its own.
    int64_t storage_offset;
    const struct TnInputTensor *base;
    int base_rank;
} TnInputTensor;

typedef struct TnKernelTime {
    _Atomic int64_t calls, nanoseconds;
} TnKernelTime;

typedef struct TnRunRequest {
    const TnInputTensor *inputs;
    TnResult *outputs;
    int threads; // 0 for OpenMP's default
    uint64_t seed;
    TnKernelTime *times; // one for each kernel, to add to; may be NULL
    TnPlacement placement;
    void *stream;             // a CUstream; NULL for the default one
    bool draws_seed;          // a new one, in place of `seed`
    bool is_deterministic;    // on a GPU, floats are not scattered with atomics
    const void *seed_address; // of a word on the GPU, which kernels add to the seed; may be NULL
    TnInterrupt interrupt;
    TnState *state; // NULL for the instance's own
    TnAllocator allocator;
} TnRunRequest;

extern const TnDevice tn_cpu_device;
// After the instance that uses it has been freed. NULL is ignored.
void tn_device_close(const TnDevice *device);

// Each of these fills in `error` when it returns NULL or false.
// The array of weights must outlive the instance. A buffer whose register starts with an address is borrowed.
TnInstance *tn_instance_new(const TnManifest *manifest, const TnDevice *device, TnWeight *weights, int threads,
                            TnRunError *error);
void tn_instance_free(TnInstance *instance);
// The address of a weight or a constant on the device; NULL if loading let go of it.
const void *tn_instance_buffer(const TnInstance *instance, int buffer);
// For weights that no instance took. Their blobs become NULL.
void tn_release_weights(const TnManifest *manifest, TnWeight *weights);
bool tn_instance_run(TnInstance *instance, const TnRunRequest *request, TnRunError *error);
// Where these take a state, NULL stands for the instance's own. A state is freed before its instance.
TnState *tn_state_new(TnInstance *instance, TnRunError *error);
TnState *tn_state_copy(TnInstance *instance, TnState *state, TnRunError *error);
bool tn_state_reset(TnInstance *instance, TnState *state, TnRunError *error);
void tn_state_free(TnState *state);
// Checks the inputs' sizes and sets the outputs', with -1 for one that depends on data. Of the inputs' data it only
// reads integers and bools that are arguments.
bool tn_manifest_shapes(const TnManifest *manifest, const TnInputTensor *inputs, TnResult *outputs, TnRunError *error);
