// The SSA IR, shaped like MLIR's: ops with operands, results, attributes, regions and a location.
//
// Everything lives in the module's arena, so an erased op stays readable. An op with a schema has one operand for each
// parameter, defaults included, and one result for each of the schema's; a `Tensor[]` result is one list value.
#pragma once

#include "dialect/type.h"
#include "support/blob.h"
#include "support/layout_query.h"

typedef struct TnModule TnModule;
typedef struct TnOp TnOp;
typedef struct TnBlock TnBlock;
typedef struct TnValue TnValue;

// The ops that give a program its structure. All others are TN_OP_OTHER, and are told apart by schema or name.
#define TN_STRUCTURAL_OPS(X) \
    X(MODULE, "builtin.module") \
    X(FUNC, "func.func") /* sym_name; the entry block has the arguments; result types in function_results */ \
    X(CALL, "func.call") /* callee */ \
    X(RETURN, "func.return") \
    X(CONSTANT_INT, "torch.constant.int") /* this and the other constants and literals: value */ \
    X(CONSTANT_FLOAT, "torch.constant.float") \
    X(CONSTANT_NUMBER, "torch.constant.number") \
    X(CONSTANT_BOOL, "torch.constant.bool") \
    X(CONSTANT_STRING, "torch.constant.str") \
    X(CONSTANT_DEVICE, "torch.constant.device") \
    X(CONSTANT_NONE, "torch.constant.none") \
    X(VALUE_LITERAL, "torch.vtensor.literal") \
    X(LITERAL, "torch.tensor.literal") \
    X(LIST, "torch.prim.ListConstruct") \
    X(LIST_UNPACK, "torch.prim.ListUnpack") \
    X(TUPLE, "torch.prim.TupleConstruct") \
    X(TUPLE_UNPACK, "torch.prim.TupleUnpack") \
    X(IF, "torch.prim.If") \
    X(IF_YIELD, "torch.prim.If.yield") \
    X(LOOP, "torch.prim.Loop") /* operands: trip limit, condition, carried; block: iteration, carried */ \
    X(LOOP_CONDITION, "torch.prim.Loop.condition") \
    X(SCAN, "tenon.scan")   /* carry_count, input_count; operands and block: carried, inputs (sliced along 0) */ \
    X(YIELD, "tenon.yield") /* ends a scan's body: carried, then slices of the outputs */ \
    X(STATIC_CAST, "torch.tensor_static_info_cast") \
    X(DEREFINE, "torch.derefine") \
    X(COPY_TO_TENSOR, "torch.copy.to_tensor") \
    X(COPY_TO_VALUE, "torch.copy.to_vtensor") \
    X(OVERWRITE, "torch.overwrite.tensor.contents") /* operands: the value, the tensor it overwrites */ \
    X(SYMBOLIC_INT, "torch.symbolic_int") \
    X(BIND_SHAPE, "torch.bind_symbolic_shape") \
    X(TILE_FOR, "tile.for") /* this and the rest: see dialect/tile.h */ \
    X(TILE_YIELD, "tile.yield") \
    X(TILE_LOAD, "tile.load") \
    X(TILE_STORE, "tile.store") \
    X(TILE_ID, "tile.id") \
    X(TILE_BEGIN, "tile.begin") \
    X(TILE_SIZE, "tile.size")

#define TN_OP_ENUMERATOR(kind, name) TN_OP_##kind,
typedef enum { TN_OP_OTHER, TN_STRUCTURAL_OPS(TN_OP_ENUMERATOR) } TnOpKind;
#undef TN_OP_ENUMERATOR

// The contents of a tensor literal or a weight. Booleans take a byte each.
typedef struct TnTensorData {
    TnDtype dtype;
    int rank;
    const int64_t *sizes;
    const int64_t *strides; // in elements; all 0 for a splat
    const void *bytes;      // the first element, possibly unaligned; NULL if the data is elided or was not loaded
    const char *name;       // a weight's or a resource's; may be NULL
    TnBlob *blob;           // holds `bytes`, and is among the module's; may be NULL
    bool is_in_state_dict;  // a parameter or a buffer, and not a constant that tracing met
    bool is_parameter, requires_grad;
    TnTensorDevice device;
    bool is_signless; // its integers are printed as i64, and not as si64 or ui64
    // What PyTorch calls storage_offset(), and for an input's guards, _base. That may be NULL.
    int64_t storage_offset;
    const struct TnTensorData *base;
    const char *outer_name; // of the weight that wraps this one, if it is inside a tensor subclass; else NULL
} TnTensorData;

typedef enum {
    TN_ATTRIBUTE_UNIT,
    TN_ATTRIBUTE_BOOL,
    TN_ATTRIBUTE_INT,
    TN_ATTRIBUTE_FLOAT,
    TN_ATTRIBUTE_STRING,
    TN_ATTRIBUTE_SYMBOL, // @name, in `string`
    TN_ATTRIBUTE_TYPE,
    TN_ATTRIBUTE_ARRAY,      // `items`, without names
    TN_ATTRIBUTE_DICTIONARY, // `items`
    TN_ATTRIBUTE_TENSOR,
    TN_ATTRIBUTE_OPAQUE, // any other attribute, known only by its `spelling`
} TnAttributeKind;

typedef struct TnAttribute {
    const char *name;
    TnAttributeKind kind;
    int count; // of items
    union {
        int64_t integer;
        double real;
        const char *string;
        const TnType *type;
        const struct TnAttribute *items;
        const TnTensorData *tensor;
    };
    const char *spelling; // how the input wrote it, where the fields above would lose something; printed as it is
    bool is_property;     // generic form has it in <{...}>
} TnAttribute;

typedef struct TnUse {
    TnValue *value;
    TnOp *user;
    struct TnUse *next, **link; // in the value's list of uses
} TnUse;

struct TnValue {
    const TnType *type;
    const char *name; // interned, without the %; NULL if it has none
    TnOp *op;         // NULL for a block argument
    TnBlock *block;   // NULL for a result
    TnUse *uses;
    const TnInfo *declared;          // the symbolic type that an exported graph recorded or the user gave; usually NULL
    const TnInfo *info;              // what inference found; NULL before it ran
    const struct TnWholeType *whole; // with its strides, aliases and gradient (infer/memory.h); may be NULL
    TnDtypeSet traced;               // the dtype that PyTorch recorded for it; 0 if there is none
    const TnOrigin *origin;          // of a block argument that has a loc(...)
    int id;                          // unique in the module and below its value_count: an index for side tables
};

typedef struct TnRegion {
    TnBlock *first; // NULL if the region is empty; only other dialects use more than one block
} TnRegion;

struct TnBlock {
    TnOp *parent;
    TnBlock *next;
    TnOp *first, *last;
    TN_VECTOR(TnValue *) arguments;
    const char *label;
};

// How the input wrote an op. One that Tenon made has no syntax yet.
typedef enum { TN_SYNTAX_NONE, TN_SYNTAX_CUSTOM, TN_SYNTAX_GENERIC } TnSyntax;

struct TnOp {
    const char *name; // interned: "torch.aten.add.Tensor", with no ".default", even if written as a torch.operator
    const TnSchema *schema; // NULL if no row has that name, or if the operands or results do not fit it in number
    TnOpKind kind;
    TnSyntax syntax;
    bool is_operator;     // written as `torch.operator "name"`
    bool is_without_grad; // it runs under torch.no_grad()
    bool is_ill_typed;    // inference rejected it: passes leave it alone
    int operand_count, result_count, attribute_count, region_count;
    TnUse *operands;
    TnValue *results;
    TnAttribute *attributes;
    TnRegion *regions;
    TnBlock *parent;
    TnOp *previous, *next;
    TnLocation location;
};

// Of the entry function: conditions on its arguments, as an array of Python expressions such as "arg0.size(1) % 8 ==
// 0".
#define TN_GUARDS_ATTRIBUTE "tenon.guards"

// Also of the entry function, each a string: torch.get_default_dtype() if that is not float32, and the device whose
// rules hold for tensors that name none, if that is not the CPU.
#define TN_DEFAULT_DTYPE_ATTRIBUTE "tenon.default_dtype"
#define TN_DEVICE_ATTRIBUTE "tenon.device"

// An ONNX node, as torch-mlir writes one: `torch.operator "onnx.Add"`. It has no effect but its results.
static inline bool tn_is_onnx_node(const TnOp *op) { return op->is_operator && tn_starts_with(op->name, "onnx."); }

// A condition on the inputs that the program or the user states: an export's guard, or an assumption. Compiled code
// checks each one on entry.
typedef struct TnGuard {
    TnSym condition;  // NULL if it is not understood, and then the module cannot be compiled
    const char *text; // as it was stated
    TnLocation location;
    bool is_only_checked; // inference does not assume it
} TnGuard;

typedef struct TnLayoutSymbol {
    TnSym symbol;
    TnLayoutQuery query;
} TnLayoutSymbol;

// An entry of an MLIR file's {-# section: { owner: { name: text } } #-}. The text lies in the source.
typedef struct TnResource {
    const char *section, *owner, *name; // interned
    const char *text;
    size_t length;
} TnResource;

// The ways in which a program traced from Python differs from torch-mlir's IR, for which they are all false.
typedef struct TnConventions {
    bool has_strict_shapes; // a symbolic size is never broadcast or squeezed away
    bool types_are_records; // the types written on results were seen at example sizes, and bind nothing
    bool writes_values;     // ops write to value tensors, and one with no rule may write to any
    bool has_python_names;  // values have no %, ops have module paths, and parameters are marked
    bool has_strides;       // value tensors have them, as in eager PyTorch
} TnConventions;

#define TN_TRACED ((TnConventions){true, true, true, true, true})

// The inputs whose strides, and whose storage offsets, functionalisation has relied on: a bit for each position.
typedef struct TnLayoutReliance {
    uint64_t strides, offsets;
    bool reshaped; // an op such as `t_` changes one's sizes or strides for the caller too
} TnLayoutReliance;

struct TnModule {
    TnContext *context;
    TnArena arena;
    TnSymPool *symbols;
    TnOp *top; // a builtin.module with one block
    int value_count;
    TnConventions conventions;
    bool is_rewritten; // by a pass, so its tensors need no longer have the strides and devices that eager PyTorch gives
    TnLayoutReliance layout_reliance;
    TN_VECTOR(TnGuard) guards;                // hold at the start of the entry function
    TN_VECTOR(TnLayoutSymbol) layout_symbols; // that the guards mention
    bool has_read_guards;                     // from the attribute
    bool waives_type_assertions;              // inference is asking what if, so it skips an export's own
    bool has_expanded_nodes;      // formulas have replaced ONNX nodes, and rest on the types of the arguments
    bool has_replaceable_weights; // its code will get its weights from a file, and must not rest on their values
    TN_VECTOR(TnBlob *) blobs;    // a reference to each
    TN_VECTOR(TnResource) resources;
    // Lists, the latest first: those that the inputs are compiled for, and those that they were traced with.
    const struct TnInputStrides *input_strides, *recorded_strides;
    bool takes_values; // its inputs come from files, so their strides mean nothing and need no guard
};

TnModule *tn_module_create(TnContext *context);
void tn_module_destroy(TnModule *module);
// Lets go of the blobs, after which the data of its literals must not be read.
void tn_module_release_weights(TnModule *module);
static inline TnBlock *tn_module_body(const TnModule *module) { return module->top->regions[0].first; }

// A new op in no block. `name` decides its kind and schema. A NULL operand is one to be set later.
TnOp *tn_op_create(TnModule *module, const char *name, TnLocation location, int operand_count, TnValue *const *operands,
                   int result_count, const TnType *const *result_types, int region_count);
// Puts a detached op before `before`, or at the end of `block` if that is NULL.
void tn_op_insert(TnOp *op, TnBlock *block, TnOp *before);
void tn_op_detach(TnOp *op);
// Detaches the op and drops the uses that it and the ops inside it make.
void tn_op_erase(TnOp *op);
// A detached deep copy. `mapping` takes old values to new ones, and gains those that the op defines.
TnOp *tn_op_clone(TnModule *module, const TnOp *op, TnMap *mapping);

static inline TnValue *tn_operand(const TnOp *op, int index) { return op->operands[index].value; }
static inline TnBlock *tn_op_block(const TnOp *op, int region) { return op->regions[region].first; }
// The operand for the schema's parameter of that name, or NULL.
TnValue *tn_operand_named(const TnOp *op, const char *name);
void tn_op_set_operand(TnOp *op, int index, TnValue *value);
void tn_op_set_operands(TnModule *module, TnOp *op, int count, TnValue *const *operands);
void tn_value_replace_uses(TnValue *value, TnValue *replacement);

// Whether it unpacks a list or a tuple, or takes one item of it.
bool tn_op_takes_items(const TnOp *op);

const TnAttribute *tn_op_attribute(const TnOp *op, const char *name);        // NULL if absent
const char *tn_op_string(const TnOp *op, const char *name);                  // of a string or symbol attribute, or NULL
void tn_op_set_attribute(TnModule *module, TnOp *op, TnAttribute attribute); // the name is copied
void tn_op_remove_attribute(TnOp *op, const char *name);

TnBlock *tn_block_append(TnModule *module, TnOp *op, int region);
TnValue *tn_block_add_argument(TnModule *module, TnBlock *block, const TnType *type, const char *name);

// The op after this one in a walk of everything inside `root`, parents first; NULL at the end. Start with op = root.
TnOp *tn_op_walk(const TnOp *root, const TnOp *op);

// Neither loop survives the removal of its current item.
#define TN_EACH_OP(op, block) for (TnOp *op = (block)->first; op; op = op->next)
#define TN_EACH_USE(use, value) for (TnUse *use = (value)->uses; use; use = use->next)
