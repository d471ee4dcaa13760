// Loads what an attention kernel's scores need besides its products, such as a mask, while those are being made.
#include "codegen/cuda/sweep.h"

enum {
    WARP_ROWS = 16,
    RUN = 4,              // a thread reads a run of its own columns from the exchange at once
    BRANCH_REGISTERS = 8, // the assembler cannot put off the loads in a branch, to save some
};

void tn_sweep_find_preloads(TnSweep *sweep) {
    TnScalars nodes = tn_nodes(1, &sweep->mixes->value);
    TN_EACH (node, nodes) {
        TnScalar load = *node;
        if (load->op != TN_S_LOAD || load->depth || !tn_loops_used_by(load, tn_sweep_columns(sweep)).rank ||
            tn_sweep_serves_products(sweep, load) || sweep->preload_count == TN_MOST_PRELOADS)
            continue;
        sweep->preloads[sweep->preload_count].load = load;
        sweep->preloads[sweep->preload_count++].is_shared =
            sweep->kernel->recomputed && load->dtype == TN_DTYPE_F32 &&
            !tn_loops_used_by(load, sweep->products->gemm.left.rows).rank;
    }
}

static bool is_mask(const TnSweep *sweep, const TnPreload *preload) {
    return preload->load == tn_sweep_masked(sweep)->mask && !preload->is_shared;
}

int tn_sweep_preload_registers(const TnSweep *sweep) {
    int registers = 0;
    for (int i = 0; i < sweep->preload_count; i++) {
        TnScalar load = sweep->preloads[i].load;
        bool is_paired = tn_dtype_bytes(load->array->dtype) < 4 &&
                         tn_gpu_unit_loads((TnScalars){&load, 1}, index_at(tn_sweep_columns(sweep), 0));
        int rows = tn_loops_used_by(load, sweep->products->gemm.left.rows).rank ? 2 : 1;
        registers += sweep->preloads[i].is_shared ? 0 : sweep->step / (is_paired ? 8 : 4) * rows;
        registers += is_mask(sweep, &sweep->preloads[i]) ? BRANCH_REGISTERS : 0;
    }
    return registers;
}

// The shared ones among the first `count` take this many floats of a warp's exchange.
static int64_t floats_before(const TnSweep *sweep, int count) {
    int64_t floats = 0;
    for (int i = 0; i < count; i++)
        floats += sweep->preloads[i].is_shared ? sweep->step : 0;
    return floats;
}

int tn_sweep_exchange_bytes(const TnSweep *sweep) {
    return (int)(sizeof(float) * floats_before(sweep, sweep->preload_count)) * sweep->products->kept.rows / WARP_ROWS;
}

void tn_sweep_reserve_exchange(TnSweep *sweep) {
    TnGpu *gpu = sweep->gpu;
    LLVMValueRef first = ir_times(gpu, ir_over(gpu, gpu->thread, TN_WARP), floats_before(sweep, sweep->preload_count));
    sweep->exchange =
        tn_address(&gpu->emitter, tn_gpu_shared(gpu, tn_sweep_exchange_bytes(sweep)), TN_DTYPE_F32, first);
}

static void load_shared(const TnSweep *sweep, TnPreload *preload, LLVMValueRef first_column) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef own = ir_add(emitter, first_column, ir_modulo(gpu, gpu->thread, TN_WARP));
    for (int skipped = 0; skipped < sweep->step; skipped += TN_WARP) {
        tn_gpu_bind_clamped(gpu, tn_sweep_columns(sweep), ir_plus(gpu, own, skipped), 1, sweep->step);
        preload->values[0][skipped / TN_WARP] = tn_emit(emitter, preload->load);
        tn_end(emitter);
    }
}

static LLVMValueRef is_tile_unmasked(const TnSweep *sweep, LLVMValueRef first_column) {
    TnGpu *gpu = sweep->gpu;
    const TnScopeFrame *outer = gpu->emitter.scope;
    tn_gpu_bind(gpu, sweep->products->gemm.left.rows, sweep->tile.row, 1);
    tn_gpu_bind(gpu, tn_sweep_columns(sweep), first_column, 1);
    LLVMValueRef is_unmasked = tn_emit(&gpu->emitter, tn_sweep_masked(sweep)->is_unmasked);
    tn_end_to(&gpu->emitter, outer);
    return is_unmasked;
}

// Reading a tile of the mask takes longer than the matmuls do. Its values are locals that hold their stored bits, so
// that nothing waits for them yet.
static void load_mask(const TnSweep *sweep, TnPreload *preload, LLVMValueRef first_column) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    TnScalar load = preload->load;
    int lanes = tn_sweep_lanes(sweep), count = sweep->step / 4;
    LLVMTypeRef bits = LLVMIntTypeInContext(emitter->context, 8 * lanes * tn_dtype_bytes(load->array->dtype));
    LLVMValueRef neutral = load->dtype == TN_DTYPE_BOOL ? LLVMConstAllOnes(bits) : LLVMConstNull(bits);
    for (int i = 0; i < 2 * count; i += lanes)
        preload->values[i / count][i % count] = ir_variable(emitter, neutral);
    tn_begin_if(emitter, LLVMBuildNot(emitter->builder, is_tile_unmasked(sweep, first_column), ""));
    const TnScopeFrame *outer = emitter->scope;
    for (int row = 0; row < 2; row++) {
        tn_sweep_bind_row(sweep, row);
        for (int column = 0; column < count; column += lanes) {
            tn_sweep_bind_column(sweep, first_column, column, false);
            LLVMValueRef stored =
                tn_gpu_read(gpu, load->array, tn_gpu_access(gpu, load->array, load->operands[1]), NULL);
            ir_set(emitter, preload->values[row][column], LLVMBuildBitCast(emitter->builder, stored, bits, ""));
            tn_end(emitter);
        }
        tn_end_to(emitter, outer);
    }
    tn_end(emitter);
}

static LLVMValueRef read_mask(const TnSweep *sweep, TnDtype dtype, LLVMValueRef local) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    LLVMTypeRef stored = tn_memory_type(emitter, dtype, tn_sweep_lanes(sweep));
    return tn_from_stored(emitter, LLVMBuildBitCast(emitter->builder, ir_get(emitter, local), stored, ""), dtype);
}

void tn_sweep_preload(TnSweep *sweep, LLVMValueRef first_column) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    const TnScopeFrame *outer = emitter->scope;
    TnPreload *end = sweep->preloads + sweep->preload_count;
    for (TnPreload *preload = sweep->preloads; preload < end; preload++)
        if (preload->is_shared)
            load_shared(sweep, preload, first_column);
    for (TnPreload *preload = sweep->preloads; preload < end; preload++)
        if (is_mask(sweep, preload))
            load_mask(sweep, preload, first_column);
    for (int row = 0; row < 2 && sweep->preload_count; row++) {
        tn_sweep_bind_row(sweep, row);
        for (int column = 0; column < sweep->step / 4; column += tn_sweep_lanes(sweep)) {
            tn_sweep_bind_column(sweep, first_column, column, false);
            for (TnPreload *preload = sweep->preloads; preload < end; preload++)
                if (!preload->is_shared && !is_mask(sweep, preload))
                    preload->values[row][column] = tn_emit(emitter, preload->load);
            tn_end(emitter);
        }
        tn_end_to(emitter, outer);
    }
}

// Among each 16 columns, the two pairs that a thread has come to lie together.
void tn_sweep_share_preloads(const TnSweep *sweep) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    if (!tn_sweep_exchange_bytes(sweep))
        return;
    LLVMValueRef lane = ir_modulo(gpu, gpu->thread, TN_WARP);
    LLVMValueRef place = ir_scaled(gpu, ir_with(gpu, LLVMAnd, lane, 6), 2, ir_with(gpu, LLVMAnd, lane, 17));
    place = ir_add(emitter, place, ir_over(gpu, ir_with(gpu, LLVMAnd, lane, 8), 4));
    tn_ptx_fence(gpu, "bar.warp.sync -1;");
    for (int i = 0; i < sweep->preload_count; i++)
        for (int skipped = 0; sweep->preloads[i].is_shared && skipped < sweep->step; skipped += TN_WARP)
            tn_gpu_put(gpu, sweep->exchange, ir_plus(gpu, place, floats_before(sweep, i) + skipped),
                       sweep->preloads[i].values[0][skipped / TN_WARP]);
    tn_ptx_fence(gpu, "bar.warp.sync -1;");
}

static LLVMValueRef read_shared(const TnSweep *sweep, int number, int column) {
    TnGpu *gpu = sweep->gpu;
    LLVMValueRef place = ir_plus(gpu, ir_times(gpu, ir_modulo(gpu, gpu->thread, 4), RUN),
                                 floats_before(sweep, number) + column / RUN * 16L);
    return ir_lanes(&gpu->emitter, tn_gpu_get(gpu, sweep->exchange, place, ir_vector_type(gpu->emitter.f32, RUN)),
                    column % RUN, tn_sweep_lanes(sweep));
}

void tn_sweep_provide_preloads(const TnSweep *sweep, int row, int column) {
    for (int i = 0; i < sweep->preload_count; i++) {
        const TnPreload *preload = &sweep->preloads[i];
        LLVMValueRef value = preload->is_shared ? read_shared(sweep, i, column) : preload->values[row][column];
        tn_provide(&sweep->gpu->emitter, preload->load,
                   is_mask(sweep, preload) ? read_mask(sweep, preload->load->array->dtype, value) : value);
    }
}
