// Reads the subset of Python's expressions that sizes and conditions use.
#include "support/real.h"
#include "sym/internal.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 100 };

typedef struct {
    TnSymPool *pool;
    const char *next;
    TnSymResolver *resolve;
    void *data;
    const char *error;
    int nesting;
} Parser;

// Parsing goes on with a stand-in, but consumes nothing more.
static TnSym fail(Parser *parser, const char *error) {
    if (!parser->error)
        parser->error = error;
    parser->next = "";
    return tn_sym_int(parser->pool, 1);
}

static bool is_name_character(char c) { return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80; }

static void skip_spaces(Parser *parser) {
    while (isspace((unsigned char)*parser->next))
        parser->next++;
}

static bool accept(Parser *parser, const char *token) {
    skip_spaces(parser);
    if (*parser->next != *token || !tn_starts_with(parser->next, token))
        return false;
    size_t length = strlen(token);
    if (is_name_character(*token) && is_name_character(parser->next[length]))
        return false;
    parser->next += length;
    return true;
}

static TnSym closed(Parser *parser, TnSym inside) {
    return accept(parser, ")") ? inside : fail(parser, "expected ')'");
}

static TnSym parse_choice(Parser *parser);

static TnSym parse_number(Parser *parser) {
    char *end;
    errno = 0;
    long long value = strtoll(parser->next, &end, 10);
    if (*end == '.' || *end == 'e' || *end == 'E') {
        double real = tn_read_real(parser->next, &end);
        parser->next = end;
        return tn_sym_float(parser->pool, real);
    }
    parser->next = end;
    return errno ? fail(parser, "a number does not fit in 64 bits") : tn_sym_int(parser->pool, value);
}

static TnSym parse_call(Parser *parser, const char *name, size_t length) {
    static const struct {
        const char *name;
        TnSym (*unary)(TnSym);
        TnSymBinary *binary;
    } functions[] = {
        {"min", .binary = tn_sym_min},
        {"max", .binary = tn_sym_max},
        {"abs", sym_abs},
        {"floor", sym_floor},
        {"ceil", sym_ceil},
        {"trunc", sym_trunc},
        {"int", sym_trunc},
        {"round", sym_round},
        {"float", sym_to_float},
    };
    for (size_t i = 0; i < TN_COUNT_OF(functions); i++) {
        if (strlen(functions[i].name) != length || memcmp(functions[i].name, name, length) != 0)
            continue;
        TnSym value = parse_choice(parser);
        while (functions[i].binary && accept(parser, ","))
            value = functions[i].binary(value, parse_choice(parser));
        return closed(parser, functions[i].unary ? functions[i].unary(value) : value);
    }
    return fail(parser, tn_arena_format(&parser->pool->arena, "there is no function '%.*s'", (int)length, name));
}

static TnSym parse_atom(Parser *parser) {
    if (accept(parser, "("))
        return closed(parser, parse_choice(parser));
    if (isdigit((unsigned char)*parser->next))
        return parse_number(parser);
    if (accept(parser, "True"))
        return tn_sym_int(parser->pool, 1);
    if (accept(parser, "False"))
        return tn_sym_int(parser->pool, 0);
    const char *name = parser->next;
    while (is_name_character(*parser->next))
        parser->next++;
    size_t length = (size_t)(parser->next - name);
    if (length == 0)
        return fail(parser, "expected a number, a name or '('");
    if (accept(parser, "("))
        return parse_call(parser, name, length);
    TnSym named = parser->resolve ? parser->resolve(parser->data, name, length) : NULL;
    return named ? named
                 : fail(parser, tn_arena_format(&parser->pool->arena, "there is no symbol '%.*s'", (int)length, name));
}

static TnSym nested(Parser *parser, TnSym (*parse)(Parser *)) {
    TnSym value = ++parser->nesting > MAX_NESTING ? fail(parser, "the expression is nested too deeply") : parse(parser);
    parser->nesting--;
    return value;
}

static TnSym parse_signed(Parser *parser) {
    if (accept(parser, "-9223372036854775808"))
        return tn_sym_int(parser->pool, INT64_MIN);
    if (accept(parser, "-"))
        return sym_neg(nested(parser, parse_signed));
    TnSym base = parse_atom(parser);
    return accept(parser, "**") ? tn_sym_pow(base, nested(parser, parse_signed)) : base;
}

static TnSym divided(Parser *parser, TnSymBinary *divide, TnSym dividend) {
    TnSym divisor = parse_signed(parser);
    return sym_is(divisor, 0) ? fail(parser, "division by zero") : divide(dividend, divisor);
}

static TnSym parse_product(Parser *parser) {
    TnSym value = parse_signed(parser);
    for (;;) {
        if (accept(parser, "*"))
            value = tn_sym_mul(value, parse_signed(parser));
        else if (accept(parser, "//"))
            value = divided(parser, tn_sym_floordiv, value);
        else if (accept(parser, "/"))
            value = divided(parser, sym_truediv, value);
        else if (accept(parser, "%"))
            value = divided(parser, tn_sym_mod, value);
        else
            return value;
    }
}

static TnSym parse_sum(Parser *parser) {
    TnSym value = parse_product(parser);
    for (;;) {
        if (accept(parser, "+"))
            value = tn_sym_add(value, parse_product(parser));
        else if (!tn_starts_with(parser->next, "->") && accept(parser, "-"))
            value = tn_sym_sub(value, parse_product(parser));
        else
            return value;
    }
}

static TnSymBinary *accept_relation(Parser *parser) {
    static const struct {
        const char *token;
        TnSymBinary *relation;
    } relations[] = {{"==", tn_sym_eq}, {"!=", tn_sym_ne}, {"<=", tn_sym_le},
                     {">=", tn_sym_ge}, {"<", tn_sym_lt},  {">", tn_sym_gt}};
    for (size_t i = 0; i < TN_COUNT_OF(relations); i++)
        if (accept(parser, relations[i].token))
            return relations[i].relation;
    return NULL;
}

// Comparisons chain, as in 1 <= n <= 8.
static TnSym parse_comparison(Parser *parser) {
    if (accept(parser, "not"))
        return sym_not(nested(parser, parse_comparison));
    TnSym left = parse_sum(parser), chain = NULL;
    for (TnSymBinary *relation; (relation = accept_relation(parser));) {
        TnSym right = parse_sum(parser), link = relation(left, right);
        chain = chain ? sym_and(chain, link) : link;
        left = right;
    }
    return chain ? chain : left;
}

static TnSym parse_both(Parser *parser) {
    TnSym value = parse_comparison(parser);
    while (accept(parser, "and"))
        value = sym_and(value, parse_comparison(parser));
    return value;
}

static TnSym parse_either(Parser *parser) {
    TnSym value = parse_both(parser);
    while (accept(parser, "or"))
        value = sym_or(value, parse_both(parser));
    return value;
}

static TnSym parse_choice(Parser *parser) {
    TnSym value = nested(parser, parse_either);
    if (!accept(parser, "if"))
        return value;
    TnSym condition = nested(parser, parse_either);
    if (!accept(parser, "else"))
        return fail(parser, "expected 'else'");
    return sym_select(condition, value, nested(parser, parse_choice));
}

TnSym tn_sym_parse(TnSymPool *pool, const char *text, const char **end, TnSymResolver *resolve, void *data,
                   const char **error) {
    Parser parser = {pool, text, resolve, data};
    int overflow_count = pool->overflow_count;
    TnSym value = parse_choice(&parser);
    skip_spaces(&parser);
    if (!end && *parser.next)
        fail(&parser, tn_arena_format(&pool->arena, "unexpected '%.20s'", parser.next));
    if (pool->overflow_count != overflow_count)
        fail(&parser, "the arithmetic overflows 64 bits");
    *error = parser.error;
    if (end && !parser.error)
        *end = parser.next;
    return parser.error ? NULL : value;
}
