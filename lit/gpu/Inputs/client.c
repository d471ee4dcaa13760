// Runs the library of sums.mlir on the host's memory.
#include "sums.h"

#include <stdio.h>

int main(int count, char **words) {
    sums_error error;
    sums_model *model = sums_load(words[count - 1], &error);
    DLTensor input = {(float[]){1, 1, 1, 1}, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, (int64_t[]){4}};
    DLManagedTensor *output = NULL;
    int status = !model || sums_run(model, &input, &output, NULL, &error);
    sums_free(model);
    if (status) {
        puts(error.message);
        return status;
    }
    const float *sums = output->dl_tensor.data;
    printf("%g %g %g %g\n", sums[0], sums[1], sums[2], sums[3]);
    output->deleter(output);
    return 0;
}
