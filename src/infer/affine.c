// Reads and writes affine maps.
#include "infer/affine.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NESTING = 64, MAX_SYMBOLS = 256 };

typedef struct Reader {
    TnSymPool *pool;
    const char *cursor;
    const TnSym *symbols;
    int name_count, depth;
    struct {
        const char *start;
        size_t length;
    } names[MAX_SYMBOLS];
} Reader;

static size_t name_length(Reader *reader) {
    while (isspace((unsigned char)*reader->cursor))
        reader->cursor++;
    size_t length = 0;
    while (isalnum((unsigned char)reader->cursor[length]) || reader->cursor[length] == '_')
        length++;
    return length;
}

static bool accept(Reader *reader, const char *token) {
    size_t word = name_length(reader);
    if (!tn_starts_with(reader->cursor, token) || (word && word != strlen(token)))
        return false;
    reader->cursor += strlen(token);
    return true;
}

static TnSym read_sum(Reader *reader);

static TnSym read_word(Reader *reader) {
    size_t length = name_length(reader);
    const char *start = reader->cursor;
    reader->cursor += length;
    if (isdigit((unsigned char)*start)) {
        char *end = NULL;
        errno = 0;
        int64_t value = strtoll(start, &end, 10);
        return errno || end != reader->cursor ? NULL : tn_sym_int(reader->pool, value);
    }
    for (int i = 0; i < reader->name_count; i++)
        if (reader->names[i].length == length && memcmp(reader->names[i].start, start, length) == 0)
            return reader->symbols[i];
    return NULL;
}

static TnSym read_factor(Reader *reader) {
    TnSym value = NULL;
    if (++reader->depth > MAX_NESTING)
        return NULL;
    if (accept(reader, "-")) {
        value = read_factor(reader);
        value = value ? sym_neg(value) : NULL;
    } else if (accept(reader, "(")) {
        value = read_sum(reader);
        value = accept(reader, ")") ? value : NULL;
    } else {
        value = read_word(reader);
    }
    reader->depth--;
    return value;
}

static TnSym read_product(Reader *reader) {
    TnSym value = read_factor(reader);
    while (value) {
        TnSymBinary *binary = accept(reader, "*")          ? tn_sym_mul
                              : accept(reader, "floordiv") ? tn_sym_floordiv
                              : accept(reader, "ceildiv")  ? tn_sym_ceildiv
                              : accept(reader, "mod")      ? tn_sym_mod
                                                           : NULL;
        if (!binary)
            break;
        TnSym other = read_factor(reader);
        value = other && (binary == tn_sym_mul || !sym_is(other, 0)) ? binary(value, other) : NULL;
    }
    return value;
}

static TnSym read_sum(Reader *reader) {
    TnSym value = read_product(reader);
    while (value) {
        TnSymBinary *binary = accept(reader, "+") ? tn_sym_add : accept(reader, "-") ? tn_sym_sub : NULL;
        if (!binary)
            break;
        TnSym other = read_product(reader);
        value = other ? binary(value, other) : NULL;
    }
    return value;
}

static bool read_names(Reader *reader) {
    if (!accept(reader, "[") || accept(reader, "]"))
        return true;
    do {
        size_t length = name_length(reader);
        if (!length || reader->name_count == MAX_SYMBOLS)
            return false;
        reader->names[reader->name_count].start = reader->cursor;
        reader->names[reader->name_count++].length = length;
        reader->cursor += length;
    } while (accept(reader, ","));
    return accept(reader, "]");
}

int tn_affine_map_read(TnSymPool *pool, const char *text, int symbol_count, const TnSym *symbols, TnSym *sizes) {
    Reader reader = {pool, text, symbols};
    if (!accept(&reader, "affine_map") || !accept(&reader, "<") || !accept(&reader, "(") || !accept(&reader, ")") ||
        !read_names(&reader) || reader.name_count != symbol_count || !accept(&reader, "->") || !accept(&reader, "("))
        return TN_UNKNOWN;
    int rank = 0;
    while (!accept(&reader, ")")) {
        if (rank == TN_MAX_RANK || (rank && !accept(&reader, ",")) || !(sizes[rank++] = read_sum(&reader)))
            return TN_UNKNOWN;
    }
    return rank;
}

// MLIR also takes products of symbols, and a symbol as a divisor.
static bool is_affine(TnSym a) {
    for (int i = 0; a->kind > TN_SYM_SYMBOL && i < a->count; i++)
        if (!is_affine(a->operands[i]))
            return false;
    return a->kind <= TN_SYM_MOD;
}

static void write_symbol(TnText *text, TnSym a, TnSymbols *symbols) {
    int index = 0;
    while (index < symbols->count && symbols->items[index] != a)
        index++;
    if (index == symbols->count)
        TN_PUSH(NULL, *symbols, a);
    tn_text_format(text, "s%d", index);
}

static void write_expression(TnText *text, TnSym a, TnSymbols *symbols);

static void write_factor(TnText *text, TnSym a, TnSymbols *symbols) {
    tn_text_add(text, a->kind > TN_SYM_SYMBOL ? "(" : "");
    write_expression(text, a, symbols);
    tn_text_add(text, a->kind > TN_SYM_SYMBOL ? ")" : "");
}

static void write_sum(TnText *text, TnSym a, TnSymbols *symbols) {
    for (int i = 0; i < a->count; i++) {
        tn_text_add(text, i ? " + " : "");
        (a->coefficients[i] == 1 ? write_expression : write_factor)(text, a->operands[i], symbols);
        if (a->coefficients[i] != 1)
            tn_text_format(text, " * %lld", (long long)a->coefficients[i]);
    }
    if (a->value)
        tn_text_format(text, " %c %llu", a->value < 0 ? '-' : '+',
                       a->value < 0 ? 0 - (unsigned long long)a->value : (unsigned long long)a->value);
}

static void write_expression(TnText *text, TnSym a, TnSymbols *symbols) {
    if (sym_is_constant(a)) {
        tn_text_add_int(text, a->value);
    } else if (a->kind == TN_SYM_SYMBOL || !is_affine(a)) {
        write_symbol(text, a, symbols);
    } else if (a->kind == TN_SYM_SUM) {
        write_sum(text, a, symbols);
    } else {
        for (int i = 0; i < a->count; i++) {
            tn_text_add(text, !i                          ? ""
                              : a->kind == TN_SYM_PRODUCT ? " * "
                              : a->kind == TN_SYM_MOD     ? " mod "
                                                          : " floordiv ");
            write_factor(text, a->operands[i], symbols);
        }
    }
}

void tn_affine_map_write(TnText *text, int rank, const TnSym *sizes, TnSymbols *symbols) {
    TnText results = {0};
    for (int i = 0; i < rank; i++) {
        tn_text_add(&results, i ? ", " : "");
        write_expression(&results, sizes[i], symbols);
    }
    tn_text_add(text, "affine_map<()");
    for (int i = 0; i < symbols->count; i++)
        tn_text_format(text, "%ss%d", i ? ", " : "[", i);
    tn_text_format(text, "%s -> (%s)>", symbols->count ? "]" : "", tn_text_string(&results));
    tn_text_free(&results);
}
