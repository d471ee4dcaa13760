// Merges the loads of a chunk, and turns its codes into floats with two instructions each.
#include "codegen/cuda/chunk.h"

#include <math.h>

enum { MANTISSA = 23, EXACT_IN_HALVES = 256 };

static bool lies_within(TnCode code, int64_t least, int64_t most) {
    int64_t low = code.is_signed ? -(1 << (code.width - 1)) : 0, high = low + (1 << code.width) - 1;
    return low * (1 << code.shift) + code.bias >= least && high * (1 << code.shift) + code.bias <= most;
}

// What an op with a whole constant makes of a code, if nothing wraps.
static TnCode apply(TnCode code, TnScalarOp op, int64_t n) {
    if (op == TN_S_ADD || op == TN_S_SUB) {
        code.bias += op == TN_S_ADD ? n : -n;
    } else if (code.bias) {
        return (TnCode){0};
    } else if (op == TN_S_AND && !code.shift && n > 0 && !(n & (n + 1)) && n < 1 << code.width) {
        code = (TnCode){code.load, code.first, __builtin_ctzll((uint64_t)n + 1)};
    } else if (op == TN_S_SHR && n >= code.shift && n - code.shift < code.width) {
        int dropped = (int)n - code.shift;
        code = (TnCode){code.load, code.first + dropped, code.width - dropped, 0, code.is_signed};
    } else {
        return (TnCode){0};
    }
    return code;
}

static TnCode code_of(TnScalar node) {
    if (node->op == TN_S_LOAD)
        return (node->dtype == TN_DTYPE_I8 || node->dtype == TN_DTYPE_U8)
                   ? (TnCode){node, 0, 8, 0, node->dtype == TN_DTYPE_I8}
                   : (TnCode){0};
    bool is_unary = node->op == TN_S_CAST || (node->op == TN_S_NARROW && tn_dtype_in(node->narrow, TN_HALVES));
    bool is_binary = node->count == 2 && node->op >= TN_S_ADD && node->operands[1]->op == TN_S_CONSTANT;
    TnCode code = (is_unary || is_binary) && node->dtype != TN_DTYPE_BOOL ? code_of(node->operands[0]) : (TnCode){0};
    if (code.load && is_binary) {
        double n = tn_is_float(node->dtype) ? node->operands[1]->real : (double)node->operands[1]->integer;
        if (!(fabs(n) <= EXACT_IN_HALVES) || n != trunc(n))
            return (TnCode){0};
        // Shifting a signed byte to the left and back extends the sign of its low bits.
        if (node->op == TN_S_SHL && node->operands[0]->op == TN_S_LOAD && n >= 0 && n < 8)
            return (TnCode){code.load, 0, 8 - (int)n, (int)n, code.is_signed};
        code = apply(code, node->op, (int64_t)n);
    }
    bool is_byte = tn_dtype_bytes(node->dtype) == 1, is_signed = tn_is_float(node->dtype) || tn_is_signed(node->dtype);
    int64_t least = !is_signed ? 0 : is_byte ? INT8_MIN : -EXACT_IN_HALVES;
    int64_t most = !is_byte ? EXACT_IN_HALVES : is_signed ? INT8_MAX : UINT8_MAX;
    return code.load && lies_within(code, least, most) ? code : (TnCode){0};
}

TnCode tn_chunk_code(TnScalar value) {
    TnCode code = value->dtype == TN_DTYPE_F32 ? code_of(value) : (TnCode){0};
    return code.shift ? (TnCode){0} : code;
}

static bool can_merge(TnScalar node, TnSym variable) {
    return node->op == TN_S_LOAD && tn_is_true(node->operands[0]) && tn_depends_on(node, variable) &&
           node->array->dtype != TN_DTYPE_BOOL && tn_dtype_bytes(node->array->dtype) <= 4;
}

// Fills in the loads that follow the first in memory, and gives how many of them one aligned access can make.
static int find_run(TnAssumptions *assumptions, TnScalars nodes, TnScalar first, TnScalar *run) {
    TnSym offset = first->operands[1]->sym;
    int most = TN_ACCESS_BYTES / tn_dtype_bytes(first->array->dtype), count = 1;
    for (run[0] = first; count < most; count++) {
        TnSym next = sym_add(offset, count);
        run[count] = NULL;
        TN_EACH (node, nodes)
            if ((*node)->op == TN_S_LOAD && (*node)->array == first->array && (*node)->operands[1]->sym == next &&
                tn_is_true((*node)->operands[0]))
                run[count] = *node;
        if (!run[count])
            break;
    }
    return tn_gpu_divisor(assumptions, offset, 1 << (31 - __builtin_clz((unsigned)count)));
}

TnScalar tn_chunk_full_access(TnAssumptions *assumptions, TnScalars nodes, TnSym variable) {
    TnScalar run[TN_ACCESS_BYTES];
    TN_EACH (node, nodes) {
        TnAssumptions tentative = *assumptions;
        if (can_merge(*node, variable) &&
            find_run(&tentative, nodes, *node, run) * tn_dtype_bytes((*node)->array->dtype) == TN_ACCESS_BYTES) {
            *assumptions = tentative;
            return *node;
        }
    }
    return NULL;
}

static LLVMValueRef element_of(TnGpu *gpu, TnBits place, TnDtype dtype) {
    TnEmitter *emitter = &gpu->emitter;
    if (dtype == TN_DTYPE_BF16)
        return ir_as_float(emitter, place.first ? ir_with(gpu, LLVMAnd, place.word, -0x10000)
                                                : ir_with(gpu, LLVMShl, place.word, 16));
    LLVMValueRef bits = LLVMBuildTruncOrBitCast(emitter->builder, ir_with(gpu, LLVMLShr, place.word, place.first),
                                                tn_memory_type(emitter, dtype, 1), "");
    return tn_from_stored(emitter, bits, dtype);
}

static void load_run(TnChunkReader *reader, int count, const TnScalar *run) {
    TnGpu *gpu = reader->gpu;
    TnEmitter *emitter = &gpu->emitter;
    TnArray array = run[0]->array;
    int bits = 8 * tn_dtype_bytes(array->dtype);
    // Runs that are a constant apart share one address in the registers.
    TnSym offset = run[0]->operands[1]->sym;
    int64_t skipped = offset->kind == TN_SYM_SUM ? offset->value : 0;
    LLVMValueRef address = tn_gpu_access(gpu, array, tn_position(emitter->graph, sym_sub(offset, skipped))).address;
    address = tn_address(emitter, address, array->dtype, tn_i64(emitter, skipped));
    LLVMValueRef words =
        reader->streams && count * bits == 8 * TN_ACCESS_BYTES
            ? tn_gpu_get_once(gpu, address)
            : tn_gpu_get(gpu, address, tn_i64(emitter, 0), ir_vector_type(emitter->i32, count * bits / 32));
    LLVMValueRef word = NULL;
    for (int i = 0; i < count; i++) {
        TnBits *place = TN_NEW(&emitter->graph->arena, TnBits);
        word = i * bits % 32 ? word : ir_lanes(emitter, words, i * bits / 32, 1);
        *place = (TnBits){word, i * bits % 32};
        tn_map_put(&reader->bits, run[i], place);
        tn_provide(emitter, run[i], element_of(gpu, *place, array->dtype));
    }
}

// The bits become part of a mantissa, under the exponent at which the lowest is worth 1.
static LLVMValueRef convert(TnGpu *gpu, TnCode code, TnBits place) {
    TnEmitter *emitter = &gpu->emitter;
    int first = place.first % 16 + code.first;
    int64_t sign = code.is_signed ? 1 << (code.width - 1) : 0, exponent = 127 + MANTISSA - first;
    LLVMValueRef arguments[] = {ir_with(gpu, LLVMLShr, place.word, place.first & 16),
                                ir_integer(emitter, place.word, ((1LL << code.width) - 1) << first),
                                ir_integer(emitter, place.word, exponent << MANTISSA | sign << first)};
    LLVMValueRef bits = tn_ptx_pure(gpu, "lop3.b32 $0, $1, $2, $3, 0x6a;", "=r,r,r,r", 3, arguments); // a & b ^ c
    LLVMValueRef value = ir_as_float(emitter, bits);
    return ir_sub(emitter, value, ir_real(emitter, value, (double)((1LL << (MANTISSA - first)) + sign - code.bias)));
}

static void provide_conversions(TnChunkReader *reader, TnScalar node) {
    TnEmitter *emitter = &reader->gpu->emitter;
    // What does not depend on the variable has its place outside the current scope.
    if (node->op == TN_S_LOAD || !tn_depends_on(node, reader->variable) || tn_map_get(&reader->seen, node))
        return;
    tn_map_put(&reader->seen, node, node);
    TnCode code = tn_chunk_code(node);
    const TnBits *place = code.load ? tn_map_get(&reader->bits, code.load) : NULL;
    if (place) {
        tn_provide(emitter, node, convert(reader->gpu, code, *place));
        return;
    }
    for (int i = 0; i < node->count; i++)
        provide_conversions(reader, node->operands[i]);
    if (node->op == TN_S_NARROW && node->narrow == TN_DTYPE_BF16)
        tn_provide(emitter, node, tn_gpu_round_to_bfloat16(emitter, tn_emit(emitter, node->operands[0])));
}

void tn_chunk_load(TnChunkReader *reader, int count, const TnScalar *elements) {
    TnScalars nodes = tn_nodes(count, elements);
    TN_EACH (node, nodes) {
        TnScalar run[TN_ACCESS_BYTES];
        if ((*node)->op != TN_S_LOAD || tn_map_get(&reader->bits, *node))
            continue;
        int length = can_merge(*node, reader->variable) ? find_run(&reader->gpu->assumptions, nodes, *node, run) : 0;
        if (length * tn_dtype_bytes((*node)->array->dtype) >= 4)
            load_run(reader, length, run);
    }
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD)
            tn_emit(&reader->gpu->emitter, *node);
}

LLVMValueRef tn_chunk_element(TnChunkReader *reader, TnScalar element) {
    provide_conversions(reader, element);
    return tn_emit(&reader->gpu->emitter, element);
}

void tn_chunk_reader_free(TnChunkReader *reader) {
    tn_map_free(&reader->bits);
    tn_map_free(&reader->seen);
}
