// What the loop IR knows of a target: a table of properties and functions, which each folder of src/codegen fills in.
#pragma once

#include <stdbool.h>

struct TnKernel;
struct TnPlanner;

// How a long reduction with few results is split into parts that run in parallel.
typedef struct TnReductionSplit {
    int few_outputs;   // up to this many cannot keep the target busy
    int part_elements; // the fewest that pay for a part
    int max_parts;
    int few_columns; // up to this many results are few too, if each goes down a column
} TnReductionSplit;

// `hardware` is the model that code is made for, in a struct of the target's own.
typedef struct TnLoopTarget {
    bool assumes_aligned_arrays;   // so an input at any address is read at an offset from an aligned one
    bool recomputes_cheap_arrays;  // a few instructions on positions, as in a causal mask, cost less than a load
    bool reads_lhs_in_place;       // a matmul does, if the dimensions that it sums over are consecutive
    bool reads_across_sums;        // a matmul is as fast on operands that are consecutive along the result
    bool trims_cached_attention;   // the host can read how many keys a mask leaves, without waiting for a device
    bool decodes_weights;          // a matmul's operand may be any formula of bytes
    bool fuses_attention_training; // can_chain is also asked about a logsumexp and about recomputed weights
    bool clears_states;            // a state's memory starts as zeros
    bool uses_winograd;            // the host can read whether an input is finite, without waiting for a device
    bool selects_halves;       // a row that is joined from two halves is a selection, which fuses, and not two writes
    bool skips_masked_columns; // attention does, if it is told which
    bool scatters_by_element;  // so a scatter to computed positions cannot share a reduction along a row
    int row_multiple;          // if set, long rows of 16-bit floats that a matmul reads are padded to it
    bool waits_for_checks;     // the host does, for the last kernel that has one
    int most_decodings;        // a matmul computes an operand from its bytes if it reads it no more often than this
    int unshared_bytes; // arrays up to this size keep their memory to themselves, so their kernels can run in any order
    int most_operand_repeats; // if set, a matmul computes no operand that it reads more often than this
    int channel_multiple;     // if set, a 16-bit convolution with fewer channels gets that many, with zeros
    TnReductionSplit split;
    // May be NULL. Chooses a matmul's operands and adds the kernels that pack them, or makes it a map again.
    void (*pack_matmul)(const void *hardware, struct TnPlanner *planner, struct TnKernel *kernel);
    // Whether a matmul can run its producers itself.
    bool (*can_chain)(const void *hardware, const struct TnKernel *kernel);
    // Completes the schedule of a kernel and its producers.
    void (*schedule)(const void *hardware, struct TnKernel *kernel);
} TnLoopTarget;
