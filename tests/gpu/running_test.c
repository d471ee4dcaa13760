// Runs on the simulated GPU: where tensors may lie, replayed graphs, and failures.
#include "dialect/strides.h"
#include "runtime/cuda/driver.h"
#include "tests/backend/program.h"
#include "tests/gpu/notation.h"
#include "tests/suite.h"

#include <stdlib.h>
#include <string.h>

#define DECLARE(name, symbol, ...) CuResult symbol(__VA_ARGS__);
TN_DRIVER_FUNCTIONS(DECLARE)
extern int simulated_context_waits;

static const char three_sums[] = "f32[?4] : cumsum $0 0 none; cumsum $1 0 none; cumsum $2 0 none : $3";
static TnArena arena;

static void free_arena(void) { tn_arena_free(&arena); }

static Program *compile_for_strides(const char *text, const TnInputStrides *declared) {
    Program *program = program_read(text);
    program->module->input_strides = declared;
    program_finish(program, (TnCompileOptions){TN_CUDA_TRIPLE});
    return program;
}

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

// Every other row and column of a 4 x 16 tensor, which starts `_i % 2` elements past an aligned address. It lies on the
// GPU or the host, and the strides that were declared are its own, others or none.
START_TEST(strided_tensors_are_read_and_written) {
    static const int64_t any[] = {TN_ANY_STRIDE, TN_ANY_STRIDE}, other[] = {1, TN_ANY_STRIDE};
    const TnInputStrides declared[] = {{"v0", 2, any, .is_at_any_address = true},
                                       {"v0", 2, other, .is_at_any_address = true}};
    bool is_on_host = _i / 2 % 2;
    const char *text = "func.func @f(%v0: !torch.tensor<[?,8],f32>) {\n"
                       "  %0 = torch.aten.neg_ %v0 : !torch.tensor<[?,8],f32> -> !torch.tensor<[?,8],f32>\n"
                       "  return\n}";
    Program *program = compile_for_strides(text, _i < 8 ? &declared[_i / 4] : NULL);
    float host[65], *memory = is_on_host ? host : gpu_floats(65), *first = memory + _i % 2;
    for (int i = 0; i < 64; i++)
        first[i] = (float)i;
    TnTensorData input = TENSOR(F32, first, 2, 8);
    input.strides = (int64_t[]){32, 2};
    program_must_run(program, &input, 1);
    for (int i = 0; i < 64; i++)
        ck_assert_float_eq(first[i], (float)(i % 2 == 0 && i % 32 < 16 ? -i : i));
    if (!is_on_host)
        backend()->free_on_device(memory);
    program_free(program);
}
END_TEST

// Only one row of 2^30 exists, so a copy could not be made. Its address is not aligned for every other `_i`.
START_TEST(declared_strides_spare_the_copy) {
    TnInputStrides declared = {"v0", 2, (int64_t[]){TN_ANY_STRIDE, 1}, .is_at_any_address = true};
    Program *program =
        compile_for_strides(read_example(&arena, "f32[?4,8] : select.int $0 0 0; neg $1 : $2").text, &declared);
    float *memory = gpu_floats(9);
    memcpy(memory + _i, (float[8]){1, 2, 3, 4, 5, 6, 7, 8}, 8 * sizeof(float));
    TnTensorData input = TENSOR(F32, memory + _i, 1 << 30, 8);
    input.strides = (int64_t[]){16, 1};
    program_must_run(program, &input, 1);
    for (int i = 0; i < 8; i++)
        ck_assert_double_eq(program_element(program, 0, i), -1 - i);
    backend()->free_on_device(memory);
    program_free(program);
}
END_TEST

typedef struct Call {
    Program *program;
    float *input;
    TnResult output;
} Call;

static void *run_on_own_stream(void *data) {
    Call *call = data;
    TnRunOptions options = {.placement = TN_OUTPUTS_ON_DEVICE, .stream = (void *)CU_STREAM_OF_THREAD};
    ck_assert(backend()->run(call->program->executable, &TENSOR(F32, call->input, 8), &call->output, options,
                             &call->program->context->diagnostics));
    return NULL;
}

// Two threads that pass the same handle may mean different streams, which must not share the workspace.
START_TEST(a_run_waits_for_another_thread_s_stream) {
    Call call = {compile(three_sums), gpu_floats(8)};
    run_on_own_stream(&call);
    int waits = simulated_context_waits;
    run_on_own_stream(&call);
    ck_assert_int_eq(simulated_context_waits, waits);
    pthread_t other;
    ck_assert(pthread_create(&other, NULL, run_on_own_stream, &call) == 0 && pthread_join(other, NULL) == 0);
    ck_assert_int_eq(simulated_context_waits, waits + 1);
    backend()->free_on_device(call.input);
    backend()->free_on_device(call.output.storage.data);
    program_free(call.program);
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

enum { LARGE = 1 << 22 }; // floats: 16 MiB

typedef struct Pool {
    float *inputs[2];
    TN_VECTOR(void *) blocks;
    TnText events;
    int most; // blocks
} Pool;

static void *allocate_from_pool(void *data, int output, size_t bytes) {
    Pool *pool = data;
    if (pool->blocks.count == pool->most)
        return NULL;
    tn_text_format(&pool->events, "allocate %d, ", output);
    TN_PUSH(&arena, pool->blocks, gpu_floats((int)(bytes / sizeof(float))));
    return pool->blocks.items[pool->blocks.count - 1];
}

// The simulator fails a launch that reads memory which has been freed.
static void release_to_pool(void *data, int input) {
    Pool *pool = data;
    tn_text_format(&pool->events, "release %d, ", input);
    backend()->free_on_device(pool->inputs[input]);
    pool->inputs[input] = NULL;
}

// The second run borrows again, since the first one's memory is gone. With `_i`, the pool runs out.
START_TEST(memory_may_come_from_the_caller) {
    Program *program = compile("f32[?2,262144] f32[?2,262144] : select.int $0 0 0; select.int $1 0 0; flip $2 [0]; "
                               "view $4 [64,4096]; cumsum $5 0 none; flip $6 [0]; view $7 [262144]; "
                               "add.Tensor $8 $3 1 : $9");
    for (int run = 0; run < 2; run++) {
        Pool pool = {{gpu_floats(LARGE), gpu_floats(LARGE)}, .most = _i && run == 0 ? 1 : 2};
        for (int i = 0; i < LARGE / 16; i++)
            pool.inputs[0][i] = pool.inputs[1][i] = (float)(run + 1);
        TnTensorData inputs[] = {TENSOR(F32, pool.inputs[0], 16, LARGE / 16),
                                 TENSOR(F32, pool.inputs[1], 16, LARGE / 16)};
        TnResult output = {0};
        TnRunOptions options = {.placement = TN_OUTPUTS_ON_DEVICE,
                                .allocator = {allocate_from_pool, release_to_pool, &pool}};
        bool succeeded = backend()->run(program->executable, inputs, &output, options, &program->context->diagnostics);
        ck_assert_int_eq(succeeded, pool.most == 2);
        if (succeeded) {
            ck_assert_str_eq(tn_text_string(&pool.events), "allocate -1, release 0, allocate 0, ");
            ck_assert_ptr_eq(output.storage.data, pool.blocks.items[1]);
            ck_assert_float_eq(((float *)output.storage.data)[0], 65.0F * (float)(run + 1));
        }
        TN_EACH (block, pool.blocks)
            backend()->free_on_device(*block);
        backend()->free_on_device(pool.inputs[1]);
        tn_text_free(&pool.events);
    }
    program_free(program);
}
END_TEST

TEST_FILE(running) {
    tcase_add_checked_fixture(tests, start_compiler, stop_compiler);
    tcase_add_checked_fixture(tests, NULL, free_arena);
    tcase_add_test(tests, replays_follow_values_and_sizes);
    tcase_add_loop_test(tests, tensors_may_stay_on_the_gpu, 0, 2);
    tcase_add_loop_test(tests, strided_tensors_are_read_and_written, 0, 12);
    tcase_add_loop_test(tests, declared_strides_spare_the_copy, 0, 2);
    tcase_add_test(tests, a_run_waits_for_another_thread_s_stream);
    tcase_add_test(tests, a_failed_check_spoils_no_later_run);
    tcase_add_test(tests, memory_may_run_out);
    tcase_add_loop_test(tests, memory_may_come_from_the_caller, 0, 2);
}
