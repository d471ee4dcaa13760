// Parses op schemas in the form that PyTorch prints them.
#include "dialect/schema.h"

#include "support/vector.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FIXED_LIST_LENGTH = 64 };

typedef struct {
    TnArena *arena;
    const char *next;
    const char *error;
} Parser;

typedef TN_VECTOR(TnParam) Params;

static bool fail(Parser *parser, const char *expected) {
    parser->error = tn_arena_format(parser->arena, "expected %s, found '%.20s'", expected, parser->next);
    return false;
}

static bool accept(Parser *parser, const char *token) {
    parser->next += strspn(parser->next, " \t");
    if (!tn_starts_with(parser->next, token))
        return false;
    parser->next += strlen(token);
    return true;
}

static const char *read_word(Parser *parser) {
    const char *start = parser->next += strspn(parser->next, " \t");
    while (isalnum((unsigned char)*parser->next) || *parser->next == '_' ||
           (*parser->next == '.' && parser->next[1] != '.'))
        parser->next++;
    return tn_arena_string(parser->arena, start, (size_t)(parser->next - start));
}

// Moves to the first comma or closing bracket that no bracket or quote encloses.
static void skip_item(Parser *parser) {
    char quote = 0;
    for (int depth = 0; *parser->next; parser->next++) {
        char c = *parser->next;
        if (quote || c == '"' || c == '\'')
            quote = (char)(!quote ? c : c == quote ? 0 : quote);
        else if (c == '(' || c == '[')
            depth++;
        else if (((c == ')' || c == ']') && depth-- == 0) || (c == ',' && depth == 0))
            return;
    }
}

static TnParamType type_named(const char *word) {
    static const struct {
        const char *word;
        TnParamType type;
    } types[] = {
        {"Tensor", TN_PARAM_TENSOR},
        {"int", TN_PARAM_INT},
        {"SymInt", TN_PARAM_INT},
        {"DeviceIndex", TN_PARAM_INT},
        {"float", TN_PARAM_FLOAT},
        {"SymFloat", TN_PARAM_FLOAT},
        {"bool", TN_PARAM_BOOL},
        {"SymBool", TN_PARAM_BOOL},
        {"complex", TN_PARAM_COMPLEX},
        {"Scalar", TN_PARAM_SCALAR},
        {"number", TN_PARAM_SCALAR},
        {"str", TN_PARAM_STRING},
        {"ScalarType", TN_PARAM_DTYPE},
        {"Layout", TN_PARAM_LAYOUT},
        {"MemoryFormat", TN_PARAM_MEMORY_FORMAT},
        {"Device", TN_PARAM_DEVICE},
        {"Generator", TN_PARAM_GENERATOR},
    };
    for (size_t i = 0; i < TN_COUNT_OF(types); i++)
        if (strcmp(word, types[i].word) == 0)
            return types[i].type;
    return TN_PARAM_OTHER;
}

// An alias mark such as (a!), or the members of a tuple or a dictionary.
static bool read_parenthesis(Parser *parser, TnParam *param, bool may_be_alias) {
    const char *start = parser->next;
    do
        skip_item(parser);
    while (accept(parser, ","));
    size_t length = (size_t)(parser->next - start);
    if (may_be_alias) {
        param->alias = *start;
        param->is_written = memchr(start, '!', length) != NULL;
    }
    return accept(parser, ")") || fail(parser, "')'");
}

static bool read_type(Parser *parser, TnParam *param) {
    const char *word = read_word(parser);
    if (!*word && *parser->next != '(')
        return fail(parser, "a type");
    param->type = type_named(word);
    bool has_members = !*word || strcmp(word, "Dict") == 0 || strcmp(word, "Union") == 0;
    for (;; has_members = false) {
        if (accept(parser, "(")) {
            if (!read_parenthesis(parser, param, !has_members))
                return false;
        } else if (accept(parser, "?")) {
            param->is_optional = true;
        } else if (accept(parser, "[")) {
            if (param->is_list)
                param->type = TN_PARAM_OTHER;
            char *end;
            long length = strtol(parser->next, &end, 10);
            parser->next = end;
            if (length < 0 || length > MAX_FIXED_LIST_LENGTH || !accept(parser, "]"))
                return fail(parser, "a list length of at most 64, and ']'");
            param->list_length = (int)length;
            param->is_list = true;
            param->has_optional_items = param->is_optional;
            param->is_optional = false;
        } else {
            return true;
        }
    }
}

static bool read_param(Parser *parser, Params *params, bool is_keyword_only) {
    TnParam param = {.is_keyword_only = is_keyword_only};
    if (!read_type(parser, &param))
        return false;
    param.name = read_word(parser);
    if (accept(parser, "=")) {
        const char *start = parser->next;
        skip_item(parser);
        param.default_text = tn_arena_string(parser->arena, start, (size_t)(parser->next - start));
    }
    TN_PUSH(parser->arena, *params, param);
    return true;
}

// After the opening parenthesis.
static bool read_params(Parser *parser, Params *params, bool *is_variadic) {
    if (accept(parser, ")"))
        return true;
    bool is_keyword_only = false;
    do {
        if (accept(parser, "..."))
            *is_variadic = true;
        else if (accept(parser, "*"))
            is_keyword_only = true;
        else if (!read_param(parser, params, is_keyword_only))
            return false;
    } while (accept(parser, ","));
    return accept(parser, ")") || fail(parser, "',' or ')'");
}

static bool read_schema(Parser *parser, TnSchema *schema) {
    const char *space = read_word(parser);
    const char *name = *space && accept(parser, "::") ? read_word(parser) : "";
    if (!*name || !accept(parser, "("))
        return fail(parser, "namespace::name(");
    schema->name = tn_arena_format(parser->arena, "%s.%s%s", space, name, strchr(name, '.') ? "" : ".default");
    Params params = {0}, results = {0};
    if (!read_params(parser, &params, &schema->has_variadic_params) || !(accept(parser, "->") || fail(parser, "'->'")))
        return false;
    if (accept(parser, "..."))
        schema->has_variadic_results = true;
    else if (accept(parser, "(") ? !read_params(parser, &results, &schema->has_variadic_results)
                                 : !read_param(parser, &results, false))
        return false;
    // Neither is NULL, so that a pointer can run from it to its end.
    schema->params = params.items ? params.items : TN_NEW(parser->arena, TnParam);
    schema->param_count = params.count;
    schema->results = results.items ? results.items : TN_NEW(parser->arena, TnParam);
    schema->result_count = results.count;
    return !parser->next[strspn(parser->next, " \t")] || fail(parser, "the end of the schema");
}

TnSchema *tn_schema_parse(TnArena *arena, const char *text, const char **error) {
    Parser parser = {arena, text};
    TnSchema *schema = TN_NEW(arena, TnSchema);
    schema->text = text;
    bool parsed = read_schema(&parser, schema);
    *error = parser.error;
    return parsed ? schema : NULL;
}

int tn_schema_find(const TnSchema *schema, const char *name) {
    for (int i = 0; i < schema->param_count; i++)
        if (schema->params[i].name[0] == name[0] && strcmp(schema->params[i].name, name) == 0)
            return i;
    return -1;
}

static int position_in(const char *const *names, const char *name) {
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

int tn_param_enumerator(const TnParam *param, const char *name) {
    static const char *const layouts[] = {"strided",    "sparse_coo", "sparse_csr", "_mkldnn", "sparse_csc",
                                          "sparse_bsr", "sparse_bsc", "jagged",     NULL};
    static const char *const formats[] = {"contiguous_format", "preserve_format", "channels_last", "channels_last_3d",
                                          NULL};
    switch (param->type) {
    case TN_PARAM_LAYOUT: return position_in(layouts, name);
    case TN_PARAM_MEMORY_FORMAT: return position_in(formats, name);
    case TN_PARAM_DTYPE: return tn_dtype_facts(tn_dtype_named(name, strlen(name)))->scalar_type;
    default: return -1;
    }
}

// Schemas write some enumerations by name: `ScalarType? dtype=long`, `int reduction=Mean`.
static int default_enumerator(const TnParam *param) {
    if (strcmp(param->default_text, "Mean") == 0)
        return 1;
    return tn_param_enumerator(param, strcmp(param->default_text, "long") == 0 ? "int64" : param->default_text);
}

const TnInfo *tn_param_default(TnSymPool *pool, const TnParam *param) {
    const char *text = param->default_text, *error;
    if (!text || strcmp(text, "None") == 0)
        return text ? tn_info_none() : NULL;
    TnArena *arena = tn_sym_pool_arena(pool);
    int enumerator = isalpha((unsigned char)*text) ? default_enumerator(param) : -1;
    if (enumerator >= 0)
        return tn_info_scalar(arena, TN_INFO_INT, tn_sym_int(pool, enumerator));
    const TnInfo *value = tn_info_parse(pool, &text, TN_SYMBOL_UNKNOWN, NULL, NULL, &error);
    if (!value || value->kind != TN_INFO_INT)
        return value ? value : tn_info_any();
    if (param->type == TN_PARAM_FLOAT)
        value = tn_info_scalar(arena, TN_INFO_FLOAT, sym_to_float(value->scalar));
    if (!param->is_list)
        return value;
    const TnInfo *items[MAX_FIXED_LIST_LENGTH];
    int length = param->list_length ? param->list_length : 1;
    for (int i = 0; i < length; i++)
        items[i] = value;
    return tn_info_list(arena, length, items);
}
