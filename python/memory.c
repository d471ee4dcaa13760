// Gives a call its results and its workspace, from PyTorch's allocator.
#include "call.h"

#include <sys/mman.h>

// Puts an output's sizes and strides in the order of the result's dimensions. Returns its bytes, or -1 if a size is not
// known yet or they are too many.
static int64_t arrange(const DLTensor *output, const int *order, int64_t *sizes, int64_t *strides) {
    int64_t stride = 1, bytes = output->dtype.bits / 8;
    for (int i = output->ndim - 1; i >= 0; i--) {
        sizes[order[i]] = output->shape[i];
        strides[order[i]] = stride;
        if (output->shape[i] < 0 || __builtin_mul_overflow(bytes, output->shape[i], &bytes) ||
            __builtin_mul_overflow(stride, output->shape[i] ? output->shape[i] : 1, &stride))
            return -1;
    }
    return bytes;
}

static PyObject *tuple_of(int count, const int64_t *numbers) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (!number || PyTuple_SetItem(tuple, i, number))
            Py_CLEAR(tuple);
    }
    return tuple;
}

// Fresh memory costs a fault for each page, which can take longer than the kernel that fills it.
static void ask_for_huge_pages(char *memory, int64_t bytes) {
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    int64_t skipped = (int64_t)(-(uintptr_t)memory % HUGE_PAGE_BYTES);
    if (bytes >= skipped + HUGE_PAGE_BYTES)
        madvise(memory + skipped, (size_t)(bytes - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
}

static bool allocate_result(const Callable *callable, int index, const DLTensor *output, Lent *lent) {
    int64_t sizes[output->ndim + 1], strides[output->ndim + 1];
    if ((lent->bytes = arrange(output, callable->results[index].order, sizes, strides)) < 0)
        return true;
    PyObject *shape = tuple_of(output->ndim, sizes), *steps = tuple_of(output->ndim, strides);
    if (shape && steps)
        lent->tensor = PyObject_CallFunctionObjArgs(callable->results[index].allocate, shape, steps, NULL);
    Py_XDECREF(shape);
    Py_XDECREF(steps);
    DLTensor view;
    if (!lent->tensor || callable->exchange->view(lent->tensor, &view))
        return false;
    lent->memory = lent->bytes ? (char *)view.data + view.byte_offset : NULL;
    if (!callable->is_cuda)
        ask_for_huge_pages(lent->memory, lent->bytes);
    return true;
}

// The outputs' sizes, before the run and during it.
static const DLTensor *planned_output(const Call *call, int index) {
    const Callable *callable = call->callable;
    return callable->has_dynamic_outputs ? &call->lent[index].planned : tenon_program_output(callable->program, index);
}

static void *allocate_workspace(Call *call, size_t bytes) {
    call->workspace = call->workspace ? call->workspace : PyList_New(0);
    PyObject *tensor =
        call->workspace ? PyObject_CallFunction(call->callable->allocate_bytes, "n", (Py_ssize_t)bytes) : NULL;
    DLTensor view = {0};
    bool is_kept = tensor && !PyList_Append(call->workspace, tensor) && !call->callable->exchange->view(tensor, &view);
    Py_XDECREF(tensor);
    return is_kept ? (char *)view.data + view.byte_offset : NULL;
}

// An output whose size was not planned is made in the workspace, and copied afterwards.
static void *allocate_during_run(void *data, int output, size_t bytes) {
    Call *call = data;
    PyEval_RestoreThread(call->thread);
    Lent *lent = output >= 0 && !call->lent[output].tensor ? &call->lent[output] : NULL;
    void *memory = NULL;
    if (!lent || allocate_result(call->callable, output, planned_output(call, output), lent))
        memory = lent && lent->bytes >= (int64_t)bytes ? lent->memory : allocate_workspace(call, bytes);
    PyEval_SaveThread();
    return memory;
}

static void release_during_run(void *data, int input) {
    Call *call = data;
    PyEval_RestoreThread(call->thread);
    PyList_SetItem(call->given, input, Py_NewRef(Py_None));
    PyEval_SaveThread();
}

static bool is_large(const DLTensor *output) {
    double bytes = output->dtype.bits / 8.0;
    for (int i = 0; i < output->ndim; i++)
        bytes *= (double)output->shape[i];
    return bytes >= 1 << 16;
}

// A call that frees its inputs gets each large result only when it is reached.
bool lend_memory(Call *call, const DLTensor *inputs) {
    const Callable *callable = call->callable;
    if (callable->has_dynamic_outputs && !tenon_plan(call->runner, inputs, callable->input_count))
        return raise_error(callable->input_error_type, call->runner);
    for (int i = 0; callable->has_dynamic_outputs && i < callable->output_count; i++)
        call->lent[i].planned = *tenon_output(call->runner, i);
    if (callable->is_cuda)
        tenon_runner_set_allocator(call->runner, allocate_during_run, call->given ? release_during_run : NULL, call);
    for (int i = 0; i < callable->output_count; i++)
        if (!(callable->is_cuda && call->given && is_large(planned_output(call, i))) &&
            !allocate_result(callable, i, planned_output(call, i), &call->lent[i]))
            return false;
    for (int i = 0; i < callable->output_count; i++)
        if (call->lent[i].memory)
            tenon_lend_output(call->runner, i, call->lent[i].memory, (size_t)call->lent[i].bytes);
    return true;
}

typedef struct Output {
    Versioned versioned;
    DLManagedTensor *taken;
    int64_t extents[];
} Output;

static void delete_output(Versioned *versioned) {
    Output *output = versioned->manager_ctx;
    output->taken->deleter(output->taken);
    free(output);
}

// Of an output that the run has put in memory of its own.
static PyObject *copy_output(const Callable *callable, TenonRunner *runner, int index) {
    DLTensor tensor = *tenon_output(runner, index);
    Output *output = malloc(sizeof *output + 2 * (size_t)tensor.ndim * sizeof *output->extents);
    if (!output)
        return PyErr_NoMemory();
    arrange(&tensor, callable->results[index].order, output->extents, output->extents + tensor.ndim);
    tensor.shape = output->extents;
    tensor.strides = output->extents + tensor.ndim;
    *output = (Output){{{1, 2}, output, delete_output, 0, tensor}, tenon_take_output(runner, index)};
    void *wrapped = NULL;
    if (callable->exchange->wrap(&output->versioned, &wrapped))
        return NULL;
    PyObject *copy = PyObject_CallMethod(wrapped, "clone", NULL);
    Py_DECREF(wrapped);
    return copy;
}

PyObject *take_result(Call *call, int index) {
    const Lent *lent = &call->lent[index];
    bool is_filled = lent->tensor && (!lent->memory || lent->memory == tenon_output(call->runner, index)->data);
    return is_filled ? Py_NewRef(lent->tensor) : copy_output(call->callable, call->runner, index);
}
