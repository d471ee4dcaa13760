// Runs every row's checks against PyTorch's recorded answers, and two properties on the same calls: a symbolic answer
// agrees with the concrete one, and a less known input never contradicts it.
// TENON_ROWS, a regular expression on a family's or an op's name, narrows the run.
#include "dtype_rules/shared.h"
#include "support/table.h"
#include "tests/rules/answers.h"
#include "tests/rules/judge.h"
#include "tests/suite.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

enum { PROPERTY_CALLS_PER_CHECK = 12, FAULTS_SHOWN_PER_CHECK = 3 };

typedef struct {
    const TnSchema *schema;
    const TnCheck *check;
    const char *text;
    int fault_count, check_fault_count;
    int confirmed_count; // calls that gave the right results
    bool has_broadcast;  // one of them had another shape than its first argument
    TnDtypeSet tried;    // the dtypes of the tensors in calls that PyTorch was asked
    uint64_t seed;
} Trial;

static void fault(Trial *trial, const char *format, ...) TN_PRINTF(2);
static void fault(Trial *trial, const char *format, ...) {
    trial->fault_count++;
    if (trial->check_fault_count++ >= FAULTS_SHOWN_PER_CHECK)
        return;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s(%s): ", trial->schema->name, trial->text);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

static bool is_own_check(const Trial *trial) { return trial->schema->def->check_count > 0; }

static void note_coverage(Trial *trial, const Call *call, const TnOutcome *outcome) {
    for (int i = 0; i < call->schema->param_count; i++) {
        const TnInfo *argument = call->arguments[i];
        if (argument && argument->kind == TN_INFO_LIST && argument->length > 0)
            argument = argument->items[0];
        if (argument && argument->kind == TN_INFO_TENSOR)
            trial->tried |= argument->dtypes;
        else if (argument && call->schema->params[i].type == TN_PARAM_DTYPE && argument->kind == TN_INFO_INT)
            trial->tried |= TN_DTYPE_BIT(tn_dtype_of_scalar_type(argument->scalar->value));
    }
    if (outcome->error || call->schema->def->shape != shape_broadcast)
        return;
    const TnInfo *first = call->arguments[0], *result = outcome->results[0];
    trial->has_broadcast |= first->kind != TN_INFO_TENSOR || first->rank != result->rank;
    for (int i = 0; !trial->has_broadcast && i < result->rank; i++)
        trial->has_broadcast = first->sizes[i] != result->sizes[i];
}

// Checks that never reach what the row claims would pass with the claim changed.
static void check_coverage(Trial *trial) {
    const TnOpDef *row = trial->schema->def;
    if (row->kind != TN_ROW_PLAIN || !trial->tried)
        return;
    int tensor_count = 0;
    for (int i = 0; i < trial->schema->param_count; i++)
        tensor_count += trial->schema->params[i].type == TN_PARAM_TENSOR;
    if (row->shape == shape_broadcast && tensor_count > 1 && !trial->has_broadcast)
        fault(trial, "no call of its checks broadcasts the first argument");
    if (row->accepts && !(row->accepts & INTS) && !(trial->tried & INTS))
        fault(trial, "it takes no integers, but no call of its checks tries one");
}

static void check_concrete(Trial *trial, const Call *call, const char *answer) {
    TnOutcome outcome = call_apply(call);
    note_coverage(trial, call, &outcome);
    bool must_reject = trial->check->kind == TN_CHECK_REJECTS && is_own_check(trial);
    bool is_error = strcmp(answer, ANSWER_ERROR) == 0, is_unanswered = strcmp(answer, ANSWER_NONE) == 0, is_right;
    if (must_reject)
        is_right = (is_error || is_unanswered) && outcome.error && strstr(outcome.error, trial->check->expect);
    else if (is_error || is_unanswered)
        is_right = outcome.error || is_unanswered || trial->check->kind == TN_CHECK_LENIENT ||
                   (trial->check->kind == TN_CHECK_ACCIDENT && !is_own_check(trial));
    else if (trial->check->kind == TN_CHECK_ACCIDENT)
        is_right = !outcome.error && judge_results(call, &outcome, answer) != WRONG;
    else
        trial->confirmed_count += is_right = !outcome.error && judge_results(call, &outcome, answer) == EXACT;
    if (!is_right)
        fault(trial, "PyTorch gives %s, Tenon %s%s%s", answer, results_text(call, &outcome),
              must_reject ? "; the row expects an error with: " : "", must_reject ? trial->check->expect : "");
}

// For a call that PyTorch accepts at the values of its symbols.
static void check_consistent(Trial *trial, const Call *call, const TnInfo *const *truth, const char *answer) {
    TnOutcome outcome = call_apply(call);
    const char *problem = outcome.error || judge_results(call, &outcome, answer) == WRONG ? "a contradiction"
                          : breaks_a_constraint(call)                                     ? "a false constraint"
                          : truth && narrows_wrongly(call, &outcome, truth)               ? "a false narrowing"
                                                                                          : NULL;
    if (!problem)
        return;
    TnText shown = {0};
    for (int i = 0; i < call->schema->param_count; i++)
        if (call->arguments[i])
            tn_text_format(&shown, "%s%s", shown.length ? ", " : "", tn_info_text(call->arena, call->arguments[i]));
    fault(trial, "PyTorch gives %s, but (%s) gives %s, with %s", answer, tn_text_string(&shown),
          results_text(call, &outcome), problem);
    tn_text_free(&shown);
}

static void check_properties(Trial *trial, int binding, const char *answer) {
    for (int round = 0; round < 3; round++) {
        Call call = call_read(trial->schema, trial->text, binding);
        const TnInfo *const *truth = call.arguments;
        if (round == 0)
            make_symbolic(&call);
        else
            make_partial(&call, &trial->seed);
        check_consistent(trial, &call, truth, answer);
        call_free(&call);
    }
}

static void check_printed_results(Trial *trial) {
    Call call = call_read(trial->schema, trial->text, SYMBOLIC);
    TnOutcome outcome = call_apply(&call);
    const char *found = results_text(&call, &outcome);
    if (strcmp(found, trial->check->expect) == 0)
        trial->confirmed_count++;
    else if (is_own_check(trial))
        fault(trial, "the row expects %s, but Tenon gives %s", trial->check->expect, found);
    call_free(&call);
}

static void check_binding(Trial *trial, const Call *concrete, const char *answer, bool with_properties) {
    int faults_before = trial->fault_count;
    check_concrete(trial, concrete, answer);
    if (trial->fault_count > faults_before || strcmp(answer, ANSWER_ERROR) == 0 || strcmp(answer, ANSWER_NONE) == 0)
        return;
    if (trial->check->kind == TN_CHECK_ACCIDENT) // where less is known, the rule takes it for an ordinary call
        return;
    if (concrete->symbols.count > 0) {
        Call call = call_read(trial->schema, trial->text, SYMBOLIC);
        call_bind(&call, concrete->binding);
        check_consistent(trial, &call, NULL, answer);
        call_free(&call);
    }
    if (with_properties)
        check_properties(trial, concrete->binding, answer);
}

// How many answers the call has: none if it does not fit, and one for each binding if it has symbols.
static int answer_count(Trial *trial, const Call *call) {
    int count = call->error || !call->fits ? 0 : call->symbols.count ? BINDING_COUNT : 1;
    if (count == 0 && is_own_check(trial))
        fault(trial, "%s", call->error ? call->error : "the arguments do not fit the schema");
    return count;
}

static void run_check(Trial *trial, const AnswerFile *file) {
    TnArena arena = {0};
    CallTexts calls = expand_check(&arena, trial->check);
    Answers answers = answers_for(&arena, file, trial->schema->name, trial->check->call);
    int next = 0;
    TN_EACH (text, calls) {
        trial->text = *text;
        Call call = call_read(trial->schema, trial->text, 0);
        int count = answer_count(trial, &call);
        if (count && trial->check->expect && trial->check->kind != TN_CHECK_REJECTS)
            check_printed_results(trial);
        for (int binding = 0; trial->check->kind != TN_CHECK_STATES && binding < count; binding++, next++) {
            if (binding > 0) {
                call_free(&call);
                call = call_read(trial->schema, trial->text, binding);
            }
            if (next < answers.count)
                check_binding(trial, &call, answers.items[next],
                              random_between(&trial->seed, 0, calls.count - 1) < PROPERTY_CALLS_PER_CHECK);
        }
        call_free(&call);
    }
    trial->text = trial->check->call;
    if (next != answers.count)
        fault(trial, "PyTorch's answers are not recorded: run `make oracle`");
    tn_arena_free(&arena);
}

static int run_row(const TnSchema *schema, const AnswerFile *file) {
    Trial trial = {schema, .seed = tn_hash_bytes(schema->name, strlen(schema->name))};
    TnArena arena = {0};
    Checks checks = checks_of(&arena, schema);
    TN_EACH (check, checks) {
        trial.check = check;
        trial.check_fault_count = 0;
        run_check(&trial, file);
    }
    trial.text = "...";
    check_coverage(&trial);
    // PyTorch cannot run every `out` overload on a CPU.
    if (trial.confirmed_count == 0 && trial.fault_count == 0 && schema->def->kind != TN_ROW_OUT)
        fault(&trial, "no call of its checks succeeds");
    tn_arena_free(&arena);
    return trial.fault_count;
}

static bool is_selected(const char *name) {
    const char *pattern = getenv("TENON_ROWS");
    regex_t compiled;
    if (!pattern || regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return true;
    bool matches = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    return matches;
}

START_TEST(family_agrees_with_pytorch) {
    TnOpTable *table = tn_op_table_new();
    RowGroup family = row_group(table, _i);
    AnswerFile file = answers_load(tn_op_table_arena(table), family.name);
    bool is_whole = is_selected(family.name);
    int faulty_rows = 0;
    for (int i = 0; i < family.count; i++) {
        const TnSchema *schema = tn_op_table_at(table, family.first + i);
        if (is_whole || is_selected(schema->name))
            faulty_rows += run_row(schema, &file) > 0;
    }
    tn_op_table_free(table);
    ck_assert_msg(faulty_rows == 0, "%d rows of %s have faults", faulty_rows, family.name);
}

START_TEST(no_op_has_two_rows) {
    TnOpTable *table = tn_op_table_new();
    for (int i = 0; i < tn_op_table_count(table); i++) {
        const TnSchema *schema = tn_op_table_at(table, i);
        ck_assert_msg(tn_op_table_find(table, schema->name) == schema, "%s has two rows", schema->name);
    }
    tn_op_table_free(table);
}

TEST_FILE(rows) {
    tcase_add_loop_test(tests, family_agrees_with_pytorch, 0, row_group_count());
    tcase_add_test(tests, no_op_has_two_rows);
}
