// Builds relu(x @ w.T), asks for its type, compiles it and runs it. This file is both C and C++.
#include <stdio.h>
#include <tenon/tenon.h>

static DLTensor matrix(float *elements, int64_t *shape) {
    DLTensor tensor = {elements, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, NULL, 0};
    return tensor;
}

static TenonModule *build(TenonContext *context) {
    static float weights[] = {1, 0, 1, 0, -1, 0};
    int64_t shape[] = {2, 3};
    DLTensor weight = matrix(weights, shape);
    TenonBuilder *builder = tenon_builder_new(context);
    const TenonValue *operands[2];
    operands[0] = tenon_build_input(builder, "x", "f32[batch, 3]");
    operands[1] = tenon_build_weight(builder, "w", &weight);
    const TenonValue *product = tenon_build_op(builder, "product", "aten.linear", operands, 2);
    const TenonValue *result = tenon_build_op(builder, "result", "aten.relu", &product, 1);
    return tenon_builder_finish(builder, &result, 1);
}

static bool run(TenonProgram *program) {
    float elements[] = {1, 2, 3, 4, -5, 6};
    int64_t shape[] = {2, 3};
    DLTensor input = matrix(elements, shape);
    TenonRunner *runner = tenon_runner_new(program);
    bool succeeded = tenon_run(runner, &input, 1);
    if (succeeded) {
        const float *result = (const float *)tenon_output(runner, 0)->data;
        printf("%g %g %g %g\n", result[0], result[1], result[2], result[3]);
    } else {
        fputs(tenon_runner_error(runner), stderr);
    }
    tenon_runner_free(runner);
    return succeeded;
}

int main(void) {
    TenonContext *context = tenon_context_new();
    TenonModule *module = build(context);
    if (tenon_infer(module))
        printf("%s\n", tenon_value_type(module, tenon_result(module, 0)));
    TenonProgram *program = tenon_compile(module, NULL);
    bool succeeded = program && run(program);
    fputs(tenon_messages(context), stderr);
    tenon_program_free(program);
    tenon_context_free(context);
    return !succeeded;
}
