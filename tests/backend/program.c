#include "tests/backend/program.h"

#include "dialect/text/mlir.h"
#include "dtype_rules/apply.h"
#include "support/element.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static TnOpTable *ops;
static TnCompiler compiler;

void start_compiler(void) { ops = tn_op_table_new(); }

void stop_compiler(void) {
    tn_compiler_release(&compiler);
    tn_op_table_free(ops);
}

const TnBackend *backend(void) { return compiler.backend; }

static const char *last_message(const Program *program) {
    const TnDiagnostics *diagnostics = &program->context->diagnostics;
    return diagnostics->list.items[diagnostics->list.count - 1].message;
}

Program *program_read(const char *text) {
    Program *program = tn_alloc(1, sizeof *program);
    program->source = (TnSource){"test.mlir", text, strlen(text)};
    program->context = tn_context_create(tn_op_table_source(ops));
    if (!(program->module = tn_mlir_parse(program->context, &program->source, NULL)))
        ck_abort_msg("%s", last_message(program));
    return program;
}

void program_finish(Program *program, TnCompileOptions options) {
    if (!(program->executable = tn_compile(&compiler, program->module, TN_DECOMPOSE_AS_NEEDED, &options))) {
        fputs(program->source.text, stderr);
        ck_abort_msg("%s", last_message(program));
    }
}

Program *program_compile(const char *text, TnCompileOptions options) {
    Program *program = program_read(text);
    program_finish(program, options);
    return program;
}

void program_free(Program *program) {
    for (int i = 0; i < MAX_OUTPUTS; i++)
        free(program->results[i].storage.data);
    if (program->executable)
        backend()->executable_free(program->executable);
    tn_module_destroy(program->module);
    tn_context_destroy(program->context);
    free(program);
}

const char *program_run(Program *program, const TnTensorData *inputs, int threads) {
    bool succeeded = backend()->run(program->executable, inputs, program->results, (TnRunOptions){threads},
                                    &program->context->diagnostics);
    return succeeded ? NULL : last_message(program);
}

void program_must_run(Program *program, const TnTensorData *inputs, int threads) {
    const char *error = program_run(program, inputs, threads);
    if (error) {
        fputs(program->source.text, stderr);
        ck_abort_msg("%s", error);
    }
}

TnTensorData program_output(const Program *program, int number) {
    return tn_output_tensor(&backend()->signature(program->executable)->outputs[number], &program->results[number]);
}

double program_element(const Program *program, int number, int64_t position) {
    TnTensorData output = program_output(program, number);
    return tn_element_real(output.dtype, output.bytes, position);
}
