// Makes attention's gradients without storing anything that has an element for each query and key. Those arrays are the
// epilogues of shallow matmuls, so each matmul that reads one computes it again inside its own left operand.
#include "loops/passes/passes.h"

#include <stdlib.h>

typedef struct Recomputer {
    const TnSteps *steps;
    int position;  // of the kernel that is being rewritten
    TnScalar read; // its first load of such an array
    bool has_failed;
} Recomputer;

// The kernel that fills the array in row-major order, if what that read is still the same; or NULL.
static const TnKernel *find_producer(const Recomputer *recomputer, TnArray array) {
    for (int i = recomputer->position - 1; i >= 0 && tn_only_makes_an_array(&recomputer->steps->items[i]); i--) {
        const TnKernel *kernel = recomputer->steps->items[i].kernel;
        if (kernel && kernel->target == array)
            return kernel->kind == TN_KERNEL_MATMUL && !kernel->producers.count && !kernel->checks.count &&
                           !array->strides && kernel->offset->sym == index_number(kernel->loops)
                       ? kernel
                       : NULL;
    }
    return NULL;
}

static TnScalar expand_load(TnRewriter *rewriter, TnScalar scalar) {
    Recomputer *recomputer = rewriter->data;
    if (scalar->op != TN_S_LOAD || scalar->array->role != TN_ATTENTION_GRADIENT)
        return NULL;
    const TnKernel *producer = find_producer(recomputer, scalar->array);
    recomputer->read = recomputer->read ? recomputer->read : scalar;
    recomputer->has_failed |= !producer || !tn_is_true(scalar->operands[0]);
    if (recomputer->has_failed)
        return scalar;
    TnIndex at = index_position(producer->loops, scalar->operands[1]->sym);
    return tn_rewrite(rewriter, tn_substitute(producer->value, producer->loops, at));
}

static bool is_batch_only(const TnMatmul *matmul, TnSym offset) {
    TnIndex others = index_concat(matmul->m, matmul->k);
    for (int i = 0; i < others.rank; i++)
        if (sym_mentions(offset, others.at[i]))
            return false;
    return true;
}

static TnSweepAxis find_axis(const TnMatmul *matmul, TnScalar read) {
    TnSym queries = s_size(read->array, -2), keys = s_size(read->array, -1), offset = read->operands[1]->sym;
    TnSym row = index_number(matmul->m), k = index_number(matmul->k);
    if (index_count(matmul->k) == keys && is_batch_only(matmul, sym_sub(offset, sym_add(sym_mul(row, keys), k))))
        return TN_SWEEPS_KEYS;
    return index_count(matmul->k) == queries && index_count(matmul->m) == keys &&
                   is_batch_only(matmul, sym_sub(offset, sym_add(sym_mul(k, keys), row)))
               ? TN_SWEEPS_QUERIES
               : TN_SWEEPS_UNKNOWN;
}

static void recompute_in(const TnLowerOptions *options, const TnSteps *steps, int position) {
    TnKernel *kernel = steps->items[position].kernel, nested = *kernel;
    Recomputer recomputer = {steps, position};
    TnRewriter rewriter = {expand_load, &recomputer};
    nested.matmul.lhs = tn_rewrite(&rewriter, kernel->matmul.lhs);
    bool is_expanded = recomputer.read && !recomputer.has_failed;
    if (is_expanded) {
        nested.matmul.dot = tn_rewrite(&rewriter, kernel->matmul.dot);
        nested.matmul.rhs = tn_rewrite(&rewriter, kernel->matmul.rhs);
        nested.value = tn_rewrite(&rewriter, kernel->value);
        nested.recomputed = recomputer.read->array;
        nested.sweeps = find_axis(&kernel->matmul, recomputer.read);
    }
    tn_rewriter_free(&rewriter);
    if (!is_expanded || nested.value->depth != 2 || nested.matmul.rhs->depth ||
        !options->target->can_chain(options->hardware, &nested))
        return;
    *kernel = nested;
    tn_find_arguments(kernel);
}

// Last to first, since one such array may be all that reads another.
static void remove_unread(TnSteps *steps, bool *is_read) {
    int kept = steps->count;
    for (int i = steps->count - 1; i >= 0; i--) {
        TnStep step = steps->items[i];
        TnArray array = step.kernel ? step.kernel->target : step.array;
        if (array && array->role == TN_ATTENTION_GRADIENT && !is_read[array->id]) {
            array->is_local = true;
            continue;
        }
        for (int j = 1; step.kernel && j < step.kernel->arrays.count; j++)
            is_read[step.kernel->arrays.items[j]->id] = true;
        steps->items[--kept] = step;
    }
    steps->items += kept;
    steps->count -= kept;
    steps->capacity -= kept;
}

// Only outside control flow, where every reader is a kernel of the same steps.
void tn_recompute_weights(TnProgram *program) {
    TnSteps *steps = &program->body;
    if (program->options.no_fusion || !program->options.target->fuses_attention_training)
        return;
    TN_EACH (step, *steps)
        if (step->body || step->otherwise)
            return;
    for (int i = 0; i < steps->count; i++)
        if (steps->items[i].kernel && steps->items[i].kernel->kind == TN_KERNEL_MATMUL)
            recompute_in(&program->options, steps, i);
    bool *is_read = tn_alloc((size_t)program->graph.arrays.count + 1, sizeof *is_read);
    remove_unread(steps, is_read);
    free(is_read);
}
