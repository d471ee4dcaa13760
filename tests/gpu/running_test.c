// Runs on the simulated GPU: where tensors may lie, replayed graphs, and failures.
#include "runtime/cuda/driver.h"
#include "tests/backend/program.h"
#include "tests/gpu/notation.h"
#include "tests/suite.h"

#include <stdlib.h>
#include <string.h>

#define DECLARE(name, symbol, ...) CuResult symbol(__VA_ARGS__);
TN_DRIVER_FUNCTIONS(DECLARE)

static const char three_sums[] = "f32[?4] : cumsum $0 0 none; cumsum $1 0 none; cumsum $2 0 none : $3";
static TnArena arena;

static void free_arena(void) { tn_arena_free(&arena); }

static Program *compile(const char *notation) {
    return program_compile(read_example(&arena, notation).text, (TnCompileOptions){TN_CUDA_TRIPLE});
}

// The simulator's memory can be read and written directly.
static float *gpu_floats(int count) {
    CuHandle context = NULL;
    void *memory = NULL;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxPushCurrent_v2(context);
    ck_assert_int_eq(cuMemAlloc_v2(&memory, (size_t)count * sizeof(float)), 0);
    cuCtxPopCurrent_v2(&context);
    return memory;
}

static bool run_on_device(Program *program, TnTensorData input, TnResult *output) {
    return backend()->run(program->executable, &input, output, (TnRunOptions){.placement = TN_OUTPUTS_ON_DEVICE},
                          &program->context->diagnostics);
}

// From a single first element x, the sums are x times the triangular numbers.
START_TEST(replays_follow_values_and_sizes) {
    Program *program = compile(three_sums);
    for (int run = 0; run < 80; run++) {
        int64_t length = 1 + run % (run < 20 ? 3 : 19);
        float values[20] = {(float)run};
        program_must_run(program, &TENSOR(F32, values, length), 1);
        ck_assert_double_eq(program_element(program, 0, length - 1), (double)(run * length * (length + 1)) / 2);
    }
    program_free(program);
}
END_TEST

// At odd offsets the tensors are not aligned for vector accesses.
START_TEST(tensors_may_stay_on_the_gpu) {
    Program *program = compile(three_sums);
    float *input = gpu_floats(9), *output = gpu_floats(9);
    memcpy(input + _i, (float[8]){2}, 8 * sizeof(float));
    TnResult borrowed = {{output + _i, 8 * sizeof(float), .is_borrowed = true}}, owned = {0};
    ck_assert(run_on_device(program, TENSOR(F32, input + _i, 8), &borrowed));
    ck_assert(run_on_device(program, TENSOR(F32, input + _i, 8), &owned));
    program_free(program);
    ck_assert_ptr_eq(borrowed.storage.data, output + _i);
    ck_assert_float_eq(output[_i + 7], 72);
    ck_assert_float_eq(((float *)owned.storage.data)[7], 72);
    backend()->free_on_device(owned.storage.data);
    backend()->free_on_device(input);
    backend()->free_on_device(output);
}
END_TEST

START_TEST(gaps_are_only_allowed_on_the_host) {
    Program *program = compile(three_sums);
    TnTensorData input = TENSOR(F32, ((float[]){1, 9, 2, 9}), 2);
    input.strides = (int64_t[]){2};
    program_must_run(program, &input, 1);
    ck_assert_double_eq(program_element(program, 0, 1), 5);
    input.bytes = gpu_floats(4);
    ck_assert_str_eq(program_run(program, &input, 1), "input 'v0' is on the GPU, so it must be contiguous");
    backend()->free_on_device((void *)input.bytes);
    program_free(program);
}
END_TEST

START_TEST(a_failed_check_spoils_no_later_run) {
    Program *program = compile("f32[3] i64[2] : index_select $0 0 $1 : $2");
    int64_t positions[] = {1, 1000000};
    TnTensorData inputs[] = {TENSOR(F32, ((float[]){5, 6, 7}), 3), TENSOR(I64, positions, 2)};
    ck_assert_ptr_nonnull(strstr(program_run(program, inputs, 1), "1000000"));
    positions[1] = 2;
    program_must_run(program, inputs, 1);
    ck_assert_double_eq(program_element(program, 0, 1), 7);
    program_free(program);
}
END_TEST

// Wherever memory runs out, the message says so and nothing leaks.
START_TEST(memory_may_run_out) {
    float values[1000] = {1};
    int failures = 0;
    for (bool has_failed = true; has_failed; failures += has_failed) {
        setenv("SIMULATED_BYTES", tn_arena_format(&arena, "%d", 3000 * failures), 1);
        Program *program = compile(three_sums);
        const char *error = program_run(program, &TENSOR(F32, values, 1000), 1);
        has_failed = error != NULL;
        ck_assert_msg(!error || strstr(error, "not enough GPU memory"), "%s", error);
        program_free(program);
    }
    unsetenv("SIMULATED_BYTES");
    ck_assert_int_ge(failures, 4);
}
END_TEST

TEST_FILE(running) {
    tcase_add_checked_fixture(tests, start_compiler, stop_compiler);
    tcase_add_checked_fixture(tests, NULL, free_arena);
    tcase_add_test(tests, replays_follow_values_and_sizes);
    tcase_add_loop_test(tests, tensors_may_stay_on_the_gpu, 0, 2);
    tcase_add_test(tests, gaps_are_only_allowed_on_the_host);
    tcase_add_test(tests, a_failed_check_spoils_no_later_run);
    tcase_add_test(tests, memory_may_run_out);
}
