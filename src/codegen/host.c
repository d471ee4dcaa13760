// Builds a manifest from a program's steps.
//
// Sizes are pure, so each is computed once, in the latest host function, however many launches have followed that. A
// model with no control flow therefore has one host function for its checks and one for all its sizes.
#include "codegen/host.h"

#include "loops/ir/arithmetic.h"
#include "loops/ir/rewrite.h"
#include "support/element.h"

#include <math.h>
#include <string.h>

typedef struct Builder {
    TnHost *host;
    TnProgram *program;
    const TnKernelCode *kernels;
    TnDiagnostics *diagnostics;
    TnMap constants, sizes; // to registers; the sizes are those that are up to date
    TnMap magnitudes;       // of abbreviations
    TnMap string_offsets;
    TnSet strings;
    TnMap allocation_checks; // by op
    int host_function_end;   // where the latest host function's instruction ends; 0 if control may have come from
                             // elsewhere
    const TnOp *op;          // to blame
    bool has_failed;
} Builder;

static int get_number(const TnMap *map, const void *key) { return (int)(intptr_t)tn_map_get(map, key) - 1; }

static int put_number(TnMap *map, const void *key, int number) {
    tn_map_put(map, key, (void *)(intptr_t)(number + 1));
    return number;
}

int tn_host_number(const TnHost *host, const void *key) { return get_number(&host->numbers, key); }

static void add_words(Builder *builder, int count, const int32_t *words) {
    for (int i = 0; i < count; i++)
        TN_PUSH(&builder->host->arena, builder->host->code, words[i]);
}

#define ADD_WORDS(builder, ...) add_words(builder, TN_COUNT_OF(((int32_t[]){__VA_ARGS__})), (int32_t[]){__VA_ARGS__})

static int add_string(Builder *builder, const char *string) {
    TnHost *host = builder->host;
    string = tn_intern(&builder->strings, &host->arena, string, strlen(string));
    int offset = get_number(&builder->string_offsets, string);
    if (offset < 0) {
        offset = put_number(&builder->string_offsets, string, (int)host->strings.length);
        tn_text_add_bytes(&host->strings, string, strlen(string) + 1);
    }
    return offset;
}

static int new_register(Builder *builder, int64_t value) {
    TN_PUSH(&builder->host->arena, builder->host->registers, value);
    return builder->host->registers.count - 1;
}

static int constant_register(Builder *builder, int64_t value) {
    TnSym key = tn_sym_int(builder->program->graph.pool, value);
    int number = get_number(&builder->constants, key);
    return number >= 0 ? number : put_number(&builder->constants, key, new_register(builder, value));
}

// The register of a symbol, or of an array's element.
static int own_register(Builder *builder, const void *key) {
    int number = tn_host_number(builder->host, key);
    return number >= 0 ? number : put_number(&builder->host->numbers, key, new_register(builder, 0));
}

static int buffer_of(const Builder *builder, TnArray array) {
    const TnManifestHeader *header = &builder->host->header;
    int weights = header->input_count + header->output_count, constants = weights + header->weight_count;
    return array->number + (array->kind == TN_ARRAY_INPUT     ? 0
                            : array->is_output                ? header->input_count
                            : array->kind == TN_ARRAY_LITERAL ? weights
                            : array->is_constant              ? constants
                                                              : constants + builder->program->constants.count);
}

// The same, for an instruction that is being added and that reads or writes it.
static int use_buffer(Builder *builder, TnArray array) {
    if (array->kind == TN_ARRAY_INPUT)
        builder->host->tensors.items[array->number].last_use = builder->host->code.count;
    return buffer_of(builder, array);
}

static const char *place_text(TnArena *arena, TnLocation location) {
    if (location.origin && location.origin->file)
        return tn_arena_format(arena, "%s:%d: ", tn_short_path(location.origin->file), location.origin->line);
    if (location.source && location.line)
        return tn_arena_format(arena, "%s:%d: ", tn_short_path(location.source->name), location.line);
    return "";
}

const char *tn_source_op_name(const TnOp *op) {
    const TnOrigin *origin = op->location.origin;
    return origin && origin->op ? origin->op : op->schema ? op->schema->name : NULL;
}

static int add_check(Builder *builder, const TnOp *op, const char *message) {
    TnHost *host = builder->host;
    TnLocation location = op ? op->location : builder->program->function->location;
    if (op && tn_source_op_name(op))
        message = tn_arena_format(&host->arena, "%s: %s", tn_source_op_name(op), message);
    TN_PUSH(&host->arena, host->locations, location);
    TN_PUSH(&host->arena, host->checks,
            (TnManifestCheck){add_string(builder, place_text(&host->arena, location)), add_string(builder, message)});
    return host->checks.count;
}

static int check_number(Builder *builder, const TnRunCheck *check) {
    int number = tn_host_number(builder->host, check);
    return number >= 0 ? number
                       : put_number(&builder->host->numbers, check, add_check(builder, check->op, check->message));
}

typedef struct SymbolSearch {
    const Builder *builder;
    TnSym unset;
} SymbolSearch;

static void note_unset(void *data, TnSym symbol) {
    SymbolSearch *search = data;
    if (tn_host_number(search->builder->host, symbol) < 0 && !tn_variable(&search->builder->program->graph, symbol))
        search->unset = symbol;
}

// A symbol of the expression that no step so far has set, or NULL.
static TnSym unset_symbol(const Builder *builder, TnSym sym) {
    SymbolSearch search = {builder};
    sym_each_symbol(sym, note_unset, &search);
    return search.unset;
}

static void require_set(Builder *builder, TnSym sym) {
    TnSym unset = unset_symbol(builder, sym);
    if (!unset || builder->has_failed)
        return;
    builder->has_failed = true;
    tn_error(builder->diagnostics, builder->op->location,
             "cannot compile: the value of %s is needed, but never computed", unset->symbol->name);
}

static void start_host_function(Builder *builder) {
    TnHost *host = builder->host;
    ADD_WORDS(builder, TN_DO_CALL, host->first_host_function + host->host_functions.count);
    TN_PUSH(&host->arena, host->host_functions, (TnAssignments){0});
    builder->host_function_end = host->code.count;
}

static bool reads_seed(const Builder *builder, TnScalar value) {
    TnScalars nodes = tn_nodes(1, &value);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_INDEX && sym_mentions((*node)->sym, builder->program->seed))
            return true;
    return false;
}

static void add_assignment(Builder *builder, TnAssignment assignment) {
    TnHost *host = builder->host;
    if (assignment.target != host->header.seed && reads_seed(builder, assignment.value))
        host->header.is_random = host->header.has_random_host_functions = true;
    TN_PUSH(&host->arena, host->host_functions.items[host->host_functions.count - 1], assignment);
}

// This and its callers may add an instruction, so call them before starting another. Returns the target.
static int add_pure(Builder *builder, int target, TnScalar value) {
    if (!builder->host_function_end)
        start_host_function(builder);
    add_assignment(builder, (TnAssignment){target, value});
    return target;
}

static int size_register(Builder *builder, TnSym size) {
    if (!size || sym_is_constant(size))
        return constant_register(builder, size ? size->value : 0);
    int number = get_number(&builder->sizes, size);
    if (number >= 0)
        return number;
    require_set(builder, size);
    if (size->kind == TN_SYM_SYMBOL)
        return own_register(builder, size);
    TnScalar value = tn_position(&builder->program->graph, size);
    return put_number(&builder->sizes, size, add_pure(builder, new_register(builder, 0), value));
}

// No less than the absolute value of any part of the expression, as a float64, which cannot wrap around.
static TnScalar magnitude(Builder *builder, TnSym sym) {
    TnGraph *graph = &builder->program->graph;
    if (sym->kind == TN_SYM_ABBREVIATION) {
        if (!tn_map_get(&builder->magnitudes, sym))
            tn_map_put(&builder->magnitudes, sym, magnitude(builder, sym->definition));
        return tn_map_get(&builder->magnitudes, sym);
    }
    bool is_sum = sym->kind == TN_SYM_SUM, is_product = sym->kind == TN_SYM_PRODUCT;
    if (sym->count == 0 || sym->kind >= TN_SYM_FLOOR)
        return s_abs(s_cast(tn_position(graph, sym), TN_DTYPE_F64));
    TnScalar total = tn_real(graph, TN_DTYPE_F64, is_sum ? fabs((double)sym->value) : 1);
    for (int i = 0; i < sym->count; i++) {
        TnScalar part = magnitude(builder, sym->operands[i]);
        total = is_sum       ? s_add(total, s_mul(part, fabs((double)sym->coefficients[i])))
                : is_product ? s_mul(total, part)
                             : s_max(total, part);
    }
    return total;
}

// A size that wrapped around would get less memory than its kernels fill, so it becomes one that cannot be allocated.
static int dimension_register(Builder *builder, TnSym size) {
    TnGraph *graph = &builder->program->graph;
    if (sym_is_constant(size) || size->kind == TN_SYM_SYMBOL || sym_range(size).high < INT64_MAX)
        return size_register(builder, size);
    TnScalar exact = tn_position(graph, size);
    int number = get_number(&builder->sizes, exact);
    if (number >= 0)
        return number;
    require_set(builder, size);
    TnScalar value = s_where(s_lt(magnitude(builder, size), 0x1p63), exact, INT64_MAX);
    return put_number(&builder->sizes, exact, add_pure(builder, new_register(builder, 0), value));
}

// Marks a place that control may reach from elsewhere, or leave for good.
static int label(Builder *builder) {
    builder->host_function_end = 0;
    tn_map_free(&builder->sizes);
    return builder->host->code.count;
}

// Prepares the latest host function to compute the value at this point of the code.
static void prepare_value(Builder *builder, TnScalar value) {
    TnScalars nodes = tn_nodes(1, &value);
    TN_EACH (item, nodes) {
        TnScalar node = *item;
        if (node->op == TN_S_LOAD)
            ADD_WORDS(builder, TN_DO_READ, own_register(builder, node->array), use_buffer(builder, node->array),
                      tn_dtype_bytes(node->array->dtype));
        else if (node->op == TN_S_CHECK)
            check_number(builder, node->check);
        else if (node->op == TN_S_INDEX)
            require_set(builder, node->sym);
    }
    if (!builder->host_function_end || builder->host_function_end != builder->host->code.count)
        start_host_function(builder);
}

static void add_set(Builder *builder, const TnStep *step) {
    prepare_value(builder, step->value);
    add_assignment(builder, (TnAssignment){own_register(builder, step->symbol), step->value, true});
    tn_map_free(&builder->sizes);
}

static void add_allocation(Builder *builder, TnArray array) {
    int32_t sizes[array->rank + 1];
    builder->op = array->op ? array->op : builder->op;
    for (int i = 0; i < array->rank; i++)
        sizes[i] =
            dimension_register(builder, i == array->rank - 1 && array->row_room ? array->row_room : array->sizes[i]);
    int check = get_number(&builder->allocation_checks, builder->op);
    if (check < 0)
        check = put_number(&builder->allocation_checks, builder->op, add_check(builder, builder->op, ""));
    if (array->rank > TN_MAX_RESULT_RANK && !builder->has_failed)
        builder->has_failed = !tn_error(builder->diagnostics, builder->op->location,
                                        "cannot compile a tensor of more than %d dimensions", TN_MAX_RESULT_RANK);
    ADD_WORDS(builder, TN_DO_ALLOCATE, buffer_of(builder, array), check, tn_dtype_bytes(array->dtype), array->rank);
    add_words(builder, array->rank, sizes);
}

static void add_launch(Builder *builder, const TnKernel *kernel, const TnKernelCode *code) {
    int tasks = size_register(builder, code->tasks), work = size_register(builder, code->work);
    int scratch = size_register(builder, code->scratch_bytes);
    int symbols[kernel->symbols.count + 1];
    for (int i = 0; i < kernel->symbols.count; i++) {
        symbols[i] = size_register(builder, kernel->symbols.items[i]);
        builder->host->header.is_random |= kernel->symbols.items[i] == builder->program->seed;
    }
    TnManifestHeader *header = &builder->host->header;
    bool overwrites = kernel->target->kind == TN_ARRAY_INPUT || kernel->target->is_state;
    if (overwrites && header->body && header->first_overwrite == INT32_MAX)
        header->first_overwrite = builder->host->code.count;
    ADD_WORDS(builder, TN_DO_LAUNCH, code->function, kernel->number, tasks, work, scratch,
              kernel->arrays.count + kernel->symbols.count + kernel->checks.count);
    TN_EACH (array, kernel->arrays)
        ADD_WORDS(builder, use_buffer(builder, *array));
    add_words(builder, kernel->symbols.count, symbols);
    TN_EACH (check, kernel->checks)
        ADD_WORDS(builder, constant_register(builder, check_number(builder, *check)));
    if (code->next)
        add_launch(builder, kernel, code->next);
}

// Returns the word that is to hold the jump's target.
static int jump_unless(Builder *builder, TnScalar condition) {
    int number = new_register(builder, 0);
    prepare_value(builder, condition);
    add_assignment(builder, (TnAssignment){number, condition});
    ADD_WORDS(builder, TN_DO_JUMP_UNLESS, 0, number);
    return label(builder) - 2;
}

static void land_jump(Builder *builder, int word) { builder->host->code.items[word] = label(builder); }

static void add_steps(Builder *builder, const TnSteps *steps);

static void add_branches(Builder *builder, const TnStep *step) {
    int to_otherwise = jump_unless(builder, step->value);
    add_steps(builder, step->body);
    ADD_WORDS(builder, TN_DO_JUMP, 0);
    int to_end = builder->host->code.count - 1;
    land_jump(builder, to_otherwise);
    add_steps(builder, step->otherwise);
    land_jump(builder, to_end);
}

static void add_loop(Builder *builder, const TnStep *step) {
    int start = label(builder), to_end = jump_unless(builder, step->value);
    add_steps(builder, step->body);
    ADD_WORDS(builder, TN_DO_JUMP, start);
    TN_EACH (tensor, builder->host->tensors)
        tensor->last_use = tensor->last_use < start ? tensor->last_use : builder->host->code.count;
    land_jump(builder, to_end);
}

static void add_steps(Builder *builder, const TnSteps *steps) {
    TN_EACH (step, *steps) {
        switch (step->kind) {
        case TN_STEP_DEFINE: break;
        case TN_STEP_ALLOCATE: add_allocation(builder, step->array); break;
        case TN_STEP_KERNEL:
            add_launch(builder, step->kernel, &builder->kernels[step->kernel->original->number]);
            break;
        case TN_STEP_RELEASE: ADD_WORDS(builder, TN_DO_RELEASE, buffer_of(builder, step->array)); break;
        case TN_STEP_MOVE:
            ADD_WORDS(builder, TN_DO_MOVE, buffer_of(builder, step->array), buffer_of(builder, step->source));
            break;
        case TN_STEP_SET: add_set(builder, step); break;
        case TN_STEP_CHECK:
            prepare_value(builder, step->value);
            add_assignment(builder, (TnAssignment){-1, step->value});
            break;
        case TN_STEP_IF: add_branches(builder, step); break;
        case TN_STEP_WHILE: add_loop(builder, step); break;
        }
    }
}

// Its sizes are the words that follow.
static void add_tensor(Builder *builder, const char *name, TnDtype dtype, int rank, bool is_written) {
    TnHost *host = builder->host;
    TN_PUSH(&host->arena, host->tensors,
            (TnManifestTensor){add_string(builder, name), (int32_t)dtype, tn_dtype_bytes(dtype), rank, host->code.count,
                               is_written});
}

// Kernels know a weight's strides, so one that is not row-major is stored as the run of memory that it spans.
static TnTensorData stored_form(TnArena *arena, TnTensorData data) {
    int64_t *strides = TN_NEW_ARRAY(arena, int64_t, data.rank + 2), count = 1, span = 1;
    bool is_row_major = true;
    for (int i = data.rank - 1; i >= 0; i--) {
        is_row_major &= !data.strides || data.sizes[i] == 1 || data.strides[i] == count;
        span += data.strides ? (data.sizes[i] - 1) * data.strides[i] : 0;
        strides[i] = count;
        count *= data.sizes[i];
    }
    data.strides = strides;
    if (!is_row_major && count > 0) {
        strides[0] = 1;
        data.rank = 1;
        data.sizes = TN_COPY_ARRAY(arena, int64_t, &span, 1);
    }
    return data;
}

// Of the tensor that was added last. Weights files of format 1 lack those that were compiled into the code: the ones of
// one element, and small ones of integers, which may give sizes.
static void add_original(Builder *builder, const TnTensorData *data) {
    enum { MOST_INTEGERS = 32 };
    int64_t count = tn_count_elements(data->rank, data->sizes);
    bool is_integer = !tn_is_float(data->dtype);
    if (count == 0 || count > (is_integer ? MOST_INTEGERS : 1))
        return;
    TnHost *host = builder->host;
    TnManifestTensor *tensor = &host->tensors.items[host->tensors.count - 1];
    tensor->original = host->code.count;
    tensor->is_fixed = is_integer && !data->is_in_state_dict;
    int32_t words[2 * MOST_INTEGERS] = {0};
    size_t bytes = (size_t)count * (size_t)tensor->element_bytes;
    memcpy(words, data->bytes, bytes);
    add_words(builder, (int)((bytes + sizeof *words - 1) / sizeof *words), words);
}

static void add_weights(Builder *builder) {
    TnHost *host = builder->host;
    TnSet names = {0};
    TN_EACH (literal, builder->program->literals) {
        TnTensorData data = stored_form(&host->arena, *(*literal)->data);
        const char *name = data.name && strcmp(data.name, "__metadata__") != 0 ? data.name : "literal";
        data.name = tn_intern(&names, &host->arena, name, strlen(name));
        for (int suffix = host->weights.count; names.count <= (size_t)host->weights.count; suffix++) {
            const char *numbered = tn_arena_format(&host->arena, "%s.%d", name, suffix);
            data.name = tn_intern(&names, &host->arena, numbered, strlen(numbered));
        }
        TN_PUSH(&host->arena, host->weights, data);
        add_tensor(builder, data.name, data.dtype, data.rank, false);
        for (int i = 0; i < data.rank; i++)
            ADD_WORDS(builder, constant_register(builder, data.sizes[i]));
        add_original(builder, &data);
    }
    tn_set_free(&names);
}

// Of the tensor that was added last.
static void add_strides(Builder *builder, const TnProgramPort *port) {
    TnHost *host = builder->host;
    TnManifestTensor *tensor = &host->tensors.items[host->tensors.count - 1];
    tensor->strides = host->code.count;
    tensor->start = port->given_start ? own_register(builder, port->given_start) : 0;
    for (int i = 0; i < port->info->rank; i++) {
        int64_t stride = port->declared->strides[i];
        if (stride >= 0)
            ADD_WORDS(builder, TN_STRIDE_FIXED, constant_register(builder, stride));
        else if (stride == TN_ANY_STRIDE)
            ADD_WORDS(builder, TN_STRIDE_GIVEN, own_register(builder, port->given_strides[i]));
        else
            ADD_WORDS(builder, TN_STRIDE_FOLLOWS, (int32_t)tn_followed_dimension(stride));
    }
}

static void add_tensors(Builder *builder) {
    TN_EACH (port, builder->program->inputs) {
        add_tensor(builder, port->name, tn_info_dtype(port->info), port->info->rank, port->is_written);
        for (int i = 0; i < port->info->rank; i++)
            ADD_WORDS(builder, own_register(builder, port->given_sizes[i]));
        if (port->declared)
            add_strides(builder, port);
    }
    TN_EACH (port, builder->program->outputs) {
        add_tensor(builder, port->name, tn_info_dtype(port->info), port->info->rank, false);
        for (int i = 0; i < port->info->rank; i++) {
            TnSym size = port->array->sizes[i];
            ADD_WORDS(builder,
                      sym_is_constant(size) ? constant_register(builder, size->value) : new_register(builder, 0));
        }
    }
    add_weights(builder);
}

static void note_loaded(Builder *builder, TnArray array) {
    if (!array->key)
        return;
    builder->host->keys[buffer_of(builder, array)] = array->key;
    builder->host->registers.items[buffer_of(builder, array)] = (intptr_t)array->borrowed;
}

static void add_queries(Builder *builder) {
    builder->host->header.queries = builder->host->code.count;
    builder->host->header.query_count = builder->program->layout_symbols.count;
    TN_EACH (layout, builder->program->layout_symbols) {
        TnLayoutQuery query = layout->query;
        ADD_WORDS(builder, query.input, query.kind, query.dim, query.is_of_base, own_register(builder, layout->symbol));
    }
}

// Lists the constants that loading allocates and does not release. Returns how many there are.
static int add_lasting(Builder *builder, bool are_states) {
    TnMap released = {0};
    TN_EACH (step, builder->program->load)
        if (step->kind == TN_STEP_RELEASE)
            tn_map_put(&released, step->array, step);
    int count = 0;
    TN_EACH (step, builder->program->load) {
        TnArray array = step->array;
        if (step->kind != TN_STEP_ALLOCATE || array->is_state != are_states || tn_map_get(&released, array))
            continue;
        int64_t bytes = 0;
        if (!sym_is_constant(s_numel(array)) ||
            __builtin_mul_overflow(s_numel(array)->value, tn_dtype_bytes(array->dtype), &bytes))
            bytes = INT64_MAX;
        ADD_WORDS(builder, buffer_of(builder, array), constant_register(builder, bytes));
        count++;
    }
    tn_map_free(&released);
    return count;
}

// A size with a symbol that has no value yet is given as -1.
static void set_output_sizes(Builder *builder) {
    TnHost *host = builder->host;
    TN_EACH (port, builder->program->outputs) {
        int first = host->tensors.items[buffer_of(builder, port->array)].sizes;
        for (int i = 0; i < port->info->rank; i++) {
            TnSym size = port->array->sizes[i];
            if (sym_is_constant(size))
                continue;
            TnScalar value =
                tn_position(&builder->program->graph, unset_symbol(builder, size) ? sym_int(size, -1) : size);
            add_pure(builder, host->code.items[first + i], value);
        }
    }
}

static int add_routine(Builder *builder, const TnSteps *steps, bool sets_output_sizes) {
    int start = label(builder);
    add_steps(builder, steps);
    if (sets_output_sizes)
        set_output_sizes(builder);
    ADD_WORDS(builder, TN_DO_RETURN);
    return start;
}

bool tn_host_build(TnHost *host, TnProgram *program, const TnKernelCode *kernels, int first_host_function,
                   TnDiagnostics *diagnostics) {
    *host = (TnHost){.first_host_function = first_host_function};
    Builder builder = {host, program, kernels, diagnostics, .op = program->function};
    TnManifestHeader *header = &host->header;
    *header = (TnManifestHeader){program->inputs.count, program->outputs.count, program->literals.count,
                                 .kernel_count = program->kernels.count, .first_overwrite = INT32_MAX};
    header->buffer_count = header->input_count + header->output_count + header->weight_count +
                           program->constants.count + program->slot_count;
    for (int i = 0; i < header->buffer_count; i++)
        new_register(&builder, 0);
    header->seed = own_register(&builder, program->seed);
    add_tensors(&builder);
    add_queries(&builder);
    header->states = host->code.count;
    header->state_count = add_lasting(&builder, true);
    header->kept = host->code.count;
    header->kept_count = add_lasting(&builder, false);
    host->keys = TN_NEW_ARRAY(&host->arena, const char *, header->buffer_count + 1);
    TN_EACH (array, program->literals)
        note_loaded(&builder, *array);
    TN_EACH (array, program->constants)
        note_loaded(&builder, *array);
    header->load = add_routine(&builder, &program->load, false);
    header->entry = add_routine(&builder, &program->entry, false);
    header->shapes = add_routine(&builder, &(TnSteps){0}, true);
    header->body = host->code.count;
    add_routine(&builder, &program->body, true);
    header->register_count = host->registers.count;
    tn_map_free(&builder.constants);
    tn_map_free(&builder.sizes);
    tn_map_free(&builder.magnitudes);
    tn_map_free(&builder.string_offsets);
    tn_map_free(&builder.allocation_checks);
    tn_set_free(&builder.strings);
    return !builder.has_failed;
}

void tn_host_release(TnHost *host) {
    tn_map_free(&host->numbers);
    tn_text_free(&host->strings);
    tn_arena_free(&host->arena);
}

TnManifest tn_host_manifest(const TnHost *host, TnFunction *const *functions) {
    return (TnManifest){&host->header,
                        host->code.items,
                        host->registers.items,
                        host->tensors.items,
                        host->checks.items,
                        tn_text_string(&host->strings),
                        functions};
}
