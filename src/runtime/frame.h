// The state of one run, and the seam between the steps, which are the same everywhere, and the device that does them.
#pragma once

#include "runtime/instance.h"

#include <stdio.h>

// It is kept between runs, so that they need not allocate.
typedef struct TnFrame {
    struct TnFrame *next; // among the idle ones
    const TnManifest *manifest;
    const TnDevice *device;
    TnWeight *weights;
    int64_t *registers;
    TnStorage *storages; // by buffer
    TnStorage scratch;
    TnStorage slab;    // of the loading frame: lends its memory to the constants
    void *state_block; // likewise, to the states
    // Of the current run.
    int threads;
    TnKernelTime *times;
    TnRunError *error;
    TnInterrupt interrupt;
    int64_t last_poll_ms; // 0 before the first step
    bool wants_crew;      // the routine has used threads, and has many kernels
    struct TnCrew *crew;  // NULL outside tn_with_crew
} TnFrame;

typedef struct TnLaunch {
    int function;
    const int64_t *arguments;
    int argument_count;
    int64_t tasks, work, scratch_bytes; // there is at least one task
    TnKernelTime *time;                 // to add the nanoseconds to; may be NULL
} TnLaunch;

struct TnDevice {
    void *(*allocate)(const TnDevice *device, int64_t bytes); // NULL if there is not enough
    void (*release)(const TnDevice *device, void *memory);
    // These two set the frame's error and return false if they fail.
    bool (*launch)(TnFrame *frame, const TnLaunch *launch);
    bool (*read)(TnFrame *frame, void *to, const void *from, int64_t bytes);
    const char *memory_name; // for messages
    // A device with memory of its own does these itself, one at a time: loading with the frame's weights, and a run.
    bool (*load)(TnFrame *frame);
    bool (*run)(TnFrame *frame, const TnRunRequest *request);
    void (*close)(const TnDevice *device);
    // In place of tn_reserve, for the step at that position of the code. It may be NULL.
    bool (*reserve)(TnFrame *frame, int buffer, int64_t bytes, int64_t position);
};

// Each sets an error, and gives false.
#define TN_FAIL(error, ...) ((error)->check = 0, snprintf((error)->message, sizeof(error)->message, __VA_ARGS__), false)
bool tn_fail_check(TnFrame *frame, const TnFailure *failure);

static inline void *tn_buffer(const TnFrame *frame, int buffer) { return (void *)(intptr_t)frame->registers[buffer]; }
static inline const char *tn_tensor_name(const TnManifest *manifest, int buffer) {
    return manifest->strings + manifest->tensors[buffer].name;
}

// Makes sure that the storage has room, keeping none of its contents. False if there is not enough memory.
bool tn_reserve(const TnDevice *device, TnStorage *storage, int64_t bytes);
void tn_release(const TnDevice *device, TnStorage *storage);
// Makes sure that the weight's bytes have been read.
bool tn_fetch_weight(TnWeight *weight, TnRunError *error);
// Runs the routine that starts at that word of the code.
bool tn_run_routine(TnFrame *frame, int32_t start);
// Calls `lead` on this thread, with the frame's other threads standing by for its kernels (cpu.c).
void tn_with_crew(TnFrame *frame, void (*lead)(void *data), void *data);
// Sets the outputs' sizes from the registers.
void tn_give_sizes(const TnFrame *frame, TnResult *outputs);

// Inputs (inputs.c).

// The bytes of a row-major tensor; -1 if a size is negative, or if they are too many to count.
int64_t tn_tensor_bytes(int element_bytes, int rank, const int64_t *sizes);
bool tn_is_row_major(const TnInputTensor *view, int rank);
// It errs towards true, but not for tensors that lie apart, or for slices of one that differ along a dimension
// (overlap.c).
bool tn_may_overlap(const TnInputTensor *a, const TnManifestTensor *a_type, const TnInputTensor *b,
                    const TnManifestTensor *b_type);
bool tn_bind_input_sizes(TnFrame *frame, const TnInputTensor *inputs);
// Whether the input has data, and shares none with another if the program overwrites it.
bool tn_check_input(TnFrame *frame, const TnInputTensor *inputs, int number);
// An input that lacks the kernels' strides, or is not aligned, is replaced by a copy.
bool tn_bind_input_data(TnFrame *frame, const TnInputTensor *inputs);
// Whether the run has overwritten a copy of the input.
static inline bool tn_must_write_back(const TnFrame *frame, int number) {
    return frame->manifest->tensors[number].is_written && tn_buffer(frame, number) == frame->storages[number].data;
}
void tn_write_back_inputs(const TnFrame *frame, const TnInputTensor *inputs);

// Inputs' strides (strides.c). `room` is for one stride a dimension.

// The same view, with its strides spelled out. The three functions after it take or give such views.
TnInputTensor tn_with_strides(const TnInputTensor *view, int rank, int64_t *room);
// An input's buffer as kernels see it, once its strides have been bound or its copy planned.
TnInputTensor tn_buffer_view(const TnFrame *frame, int number, const int64_t *sizes, int64_t *room);
bool tn_have_same_strides(const TnInputTensor *a, const TnInputTensor *b, int rank);
// Within the host's memory, between views that are not empty.
void tn_copy_view(const TnManifestTensor *tensor, const TnInputTensor *to, const TnInputTensor *from);
// Tells the kernels the view's strides. False if they cannot read it with those.
bool tn_bind_strides(TnFrame *frame, int number, const TnInputTensor *view);
// Tells them those of a copy instead, and gives its size. Fails if no copy with the kernels' strides can hold the view.
bool tn_plan_copy(TnFrame *frame, int number, const TnInputTensor *view, int64_t *bytes);
