// A run on a GPU: what goes there before the steps, and what comes back after them. Kernels count on every buffer being
// aligned to 16 bytes, so a caller's tensor that is not takes a detour through the frame's own memory, unless the
// kernels take the distance from such an address as an argument.
#include "runtime/cuda/driver.h"

#include <stdlib.h>

enum { ALIGNMENT = 16 };

static bool is_aligned(const void *data) { return (uintptr_t)data % ALIGNMENT == 0; }

// The GPU that holds the memory, or -1 for the host's.
static int holder_of(const TnCuda *cuda, const void *data) {
    int type = 0, ordinal = 0;
    if (!data || cuda->driver->describe_pointer(2, (int[]){CU_POINTER_MEMORY_TYPE, CU_POINTER_ORDINAL},
                                                (void *[]){&type, &ordinal}, data))
        return -1;
    return type == CU_MEMORY_DEVICE ? ordinal : -1;
}

static bool reserve_buffer(TnFrame *frame, int buffer, int64_t bytes) {
    if (!tn_reserve(frame->device, &frame->storages[buffer], bytes))
        return TN_FAIL(frame->error, "there is not enough GPU memory for %s (%lld bytes)",
                       tn_tensor_name(frame->manifest, buffer), (long long)bytes);
    frame->registers[buffer] = (intptr_t)frame->storages[buffer].data;
    return true;
}

static bool enter(TnFrame *frame) {
    const TnCuda *cuda = tn_cuda_of(frame->device);
    return tn_driver_succeeded(cuda->driver, cuda->driver->push_context(cuda->context), "start", frame->error);
}

static bool leave(const TnFrame *frame, bool succeeded) {
    CuHandle context = NULL;
    tn_cuda_of(frame->device)->driver->pop_context(&context);
    return succeeded;
}

// The workspace may still be in use on another stream.
static void use_stream(TnCuda *cuda, CuHandle stream) {
    bool is_same = stream == cuda->stream &&
                   ((intptr_t)stream != CU_STREAM_OF_THREAD || pthread_equal(cuda->thread, pthread_self()));
    if (cuda->is_busy && !is_same)
        tn_cuda_note(cuda, cuda->driver->wait_for_context());
    cuda->stream = stream;
    cuda->thread = pthread_self();
}

// A check that failed in a kernel came before whatever stopped the steps, so it is the one to report.
static bool finish(TnFrame *frame, bool succeeded, bool must_wait) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    tn_cuda_submit(cuda);
    if (must_wait || !succeeded || cuda->may_fail || cuda->has_check_event || cuda->status)
        succeeded = tn_cuda_wait(frame) && succeeded;
    return leave(frame, succeeded);
}

bool tn_cuda_read(TnFrame *frame, void *to, const void *from, int64_t bytes) {
    if (!tn_cuda_may_wait(frame, "a number from the GPU decides a size or a branch"))
        return false;
    tn_cuda_copy(tn_cuda_of(frame->device), to, from, bytes);
    return tn_cuda_wait(frame);
}

bool tn_cuda_load(TnFrame *frame) {
    const TnManifestHeader *header = frame->manifest->header;
    if (!enter(frame))
        return false;
    bool succeeded = true;
    for (int i = 0; succeeded && i < header->weight_count; i++) {
        int buffer = header->input_count + header->output_count + i;
        const TnWeight *weight = &frame->weights[i];
        if (!frame->registers[buffer] && (succeeded = reserve_buffer(frame, buffer, weight->bytes)))
            tn_cuda_copy(tn_cuda_of(frame->device), tn_buffer(frame, buffer), weight->data, weight->bytes);
    }
    succeeded = succeeded && tn_cuda_wait(frame);
    tn_release_weights(frame->manifest, frame->weights);
    return finish(frame, succeeded && tn_run_routine(frame, header->load), true);
}

// The host's side of the copy has the buffer's strides.
static bool move_through_host(TnFrame *frame, int number, const TnInputTensor *given, const TnInputTensor *buffer,
                              int64_t bytes, bool is_back) {
    const TnManifestTensor *tensor = &frame->manifest->tensors[number];
    TnInputTensor staged = {malloc((size_t)bytes), buffer->sizes, buffer->strides};
    if (!staged.data)
        return TN_FAIL(frame->error, "there is not enough memory to copy input '%s'",
                       tn_tensor_name(frame->manifest, number));
    if (!is_back)
        tn_copy_view(tensor, &staged, given);
    tn_cuda_copy(tn_cuda_of(frame->device), is_back ? staged.data : buffer->data, is_back ? buffer->data : staged.data,
                 bytes);
    bool succeeded = tn_cuda_wait(frame);
    if (succeeded && is_back)
        tn_copy_view(tensor, given, &staged);
    free(staged.data);
    return succeeded;
}

// Copies between an input and its buffer, which has that many bytes.
static bool move_input(TnFrame *frame, int number, const TnInputTensor *view, int64_t bytes, bool is_back) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    const TnManifestTensor *tensor = &frame->manifest->tensors[number];
    int64_t room[2][tensor->rank + 1];
    TnInputTensor given = tn_with_strides(view, tensor->rank, room[0]);
    TnInputTensor buffer = tn_buffer_view(frame, number, view->sizes, room[1]);
    const TnInputTensor *to = is_back ? &given : &buffer, *from = is_back ? &buffer : &given;
    bool is_dense = bytes == tn_tensor_bytes(tensor->element_bytes, tensor->rank, view->sizes);
    if (bytes == 0 || (is_dense && tn_have_same_strides(to, from, tensor->rank))) {
        tn_cuda_copy(cuda, to->data, from->data, bytes);
        return true;
    }
    return holder_of(cuda, view->data) >= 0 ? tn_cuda_copy_view(frame, number, to, from)
                                            : move_through_host(frame, number, &given, &buffer, bytes, is_back);
}

// False if the kernels cannot read the tensor, which is on their GPU, where it lies.
static bool bind_in_place(TnFrame *frame, int number, const TnInputTensor *view) {
    const TnManifestTensor *tensor = &frame->manifest->tensors[number];
    int64_t past = (int64_t)((uintptr_t)view->data % ALIGNMENT);
    if ((tensor->start ? past % tensor->element_bytes : past) || !tn_bind_strides(frame, number, view))
        return false;
    frame->registers[number] -= past;
    if (tensor->start)
        frame->registers[tensor->start] = past / tensor->element_bytes;
    return true;
}

static bool bind_input(TnFrame *frame, const TnRunRequest *request, int number, bool *uses_host) {
    const TnCuda *cuda = tn_cuda_of(frame->device);
    const TnManifestTensor *tensor = &frame->manifest->tensors[number];
    const TnInputTensor *view = &request->inputs[number];
    int64_t bytes = tn_tensor_bytes(tensor->element_bytes, tensor->rank, view->sizes);
    int holder = bytes > 0 ? holder_of(cuda, view->data) : -1;
    if (!tn_check_input(frame, request->inputs, number))
        return false;
    if (holder >= 0 && holder != cuda->ordinal)
        return TN_FAIL(frame->error, "input '%s' is on GPU %d, but the program is on GPU %d",
                       tn_tensor_name(frame->manifest, number), holder, cuda->ordinal);
    if (holder >= 0 && bind_in_place(frame, number, view))
        return true;
    *uses_host |= holder < 0 && bytes > 0;
    if (*uses_host && !tn_cuda_may_wait(frame, "an input is in the host's memory"))
        return false;
    if (tensor->start)
        frame->registers[tensor->start] = 0;
    if (!tn_plan_copy(frame, number, view, &bytes))
        return false;
    bool is_there = request->placement == TN_STAY_ON_DEVICE && frame->storages[number].capacity >= bytes;
    return reserve_buffer(frame, number, bytes) && (is_there || move_input(frame, number, view, bytes, false));
}

static bool write_back_inputs(TnFrame *frame, const TnInputTensor *inputs) {
    int64_t bytes = 0;
    for (int i = 0; i < frame->manifest->header->input_count; i++)
        if (tn_must_write_back(frame, i) &&
            !(tn_plan_copy(frame, i, &inputs[i], &bytes) && move_input(frame, i, &inputs[i], bytes, true)))
            return false;
    return true;
}

// Whether kernels write into the output's own memory.
static bool is_in_place(const TnRunRequest *request, int number) {
    return request->placement == TN_OUTPUTS_ON_DEVICE && is_aligned(request->outputs[number].storage.data);
}

static void swap_outputs(TnFrame *frame, const TnRunRequest *request, const bool *in_place) {
    TnStorage *storages = frame->storages + frame->manifest->header->input_count;
    for (int i = 0; i < frame->manifest->header->output_count; i++) {
        if (!in_place[i])
            continue;
        TnStorage own = storages[i];
        storages[i] = request->outputs[i].storage;
        request->outputs[i].storage = own;
    }
}

static bool deliver_output(TnFrame *frame, const TnRunRequest *request, int number) {
    int buffer = frame->manifest->header->input_count + number;
    const TnManifestTensor *tensor = &frame->manifest->tensors[buffer];
    TnResult *output = &request->outputs[number];
    int64_t bytes = tn_tensor_bytes(tensor->element_bytes, tensor->rank, output->sizes);
    const TnDevice *holder = request->placement == TN_OUTPUTS_ON_DEVICE ? frame->device : &tn_cpu_device;
    if (!tn_reserve(holder, &output->storage, bytes))
        return TN_FAIL(frame->error, "there is not enough %s for output %d", holder->memory_name, number);
    tn_cuda_copy(tn_cuda_of(frame->device), output->storage.data, tn_buffer(frame, buffer), bytes);
    return true;
}

// Kernels read the seed's word themselves. HostFunctions cannot, so for them it is fetched.
static bool bind_seed(TnFrame *frame, const void *address) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    const TnManifestHeader *header = frame->manifest->header;
    if (address && (holder_of(cuda, address) != cuda->ordinal || (uintptr_t)address % sizeof(uint64_t)))
        return TN_FAIL(frame->error, "the seed's address must be on the program's GPU, and aligned to 8 bytes");
    cuda->seed_address = header->has_random_host_functions ? NULL : address;
    uint64_t word = 0;
    if (address && header->has_random_host_functions && !tn_cuda_read(frame, &word, address, sizeof word))
        return false;
    frame->registers[header->seed] = (int64_t)((uint64_t)frame->registers[header->seed] + word);
    return true;
}

bool tn_cuda_run_steps(TnFrame *frame, const TnRunRequest *request, bool *uses_host) {
    const TnManifestHeader *header = frame->manifest->header;
    tn_cuda_of(frame->device)->is_deterministic = request->is_deterministic;
    if (!bind_seed(frame, request->seed_address))
        return false;
    for (int i = 0; i < header->input_count; i++)
        if (!bind_input(frame, request, i, uses_host))
            return false;
    if (!tn_run_routine(frame, header->entry))
        return false;
    bool in_place[header->output_count + 1];
    for (int i = 0; i < header->output_count; i++)
        in_place[i] = is_in_place(request, i);
    swap_outputs(frame, request, in_place);
    int64_t held[header->input_count + 1];
    tn_cuda_begin_borrowing(frame, request, held);
    bool succeeded = tn_run_routine(frame, header->body);
    swap_outputs(frame, request, in_place);
    tn_cuda_end_borrowing(frame);
    if (!succeeded)
        return false;
    tn_give_sizes(frame, request->outputs);
    if (request->placement == TN_STAY_ON_DEVICE)
        return true;
    // A run that fails must leave the caller's inputs as they were.
    if (!tn_cuda_wait_for_checks(frame))
        return false;
    for (int i = 0; i < header->output_count; i++)
        if (!in_place[i] && !deliver_output(frame, request, i))
            return false;
    return write_back_inputs(frame, request->inputs);
}

bool tn_cuda_run(TnFrame *frame, const TnRunRequest *request) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    if (!tn_bind_input_sizes(frame, request->inputs) || !enter(frame))
        return false;
    uint64_t capture = 0;
    if (tn_cuda_is_captured(cuda, request->stream, &capture))
        return leave(frame, tn_cuda_record(frame, request, capture));
    use_stream(cuda, request->stream);
    bool uses_host = false, succeeded = tn_cuda_run_steps(frame, request, &uses_host);
    return finish(frame, succeeded, uses_host || request->placement != TN_OUTPUTS_ON_DEVICE);
}
