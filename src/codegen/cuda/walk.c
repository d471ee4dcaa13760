// Shares loops among threads, so that neighbouring threads touch neighbouring memory.
#include "codegen/cuda/gpu.h"

enum {
    LEAST_BLOCK = 128,  // threads: a processor holds too few blocks to be filled by smaller ones
    MOST_COPIES = 8,    // of single loads, enough to cover their latency
    LOOP_COPIES = 4,    // of full loads, enough to cover their latency
    KEPT_ELEMENTS = 32, // that a thread's registers hold from one reduction to the next
    COPIED_COST = 1500, // of all the copies, which bounds the compile time
};

TnSym tn_gpu_count(TnIndex loops) {
    TnSym count = tn_sym_int(loops.graph->pool, 1);
    for (int i = 0; i < loops.rank; i++)
        count = sym_mul(count, sym_max(tn_extent(loops.graph, loops.at[i]), 0));
    return count;
}

int tn_gpu_power_of_two(int64_t value, int least, int most) {
    while (least < most && least < value)
        least *= 2;
    return least;
}

int tn_gpu_unit_loads(TnScalars nodes, TnSym variable) {
    int count = 0;
    TN_EACH (node, nodes) {
        TnSym slope = (*node)->op == TN_S_LOAD ? tn_slope((*node)->operands[1], variable) : NULL;
        count += slope && sym_range(slope).high == 1;
    }
    return count;
}

TnIndex tn_gpu_fastest_last(TnIndex loops, TnScalars nodes) {
    int best = loops.rank - 1;
    for (int i = best - 1; i >= 0; i--)
        best = tn_gpu_unit_loads(nodes, loops.at[i]) > tn_gpu_unit_loads(nodes, loops.at[best]) ? i : best;
    return best < 0 ? loops : index_append(index_without(loops, best), loops.at[best]);
}

void tn_gpu_bind(TnGpu *gpu, TnIndex loops, LLVMValueRef position, int lanes) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMBuilderRef builder = emitter->builder;
    bool is_narrow = loops.rank > 1 && sym_range(tn_gpu_count(loops)).high <= INT32_MAX;
    LLVMTypeRef type = is_narrow ? emitter->i32 : emitter->i64;
    LLVMValueRef at[loops.rank + 1];
    at[0] = LLVMBuildIntCast2(builder, position, type, false, "");
    for (int i = loops.rank - 1; i > 0; i--) {
        LLVMValueRef extent = tn_emit_size(emitter, sym_max(tn_extent(emitter->graph, loops.at[i]), 1));
        extent = LLVMBuildIntCast2(builder, extent, type, false, "");
        LLVMValueRef outer = ir_binary(emitter, LLVMUDiv, at[0], extent);
        at[i] = ir_sub(emitter, at[0], ir_mul(emitter, outer, extent));
        at[0] = outer;
    }
    for (int i = 0; i < loops.rank; i++)
        tn_bind(emitter, loops.at[i],
                (TnLanes){LLVMBuildIntCast2(builder, at[i], emitter->i64, false, ""), i == loops.rank - 1 ? lanes : 1});
}

LLVMValueRef tn_gpu_bind_clamped(TnGpu *gpu, TnIndex loops, LLVMValueRef position, int lanes, int64_t step) {
    TnEmitter *emitter = &gpu->emitter;
    TnSym count = tn_gpu_count(loops);
    LLVMValueRef is_live = NULL;
    if (!step || !sym_proves(sym_divisible(count, step))) {
        LLVMValueRef end = tn_emit_size(emitter, count);
        is_live = ir_lt(emitter, position, end);
        position = ir_select(emitter, is_live, position, ir_plus(gpu, end, -lanes));
    }
    tn_gpu_bind(gpu, loops, position, lanes);
    return is_live;
}

TnSym tn_gpu_begin_groups(TnGpu *gpu, TnIndex rows, int size, bool is_interleaved) {
    int groups = is_interleaved ? TN_WARP : size < LEAST_BLOCK ? LEAST_BLOCK / size : 1;
    tn_gpu_begin(gpu, groups * size);
    LLVMValueRef high = ir_over(gpu, gpu->thread, is_interleaved ? groups : size);
    LLVMValueRef low = ir_modulo(gpu, gpu->thread, is_interleaved ? groups : size);
    gpu->group = (TnGroup){size, is_interleaved, is_interleaved ? high : low};
    gpu->group.is_live =
        tn_gpu_bind_clamped(gpu, rows, ir_scaled(gpu, gpu->block, groups, is_interleaved ? low : high), 1, groups);
    return sym_ceildiv(tn_gpu_count(rows), groups);
}

void tn_gpu_mark_spread(TnGpu *gpu, TnIndex loops) {
    for (int i = 0; i < loops.rank; i++)
        TN_PUSH(&loops.graph->arena, gpu->spread, loops.at[i]);
}

TnWalk tn_gpu_plan_walk(TnAssumptions *assumptions, TnIndex loops, TnScalars nodes, int most_lanes) {
    TnWalk walk = {loops, 1, MOST_COPIES};
    TnSym last = index_at(loops, -1);
    if (loops.rank > 0 && tn_can_vectorize(nodes, last))
        walk.lanes = tn_gpu_divisor(assumptions, tn_extent(loops.graph, last), most_lanes);
    int cost = 0;
    TN_EACH (node, nodes) {
        bool varies = false;
        for (int i = 0; i < loops.rank; i++)
            varies |= tn_depends_on(*node, loops.at[i]);
        cost += !varies ? 0 : (*node)->variable_count ? COPIED_COST : tn_scalar_op_cost((*node)->op);
    }
    while (walk.copies > 1 &&
           (walk.copies * walk.lanes > KEPT_ELEMENTS || walk.copies * walk.lanes * cost > COPIED_COST))
        walk.copies /= 2;
    return walk;
}

// The first `sure` of the copies are at positions that exist.
static void visit_copies(TnGpu *gpu, const TnWalk *walk, LLVMValueRef first, int64_t step, int copies, int sure) {
    const TnScopeFrame *outer = gpu->emitter.scope;
    // The stores that are waiting belong to a walk further out.
    __typeof__(gpu->stores) waiting = gpu->stores;
    gpu->stores = (__typeof__(waiting)){0};
    for (int i = 0; i < copies; i++) {
        LLVMValueRef position = ir_plus(gpu, first, i * step);
        walk->visit(gpu, tn_gpu_bind_clamped(gpu, walk->loops, position, walk->lanes, i < sure), walk->data);
        tn_end_to(&gpu->emitter, outer);
    }
    tn_gpu_flush(gpu);
    gpu->stores = waiting;
}

void tn_gpu_walk(TnGpu *gpu, const TnWalk *walk, TnGroup group) {
    TnEmitter *emitter = &gpu->emitter;
    TnSym count = tn_gpu_count(walk->loops);
    TnRange range = sym_range(count);
    if (count == gpu->bounded)
        range = (TnRange){1, gpu->bound};
    int64_t step = (int64_t)group.size * walk->lanes;
    LLVMValueRef first = ir_times(gpu, group.member, walk->lanes);
    if (group.size > 1)
        tn_gpu_mark_spread(gpu, walk->loops);
    if (range.low > 0 && range.high <= step * walk->copies) {
        visit_copies(gpu, walk, first, step, (int)((range.high + step - 1) / step), (int)(range.low / step));
        return;
    }
    int copies = walk->copies < LOOP_COPIES || walk->lanes == 1 ? walk->copies : LOOP_COPIES;
    int64_t stride = copies * step;
    LLVMValueRef end = tn_emit_size(emitter, count);
    bool is_even = sym_proves(sym_divisible(count, stride));
    // Clamping costs as much as a single element does, so there only the last turn has it.
    if (!is_even && walk->lanes == 1 && copies > 1 && range.high > 2 * stride) {
        LLVMValueRef whole = ir_with(gpu, LLVMAnd, end, -stride);
        visit_copies(gpu, walk, tn_begin_loop(emitter, first, whole, tn_i64(emitter, stride)), step, copies, copies);
        tn_end(emitter);
        first = ir_add(emitter, whole, first);
    }
    first = tn_begin_loop(emitter, first, end, tn_i64(emitter, stride));
    visit_copies(gpu, walk, first, step, copies, is_even ? copies : 1);
    tn_end(emitter);
}
