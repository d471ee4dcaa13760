// Expansion and binding of the calls in rows' checks.
#include "tests/rules/calls.h"

#include <ctype.h>
#include <string.h>

static const char *const DTYPE_CHOICES = "bool|u8|i8|i16|i32|i64|f16|bf16|f32|f64|c64|c128";
static const char *const SCALAR_CHOICES = "True|2|2.5|2j";

static bool is_name_character(char c) { return isalnum((unsigned char)c) || c == '_'; }

// The first place from `from` on, outside strings, where one of the letters stands alone.
static const char *find_letter(const char *text, const char *from, const char *letters) {
    bool is_quoted = false;
    for (const char *at = text; *at; at++) {
        is_quoted ^= *at == '"' || *at == '\'';
        if (at >= from && !is_quoted && strchr(letters, *at) && !is_name_character(at[1]) && at[1] != '=' &&
            (at == text || !is_name_character(at[-1])))
            return at;
    }
    return NULL;
}

// The end of the alternative that starts at `at`: the next '|' or '>' of its level, or the end of the text.
static const char *end_of_alternative(const char *at) {
    bool is_quoted = false;
    for (int depth = 0; *at; at++) {
        is_quoted ^= *at == '"' || *at == '\'';
        if (!is_quoted && depth == 0 && (*at == '|' || *at == '>'))
            break;
        depth += is_quoted ? 0 : (*at == '<') - (*at == '>');
    }
    return at;
}

static const char *spliced(TnArena *arena, const char *text, const char *start, const char *end, const char *with,
                           const char *with_end) {
    return tn_arena_format(arena, "%.*s%.*s%s", (int)(start - text), text, (int)(with_end - with), with, end);
}

// T and U are replaced everywhere at once, and each S by itself.
static const char *with_letter_replaced(TnArena *arena, const char *text, const char *at, const char *with,
                                        const char *with_end) {
    const char letter[] = {*at, '\0'};
    do
        text = spliced(arena, text, at, at + 1, with, with_end);
    while (*letter != 'S' && (at = find_letter(text, text, letter)));
    return text;
}

static void expand(TnArena *arena, const char *text, CallTexts *calls) {
    const char *open = strchr(text, '<'), *letter = open ? NULL : find_letter(text, text, "TUS");
    if (!open && !letter) {
        TN_PUSH(arena, *calls, text);
        return;
    }
    const char *choice = open ? open + 1 : *letter == 'S' ? SCALAR_CHOICES : DTYPE_CHOICES;
    const char *close = end_of_alternative(choice);
    while (*close == '|')
        close = end_of_alternative(close + 1);
    for (const char *end = choice; end <= close; choice = ++end) {
        end = end_of_alternative(choice);
        expand(arena,
               open ? spliced(arena, text, open, close + (*close == '>'), choice, end)
                    : with_letter_replaced(arena, text, letter, choice, end),
               calls);
    }
}

CallTexts expand_check(TnArena *arena, const TnCheck *check) {
    CallTexts calls = {0};
    expand(arena, check->call, &calls);
    return calls;
}

// Distinct sizes show a mix-up of dimensions, and equal ones satisfy calls that need them equal.
static int64_t value_in(int binding, int position) {
    static const int64_t distinct[] = {4, 3, 6, 5, 2, 8, 7, 9};
    return binding == 0 ? distinct[position % (int)TN_COUNT_OF(distinct)] : 6;
}

static TnSym resolve(void *data, const char *name, size_t length) {
    Call *call = data;
    TN_EACH (known, call->symbols)
        if (strlen(known->name) == length && memcmp(known->name, name, length) == 0)
            return known->symbol ? known->symbol : tn_sym_int(call->pool, known->value);
    KnownSymbol known = {tn_arena_string(call->arena, name, length), NULL,
                         value_in(call->binding, call->symbols.count)};
    if (call->binding == SYMBOLIC)
        known.symbol = tn_sym_symbol(call->pool, TN_SYMBOL_NAMED, known.name, (TnRange){2, INT64_MAX});
    TN_PUSH(call->arena, call->symbols, known);
    return resolve(data, name, length);
}

void call_bind(Call *call, int binding) {
    for (int i = 0; i < call->symbols.count; i++)
        call->symbols.items[i].value = value_in(binding, i);
}

// Moves past `name=` and returns the parameter, or else returns the next positional one.
static int read_target(Call *call, const char **cursor, int *position) {
    const char *end = *cursor += strspn(*cursor, " ");
    while (is_name_character(*end))
        end++;
    if (end[0] != '=' || end[1] == '=')
        return *position < call->schema->param_count ? (*position)++ : -1;
    int param = tn_schema_find(call->schema, tn_arena_string(call->arena, *cursor, (size_t)(end - *cursor)));
    *cursor = end + 1;
    return param;
}

static void give(Call *call, int param, const TnInfo *value) {
    const TnParam *target = &call->schema->params[param];
    int number = value->kind == TN_INFO_STRING ? tn_param_enumerator(target, value->string) : -1;
    call->arguments[param] =
        number < 0 ? value : tn_info_scalar(call->arena, TN_INFO_INT, tn_sym_int(call->pool, number));
    // A base's call may not suit a derived row.
    if (call->schema->def->check_count == 0 && value->kind != TN_INFO_NONE && !target->is_list &&
        target->type != TN_PARAM_OTHER)
        call->fits &=
            (target->type == TN_PARAM_TENSOR) == (value->kind == TN_INFO_TENSOR) && value->kind != TN_INFO_LIST;
}

Call call_read(const TnSchema *schema, const char *text, int binding) {
    Call call = {.schema = schema, .pool = tn_sym_pool_new(), .binding = binding, .fits = true};
    call.arena = tn_sym_pool_arena(call.pool);
    call.arguments = TN_NEW_ARRAY(call.arena, const TnInfo *, schema->param_count);
    for (int position = 0; *text && !call.error; text += *text == ',') {
        int param = read_target(&call, &text, &position);
        const TnInfo *value = tn_info_parse(call.pool, &text, TN_SYMBOL_UNKNOWN, resolve, &call, &call.error);
        if (value && *text && *text != ',')
            call.error = "expected ','";
        call.fits &= param >= 0;
        if (value && param >= 0)
            give(&call, param, value);
    }
    for (int i = 0; i < schema->param_count; i++)
        call.fits &= call.arguments[i] || schema->params[i].default_text;
    return call;
}

TnOutcome call_apply(const Call *call) {
    return tn_apply(&(TnApplication){call->schema, call->arguments, call->pool, call->arena});
}

void call_free(Call *call) { tn_sym_pool_free(call->pool); }

int row_group_count(void) {
    int count = 0;
    while (tn_op_families()[count])
        count++;
    return count + 1;
}

RowGroup row_group(TnOpTable *table, int index) {
    int first = 0;
    for (int i = 0; i < index; i++)
        first += tn_op_families()[i]->count;
    const TnOpFamily *family = tn_op_families()[index];
    return family ? (RowGroup){family->name, first, family->count}
                  : (RowGroup){"out", first, tn_op_table_count(table) - first};
}

// A tensor to receive the result: an empty one where its shape is beyond the notation of checks. With `varies`, also
// one of a wider dtype.
static const char *destination(TnArena *arena, const TnInfo *result, bool varies) {
    if (result->kind == TN_INFO_LIST) {
        const char *items = "";
        for (int i = 0; i < result->length; i++)
            items = tn_arena_format(arena, "%s%s%s", items, i ? ", " : "", destination(arena, result->items[i], false));
        return result->length > 0 ? tn_arena_format(arena, "[%s]", items) : NULL;
    }
    TnDtype dtype = tn_info_dtype(result);
    if (dtype == TN_DTYPE_NONE)
        return NULL;
    const char *name = tn_dtype_facts(dtype)->short_name, *shape = strchr(tn_info_text(arena, result), '[');
    if (result->rank == TN_UNKNOWN || strpbrk(shape, "?u{(+-*/"))
        shape = "[0]";
    if (varies && tn_dtype_in(dtype, REALS) && dtype != TN_DTYPE_F64)
        return tn_arena_format(arena, "<%s|f64>%s", name, shape);
    return tn_arena_format(arena, "%s%s", name, shape);
}

static bool suits_out_row(const TnSchema *schema, const char *text) {
    Call call = call_read(tn_schema_base(schema), text, 0);
    bool suits = call.fits && !call.error && !call_apply(&call).error;
    for (int p = 0; p < call.schema->param_count; p++)
        suits &= !call.arguments[p] || tn_schema_base_argument(schema, p) >= 0;
    call_free(&call);
    return suits;
}

// A call of the base with the `out` arguments added; NULL if it is ill-typed or does not suit the overload.
static const char *with_destinations(TnArena *arena, const TnSchema *schema, const char *text) {
    if (!suits_out_row(schema, text))
        return NULL;
    Call call = call_read(tn_schema_base(schema), text, SYMBOLIC);
    TnOutcome outcome = call_apply(&call);
    for (int i = 0, count = call.schema->result_count; text && i < count; i++) {
        const char *name = schema->params[schema->param_count - count + i].name;
        const char *tensor = destination(arena, outcome.results[i], i == 0);
        text = tensor ? tn_arena_format(arena, "%s, %s=%s", text, name, tensor) : NULL;
    }
    call_free(&call);
    return text;
}

// The last good call of each of the base's checks, since the first ones tend to be empty or 0-dim. Kernels differ in
// which casts they allow, so Tenon may allow more.
static Checks checks_of_out_row(TnArena *arena, const TnSchema *schema) {
    Checks checks = {0}, of_base = checks_of(arena, tn_schema_base(schema));
    TN_EACH (check, of_base) {
        CallTexts calls = expand_check(arena, check);
        const char *text = NULL;
        while (!text && calls.count > 0)
            text = with_destinations(arena, schema, calls.items[--calls.count]);
        if (text && check->kind != TN_CHECK_STATES && check->kind != TN_CHECK_ACCIDENT)
            TN_PUSH(arena, checks, (TnCheck)CHECK_LENIENT(text));
    }
    return checks;
}

Checks checks_of(TnArena *arena, const TnSchema *schema) {
    const TnOpDef *row = schema->def;
    if (row->kind == TN_ROW_OUT)
        return checks_of_out_row(arena, schema);
    if (row->check_count == 0)
        return checks_of(arena, tn_schema_base(schema));
    return (Checks){TN_COPY_ARRAY(arena, TnCheck, row->checks, row->check_count), row->check_count, row->check_count};
}
