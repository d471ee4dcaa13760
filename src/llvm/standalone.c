// Makes a program's module complete in itself, by adding its image and the runtime that walks it.
#include "llvm/library.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <stdlib.h>
#include <string.h>

#define API_PREFIX "tn_library_"

static LLVMValueRef add_constant(LLVMModuleRef module, const char *name, LLVMValueRef value) {
    LLVMValueRef global = LLVMAddGlobal(module, LLVMTypeOf(value), name);
    LLVMSetInitializer(global, value);
    LLVMSetGlobalConstant(global, true);
    LLVMSetAlignment(global, sizeof(int64_t));
    return global;
}

// Every target is little-endian, with the same layout of structs.
static LLVMValueRef add_bytes(LLVMModuleRef module, const char *name, const void *bytes, size_t length) {
    return add_constant(module, name,
                        LLVMConstStringInContext2(LLVMGetModuleContext(module), bytes ? bytes : "", length, true));
}

#define ADD_VECTOR(module, name, vector) \
    add_bytes(module, name, (vector).items, (size_t)(vector).count * sizeof *(vector).items)

static void add_image(const TnGeneration *generation) {
    LLVMModuleRef module = generation->last.module;
    LLVMTypeRef pointer = LLVMPointerTypeInContext(LLVMGetModuleContext(module), 0);
    const TnHost *host = &generation->host;
    LLVMValueRef *functions = tn_alloc((size_t)generation->functions.count + 1, sizeof(LLVMValueRef));
    for (int i = 0; i < generation->functions.count; i++)
        functions[i] = LLVMGetNamedFunction(module, generation->functions.items[i]);
    LLVMValueRef fields[] = {
        add_bytes(module, "image.header", &host->header, sizeof host->header),
        ADD_VECTOR(module, "image.code", host->code),
        ADD_VECTOR(module, "image.registers", host->registers),
        ADD_VECTOR(module, "image.tensors", host->tensors),
        ADD_VECTOR(module, "image.checks", host->checks),
        add_bytes(module, "image.strings", host->strings.bytes, host->strings.length),
        add_constant(module, "image.functions",
                     LLVMConstArray2(pointer, functions, (uint64_t)generation->functions.count)),
    };
    _Static_assert(sizeof fields == sizeof(TnImage), "a field for each of TnImage's, in order");
    add_constant(module, "tn_compiled_image", LLVMConstArray2(pointer, fields, TN_COUNT_OF(fields)));
    free((void *)functions);
}

static void add_gpu_code(const TnGeneration *generation) {
    LLVMModuleRef module = generation->last.module;
    LLVMContextRef context = LLVMGetModuleContext(module);
    const TnGpuCode *gpu = &generation->gpu;
    LLVMValueRef code = LLVMConstNull(LLVMPointerTypeInContext(context, 0));
    if (gpu->model) {
        LLVMValueRef fields[] = {
            ADD_VECTOR(module, "gpu.kernels", gpu->kernels),
            add_bytes(module, "gpu.text", gpu->text.bytes, gpu->text.length),
            LLVMConstInt(LLVMInt64TypeInContext(context), (uint64_t)gpu->kernels.count, false),
        };
        _Static_assert(sizeof fields == sizeof(TnCudaCode), "a field for each of TnCudaCode's, in order");
        code = add_constant(module, "gpu.code", LLVMConstStructInContext(context, fields, TN_COUNT_OF(fields), false));
    }
    add_constant(module, "tn_compiled_gpu_code", code);
}

// Whether CPUID's answer for the leaf has all of the bits in one of its registers: 0 for EAX to 3 for EDX.
static LLVMValueRef has_cpu_bits(LLVMBuilderRef builder, LLVMTypeRef i32, unsigned leaf, unsigned which,
                                 uint32_t bits) {
    static const char constraints[] = "={ax},={bx},={cx},={dx},0,2";
    LLVMTypeRef words[] = {i32, i32, i32, i32};
    LLVMTypeRef type =
        LLVMFunctionType(LLVMStructTypeInContext(LLVMGetTypeContext(i32), words, 4, false), words, 2, false);
    LLVMValueRef cpuid = LLVMGetInlineAsm(type, "cpuid", strlen("cpuid"), constraints, strlen(constraints), false,
                                          false, LLVMInlineAsmDialectATT, false);
    LLVMValueRef arguments[] = {LLVMConstInt(i32, leaf, false), LLVMConstNull(i32)},
                 mask = LLVMConstInt(i32, bits, false);
    LLVMValueRef word =
        LLVMBuildExtractValue(builder, LLVMBuildCall2(builder, type, cpuid, arguments, 2, ""), which, "");
    return LLVMBuildICmp(builder, LLVMIntEQ, LLVMBuildAnd(builder, word, mask, ""), mask, "");
}

// So that a library on too old a CPU gives a message, and not an illegal instruction.
static LLVMValueRef add_cpu_test(LLVMModuleRef module, const TnCpu *cpu) {
    const uint32_t sse4 = 3U << 19, avx = 3U << 27, fma_and_f16c = 1U << 12 | 1U << 29;
    const uint32_t avx2 = 1U << 5, avx512 = 3U << 16 | 3U << 30;
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef i32 = LLVMInt32TypeInContext(context);
    LLVMValueRef function = LLVMAddFunction(module, "tn_cpu_is_fit", LLVMFunctionType(i32, NULL, 0, false));
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, ""));
    LLVMValueRef is_fit = LLVMConstInt(i32, 1, false);
    if (cpu->is_x86 && cpu->has_rounding) {
        uint32_t basic = sse4 | (cpu->machine.vector_bytes >= 32 ? avx : 0) | (cpu->machine.has_fma ? fma_and_f16c : 0);
        uint32_t extended = (cpu->machine.has_fma ? avx2 : 0) | (cpu->machine.vector_bytes >= 64 ? avx512 : 0);
        LLVMValueRef has_basic = has_cpu_bits(builder, i32, 1, 2, basic);
        is_fit = LLVMBuildZExt(
            builder, LLVMBuildAnd(builder, has_basic, has_cpu_bits(builder, i32, 7, 1, extended), ""), i32, "");
    }
    LLVMBuildRet(builder, is_fit);
    LLVMDisposeBuilder(builder);
    return function;
}

// The runtime runs before the CPU has been tested, so it keeps to what every CPU of the architecture has.
static void use_baseline(LLVMValueRef function, const TnTarget *target) {
    tn_set_attribute(function, "target-cpu", target->cpu.is_x86 ? "x86-64" : "generic");
    tn_set_attribute(function, "tune-cpu", "generic");
    tn_set_attribute(function, "target-features", target->cpu.is_x86 ? "+sse2" : "+neon");
}

static bool link_runtime(LLVMModuleRef module, const TnTarget *target) {
    LLVMMemoryBufferRef bitcode = LLVMCreateMemoryBufferWithMemoryRange(
        tn_runtime_bitcode, (uintptr_t)tn_runtime_bitcode_end - (uintptr_t)tn_runtime_bitcode, "runtime", false);
    LLVMModuleRef runtime = NULL;
    bool is_read = !LLVMParseBitcodeInContext2(LLVMGetModuleContext(module), bitcode, &runtime);
    LLVMDisposeMemoryBuffer(bitcode);
    if (!is_read)
        return false;
    LLVMSetTarget(runtime, target->triple);
    LLVMSetDataLayout(runtime, LLVMGetDataLayoutStr(module));
    for (LLVMValueRef function = LLVMGetFirstFunction(runtime); function; function = LLVMGetNextFunction(function))
        use_baseline(function, target);
    return !LLVMLinkModules2(module, runtime);
}

static const char *name_of(LLVMValueRef value) {
    size_t length = 0;
    return LLVMGetValueName2(value, &length);
}

static void hide(LLVMValueRef value) {
    if (!LLVMIsDeclaration(value) && LLVMGetLinkage(value) == LLVMExternalLinkage)
        LLVMSetLinkage(value, LLVMInternalLinkage);
}

// What is hidden loses its claim to a name, so the library may be called anything.
static void export_as(LLVMModuleRef module, const char *name) {
    TnArena arena = {0};
    TN_VECTOR(LLVMValueRef) exported = {0};
    for (LLVMValueRef global = LLVMGetFirstGlobal(module); global; global = LLVMGetNextGlobal(global))
        hide(global);
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        if (tn_starts_with(name_of(function), API_PREFIX))
            TN_PUSH(&arena, exported, function);
        else
            hide(function);
    }
    TN_EACH (function, exported) {
        const char *renamed = tn_arena_format(&arena, "%s_%s", name, name_of(*function) + strlen(API_PREFIX));
        LLVMValueRef namesake = LLVMGetNamedFunction(module, renamed);
        if (namesake)
            LLVMSetValueName2(namesake, "", 0);
        LLVMSetValueName2(*function, renamed, strlen(renamed));
    }
    tn_arena_free(&arena);
}

bool tn_make_standalone(const TnGeneration *generation, const char *name, TnDiagnostics *diagnostics) {
    LLVMModuleRef module = generation->last.module;
    add_image(generation);
    add_gpu_code(generation);
    use_baseline(add_cpu_test(module, &generation->target->cpu), generation->target);
    if (!link_runtime(module, generation->target))
        return tn_error(diagnostics, (TnLocation){0},
                        "LLVM cannot link the runtime, which is a fault in Tenon's build");
    export_as(module, name);
    // A library for the CPU is left with nothing of the GPU's runtime.
    return tn_llvm_succeeded(tn_run_passes(module, "ipsccp,globaldce", generation->machine), diagnostics);
}
