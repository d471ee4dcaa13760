// Chains kernels that pass rows from one matmul to another, as attention does from its scores through softmax. The
// last kernel then runs the others on a block of rows at a time, and the arrays between them never leave the cache.
#include "loops/passes/passes.h"

#include <stdlib.h>

enum {
    LONGEST_CHAIN = 4, // producers: a matmul, and a softmax that fusion has left in pieces
    FARTHEST = 24,     // steps to look back, but for attention, whose last kernel may have joined a much later op
};

typedef struct Chainer {
    TnGraph *graph;
    int *mentions; // by array id: the kernels and other steps that use it
    const TnLowerOptions *options;
    TnMap logsumexps; // attention's facts to the kernel for its logsumexp, if the target can take that too
} Chainer;

static void count_mentions(Chainer *chainer, const TnSteps *steps) {
    TN_EACH (step, *steps) {
        if (step->kernel)
            TN_EACH (array, step->kernel->arrays)
                chainer->mentions[(*array)->id]++;
        if (step->kernel && step->kernel->target->role == TN_ATTENTION_LOGSUMEXP &&
            chainer->options->target->fuses_attention_training)
            tn_map_put(&chainer->logsumexps, step->kernel->target->attention, step->kernel);
        if (step->source)
            chainer->mentions[step->source->id]++;
        TnScalars nodes = tn_nodes(1, &step->value);
        TN_EACH (node, nodes)
            if ((*node)->op == TN_S_LOAD)
                chainer->mentions[(*node)->array->id]++;
        if (step->body)
            count_mentions(chainer, step->body);
        if (step->otherwise)
            count_mentions(chainer, step->otherwise);
    }
}

static TnIndex row_loops(const TnKernel *kernel) {
    if (kernel->kind == TN_KERNEL_MATMUL)
        return index_concat(kernel->matmul.batch, kernel->matmul.m);
    return index_slice(kernel->loops, 0, -1);
}

// Whether an offset into the array stays in the row that has the same number as the kernel's current one.
static bool stays_in_row(const TnKernel *kernel, TnArray array, TnScalar offset) {
    TnIndex rows = row_loops(kernel);
    TnSym length = array->sizes[array->rank - 1];
    return sym_mul(index_count(rows), length) == s_numel(array) &&
           tn_index_within(array->graph, sym_sub(offset->sym, sym_mul(index_number(rows), length)), length);
}

static bool reads_by_rows(const TnKernel *kernel, TnArray array) {
    TnScalars nodes = tn_kernel_nodes(kernel);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD && (*node)->array == array && !stays_in_row(kernel, array, (*node)->operands[1]))
            return false;
    return true;
}

static TnKernel *logsumexp_for(const Chainer *chainer, TnArray array) {
    return array->role == TN_ATTENTION_SCORES ? tn_map_get(&chainer->logsumexps, array->attention) : NULL;
}

static bool can_produce(const Chainer *chainer, const TnKernel *kernel, const TnKernel *consumer) {
    TnArray array = kernel->target;
    bool is_read = false;
    TN_EACH (other, consumer->arrays)
        is_read |= *other == array;
    return is_read && chainer->mentions[array->id] == 2 + (logsumexp_for(chainer, array) != NULL) &&
           array->kind == TN_ARRAY_MAP && array->rank > 0 && !array->is_output && !array->is_state &&
           !kernel->producers.count && kernel->loops.rank > 0 && stays_in_row(kernel, array, kernel->offset) &&
           reads_by_rows(consumer, array);
}

static bool has_weights(const TnKernel *kernel) {
    return kernel->schedule.rhs == TN_PACKED_IN_KERNEL || kernel->matmul.coded ||
           (kernel->matmul.rhs->op == TN_S_LOAD && tn_is_constant_node(kernel->matmul.rhs));
}

static bool reads_attention_weights(const TnKernel *kernel) {
    TN_EACH (array, kernel->arrays)
        if ((*array)->role == TN_ATTENTION_WEIGHTS)
            return true;
    return false;
}

// The positions of the producers, last first. A chain starts at a matmul, and has no weights: those are better served
// by large blocks.
static int find_chain(const Chainer *chainer, const TnSteps *steps, int last, int *positions) {
    const TnKernel *consumer = steps->items[last].kernel;
    if (!consumer || consumer->kind != TN_KERNEL_MATMUL || has_weights(consumer))
        return 0;
    int count = 0, first = reads_attention_weights(consumer) ? 0 : last - FARTHEST + 1;
    for (int i = last - 1; i >= 0 && i >= first && count < LONGEST_CHAIN && tn_only_makes_an_array(&steps->items[i]);
         i--) {
        const TnKernel *kernel = steps->items[i].kernel;
        if (!kernel || !can_produce(chainer, kernel, consumer))
            continue;
        positions[count++] = i;
        if (kernel->kind == TN_KERNEL_MATMUL)
            return has_weights(kernel) || count == 1 ? 0 : count;
        consumer = kernel;
    }
    return 0;
}

static bool writes_in_order(const TnKernel *kernel, TnIndex loops) {
    return kernel->offset->sym == index_number(loops);
}

// The attention that the chain is, if its kernels agree on which loops are the queries and which the keys; or NULL.
static const TnAttention *attention_of(const TnKernel *kernel) {
    if (kernel->producers.count != 2)
        return NULL;
    const TnKernel *scoring = kernel->producers.items[0], *softmax = kernel->producers.items[1];
    const TnMatmul *scores = &scoring->matmul, *mix = &kernel->matmul;
    TnArray weights = softmax->target;
    if (scoring->target->role != TN_ATTENTION_SCORES || weights->role != TN_ATTENTION_WEIGHTS ||
        scoring->target->attention != weights->attention || scores->n.rank != 1 || mix->k.rank != 1)
        return NULL;
    TnSym keys = s_size(weights, -1);
    bool agrees = index_count(scores->n) == keys && index_count(mix->k) == keys &&
                  tn_extent(weights->graph, index_at(softmax->loops, -1)) == keys &&
                  index_count(scores->m) == index_count(mix->m) &&
                  writes_in_order(scoring, index_concat(row_loops(scoring), scores->n)) &&
                  writes_in_order(softmax, softmax->loops) && mix->lhs->op == TN_S_LOAD && mix->lhs->array == weights &&
                  mix->lhs->operands[1]->sym == index_number(index_concat(row_loops(kernel), mix->k));
    return agrees ? weights->attention : NULL;
}

// Readies the kernel to run with the step's. False if it does not come before that, or write its rows in order.
static bool postpone(const TnKernel *kernel, const TnSteps *steps, int last) {
    int first = last;
    while (first > 0 && steps->items[first].kernel != kernel)
        first--;
    return steps->items[first].kernel == kernel && writes_in_order(kernel, kernel->loops) &&
           tn_move_readers_behind(steps->items + first, steps->items + last);
}

static void chain_kernel(const Chainer *chainer, const TnSteps *steps, int last) {
    TnArena *arena = &chainer->graph->arena;
    int positions[LONGEST_CHAIN], count = find_chain(chainer, steps, last, positions);
    if (!count)
        return;
    TnKernel *kernel = steps->items[last].kernel, chain = *kernel;
    for (int i = count - 1; i >= 0; i--)
        TN_PUSH(arena, chain.producers, steps->items[positions[i]].kernel);
    chain.attention = attention_of(&chain);
    TnKernel *logsumexp = logsumexp_for(chainer, chain.producers.items[0]->target);
    if (logsumexp)
        TN_PUSH(arena, chain.producers, logsumexp);
    if (!chainer->options->target->can_chain(chainer->options->hardware, &chain) ||
        (logsumexp && !postpone(logsumexp, steps, last)))
        return;
    *kernel = chain;
    for (int i = count - 1; i >= 0; i--) {
        kernel->producers.items[i]->target->is_local = true;
        TN_EACH (op, kernel->producers.items[i]->ops)
            TN_PUSH(arena, kernel->ops, *op);
    }
    tn_find_arguments(kernel);
}

static void chain_steps(Chainer *chainer, TnSteps *steps) {
    for (int i = 0; i < steps->count; i++) {
        TnStep *step = &steps->items[i];
        if (step->body)
            chain_steps(chainer, step->body);
        if (step->otherwise)
            chain_steps(chainer, step->otherwise);
        chain_kernel(chainer, steps, i);
    }
    int kept = 0;
    TN_EACH (step, *steps) {
        TnArray array = step->kernel ? step->kernel->target : step->array;
        bool is_chained = step->kernel && array->role == TN_ATTENTION_LOGSUMEXP && step->kernel->arrays.count > 1 &&
                          step->kernel->arrays.items[1]->is_local;
        if (!is_chained && (!array || !array->is_local))
            steps->items[kept++] = *step;
    }
    steps->count = kept;
}

void tn_chain_kernels(TnProgram *program) {
    if (program->options.no_fusion)
        return;
    Chainer chainer = {&program->graph, tn_alloc((size_t)program->graph.arrays.count + 1, sizeof(int)),
                       &program->options};
    count_mentions(&chainer, &program->body);
    chain_steps(&chainer, &program->body);
    tn_map_free(&chainer.logsumexps);
    free(chainer.mentions);
}
