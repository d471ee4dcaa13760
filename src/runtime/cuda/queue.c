// Queues kernel launches, and replays repeated sequences of them as CUDA graphs.
//
// Launches wait in a queue until the host needs a result. A sequence that comes up a second time, with the same sizes
// and addresses, becomes a CUDA graph, and from then on costs one call.
#include "runtime/cuda/driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_TO_START_EARLY_IN_GRAPHS = 12030, // the driver's version
    LEAST_IN_GRAPH = 3,                     // fewer kernels start sooner one by one
    MOST_IN_QUEUE = 4096,
};

static bool make_room(TnLaunches *launches, int64_t length) {
    if (length <= launches->capacity)
        return true;
    int64_t *words = realloc(launches->words, 2 * (size_t)length * sizeof *words);
    if (!words)
        return false;
    launches->words = words;
    launches->capacity = 2 * length;
    return true;
}

static uint64_t evaluate(TnCudaProduct product, const int64_t *arguments) {
    int64_t value = product.factor;
    for (int i = 0; i < 2; i++)
        value *= product.arguments[i] ? arguments[product.arguments[i]] : 1;
    return (uint64_t)value;
}

static CuResult encode_map(const TnCuda *cuda, const TnCudaTensorMap *map, const int64_t *arguments,
                           CuTensorMap *encoded) {
    const TnCudaAxis *x = &map->axes[0], *y = &map->axes[1];
    if (x->step)
        return cuda->driver->encode_images(
            encoded, CU_MAP_UINT16, 4, (void *)(intptr_t)arguments[map->array],
            (uint64_t[]){evaluate(map->along, arguments), (uint64_t)x->size, (uint64_t)y->size,
                         evaluate(map->across, arguments)},
            (uint64_t[]){2 * (uint64_t)x->stride, 2 * (uint64_t)y->stride, 2 * evaluate(map->stride, arguments)},
            (int[]){x->lower, y->lower}, (int[]){x->upper, y->upper}, 64, (unsigned)map->lines,
            (unsigned[]){1, (unsigned)x->step, (unsigned)y->step, 1}, 0, CU_MAP_SWIZZLE_128, CU_MAP_PROMOTE_256, 0);
    uint64_t sizes[] = {evaluate(map->along, arguments), evaluate(map->across, arguments), INT32_MAX};
    uint64_t strides[] = {2 * evaluate(map->stride, arguments), 16};
    return cuda->driver->encode_map(encoded, CU_MAP_UINT16, 3, (void *)(intptr_t)arguments[map->array], sizes, strides,
                                    (unsigned[]){64, (unsigned)map->lines, 1}, (unsigned[]){1, 1, 1}, 0,
                                    CU_MAP_SWIZZLE_128, CU_MAP_PROMOTE_256, 0);
}

// Makes `count` launches of one kernel as one. The copies of the arguments that are left over go unused.
static CuResult launch_merged(const TnCuda *cuda, const TnOrderedLaunch *launches, int count, int64_t overlaps,
                              CuHandle stream) {
    int64_t *words = launches->words;
    const TnCudaKernel *kernel = &cuda->code->kernels[words[0]];
    void *arguments[words[2] * kernel->copies + 1 + kernel->map_count], **next = arguments;
    CuTensorMap maps[TN_MOST_TENSOR_MAPS];
    CuResult result = 0;
    for (int copy = 0; copy < kernel->copies; copy++)
        for (int i = 0; i < (copy + 1 < kernel->copies ? kernel->argument_count : words[2]); i++)
            *next++ = &launches[copy % count].words[TN_LAUNCH_HEAD + i];
    *next++ = &overlaps;
    for (int i = 0; i < kernel->map_count && !result; i++)
        result = encode_map(cuda, &kernel->maps[i], words + TN_LAUNCH_HEAD, *next++ = &maps[i]);
    int64_t most = kernel->cluster_blocks ? cuda->processors - cuda->processors % kernel->cluster_blocks : words[1];
    CuLaunchAttribute attributes[2];
    CuLaunchConfig config = {{(unsigned)(words[1] < most ? words[1] : most), (unsigned)count, 1},
                             {(unsigned)kernel->threads, 1, 1},
                             (unsigned)kernel->shared_bytes,
                             stream,
                             attributes};
    bool is_in_graph = stream == cuda->capture_stream || cuda->recording.is_active;
    if (kernel->waits && (!is_in_graph || cuda->driver->version >= FIRST_TO_START_EARLY_IN_GRAPHS))
        attributes[config.attribute_count++] = (CuLaunchAttribute){CU_LAUNCH_EARLY, {1}};
    if (kernel->cluster_blocks > 1)
        attributes[config.attribute_count++] = (CuLaunchAttribute){CU_LAUNCH_CLUSTER, {kernel->cluster_blocks, 1, 1}};
    return result ? result : cuda->driver->launch(&config, cuda->kernels[words[0]].function, arguments, NULL);
}

// Only the first of each wave waits for the kernel before it, and the others start once that is over.
static CuResult launch_all(const TnCuda *cuda, const TnLaunches *launches, CuHandle stream) {
    TnOrderedLaunch *order = tn_cuda_order(cuda->code, launches);
    CuResult result = order ? 0 : CU_OUT_OF_MEMORY;
    for (int i = 0, count = 0; i < launches->count && !result; i += count) {
        const TnOrderedLaunch *first = &order[i];
        count = 1;
        while (i + count < launches->count && count < cuda->code->kernels[first->words[0]].copies &&
               first[count].merges == first->merges && first[count].wave == first->wave)
            count++;
        result = launch_merged(cuda, first, count, i > 0 && first[-1].wave == first->wave, stream);
    }
    free(order);
    return result;
}

// NULL if the driver will not, and then the launches go one by one.
static CuHandle capture(const TnCuda *cuda, const TnLaunches *launches) {
    const TnDriver *driver = cuda->driver;
    CuHandle graph = NULL, executable = NULL;
    if (driver->begin_capture(cuda->capture_stream, CU_CAPTURE_RELAXED))
        return NULL;
    CuResult result = launch_all(cuda, launches, cuda->capture_stream);
    if (driver->end_capture(cuda->capture_stream, &graph))
        return NULL;
    result = result ? result : driver->instantiate(&executable, graph, 0);
    driver->destroy_graph(graph);
    return result ? NULL : executable;
}

static bool are_equal(const TnLaunches *a, const TnLaunches *b) {
    return a->length == b->length && memcmp(a->words, b->words, (size_t)a->length * sizeof *a->words) == 0;
}

// Moves the queue's replay to the front. One that is new takes the place of the least recently used.
static const TnReplay *find_replay(TnCuda *cuda) {
    int place = 0;
    while (place < TN_REPLAY_COUNT - 1 && !are_equal(&cuda->queued, &cuda->replays[place].launches))
        place++;
    TnReplay replay = cuda->replays[place];
    if (are_equal(&cuda->queued, &replay.launches)) {
        replay.graph = replay.graph ? replay.graph : capture(cuda, &replay.launches);
    } else {
        if (replay.graph)
            cuda->driver->destroy_executable(replay.graph);
        TnLaunches spare = replay.launches;
        replay = (TnReplay){cuda->queued};
        cuda->queued = spare;
    }
    memmove(cuda->replays + 1, cuda->replays, (size_t)place * sizeof replay);
    cuda->replays[0] = replay;
    return cuda->replays;
}

void tn_cuda_submit(TnCuda *cuda) {
    if (cuda->queued.count == 0)
        return;
    bool wants_graph = cuda->queued.count >= LEAST_IN_GRAPH && !cuda->recording.is_active;
    const TnReplay *replay = wants_graph ? find_replay(cuda) : &(TnReplay){cuda->queued};
    tn_cuda_note(cuda, replay->graph ? cuda->driver->launch_graph(replay->graph, cuda->stream)
                                     : launch_all(cuda, &replay->launches, cuda->stream));
    cuda->queued.length = cuda->queued.count = 0;
    cuda->is_busy = true;
}

void tn_cuda_copy(TnCuda *cuda, void *to, const void *from, int64_t bytes) {
    if (bytes == 0)
        return;
    tn_cuda_submit(cuda);
    tn_cuda_note(cuda, cuda->driver->copy(to, from, (size_t)bytes, cuda->stream));
    cuda->is_busy = true;
}

bool tn_cuda_wait(TnFrame *frame) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    if (!tn_cuda_may_wait(frame, "it waits for the GPU"))
        return false;
    tn_cuda_submit(cuda);
    if (cuda->is_busy)
        tn_cuda_note(cuda, cuda->driver->wait_for_stream(cuda->stream));
    CuResult status = cuda->status;
    TnFailure failure = *cuda->failure;
    *cuda->failure = (TnFailure){0};
    cuda->status = 0;
    cuda->is_busy = cuda->may_fail = cuda->has_check_event = false;
    return failure.check ? tn_fail_check(frame, &failure)
                         : tn_driver_succeeded(cuda->driver, status, "run the program", frame->error);
}

// Moves to `rest` the launches that no check needs. False if there is not enough memory.
static bool set_aside(TnCuda *cuda, TnLaunches *rest) {
    TnLaunches *queued = &cuda->queued;
    TnOrderedLaunch *order = queued->count ? tn_cuda_find_needs_of_checks(cuda->code, queued) : NULL;
    int64_t count = order && make_room(rest, queued->length) ? queued->count : 0;
    if (count)
        queued->length = queued->count = 0;
    for (int64_t i = 0; i < count; i++) {
        TnLaunches *to = order[i].wave ? rest : queued;
        int64_t length = TN_LAUNCH_HEAD + order[i].words[2];
        memmove(to->words + to->length, order[i].words, (size_t)length * sizeof *to->words);
        to->length += length;
        to->count++;
    }
    free(order);
    return count > 0;
}

void tn_cuda_submit_checks_first(TnCuda *cuda) {
    TnLaunches rest = {0};
    bool is_split = cuda->may_fail && cuda->queued.count > LEAST_IN_GRAPH && set_aside(cuda, &rest);
    tn_cuda_submit(cuda);
    if (cuda->may_fail)
        tn_cuda_note(cuda, cuda->driver->record_event(cuda->events[0], cuda->stream));
    cuda->has_check_event |= cuda->may_fail;
    cuda->may_fail = false;
    if (!is_split)
        return;
    free(cuda->queued.words);
    cuda->queued = rest;
    tn_cuda_submit(cuda);
}

bool tn_cuda_wait_for_checks(TnFrame *frame) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    if (!cuda->has_check_event && (!cuda->may_fail || cuda->queued.count <= LEAST_IN_GRAPH))
        return !cuda->may_fail || tn_cuda_wait(frame);
    tn_cuda_submit_checks_first(cuda);
    tn_cuda_note(cuda, cuda->driver->wait_for_event(cuda->events[0]));
    cuda->has_check_event = false;
    return (!cuda->failure->check && !cuda->status) || tn_cuda_wait(frame);
}

// The kernel runs alone, between two events.
static bool time_launch(TnFrame *frame, TnKernelTime *time) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    float milliseconds = 0;
    tn_cuda_note(cuda, cuda->driver->record_event(cuda->events[0], cuda->stream));
    tn_cuda_submit(cuda);
    tn_cuda_note(cuda, cuda->driver->record_event(cuda->events[1], cuda->stream));
    if (!tn_cuda_wait(frame))
        return false;
    tn_cuda_note(cuda, cuda->driver->elapsed(&milliseconds, cuda->events[0], cuda->events[1]));
    atomic_fetch_add(&time->nanoseconds, (int64_t)(milliseconds * 1e6));
    return true;
}

static bool enqueue(TnFrame *frame, const TnLaunch *launch, const TnCudaKernel *kernel) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    TnLaunches *queued = &cuda->queued;
    int count = kernel->argument_count + 2 + kernel->is_random;
    if (!make_room(queued, queued->length + TN_LAUNCH_HEAD + count))
        return TN_FAIL(frame->error, "there is not enough memory");
    int64_t *words = queued->words + queued->length;
    *words++ = launch->function;
    *words++ = launch->tasks;
    *words++ = count;
    for (int i = 0; i < kernel->argument_count; i++)
        *words++ = launch->arguments[kernel->first_argument + i];
    *words++ = launch->scratch_bytes > 0 ? (intptr_t)frame->scratch.data : 0;
    *words++ = (intptr_t)cuda->failure;
    if (kernel->is_random)
        *words = (intptr_t)cuda->seed_address;
    queued->length += TN_LAUNCH_HEAD + count;
    queued->count++;
    cuda->may_fail |= kernel->can_fail;
    return true;
}

bool tn_cuda_launch(TnFrame *frame, const TnLaunch *launch) {
    TnCuda *cuda = tn_cuda_of(frame->device);
    const TnCudaKernel *kernel = &cuda->code->kernels[launch->function];
    if (kernel->use == (cuda->is_deterministic ? TN_FOR_FAST_RUNS : TN_FOR_DETERMINISTIC_RUNS))
        return true;
    if (kernel->can_fail && !tn_cuda_may_wait(frame, "a kernel has a check to report, such as an index's bounds"))
        return false;
    if (launch->tasks > INT32_MAX)
        return TN_FAIL(frame->error, "a kernel needs %lld blocks, more than a GPU has", (long long)launch->tasks);
    if (!cuda->kernels[launch->function].function && !tn_cuda_load_kernel(cuda, launch->function, frame->error))
        return false;
    if (launch->scratch_bytes > 0 && !tn_cuda_reserve_scratch(frame, launch->scratch_bytes))
        return TN_FAIL(frame->error, "there is not enough GPU memory for %lld bytes of scratch",
                       (long long)launch->scratch_bytes);
    if (!enqueue(frame, launch, kernel))
        return false;
    if (launch->time)
        return time_launch(frame, launch->time);
    if (cuda->queued.count == MOST_IN_QUEUE)
        tn_cuda_submit(cuda);
    return true;
}

void tn_cuda_release_queue(TnCuda *cuda) {
    for (int i = 0; i < TN_REPLAY_COUNT; i++) {
        if (cuda->replays[i].graph)
            cuda->driver->destroy_executable(cuda->replays[i].graph);
        free(cuda->replays[i].launches.words);
    }
    free(cuda->queued.words);
}
