// Changes the order of a planned program's steps.
#include "loops/passes/passes.h"

bool tn_only_makes_an_array(const TnStep *step) {
    if (step->kernel)
        return step->kernel->target->kind < TN_ARRAY_INPUT && !step->kernel->target->is_state &&
               !step->kernel->target->is_updated;
    return step->kind == TN_STEP_ALLOCATE && step->array->kind < TN_ARRAY_INPUT;
}

static bool uses_any(const TnKernel *kernel, const TnMap *arrays) {
    for (int i = 0; kernel && i < kernel->arrays.count; i++)
        if (tn_map_get(arrays, kernel->arrays.items[i]))
            return true;
    return false;
}

TnStep *tn_move_readers_behind(TnStep *first, TnStep *last) {
    TnMap needing = {0};
    tn_map_put(&needing, first->kernel->target, first);
    TnSteps staying = {0}, moving = {0};
    bool is_free = true;
    for (const TnStep *step = first + 1; is_free && step <= last; step++) {
        bool needs = uses_any(step->kernel, &needing);
        is_free = tn_only_makes_an_array(step) && !(needs && step == last);
        TN_PUSH(&first->kernel->value->graph->arena, *(needs ? &moving : &staying), *step);
        if (needs)
            tn_map_put(&needing, step->kernel->target, step);
    }
    for (int i = 0; is_free && i < last - first; i++)
        first[1 + i] = i < staying.count ? staying.items[i] : moving.items[i - staying.count];
    tn_map_free(&needing);
    return is_free ? first + staying.count : NULL;
}
