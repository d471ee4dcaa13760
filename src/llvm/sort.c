// Sort kernels. A row becomes entries of an integer key and a position, which a merge sort without branches orders.
#include "llvm/build.h"
#include "llvm/cost.h"

enum { ENTRY_BYTES = 16, SORT_COST = 100, MOST_INSERTED = 128 };

// -0 is equal to 0, and NaN is above everything.
LLVMValueRef tn_sort_key(TnEmitter *emitter, const TnKernel *kernel) {
    TnDtype dtype = kernel->value->dtype;
    LLVMValueRef value = tn_emit(emitter, kernel->value), key = NULL, highest = tn_i64(emitter, INT64_MAX);
    if (tn_is_float(dtype)) {
        value = tn_emit_cast(emitter, value, dtype, TN_DTYPE_F64);
        LLVMValueRef bits = ir_cast(emitter, LLVMBitCast, value, emitter->i64), zero = tn_i64(emitter, 0);
        LLVMValueRef size = ir_binary(emitter, LLVMAnd, bits, highest);
        key = ir_select(emitter, ir_lt(emitter, bits, zero), ir_sub(emitter, zero, size), size);
        key = ir_select(emitter, ir_ne(emitter, value, value), highest, key);
    } else {
        key = tn_emit_cast(emitter, value, dtype, TN_DTYPE_I64);
        key = dtype == TN_DTYPE_U64 ? ir_binary(emitter, LLVMXor, key, tn_i64(emitter, INT64_MIN)) : key;
    }
    return kernel->is_descending ? LLVMBuildNot(emitter->builder, key, "") : key;
}

// Field 0 is the key, and 1 the position.
static LLVMValueRef field_at(TnEmitter *emitter, LLVMValueRef entries, LLVMValueRef number, int field) {
    LLVMValueRef offset = ir_add(emitter, ir_mul(emitter, number, tn_i64(emitter, 2)), tn_i64(emitter, field));
    return tn_address(emitter, entries, TN_DTYPE_I64, offset);
}

static LLVMValueRef read_field(TnEmitter *emitter, LLVMValueRef entries, LLVMValueRef number, int field) {
    return tn_load_lanes(emitter, field_at(emitter, entries, number, field), TN_DTYPE_I64, 1, NULL);
}

// Merges each pair of neighbouring runs. It reads the key of one entry past the end.
static void merge_runs(TnEmitter *emitter, LLVMValueRef from, LLVMValueRef to, LLVMValueRef count, LLVMValueRef run) {
    LLVMValueRef one = tn_i64(emitter, 1);
    LLVMValueRef start = tn_begin_loop(emitter, tn_i64(emitter, 0), count, ir_add(emitter, run, run));
    LLVMValueRef middle = ir_min(emitter, ir_add(emitter, start, run), count);
    LLVMValueRef end = ir_min(emitter, ir_add(emitter, middle, run), count), next_left = ir_variable(emitter, start);
    LLVMValueRef place = tn_begin_loop(emitter, start, end, one), left = ir_get(emitter, next_left);
    LLVMValueRef right = ir_add(emitter, middle, ir_sub(emitter, place, left));
    LLVMValueRef left_key = read_field(emitter, from, left, 0);
    LLVMValueRef is_in_order = ir_le(emitter, left_key, read_field(emitter, from, right, 0));
    is_in_order = ir_both(emitter, ir_lt(emitter, left, middle), is_in_order);
    LLVMValueRef takes_left = ir_binary(emitter, LLVMOr, ir_le(emitter, end, right), is_in_order);
    LLVMValueRef taken = field_at(emitter, from, ir_select(emitter, takes_left, left, right), 0);
    LLVMValueRef entry = tn_load_lanes(emitter, taken, TN_DTYPE_I64, 2, NULL);
    tn_store_lanes(emitter, field_at(emitter, to, place, 0), TN_DTYPE_I64, entry, NULL);
    ir_set(emitter, next_left, ir_add(emitter, left, ir_cast(emitter, LLVMZExt, takes_left, emitter->i64)));
    tn_end(emitter);
    tn_end(emitter);
}

// Returns whichever of the two holds the sorted entries.
static LLVMValueRef sort_entries(TnEmitter *emitter, LLVMValueRef entries, LLVMValueRef spare, LLVMValueRef count) {
    LLVMValueRef one = tn_i64(emitter, 1), last = ir_sub(emitter, ir_max(emitter, count, one), one);
    LLVMValueRef unused_bits =
        tn_intrinsic(emitter, "llvm.ctlz", 2, (LLVMValueRef[]){last, LLVMConstNull(emitter->i1)});
    LLVMValueRef source = ir_variable(emitter, entries), target = ir_variable(emitter, spare);
    LLVMValueRef pass =
        tn_begin_loop(emitter, tn_i64(emitter, 0), ir_sub(emitter, tn_i64(emitter, 64), unused_bits), one);
    LLVMValueRef from = ir_get(emitter, source), to = ir_get(emitter, target);
    merge_runs(emitter, from, to, count, ir_binary(emitter, LLVMShl, one, pass));
    ir_set(emitter, source, to);
    ir_set(emitter, target, from);
    tn_end(emitter);
    return ir_get(emitter, source);
}

static void write_entry(TnEmitter *emitter, LLVMValueRef entries, LLVMValueRef number, LLVMValueRef key,
                        LLVMValueRef position) {
    tn_store_lanes(emitter, field_at(emitter, entries, number, 0), TN_DTYPE_I64, key, NULL);
    tn_store_lanes(emitter, field_at(emitter, entries, number, 1), TN_DTYPE_I64, position, NULL);
}

// Keeps the first `count` entries of the order. Most of a long row lose to the last of them, and cost one comparison.
// For one that does not, each later entry moves down, without a branch.
static void insert_entry(TnEmitter *emitter, LLVMValueRef entries, int64_t count, LLVMValueRef key,
                         LLVMValueRef position) {
    LLVMValueRef one = tn_i64(emitter, 1), last = tn_i64(emitter, count - 1), end = ir_min(emitter, position, last);
    LLVMValueRef has_room = ir_le(emitter, position, last);
    tn_begin_if(emitter,
                ir_binary(emitter, LLVMOr, has_room, ir_lt(emitter, key, read_field(emitter, entries, last, 0))));
    LLVMValueRef place = ir_variable(emitter, end);
    LLVMValueRef number = ir_sub(emitter, end, tn_begin_loop(emitter, one, ir_add(emitter, end, one), one));
    LLVMValueRef moves = ir_lt(emitter, key, read_field(emitter, entries, number, 0));
    LLVMValueRef target = ir_add(emitter, number, ir_cast(emitter, LLVMZExt, moves, emitter->i64));
    write_entry(emitter, entries, target, read_field(emitter, entries, number, 0),
                read_field(emitter, entries, number, 1));
    ir_set(emitter, place, ir_select(emitter, moves, number, ir_get(emitter, place)));
    tn_end(emitter);
    write_entry(emitter, entries, ir_get(emitter, place), key, position);
    tn_end(emitter);
}

TnLaunchShape tn_emit_sort(TnEmitter *emitter, const TnKernel *kernel) {
    const TnScopeFrame *outer = emitter->scope;
    emitter->stops_at_failure = true;
    TnSym length = tn_extent(emitter->graph, kernel->axis), bytes = sym_mul(sym_add(length, 1), ENTRY_BYTES);
    LLVMValueRef entries = tn_scratch(emitter, bytes), spare = tn_scratch(emitter, bytes);
    TnLaunchShape shape = {.work = sym_mul(tn_kernel_work(kernel), SORT_COST)};
    shape.tasks = tn_task_count(kernel->loops, 1);
    tn_begin_each(emitter, kernel->loops, tn_own_tasks(emitter));
    const TnScopeFrame *row = emitter->scope;
    tn_begin_variable(emitter, kernel->axis);
    LLVMValueRef position = emitter->scope->value.first, key = tn_sort_key(emitter, kernel);
    int64_t kept = kernel->kept_count <= MOST_INSERTED ? kernel->kept_count : 0;
    if (kept)
        insert_entry(emitter, entries, kept, key, position);
    else
        write_entry(emitter, entries, position, key, position);
    tn_end_to(emitter, row);
    LLVMValueRef sorted = kept ? entries : sort_entries(emitter, entries, spare, tn_emit_size(emitter, length));
    tn_begin_variable(emitter, kernel->axis);
    position = emitter->scope->value.first;
    if (kept)
        tn_begin_if(emitter, ir_lt(emitter, position, tn_i64(emitter, kept)));
    tn_store_at(emitter, tn_array_base(emitter, kernel->target), TN_DTYPE_I64, kernel->offset,
                read_field(emitter, sorted, position, 1), NULL);
    tn_end_to(emitter, outer);
    return shape;
}
