// Links a program's objects into this process with ORC, and runs its manifest.
#include "codegen/link/jit.h"

#include "codegen/link/workers.h"
#include "support/element.h"

#include <llvm-c/LLJIT.h>
#include <stdlib.h>
#include <string.h>

struct TnEngine {
    LLVMOrcLLJITRef jit;
    int compilations; // they share one namespace, so each has a prefix
    // The host's, made once since that is slow beside the compilation of one op.
    TnTarget target;
    LLVMTargetMachineRef machine;
    char *cause; // why linking failed; a lookup only says that it did
};

struct TnExecutable {
    TnArena arena;
    LLVMOrcResourceTrackerRef code;
    TnHost host;
    TnManifest manifest;
    TnSignature signature;
    TnLocation location;
    const TnDeviceKind *kind;
    TnGpuCode gpu;
    TnCudaCode gpu_code;
    const TnDevice *device;
    TnInstance *instance; // NULL if a check of constants failed, which every run then reports
    TnRunError load_error;
    TnLoadedArrays loaded; // empty if it has a lender
    TnKernelTime *times;   // by kernel; NULL unless it is profiled
    TnKernelProfile *kernels, *profile;
};

TnEngine *tn_engine_new(void) { return tn_alloc(1, sizeof(TnEngine)); }

void tn_engine_free(TnEngine *engine) {
    if (engine->jit)
        free(tn_llvm_error_text(LLVMOrcDisposeLLJIT(engine->jit)));
    if (engine->machine)
        LLVMDisposeTargetMachine(engine->machine);
    tn_target_release(&engine->target);
    free(engine->cause);
    free(engine);
}

// Without this, ORC would print it.
static void keep_cause(void *data, LLVMErrorRef error) {
    TnEngine *engine = data;
    if (engine->cause)
        LLVMConsumeError(error);
    else
        engine->cause = tn_llvm_error_text(error);
}

// The process may not have the maths library among its global symbols.
static char *start_jit(TnEngine *engine) {
    LLVMOrcDefinitionGeneratorRef maths = NULL;
    LLVMErrorRef error = LLVMOrcCreateLLJIT(&engine->jit, NULL);
    if (error)
        return tn_llvm_error_text(error);
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(engine->jit), keep_cause, engine);
    if ((error = LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&maths, "libm.so.6", 0, NULL, NULL)))
        LLVMConsumeError(error);
    else
        LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(engine->jit), maths);
    return NULL;
}

static bool start_engine(TnEngine *engine, TnDiagnostics *diagnostics) {
    if (!engine->machine) {
        tn_target_release(&engine->target);
        if (!tn_target_describe(&engine->target, &(TnCompileOptions){0}, true, diagnostics))
            return false;
        engine->machine = tn_target_machine_new(&engine->target);
    }
    return engine->jit || tn_llvm_succeeded(start_jit(engine), diagnostics);
}

// It takes over the objects.
static char *link_objects(TnExecutable *executable, TnEngine *engine, TnObjects objects,
                          const TnGeneration *generation) {
    LLVMOrcLLJITRef jit = engine->jit;
    // The names of code that has been removed stay until they are cleared.
    LLVMOrcSymbolStringPoolClearDeadEntries(
        LLVMOrcExecutionSessionGetSymbolStringPool(LLVMOrcLLJITGetExecutionSession(jit)));
    executable->code = LLVMOrcJITDylibCreateResourceTracker(LLVMOrcLLJITGetMainJITDylib(jit));
    LLVMErrorRef error = NULL;
    TN_EACH (object, objects) {
        if (error)
            LLVMDisposeMemoryBuffer(*object);
        else
            error = LLVMOrcLLJITAddObjectFileWithRT(jit, executable->code, *object);
    }
    TnFunction **functions = TN_NEW_ARRAY(&executable->arena, TnFunction *, generation->functions.count + 1);
    for (int i = 0; i < generation->functions.count && !error; i++) {
        LLVMOrcExecutorAddress address = 0;
        error = LLVMOrcLLJITLookup(jit, &address, generation->functions.items[i]);
        functions[i] = (TnFunction *)(uintptr_t)address;
    }
    executable->manifest = tn_host_manifest(&executable->host, functions);
    char *cause = engine->cause;
    engine->cause = NULL;
    if (cause && error)
        LLVMConsumeError(error);
    return cause ? cause : tn_llvm_error_text(error);
}

static const TnPort *copy_ports(TnArena *arena, const TnProgramPort *given, int count) {
    TnPort *ports = TN_NEW_ARRAY(arena, TnPort, count + 1);
    for (int i = 0; i < count; i++) {
        const TnInfo *info = given[i].info;
        const TnSym *sizes = info->rank ? TN_COPY_ARRAY(arena, TnSym, info->sizes, info->rank) : NULL;
        ports[i] = (TnPort){tn_arena_format(arena, "%s", given[i].name),
                            tn_info_tensor(arena, info->dtypes, info->rank, sizes), given[i].is_written};
    }
    return ports;
}

static const char *op_names(TnArena *arena, const TnKernel *kernel) {
    TnText names = {0};
    TnMap seen = {0};
    for (int i = kernel->ops.count - 1; i >= 0; i--) {
        const char *name = tn_source_op_name(kernel->ops.items[i]);
        if (!tn_map_get(&seen, name))
            tn_text_format(&names, "%s%s", names.length ? ", " : "", name);
        tn_map_put(&seen, name, name);
    }
    tn_map_free(&seen);
    return names.length ? tn_text_finish(&names, arena) : "a copy";
}

static void prepare_profile(TnExecutable *executable, const TnProgram *program) {
    TnArena *arena = &executable->arena;
    executable->times = TN_NEW_ARRAY(arena, TnKernelTime, program->kernels.count + 1);
    executable->kernels = TN_NEW_ARRAY(arena, TnKernelProfile, program->kernels.count + 1);
    executable->profile = TN_NEW_ARRAY(arena, TnKernelProfile, program->kernels.count + 1);
    TN_EACH (item, program->kernels) {
        const TnKernel *kernel = *item;
        executable->kernels[kernel->number] =
            (TnKernelProfile){tn_kernel_name(arena, kernel->original), op_names(arena, kernel),
                              kernel->ops.count ? kernel->ops.items[0]->location : executable->location};
    }
}

// Keeps what runs need of the program, which can then be freed before the weights are packed.
static void describe(TnExecutable *executable, const TnProgram *program, const TnCompileOptions *options) {
    executable->location = program->function->location;
    executable->signature = (TnSignature){
        copy_ports(&executable->arena, program->inputs.items, program->inputs.count),
        copy_ports(&executable->arena, program->outputs.items, program->outputs.count),
        program->inputs.count,
        program->outputs.count,
        TN_COPY_ARRAY(&executable->arena, const char *, program->state_names.items, program->state_names.count),
        program->state_names.count,
        TN_COPY_ARRAY(&executable->arena, const TnValue *, program->merged_tiles.items, program->merged_tiles.count),
        program->merged_tiles.count};
    if (options->profile)
        prepare_profile(executable, program);
}

static bool build(TnExecutable *executable, TnEngine *engine, TnGeneration *generation, TnModule *module,
                  const TnInference *inference, const TnCompileOptions *options) {
    TnDiagnostics *diagnostics = &module->context->diagnostics;
    generation->prefix = tn_arena_format(&generation->arena, "tenon%d_", engine->compilations++);
    generation->loaded = options->lender ? &options->lender->loaded : &executable->loaded;
    generation->take = tn_workers_add;
    generation->data = tn_workers_new(generation->target, generation->machine);
    bool is_generated = tn_generate(generation, module, inference, options) &&
                        generation->target->kind->compile(&generation->gpu, diagnostics);
    TnObjects objects = {0};
    bool succeeded = tn_workers_finish(generation->data, generation->last, options, &objects, diagnostics);
    generation->last = (TnUnit){0};
    executable->host = generation->host;
    generation->host = (TnHost){0};
    executable->kind = generation->target->kind;
    executable->gpu = generation->gpu;
    generation->gpu = (TnGpuCode){0};
    if (succeeded && is_generated) {
        succeeded = tn_llvm_succeeded(link_objects(executable, engine, objects, generation), diagnostics);
        describe(executable, generation->program, options);
    } else {
        TN_EACH (object, objects)
            LLVMDisposeMemoryBuffer(*object);
    }
    free(objects.items);
    tn_generation_release(generation);
    return succeeded && is_generated;
}

static bool report(const TnExecutable *executable, const TnRunError *error, TnDiagnostics *diagnostics) {
    return tn_error(diagnostics,
                    error->check ? executable->host.locations.items[error->check - 1] : executable->location, "%s",
                    error->message);
}

static void list_loaded_arrays(TnExecutable *executable) {
    const TnHost *host = &executable->host;
    for (int buffer = 0; buffer < host->header.buffer_count; buffer++)
        if (host->keys[buffer] && tn_instance_buffer(executable->instance, buffer))
            tn_map_put(&executable->loaded.addresses, host->keys[buffer],
                       tn_instance_buffer(executable->instance, buffer));
}

// The module lets go of the weights first, so that each is freed as soon as it has been packed.
static void load(TnExecutable *executable, TnModule *module, const TnCompileOptions *options) {
    const TnHost *host = &executable->host;
    TnWeight *weights = TN_NEW_ARRAY(&executable->arena, TnWeight, host->weights.count + 1);
    for (int i = 0; i < host->weights.count; i++) {
        const TnTensorData *data = &host->weights.items[i];
        if (!host->registers.items[host->header.input_count + host->header.output_count + i])
            weights[i] =
                (TnWeight){data->bytes, tn_count_elements(data->rank, data->sizes) * tn_dtype_bytes(data->dtype),
                           tn_blob_retain(data->blob)};
    }
    tn_module_release_weights(module);
    executable->gpu_code = tn_gpu_loadable(&executable->gpu);
    executable->device = executable->kind->open(&executable->gpu_code, &executable->load_error);
    if (executable->device)
        executable->instance = tn_instance_new(&executable->manifest, executable->device, weights, options->threads,
                                               &executable->load_error);
    if (!executable->instance)
        tn_release_weights(&executable->manifest, weights);
    else if (!options->lender)
        list_loaded_arrays(executable);
}

TnExecutable *tn_engine_compile(TnEngine *engine, TnModule *module, const TnInference *inference,
                                const TnCompileOptions *options) {
    TnDiagnostics *diagnostics = &module->context->diagnostics;
    TnTarget named = {0};
    bool is_named = options->cpu || options->triple;
    if (!start_engine(engine, diagnostics) || (is_named && !tn_target_describe(&named, options, true, diagnostics))) {
        tn_target_release(&named);
        return NULL;
    }
    TnGeneration generation = {is_named ? &named : &engine->target,
                               is_named ? tn_target_machine_new(&named) : engine->machine};
    TnExecutable *executable = tn_alloc(1, sizeof *executable);
    bool succeeded = build(executable, engine, &generation, module, inference, options);
    if (is_named)
        LLVMDisposeTargetMachine(generation.machine);
    tn_target_release(&named);
    if (!succeeded) {
        tn_executable_free(executable);
        return NULL;
    }
    load(executable, module, options);
    return executable;
}

void tn_executable_free(TnExecutable *executable) {
    if (!executable)
        return;
    tn_instance_free(executable->instance);
    tn_device_close(executable->device);
    tn_gpu_code_release(&executable->gpu);
    if (executable->code) {
        free(tn_llvm_error_text(LLVMOrcResourceTrackerRemove(executable->code)));
        LLVMOrcReleaseResourceTracker(executable->code);
    }
    tn_host_release(&executable->host);
    tn_loaded_arrays_free(&executable->loaded);
    tn_arena_free(&executable->arena);
    free(executable);
}

const TnSignature *tn_executable_signature(const TnExecutable *executable) { return &executable->signature; }

static bool refuse_input(const TnExecutable *executable, int number, const TnTensorData *input,
                         TnDiagnostics *diagnostics) {
    const TnPort *port = &executable->signature.inputs[number];
    if (input->dtype != tn_info_dtype(port->info))
        return tn_error(diagnostics, executable->location, "input '%s' is %s, but must be %s", port->name,
                        tn_dtype_name(input->dtype), tn_dtype_name(tn_info_dtype(port->info)));
    return tn_error(diagnostics, executable->location, "input '%s' has %d dimension%s, but must have %d", port->name,
                    input->rank, input->rank == 1 ? "" : "s", port->info->rank);
}

static TnInputTensor view_of(const TnTensorData *tensor) {
    return (TnInputTensor){(void *)tensor->bytes, tensor->sizes, tensor->strides, tensor->storage_offset};
}

// `views` has room for each input, and then for each one's base.
static bool view_inputs(const TnExecutable *executable, const TnTensorData *inputs, TnInputTensor *views,
                        TnDiagnostics *diagnostics) {
    for (int i = 0; i < executable->signature.input_count; i++) {
        const TnManifestTensor *expected = &executable->manifest.tensors[i];
        if ((int32_t)inputs[i].dtype != expected->dtype || inputs[i].rank != expected->rank)
            return refuse_input(executable, i, &inputs[i], diagnostics);
        views[i] = view_of(&inputs[i]);
        if (inputs[i].base) {
            TnInputTensor *base = &views[executable->signature.input_count + i];
            *base = view_of(inputs[i].base);
            views[i].base = base;
            views[i].base_rank = inputs[i].base->rank;
        }
    }
    return true;
}

bool tn_executable_shapes(TnExecutable *executable, const TnTensorData *inputs, TnResult *outputs,
                          TnDiagnostics *diagnostics) {
    TnInputTensor views[2 * executable->signature.input_count + 1];
    TnRunError error;
    return view_inputs(executable, inputs, views, diagnostics) &&
           (tn_manifest_shapes(&executable->manifest, views, outputs, &error) ||
            report(executable, &error, diagnostics));
}

int tn_executable_gpu_number(const TnExecutable *executable) {
    return executable->device ? executable->kind->device_number(executable->device) : 0;
}

bool tn_executable_run(TnExecutable *executable, const TnTensorData *inputs, TnResult *outputs, TnRunOptions options,
                       TnDiagnostics *diagnostics) {
    TnInputTensor views[2 * executable->signature.input_count + 1];
    if (!view_inputs(executable, inputs, views, diagnostics))
        return false;
    if (!executable->instance)
        return report(executable, &executable->load_error, diagnostics);
    TnRunError error;
    TnRunRequest request = {views,
                            outputs,
                            options.threads,
                            options.seed,
                            executable->times,
                            options.placement,
                            options.stream,
                            options.draws_seed,
                            options.is_deterministic,
                            options.seed_address,
                            options.interrupt,
                            options.state,
                            options.allocator};
    return tn_instance_run(executable->instance, &request, &error) || report(executable, &error, diagnostics);
}

TnState *tn_executable_state_new(TnExecutable *executable, TnDiagnostics *diagnostics) {
    TnRunError error = executable->load_error;
    TnState *state = executable->instance ? tn_state_new(executable->instance, &error) : NULL;
    if (!state)
        report(executable, &error, diagnostics);
    return state;
}

TnState *tn_executable_state_copy(TnExecutable *executable, TnState *state, TnDiagnostics *diagnostics) {
    TnRunError error = executable->load_error;
    TnState *copy = executable->instance ? tn_state_copy(executable->instance, state, &error) : NULL;
    if (!copy)
        report(executable, &error, diagnostics);
    return copy;
}

bool tn_executable_state_reset(TnExecutable *executable, TnState *state, TnDiagnostics *diagnostics) {
    TnRunError error = executable->load_error;
    return (executable->instance && tn_state_reset(executable->instance, state, &error)) ||
           report(executable, &error, diagnostics);
}

const TnKernelProfile *tn_executable_profile(TnExecutable *executable, int *count) {
    *count = 0;
    for (int i = 0; executable->times && i < executable->host.header.kernel_count; i++) {
        TnKernelProfile kernel = executable->kernels[i];
        kernel.calls = executable->times[i].calls;
        kernel.nanoseconds = executable->times[i].nanoseconds;
        if (kernel.calls > 0)
            executable->profile[(*count)++] = kernel;
    }
    return executable->profile;
}
