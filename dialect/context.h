// What modules share: interned names and types, the way to find ops, and the diagnostics. One thread at a time.
#pragma once

#include "dialect/schema.h"
#include "support/diagnostic.h"
#include "support/table.h"

typedef struct TnContext {
    TnArena arena;
    TnSet names, types;
    TnMap op_meanings; // a cache, by op name
    TnSchemaSource schemas;
    TnDiagnostics diagnostics;
} TnContext;

// The schema source is borrowed, and must outlive the context; so must the context outlive its modules.
TnContext *tn_context_create(TnSchemaSource schemas);
void tn_context_destroy(TnContext *context);

const char *tn_name(TnContext *context, const char *text);
const char *tn_name_of_span(TnContext *context, const char *text, size_t length);
