// What the driver does with tables that are at fault.
#include "decompose/decompose.h"
#include "decompose/table.h"
#include "dialect/builder.h"
#include "dtype_rules/apply.h"
#include "infer/infer.h"
#include "tests/suite.h"

#include <stdio.h>
#include <string.h>

static char message[256];

static void note_fault(void *data, const TnOp *op, const char *reason, bool is_fault) {
    (void)data, (void)op;
    snprintf(message, sizeof message, "%s", is_fault ? reason : "");
}

// Decomposes silu(f32[2]) by the entries, and leaves the error or the fault in `message`.
static bool decompose_silu(int count, const TnDecomposition *entries) {
    TnOpTable *ops = tn_op_table_new();
    TnContext *context = tn_context_create(tn_op_table_source(ops));
    TnModule *module = tn_module_create(context);
    TnOp *function = tn_function_create(module, "main", (TnLocation){0});
    TnBuilder builder = {module, tn_op_block(function, 0)};
    const TnType *type = tn_type_tensor(context, TN_TYPE_VALUE_TENSOR, TN_DTYPE_F32, 1, (int64_t[]){2});
    TnValue *x = tn_block_add_argument(module, builder.block, type, NULL);
    TnValue *y = tn_build(&builder, "torch.aten.silu", 1, &x, 1, &type)->results;
    tn_build(&builder, "func.return", 1, &y, 0, NULL);
    tn_function_set_results(module, function, 1, &type);
    tn_inference_free(tn_infer(module, (TnInferOptions){0}));
    const TnDecompositionTable table = {entries, count}, *tables[] = {&table, NULL};
    bool succeeded = tn_decompose(module, &(TnDecomposeOptions){.declined = note_fault, .tables = tables});
    if (!succeeded)
        snprintf(message, sizeof message, "%s", context->diagnostics.list.items[0].message);
    tn_module_destroy(module);
    tn_context_destroy(context);
    tn_op_table_free(ops);
    return succeeded;
}

START_TEST(a_cycle_is_named) {
    const TnDecomposition entries[] = {{"aten.silu.default", RENAMED("aten.mish")},
                                       {"aten.mish.default", RENAMED("aten.silu")}};
    ck_assert(!decompose_silu(2, entries));
    ck_assert_str_eq(message,
                     "decompositions form a cycle: aten.silu.default -> aten.mish.default -> aten.silu.default");
}
END_TEST

START_TEST(another_type_is_a_fault) {
    ck_assert(decompose_silu(1, &(TnDecomposition){"aten.silu.default", RENAMED("aten.isnan")}));
    ck_assert_str_eq(message, "result 0 is bool[2], not f32[2]");
}
END_TEST

START_TEST(an_ill_typed_formula_is_a_fault) {
    ck_assert(decompose_silu(1, &(TnDecomposition){"aten.silu.default", RENAMED("aten.bitwise_not")}));
    ck_assert_ptr_nonnull(strstr(message, "aten.bitwise_not.default is ill-typed"));
}
END_TEST

TEST_FILE(driver) {
    tcase_add_test(tests, a_cycle_is_named);
    tcase_add_test(tests, another_type_is_a_fault);
    tcase_add_test(tests, an_ill_typed_formula_is_a_fault);
}
