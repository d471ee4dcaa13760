// Opens a GPU for one program: its context, its memory and its kernels, which the driver compiles from PTX.
#include "runtime/cuda/driver.h"
#include "support/parallel.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// A kernel whose check has failed goes on with index 0, so even an empty tensor has something to read.
enum { LEAST_BYTES = 256 };
enum { LOG_BYTES = 256 };

static void *allocate(const TnDevice *device, int64_t bytes) {
    TnCuda *cuda = tn_cuda_of(device);
    void *memory = NULL;
    if (cuda->driver->allocate(&memory, (size_t)(bytes > LEAST_BYTES ? bytes : LEAST_BYTES)))
        return NULL;
    if (cuda->recording.is_active)
        tn_cuda_keep(cuda, memory);
    return memory;
}

static void release(const TnDevice *device, void *memory) {
    TnCuda *cuda = tn_cuda_of(device);
    if (cuda->recording.is_active)
        return;
    CuHandle context = NULL;
    cuda->driver->push_context(cuda->context);
    tn_cuda_submit(cuda);
    if (cuda->is_busy)
        tn_cuda_note(cuda, cuda->driver->wait_for_context());
    cuda->driver->release(memory);
    cuda->driver->pop_context(&context);
}

static void unload(const TnDriver *driver, const TnLoadedKernel *kernels, int64_t count) {
    for (int i = 0; i < count; i++)
        if (kernels[i].library)
            driver->unload_library(kernels[i].library);
}

// The context is the primary one, which PyTorch uses too. It stays for the life of the process, as outputs may.
static void close_device(const TnDevice *device) {
    TnCuda *cuda = tn_cuda_of(device);
    const TnDriver *driver = cuda->driver;
    CuHandle context = NULL;
    if (cuda->context && driver->push_context(cuda->context) == 0) {
        if (cuda->is_busy || cuda->recording.stream)
            driver->wait_for_context();
        tn_cuda_release_recordings(cuda);
        unload(driver, &cuda->advancer, 1);
        tn_cuda_release_queue(cuda);
        unload(driver, cuda->kernels, cuda->code->count);
        for (int rank = 0; rank < TN_MAX_RESULT_RANK; rank++)
            unload(driver, cuda->copiers[rank], TN_ELEMENT_WIDTHS);
        for (int i = 0; i < 2; i++)
            if (cuda->events[i])
                driver->destroy_event(cuda->events[i]);
        if (cuda->capture_stream)
            driver->destroy_stream(cuda->capture_stream);
        if (cuda->failure)
            driver->release_host(cuda->failure);
        driver->pop_context(&context);
    }
    free(cuda);
}

// The driver compiles libraries on several threads at once, where it would take modules in turn.
bool tn_cuda_compile(TnCuda *cuda, const char *name, const char *ptx, int shared_bytes, TnLoadedKernel *kernel,
                     TnRunError *error) {
    const TnDriver *driver = cuda->driver;
    char log[LOG_BYTES] = "", what[LOG_BYTES + 64];
    int keys[] = {CU_JIT_ERROR_LOG, CU_JIT_ERROR_LOG_BYTES};
    void *values[] = {log, (void *)(LOG_BYTES - 1)};
    CuHandle context = NULL, library = NULL, module = NULL, function = NULL;
    driver->push_context(cuda->context);
    CuResult result = driver->load_library(&library, ptx, keys, values, 2, NULL, NULL, 0);
    result = result ? result : driver->get_module(&module, library);
    result = result ? result : driver->get_function(&function, module, name);
    if (!result && shared_bytes)
        result = driver->set_attribute(function, CU_FUNCTION_MAX_SHARED_BYTES, shared_bytes);
    if (!result)
        *kernel = (TnLoadedKernel){library, function};
    else if (library)
        driver->unload_library(library);
    driver->pop_context(&context);
    snprintf(what, sizeof what, *log ? "load the kernel %.32s (%s)" : "load the kernel %.32s%s", name, log);
    return tn_driver_succeeded(driver, result, what, error);
}

bool tn_cuda_load_kernel(TnCuda *cuda, int number, TnRunError *error) {
    const TnCudaKernel *kernel = &cuda->code->kernels[number];
    return tn_cuda_compile(cuda, cuda->code->text + kernel->name, cuda->code->text + kernel->ptx, kernel->shared_bytes,
                           &cuda->kernels[number], error);
}

typedef struct Loading {
    TnCuda *cuda;
    TnRunError *error;
    atomic_bool has_failed;
} Loading;

static void load_unless_variant(void *data, int number) {
    Loading *loading = data;
    TnRunError error;
    if (!loading->cuda->code->kernels[number].is_variant && !tn_cuda_load_kernel(loading->cuda, number, &error) &&
        !atomic_exchange(&loading->has_failed, true))
        *loading->error = error;
}

static bool start(TnCuda *cuda, TnRunError *error) {
    const TnDriver *driver = cuda->driver;
    CuHandle context = NULL;
    CuResult result = driver->retain_context(&cuda->context, cuda->ordinal);
    if (!tn_driver_succeeded(driver, result ? result : driver->push_context(cuda->context), "start", error))
        return false;
    result = driver->allocate_host((void **)&cuda->failure, sizeof *cuda->failure, CU_HOST_PORTABLE_AND_MAPPED);
    if (!result)
        *cuda->failure = (TnFailure){0};
    result = result ? result : driver->create_stream(&cuda->capture_stream, CU_STREAM_NON_BLOCKING);
    result = result ? result : driver->get_attribute(&cuda->processors, CU_PROCESSOR_COUNT, cuda->ordinal);
    for (int i = 0; i < 2; i++)
        result = result ? result : driver->create_event(&cuda->events[i], 0);
    driver->pop_context(&context);
    return tn_driver_succeeded(driver, result, "start", error);
}

const TnDevice *tn_cuda_open(const TnCudaCode *code, TnRunError *error) {
    const TnDriver *driver = tn_driver(error);
    if (!driver)
        return NULL;
    TnCuda *cuda = calloc(1, sizeof *cuda + (size_t)code->count * sizeof *cuda->kernels);
    if (!cuda) {
        (void)TN_FAIL(error, "there is not enough memory");
        return NULL;
    }
    cuda->device = (TnDevice){allocate,     release,     tn_cuda_launch, tn_cuda_read,   "GPU memory",
                              tn_cuda_load, tn_cuda_run, close_device,   tn_cuda_reserve};
    cuda->driver = driver;
    cuda->code = code;
    cuda->ordinal = tn_driver_device(driver);
    Loading loading = {cuda, error, !start(cuda, error)};
    if (!loading.has_failed)
        tn_in_parallel((int)code->count, load_unless_variant, &loading);
    if (!loading.has_failed)
        return &cuda->device;
    close_device(&cuda->device);
    return NULL;
}

int tn_cuda_number(const TnDevice *device) { return tn_cuda_of(device)->ordinal; }
