// Turns a kernel of the loop IR into launches: a variant for each of its schedules, each in several passes where blocks
// must hear from each other.
#include "codegen/cuda/gpu.h"
#include "codegen/emit/module.h"

#include <llvm/Config/llvm-config.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_TO_START_EARLY = 90 }; // the compute capability that has programmatic dependent launch

static const TnEmitterHooks hooks = {
    .load = tn_gpu_load,
    .reduce = tn_gpu_reduce,
    .claim_failure = tn_gpu_claim_failure,
    .call_library = tn_gpu_call_library,
    .call_for_size = tn_emit_math,
    .trigonometry = tn_gpu_trigonometry,
    .exp = tn_gpu_exp,
    .bounded_exp = tn_gpu_exp,
};

// One thread, whose vectors are what it can move at once.
static const TnProcessor thread = {&hooks,
                                   TN_ACCESS_BYTES,
                                   .has_fma = true,
                                   .has_half = true,
                                   .has_bfloat = true,
                                   .has_rounding = true,
                                   .has_nan_extrema = true};

// LLVM has had two names for each of a kernel's launch bounds.
static void set_bound(TnEmitter *emitter, const char *attribute, const char *annotation, int value) {
#if LLVM_VERSION_MAJOR >= 21
    (void)annotation;
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    tn_set_attribute(emitter->function, attribute, text);
#else
    (void)attribute;
    LLVMValueRef fields[] = {emitter->function,
                             LLVMMDStringInContext(emitter->context, annotation, (unsigned)strlen(annotation)),
                             LLVMConstInt(emitter->i32, (uint64_t)value, false)};
    LLVMAddNamedMetadataOperand(emitter->module, "nvvm.annotations", LLVMMDNodeInContext(emitter->context, fields, 3));
#endif
}

LLVMValueRef tn_gpu_register(TnGpu *gpu, const char *intrinsic) {
    return ir_long(gpu, tn_overloaded_intrinsic(&gpu->emitter, intrinsic, 0, NULL, 0, NULL));
}

void tn_gpu_start_function(TnGpu *gpu, const char *name, TnCudaKernel launch) {
    TnGpuCode *code = gpu->code;
    TnEmitter *emitter = &gpu->emitter;
    *emitter = tn_emitter_start(emitter->graph, &thread, tn_gpu_module(code));

    emitter->pointer = LLVMPointerTypeInContext(emitter->context, TN_GLOBAL_SPACE);
    tn_start_function(emitter, LLVMAddFunction(emitter->module, name, tn_gpu_function_type(gpu, &launch)));
    LLVMSetFunctionCallConv(emitter->function, LLVMPTXKernelCallConv);
    tn_set_attribute(emitter->function, "nounwind", NULL);
    set_bound(emitter, "nvvm.maxntid", "maxntidx", launch.threads);
    if (launch.cluster_blocks) // it takes all of a processor's registers, which its warpgroups then trade
        set_bound(emitter, "nvvm.minctasm", "minctasm", 1);
    else if (gpu->most_registers)
        set_bound(emitter, "nvvm.minctasm", "minctasm", TN_REGISTERS / gpu->most_registers / launch.threads);
    gpu->most_registers = 0;

    launch.name = (int32_t)code->text.length;
    launch.waits = code->model->capability >= FIRST_TO_START_EARLY;
    TN_PUSH(&code->arena, code->kernels, launch);
    tn_text_add_bytes(&code->text, name, strlen(name) + 1);
    emitter->scratch = tn_gpu_trailing_parameter(gpu, 0);
    emitter->failure = tn_gpu_trailing_parameter(gpu, 1);
    gpu->threads = launch.threads;
    gpu->shared_bytes = gpu->spread.count = 0;
    gpu->bounded = gpu->parts = NULL;
    gpu->thread = ir_with(gpu, LLVMAnd, tn_gpu_register(gpu, "llvm.nvvm.read.ptx.sreg.tid.x"),
                          tn_gpu_power_of_two(launch.threads, 1, TN_MAX_THREADS) - 1);
    gpu->warpgroup = ir_over(gpu, gpu->thread, TN_WARPGROUP);
    gpu->block = tn_gpu_register(gpu, "llvm.nvvm.read.ptx.sreg.ctaid.x");
    gpu->group = (TnGroup){1, .member = tn_i64(emitter, 0)};
    gpu->has_waited = !launch.waits;
    // A table of arguments and a seed are read at once.
    if (!gpu->waits_by_itself || !launch.array_count || launch.is_random)
        tn_gpu_wait_for_earlier(gpu);
    gpu->waits_by_itself = false;
}

static void wait_if(TnGpu *gpu, LLVMValueRef condition) {
    tn_ptx(gpu, "@$0 griddepcontrol.wait;", "b,~{memory}", NULL, 1, &condition);
}

// The next kernel's blocks may then start, so they find the kernels that this one has waited for finished.
void tn_gpu_wait_for_earlier(TnGpu *gpu) {
    if (gpu->has_waited)
        return;
    gpu->has_waited = true;
    LLVMValueRef overlaps = tn_gpu_trailing_parameter(gpu, 2 + tn_gpu_launch(gpu)->is_random);
    wait_if(gpu, LLVMBuildIsNull(gpu->emitter.builder, overlaps, ""));
    tn_ptx_fence(gpu, "griddepcontrol.launch_dependents;");
}

int tn_gpu_finish_function(TnGpu *gpu) {
    TnEmitter *emitter = &gpu->emitter;
    int function = gpu->code->kernels.count - 1;
    gpu->code->kernels.items[function].shared_bytes = gpu->shared_bytes;
    tn_finish_function(emitter);
    // A kernel must not end before one that it overlaps, since the next only waits for the latest.
    if (tn_gpu_launch(gpu)->waits)
        wait_if(gpu,
                ir_eq(emitter, ir_plus(gpu, gpu->block, 1), tn_gpu_register(gpu, "llvm.nvvm.read.ptx.sreg.nctaid.x")));
    LLVMBuildRetVoid(emitter->builder);
    LLVMDisposeBuilder(emitter->builder);
    tn_map_free(&emitter->arguments);
    return function;
}

void tn_gpu_begin(TnGpu *gpu, int threads) {
    TnCudaKernel launch = tn_gpu_plan_arguments(gpu);
    gpu->next = (TnCudaKernel){0};
    launch.threads = threads;
    launch.can_fail = gpu->kernel->checks.count > 0;
    tn_gpu_start_function(
        gpu, gpu->passes.count ? tn_arena_format(&gpu->code->arena, "%s_%d", gpu->name, gpu->passes.count) : gpu->name,
        launch);
    tn_gpu_bind_arguments(gpu, &launch);
}

// The table's writers ask for all of the pass's scratch memory, which would lose the table if it grew.
void tn_gpu_end(TnGpu *gpu, TnSym blocks) {
    TnArena *arena = &gpu->emitter.graph->arena;
    TnSym scratch_bytes = gpu->emitter.scratch_bytes;
    TN_EACH (writer, gpu->writers)
        TN_PUSH(arena, gpu->passes, (TnGpuLaunch){*writer, sym_min(blocks, 1), scratch_bytes});
    TN_PUSH(arena, gpu->passes, (TnGpuLaunch){tn_gpu_finish_function(gpu), blocks, scratch_bytes});
}

// The passes from `first` on get no blocks unless the condition holds.
static void restrict_passes(TnGpu *gpu, int first, TnSym condition) {
    for (TnGpuLaunch *pass = gpu->passes.items + first; pass < gpu->passes.items + gpu->passes.count; pass++) {
        pass->blocks = sym_select(condition, pass->blocks, sym_int(condition, 0));
        gpu->code->kernels.items[pass->function].is_variant |= !sym_is(condition, 1);
    }
}

static void emit_variant(TnGpu *gpu, const TnSchedule *schedule, TnSym is_wanted) {
    int first = gpu->passes.count;
    gpu->schedule = schedule;
    if (schedule->assumes)
        gpu->assumptions.all = sym_and(gpu->assumptions.all, schedule->assumes);
    ((const TnGpuAlgorithm *)schedule->algorithm)->emit(gpu);
    restrict_passes(gpu, first, schedule->when ? sym_and(is_wanted, schedule->when) : is_wanted);
}

TnKernelCode tn_gpu_emit(TnGpuCode *code, const TnKernel *kernel, const char *name) {
    TnGraph *graph = kernel->value->graph;
    TnKernel form = tn_gpu_form(kernel);
    TnSym always = tn_sym_int(graph->pool, 1);
    TnGpu gpu = {{graph}, code, &form, name, .assumptions = {graph, always}, .lanes = tn_gpu_natural_lanes(kernel)};
    tn_gpu_add_table_writers(&gpu);
    const TnSchedule *schedule = &kernel->schedule;
    for (; schedule && !schedule->is_fallback; schedule = schedule->next)
        emit_variant(&gpu, schedule, always);
    // Sizes for which anything that was assumed fails go to variants that assume nothing.
    TnSym assumed = gpu.assumptions.all;
    restrict_passes(&gpu, 0, assumed);
    gpu.assumptions.is_fallback = true;
    for (; schedule && assumed != always; schedule = schedule->next)
        emit_variant(&gpu, schedule, sym_not(assumed));
    TnKernelCode *launches = TN_NEW_ARRAY(&code->arena, TnKernelCode, gpu.passes.count);
    for (int i = 0; i < gpu.passes.count; i++) {
        const TnGpuLaunch *pass = &gpu.passes.items[i];
        launches[i] = (TnKernelCode){pass->function, pass->blocks, .scratch_bytes = pass->scratch_bytes,
                                     .next = i + 1 < gpu.passes.count ? &launches[i + 1] : NULL};
    }
    return *launches;
}
