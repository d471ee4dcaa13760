// The register tiles of contractions. A block of the panel stays in cache while each tile of rows passes over it, and
// meanwhile the tiles prefetch the next block, which for weights has to come from main memory.
#include "llvm/panel.h"

#include "llvm/build.h"

#include <stdio.h>

enum {
    LINE_BYTES = 64,
    UNROLL = 4,
    STREAM_AHEAD = 4096, // bytes, when there are too few rows to reuse a block
    STREAMS = 8,
    SHALLOWEST_BLOCK = 96, // below this, loading and storing the tile costs more than the first cache level saves
    MAX_ROWS = 8,
    MAX_VECTORS = 4,
};

typedef struct Tiler {
    TnEmitter *emitter;
    TnDtype dtype, panel_dtype;
    int lanes, vectors;
    TnPanelProduct block;        // `lhs` and `panel` start at the block, and `depth` is its own
    LLVMValueRef continues;      // the sums already hold earlier blocks
    LLVMValueRef ahead, pace;    // a local with the next address to prefetch, and its step in bytes
    LLVMValueRef rows[MAX_ROWS]; // of the current tile
    LLVMValueRef sums[MAX_ROWS][MAX_VECTORS];
} Tiler;

static int64_t panel_row_bytes(const TnContraction *contraction) {
    return (int64_t)contraction->panel_width * tn_dtype_bytes(contraction->rhs->array->dtype);
}

// A block fills half of the first cache level.
static int64_t block_depth(const TnEmitter *emitter, const TnContraction *contraction) {
    int64_t depth = emitter->cpu->machine.cache_bytes[0] / 2 / panel_row_bytes(contraction);
    return depth > SHALLOWEST_BLOCK ? depth : SHALLOWEST_BLOCK;
}

static void multiply_step(Tiler *tiler, int rows, LLVMValueRef k, bool streams) {
    TnEmitter *emitter = tiler->emitter;
    int width = tiler->lanes * tiler->vectors;
    LLVMValueRef start =
        tn_address(emitter, tiler->block.panel, tiler->panel_dtype, ir_mul(emitter, k, tn_i64(emitter, width)));
    LLVMValueRef columns[MAX_VECTORS];
    for (int j = 0; j < tiler->vectors; j++) {
        LLVMValueRef address = tn_address(emitter, start, tiler->panel_dtype, tn_i64(emitter, j * tiler->lanes));
        columns[j] = tn_load_lanes(emitter, address, tiler->panel_dtype, tiler->lanes, NULL);
    }
    for (int at = 0; streams && at < width * tn_dtype_bytes(tiler->panel_dtype); at += LINE_BYTES)
        tn_prefetch(emitter, start, tn_i64(emitter, STREAM_AHEAD + at));
    for (int i = 0; i < rows; i++) {
        LLVMValueRef element =
            tn_load_lanes(emitter, tn_address(emitter, tiler->rows[i], tiler->dtype, k), tiler->dtype, 1, NULL);
        element = tn_splat(emitter, element, tiler->lanes);
        for (int j = 0; j < tiler->vectors; j++)
            ir_set(emitter, tiler->sums[i][j],
                   ir_fma(emitter, element, columns[j], ir_get(emitter, tiler->sums[i][j])));
    }
}

// Returns how far along k it went.
static LLVMValueRef multiply_unrolled(Tiler *tiler, int rows) {
    TnEmitter *emitter = tiler->emitter;
    LLVMValueRef end = ir_binary(emitter, LLVMAnd, tiler->block.depth, tn_i64(emitter, -UNROLL));
    LLVMValueRef k = tn_begin_loop(emitter, tn_i64(emitter, 0), end, tn_i64(emitter, UNROLL));
    for (int i = 0; i < UNROLL; i++) {
        multiply_step(tiler, rows, ir_add(emitter, k, tn_i64(emitter, i)), false);
        if (i % 2)
            continue;
        LLVMValueRef ahead = ir_get(emitter, tiler->ahead);
        tn_prefetch(emitter, ahead, tn_i64(emitter, 0));
        ir_set(emitter, tiler->ahead, tn_address(emitter, ahead, TN_DTYPE_U8, tiler->pace));
    }
    tn_end(emitter);
    return end;
}

static LLVMValueRef sum_address(const Tiler *tiler, LLVMValueRef first_row, int row, int vector) {
    TnEmitter *emitter = tiler->emitter;
    int width = tiler->lanes * tiler->vectors;
    LLVMValueRef tile =
        tn_address(emitter, tiler->block.sums, tiler->dtype, ir_mul(emitter, first_row, tn_i64(emitter, width)));
    return tn_address(emitter, tile, tiler->dtype, tn_i64(emitter, row * width + vector * tiler->lanes));
}

static void multiply_tile(Tiler *tiler, LLVMValueRef first_row, int rows, bool is_whole) {
    TnEmitter *emitter = tiler->emitter;
    for (int i = 0; i < rows; i++) {
        LLVMValueRef row = ir_add(emitter, first_row, tn_i64(emitter, i));
        tiler->rows[i] =
            tn_address(emitter, tiler->block.lhs, tiler->dtype, ir_mul(emitter, row, tiler->block.row_stride));
        for (int j = 0; j < tiler->vectors; j++)
            tiler->sums[i][j] = ir_variable(emitter, LLVMConstNull(tn_value_type(emitter, tiler->dtype, tiler->lanes)));
    }
    tn_begin_if(emitter, tiler->continues);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < tiler->vectors; j++)
            ir_set(emitter, tiler->sums[i][j],
                   tn_load_lanes(emitter, sum_address(tiler, first_row, i, j), tiler->dtype, tiler->lanes, NULL));
    tn_end(emitter);
    LLVMValueRef done = is_whole ? multiply_unrolled(tiler, rows) : tn_i64(emitter, 0);
    multiply_step(tiler, rows, tn_begin_loop(emitter, done, tiler->block.depth, tn_i64(emitter, 1)), !is_whole);
    tn_end(emitter);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < tiler->vectors; j++)
            tn_store_lanes(emitter, sum_address(tiler, first_row, i, j), tiler->dtype,
                           ir_get(emitter, tiler->sums[i][j]), NULL);
}

// Whole tiles, and then one for each bit of the number of rows that are left.
static void multiply_block(Tiler *tiler, int tile_rows) {
    TnEmitter *emitter = tiler->emitter;
    LLVMValueRef height = tn_i64(emitter, tile_rows), rest = ir_binary(emitter, LLVMURem, tiler->block.rows, height);
    LLVMValueRef row = ir_sub(emitter, tiler->block.rows, rest);
    multiply_tile(tiler, tn_begin_loop(emitter, tn_i64(emitter, 0), row, height), tile_rows, true);
    tn_end(emitter);
    for (int rows = 4; rows > 0; rows /= 2) {
        LLVMValueRef taken = ir_binary(emitter, LLVMAnd, rest, tn_i64(emitter, rows));
        tn_begin_if(emitter, ir_ne(emitter, taken, tn_i64(emitter, 0)));
        multiply_tile(tiler, row, rows, false);
        tn_end(emitter);
        row = ir_add(emitter, row, taken);
    }
}

// For one row, memory sets the pace, and it is faster when asked for several pages at once.
static void multiply_one_row(Tiler *tiler) {
    TnEmitter *emitter = tiler->emitter;
    LLVMValueRef zero = tn_i64(emitter, 0), one = tn_i64(emitter, 1), depth = tiler->block.depth;
    LLVMValueRef length =
        ir_binary(emitter, LLVMUDiv, ir_add(emitter, depth, tn_i64(emitter, STREAMS - 1)), tn_i64(emitter, STREAMS));
    tiler->rows[0] = tiler->block.lhs;
    for (int j = 0; j < tiler->vectors; j++)
        tiler->sums[0][j] = ir_variable(emitter, LLVMConstNull(tn_value_type(emitter, tiler->dtype, tiler->lanes)));
    LLVMValueRef first = tn_begin_loop(emitter, zero, length, one);
    multiply_step(tiler, 1, tn_begin_loop(emitter, first, depth, length), false);
    tn_end(emitter);
    tn_end(emitter);
    for (int j = 0; j < tiler->vectors; j++)
        tn_store_lanes(emitter, sum_address(tiler, zero, 0, j), tiler->dtype, ir_get(emitter, tiler->sums[0][j]), NULL);
}

static LLVMValueRef divided_up(TnEmitter *emitter, LLVMValueRef a, LLVMValueRef b) {
    return ir_binary(emitter, LLVMUDiv, ir_add(emitter, a, ir_sub(emitter, b, tn_i64(emitter, 1))), b);
}

static void multiply(TnEmitter *emitter, const TnContraction *contraction, TnPanelProduct product) {
    TnDtype dtype = contraction->product->dtype;
    int lanes = tn_register_lanes(emitter, dtype);
    Tiler tiler = {emitter, dtype, contraction->rhs->array->dtype, lanes, contraction->panel_width / lanes, product};
    LLVMValueRef zero = tn_i64(emitter, 0), one = tn_i64(emitter, 1), unroll = tn_i64(emitter, UNROLL);
    LLVMValueRef row_bytes = tn_i64(emitter, panel_row_bytes(contraction));
    tn_begin_if(emitter, ir_eq(emitter, product.rows, one));
    multiply_one_row(&tiler);
    tn_else(emitter);
    // Blocks of equal depth; and one even if there is no depth, to clear the sums.
    LLVMValueRef end = ir_max(emitter, product.depth, one);
    LLVMValueRef blocks = divided_up(emitter, end, tn_i64(emitter, block_depth(emitter, contraction)));
    LLVMValueRef step = ir_mul(emitter, divided_up(emitter, end, ir_mul(emitter, blocks, unroll)), unroll);
    LLVMValueRef tiles = ir_binary(emitter, LLVMUDiv, product.rows, tn_i64(emitter, contraction->tile_rows));
    tiler.pace = divided_up(emitter, ir_add(emitter, row_bytes, row_bytes), ir_max(emitter, tiles, one));
    LLVMValueRef k = tn_begin_loop(emitter, zero, end, step);
    tiler.continues = ir_ne(emitter, k, zero);
    tiler.block.lhs = tn_address(emitter, product.lhs, dtype, k);
    tiler.block.panel = tn_address(emitter, product.panel, TN_DTYPE_U8, ir_mul(emitter, k, row_bytes));
    tiler.block.depth = ir_min(emitter, step, ir_sub(emitter, product.depth, k));
    tiler.ahead = ir_variable(
        emitter, tn_address(emitter, tiler.block.panel, TN_DTYPE_U8, ir_mul(emitter, tiler.block.depth, row_bytes)));
    multiply_block(&tiler, contraction->tile_rows);
    tn_end(emitter);
    tn_end(emitter);
}

static void define(const TnEmitter *caller, const TnContraction *contraction, LLVMValueRef function) {
    TnEmitter emitter = tn_start_helper(caller, function);
    LLVMValueRef given[6];
    LLVMGetParams(function, given);
    multiply(&emitter, contraction, (TnPanelProduct){given[0], given[1], given[2], given[3], given[4], given[5]});
    tn_finish_helper(&emitter);
}

void tn_multiply_panel(TnEmitter *emitter, const TnContraction *contraction, TnPanelProduct product) {
    char name[64];
    snprintf(name, sizeof name, "tenon_panel_%s_%dx%d", tn_dtype_facts(contraction->rhs->array->dtype)->short_name,
             contraction->tile_rows, contraction->panel_width);
    LLVMValueRef arguments[] = {product.lhs,  product.row_stride, product.panel,
                                product.sums, product.rows,       product.depth};
    tn_call(emitter, name, LLVMVoidTypeInContext(emitter->context), TN_COUNT_OF(arguments), arguments);
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, name);
    if (LLVMIsDeclaration(function))
        define(emitter, contraction, function);
}
