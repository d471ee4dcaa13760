// The context's life, and its names.
#include "dialect/context.h"

#include <stdlib.h>
#include <string.h>

TnContext *tn_context_create(TnSchemaSource schemas) {
    TnContext *context = tn_alloc(1, sizeof *context);
    context->schemas = schemas;
    return context;
}

void tn_context_destroy(TnContext *context) {
    if (!context)
        return;
    tn_diagnostics_free(&context->diagnostics);
    tn_set_free(&context->names);
    tn_set_free(&context->types);
    tn_map_free(&context->op_meanings);
    tn_arena_free(&context->arena);
    free(context);
}

const char *tn_name_of_span(TnContext *context, const char *text, size_t length) {
    return tn_intern(&context->names, &context->arena, text, length);
}

const char *tn_name(TnContext *context, const char *text) { return tn_name_of_span(context, text, strlen(text)); }
