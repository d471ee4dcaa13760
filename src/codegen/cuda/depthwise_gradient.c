// Plans the gradient of a depthwise convolution's filter. It is itself such a convolution: of the input, with the
// features' gradient as a very large window. That window is cut into parts, a few rows of one image each, so that the
// depthwise kernel has threads enough. A reduction then adds the parts up.
#include "codegen/cuda/gpu.h"
#include "loops/ir/arithmetic.h"
#include "loops/passes/passes.h"

enum {
    MOST_TAPS = 8,       // that are unrolled
    MANY_ROWS = 1 << 18, // of results, in all the parts together
};

// A loop of constant extent, as an outer and an inner one. The inner is as long as it can be, up to `most`.
static TnIndex split(TnGraph *graph, TnSym loop, double most) {
    TnSym extent = tn_extent(graph, loop);
    int64_t inner = most < 1 ? 1 : most < (double)extent->value ? (int64_t)most : extent->value;
    while (extent->value % inner)
        inner--;
    return tn_loops(graph, 2, (TnSym[]){sym_floordiv(extent, inner), sym_int(extent, inner)});
}

static TnIndex without_constants(TnIndex loops) {
    for (int i = loops.rank - 1; i >= 0; i--)
        loops = sym_is_constant(loops.at[i]) ? index_without(loops, i) : loops;
    return loops;
}

static bool suits(const TnKernel *kernel) {
    const TnMatmul *matmul = &kernel->matmul;
    if (!kernel->convolution || kernel->convolution->kind != TN_CONVOLUTION_WEIGHT_GRADIENT || matmul->m.rank ||
        matmul->n.rank != 2 || matmul->batch.rank != 1 || matmul->k.rank < 2 || !tn_is_float(matmul->dot->dtype))
        return false;
    TnSym pixels = index_count(index_slice(matmul->k, matmul->k.rank - 2, matmul->k.rank));
    return sym_is_constant(pixels) && pixels->value > 0 && sym_is_constant(index_count(matmul->n));
}

bool tn_gpu_plan_depthwise_gradient(TnPlanner *planner, TnKernel *kernel) {
    const TnMatmul *matmul = &kernel->matmul;
    TnGraph *graph = matmul->k.graph;
    if (!suits(kernel))
        return false;
    TnIndex images = index_slice(matmul->k, 0, -2), pixel = index_slice(matmul->k, images.rank, matmul->k.rank);
    double threads = tn_estimate(graph, index_count(index_concat(index_slice(matmul->k, 0, -1), matmul->batch))) *
                     tn_estimate(graph, tn_extent(graph, matmul->n.at[0]));
    TnIndex down = split(graph, pixel.at[0], threads / MANY_ROWS), across = split(graph, pixel.at[1], MOST_TAPS);
    if (sym_is_constant(across.at[1]))
        return false;
    TnIndex part = tn_loops(graph, images.rank, index_extents(images).at);
    TnIndex at = index_append(index_append(part, index_number(down)), index_number(across));
    TnScalar sum =
        tn_bind_loops(TN_S_REDUCE, TN_DOT, without_constants(index_insert(across, 0, down.at[1])),
                      s_mul(tn_substitute(matmul->rhs, matmul->k, at), tn_substitute(matmul->lhs, matmul->k, at)));
    part = without_constants(index_append(part, down.at[0]));
    TnIndex results = index_concat(matmul->n, matmul->batch);
    TnConvolution *direct = TN_COPY_ARRAY(&graph->arena, TnConvolution, kernel->convolution, 1);
    direct->kind = TN_CONVOLUTION;
    direct->channels = sym_int(direct->groups, 1);
    TnPlanner inner = {planner->program, planner->steps, planner->ops, direct};
    TnArray parts = tn_plan_array(&inner, index_concat(part, results), sum->dtype, sum);
    TnIndex all = tn_loops(graph, part.rank, index_extents(part).at);
    TnRewriter rewriter = {0};
    tn_map_put(&rewriter.done, matmul->dot,
               s_reduce_over(TN_SUM, all, tn_load(parts, index_concat(all, results), tn_bool(graph, true))));
    *kernel = (TnKernel){
        TN_KERNEL_MAP, kernel->loops, .target = kernel->target, kernel->offset, tn_rewrite(&rewriter, kernel->value),
        kernel->when};
    tn_rewriter_free(&rewriter);
    tn_map_free(&inner.packings);
    return true;
}
