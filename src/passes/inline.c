// Replaces calls with the bodies of their callees, and torch-mlir's shape calculations with the ops that they wrap.
//
// Callees are finished before their callers, so a copy needs no further inlining. A function that is recursive, or that
// calls one that is, is never finished, and calls of it stay.
#include "dialect/builder.h"
#include "dialect/symbols.h"
#include "dialect/verify.h"
#include "passes/cleanup.h"
#include "passes/retype.h"

#include <string.h>

enum { MOST_COPIED_OPS = 1 << 22, DEEPEST_REGIONS = 190 };

typedef struct Function {
    TnOp *op;
    TN_VECTOR(TnOp *) calls;
    TN_VECTOR(struct Function *) callers; // one entry for each call
    int unfinished_calls;
    int size, depth; // once its calls are inlined
} Function;

typedef struct Inliner {
    TnModule *module;
    TnArena arena;
    TnSymbolIndex symbols;
    TnMap function_of;
    TN_VECTOR(Function *) functions, order;
    int copied;
} Inliner;

static Function *callee_of(Inliner *inliner, const TnOp *call) {
    TnOp *callee = tn_find_symbol(&inliner->symbols, call, tn_op_string(call, "callee"));
    return callee && !call->is_ill_typed ? tn_map_get(&inliner->function_of, callee) : NULL;
}

static void find_calls(Inliner *inliner) {
    TnOp *top = inliner->module->top;
    for (TnOp *op = top; op; op = tn_op_walk(top, op)) {
        if (op->kind != TN_OP_FUNC || !tn_op_block(op, 0))
            continue;
        Function *function = TN_NEW(&inliner->arena, Function);
        function->op = op;
        tn_map_put(&inliner->function_of, op, function);
        TN_PUSH(&inliner->arena, inliner->functions, function);
    }
    for (TnOp *op = top; op; op = tn_op_walk(top, op)) {
        Function *callee = op->kind == TN_OP_CALL ? callee_of(inliner, op) : NULL;
        TnOp *enclosing = callee ? tn_enclosing_function(op) : NULL;
        if (!enclosing)
            continue;
        Function *caller = tn_map_get(&inliner->function_of, enclosing);
        TN_PUSH(&inliner->arena, caller->calls, op);
        TN_PUSH(&inliner->arena, callee->callers, caller);
        caller->unfinished_calls++;
    }
}

static int depth_of(const TnOp *op) {
    int depth = 0;
    for (; op->parent; op = op->parent->parent)
        depth++;
    return depth;
}

// A callee's symbols stand for other sizes in each call, so its statements about them are not copied.
static void drop_shape_statements(TnOp *copy) {
    for (TnOp *op = copy, *next; op; op = next) {
        next = tn_op_walk(copy, op);
        if (op->kind == TN_OP_BIND_SHAPE)
            tn_op_erase(op);
    }
}

static void copy_body(TnModule *module, TnOp *call, const TnBlock *body) {
    TnMap mapping = {0};
    for (int i = 0; i < call->operand_count; i++)
        tn_map_put(&mapping, body->arguments.items[i], tn_operand(call, i));
    for (const TnOp *op = body->first; op->next; op = op->next) {
        TnOp *copy = tn_op_clone(module, op, &mapping);
        tn_op_insert(copy, call->parent, call);
        drop_shape_statements(copy);
    }
    for (int i = 0; i < call->result_count; i++) {
        TnValue *original = tn_operand(body->last, i), *result = tn_map_get(&mapping, original);
        if (result->op && result->id > call->results[i].id && original->op && call->results[i].name)
            result->name = call->results[i].name;
        tn_value_replace_uses(&call->results[i], result);
    }
    tn_op_erase(call);
    tn_map_free(&mapping);
}

// The finished callee of the call, if its body can be copied; else NULL.
static const Function *inlinable_callee(Inliner *inliner, const TnOp *call) {
    const Function *callee = callee_of(inliner, call);
    const TnBlock *body = tn_op_block(callee->op, 0);
    return callee->unfinished_calls || body->next || body->last->kind != TN_OP_RETURN ? NULL : callee;
}

// Finds the size and the depth that the function will have, so that too much is refused before anything is copied.
static bool measure(Inliner *inliner, Function *function) {
    int own_depth = depth_of(function->op);
    for (const TnOp *op = function->op; op; op = tn_op_walk(function->op, op)) {
        int depth = op->region_count ? depth_of(op) - own_depth : 0;
        function->depth = depth > function->depth ? depth : function->depth;
        function->size++;
    }
    TN_EACH (call, function->calls) {
        const Function *callee = inlinable_callee(inliner, *call);
        if (!callee)
            continue;
        int depth = depth_of(*call) - own_depth - 1 + callee->depth;
        function->depth = depth > function->depth ? depth : function->depth;
        function->size += callee->size;
        inliner->copied += callee->size;
        bool is_too_deep = own_depth + depth > DEEPEST_REGIONS;
        if (is_too_deep || inliner->copied > MOST_COPIED_OPS)
            return tn_error(&inliner->module->context->diagnostics, (*call)->location,
                            is_too_deep ? "inlining @%s would nest regions more than %d deep"
                                        : "inlining @%s would copy more than %d ops in all",
                            tn_function_name(callee->op), is_too_deep ? DEEPEST_REGIONS : MOST_COPIED_OPS);
    }
    return true;
}

// Callees come before their callers, and the functions that are never finished come last.
static void put_in_order(Inliner *inliner) {
    TN_EACH (function, inliner->functions)
        if (!(*function)->unfinished_calls)
            TN_PUSH(&inliner->arena, inliner->order, *function);
    for (int i = 0; i < inliner->order.count; i++)
        TN_EACH (caller, inliner->order.items[i]->callers)
            if (--(*caller)->unfinished_calls == 0)
                TN_PUSH(&inliner->arena, inliner->order, *caller);
    TN_EACH (function, inliner->functions)
        if ((*function)->unfinished_calls)
            TN_PUSH(&inliner->arena, inliner->order, *function);
}

static void erase_unneeded_callees(Inliner *inliner) {
    TnMap referenced = tn_referenced_symbols(inliner->module);
    TN_EACH (function, inliner->functions) {
        TnOp *op = (*function)->op;
        if ((*function)->callers.count && tn_symbol_is_private(op) &&
            !tn_map_get(&referenced, tn_name(inliner->module->context, tn_function_name(op))))
            tn_op_erase(op);
    }
    tn_map_free(&referenced);
}

bool tn_inline_calls(TnModule *module) {
    Inliner inliner = {module};
    find_calls(&inliner);
    put_in_order(&inliner);
    bool ok = true;
    TN_EACH (function, inliner.order)
        ok = ok && measure(&inliner, *function);
    for (int i = 0; ok && i < inliner.order.count; i++) {
        TN_EACH (call, inliner.order.items[i]->calls) {
            const Function *callee = inlinable_callee(&inliner, *call);
            if (callee)
                copy_body(module, *call, tn_op_block(callee->op, 0));
        }
    }
    if (ok)
        erase_unneeded_callees(&inliner);
    tn_symbol_index_free(&inliner.symbols);
    tn_map_free(&inliner.function_of);
    tn_arena_free(&inliner.arena);
    return ok;
}

// The terminator of the body of a shape or dtype calculation, if what it yields can stand for the results; else NULL.
static const TnOp *yield_of_calculation(const TnOp *op) {
    if (op->region_count != 2 ||
        (strcmp(op->name, "torch.shape.calculate") != 0 && strcmp(op->name, "torch.dtype.calculate") != 0))
        return NULL;
    const TnBlock *body = tn_op_block(op, 0);
    bool fits =
        body && !body->next && !body->arguments.count && body->last && body->last->operand_count == op->result_count;
    for (int i = 0; fits && i < op->result_count; i++) {
        const TnType *type = tn_operand(body->last, i)->type, *wanted = op->results[i].type;
        fits = tn_type_is_tensor(wanted) ? type->kind == wanted->kind && tn_types_are_compatible(type, wanted)
                                         : type == wanted || wanted->kind == TN_TYPE_NUMBER;
    }
    return fits ? body->last : NULL;
}

bool tn_drop_calculations(TnModule *module) {
    bool has_dropped = false;
    for (TnOp *op = module->top, *last_kept = op; op; op = tn_op_walk(module->top, last_kept)) {
        const TnOp *yield = yield_of_calculation(op);
        if (!yield) {
            last_kept = op;
            continue;
        }
        for (TnOp *inner; (inner = yield->parent->first) != yield;) {
            tn_op_detach(inner);
            tn_op_insert(inner, op->parent, op);
        }
        for (int i = 0; i < op->result_count; i++)
            tn_replace_value(module, &op->results[i], tn_operand(yield, i));
        tn_op_erase(op);
        has_dropped = true;
    }
    return has_dropped;
}
