// Opens the files that a command reads, and keeps them until it is over.
#include "cli/command.h"
#include "infer/infer.h"

TnFile *open_file(Invocation *invocation, const char *path) {
    TnFile *file = tn_file_open(path, invocation->diagnostics);
    if (file)
        TN_PUSH(&invocation->arena, invocation->files, file);
    return file;
}

TnModule *load_module(Invocation *invocation, const char *path, TnWeights weights) {
    TnFile *file = open_file(invocation, path);
    TnModule *module = file ? tn_load_module(invocation->context, file, weights) : NULL;
    if (!module)
        return NULL;
    TN_PUSH(&invocation->arena, invocation->modules, module);
    int input_count, assumption_count;
    const char **inputs = option_values(invocation, "input", &input_count);
    const char **assumptions = option_values(invocation, "assume", &assumption_count);
    if (input_count + assumption_count &&
        !tn_module_specialize(module, input_count, inputs, assumption_count, assumptions))
        return NULL;
    return module;
}
