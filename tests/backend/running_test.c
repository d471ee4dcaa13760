// How compiled programs treat their callers' memory and threads, and very large tensors.
#include "tests/backend/program.h"
#include "tests/suite.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const char add_into_first[] =
    "func.func @main(%x: !torch.tensor<[?,3],f32>, %y: !torch.tensor<[?,3],f32>) -> !torch.tensor {\n"
    "  %one = torch.constant.int 1\n"
    "  %sum = torch.aten.add_.Tensor %x, %y, %one : !torch.tensor<[?,3],f32>, !torch.tensor<[?,3],f32>, !torch.int\n"
    "      -> !torch.tensor\n"
    "  %negated = torch.aten.neg %sum : !torch.tensor -> !torch.tensor\n"
    "  return %negated : !torch.tensor\n"
    "}\n";

static const char softmax_of_product[] =
    "func.func @main(%x: !torch.vtensor<[?,64],f32>) -> (!torch.vtensor, !torch.vtensor) {\n"
    "  %none = torch.constant.none\n"
    "  %last = torch.constant.int -1\n"
    "  %p = torch.aten.linear %x, %x, %none : !torch.vtensor<[?,64],f32>, !torch.vtensor<[?,64],f32>, !torch.none\n"
    "      -> !torch.vtensor\n"
    "  %s = torch.aten.softmax.int %p, %last, %none : !torch.vtensor, !torch.int, !torch.none -> !torch.vtensor\n"
    "  %total = torch.aten.sum %p, %none : !torch.vtensor, !torch.none -> !torch.vtensor\n"
    "  return %s, %total : !torch.vtensor, !torch.vtensor\n"
    "}\n";

static float *random_floats(uint64_t seed, int64_t count) {
    float *elements = tn_alloc((size_t)count, sizeof(float));
    for (int64_t i = 0; i < count; i++)
        elements[i] = (float)random_between(&seed, -1000, 1000) / 999;
    return elements;
}

START_TEST(strided_and_unaligned_inputs_are_read_and_written_in_place) {
    Program *program = program_compile(add_into_first, (TnCompileOptions){0});
    float columns[] = {1, 4, 2, 5, 3, 6}, row[] = {10, 20, 30};
    _Alignas(float) char unaligned[sizeof row + 1];
    memcpy(unaligned + 1, row, sizeof row);
    TnTensorData inputs[] = {TENSOR(F32, columns, 2, 3), TENSOR(F32, unaligned + 1, 2, 3)};
    inputs[0].strides = (int64_t[]){1, 2};
    inputs[1].strides = (int64_t[]){0, 1};
    program_must_run(program, inputs, 1);
    ck_assert_mem_eq(columns, ((float[]){11, 14, 22, 25, 33, 36}), sizeof columns);
    ck_assert_mem_eq(program->results[0].storage.data, ((float[]){-11, -22, -33, -14, -25, -36}), sizeof columns);
    program_free(program);
}
END_TEST

START_TEST(a_written_input_may_not_share_memory) {
    Program *program = program_compile(add_into_first, (TnCompileOptions){0});
    float elements[12] = {0};
    TnTensorData inputs[] = {TENSOR(F32, elements, 2, 3), TENSOR(F32, elements + 5, 2, 3)};
    ck_assert_pstr_eq(program_run(program, inputs, 1),
                      "the program overwrites input 'x', so it must not share memory with 'y'");
    inputs[1].bytes = elements + 6;
    program_must_run(program, inputs, 1);
    inputs[0].strides = (int64_t[]){0, 1};
    ck_assert_pstr_eq(program_run(program, inputs, 1),
                      "the program overwrites input 'x', so its elements must not share memory");
    program_free(program);
}
END_TEST

START_TEST(an_empty_input_needs_no_data) {
    Program *program = program_compile(softmax_of_product, (TnCompileOptions){0});
    program_must_run(program, &TENSOR(F32, NULL, 0, 64), 1);
    ck_assert_int_eq(program->results[0].sizes[1], 0);
    ck_assert_double_eq(program_element(program, 1, 0), 0);
    ck_assert_pstr_eq(program_run(program, &TENSOR(F32, NULL, 1, 64), 1), "input 'x' has no data");
    ck_assert_pstr_eq(program_run(program, &TENSOR(F32, NULL, -1, 64), 1),
                      "a size of input 'x' is negative or too large");
    program_free(program);
}
END_TEST

enum { ROWS = 400, CALLERS = 3 };

typedef struct Caller {
    const Program *program;
    const float *input;
    int differences;
} Caller;

static void *call_repeatedly(void *data) {
    Caller *caller = data;
    TnResult results[2] = {0};
    TnDiagnostics diagnostics = {0};
    for (int i = 0; i < 4; i++) {
        const TnResult *expected = caller->program->results;
        caller->differences +=
            !backend()->run(caller->program->executable, &TENSOR(F32, caller->input, ROWS, 64), results,
                            (TnRunOptions){2}, &diagnostics) ||
            memcmp(results[0].storage.data, expected[0].storage.data, sizeof(float) * ROWS * ROWS) != 0 ||
            memcmp(results[1].storage.data, expected[1].storage.data, sizeof(float)) != 0;
    }
    free(results[0].storage.data);
    free(results[1].storage.data);
    return NULL;
}

START_TEST(callers_on_several_threads_get_the_same_bits) {
    Program *program = program_compile(softmax_of_product, (TnCompileOptions){0});
    float *input = random_floats(1, (int64_t)ROWS * 64);
    program_must_run(program, &TENSOR(F32, input, ROWS, 64), 2);
    pthread_t threads[CALLERS];
    Caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (Caller){program, input};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, call_repeatedly, &callers[i]), 0);
    }
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(callers[i].differences, 0);
    }
    free(input);
    program_free(program);
}
END_TEST

// Summed one by one in float32, the total would stop growing at about 2 million.
START_TEST(a_sum_of_a_hundred_million_elements_keeps_its_accuracy) {
    Program *program = program_compile(
        "func.func @main(%x: !torch.vtensor<[1],f32>, %n: !torch.int) -> (!torch.vtensor, !torch.vtensor) {\n"
        "  %none = torch.constant.none\n"
        "  %false = torch.constant.bool false\n"
        "  %sizes = torch.prim.ListConstruct %n : (!torch.int) -> !torch.list<int>\n"
        "  %long = torch.aten.expand %x, %sizes, %false : !torch.vtensor<[1],f32>, !torch.list<int>, !torch.bool\n"
        "      -> !torch.vtensor\n"
        "  %sum = torch.aten.sum %long, %none : !torch.vtensor, !torch.none -> !torch.vtensor\n"
        "  %mean = torch.aten.mean %long, %none : !torch.vtensor, !torch.none -> !torch.vtensor\n"
        "  return %sum, %mean : !torch.vtensor, !torch.vtensor\n"
        "}\n",
        (TnCompileOptions){0});
    program_must_run(program, (TnTensorData[]){TENSOR(F32, &(float){0.1F}, 1), NUMBER(100000000)}, 1 + _i);
    ck_assert_double_eq_tol(program_element(program, 0, 0) / 1e7, 1, 1e-5);
    ck_assert_double_eq_tol(program_element(program, 1, 0) * 10, 1, 1e-5);
    program_free(program);
}
END_TEST

// The pages that are never written take no memory.
START_TEST(positions_beyond_two_to_the_31_are_reached) {
    Program *program = program_compile(
        "!bytes = !torch.vtensor<[?,65536],ui8>\n"
        "func.func @main(%x: !bytes, %at: !torch.vtensor<[1],si64>) -> (!torch.vtensor, !torch.vtensor) {\n"
        "  %zero = torch.constant.int 0\n"
        "  %last = torch.constant.int -1\n"
        "  %flat = torch.aten.flatten.using_ints %x, %zero, %last : !bytes, !torch.int, !torch.int -> !torch.vtensor\n"
        "  %picked = torch.aten.index_select %flat, %zero, %at : !torch.vtensor, !torch.int, !torch.vtensor<[1],si64>\n"
        "      -> !torch.vtensor\n"
        "  %largest = torch.aten.max %x : !bytes -> !torch.vtensor\n"
        "  return %picked, %largest : !torch.vtensor, !torch.vtensor\n"
        "}\n",
        (TnCompileOptions){0});
    int64_t rows = 32769, count = rows * 65536, position = count - 1000;
    uint8_t *bytes =
        mmap(NULL, (size_t)count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(bytes != MAP_FAILED);
    madvise(bytes, (size_t)count, MADV_HUGEPAGE);
    bytes[position] = 7;
    bytes[count - 1] = 9;
    program_must_run(program, (TnTensorData[]){TENSOR(U8, bytes, rows, 65536), TENSOR(I64, &position, 1)}, 2);
    ck_assert_double_eq(program_element(program, 0, 0), 7);
    ck_assert_double_eq(program_element(program, 1, 0), 9);
    munmap(bytes, (size_t)count);
    program_free(program);
}
END_TEST

START_TEST(a_failure_on_any_thread_is_reported_and_the_next_run_works) {
    enum { COUNT = 1 << 19 };
    Program *program = program_compile(
        "!positions = !torch.vtensor<[?],si64>\n"
        "func.func @main(%x: !torch.vtensor<[2],f32>, %at: !positions) -> !torch.vtensor {\n"
        "  %zero = torch.constant.int 0\n"
        "  %picked = torch.aten.index_select %x, %zero, %at : !torch.vtensor<[2],f32>, !torch.int, !positions\n"
        "      -> !torch.vtensor\n"
        "  return %picked : !torch.vtensor\n"
        "}\n",
        (TnCompileOptions){0});
    int64_t *positions = tn_alloc(COUNT, sizeof(int64_t));
    TnTensorData inputs[] = {TENSOR(F32, ((float[]){3, 4}), 2), TENSOR(I64, positions, COUNT)};
    positions[COUNT - 1] = 1LL << 40;
    const char *error = program_run(program, inputs, 3);
    ck_assert(error && strstr(error, "aten.index_select") && strstr(error, "1099511627776"));
    positions[COUNT - 1] = 1;
    program_must_run(program, inputs, 3);
    ck_assert_double_eq(program_element(program, 0, COUNT - 1), 4);
    free(positions);
    program_free(program);
}
END_TEST

TEST_FILE(running) {
    tcase_add_checked_fixture(tests, start_compiler, stop_compiler);
    tcase_add_test(tests, strided_and_unaligned_inputs_are_read_and_written_in_place);
    tcase_add_test(tests, a_written_input_may_not_share_memory);
    tcase_add_test(tests, an_empty_input_needs_no_data);
    tcase_add_test(tests, callers_on_several_threads_get_the_same_bits);
    tcase_add_loop_test(tests, a_sum_of_a_hundred_million_elements_keeps_its_accuracy, 0, 2);
    tcase_add_test(tests, positions_beyond_two_to_the_31_are_reached);
    tcase_add_test(tests, a_failure_on_any_thread_is_reported_and_the_next_run_works);
}
