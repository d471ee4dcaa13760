// Passes a launch's arguments to a kernel: its arrays, symbols and checks, in that order. Usually each is a parameter.
// If they are too many for that, other kernels first write them into a table at the start of the scratch memory.
#include "codegen/cuda/gpu.h"

// Every driver allows 4096 bytes of parameters, of which four words are for what follows the arguments.
enum { MOST_ARGUMENTS = 4096 / sizeof(int64_t) - 4 };
enum {
    TENSOR_MAP_WORDS = 16,
    SMALL_KERNEL = 1 << 16, // elements, which take less time than a launch
    FEW_ARRAYS = 8,
    MANY_LAUNCHES = 3,
};

static int argument_count(const TnKernel *kernel) {
    return kernel->arrays.count + kernel->symbols.count + kernel->checks.count;
}

static const void *argument_at(const TnKernel *kernel, int position) {
    int symbol = position - kernel->arrays.count, check = symbol - kernel->symbols.count;
    return symbol < 0  ? (const void *)kernel->arrays.items[position]
           : check < 0 ? (const void *)kernel->symbols.items[symbol]
                       : kernel->checks.items[check];
}

static LLVMTypeRef argument_type(const TnGpu *gpu, int position) {
    return position < gpu->kernel->arrays.count ? gpu->emitter.pointer : gpu->emitter.i64;
}

LLVMTypeRef tn_gpu_function_type(const TnGpu *gpu, const TnCudaKernel *launch) {
    LLVMTypeRef parameters[launch->argument_count * launch->copies + 4 + launch->map_count];
    int count = 0;
    for (; count < launch->argument_count * launch->copies; count++)
        parameters[count] = argument_type(gpu, launch->first_argument + count % launch->argument_count);
    for (int i = 0; i < 2 + launch->is_random; i++)
        parameters[count++] = gpu->emitter.pointer;
    parameters[count++] = gpu->emitter.i64;
    for (int i = 0; i < launch->map_count; i++)
        parameters[count++] = LLVMVectorType(gpu->emitter.i64, TENSOR_MAP_WORDS);
    return LLVMFunctionType(LLVMVoidTypeInContext(gpu->emitter.context), parameters, (unsigned)count, false);
}

LLVMValueRef tn_gpu_trailing_parameter(const TnGpu *gpu, int number) {
    const TnCudaKernel *launch = tn_gpu_launch(gpu);
    return LLVMGetParam(gpu->emitter.function, (unsigned)(launch->argument_count * launch->copies + number));
}

static LLVMValueRef table_entry(TnEmitter *emitter, int position) {
    return tn_address(emitter, emitter->scratch, TN_DTYPE_I64, tn_i64(emitter, position));
}

void tn_gpu_add_table_writers(TnGpu *gpu) {
    TnEmitter *emitter = &gpu->emitter;
    int count = argument_count(gpu->kernel);
    for (int first = 0; count > MOST_ARGUMENTS && first < count; first += MOST_ARGUMENTS) {
        int length = count - first < MOST_ARGUMENTS ? count - first : MOST_ARGUMENTS;
        tn_gpu_start_function(
            gpu, tn_arena_format(&gpu->code->arena, "%s_table%d", gpu->name, gpu->writers.count),
            (TnCudaKernel){.threads = TN_WARP, .first_argument = first, .argument_count = length, .copies = 1});
        for (int i = 0; i < length; i++)
            LLVMBuildStore(emitter->builder, LLVMGetParam(emitter->function, (unsigned)i),
                           table_entry(emitter, first + i));
        TN_PUSH(&emitter->graph->arena, gpu->writers, tn_gpu_finish_function(gpu));
    }
}

// As the scales of a network's batch norms are. Such a kernel has one pass, and no scratch memory.
static bool is_small_and_frequent(const TnGpu *gpu) {
    const TnKernel *kernel = gpu->kernel;
    if (kernel->kind != TN_KERNEL_MAP || kernel->serial_loops || kernel->value->depth ||
        argument_count(kernel) > kernel->arrays.count || kernel->arrays.count > FEW_ARRAYS ||
        sym_range(tn_gpu_count(kernel->loops)).high > SMALL_KERNEL)
        return false;
    int launches = 0;
    TN_EACH (other, gpu->code->program->kernels)
        launches += (*other)->original == kernel->original;
    return launches >= MANY_LAUNCHES;
}

TnCudaKernel tn_gpu_plan_arguments(const TnGpu *gpu) {
    TnCudaKernel launch = gpu->next;
    launch.array_count = gpu->writers.count ? 0 : gpu->kernel->arrays.count;
    launch.written_count = 1 + (tn_second_target(gpu->kernel) != NULL);
    launch.copies = is_small_and_frequent(gpu) ? TN_MOST_COPIES : 1;
    launch.argument_count = gpu->writers.count ? 0 : argument_count(gpu->kernel);
    TN_EACH (symbol, gpu->kernel->symbols)
        launch.is_random |= *symbol == gpu->code->program->seed;
    return launch;
}

// Each is read where it is used, since there are not registers for all.
static LLVMValueRef fetch_from_table(TnEmitter *emitter, TnArray array, TnSym symbol, const TnRunCheck *check) {
    const TnGpu *gpu = tn_gpu_of(emitter);
    const void *key = array ? (const void *)array : symbol ? (const void *)symbol : check;
    int position = 0;
    while (argument_at(gpu->kernel, position) != key)
        position++;
    return LLVMBuildLoad2(emitter->builder, argument_type(gpu, position), table_entry(emitter, position), "");
}

static void add_to_seed(TnEmitter *emitter, TnSym symbol, LLVMValueRef address) {
    LLVMValueRef given = tn_argument(emitter, NULL, symbol, NULL), seed = ir_variable(emitter, given);
    tn_begin_if(emitter, LLVMBuildIsNotNull(emitter->builder, address, ""));
    ir_set(emitter, seed,
           ir_binary(emitter, LLVMAdd, given, LLVMBuildLoad2(emitter->builder, emitter->i64, address, "")));
    tn_end(emitter);
    tn_map_put(&emitter->arguments, symbol, ir_get(emitter, seed));
}

void tn_gpu_bind_arguments(TnGpu *gpu, const TnCudaKernel *launch) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef own =
        launch->copies > 1 ? ir_word(gpu, tn_gpu_register(gpu, "llvm.nvvm.read.ptx.sreg.ctaid.y")) : NULL;
    for (int i = 0; i < launch->argument_count; i++) {
        LLVMValueRef argument = LLVMGetParam(emitter->function, (unsigned)i);
        for (int copy = 1; copy < launch->copies; copy++)
            argument =
                ir_select(emitter, ir_eq(emitter, own, ir_integer(emitter, own, copy)),
                          LLVMGetParam(emitter->function, (unsigned)(copy * launch->argument_count + i)), argument);
        tn_map_put(&emitter->arguments, argument_at(gpu->kernel, i), argument);
    }
    if (gpu->writers.count) {
        tn_scratch(emitter, tn_sym_int(emitter->graph->pool, argument_count(gpu->kernel) * (int64_t)sizeof(int64_t)));
        emitter->fetch = fetch_from_table;
        TN_EACH (symbol, gpu->kernel->symbols) // or the kernel would compute it, from symbols that it lacks
            if ((*symbol)->kind == TN_SYM_ABBREVIATION)
                tn_map_put(&emitter->arguments, *symbol, fetch_from_table(emitter, NULL, *symbol, NULL));
    }
    if (launch->is_random)
        add_to_seed(emitter, gpu->code->program->seed, tn_gpu_trailing_parameter(gpu, 2));
}
