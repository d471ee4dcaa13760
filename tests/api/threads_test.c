// Two contexts in two threads, and one program in two threads. A build with -DTENON_SANITIZE=thread finds the races.
#include "calls.h"

#include <pthread.h>

enum { THREADS = 2 };

// LLVM is not instrumented, so ThreadSanitizer would see its allocations but not the atomics that publish them.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libLLVM";
}

// Each body returns its argument if all went well.
static void in_threads(void *(*body)(void *), void *argument) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, body, argument), 0);
    for (int i = 0; i < THREADS; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        ck_assert_ptr_eq(result, argument);
    }
}

static void *analyse(void *path) {
    bool is_well = true;
    for (int i = 0; i < 5; i++) {
        TenonContext *context = tenon_context_new();
        TenonModule *module = tenon_module_open(context, path, 0);
        is_well &= tenon_add_rule(context, "mylib::same(Tensor x) -> Tensor", "T[...] -> T[...]") &&
                   tenon_infer(module) && tenon_explain(module, "result") && tenon_print(module, TENON_PRINT_HTML) &&
                   tenon_print(module, TENON_PRINT_JSON) && !tenon_run_passes(module, "absent") &&
                   tenon_run_passes(module, "torch-function-to-torch-backend-pipeline") &&
                   tenon_print(module, TENON_PRINT_MLIR) && tenon_value_size(module, tenon_result(module, 0), 1) == 64;
        tenon_module_free(module);
        tenon_context_free(context);
    }
    return is_well ? path : NULL;
}

static void *run_often(void *program) {
    TenonRunner *runner = tenon_runner_new(program);
    bool is_well = true;
    for (int i = 0; i < 2000 && is_well; i++) {
        float x[] = {(float)i, 1, 2};
        DLManagedTensor *y = tenon_run(runner, &FLOATS(x, 1 + i % 3), 1) ? tenon_take_output(runner, 0) : NULL;
        is_well = y && y->dl_tensor.shape[0] == 1 + i % 3 && *(float *)y->dl_tensor.data == (float)-i;
        if (y)
            y->deleter(y);
    }
    tenon_runner_free(runner);
    return is_well ? program : NULL;
}

static void *compile_and_run(void *op) {
    TenonContext *context = tenon_context_new();
    TenonProgram *program = tenon_compile(unary(context, op, "f32[n]"), NULL);
    bool is_well = program && run_often(program);
    tenon_program_free(program);
    tenon_context_free(context);
    return is_well ? op : NULL;
}

START_TEST(contexts_infer_at_once) { in_threads(analyse, ATTENTION); }

START_TEST(contexts_compile_at_once) { in_threads(compile_and_run, "aten.neg"); }

START_TEST(runners_share_a_program) {
    TenonContext *context = tenon_context_new();
    TenonProgram *program = tenon_compile(unary(context, "aten.neg", "f32[n]"), NULL);
    ck_assert_msg(program, "%s", tenon_messages(context));
    in_threads(run_often, program);
    tenon_program_free(program);
    tenon_context_free(context);
}

TEST_FILE(threads) {
    tcase_add_test(tests, contexts_infer_at_once);
#ifndef TENON_HAS_BACKEND
    return;
#endif
    tcase_add_test(tests, contexts_compile_at_once);
    tcase_add_test(tests, runners_share_a_program);
}
