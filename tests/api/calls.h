// Short ways to call the public API.
#pragma once

#include "tests/suite.h"

#include <string.h>
#include <tenon/tenon.h>

#define ATTENTION TENON_SOURCE_DIR "/examples/attention.mlir"
#define VALUES(...) \
    (const TenonValue *[]){__VA_ARGS__}, (int)(sizeof((const TenonValue *[]){__VA_ARGS__}) / sizeof(void *))
#define STRINGS(...) ((const char *[]){__VA_ARGS__, NULL})
#define FLOATS(elements, ...) \
    ((DLTensor){ \
        elements, {kDLCPU, 0}, TN_COUNT_OF(((int64_t[]){__VA_ARGS__})), {kDLFloat, 32, 1}, (int64_t[]){__VA_ARGS__}})

#define ASSERT_HAS(text, part) assert_has(text, part, __LINE__)
static inline void assert_has(const char *text, const char *part, int line) {
    ck_assert_msg(text && strstr(text, part), "line %d: \"%s\" is not in: %.600s", line, part, text ? text : "NULL");
}

// op(x), where x has that type.
static inline TenonModule *unary(TenonContext *context, const char *op, const char *type) {
    TenonBuilder *builder = tenon_builder_new(context);
    const TenonValue *x = tenon_build_input(builder, "x", type);
    const TenonValue *y = tenon_build_op(builder, "y", op, &x, 1);
    return tenon_builder_finish(builder, &y, 1);
}
