// Walks each function in order, giving every op the current values of its operands and turning its writes into new
// values. passes/functionalize/alias.h has the model of memory.
#include "passes/functionalize/functionalize.h"

#include "dialect/strides.h"
#include "dialect/symbols.h"
#include "dtype_rules/apply.h"
#include "dtype_rules/row.h"
#include "infer/infer.h"
#include "passes/effects.h"
#include "passes/functionalize/visit.h"
#include "passes/statistics.h"

#include <string.h>

static bool writes_tensor(const TnParam *param) { return param->is_written && param->type == TN_PARAM_TENSOR; }

static bool writes_tensors(const TnSchema *schema) {
    for (int i = 0; i < schema->param_count; i++)
        if (writes_tensor(&schema->params[i]))
            return true;
    return false;
}

static bool writes_operands(const TnOp *op) {
    return op->schema && writes_tensors(op->schema) && !(op->schema->def && op->schema->def->updates_statistics);
}

// An overwrite of a value is what this pass leaves, and is final.
bool tn_op_mutates(const TnOp *op) {
    if (op->kind == TN_OP_OVERWRITE)
        return tn_operand(op, 1)->type->kind == TN_TYPE_TENSOR;
    return writes_operands(op) || tn_updates_statistics(op);
}

typedef TN_VECTOR(TnAlias *) Aliases;

static void add_tensors(TnMemory *memory, Aliases *list, TnAlias *alias) {
    if (alias && alias->storage)
        TN_PUSH(&memory->arena, *list, alias);
    for (int i = 0; alias && !alias->storage && i < alias->item_count; i++)
        add_tensors(memory, list, alias->items[i]);
}

void tn_visit_uncertain(const Visit *visit) {
    for (int i = 0; i < visit->op->result_count; i++) {
        TnValue *result = &visit->op->results[i];
        if (!tn_type_holds_tensors(result->type))
            continue;
        TnAlias *alias = tn_alias_fresh(visit->memory, result, result->whole);
        for (int j = 0; j < visit->op->operand_count; j++)
            tn_alias_may_share(visit->memory, alias, visit->operands[j]);
    }
}

void tn_visit_fresh(const Visit *visit) {
    for (int i = 0; i < visit->op->result_count; i++) {
        TnValue *result = &visit->op->results[i];
        if (tn_type_is_tensor(result->type))
            tn_alias_fresh(visit->memory, result, result->whole);
    }
}

static void add_home(TnMemory *memory, TnAlias *alias, TnValue *home) {
    alias->storage->home = home;
    TN_PUSH(&memory->arena, memory->homes, (TnContents){alias->storage, alias->value});
}

// A mutable literal is a new tensor each time; a value literal that is written to is the program's state.
static void visit_literal(const Visit *visit) {
    TnMemory *memory = visit->memory;
    TnOp *op = visit->op;
    const TnAttribute *value = tn_op_attribute(op, "value");
    const TnTensorData *data = value && value->kind == TN_ATTRIBUTE_TENSOR ? value->tensor : NULL;
    TnAlias *alias = tn_alias_fresh(memory, op->results, op->results->whole);
    if (op->kind == TN_OP_VALUE_LITERAL && op->parent->parent->kind == TN_OP_FUNC)
        add_home(memory, alias, op->results);
    op->name = tn_name(memory->module->context, "torch.vtensor.literal");
    op->kind = TN_OP_VALUE_LITERAL;
    if (data)
        op->results->type =
            tn_type_tensor(memory->module->context, TN_TYPE_VALUE_TENSOR, data->dtype, data->rank, data->sizes);
}

// The result holds the operand's value, but is another tensor.
static void visit_copy(const Visit *visit) {
    TnMemory *memory = visit->memory;
    TnValue *result = visit->op->results;
    TnValue *value = tn_value_as_type(memory->module, tn_operand(visit->op, 0), result->type, visit->op);
    TnAlias *copy = tn_alias_fresh(memory, result, result->whole);
    copy->value = copy->storage->contents = value;
    tn_op_erase(visit->op);
}

static void bind_item(const Visit *visit, TnValue *result, int64_t index) {
    TnAlias *item = visit->operands[0]->items[index];
    bind(visit->memory, result, item);
    if (item)
        tn_alias_remember(visit->memory, item, result);
}

// Unpacks a list or a tuple, or takes one item.
static void visit_extraction(const Visit *visit) {
    TnOp *op = visit->op;
    const TnAlias *container = visit->operands[0];
    const TnInfo *index = op->operand_count > 1 ? tn_operand(op, 1)->info : NULL;
    int count = container ? container->item_count : 0;
    if (!container) {
        tn_visit_fresh(visit);
    } else if (!index && !container->storage && op->result_count == count) {
        for (int i = 0; i < count; i++)
            bind_item(visit, &op->results[i], i);
    } else if (index && !container->storage && index->kind == TN_INFO_INT && sym_is_constant(index->scalar) &&
               index->scalar->value >= -count && index->scalar->value < count) {
        bind_item(visit, op->results, tn_from_end(index->scalar->value, count));
    } else {
        tn_visit_uncertain(visit);
    }
}

// A list that is changed in place no longer has known items.
static void visit_container_op(const Visit *visit) {
    TnAlias *list = visit->op->schema->params[0].is_written ? visit->operands[0] : NULL;
    if (list && !list->storage) {
        TnAlias known = *list;
        list->storage = tn_alias_fresh(visit->memory, list->value, NULL)->storage;
        tn_alias_may_share(visit->memory, list, &known);
    }
    for (int i = 1; list && i < visit->op->operand_count; i++)
        tn_alias_may_share(visit->memory, list, visit->operands[i]);
    tn_visit_uncertain(visit);
}

const TnSchema *tn_functional_form(TnSchemaSource schemas, const TnSchema *schema) {
    const char *name = schema->name, *overload = strrchr(name, '.');
    int length = (int)(overload - name) - (overload[-1] == '_');
    TnText candidate = {0};
    tn_text_format(&candidate, "%.*s_functional%s", length, name, overload);
    const TnSchema *found = schemas.find(schemas.table, tn_text_string(&candidate));
    tn_text_clear(&candidate);
    tn_text_format(&candidate, "%.*s%s", length, name, overload);
    if (!found && overload[-1] == '_')
        found = schemas.find(schemas.table, tn_text_string(&candidate));
    tn_text_free(&candidate);
    return found;
}

typedef TN_VECTOR(TnTerm) Terms;

static void add_terms(TnRewrite *op, Terms *list, TnTerm term) {
    if (t_info(term)->kind != TN_INFO_LIST)
        TN_PUSH(t_arena(op), *list, term);
    for (int i = 0; t_info(term)->kind == TN_INFO_LIST && i < t_length(term); i++)
        add_terms(op, list, t_item(term, i));
}

// The op's own new results, then the new value of each tensor that it writes. With no functional form the op itself
// stays, and counts as returning that value.
static Terms functional_results(const Visit *visit, int target_count) {
    TnRewrite *op = visit->rewrite;
    const TnSchema *schema = visit->op->schema;
    Terms terms = {0};
    if (schema->def && schema->def->kind == TN_ROW_FOREACH) {
        for (int i = 0; i < target_count; i++)
            add_terms(op, &terms, t_call_base(op, i));
        return terms;
    }
    const TnSchema *base = schema->def && schema->def->kind != TN_ROW_ALIAS ? tn_schema_base(schema) : NULL;
    if (base && !writes_tensors(base)) {
        add_terms(op, &terms, t_call_base(op, -1));
    } else {
        const TnSchema *form = tn_functional_form(op->module->context->schemas, schema);
        add_terms(op, &terms, t_forward(op, (form ? form : schema)->name, 0, NULL));
    }
    return terms;
}

// In place, the result is cast to the tensor's own dtype.
static TnValue *emit_as(TnRewrite *op, TnTerm term, TnValue *old) {
    TnDtype dtype = tn_info_dtype(old->info);
    if (dtype == TN_DTYPE_NONE || tn_info_dtype(t_info(term)) == TN_DTYPE_NONE)
        term = T_CALL(op, "aten.type_as", term, t_value(op, old));
    else
        term = t_cast(term, dtype);
    return t_stopped(op) ? NULL : tn_rewrite_emit(term);
}

static bool has_other_shape(const TnInfo *a, const TnInfo *b) {
    bool differs = a->rank != b->rank && a->rank != TN_UNKNOWN && b->rank != TN_UNKNOWN;
    for (int i = 0; a->rank == b->rank && i < a->rank; i++)
        differs |= sym_proves(sym_ne(a->sizes[i], b->sizes[i]));
    return differs;
}

static bool is_empty(const TnInfo *tensor) {
    for (int i = 0; i < tensor->rank; i++)
        if (sym_is(tensor->sizes[i], 0))
            return true;
    return false;
}

// An `out` tensor that is empty or of another shape is resized, and so gets new memory.
static TnAlias *write_target(TnMemory *memory, TnAlias *target, TnValue *old, TnValue *value,
                             const TnWholeType *whole) {
    if (!has_other_shape(old->info, value->info) && is_empty(old->info) == is_empty(value->info)) {
        tn_alias_write(memory, target, value);
        return target;
    }
    TnAlias *resized = tn_alias_fresh(memory, value, whole);
    tn_alias_move(memory, target, resized);
    return resized;
}

static void visit_write(const Visit *visit) {
    TnMemory *memory = visit->memory;
    TnOp *op = visit->op;
    Aliases targets = {0};
    int own_count = 0;
    for (int i = 0; i < op->schema->param_count; i++)
        if (writes_tensor(&op->schema->params[i]))
            add_tensors(memory, &targets, visit->operands[i]);
    for (int i = 0; i < op->result_count; i++)
        own_count += !op->schema->results[i].is_written;
    Terms terms = functional_results(visit, targets.count);
    if (terms.count != own_count + targets.count)
        t_decline(visit->rewrite, "it has no form that returns what it writes");
    TnValue **old = TN_NEW_ARRAY(&memory->arena, TnValue *, targets.count);
    for (int i = 0; i < targets.count; i++)
        old[i] = tn_alias_read(memory, targets.items[i]);
    for (int i = 0; i < targets.count && !t_stopped(visit->rewrite) && !memory->has_failed; i++) {
        TnTerm term = terms.items[own_count + i];
        if (tn_schema_base(op->schema) && tn_schema_base(op->schema)->def->fills_any_shape)
            term = t_reshape(term, t_result_sizes(visit->rewrite, 0));
        TnValue *value = emit_as(visit->rewrite, term, old[i]);
        if (value && !value->name && value->op && own_count + i < op->result_count)
            value->name = op->results[own_count + i].name;
        if (value)
            targets.items[i] = write_target(memory, targets.items[i], old[i], value,
                                            own_count + i < op->result_count ? op->results[own_count + i].whole : NULL);
    }
    if (t_stopped(visit->rewrite)) {
        tn_memory_fail(memory, "cannot rewrite %s without mutation: %s", op->name, visit->rewrite->stop_reason);
        return;
    }
    for (int i = 0, own = 0, target = 0; i < op->result_count; i++) {
        TnValue *result = &op->results[i];
        if (op->schema->results[i].is_written && target < targets.count)
            bind(memory, result, targets.items[target++]);
        else
            bind(memory, result, tn_alias_fresh(memory, tn_rewrite_emit(terms.items[own++]), result->whole));
    }
    tn_op_erase(op);
}

static void visit_normalization(const Visit *visit) {
    static const char *const names[] = {"running_mean", "running_var"};
    TnRewrite *op = visit->rewrite;
    TnTerm updated = t_updated_statistics(op), results = t_without_statistics(op);
    for (int i = 0; i < 2 && !t_stopped(op); i++) {
        TnAlias *target = visit->operands[tn_schema_find(visit->op->schema, names[i])];
        if (target)
            tn_alias_write(visit->memory, target, tn_rewrite_emit(t_item(updated, i)));
    }
    if (t_stopped(op)) {
        tn_memory_fail(visit->memory, "cannot update the running statistics: %s", op->stop_reason);
        return;
    }
    for (int i = 0; i < visit->op->result_count; i++) {
        TnValue *result = &visit->op->results[i];
        TnValue *value = tn_rewrite_emit(visit->op->result_count == 1 ? results : t_item(results, i));
        bind(visit->memory, result, tn_alias_fresh(visit->memory, value, result->whole));
    }
    tn_op_erase(visit->op);
}

static bool may_return_alias(const Visit *visit) {
    const TnSchema *schema = visit->op->schema;
    for (int i = 0; i < schema->result_count; i++) {
        const TnWholeType *whole = visit->op->results[i].whole;
        bool is_new = whole && whole->memory.shares && sym_is(whole->memory.shares, 0);
        if (schema->results[i].type == TN_PARAM_OTHER || (tn_sharing_of(schema) != TN_SHARES_NEVER && !is_new))
            return true;
    }
    return schema->param_count > 0 && schema->params[0].is_written;
}

// It is also one in place, as `t_`, but not if it writes elements, as `dropout_` does.
static bool is_view(const TnSchema *schema) {
    TnSharing sharing = tn_sharing_of(schema);
    return sharing >= TN_SHARES_ALWAYS && sharing <= TN_SHARES_IF_RESOLVED &&
           (schema->def->view || sharing != TN_SHARES_ALWAYS);
}

static void visit_call(const Visit *visit) {
    TnOp *op = visit->op;
    if (tn_op_takes_items(op))
        visit_extraction(visit);
    else if (!op->schema || op->is_ill_typed)
        tn_visit_fresh(visit);
    else if (is_view(op->schema))
        tn_visit_view(visit);
    else if (tn_storage_visitor(op->schema))
        tn_storage_visitor(op->schema)(visit);
    else if (visit->updates_statistics)
        visit_normalization(visit);
    else if (writes_operands(op))
        visit_write(visit);
    else if (may_return_alias(visit) && op->operand_count > 0)
        visit_container_op(visit);
    else
        tn_visit_fresh(visit);
}

static TnTensor replayed(TnRewrite *op, const TnAlias *alias) {
    if (!alias->parent)
        return t_value(op, alias->storage->home);
    TnTensor source = replayed(op, alias->parent);
    return alias->view ? tn_view_apply(alias->view, source) : source;
}

// The same view of the mutable argument that the tensor lies in.
static TnValue *view_of_argument(const Visit *visit, const TnAlias *alias) {
    TnTensor term = replayed(visit->rewrite, alias);
    if (t_stopped(visit->rewrite))
        return tn_memory_fail(visit->memory, "cannot return a view of an argument: %s", visit->rewrite->stop_reason);
    TnValue *view = tn_rewrite_emit(term);
    for (TnValue *link = view; link->op; link = tn_operand(link->op, 0)) {
        TnType type = *link->type;
        type.kind = TN_TYPE_TENSOR;
        link->type = tn_type_intern(visit->memory->module->context, &type);
    }
    return view;
}

// A result that was an argument, a view of one or an earlier result stays so. Any other is a new tensor.
static TnValue *mutable_result(const Visit *visit, int index, const TnType *type) {
    TnMemory *memory = visit->memory;
    const TnAlias *alias = memory->results == TN_RESULTS_KEEP_ALIASES ? visit->operands[index] : NULL;
    const TnValue *home = alias && alias->storage ? alias->storage->home : NULL;
    if (home && home->type->kind == TN_TYPE_TENSOR)
        return view_of_argument(visit, alias);
    for (int i = 0; alias && i < index; i++)
        if (visit->operands[i] == alias && tn_operand(visit->op, i)->type->kind == TN_TYPE_TENSOR)
            return tn_operand(visit->op, i);
    TnValue *value = tn_value_as_type(memory->module, tn_operand(visit->op, index),
                                      tn_type_as_value(memory->module->context, type), visit->op);
    TnBuilder builder = tn_builder_before(memory->module, visit->op);
    TnValue *copy = tn_build(&builder, "torch.copy.to_tensor", 1, &value, 1, &type)->results;
    copy->info = value->info;
    return copy;
}

// Whether an op such as `t_` has left the storage's own tensor with other sizes, strides or memory.
static bool is_reshaped(const TnStorageState *storage) {
    const TnAlias *last = storage->root;
    while (last->moved_to)
        last = last->moved_to;
    TnLayout before = tn_alias_layout(storage->root), after = tn_alias_layout(last);
    bool is_same = last->storage == storage && tn_layout_is_known(before) && before.offset == after.offset &&
                   before.rank == after.rank;
    for (int i = 0; is_same && i < before.rank; i++)
        is_same = before.sizes[i] == after.sizes[i] && before.strides[i] == after.strides[i];
    return last != storage->root && !is_same;
}

// Writes back the arguments and the state, and gives mutable results their type again.
static void visit_return(const Visit *visit) {
    TnMemory *memory = visit->memory;
    TnBuilder builder = tn_builder_before(memory->module, visit->op);
    TN_EACH (start, memory->homes) {
        TnStorageState *storage = start->storage;
        if (is_reshaped(storage) && storage->home->op)
            tn_memory_fail(memory, "the program changes a weight's sizes or strides in place, which the next call "
                                   "would not see; use the op without the underscore");
        else if (is_reshaped(storage))
            memory->reliance.reshaped = true;
        if (!tn_storage_is_certain(memory, storage) || storage->contents == start->value)
            continue;
        // Tracing leaves out a contiguous() that its example did not need, so a caller's write may be one to a copy.
        const TnValue *home = storage->home;
        const TnInputStrides *traced =
            !home->op && home->name ? tn_find_input_strides(memory->module->recorded_strides, home->name) : NULL;
        if (traced && home->whole && !traced->may_have_gaps)
            memory->reliance.strides |= home->whole->inputs;
        TnValue *contents = tn_value_as_type(memory->module, storage->contents, start->value->type, visit->op);
        tn_build(&builder, "torch.overwrite.tensor.contents", 2, (TnValue *[]){contents, storage->home}, 0, NULL);
    }
    const TnType *results = tn_function_results(memory->rewrite.function);
    for (int i = 0; i < visit->op->operand_count && i < results->count; i++) {
        const TnType *type = results->members[i];
        TnValue *value = type->kind == TN_TYPE_TENSOR ? mutable_result(visit, i, type) : NULL;
        if (value)
            tn_op_set_operand(visit->op, i, tn_value_as_type(memory->module, value, type, visit->op));
    }
}

static void dispatch(const Visit *visit) {
    TnMemory *memory = visit->memory;
    TnOp *op = visit->op;
    TnAlias *first = op->operand_count > 0 ? visit->operands[0] : NULL;
    switch (op->kind) {
    case TN_OP_LITERAL:
    case TN_OP_VALUE_LITERAL: visit_literal(visit); break;
    case TN_OP_COPY_TO_TENSOR:
    case TN_OP_COPY_TO_VALUE: visit_copy(visit); break;
    case TN_OP_RETURN: visit_return(visit); break;
    case TN_OP_LIST:
    case TN_OP_TUPLE:
        if (tn_type_holds_tensors(op->results->type))
            tn_alias_container(memory, op->results, op->operand_count, visit->operands);
        break;
    case TN_OP_STATIC_CAST:
    case TN_OP_DEREFINE:
        if (first && first->storage)
            tn_alias_view(memory, op->results, first, NULL, first->whole);
        else
            tn_visit_uncertain(visit);
        break;
    case TN_OP_OVERWRITE:
        tn_alias_write(memory, visit->operands[1], tn_operand(op, 0));
        tn_op_erase(op);
        break;
    default: visit_call(visit);
    }
}

// Most ops take a tensor of any type. Those that pass values on must keep the types that they had.
static void refresh_operands(const Visit *visit) {
    TnModule *module = visit->memory->module;
    TnOp *op = visit->op;
    for (int i = 0; i < op->operand_count; i++) {
        TnValue *old = tn_operand(op, i);
        visit->operands[i] = tn_alias_of(visit->memory, old);
        TnValue *value = visit->operands[i] ? tn_alias_read(visit->memory, visit->operands[i]) : NULL;
        if (!value || value == old)
            continue;
        if (!op->schema && op->kind != TN_OP_LIST && op->kind != TN_OP_STATIC_CAST)
            value = tn_value_as_type(module, value, tn_type_as_value(module->context, old->type), op);
        tn_op_set_operand(op, i, value);
    }
}

void tn_functionalize_block(TnMemory *memory, TnBlock *block) {
    TnRewrite *rewrite = &memory->rewrite;
    TN_EACH (argument, block->arguments)
        tn_rewrite_note(rewrite, *argument);
    for (TnOp *op = block->first, *next; op && !memory->has_failed; op = next) {
        next = op->next;
        if (tn_map_get(&memory->settled, op))
            continue;
        Visit visit = {memory, rewrite, op, TN_NEW_ARRAY(&memory->arena, TnAlias *, op->operand_count),
                       tn_updates_statistics(op)};
        tn_map_put(&memory->operands, op, visit.operands);
        tn_rewrite_begin(rewrite, op);
        refresh_operands(&visit);
        for (int i = 0; i < op->result_count && op->region_count == 0; i++)
            op->results[i].type = tn_type_as_value(memory->module->context, op->results[i].type);
        if (op->region_count == 0 && !memory->has_failed)
            dispatch(&visit);
        tn_rewrite_end(rewrite);
        if (op->region_count > 0)
            op = tn_functionalize_regions(memory, op);
        for (int i = 0; op->parent && i < op->result_count; i++)
            tn_rewrite_note(rewrite, &op->results[i]);
    }
}

// A mutable argument is copied once, and its uses read the copy.
static void bind_argument(TnMemory *memory, TnBuilder *entry, const TnOp *function, int position) {
    TnValue *argument = tn_op_block(function, 0)->arguments.items[position];
    if (!tn_type_holds_tensors(argument->type))
        return;
    TnAlias *alias = tn_alias_fresh(memory, argument, argument->whole);
    const TnType *type = tn_type_as_value(memory->module->context, argument->type);
    if (argument->type->kind == TN_TYPE_TENSOR) {
        TnOp *copy = tn_build(entry, "torch.copy.to_vtensor", 1, &argument, 1, &type);
        copy->results->info = argument->info;
        alias->value = alias->storage->contents = copy->results;
        tn_map_put(&memory->settled, copy, copy);
    } else {
        argument->type = type;
    }
    add_home(memory, alias, argument);
}

// Only a bare mutable tensor can be made again at the return.
static void settle_result_types(TnModule *module, TnOp *function) {
    const TnType *results = tn_function_results(function);
    const TnType **types = TN_NEW_ARRAY(&module->arena, const TnType *, results->count);
    for (int i = 0; i < results->count; i++)
        types[i] = results->members[i]->kind != TN_TYPE_TENSOR ? tn_type_as_value(module->context, results->members[i])
                                                               : results->members[i];
    tn_function_set_results(module, function, results->count, types);
}

static bool touches_mutable(const TnOp *op) {
    for (int i = 0; i < op->operand_count + op->result_count; i++)
        if (tn_type_is_mutable(i < op->operand_count ? tn_operand(op, i)->type
                                                     : op->results[i - op->operand_count].type))
            return true;
    return false;
}

static bool has_unknown_effect(const TnOp *op) {
    return op->kind == TN_OP_CALL || op->is_ill_typed ||
           (op->kind == TN_OP_OTHER && !op->schema && !tn_op_takes_items(op));
}

static bool is_strided_view(const TnOp *op) {
    return op->schema && op->schema->def && op->schema->def->view == TN_VIEW_STRIDED;
}

// Also marks the overwrites that are final.
static bool needs_rewriting(TnMemory *memory, TnOp *function) {
    bool is_needed = false;
    for (TnOp *op = tn_op_walk(function, function); op; op = tn_op_walk(function, op)) {
        bool is_mutable = touches_mutable(op);
        if (is_mutable && has_unknown_effect(op))
            return false;
        if (op->kind == TN_OP_OVERWRITE && !is_mutable)
            tn_map_put(&memory->settled, op, op);
        is_needed |= is_mutable || tn_op_mutates(op) || is_strided_view(op) || tn_storage_visitor(op->schema);
    }
    return is_needed;
}

static bool functionalize_function(TnModule *module, TnOp *function, TnResultAliasing results) {
    TnMemory memory = {.module = module, .results = results};
    TnBlock *body = tn_op_block(function, 0);
    if (needs_rewriting(&memory, function)) {
        tn_rewrite_open(&memory.rewrite, module, function);
        tn_infer_memory(module, function, (TnMemoryOptions){.is_for_compiling = true});
        TnBuilder entry = {module, body, body->first, function->location};
        for (int i = 0; i < body->arguments.count; i++)
            bind_argument(&memory, &entry, function, i);
        settle_result_types(module, function);
        tn_functionalize_block(&memory, body);
        tn_rewrite_close(&memory.rewrite);
        if (function == tn_entry_function(module))
            module->layout_reliance = memory.reliance;
    }
    tn_map_free(&memory.aliases);
    tn_map_free(&memory.operands);
    tn_map_free(&memory.settled);
    tn_arena_free(&memory.arena);
    return !memory.has_failed;
}

static bool has_mutable_signature(const TnOp *function) {
    bool has = tn_type_is_mutable(tn_function_results(function));
    TN_EACH (argument, tn_op_block(function, 0)->arguments)
        has |= tn_type_is_mutable((*argument)->type);
    return has;
}

// Tensors that cross a call may share memory and have any strides, which neither side sees alone.
static bool depends_on_calls(const TnOp *function, bool is_called, TnHazards in_module) {
    if (is_called && (has_mutable_signature(function) || in_module.tensors || in_module.layouts))
        return true;
    return (in_module.tensors || in_module.layouts) && tn_hazards_in(function).calls;
}

bool tn_functionalize_with(TnModule *module, TnResultAliasing results) {
    TnMap referenced = tn_referenced_symbols(module);
    TnHazards hazards = referenced.count ? tn_hazards_in(module->top) : (TnHazards){0};
    bool ok = true;
    for (TnOp *op = module->top; op && ok; op = tn_op_walk(module->top, op))
        if (op->kind == TN_OP_FUNC && op->region_count > 0 && tn_op_block(op, 0) &&
            !depends_on_calls(op, tn_map_get(&referenced, tn_name(module->context, tn_function_name(op))), hazards))
            ok = functionalize_function(module, op, results);
    tn_map_free(&referenced);
    return ok;
}
