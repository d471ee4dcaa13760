// Inputs whose strides are declared: read in place where they fit, and copied where they do not.
#include "calls.h"

#define STRIDES(...) ((int64_t[]){__VA_ARGS__})
enum { ANY = TENON_ANY_STRIDE };

// It frees the module's context.
static TenonRunner *runner_for(TenonContext *context, TenonModule *module, const int64_t *strides) {
    ck_assert(tenon_set_strides(module, "x", strides, 3, 0));
    TenonProgram *program = tenon_compile(module, NULL);
    ck_assert_msg(program, "%s", tenon_messages(context));
    TenonRunner *runner = tenon_runner_new(program);
    tenon_program_free(program);
    tenon_context_free(context);
    return runner;
}

static const int64_t declarations[][3] = {
    {ANY, ANY, ANY},
    {TENON_STRIDE_AFTER(2), 1, TENON_STRIDE_AFTER(1)},
    {TENON_STRIDE_AFTER(1), ANY, 1},
    {200, 40, 2},
    {ANY, TENON_STRIDE_AFTER(0), 2},
};

// Of a 2 x 3 x 19 tensor: row-major, channels-last, sliced, stepped, reversed and expanded.
static const int64_t layouts[][3] = {{57, 19, 1}, {57, 1, 3}, {60, 20, 1}, {200, 40, 2}, {-57, 19, -1}, {0, 1, 0}};

START_TEST(every_layout_gives_the_same_values) {
    enum { COUNT = 2 * 3 * 19, MIDDLE = 100, ROOM = 500 };
    bool is_written = _i % 2;
    TenonContext *context = tenon_context_new();
    TenonModule *module = unary(context, is_written ? "aten.neg_" : "aten.neg", "f32[a, b, c]");
    TenonRunner *runner = runner_for(context, module, declarations[_i / 2]);
    for (size_t k = 0; k < TN_COUNT_OF(layouts) - is_written; k++) {
        float memory[ROOM], expected[ROOM];
        for (int i = 0; i < ROOM; i++)
            memory[i] = expected[i] = (float)i;
        DLTensor x = FLOATS(memory + MIDDLE, 2, 3, 19);
        x.strides = k ? (int64_t *)layouts[k] : NULL;
        ck_assert_msg(tenon_run(runner, &x, 1), "%s", tenon_runner_error(runner));
        for (int i = 0; i < COUNT; i++) {
            int64_t at = MIDDLE + i / 57 * layouts[k][0] + i / 19 % 3 * layouts[k][1] + i % 19 * layouts[k][2];
            ck_assert_float_eq(((float *)tenon_output(runner, 0)->data)[i], (float)-at);
            expected[at] = (float)(is_written ? -at : at);
        }
        ck_assert_mem_eq(memory, expected, sizeof memory);
    }
    ck_assert(tenon_run(runner, &FLOATS(NULL, 2, 0, 19), 1));
    tenon_runner_free(runner);
}

// Only the first element exists, and no machine has room for a copy of the others.
START_TEST(a_tensor_that_fits_is_not_copied) {

    const int64_t size = 1 << 19;
    const int64_t *cases[][2] = {
        {declarations[0], STRIDES(3, 0, -7)},
        {declarations[1], STRIDES(size * size, 1, size)},
        {declarations[2], STRIDES(size * (size + 5), size + 5, 1)},
        {STRIDES(0, ANY, 2), STRIDES(0, 3 * size, 2)},
    };
    TenonContext *context = tenon_context_new();
    TenonBuilder *b = tenon_builder_new(context);
    const TenonValue *x = tenon_build_input(b, "x", "f32[a, b, c]"), *zero = tenon_build_constant(b, "0");
    for (int i = 0; i < 3; i++)
        x = tenon_build_op(b, NULL, "aten.select.int", VALUES(x, zero, zero));
    TenonRunner *runner = runner_for(context, tenon_builder_finish(b, &x, 1), cases[_i][0]);
    DLTensor given = FLOATS((float[]){42}, size, size, size);
    given.strides = (int64_t *)cases[_i][1];
    ck_assert_msg(tenon_run(runner, &given, 1), "%s", tenon_runner_error(runner));
    ck_assert_float_eq(*(float *)tenon_output(runner, 0)->data, 42);
    tenon_runner_free(runner);
}

// With a stride of 0, or rows longer than their pitch, a copy would overwrite itself.
START_TEST(a_tensor_that_no_copy_can_hold_is_refused) {
    TenonContext *context = tenon_context_new();
    TenonRunner *runner =
        runner_for(context, unary(context, "aten.neg", "f32[a, b, c]"), _i ? STRIDES(ANY, 2, 1) : STRIDES(0, 3, 1));
    ck_assert(!tenon_run(runner, &FLOATS((float[12]){0}, 2, 2, 3), 1));
    ASSERT_HAS(tenon_runner_error(runner), "lacks the strides");
    tenon_runner_free(runner);
}

// Views of a 4 x 8 matrix, as the offset and the strides of each.
START_TEST(a_written_input_may_interleave_with_another_but_not_overlap) {
    static const struct {
        int64_t views[2][3];
        bool overlap;
    } cases[] = {
        {{{0, 8, 1}, {2, 8, 1}}, false},   {{{0, 8, 1}, {1, 8, 1}}, true},    {{{0, 8, 2}, {1, 8, 2}}, false},
        {{{0, 16, 1}, {8, 16, 1}}, false}, {{{0, 1, 2}, {2, 2, 1}}, true},    {{{0, 1, 2}, {4, 2, 1}}, false},
        {{{9, -8, -1}, {2, 8, 1}}, false}, {{{10, -8, -1}, {2, 8, 1}}, true}, {{{0, 8, 1}, {7, 8, 1}}, true},
    };
    TenonContext *context = tenon_context_new();
    TenonBuilder *b = tenon_builder_new(context);
    const TenonValue *x = tenon_build_input(b, "x", "f32[1, 2, 2]"), *y = tenon_build_input(b, "y", "f32[1, 2, 2]");
    x = tenon_build_op(b, NULL, "aten.add_.Tensor", VALUES(x, y));
    TenonRunner *runner = runner_for(context, tenon_builder_finish(b, &x, 1), declarations[0]);
    float memory[32] = {0};
    for (size_t i = 0; i < 2 * TN_COUNT_OF(cases); i++) {
        const int64_t *first = cases[i / 2].views[i % 2], *second = cases[i / 2].views[1 - i % 2];
        DLTensor inputs[] = {FLOATS(memory + first[0], 1, 2, 2), FLOATS(memory + second[0], 1, 2, 2)};
        inputs[0].strides = STRIDES(0, first[1], first[2]);
        inputs[1].strides = STRIDES(0, second[1], second[2]);
        ck_assert_msg(tenon_run(runner, inputs, 2) != cases[i / 2].overlap, "case %zu", i / 2);
    }
    tenon_runner_free(runner);
}

START_TEST(bad_declarations_are_refused) {
    TenonContext *context = tenon_context_new();
    TenonModule *module = unary(context, "aten.neg", "f32[a, b, c]");
    const int64_t *bad[] = {
        NULL,
        STRIDES(TENON_STRIDE_AFTER(3), 1, 1),
        STRIDES(INT64_MIN, 1, 1),
        STRIDES(TENON_STRIDE_AFTER(2), TENON_STRIDE_AFTER(2), 1),
        STRIDES(TENON_STRIDE_AFTER(1), TENON_STRIDE_AFTER(0), 1),
    };
    for (size_t i = 0; i < TN_COUNT_OF(bad); i++)
        ck_assert(!tenon_set_strides(module, "x", bad[i], 3, 0));
    ck_assert(!tenon_set_strides(module, "x", declarations[0], 3, 2));
    ck_assert(tenon_set_strides(module, _i ? "x" : "y", declarations[0], 2, TENON_ANY_ADDRESS));
    ck_assert_ptr_null(tenon_compile(module, NULL));
    ASSERT_HAS(tenon_messages(context), _i ? "has 3 dimensions" : "'y', which is not an input");
    tenon_context_free(context);
}

TEST_FILE(strides) {
#ifndef TENON_HAS_BACKEND
    return;
#endif
    tcase_add_loop_test(tests, every_layout_gives_the_same_values, 0, 2 * TN_COUNT_OF(declarations));
    tcase_add_loop_test(tests, a_tensor_that_fits_is_not_copied, 0, 4);
    tcase_add_loop_test(tests, a_tensor_that_no_copy_can_hold_is_refused, 0, 2);
    tcase_add_test(tests, a_written_input_may_interleave_with_another_but_not_overlap);
    tcase_add_loop_test(tests, bad_declarations_are_refused, 0, 2);
}
