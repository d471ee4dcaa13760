// Uses the library of lookup.mlir as a program would: client WEIGHTS
#include "lookup.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 3, LONG_INPUT = 60000 };

static DLTensor ids_of(int64_t *ids, int64_t *count) {
    return (DLTensor){ids, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, count, NULL, 0};
}

static void release(DLManagedTensor **outputs) {
    for (int i = 0; i < LOOKUP_OUTPUT_COUNT; i++)
        outputs[i]->deleter(outputs[i]);
}

static void show_run(lookup_model *model, DLTensor input) {
    lookup_error error;
    DLManagedTensor *outputs[LOOKUP_OUTPUT_COUNT];
    if (lookup_run(model, &input, outputs, NULL, &error) != 0) {
        printf("refused: %s\n", error.message);
        return;
    }
    const DLTensor *shares = &outputs[0]->dl_tensor, *positions = &outputs[1]->dl_tensor;
    printf("shares:");
    for (int64_t i = 0; i < shares->shape[0] * shares->shape[1]; i++)
        printf(" %.3f", ((const float *)shares->data)[i]);
    printf("\npositions:");
    for (int64_t i = 0; i < positions->shape[0]; i++)
        printf(" %d", (int)((const int64_t *)positions->data)[i]);
    printf("\n");
    release(outputs);
}

static void show_run_into(lookup_model *model, DLTensor input) {
    lookup_error error;
    float shares[9];
    int64_t positions[2], shapes[LOOKUP_OUTPUT_COUNT][LOOKUP_MAX_OUTPUT_RANK];
    DLTensor outputs[] = {{.data = shares, .shape = shapes[0]}, {.data = positions, .shape = shapes[1]}};
    if (lookup_shapes(&input, outputs, &error) != 0)
        exit(1);
    printf("shapes: [%d, %d] [%d, %d]\n", (int)shapes[0][0], (int)shapes[0][1], (int)shapes[1][0], (int)shapes[1][1]);
    for (shapes[1][0] = 1; shapes[1][0] <= 2; shapes[1][0]++) {
        if (lookup_run_into(model, &input, outputs, NULL, &error) != 0)
            printf("refused: %s\n", error.message);
        else
            printf("into: %.3f %d\n", shares[0], (int)positions[1]);
    }
}

// Each thread has an input of another length. Returns NULL if all was right.
static void *call(void *model) {
    static _Atomic int calls;
    int64_t count = LONG_INPUT + calls++, *ids = calloc((size_t)count, sizeof *ids);
    ids[count - 1] = 2;
    DLTensor input = ids_of(ids, &count);
    int wrong = 0;
    for (int i = 0; i < 3; i++) {
        DLManagedTensor *outputs[LOOKUP_OUTPUT_COUNT];
        if (lookup_run(model, &input, outputs, &(lookup_options){.threads = 2}, NULL) != 0)
            exit(1);
        wrong += *(const int64_t *)outputs[1]->dl_tensor.data != count - 1;
        release(outputs);
    }
    free(ids);
    return wrong ? model : NULL;
}

static void show_threads(lookup_model *model) {
    pthread_t threads[THREADS];
    int right = 0;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, call, model);
    for (int i = 0; i < THREADS; i++) {
        void *wrong = NULL;
        pthread_join(threads[i], &wrong);
        right += !wrong;
    }
    printf("threads that were right: %d\n", right);
}

int main(int count, char **arguments) {
    lookup_error error;
    lookup_model *model = lookup_load(count > 1 ? arguments[1] : NULL, &error);
    if (!model) {
        printf("not loaded: %s\n", error.message);
        return 1;
    }
    printf("format: %d\n", lookup_format_version());
    int64_t ids[] = {1, 7, 0, 7, 2}, length = 3;
    DLTensor input = ids_of(ids, &length);
    show_run(model, input);
    input.strides = (int64_t[]){2};
    show_run(model, input);
    show_run_into(model, input);
    input.dtype.bits = 32;
    show_run(model, input);
    show_threads(model);
    lookup_free(model);
    return 0;
}
