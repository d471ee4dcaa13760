// Assigns the tiles of a matmul to blocks, reads their operands, and emits their epilogue.
#include "codegen/cuda/tile.h"

#include <math.h>

enum {
    WRITTEN_TOGETHER = 4, // copies of the epilogue, which cover the latency of its loads
    COSTLY = 16,          // instructions: an epilogue with a maths function
    MATRIX_COST = 6,      // instructions: what waiting for an element of a residual is worth
    WARP_ROWS = 16,
    CACHE_LINE = 128, // bytes
};

static TnGemmOperand operand_of(TnScalar value, TnIndex rows, TnIndex k) {
    TnScalars nodes = tn_nodes(1, &value);
    return (TnGemmOperand){value, rows, k,
                           rows.rank == 0 || tn_gpu_unit_loads(nodes, index_at(k, -1)) > 0 ||
                               tn_gpu_unit_loads(nodes, index_at(rows, -1)) == 0};
}

TnGpuGemm tn_gpu_gemm(const TnMatmul *matmul, bool swaps) {
    TnIndex k = tn_gpu_fastest_last(matmul->k, tn_nodes(1, &matmul->rhs));
    k = tn_gpu_fastest_last(k, tn_nodes(1, &matmul->lhs));
    TnGemmOperand lhs = operand_of(matmul->lhs, matmul->m, k), rhs = operand_of(matmul->rhs, matmul->n, k);
    return (TnGpuGemm){swaps ? rhs : lhs, swaps ? lhs : rhs, matmul->batch};
}

TnSym tn_gpu_begin_tiles(TnGpu *gpu, const TnGpuGemm *gemm, int threads, TnBlockTile *block_tile) {
    TnEmitter *emitter = &gpu->emitter;
    TnSym row = tn_loop(emitter->graph, sym_ceildiv(tn_gpu_count(gemm->left.rows), block_tile->rows));
    TnSym column = tn_loop(emitter->graph, sym_ceildiv(tn_gpu_count(gemm->right.rows), block_tile->columns));
    // Blocks that run together share the larger operand's tiles, and sweep over the smaller, which stays in the cache.
    bool is_tall = tn_estimate(emitter->graph, tn_gpu_count(gemm->left.rows)) >=
                   tn_estimate(emitter->graph, tn_gpu_count(gemm->right.rows));
    TnSym part = tn_loop(emitter->graph, sym_max(sym_int(row, gpu->schedule->parts), 1));
    TnSym order[] = {part, is_tall ? row : column, is_tall ? column : row};
    TnIndex loops = gemm->batch;
    for (int i = 0; i < 3; i++)
        loops = sym_is_constant(order[i]) ? loops : index_append(loops, order[i]);
    tn_gpu_begin(gpu, threads);
    tn_gpu_bind(gpu, loops, gpu->block, 1);
    block_tile->row = tn_emit_size(emitter, sym_mul(row, block_tile->rows));
    block_tile->column = tn_emit_size(emitter, sym_mul(column, block_tile->columns));
    block_tile->part = tn_emit_size(emitter, part);
    return tn_gpu_count(loops);
}

static int lanes_along(TnGpu *gpu, TnIndex loops, int most) {
    return loops.rank ? tn_gpu_divisor(&gpu->assumptions, tn_extent(loops.graph, index_at(loops, -1)), most) : 1;
}

LLVMValueRef tn_gpu_fetch(TnGpu *gpu, const TnGemmOperand *operand, LLVMValueRef row, LLVMValueRef k, int count,
                          int rows, int depth) {
    TnEmitter *emitter = &gpu->emitter;
    const TnScopeFrame *outer = emitter->scope;
    bool is_along_k = operand->is_along_k;
    int lanes = lanes_along(gpu, is_along_k ? operand->k : operand->rows, count);
    LLVMValueRef parts[count];
    for (int i = 0; i < count; i += lanes) {
        tn_gpu_bind_clamped(gpu, operand->rows, ir_plus(gpu, row, is_along_k ? 0 : i), is_along_k ? 1 : lanes, rows);
        LLVMValueRef is_live =
            tn_gpu_bind_clamped(gpu, operand->k, ir_plus(gpu, k, is_along_k ? i : 0), is_along_k ? lanes : 1, depth);
        LLVMValueRef part = tn_splat(emitter, tn_emit(emitter, operand->value), lanes);
        parts[i / lanes] = is_live ? ir_select(emitter, is_live, part, LLVMConstNull(LLVMTypeOf(part))) : part;
        tn_end_to(emitter, outer);
    }
    return tn_gpu_join_lanes(gpu, count / lanes, parts);
}

// The nodes of the kernel's value, other than those that only its sum needs.
static void add_epilogue_nodes(const TnKernel *kernel, TnScalar node, TnScalars *nodes) {
    TN_EACH (known, *nodes)
        if (*known == node)
            return;
    TN_PUSH(&node->graph->arena, *nodes, node);
    for (int i = 0; node != kernel->matmul.dot && i < node->count; i++)
        add_epilogue_nodes(kernel, node->operands[i], nodes);
}

static int count_instructions(const TnKernel *kernel, int matrix_cost) {
    TnScalars nodes = {0};
    add_epilogue_nodes(kernel, kernel->value, &nodes);
    int cost = 0;
    TN_EACH (node, nodes)
        cost += (*node)->op == TN_S_LOAD ? ((*node)->free_count > 1 ? matrix_cost : 1) : tn_scalar_op_cost((*node)->op);
    return cost;
}

int tn_gpu_epilogue_cost(const TnKernel *kernel) { return count_instructions(kernel, MATRIX_COST); }

// A little of the shorter time counts too, since neither hides the other wholly. A convolution reads pixels again.
double tn_gpu_bound_by_memory(const TnKernel *kernel, TnGemmSizes sizes, double blocks, double busy) {
    const double of_card = 1750, of_processor = 16, exposed = 0.05; // the first two in bytes a cycle
    double bytes_per_cycle = fmin(of_card, blocks * of_processor);
    double memory =
        kernel->convolution ? 0 : 2 * sizes.batch * (sizes.rows + sizes.columns) * sizes.depth / bytes_per_cycle;
    return fmax(busy, memory) + exposed * fmin(busy, memory);
}

// Some threads, and a tile of sums in shared memory that they write.
typedef struct Writers {
    int count;
    LLVMValueRef member, results;
    int copies; // of the epilogue
    LLVMValueRef (*read)(TnGpu *gpu, const struct Writers *writers, LLVMValueRef row, LLVMValueRef column, int lanes);
    TnBlockTile tile;
} Writers;

static void write_results(TnGpu *gpu, const TnGpuGemm *gemm, const Writers *writers) {
    TnEmitter *emitter = &gpu->emitter;
    const TnSchedule *schedule = gpu->schedule;
    TnBlockTile tile = writers->tile;
    int lanes = lanes_along(gpu, gemm->right.rows, TN_ACCESS_BYTES / tn_dtype_bytes(gpu->kernel->target->dtype));
    lanes = lanes < gpu->lanes ? lanes : gpu->lanes;
    while (lanes > 1 && tile.rows * tile.columns / lanes < writers->count)
        lanes /= 2;
    int in_row = tile.columns / lanes, steps = tile.rows * in_row / writers->count, copies = writers->copies;
    while (steps % copies)
        copies--;
    LLVMValueRef step = tn_gpu_begin_rolled(gpu, tn_i64(emitter, steps), copies);
    const TnScopeFrame *loop = emitter->scope;
    for (int i = 0; i < copies; i++) {
        LLVMValueRef piece = ir_scaled(gpu, ir_plus(gpu, step, i), writers->count, writers->member);
        LLVMValueRef row = ir_over(gpu, piece, in_row), column = ir_times(gpu, ir_modulo(gpu, piece, in_row), lanes);
        LLVMValueRef sums = writers->read(gpu, writers, row, column, lanes);
        LLVMValueRef has_row = tn_gpu_bind_clamped(gpu, gemm->left.rows, ir_add(emitter, tile.row, row), 1,
                                                   (int64_t)schedule->tile.m *
                                                       (schedule->cluster_blocks > 1 ? schedule->cluster_blocks : 1));
        LLVMValueRef has_column =
            tn_gpu_bind_clamped(gpu, gemm->right.rows, ir_add(emitter, tile.column, column), lanes, schedule->tile.n);
        tn_provide(emitter, gpu->kernel->matmul.dot, sums);
        tn_gpu_write(gpu, tn_gpu_value(gpu), ir_both(emitter, has_row, has_column));
        tn_end_to(emitter, loop);
    }
    tn_gpu_flush(gpu);
    tn_end(emitter);
}

// Copies of the epilogue hide the latency of its loads. A costly one does that by itself, and is slow to compile.
static int count_copies(const TnKernel *kernel) {
    return count_instructions(kernel, 1) > COSTLY ? WRITTEN_TOGETHER / 2 : WRITTEN_TOGETHER;
}

static LLVMValueRef read_padded(TnGpu *gpu, const Writers *writers, LLVMValueRef row, LLVMValueRef column, int lanes) {
    return tn_gpu_get(gpu, writers->results, ir_scaled(gpu, row, writers->tile.columns + TN_RESULT_PADDING, column),
                      tn_value_type(&gpu->emitter, gpu->kernel->matmul.dot->dtype, lanes));
}

void tn_gpu_write_tile(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile block_tile, LLVMValueRef results) {
    write_results(gpu, gemm,
                  &(Writers){gpu->threads, gpu->thread, results, count_copies(gpu->kernel), read_padded, block_tile});
}

// A warp's panel has no room for padding. Its 16-byte pieces are permuted, so that both the pairs that are written and
// the runs that are read cover all banks.
static LLVMValueRef permuted(TnGpu *gpu, LLVMValueRef row, LLVMValueRef column) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef flips = ir_scaled(gpu, ir_modulo(gpu, row, 4), 8, ir_times(gpu, ir_over(gpu, column, 32), 4));
    return ir_scaled(gpu, row, TN_PANEL, ir_binary(emitter, LLVMXor, column, flips));
}

static LLVMValueRef read_permuted(TnGpu *gpu, const Writers *writers, LLVMValueRef row, LLVMValueRef column,
                                  int lanes) {
    int each = lanes < 4 ? lanes : 4;
    LLVMValueRef pieces[lanes / each];
    for (int i = 0; i < lanes; i += each)
        pieces[i / each] = tn_gpu_get(gpu, writers->results, permuted(gpu, row, ir_plus(gpu, column, i)),
                                      tn_value_type(&gpu->emitter, TN_DTYPE_F32, each));
    return tn_gpu_join_lanes(gpu, lanes / each, pieces);
}

// The epilogue is emitted once, in a loop. Only its registers differ from one panel to the next, and a branch picks
// those.
void tn_gpu_write_by_warps(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile tile, const TnAccumulators *sums,
                           LLVMValueRef staging) {
    TnEmitter *emitter = &gpu->emitter;
    int across = tile.columns / TN_PANEL, panels = tile.rows / TN_WARPGROUP_ROWS * across, each = TN_PANEL / 2;
    LLVMValueRef warp = ir_over(gpu, gpu->thread, TN_WARP), lane = ir_modulo(gpu, gpu->thread, TN_WARP);
    Writers writers = {TN_WARP, lane,
                       tn_address(emitter, staging, TN_DTYPE_F32, ir_times(gpu, warp, (int64_t)WARP_ROWS * TN_PANEL)),
                       count_copies(gpu->kernel), read_permuted};
    LLVMValueRef panel = tn_gpu_begin_rolled(gpu, tn_i64(emitter, panels), 1);
    tn_ptx_fence(gpu, "bar.warp.sync -1;");
    for (int number = 0; number < panels; number++) {
        tn_begin_if(emitter, ir_eq(emitter, panel, tn_i64(emitter, number)));
        for (int i = 0; i < each; i += 2)
            tn_gpu_put(gpu, writers.results,
                       ir_plus(gpu,
                               permuted(gpu, ir_over(gpu, lane, 4), ir_plus(gpu, tn_gpu_own_column(gpu), i / 4 * 8L)),
                               i % 4 * 4L * TN_PANEL),
                       tn_gpu_pair(gpu, &sums[number / across], number % across * each + i));
        tn_ptx_fence(gpu, ""); // or LLVM would merge the branches, and copy every sum
        tn_end(emitter);
    }
    tn_ptx_fence(gpu, "bar.warp.sync -1;");
    LLVMValueRef row = ir_scaled(gpu, ir_modulo(gpu, warp, TN_WARPGROUP / TN_WARP), WARP_ROWS, tile.row);
    writers.tile =
        (TnBlockTile){ir_scaled(gpu, ir_over(gpu, panel, across), TN_WARPGROUP_ROWS, row),
                      ir_scaled(gpu, ir_modulo(gpu, panel, across), TN_PANEL, tile.column), WARP_ROWS, TN_PANEL};
    write_results(gpu, gemm, &writers);
    tn_end(emitter);
}

void tn_gpu_write_from_registers(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile tile, const TnAccumulators *sums) {
    TnEmitter *emitter = &gpu->emitter;
    const TnScopeFrame *outer = emitter->scope;
    int lanes = lanes_along(gpu, gemm->right.rows, 2);
    LLVMValueRef row = ir_add(emitter, tile.row, tn_gpu_row_in_warpgroup(gpu));
    LLVMValueRef column = ir_add(emitter, tile.column, tn_gpu_own_column(gpu));
    for (int half = 0; half < 2; half++) {
        LLVMValueRef has_row =
            tn_gpu_bind_clamped(gpu, gemm->left.rows, ir_plus(gpu, row, 8L * half), 1, gpu->schedule->tile.m);
        const TnScopeFrame *in_row = emitter->scope;
        for (int i = 0; i < sums->count / 2; i += lanes) {
            LLVMValueRef has_column = tn_gpu_bind_clamped(
                gpu, gemm->right.rows, ir_plus(gpu, column, i / 2 * 8 + i % 2), lanes, gpu->schedule->tile.n);
            tn_provide(emitter, gpu->kernel->matmul.dot,
                       ir_lanes(emitter, tn_gpu_pair(gpu, sums, i / 2 * 4 + 2 * half), i % 2, lanes));
            tn_gpu_write(gpu, tn_gpu_value(gpu), ir_both(emitter, has_row, has_column));
            tn_end_to(emitter, in_row);
        }
        tn_gpu_flush(gpu);
        tn_end_to(emitter, outer);
    }
}

void tn_gpu_prefetch_epilogue(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile tile) {
    TnEmitter *emitter = &gpu->emitter;
    const TnScopeFrame *outer = emitter->scope;
    TnScalars nodes = {0};
    add_epilogue_nodes(gpu->kernel, gpu->kernel->value, &nodes);
    TN_EACH (item, nodes) {
        TnScalar load = *item;
        if (load->op != TN_S_LOAD || load->operands[1]->count || !tn_is_true(load->operands[0]) ||
            !tn_depends_on(load, index_at(gemm->left.rows, -1)) ||
            !tn_gpu_unit_loads((TnScalars){item, 1}, index_at(gemm->right.rows, -1)))
            continue;
        int line = CACHE_LINE / tn_dtype_bytes(load->array->dtype), across = (tile.columns + line - 1) / line;
        LLVMValueRef piece = tn_begin_loop(emitter, ir_modulo(gpu, gpu->thread, TN_WARPGROUP),
                                           tn_i64(emitter, (int64_t)tile.rows * across), tn_i64(emitter, TN_WARPGROUP));
        tn_gpu_bind_clamped(gpu, gemm->left.rows, ir_add(emitter, tile.row, ir_over(gpu, piece, across)), 1, 0);
        tn_gpu_bind_clamped(gpu, gemm->right.rows, ir_scaled(gpu, ir_modulo(gpu, piece, across), line, tile.column), 1,
                            0);
        LLVMValueRef address = tn_gpu_access(gpu, load->array, load->operands[1]).address;
        tn_ptx(gpu, "prefetch.global.L2 [$0];", "l", NULL, 1, &address);
        tn_end_to(emitter, outer);
    }
}
