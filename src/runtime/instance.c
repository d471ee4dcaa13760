// Loads a compiled program on a device, and gives each run its own registers and workspace.
#include "runtime/state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static TnFrame *frame_new(const TnManifest *manifest, const TnDevice *device, const int64_t *registers,
                          TnRunError *error) {
    size_t register_bytes = (size_t)manifest->header->register_count * sizeof(int64_t);
    TnFrame *frame =
        calloc(1, sizeof *frame + register_bytes + (size_t)manifest->header->buffer_count * sizeof(TnStorage));
    if (!frame) {
        (void)TN_FAIL(error, "there is not enough memory");
        return NULL;
    }
    *frame = (TnFrame){.manifest = manifest, .device = device, .registers = (int64_t *)(frame + 1), .error = error};
    frame->storages = (TnStorage *)(frame->registers + manifest->header->register_count);
    memcpy(frame->registers, registers, register_bytes);
    return frame;
}

static void frame_free(TnFrame *frame) {
    for (int i = 0; i < frame->manifest->header->buffer_count; i++)
        tn_release(frame->device, &frame->storages[i]);
    tn_release(frame->device, &frame->scratch);
    tn_release(frame->device, &frame->slab);
    free(frame->state_block);
    free(frame);
}

void tn_release_weights(const TnManifest *manifest, TnWeight *weights) {
    for (int i = 0; i < manifest->header->weight_count; i++) {
        tn_blob_release(weights[i].blob);
        weights[i].blob = NULL;
    }
}

static bool copy_weight(TnFrame *frame, int buffer, TnWeight *weight) {
    if (!tn_reserve(frame->device, &frame->storages[buffer], weight->bytes))
        return TN_FAIL(frame->error, "there is not enough memory for %s", tn_tensor_name(frame->manifest, buffer));
    frame->registers[buffer] = (intptr_t)memcpy(frame->storages[buffer].data, weight->data, (size_t)weight->bytes);
    tn_blob_release(weight->blob);
    weight->blob = NULL;
    return true;
}

// Gives the constants their places in one block, which can have huge pages where each alone is too small for that.
// Decoding reads them all for each token, a third faster so. If there is no such block, loading says which is too
// large.
static void place_constants(TnFrame *frame) {
    enum { ALIGNMENT = 256 };
    const TnManifest *manifest = frame->manifest;
    const TnManifestConstant *kept = (const TnManifestConstant *)(manifest->code + manifest->header->kept);
    int64_t total = 0;
    for (int i = 0; i < manifest->header->kept_count; i++)
        if (__builtin_add_overflow(total, frame->registers[kept[i].bytes] | (ALIGNMENT - 1), &total) ||
            total > INT64_MAX / 2)
            return;
    total += manifest->header->kept_count;
    if (total <= 0 || !tn_reserve(frame->device, &frame->slab, total))
        return;
    char *next = frame->slab.data;
    for (int i = 0; i < manifest->header->kept_count; i++) {
        int64_t bytes = frame->registers[kept[i].bytes];
        frame->storages[kept[i].buffer] = (TnStorage){next, bytes, .is_borrowed = true};
        next += (bytes | (ALIGNMENT - 1)) + 1;
    }
}

static bool fetch_weights(TnFrame *frame) {
    for (int i = 0; i < frame->manifest->header->weight_count; i++)
        if (!tn_fetch_weight(&frame->weights[i], frame->error))
            return false;
    return true;
}

// Weights are packed from where they lie. One that runs read too keeps its blob if it fills that, or else is copied.
static bool load_on_host(TnFrame *frame) {
    const TnManifestHeader *header = frame->manifest->header;
    int first = header->input_count + header->output_count;
    for (int i = 0; i < header->weight_count; i++) {
        TnWeight *weight = &frame->weights[i];
        if (frame->registers[first + i])
            continue;
        frame->registers[first + i] = (intptr_t)weight->data;
        if ((uintptr_t)weight->data % (uintptr_t)frame->manifest->tensors[first + i].element_bytes &&
            !copy_weight(frame, first + i, weight))
            return false;
    }
    place_constants(frame);
    if (!tn_place_states(frame) || !tn_run_routine(frame, header->load) || !fetch_weights(frame))
        return false;
    for (int i = 0; i < header->weight_count; i++) {
        TnWeight *weight = &frame->weights[i];
        bool is_owned = weight->blob && weight->blob->size == weight->bytes;
        if (weight->data && tn_buffer(frame, first + i) == weight->data && !is_owned &&
            !copy_weight(frame, first + i, weight))
            return false;
    }
    return true;
}

TnInstance *tn_instance_new(const TnManifest *manifest, const TnDevice *device, TnWeight *weights, int threads,
                            TnRunError *error) {
    TnFrame *frame = frame_new(manifest, device, manifest->registers, error);
    if (!frame)
        return NULL;
    frame->threads = threads;
    frame->weights = weights;
    tn_proxy_retain();
    TnInstance *instance = calloc(1, sizeof *instance);
    if (!instance)
        (void)TN_FAIL(error, "there is not enough memory");
    if (!instance || !(device->load ? fetch_weights(frame) && device->load(frame) : load_on_host(frame))) {
        frame_free(frame);
        free(instance);
        tn_proxy_release();
        return NULL;
    }
    tn_release(device, &frame->scratch);
    instance->loaded = frame;
    tn_lock_open(&instance->idle_lock);
    if (tn_open_states(instance, error))
        return instance;
    tn_instance_free(instance);
    return NULL;
}

void tn_instance_free(TnInstance *instance) {
    if (!instance)
        return;
    for (TnFrame *frame = instance->idle, *next; frame; frame = next) {
        next = frame->next;
        frame_free(frame);
    }
    tn_release_weights(instance->loaded->manifest, instance->loaded->weights);
    frame_free(instance->loaded);
    tn_close_states(instance);
    tn_lock_close(&instance->idle_lock);
    free(instance);
    tn_proxy_release();
}

const void *tn_instance_buffer(const TnInstance *instance, int buffer) { return tn_buffer(instance->loaded, buffer); }

void tn_device_close(const TnDevice *device) {
    if (device && device->close)
        device->close(device);
}

static TnFrame *take_frame(TnInstance *instance, TnRunError *error) {
    tn_lock(&instance->idle_lock);
    TnFrame *frame = instance->idle;
    if (frame)
        instance->idle = frame->next;
    tn_unlock(&instance->idle_lock);
    const TnFrame *loaded = instance->loaded;
    return frame ? frame : frame_new(loaded->manifest, loaded->device, loaded->registers, error);
}

static void return_frame(TnInstance *instance, TnFrame *frame) {
    tn_lock(&instance->idle_lock);
    frame->next = instance->idle;
    instance->idle = frame;
    tn_unlock(&instance->idle_lock);
}

void tn_give_sizes(const TnFrame *frame, TnResult *outputs) {
    const TnManifest *manifest = frame->manifest;
    for (int i = 0; i < manifest->header->output_count; i++) {
        const TnManifestTensor *tensor = &manifest->tensors[manifest->header->input_count + i];
        for (int dim = 0; dim < tensor->rank; dim++)
            outputs[i].sizes[dim] = frame->registers[manifest->code[tensor->sizes + dim]];
    }
}

// It keeps no state, so a forked child cannot repeat its parent. The clock serves where the system call is forbidden.
static uint64_t draw_seed(void) {
    uint64_t seed = 0;
    struct timespec time;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed && clock_gettime(CLOCK_REALTIME, &time) == 0)
        seed = ((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec) ^ (uint64_t)gettid() << 40;
    return seed;
}

static bool run_in_frame(TnFrame *frame, const TnRunRequest *request) {
    const TnManifestHeader *header = frame->manifest->header;
    bool draws = request->draws_seed && header->is_random && !request->seed_address;
    frame->registers[header->seed] = (int64_t)(draws ? draw_seed() : request->seed);
    if (frame->device->run)
        return frame->device->run(frame, request);
    if (!tn_bind_input_sizes(frame, request->inputs) || !tn_bind_input_data(frame, request->inputs) ||
        !tn_run_routine(frame, header->entry))
        return false;
    TnStorage *storages = frame->storages + header->input_count;
    for (int i = 0; i < header->output_count; i++)
        storages[i] = request->outputs[i].storage;
    bool succeeded = tn_run_routine(frame, header->body);
    for (int i = 0; i < header->output_count; i++) {
        request->outputs[i].storage = storages[i];
        storages[i] = (TnStorage){0};
    }
    if (succeeded) {
        tn_give_sizes(frame, request->outputs);
        tn_write_back_inputs(frame, request->inputs);
    }
    return succeeded;
}

typedef struct Turn {
    TnLock *lock;
    TnInterrupt interrupt;
    TnAllocator allocator;
} Turn;

// In each of these the caller may wait for a thread that is forking, as Python does for its own lock.
static bool ask_during_turn(void *data) {
    const Turn *turn = data;
    tn_lock_lend(turn->lock);
    bool is_requested = turn->interrupt.is_requested(turn->interrupt.data);
    tn_lock_reclaim(turn->lock);
    return is_requested;
}

static void *allocate_during_turn(void *data, int output, size_t bytes) {
    const Turn *turn = data;
    tn_lock_lend(turn->lock);
    void *memory = turn->allocator.allocate(turn->allocator.data, output, bytes);
    tn_lock_reclaim(turn->lock);
    return memory;
}

static void release_during_turn(void *data, int input) {
    const Turn *turn = data;
    tn_lock_lend(turn->lock);
    turn->allocator.release(turn->allocator.data, input);
    tn_lock_reclaim(turn->lock);
}

bool tn_instance_run(TnInstance *instance, const TnRunRequest *request, TnRunError *error) {
    TnState *state = request->state ? request->state : instance->own;
    bool takes_turns = state->count || instance->loaded->device->run;
    if (takes_turns)
        tn_lock(&state->lock);
    TnFrame *frame = take_frame(instance, error);
    bool succeeded = false;
    if (frame) {
        frame->threads = request->threads;
        frame->times = request->times;
        frame->error = error;
        Turn turn = {&state->lock, request->interrupt, request->allocator};
        bool must_lend = takes_turns && request->interrupt.is_requested;
        frame->interrupt = must_lend ? (TnInterrupt){ask_during_turn, &turn} : request->interrupt;
        frame->last_poll_ms = 0;
        tn_bind_state(frame, state);
        TnRunRequest own = *request;
        own.allocator = (TnAllocator){request->allocator.allocate ? allocate_during_turn : NULL,
                                      request->allocator.release ? release_during_turn : NULL, &turn};
        succeeded = run_in_frame(frame, &own);
        return_frame(instance, frame);
    }
    if (takes_turns)
        tn_unlock(&state->lock);
    return succeeded;
}

bool tn_manifest_shapes(const TnManifest *manifest, const TnInputTensor *inputs, TnResult *outputs, TnRunError *error) {
    TnFrame *frame = frame_new(manifest, &tn_cpu_device, manifest->registers, error);
    if (!frame)
        return false;
    bool succeeded = tn_bind_input_sizes(frame, inputs) && tn_run_routine(frame, manifest->header->entry) &&
                     tn_run_routine(frame, manifest->header->shapes);
    if (succeeded)
        tn_give_sizes(frame, outputs);
    frame_free(frame);
    return succeeded;
}
