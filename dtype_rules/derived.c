// Rows that have no rules of their own, but follow from their base's.
#include "dtype_rules/call.h"

// The outcome has the base's results, and narrows this row's arguments.
static TnOutcome apply_base(const TnApplication *application, const TnInfo *const *expected) {
    const TnSchema *base = tn_schema_base(application->schema);
    const TnInfo **arguments = TN_NEW_ARRAY(application->arena, const TnInfo *, base->param_count);
    for (int p = 0; p < base->param_count; p++) {
        int source = tn_schema_base_argument(application->schema, p);
        arguments[p] = source >= 0 ? application->arguments[source] : NULL;
        if (source < 0 && !base->params[p].default_text && base->params[p].is_optional)
            arguments[p] = tn_info_none();
    }
    TnApplication of_base = *application;
    of_base.schema = base;
    of_base.arguments = arguments;
    of_base.expected = base->result_count == application->schema->result_count ? expected : NULL;
    TnOutcome outcome = tn_apply(&of_base);
    const TnInfo **narrowed = outcome.narrowed;
    outcome.narrowed = NULL;
    for (int p = 0; narrowed && p < base->param_count; p++)
        if (narrowed[p] && tn_schema_base_argument(application->schema, p) >= 0)
            tn_outcome_narrow(&outcome, application, tn_schema_base_argument(application->schema, p), narrowed[p]);
    return outcome;
}

static bool some_dtype_casts(TnDtypeSet from, TnDtypeSet to) {
    for (TnDtype a = 0; a < TN_DTYPE_COUNT; a++)
        for (TnDtype b = 0; tn_dtype_in(a, from) && b < TN_DTYPE_COUNT; b++)
            if (tn_dtype_in(b, to) && tn_dtype_can_cast(a, b))
                return true;
    return false;
}

// Why a result cannot be written over the tensor, or NULL.
static const char *misfit(TnArena *arena, const TnInfo *result, const TnInfo *target, const char *name) {
    if (result->kind != TN_INFO_TENSOR || target->kind != TN_INFO_TENSOR)
        return NULL;
    if (!some_dtype_casts(result->dtypes, target->dtypes))
        return tn_arena_format(arena, "the result is %s, which cannot be stored in %s, which is %s",
                               tn_dtype_set_text(arena, result->dtypes), name,
                               tn_dtype_set_text(arena, target->dtypes));
    if (result->rank == TN_UNKNOWN || target->rank == TN_UNKNOWN)
        return NULL;
    bool fits = result->rank == target->rank;
    for (int i = 0; fits && i < result->rank; i++)
        fits = tn_facts_assume(sym_eq(result->sizes[i], target->sizes[i]));
    return fits ? NULL
                : tn_arena_format(arena, "the result must have the shape of %s, which is %s, but it is %s", name,
                                  tn_info_text(arena, target), tn_info_text(arena, result));
}

static TnOutcome apply_in_place(const TnApplication *application) {
    TnArena *arena = application->arena;
    TnOutcome outcome = apply_base(application, NULL);
    const TnInfo *self = outcome.narrowed && outcome.narrowed[0] ? outcome.narrowed[0] : application->arguments[0];
    if (!outcome.error)
        outcome.error = misfit(arena, outcome.results[0], self, application->schema->params[0].name);
    bool is_tensor = self->kind == TN_INFO_TENSOR;
    outcome.results[0] = tn_info_tensor(arena, is_tensor ? self->dtypes : TN_ANY_DTYPE,
                                        is_tensor ? self->rank : TN_UNKNOWN, is_tensor ? self->sizes : NULL);
    return outcome;
}

TnOutcome tn_apply_derived(const TnApplication *application) {
    if (application->schema->def->kind == TN_ROW_IN_PLACE)
        return apply_in_place(application);
    return apply_base(application, application->expected);
}
