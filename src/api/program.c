// Compiles a module, and describes the result.
#include "api/program.h"

#include "dialect/strides.h"
#include "dialect/tile.h"
#include "dtype_rules/row.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_option(TnCompileOptions *options, const char *word) {
    if (tn_starts_with(word, "target="))
        return tn_choose_target(options, word + strlen("target="));
    if (tn_starts_with(word, "cpu="))
        options->cpu = word + strlen("cpu=");
    else if (strcmp(word, "no-fusion") == 0)
        options->no_fusion = true;
    else if (strcmp(word, "check-finite") == 0)
        options->check_finite = true;
    else if (strcmp(word, "fast-matmuls") == 0)
        options->fast_matmuls = true;
    else if (strcmp(word, "deterministic") == 0)
        options->is_deterministic = true;
    else
        return false;
    return true;
}

static bool read_options(TenonModule *module, const char *text, TnCompileOptions *options) {
    char *rest = tn_arena_format(&module->module->arena, "%s", text ? text : "");
    for (const char *word; (word = strsep(&rest, " "));)
        if (*word && !read_option(options, word))
            return tn_api_fail(module->owner,
                               "unknown option \"%s\"; there are target=cpu, target=cuda, cpu=NAME, no-fusion, "
                               "check-finite, fast-matmuls and deterministic",
                               word);
    return true;
}

static DLTensor *describe_ports(TnArena *arena, const TnPort *ports, int count, DLDevice device) {
    DLTensor *tensors = TN_NEW_ARRAY(arena, DLTensor, count);
    for (int i = 0; i < count; i++) {
        const TnInfo *info = ports[i].info;
        int64_t *shape = TN_NEW_ARRAY(arena, int64_t, info->rank);
        for (int dim = 0; dim < info->rank; dim++)
            shape[dim] = sym_is_constant(info->sizes[dim]) ? info->sizes[dim]->value : -1;
        tensors[i] = (DLTensor){NULL, device, info->rank, tn_dlpack_of_dtype(tn_info_dtype(info)), shape};
    }
    return tensors;
}

_Static_assert((int)TENON_ANY_STRIDE == (int)TN_ANY_STRIDE, "the IR holds strides as the API does");

// Whether each chain of strides that come after others has an end, and shares no dimension with another.
static bool are_chained_well(const int64_t *strides, int rank) {
    bool is_followed[TN_MAX_RANK] = {0};
    for (int dim = 0; dim < rank; dim++) {
        int64_t followed = tn_followed_dimension(strides[dim]);
        if (followed >= rank || (followed >= 0 && is_followed[followed]))
            return false;
        if (followed >= 0)
            is_followed[followed] = true;
    }
    for (int dim = 0; dim < rank; dim++)
        for (int64_t at = tn_followed_dimension(strides[dim]); at >= 0; at = tn_followed_dimension(strides[at]))
            if (at == dim)
                return false;
    return true;
}

bool tenon_set_strides(TenonModule *module, const char *name, const int64_t *strides, int rank, unsigned flags) {
    if (!tn_api_is_usable(module))
        return false;
    if (flags & ~(unsigned)TENON_ANY_ADDRESS)
        return tn_api_fail(module->owner, "this version does not know the flags %#x", flags);
    if (!name || rank < 0 || rank > TN_MAX_RANK || (rank && !strides))
        return tn_api_fail(module->owner, "the name or the strides are NULL, or their count is out of range");
    if (!are_chained_well(strides, rank))
        return tn_api_fail(module->owner,
                           "a stride of '%s' comes after itself, after no dimension, or after the same one as another",
                           name);
    TnArena *arena = &module->module->arena;
    TnInputStrides *declared = TN_NEW(arena, TnInputStrides);
    *declared = (TnInputStrides){tn_arena_format(arena, "%s", name), rank,
                                 rank ? TN_COPY_ARRAY(arena, int64_t, strides, rank) : NULL,
                                 .is_at_any_address = flags & TENON_ANY_ADDRESS, .next = module->module->input_strides};
    module->module->input_strides = declared;
    return true;
}

// Messages show lines of an MLIR file, but never those that spell out its weights.
static void discard_resources(const TnModule *module) {
    uintptr_t page = (uintptr_t)getpagesize();
    TN_EACH (resource, module->resources) {
        uintptr_t start = ((uintptr_t)resource->text + page - 1) / page * page;
        uintptr_t end = ((uintptr_t)resource->text + resource->length) / page * page;
        if (start < end)
            madvise((void *)start, end - start, MADV_DONTNEED);
    }
}

static TenonProgram *compile(TenonModule *module, const char *text, TenonProgram *lender) {
    TnCompileOptions options = {.lender = lender ? lender->executable : NULL};
    TnExecutable *executable = NULL;
    if (tn_api_is_usable(module) && read_options(module, text, &options) &&
        (!lender ||
         (lender->module->owner == module->owner && !options.triple == (lender->device.device_type == kDLCPU)) ||
         tn_api_fail(module->owner, "programs that share weights must have the same context and target"))) {
        tn_api_drop_types(module);
        discard_resources(module->module);
        executable = tn_compile(&module->owner->compiler, module->module, TN_DECOMPOSE_AS_NEEDED, &options);
        tn_api_conclude(module->owner, &module->context->diagnostics);
    }
    if (!executable) {
        tenon_module_free(module);
        return NULL;
    }
    const TnBackend *backend = module->owner->compiler.backend;
    const TnSignature *signature = backend->signature(executable);
    DLDevice device = {options.triple ? kDLCUDA : kDLCPU, backend->gpu_number(executable)};
    TnArena *arena = &module->module->arena;
    TenonProgram *program = tn_alloc(1, sizeof *program);
    *program = (TenonProgram){1,
                              module,
                              backend,
                              executable,
                              signature,
                              device,
                              describe_ports(arena, signature->inputs, signature->input_count, device),
                              describe_ports(arena, signature->outputs, signature->output_count, device),
                              tn_output_pool_new(backend, signature->output_count),
                              lender};
    if (lender)
        lender->references++;
    return program;
}

TenonProgram *tenon_compile(TenonModule *module, const char *options) { return compile(module, options, NULL); }

TenonProgram *tenon_compile_sharing(TenonModule *module, const char *options, TenonProgram *program) {
    if (program)
        return compile(module, options, program->lender ? program->lender : program);
    tenon_module_free(module);
    return NULL;
}

void tenon_program_free(TenonProgram *program) {
    if (!program || --program->references > 0)
        return;
    tn_output_pool_close(program->pool);
    program->backend->executable_free(program->executable);
    tenon_module_free(program->module);
    tenon_program_free(program->lender);
    free(program);
}

const DLTensor *tenon_program_input(const TenonProgram *program, int index) {
    return program && index >= 0 && index < program->signature->input_count ? &program->inputs[index] : NULL;
}

const DLTensor *tenon_program_output(const TenonProgram *program, int index) {
    return program && index >= 0 && index < program->signature->output_count ? &program->outputs[index] : NULL;
}

const char *tenon_program_input_name(const TenonProgram *program, int index) {
    return tenon_program_input(program, index) ? program->signature->inputs[index].name : NULL;
}

bool tenon_program_writes_input(const TenonProgram *program, int index) {
    return tenon_program_input(program, index) && program->signature->inputs[index].is_written;
}

const char *tenon_program_state_name(const TenonProgram *program, int index) {
    return program && index >= 0 && index < program->signature->state_count ? program->signature->state_names[index]
                                                                            : NULL;
}

bool tenon_program_reshapes_input(const TenonProgram *program) {
    return program && program->module->module->layout_reliance.reshaped;
}

bool tenon_program_guards_layout(const TenonProgram *program) {
    return program && program->module->module->layout_symbols.count > 0;
}

bool tenon_program_is_random(const TenonProgram *program) {
    const TnOp *top = program ? program->module->module->top : NULL;
    for (const TnOp *op = top; op; op = tn_op_walk(top, op))
        if (op->schema && op->schema->def && op->schema->def->is_random)
            return true;
    return false;
}

int64_t tenon_program_block_size(const TenonProgram *program, const char *tile) {
    const TnOp *top = program && tile ? program->module->module->top : NULL;
    for (const TnOp *op = top; op; op = tn_op_walk(top, op)) {
        for (int dim = 0; op->kind == TN_OP_TILE_FOR && dim < tn_tile_count(op); dim++) {
            const TnValue *value = tn_tile_of(op, dim);
            if (!value->name || strcmp(value->name, tile) != 0)
                continue;
            for (int i = 0; i < program->signature->merged_count; i++)
                if (program->signature->merged_tiles[i] == value)
                    return 0;
            return tn_block_size(op, dim);
        }
    }
    return -1;
}
