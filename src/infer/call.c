// Calls. A callee is summarised once for each signature: its arguments' dtypes, ranks and constants, with every other
// integer replaced by a symbol of its own. A call substitutes its own sizes into the summary's results and constraints,
// so the cost is linear in the number of calls. A recursion starts as never returning, and is widened until it is
// stable.
#include "infer/state.h"

#include <stdlib.h>
#include <string.h>

// Constants are followed through this many nested calls of one function. Ranks are followed through a few more.
enum { MAX_UNROLLED_CALLS = 24, MAX_RECURSION = 32, MAX_TRIALS = 10 };

typedef struct Signature {
    TnCallee *callee;
    const TnInfo *skeleton; // the arguments, then what is expected of the results, with 0 for each abstracted integer
    const char *pattern;    // interned: for each integer, which abstracted one it is and how it is bounded
} Signature;

typedef struct TnSummary {
    Signature signature;
    enum { BEING_MADE, MADE, STALE } state;
    bool is_read_early; // a recursive call used it while it was being made
    TN_VECTOR(TnSym) symbols;
    const TnInfo **arguments; // with what the callee needs of them
    const TnInfo **results;   // NULL if it never returns
    TN_VECTOR(TnAssumption) constraints;
    TN_VECTOR(TnFinding) findings;
} TnSummary;

static const TnOp *module_of(const TnOp *op) {
    while (op->kind != TN_OP_MODULE && op->parent)
        op = op->parent->parent;
    return op;
}

void tn_register_function(TnInference *inference, TnOp *function) {
    TN_PUSH(NULL, inference->functions, function);
    if (!tn_function_name(function))
        return;
    const char *name = tn_name(inference->module->context, tn_function_name(function));
    TnCallee *callee = TN_NEW(inference->arena, TnCallee);
    *callee = (TnCallee){.function = function, .next = tn_map_get(&inference->function_named, name)};
    tn_map_put(&inference->function_named, name, callee);
}

TnCallee *tn_find_callee(const TnInference *inference, const TnOp *call) {
    const char *name = tn_op_string(call, "callee");
    TnCallee *callee = name ? tn_map_get(&inference->function_named, tn_name(inference->module->context, name)) : NULL;
    while (callee && module_of(callee->function) != module_of(call))
        callee = callee->next;
    const TnBlock *body = callee ? tn_op_block(callee->function, 0) : NULL;
    bool fits = body && !body->next && body->arguments.count == call->operand_count && body->last &&
                body->last->kind == TN_OP_RETURN && body->last->operand_count == call->result_count;
    return fits ? callee : NULL;
}

// The integers of one call, in order of first appearance.
typedef struct Abstraction {
    TnInference *inference;
    bool hides_constants;
    TN_VECTOR(TnSym) actuals;
    TnText pattern;
    TnSummary *summary; // set while its symbols are being put in
} Abstraction;

// Only a few bounds are told apart, so that calls share summaries.
static TnRange coarse_range(TnSym a) {
    TnRange range = sym_range(a);
    if (sym_is_constant(a))
        return range.low >= 0 ? TN_ANY_SIZE : TN_ANY_INT;
    return (TnRange){range.low < 0 ? INT64_MIN : range.low > 2 ? 2 : range.low, range.high <= 1 ? 1 : INT64_MAX};
}

static TnSym abstract(void *data, TnSym a) {
    Abstraction *abstraction = data;
    a = sym_simplify(a);
    if (sym_is_float(a))
        return a->kind == TN_SYM_FLOAT_CONSTANT && !abstraction->hides_constants ? a : NULL;
    if (sym_is_constant(a) && !abstraction->hides_constants) {
        tn_text_add_char(&abstraction->pattern, '.');
        return a;
    }
    int index = 0;
    while (index < abstraction->actuals.count && abstraction->actuals.items[index] != a)
        index++;
    if (abstraction->summary)
        return abstraction->summary->symbols.items[index];
    if (index == abstraction->actuals.count)
        TN_PUSH(NULL, abstraction->actuals, a);
    TnRange range = coarse_range(a);
    tn_text_format(&abstraction->pattern, "%d:%d%d,", index, range.low < 0 ? 3 : (int)range.low, range.high == 1);
    return sym_int(a, 0);
}

static TnSym to_zero(void *data, TnSym a) {
    (void)data;
    return sym_is_float(a) ? NULL : sym_int(a, 0);
}

static bool has_signature(const void *item, const void *key) {
    const TnSummary *summary = item;
    const Signature *a = &summary->signature, *b = key;
    return summary->state != STALE && a->callee == b->callee && a->pattern == b->pattern &&
           tn_info_equal(a->skeleton, b->skeleton);
}

static uint64_t hash_signature(TnInference *inference, const Signature *signature) {
    const char *text = tn_info_text(&inference->scratch, signature->skeleton);
    uint64_t hash = tn_hash_mix(tn_hash_bytes(text, strlen(text)), (uintptr_t)signature->pattern);
    return tn_hash_mix(hash, (uintptr_t)signature->callee);
}

// Making a summary overwrites the infos of the callee's values, which an outer call or its own inference may own.
typedef struct SavedInfo {
    TnValue *value;
    const TnInfo *info;
} SavedInfo;
typedef TN_VECTOR(SavedInfo) SavedInfos;

static SavedInfos save_infos(TnOp *function) {
    SavedInfos saved = {0};
    TnValueWalk walk = {function};
    for (TnValue *value; (value = tn_next_value(&walk));)
        TN_PUSH(NULL, saved, (SavedInfo){value, value->info});
    return saved;
}

// Whether the guess that recursive calls used covers what the body then gave. If not, the guess is widened.
static bool settle_results(TnSummary *summary, TnWidening *widening, const TnRun *run, int count) {
    if (run->never_returns)
        return true;
    if (!summary->is_read_early || !summary->results) {
        summary->results = run->yielded;
        return !summary->is_read_early;
    }
    bool is_stable = true;
    for (int i = 0; i < count; i++) {
        const TnInfo *widened = tn_widen(widening, summary->results[i], run->yielded[i]);
        is_stable &= widened == summary->results[i];
        summary->results[i] = widened;
    }
    return is_stable;
}

static void collect_summary(TnInference *inference, TnSummary *summary, const TnRun *run, int first_finding) {
    int count = 0;
    const TnAssumption *assumptions = tn_facts_assumptions(inference->pool, &count);
    for (int i = run->first_assumption; i < count; i++)
        TN_PUSH(inference->arena, summary->constraints, assumptions[i]);
    for (int i = first_finding; i < inference->findings.count; i++)
        TN_PUSH(inference->arena, summary->findings, inference->findings.items[i]);
    summary->arguments = TN_NEW_ARRAY(inference->arena, const TnInfo *, run->block->arguments.count);
    for (int i = 0; i < run->block->arguments.count; i++)
        summary->arguments[i] = run->block->arguments.items[i]->info;
}

static void run_callee(TnInference *inference, TnSummary *summary, TnInfos arguments, TnInfos expected) {
    TnBlock *body = tn_op_block(summary->signature.callee->function, 0);
    int finding_count = inference->findings.count, constraint_count = inference->constraints.count;
    int summary_count = inference->summary_order.count, result_count = body->last->operand_count;
    TnWidening widening = {inference, TN_SYMBOL_DATA};
    for (int trial = 1; summary->state == BEING_MADE; trial++) {
        for (int i = 0; summary->results && (trial >= MAX_TRIALS || inference->fuel <= 0) && i < result_count; i++)
            summary->results[i] = tn_info_any();
        TnRun run = {.block = body, .arguments = arguments, .expected = expected};
        tn_run_block(inference, &run);
        if (settle_results(summary, &widening, &run, result_count)) {
            collect_summary(inference, summary, &run, finding_count);
            summary->state = MADE;
        }
        // Summaries made meanwhile may rest on a guess that turned out too narrow.
        while (summary->state != MADE && inference->summary_order.count > summary_count)
            inference->summary_order.items[--inference->summary_order.count]->state = STALE;
        tn_facts_leave(inference->pool, run.scope);
        inference->findings.count = finding_count;
        inference->constraints.count = constraint_count;
    }
}

static void make_summary(TnInference *inference, TnSummary *summary, Abstraction *abstraction, const TnInfo *actuals,
                         TnInfos expected) {
    TnCallee *callee = summary->signature.callee;
    TnNameMark names = tn_sym_name_mark(inference->pool);
    tn_facts_set_origin(inference->pool, callee->function);
    TN_EACH (actual, abstraction->actuals)
        TN_PUSH(inference->arena, summary->symbols,
                tn_sym_symbol(inference->pool, TN_SYMBOL_INPUT, NULL, coarse_range(*actual)));
    abstraction->summary = summary;
    const TnInfo *formals = tn_info_map(inference->arena, actuals, abstract, abstraction);

    SavedInfos saved = save_infos(callee->function);
    bool was_strict = inference->is_strict;
    inference->is_strict = tn_function_is_strict(inference->module, callee->function);
    inference->call_depth++;
    callee->active_count++;
    run_callee(inference, summary, formals->items, expected);
    callee->active_count--;
    inference->call_depth--;
    inference->is_strict = was_strict;
    TN_EACH (entry, saved)
        tn_set_info(inference, entry->value, entry->info);
    free(saved.items);
    tn_sym_reuse_names(inference->pool, names);
}

// NULL if there is none and none can be afforded.
static TnSummary *summarize(TnInference *inference, TnOp *op, TnCallee *callee, Abstraction *abstraction,
                            bool is_backward) {
    TnArena *arena = inference->arena;
    const TnInfo **infos = TN_NEW_ARRAY(arena, const TnInfo *, op->operand_count + op->result_count);
    for (int i = 0; i < op->operand_count; i++)
        infos[i] = tn_info_of(inference, tn_operand(op, i));
    const TnInfo *actuals = tn_info_list(arena, op->operand_count, infos);
    const TnInfo *skeleton = tn_info_map(arena, actuals, abstract, abstraction);
    const TnInfo **expected = is_backward ? TN_NEW_ARRAY(arena, const TnInfo *, op->result_count) : NULL;
    if (is_backward) {
        for (int i = 0; i < op->result_count; i++)
            expected[i] = tn_info_map(arena, op->results[i].info, to_zero, NULL);
        skeleton =
            tn_info_list(arena, 2, (const TnInfo *[]){skeleton, tn_info_list(arena, op->result_count, expected)});
        tn_text_add_char(&abstraction->pattern, '<');
    }
    Signature signature = {callee, skeleton,
                           tn_name(inference->module->context, tn_text_string(&abstraction->pattern))};
    uint64_t hash = hash_signature(inference, &signature);
    TnSummary *summary = tn_set_find(&inference->summaries, hash, has_signature, &signature);
    if (summary || callee->active_count >= MAX_RECURSION || inference->fuel <= 0 || !tn_may_nest(inference))
        return summary;
    summary = TN_NEW(arena, TnSummary);
    summary->signature = signature;
    tn_set_add(&inference->summaries, hash, summary);
    TN_PUSH(NULL, inference->summary_order, summary);
    // The expected sizes mean nothing, so the callee must not adopt them.
    for (int i = 0; is_backward && i < op->result_count; i++)
        infos[op->operand_count + i] = tn_info_without_sizes(inference, expected[i]);
    make_summary(inference, summary, abstraction, actuals, is_backward ? infos + op->operand_count : NULL);
    tn_facts_set_origin(inference->pool, op);
    return summary;
}

// A symbol that the callee made stands for something new at each call.
static TnSym actual_symbol(void *mapping, TnSym symbol) {
    TnSym actual = tn_map_get(mapping, symbol);
    if (!actual) {
        TnSymbolKind kind = symbol->symbol->kind == TN_SYMBOL_DATA ? TN_SYMBOL_DATA : TN_SYMBOL_UNKNOWN;
        const void *call = tn_facts_set_origin(symbol->pool, tn_symbol_op(symbol));
        actual = tn_sym_symbol(symbol->pool, kind, NULL, symbol->symbol->range);
        tn_facts_set_origin(symbol->pool, call);
        tn_map_put(mapping, symbol, actual);
    }
    return actual;
}

static TnSym instantiate(void *mapping, TnSym a) { return sym_map(a, actual_symbol, mapping); }

// Findings from `first` on arose under this call.
static void blame_call(TnInference *inference, TnOp *op, int first) {
    for (int i = first; i < inference->findings.count; i++)
        inference->findings.items[i].call = op;
    if (inference->findings.count > first)
        tn_find_note(inference, op->location, "in this call of @%s", tn_op_string(op, "callee"));
}

static void apply_summary(TnInference *inference, TnOp *op, TnSummary *summary, TnMap *mapping) {
    enum { MAX_COPIED_FINDINGS = 40 };
    int first = inference->findings.count;
    for (int i = 0; i < summary->findings.count && i < MAX_COPIED_FINDINGS; i++)
        TN_PUSH(NULL, inference->findings, summary->findings.items[i]);
    TN_EACH (constraint, summary->constraints) {
        tn_facts_set_origin(inference->pool, constraint->origin);
        if (!tn_require(inference, (TnOp *)constraint->origin, instantiate(mapping, constraint->condition),
                        "the sizes that the caller passes do not fit"))
            break;
    }
    tn_facts_set_origin(inference->pool, op);
    bool has_failed = inference->findings.count > first;
    blame_call(inference, op, first);
    if (!summary->results)
        inference->run->never_returns = true;
    for (int i = 0; i < op->result_count; i++)
        tn_define(inference, &op->results[i],
                  summary->results && !has_failed
                      ? tn_info_map(inference->arena, summary->results[i], instantiate, mapping)
                      : tn_info_any());
}

void tn_infer_call(TnInference *inference, TnOp *op, bool is_backward) {
    TnCallee *callee = inference->run ? tn_find_callee(inference, op) : NULL;
    if (is_backward && tn_changes_structure(inference))
        return;
    Abstraction abstraction = {inference, callee && callee->active_count >= MAX_UNROLLED_CALLS};
    TnSummary *summary = callee ? summarize(inference, op, callee, &abstraction, is_backward) : NULL;
    TnMap mapping = {0};
    for (int i = 0; summary && i < summary->symbols.count; i++)
        tn_map_put(&mapping, summary->symbols.items[i], abstraction.actuals.items[i]);
    for (int i = 0; summary && summary->state == MADE && i < op->operand_count; i++)
        if (tn_is_vague(tn_operand(op, i)->info))
            tn_narrow(inference, tn_operand(op, i),
                      tn_info_map(inference->arena, summary->arguments[i], instantiate, &mapping), op);
    if (summary && summary->state == BEING_MADE)
        summary->is_read_early = true;
    tn_forget_mutated(inference, op);
    if (summary && !is_backward)
        apply_summary(inference, op, summary, &mapping);
    else if (!is_backward)
        tn_define_as_written(inference, op);
    tn_map_free(&mapping);
    tn_text_free(&abstraction.pattern);
    free((void *)abstraction.actuals.items);
}
