// Emits inline PTX, warp shuffles and shared memory.
#include "codegen/cuda/gpu.h"

#include <llvm-c/Target.h>
#include <stdio.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 1024 };

static LLVMValueRef call_inline(TnEmitter *emitter, const char *text, const char *constraints, bool has_effect,
                                LLVMTypeRef result, int count, LLVMValueRef *arguments) {
    LLVMTypeRef parameters[count + 1];
    for (int i = 0; i < count; i++)
        parameters[i] = LLVMTypeOf(arguments[i]);
    LLVMTypeRef type =
        LLVMFunctionType(result ? result : LLVMVoidTypeInContext(emitter->context), parameters, (unsigned)count, false);
    LLVMValueRef code = LLVMGetInlineAsm(type, text, strlen(text), constraints, strlen(constraints), has_effect, false,
                                         LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(emitter->builder, type, code, arguments, (unsigned)count, "");
}

LLVMValueRef tn_ptx(TnGpu *gpu, const char *text, const char *constraints, LLVMTypeRef result, int count,
                    LLVMValueRef *arguments) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef call = call_inline(emitter, text, constraints, true, result, count, arguments);
    unsigned convergent = LLVMGetEnumAttributeKindForName("convergent", strlen("convergent"));
    LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                             LLVMCreateEnumAttribute(emitter->context, convergent, 0));
    return call;
}

LLVMValueRef tn_ptx_pure(TnGpu *gpu, const char *text, const char *constraints, int count, LLVMValueRef *arguments) {
    return call_inline(&gpu->emitter, text, constraints, false, gpu->emitter.i32, count, arguments);
}

LLVMValueRef tn_gpu_begin_rolled(TnGpu *gpu, LLVMValueRef end, int64_t step) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef counter = tn_begin_loop(emitter, tn_i64(emitter, 0), end, tn_i64(emitter, step));
    if (emitter->scope->counter)
        tn_gpu_keep_rolled(gpu);
    return counter;
}

static int bytes_of(const TnGpu *gpu, LLVMTypeRef type) {
    return (int)LLVMStoreSizeOfType(LLVMGetModuleDataLayout(gpu->emitter.module), type);
}

LLVMValueRef tn_gpu_shuffle(TnGpu *gpu, const char *mode, LLVMValueRef value, int operand, int width) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    int bytes = bytes_of(gpu, type), count = bytes > 4 ? 2 : 1;
    char text[64];
    snprintf(text, sizeof text, "shfl.sync.%s.b32 $0, $1, %d, %d, -1;", mode, operand,
             (TN_WARP - width) << 8 | (strcmp(mode, "up") == 0 ? 0 : TN_WARP - 1));
    value = bytes < 4 ? LLVMBuildZExt(builder, value, emitter->i32, "")
                      : LLVMBuildBitCast(builder, value, ir_vector_type(emitter->i32, count), "");
    LLVMValueRef words[2];
    for (int i = 0; i < count; i++)
        words[i] = tn_ptx(gpu, text, "=r,r", emitter->i32, 1, (LLVMValueRef[]){ir_lanes(emitter, value, i, 1)});
    value = tn_gpu_join_lanes(gpu, count, words);
    return bytes < 4 ? LLVMBuildTrunc(builder, value, type, "") : LLVMBuildBitCast(builder, value, type, "");
}

LLVMValueRef tn_gpu_shared(TnGpu *gpu, int bytes) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef memory = LLVMGetNamedGlobal(emitter->module, "shared_memory");
    if (!memory) {
        memory = LLVMAddGlobalInAddressSpace(emitter->module, LLVMArrayType2(emitter->i8, 0), "shared_memory",
                                             TN_SHARED_SPACE);
        LLVMSetAlignment(memory, SHARED_ALIGNMENT);
    }
    int offset = gpu->shared_bytes;
    gpu->shared_bytes += (bytes + TN_ACCESS_BYTES - 1) / TN_ACCESS_BYTES * TN_ACCESS_BYTES;
    return tn_address(emitter, memory, TN_DTYPE_U8, tn_i64(emitter, offset));
}

LLVMValueRef tn_gpu_shared_address(TnGpu *gpu, LLVMValueRef memory, LLVMValueRef bytes) {
    TnEmitter *emitter = &gpu->emitter;
    return ir_add(emitter, LLVMBuildPtrToInt(emitter->builder, memory, emitter->i32, ""), ir_word(gpu, bytes));
}

// Narrow lanes travel as words, which is how the registers hold them.
static LLVMTypeRef moved_type(const TnGpu *gpu, LLVMTypeRef type) {
    int bytes = bytes_of(gpu, type);
    if (LLVMGetTypeKind(type) != LLVMVectorTypeKind || bytes_of(gpu, LLVMGetElementType(type)) >= 4)
        return type;
    return bytes < 4 ? LLVMInt16TypeInContext(gpu->emitter.context) : ir_vector_type(gpu->emitter.i32, bytes / 4);
}

static LLVMValueRef element_address(TnGpu *gpu, LLVMValueRef memory, LLVMValueRef index, LLVMTypeRef type) {
    LLVMTypeRef element = LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
    return LLVMBuildGEP2(gpu->emitter.builder, element, memory, &index, 1, "");
}

static void align(const TnGpu *gpu, LLVMValueRef access, LLVMTypeRef type) {
    int bytes = bytes_of(gpu, type);
    LLVMSetAlignment(access, (unsigned)(bytes < TN_ACCESS_BYTES ? bytes : TN_ACCESS_BYTES));
}

LLVMValueRef tn_gpu_get(TnGpu *gpu, LLVMValueRef memory, LLVMValueRef index, LLVMTypeRef type) {
    LLVMBuilderRef builder = gpu->emitter.builder;
    LLVMValueRef load = LLVMBuildLoad2(builder, moved_type(gpu, type), element_address(gpu, memory, index, type), "");
    align(gpu, load, type);
    return LLVMBuildBitCast(builder, load, type, "");
}

LLVMValueRef tn_gpu_get_once(TnGpu *gpu, LLVMValueRef address) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMTypeRef types[] = {emitter->i32, emitter->i32, emitter->i32, emitter->i32};
    LLVMValueRef loaded = tn_ptx(gpu, "ld.global.cs.v4.u32 {$0, $1, $2, $3}, [$4];", "=r,=r,=r,=r,l",
                                 LLVMStructTypeInContext(emitter->context, types, 4, false), 1, &address);
    LLVMValueRef words[4];
    for (unsigned i = 0; i < 4; i++)
        words[i] = LLVMBuildExtractValue(emitter->builder, loaded, i, "");
    return tn_gpu_join_lanes(gpu, 4, words);
}

void tn_gpu_put(TnGpu *gpu, LLVMValueRef memory, LLVMValueRef index, LLVMValueRef value) {
    LLVMBuilderRef builder = gpu->emitter.builder;
    LLVMTypeRef type = LLVMTypeOf(value);
    LLVMValueRef moved = LLVMBuildBitCast(builder, value, moved_type(gpu, type), "");
    align(gpu, LLVMBuildStore(builder, moved, element_address(gpu, memory, index, type)), type);
}

LLVMValueRef tn_gpu_join_lanes(TnGpu *gpu, int count, const LLVMValueRef *parts) {
    TnEmitter *emitter = &gpu->emitter;
    if (count == 1)
        return parts[0];
    int each = tn_lanes_of(parts[0]);
    LLVMValueRef vector = LLVMGetPoison(ir_vector_type(ir_element_type(parts[0]), count * each));
    for (int i = 0; i < count * each; i++)
        vector = LLVMBuildInsertElement(emitter->builder, vector, ir_lanes(emitter, parts[i / each], i % each, 1),
                                        tn_i64(emitter, i), "");
    return vector;
}

LLVMValueRef ir_divide(TnGpu *gpu, LLVMValueRef *a, LLVMValueRef b) {
    LLVMValueRef quotient = ir_binary(&gpu->emitter, LLVMUDiv, *a, b);
    *a = ir_sub(&gpu->emitter, *a, ir_mul(&gpu->emitter, quotient, b));
    return quotient;
}

LLVMValueRef ir_over(TnGpu *gpu, LLVMValueRef a, int b) {
    return ir_long(gpu, ir_with(gpu, LLVMUDiv, ir_word(gpu, a), b));
}
LLVMValueRef ir_modulo(TnGpu *gpu, LLVMValueRef a, int b) {
    return ir_long(gpu, ir_with(gpu, LLVMURem, ir_word(gpu, a), b));
}
