// Measures what a call through the C API costs, on the negation of 8 elements.
#include <stdio.h>
#include <tenon/tenon.h>
#include <time.h>

enum { ROUNDS = 200, CALLS = 1000 };

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double best_ns(TenonRunner *runner, bool takes_output) {
    DLTensor input = {(float[8]){0}, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){8}};
    double best = 1e18;
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ns();
        for (int i = 0; i < CALLS; i++) {
            if (!tenon_run(runner, &input, 1))
                return -1;
            DLManagedTensor *output = takes_output ? tenon_take_output(runner, 0) : NULL;
            if (output)
                output->deleter(output);
        }
        double each = (now_ns() - start) / CALLS;
        best = each < best ? each : best;
    }
    return best;
}

int main(void) {
    TenonContext *context = tenon_context_new();
    TenonBuilder *builder = tenon_builder_new(context);
    const TenonValue *x = tenon_build_input(builder, "x", "f32[n]");
    const TenonValue *y = tenon_build_op(builder, "y", "aten.neg", &x, 1);
    TenonProgram *program = tenon_compile(tenon_builder_finish(builder, &y, 1), NULL);
    TenonRunner *runner = tenon_runner_new(program);
    double reusing = best_ns(runner, false), taking = best_ns(runner, true);
    if (reusing < 0)
        fprintf(stderr, "%s%s", tenon_messages(context), tenon_runner_error(runner));
    else
        printf("tenon_run: %.0f ns\nwith tenon_take_output and its deleter: %.0f ns\n", reusing, taking);
    tenon_runner_free(runner);
    tenon_program_free(program);
    tenon_context_free(context);
    return reusing < 0;
}
