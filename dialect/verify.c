// The structural verifier. An op that holds regions answers for their terminators too, so a faulty op can be set aside
// without making the one around it faulty.
#include "dialect/verify.h"

#include "dialect/builder.h"
#include "dialect/symbols.h"
#include "dialect/text/form.h"
#include "dialect/text/registry.h"
#include "dialect/text/spelling.h"
#include "dialect/tile.h"

#include <string.h>

typedef struct Verifier {
    TnDiagnostics *diagnostics;
    TnForms forms;
    TnSymbolIndex symbols;
} Verifier;

TN_PRINTF(3) static bool fault(Verifier *verifier, const TnOp *op, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = tn_arena_vformat(&verifier->forms.arena, format, arguments);
    va_end(arguments);
    return tn_error(verifier->diagnostics, op->location, "%s %s", op->name, message);
}

static const char *plural(int count) { return count == 1 ? "" : "s"; }

bool tn_types_are_compatible(const TnType *a, const TnType *b) {
    if (!tn_type_is_tensor(a) || !tn_type_is_tensor(b) ||
        (a->dtype != b->dtype && a->dtype != TN_DTYPE_NONE && b->dtype != TN_DTYPE_NONE))
        return false;
    if (a->count == TN_UNKNOWN || b->count == TN_UNKNOWN)
        return true;
    bool is_compatible = a->count == b->count;
    for (int i = 0; is_compatible && i < a->count; i++)
        is_compatible = a->sizes[i] == b->sizes[i] || a->sizes[i] == TN_UNKNOWN || b->sizes[i] == TN_UNKNOWN;
    return is_compatible;
}

static bool check_operand_count(Verifier *verifier, const TnOp *op, int first, int wanted, const char *receiver) {
    int count = op->operand_count - first;
    return count == wanted ||
           fault(verifier, op, "passes %d value%s, but %s takes %d", count, plural(count), receiver, wanted);
}

static bool check_passed(Verifier *verifier, const TnOp *op, int index, const TnType *wanted, const char *receiver) {
    const TnType *type = tn_operand(op, index)->type;
    TnArena *arena = &verifier->forms.arena;
    bool is_exact = op->kind == TN_OP_RETURN || op->kind == TN_OP_CALL;
    return type == wanted || (!is_exact && type->kind == wanted->kind && tn_types_are_compatible(type, wanted)) ||
           fault(verifier, op, "passes %s as operand %d, but %s takes %s", tn_type_text(arena, type), index, receiver,
                 tn_type_text(arena, wanted));
}

// The operands of `op` from `first` up become the results of `owner`.
static bool check_feeds_results(Verifier *verifier, const TnOp *op, int first, const TnOp *owner) {
    bool ok = check_operand_count(verifier, op, first, owner->result_count, owner->name);
    for (int i = 0; ok && i < owner->result_count; i++)
        ok = check_passed(verifier, op, first + i, owner->results[i].type, owner->name);
    return ok;
}

static bool check_operand_kind(Verifier *verifier, const TnOp *op, int index, TnTypeKind kind) {
    return (index < op->operand_count && tn_operand(op, index)->type->kind == kind) ||
           fault(verifier, op, "needs a !torch.%s as operand %d", tn_type_keyword(kind), index);
}

static bool check_result_kind(Verifier *verifier, const TnOp *op, TnTypeKind kind) {
    return (op->result_count == 1 && op->results->type->kind == kind) ||
           fault(verifier, op, "must give one !torch.%s", tn_type_keyword(kind));
}

// The terminator of a region that must be a single block; NULL after a fault.
static const TnOp *check_body(Verifier *verifier, const TnOp *op, int region, int argument_count,
                              const char *terminator) {
    const TnBlock *block = region < op->region_count ? tn_op_block(op, region) : NULL;
    if (!block || block->next || !block->last || strcmp(block->last->name, terminator) != 0)
        fault(verifier, op, "needs one block that ends with %s in each region", terminator);
    else if (block->arguments.count != argument_count)
        fault(verifier, op, "needs a block with %d argument%s", argument_count, plural(argument_count));
    else if (block->last->result_count || block->last->region_count)
        fault(verifier, block->last, "cannot have results or regions");
    else
        return block->last;
    return NULL;
}

static bool check_if(Verifier *verifier, const TnOp *op) {
    bool ok = check_operand_kind(verifier, op, 0, TN_TYPE_BOOL);
    for (int region = 0; ok && region < 2; region++) {
        const TnOp *yield = check_body(verifier, op, region, 0, "torch.prim.If.yield");
        ok = yield && check_feeds_results(verifier, yield, 0, op);
    }
    return ok;
}

static bool check_loop(Verifier *verifier, const TnOp *op) {
    if (!check_operand_kind(verifier, op, 0, TN_TYPE_INT) || !check_operand_kind(verifier, op, 1, TN_TYPE_BOOL) ||
        !check_feeds_results(verifier, op, 2, op))
        return false;
    const TnOp *condition = check_body(verifier, op, 0, op->result_count + 1, "torch.prim.Loop.condition");
    if (!condition || !check_operand_kind(verifier, condition, 0, TN_TYPE_BOOL) ||
        !check_feeds_results(verifier, condition, 1, op))
        return false;
    TnValue *const *arguments = tn_op_block(op, 0)->arguments.items;
    bool ok = arguments[0]->type->kind == TN_TYPE_INT || fault(verifier, op, "counts its iterations in a !torch.int");
    for (int i = 0; ok && i < op->result_count; i++)
        ok = check_passed(verifier, op, i + 2, arguments[i + 1]->type, "its body");
    return ok;
}

static bool check_scan(Verifier *verifier, const TnOp *op) {
    const TnAttribute *carries = tn_op_attribute(op, "carry_count"), *inputs = tn_op_attribute(op, "input_count");
    if (!carries || !inputs || carries->kind != TN_ATTRIBUTE_INT || inputs->kind != TN_ATTRIBUTE_INT ||
        carries->integer < 0 || carries->integer > op->result_count || inputs->integer < 1 ||
        inputs->integer != op->operand_count - carries->integer || op->region_count != 1)
        return fault(verifier, op, "needs one region, and a carry_count and an input_count that fit its operands");
    const TnOp *yield = check_body(verifier, op, 0, op->operand_count, "tenon.yield");
    return yield && check_operand_count(verifier, yield, 0, op->result_count, op->name);
}

static bool has_tuple(const TnOp *op, const char *name) {
    const TnAttribute *attribute = tn_op_attribute(op, name);
    return attribute && attribute->kind == TN_ATTRIBUTE_TYPE && attribute->type->kind == TN_TYPE_TUPLE;
}

static bool has_signature(const TnOp *function) {
    return function->kind == TN_OP_FUNC && function->region_count == 1 && tn_function_name(function) &&
           has_tuple(function, "function_results") &&
           (tn_op_block(function, 0) || has_tuple(function, TN_DECLARED_ARGUMENTS));
}

// An op of a dialect that Tenon does not know may be a terminator.
static bool may_end_function(const TnOp *op) {
    return op &&
           (op->kind == TN_OP_RETURN || (op->kind == TN_OP_OTHER && !op->is_operator && !op->result_count &&
                                         !tn_starts_with(op->name, "torch.") && strcmp(op->name, TN_UNREADABLE) != 0));
}

static bool check_return(Verifier *verifier, const TnOp *op, const TnOp *function) {
    const TnType *results = tn_function_results(function);
    bool ok = check_operand_count(verifier, op, 0, results->count, "the function's signature");
    for (int i = 0; ok && i < results->count; i++)
        ok = check_passed(verifier, op, i, results->members[i], "the function's signature");
    return ok && (!(op->result_count || op->region_count) || fault(verifier, op, "cannot have results or regions"));
}

static bool check_dictionaries(Verifier *verifier, const TnOp *function, const char *name, int count) {
    const TnAttribute *list = tn_op_attribute(function, name);
    bool ok = !list || (list->kind == TN_ATTRIBUTE_ARRAY && list->count == count);
    for (int i = 0; list && ok && i < count; i++)
        ok = list->items[i].kind == TN_ATTRIBUTE_DICTIONARY;
    return ok || fault(verifier, function, "needs %d dictionaries in '%s'", count, name);
}

static int argument_count(const TnOp *function) {
    const TnBlock *entry = tn_op_block(function, 0);
    return entry ? entry->arguments.count : tn_op_attribute(function, TN_DECLARED_ARGUMENTS)->type->count;
}

static bool check_function(Verifier *verifier, const TnOp *function) {
    if (!has_signature(function) || function->operand_count || function->result_count)
        return fault(verifier, function, "needs a name, a type and one region, and no operands or results");
    if (!check_dictionaries(verifier, function, "arg_attrs", argument_count(function)) ||
        !check_dictionaries(verifier, function, "res_attrs", tn_function_results(function)->count))
        return false;
    for (const TnBlock *block = tn_op_block(function, 0); block; block = block->next) {
        if (!may_end_function(block->last))
            return fault(verifier, function, "@%s must end with a return", tn_function_name(function));
        if (block->last->kind == TN_OP_RETURN && !check_return(verifier, block->last, function))
            return false;
    }
    return true;
}

static bool check_call(Verifier *verifier, const TnOp *call) {
    const char *name = tn_op_string(call, "callee");
    const TnOp *callee = tn_find_symbol(&verifier->symbols, call, name);
    if (!callee || !has_signature(callee))
        return fault(verifier, call, "refers to @%s, which is not a function of this module", name);
    const TnBlock *entry = tn_op_block(callee, 0);
    bool ok = check_operand_count(verifier, call, 0, argument_count(callee), "the callee");
    for (int i = 0; ok && i < call->operand_count; i++)
        ok = check_passed(verifier, call, i,
                          entry ? entry->arguments.items[i]->type
                                : tn_op_attribute(callee, TN_DECLARED_ARGUMENTS)->type->members[i],
                          "the callee");
    const TnType *results = tn_function_results(callee);
    bool has_same_results = results->count == call->result_count;
    for (int i = 0; has_same_results && i < results->count; i++)
        has_same_results = results->members[i] == call->results[i].type;
    return ok && (has_same_results || fault(verifier, call, "has other results than @%s", name));
}

static bool check_terminator(Verifier *verifier, const TnOp *op, TnOpKind parent, const char *parent_name) {
    return (!op->next && op->parent->parent->kind == parent) ||
           fault(verifier, op, "must be the last op of a block of %s", parent_name);
}

static bool check_copy(Verifier *verifier, const TnOp *op, TnTypeKind from, TnTypeKind to) {
    if (!check_operand_kind(verifier, op, 0, from) || !check_result_kind(verifier, op, to))
        return false;
    const TnType *source = tn_operand(op, 0)->type, *copy = op->results->type;
    bool is_same = source->dtype == copy->dtype && source->count == copy->count;
    for (int i = 0; is_same && i < source->count; i++)
        is_same = source->sizes[i] == copy->sizes[i];
    return is_same || fault(verifier, op, "must keep the dtype and the sizes of its operand");
}

static bool check_number(Verifier *verifier, const TnOp *op) {
    const TnAttribute *value = tn_op_attribute(op, "value");
    return (value && (value->kind == TN_ATTRIBUTE_INT || value->kind == TN_ATTRIBUTE_FLOAT) && !op->operand_count &&
            !op->region_count)
               ? check_result_kind(verifier, op, TN_TYPE_NUMBER)
               : fault(verifier, op, "needs a number in its attribute 'value', and no operands");
}

// Written in the syntax that kernels share, a known op has one operand for each of its parameters.
static bool check_kernel(Verifier *verifier, const TnOp *op) {
    if (op->schema || op->is_operator || op->syntax != TN_SYNTAX_CUSTOM)
        return true;
    const TnRegisteredOp *registered = tn_registered_op(op->name);
    if (!registered)
        return true;
    int operands = tn_registered_count(registered->operands), results = tn_registered_count(registered->results);
    if (op->operand_count != operands)
        return fault(verifier, op, "needs %d operand%s (%s), but has %d", operands, plural(operands),
                     registered->operands, op->operand_count);
    return op->result_count == results ||
           fault(verifier, op, "needs %d result%s, but has %d", results, plural(results), op->result_count);
}

static bool check_kind(Verifier *verifier, const TnOp *op) {
    const char *tile_fault = tn_is_tile_op(op) ? tn_tile_fault(&verifier->forms.arena, op) : NULL;
    if (tile_fault)
        return fault(verifier, op, "%s", tile_fault);
    switch (op->kind) {
    case TN_OP_OTHER: return check_kernel(verifier, op);
    case TN_OP_MODULE:
        return (op->region_count == 1 && tn_op_block(op, 0) && !tn_op_block(op, 0)->next &&
                !tn_op_block(op, 0)->arguments.count && !op->operand_count && !op->result_count) ||
               fault(verifier, op, "needs one block, and no arguments, operands or results");
    case TN_OP_FUNC: return check_function(verifier, op);
    case TN_OP_CALL: return check_call(verifier, op);
    case TN_OP_RETURN: return check_terminator(verifier, op, TN_OP_FUNC, "func.func");
    case TN_OP_CONSTANT_INT: return check_result_kind(verifier, op, TN_TYPE_INT);
    case TN_OP_CONSTANT_FLOAT: return check_result_kind(verifier, op, TN_TYPE_FLOAT);
    case TN_OP_CONSTANT_NUMBER: return check_number(verifier, op);
    case TN_OP_CONSTANT_BOOL: return check_result_kind(verifier, op, TN_TYPE_BOOL);
    case TN_OP_CONSTANT_STRING: return check_result_kind(verifier, op, TN_TYPE_STRING);
    case TN_OP_CONSTANT_DEVICE: return check_result_kind(verifier, op, TN_TYPE_DEVICE);
    case TN_OP_CONSTANT_NONE: return check_result_kind(verifier, op, TN_TYPE_NONE);
    case TN_OP_VALUE_LITERAL: return check_result_kind(verifier, op, TN_TYPE_VALUE_TENSOR);
    case TN_OP_LITERAL: return check_result_kind(verifier, op, TN_TYPE_TENSOR);
    case TN_OP_LIST: return check_result_kind(verifier, op, TN_TYPE_LIST);
    case TN_OP_TUPLE: return check_result_kind(verifier, op, TN_TYPE_TUPLE);
    case TN_OP_TUPLE_UNPACK: return op->operand_count == 1 || fault(verifier, op, "needs 1 operand");
    case TN_OP_IF: return check_if(verifier, op);
    case TN_OP_IF_YIELD: return check_terminator(verifier, op, TN_OP_IF, "torch.prim.If");
    case TN_OP_LOOP: return check_loop(verifier, op);
    case TN_OP_LOOP_CONDITION: return check_terminator(verifier, op, TN_OP_LOOP, "torch.prim.Loop");
    case TN_OP_SCAN: return check_scan(verifier, op);
    case TN_OP_YIELD: return check_terminator(verifier, op, TN_OP_SCAN, "tenon.scan");
    case TN_OP_STATIC_CAST:
        return (tn_type_is_tensor(tn_operand(op, 0)->type) && tn_type_is_tensor(op->results->type)) ||
               fault(verifier, op, "must take a tensor and give one");
    case TN_OP_COPY_TO_TENSOR: return check_copy(verifier, op, TN_TYPE_VALUE_TENSOR, TN_TYPE_TENSOR);
    case TN_OP_COPY_TO_VALUE: return check_copy(verifier, op, TN_TYPE_TENSOR, TN_TYPE_VALUE_TENSOR);
    case TN_OP_OVERWRITE:
        return (tn_type_is_tensor(tn_operand(op, 0)->type) && tn_type_is_tensor(tn_operand(op, 1)->type)) ||
               fault(verifier, op, "must take two tensors");
    case TN_OP_SYMBOLIC_INT: return check_result_kind(verifier, op, TN_TYPE_INT);
    default: return true;
    }
}

static bool check_op(Verifier *verifier, const TnOp *op) {
    const TnForm *form = op->is_operator ? NULL : tn_form_of(&verifier->forms, op->name);
    // Ops of other dialects are not Tenon's to judge.
    bool is_known = op->kind != TN_OP_OTHER || (form && tn_starts_with(op->name, "torch."));
    const char *misfit = form && is_known ? tn_form_misfit(&verifier->forms, form, op) : NULL;
    if (misfit)
        return fault(verifier, op, "%s", misfit);
    const char *symbol = op->parent->parent->kind == TN_OP_MODULE ? tn_op_string(op, "sym_name") : NULL;
    if (symbol && tn_find_symbol(&verifier->symbols, op, symbol) != op)
        return fault(verifier, op, "defines @%s a second time", symbol);
    return check_kind(verifier, op);
}

static void free_verifier(Verifier *verifier) {
    tn_forms_free(&verifier->forms);
    tn_symbol_index_free(&verifier->symbols);
}

bool tn_module_verify(TnModule *module) {
    Verifier verifier = {&module->context->diagnostics};
    bool ok = true;
    for (const TnOp *op = module->top; (op = tn_op_walk(module->top, op));)
        ok &= check_op(&verifier, op);
    free_verifier(&verifier);
    return ok;
}

static void set_aside(TnModule *module, TnOp *op) {
    op->name = tn_name(module->context, TN_UNREADABLE);
    op->kind = TN_OP_OTHER;
    op->schema = NULL;
    op->syntax = TN_SYNTAX_GENERIC;
}

static void repair_returns(Verifier *verifier, TnModule *module, TnOp *function) {
    const TnType *results = tn_function_results(function);
    for (TnBlock *block = tn_op_block(function, 0); block; block = block->next) {
        TnOp *last = block->last;
        if (may_end_function(last) && (last->kind != TN_OP_RETURN || check_return(verifier, last, function)))
            continue;
        TnBuilder builder = {module, block, NULL, function->location};
        TnOp *unknown = tn_build(&builder, TN_UNREADABLE, 0, NULL, results->count, results->members);
        TnValue **values = TN_NEW_ARRAY(&module->arena, TnValue *, results->count);
        for (int i = 0; i < results->count; i++)
            values[i] = &unknown->results[i];
        tn_build(&builder, "func.return", results->count, values, 0, NULL);
    }
}

void tn_module_repair(TnModule *module) {
    TnDiagnostics ignored = {0};
    Verifier verifier = {&ignored};
    // The second round finds the calls of functions that the first set aside.
    for (int round = 0; round < 2; round++) {
        for (TnOp *op = module->top; (op = tn_op_walk(module->top, op));) {
            if (has_signature(op))
                repair_returns(&verifier, module, op);
            if (!check_op(&verifier, op))
                set_aside(module, op);
        }
    }
    free_verifier(&verifier);
    tn_diagnostics_free(&ignored);
}
