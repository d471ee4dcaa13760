// A JSON reader for input files. Unlike jansson it keeps each value's place, which messages need, and it allocates
// from an arena, which makes it several times as fast on a graph of megabytes.
#pragma once

#include "support/diagnostic.h"

typedef enum {
    TN_JSON_NULL,
    TN_JSON_BOOL,
    TN_JSON_INT,
    TN_JSON_FLOAT, // also an integer beyond 64 bits, and Python's Infinity and NaN
    TN_JSON_STRING,
    TN_JSON_ARRAY,
    TN_JSON_OBJECT,
} TnJsonKind;

typedef struct TnJson {
    TnJsonKind kind;
    int count;       // of items; 0 for anything but an array or an object
    size_t offset;   // in the source
    const char *key; // of an object's item; else NULL
    union {
        int64_t integer;
        double real;
        const char *string; // holds no NUL
        const struct TnJson *items;
    };
} TnJson;

// A document being read. After the first fault, nothing more is reported and accessors give empty values.
typedef struct TnJsonFile {
    const TnSource *source;
    TnDiagnostics *diagnostics;
    bool has_failed;
} TnJsonFile;

// Never NULL. The values live in the arena. The source's text need not end with a NUL.
const TnJson *tn_json_read(TnJsonFile *file, TnArena *arena);
TnLocation tn_json_location(const TnJsonFile *file, const TnJson *value);
// Reports a fault at the value. Returns false.
bool tn_json_fail(TnJsonFile *file, const TnJson *value, const char *format, ...) TN_PRINTF(3);

// NULL unless `object` is one and has the key with a value other than null. `object` may be NULL.
const TnJson *tn_json_find(const TnJson *object, const char *key);
// These are never NULL, and fail unless the value has that kind. The last gives an empty value for an absent key.
const TnJson *tn_json_as(TnJsonFile *file, const TnJson *value, TnJsonKind kind);
const TnJson *tn_json_need(TnJsonFile *file, const TnJson *object, const char *key, TnJsonKind kind);
const TnJson *tn_json_optional(TnJsonFile *file, const TnJson *object, const char *key, TnJsonKind kind);
