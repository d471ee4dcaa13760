// Reads attributes, aliases and locations. Aliases are resolved here, so the IR has none.
#include "dialect/text/parser.h"

#include <string.h>

// Keeps the text from `start` as the attribute's spelling.
static bool keep_spelling(TnParser *parser, const char *start, TnAttribute *attribute) {
    const char *text = tn_parse_capture(parser, start);
    if (text)
        attribute->spelling = tn_arena_string(parser->arena, text, parser->scratch.length);
    return text != NULL;
}

static bool parse_optional_type(TnParser *parser, const TnType **type) {
    return !tn_accept(&parser->scanner, ':') || (*type = tn_parse_type(parser));
}

static double float_value(TnNumber number) {
    if (number.is_hex)
        memcpy(&number.real, &number.magnitude, sizeof number.real);
    return number.real;
}

bool tn_parse_float(TnParser *parser, double *value) {
    const char *start = parser->scanner.at;
    TnNumber number;
    if (!tn_scan_number(&parser->scanner, &number))
        return false;
    if (number.overflows || (number.is_hex && number.is_negative))
        return tn_scan_error(&parser->scanner, start, "expected a float, or the 64 bits of one");
    *value = float_value(number);
    return true;
}

static bool parse_number(TnParser *parser, TnAttribute *attribute, const TnType **type) {
    const char *start = parser->scanner.at;
    TnNumber number;
    if (!tn_scan_number(&parser->scanner, &number) || !parse_optional_type(parser, type))
        return false;
    if (!*type)
        *type = tn_opaque_type(parser, number.is_float ? "f64" : "i64");
    const char *name = (*type)->kind == TN_TYPE_OPAQUE ? (*type)->text : "";
    bool is_float_type = *name && strchr("fbt", *name), is_double = strcmp(name, "f64") == 0;
    if (is_float_type && (!number.is_hex || is_double) && !number.overflows) {
        *attribute = (TnAttribute){.kind = TN_ATTRIBUTE_FLOAT, .real = float_value(number)};
        return is_double || keep_spelling(parser, start, attribute);
    }
    if (number.is_float)
        return tn_scan_error(&parser->scanner, start, "a float needs a floating-point type");
    if (!is_float_type && tn_number_to_int(number, &attribute->integer))
        attribute->kind = TN_ATTRIBUTE_INT;
    return (attribute->kind == TN_ATTRIBUTE_INT && strcmp(name, "i64") == 0) || keep_spelling(parser, start, attribute);
}

bool tn_parse_string_attribute(TnParser *parser, TnAttribute *attribute) {
    const char *start = parser->scanner.at;
    bool has_nul = false;
    attribute->kind = TN_ATTRIBUTE_STRING;
    attribute->string = tn_scan_string(&parser->scanner, parser->arena, &has_nul);
    return attribute->string && (!has_nul || keep_spelling(parser, start, attribute));
}

static bool parse_string(TnParser *parser, TnAttribute *attribute, const TnType **type) {
    const char *start = parser->scanner.at;
    return tn_parse_string_attribute(parser, attribute) && parse_optional_type(parser, type) &&
           (!*type || keep_spelling(parser, start, attribute));
}

// A bare identifier or a string.
static const char *parse_key(TnParser *parser, const char *what) {
    TnScanner *scanner = &parser->scanner;
    if (tn_peek(scanner) == '"') {
        const char *string = tn_scan_string(scanner, parser->arena, NULL);
        return string ? tn_name(parser->context, string) : NULL;
    }
    TnToken word = tn_scan_word(scanner);
    if (!word.length)
        tn_scan_expected(scanner, what);
    return word.length ? tn_token_name(parser, word) : NULL;
}

const char *tn_parse_symbol(TnParser *parser) {
    if (tn_accept(&parser->scanner, '@'))
        return parse_key(parser, "a name after '@'");
    tn_scan_expected(&parser->scanner, "a symbol such as @name");
    return NULL;
}

static bool parse_reference(TnParser *parser, TnAttribute *attribute) {
    const char *start = parser->scanner.at;
    attribute->kind = TN_ATTRIBUTE_SYMBOL;
    if (!(attribute->string = tn_parse_symbol(parser)))
        return false;
    bool is_nested = false;
    for (; tn_accept_text(&parser->scanner, "::"); is_nested = true)
        if (!tn_parse_symbol(parser))
            return false;
    return !is_nested || keep_spelling(parser, start, attribute);
}

TnAttribute tn_pop_attributes(TnParser *parser, int first, TnAttributeKind kind) {
    TnAttribute whole = {.kind = kind, .count = parser->attributes.count - first};
    if (whole.count)
        whole.items = TN_COPY_ARRAY(parser->arena, TnAttribute, parser->attributes.items + first, whole.count);
    parser->attributes.count = first;
    return whole;
}

static bool parse_array(TnParser *parser, TnAttribute *attribute) {
    TnScanner *scanner = &parser->scanner;
    int first = parser->attributes.count;
    tn_accept(scanner, '[');
    while (!tn_accept(scanner, ']')) {
        TnAttribute item;
        if (parser->attributes.count > first && !tn_accept(scanner, ','))
            return tn_scan_expected(scanner, "',' or ']'");
        if (!tn_parse_attribute(parser, &item, NULL))
            return false;
        TN_PUSH(NULL, parser->attributes, item);
    }
    *attribute = tn_pop_attributes(parser, first, TN_ATTRIBUTE_ARRAY);
    return true;
}

static bool parse_entry(TnParser *parser, TnMap *seen) {
    TnScanner *scanner = &parser->scanner;
    const char *start = scanner->at, *name = parse_key(parser, "an attribute's name");
    TnAttribute entry = {.kind = TN_ATTRIBUTE_UNIT};
    if (!name || (tn_accept(scanner, '=') && !tn_parse_attribute(parser, &entry, NULL)))
        return false;
    if (!*name || strcmp(name, TN_SUCCESSORS) == 0)
        return tn_scan_error(scanner, start, "an attribute cannot have this name");
    if (tn_map_get(seen, name))
        return tn_scan_error(scanner, start, "the attribute '%s' is given twice", name);
    tn_map_put(seen, name, name);
    entry.name = name;
    TN_PUSH(NULL, parser->attributes, entry);
    return true;
}

bool tn_parse_entries(TnParser *parser, int first) {
    TnScanner *scanner = &parser->scanner;
    TnMap seen = {0};
    for (int i = first; i < parser->attributes.count; i++)
        tn_map_put(&seen, parser->attributes.items[i].name, parser);
    bool ok = tn_expect(scanner, "{");
    for (int count = 0; ok && !tn_accept(scanner, '}'); count++)
        ok = (!count || tn_accept(scanner, ',') || tn_scan_expected(scanner, "',' or '}'")) &&
             parse_entry(parser, &seen);
    tn_map_free(&seen);
    return ok;
}

static bool parse_dictionary(TnParser *parser, TnAttribute *attribute) {
    int first = parser->attributes.count;
    if (!tn_parse_entries(parser, first))
        return false;
    *attribute = tn_pop_attributes(parser, first, TN_ATTRIBUTE_DICTIONARY);
    return true;
}

typedef struct Alias {
    TnAttribute attribute;
    const TnType *type;
    size_t length; // of its expansion
} Alias;

static bool parse_dialect_attribute(TnParser *parser, TnAttribute *attribute, const TnType **type) {
    TnScanner *scanner = &parser->scanner;
    const char *start = scanner->at;
    TnToken name;
    if (!tn_scan_name(scanner, '#', &name))
        return false;
    const Alias *alias = tn_map_get(&parser->attribute_aliases, tn_token_name(parser, name));
    if (alias) {
        if (alias->length > parser->expansion_budget)
            return tn_scan_error(scanner, start, "aliases expand to too much text");
        parser->expansion_budget -= alias->length;
        *attribute = alias->attribute;
        *type = alias->type;
        return true;
    }
    return (tn_peek(scanner) != '<' || tn_scan_brackets(scanner)) && parse_optional_type(parser, type) &&
           keep_spelling(parser, start, attribute);
}

static bool parse_keyword_attribute(TnParser *parser, TnAttribute *attribute, const TnType **type) {
    static const char *const opaque[] = {"affine_map", "affine_set", "array", "distinct", "loc", "sparse", "strided"};
    TnScanner *scanner = &parser->scanner, before = *scanner;
    TnToken word = tn_scan_word(scanner);
    if (tn_token_is(word, "unit")) {
        attribute->kind = TN_ATTRIBUTE_UNIT;
        return true;
    }
    if (tn_token_is(word, "true") || tn_token_is(word, "false")) {
        *attribute = (TnAttribute){.kind = TN_ATTRIBUTE_BOOL, .integer = *word.start == 't'};
        *type = tn_opaque_type(parser, "i1");
        return true;
    }
    if (tn_token_is(word, "dense") || tn_token_is(word, "dense_resource"))
        return tn_parse_tensor(parser, !tn_token_is(word, "dense"), attribute, type) &&
               keep_spelling(parser, word.start, attribute);
    for (size_t i = 0; i < TN_COUNT_OF(opaque); i++)
        if (tn_token_is(word, opaque[i]))
            return tn_scan_brackets(scanner) && (!tn_token_is(word, "distinct") || tn_scan_brackets(scanner)) &&
                   (!tn_token_is(word, "sparse") || parse_optional_type(parser, type)) &&
                   keep_spelling(parser, word.start, attribute);
    *scanner = before;
    if (!word.length && tn_peek(scanner) != '!' && tn_peek(scanner) != '(')
        return tn_scan_expected(scanner, "an attribute");
    *attribute = (TnAttribute){.kind = TN_ATTRIBUTE_TYPE, .type = tn_parse_type(parser)};
    return attribute->type != NULL;
}

static bool parse_any_attribute(TnParser *parser, TnAttribute *attribute, const TnType **type) {
    char first = tn_peek(&parser->scanner);
    switch (first) {
    case '"': return parse_string(parser, attribute, type);
    case '@': return parse_reference(parser, attribute);
    case '[': return parse_array(parser, attribute);
    case '{': return parse_dictionary(parser, attribute);
    case '#': return parse_dialect_attribute(parser, attribute, type);
    default: break;
    }
    return first == '-' || tn_is_digit(first) ? parse_number(parser, attribute, type)
                                              : parse_keyword_attribute(parser, attribute, type);
}

bool tn_parse_attribute(TnParser *parser, TnAttribute *attribute, const TnType **type) {
    if (!tn_parse_deeper(parser))
        return false;
    const TnType *found = NULL;
    *attribute = (TnAttribute){.kind = TN_ATTRIBUTE_OPAQUE};
    bool ok = parse_any_attribute(parser, attribute, &found);
    parser->depth--;
    if (type)
        *type = found;
    return ok;
}

// Finds the first "file":line:column in a location's text. A name before it is the node's.
static void describe_origin(TnParser *parser, TnOrigin *origin, const char *text) {
    origin->text = text;
    const char *end = text + strlen(text);
    for (const char *quote = strchr(text, '"'); quote; quote = strchr(quote, '"')) {
        const char *after = tn_string_end(quote, end);
        const char *name = tn_arena_string(parser->arena, quote + 1, (size_t)(after - quote - 2));
        if (*after != ':') {
            origin->node = origin->node ? origin->node : name;
            quote = after;
            continue;
        }
        origin->file = name;
        int *numbers[] = {&origin->line, &origin->column};
        for (size_t i = 0; i < TN_COUNT_OF(numbers) && *after == ':'; i++)
            for (after++; tn_is_digit(*after) && *numbers[i] < INT32_MAX / 10; after++)
                *numbers[i] = *numbers[i] * 10 + (*after - '0');
        return;
    }
}

// A location's alias is usually defined after its uses, which share one origin that is filled in then.
static TnOrigin *origin_named(TnParser *parser, const char *name) {
    TnOrigin *origin = tn_map_get(&parser->origins, name);
    if (!origin)
        tn_map_put(&parser->origins, name, origin = TN_NEW(parser->arena, TnOrigin));
    return origin;
}

bool tn_parse_origin(TnParser *parser, const TnOrigin **origin) {
    TnScanner *scanner = &parser->scanner;
    if (!tn_accept_text(scanner, "loc"))
        return true;
    if (tn_peek(scanner) != '(')
        return tn_scan_expected(scanner, "'('");
    const char *start = scanner->at;
    if (tn_peek_second(scanner) == '#') {
        tn_accept(scanner, '(');
        TnForward use = {.place = scanner->at};
        TnToken name;
        if (!tn_scan_name(scanner, '#', &name))
            return false;
        use.name = tn_token_name(parser, name);
        if (!tn_map_get(&parser->origins, use.name))
            TN_PUSH(NULL, parser->awaited_origins, use);
        *origin = origin_named(parser, use.name);
        return tn_expect(scanner, ")");
    }
    const char *text = tn_scan_brackets(scanner) ? tn_parse_capture(parser, start) : NULL;
    if (!text)
        return false;
    TnOrigin *written = TN_NEW(parser->arena, TnOrigin);
    describe_origin(parser, written, tn_arena_string(parser->arena, text + 1, parser->scratch.length - 2));
    *origin = written;
    return true;
}

bool tn_check_origins(TnParser *parser) {
    TN_EACH (use, parser->awaited_origins)
        if (!origin_named(parser, use->name)->text)
            return tn_scan_error(&parser->scanner, use->place, "the location #%s is not defined", use->name);
    return true;
}

// How deep the brackets of an expansion go, not counting those in strings.
static int bracket_depth(const char *text) {
    const char *end = text + strlen(text);
    int depth = 0, deepest = 0;
    for (const char *at = text; at < end; at = *at == '"' ? tn_string_end(at, end) : at + 1) {
        depth += (strchr("<([{", *at) != NULL) - (strchr(">)]}", *at) && !(*at == '>' && at[-1] == '-'));
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest;
}

bool tn_parse_alias(TnParser *parser) {
    TnScanner *scanner = &parser->scanner;
    const char *start = scanner->at;
    TnToken token;
    if (!tn_scan_name(scanner, *start, &token) || !tn_expect(scanner, "="))
        return false;
    const char *name = tn_token_name(parser, token), *value = scanner->at;
    const char *key = tn_name_of_span(parser->context, start, token.length + 1);
    if (tn_map_get(&parser->alias_texts, key))
        return tn_scan_error(scanner, start, "the alias %s is defined twice", key);
    Alias *alias = TN_NEW(parser->arena, Alias);
    if (*start == '!' ? !(alias->type = tn_parse_type(parser))
                      : !tn_parse_attribute(parser, &alias->attribute, &alias->type))
        return false;
    const char *text = tn_parse_capture(parser, value);
    if (!text)
        return false;
    // Each alias could otherwise nest the one before it a little deeper.
    if (bracket_depth(text) > TN_DEEPEST_NESTING)
        return tn_scan_error(scanner, value, "this is nested more than %d deep", TN_DEEPEST_NESTING);
    alias->length = parser->scratch.length;
    bool is_location = tn_starts_with(text, "loc(");
    text = is_location ? tn_arena_string(parser->arena, text + 4, alias->length - 5)
                       : tn_arena_string(parser->arena, text, alias->length);
    tn_map_put(&parser->alias_texts, key, text);
    if (is_location)
        describe_origin(parser, origin_named(parser, name), text);
    if (*start == '!')
        tn_map_put(&parser->type_aliases, name, alias->type);
    else
        tn_map_put(&parser->attribute_aliases, name, alias);
    return true;
}
