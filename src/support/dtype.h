// PyTorch's element types, sets of them, and their promotion.
#pragma once

#include "support/memory.h"

typedef enum {
    TN_DTYPE_U8,
    TN_DTYPE_I8,
    TN_DTYPE_I16,
    TN_DTYPE_I32,
    TN_DTYPE_I64,
    TN_DTYPE_F16,
    TN_DTYPE_F32,
    TN_DTYPE_F64,
    TN_DTYPE_C32,
    TN_DTYPE_C64,
    TN_DTYPE_C128,
    TN_DTYPE_BOOL,
    TN_DTYPE_QINT8,
    TN_DTYPE_QUINT8,
    TN_DTYPE_QINT32,
    TN_DTYPE_BF16,
    TN_DTYPE_F8_E5M2,
    TN_DTYPE_F8_E4M3FN,
    TN_DTYPE_F8_E5M2FNUZ,
    TN_DTYPE_F8_E4M3FNUZ,
    TN_DTYPE_F8_E8M0FNU,
    TN_DTYPE_U16,
    TN_DTYPE_U32,
    TN_DTYPE_U64,
    TN_DTYPE_BC32,
    TN_DTYPE_COUNT,
    TN_DTYPE_NONE = TN_DTYPE_COUNT, // unknown, absent or invalid
} TnDtype;

typedef uint32_t TnDtypeSet;

#define TN_DTYPE_BIT(dtype) ((TnDtypeSet)1 << (dtype))
#define TN_ONLY(name) TN_DTYPE_BIT(TN_DTYPE_##name)

enum {
    TN_ANY_DTYPE = TN_DTYPE_BIT(TN_DTYPE_COUNT) - 1,
    TN_BOOLS = TN_ONLY(BOOL),
    TN_SIGNED_INTS = TN_ONLY(I8) | TN_ONLY(I16) | TN_ONLY(I32) | TN_ONLY(I64),
    TN_WIDE_UNSIGNED = TN_ONLY(U16) | TN_ONLY(U32) | TN_ONLY(U64),
    TN_INTS = TN_SIGNED_INTS | TN_ONLY(U8) | TN_WIDE_UNSIGNED,
    TN_HALVES = TN_ONLY(F16) | TN_ONLY(BF16),
    TN_FLOAT8S =
        TN_ONLY(F8_E5M2) | TN_ONLY(F8_E4M3FN) | TN_ONLY(F8_E5M2FNUZ) | TN_ONLY(F8_E4M3FNUZ) | TN_ONLY(F8_E8M0FNU),
    TN_FLOATS = TN_HALVES | TN_FLOAT8S | TN_ONLY(F32) | TN_ONLY(F64),
    TN_COMPLEXES = TN_ONLY(C32) | TN_ONLY(BC32) | TN_ONLY(C64) | TN_ONLY(C128),
    TN_QUANTIZED = TN_ONLY(QINT8) | TN_ONLY(QUINT8) | TN_ONLY(QINT32),
};

typedef struct TnDtypeFacts {
    const char *name;        // "float32"
    const char *short_name;  // "f32"
    const char *mlir_name;   // "f32", "si64", "complex<f32>"
    const char *safetensors; // "F32"; NULL if that format has none
    int bytes;
    int scalar_type; // c10's number, which the torch dialect uses
    int export_code; // the number in an exported graph; 0 if there is none
} TnDtypeFacts;

// TN_DTYPE_NONE has facts too: it is called "unknown" and "unk".
const TnDtypeFacts *tn_dtype_facts(TnDtype dtype);
static inline const char *tn_dtype_name(TnDtype dtype) { return tn_dtype_facts(dtype)->name; }
static inline int tn_dtype_bytes(TnDtype dtype) { return tn_dtype_facts(dtype)->bytes; }
static inline bool tn_dtype_in(TnDtype dtype, TnDtypeSet set) { return (TN_DTYPE_BIT(dtype) & set) != 0; }

// Each of these gives TN_DTYPE_NONE if there is no such dtype.
TnDtype tn_dtype_named(const char *name, size_t length); // by any of its names
TnDtype tn_dtype_of_scalar_type(int64_t number);
TnDtype tn_dtype_of_export_code(int64_t number);
TnDtype tn_dtype_single(TnDtypeSet set);        // the only member
TnDtype tn_dtype_promote(TnDtype a, TnDtype b); // torch.promote_types
TnDtype tn_dtype_complex_of(TnDtype dtype);

TnDtype tn_dtype_real_of(TnDtype dtype);          // a dtype that is not complex is its own
bool tn_dtype_can_cast(TnDtype from, TnDtype to); // torch.can_cast
// "float32", "int32 or int64", "a floating-point or complex dtype"
const char *tn_dtype_set_text(TnArena *arena, TnDtypeSet set);
