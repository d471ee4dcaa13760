// Describes operands to the tensor memory accelerator, and emits its copies.
//
// But for images, every tensor map has three dimensions: along a tile's lines, across them, and a third with the least
// stride that the hardware takes. That one carries the rest of the offset, whatever the batch and the outer loops make
// of it.
#include "codegen/cuda/hopper.h"

#include <stdio.h>

enum {
    PIECE = TN_ACCESS_BYTES / 2, // elements: the unit of strides
    MOST_ARGUMENTS = 400,        // which leave room for the maps among a kernel's parameters
};

// The innermost loops that the offset walks as one. A tile may not leave them, unless they are all the loops.
static bool find_run(TnAssumptions *assumptions, TnScalar offset, TnIndex loops, int tile, TnIndex *run,
                     TnSym *stride) {
    int first = loops.rank - 1;
    *run = loops;
    *stride = first < 0 ? sym_int(offset->sym, PIECE) : tn_slope(offset, loops.at[first]);
    if (first < 0 || !*stride || tn_index_varies(loops.graph, *stride))
        return first < 0;
    while (first > 0 && tn_slope(offset, loops.at[first - 1]) ==
                            sym_mul(*stride, index_count(index_slice(loops, first, loops.rank))))
        first--;
    *run = index_slice(loops, first, loops.rank);
    return first == 0 || tn_gpu_assume(assumptions, sym_divisible(index_count(*run), tile));
}

// Whether a launch can compute the size from its arguments.
static bool as_product(TnAssumptions *assumptions, const TnKernel *kernel, TnSym size, TnCudaProduct *product) {
    bool is_scaled = size->kind == TN_SYM_SUM && size->count == 1 && size->value == 0;
    int64_t factor = sym_is_constant(size) ? size->value : is_scaled ? size->coefficients[0] : 1;
    TnSym term = is_scaled ? size->operands[0] : size;
    int count = sym_is_constant(size) ? 0 : term->kind == TN_SYM_PRODUCT ? term->count : 1;
    *product = (TnCudaProduct){(int32_t)factor};
    if (count > (int)TN_COUNT_OF(product->arguments) || factor != product->factor)
        return false;
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < kernel->symbols.count; j++)
            if (kernel->symbols.items[j] == (count > 1 ? term->operands[i] : term))
                product->arguments[i] = kernel->arrays.count + j;
        if (!product->arguments[i])
            return false;
    }
    return tn_gpu_assume(assumptions, sym_and(sym_gt(size, 0), sym_le(size, INT32_MAX)));
}

static bool describe(TnAssumptions *assumptions, const TnKernel *kernel, TnTile tile, TnBulk *bulk) {
    const TnGemmOperand *operand = tile.operand;
    TnScalar load = tn_padded_load(operand->value), offset = load->operands[1];
    bool is_along_k = operand->is_along_k;
    TnIndex along, across;
    TnSym unit = NULL, stride = NULL;
    if (!find_run(assumptions, offset, is_along_k ? operand->k : operand->rows, is_along_k ? tile.depth : tile.rows,
                  &along, &unit) ||
        !find_run(assumptions, offset, is_along_k ? operand->rows : operand->k, tn_tile_lines(tile), &across,
                  &stride) ||
        !sym_is(unit, 1))
        return false;
    *bulk = (TnBulk){{.lines = tn_tile_lines(tile)}, index_number(along), index_number(across)};
    // Zeros take longer than data. Without them, a row that does not exist only spoils results that do not either.
    int64_t rows = sym_range(tn_gpu_count(operand->rows)).high;
    if (tile.is_left && is_along_k && rows < tile.rows)
        bulk->map.lines = rows > 1 ? (int32_t)rows : 1;
    bulk->rest = sym_sub(offset->sym, sym_add(bulk->along, sym_mul(bulk->across, stride)));
    TnSym least = tn_index_bound(load->graph, bulk->rest, false), most = tn_index_bound(load->graph, bulk->rest, true);
    return least && most && as_product(assumptions, kernel, index_count(along), &bulk->map.along) &&
           as_product(assumptions, kernel, index_count(across), &bulk->map.across) &&
           as_product(assumptions, kernel, stride, &bulk->map.stride) &&
           tn_gpu_assume(assumptions, sym_and(sym_ge(least, 0), sym_lt(most, (int64_t)INT32_MAX * PIECE))) &&
           tn_gpu_divisor(assumptions, stride, PIECE) == PIECE &&
           tn_gpu_divisor(assumptions, bulk->rest, PIECE) == PIECE;
}

bool tn_gpu_plan_bulk(TnAssumptions *assumptions, const TnKernel *kernel, TnTile tile, TnBulk *bulk) {
    TnScalar load = tn_padded_load(tile.operand->value);
    if (!load || load->array->dtype != tile.dtype || load->operands[1]->count ||
        kernel->arrays.count + kernel->symbols.count + kernel->checks.count > MOST_ARGUMENTS)
        return false;
    TnAssumptions tentative = *assumptions;
    TnSym images = NULL;
    if (tn_gpu_find_window(kernel, tile, bulk, &images)
            ? !as_product(&tentative, kernel, images, &bulk->map.across)
            : !tn_is_true(load->operands[0]) || !describe(&tentative, kernel, tile, bulk))
        return false;
    while (kernel->arrays.items[bulk->map.array] != load->array)
        bulk->map.array++;
    *assumptions = tentative;
    return true;
}

void tn_gpu_add_bulk(TnGpu *gpu, TnBulk *bulk, int blocks) {
    bulk->blocks = blocks;
    bulk->map.lines /= blocks;
    bulk->number = gpu->next.map_count++;
    gpu->next.maps[bulk->number] = bulk->map;
}

// LLVM would copy a parameter whose address is taken, so this goes by its name in PTX.
static LLVMValueRef map_address(TnGpu *gpu, int number) {
    TnEmitter *emitter = &gpu->emitter;
    size_t length = 0;
    const char *text = tn_arena_format(
        &gpu->code->arena, "cvta.param.u64 $0, %s_param_%d;", LLVMGetValueName2(emitter->function, &length),
        (int)LLVMCountParams(emitter->function) - tn_gpu_launch(gpu)->map_count + number);
    return tn_ptx(gpu, text, "=l", emitter->i64, 0, NULL);
}

void tn_gpu_prefetch_maps(TnGpu *gpu) {
    for (int i = 0; i < tn_gpu_launch(gpu)->map_count; i++)
        tn_ptx(gpu, "prefetch.tensormap [$0];", "l", NULL, 1, (LLVMValueRef[]){map_address(gpu, i)});
}

static void copy_pixels(TnGpu *gpu, const TnBulk *bulk, TnTile tile, LLVMValueRef barrier) {
    TnEmitter *emitter = &gpu->emitter;
    TnSym coordinates[] = {bulk->along, bulk->corner[0], bulk->corner[1], bulk->across};
    LLVMValueRef arguments[9] = {tn_gpu_shared_address(gpu, tile.memory, tn_i64(emitter, 0)),
                                 map_address(gpu, bulk->number), [6] = barrier};
    for (int i = 0; i < 4; i++)
        arguments[2 + i] = ir_word(gpu, tn_emit_size(emitter, coordinates[i]));
    for (int i = 0; i < 2; i++)
        arguments[7 + i] =
            ir_cast(emitter, LLVMTrunc, tn_emit_size(emitter, bulk->taps[i]), LLVMInt16TypeInContext(emitter->context));
    tn_ptx(gpu,
           "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes "
           "[$0], [$1, {$2, $3, $4, $5}], [$6], {$7, $8};",
           "r,l,r,r,r,r,r,h,h,~{memory}", NULL, TN_COUNT_OF(arguments), arguments);
}

static void copy_panels(TnGpu *gpu, const TnBulk *bulk, TnTile tile, LLVMValueRef barrier) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef share = ir_times(gpu, ir_modulo(gpu, gpu->block, bulk->blocks), bulk->map.lines);
    LLVMValueRef along = tn_emit_size(emitter, bulk->along), map = map_address(gpu, bulk->number);
    LLVMValueRef across = ir_add(emitter, tn_emit_size(emitter, bulk->across), share);
    LLVMValueRef rest = ir_with(gpu, LLVMUDiv, tn_emit_size(emitter, bulk->rest), PIECE);
    char text[200];
    snprintf(text, sizeof text,
             "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes%s "
             "[$0], [$1, {$2, $3, $4}], [$5]%s;",
             bulk->blocks > 1 ? ".multicast::cluster" : "", bulk->blocks > 1 ? ", $6" : "");
    int lines = tn_tile_lines(tile), panels = tile.rows * tile.depth / lines / TN_PANEL;
    for (int64_t panel = 0; panel < panels; panel++) {
        LLVMValueRef offset = ir_times(gpu, ir_plus(gpu, share, panel * lines), 2 * TN_PANEL);
        LLVMValueRef arguments[] = {
            tn_gpu_shared_address(gpu, tile.memory, offset),
            map,
            ir_word(gpu, ir_plus(gpu, along, panel * TN_PANEL)),
            ir_word(gpu, across),
            ir_word(gpu, rest),
            barrier,
            LLVMConstInt(LLVMInt16TypeInContext(emitter->context), (1U << bulk->blocks) - 1, false)};
        tn_ptx(gpu, text, "r,l,r,r,r,r,h,~{memory}", NULL, TN_COUNT_OF(arguments), arguments);
    }
}

void tn_gpu_copy_bulk(TnGpu *gpu, const TnBulk *bulk, TnTile tile, LLVMValueRef row, LLVMValueRef k,
                      LLVMValueRef barrier) {
    const TnScopeFrame *outer = gpu->emitter.scope;
    tn_gpu_bind(gpu, tile.operand->rows, row, 1);
    tn_gpu_bind(gpu, tile.operand->k, k, 1);
    (bulk->rest ? copy_panels : copy_pixels)(gpu, bulk, tile, barrier);
    tn_end_to(&gpu->emitter, outer);
}
