// The API up to compilation: reading, building, inferring, querying, rules, passes and printing.
#include "calls.h"

static TenonContext *context;

static void set_up(void) { context = tenon_context_new(); }
static void tear_down(void) { tenon_context_free(context); }

START_TEST(types_are_queried) {
    TenonModule *module = tenon_module_open(context, ATTENTION, 0);
    ck_assert(tenon_specialize(module, STRINGS("x=f32[n, 64]"), STRINGS("n % 8 == 0")));
    ck_assert(tenon_infer(module));
    const TenonValue *query = tenon_find_value(module, "%query");
    ck_assert_str_eq(tenon_value_name(module, query), "query");
    ck_assert_str_eq(tenon_value_type(module, query), "f32[n, 32]");
    ck_assert_str_eq(tenon_value_dtype(module, query), "float32");
    ck_assert_int_eq(tenon_value_rank(module, query), 2);
    ck_assert_int_eq(tenon_value_size(module, query, 0), -1);
    ck_assert_int_eq(tenon_value_size(module, query, 1), 32);
    ck_assert_str_eq(tenon_value_size_text(module, query, 0), "n");
    ck_assert_ptr_null(tenon_value_size_text(module, query, 2));
    ck_assert_int_eq(tenon_value_rank(module, tenon_find_value(module, "last")), -1);
    ck_assert_ptr_eq(tenon_result(module, 0), tenon_find_value(module, "result"));
    ck_assert_ptr_eq(tenon_input(module, 2), tenon_find_value(module, "key_weight"));
    ck_assert(!tenon_input(module, 3) && !tenon_result(module, 1) && !tenon_find_value(module, "absent"));
    int count = 0;
    for (const TenonValue *value = NULL; (value = tenon_next_value(module, value));)
        count++;
    ck_assert_int_eq(count, 11);
    ASSERT_HAS(tenon_explain(module, "query[1]"), "query_weight");
    ck_assert_ptr_null(tenon_explain(module, "absent"));
    ASSERT_HAS(tenon_messages(context), "absent");
    ck_assert(!tenon_specialize(module, STRINGS("x=f32[2, 64]"), NULL));
    tenon_module_free(module);
}

START_TEST(passes_rewrite_what_is_printed) {
    TenonModule *module = tenon_module_open(context, ATTENTION, 0);
    ASSERT_HAS(tenon_print(module, TENON_PRINT_JSON), "\"functions\"");
    ASSERT_HAS(tenon_print(module, TENON_PRINT_HTML), "<script");
    ASSERT_HAS(tenon_print(module, TENON_PRINT_SUMMARY), "result");
    ck_assert_ptr_null(strstr(tenon_print(module, TENON_PRINT_MLIR), "[?,32]"));
    ck_assert(!tenon_run_passes(module, "no-such-pass"));
    ASSERT_HAS(tenon_messages(context), "no-such-pass");
    ck_assert(tenon_run_passes(module, "torch-shape-refinement-pipeline"));
    ASSERT_HAS(tenon_print(module, TENON_PRINT_MLIR), "[?,32]");
    ck_assert_int_eq(tenon_value_size(module, tenon_result(module, 0), 1), 64);
    ck_assert_ptr_null(tenon_print(module, (TenonFormat)7));
    tenon_module_free(module);
}

START_TEST(an_ill_typed_program_can_be_shown) {
    TenonModule *module = unary(context, "aten.glu", "f32[2, 5]");
    ck_assert(!tenon_infer(module));
    ASSERT_HAS(tenon_messages(context), "must be even");
    ASSERT_HAS(tenon_messages_json(context), "\"severity\"");
    ASSERT_HAS(tenon_print(module, TENON_PRINT_HTML), "must be even");
    ck_assert_ptr_null(tenon_compile(module, NULL));
    ASSERT_HAS(tenon_messages(context), "must be even");
}

START_TEST(the_first_failure_of_a_chain_is_kept) {
    const char *text = "func.func @f() {\n  oops";
    TenonModule *module = tenon_module_parse(context, "bad.mlir", text, strlen(text), 0);
    ck_assert(!tenon_infer(module) && !tenon_print(module, TENON_PRINT_MLIR));
    ck_assert_ptr_null(tenon_value_type(module, tenon_result(module, 0)));
    ck_assert(!tenon_run(tenon_runner_new(tenon_compile(module, NULL)), NULL, 0));
    ASSERT_HAS(tenon_messages(context), "bad.mlir:2");
    ck_assert_ptr_null(tenon_module_open(context, "/no/such/file", 0));
    ASSERT_HAS(tenon_messages(context), "/no/such/file");
    ck_assert_ptr_null(tenon_module_open(context, ATTENTION, 8));
    ASSERT_HAS(tenon_messages(context), "flags");
}

START_TEST(a_built_module_is_typed_and_prints) {
    TenonBuilder *b = tenon_builder_new(context);
    const TenonValue *x = tenon_build_input(b, "x", "f16[n, 6]"), *y = tenon_build_input(b, "y", "f16[m, 6]");
    const TenonValue *joined = tenon_build_op(b, NULL, "aten.cat", VALUES(tenon_build_list(b, VALUES(x, y))));
    const TenonValue *parts =
        tenon_build_op(b, NULL, "aten.split_with_sizes",
                       VALUES(joined, tenon_build_constant(b, "[2, 4]"), tenon_build_constant(b, "1")));
    const TenonValue *part = tenon_build_item(b, parts, 1);
    const TenonValue *largest = tenon_build_op(b, NULL, "aten.max.dim", VALUES(part, tenon_build_constant(b, "0")));
    const TenonValue *scaled = tenon_build_op(b, NULL, "aten.mul.Scalar", VALUES(part, tenon_build_constant(b, "0.5")));
    TenonModule *module = tenon_builder_finish(b, VALUES(scaled, tenon_build_item(b, largest, 1)));
    ck_assert_msg(tenon_infer(module), "%s", tenon_messages(context));
    const char *type = tenon_value_type(module, tenon_result(module, 0));
    ck_assert_msg(strcmp(type, "f16[m + n, 4]") == 0 || strcmp(type, "f16[n + m, 4]") == 0, "%s", type);
    ck_assert_str_eq(tenon_value_type(module, tenon_result(module, 1)), "i64[4]");
    const char *text = tenon_print(module, TENON_PRINT_MLIR);
    TenonModule *copy = tenon_module_parse(context, NULL, text, strlen(text), 0);
    ck_assert_msg(tenon_infer(copy), "%s", tenon_messages(context));
    ck_assert_str_eq(tenon_value_type(copy, tenon_result(copy, 1)), "i64[4]");
    tenon_module_free(copy);
    tenon_module_free(module);
}

START_TEST(a_builder_reports_its_first_mistake) {
    static const char *const cases[][3] = {{"aten.nothing", "f32[2]", "no op called aten.nothing"},
                                           {"aten.mm", "f32[2]", "mat2"},
                                           {"aten.relu", "f32[2", "f32[2"}};
    for (size_t i = 0; i < TN_COUNT_OF(cases); i++) {
        ck_assert_ptr_null(unary(context, cases[i][0], cases[i][1]));
        ASSERT_HAS(tenon_messages(context), cases[i][2]);
    }
    TenonBuilder *one = tenon_builder_new(context), *other = tenon_builder_new(context);
    ck_assert_ptr_null(tenon_builder_finish(one, VALUES(tenon_build_constant(other, "1"))));
    ASSERT_HAS(tenon_messages(context), "this builder");
    ck_assert_ptr_null(tenon_build_constant(other, "n"));
    ck_assert_ptr_null(tenon_builder_finish(other, NULL, 0));
    ASSERT_HAS(tenon_messages(context), "not a constant");
}

START_TEST(a_rule_belongs_to_its_context) {
    ck_assert(!tenon_add_rule(context, "mylib::halve(Tensor x) -> Tensor", "T[d"));
    ck_assert(tenon_add_rule(context, "mylib::swiglu(Tensor x) -> Tensor", "T[..., d] -> T[..., d//2]"));
    TenonModule *module = unary(context, "mylib.swiglu", "bf16[n, 10]");
    ck_assert_str_eq(tenon_value_type(module, tenon_result(module, 0)), "bf16[n, 5]");
    ck_assert(!tenon_can_compile(context, "mylib.swiglu") && tenon_can_compile(context, "aten.glu.default"));
    TenonContext *other = tenon_context_new();
    ck_assert_ptr_null(unary(other, "mylib.swiglu", "bf16[n, 10]"));
    tenon_context_free(other);
    tenon_module_free(module);
}

TEST_FILE(module) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, types_are_queried);
    tcase_add_test(tests, passes_rewrite_what_is_printed);
    tcase_add_test(tests, an_ill_typed_program_can_be_shown);
    tcase_add_test(tests, the_first_failure_of_a_chain_is_kept);
    tcase_add_test(tests, a_built_module_is_typed_and_prints);
    tcase_add_test(tests, a_builder_reports_its_first_mistake);
    tcase_add_test(tests, a_rule_belongs_to_its_context);
}
