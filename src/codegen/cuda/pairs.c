// Computes a chunk's elements two at a time, in the halves of a word.
#include "codegen/cuda/chunk.h"
#include "support/element.h"

#include <stdlib.h>

enum { BOTH_HALVES = 0x10001 };

static TnCode first_code(TnScalar node) {
    TnCode code = tn_chunk_code(node);
    for (int i = 0; node->op != TN_S_LOAD && !code.load && i < node->count; i++)
        code = first_code(node->operands[i]);
    return code;
}

static bool are_alike(TnCode a, TnCode b) {
    return a.load && b.load && a.load->array == b.load->array && a.first == b.first && a.width == b.width &&
           a.is_signed == b.is_signed && a.bias == b.bias;
}

// Codes that lie two bytes apart are taken out of their word together.
void tn_chunk_find_pairs(int length, const TnScalar *elements, int *order) {
    for (int i = 0; i < length; i++)
        order[i] = i;
    for (int i = 0; i + 1 < length; i += 2) {
        TnCode low = first_code(elements[order[i]]);
        for (int j = i + 2; low.load && j < length; j++) {
            int position = order[j];
            TnCode high = first_code(elements[position]);
            if (!are_alike(low, high) || high.load->operands[1]->sym != sym_add(low.load->operands[1]->sym, 2))
                continue;
            for (; j > i + 1; j--)
                order[j] = order[j - 1];
            order[j] = position;
            break;
        }
    }
}

static LLVMValueRef both(TnGpu *gpu, uint64_t bits) {
    return LLVMConstInt(gpu->emitter.i32, bits * BOTH_HALVES, false);
}

static LLVMValueRef constant(TnGpu *gpu, TnDtype dtype, double value) { return both(gpu, tn_float_bits(dtype, value)); }

// It is the only arithmetic on pairs of bfloat16 that every GPU has.
static LLVMValueRef multiply_add(TnGpu *gpu, TnDtype dtype, LLVMValueRef a, LLVMValueRef b, LLVMValueRef c) {
    return tn_ptx_pure(gpu, dtype == TN_DTYPE_F16 ? "fma.rn.f16x2 $0, $1, $2, $3;" : "fma.rn.bf16x2 $0, $1, $2, $3;",
                       "=r,r,r,r", 3, (LLVMValueRef[]){a, b, c});
}

static LLVMValueRef plus(TnGpu *gpu, TnDtype dtype, LLVMValueRef a, int64_t b) {
    return b ? multiply_add(gpu, dtype, a, constant(gpu, dtype, 1), constant(gpu, dtype, (double)b)) : a;
}

// In each half, word & mask ^ flips.
static LLVMValueRef extract(TnGpu *gpu, LLVMValueRef word, uint64_t mask, uint64_t flips) {
    return tn_ptx_pure(gpu, "lop3.b32 $0, $1, $2, $3, 0x6a;", "=r,r,r,r", 3,
                       (LLVMValueRef[]){word, both(gpu, mask), both(gpu, flips)});
}

// As for a float32, the bits become part of a mantissa. The top bit of a byte does not fit a bfloat16's, and doubles a
// second number. NULL if the constant to add is not exact.
static LLVMValueRef convert(TnGpu *gpu, TnDtype dtype, TnCode code, TnBits bits) {
    int mantissa = dtype == TN_DTYPE_F16 ? 10 : 7, first = bits.first + code.first;
    int shift = first % 8 + code.width <= mantissa ? first - first % 8 : first;
    int64_t unit = 1 << (mantissa - (first - shift)), sign = code.is_signed ? 1 << (code.width - 1) : 0;
    bool fits = code.width <= mantissa;
    int64_t rest = fits ? code.bias - unit - sign : code.bias + unit - sign;
    if (llabs(rest) > 2 << mantissa)
        return NULL;
    LLVMValueRef word = ir_with(gpu, LLVMLShr, bits.word, shift);
    uint64_t exponent = tn_float_bits(dtype, (double)unit);
    if (fits)
        return plus(gpu, dtype,
                    extract(gpu, word, ((1U << code.width) - 1) << (first - shift), exponent | sign << (first - shift)),
                    rest);
    LLVMValueRef top = extract(gpu, word, unit, exponent | (unit - sign));
    return plus(gpu, dtype,
                multiply_add(gpu, dtype, top, constant(gpu, dtype, -1), extract(gpu, word, unit - 1, exponent)), rest);
}

static LLVMValueRef from_codes(const TnChunkReader *reader, TnDtype dtype, TnCode low, TnCode high) {
    const TnBits *a = are_alike(low, high) ? tn_map_get(&reader->bits, low.load) : NULL;
    const TnBits *b = a ? tn_map_get(&reader->bits, high.load) : NULL;
    return b && a->word == b->word && b->first == a->first + 16 ? convert(reader->gpu, dtype, low, *a) : NULL;
}

static LLVMValueRef from_loads(const TnChunkReader *reader, TnDtype dtype, TnScalar low, TnScalar high) {
    const TnBits *a = tn_map_get(&reader->bits, low), *b = tn_map_get(&reader->bits, high);
    if (!a || !b || low->array->dtype != dtype || high->array->dtype != dtype)
        return NULL;
    if (a->word == b->word && a->first < b->first)
        return a->word;
    LLVMValueRef picks =
        ir_integer(&reader->gpu->emitter, a->word, (a->first ? 0x32 : 0x10) | (b->first ? 0x7600 : 0x5400));
    return tn_ptx_pure(reader->gpu, "prmt.b32 $0, $1, $2, $3;", "=r,r,r,r", 3,
                       (LLVMValueRef[]){a->word, b->word, picks});
}

// The sum, difference or product of 16-bit floats that the node rounds; or NULL.
static TnScalar rounded_operation(TnScalar node, TnDtype dtype) {
    TnScalar inner = node->op == TN_S_NARROW && node->narrow == dtype ? node->operands[0] : NULL;
    if (!inner || (inner->op != TN_S_ADD && inner->op != TN_S_SUB && inner->op != TN_S_MUL))
        return NULL;
    return tn_half_dtype(inner->operands[0]) == dtype && tn_half_dtype(inner->operands[1]) == dtype ? inner : NULL;
}

static LLVMValueRef from_operations(TnChunkReader *reader, TnDtype dtype, TnScalar low, TnScalar high) {
    TnGpu *gpu = reader->gpu;
    if (!low || !high || low->op != high->op)
        return NULL;
    LLVMValueRef a = tn_chunk_pair(reader, dtype, low->operands[0], high->operands[0]);
    LLVMValueRef b = tn_chunk_pair(reader, dtype, low->operands[1], high->operands[1]);
    return low->op == TN_S_MUL ? multiply_add(gpu, dtype, a, b, constant(gpu, dtype, -0.0))
                               : multiply_add(gpu, dtype, b, constant(gpu, dtype, low->op == TN_S_ADD ? 1 : -1), a);
}

LLVMValueRef tn_chunk_pair(TnChunkReader *reader, TnDtype dtype, TnScalar low, TnScalar high) {
    TnEmitter *emitter = &reader->gpu->emitter;
    LLVMValueRef word = from_loads(reader, dtype, low, high);
    word = word ? word : from_codes(reader, dtype, tn_chunk_code(low), tn_chunk_code(high));
    word = word ? word : from_operations(reader, dtype, rounded_operation(low, dtype), rounded_operation(high, dtype));
    if (word)
        return word;
    LLVMValueRef halves[] = {tn_chunk_element(reader, low), tn_chunk_element(reader, high)};
    return LLVMBuildBitCast(emitter->builder, tn_to_stored(emitter, tn_gpu_join_lanes(reader->gpu, 2, halves), dtype),
                            emitter->i32, "");
}
