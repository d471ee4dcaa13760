// Contraction kernels. Rows go in blocks that stay in the second cache level while every panel passes over them. The
// sums of one block and panel land in scratch, from where the kernel's pointwise function takes them to the target.
//
// A task is one register tile. They are numbered by batch, block, panel and tile, so threads get equal shares of any
// shape, and when there is one block each reads only its own part of the weights.
#include "loops/arithmetic.h"
#include "llvm/build.h"
#include "llvm/cost.h"
#include "llvm/panel.h"

enum {
    // With fewer rows in a block, the panels come round too often; with more, their sums crowd the cache.
    FEWEST_BLOCK_ROWS = 128,
    MOST_BLOCK_ROWS = 256,
    FEWEST_CHAINED_ROWS = 24,
    SHALLOWEST_BLOCK = 192, // below this, loading and storing the tile costs more than the first cache level saves
    GROUP_TILES = 2,        // that are finished before their results are stored
};

typedef struct Product {
    const TnKernel *kernel;
    const TnContraction *contraction;
    TnDtype dtype;
    TnSym depth, columns;
    LLVMValueRef sums;
    // Where the block's rows are.
    LLVMValueRef first_row, lhs, row_stride;
} Product;

// Finished sums in scratch, from a row and a column on.
typedef struct Results {
    const Product *product;
    LLVMValueRef sums, row, column;
} Results;

static Product product_of(TnEmitter *emitter, const TnKernel *kernel, TnSym block_rows) {
    const TnContraction *contraction = &kernel->contraction;
    TnDtype dtype = contraction->product->dtype;
    return (Product){kernel,
                     contraction,
                     dtype,
                     tn_task_count(contraction->k, 1),
                     index_count(contraction->n),
                     tn_scratch(emitter, sym_mul(block_rows, contraction->panel_width * tn_dtype_bytes(dtype)))};
}

// The address of a load, with the loops at 0.
static LLVMValueRef origin_of(TnEmitter *emitter, TnScalar load, TnIndex loops) {
    TnIndex zeros = {loops.graph};
    for (int i = 0; i < loops.rank; i++)
        zeros = index_append(zeros, tn_sym_int(loops.graph->pool, 0));
    LLVMValueRef offset = tn_emit(emitter, tn_substitute(load->operands[1], loops, zeros));
    return tn_address(emitter, tn_array_base(emitter, load->array), load->array->dtype, offset);
}

typedef struct Gathering {
    TnIndex loops;
    TnScalar value, position;
    LLVMValueRef row;
} Gathering;

static void gather_element(TnEmitter *emitter, void *data) {
    const Gathering *gathering = data;
    tn_store_at(emitter, gathering->row, gathering->value->dtype, gathering->position,
                tn_emit(emitter, gathering->value), NULL);
}

static void gather_run(TnEmitter *emitter, void *data) {
    Gathering *gathering = data;
    TnSym last = index_at(gathering->loops, -1);
    TnWidths widths = tn_widths(emitter, tn_nodes(1, &gathering->value), last, gathering->value->dtype, true);
    tn_vector_loop(emitter, last, tn_whole_span(emitter, last), widths, gather_element, gathering);
}

static void gather_row(TnEmitter *emitter, Gathering *gathering) {
    const TnScopeFrame *outer = emitter->scope;
    TnIndex loops = index_slice(gathering->loops, 0, -1);
    TnSym run = tn_extent(emitter->graph, index_at(gathering->loops, -1));
    bool is_brief =
        gathering->value->op == TN_S_LOAD && sym_range(run).high <= tn_register_lanes(emitter, gathering->value->dtype);
    for (; loops.rank > 0 && !(is_brief && tn_is_unrollable(loops)); loops = index_without(loops, 0))
        tn_begin_variable(emitter, loops.at[0]);
    tn_unroll(emitter, loops, gather_run, gathering);
    tn_end_to(emitter, outer);
}

static void gather_rows(TnEmitter *emitter, const Product *product, TnSpan rows) {
    const TnScopeFrame *outer = emitter->scope;
    const TnContraction *contraction = product->contraction;
    tn_begin_each(emitter, contraction->m, rows);
    LLVMValueRef row = ir_sub(emitter, tn_emit_size(emitter, index_number(contraction->m)), rows.begin);
    Gathering gathering = {
        contraction->k, contraction->lhs, tn_position(emitter->graph, index_number(contraction->k)),
        tn_address(emitter, product->lhs, product->dtype, ir_mul(emitter, row, product->row_stride))};
    TnScalar condition = NULL;
    Gathering inside = gathering;
    inside.value = tn_interior(gathering.value, contraction->k, NULL, &condition);
    if (inside.value) {
        tn_begin_if(emitter, tn_emit(emitter, condition));
        gather_row(emitter, &inside);
        tn_else(emitter);
    }
    gather_row(emitter, &gathering);
    tn_end_to(emitter, outer);
}

// Returns whether they have to be gathered there.
static bool place_rows(TnEmitter *emitter, Product *product, TnSpan rows, TnSym block_rows) {
    const TnContraction *contraction = product->contraction;
    TnSym stride = tn_direct_row_stride(contraction);
    if (stride) {
        product->first_row = tn_i64(emitter, 0);
        product->lhs = origin_of(emitter, contraction->lhs, index_concat(contraction->m, contraction->k));
        product->row_stride = tn_emit_size(emitter, stride);
        return false;
    }
    int lanes = tn_register_lanes(emitter, product->dtype);
    stride = sym_mul(sym_ceildiv(product->depth, lanes), lanes);
    product->first_row = rows.begin;
    product->lhs = tn_scratch(emitter, sym_mul(sym_mul(block_rows, stride), tn_dtype_bytes(product->dtype)));
    product->row_stride = tn_emit_size(emitter, stride);
    return true;
}

// What the kernel computes from the product on.
static TnScalars epilogue_nodes(const TnKernel *kernel) {
    TnRewriter rewriter = {0};
    TnScalar product = kernel->contraction.product;
    TnScalar column = tn_position(product->graph, index_at(kernel->contraction.n, -1));
    tn_map_put(&rewriter.done, product, s_cast(column, product->dtype));
    TnScalar value = tn_rewrite(&rewriter, kernel->value);
    tn_rewriter_free(&rewriter);
    return tn_nodes(1, &value);
}

// They arrive while the next tiles are multiplied.
static void prefetch_next_rows(TnEmitter *emitter, const Product *product) {
    const TnKernel *kernel = product->kernel;
    TnSym row = index_at(kernel->contraction.m, -1);
    TnSym steps = sym_int(row, (int64_t)GROUP_TILES * kernel->contraction.tile_rows);
    if (sym_is_constant(row))
        return;
    TnScalars nodes = epilogue_nodes(kernel);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD)
            tn_prefetch_ahead(emitter, (*node)->array, (*node)->operands[1], row, steps);
    tn_prefetch_ahead(emitter, kernel->target, kernel->offset, row, steps);
}

static void write_result(TnEmitter *emitter, void *data) {
    const Results *results = data;
    const Product *product = results->product;
    const TnContraction *contraction = product->contraction;
    const TnScopeFrame *scope = emitter->scope;
    LLVMValueRef row = ir_sub(emitter, tn_emit_size(emitter, index_number(contraction->m)), results->row);
    LLVMValueRef column = tn_emit_first_lane(emitter, index_number(contraction->n), scope);
    LLVMValueRef offset = ir_add(emitter, ir_mul(emitter, row, tn_i64(emitter, contraction->panel_width)),
                                 ir_sub(emitter, column, results->column));
    LLVMValueRef address = tn_address(emitter, results->sums, product->dtype, offset);
    tn_provide(emitter, contraction->product,
               tn_load_lanes(emitter, address, product->dtype, scope->value.lanes, scope->value.count));
    tn_emit_write(emitter, product->kernel);
    prefetch_next_rows(emitter, product);
}

static void write_results(TnEmitter *emitter, Results results, TnSpan rows) {
    const TnScopeFrame *outer = emitter->scope;
    const Product *product = results.product;
    const TnContraction *contraction = product->contraction;
    TnSym last = index_at(contraction->n, -1);
    LLVMValueRef end = ir_add(emitter, results.column, tn_i64(emitter, contraction->panel_width));
    TnSpan columns = {results.column, ir_min(emitter, end, tn_emit_size(emitter, product->columns)),
                      contraction->panel_width};
    TnSpan span = tn_begin_range(emitter, contraction->n, 1, columns);
    tn_begin_each(emitter, contraction->m, rows);
    TnWidths widths = tn_widths(emitter, epilogue_nodes(product->kernel), last, product->kernel->target->dtype, true);
    while (widths.wide > widths.narrow && contraction->panel_width % widths.wide)
        widths.wide /= 2;
    tn_vector_loop(emitter, last, span, widths, write_result, &results);
    tn_end_to(emitter, outer);
}

static int64_t panel_row_bytes(const TnContraction *contraction) {
    return (int64_t)contraction->panel_width * tn_dtype_bytes(contraction->rhs->array->dtype);
}

// The depth of a panel's blocks. They are equal, and each about fills half of the first cache level.
static TnSym block_depth(const TnEmitter *emitter, const Product *product) {
    int64_t most = emitter->cpu->machine.cache_bytes[0] / 2 / panel_row_bytes(product->contraction);
    TnSym depth = sym_max(product->depth, 1);
    TnSym blocks = sym_ceildiv(depth, most > SHALLOWEST_BLOCK ? most : SHALLOWEST_BLOCK);
    return sym_mul(sym_ceildiv(depth, sym_mul(blocks, TN_PANEL_UNROLL)), TN_PANEL_UNROLL);
}

// Over one block, the tiles prefetch the next between them.
static LLVMValueRef prefetch_pace(TnEmitter *emitter, const TnContraction *contraction, TnSpan rows) {
    LLVMValueRef one = tn_i64(emitter, 1), count = ir_sub(emitter, rows.end, rows.begin);
    LLVMValueRef tiles =
        ir_max(emitter, ir_binary(emitter, LLVMUDiv, count, tn_i64(emitter, contraction->tile_rows)), one);
    LLVMValueRef bytes = tn_i64(emitter, TN_PREFETCH_PERIOD * panel_row_bytes(contraction) - 1);
    return ir_add(emitter, ir_binary(emitter, LLVMUDiv, bytes, tiles), one);
}

// Finds the block at a depth, and what to prefetch meanwhile: the next block, or as much of the next batch if the rhs
// is not packed.
static void place_block(TnEmitter *emitter, const Product *product, LLVMValueRef first_column, LLVMValueRef k,
                        TnPanelProduct *call) {
    const TnContraction *contraction = product->contraction;
    TnDtype dtype = contraction->rhs->array->dtype;
    LLVMValueRef depth = tn_emit_size(emitter, product->depth), width = tn_i64(emitter, contraction->panel_width);
    LLVMValueRef start = origin_of(emitter, contraction->rhs, index_concat(contraction->n, contraction->k));
    LLVMValueRef packed = ir_add(emitter, ir_mul(emitter, first_column, depth), ir_mul(emitter, k, width));
    LLVMValueRef offset = packed, distance = ir_mul(emitter, call->depth, width);
    if (contraction->panel_stride != contraction->panel_width) {
        LLVMValueRef stride = tn_i64(emitter, contraction->panel_stride);
        offset = ir_add(emitter, first_column, ir_mul(emitter, k, stride));
        distance = ir_mul(emitter, depth, stride);
    }
    call->panel = tn_address(emitter, start, dtype, offset);
    call->ahead = ir_variable(emitter, tn_address(emitter, start, dtype, ir_add(emitter, packed, distance)));
}

static void multiply(TnEmitter *emitter, const TnContraction *contraction, TnPanelProduct call,
                     LLVMValueRef is_one_row) {
    int64_t known = 0;
    if (ir_is_known(is_one_row, &known)) {
        (known ? tn_multiply_row : tn_multiply_panel)(emitter, contraction, call);
        return;
    }
    tn_begin_if(emitter, is_one_row);
    tn_multiply_row(emitter, contraction, call);
    tn_else(emitter);
    tn_multiply_panel(emitter, contraction, call);
    tn_end(emitter);
}

// Computes and writes some rows of the block, in one panel's columns. In the panel's last block the results are written
// every few tiles: they are then still in the first cache level, and the stores drain while the next tiles multiply.
static void finish_panel(TnEmitter *emitter, Product *product, TnSpan rows, LLVMValueRef panel) {
    const TnScopeFrame *outer = emitter->scope;
    const TnContraction *contraction = product->contraction;
    LLVMValueRef depth = tn_emit_size(emitter, product->depth), width = tn_i64(emitter, contraction->panel_width);
    LLVMValueRef first_column = ir_mul(emitter, panel, width);
    LLVMValueRef is_one_row = tn_emit(emitter, tn_index(emitter->graph, sym_eq(index_count(contraction->m), 1)));
    // There is a block even if there is no depth, to clear the sums.
    LLVMValueRef end = tn_emit_size(emitter, sym_max(product->depth, 1));
    LLVMValueRef step = ir_select(emitter, is_one_row, end, tn_emit_size(emitter, block_depth(emitter, product)));
    TnPanelProduct call = {.row_stride = product->row_stride, .pace = prefetch_pace(emitter, contraction, rows)};

    LLVMValueRef k = tn_begin_loop(emitter, tn_i64(emitter, 0), end, step);
    call.continues = k;
    call.depth = ir_min(emitter, step, ir_sub(emitter, depth, k));
    place_block(emitter, product, first_column, k, &call);
    LLVMValueRef is_last = ir_le(emitter, end, ir_add(emitter, k, step));
    LLVMValueRef height =
        ir_select(emitter, is_last, tn_i64(emitter, (int64_t)GROUP_TILES * contraction->tile_rows), rows.end);

    TnSpan group = {tn_begin_loop(emitter, rows.begin, rows.end, height), NULL, 1};
    group.end = ir_min(emitter, ir_add(emitter, group.begin, height), rows.end);
    LLVMValueRef skipped = ir_mul(emitter, ir_sub(emitter, group.begin, product->first_row), product->row_stride);
    call.lhs = tn_address(emitter, product->lhs, product->dtype, ir_add(emitter, skipped, k));
    call.rows = ir_sub(emitter, group.end, group.begin);
    // With one block, every group's sums can take the same place.
    LLVMValueRef above =
        ir_select(emitter, ir_le(emitter, end, step), tn_i64(emitter, 0), ir_sub(emitter, group.begin, rows.begin));
    call.sums = tn_address(emitter, product->sums, product->dtype, ir_mul(emitter, above, width));
    multiply(emitter, contraction, call, is_one_row);
    tn_begin_if(emitter, is_last);
    write_results(emitter, (Results){product, call.sums, group.begin, first_column}, group);
    tn_end_to(emitter, outer);
}

static TnSym row_length(TnArray local) { return local->sizes[local->rank - 1]; }

// The most tiles in a block.
static TnSym block_limit(const TnEmitter *emitter, const TnKernel *kernel) {
    const TnContraction *contraction = &kernel->contraction;
    TnSym row_bytes = sym_mul(index_count(contraction->k), tn_dtype_bytes(contraction->product->dtype));
    TN_EACH (producer, kernel->producers)
        row_bytes =
            sym_add(row_bytes, sym_mul(row_length((*producer)->target), tn_dtype_bytes((*producer)->target->dtype)));
    TnSym rows = sym_floordiv(sym_int(row_bytes, emitter->cpu->machine.cache_bytes[1] / 2), sym_max(row_bytes, 1));
    rows = sym_min(sym_max(rows, kernel->producers.count ? FEWEST_CHAINED_ROWS : FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS);

    return sym_ceildiv(rows, contraction->tile_rows);
}

// A range of the rows of every batch, in all panels.
static void produce_product(TnEmitter *emitter, const TnKernel *kernel, TnSpan range, TnSym block_rows) {
    const TnScopeFrame *outer = emitter->scope;
    const TnContraction *contraction = &kernel->contraction;
    Product product = product_of(emitter, kernel, block_rows);
    TnSym row = tn_loop(emitter->graph, index_count(contraction->m));
    TnSpan rows = tn_begin_range(emitter, index_append(contraction->batch, row), 1, range);
    if (place_rows(emitter, &product, rows, block_rows))
        gather_rows(emitter, &product, rows);
    LLVMValueRef panels = tn_emit_size(emitter, sym_ceildiv(product.columns, contraction->panel_width));
    finish_panel(emitter, &product, rows, tn_begin_loop(emitter, tn_i64(emitter, 0), panels, tn_i64(emitter, 1)));
    tn_end_to(emitter, outer);
}

// Its address is set so that the rows from `first_row` on fall in scratch.
static void place_local(TnEmitter *emitter, TnArray local, LLVMValueRef first_row, TnSym block_rows) {
    LLVMValueRef block =
        tn_scratch(emitter, sym_mul(sym_mul(block_rows, row_length(local)), tn_dtype_bytes(local->dtype)));
    LLVMValueRef before = ir_mul(emitter, first_row, tn_emit_size(emitter, sym_neg(row_length(local))));
    tn_map_put(&emitter->arguments, local, tn_address(emitter, block, local->dtype, before));
}

// Whether a producer may write its rows over those of the one before, which are then still in the first cache level.
// Each element must be written after the last read of it; what does not vary along the row is computed first.
static bool can_overwrite(const TnKernel *producer, TnArray given) {
    TnSym column = index_at(producer->loops, -1);
    if (producer->kind != TN_KERNEL_MAP || producer->target->dtype != given->dtype ||
        row_length(producer->target) != row_length(given))
        return false;
    TnScalars nodes = tn_kernel_nodes(producer);
    TN_EACH (item, nodes) {
        TnScalar node = *item;
        bool is_elsewhere = node->op == TN_S_LOAD && node->array == given && node->operands[1] != producer->offset;
        if ((node->variable_count || is_elsewhere) && tn_depends_on(node, column))
            return false;
    }
    return true;
}

// Runs the producers on the block's rows and gathers those, unless `prepared` says that this thread last did just that.
static void prepare_block(TnEmitter *emitter, Product *product, TnSpan rows, TnSym block_rows, LLVMValueRef prepared) {
    const TnKernel *kernel = product->kernel;
    const TnContraction *contraction = product->contraction;
    LLVMValueRef passed = tn_emit_size(emitter, sym_mul(index_number(contraction->batch), index_count(contraction->m)));
    TnSpan range = {ir_add(emitter, passed, rows.begin), ir_add(emitter, passed, rows.end), 1};
    for (int i = 0; i < kernel->producers.count; i++) {
        const TnKernel *producer = kernel->producers.items[i];
        TnArray given = i > 0 ? kernel->producers.items[i - 1]->target : NULL;
        if (given && can_overwrite(producer, given))
            tn_map_put(&emitter->arguments, producer->target, tn_array_base(emitter, given));
        else
            place_local(emitter, producer->target, range.begin, block_rows);
    }
    bool gathers = place_rows(emitter, product, rows, block_rows);
    if (!gathers && !kernel->producers.count)
        return;
    tn_begin_if(emitter, ir_ne(emitter, tn_load_lanes(emitter, prepared, TN_DTYPE_I64, 1, NULL), range.end));
    tn_store_lanes(emitter, prepared, TN_DTYPE_I64, range.end, NULL);
    TN_EACH (producer, kernel->producers) {
        if ((*producer)->kind == TN_KERNEL_CONTRACTION)
            produce_product(emitter, *producer, range, block_rows);
        else
            tn_emit_map_rows(emitter, *producer, range);
    }
    if (gathers)
        gather_rows(emitter, product, rows);
    tn_end(emitter);
}

// The rows of some tiles.
static TnSpan rows_of(TnEmitter *emitter, const TnContraction *contraction, LLVMValueRef first_tile, TnSpan tiles) {
    LLVMValueRef height = tn_i64(emitter, contraction->tile_rows),
                 count = tn_emit_size(emitter, index_count(contraction->m));
    LLVMValueRef begin = ir_mul(emitter, ir_add(emitter, first_tile, tiles.begin), height);
    return (TnSpan){begin, ir_min(emitter, ir_mul(emitter, ir_add(emitter, first_tile, tiles.end), height), count), 1};
}

TnLaunchShape tn_emit_contraction(TnEmitter *emitter, const TnKernel *kernel) {
    const TnScopeFrame *outer = emitter->scope;
    const TnContraction *contraction = &kernel->contraction;
    TnGraph *graph = emitter->graph;
    emitter->stops_at_failure = true;
    TnSym limit = block_limit(emitter, kernel);
    TnSym rows = tn_task_count(contraction->m, 1), tiles = sym_ceildiv(rows, contraction->tile_rows);
    TnSym blocks = sym_ceildiv(tiles, limit), block_tiles = sym_ceildiv(tiles, sym_max(blocks, 1));
    TnSym block_rows = sym_mul(sym_min(tiles, limit), contraction->tile_rows);
    LLVMValueRef prepared = tn_scratch(emitter, sym_int(rows, sizeof(int64_t)));
    Product product = product_of(emitter, kernel, block_rows);
    TnSym panels = sym_ceildiv(tn_task_count(contraction->n, 1), contraction->panel_width);
    TnSym block = tn_loop(graph, blocks), panel = tn_loop(graph, panels), tile = tn_loop(graph, block_tiles);
    TnIndex tasks = index_append(index_append(contraction->batch, block), tn_loop(graph, sym_mul(panels, block_tiles)));

    TnSpan own = tn_begin_range(emitter, tasks, 1, tn_own_tasks(emitter));
    LLVMValueRef first_tile = ir_mul(emitter, tn_emit_size(emitter, block), tn_emit_size(emitter, block_tiles));
    TnSpan own_rows = rows_of(emitter, contraction, first_tile, tn_whole_span(emitter, tile));
    prepare_block(emitter, &product, own_rows, block_rows, prepared);
    own = tn_begin_range(emitter, index_of(graph, 2, (TnSym[]){panel, tile}), 1, own);
    finish_panel(emitter, &product, rows_of(emitter, contraction, first_tile, own), tn_emit_size(emitter, panel));
    tn_end_to(emitter, outer);
    // With few rows, the time goes on reading the panels.
    TnSym work = sym_mul(sym_mul(index_count(contraction->batch), sym_add(rows, 8)), product.columns);
    return (TnLaunchShape){tn_task_count(tasks, 1), sym_mul(work, sym_add(product.depth, 4))};
}
