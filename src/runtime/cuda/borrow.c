// Takes a run's large buffers from the caller's allocator as the steps reach them, and hands back the inputs that have
// served. In a backward pass, the gradients then take the place of the saved activations.
#include "runtime/cuda/driver.h"

enum {
    LEAST_BORROWED = 1 << 20, // bytes of workspace; less is not worth a call in each run
    LEAST_RETURNED = 1 << 24, // bytes of inputs at a time
    MOST_RETURNS = 12,        // in a run, since each ends a CUDA graph
};

static int64_t held_bytes(const TnFrame *frame, const TnRunRequest *request, int number) {
    const TnManifestTensor *tensor = &frame->manifest->tensors[number];
    return tensor->is_written ? 0 : tn_tensor_bytes(tensor->element_bytes, tensor->rank, request->inputs[number].sizes);
}

void tn_cuda_begin_borrowing(TnFrame *frame, const TnRunRequest *request, int64_t *held) {
    TnBorrowing *borrowing = &tn_cuda_of(frame->device)->borrowing;
    *borrowing = (TnBorrowing){request, held};
    for (int i = 0; request->allocator.release && i < frame->manifest->header->input_count; i++) {
        held[i] = held_bytes(frame, request, i);
        borrowing->least_returned += held[i] / MOST_RETURNS;
    }
    borrowing->least_returned = borrowing->least_returned > LEAST_RETURNED ? borrowing->least_returned : LEAST_RETURNED;
}

// It keeps its capacity, so the next run asks for that at once.
static void forget(TnStorage *storage) {
    if (storage->is_borrowed)
        *storage = (TnStorage){.capacity = storage->capacity};
}

void tn_cuda_end_borrowing(TnFrame *frame) {
    TnBorrowing *borrowing = &tn_cuda_of(frame->device)->borrowing;
    for (int i = 0; borrowing->request->allocator.allocate && i < frame->manifest->header->buffer_count; i++)
        forget(&frame->storages[i]);
    forget(&frame->scratch);
    *borrowing = (TnBorrowing){0};
}

// Their readers go to the stream first, since the memory may be used again at once.
static void return_inputs(TnFrame *frame, int64_t position) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    const TnAllocator *allocator = &cuda->borrowing.request->allocator;
    const TnManifestTensor *tensors = frame->manifest->tensors;
    int64_t *held = cuda->borrowing.held, bytes = 0;
    for (int i = 0; i < frame->manifest->header->input_count; i++)
        bytes += tensors[i].last_use < position ? held[i] : 0;
    if (bytes < cuda->borrowing.least_returned)
        return;
    tn_cuda_submit_checks_first(cuda);
    for (int i = 0; i < frame->manifest->header->input_count; i++) {
        if (tensors[i].last_use < position && held[i]) {
            held[i] = 0;
            allocator->release(allocator->data, i);
        }
    }
}

// `output` is negative for workspace. The inputs that served before the step at `position` may go first.
static bool reserve(TnFrame *frame, TnStorage *storage, int64_t bytes, int output, int64_t position) {
    const TnRunRequest *request = tn_cuda_of(frame->device)->borrowing.request;
    int64_t wanted = output >= 0 || storage->capacity < bytes ? bytes : storage->capacity;
    if (!request || !request->allocator.allocate || (storage->data && storage->capacity >= bytes) ||
        wanted < (output >= 0 ? 1 : LEAST_BORROWED))
        return tn_reserve(frame->device, storage, bytes);
    tn_release(frame->device, storage);
    if (request->allocator.release && wanted >= LEAST_BORROWED)
        return_inputs(frame, position);
    void *memory = request->allocator.allocate(request->allocator.data, output, (size_t)wanted);
    if (memory)
        *storage = (TnStorage){memory, wanted, .is_borrowed = true};
    return memory != NULL;
}

bool tn_cuda_reserve(TnFrame *frame, int buffer, int64_t bytes, int64_t position) {
    const TnRunRequest *request = tn_cuda_of(frame->device)->borrowing.request;
    const TnManifestHeader *header = frame->manifest->header;
    int output = buffer - header->input_count;
    bool is_output = output < header->output_count && request && request->placement == TN_OUTPUTS_ON_DEVICE;
    return reserve(frame, &frame->storages[buffer], bytes, is_output ? output : -1, position);
}

bool tn_cuda_reserve_scratch(TnFrame *frame, int64_t bytes) {
    return reserve(frame, &frame->scratch, bytes, -1, INT64_MIN);
}
