// What the files of tenon._call share.
#pragma once

#define Py_LIMITED_API 0x030a0000
#include <Python.h>
#include <tenon/tenon.h>

typedef struct DLManagedTensorVersioned Versioned;

// From DLPack 1.2. The installed header may be older.
typedef struct Exchange {
    uint32_t major, minor;
    const struct Exchange *previous;
    int (*allocate)(DLTensor *prototype, Versioned **out, void *data, void (*fail)(void *, const char *, const char *));
    int (*share)(void *object, Versioned **out);
    int (*wrap)(Versioned *tensor, void **object);
    int (*view)(void *object, DLTensor *out);
    int (*current_stream)(DLDeviceType type, int32_t number, void **stream);
} Exchange;

// How to make one of the results.
typedef struct Result {
    PyObject *allocate; // takes the sizes and the strides
    int *order;         // its dimensions, outermost in memory first
} Result;

typedef struct Callable {
    TenonProgram *program;
    TenonState *state; // NULL for the program's own
    TenonRunner *idle; // guarded by the GIL
    const Exchange *exchange;
    PyObject *arguments; // of bind: they keep the program, the state and the next seven alive
    PyObject *tensor_type, *error_type, *input_error_type, *count_threads, *draw_seed, *is_deterministic;
    PyObject *allocate_bytes;             // on the GPU; None for the CPU
    PyObject *is_negated, *is_conjugated; // Tensor.is_neg and Tensor.is_conj
    int input_count, output_count, extent_count;
    bool is_cuda, has_dynamic_outputs, guards_layout;
    int takes_list; // of its inputs, from which it may drop those that have served
    int gpu;
    Result results[];
} Callable;

// A result that PyTorch has allocated, and its memory.
typedef struct Lent {
    PyObject *tensor; // NULL if its size depends on data
    void *memory;     // NULL if it is empty
    int64_t bytes;
    DLTensor planned; // if sizes vary
} Lent;

// One run.
typedef struct Call {
    const Callable *callable;
    TenonRunner *runner;
    PyObject *given;       // the list of its inputs, if it takes one
    Lent *lent;            // for each result
    PyObject *workspace;   // a list of the tensors that it has borrowed; NULL until there is one
    PyThreadState *thread; // while the GIL is released
} Call;

// Raises the runner's error unless an exception is set, and returns false (call.c).
bool raise_error(PyObject *type, const TenonRunner *runner);

// Results and workspace are PyTorch's own tensors, so they can be resized, and its allocator knows their streams
// (memory.c).

// Allocates what the run needs, or arranges for it to ask.
bool lend_memory(Call *call, const DLTensor *inputs);
// After the run, a new reference.
PyObject *take_result(Call *call, int index);
