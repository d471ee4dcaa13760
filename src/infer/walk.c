// The walk over values.
#include "infer/walk.h"

TnValue *tn_next_value(TnValueWalk *walk) {
    if (!walk->op)
        walk->op = walk->root;
    while (walk->op) {
        const TnOp *op = walk->op;
        if (walk->result < op->result_count)
            return &op->results[walk->result++];
        if (walk->block && walk->argument < walk->block->arguments.count)
            return walk->block->arguments.items[walk->argument++];
        walk->argument = 0;
        if (walk->block && walk->block->next)
            walk->block = walk->block->next;
        else if (walk->region < op->region_count)
            walk->block = tn_op_block(op, walk->region++);
        else
            *walk = (TnValueWalk){walk->root, tn_op_walk(walk->root, op)};
    }
    walk->root = NULL;
    return NULL;
}
