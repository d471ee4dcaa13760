// Emits matmuls of 16-bit tiles on tensor cores, summed in float32. Hopper's warpgroups read the tiles from shared
// memory while the threads go on. On other GPUs each warp loads fragments into registers and multiplies those.
#include "codegen/cuda/tile.h"

#include <stdio.h>

enum { PIECE = 8, LINE_BYTES = 128, SLICE = 16 }; // an instruction sums over a slice of k

TnAccumulators tn_gpu_zero_accumulators(TnGpu *gpu, int columns) {
    TnAccumulators sums = {columns / 2};
    for (int i = 0; i < sums.count; i++)
        sums.locals[i] = ir_variable(&gpu->emitter, LLVMConstNull(gpu->emitter.f32));
    return sums;
}

TnAccumulators tn_gpu_unset_accumulators(TnGpu *gpu, int columns) {
    if (!gpu->code->model->has_warpgroups)
        return tn_gpu_zero_accumulators(gpu, columns);
    TnAccumulators sums = {columns / 2, .is_unset = true};
    for (int i = 0; i < sums.count; i++)
        sums.locals[i] = ir_variable(&gpu->emitter, LLVMGetUndef(gpu->emitter.f32));
    return sums;
}

LLVMValueRef tn_gpu_pair(TnGpu *gpu, const TnAccumulators *sums, int first) {
    LLVMValueRef pair[] = {ir_get(&gpu->emitter, sums->locals[first]), ir_get(&gpu->emitter, sums->locals[first + 1])};
    return tn_gpu_join_lanes(gpu, 2, pair);
}

static LLVMValueRef lane_of(TnGpu *gpu) { return ir_modulo(gpu, gpu->thread, TN_WARP); }

LLVMValueRef tn_gpu_own_row(TnGpu *gpu) {
    return ir_scaled(gpu, ir_over(gpu, gpu->thread, TN_WARP), 16, ir_over(gpu, lane_of(gpu), 4));
}

LLVMValueRef tn_gpu_row_in_warpgroup(TnGpu *gpu) { return ir_modulo(gpu, tn_gpu_own_row(gpu), TN_WARPGROUP_ROWS); }

LLVMValueRef tn_gpu_own_column(TnGpu *gpu) { return ir_times(gpu, ir_modulo(gpu, gpu->thread, 4), 2); }

// A line and a piece of it, as bytes from the tile's start. The piece may be in a later panel.
static LLVMValueRef piece_offset(TnGpu *gpu, TnTile tile, LLVMValueRef line, LLVMValueRef piece) {
    LLVMValueRef place = ir_with(gpu, LLVMAnd, ir_binary(&gpu->emitter, LLVMXor, piece, line), PIECE - 1);
    line = ir_scaled(gpu, ir_over(gpu, piece, PIECE), tn_tile_lines(tile), line);
    return ir_scaled(gpu, line, LINE_BYTES, ir_times(gpu, place, TN_ACCESS_BYTES));
}

// Copies a piece without passing through registers, if it lies in memory as the tile wants it.
static bool copy_piece(TnGpu *gpu, TnTile tile, LLVMValueRef row, LLVMValueRef k, LLVMValueRef offset) {
    TnEmitter *emitter = &gpu->emitter;
    const TnGemmOperand *operand = tile.operand;
    TnScalar load = tn_padded_load(operand->value);
    TnSym along = index_at(operand->is_along_k ? operand->k : operand->rows, -1);
    if (!load || load->array->dtype != tile.dtype || tn_depends_on(load->operands[0], along) ||
        tn_gpu_divisor(&gpu->assumptions, tn_extent(emitter->graph, along), PIECE) < PIECE)
        return false;
    const TnScopeFrame *outer = emitter->scope;
    tn_gpu_bind_clamped(gpu, operand->rows, row, operand->is_along_k ? 1 : PIECE, tile.rows);
    LLVMValueRef is_read = tn_gpu_bind_clamped(gpu, operand->k, k, operand->is_along_k ? PIECE : 1, tile.depth);
    TnAccess access = tn_gpu_access(gpu, load->array, load->operands[1]);
    if (access.piece == PIECE) {
        if (!tn_is_true(load->operands[0])) {
            LLVMValueRef guard = tn_emit(emitter, load->operands[0]);
            access.address = ir_select(emitter, guard, access.address, tn_array_base(emitter, load->array));
            is_read = ir_both(emitter, is_read, guard);
        }
        LLVMValueRef bytes = LLVMConstInt(emitter->i32, TN_ACCESS_BYTES, false);
        LLVMValueRef arguments[] = {tn_gpu_shared_address(gpu, tile.memory, offset), access.address,
                                    is_read ? ir_select(emitter, is_read, bytes, ir_integer(emitter, bytes, 0)) : NULL};
        tn_ptx(gpu,
               is_read ? "cp.async.cg.shared.global [$0], [$1], 16, $2;" : "cp.async.cg.shared.global [$0], [$1], 16;",
               is_read ? "r,l,r" : "r,l", NULL, is_read ? 3 : 2, arguments);
    }
    tn_end_to(emitter, outer);
    return access.piece == PIECE;
}

void tn_gpu_stage(TnGpu *gpu, TnTile tile, LLVMValueRef row, LLVMValueRef k) {
    TnEmitter *emitter = &gpu->emitter;
    const TnScopeFrame *outer = emitter->scope;
    bool is_along_k = tile.operand->is_along_k;
    int lines = tn_tile_lines(tile), width = is_along_k ? tile.depth : tile.rows, at_once = gpu->threads / PIECE;
    LLVMValueRef line = ir_over(gpu, gpu->thread, PIECE), piece = ir_modulo(gpu, gpu->thread, PIECE);
    LLVMValueRef first = piece_offset(gpu, tile, line, piece);
    for (int start = 0; start < width; start += TN_PANEL) {
        for (int skipped = 0; skipped < lines; skipped += at_once) {
            if (skipped + at_once > lines)
                tn_begin_if(emitter, ir_lt(emitter, line, tn_i64(emitter, lines - skipped)));
            LLVMValueRef across = ir_plus(gpu, line, skipped), along = ir_plus(gpu, ir_times(gpu, piece, PIECE), start);
            LLVMValueRef own_row = ir_add(emitter, row, is_along_k ? across : along);
            LLVMValueRef own_k = ir_add(emitter, k, is_along_k ? along : across);
            LLVMValueRef offset = ir_plus(gpu, first, (int64_t)(start / TN_PANEL * lines + skipped) * LINE_BYTES);
            if (!copy_piece(gpu, tile, own_row, own_k, offset)) {
                LLVMValueRef values = tn_gpu_fetch(gpu, tile.operand, own_row, own_k, PIECE, tile.rows, tile.depth);
                tn_gpu_put(gpu, tn_address(emitter, tile.memory, TN_DTYPE_U8, offset), tn_i64(emitter, 0),
                           tn_to_stored(emitter, values, tile.dtype));
            }
            tn_end_to(emitter, outer);
        }
    }
}

void tn_gpu_await_tiles(TnGpu *gpu, int pending) {
    char text[32];
    snprintf(text, sizeof text, "cp.async.wait_group %d;", pending);
    tn_ptx_fence(gpu, text);
    if (gpu->code->model->has_warpgroups)
        tn_ptx_fence(gpu, "fence.proxy.async.shared::cta;");
    tn_gpu_barrier(gpu);
}

static const char *type_name(TnDtype dtype) { return dtype == TN_DTYPE_F16 ? "f16" : "bf16"; }

static void add_operands(TnText *text, int first, int count) {
    for (int i = 0; i < count; i++)
        tn_text_format(text, "%s$%d", i ? ", " : "{", first + i);
    tn_text_add_char(text, '}');
}

// Runs PTX whose first operands are sums, which it updates. Its inputs follow those.
static void update_sums(TnGpu *gpu, const char *text, int sum_count, const LLVMValueRef *locals, int count,
                        const LLVMValueRef *inputs) {
    TnEmitter *emitter = &gpu->emitter;
    TnText constraints = {0};
    LLVMValueRef arguments[sum_count + count];
    LLVMTypeRef results[sum_count];
    for (int i = 0; i < sum_count; i++) {
        tn_text_add(&constraints, "=f,");
        results[i] = emitter->f32;
        arguments[count + i] = ir_get(emitter, locals[i]);
    }
    for (int i = 0; i < count; i++) {
        tn_text_add(&constraints, LLVMTypeOf(inputs[i]) == emitter->i64 ? "l," : "r,");
        arguments[i] = inputs[i];
    }
    for (int i = 0; i < sum_count; i++)
        tn_text_format(&constraints, "%s%d", i ? "," : "", i);
    LLVMValueRef updated = tn_ptx(gpu, text, tn_text_string(&constraints),
                                  LLVMStructTypeInContext(emitter->context, results, (unsigned)sum_count, false),
                                  sum_count + count, arguments);
    for (int i = 0; i < sum_count; i++)
        ir_set(emitter, locals[i], LLVMBuildExtractValue(emitter->builder, updated, (unsigned)i, ""));
    tn_text_free(&constraints);
}

// How a warpgroup is told of a slice: its address, the distances between panels and between groups of 8 lines, and the
// permutation. All are in units of 16 bytes.
static LLVMValueRef describe_slice(TnGpu *gpu, TnTile tile, LLVMValueRef first_row, int k) {
    const int64_t permuted = 1LL << 62, group = (int64_t)(8 * LINE_BYTES / 16) << 32;
    bool is_along_k = tile.operand->is_along_k;
    int64_t panel = (int64_t)tn_tile_lines(tile) * LINE_BYTES;
    int64_t skipped = is_along_k ? k / TN_PANEL * panel + 2L * (k % TN_PANEL) : (int64_t)k * LINE_BYTES;
    LLVMValueRef start =
        tn_gpu_shared_address(gpu, tile.memory, ir_times(gpu, first_row, is_along_k ? LINE_BYTES : panel / TN_PANEL));
    start = ir_with(gpu, LLVMLShr, ir_with(gpu, LLVMAnd, start, 0x3ffff), 4);
    return ir_plus(gpu, ir_cast(&gpu->emitter, LLVMZExt, start, gpu->emitter.i64),
                   skipped / 16 + ((is_along_k ? 1 : panel / 16) << 16 | group | permuted));
}

static void multiply_in_warpgroups(TnGpu *gpu, const TnAccumulators *sums, TnTile left, const LLVMValueRef *words,
                                   TnTile right) {
    LLVMValueRef inputs[5 * right.depth / SLICE], zero = tn_i64(&gpu->emitter, 0);
    LLVMValueRef first_row = left.own_row ? left.own_row : ir_times(gpu, gpu->warpgroup, TN_WARPGROUP_ROWS);
    int count = 0;
    TnText text = {0};
    tn_text_add(&text, "wgmma.fence.sync.aligned;");
    for (int k = 0; k < right.depth; k += SLICE) {
        tn_text_format(&text, "\n\twgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%s ", right.rows,
                       type_name(right.dtype), type_name(right.dtype));
        add_operands(&text, 0, sums->count);
        tn_text_add(&text, ", ");
        if (words)
            add_operands(&text, sums->count + count, 4);
        else
            tn_text_format(&text, "$%d", sums->count + count);
        for (int i = 0; i < (words ? 4 : 1); i++)
            inputs[count++] = words ? words[k / 4 + i] : describe_slice(gpu, left, first_row, k);
        tn_text_format(&text, ", $%d, %d, 1, 1", sums->count + count, k > 0 || !sums->is_unset);
        inputs[count++] = describe_slice(gpu, right, zero, k);
        if (!words)
            tn_text_format(&text, ", %d", !left.operand->is_along_k);
        tn_text_format(&text, ", %d;", !right.operand->is_along_k);
    }
    tn_text_add(&text, "\n\twgmma.commit_group.sync.aligned;");
    update_sums(gpu, tn_text_string(&text), sums->count, sums->locals, count, inputs);
    tn_text_free(&text);
}

// Loads 16 rows of a slice as four 8 by 8 matrices. Of the two that follow each other, the second is further down the
// rows for the left operand, and further along k for the right.
static void load_fragments(TnGpu *gpu, TnTile tile, LLVMValueRef row, int k, bool is_left, LLVMValueRef *words) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef lane = lane_of(gpu), low = ir_with(gpu, LLVMAnd, lane, 8), within = ir_modulo(gpu, lane, 8);
    LLVMValueRef high = ir_times(gpu, ir_over(gpu, lane, 16), 8);
    LLVMValueRef own_row = ir_add(emitter, row, is_left ? low : high), own_k = ir_plus(gpu, is_left ? high : low, k);
    bool is_along_k = tile.operand->is_along_k;
    LLVMValueRef address =
        tn_gpu_shared_address(gpu, tile.memory,
                              piece_offset(gpu, tile, ir_add(emitter, is_along_k ? own_row : own_k, within),
                                           ir_over(gpu, is_along_k ? own_k : own_row, PIECE)));
    LLVMTypeRef types[] = {emitter->i32, emitter->i32, emitter->i32, emitter->i32};
    LLVMValueRef loaded =
        tn_ptx(gpu,
               is_along_k ? "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4];"
                          : "ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {$0, $1, $2, $3}, [$4];",
               "=r,=r,=r,=r,r", LLVMStructTypeInContext(emitter->context, types, 4, false), 1, &address);
    for (unsigned i = 0; i < 4; i++)
        words[i] = LLVMBuildExtractValue(emitter->builder, loaded, i, "");
}

void tn_gpu_mma_in_warp(TnGpu *gpu, TnDtype dtype, const LLVMValueRef *locals, const LLVMValueRef *words) {
    char text[160];
    snprintf(text, sizeof text,
             "mma.sync.aligned.m16n8k16.row.col.f32.%s.%s.f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, "
             "{$0, $1, $2, $3};",
             type_name(dtype), type_name(dtype));
    update_sums(gpu, text, 4, locals, 6, words);
}

static void multiply_in_warps(TnGpu *gpu, const TnAccumulators *sums, TnTile left, const LLVMValueRef *words,
                              TnTile right) {
    for (int k = 0; k < right.depth; k += SLICE) {
        LLVMValueRef inputs[6], columns[4];
        for (int i = 0; words && i < 4; i++)
            inputs[i] = words[k / 4 + i];
        if (!words)
            load_fragments(gpu, left, ir_times(gpu, ir_over(gpu, gpu->thread, TN_WARP), 16), k, true, inputs);
        for (int column = 0; column < right.rows; column += 8) {
            if (column % 16 == 0)
                load_fragments(gpu, right, tn_i64(&gpu->emitter, column), k, false, columns);
            inputs[4] = columns[column % 16 / 4];
            inputs[5] = columns[column % 16 / 4 + 1];
            tn_gpu_mma_in_warp(gpu, right.dtype, sums->locals + column / 2, inputs);
        }
    }
}

void tn_gpu_mma(TnGpu *gpu, const TnAccumulators *sums, TnTile left, const LLVMValueRef *words, TnTile right) {
    (gpu->code->model->has_warpgroups ? multiply_in_warpgroups : multiply_in_warps)(gpu, sums, left, words, right);
}

void tn_gpu_await_mma(TnGpu *gpu, const TnAccumulators *sums, int pending) {
    char text[48];
    snprintf(text, sizeof text, "wgmma.wait_group.sync.aligned %d;", pending);
    if (gpu->code->model->has_warpgroups && !sums)
        tn_ptx_fence(gpu, text);
    else if (gpu->code->model->has_warpgroups)
        update_sums(gpu, text, sums->count, sums->locals, 0, NULL);
}

void tn_gpu_write_accumulators(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile block_tile, const TnAccumulators *sums,
                               LLVMValueRef memory) {
    if (gpu->schedule->parts > 1) {
        tn_gpu_write_part(gpu, gemm, ir_add(&gpu->emitter, block_tile.row, tn_gpu_own_row(gpu)), block_tile.column,
                          block_tile.part, sums);
        return;
    }
    int pitch = block_tile.columns + TN_RESULT_PADDING, bytes = 4 * block_tile.rows * pitch;
    gpu->shared_bytes = bytes > gpu->shared_bytes ? bytes : gpu->shared_bytes;
    LLVMValueRef first = ir_scaled(gpu, tn_gpu_own_row(gpu), pitch, tn_gpu_own_column(gpu));
    tn_gpu_barrier(gpu);
    for (int i = 0; i < sums->count; i += 2)
        tn_gpu_put(gpu, memory, ir_plus(gpu, first, i % 4 * 4 * pitch + i / 4 * 8), tn_gpu_pair(gpu, sums, i));
    tn_gpu_barrier(gpu);
    tn_gpu_write_tile(gpu, gemm, block_tile, memory);
}
