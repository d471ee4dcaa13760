// Emits loads, stores and atomics on global memory. Every array starts at a multiple of 16 bytes, so an offset's
// factors tell how wide an access may be.
#include "codegen/cuda/gpu.h"

#include <string.h>

TnAccess tn_gpu_access(TnGpu *gpu, TnArray array, TnScalar offset) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef base = tn_array_base(emitter, array);
    const TnScopeFrame *scope = tn_vector_scope(emitter, offset);
    if (!scope)
        return (TnAccess){tn_address(emitter, base, array->dtype, tn_emit(emitter, offset)), 1, 1};
    int lanes = scope->value.lanes, most = TN_ACCESS_BYTES / tn_dtype_bytes(array->dtype);
    TnSym slope = NULL, rest = NULL;
    if (!tn_slope(offset, scope->variable) || !sym_split_linear(offset->sym, scope->variable, &slope, &rest))
        return (TnAccess){tn_address(emitter, base, array->dtype, tn_emit(emitter, offset)), lanes};
    base = tn_address(emitter, base, array->dtype, tn_emit_size(emitter, rest));
    // A size that might broadcast seldom does.
    if (sym_range(slope).high == 1 && tn_gpu_assume(&gpu->assumptions, sym_eq(slope, 1)))
        return (TnAccess){tn_address(emitter, base, array->dtype, scope->value.first), lanes,
                          tn_gpu_divisor(&gpu->assumptions, rest, lanes < most ? lanes : most)};
    LLVMValueRef step = tn_emit_size(emitter, slope);
    base = tn_address(emitter, base, array->dtype, ir_mul(emitter, scope->value.first, step));
    LLVMValueRef steps = ir_mul(emitter, tn_lane_numbers(emitter, emitter->i64, lanes), step);
    return (TnAccess){tn_address(emitter, base, array->dtype, steps), lanes};
}

static void mark_invariant(TnEmitter *emitter, LLVMValueRef loaded) {
    unsigned kind = LLVMGetMDKindIDInContext(emitter->context, "invariant.load", strlen("invariant.load"));
    LLVMSetMetadata(LLVMIsALoadInst(loaded) ? loaded : LLVMGetOperand(loaded, 0), kind,
                    LLVMMDNodeInContext(emitter->context, NULL, 0));
}

// The address of a piece's first lane.
static LLVMValueRef piece_address(TnEmitter *emitter, TnAccess access, TnDtype dtype, int lane) {
    return access.piece ? tn_address(emitter, access.address, dtype, tn_i64(emitter, lane))
                        : ir_lanes(emitter, access.address, lane, 1);
}

// A condition for each lane leaves pieces of one.
static int piece_lanes(TnAccess access, LLVMValueRef condition) {
    return access.piece && (!condition || tn_lanes_of(condition) == 1) ? access.piece : 1;
}

static LLVMValueRef lane_condition(TnEmitter *emitter, LLVMValueRef condition, int lane) {
    return tn_lanes_of(condition) > 1 ? ir_lanes(emitter, condition, lane, 1) : condition;
}

// Whether a condition is the same in all lanes, because it compares their positions with a multiple of their number.
static bool is_uniform(TnGpu *gpu, TnScalar condition) {
    const TnScopeFrame *scope = tn_vector_scope(&gpu->emitter, condition);
    if (!scope || condition->op == TN_S_AND || condition->op == TN_S_XOR)
        return !scope || (condition->dtype == TN_DTYPE_BOOL && is_uniform(gpu, condition->operands[0]) &&
                          is_uniform(gpu, condition->operands[1]));
    TnSym slope = NULL, rest = NULL;
    if (condition->op != TN_S_INDEX || condition->count || condition->sym->kind != TN_SYM_NOT_NEGATIVE ||
        !sym_split_linear(condition->sym->operands[0], scope->variable, &slope, &rest) ||
        !(sym_is(slope, 1) || sym_is(slope, -1)))
        return false;
    return sym_proves(sym_divisible(sym_add(rest, sym_is(slope, -1)), scope->value.lanes));
}

static LLVMValueRef emit_guard(TnGpu *gpu, TnScalar guard) {
    LLVMValueRef holds = tn_emit(&gpu->emitter, guard);
    return is_uniform(gpu, guard) ? ir_lanes(&gpu->emitter, holds, 0, 1) : holds;
}

LLVMValueRef tn_gpu_read(TnGpu *gpu, TnArray array, TnAccess access, LLVMValueRef holds) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef pieces[access.lanes];
    LLVMValueRef is_read = holds && access.lanes == 1 ? tn_any_lane(emitter, holds) : holds;
    int each = piece_lanes(access, is_read);
    for (int lane = 0; lane < access.lanes; lane += each) {
        LLVMValueRef address = piece_address(emitter, access, array->dtype, lane);
        if (is_read)
            address =
                ir_select(emitter, lane_condition(emitter, is_read, lane), address, tn_array_base(emitter, array));
        pieces[lane / each] = tn_gpu_get(gpu, address, tn_i64(emitter, 0), tn_memory_type(emitter, array->dtype, each));
        if (array != gpu->kernel->target)
            mark_invariant(emitter, pieces[lane / each]);
    }
    return tn_gpu_join_lanes(gpu, access.lanes / each, pieces);
}

// Where the guard fails it gives 0.
static LLVMValueRef load(TnGpu *gpu, TnArray array, TnScalar offset, TnScalar guard) {
    TnEmitter *emitter = &gpu->emitter;
    TnAccess access = tn_gpu_access(gpu, array, offset);
    LLVMValueRef holds = tn_is_true(guard) ? NULL : emit_guard(gpu, guard);
    LLVMValueRef value = tn_from_stored(emitter, tn_gpu_read(gpu, array, access, holds), array->dtype);
    return holds ? ir_select(emitter, holds, value, LLVMConstNull(LLVMTypeOf(value))) : value;
}

LLVMValueRef tn_gpu_load(TnEmitter *emitter, TnScalar node) {
    return load(tn_gpu_of(emitter), node->array, node->operands[1], node->operands[0]);
}

// Loads do not move across branches, which some functions have. So they all come first, and wait together.
static void issue_loads(TnEmitter *emitter, TnScalar value) {
    TnScalars nodes = tn_nodes(1, &value);
    TN_EACH (node, nodes) {
        const TnScopeFrame *scope = (*node)->op == TN_S_INDEX ? tn_vector_scope(emitter, *node) : NULL;
        if (scope && is_uniform(tn_gpu_of(emitter), *node))
            tn_provide(emitter, *node, tn_splat(emitter, emit_guard(tn_gpu_of(emitter), *node), scope->value.lanes));
        else if ((*node)->op == TN_S_LOAD)
            tn_emit(emitter, *node);
    }
}

LLVMValueRef tn_gpu_value(TnGpu *gpu) {
    const TnKernel *kernel = gpu->kernel;
    TnScalar value = kernel->value;
    if (value->depth == 0)
        issue_loads(&gpu->emitter, value);
    bool is_rounded_twice =
        value->op == TN_S_NARROW && value->narrow == kernel->target->dtype && kernel->combine == TN_REPLACE;
    return tn_emit(&gpu->emitter, tn_gpu_roughen(is_rounded_twice ? value->operands[0] : value, is_rounded_twice));
}

void tn_gpu_write(TnGpu *gpu, LLVMValueRef value, LLVMValueRef is_live) {
    TnEmitter *emitter = &gpu->emitter;
    const TnKernel *kernel = gpu->kernel;
    TnDtype dtype = kernel->target->dtype;
    if (kernel->kind == TN_KERNEL_MAP && kernel->combine != TN_REPLACE)
        value = tn_emit_combine(emitter, kernel->combine, dtype,
                                load(gpu, kernel->target, kernel->offset, kernel->when), value);
    TnStore store = {tn_gpu_access(gpu, kernel->target, kernel->offset)};
    store.value = tn_splat(emitter, tn_to_stored(emitter, value, dtype), store.access.lanes);
    store.condition = ir_both(emitter, ir_both(emitter, is_live, gpu->group.is_live),
                              tn_is_true(kernel->when) ? NULL : tn_emit(emitter, kernel->when));
    TN_PUSH(&emitter->graph->arena, gpu->stores, store);
}

void tn_gpu_flush(TnGpu *gpu) {
    TnEmitter *emitter = &gpu->emitter;
    TN_EACH (store, gpu->stores) {
        int each = piece_lanes(store->access, store->condition);
        for (int lane = 0; lane < store->access.lanes; lane += each) {
            LLVMValueRef address = piece_address(emitter, store->access, gpu->kernel->target->dtype, lane);
            LLVMValueRef piece = ir_lanes(emitter, store->value, lane, each);
            if (store->condition)
                tn_begin_if(emitter, lane_condition(emitter, store->condition, lane));
            tn_gpu_put(gpu, address, tn_i64(emitter, 0), piece);
            if (store->condition)
                tn_end(emitter);
        }
    }
    gpu->stores.count = 0;
}

static LLVMValueRef exchange(TnEmitter *emitter, LLVMValueRef address, LLVMValueRef expected, LLVMValueRef wanted) {
    return LLVMBuildAtomicCmpXchg(emitter->builder, address, expected, wanted, LLVMAtomicOrderingMonotonic,
                                  LLVMAtomicOrderingMonotonic, false);
}

LLVMValueRef tn_gpu_claim_failure(TnEmitter *emitter, LLVMValueRef check) {
    return LLVMBuildExtractValue(emitter->builder, exchange(emitter, emitter->failure, tn_i64(emitter, 0), check), 1,
                                 "");
}

// Swaps the word that holds the element, until no other thread has changed it meanwhile.
static void combine_by_exchange(TnGpu *gpu, LLVMValueRef address, LLVMValueRef value) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMBuilderRef builder = emitter->builder;
    TnDtype dtype = gpu->kernel->target->dtype;
    int bytes = tn_dtype_bytes(dtype), count = bytes < 4 ? 4 / bytes : 1;
    LLVMTypeRef word = bytes == 8 ? emitter->i64 : emitter->i32;
    LLVMTypeRef bits = LLVMIntTypeInContext(emitter->context, 8 * (unsigned)bytes);
    LLVMValueRef skipped = count > 1 ? ir_with(gpu, LLVMAnd, LLVMBuildPtrToInt(builder, address, emitter->i64, ""), 3)
                                     : tn_i64(emitter, 0);
    LLVMValueRef shift = LLVMBuildIntCast2(builder, ir_times(gpu, skipped, 8), word, false, "");
    address = tn_address(emitter, address, TN_DTYPE_U8, LLVMBuildNeg(builder, skipped, ""));
    LLVMValueRef seen = ir_variable(emitter, tn_gpu_get(gpu, address, tn_i64(emitter, 0), word));
    LLVMBasicBlockRef again = tn_new_block(emitter), done = tn_new_block(emitter);
    LLVMBuildBr(builder, again);
    LLVMPositionBuilderAtEnd(builder, again);
    LLVMValueRef before = ir_get(emitter, seen);
    LLVMValueRef old = LLVMBuildIntCast2(builder, ir_binary(emitter, LLVMLShr, before, shift), bits, false, "");
    LLVMValueRef element =
        tn_from_stored(emitter, LLVMBuildBitCast(builder, old, tn_memory_type(emitter, dtype, 1), ""), dtype);
    element = tn_to_stored(emitter, tn_emit_combine(emitter, gpu->kernel->combine, dtype, element, value), dtype);
    LLVMValueRef change = ir_binary(emitter, LLVMXor, old, LLVMBuildBitCast(builder, element, bits, ""));
    change = ir_binary(emitter, LLVMShl, LLVMBuildIntCast2(builder, change, word, false, ""), shift);
    LLVMValueRef outcome = exchange(emitter, address, before, ir_binary(emitter, LLVMXor, before, change));
    ir_set(emitter, seen, LLVMBuildExtractValue(builder, outcome, 0, ""));
    LLVMBuildCondBr(builder, LLVMBuildExtractValue(builder, outcome, 1, ""), done, again);
    LLVMPositionBuilderAtEnd(builder, done);
}

void tn_gpu_write_atomically(TnGpu *gpu) {
    TnEmitter *emitter = &gpu->emitter;
    const TnKernel *kernel = gpu->kernel;
    LLVMValueRef value = tn_gpu_value(gpu), address = tn_gpu_access(gpu, kernel->target, kernel->offset).address;
    tn_begin_if(emitter, tn_emit(emitter, kernel->when));
    if (kernel->combine == TN_SUM && tn_dtype_bytes(kernel->target->dtype) >= 4)
        LLVMBuildAtomicRMW(emitter->builder, ir_is_float(value) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd,
                           address, value, LLVMAtomicOrderingMonotonic, false);
    else
        combine_by_exchange(gpu, address, value);
    tn_end(emitter);
}
