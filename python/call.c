// tenon._call: calls a compiled program on PyTorch's tensors. It reaches them through DLPack's exchange table, so it
// links no PyTorch, and one build serves every version of PyTorch and of Python.
#include "call.h"

// What one input needs for the length of a call.
typedef struct Held {
    union {
        int64_t integer;
        double real;
        bool truth;
    };
    PyObject *resolved;
    PyObject *base; // of a view, if a guard may ask
    DLTensor base_view;
} Held;

static bool view_number(const DLTensor *port, PyObject *object, Held *held, DLTensor *view) {
    *view = (DLTensor){held, {kDLCPU, 0}, 0, port->dtype};
    if (port->ndim == 0 && port->dtype.bits == 64 && port->dtype.code == kDLInt && PyIndex_Check(object))
        held->integer = PyLong_AsLongLong(object);
    else if (port->ndim == 0 && port->dtype.bits == 64 && port->dtype.code == kDLFloat &&
             (PyFloat_Check(object) || PyLong_Check(object)))
        held->real = PyFloat_AsDouble(object);
    else if (port->ndim == 0 && port->dtype.bits == 8 && PyBool_Check(object))
        held->truth = object == Py_True;
    else
        return false;
    return !PyErr_Occurred();
}

// Another thread may change the tensor's own sizes and strides while the program runs.
static void keep_extents(DLTensor *view, int64_t *extents) {
    size_t bytes = (size_t)view->ndim * sizeof *extents;
    view->shape = memcpy(extents, view->shape, bytes);
    view->strides = view->strides ? memcpy(extents + view->ndim, view->strides, bytes) : NULL;
}

// PyTorch may only note that a view is negated or conjugated, which DLPack cannot say. Returns the tensor to read, or
// NULL.
static PyObject *resolve_negation(const Callable *callable, int index, PyObject *tensor, Held *held) {
    bool is_complex = tenon_program_input(callable->program, index)->dtype.code == kDLComplex, is_lazy = false;
    for (int i = 0; i <= is_complex; i++) {
        PyObject *answer =
            PyObject_CallFunctionObjArgs(i ? callable->is_conjugated : callable->is_negated, tensor, NULL);
        if (!answer)
            return NULL;
        is_lazy |= answer == Py_True;
        Py_DECREF(answer);
    }
    if (is_lazy && tenon_program_writes_input(callable->program, index))
        return PyErr_Format(callable->error_type,
                            "the program overwrites input '%s', so it cannot be a negated or conjugated view",
                            tenon_program_input_name(callable->program, index));
    return is_lazy ? (held->resolved = PyObject_CallMethod(tensor, "clone", NULL)) : tensor;
}

// PyTorch adds the offset to the address, where DLPack has a field for it.
static bool split_offset(PyObject *tensor, DLTensor *view) {
    PyObject *answer = PyObject_CallMethod(tensor, "storage_offset", NULL);
    int64_t bytes = answer ? PyLong_AsLongLong(answer) * view->dtype.bits / 8 : 0;
    Py_XDECREF(answer);
    view->data = view->data ? (char *)view->data + view->byte_offset - bytes : NULL;
    view->byte_offset = (uint64_t)bytes;
    return !PyErr_Occurred();
}

static bool view_base(const Callable *callable, PyObject *tensor, Held *held, DLTensor *view) {
    if (!split_offset(tensor, view) || !(held->base = PyObject_GetAttrString(tensor, "_base")))
        return false;
    return held->base == Py_None ||
           (!callable->exchange->view(held->base, &held->base_view) && split_offset(held->base, &held->base_view));
}

static bool view_input(const Callable *callable, int index, PyObject *object, Held *held, DLTensor *view,
                       int64_t *extents) {
    const DLTensor *port = tenon_program_input(callable->program, index);
    const char *name = tenon_program_input_name(callable->program, index);
    if (!PyObject_TypeCheck(object, (PyTypeObject *)callable->tensor_type)) {
        if (!view_number(port, object, held, view) && !PyErr_Occurred())
            PyErr_Format(PyExc_TypeError, "input '%s' cannot be a %R", name, Py_TYPE(object));
        return !PyErr_Occurred();
    }
    object = resolve_negation(callable, index, object, held);
    if (!object || callable->exchange->view(object, view))
        return false;
    if (view->ndim == port->ndim && view->ndim > 0)
        keep_extents(view, extents);
    return !callable->guards_layout || view_base(callable, object, held, view);
}

bool raise_error(PyObject *type, const TenonRunner *runner) {
    if (PyErr_Occurred()) // such as KeyboardInterrupt
        return false;
    const char *text = tenon_runner_error(runner);
    size_t skipped = strlen("error: "), length = strlen(text);
    PyObject *message = PyUnicode_DecodeUTF8(text + skipped, (Py_ssize_t)(length - skipped - 1), "replace");
    if (message)
        PyErr_SetObject(type, message);
    Py_XDECREF(message);
    return false;
}

static bool set_from(const Callable *callable, TenonRunner *runner, TenonSetting setting, PyObject *source) {
    if (source == Py_None)
        return true;
    PyObject *answer = PyObject_CallNoArgs(source);
    int64_t value = answer ? PyLong_AsLongLong(answer) : -1;
    Py_XDECREF(answer);
    return !PyErr_Occurred() && (tenon_runner_set(runner, setting, value) || raise_error(callable->error_type, runner));
}

static bool use_current_stream(const Callable *callable, TenonRunner *runner) {
    void *stream = NULL;
    return !callable->exchange->current_stream(kDLCUDA, callable->gpu, &stream) &&
           tenon_runner_set(runner, TENON_CUDA_STREAM, (intptr_t)stream);
}

// Lets Python run its signal handlers. If one raises, the exception stays set.
static bool was_signalled(void *thread) {
    PyEval_RestoreThread(thread);
    bool has_raised = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
    return has_raised;
}

static PyObject *run(Call *call, const DLTensor *inputs) {
    const Callable *callable = call->callable;
    TenonRunner *runner = call->runner;
    if (!set_from(callable, runner, TENON_THREADS, callable->count_threads) ||
        !set_from(callable, runner, callable->is_cuda ? TENON_CUDA_SEED_ADDRESS : TENON_SEED, callable->draw_seed) ||
        !set_from(callable, runner, TENON_DETERMINISTIC, callable->is_deterministic) ||
        (callable->is_cuda && !use_current_stream(callable, runner)) || !lend_memory(call, inputs))
        return NULL;
    call->thread = PyEval_SaveThread();
    tenon_runner_set_interrupt(runner, was_signalled, call->thread);
    bool succeeded = tenon_run(runner, inputs, callable->input_count);
    PyEval_RestoreThread(call->thread);
    if (!succeeded)
        raise_error(tenon_plan(runner, inputs, callable->input_count) ? callable->error_type
                                                                      : callable->input_error_type,
                    runner);
    PyObject *results = succeeded ? PyTuple_New(callable->output_count) : NULL;
    for (int i = 0; results && i < callable->output_count; i++) {
        PyObject *result = take_result(call, i);
        if (!result || PyTuple_SetItem(results, i, result))
            Py_CLEAR(results);
    }
    return results;
}

static PyObject *run_with_runner(Callable *callable, PyObject *given, const DLTensor *inputs, const Held *held) {
    TenonRunner *runner = callable->idle ? callable->idle : tenon_runner_new(callable->program);
    callable->idle = NULL;
    if (callable->state)
        tenon_runner_set_state(runner, callable->state);
    for (int i = 0; callable->guards_layout && i < callable->input_count; i++)
        tenon_describe_base(runner, i, held[i].base && held[i].base != Py_None ? &held[i].base_view : NULL);
    Lent lent[callable->output_count + 1];
    memset(lent, 0, sizeof lent);
    Call call = {callable, runner, given, lent};
    PyObject *results = run(&call, inputs);
    for (int i = 0; i < callable->output_count; i++)
        Py_XDECREF(lent[i].tensor);
    Py_XDECREF(call.workspace);
    tenon_runner_free(callable->idle);
    callable->idle = runner;
    return results;
}

static PyObject *call(PyObject *capsule, PyObject *const *arguments, Py_ssize_t count) {
    Callable *callable = PyCapsule_GetPointer(capsule, NULL);
    PyObject *given = callable->takes_list && count == 1 && PyList_Check(arguments[0]) ? arguments[0] : NULL;
    count = given ? PyList_Size(given) : count;
    if (count != callable->input_count)
        return PyErr_Format(PyExc_TypeError, "the program takes %d inputs, but got %zd", callable->input_count, count);
    DLTensor inputs[count + 1];
    Held held[count + 1];
    int64_t extents[callable->extent_count + 1], *next = extents;
    memset(held, 0, sizeof held);
    int viewed = 0;
    for (; viewed < count; viewed++) {
        PyObject *argument = given ? PyList_GetItem(given, viewed) : arguments[viewed];
        if (!view_input(callable, viewed, argument, &held[viewed], &inputs[viewed], next))
            break;
        next += (ptrdiff_t)2 * tenon_program_input(callable->program, viewed)->ndim;
    }
    PyObject *results = viewed == count ? run_with_runner(callable, given, inputs, held) : NULL;
    for (int i = 0; i < count; i++) {
        Py_XDECREF(held[i].resolved);
        Py_XDECREF(held[i].base);
    }
    return results;
}

static void free_callable(PyObject *capsule) {
    Callable *callable = PyCapsule_GetPointer(capsule, NULL);
    tenon_runner_free(callable->idle);
    for (int i = 0; i < callable->output_count; i++)
        free(callable->results[i].order);
    Py_XDECREF(callable->is_negated);
    Py_XDECREF(callable->is_conjugated);
    Py_XDECREF(callable->arguments);
    free(callable);
}

// A pair: the function that allocates it, and a tuple of dimensions or None for row-major.
static bool read_result(Callable *callable, int index, PyObject *pair) {
    const DLTensor *port = tenon_program_output(callable->program, index);
    Result *result = &callable->results[index];
    PyObject *order = NULL;
    if (!pair || !PyArg_ParseTuple(pair, "OO", &result->allocate, &order))
        return false;
    if (!(result->order = calloc((size_t)port->ndim + 1, sizeof *result->order)))
        return PyErr_NoMemory();
    for (int i = 0; i < port->ndim && !PyErr_Occurred(); i++) {
        PyObject *item = order == Py_None ? NULL : PyTuple_GetItem(order, i);
        result->order[i] = item ? (int)PyLong_AsLong(item) : i;
        callable->has_dynamic_outputs |= port->shape[i] < 0;
    }
    return !PyErr_Occurred();
}

static bool read_ports(Callable *callable, PyObject *results) {
    callable->guards_layout = tenon_program_guards_layout(callable->program);
    for (int i = 0; i < callable->input_count; i++)
        callable->extent_count += 2 * tenon_program_input(callable->program, i)->ndim;
    const DLTensor *port =
        callable->input_count ? tenon_program_input(callable->program, 0) : tenon_program_output(callable->program, 0);
    callable->is_cuda = port && port->device.device_type == kDLCUDA;
    callable->gpu = port ? port->device.device_id : 0;
    for (int i = 0; i < callable->output_count; i++)
        if (!read_result(callable, i, PyTuple_GetItem(results, i)))
            return false;
    callable->is_negated = PyObject_GetAttrString(callable->tensor_type, "is_neg");
    callable->is_conjugated = callable->is_negated ? PyObject_GetAttrString(callable->tensor_type, "is_conj") : NULL;
    return callable->is_conjugated;
}

static PyObject *bind(PyObject *module, PyObject *arguments) {
    static PyMethodDef method = {"run", (PyCFunction)(void (*)(void))call, METH_FASTCALL, NULL};
    Callable head = {0};
    PyObject *address, *state, *owner, *table, *results;
    if (!PyArg_ParseTuple(arguments, "OOOOO!(OO)OOOOOp", &address, &state, &owner, &table, &PyType_Type,
                          &head.tensor_type, &head.error_type, &head.input_error_type, &head.count_threads,
                          &head.draw_seed, &head.is_deterministic, &head.allocate_bytes, &results, &head.takes_list) ||
        !(head.exchange = PyCapsule_GetPointer(table, "dlpack_exchange_api")) ||
        !(head.program = PyLong_AsVoidPtr(address)) || (state != Py_None && !(head.state = PyLong_AsVoidPtr(state))))
        return NULL;
    while (head.exchange && head.exchange->major != 1)
        head.exchange = head.exchange->previous;
    if (!head.exchange || !head.exchange->view)
        return PyErr_Format(head.error_type, "this PyTorch does not have version 1 of DLPack's exchange table");
    while (tenon_program_input(head.program, head.input_count))
        head.input_count++;
    while (tenon_program_output(head.program, head.output_count))
        head.output_count++;
    Callable *callable = calloc(1, sizeof head + (size_t)head.output_count * sizeof(Result));
    PyObject *capsule = callable ? PyCapsule_New(callable, NULL, free_callable) : PyErr_NoMemory();
    if (!capsule) {
        free(callable);
        return NULL;
    }
    *callable = head;
    callable->arguments = Py_NewRef(arguments);
    PyObject *name = PyModule_GetNameObject(module);
    PyObject *function = name && read_ports(callable, results) ? PyCFunction_NewEx(&method, capsule, name) : NULL;
    Py_XDECREF(name);
    Py_DECREF(capsule);
    return function;
}

PyMODINIT_FUNC PyInit__call(void) {
    static PyMethodDef methods[] = {{"bind", bind, METH_VARARGS, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tenon._call", NULL, 0, methods};
    return PyModuleDef_Init(&definition);
}
