// Counts the allocations of lookup.mlir's object, and loads every truncation of its weights: frugal WEIGHTS
#include "lookup.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int allocations;

// The linker's --wrap sends the object's calls here.
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
int __real_posix_memalign(void **memory, size_t alignment, size_t bytes);
void *__wrap_malloc(size_t bytes) { return allocations++, __real_malloc(bytes); }
void *__wrap_calloc(size_t count, size_t bytes) { return allocations++, __real_calloc(count, bytes); }
int __wrap_posix_memalign(void **memory, size_t alignment, size_t bytes) {
    return allocations++, __real_posix_memalign(memory, alignment, bytes);
}

static void count_allocations(lookup_model *model, int64_t length) {
    int64_t ids[] = {1, 2, 1, 2}, positions[4];
    float shares[12];
    DLTensor input = {ids, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &length, NULL, 0};
    DLTensor outputs[] = {{shares, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, (int64_t[]){length, 3}, NULL, 0},
                          {positions, {kDLCPU, 0}, 2, {kDLInt, 64, 1}, (int64_t[]){length, 1}, NULL, 0}};
    allocations = 0;
    int status = lookup_run_into(model, &input, outputs, NULL, NULL);
    printf("length %d: status %d, %d allocations\n", (int)length, status, allocations);
}

int main(int count, char **arguments) {
    struct stat status;
    if (count != 2 || stat(arguments[1], &status) != 0)
        return 2;
    lookup_model *model = lookup_load(arguments[1], NULL);
    count_allocations(model, 4);
    count_allocations(model, 4);
    count_allocations(model, 2);
    lookup_free(model);
    int loaded = 0;
    for (off_t length = status.st_size - 1; length >= 0; length--)
        loaded += truncate(arguments[1], length) != 0 || lookup_load(arguments[1], NULL) != NULL;
    printf("truncations that loaded: %d\n", loaded);
    return 0;
}
