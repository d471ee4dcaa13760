// The steps of a random program. Each writes an op or a few, and works out from concrete sizes what they give.
#include "tests/infer/program.h"

enum { MAX_ELEMENTS = 1000000, MAX_DEPTH = 2 };

// Each promotes those before it.
static const TnDtype dtypes[] = {TN_DTYPE_I32, TN_DTYPE_I64, TN_DTYPE_F16, TN_DTYPE_F32, TN_DTYPE_F64};

TnDtype some_dtype(Program *p) { return dtypes[pick(p, 0, TN_COUNT_OF(dtypes) - 1)]; }
int64_t some_size(Program *p) { return pick(p, 0, 19) ? pick(p, 1, 8) : 0; }

static TnDtype promoted(TnDtype a, TnDtype b) {
    for (int i = 0;; i++)
        if (dtypes[i] == a || dtypes[i] == b)
            return dtypes[i] == a ? b : a;
}

static bool is_float(Truth t) { return t.dtype != TN_DTYPE_I32 && t.dtype != TN_DTYPE_I64; }

static int64_t element_count(Truth t) {
    int64_t count = 1;
    for (int i = 0; i < t.rank; i++)
        count *= t.sizes[i];
    return count;
}

static Truth without_axis(Truth t, int axis) {
    for (t.rank--; axis < t.rank; axis++)
        t.sizes[axis] = t.sizes[axis + 1];
    return t;
}

static Truth with_axis(Truth t, int axis, int64_t size) {
    for (int i = t.rank++; i > axis; i--)
        t.sizes[i] = t.sizes[i - 1];
    t.sizes[axis] = size;
    return t;
}

static Truth transposed(Truth t, int a, int b) {
    Truth result = t;
    result.sizes[a] = t.sizes[b];
    result.sizes[b] = t.sizes[a];
    return result;
}

static int some_axis(Program *p, Truth t) { return (int)pick(p, 0, t.rank - 1); }
static const Value *axis_constant(Program *p, Truth t, int axis) { return constant(p, axis - pick(p, 0, 1) * t.rank); }
static const Value *none(Program *p) { return literal(p, "none", ""); }
static const Value *boolean(Program *p, bool value) { return literal(p, "bool", value ? "true" : "false"); }
static const Value *new_int(Program *p, int64_t value) { return new_value(p, (Truth){.sizes = {value}}); }
static int64_t int_of(const Value *value) { return value->truth.sizes[0]; }
static const Value *ints(Program *p, int64_t value) {
    return list_of(p, "int", 1, (const Value *[]){constant(p, value)});
}

static const Value *size_of(Program *p, const Value *x, int axis) {
    return emit(p, new_int(p, x->truth.sizes[axis]), "aten.size.int", x, axis_constant(p, x->truth, axis), NULL);
}

// A constant, an input, a size, or arithmetic on those.
static const Value *some_int(Program *p) {
    int64_t kind = pick(p, 0, 9), k = pick(p, 1, 4);
    if (kind < 3)
        return constant(p, pick(p, -9, 9));
    if (kind == 3)
        return new_input(p, (Truth){.sizes = {pick(p, -9, 9)}});
    const Value *x = some_tensor(p), *a = size_of(p, x, some_axis(p, x->truth));
    if (kind == 4) {
        const Value *b = some_int(p);
        return emit(p, new_int(p, int_of(a) - int_of(b)), "aten.sub.int", a, b, NULL);
    }
    if (kind == 5)
        return emit(p, new_int(p, int_of(a) / k), "aten.floordiv.int", a, constant(p, k), NULL);
    return kind == 6 ? emit(p, new_int(p, int_of(a) % k), "aten.remainder.int", a, constant(p, k), NULL) : a;
}

// Steps return without writing anything if the tensor does not suit them.

static void unary(Program *p, const Value *x, Truth t) {
    bool is_sine = pick(p, 0, 1);
    t.dtype = is_sine && !is_float(t) ? TN_DTYPE_F32 : t.dtype;
    emit(p, new_value(p, t), is_sine ? "aten.sin" : "aten.relu", x, NULL);
}

static void broadcast(Program *p, const Value *x, Truth t) {
    Truth other = t;
    other.dtype = some_dtype(p);
    for (int i = 0; i < t.rank; i++) {
        other.sizes[i] = t.sizes[i] == 1 ? some_size(p) : pick(p, 0, 2) ? t.sizes[i] : 1;
        t.sizes[i] = t.sizes[i] == 1 ? other.sizes[i] : t.sizes[i];
    }
    if (t.rank > 1 && other.sizes[0] == x->truth.sizes[0] && pick(p, 0, 1))
        other = without_axis(other, 0);
    t.dtype = promoted(t.dtype, other.dtype);
    const Value *y = new_input(p, other);
    emit(p, new_value(p, t), "aten.mul.Tensor", x, y, NULL);
}

// Two values that happen to agree, whatever their sizes' expressions.
static void add_twin(Program *p, const Value *x, Truth t) {
    const Value *y = some_tensor(p);
    for (int i = 0; i < t.rank; i++)
        if (y->truth.rank != t.rank || y->truth.sizes[i] != t.sizes[i])
            return;
    t.dtype = promoted(t.dtype, y->truth.dtype);
    emit(p, new_value(p, t), "aten.maximum", x, y, NULL);
}

static void multiply(Program *p, const Value *x, Truth t) {
    bool is_linear = pick(p, 0, 1);
    Truth weight = {t.dtype, 2, {t.sizes[t.rank - 1], some_size(p)}};
    t.sizes[t.rank - 1] = weight.sizes[1];
    const Value *w = new_input(p, is_linear ? transposed(weight, 0, 1) : weight), *bias = is_linear ? none(p) : NULL;
    emit(p, new_value(p, t), is_linear ? "aten.linear" : "aten.matmul", x, w, bias, NULL);
}

static void transpose(Program *p, const Value *x, Truth t) {
    int a = some_axis(p, t), b = some_axis(p, t);
    const Value *first = axis_constant(p, t, a), *second = axis_constant(p, t, b);
    emit(p, new_value(p, transposed(t, a, b)), "aten.transpose.int", x, first, second, NULL);
}

static void concatenate(Program *p, const Value *x, Truth t) {
    int axis = some_axis(p, t);
    Truth other = t;
    other.sizes[axis] = some_size(p);
    const Value *y = pick(p, 0, 1) ? x : new_input(p, other),
                *parts = list_of(p, "vtensor", 2, (const Value *[]){x, y});
    t.sizes[axis] += y->truth.sizes[axis];
    emit(p, new_value(p, t), "aten.cat", parts, axis_constant(p, t, axis), NULL);
}

static int64_t clamped(int64_t index, int64_t size) {
    index += index < 0 ? size : 0;
    return index < 0 ? 0 : index > size ? size : index;
}

static void slice(Program *p, const Value *x, Truth t) {
    int axis = some_axis(p, t);
    const Value *start = pick(p, 0, 1) ? constant(p, pick(p, 0, 1)) : some_int(p);
    const Value *end = pick(p, 0, 1) ? constant(p, INT64_MAX) : some_int(p), *step = constant(p, pick(p, 1, 3));
    int64_t length = clamped(int_of(end), t.sizes[axis]) - clamped(int_of(start), t.sizes[axis]);
    t.sizes[axis] = length > 0 ? (length + int_of(step) - 1) / int_of(step) : 0;
    emit(p, new_value(p, t), "aten.slice.Tensor", x, axis_constant(p, t, axis), start, end, step, NULL);
}

static void reshape(Program *p, const Value *x, Truth t) {
    int axis = some_axis(p, t);
    int64_t kept = t.sizes[axis], factor = pick(p, 1, 4);
    if (!kept || element_count(t) / kept % factor)
        return;
    const Value *size = size_of(p, x, axis), *rest = constant(p, -1);
    const Value *sizes = list_of(p, "int", 3, (const Value *[]){size, rest, constant(p, factor)});
    emit(p, new_value(p, (Truth){t.dtype, 3, {kept, element_count(t) / kept / factor, factor}}), "aten.reshape", x,
         sizes, NULL);
}

static void squeeze(Program *p, const Value *x, Truth t) {
    int axis = some_axis(p, t);
    if (t.rank < MAX_RANK && pick(p, 0, 1))
        emit(p, new_value(p, with_axis(t, axis, 1)), "aten.unsqueeze", x, constant(p, axis), NULL);
    else if (t.rank > 1)
        emit(p, new_value(p, t.sizes[axis] == 1 ? without_axis(t, axis) : t), "aten.squeeze.dim", x,
             axis_constant(p, t, axis), NULL);
}

static void sum(Program *p, const Value *x, Truth t) {
    int axis = some_axis(p, t);
    bool keeps = t.rank == 1 || pick(p, 0, 1);
    t.dtype = is_float(t) ? t.dtype : TN_DTYPE_I64;
    t.sizes[axis] = 1;
    const Value *axes = ints(p, axis), *keep = boolean(p, keeps);
    emit(p, new_value(p, keeps ? t : without_axis(t, axis)), "aten.sum.dim_IntList", x, axes, keep, none(p), NULL);
}

static void pad(Program *p, const Value *x, Truth t) {
    const Value *before = constant(p, pick(p, 0, 2)), *after = some_int(p);
    if (t.sizes[t.rank - 1] + int_of(after) <= 0)
        return;
    t.sizes[t.rank - 1] += int_of(before) + int_of(after);
    const Value *widths = list_of(p, "int", 2, (const Value *[]){before, after});
    emit(p, new_value(p, t), "aten.constant_pad_nd", x, widths, constant(p, 0), NULL);
}

static void convolve(Program *p, const Value *x, Truth t) {
    int64_t kernel = pick(p, 1, 3), stride = pick(p, 1, 3), padding = pick(p, 0, 1), channels = pick(p, 1, 4);
    if (t.rank != 3 || !is_float(t) || !element_count(t) || t.sizes[2] + 2 * padding < kernel)
        return;
    const Value *w = new_input(p, (Truth){t.dtype, 3, {channels, t.sizes[1], kernel}}), *bias = none(p);
    const Value *strides = ints(p, stride), *paddings = ints(p, padding), *dilations = ints(p, 1);
    t.sizes[1] = channels;
    t.sizes[2] = (t.sizes[2] + 2 * padding - kernel) / stride + 1;
    emit(p, new_value(p, t), "aten.conv1d", x, w, bias, strides, paddings, dilations, constant(p, 1), NULL);
}

static void nonzero(Program *p, const Value *x, Truth t) {
    emit(p, new_value(p, (Truth){TN_DTYPE_I64, 2, {pick(p, 0, element_count(t)), t.rank}}), "aten.nonzero", x, NULL);
}

static const Value *some_comparison(Program *p, bool *holds) {
    const Value *a = some_int(p), *b = some_int(p);
    int64_t kind = pick(p, 0, 2);
    static const char *const names[] = {"aten.lt.int", "aten.eq.int", "aten.ne.int"};
    *holds = kind == 0 ? int_of(a) < int_of(b) : (int_of(a) == int_of(b)) == (kind == 1);
    return emit(p, new_temporary(p, "!torch.bool"), names[kind], a, b, NULL);
}

static void assertion(Program *p, const Value *x, Truth t) {
    bool holds = false;
    const Value *condition = some_comparison(p, &holds);
    if (holds)
        tn_text_format(&p->function->body, "  torch.runtime.assert %s, \"holds\"\n", condition->name);
    unary(p, x, t);
}

static const Value *cast(Program *p, const Value *x, const char *type) {
    return emit(p, new_temporary(p, type), "tensor_static_info_cast", x, NULL);
}

// Changes a tensor's shape in place through an alias, and reads it under its old name.
static void mutate(Program *p, const Value *x, Truth t) {
    const Value *base =
        emit(p, new_temporary(p, "!torch.tensor"), "copy.to_tensor", cast(p, x, "!torch.vtensor"), NULL);
    const Value *alias = pick(p, 0, 1) ? base : emit(p, new_temporary(p, "!torch.tensor"), "aten.relu_", base, NULL);
    if (t.rank == MAX_RANK)
        return;
    emit(p, new_temporary(p, "!torch.tensor"), "aten.unsqueeze_", alias, constant(p, 0), NULL);
    const Value *copy = emit(p, new_temporary(p, "!torch.vtensor"), "copy.to_vtensor", base, NULL);
    emit(p, new_value(p, with_axis(t, 0, 1)), "aten.neg", copy, NULL);
}

// Steps that suit any tensor, for a loop's body and for a branch that does not run.
typedef enum { KEEP, GROW, DOUBLE, SHRINK, TURN, TO_FLOAT, CHANGE_COUNT } Change;

static const Value *write_change(Program *p, Change change, const Value *x, const Value *start) {
    const Value *result = new_temporary(p, "!torch.vtensor"), *zero = constant(p, 0), *one = constant(p, 1);
    switch (change) {
    case GROW:
    case DOUBLE:
        return emit(p, result, "aten.cat", list_of(p, "vtensor", 2, (const Value *[]){x, change == GROW ? start : x}),
                    zero, NULL);
    case SHRINK: return emit(p, result, "aten.slice.Tensor", x, zero, one, none(p), one, NULL);
    case TURN: return emit(p, result, "aten.transpose.int", x, zero, constant(p, -1), NULL);
    default: return emit(p, result, change == KEEP ? "aten.neg" : "aten.sin", x, NULL);
    }
}

static Truth changed(Change change, Truth t, Truth start) {
    t.sizes[0] += change == GROW ? start.sizes[0] : change == DOUBLE ? t.sizes[0] : -(change == SHRINK && t.sizes[0]);
    t.dtype = change == TO_FLOAT && !is_float(t) ? TN_DTYPE_F32 : t.dtype;
    return change == TURN ? transposed(t, 0, t.rank - 1) : t;
}

static void loop(Program *p, const Value *x, Truth t) {
    const Value *trips = some_int(p), *yes = boolean(p, true), *start = cast(p, x, "!torch.vtensor");
    const Value *result = new_temporary(p, "!torch.vtensor"), *carried = new_temporary(p, "!torch.vtensor");
    Change change = (Change)pick(p, 0, CHANGE_COUNT - 1);
    if (int_of(trips) > 8)
        return;
    tn_text_format(
        &p->function->body, "  %s = torch.prim.Loop %s, %s, init(%s) {\n^bb0(%s: !torch.int, %s: !torch.vtensor):\n",
        result->name, trips->name, yes->name, start->name, new_temporary(p, "!torch.int")->name, carried->name);
    const Value *next = write_change(p, change, carried, x);
    tn_text_format(&p->function->body,
                   "  torch.prim.Loop.condition %s, iter(%s : !torch.vtensor)\n"
                   "  } : (!torch.int, !torch.bool, !torch.vtensor) -> !torch.vtensor\n",
                   yes->name, next->name);
    for (int i = 0; i < int_of(trips); i++)
        t = changed(change, t, x->truth);
    emit(p, new_value(p, t), "aten.neg", result, NULL);
}

static void branch(Program *p, const Value *x, Truth t) {
    bool holds = false;
    const Value *condition = some_comparison(p, &holds), *result = new_temporary(p, "!torch.vtensor");
    int visible_count = p->function->visible.count;
    tn_text_format(&p->function->body, "  %s = torch.prim.If %s -> (!torch.vtensor) {\n", result->name,
                   condition->name);
    for (int side = 0; side < 2; side++) {
        const Value *yielded = NULL;
        if (holds == (side == 0)) {
            add_steps(p, 3);
            yielded = some_tensor(p);
            t = yielded->truth;
        } else {
            yielded = write_change(p, (Change)pick(p, 0, CHANGE_COUNT - 1), x, x);
        }
        yielded = cast(p, yielded, "!torch.vtensor");
        tn_text_format(&p->function->body, "  torch.prim.If.yield %s : !torch.vtensor\n  }%s\n", yielded->name,
                       side ? "" : " else {");
        p->function->visible.count = visible_count;
    }
    emit(p, new_value(p, t), "aten.neg", result, NULL);
}

static void call(Program *p, const Value *x, Truth t) {
    Function callee = {0};
    const char *name = format(p, "f%d", p->temporary_count++);
    const Value *returned = write_function(p, &callee, name, t, 3);
    Values operands = {0};
    TN_EACH (argument, callee.arguments) {
        const Value *operand = argument == callee.arguments.items ? x : new_input(p, (*argument)->truth);
        TN_PUSH(&p->arena, operands, operand->truth.rank ? cast(p, operand, (*argument)->type) : operand);
    }
    const Value *result = new_temporary(p, returned->type);
    write_op(p, result, format(p, "func.call @%s", name), operands.count, operands.items);
    emit(p, new_value(p, returned->truth), "aten.neg", result, NULL);
}

void add_steps(Program *p, int count) {
    enum { NESTING_STEPS = 2 };
    static void (*const steps[])(Program *, const Value *, Truth) = {
        branch,  call,    unary, broadcast, add_twin, multiply, transpose, concatenate, slice,
        reshape, squeeze, sum,   pad,       convolve, nonzero,  assertion, mutate,      loop,
    };
    p->depth++;
    for (int i = 0; i < count; i++) {
        const Value *x = some_tensor(p);
        if (element_count(x->truth) <= MAX_ELEMENTS)
            steps[pick(p, p->depth > MAX_DEPTH ? NESTING_STEPS : 0, TN_COUNT_OF(steps) - 1)](p, x, x->truth);
    }
    p->depth--;
}
