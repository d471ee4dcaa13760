// Random programs must give the same results unfused, fused, and fused with symbols for their sizes. On x86 the first
// uses the oldest vector unit, and the others newer ones.
//
// FUSION_SEEDS=FIRST,COUNT runs other programs than the usual ones. With FUSION_ON_GPU, the fused ones run on a GPU.
#include "support/element.h"
#include "tests/backend/program.h"
#include "tests/suite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SEEDS = 24, INPUTS = 3, MAX_OPS = 12, MAX_ELEMENTS = 200000 };

// Inputs are small integers. An op that jumps, as a comparison does, only takes values that no order of summing can
// change: those that no op has rounded.
typedef enum { EXACT, ROUNDS, JUMPS } Kind;

typedef struct Form {
    Kind kind;
    const char *call; // T is any tensor, D any dimension and N a small number; the first T is a recent one
    int results;      // if more than one
} Form;

static const Form forms[] = {
    {EXACT, "add.Tensor T T 1"},
    {EXACT, "sub.Tensor T T 2"},
    {EXACT, "mul.Tensor T T"},
    {EXACT, "maximum T T"},
    {EXACT, "neg T"},
    {EXACT, "relu T"},
    {EXACT, "sum.dim_IntList T [D] true none"},
    {EXACT, "sum.dim_IntList T [D,D] false none"},
    {EXACT, "sum T none"},
    {EXACT, "amax T [D] true"},
    {EXACT, "amin T [D] false"},
    {EXACT, "cumsum T D none"},
    {EXACT, "matmul T T"},
    {EXACT, "matmul T T"},
    {EXACT, "linear T T none"},
    {EXACT, "transpose.int T D D"},
    {EXACT, "transpose.int T -1 -2"},
    {EXACT, "flatten.using_ints T D -1"},
    {EXACT, "reshape T [N,-1]"},
    {EXACT, "reshape T [-1,N,N]"},
    {EXACT, "unsqueeze T D"},
    {EXACT, "select.int T D -1"},
    {EXACT, "slice.Tensor T D 1 none N"},
    {EXACT, "slice.Tensor T D none -1 1"},
    {EXACT, "expand_as T T"},
    {EXACT, "cat [T,T] D"},
    {EXACT, "flip T [D]"},
    {EXACT, "tril T N"},
    {EXACT, "roll T [N] [D]"},
    {EXACT, "repeat T [1,N,1]"},
    {EXACT, "constant_pad_nd T [N,1] 2"},
    {EXACT, "select_scatter T T D 0"},
    {EXACT, "max_pool2d T [2,2] [1,2] [1,0] [1,1] false"},
    {EXACT, "avg_pool2d T [2,2] [1,1] [1,1] false true 1"},
    {EXACT, "conv1d T T none [N] [1] [1] 1"},
    {ROUNDS, "tanh T"},
    {ROUNDS, "sigmoid T"},
    {ROUNDS, "div.Scalar T 3.0"},
    {ROUNDS, "mean.dim T [D] true none"},
    {ROUNDS, "softmax.int T D none"},
    {ROUNDS, "softmax.int T -1 none"},
    {ROUNDS, "log_softmax.int T D none"},
    {ROUNDS, "logcumsumexp T D"},
    {ROUNDS, "var.correction T [D] 0 true"},
    {JUMPS, "gt.Tensor T T"},
    {JUMPS, "where.self T T T"},
    {JUMPS, "argmax T D true"},
    {JUMPS, "sort T D false", 2},
    {JUMPS, "to.dtype T 6 false false none"},
    {JUMPS, "to.dtype T 4 false false none"},
};

typedef struct Value {
    const char *name;
    bool is_exact, is_used;
} Value;

typedef struct Generator {
    TnArena arena;
    uint64_t random;
    int64_t symbols[3];
    int shapes[INPUTS][4]; // the rank, then a symbol for each dimension
    const char *body;
    Value values[INPUTS + MAX_OPS];
    int value_count, names;
} Generator;

typedef struct Call {
    TnText lines;
    TN_VECTOR(Value *) tensors;
} Call;

typedef struct Operand {
    const char *name, *type;
} Operand;

static int draw(Generator *generator, int low, int high) { return (int)random_between(&generator->random, low, high); }

static Operand define(Generator *generator, Call *call, const char *type, const char *definition) {
    const char *name = tn_arena_format(&generator->arena, "%%%d", generator->names++);
    tn_text_format(&call->lines, "  %s = torch.%s\n", name, definition);
    return (Operand){name, type};
}

static Operand join(TnArena *arena, Operand list, Operand next) {
    return list.name ? (Operand){tn_arena_format(arena, "%s, %s", list.name, next.name),
                                 tn_arena_format(arena, "%s, %s", list.type, next.type)}
                     : next;
}

static Operand make_operand(Generator *generator, Call *call, char *word) {
    TnArena *arena = &generator->arena;
    if (*word == 'T') {
        int last = generator->value_count - 1;
        Value *value = &generator->values[draw(generator, call->tensors.count ? 0 : last - 2, last)];
        TN_PUSH(arena, call->tensors, value);
        return (Operand){value->name, "!torch.vtensor"};
    }
    if (*word == '[') {
        Operand items = {0};
        char *rest = NULL;
        for (char *item = strtok_r(word, "[,]", &rest); item; item = strtok_r(NULL, "[,]", &rest))
            items = join(arena, items, make_operand(generator, call, item));
        const char *type = strstr(items.type, "int") ? "!torch.list<int>" : "!torch.list<vtensor>";
        return define(generator, call, type,
                      tn_arena_format(arena, "prim.ListConstruct %s : (%s) -> %s", items.name, items.type, type));
    }
    if (*word == 'D' || *word == 'N')
        word = tn_arena_format(arena, "%d", *word == 'D' ? draw(generator, -3, 2) : draw(generator, 1, 3));
    if (*word == 'n')
        return define(generator, call, "!torch.none", "constant.none");
    const char *kind = *word == 't' || *word == 'f' ? "bool" : strchr(word, '.') ? "float" : "int";
    return define(generator, call, tn_arena_format(arena, "!torch.%s", kind),
                  tn_arena_format(arena, "constant.%s %s", kind, word));
}

static const char *input_type(Generator *generator, int input, bool is_dynamic) {
    TnText sizes = {0};
    for (int i = 1; i <= generator->shapes[input][0]; i++) {
        int64_t size = generator->symbols[generator->shapes[input][i]];
        tn_text_add(&sizes, i > 1 ? "," : "");
        if (is_dynamic)
            tn_text_add_char(&sizes, '?');
        else
            tn_text_add_int(&sizes, size);
    }
    return tn_arena_format(&generator->arena, "!torch.vtensor<[%s],f32>", tn_text_finish(&sizes, &generator->arena));
}

// Two dimensions share a symbol if their sizes are equal, which is what the ops were chosen by.
static void bind_input(Generator *generator, TnText *text, int input) {
    tn_text_format(text, "  torch.bind_symbolic_shape %%arg%d, [%%s0, %%s1, %%s2], affine_map<()[s0, s1, s2] -> (",
                   input);
    for (int i = 1; i <= generator->shapes[input][0]; i++)
        tn_text_format(text, "%ss%d", i > 1 ? ", " : "", generator->shapes[input][i]);
    tn_text_format(text, ")> : %s\n", input_type(generator, input, true));
}

static const char *program_text(Generator *generator, const char *body, Operand results, bool is_dynamic) {
    TnText text = {0};
    tn_text_add(&text, "func.func @main(");
    for (int i = 0; i < INPUTS; i++)
        tn_text_format(&text, "%s%%arg%d: %s", i ? ", " : "", i, input_type(generator, i, is_dynamic));
    tn_text_format(&text, ") -> (%s) {\n", results.type);
    for (int i = 0; is_dynamic && i < (int)TN_COUNT_OF(generator->symbols); i++)
        tn_text_format(&text,
                       "  %%s%d = torch.symbolic_int \"s%d\" {min_val = 0, max_val = 100000} : !torch.int // %d\n", i,
                       i, (int)generator->symbols[i]);
    for (int i = 0; i < INPUTS; i++) {
        if (is_dynamic)
            bind_input(generator, &text, i);
        tn_text_format(&text, "  %%in%d = torch.tensor_static_info_cast %%arg%d : %s to !torch.vtensor\n", i, i,
                       input_type(generator, i, is_dynamic));
    }
    tn_text_format(&text, "%s  return %s : %s\n}\n", body, results.name, results.type);
    return tn_text_finish(&text, &generator->arena);
}

// Inference is the judge of which calls are well typed.
static bool is_sensible(const char *text) {
    Program *program = program_read(text);
    TnInference *inference = tn_infer(program->module, (TnInferOptions){.is_quiet = true});
    const TnInfo *info = tn_operand(tn_op_block(tn_entry_function(program->module), 0)->last, 0)->info;
    bool is_typed = !tn_inference_failed(inference) && info->rank >= 0 && info->rank <= 4;
    int64_t elements = 1;
    for (int i = 0; is_typed && i < info->rank; i++)
        elements *= sym_is_constant(info->sizes[i]) ? info->sizes[i]->value : 0;
    tn_inference_free(inference);
    program_free(program);
    return is_typed && elements > 0 && elements <= MAX_ELEMENTS;
}

static bool try_op(Generator *generator, const Form *form) {
    TnArena *arena = &generator->arena;
    Call call = {0};
    Operand operands = {0};
    char *rest = NULL, *op = strtok_r(tn_arena_format(arena, "%s", form->call), " ", &rest);
    for (char *word; (word = strtok_r(NULL, " ", &rest));)
        operands = join(arena, operands, make_operand(generator, &call, word));
    Value result = {tn_arena_format(arena, "%%v%d", generator->value_count), true};
    TN_EACH (tensor, call.tensors)
        result.is_exact &= (*tensor)->is_exact;
    const char *body =
        tn_arena_format(arena, "%s%s  %s%s = torch.operator \"torch.aten.%s\"(%s) : (%s) -> (!torch.vtensor%s)\n",
                        generator->body, tn_text_finish(&call.lines, arena), result.name,
                        form->results ? tn_arena_format(arena, ", %s_positions", result.name) : "", op, operands.name,
                        operands.type, form->results ? ", !torch.vtensor" : "");
    if ((form->kind == JUMPS && !result.is_exact) ||
        !is_sensible(program_text(generator, body, (Operand){result.name, "!torch.vtensor"}, false)))
        return false;
    TN_EACH (tensor, call.tensors)
        (*tensor)->is_used = true;
    result.is_exact &= form->kind != ROUNDS;
    generator->body = body;
    generator->values[generator->value_count++] = result;
    return true;
}

// Returns the results: the latest values that nothing uses, and now and then one that something does.
static Operand generate(Generator *generator) {
    static const int64_t sizes[][5] = {{2, 3, 4, 6, 9}, {5, 8, 16, 17, 33}, {7, 12, 48, 70, 130}};
    for (int i = 0; i < 3; i++)
        generator->symbols[i] = sizes[i][draw(generator, 0, 4)];
    for (int i = 0; i < INPUTS; i++) {
        int rank = generator->shapes[i][0] = i == 0 ? 3 : draw(generator, 1, 3);
        for (int dim = 1; dim <= rank; dim++)
            generator->shapes[i][dim] = i == 0 || draw(generator, 0, 2) ? 2 - rank + dim : draw(generator, 0, 2);
        generator->values[generator->value_count++] = (Value){tn_arena_format(&generator->arena, "%%in%d", i), true};
    }
    generator->body = "";
    for (int wanted = INPUTS + draw(generator, 3, MAX_OPS); generator->value_count < wanted;) {
        const Form *form = &forms[draw(generator, 0, TN_COUNT_OF(forms) - 1)];
        for (int attempt = 0; attempt < 4 && !try_op(generator, form); attempt++) {
        }
    }
    Operand results = {0};
    for (int i = generator->value_count - 1, count = 0; i >= INPUTS && count < MAX_OUTPUTS; i--) {
        if (!generator->values[i].is_used || draw(generator, 0, 9) == 0) {
            results = join(&generator->arena, results, (Operand){generator->values[i].name, "!torch.vtensor"});
            count++;
        }
    }
    return results;
}

static TnTensorData make_input(Generator *generator, int input) {
    int rank = generator->shapes[input][0];
    int64_t *sizes = TN_NEW_ARRAY(&generator->arena, int64_t, rank);
    for (int i = 0; i < rank; i++)
        sizes[i] = generator->symbols[generator->shapes[input][i + 1]];
    int64_t count = tn_count_elements(rank, sizes);
    float *elements = TN_NEW_ARRAY(&generator->arena, float, count);
    for (int64_t i = 0; i < count; i++)
        elements[i] = (float)draw(generator, -2, 2);
    return (TnTensorData){TN_DTYPE_F32, rank, sizes, .bytes = elements};
}

static const char *difference(TnArena *arena, const TnTensorData *actual, const TnTensorData *expected) {
    if (actual->dtype != expected->dtype || actual->rank != expected->rank ||
        memcmp(actual->sizes, expected->sizes, (size_t)actual->rank * sizeof(int64_t)) != 0)
        return "its type differs";
    int64_t count = tn_count_elements(expected->rank, expected->sizes);
    double scale = 1;
    for (int64_t i = 0; i < count; i++) {
        double magnitude = fabs(tn_element_real(expected->dtype, expected->bytes, i));
        scale = isfinite(magnitude) && magnitude > scale ? magnitude : scale;
    }
    for (int64_t i = 0; i < count; i++) {
        double a = tn_element_real(actual->dtype, actual->bytes, i),
               b = tn_element_real(expected->dtype, expected->bytes, i);
        if (a != b && !(isnan(a) && isnan(b)) && !(fabs(a - b) <= 1e-4 * scale))
            return tn_arena_format(arena, "element %lld is %g, not %g", (long long)i, a, b);
    }
    return NULL;
}

#ifdef __x86_64__
static const char *const reference_cpu = "x86-64";
static const char *cpu_for(int seed) { return seed % 2 && __builtin_cpu_supports("avx512f") ? "haswell" : NULL; }
#else
static const char *const reference_cpu = NULL;
static const char *cpu_for(int seed) { return (void)seed, NULL; }
#endif

static void compare(TnArena *arena, const char *text, const TnTensorData *inputs, const Program *reference, int seed) {
    Program *program = program_compile(text, getenv("FUSION_ON_GPU") ? (TnCompileOptions){TN_CUDA_TRIPLE}
                                                                     : (TnCompileOptions){.cpu = cpu_for(seed)});
    program_must_run(program, inputs, 1 + seed % 3);
    for (int i = 0; i < backend()->signature(reference->executable)->output_count; i++) {
        TnTensorData actual = program_output(program, i), expected = program_output(reference, i);
        const char *problem = difference(arena, &actual, &expected);
        if (problem) {
            fputs(text, stderr);
            ck_abort_msg("seed %d, output %d: %s", seed, i, problem);
        }
    }
    program_free(program);
}

START_TEST(fusion_changes_no_result) {
    Generator generator = {.random = (uint64_t)_i};
    Operand results = generate(&generator);
    TnTensorData inputs[INPUTS];
    for (int i = 0; i < INPUTS; i++)
        inputs[i] = make_input(&generator, i);
    const char *text = program_text(&generator, generator.body, results, false);
    Program *reference = program_compile(text, (TnCompileOptions){.cpu = reference_cpu, .no_fusion = true});
    program_must_run(reference, inputs, 1);
    compare(&generator.arena, text, inputs, reference, _i);
    compare(&generator.arena, program_text(&generator, generator.body, results, true), inputs, reference, _i);
    program_free(reference);
    tn_arena_free(&generator.arena);
}
END_TEST

TEST_FILE(fusion) {
    char *seeds = getenv("FUSION_SEEDS");
    int first = seeds ? (int)strtol(seeds, &seeds, 10) : 0;
    int count = !seeds ? SEEDS : *seeds ? (int)strtol(seeds + 1, NULL, 10) : 1;
    tcase_add_checked_fixture(tests, start_compiler, stop_compiler);
    tcase_add_loop_test(tests, fusion_changes_no_result, first, first + count);
}
