// The table of dtypes, and PyTorch's promotion lattice.
#include "support/dtype.h"

#include "support/text.h"

#include <string.h>

static const TnDtypeFacts facts[TN_DTYPE_COUNT + 1] = {
    [TN_DTYPE_U8] = {"uint8", "u8", "ui8", "U8", .bytes = 1, .scalar_type = 0, .export_code = 1},
    [TN_DTYPE_I8] = {"int8", "i8", "si8", "I8", .bytes = 1, .scalar_type = 1, .export_code = 2},
    [TN_DTYPE_I16] = {"int16", "i16", "si16", "I16", .bytes = 2, .scalar_type = 2, .export_code = 3},
    [TN_DTYPE_I32] = {"int32", "i32", "si32", "I32", .bytes = 4, .scalar_type = 3, .export_code = 4},
    [TN_DTYPE_I64] = {"int64", "i64", "si64", "I64", .bytes = 8, .scalar_type = 4, .export_code = 5},
    [TN_DTYPE_F16] = {"float16", "f16", "f16", "F16", .bytes = 2, .scalar_type = 5, .export_code = 6},
    [TN_DTYPE_F32] = {"float32", "f32", "f32", "F32", .bytes = 4, .scalar_type = 6, .export_code = 7},
    [TN_DTYPE_F64] = {"float64", "f64", "f64", "F64", .bytes = 8, .scalar_type = 7, .export_code = 8},
    [TN_DTYPE_C32] = {"complex32", "c32", "complex<f16>", .bytes = 4, .scalar_type = 8, .export_code = 9},
    [TN_DTYPE_C64] = {"complex64", "c64", "complex<f32>", "C64", .bytes = 8, .scalar_type = 9, .export_code = 10},
    [TN_DTYPE_C128] = {"complex128", "c128", "complex<f64>", .bytes = 16, .scalar_type = 10, .export_code = 11},
    [TN_DTYPE_BOOL] = {"bool", "bool", "i1", "BOOL", .bytes = 1, .scalar_type = 11, .export_code = 12},
    [TN_DTYPE_QINT8] = {"qint8", "qint8", "!torch.qint8", .bytes = 1, .scalar_type = 12},
    [TN_DTYPE_QUINT8] = {"quint8", "quint8", "!torch.quint8", .bytes = 1, .scalar_type = 13},
    [TN_DTYPE_QINT32] = {"qint32", "qint32", "!torch.qint32", .bytes = 4, .scalar_type = 14},
    [TN_DTYPE_BF16] = {"bfloat16", "bf16", "bf16", "BF16", .bytes = 2, .scalar_type = 15, .export_code = 13},
    [TN_DTYPE_F8_E5M2] = {"float8_e5m2", "f8e5m2", "f8E5M2", "F8_E5M2", .bytes = 1, .scalar_type = 23,
                          .export_code = 30},
    [TN_DTYPE_F8_E4M3FN] = {"float8_e4m3fn", "f8e4m3fn", "f8E4M3FN", "F8_E4M3", .bytes = 1, .scalar_type = 24,
                            .export_code = 29},
    [TN_DTYPE_F8_E5M2FNUZ] = {"float8_e5m2fnuz", "f8e5m2fnuz", "f8E5M2FNUZ", "F8_E5M2FNUZ", .bytes = 1,
                              .scalar_type = 25, .export_code = 32},
    [TN_DTYPE_F8_E4M3FNUZ] = {"float8_e4m3fnuz", "f8e4m3fnuz", "f8E4M3FNUZ", "F8_E4M3FNUZ", .bytes = 1,
                              .scalar_type = 26, .export_code = 31},
    [TN_DTYPE_F8_E8M0FNU] = {"float8_e8m0fnu", "f8e8m0fnu", "f8E8M0FNU", "F8_E8M0", .bytes = 1, .scalar_type = 44,
                             .export_code = 33},
    [TN_DTYPE_U16] = {"uint16", "u16", "ui16", "U16", .bytes = 2, .scalar_type = 27, .export_code = 28},
    [TN_DTYPE_U32] = {"uint32", "u32", "ui32", "U32", .bytes = 4, .scalar_type = 28, .export_code = 34},
    [TN_DTYPE_U64] = {"uint64", "u64", "ui64", "U64", .bytes = 8, .scalar_type = 29, .export_code = 35},
    [TN_DTYPE_BC32] = {"bcomplex32", "bc32", "complex<bf16>", .bytes = 4, .scalar_type = 46},
    [TN_DTYPE_NONE] = {"unknown", "unk", "unk", .scalar_type = -1},
};

const TnDtypeFacts *tn_dtype_facts(TnDtype dtype) { return &facts[dtype]; }

static bool spells(const char *candidate, const char *name, size_t length) {
    return candidate && length && candidate[0] == name[0] && strlen(candidate) == length &&
           memcmp(candidate, name, length) == 0;
}

TnDtype tn_dtype_named(const char *name, size_t length) {
    for (TnDtype dtype = 0; dtype < TN_DTYPE_COUNT; dtype++)
        if (spells(facts[dtype].name, name, length) || spells(facts[dtype].short_name, name, length) ||
            spells(facts[dtype].mlir_name, name, length) || spells(facts[dtype].safetensors, name, length))
            return dtype;
    return TN_DTYPE_NONE;
}

TnDtype tn_dtype_of_scalar_type(int64_t number) {
    for (TnDtype dtype = 0; dtype < TN_DTYPE_COUNT; dtype++)
        if (facts[dtype].scalar_type == number)
            return dtype;
    return TN_DTYPE_NONE;
}

TnDtype tn_dtype_of_export_code(int64_t number) {
    for (TnDtype dtype = 0; dtype < TN_DTYPE_COUNT; dtype++)
        if (number != 0 && facts[dtype].export_code == number)
            return dtype;
    return TN_DTYPE_NONE;
}

TnDtype tn_dtype_single(TnDtypeSet set) {
    return set && !(set & (set - 1)) ? (TnDtype)__builtin_ctz(set) : TN_DTYPE_NONE;
}

TnDtype tn_dtype_complex_of(TnDtype dtype) {
    switch (dtype) {
    case TN_DTYPE_F16: return TN_DTYPE_C32;
    case TN_DTYPE_BF16: return TN_DTYPE_BC32;
    case TN_DTYPE_F32: return TN_DTYPE_C64;
    case TN_DTYPE_F64: return TN_DTYPE_C128;
    default: return tn_dtype_in(dtype, TN_COMPLEXES) ? dtype : TN_DTYPE_NONE;
    }
}

TnDtype tn_dtype_real_of(TnDtype dtype) {
    switch (dtype) {
    case TN_DTYPE_C32: return TN_DTYPE_F16;
    case TN_DTYPE_BC32: return TN_DTYPE_BF16;
    case TN_DTYPE_C64: return TN_DTYPE_F32;
    case TN_DTYPE_C128: return TN_DTYPE_F64;
    default: return dtype;
    }
}

static int category(TnDtype dtype) {
    return tn_dtype_in(dtype, TN_COMPLEXES) ? 3 : tn_dtype_in(dtype, TN_FLOATS) ? 2 : dtype != TN_DTYPE_BOOL;
}

TnDtype tn_dtype_promote(TnDtype a, TnDtype b) {
    if (a == b)
        return a;
    TnDtypeSet both = TN_DTYPE_BIT(a) | TN_DTYPE_BIT(b);
    if (both & (TN_QUANTIZED | TN_FLOAT8S | TN_DTYPE_BIT(TN_DTYPE_NONE)))
        return TN_DTYPE_NONE;
    if ((both & TN_WIDE_UNSIGNED) && !(both & TN_FLOATS))
        return TN_DTYPE_NONE;
    if ((both & TN_COMPLEXES) && !(both & (TN_INTS | TN_BOOLS)))
        return tn_dtype_complex_of(tn_dtype_promote(tn_dtype_real_of(a), tn_dtype_real_of(b)));
    if (category(a) != category(b))
        return category(a) > category(b) ? a : b;
    if (facts[a].bytes != facts[b].bytes)
        return facts[a].bytes > facts[b].bytes ? a : b;
    return both == TN_HALVES ? TN_DTYPE_F32 : TN_DTYPE_I16; // neither holds the other: f16 and bf16, or u8 and i8
}

bool tn_dtype_can_cast(TnDtype from, TnDtype to) { return category(from) <= category(to); }

const char *tn_dtype_set_text(TnArena *arena, TnDtypeSet set) {
    static const struct {
        TnDtypeSet core, whole;
        const char *name;
    } groups[] = {
        {TN_SIGNED_INTS, TN_INTS, "an integer dtype"},
        {TN_HALVES | TN_ONLY(F32) | TN_ONLY(F64), TN_FLOATS, "a floating-point dtype"},
        {TN_ONLY(C64) | TN_ONLY(C128), TN_COMPLEXES, "a complex dtype"},
        {TN_QUANTIZED, TN_QUANTIZED, "a quantized dtype"},
    };
    if (set == TN_ANY_DTYPE || set == 0)
        return set ? "any dtype" : "no dtype";
    const char *parts[TN_DTYPE_COUNT];
    int count = 0;
    for (size_t i = 0; i < TN_COUNT_OF(groups); i++) {
        if ((set & groups[i].core) == groups[i].core) {
            parts[count++] = groups[i].name;
            set &= ~groups[i].whole;
        }
    }
    for (TnDtype dtype = 0; dtype < TN_DTYPE_COUNT; dtype++)
        if (tn_dtype_in(dtype, set))
            parts[count++] = facts[dtype].name;
    TnText text = {0};
    for (int i = 0; i < count; i++)
        tn_text_format(&text, "%s%s", i == 0 ? "" : i == count - 1 ? " or " : ", ", parts[i]);
    return tn_text_finish(&text, arena);
}
