// Emits a gemv of 16-bit floats on tensor cores, which leaves the threads only the decoding. A block takes 16 rows of
// the matrix, and its warps share the sum.
//
// The order of a sum is free. So a thread gives an instruction any four elements of its own chunk of two rows, with the
// same four of a vector, and nothing passes through shared memory.
//
// An instruction has 8 columns, each held by a quad of threads. Where the vectors are fewer, each has several columns:
// a quad then loads only its own share of the chunks, and has zeros for the others.
#include "codegen/cuda/gemv.h"

#include <math.h>

enum {
    HEIGHT = 16, // rows of an instruction
    WIDTH = 8,   // its columns
    QUAD = 4,
    MOST_CHUNKS = 4,      // of each row, in a thread's step
    SPARE_REGISTERS = 24, // beside those for a step's loads
    LEAST_REGISTERS = 72,
    MOST_REGISTERS = 88,
    LEAST_WARPS = 4,
    MOST_WARPS = 16,
};

// Some chunks of a row or a vector. They are QUAD apart, so that a quad's accesses are consecutive.
typedef struct Line {
    TnSym number;
    TnScalar elements[MOST_CHUNKS * TN_LONGEST_CHUNK];
} Line;

// What a thread reads: two rows, and a vector for each instruction that those take part in.
typedef struct Step {
    int length, shares, width;
    TnSym member, run, own_run; // its place in its quad, and its chunks of the rows and of the vectors
    Line rows[2], vectors[TN_MOST_VECTORS / WIDTH];
} Step;

// The columns that each vector has.
static int count_shares(int vectors, int chunks) {
    int shares = WIDTH / tn_gpu_power_of_two(vectors, 1, WIDTH);
    return shares < chunks ? shares : chunks;
}

// Gives the variable that counts a quad's runs of that many chunks. It has one even if there is a single run.
static TnSym find_lines(const TnGemv *gemv, const TnGemmOperand *operand, const Step *step, int chunks, int count,
                        Line *lines) {
    TnGraph *graph = gemv->k.graph;
    TnSym run = tn_loop(graph, sym_max(sym_floordiv(tn_gpu_count(gemv->k), QUAD * chunks * step->length), 2));
    TnSym first = sym_add(sym_mul(run, QUAD * chunks), step->member);
    for (Line *line = lines; line < lines + count; line++) {
        TnSym all = tn_gpu_count(operand->rows);
        bool is_even = count == 2 && all->value % HEIGHT == 0;
        line->number =
            is_even && line > lines ? sym_add(lines->number, 8) : tn_loop(graph, sym_sub(all, is_even ? 8 : 0));
        for (int64_t i = 0; i < chunks; i++)
            tn_gemv_chunk(gemv, operand, line->number, sym_add(first, QUAD * i), step->length,
                          line->elements + i * step->length);
    }
    return run;
}

static LLVMValueRef own_quad(TnGpu *gpu) { return ir_over(gpu, ir_modulo(gpu, gpu->thread, TN_WARP), QUAD); }

// They are 8 apart. Unless the second follows from the first, one that does not exist repeats the last.
static void bind_lines(TnGpu *gpu, int count, const Line *lines, LLVMValueRef first) {
    TnEmitter *emitter = &gpu->emitter;
    if (count == 2 && lines[1].number == sym_add(lines->number, 8)) {
        tn_bind_scalar(emitter, lines->number, first);
        return;
    }
    for (int i = 0; i < count && !sym_is_constant(lines[i].number); i++) {
        LLVMValueRef last = tn_emit_size(emitter, sym_sub(tn_extent(emitter->graph, lines[i].number), 1));
        tn_bind_scalar(emitter, lines[i].number, ir_min(emitter, ir_plus(gpu, first, 8L * i), last));
    }
}

// Two words, with the four elements that the order starts with.
static void make_pairs(TnChunkReader *reader, const TnScalar *chunk, const int *order, LLVMValueRef *words) {
    TnDtype dtype = tn_half_dtype(reader->gpu->kernel->matmul.lhs);
    for (int i = 0; i < 4; i += 2)
        words[i / 2] = tn_chunk_pair(reader, dtype, chunk[order[i]], chunk[order[i + 1]]);
}

static void add_step(TnGpu *gpu, const Step *step, const TnAccumulators *sums) {
    TnEmitter *emitter = &gpu->emitter;
    int count = step->length * gpu->schedule->unroll, each = count / step->shares, order[TN_LONGEST_CHUNK];
    TnChunkReader matrix = {gpu, step->run, .streams = true}, vectors = {gpu, step->own_run};
    for (int i = 0; i < 2; i++)
        tn_chunk_load(&matrix, count, step->rows[i].elements);
    for (int i = 0; i < step->width; i++)
        tn_chunk_load(&vectors, each, step->vectors[i].elements);
    tn_ptx_fence(gpu, "bar.warp.sync -1;"); // or the assembler would save registers, and wait for each load in turn
    tn_chunk_find_pairs(step->length, step->rows->elements, order);
    LLVMValueRef own_share = ir_modulo(gpu, own_quad(gpu), step->shares), zero = LLVMConstNull(emitter->i32);
    LLVMValueRef left[2][2], right[TN_COUNT_OF(step->vectors)][MOST_CHUNKS * TN_LONGEST_CHUNK / 2];
    for (int position = 0; position < count; position += 4) {
        int within = position % step->length, first = position - within;
        LLVMValueRef is_own = ir_eq(emitter, own_share, tn_i64(emitter, position / each));
        for (int i = 0; i < 2; i++)
            make_pairs(&matrix, step->rows[i].elements + first, order + within, left[i]);
        for (int64_t i = 0; i < step->width; i++) {
            LLVMValueRef *own = right[i] + position % each / 2;
            if (position < each)
                make_pairs(&vectors, step->vectors[i].elements + first, order + within, own);
            tn_gpu_mma_in_warp(gpu, tn_half_dtype(gpu->kernel->matmul.lhs), sums->locals + 4 * i,
                               (LLVMValueRef[]){left[0][0], left[1][0], left[0][1], left[1][1],
                                                ir_select(emitter, is_own, own[0], zero),
                                                ir_select(emitter, is_own, own[1], zero)});
        }
    }
    tn_chunk_reader_free(&matrix);
    tn_chunk_reader_free(&vectors);
}

// A thread for each result adds up its columns of all the warps.
static void write_sums(TnGpu *gpu, const TnGemv *gemv, int shares, LLVMValueRef first_row, const TnAccumulators *sums) {
    TnEmitter *emitter = &gpu->emitter;
    int64_t warps = gpu->threads / TN_WARP, columns = 2L * sums->count;
    LLVMValueRef memory = tn_gpu_shared(gpu, (int)(warps * HEIGHT * columns * sizeof(float)));
    LLVMValueRef first = ir_scaled(gpu, tn_gpu_own_row(gpu), columns, tn_gpu_own_column(gpu));
    for (int i = 0; i < sums->count; i += 2)
        tn_gpu_put(gpu, memory, ir_plus(gpu, first, i % 4 * 4L * columns + i / 4 * (int64_t)WIDTH),
                   tn_gpu_pair(gpu, sums, i));
    tn_gpu_barrier(gpu);
    LLVMValueRef result = tn_begin_loop(emitter, gpu->thread, tn_i64(emitter, (int64_t)HEIGHT * gemv->count),
                                        tn_i64(emitter, gpu->threads));
    tn_gpu_keep_rolled(gpu);
    LLVMValueRef row = ir_over(gpu, result, gemv->count), vector = ir_modulo(gpu, result, gemv->count), total = NULL;
    first = ir_scaled(gpu, row, columns, ir_times(gpu, vector, shares));
    for (int64_t warp = 0; warp < warps; warp++) {
        LLVMValueRef part =
            tn_gpu_get(gpu, memory, ir_plus(gpu, first, warp * HEIGHT * columns), ir_vector_type(emitter->f32, shares));
        total = total ? ir_add(emitter, total, part) : part;
    }
    tn_gemv_write(gpu, gemv, ir_add(emitter, first_row, row), vector,
                  tn_emit_horizontal(emitter, TN_SUM, TN_DTYPE_F32, total));
}

// What a thread may have. With fewer, more blocks are at work at once.
static int allot_registers(const TnGemv *gemv, int length, int chunks) {
    int width = (gemv->count + WIDTH - 1) / WIDTH;
    int loaded = 2 * chunks * TN_ACCESS_BYTES / 4 + width * chunks / count_shares(gemv->count, chunks) * length / 2;
    return loaded + SPARE_REGISTERS > LEAST_REGISTERS ? loaded + SPARE_REGISTERS : LEAST_REGISTERS;
}

static void emit_gemv(TnGpu *gpu) {
    TnEmitter *emitter = &gpu->emitter;
    TnGemv gemv = tn_gpu_gemv(&gpu->kernel->matmul);
    int chunks = gpu->schedule->unroll;
    Step step = {gpu->schedule->tile.k, count_shares(gemv.count, chunks), (gemv.count + WIDTH - 1) / WIDTH};
    step.member = tn_loop(emitter->graph, tn_sym_int(emitter->graph->pool, QUAD));
    step.run = find_lines(&gemv, &gemv.matrix, &step, chunks, 2, step.rows);
    step.own_run = find_lines(&gemv, &gemv.vectors, &step, chunks / step.shares, step.width, step.vectors);
    LLVMValueRef first_row = NULL;
    gpu->most_registers = allot_registers(&gemv, step.length, chunks);
    TnSym blocks = tn_gemv_begin(gpu, &gemv, &first_row);
    TnAccumulators sums = tn_gpu_zero_accumulators(gpu, WIDTH * step.width);
    const TnScopeFrame *outer = emitter->scope;
    bind_lines(gpu, 2, step.rows, ir_add(emitter, first_row, own_quad(gpu)));
    bind_lines(gpu, step.width, step.vectors, ir_over(gpu, own_quad(gpu), step.shares));
    tn_bind_scalar(emitter, step.member, ir_modulo(gpu, gpu->thread, QUAD));
    LLVMValueRef runs = tn_emit_size(emitter, sym_floordiv(tn_gpu_count(gemv.k), QUAD * chunks * step.length));
    LLVMValueRef run =
        tn_begin_loop(emitter, ir_over(gpu, gpu->thread, TN_WARP), runs, tn_i64(emitter, gpu->threads / TN_WARP));
    tn_gpu_keep_rolled(gpu);
    tn_bind_scalar(emitter, step.run, run);
    tn_bind_scalar(emitter, step.own_run, ir_scaled(gpu, run, step.shares, ir_modulo(gpu, own_quad(gpu), step.shares)));
    add_step(gpu, &step, &sums);
    tn_end_to(emitter, outer);
    write_sums(gpu, &gemv, step.shares, first_row, &sums);
    tn_gpu_end(gpu, blocks);
}

bool tn_gemv_schedule_on_tensor_cores(const TnGpuScheduler *scheduler, const TnGemv *gemv, TnSchedule *schedule) {
    static const TnGpuAlgorithm algorithm = {{"tensor core gemv"}, emit_gemv};
    TnDtype dtype = tn_half_dtype(gemv->vectors.value);
    int length = schedule->tile.k, chunks = MOST_CHUNKS, warps = LEAST_WARPS;
    int64_t all = tn_gpu_count(gemv->k)->value / length;
    if (dtype == TN_DTYPE_NONE || tn_half_dtype(gemv->matrix.value) != dtype || all % QUAD)
        return false;
    while (chunks > 1 && (allot_registers(gemv, length, chunks) > MOST_REGISTERS || all / QUAD % chunks ||
                          all / QUAD / chunks < LEAST_WARPS))
        chunks /= 2;
    // The fewest turns with which all the blocks are at work at once, and the fewest warps for that.
    int64_t runs = all / QUAD / chunks;
    int room = TN_REGISTERS / TN_WARP / allot_registers(gemv, length, chunks);
    TnSym tiles = sym_mul(tn_gpu_count(gemv->batch), sym_ceildiv(tn_gpu_count(gemv->matrix.rows), HEIGHT));
    double each = ceil(tn_estimate(gemv->k.graph, tiles) / scheduler->model->processors);
    for (int more = warps + 1; more <= MOST_WARPS && more * each <= room; more++)
        warps = (runs + more - 1) / more < (runs + warps - 1) / warps ? more : warps;
    schedule->algorithm = &algorithm.base;
    schedule->tile.n = HEIGHT;
    schedule->unroll = chunks;
    schedule->group_threads = warps * TN_WARP;
    return true;
}
