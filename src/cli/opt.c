// `tenon opt`: reads a program, runs passes and prints MLIR.
#include "cli/command.h"
#include "dialect/text/mlir.h"

static Status run_opt(Invocation *invocation) {
    TnModule *module =
        load_module(invocation, invocation->operands.count ? invocation->operands.items[0] : "-", TN_WITH_WEIGHTS);
    if (!module)
        return STATUS_FAILED;
    TnText text = {0};
    tn_mlir_print(&text, module,
                  &(TnPrintOptions){has_option(invocation, "mlir-print-op-generic"),
                                    has_option(invocation, "mlir-print-debuginfo")});
    bool ok = write_output(invocation, option_value(invocation, "output"), text.bytes, text.length);
    tn_text_free(&text);
    return ok ? STATUS_OK : STATUS_FAILED;
}

static const Option options[] = {
    {"output", "FILE", "write here instead of to standard output", "o"},
    {"mlir-print-op-generic", NULL, "print every op in generic form"},
    {"mlir-print-debuginfo", NULL, "print locations"},
    {0},
};

TN_COMMAND(opt, .operands = "[FILE]", .summary = "Run passes and print torch-dialect MLIR", .options = options,
           .run = run_opt);
