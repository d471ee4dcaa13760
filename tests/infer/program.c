// The text of a random program: values, their partly hidden types, ops and functions.
#include "tests/infer/program.h"

#include "tests/suite.h"

#include <stdlib.h>

int64_t pick(Program *p, int64_t low, int64_t high) { return random_between(&p->random, low, high); }

const char *format(Program *p, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *text = tn_arena_vformat(&p->arena, pattern, arguments);
    va_end(arguments);
    return text;
}

static bool hides(Program *p, int percent) { return pick(p, 0, 99) < percent; }

static const char *type_of(Program *p, Truth truth, int percent) {
    if (truth.rank == 0)
        return "!torch.int";
    const char *dtype = hides(p, percent / 2) ? "unk" : tn_dtype_facts(truth.dtype)->mlir_name;
    if (hides(p, percent / 3))
        return format(p, "!torch.vtensor<*,%s>", dtype);
    const char *sizes = "";
    for (int i = 0; i < truth.rank; i++)
        sizes = format(p, "%s%s%s", sizes, i ? "," : "",
                       hides(p, percent) ? "?" : format(p, "%lld", (long long)truth.sizes[i]));
    return format(p, "!torch.vtensor<[%s],%s>", sizes, dtype);
}

static const Value *add_value(Program *p, Truth truth, const char *type) {
    Value *value = TN_NEW(&p->arena, Value);
    *value = (Value){format(p, "%%v%d", p->values.count), type, truth};
    TN_PUSH(&p->arena, p->values, value);
    TN_PUSH(&p->arena, p->function->visible, value);
    return value;
}

// A written size is a fact that settles symbols, so most results have none.
const Value *new_value(Program *p, Truth truth) {
    return add_value(p, truth, truth.rank && hides(p, 85) ? "!torch.vtensor" : type_of(p, truth, 80));
}

const Value *new_input(Program *p, Truth truth) {
    const Value *value = add_value(p, truth, type_of(p, truth, p->hidden_percent));
    TN_PUSH(&p->arena, p->function->arguments, value);
    return value;
}

const Value *new_temporary(Program *p, const char *type) {
    return TN_COPY_ARRAY(&p->arena, Value, (&(Value){format(p, "%%t%d", p->temporary_count++), type}), 1);
}

// Recent values are likelier, so that chains grow long.
const Value *some_tensor(Program *p) {
    Values visible = p->function->visible;
    for (int64_t i = visible.count - 1;; i = pick(p, 0, visible.count - 1))
        if (visible.items[i]->truth.rank && pick(p, 0, 2))
            return visible.items[i];
}

const Value *literal(Program *p, const char *kind, const char *text) {
    const Value *value = new_temporary(p, format(p, "!torch.%s", kind));
    tn_text_format(&p->function->body, "  %s = torch.constant.%s %s\n", value->name, kind, text);
    return value;
}

const Value *constant(Program *p, int64_t value) {
    Value *result = (Value *)literal(p, "int", format(p, "%lld", (long long)value));
    result->truth.sizes[0] = value;
    return result;
}

static const char *joined(Program *p, int count, const Value *const *values, bool with_names, bool with_types) {
    const char *text = "";
    for (int i = 0; i < count; i++)
        text = format(p, "%s%s%s%s%s", text, i ? ", " : "", with_names ? values[i]->name : "",
                      with_names && with_types ? ": " : "", with_types ? values[i]->type : "");
    return text;
}

void write_op(Program *p, const Value *result, const char *head, int count, const Value *const *operands) {
    tn_text_format(&p->function->body, "  %s = %s(%s) : (%s) -> %s\n", result->name, head,
                   joined(p, count, operands, true, false), joined(p, count, operands, false, true), result->type);
}

const Value *list_of(Program *p, const char *type, int count, const Value *const *items) {
    const Value *list = new_temporary(p, format(p, "!torch.list<%s>", type));
    write_op(p, list, "\"torch.prim.ListConstruct\"", count, items);
    return list;
}

const Value *emit(Program *p, const Value *result, const char *name, ...) {
    Values operands = {0};
    va_list arguments;
    va_start(arguments, name);
    for (const Value *operand; (operand = va_arg(arguments, const Value *));)
        TN_PUSH(&p->arena, operands, operand);
    va_end(arguments);
    write_op(p, result, format(p, tn_starts_with(name, "aten.") ? "torch.operator \"torch.%s\"" : "\"torch.%s\"", name),
             operands.count, operands.items);
    return result;
}

const Value *write_function(Program *p, Function *function, const char *name, Truth argument, int step_count) {
    Function *caller = p->function;
    p->function = function;
    new_input(p, argument);
    add_steps(p, step_count);
    const Value *result = some_tensor(p);
    // A caller is finished after its callees, and goes before them: the entry function is first.
    TnText text = {0};
    tn_text_format(&text, "func.func @%s(%s) -> %s {\n%s  return %s : %s\n}\n%s", name,
                   joined(p, function->arguments.count, function->arguments.items, true, true), result->type,
                   tn_text_string(&function->body), result->name, result->type, tn_text_string(&p->text));
    tn_text_free(&p->text);
    tn_text_free(&function->body);
    p->text = text;
    p->function = caller;
    return result;
}

Program program_new(uint64_t seed) {
    Program p = {seed};
    p.hidden_percent = (int)pick(&p, 30, 100);
    Truth argument = {some_dtype(&p), (int)pick(&p, 1, 4)};
    for (int i = 0; i < argument.rank; i++)
        argument.sizes[i] = some_size(&p);
    write_function(&p, &(Function){0}, "main", argument, 14);
    return p;
}

void program_free(Program *program) {
    tn_text_free(&program->text);
    tn_arena_free(&program->arena);
}
