// Schedules a gemv, and emits it with ordinary arithmetic.
#include "codegen/cuda/gemv.h"

enum {
    MOST_ROWS = 4,
    MOST_SUMS = TN_WARP, // of a thread
    LEAST_DEPTH = 512,
    MANY_ROWS = 1024,
    PLAIN_VECTORS = 8, // up to which a matrix of floats is better read so than in tiles
    CACHE_LINE = 128,
    PREFETCHED_BYTES = 3 << 20, // of the matrix; more only delays the kernel before
    LARGEST_GROUP = 256,
    USUAL_STEPS = 4,        // with more, the last blocks leave memory idle
    BUSY_THREADS = 1 << 17, // whose loads cover the latency of memory
};

TnGemv tn_gpu_gemv(const TnMatmul *matmul) {
    TnGemmOperand lhs = {matmul->lhs, matmul->m}, rhs = {matmul->rhs, matmul->n};
    bool swaps = sym_range(tn_gpu_count(matmul->m)).high > sym_range(tn_gpu_count(matmul->n)).high;
    TnSym count = tn_gpu_count(swaps ? rhs.rows : lhs.rows);
    return (TnGemv){swaps ? rhs : lhs, swaps ? lhs : rhs, matmul->batch, matmul->k,
                    sym_is_constant(count) && count->value <= TN_MOST_VECTORS ? (int)count->value : 0};
}

void tn_gemv_chunk(const TnGemv *gemv, const TnGemmOperand *operand, TnSym row, TnSym chunk, int length,
                   TnScalar *elements) {
    TnScalar value = tn_substitute(operand->value, operand->rows, index_position(operand->rows, row));
    for (int i = 0; i < length; i++)
        elements[i] = tn_substitute(value, gemv->k, index_position(gemv->k, sym_add(sym_mul(chunk, length), i)));
}

// The elements of k that take a whole access of the matrix; 0 if there is no such number.
static int chunk_length(TnAssumptions *assumptions, const TnGemv *gemv) {
    TnGraph *graph = gemv->k.graph;
    TnSym depth = tn_gpu_count(gemv->k), row = tn_loop(graph, tn_gpu_count(gemv->matrix.rows));
    for (int length = 4; length <= TN_LONGEST_CHUNK && depth->value % length == 0; length *= 2) {
        TnScalar elements[TN_LONGEST_CHUNK];
        TnSym chunk = tn_loop(graph, sym_floordiv(depth, length));
        tn_gemv_chunk(gemv, &gemv->matrix, row, chunk, length, elements);
        if (tn_chunk_full_access(assumptions, tn_nodes(length, elements), chunk))
            return length;
    }
    return 0;
}

bool tn_gpu_is_quantised_gemv(const TnMatmul *matmul) {
    TnGemv gemv = tn_gpu_gemv(matmul);
    TnScalars nodes = tn_nodes(1, &gemv.matrix.value);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD && tn_dtype_bytes((*node)->array->dtype) == 1)
            return gemv.count > 0;
    return false;
}

// Asks the cache for the start of a row. That needs no earlier kernel to have finished, so memory is kept busy between
// two products.
static void prefetch_row(TnGpu *gpu, const TnGemv *gemv, LLVMValueRef own_row) {
    TnEmitter *emitter = &gpu->emitter;
    TnGraph *graph = emitter->graph;
    int length = gpu->schedule->tile.k;
    TnSym rows = tn_gpu_count(gemv->matrix.rows), chunks = sym_floordiv(tn_gpu_count(gemv->k), length);
    TnSym row = tn_loop(graph, rows), chunk = tn_loop(graph, chunks);
    TnScalar elements[TN_LONGEST_CHUNK];
    tn_gemv_chunk(gemv, &gemv->matrix, row, chunk, length, elements);
    TnScalar load = tn_chunk_full_access(&gpu->assumptions, tn_nodes(length, elements), chunk);
    TnSym slope = load && !load->operands[1]->count ? tn_slope(load->operands[1], chunk) : NULL;
    int64_t bytes = (int64_t)(PREFETCHED_BYTES / tn_estimate(graph, sym_mul(tn_gpu_count(gemv->batch), rows)));
    bytes = bytes < chunks->value * TN_ACCESS_BYTES ? bytes / CACHE_LINE * CACHE_LINE : chunks->value * TN_ACCESS_BYTES;
    if (!bytes || !slope || !sym_is(slope, TN_ACCESS_BYTES / tn_dtype_bytes(load->array->dtype)))
        return;
    const TnScopeFrame *outer = emitter->scope;
    tn_begin_if(emitter, ir_both(emitter, ir_lt(emitter, gpu->group.member, tn_i64(emitter, gpu->schedule->tile.n)),
                                 ir_lt(emitter, own_row, tn_emit_size(emitter, rows))));
    tn_bind_scalar(emitter, row, own_row);
    tn_bind_scalar(emitter, chunk, tn_i64(emitter, 0));
    LLVMValueRef arguments[] = {tn_gpu_access(gpu, load->array, load->operands[1]).address,
                                ir_word(gpu, tn_i64(emitter, bytes))};
    tn_ptx(gpu, "cp.async.bulk.prefetch.L2.global [$0], $1;", "l,r", NULL, 2, arguments);
    tn_end_to(emitter, outer);
}

TnSym tn_gemv_begin(TnGpu *gpu, const TnGemv *gemv, LLVMValueRef *first_row) {
    TnEmitter *emitter = &gpu->emitter;
    int height = gpu->schedule->tile.n;
    TnSym group = tn_loop(emitter->graph, sym_ceildiv(tn_gpu_count(gemv->matrix.rows), height));
    gpu->waits_by_itself = true;
    TnSym blocks = tn_gpu_begin_groups(gpu, index_append(gemv->batch, group), gpu->schedule->group_threads, false);
    *first_row = tn_emit_size(emitter, sym_mul(group, height));
    if (tn_gpu_launch(gpu)->waits)
        prefetch_row(gpu, gemv, ir_add(emitter, *first_row, gpu->group.member));
    tn_gpu_wait_for_earlier(gpu);
    return blocks;
}

void tn_gemv_write(TnGpu *gpu, const TnGemv *gemv, LLVMValueRef row, LLVMValueRef vector, LLVMValueRef sum) {
    LLVMValueRef is_live = tn_gpu_bind_clamped(gpu, gemv->matrix.rows, row, 1, gpu->schedule->tile.n);
    tn_gpu_bind(gpu, gemv->vectors.rows, vector, 1);
    tn_provide(&gpu->emitter, gpu->kernel->matmul.dot, sum);
    tn_gpu_write(gpu, tn_gpu_value(gpu), is_live);
    tn_gpu_flush(gpu);
}

// The variables of a thread's place, and what it reads there.
typedef struct Step {
    TnSym row, chunk; // the first of its rows
    int height, length;
    TnScalar matrix[MOST_ROWS * TN_LONGEST_CHUNK], vectors[TN_MOST_VECTORS * TN_LONGEST_CHUNK];
} Step;

// Takes out of a row's chunk a scale that all its codes have, with the rounding of their products. NULL if none.
static TnScalar take_scale(TnScalar *elements, int length) {
    TnScalar scale = NULL, codes[TN_LONGEST_CHUNK];
    for (int i = 0; i < length; i++) {
        TnScalar product = elements[i]->op == TN_S_NARROW ? elements[i]->operands[0] : elements[i];
        if (product->op != TN_S_MUL)
            return NULL;
        bool is_second = tn_chunk_code(product->operands[1]).load;
        codes[i] = product->operands[is_second];
        if (!tn_chunk_code(codes[i]).load || (scale && scale != product->operands[!is_second]))
            return NULL;
        scale = product->operands[!is_second];
    }
    for (int i = 0; i < length; i++)
        elements[i] = codes[i];
    return scale;
}

static void add_chunks(TnGpu *gpu, Step *step, int count, const LLVMValueRef *sums) {
    TnEmitter *emitter = &gpu->emitter;
    int64_t length = step->length;
    TnScalar scales[MOST_ROWS];
    for (int row = 0; row < step->height; row++)
        scales[row] = take_scale(step->matrix + row * length, step->length);
    TnChunkReader reader = {gpu, step->chunk, .streams = true};
    tn_chunk_load(&reader, step->height * step->length, step->matrix);
    reader.streams = false;
    for (int row = 0; row < step->height; row++)
        if (scales[row])
            tn_emit(emitter, scales[row]);
    for (int vector = 0; vector < count; vector++) {
        tn_chunk_load(&reader, step->length, step->vectors + vector * length);
        for (int row = 0; row < step->height; row++) {
            LLVMValueRef local = sums[vector * step->height + row], before = ir_get(emitter, local);
            LLVMValueRef sum = scales[row] ? ir_real(emitter, before, 0) : before;
            for (int i = 0; i < length; i++)
                sum = ir_fma(emitter, tn_chunk_element(&reader, step->vectors[vector * length + i]),
                             tn_chunk_element(&reader, step->matrix[row * length + i]), sum);
            ir_set(emitter, local, scales[row] ? ir_fma(emitter, sum, tn_emit(emitter, scales[row]), before) : sum);
        }
    }
    tn_chunk_reader_free(&reader);
}

// Each shuffle serves two sums, of which a thread keeps one. In the end, each sum has neighbouring lanes.
static LLVMValueRef sum_across_warp(TnGpu *gpu, int count, LLVMValueRef *sums) {
    TnEmitter *emitter = &gpu->emitter;
    for (int distance = TN_WARP / 2; distance > 0; distance /= 2) {
        LLVMValueRef is_upper = ir_ne(emitter, ir_with(gpu, LLVMAnd, gpu->thread, distance), tn_i64(emitter, 0));
        int other = count / 2;
        count -= other;
        for (int i = 0; i < count; i++) {
            LLVMValueRef given = ir_select(emitter, is_upper, sums[i], sums[i + other]);
            sums[i] = ir_add(emitter, ir_select(emitter, is_upper, sums[i + other], sums[i]),
                             tn_gpu_shuffle(gpu, "bfly", given, distance, TN_WARP));
        }
    }
    return sums[0];
}

// One thread of the group for each result adds up the warps' sums, and runs the epilogue.
static void write_sums(TnGpu *gpu, const TnGemv *gemv, const Step *step, LLVMValueRef first_row,
                       const LLVMValueRef *locals) {
    TnEmitter *emitter = &gpu->emitter;
    int count = gemv->count * step->height, padded = tn_gpu_power_of_two(count, 1, MOST_SUMS);
    LLVMValueRef sums[MOST_SUMS], member = gpu->group.member, memory = tn_gpu_shared(gpu, gpu->threads * 4);
    for (int i = 0; i < MOST_SUMS; i++)
        sums[i] = i < count ? ir_get(emitter, locals[i]) : LLVMConstNull(emitter->f32);
    tn_gpu_put(gpu, memory, gpu->thread, sum_across_warp(gpu, padded, sums));
    tn_gpu_barrier(gpu);
    tn_begin_if(emitter, ir_lt(emitter, member, tn_i64(emitter, count)));
    LLVMValueRef first = ir_scaled(gpu, member, TN_WARP / padded, ir_sub(emitter, gpu->thread, member));
    LLVMValueRef total = tn_gpu_get(gpu, memory, first, emitter->f32);
    for (int i = TN_WARP; i < gpu->group.size; i += TN_WARP)
        total = ir_add(emitter, total, tn_gpu_get(gpu, memory, ir_plus(gpu, first, i), emitter->f32));
    tn_gemv_write(gpu, gemv, ir_add(emitter, first_row, ir_modulo(gpu, member, step->height)),
                  ir_over(gpu, member, step->height), total);
}

static void emit_gemv(TnGpu *gpu) {
    TnEmitter *emitter = &gpu->emitter;
    TnGraph *graph = emitter->graph;
    const TnSchedule *schedule = gpu->schedule;
    TnGemv gemv = tn_gpu_gemv(&gpu->kernel->matmul);
    Step step = {.height = schedule->tile.n, .length = schedule->tile.k};
    step.row = tn_loop(graph, sym_sub(tn_gpu_count(gemv.matrix.rows), step.height - 1));
    step.chunk = tn_loop(graph, sym_floordiv(tn_gpu_count(gemv.k), step.length));
    for (int64_t i = 0; i < step.height; i++)
        tn_gemv_chunk(&gemv, &gemv.matrix, sym_add(step.row, i), step.chunk, step.length,
                      step.matrix + i * step.length);
    for (int64_t i = 0; i < gemv.count; i++)
        tn_gemv_chunk(&gemv, &gemv.vectors, sym_int(step.row, i), step.chunk, step.length,
                      step.vectors + i * step.length);
    LLVMValueRef first_row = NULL;
    TnSym blocks = tn_gemv_begin(gpu, &gemv, &first_row);
    tn_bind_scalar(emitter, step.row, first_row);
    LLVMValueRef sums[MOST_SUMS];
    for (int i = 0; i < gemv.count * step.height; i++)
        sums[i] = ir_variable(emitter, LLVMConstNull(emitter->f32));
    const TnScopeFrame *outer = emitter->scope;
    LLVMValueRef end = tn_emit_size(emitter, tn_extent(graph, step.chunk));
    tn_bind_scalar(emitter, step.chunk,
                   tn_begin_loop(emitter, gpu->group.member, end, tn_i64(emitter, gpu->group.size)));
    tn_gpu_keep_rolled(gpu);
    add_chunks(gpu, &step, gemv.count, sums);
    tn_end_to(emitter, outer);
    write_sums(gpu, &gemv, &step, first_row, sums);
    tn_gpu_end(gpu, blocks);
}

bool tn_gpu_schedule_gemv(TnGpuScheduler *scheduler, TnSchedule *schedule) {
    static const TnGpuAlgorithm algorithm = {{"gemv"}, emit_gemv};
    const TnMatmul *matmul = &scheduler->kernel->matmul;
    TnGemv gemv = tn_gpu_gemv(matmul);
    TnSym depth = tn_gpu_count(gemv.k), rows = tn_gpu_count(gemv.matrix.rows);
    bool is_quantised = tn_gpu_is_quantised_gemv(matmul), is_thin = tn_gpu_is_reduction(matmul);
    if (!gemv.count || (gemv.count > PLAIN_VECTORS && !is_quantised) || matmul->dot->dtype != TN_DTYPE_F32 ||
        scheduler->kernel->convolution || !sym_is_constant(depth) || depth->value < LEAST_DEPTH ||
        !sym_is_constant(rows) || rows->value <= TN_MOST_VECTORS)
        return false;
    // With few rows, a reduction or a split sum has more threads at work.
    if (!is_quantised && (gemv.count == 1 || !is_thin) &&
        tn_estimate(gemv.k.graph, sym_mul(tn_gpu_count(gemv.batch), rows)) < MANY_ROWS)
        return false;
    int length = chunk_length(&scheduler->assumptions, &gemv), height = MOST_ROWS;
    if (!length)
        return false;
    *schedule = (TnSchedule){&algorithm.base, index_concat(index_concat(matmul->batch, matmul->m), matmul->n),
                             .tile = {gemv.count, .k = length}};
    // With little arithmetic for each byte, the threads' own is enough, and their accesses are longer.
    if ((is_quantised || !is_thin) && tn_gemv_schedule_on_tensor_cores(scheduler, &gemv, schedule))
        return true;
    if (!is_quantised && !is_thin)
        return false;
    while (rows->value % height || height * gemv.count > MOST_SUMS)
        height /= 2;
    int64_t chunks = depth->value / length;
    double groups = tn_estimate(gemv.k.graph, sym_mul(tn_gpu_count(gemv.batch), rows)) / height;
    int size = tn_gpu_power_of_two(chunks / USUAL_STEPS, TN_WARP, LARGEST_GROUP);
    while (size < LARGEST_GROUP && size < chunks && groups * size < BUSY_THREADS)
        size *= 2;
    schedule->tile.n = height;
    schedule->group_threads = size;
    return true;
}
