// The part of the CUDA driver API that Tenon calls, and the state that the files of this folder share.
#pragma once

#include "runtime/cuda/cuda.h"
#include "runtime/frame.h"

#include <pthread.h>
#include <stddef.h>

typedef int CuResult; // 0 for success
typedef void *CuHandle;

typedef struct CuLaunchAttribute {
    int64_t id;
    int32_t value[16];
} CuLaunchAttribute;

typedef struct CuLaunchConfig {
    unsigned grid[3], block[3], shared_bytes;
    CuHandle stream;
    CuLaunchAttribute *attributes;
    unsigned attribute_count;
} CuLaunchConfig;

typedef struct CuTensorMap {
    _Alignas(64) uint64_t words[16];
} CuTensorMap;

enum {
    CU_OUT_OF_MEMORY = 2,
    CU_NO_DEVICE = 100,
    CU_PROCESSOR_COUNT = 16,
    CU_CAPABILITY_MAJOR = 75,
    CU_CAPABILITY_MINOR = 76,
    CU_POINTER_CONTEXT = 1,
    CU_POINTER_MEMORY_TYPE = 2,
    CU_POINTER_ORDINAL = 9,
    CU_MEMORY_DEVICE = 2,
    CU_HOST_PORTABLE_AND_MAPPED = 3,
    CU_JIT_ERROR_LOG = 5,
    CU_JIT_ERROR_LOG_BYTES = 6,
    CU_FUNCTION_MAX_SHARED_BYTES = 8,
    CU_STREAM_NON_BLOCKING = 1,
    CU_CAPTURE_RELAXED = 2,
    CU_LAUNCH_CLUSTER = 4,
    CU_LAUNCH_EARLY = 6,
    CU_MAP_UINT16 = 1,
    CU_MAP_SWIZZLE_128 = 3,
    CU_MAP_PROMOTE_256 = 3,
    CU_STREAM_OF_THREAD = 2, // one handle for a different stream on each thread
};

// Tenon's name, the driver's, and the parameters.
#define TN_DRIVER_FUNCTIONS(X) \
    X(init, cuInit, unsigned flags) \
    X(get_version, cuDriverGetVersion, int *version) \
    X(error_text, cuGetErrorString, CuResult error, const char **text) \
    X(get_attribute, cuDeviceGetAttribute, int *value, int attribute, int device) \
    X(current_device, cuCtxGetDevice, int *device) \
    X(retain_context, cuDevicePrimaryCtxRetain, CuHandle *context, int device) \
    X(push_context, cuCtxPushCurrent_v2, CuHandle context) \
    X(pop_context, cuCtxPopCurrent_v2, CuHandle *context) \
    X(wait_for_context, cuCtxSynchronize, void) \
    X(allocate, cuMemAlloc_v2, void **memory, size_t bytes) \
    X(release, cuMemFree_v2, void *memory) \
    X(allocate_host, cuMemHostAlloc, void **memory, size_t bytes, unsigned flags) \
    X(release_host, cuMemFreeHost, void *memory) \
    X(copy, cuMemcpyAsync, void *to, const void *from, size_t bytes, CuHandle stream) \
    X(describe_pointer, cuPointerGetAttributes, unsigned count, int *attributes, void **values, const void *memory) \
    X(load_library, cuLibraryLoadData, CuHandle *library, const void *code, int *keys, void **values, unsigned count, \
      int *library_keys, void **library_values, unsigned library_count) \
    X(get_module, cuLibraryGetModule, CuHandle *module, CuHandle library) \
    X(unload_library, cuLibraryUnload, CuHandle library) \
    X(get_function, cuModuleGetFunction, CuHandle *function, CuHandle module, const char *name) \
    X(set_attribute, cuFuncSetAttribute, CuHandle function, int attribute, int value) \
    X(encode_map, cuTensorMapEncodeTiled, CuTensorMap *map, int type, unsigned rank, void *memory, \
      const uint64_t *sizes, const uint64_t *strides, const unsigned *box, const unsigned *steps, int interleave, \
      int swizzle, int promotion, int fill) \
    X(encode_images, cuTensorMapEncodeIm2col, CuTensorMap *map, int type, unsigned rank, void *memory, \
      const uint64_t *sizes, const uint64_t *strides, const int *lower, const int *upper, unsigned channels, \
      unsigned pixels, const unsigned *steps, int interleave, int swizzle, int promotion, int fill) \
    X(launch, cuLaunchKernelEx, const CuLaunchConfig *config, CuHandle function, void **arguments, void **extra) \
    X(create_stream, cuStreamCreate, CuHandle *stream, unsigned flags) \
    X(destroy_stream, cuStreamDestroy_v2, CuHandle stream) \
    X(wait_for_stream, cuStreamSynchronize, CuHandle stream) \
    X(describe_capture, cuStreamGetCaptureInfo_v2, CuHandle stream, int *status, uint64_t *capture, CuHandle *graph, \
      const CuHandle **last_nodes, size_t *last_count) \
    X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int *mode) \
    X(begin_capture, cuStreamBeginCapture_v2, CuHandle stream, int mode) \
    X(end_capture, cuStreamEndCapture, CuHandle stream, CuHandle *graph) \
    X(instantiate, cuGraphInstantiateWithFlags, CuHandle *executable, CuHandle graph, unsigned long long flags) \
    X(destroy_graph, cuGraphDestroy, CuHandle graph) \
    X(launch_graph, cuGraphLaunch, CuHandle executable, CuHandle stream) \
    X(destroy_executable, cuGraphExecDestroy, CuHandle executable) \
    X(create_event, cuEventCreate, CuHandle *event, unsigned flags) \
    X(destroy_event, cuEventDestroy_v2, CuHandle event) \
    X(record_event, cuEventRecord, CuHandle event, CuHandle stream) \
    X(wait_for_event, cuEventSynchronize, CuHandle event) \
    X(elapsed, cuEventElapsedTime, float *milliseconds, CuHandle start, CuHandle end)

#define TN_DRIVER_FIELD(name, symbol, ...) CuResult (*name)(__VA_ARGS__);
typedef struct TnDriver {
    TN_DRIVER_FUNCTIONS(TN_DRIVER_FIELD)
    int version; // of CUDA, as in 12030
} TnDriver;
#undef TN_DRIVER_FIELD

// The process's driver, which is never closed. NULL if it cannot be had (driver.c).
const TnDriver *tn_driver(TnRunError *error);
// Whether the result is success. If not, the error says that the GPU could not do `what`.
bool tn_driver_succeeded(const TnDriver *driver, CuResult result, const char *what, TnRunError *error);
// The GPU that cuda.h's functions use.
int tn_driver_device(const TnDriver *driver);

// Launches, each as the kernel's number, its blocks, the count of its arguments, and those.
typedef struct TnLaunches {
    int64_t *words;
    int64_t length, capacity, count;
} TnLaunches;

enum { TN_LAUNCH_HEAD = 3 }; // words before the arguments

// Those of one wave have nothing to do with each other.
typedef struct TnOrderedLaunch {
    int64_t *words;
    int wave;
    int merges; // the same for those that one launch could make, or 0
} TnOrderedLaunch;

// Both list launches, of which there are some, for the caller to free; NULL if there is not enough memory (order.c).
// The first has them by their waves.
TnOrderedLaunch *tn_cuda_order(const TnCudaCode *code, const TnLaunches *launches);
// The second has them as they were queued, in wave 0 if they can fail or must come before one that can, and else in 1.
TnOrderedLaunch *tn_cuda_find_needs_of_checks(const TnCudaCode *code, const TnLaunches *launches);

typedef struct TnReplay {
    TnLaunches launches;
    CuHandle graph; // NULL until they have been seen twice
} TnReplay;

enum { TN_REPLAY_COUNT = 16, TN_ELEMENT_WIDTHS = 4 };

typedef struct TnLoadedKernel {
    CuHandle library, function;
} TnLoadedKernel;

typedef struct TnKept {
    struct TnKept *next;
    void *memory;
} TnKept;

// The latest of the caller's graphs in which a run was recorded.
typedef struct TnRecording {
    bool is_active; // the current run is being recorded
    uint64_t capture;
    CuHandle stream;
    pthread_t thread;
    TnStorage *storages, scratch; // its workspace
    TnKept *kept;                 // the memory of it and of all before it
} TnRecording;

// What the current run has of its caller's.
typedef struct TnBorrowing {
    const TnRunRequest *request; // NULL outside its steps
    int64_t *held;               // the bytes of each input that is still to be handed back
    int64_t least_returned;
} TnBorrowing;

// One run uses it at a time.
typedef struct TnCuda {
    TnDevice device; // first
    const TnDriver *driver;
    const TnCudaCode *code;
    int ordinal, processors;
    CuHandle context, capture_stream, events[2];
    TnFailure *failure;       // in the host's memory, which kernels write directly
    CuHandle stream;          // of the latest run
    pthread_t thread;         // of the latest run
    const void *seed_address; // of the current run, as is the next
    bool is_deterministic;
    TnRecording recording;
    TnBorrowing borrowing;
    TnLaunches queued;
    TnReplay replays[TN_REPLAY_COUNT]; // the most recently used first
    CuResult status;                   // of the first call that failed since the last report
    bool is_busy, may_fail;            // of what was queued since the last wait
    bool has_check_event; // checks have been submitted before the first event, and `may_fail` is of those after it
    TnLoadedKernel copiers[TN_MAX_RESULT_RANK][TN_ELEMENT_WIDTHS]; // by rank; each is compiled on first use
    TnLoadedKernel advancer;                                       // of a graph's seed; the same
    TnLoadedKernel kernels[];
} TnCuda;

static inline TnCuda *tn_cuda_of(const TnDevice *device) { return (TnCuda *)device; }
static inline void tn_cuda_note(TnCuda *cuda, CuResult result) { cuda->status = cuda->status ? cuda->status : result; }

// Both have the driver compile a kernel. They return false, and set the error, if it cannot (device.c).
bool tn_cuda_compile(TnCuda *cuda, const char *name, const char *ptx, int shared_bytes, TnLoadedKernel *kernel,
                     TnRunError *error);
bool tn_cuda_load_kernel(TnCuda *cuda, int number, TnRunError *error);

// Submits, and then copies input `number` between two views in the GPU's memory, which are not empty (copy.c).
bool tn_cuda_copy_view(TnFrame *frame, int number, const TnInputTensor *to, const TnInputTensor *from);

// The queue (queue.c). The device's context must be current.

bool tn_cuda_launch(TnFrame *frame, const TnLaunch *launch);
// Hands the queued launches to the GPU.
void tn_cuda_submit(TnCuda *cuda);
// The same, with the launches that checks need in front, and an event after those.
void tn_cuda_submit_checks_first(TnCuda *cuda);
// Submits, and copies between any two memories after that. The host's side may be used again after the next wait.
void tn_cuda_copy(TnCuda *cuda, void *to, const void *from, int64_t bytes);
// Submits and waits. Returns false, with the frame's error set, if a call or a kernel's check has failed.
bool tn_cuda_wait(TnFrame *frame);
// The same, but it only waits for the kernels that have checks, so the host is free while the rest run.
bool tn_cuda_wait_for_checks(TnFrame *frame);
void tn_cuda_release_queue(TnCuda *cuda);

// The caller's graphs (recording.c). The device's context must be current.

// Whether the caller is recording a graph on the stream, and which.
bool tn_cuda_is_captured(const TnCuda *cuda, CuHandle stream, uint64_t *capture);
bool tn_cuda_record(TnFrame *frame, const TnRunRequest *request, uint64_t capture);
// False, with an error that gives the cause, if the run is being recorded.
bool tn_cuda_may_wait(TnFrame *frame, const char *cause);
// Takes over memory that a graph uses.
void tn_cuda_keep(TnCuda *cuda, void *memory);
void tn_cuda_release_recordings(TnCuda *cuda);

// Queues a run whose inputs' sizes are bound, and says whether it reads the host's memory (transfer.c).
bool tn_cuda_run_steps(TnFrame *frame, const TnRunRequest *request, bool *uses_host);

// The caller's allocator (borrow.c).

// `held` has room for each input, and lasts until the end.
void tn_cuda_begin_borrowing(TnFrame *frame, const TnRunRequest *request, int64_t *held);
void tn_cuda_end_borrowing(TnFrame *frame);
bool tn_cuda_reserve(TnFrame *frame, int buffer, int64_t bytes, int64_t position);
bool tn_cuda_reserve_scratch(TnFrame *frame, int64_t bytes);

// TnDevice's functions (transfer.c).

bool tn_cuda_load(TnFrame *frame);
bool tn_cuda_run(TnFrame *frame, const TnRunRequest *request);
bool tn_cuda_read(TnFrame *frame, void *to, const void *from, int64_t bytes);
