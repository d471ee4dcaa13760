// PyTorch's op schemas, parsed. They are the only description of an op's signature.
#pragma once

#include "dialect/info.h"

typedef enum {
    TN_PARAM_TENSOR,
    TN_PARAM_INT, // also SymInt and DeviceIndex
    TN_PARAM_FLOAT,
    TN_PARAM_BOOL,
    TN_PARAM_COMPLEX,
    TN_PARAM_SCALAR,
    TN_PARAM_STRING,
    TN_PARAM_DTYPE,
    TN_PARAM_LAYOUT,
    TN_PARAM_MEMORY_FORMAT,
    TN_PARAM_DEVICE,
    TN_PARAM_GENERATOR,
    TN_PARAM_OTHER, // a type variable, Any, a tuple, a dictionary, a nested list
} TnParamType;

// An argument or a result.
typedef struct TnParam {
    const char *name; // "" for an unnamed result
    TnParamType type; // of the value, or of each item of a list
    bool is_list, is_optional, has_optional_items, is_keyword_only;
    int list_length;          // the 2 of `int[2]`, to which a single int expands; 0 if none
    char alias;               // the a of `Tensor(a)`; 0 if none
    bool is_written;          // `Tensor(a!)`
    const char *default_text; // NULL if the argument is required
} TnParam;

typedef struct TnSchema {
    const char *name; // "aten.add.Tensor", "aten.relu.default"
    const char *text;
    const TnParam *params, *results;
    int param_count, result_count;
    bool has_variadic_params, has_variadic_results; // `...`
    const struct TnOpDef *def;                      // the row, for a schema that came from an op table
} TnSchema;

// Parses into the arena and keeps `text`. On failure it returns NULL and sets *error.
TnSchema *tn_schema_parse(TnArena *arena, const char *text, const char **error);
// The index of the named parameter, or -1.
int tn_schema_find(const TnSchema *schema, const char *name);
// The value of an omitted argument, in the pool's arena; NULL if it is required.
const TnInfo *tn_param_default(TnSymPool *pool, const TnParam *param);
// The number of "strided", "channels_last", "float32" and so on, for a parameter of that enumeration; or -1.
int tn_param_enumerator(const TnParam *param, const char *name);

// How the dialect finds ops without knowing the rows. Names may omit ".default". NULL means that there is no such op.
typedef struct TnSchemaSource {
    const TnSchema *(*find)(void *table, const char *name);
    void *table;
} TnSchemaSource;
