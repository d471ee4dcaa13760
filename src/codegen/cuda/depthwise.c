// Schedules and emits convolutions whose groups have one channel or a few. Tensor cores have little to share
// there. A thread makes a run of neighbouring results, for a few channels, and loads once what their windows share.
#include "codegen/cuda/gpu.h"

enum {
    BLOCK = 128,
    FEW_CHANNELS = 16, // in a group
    LONGEST_RUN = 8,
    USUAL_RUN = 4,          // where no longer one divides the extent
    WIDEST_WINDOW = 15,     // that is unrolled
    MANY_THREADS = 1 << 16, // with fewer, each takes half as many channels
};

bool tn_gpu_is_depthwise(const TnKernel *kernel) {
    const TnMatmul *matmul = &kernel->matmul;
    return kernel->convolution && kernel->convolution->kind != TN_CONVOLUTION_WEIGHT_GRADIENT &&
           sym_range(kernel->convolution->channels).high <= FEW_CHANNELS && !sym_is(kernel->convolution->groups, 1) &&
           sym_range(tn_gpu_count(matmul->n)).high <= FEW_CHANNELS && matmul->m.rank > 0 && matmul->k.rank > 0 &&
           matmul->batch.rank > 0 && tn_is_float(matmul->dot->dtype) &&
           sym_range(tn_extent(matmul->k.graph, index_at(matmul->k, -1))).high <= WIDEST_WINDOW &&
           sym_is_constant(tn_gpu_count(matmul->k));
}

// Adds one row of the window to the sum of each result. Equal loads are one expression, and so are made once.
static void add_window_row(TnGpu *gpu, TnSym start, const LLVMValueRef *sums) {
    TnEmitter *emitter = &gpu->emitter;
    const TnMatmul *matmul = &gpu->kernel->matmul;
    TnSym tap = index_at(matmul->k, -1), moved[] = {gpu->schedule->serial.at[0], tap};
    for (int64_t j = 0; j < tn_extent(emitter->graph, tap)->value; j++) {
        for (int i = 0; i < gpu->schedule->unroll; i++) {
            TnIndex loops = {emitter->graph, 2, moved},
                    at = {emitter->graph, 2, (TnSym[]){sym_add(start, i), sym_int(tap, j)}};
            LLVMValueRef input = tn_emit(emitter, tn_substitute(matmul->lhs, loops, at));
            LLVMValueRef weight = tn_emit(emitter, tn_substitute(matmul->rhs, loops, at));
            ir_set(emitter, sums[i], ir_fma(emitter, input, weight, ir_get(emitter, sums[i])));
        }
    }
}

// The last run starts early enough to be whole, and leaves alone what the one before it writes.
static void emit_depthwise(TnGpu *gpu) {
    TnEmitter *emitter = &gpu->emitter;
    const TnSchedule *schedule = gpu->schedule;
    const TnMatmul *matmul = &gpu->kernel->matmul;
    int length = schedule->unroll, lanes = schedule->widths.wide;
    TnSym along = schedule->serial.at[0], extent = tn_extent(emitter->graph, along);
    TnSym run = tn_loop(emitter->graph, sym_ceildiv(extent, length)),
          start = tn_loop(emitter->graph, sym_sub(extent, length - 1));
    TnIndex loops =
        sym_is_constant(run) ? schedule->parallel : index_insert(schedule->parallel, schedule->parallel.rank - 1, run);
    tn_gpu_begin(gpu, BLOCK);
    LLVMValueRef position = ir_times(gpu, ir_scaled(gpu, gpu->block, BLOCK, gpu->thread), lanes), sums[LONGEST_RUN];
    tn_begin_if(emitter, ir_lt(emitter, position, tn_emit_size(emitter, tn_gpu_count(loops))));
    tn_gpu_bind(gpu, loops, position, lanes);
    LLVMValueRef own = tn_emit_size(emitter, sym_mul(run, length));
    LLVMValueRef first = ir_min(emitter, own, tn_emit_size(emitter, sym_sub(extent, length)));
    if (!sym_is_constant(start))
        tn_bind_scalar(emitter, start, first);
    for (int i = 0; i < length; i++)
        sums[i] = ir_variable(emitter, LLVMConstNull(tn_value_type(emitter, matmul->dot->dtype, lanes)));
    const TnScopeFrame *outer = emitter->scope;
    TnIndex rows = index_slice(matmul->k, 0, -1);
    tn_gpu_bind(gpu, rows, tn_gpu_begin_rolled(gpu, tn_emit_size(emitter, tn_gpu_count(rows)), 1), 1);
    add_window_row(gpu, start, sums);
    tn_end_to(emitter, outer);
    for (int i = 0; i < length; i++) {
        LLVMValueRef at = ir_plus(gpu, first, i);
        tn_bind_scalar(emitter, along, at);
        tn_provide(emitter, matmul->dot, ir_get(emitter, sums[i]));
        tn_gpu_write(gpu, tn_gpu_value(gpu),
                     sym_proves(sym_divisible(extent, length)) ? NULL : ir_le(emitter, own, at));
        tn_end(emitter);
    }
    tn_gpu_flush(gpu);
    tn_gpu_end(gpu, sym_ceildiv(tn_gpu_count(loops), BLOCK * lanes));
}

static int choose_run(TnGpuScheduler *scheduler, TnSym extent) {
    if (sym_is_constant(extent) && extent->value > 0 && extent->value < USUAL_RUN)
        return (int)extent->value;
    for (int length = LONGEST_RUN; length > USUAL_RUN; length--)
        if (sym_proves(sym_and(sym_divisible(extent, length), sym_gt(extent, 0))))
            return length;
    return tn_gpu_assume(&scheduler->assumptions, sym_ge(extent, USUAL_RUN)) ? USUAL_RUN : 1;
}

// Neighbouring threads follow the input in memory. The runs lie along the last of the other spatial loops.
TnSchedule tn_gpu_schedule_depthwise(TnGpuScheduler *scheduler) {
    static const TnGpuAlgorithm algorithm = {{"depthwise convolution"}, emit_depthwise};
    const TnKernel *kernel = scheduler->kernel;
    const TnMatmul *matmul = &kernel->matmul;
    TnIndex loops = tn_gpu_fastest_last(tn_sorted_by_stride(kernel->loops, kernel->offset), tn_nodes(1, &matmul->lhs));
    TnSym last = index_at(loops, -1);
    int place = loops.rank - 2;
    while (place >= 0 && !index_has(matmul->m, loops.at[place]))
        place--;
    if (place < 0)
        return tn_gpu_schedule_map(scheduler);
    int length = choose_run(scheduler, tn_extent(loops.graph, loops.at[place]));
    int most = tn_estimate(loops.graph, tn_gpu_count(loops)) / length / scheduler->lanes < MANY_THREADS
                   ? scheduler->lanes / 2
                   : scheduler->lanes;
    int lanes =
        !index_has(matmul->m, last) ? tn_gpu_divisor(&scheduler->assumptions, tn_extent(loops.graph, last), most) : 1;
    return (TnSchedule){&algorithm.base,
                        index_without(loops, place),
                        index_slice(loops, place, place + 1),
                        .vectorized = lanes > 1 ? last : NULL,
                        {lanes, lanes},
                        length};
}
