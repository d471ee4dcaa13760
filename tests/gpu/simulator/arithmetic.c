// PTX's instructions on registers.
#include "tests/gpu/simulator/simulator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_real(TnDtype type) { return tn_dtype_in(type, TN_FLOATS); }
static bool is_signed(TnDtype type) { return tn_dtype_in(type, TN_SIGNED_INTS); }
static int width_of(TnDtype type) { return type == TN_DTYPE_BOOL ? 1 : 8 * tn_dtype_bytes(type); }
static uint64_t low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : (1ULL << count) - 1; }

double real_of(TnDtype type, uint64_t bits) { return tn_element_real(type, &bits, 0); }

uint64_t bits_of(TnDtype type, double value) {
    if (type != TN_DTYPE_F32)
        return tn_float_bits(type, value);
    uint32_t bits = 0;
    memcpy(&bits, &(float){(float)value}, sizeof bits);
    return bits;
}

uint64_t fitted(TnDtype type, uint64_t bits) {
    int spare = 64 - width_of(type);
    return is_signed(type) ? (uint64_t)((int64_t)(bits << spare) >> spare) : bits << spare >> spare;
}

static bool compare(const Instruction *in, bool is_less, bool is_equal, bool is_unordered) {
    if (is_unordered)
        return HAS(in, equ) || HAS(in, neu) || HAS(in, ltu) || HAS(in, leu) || HAS(in, gtu) || HAS(in, geu) ||
               HAS(in, nan);
    if (HAS(in, num))
        return true;
    if (is_equal)
        return HAS(in, eq) || HAS(in, equ) || HAS(in, le) || HAS(in, leu) || HAS(in, ge) || HAS(in, geu);
    if (HAS(in, ne) || HAS(in, neu))
        return true;
    return is_less ? HAS(in, lt) || HAS(in, ltu) || HAS(in, le) || HAS(in, leu)
                   : HAS(in, gt) || HAS(in, gtu) || HAS(in, ge) || HAS(in, geu);
}

static double flushed(const Instruction *in, double x) { return HAS(in, ftz) && fabs(x) < 0x1p-126 ? 0 * x : x; }

static double compute_real(const Instruction *in, double a, double b, double c) {
    switch (in->opcode) {
    case OP_abs: return fabs(a);
    case OP_neg: return -a;
    case OP_add: return a + b;
    case OP_sub: return a - b;
    case OP_mul: return a * b;
    case OP_div: return a / b;
    case OP_rcp: return 1 / a;
    case OP_sqrt: return sqrt(a);
    case OP_fma: return in->type == TN_DTYPE_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    case OP_ex2: return flushed(in, exp2(a));
    case OP_lg2: return log2(flushed(in, a));
    case OP_copysign: return copysign(b, a);
    case OP_max: return HAS(in, NaN) && isunordered(a, b) ? NAN : fmax(a, b);
    case OP_min: return HAS(in, NaN) && isunordered(a, b) ? NAN : fmin(a, b);
    default: abort();
    }
}

static uint64_t convert(const Instruction *in, uint64_t bits) {
    TnDtype to = in->type, from = in->source_type;
    if (!is_real(from)) {
        bits = fitted(from, bits);
        if (to == TN_DTYPE_F32)
            return bits_of(to, is_signed(from) ? (float)(int64_t)bits : (float)bits);
        return is_real(to) ? bits_of(to, is_signed(from) ? (double)(int64_t)bits : (double)bits) : fitted(to, bits);
    }
    double x = real_of(from, bits);
    x = HAS(in, rni) ? rint(x) : HAS(in, rzi) ? trunc(x) : HAS(in, rmi) ? floor(x) : HAS(in, rpi) ? ceil(x) : x;
    if (is_real(to))
        return bits_of(to, x);
    uint64_t highest = low_bits((uint64_t)width_of(to) - is_signed(to)), lowest = is_signed(to) ? ~highest : 0;
    return isnan(x)                       ? 0
           : x >= (double)highest         ? highest
           : x <= (double)(int64_t)lowest ? lowest
           : x < 0                        ? (uint64_t)(int64_t)x
                                          : (uint64_t)x;
}

static uint64_t multiply(const Instruction *in, uint64_t a, uint64_t b) {
    if (!HAS(in, hi))
        return a * b;
    unsigned __int128 product =
        is_signed(in->type) ? (unsigned __int128)((__int128)(int64_t)a * (int64_t)b) : (unsigned __int128)a * b;
    return (uint64_t)(product >> width_of(in->type));
}

static uint64_t divide(const Instruction *in, uint64_t a, uint64_t b) {
    if (b == 0 || (is_signed(in->type) && b == UINT64_MAX))
        return in->opcode == OP_div ? -a : 0;
    uint64_t quotient = is_signed(in->type) ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
    return in->opcode == OP_div ? quotient : a - quotient * b;
}

static uint64_t shift_right(TnDtype type, uint64_t a, uint64_t count) {
    return is_signed(type) ? (uint64_t)((int64_t)a >> (count < 63 ? count : 63)) : count < 64 ? a >> count : 0;
}

static uint64_t extract_field(TnDtype type, uint64_t a, uint64_t start, uint64_t length) {
    uint64_t field = shift_right(type, a, start) & low_bits(length);
    return is_signed(type) && length && field >> (length - 1) ? field | ~low_bits(length) : field;
}

static uint64_t permute(uint64_t bytes, uint64_t picks) {
    uint64_t result = 0;
    for (int i = 0; i < 4; i++, picks >>= 4) {
        uint64_t byte = bytes >> 8 * (picks & 7) & 0xff;
        result |= (picks & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    }
    return result;
}

static uint64_t look_up_bits(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (int i = 0; i < 8; i++)
        result |= table >> i & 1 ? (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c) : 0;
    return result;
}

static uint64_t compute_integer(const Instruction *in, const uint64_t *raw) {
    uint64_t a = fitted(in->type, raw[0]), b = fitted(in->type, raw[1]), count = (uint32_t)raw[1];
    bool is_less = is_signed(in->type) ? (int64_t)a < (int64_t)b : a < b;
    switch (in->opcode) {
    case OP_abs: return (int64_t)a < 0 ? -a : a;
    case OP_neg: return -a;
    case OP_not: return ~a;
    case OP_add: return a + b;
    case OP_sub: return a - b;
    case OP_mul: return multiply(in, a, b);
    case OP_mad: return multiply(in, a, b) + raw[2];
    case OP_div:
    case OP_rem: return divide(in, a, b);
    case OP_and: return a & b;
    case OP_or: return a | b;
    case OP_xor: return a ^ b;
    case OP_shl: return count < 64 ? a << count : 0;
    case OP_shr: return shift_right(in->type, a, count);
    case OP_shf: return HAS(in, l) ? (b << 32 | a) << (raw[2] & 31) >> 32 : (b << 32 | a) >> (raw[2] & 31);
    case OP_min: return is_less ? a : b;
    case OP_max: return is_less ? b : a;
    case OP_clz: return (uint64_t)(a ? __builtin_clzll(a) : 64) - 64 + width_of(in->type);
    case OP_bfe: return extract_field(in->type, a, count & 0xff, raw[2] & 0xff);
    case OP_bfi: return b ^ ((b ^ a << (raw[2] & 63)) & low_bits(raw[3] & 0xff) << (raw[2] & 63));
    case OP_lop3: return look_up_bits(a, b, raw[2], raw[3]);
    case OP_prmt: return permute(b << 32 | a, raw[2]);
    case OP_setp: return compare(in, is_less, a == b, false);
    default: abort();
    }
}

static uint64_t multiply_add_halves(TnDtype type, const uint64_t *a) {
    uint64_t word = 0;
    for (int at = 0; at < 32; at += 16)
        word |= bits_of(type, fma(real_of(type, a[0] >> at), real_of(type, a[1] >> at), real_of(type, a[2] >> at)))
                << at;
    return word;
}

uint64_t compute(const Instruction *in, const uint64_t *a) {
    if (in->opcode == OP_mov || in->opcode == OP_selp)
        return fitted(in->type, in->opcode == OP_mov || a[2] ? a[0] : a[1]);
    if (in->opcode == OP_fma && (HAS(in, bf16x2) || HAS(in, f16x2)))
        return multiply_add_halves(HAS(in, f16x2) ? TN_DTYPE_F16 : TN_DTYPE_BF16, a);
    if (HAS(in, bf16x2))
        return bits_of(TN_DTYPE_BF16, real_of(TN_DTYPE_F32, a[0])) << 16 |
               bits_of(TN_DTYPE_BF16, real_of(TN_DTYPE_F32, a[1]));
    if (in->opcode == OP_cvt)
        return convert(in, a[0]);
    if (!is_real(in->type))
        return HAS(in, wide) ? compute_integer(in, a) : fitted(in->type, compute_integer(in, a));
    double x = real_of(in->type, a[0]), y = real_of(in->type, a[1]);
    return in->opcode == OP_setp ? compare(in, x < y, x == y, isunordered(x, y))
                                 : bits_of(in->type, compute_real(in, x, y, real_of(in->type, a[2])));
}
