// Interprets a compiled program's host instructions: allocations, kernel launches and jumps.
#include "runtime/frame.h"

#include <stdatomic.h>
#include <string.h>
#include <time.h>

bool tn_fail_check(TnFrame *frame, const TnFailure *failure) {
    TnRunError *error = frame->error;
    const char *format = frame->manifest->strings + frame->manifest->checks[failure->check - 1].message;
    size_t length = 0, room = sizeof error->message - sizeof "-9223372036854775808";
    for (int detail = 0; *format && length < room; format++) {
        if (format[0] == '{' && format[1] == '}' && detail < 2) {
            length += (size_t)snprintf(error->message + length, sizeof error->message - length, "%lld",
                                       (long long)failure->details[detail++]);
            format++;
        } else {
            error->message[length++] = *format;
        }
    }
    error->message[length] = '\0';
    error->check = (int)failure->check;
    return false;
}

void tn_release(const TnDevice *device, TnStorage *storage) {
    if (storage->data && !storage->is_borrowed)
        device->release(device, storage->data);
    *storage = (TnStorage){0};
}

bool tn_reserve(const TnDevice *device, TnStorage *storage, int64_t bytes) {
    if (storage->data && storage->capacity >= bytes)
        return true;
    // What has grown once tends to again, as a generated sequence does. Pages that are never used cost nothing.
    int64_t slack = storage->data && bytes < INT64_MAX / 2 ? bytes / 4 : 0;
    tn_release(device, storage);
    storage->data = device->allocate(device, bytes + slack);
    if (!storage->data && slack) {
        slack = 0;
        storage->data = device->allocate(device, bytes);
    }
    storage->capacity = storage->data ? bytes + slack : 0;
    return storage->data != NULL;
}

// The check's message only names the op.
static bool fail_allocation(TnFrame *frame, int check, int rank, const int64_t *sizes) {
    char shape[256] = "";
    bool is_negative = false;
    size_t length = 0;
    for (int i = 0; i < rank; i++) {
        is_negative |= sizes[i] < 0;
        if (length < sizeof shape)
            length +=
                (size_t)snprintf(shape + length, sizeof shape - length, i ? ", %lld" : "%lld", (long long)sizes[i]);
    }
    const char *op = frame->manifest->strings + frame->manifest->checks[check - 1].message;
    if (is_negative)
        (void)TN_FAIL(frame->error, "%sa tensor cannot have the sizes [%s]", op, shape);
    else
        (void)TN_FAIL(frame->error, "%sthere is not enough %s for a tensor of sizes [%s]", op,
                      frame->device->memory_name, shape);
    frame->error->check = check;
    return false;
}

// An output may be kept for long, so a small one must not take over the memory of a large one.
static void drop_if_oversized(TnFrame *frame, int buffer, int64_t bytes) {
    enum { HARMLESS_BYTES = 4096 };
    const TnManifestHeader *header = frame->manifest->header;
    TnStorage *storage = &frame->storages[buffer];
    if (buffer < header->input_count + header->output_count && !storage->is_borrowed &&
        (storage->capacity - HARMLESS_BYTES) / 2 > bytes)
        tn_release(frame->device, storage);
}

static bool allocate(TnFrame *frame, const int32_t *operands) {
    int buffer = operands[0], rank = operands[3];
    int64_t sizes[TN_MAX_RESULT_RANK];
    sizes[0] = 0; // at rank 0, GCC would warn that nothing is set
    for (int i = 0; i < rank; i++)
        sizes[i] = frame->registers[operands[4 + i]];
    int64_t bytes = tn_tensor_bytes(operands[2], rank, sizes);
    drop_if_oversized(frame, buffer, bytes);
    const TnDevice *device = frame->device;
    if (bytes < 0 || !(device->reserve ? device->reserve(frame, buffer, bytes, operands - frame->manifest->code)
                                       : tn_reserve(device, &frame->storages[buffer], bytes)))
        return fail_allocation(frame, operands[1], rank, sizes);
    frame->registers[buffer] = (intptr_t)frame->storages[buffer].data;
    return true;
}

bool tn_fetch_weight(TnWeight *weight, TnRunError *error) {
    const TnWeightSource *source = weight->source;
    weight->source = NULL;
    return !source || !weight->blob || source->read(source, weight->offset, weight->blob, error);
}

// NULL if the buffer or register is no weight.
static TnWeight *weight_of(const TnFrame *frame, int buffer) {
    const TnManifestHeader *header = frame->manifest->header;
    int number = buffer - header->input_count - header->output_count;
    return number >= 0 && number < header->weight_count ? &frame->weights[number] : NULL;
}

static bool launch(TnFrame *frame, const int32_t *operands) {
    const int64_t *registers = frame->registers;
    int count = operands[5];
    int64_t arguments[count];
    for (int i = 0; i < count; i++)
        arguments[i] = registers[operands[6 + i]];
    TnLaunch request = {operands[0],
                        arguments,
                        count,
                        registers[operands[2]],
                        registers[operands[3]],
                        registers[operands[4]],
                        frame->times ? &frame->times[operands[1]] : NULL};
    if (request.tasks <= 0)
        return true;
    for (int i = 0; frame->weights && i < count; i++) {
        TnWeight *weight = weight_of(frame, operands[6 + i]);
        if (weight && !tn_fetch_weight(weight, frame->error))
            return false;
    }
    if (request.time)
        atomic_fetch_add(&request.time->calls, 1);
    return frame->device->launch(frame, &request);
}

static void release(TnFrame *frame, int buffer) {
    TnWeight *weight = weight_of(frame, buffer);
    if (weight) {
        tn_blob_release(weight->blob);
        weight->blob = NULL;
    }
    tn_release(frame->device, &frame->storages[buffer]);
    frame->registers[buffer] = 0;
}

// The source gets the memory that was given up, to use again.
static void move(TnFrame *frame, int buffer, int source) {
    TnStorage old = frame->storages[buffer];
    frame->storages[buffer] = frame->storages[source];
    frame->storages[source] = old;
    frame->registers[buffer] = (intptr_t)frame->storages[buffer].data;
}

static bool run_host_function(TnFrame *frame, int function) {
    TnFailure failure = {0};
    ((TnHostFunction *)frame->manifest->functions[function])(frame->registers, &failure);
    return !failure.check || tn_fail_check(frame, &failure);
}

// Asking may take a lock, such as Python's, so it is done a few times a second.
static bool is_time_to_ask(TnFrame *frame, int64_t position) {
    enum { POLL_MS = 50 };
    if (!frame->interrupt.is_requested || position > frame->manifest->header->first_overwrite)
        return false;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    int64_t now = time.tv_sec * 1000 + time.tv_nsec / 1000000;
    frame->last_poll_ms = frame->last_poll_ms ? frame->last_poll_ms : now;
    return now - frame->last_poll_ms >= POLL_MS;
}

typedef struct Cursor {
    TnFrame *frame;
    const int32_t *at; // the next instruction; NULL once the routine has returned
    bool is_well, must_ask;
} Cursor;

static void do_instruction(Cursor *cursor) {
    TnFrame *frame = cursor->frame;
    const int32_t *code = frame->manifest->code, *at = cursor->at + 1;
    switch ((TnOpcode)*cursor->at) {
    case TN_DO_CALL: cursor->is_well = run_host_function(frame, *at++); break;
    case TN_DO_READ:
        cursor->is_well = frame->device->read(frame, &frame->registers[at[0]], tn_buffer(frame, at[1]), at[2]);
        at += 3;
        break;
    case TN_DO_ALLOCATE:
        cursor->is_well = allocate(frame, at);
        at += 4 + at[3];
        break;
    case TN_DO_LAUNCH:
        cursor->is_well = launch(frame, at);
        at += 6 + at[5];
        break;
    case TN_DO_RELEASE: release(frame, *at++); break;
    case TN_DO_MOVE:
        move(frame, at[0], at[1]);
        at += 2;
        break;
    case TN_DO_JUMP: at = code + at[0]; break;
    case TN_DO_JUMP_UNLESS: at = frame->registers[at[1]] ? at + 2 : code + at[0]; break;
    case TN_DO_RETURN: at = NULL; break;
    }
    cursor->at = at;
}

// Stops early to gather a crew, and to ask for an interrupt: whoever answers may fork or use OpenMP, so no crew must be
// waiting then.
static void advance(void *data) {
    Cursor *cursor = data;
    TnFrame *frame = cursor->frame;
    while (cursor->is_well && cursor->at) {
        if (*cursor->at == TN_DO_LAUNCH || *cursor->at == TN_DO_JUMP) {
            cursor->must_ask = is_time_to_ask(frame, cursor->at + 1 - frame->manifest->code);
            if (cursor->must_ask || (frame->wants_crew && !frame->crew))
                return;
        }
        do_instruction(cursor);
    }
}

bool tn_run_routine(TnFrame *frame, int32_t start) {
    Cursor cursor = {frame, frame->manifest->code + start, true};
    while (cursor.is_well && cursor.at) {
        if (frame->wants_crew)
            tn_with_crew(frame, advance, &cursor);
        else
            advance(&cursor);
        if (!cursor.must_ask)
            continue;
        cursor.must_ask = frame->wants_crew = false;
        frame->last_poll_ms = 0;
        cursor.is_well =
            !frame->interrupt.is_requested(frame->interrupt.data) || TN_FAIL(frame->error, "the run was interrupted");
    }
    frame->wants_crew = false;
    return cursor.is_well;
}
