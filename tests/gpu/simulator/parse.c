// Reads PTX as LLVM writes it.
#include "support/table.h"
#include "support/text.h"
#include "tests/gpu/simulator/simulator.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define NAME(name) #name,
static const char *const opcode_names[] = {OPCODES(NAME)}, *const word_names[] = {WORDS(NAME)};

static const struct {
    const char *name;
    TnDtype type;
} types[] = {{"pred", TN_DTYPE_BOOL}, {"b8", TN_DTYPE_U8},   {"u8", TN_DTYPE_U8},   {"s8", TN_DTYPE_I8},
             {"b16", TN_DTYPE_U16},   {"u16", TN_DTYPE_U16}, {"s16", TN_DTYPE_I16}, {"b32", TN_DTYPE_U32},
             {"u32", TN_DTYPE_U32},   {"s32", TN_DTYPE_I32}, {"b64", TN_DTYPE_U64}, {"u64", TN_DTYPE_U64},
             {"s64", TN_DTYPE_I64},   {"f16", TN_DTYPE_F16}, {"f32", TN_DTYPE_F32}, {"f64", TN_DTYPE_F64},
             {"bf16", TN_DTYPE_BF16}};

typedef struct Parser {
    Kernel *kernel;
    const char *at;
    int line;
    TnSet names;
    TnMap registers, labels; // by name, to their numbers plus 1
} Parser;

static void skip_space(Parser *parser) {
    while (isspace((unsigned char)*parser->at) || tn_starts_with(parser->at, "//")) {
        parser->line += *parser->at == '\n';
        parser->at += *parser->at == '/' ? strcspn(parser->at, "\n") : 1;
    }
}

static const char *read_name(Parser *parser) {
    const char *start = parser->at;
    while (isalnum((unsigned char)*parser->at) || (*parser->at && strchr("%$_.", *parser->at)) ||
           tn_starts_with(parser->at, "::"))
        parser->at += *parser->at == ':' ? 2 : 1;
    return tn_intern(&parser->names, &parser->kernel->arena, start, (size_t)(parser->at - start));
}

static int register_slot(Parser *parser, const char *name) {
    static const char *const special[] = {[REGISTER_THREAD] = "%tid.x",
                                          [REGISTER_BLOCK] = "%ctaid.x",
                                          [REGISTER_BLOCK_COUNT] = "%nctaid.x",
                                          [REGISTER_GRID_ROW] = "%ctaid.y"};
    for (int i = 0; i < SPECIAL_REGISTERS; i++)
        if (strcmp(name, special[i]) == 0)
            return i;
    if (!tn_map_get(&parser->registers, name))
        tn_map_put(&parser->registers, name, (void *)(intptr_t)++parser->kernel->register_count);
    return (int)(intptr_t)tn_map_get(&parser->registers, name) - 1;
}

static uint64_t read_number(Parser *parser) {
    bool is_float = parser->at[0] == '0' && (parser->at[1] == 'f' || parser->at[1] == 'd');
    char *end = NULL;
    uint64_t value = strtoull(parser->at + (is_float ? 2 : 0), &end, is_float ? 16 : 0);
    parser->at = end + (*end == 'U');
    return value;
}

// A label is kept as its name until all are known.
static Operand read_operand(Parser *parser) {
    if (isdigit((unsigned char)*parser->at) || *parser->at == '-')
        return (Operand){-1, read_number(parser)};
    const char *name = read_name(parser), *parameter = strstr(name, "_param_");
    Operand operand = {-1};
    if (parameter)
        operand.constant = 8 * strtoull(parameter + strlen("_param_"), NULL, 10);
    else if (*name == '$')
        operand.constant = (uintptr_t)name;
    else if (strcmp(name, "shared_memory") != 0)
        operand.slot = register_slot(parser, name);
    if (*parser->at == '+') {
        parser->at++;
        operand.constant += read_number(parser);
    }
    return operand;
}

static int find_name(const char *word, size_t length, const char *const *names, int count) {
    for (int i = 0; i < count; i++)
        if (strlen(names[i]) == length && strncmp(word, names[i], length) == 0)
            return i;
    return -1;
}

static bool decode(Instruction *instruction, const char *name) {
    int opcode = find_name(name, strcspn(name, "."), opcode_names, TN_COUNT_OF(opcode_names)), type_count = 0;
    instruction->opcode = (Opcode)opcode;
    for (const char *word = strchr(name, '.'); word; word = strchr(word, '.')) {
        size_t length = strcspn(++word, ".");
        int number = find_name(word, length, word_names, TN_COUNT_OF(word_names));
        instruction->words |= number >= 0 ? 1ULL << number : 0;
        for (size_t i = 0; i < TN_COUNT_OF(types) && type_count < 2; i++) {
            if (find_name(word, length, &types[i].name, 1) == 0) {
                instruction->source_type = types[i].type;
                instruction->type = type_count++ ? instruction->type : types[i].type;
            }
        }
    }
    return opcode >= 0 && (!strstr(name, "16x2") || strcmp(name, "cvt.rn.bf16x2.f32") == 0 || opcode == OP_fma);
}

static bool read_operands(Parser *parser, Instruction *instruction) {
    Operand operands[MOST_OPERANDS];
    int opened = 0;
    for (skip_space(parser); *parser->at != ';'; skip_space(parser)) {
        const char *before = parser->at;
        if (*before == '{') {
            opened = instruction->count;
            instruction->starts_with_group |= opened == 0;
        } else if (*before == '}' && !instruction->first_group) {
            instruction->first_group = instruction->count - opened;
        }
        if (*before && strchr("{}[],", *before))
            parser->at++;
        else if (instruction->count < MOST_OPERANDS)
            operands[instruction->count++] = read_operand(parser);
        if (parser->at == before)
            return false;
    }
    instruction->operands =
        instruction->count ? TN_COPY_ARRAY(&parser->kernel->arena, Operand, operands, instruction->count) : NULL;
    return true;
}

static const char *read_statement(Parser *parser) {
    Kernel *kernel = parser->kernel;
    Instruction instruction = {.guard = -1, .line = parser->line};
    if (*parser->at == '@') {
        instruction.is_negated = *++parser->at == '!';
        parser->at += instruction.is_negated;
        instruction.guard = register_slot(parser, read_name(parser));
        skip_space(parser);
    }
    const char *name = read_name(parser);
    if (*parser->at == ':') {
        parser->at++;
        tn_map_put(&parser->labels, name, (void *)(intptr_t)(kernel->code.count + 1));
    } else if (strcmp(name, ".reg") == 0 || strcmp(name, ".pragma") == 0) {
        parser->at += strcspn(parser->at, ";");
    } else if (decode(&instruction, name) && read_operands(parser, &instruction)) {
        TN_PUSH(&kernel->arena, kernel->code, instruction);
    } else {
        return tn_arena_format(&kernel->arena, "line %d: the simulator lacks %s", parser->line, name);
    }
    return NULL;
}

const char *parse_kernel(Kernel *kernel, const char *ptx) {
    const char *entry = strstr(ptx, ".entry "), *limit = strstr(ptx, ".maxntid "), *error = NULL;
    if (!entry || !limit || strstr(ptx, ".func") || strstr(ptx, "\n.global .align 8") ||
        strstr(ptx, "\n.global .align 4"))
        return "the simulator lacks calls and tables";
    Parser parser = {kernel, entry + strlen(".entry "), 1};
    kernel->name = read_name(&parser);
    kernel->register_count = SPECIAL_REGISTERS;
    kernel->most_threads = (int)strtol(limit + strlen(".maxntid "), NULL, 10);
    parser.at = strchr(limit, '{');
    for (const char *at = ptx; at < parser.at; at++) {
        parser.line += *at == '\n';
        kernel->parameter_count += tn_starts_with(at, ".param ");
        kernel->map_count += tn_starts_with(at, "[128]");
    }
    for (skip_space(&parser); *parser.at && !error; skip_space(&parser)) {
        if (strchr("{};", *parser.at))
            parser.at++;
        else
            error = read_statement(&parser);
    }
    TN_EACH (instruction, kernel->code)
        if (instruction->opcode == OP_bra)
            instruction->operands->constant =
                (uintptr_t)tn_map_get(&parser.labels, (void *)(uintptr_t)instruction->operands->constant) - 1;
    tn_set_free(&parser.names);
    tn_map_free(&parser.registers);
    tn_map_free(&parser.labels);
    return error;
}
