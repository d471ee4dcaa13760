// Packs a matmul's quantised rhs without widening it: each array in its formula gets panels of its own dtype, and codes
// that fit 4 bits take no more.
#include "codegen/cpu/coded.h"
#include "loops/ir/arithmetic.h"
#include "loops/passes/passes.h"
#include "support/element.h"

enum {
    NIBBLE_STEPS = 2 * TN_WORD_BYTES,
    FEWEST_NIBBLES = 1 << 12,    // fewer codes may fit 4 bits by chance, which other weights of the model would not
    FEWEST_BLANKS = 16,          // likewise, fewer zero points may all be 0
    DEEPEST_EXACT_SUM = 1 << 16, // products of bytes that an int32 holds
};

static bool is_byte(TnDtype dtype) { return dtype == TN_DTYPE_I8 || dtype == TN_DTYPE_U8; }
static bool is_cast_byte(TnScalar value) { return value->op == TN_S_CAST && is_byte(value->operands[0]->dtype); }
static TnSym group_steps(const TnMatmul *matmul) { return tn_extent(matmul->k.graph, index_at(matmul->k, -1)); }

// The one load that differs from step to step of a group, if it is of bytes; otherwise NULL.
static TnScalar codes_of(const TnMatmul *matmul) {
    TnScalars nodes = tn_nodes(1, &matmul->rhs);
    TnScalar codes = NULL;
    TN_EACH (node, nodes) {
        if ((*node)->op != TN_S_LOAD || !tn_depends_on(*node, index_at(matmul->k, -1)))
            continue;
        if (codes || tn_dtype_bytes((*node)->array->dtype) != 1 || (*node)->dtype == TN_DTYPE_BOOL)
            return NULL;
        codes = *node;
    }
    return codes;
}

// The bits that are set in any of a weight's bytes, once the bias is added. It stops once they exceed a nibble.
static uint8_t bits_seen(TnArray array, uint8_t bias) {
    if (array->kind != TN_ARRAY_LITERAL || !array->data->bytes)
        return UINT8_MAX;
    const TnTensorData *data = array->data;
    int64_t count = tn_count_elements(data->rank, data->sizes), span = data->strides ? 1 : count;
    for (int i = 0; data->strides && i < data->rank; i++)
        span += (data->sizes[i] - 1) * data->strides[i];
    const uint8_t *bytes = data->bytes;
    uint8_t seen = 0;
    for (int64_t i = 0; count && i < span && seen < 16; i++)
        seen |= (uint8_t)(bytes[i] + bias);
    return seen;
}

// Whether every element that the load may read is from -8 to 7, or if it is unsigned, below 16.
static bool fits_nibble(TnScalar load) {
    TnArray array = load->array;
    if (!is_byte(array->dtype))
        return false;
    if (array->kind == TN_ARRAY_MAP) {
        TnScalar value = array->writes.items->value, mask = value->op == TN_S_AND ? value->operands[1] : NULL;
        return array->dtype == TN_DTYPE_U8 && mask && mask->op == TN_S_CONSTANT && mask->integer < 16;
    }
    return bits_seen(array, array->dtype == TN_DTYPE_I8 ? 8 : 0) < 16;
}

static bool has_nibbles(const TnMatmul *matmul, TnScalar codes) {
    return group_steps(matmul)->value % NIBBLE_STEPS == 0 && tn_typical_numel(codes->array) >= FEWEST_NIBBLES &&
           fits_nibble(codes);
}

// An rhs that is (code - zero) * scale. The last two may be NULL.
typedef struct Affine {
    TnScalar code, zero, scale;
    TnScalar blank; // a LOAD of zero points that were left out, since all are 0; may be NULL
} Affine;

static Affine affine_parts(const TnMatmul *matmul) {
    Affine parts = {matmul->rhs};
    TnSym step = index_at(matmul->k, -1);
    if (parts.code->op == TN_S_MUL && !tn_depends_on(parts.code->operands[1], step))
        parts = (Affine){parts.code->operands[0], .scale = parts.code->operands[1]};
    if (parts.code->op == TN_S_SUB && !tn_depends_on(parts.code->operands[1], step))
        parts = (Affine){parts.code->operands[0], parts.code->operands[1], parts.scale};
    TnScalar zero = parts.zero && parts.scale && is_cast_byte(parts.zero) ? parts.zero->operands[0] : NULL;
    if (zero && zero->op == TN_S_LOAD && tn_typical_numel(zero->array) >= FEWEST_BLANKS && !bits_seen(zero->array, 0))
        parts = (Affine){parts.code, .scale = parts.scale, .blank = zero};
    return parts;
}

// Each code, less its zero point, must fit a signed byte.
static bool is_integer_product(const TnMatmul *matmul, TnScalar codes, bool is_nibble) {
    Affine parts = affine_parts(matmul);
    if (!is_cast_byte(matmul->lhs) || !is_cast_byte(parts.code) || parts.code->operands[0] != codes ||
        group_steps(matmul)->value % TN_WORD_BYTES)
        return false;
    if (tn_is_float(matmul->dot->dtype) ? index_count(matmul->k)->value > DEEPEST_EXACT_SUM : parts.scale != NULL)
        return false;
    if (!parts.zero)
        return is_nibble || codes->dtype == TN_DTYPE_I8;
    TnScalar zero = parts.zero->operands ? parts.zero->operands[0] : NULL;
    return is_nibble && is_cast_byte(parts.zero) && zero->op == TN_S_LOAD && zero->dtype == codes->dtype &&
           fits_nibble(zero);
}

bool tn_has_coded_rhs(const TnMatmul *matmul) {
    TnDtype dtype = matmul->dot->dtype;
    TnSym depth = index_count(matmul->k);
    if ((dtype != TN_DTYPE_F32 && dtype != TN_DTYPE_I32) || matmul->batch.rank || matmul->k.rank > 2 ||
        !sym_is_constant(depth) || depth->value < 1 || !sym_is_constant(index_count(matmul->n)))
        return false;
    TnScalar codes = codes_of(matmul);
    return codes && (dtype == TN_DTYPE_F32 ? tn_is_constant(matmul->rhs) : is_integer_product(matmul, codes, false));
}

typedef struct Packer {
    TnPlanner *planner;
    TnCodedPanels *coded;
    TnScalar codes;     // as the matmul was given them
    TnScalar code;      // the same, from the panels
    TnScalar is_column; // whether the column exists, since the last panel may be partly empty
    TnRewriter placing; // from the matmul's loops to those of the panels
} Packer;

static TnScalar packed(Packer *packer, TnScalar value, TnScalar operand, int count, const TnSym *loops) {
    TnIndex index = index_of(value->graph, count, loops);
    value = s_if(packer->is_column, value, tn_integer(value->graph, value->dtype, 0));
    return tn_load(tn_packed_array(packer->planner, index, operand, value), index, tn_bool(value->graph, true));
}

static TnScalar packed_parameter(Packer *packer, TnScalar value, bool has_groups) {
    const TnCodedPanels *coded = packer->coded;
    TnSym loops[] = {coded->panel, has_groups ? coded->group : sym_int(coded->group, 0), coded->column};
    return packed(packer, value, value->op == TN_S_CHECK ? value->operands[0] : value, TN_COUNT_OF(loops), loops);
}

// A library may be given other weights than those that it was compiled with.
static TnScalar checked_nibbles(TnScalar value, TnScalar bits) {
    return s_check(value, s_eq(s_and(bits, ~15), 0),
                   "the code was compiled for weights that fit 4 bits, but one does not");
}

static TnSym shift_of(TnSym step) {
    return sym_add(sym_mul(sym_mod(step, TN_WORD_BYTES), 8), sym_mul(sym_floordiv(step, TN_WORD_BYTES), 4));
}

static TnScalar word_of(const Packer *packer, TnScalar code) {
    const TnCodedPanels *coded = packer->coded;
    TnGraph *graph = code->graph;
    TnScalar word = tn_integer(graph, TN_DTYPE_I32, 0), bits = word;
    for (int i = 0; i < coded->word_steps; i++) {
        TnSym step = sym_int(coded->step, i);
        TnScalar own =
            s_cast(tn_substitute(code, index_of(graph, 1, &coded->step), index_of(graph, 1, &step)), TN_DTYPE_I32);
        bits = s_or(bits, s_add(own, code->dtype == TN_DTYPE_I8 ? 8 : 0));
        word = s_or(word, s_shl(s_and(s_add(own, coded->bias), (1 << coded->bits) - 1), shift_of(step)->value));
    }
    return coded->bits == 4 ? checked_nibbles(word, bits) : word;
}

// Packs the codes, and gives the current step's: as an int32, if it is part of a word.
static TnScalar packed_code(Packer *packer) {
    TnCodedPanels *coded = packer->coded;
    TnScalar code = tn_rewrite(&packer->placing, packer->codes),
             value = coded->word_steps > 1 ? word_of(packer, code) : code;
    TnSym loops[] = {coded->panel, coded->group, coded->word, coded->column};
    coded->codes = packed(packer, value, value, TN_COUNT_OF(loops), loops);
    if (coded->word_steps == 1)
        return coded->codes;
    TnSym shift = shift_of(coded->step);
    if (code->dtype == TN_DTYPE_I8 && !coded->bias)
        return s_shr(s_shl(coded->codes, sym_sub(sym_int(shift, 32 - coded->bits), shift)), 32 - coded->bits);
    return s_sub(s_and(s_shr(coded->codes, shift), (1 << coded->bits) - 1), coded->bias);
}

static TnScalar read_from_panels(TnRewriter *rewriter, TnScalar scalar) {
    Packer *packer = rewriter->data;
    if (scalar == packer->codes || (scalar->op == TN_S_CAST && scalar->operands[0] == packer->codes))
        return s_cast(packer->code, scalar->dtype);
    if (scalar->op != TN_S_LOAD && scalar->op != TN_S_INDEX)
        return NULL;
    TnScalar placed = tn_rewrite(&packer->placing, scalar);
    if (scalar->op == TN_S_INDEX || !tn_depends_on(placed, packer->coded->column))
        return placed;
    return packed_parameter(packer, placed, tn_depends_on(placed, packer->coded->group));
}

static TnScalar pack_formula(Packer *packer, TnScalar rhs) {
    TnRewriter rewriter = {read_from_panels, packer};
    rhs = tn_rewrite(&rewriter, rhs);
    tn_rewriter_free(&rewriter);
    return rhs;
}

static TnScalar pack_affine(Packer *packer, Affine parts, TnDtype dtype) {
    TnCodedPanels *coded = packer->coded;
    TnScalar value = packer->code;
    if (parts.zero) {
        TnScalar zero = s_add(s_cast(tn_rewrite(&packer->placing, parts.zero->operands[0]), TN_DTYPE_I32), coded->bias);
        coded->zero = packed_parameter(packer, s_cast(checked_nibbles(zero, zero), TN_DTYPE_U8), true);
        value = s_sub(value, s_sub(s_cast(coded->zero, TN_DTYPE_I32), coded->bias));
    }
    TnScalar scale = !parts.blank ? parts.scale
                                  : s_check(parts.scale, s_eq(parts.blank, 0),
                                            "the code was compiled for zero points that are all 0, but one is not");
    if (scale)
        coded->scale = packed_parameter(packer, tn_rewrite(&packer->placing, scale), true);
    return parts.scale ? s_mul(s_cast(value, dtype), coded->scale) : s_cast(value, dtype);
}

// Gives the rhs, at the matmul's own loops.
static TnScalar pack_rhs(TnPlanner *planner, const TnMatmul *matmul, TnCodedPanels *coded, int width) {
    TnGraph *graph = matmul->k.graph;
    TnSym count = index_count(matmul->n), group = matmul->k.rank > 1 ? matmul->k.at[0] : sym_int(count, 0);
    coded->panel = tn_loop(graph, sym_ceildiv(count, width));
    coded->group = tn_loop(graph, tn_extent(graph, group));
    coded->word = tn_loop(graph, sym_floordiv(group_steps(matmul), coded->word_steps));
    coded->step = tn_loop(graph, sym_int(count, coded->word_steps));
    coded->column = tn_loop(graph, sym_int(count, width));
    TnSym column = sym_add(sym_mul(coded->panel, width), coded->column);
    TnSym depth[] = {coded->group, sym_add(sym_mul(coded->word, coded->word_steps), coded->step)};
    Packer packer = {planner, coded, codes_of(matmul), .is_column = tn_index(graph, sym_lt(column, count))};
    tn_map_loops(&packer.placing, matmul->n,
                 index_unflatten(graph, column, matmul->n.rank, index_extents(matmul->n).at));
    tn_map_loops(&packer.placing, matmul->k, index_slice(index_of(graph, 2, depth), -matmul->k.rank, 2));
    packer.code = packed_code(&packer);
    coded->value = coded->product != TN_BY_DECODING ? pack_affine(&packer, affine_parts(matmul), matmul->dot->dtype)
                                                    : pack_formula(&packer, matmul->rhs);
    tn_rewriter_free(&packer.placing);
    TnSym number = index_number(matmul->n), step = index_at(matmul->k, -1);
    TnSym loops[] = {coded->panel, coded->group, coded->word, coded->step, coded->column};
    TnSym at[] = {sym_floordiv(number, width), group, sym_floordiv(step, coded->word_steps),
                  sym_mod(step, coded->word_steps), sym_mod(number, width)};
    TnIndex from = index_of(graph, TN_COUNT_OF(loops), loops), to = index_of(graph, TN_COUNT_OF(at), at);
    tn_note_panels(planner, matmul, packer.codes, s_cast(tn_substitute(packer.code, from, to), packer.codes->dtype));
    return tn_substitute(coded->value, from, to);
}

static TnByteProduct product_for(const TnProcessor *cpu, int bits) {
    if (cpu->has_byte_dot)
        return cpu->is_x86 ? TN_BY_VNNI : TN_BY_SDOT;
    return !cpu->is_x86 || !cpu->has_fma ? TN_BY_LANES : bits == 4 ? TN_BY_PAIRS : TN_BY_HALVES;
}

// Where the instructions take only signed bytes or only unsigned ones, the other kind is moved by 128, and the epilogue
// takes off what that adds to each column.
static void pack_integer_lhs(TnPlanner *planner, TnKernel *kernel, TnCodedPanels *coded, TnScalar rhs) {
    TnMatmul *matmul = &kernel->matmul;
    TnScalar bytes = matmul->lhs->operands[0], always = tn_bool(rhs->graph, true);
    bool is_signed = bytes->dtype == TN_DTYPE_I8;
    coded->has_signed_lhs = coded->product <= TN_BY_HALVES ? is_signed : coded->product == TN_BY_SDOT;
    int shift = coded->has_signed_lhs == is_signed ? 0 : is_signed ? 128 : -128;
    kernel->schedule.lhs = TN_READ_IN_PLACE;
    if (!tn_direct_row_stride(&(TnMatmul){.lhs = bytes, .m = matmul->m, .k = matmul->k})) {
        TnIndex loops = index_concat(matmul->m, matmul->k);
        bytes = tn_load(tn_plan_array(planner, loops, bytes->dtype, bytes), loops, always);
        kernel->schedule.lhs = TN_PACKED_BEFORE;
    }
    if (shift || coded->product == TN_BY_HALVES)
        kernel->schedule.lhs = TN_PACKED_IN_KERNEL;
    TnScalar sum = shift ? s_mul(s_reduce_over(TN_SUM, matmul->k, matmul->rhs), shift) : NULL;
    tn_replace_operands(kernel, shift ? s_add(s_cast(bytes, rhs->dtype), shift) : s_cast(bytes, rhs->dtype), rhs);
    matmul->lhs = bytes;
    if (!shift)
        return;
    TnScalar excess = tn_load(tn_plan_array(planner, matmul->n, sum->dtype, sum), matmul->n, always);
    TnRewriter rewriter = {0};
    tn_map_put(&rewriter.done, matmul->dot, s_sub(matmul->dot, excess));
    kernel->value = tn_rewrite(&rewriter, kernel->value);
    tn_rewriter_free(&rewriter);
}

void tn_pack_codes(const TnProcessor *cpu, TnPlanner *planner, TnKernel *kernel) {
    TnMatmul *matmul = &kernel->matmul;
    TnSchedule *schedule = &kernel->schedule;
    TnScalar codes = codes_of(matmul);
    TnCodedPanels *coded = TN_NEW(&codes->graph->arena, TnCodedPanels);
    coded->bits = has_nibbles(matmul, codes) ? 4 : 8;
    bool is_integer = is_integer_product(matmul, codes, coded->bits == 4);
    coded->product = is_integer ? product_for(cpu, coded->bits) : TN_BY_DECODING;
    coded->word_steps = coded->bits == 4 ? NIBBLE_STEPS : is_integer ? TN_WORD_BYTES : 1;
    coded->bias = coded->bits == 4 && is_integer && codes->dtype == TN_DTYPE_I8 ? 8 : 0;
    TnScalar rhs = pack_rhs(planner, matmul, coded, schedule->tile.n);
    matmul->coded = coded;
    schedule->panel_stride = schedule->tile.n;
    schedule->rhs = coded->codes->array->is_constant ? TN_PACKED_AT_LOAD : TN_PACKED_BEFORE;
    if (!is_integer) {
        tn_replace_operands(kernel, matmul->lhs, rhs);
        schedule->lhs = tn_direct_row_stride(matmul) ? TN_READ_IN_PLACE : TN_PACKED_IN_KERNEL;
        return;
    }
    // Unpacking and products in several instructions take registers from the tile.
    int most_rows = !cpu->has_byte_dot || cpu->vector_registers < 32 ? 4 : coded->bits == 4 ? 5 : 6;
    schedule->tile.m = schedule->tile.m < most_rows ? schedule->tile.m : most_rows;
    pack_integer_lhs(planner, kernel, coded, rhs);
}
