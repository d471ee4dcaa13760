// Runs the passes that make a program, and the verifier after each if it is asked for.
#include "loops/ir/verify.h"
#include "loops/lower/lower.h"
#include "loops/passes/passes.h"

#include <stdlib.h>

static const struct {
    const char *name;
    void (*run)(TnProgram *program);
    TnProgramStage stage; // that the program is in afterwards
} passes[] = {
    {"fusion", tn_fuse, TN_FUSED},
    {"layout", tn_choose_layouts, TN_FUSED},
    {"updating in place", tn_update_in_place, TN_FUSED},
    {"planning", tn_plan, TN_PLANNED},
    {"chaining", tn_chain_kernels, TN_PLANNED},
    {"recomputing", tn_recompute_weights, TN_PLANNED},
    {"pairing", tn_pair_gradients, TN_PLANNED},
    {"bounding masks", tn_bound_masks, TN_PLANNED},
    {"advancing checks", tn_advance_checks, TN_PLANNED},
    {"borrowing", tn_borrow_loaded_arrays, TN_PLANNED},
    {"ordering the loading", tn_order_loading, TN_PLANNED},
    {"scheduling", tn_schedule_kernels, TN_SCHEDULED},
    {"allocation", tn_assign_slots, TN_ALLOCATED},
};

static bool is_valid(TnProgram *program, const char *pass, TnProgramStage stage, TnDiagnostics *diagnostics) {
    const char *fault = program->options.verifies ? tn_program_verify(program, stage) : NULL;
    return !fault || tn_error(diagnostics, program->function->location,
                              "the loop IR is invalid after %s, which is a fault in Tenon: %s", pass, fault);
}

static bool has_literal_data(const TnProgram *program, TnDiagnostics *diagnostics) {
    TN_EACH (literal, program->literals) {
        const TnTensorData *data = (*literal)->data;
        if (!data->bytes)
            return tn_error(diagnostics, (*literal)->op->location,
                            "cannot compile without the data of %s%s: it was left out, or was on the meta device",
                            data->name ? "the weight " : "this literal", data->name ? data->name : "");
    }
    return true;
}

TnProgram *tn_program_new(TnModule *module, const TnInference *inference, TnLowerOptions options) {
    TnProgram *program = tn_alloc(1, sizeof *program);
    program->graph.pool = module->symbols;
    program->options = options;
    program->options.no_fusion |= options.check_finite;
    TnDiagnostics *diagnostics = &module->context->diagnostics;
    bool succeeded = tn_lower(program, module, inference) && is_valid(program, "lowering", TN_LOWERED, diagnostics);
    for (size_t i = 0; succeeded && i < TN_COUNT_OF(passes); i++) {
        passes[i].run(program);
        succeeded = is_valid(program, passes[i].name, passes[i].stage, diagnostics);
    }
    if (succeeded && has_literal_data(program, diagnostics))
        return program;
    tn_program_free(program);
    return NULL;
}

void tn_program_free(TnProgram *program) {
    if (!program)
        return;
    tn_map_free(&program->sources);
    tn_graph_free(&program->graph);
    free(program);
}
