// The parts of tile ops, what makes one well formed, and block sizes.
#include "dialect/tile.h"

#include <string.h>

enum { DEFAULT_BLOCK = 32, DEFAULT_LAST_BLOCK = 256 };

bool tn_is_tile(const TnValue *value) {
    return value->type->kind == TN_TYPE_OPAQUE && strcmp(value->type->text, TN_TILE_TYPE) == 0;
}

int64_t tn_block_size(const TnOp *loop, int dim) {
    const TnAttribute *sizes = tn_op_attribute(loop, "block_sizes");
    return sizes ? sizes->items[dim].integer : dim == tn_tile_count(loop) - 1 ? DEFAULT_LAST_BLOCK : DEFAULT_BLOCK;
}

static int first_subscript(const TnOp *access) { return access->kind == TN_OP_TILE_STORE ? 2 : 1; }

int tn_subscript_count(const TnOp *access) { return tn_op_attribute(access, "slices")->count; }

TnValue *tn_subscript(const TnOp *access, int dim) {
    const TnAttribute *slices = tn_op_attribute(access, "slices");
    if (dim >= slices->count || slices->items[dim].integer)
        return NULL;
    int operand = first_subscript(access);
    for (int i = 0; i < dim; i++)
        operand += !slices->items[i].integer;
    return tn_operand(access, operand);
}

static bool is_array_of(const TnAttribute *array, TnAttributeKind kind) {
    bool fits = array && array->kind == TN_ATTRIBUTE_ARRAY;
    for (int i = 0; fits && i < array->count; i++)
        fits = array->items[i].kind == kind;
    return fits;
}

static bool is_value_tensor(const TnValue *value) { return value->type->kind == TN_TYPE_VALUE_TENSOR; }

// A tile that came any other way, as through a call, would have no loop.
static bool is_own_tile(const TnValue *value) {
    return tn_is_tile(value) && value->block && value->block->parent->kind == TN_OP_TILE_FOR;
}

static const char *block_sizes_fault(TnArena *arena, const TnOp *loop) {
    const TnAttribute *sizes = tn_op_attribute(loop, "block_sizes");
    if (sizes && (!is_array_of(sizes, TN_ATTRIBUTE_INT) || sizes->count != tn_tile_count(loop)))
        return tn_arena_format(arena, "needs one block size for each of its tiles, of which there are %d",
                               tn_tile_count(loop));
    for (int i = 0; sizes && i < sizes->count; i++)
        if (sizes->items[i].integer < 1 || sizes->items[i].integer > TN_MAX_BLOCK_SIZE)
            return tn_arena_format(arena, "needs block sizes from 1 to %d", TN_MAX_BLOCK_SIZE);
    return NULL;
}

static const char *loop_fault(TnArena *arena, const TnOp *loop) {
    const TnBlock *body = loop->region_count == 1 ? tn_op_block(loop, 0) : NULL;
    if (tn_tile_count(loop) < 1 || tn_tile_count(loop) > TN_MAX_TILE_DIMENSIONS)
        return tn_arena_format(arena, "needs 1 to %d sizes, and a result for each carried tensor",
                               TN_MAX_TILE_DIMENSIONS);
    if (!body || body->next || !body->last || body->last->kind != TN_OP_TILE_YIELD || body->last->result_count ||
        body->last->region_count)
        return "needs one block that ends with tile.yield";
    if (body->arguments.count != loop->operand_count)
        return "needs a block argument for each carried tensor and for each size";
    if (body->last->operand_count != loop->result_count)
        return tn_arena_format(arena, "carries %d, but its body yields %d", loop->result_count,
                               body->last->operand_count);
    for (int i = 0; i < loop->result_count; i++)
        if (!is_value_tensor(&loop->results[i]) || body->arguments.items[i]->type != loop->results[i].type ||
            !is_value_tensor(tn_operand(loop, i)) || !is_value_tensor(tn_operand(body->last, i)))
            return "carries only values of type !torch.vtensor, each written alike in the body and as a result";
    for (int i = loop->result_count; i < loop->operand_count; i++)
        if (tn_operand(loop, i)->type->kind != TN_TYPE_INT || !tn_is_tile(body->arguments.items[i]))
            return "needs a !torch.int for each size, and a " TN_TILE_TYPE " for each tile";
    return block_sizes_fault(arena, loop);
}

static const char *access_fault(const TnOp *access) {
    const TnAttribute *slices = tn_op_attribute(access, "slices");
    int first = first_subscript(access), count = first;
    if (!is_array_of(slices, TN_ATTRIBUTE_BOOL))
        return "needs an array of bools in its attribute 'slices'";
    for (int i = 0; i < slices->count; i++)
        count += !slices->items[i].integer;
    if (access->operand_count != count || access->result_count != 1 || access->region_count)
        return "needs an operand for each subscript that is not a slice, and one result";
    if (!is_value_tensor(tn_operand(access, 0)) || !is_value_tensor(tn_operand(access, first - 1)) ||
        !is_value_tensor(access->results))
        return "works on values of type !torch.vtensor";
    for (int i = first; i < count; i++)
        if (!is_own_tile(tn_operand(access, i)) && tn_operand(access, i)->type->kind != TN_TYPE_INT)
            return "takes as a subscript only a tile of an enclosing loop, a !torch.int or ':'";
    return NULL;
}

const char *tn_tile_fault(TnArena *arena, const TnOp *op) {
    switch (op->kind) {
    case TN_OP_TILE_FOR: return loop_fault(arena, op);
    case TN_OP_TILE_YIELD:
        return op->next || op->parent->parent->kind != TN_OP_TILE_FOR ? "must be the last op of a block of tile.for"
                                                                      : NULL;
    case TN_OP_TILE_LOAD:
    case TN_OP_TILE_STORE: return access_fault(op);
    default:
        return op->operand_count == 1 && is_own_tile(tn_operand(op, 0)) && op->result_count == 1 &&
                       op->results->type->kind == TN_TYPE_INT && !op->region_count
                   ? NULL
                   : "takes a tile of an enclosing loop, and gives a !torch.int";
    }
}

TnBlockSizes tn_module_block_sizes(TnModule *module) {
    TnBlockSizes sizes = {0};
    for (const TnOp *op = module->top; op; op = tn_op_walk(module->top, op))
        for (int i = 0; op->kind == TN_OP_TILE_FOR && i < tn_tile_count(op); i++)
            TN_PUSH(&module->arena, sizes, tn_block_size(op, i));
    return sizes;
}

bool tn_module_set_block_sizes(TnModule *module, int count, const int64_t *sizes) {
    TnDiagnostics *diagnostics = &module->context->diagnostics;
    int wanted = tn_module_block_sizes(module).count, next = 0;
    if (wanted == 0)
        return tn_error(diagnostics, module->top->location, "block sizes are given, but the program has no tile.for");
    if (count != 1 && count != wanted)
        return tn_error(diagnostics, module->top->location, "%d block sizes are given, but the program has %d tile%s",
                        count, wanted, wanted == 1 ? "" : "s");
    for (int i = 0; i < count; i++)
        if (sizes[i] < 1 || sizes[i] > TN_MAX_BLOCK_SIZE)
            return tn_error(diagnostics, module->top->location, "a block size must be from 1 to %d, but one is %lld",
                            TN_MAX_BLOCK_SIZE, (long long)sizes[i]);
    for (TnOp *op = module->top; op; op = tn_op_walk(module->top, op)) {
        if (op->kind != TN_OP_TILE_FOR)
            continue;
        TnAttribute *items = TN_NEW_ARRAY(&module->arena, TnAttribute, tn_tile_count(op));
        for (int i = 0; i < tn_tile_count(op); i++)
            items[i] = (TnAttribute){.kind = TN_ATTRIBUTE_INT, .integer = sizes[count == 1 ? 0 : next++]};
        tn_op_set_attribute(module, op,
                            (TnAttribute){"block_sizes", TN_ATTRIBUTE_ARRAY, tn_tile_count(op), .items = items});
    }
    return true;
}
