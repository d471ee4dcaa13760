// The GPU's table for the loop IR, and the search that gives a kernel a schedule for each case of its sizes.
#include "codegen/cuda/schedule.h"

#include "loops/ir/arithmetic.h"

enum { MOST_LANES = 8 }; // more, of bytes, would take too many registers once they are widened

bool tn_gpu_assume(TnAssumptions *assumptions, TnSym condition) {
    if (sym_proves(condition))
        return true;
    if (assumptions->is_fallback || tn_index_varies(assumptions->graph, condition) || sym_proves(sym_not(condition)))
        return false;
    assumptions->all = sym_and(assumptions->all, condition);
    return true;
}

// A condition on sizes under which the divisor divides the index, wherever its loops are.
static TnSym divides(const TnGraph *graph, TnSym index, int64_t divisor) {
    if (!tn_index_varies(graph, index) && index->kind != TN_SYM_SUM)
        return sym_divisible(index, divisor);
    bool is_sum = index->kind == TN_SYM_SUM, is_product = index->kind == TN_SYM_PRODUCT;
    if (!is_sum && !is_product && index->kind != TN_SYM_MIN && index->kind != TN_SYM_MAX)
        return sym_int(index, 0);
    TnSym all = sym_int(index, 1), invariant = sym_int(index, is_sum ? index->value : is_product);
    for (int i = 0; i < index->count; i++) {
        TnSym operand = index->operands[i];
        int64_t factor = is_sum ? index->coefficients[i] : 1, covered = factor & -factor;
        if ((is_sum || is_product) && !tn_index_varies(graph, operand))
            invariant = is_sum ? sym_add(invariant, sym_mul(operand, factor)) : sym_mul(invariant, operand);
        else if (!is_product && covered < divisor)
            all = sym_and(all, divides(graph, operand, divisor / covered));
    }
    return sym_and(all, sym_divisible(invariant, divisor));
}

int tn_gpu_divisor(TnAssumptions *assumptions, TnSym index, int most) {
    while (most > 1 && !tn_gpu_assume(assumptions, divides(assumptions->graph, index, most)))
        most /= 2;
    return most;
}

static bool is_relied_on(const TnGpuScheduler *scheduler, TnSym condition) {
    TN_EACH (known, scheduler->conditions)
        if (*known == condition)
            return true;
    return sym_proves(condition);
}

bool tn_gpu_branch(TnGpuScheduler *scheduler, TnSym condition) {
    if (is_relied_on(scheduler, condition))
        return true;
    if (tn_index_varies(scheduler->kernel->value->graph, condition) || is_relied_on(scheduler, sym_not(condition)))
        return false;
    bool holds = !(scheduler->choices >> scheduler->choice_count++ & 1);
    TN_PUSH(&scheduler->kernel->value->graph->arena, scheduler->conditions, holds ? condition : sym_not(condition));
    return holds;
}

int64_t tn_gpu_typical(TnGpuScheduler *scheduler, TnSym size, int64_t limit, int64_t small, int64_t large) {
    TnSym bound = tn_index_bound(scheduler->kernel->value->graph, size, true);
    if (!bound)
        return small;
    if (sym_is_constant(bound))
        return bound->value;
    int64_t typical = tn_gpu_branch(scheduler, sym_le(bound, limit)) ? small : large;
    TnRange range = sym_range(bound);
    return typical < range.low ? range.low : typical > range.high ? range.high : typical;
}

// A thread has no memory for a row, so each use computes its elements. Equal ones are then merged in registers.
static TnScalar recompute_pick(TnRewriter *rewriter, TnScalar scalar) {
    if (scalar->depth == 0)
        return scalar;
    if (scalar->op != TN_S_PICK)
        return NULL;
    TnScalar row = scalar->operands[0];
    TnRewriter placer = {0};
    tn_map_put(&placer.symbols, row->variables[0], tn_rewrite(rewriter, scalar->operands[1])->sym);
    TnScalar element = tn_rewrite(&placer, tn_rewrite(rewriter, row->operands[0]));
    tn_rewriter_free(&placer);
    return element;
}

TnKernel tn_gpu_rewritten(const TnKernel *given, TnRewriter *rewriter) {
    TnKernel kernel = *given;
    kernel.value = tn_rewrite(rewriter, kernel.value);
    kernel.offset = tn_rewrite(rewriter, kernel.offset);
    kernel.when = tn_rewrite(rewriter, kernel.when);
    tn_rewriter_free(rewriter);
    return kernel;
}

int tn_gpu_natural_lanes(const TnKernel *kernel) {
    int narrowest = tn_dtype_bytes(kernel->target->dtype);
    TnScalars nodes = tn_kernel_nodes(kernel);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD && tn_dtype_bytes((*node)->array->dtype) < narrowest &&
            (*node)->array->dtype != TN_DTYPE_BOOL)
            narrowest = tn_dtype_bytes((*node)->array->dtype);
    return TN_ACCESS_BYTES / narrowest < MOST_LANES ? TN_ACCESS_BYTES / narrowest : MOST_LANES;
}

TnKernel tn_gpu_form(const TnKernel *kernel) {
    if (kernel->kind == TN_KERNEL_MATMUL)
        return *kernel;
    TnKernel form = tn_gpu_rewritten(kernel, &(TnRewriter){recompute_pick});
    // An axis of one element is the constant 0, which cannot be bound.
    if (form.kind == TN_KERNEL_SCAN && sym_is_constant(form.axis)) {
        form.kind = TN_KERNEL_MAP;
        form.combine = TN_REPLACE;
        form.value = s_cast(form.value, form.target->dtype);
    }
    return form;
}

static TnSchedule choose(TnGpuScheduler *scheduler) {
    switch (scheduler->kernel->kind) {
    case TN_KERNEL_SCAN: return tn_gpu_schedule_scan(scheduler);
    case TN_KERNEL_SORT: return tn_gpu_schedule_sort(scheduler);
    case TN_KERNEL_MATMUL:
        return scheduler->kernel->attention || scheduler->kernel->recomputed ? tn_gpu_schedule_attention(scheduler)
                                                                             : tn_gpu_schedule_matmul(scheduler);
    default: return tn_gpu_schedule_map(scheduler);
    }
}

// The choices that come after the variant's, depth first. False if there are none.
static bool next_choices(const TnGpuScheduler *scheduler, unsigned *choices) {
    for (int i = scheduler->choice_count - 1; i >= 0; i--) {
        if (!(scheduler->choices >> i & 1)) {
            *choices = (scheduler->choices & ((1U << i) - 1)) | 1U << i;
            return true;
        }
    }
    return false;
}

// Links a schedule for each set of choices at `link`, and gives the link after them.
static TnSchedule **add_variants(const TnGpuModel *model, const TnKernel *kernel, bool is_fallback, TnSchedule **link) {
    TnGraph *graph = kernel->value->graph;
    TnSym always = tn_sym_int(graph->pool, 1);
    TnGpuScheduler scheduler;
    unsigned choices = 0;
    do {
        scheduler =
            (TnGpuScheduler){model, kernel, tn_gpu_natural_lanes(kernel), {graph, always, is_fallback}, choices};
        TnSchedule *schedule = *link = TN_NEW(&graph->arena, TnSchedule);
        *schedule = choose(&scheduler);
        TN_EACH (condition, scheduler.conditions)
            schedule->when = schedule->when ? sym_and(schedule->when, *condition) : *condition;
        schedule->assumes = scheduler.assumptions.all == always ? NULL : scheduler.assumptions.all;
        schedule->is_fallback = is_fallback;
        link = &schedule->next;
    } while (next_choices(&scheduler, &choices));
    return link;
}

static void schedule_kernel(const void *hardware, TnKernel *kernel) {
    static const TnAlgorithm in_registers = {"in registers"};
    TN_EACH (producer, kernel->producers)
        (*producer)->schedule = (TnSchedule){&in_registers, (*producer)->loops};
    if (kernel->partner)
        kernel->partner->schedule = (TnSchedule){&in_registers, kernel->loops};
    TnKernel form = tn_gpu_form(kernel);
    TnSchedule *first = NULL, **link = add_variants(hardware, &form, false, &first);
    if (kernel->symbols.count > 0)
        add_variants(hardware, &form, true, link);
    kernel->schedule = *first;
}

const TnLoopTarget tn_cuda_loop_target = {
    .assumes_aligned_arrays = true,
    .recomputes_cheap_arrays = true,
    .reads_across_sums = true,
    .fuses_attention_training = true,
    .selects_halves = true,
    .skips_masked_columns = true,
    .scatters_by_element = true,
    .row_multiple = 64, // a line of the cache
    .waits_for_checks = true,
    .most_decodings = TN_MOST_VECTORS,
    .unshared_bytes = 1 << 16,
    .most_operand_repeats = 256, // a tile's width: beyond it the operand is computed more than once
    .channel_multiple = TN_ACCESS_BYTES / 2,
    .split = {.few_outputs = 32,        // a block each leaves most processors idle
              .part_elements = 1 << 15, // a block of 1024 threads, each with a few full loads
              .max_parts = 1024,        // several blocks for each processor, and one block adds them up
              .few_columns = 1 << 15},
    .pack_matmul = tn_gpu_pack_matmul,
    .can_chain = tn_gpu_fuses_attention,
    .schedule = schedule_kernel,
};
