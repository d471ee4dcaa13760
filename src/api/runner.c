// Runs a program on DLPack tensors. A run that succeeds allocates nothing once its outputs have their memory.
#include "api/program.h"
#include "support/render.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct TenonState {
    atomic_int references; // the caller's, and one for each runner that has it
    TenonProgram *program;
    TnState *buffers;
};

struct TenonRunner {
    TenonProgram *program;
    TnRunOptions options;
    TnTensorData *inputs;
    TnTensorData *bases; // of the inputs; one without sizes is absent
    TnResult *results;   // their storage is what was lent for the next run, if anything
    TnOutput **outputs;  // NULL for one that was taken
    bool has_outputs;    // the last run or plan succeeded
    TnDiagnostics diagnostics;
    TnText error;
    TenonState *state; // NULL for the program's own
};

TenonRunner *tenon_runner_new(TenonProgram *program) {
    if (!program)
        return NULL;
    program->references++;
    size_t input_count = (size_t)program->signature->input_count,
           output_count = (size_t)program->signature->output_count;
    TenonRunner *runner = tn_alloc(1, sizeof *runner);
    *runner = (TenonRunner){
        program,
        {.placement = program->device.device_type == kDLCUDA ? TN_OUTPUTS_ON_DEVICE : TN_OUTPUTS_ON_HOST,
         .draws_seed = true},
        tn_alloc(input_count + 1, sizeof(TnTensorData)),
        tn_alloc(input_count + 1, sizeof(TnTensorData)),
        tn_alloc(output_count + 1, sizeof(TnResult)),
        (TnOutput **)tn_alloc(output_count + 1, sizeof(TnOutput *)),
    };
    return runner;
}

static void drop_outputs(TenonRunner *runner) {
    for (int i = 0; i < runner->program->signature->output_count; i++) {
        if (runner->outputs[i])
            runner->outputs[i]->managed.deleter(&runner->outputs[i]->managed);
        runner->outputs[i] = NULL;
    }
    runner->has_outputs = false;
}

void tenon_runner_free(TenonRunner *runner) {
    if (!runner)
        return;
    drop_outputs(runner);
    tenon_state_free(runner->state);
    tenon_program_free(runner->program);
    tn_text_free(&runner->error);
    free(runner->inputs);
    free(runner->bases);
    free(runner->results);
    free((void *)runner->outputs);
    free(runner);
}

const char *tenon_runner_error(const TenonRunner *runner) {
    return runner ? tn_text_string(&runner->error) : "error: there is no runner\n";
}

static bool publish_error(TenonRunner *runner) {
    tn_text_clear(&runner->error);
    tn_render_diagnostics(&runner->error, &runner->diagnostics, false);
    tn_diagnostics_free(&runner->diagnostics);
    return false;
}

static TN_PRINTF(2) bool fail(TenonRunner *runner, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tn_vreport(&runner->diagnostics, TN_ERROR, (TnLocation){0}, format, arguments);
    va_end(arguments);
    return publish_error(runner);
}

bool tenon_runner_set(TenonRunner *runner, TenonSetting setting, int64_t value) {
    if (!runner)
        return false;
    switch (setting) {
    case TENON_THREADS:
        if (value < 0 || value > SHRT_MAX)
            return fail(runner, "a run cannot have %lld threads", (long long)value);
        runner->options.threads = (int)value;
        return true;
    case TENON_SEED:
        runner->options.seed = (uint64_t)value;
        runner->options.draws_seed = false;
        return true;
    case TENON_CUDA_STREAM: runner->options.stream = (void *)(intptr_t)value; return true;
    case TENON_DETERMINISTIC: runner->options.is_deterministic = value; return true;
    case TENON_CUDA_SEED_ADDRESS:
        if (value && runner->program->device.device_type != kDLCUDA)
            return fail(runner, "only a CUDA program takes its seed from an address");
        runner->options.seed_address = (const void *)(intptr_t)value;
        return true;
    case TENON_OUTPUTS_ON_HOST:
        drop_outputs(runner);
        runner->options.placement =
            value || runner->program->device.device_type == kDLCPU ? TN_OUTPUTS_ON_HOST : TN_OUTPUTS_ON_DEVICE;
        return true;
    }
    return fail(runner, "this version does not know the setting %d", (int)setting);
}

void tenon_runner_set_interrupt(TenonRunner *runner, bool (*is_requested)(void *data), void *data) {
    if (runner)
        runner->options.interrupt = (TnInterrupt){is_requested, data};
}

void tenon_runner_set_allocator(TenonRunner *runner, void *(*allocate)(void *data, int output, size_t bytes),
                                void (*release)(void *data, int input), void *data) {
    if (runner)
        runner->options.allocator = (TnAllocator){allocate, release, data};
}

static TenonState *wrap_state(TenonRunner *runner, TnState *buffers) {
    if (!buffers) {
        publish_error(runner);
        return NULL;
    }
    TenonState *state = tn_alloc(1, sizeof *state);
    *state = (TenonState){1, runner->program, buffers};
    runner->program->references++;
    return state;
}

TenonState *tenon_state_new(TenonRunner *runner) {
    if (!runner)
        return NULL;
    const TenonProgram *program = runner->program;
    return wrap_state(runner, program->backend->state_new(program->executable, &runner->diagnostics));
}

TenonState *tenon_state_copy(TenonRunner *runner) {
    if (!runner)
        return NULL;
    const TenonProgram *program = runner->program;
    return wrap_state(runner,
                      program->backend->state_copy(program->executable, runner->options.state, &runner->diagnostics));
}

bool tenon_state_reset(TenonRunner *runner) {
    if (!runner)
        return false;
    const TenonProgram *program = runner->program;
    return program->backend->state_reset(program->executable, runner->options.state, &runner->diagnostics) ||
           publish_error(runner);
}

void tenon_state_free(TenonState *state) {
    if (!state || --state->references > 0)
        return;
    state->program->backend->state_free(state->buffers);
    tenon_program_free(state->program);
    free(state);
}

bool tenon_runner_set_state(TenonRunner *runner, TenonState *state) {
    if (!runner)
        return false;
    if (state && state->program != runner->program)
        return fail(runner, "the state is that of another program");
    if (state)
        state->references++;
    tenon_state_free(runner->state);
    runner->state = state;
    runner->options.state = state ? state->buffers : NULL;
    return true;
}

static TnTensorData data_of(const DLTensor *tensor, TnDtype dtype) {
    return (TnTensorData){dtype,
                          tensor->ndim,
                          tensor->shape,
                          tensor->strides,
                          tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL,
                          .storage_offset = tensor->byte_offset && tensor->dtype.bits
                                                ? (int64_t)(tensor->byte_offset * 8 / tensor->dtype.bits)
                                                : 0};
}

bool tenon_describe_base(TenonRunner *runner, int index, const DLTensor *base) {
    if (!runner)
        return false;
    if (!tenon_program_input(runner->program, index) || (base && (base->ndim < 0 || base->ndim > TN_MAX_RANK)))
        return fail(runner, "the program has no input %d, or the base's rank is out of range", index);
    runner->bases[index] = base ? data_of(base, TN_DTYPE_NONE) : (TnTensorData){0};
    return true;
}

// The back end checks dtypes, ranks and sizes.
static bool bind_inputs(TenonRunner *runner, const DLTensor *inputs, int count) {
    const TenonProgram *program = runner->program;
    int expected = program->signature->input_count;
    if (count != expected || (count && !inputs))
        return fail(runner, "the program takes %d input%s, but got %d", expected, expected == 1 ? "" : "s",
                    inputs ? count : 0);
    for (int i = 0; i < count; i++) {
        const DLTensor *input = &inputs[i];
        const TnPort *port = &program->signature->inputs[i];
        DLDeviceType place = input->device.device_type;
        if (!tn_host_can_read(input->device) && place != program->device.device_type)
            return fail(runner, "input '%s' is on a device that the program was not compiled for", port->name);
        if (input->ndim > 0 && !input->shape)
            return fail(runner, "input '%s' has no shape", port->name);
        bool is_as_expected = memcmp(&input->dtype, &program->inputs[i].dtype, sizeof input->dtype) == 0;
        runner->inputs[i] =
            data_of(input, is_as_expected ? tn_info_dtype(port->info) : tn_dtype_of_dlpack(input->dtype));
        runner->inputs[i].base = runner->bases[i].sizes ? &runner->bases[i] : NULL;
    }
    return true;
}

static TnOutput *output_at(TenonRunner *runner, int index) {
    const TenonProgram *program = runner->program;
    if (!runner->outputs[index])
        runner->outputs[index] =
            tn_output_new(program->pool, index, &program->outputs[index],
                          runner->options.placement == TN_OUTPUTS_ON_HOST ? (DLDevice){kDLCPU, 0} : program->device);
    return runner->outputs[index];
}

bool tenon_run(TenonRunner *runner, const DLTensor *inputs, int count) {
    if (!runner)
        return false;
    const TenonProgram *program = runner->program;
    for (int i = 0; i < program->signature->output_count; i++) {
        TnOutput *output = output_at(runner, i);
        if (runner->results[i].storage.is_borrowed || output->storage.is_borrowed)
            tn_output_clear(output);
        else if (output->storage.data)
            runner->results[i].storage = output->storage;
    }
    runner->has_outputs = bind_inputs(runner, inputs, count) &&
                          (program->backend->run(program->executable, runner->inputs, runner->results, runner->options,
                                                 &runner->diagnostics) ||
                           publish_error(runner));
    for (int i = 0; i < program->signature->output_count; i++) {
        TnResult *result = &runner->results[i];
        runner->outputs[i]->storage = result->storage;
        tn_describe_dlpack(&runner->outputs[i]->managed.dl_tensor, result->sizes, result->storage.data);
        result->storage = (TnStorage){0};
    }
    return runner->has_outputs;
}

bool tenon_plan(TenonRunner *runner, const DLTensor *inputs, int count) {
    if (!runner)
        return false;
    const TenonProgram *program = runner->program;
    runner->has_outputs =
        bind_inputs(runner, inputs, count) &&
        (program->backend->shapes(program->executable, runner->inputs, runner->results, &runner->diagnostics) ||
         publish_error(runner));
    for (int i = 0; runner->has_outputs && i < program->signature->output_count; i++)
        tn_describe_dlpack(&output_at(runner, i)->managed.dl_tensor, runner->results[i].sizes, NULL);
    return runner->has_outputs;
}

const DLTensor *tenon_output(const TenonRunner *runner, int index) {
    bool is_there =
        runner && runner->has_outputs && tenon_program_output(runner->program, index) && runner->outputs[index];
    return is_there ? &runner->outputs[index]->managed.dl_tensor : NULL;
}

DLManagedTensor *tenon_take_output(TenonRunner *runner, int index) {
    if (!runner || (!tenon_output(runner, index) && !fail(runner, "there is no output %d to take", index)))
        return NULL;
    TnOutput *output = runner->outputs[index];
    runner->outputs[index] = NULL;
    return &output->managed;
}

static void delete_versioned(struct DLManagedTensorVersioned *self) {
    DLManagedTensor *taken = self->manager_ctx;
    taken->deleter(taken);
    free(self);
}

struct DLManagedTensorVersioned *tenon_take_output_versioned(TenonRunner *runner, int index) {
    DLManagedTensor *taken = tenon_take_output(runner, index);
    if (!taken)
        return NULL;
    struct DLManagedTensorVersioned *output = tn_alloc(1, sizeof *output);
    *output =
        (struct DLManagedTensorVersioned){{TN_DL_MAJOR, TN_DL_MINOR}, taken, delete_versioned, 0, taken->dl_tensor};
    return output;
}

bool tenon_lend_output(TenonRunner *runner, int index, void *memory, size_t bytes) {
    if (!runner)
        return false;
    const DLTensor *type = tenon_program_output(runner->program, index);
    if (!type)
        return fail(runner, "the program has no output %d", index);
    if ((uintptr_t)memory % (type->dtype.bits / 8) || bytes > INT64_MAX)
        return fail(runner, "the memory for output %d is not aligned to its elements, or is too large", index);
    runner->results[index].storage = (TnStorage){memory, (int64_t)bytes, memory != NULL};
    return true;
}
