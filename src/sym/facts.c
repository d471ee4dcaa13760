// Learning from conditions. Knowledge sits on the nodes it concerns, and a log of changes takes it back.
#include "sym/internal.h"

enum { MAX_CONSEQUENCE_DEPTH = 16 };

const void *tn_facts_set_origin(TnSymPool *pool, const void *origin) {
    const void *previous = pool->origin;
    pool->origin = origin;
    return previous;
}

const TnAssumption *tn_facts_assumptions(const TnSymPool *pool, int *count) {
    *count = pool->assumptions.count;
    return pool->assumptions.items;
}

TnScope tn_facts_enter(TnSymPool *pool) { return (TnScope){pool->changes.count, pool->assumptions.count}; }

void tn_facts_leave(TnSymPool *pool, TnScope scope) {
    pool->epoch += pool->changes.count > scope.change_count;
    while (pool->changes.count > scope.change_count) {
        const Change *change = &pool->changes.items[--pool->changes.count];
        change->node->known = change->before;
    }
    pool->assumptions.count = scope.assumption_count;
}

// The caller writes to the result before building any expression.
static Knowledge *revise(TnSym a) {
    Node *node = node_of(a);
    TN_PUSH(NULL, a->pool->changes, (Change){node, node->known});
    a->pool->epoch++;
    return &node->known;
}

static void watch_symbol(void *condition, TnSym symbol) {
    const Watch *first = node_of(symbol)->known.watches;
    if (first && first->condition == condition)
        return;
    Watch *watch = TN_NEW(&symbol->pool->arena, Watch);
    *watch = (Watch){condition, first};
    revise(symbol)->watches = watch;
}

static void watch(TnSym condition) { sym_each_symbol(condition, watch_symbol, (void *)condition); }

static bool learn(TnSym condition, int depth);

// Facts that mention the symbol may now say more, or be about other nodes.
static bool revisit_facts_about(TnSym symbol, int depth) {
    for (const Watch *watch = node_of(symbol)->known.watches; watch; watch = watch->next)
        if (!learn(watch->condition, depth + 1))
            return false;
    return true;
}

static bool restrict_range(TnSym a, TnRange range, int depth) {
    TnRange now = tn_sym_bounds(a);
    range = (TnRange){range.low > now.low ? range.low : now.low, range.high < now.high ? range.high : now.high};
    if (range.low > range.high)
        return false;
    if (range.low == now.low && range.high == now.high)
        return true;
    revise(a)->range = range;
    // A positive product of sizes has no zero in it.
    for (int i = 0; a->kind == TN_SYM_PRODUCT && range.low > 0 && i < a->count; i++)
        if (!learn(sym_ne(a->operands[i], 0), depth + 1))
            return false;
    return revisit_facts_about(a, depth);
}

// Narrows the terms of `a`, whose coefficients share no divisor, so that a >= 0, or a == 0.
static bool restrict_terms(TnSym a, bool is_equality, int depth) {
    if (constant_part(a) == INT64_MIN || tn_sym_content(a) != 1)
        return true;
    bool is_flipped = coefficient_at(a, 0) < 0;
    int64_t bound = is_flipped ? constant_part(a) : -constant_part(a);
    TnRange range = {is_equality || !is_flipped ? bound : INT64_MIN, is_equality || is_flipped ? bound : INT64_MAX};
    return restrict_range(tn_sym_rescale(a, is_flipped ? -1 : 1, 0), range, depth);
}

static bool stands_later(TnSym a, TnSym b) {
    return a->symbol->kind != b->symbol->kind ? a->symbol->kind > b->symbol->kind : a->id > b->id;
}

static void keep_latest(void *latest, TnSym symbol) {
    TnSym *kept = latest;
    if (!*kept || stands_later(symbol, *kept))
        *kept = symbol;
}

// The symbol to solve a == 0 for, or NULL. A size must never come to depend on one that is known later than itself.
static TnSym solve(TnSym a, TnSym *solution) {
    TnSym latest = NULL, chosen = NULL;
    sym_each_symbol(a, keep_latest, (void *)&latest);
    for (int i = 0; i < term_count(a); i++) {
        TnSym symbol = term_at(a, i), slope, rest;
        if (symbol->kind != TN_SYM_SYMBOL || (coefficient_at(a, i) != 1 && coefficient_at(a, i) != -1))
            continue;
        bool is_peer = symbol->symbol->kind == latest->symbol->kind && symbol->symbol->kind != TN_SYMBOL_DATA;
        if ((symbol == latest || is_peer) && (!chosen || stands_later(symbol, chosen)) &&
            sym_split_linear(a, symbol, &slope, &rest) && sym_is(slope, coefficient_at(a, i))) {
            chosen = symbol;
            *solution = sym_mul(rest, -coefficient_at(a, i));
        }
    }
    return chosen;
}

static bool replace_symbol(TnSym symbol, TnSym solution, int depth) {
    Knowledge known = node_of(symbol)->known;
    revise(symbol)->replacement = solution;
    return (known.range.low == INT64_MIN || learn(sym_ge(solution, known.range.low), depth + 1)) &&
           (known.range.high == INT64_MAX || learn(sym_le(solution, known.range.high), depth + 1)) &&
           revisit_facts_about(symbol, depth);
}

static void learn_divisor(TnSym a, int64_t divisor) {
    int64_t known = node_of(a)->known.divisor, both;
    if (!__builtin_mul_overflow(known / greatest_common_divisor(known, divisor), divisor, &both))
        revise(a)->divisor = both;
}

static bool learn_zero(TnSym condition, int depth) {
    TnSym a = condition->operands[0], solution, symbol = solve(a, &solution);
    if (symbol)
        return replace_symbol(symbol, solution, depth);
    watch(condition);
    if (a->kind == TN_SYM_MOD && sym_is_constant(a->operands[1]))
        learn_divisor(a->operands[0], a->operands[1]->value);
    // x // 4 == 3 bounds x.
    bool is_quotient = term_count(a) == 1 && term_at(a, 0)->kind == TN_SYM_FLOORDIV;
    if (is_quotient && !learn(sym_and(sym_ge(a, 0), sym_le(a, 0)), depth + 1))
        return false;
    return sym_simplify(a) != a ? learn(condition, depth + 1) : restrict_terms(a, true, depth);
}

static void settle_truth(TnSym condition, bool value) {
    if (!sym_is_constant(condition))
        revise(condition)->range = (TnRange){value, value};
}

// Keeps a condition from which nothing more follows yet.
static bool remember(TnSym condition) {
    TnSym opposite = sym_not(condition);
    watch(condition);
    settle_truth(condition, true);
    if (opposite->kind != TN_SYM_NOT_NEGATIVE)
        settle_truth(opposite, false);
    return !sym_is(opposite, 1);
}

static bool learn(TnSym condition, int depth) {
    condition = sym_simplify(condition);
    if (sym_is_constant(condition))
        return condition->value != 0;
    if (depth > MAX_CONSEQUENCE_DEPTH)
        return true;
    TnSym a = condition->operands[0];
    switch (condition->kind) {
    case TN_SYM_AND: return learn(a, depth) && learn(condition->operands[1], depth);
    case TN_SYM_IS_ZERO: return learn_zero(condition, depth);
    case TN_SYM_NOT_NEGATIVE:
        if (term_count(a) > 1 || term_at(a, 0)->kind != TN_SYM_SYMBOL)
            watch(condition);
        return restrict_terms(a, false, depth);
    case TN_SYM_NOT_ZERO: {
        TnRange range = tn_sym_bounds(a);
        TnSym strict = range.low == 0 ? sym_gt(a, 0) : range.high == 0 ? sym_lt(a, 0) : NULL;
        return remember(condition) && (!strict || learn(strict, depth + 1));
    }
    default: return remember(condition);
    }
}

// (x + 15)//16 == 20 reads better as the two bounds on x that it means.
static bool bounds_a_symbol(TnSym condition) {
    TnSym a = condition->operands[0];
    if (condition->kind != TN_SYM_IS_ZERO || term_count(a) != 1 || term_at(a, 0)->kind != TN_SYM_FLOORDIV)
        return false;
    TnSym numerator = term_at(a, 0)->operands[0];
    return sym_is_constant(term_at(a, 0)->operands[1]) && term_count(numerator) == 1 &&
           term_at(numerator, 0)->kind == TN_SYM_SYMBOL;
}

// Each side of an `and` is an assumption of its own, and one that the other implies is none.
static bool assume_each(TnSym condition) {
    condition = sym_simplify(condition);
    if (sym_is_constant(condition))
        return condition->value != 0;
    if (condition->kind == TN_SYM_AND)
        return assume_each(condition->operands[0]) && assume_each(condition->operands[1]);
    if (condition->kind == TN_SYM_NOT_ZERO && condition->operands[0]->kind == TN_SYM_SYMBOL &&
        tn_sym_bounds(condition->operands[0]).low == 0)
        return assume_each(sym_ge(condition->operands[0], 1));
    if (bounds_a_symbol(condition))
        return assume_each(sym_ge(condition->operands[0], 0)) && assume_each(sym_le(condition->operands[0], 0));
    TN_PUSH(NULL, condition->pool->assumptions, (TnAssumption){condition, condition->pool->origin});
    return learn(condition, 0);
}

bool tn_facts_assume(TnSym condition) {
    if (sym_is_constant(condition))
        return condition->value != 0;
    TnScope before = tn_facts_enter(condition->pool);
    if (assume_each(sym_and(condition, sym_int(condition, 1))))
        return true;
    tn_facts_leave(condition->pool, before);
    return false;
}
