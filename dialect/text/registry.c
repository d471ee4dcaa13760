// The kernel ops that torch-mlir registers, and the types that it accepts for them.
#include "dialect/text/registry.h"

#include "dialect/text/form.h"
#include "dialect/text/scanner.h"

#include <stdlib.h>
#include <string.h>

static const TnRegisteredOp registered_ops[] = {
#include "dialect/text/registered_ops.inc"
};

static int compare_names(const void *name, const void *row) {
    return strcmp(name, ((const TnRegisteredOp *)row)->name);
}

const TnRegisteredOp *tn_registered_op(const char *name) {
    if (!tn_starts_with(name, "torch."))
        return NULL;
    return bsearch(name + strlen("torch."), registered_ops, TN_COUNT_OF(registered_ops), sizeof *registered_ops,
                   compare_names);
}

int tn_registered_count(const char *words) {
    int count = *words != '\0';
    for (; *words; words++)
        count += *words == ' ';
    return count;
}

#define KIND(name) (1U << TN_TYPE_##name)

static bool accepts(TnToken word, const TnType *type) {
    static const struct {
        const char *word;
        unsigned kinds;
    } words[] = {
        {"Tensor", KIND(VALUE_TENSOR) | KIND(TENSOR)},
        {"int", KIND(INT)},
        {"Scalar", KIND(INT) | KIND(FLOAT) | KIND(NUMBER) | KIND(UNION)},
        {"bool", KIND(BOOL)},
        {"float", KIND(FLOAT)},
        {"Mutable", KIND(TENSOR)},
        {"str", KIND(STRING)},
        {"Device", KIND(DEVICE)},
        {"Generator", KIND(GENERATOR)},
        {"list", KIND(LIST)},
        {"tuple", KIND(TUPLE)},
        {"dict", KIND(DICT)},
        {"opaque", KIND(OPAQUE)},
    };
    char last = word.start[word.length - 1];
    if (last == '?')
        return type->kind == TN_TYPE_NONE || type->kind == TN_TYPE_OPTIONAL ||
               accepts((TnToken){word.start, word.length - 1}, type);
    if (last == ']')
        return type->kind == TN_TYPE_LIST && accepts((TnToken){word.start, word.length - 2}, type->members[0]);
    for (size_t i = 0; i < TN_COUNT_OF(words); i++)
        if (*word.start == *words[i].word && tn_token_is(word, words[i].word))
            return words[i].kinds >> type->kind & 1;
    return true;
}

// Checks the type against the first of the words, and moves past that.
static bool accepts_next(const char **words, const TnType *type) {
    TnToken word = {*words, strcspn(*words, " ")};
    *words += word.length + (word.start[word.length] == ' ');
    return word.length && accepts(word, type);
}

// Whether torch-mlir's verifier would accept the op's operands and results under that registration.
static bool accepts_op(const TnRegisteredOp *registered, const TnOp *op) {
    const char *operands = registered->operands, *results = registered->results;
    for (int i = 0; i < op->operand_count; i++)
        if (!accepts_next(&operands, tn_operand(op, i)->type))
            return false;
    for (int i = 0; i < op->result_count; i++)
        if (!accepts_next(&results, op->results[i].type))
            return false;
    return !*operands && !*results && !op->region_count;
}

const char *tn_printed_name(const TnOp *op) {
    static const char *const synonyms[][2] = {
        {"torch.aten.sym_size.int", "torch.aten.size.int"},
        {"torch.aten.sym_size", "torch.aten.size"},
        {"torch.aten.sym_numel", "torch.aten.numel"},
        {"torch.aten._local_scalar_dense", "torch.aten.item"},
    };
    if (op->kind == TN_OP_YIELD)
        return "torch.operator_terminator";
    for (size_t i = 0; op->syntax == TN_SYNTAX_NONE && !op->is_operator && i < TN_COUNT_OF(synonyms); i++)
        if (strcmp(op->name, synonyms[i][0]) == 0)
            return synonyms[i][1];
    return op->name;
}

bool tn_is_registered_kernel(const TnOp *op) {
    const TnRegisteredOp *registered = tn_registered_op(tn_printed_name(op));
    return op->kind == TN_OP_TUPLE_UNPACK || (registered && accepts_op(registered, op));
}

bool tn_prints_as_operator(const TnOp *op) {
    return op->is_operator || op->kind == TN_OP_SCAN ||
           (op->syntax == TN_SYNTAX_NONE && op->kind == TN_OP_OTHER && tn_starts_with(op->name, "torch.") &&
            !tn_is_registered_kernel(op) && !tn_has_form(op->name));
}
