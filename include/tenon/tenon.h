// Tenon's C API: read or build a PyTorch program, infer its types, run passes on it, compile it and run it.
//
// Errors.  A function that fails returns NULL, false or -1, and tenon_messages (for a runner, tenon_runner_error) says
//          why. Nothing here prints or exits. A NULL handle makes a call fail and leaves the messages as they are, so
//          a chain of calls needs one check, at its end.
// Memory.  Each _free ignores NULL, and handles may be freed in any order. Arguments are copied unless a comment says
//          that they are borrowed. A string that is returned is UTF-8 if the input was, and belongs to the handle.
// Threads. A context, with its builders and modules, serves one thread at a time, and so does a runner. Contexts share
//          nothing. Any number of threads may each run one program through a runner of their own.
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TENON_API __attribute__((visibility("default")))

// DLPack has this from version 1.0 on.
#if !defined(DLPACK_MAJOR_VERSION) && !defined(TENON_HAS_DLPACK_VERSIONED)
#define TENON_HAS_DLPACK_VERSIONED
typedef struct {
    uint32_t major, minor;
} DLPackVersion;
typedef struct DLManagedTensorVersioned {
    DLPackVersion version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TenonContext TenonContext; // the ops that are known, and the messages of the last call
typedef struct TenonModule TenonModule;   // functions in the IR. The first public one is the entry
typedef struct TenonValue TenonValue;     // a value of a module
typedef struct TenonOp TenonOp;           // an op of a module
typedef struct TenonCall TenonCall;       // a call of a custom op, as its rule sees it
typedef struct TenonBuilder TenonBuilder; // a module in the making
typedef struct TenonProgram TenonProgram; // a compiled module
typedef struct TenonState TenonState;     // a set of the weights that a program overwrites, such as a cache
typedef struct TenonRunner TenonRunner;   // one thread's settings and outputs for a program

// Such as "0.1.0".
TENON_API const char *tenon_version(void);

// Dtypes

typedef struct TenonDtype {
    const char *name, *short_name; // "float32", as PyTorch has it, and "f32"
    const char *safetensors_name;  // "F32"; NULL if that format lacks it
    int bytes;
    int scalar_type;   // its number in c10::ScalarType
    DLDataType dlpack; // with 0 bits if DLPack lacks it
    bool can_compile;  // whether a program's inputs and outputs may have it
} TenonDtype;

// Describes each dtype that Tenon knows; false past the last. The strings are static. A later version may have another
// order.
TENON_API bool tenon_dtype_at(int index, TenonDtype *dtype);

// Contexts

TENON_API TenonContext *tenon_context_new(void);
TENON_API void tenon_context_free(TenonContext *context);

// The errors and warnings of the last call that read, built, inferred, explained, rewrote or compiled: as `tenon`
// prints them, or "" if there were none. They last until the next such call.
TENON_API const char *tenon_messages(const TenonContext *context);
// The same, as an array of {"severity", "message", "location", "notes"}.
TENON_API const char *tenon_messages_json(const TenonContext *context);

// Gives a custom op its rule, for modules that are made from now on: "mylib::swiglu(Tensor x) -> Tensor" and
// "T[..., d] -> T[..., d//2]".
TENON_API bool tenon_add_rule(TenonContext *context, const char *schema, const char *signature);
// The same for each op in the text of a rule file.
TENON_API bool tenon_add_rules(TenonContext *context, const char *json);
// Gives a custom op that has a rule its formula in other ops, so that it can be decomposed and compiled:
// "mylib.swiglu" and "a, b = aten.chunk(x, 2, -1); return aten.silu(a) * b".
TENON_API bool tenon_add_formula(TenonContext *context, const char *op, const char *formula);
// Whether an op, such as "aten.add.Tensor", has a lowering or a decomposition. Some of its arguments may still be
// refused.
TENON_API bool tenon_can_compile(TenonContext *context, const char *op);

// Rules as functions
//
// A rule reads its call's arguments, and gives a type for each result. It must depend on nothing else, since it runs
// once for each answer to a question that is open, such as an unknown dtype. Asked for what has too many answers, such
// as an unknown rank, the call stops and its results are unknown. It also stops once it is found ill-typed. From then
// on each function fails, and the rule may simply return.
//
// An argument goes by its parameter's name, and an item of a list as "sizes[1]". A size is a text: a number, or a name
// that may stand in an expression such as "(z0 + 1)//2". The call and its strings last until the rule returns.

typedef void TenonRule(void *data, TenonCall *call);
// As tenon_add_rule. `data` is borrowed for as long as the context or any of its modules lives.
TENON_API bool tenon_add_rule_function(TenonContext *context, const char *schema, TenonRule *rule, void *data);

typedef enum {
    TENON_UNKNOWN = 0, // the call has stopped
    TENON_NONE = 1,
    TENON_TENSOR = 2,
    TENON_BOOL = 3,
    TENON_INT = 4,
    TENON_FLOAT = 5,
    TENON_STRING = 6,
    TENON_DTYPE = 7,
    TENON_LIST = 8,
} TenonKind;

TENON_API const char *tenon_call_parameter(TenonCall *call, int index); // its name; NULL past the last
TENON_API int tenon_call_result_count(TenonCall *call);
TENON_API TenonKind tenon_call_kind(TenonCall *call, const char *name);
TENON_API const char *tenon_call_dtype(TenonCall *call, const char *name); // of a tensor or a ScalarType: "float32"
TENON_API int tenon_call_length(TenonCall *call, const char *name);        // a tensor's rank, or a list's length
// A negative dimension counts from the end. A tensor that lacks it makes the call ill-typed.
TENON_API const char *tenon_call_size(TenonCall *call, const char *name, int dim);
// An int as a size, a bool as "0" or "1", a float's digits, or a string.
TENON_API const char *tenon_call_value(TenonCall *call, const char *name);
// A new size that depends on data. The bound may be NULL.
TENON_API const char *tenon_call_data_size(TenonCall *call, const char *at_most);
// Branches on a condition on sizes.
TENON_API bool tenon_call_holds(TenonCall *call, const char *condition);
// Makes the call ill-typed, with that message, if the condition is false, as "0" is. One that is undecided becomes a
// constraint.
TENON_API bool tenon_call_require(TenonCall *call, const char *condition, const char *message);
// Gives the next result its type: "float32[z0, 2*z1]", an int's size, or a list of these in brackets.
TENON_API bool tenon_call_give(TenonCall *call, const char *type);

// Modules

enum { TENON_SKIP_WEIGHTS = 1 }; // weights get their types only, which is enough for all but compiling and printing

// Both read MLIR text, a .pt2 archive, an exported graph's JSON or ONNX, and need the file or the bytes no more once
// they return. `name` is for messages.
TENON_API TenonModule *tenon_module_open(TenonContext *context, const char *path, unsigned flags);
TENON_API TenonModule *tenon_module_parse(TenonContext *context, const char *name, const void *bytes, size_t length,
                                          unsigned flags);
TENON_API void tenon_module_free(TenonModule *module);

// Gives a weight, such as "encoder.0.bias", its elements. They are in the host's memory and are borrowed: they must
// stay as they are until the module has been compiled or freed. A program has its own copy.
TENON_API bool tenon_set_weight(TenonModule *module, const char *name, const DLTensor *tensor);
// Overrides inputs ("x=f16[batch, 128]") and adds assumptions ("batch % 8 == 0"). Each list is NULL or ends in NULL.
// This comes before any inference. If it fails, or if tenon_run_passes does, the module can only be freed.
TENON_API bool tenon_specialize(TenonModule *module, const char *const *inputs, const char *const *assumptions);
// Runs a pipeline in MLIR's notation: "torch-shape-refinement-pipeline,cse". Values found before are no longer valid.
TENON_API bool tenon_run_passes(TenonModule *module, const char *pipeline);

// Infers every value's type. False if the program is ill-typed; it can then still be queried, explained and printed.
// The functions that need types call this if nobody has.
TENON_API bool tenon_infer(TenonModule *module);

typedef enum {
    TENON_PRINT_MLIR = 0,
    TENON_PRINT_MLIR_WITH_LOCATIONS = 1,
    TENON_PRINT_SUMMARY = 2, // as `tenon infer`
    TENON_PRINT_JSON = 3,    // as `tenon infer --json`
    TENON_PRINT_HTML = 4,    // as `tenon view`
} TenonFormat;

// The text of these two lasts until either is next called on the module. Printing an exported or built graph as MLIR
// counts as running passes.
TENON_API const char *tenon_print(TenonModule *module, TenonFormat format);
// The chain of causes of a value ("x"), one fact of it ("x.dtype", "x.rank", "x[1]") or a symbol. With a NULL query,
// the roots of all that is unknown.
TENON_API const char *tenon_explain(TenonModule *module, const char *query);
// Eager PyTorch's memory for the entry function, as JSON in bytes: {"sizes", "weights", "is_partial", "inference",
// "training", "training_with_adam", "text"}. Each use is null or {"peak", "total", "largest"}; the last gives each
// symbol's largest value within `budget`, which is such as "24GB", or NULL. The text lasts as that of tenon_print.
TENON_API const char *tenon_memory(TenonModule *module, const char *budget);

// Values of the entry function. Each of these gives NULL if there is no such value, as it does past the last.

TENON_API const TenonValue *tenon_input(TenonModule *module, int index);
TENON_API const TenonValue *tenon_result(TenonModule *module, int index);
TENON_API const TenonValue *tenon_find_value(TenonModule *module, const char *name);
// The inputs, then the results of each op in order. Start with NULL.
TENON_API const TenonValue *tenon_next_value(TenonModule *module, const TenonValue *previous);

// What is known of a value: NULL or -1 where nothing is. Strings last as long as the module.

TENON_API const char *tenon_value_name(TenonModule *module, const TenonValue *value);
TENON_API const char *tenon_value_type(TenonModule *module, const TenonValue *value);  // "f32[n, 3]"
TENON_API const char *tenon_value_dtype(TenonModule *module, const TenonValue *value); // "float32"
TENON_API int tenon_value_rank(TenonModule *module, const TenonValue *value);
TENON_API int64_t tenon_value_size(TenonModule *module, const TenonValue *value, int dim);          // if it is constant
TENON_API const char *tenon_value_size_text(TenonModule *module, const TenonValue *value, int dim); // "2*n + 1"
TENON_API const char *tenon_value_stride_text(TenonModule *module, const TenonValue *value, int dim); // in elements
TENON_API const char *tenon_value_device(TenonModule *module, const TenonValue *value);               // "cuda:0"
TENON_API int tenon_value_requires_grad(TenonModule *module, const TenonValue *value);
// The value that made its storage, which is the value itself unless it is a view or the result of a write.
TENON_API const TenonValue *tenon_value_storage(TenonModule *module, const TenonValue *value);

// Walking the IR. Each of these gives NULL, false or -1 if there is no such thing, as it does past the last. Ops last
// as values do. Infer first if types are needed too, since that replaces ONNX nodes.

TENON_API const TenonOp *tenon_entry(TenonModule *module); // a func.func, whose one region is its body
TENON_API const TenonOp *tenon_value_op(TenonModule *module, const TenonValue *value); // NULL for a region's argument
TENON_API const TenonOp *tenon_value_user(TenonModule *module, const TenonValue *value, int index); // one for each use
TENON_API const TenonOp *tenon_op_next(TenonModule *module, const TenonOp *op);                     // in its region
TENON_API const TenonOp *tenon_op_parent(TenonModule *module, const TenonOp *op);
TENON_API const char *tenon_op_name(TenonModule *module, const TenonOp *op);   // as in MLIR: "torch.aten.add.Tensor"
TENON_API const char *tenon_op_schema(TenonModule *module, const TenonOp *op); // PyTorch's, if the op has a rule
// An op with a schema has an operand for each parameter, defaults included.
TENON_API const TenonValue *tenon_op_operand(TenonModule *module, const TenonOp *op, int index);
TENON_API const char *tenon_op_operand_name(TenonModule *module, const TenonOp *op, int index);
TENON_API const TenonValue *tenon_op_result(TenonModule *module, const TenonOp *op, int index);
TENON_API const char *tenon_op_attribute_name(TenonModule *module, const TenonOp *op, int index);
TENON_API const char *tenon_op_attribute(TenonModule *module, const TenonOp *op, const char *name); // as MLIR writes it
// Describes an attribute that is a tensor, such as a literal's "value". The data is the module's, may be unaligned, and
// is NULL if it was not read.
TENON_API bool tenon_op_tensor(TenonModule *module, const TenonOp *op, const char *name, DLTensor *tensor);
TENON_API int tenon_op_region_count(TenonModule *module, const TenonOp *op);
TENON_API const TenonValue *tenon_region_argument(TenonModule *module, const TenonOp *op, int region, int index);
// The region's last op yields its results.
TENON_API const TenonOp *tenon_region_first_op(TenonModule *module, const TenonOp *op, int region);

// What is not known is NULL or 0.
typedef struct TenonLocation {
    const char *file; // the model's Python file or an MLIR loc(...), and otherwise the input itself
    int line, column;
    const char *module_path; // "encoder.layer.3"
    const char *node;        // in an exported graph
} TenonLocation;

TENON_API bool tenon_op_location(TenonModule *module, const TenonOp *op, TenonLocation *location);

// Building one function, with the meaning of an exported graph. After a mistake every call fails, and
// tenon_builder_finish reports the first.

TENON_API TenonBuilder *tenon_builder_new(TenonContext *context);
// The type is a tensor's, such as "f32[n, 3]", or "int", "float" or "bool".
TENON_API const TenonValue *tenon_build_input(TenonBuilder *builder, const char *name, const char *type);
// Such as "2", "0.5", "True", "None", "\"tanh\"", "float16" or "[0, 1]".
TENON_API const TenonValue *tenon_build_constant(TenonBuilder *builder, const char *text);
// The elements are borrowed, as by tenon_set_weight.
TENON_API const TenonValue *tenon_build_weight(TenonBuilder *builder, const char *name, const DLTensor *tensor);
TENON_API const TenonValue *tenon_build_list(TenonBuilder *builder, const TenonValue *const *items, int count);
// Calls an op with its arguments in the schema's order; those left off take their defaults. Several results come back
// as one list. `name` names the result, and may be NULL.
TENON_API const TenonValue *tenon_build_op(TenonBuilder *builder, const char *name, const char *op,
                                           const TenonValue *const *arguments, int count);
TENON_API const TenonValue *tenon_build_item(TenonBuilder *builder, const TenonValue *list, int index);
// A branch is if, else and end_if, with each side's ops between. The condition is a bool, or a tensor of one element.
// Each side ends with its results, and what it built cannot be used outside it. The results come back as a list.
TENON_API bool tenon_build_if(TenonBuilder *builder, const TenonValue *condition);
TENON_API bool tenon_build_else(TenonBuilder *builder, const TenonValue *const *results, int count);
TENON_API const TenonValue *tenon_build_end_if(TenonBuilder *builder, const TenonValue *const *results, int count);
// A loop runs at most `limit` times, an int, and while its condition holds. It starts with the first condition and
// carried values, and gives a list of the iteration's number and the carried values. It ends with those for the next
// iteration, and gives a list of the last carried values.
TENON_API const TenonValue *tenon_build_loop(TenonBuilder *builder, const TenonValue *limit,
                                             const TenonValue *condition, const TenonValue *const *carried, int count);
TENON_API const TenonValue *tenon_build_end_loop(TenonBuilder *builder, const TenonValue *condition,
                                                 const TenonValue *const *carried, int count);
// Frees the builder, also if it fails. The values that were built are the module's.
TENON_API TenonModule *tenon_builder_finish(TenonBuilder *builder, const TenonValue *const *results, int count);

// Compiling

enum { TENON_ANY_STRIDE = -1 }; // whatever each run's tensor has, at some cost in speed if it is the innermost
#define TENON_STRIDE_AFTER(dim) (-2 - (dim)) // the size of dimension `dim` times its stride, so no gap is left
enum { TENON_ANY_ADDRESS = 1 };              // on a GPU, it need only be aligned to its elements, and not to 16 bytes

// Has the module compiled for an input with these strides, in place of row-major ones. Each is a number of elements or
// one of the two above, and no two come after the same dimension. The name is that of tenon_program_input_name.
TENON_API bool tenon_set_strides(TenonModule *module, const char *name, const int64_t *strides, int rank,
                                 unsigned flags);

// Takes over the module, also if it fails. `options` is NULL, or any of these with spaces between: "target=cpu",
// "target=cuda", "cpu=NAME", "no-fusion", "check-finite", "deterministic", "fast-matmuls".
TENON_API TenonProgram *tenon_compile(TenonModule *module, const char *options);
// The same, for another graph of the model that `program` came from, on the same device. Weights of one name must be
// equal in both, and the two programs hold them once.
TENON_API TenonProgram *tenon_compile_sharing(TenonModule *module, const char *options, TenonProgram *program);
TENON_API void tenon_program_free(TenonProgram *program);

// The device, dtype and shape of each input and output, with -1 for a size that varies; NULL past the last. An int,
// float or bool travels as a 0-dim tensor of int64, float64 or bool. Results are flattened, less any None or string.
TENON_API const DLTensor *tenon_program_input(const TenonProgram *program, int index);
TENON_API const DLTensor *tenon_program_output(const TenonProgram *program, int index);
TENON_API const char *tenon_program_input_name(const TenonProgram *program, int index);
TENON_API bool tenon_program_writes_input(const TenonProgram *program, int index);
// The names of the weights that it overwrites, and so keeps from run to run; NULL past the last.
TENON_API const char *tenon_program_state_name(const TenonProgram *program, int index);
// Whether a guard tests how an input lies in memory: its strides, its storage offset, which is its `byte_offset`, or
// the tensor that it is a view of (tenon_describe_base). That comes of tracing with a slice as the example.
TENON_API bool tenon_program_guards_layout(const TenonProgram *program);
// Whether an op such as `x.t_()` changes an input's sizes or strides. A run writes the elements where PyTorch would,
// but a DLTensor is only read, so a binding must give its own tensor the new layout, or refuse the program.
TENON_API bool tenon_program_reshapes_input(const TenonProgram *program);
// Whether its results depend on TENON_SEED.
TENON_API bool tenon_program_is_random(const TenonProgram *program);
// The block size of the tile with that name, without its %. It is 0 if the size makes no difference, since the tiles
// were merged into one; and -1 if there is no such tile, or nothing needs its loop.
TENON_API int64_t tenon_program_block_size(const TenonProgram *program, const char *tile);

// Running

TENON_API TenonRunner *tenon_runner_new(TenonProgram *program);
TENON_API void tenon_runner_free(TenonRunner *runner);
// Why the runner's last call failed.
TENON_API const char *tenon_runner_error(const TenonRunner *runner);

typedef enum {
    TENON_THREADS = 0,         // 0, as at first, for OpenMP's default
    TENON_SEED = 1,            // of random ops. Until it is set, each run draws a new one
    TENON_CUDA_STREAM = 2,     // a CUstream
    TENON_OUTPUTS_ON_HOST = 3, // 1 to have a CUDA program's outputs copied to the host
    TENON_DETERMINISTIC = 4,   // 1 to run as if it had been compiled with "deterministic"
    // Of a uint64_t on the GPU, or 0. Kernels read it when they run, and add it to TENON_SEED, or to 0 if that is
    // unset.
    TENON_CUDA_SEED_ADDRESS = 5,
} TenonSetting;

// A setting holds for all later runs. False if this version does not know it, or if the value is out of range.
TENON_API bool tenon_runner_set(TenonRunner *runner, TenonSetting setting, int64_t value);

// A runner starts with its program's own state, which all such runners share. Runs on one state take turns, and runs on
// different ones go in parallel. The weights that a program only reads are held once. On a GPU there is only the
// program's own state, and these three fail.

// A state as the program was compiled with.
TENON_API TenonState *tenon_state_new(TenonRunner *runner);
// A copy of the state that the runner has.
TENON_API TenonState *tenon_state_copy(TenonRunner *runner);
// Makes the state that the runner has as new.
TENON_API bool tenon_state_reset(TenonRunner *runner);
TENON_API void tenon_state_free(TenonState *state);
// Has later runs use a state of the same program, or with NULL the program's own.
TENON_API bool tenon_runner_set_state(TenonRunner *runner, TenonState *state);

// Has later runs call `is_requested` on their own thread, between kernels and about 20 times a second. If it returns
// true, the run fails. A run stops asking once it has changed an input or its state. NULL turns that off.
TENON_API void tenon_runner_set_interrupt(TenonRunner *runner, bool (*is_requested)(void *data), void *data);

// Has later runs of a CUDA program take their large workspace, and the outputs that have no memory, from a pool that is
// ordered by the run's stream, as PyTorch's is. Both functions are called on the run's thread. NULL turns either off.
//   allocate: gives memory that is aligned to 256 bytes, or NULL to fail the run. `output` is -1 for workspace. What
//             does not end up as an output's data may go back to the pool when the run returns.
//   release:  says that the stream has all the work that reads an input, whose memory may go back to the pool. It is
//             only called where that may lower the peak, and never for an input that the program writes.
TENON_API void tenon_runner_set_allocator(TenonRunner *runner, void *(*allocate)(void *data, int output, size_t bytes),
                                          void (*release)(void *data, int input), void *data);

// Tells the guards of later runs which tensor an input is a view of. Only its offset, shape and strides are read; the
// last two are borrowed. With NULL, as at first, an input is its own base.
TENON_API bool tenon_describe_base(TenonRunner *runner, int index, const DLTensor *base);
// Checks the inputs and runs the program. One with other strides than it was compiled for is copied.
// If all tensors are on a GPU, it may return before the stream has done the work.
TENON_API bool tenon_run(TenonRunner *runner, const DLTensor *inputs, int count);
// A row-major output of the last run. It lasts until the next call that runs or plans, which reuses its memory.
TENON_API const DLTensor *tenon_output(const TenonRunner *runner, int index);
// The same, to keep, in DLPack's older form or its current one. The deleter may be called at any time, on any thread,
// and leaves the memory to a later run.
TENON_API DLManagedTensor *tenon_take_output(TenonRunner *runner, int index);
TENON_API struct DLManagedTensorVersioned *tenon_take_output_versioned(TenonRunner *runner, int index);

// Checks the inputs' sizes without running. tenon_output then has no data but its shape, with -1 for a size that
// depends on data. Only the inputs that are numbers need data, in the host's memory.
TENON_API bool tenon_plan(TenonRunner *runner, const DLTensor *inputs, int count);
// Has the next run write an output to borrowed memory, which is on the output's device, is aligned to its elements and
// overlaps no other tensor. If that is too small, the run uses its own: tenon_output says which.
TENON_API bool tenon_lend_output(TenonRunner *runner, int index, void *memory, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
