// Shares the workspace between arrays whose lives do not overlap. A slot is memory that grows to the largest array it
// has held and is kept between runs, so sizes need not be known in advance, and later runs allocate nothing.
#include "loops/passes/passes.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum { FOR_CHECKS = 64 }; // times as large an array stays unshared

// The steps from first to last mention, numbered from 1 in program order.
typedef struct Life {
    int first, last;
} Life;

typedef struct Lives {
    TnProgram *program;
    Life *of;                 // by array id
    TN_VECTOR(TnArray) order; // by first mention
    int now;
} Lives;

static void mention(Lives *lives, TnArray array) {
    if (!array)
        return;
    Life *life = &lives->of[array->id];
    if (!life->first) {
        life->first = lives->now;
        TN_PUSH(&array->graph->arena, lives->order, array);
    }
    life->last = lives->now;
}

static void trace(Lives *lives, const TnSteps *steps) {
    TN_EACH (step, *steps) {
        int start = ++lives->now;
        mention(lives, step->array);
        mention(lives, step->source);
        if (step->kernel)
            TN_EACH (array, step->kernel->arrays)
                mention(lives, *array);
        TnScalars nodes = tn_nodes(1, &step->value);
        TN_EACH (node, nodes)
            if ((*node)->op == TN_S_LOAD)
                mention(lives, (*node)->array);
        if (step->body)
            trace(lives, step->body);
        if (step->otherwise)
            trace(lives, step->otherwise);
        if (step->kind != TN_STEP_WHILE)
            continue;
        // What a loop uses from before it is needed by every iteration.
        TN_EACH (array, lives->order) {
            Life *life = &lives->of[(*array)->id];
            if (life->first <= start && life->last >= start)
                life->last = lives->now;
        }
    }
}

typedef struct Slot {
    double bytes;
    int busy_until;
} Slot;

typedef TN_VECTOR(Slot) Slots;

// The free slot nearest in size, and of those the one most recently used, which may still be in the cache.
static int choose_slot(TnArena *arena, Slots *slots, double bytes, Life life) {
    int best = -1;
    double best_distance = INFINITY;
    for (int i = 0; i < slots->count; i++) {
        const Slot *slot = &slots->items[i];
        double distance = fabs(slot->bytes - bytes);
        if (slot->busy_until < life.first &&
            (distance < best_distance ||
             (distance == best_distance && slot->busy_until > slots->items[best].busy_until))) {
            best = i;
            best_distance = distance;
        }
    }
    if (best < 0) {
        best = slots->count;
        TN_PUSH(arena, *slots, (Slot){0});
    }
    slots->items[best] = (Slot){fmax(slots->items[best].bytes, bytes), life.last};
    return best;
}

// Loading lets go of each constant and weight as soon as it has served, unless runs need it too.
static void add_releases(TnProgram *program, const Lives *lives) {
    TnArena *arena = &program->graph.arena;
    TnSteps given = program->load;
    program->load = (TnSteps){0};
    for (int i = 0; i < given.count; i++) {
        TN_PUSH(arena, program->load, given.items[i]);
        if (given.items[i].kernel)
            TN_EACH (array, given.items[i].kernel->arrays)
                if (lives->of[(*array)->id].last == i + 1 && !(*array)->borrowed)
                    TN_PUSH(arena, program->load, (TnStep){TN_STEP_RELEASE, .array = *array});
    }
}

void tn_assign_slots(TnProgram *program) {
    TnGraph *graph = &program->graph;
    Lives lives = {program, tn_alloc((size_t)graph->arrays.count + 1, sizeof(Life))};
    trace(&lives, &program->load);
    trace(&lives, &program->entry);
    trace(&lives, &program->body);
    Slots slots = {0};
    // Their memory must not make checks wait for other kernels.
    bool *feeds_check = tn_find_what_checks_need(program);
    double most_bytes = program->options.target->unshared_bytes;
    TN_EACH (item, lives.order) {
        TnArray array = *item;
        if (array->kind == TN_ARRAY_LITERAL) {
            array->number = program->literals.count;
            TN_PUSH(&graph->arena, program->literals, array);
        } else if (array->is_constant) {
            array->number = program->constants.count;
            TN_PUSH(&graph->arena, program->constants, array);
        } else if (array->kind != TN_ARRAY_INPUT && !array->is_output) {
            double bytes = tn_estimate(graph, s_numel(array)) * tn_dtype_bytes(array->dtype);
            bool is_unshared = (tn_has_constant_sizes(array) || feeds_check[array->id]) &&
                               bytes < (feeds_check[array->id] ? most_bytes * FOR_CHECKS : most_bytes);
            array->number =
                choose_slot(&graph->arena, &slots, bytes, is_unshared ? (Life){0, INT_MAX} : lives.of[array->id]);
        }
    }
    program->slot_count = slots.count;
    add_releases(program, &lives);
    free(feeds_check);
    free(lives.of);
}
