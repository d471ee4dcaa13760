// A stand-in for NVIDIA's driver that interprets PTX on the CPU, so that tests need no GPU.
//
// It has the instructions that Tenon emits, but not those that only libdevice uses. It is stricter than a GPU: an
// access that is out of bounds or misaligned, or a barrier that a thread misses, fails the launch; new memory holds
// NaNs; an asynchronous copy lands as late as it may; and each warp runs ahead as far as it can. It has few
// processors, so that a persistent block has several tiles.
#pragma once

#include "support/element.h"
#include "support/vector.h"

// clang-format off
// By the first word of their names.
#define OPCODES(X) \
    X(abs) X(add) X(and) X(atom) X(bar) X(bfe) X(bfi) X(bra) X(clz) X(copysign) X(cp) X(cvt) X(div) X(ex2) X(fence) \
    X(fma) X(griddepcontrol) X(ld) X(ldmatrix) X(lg2) X(mad) X(max) X(min) X(mma) X(mov) X(mul) X(neg) X(not) X(or) \
    X(prmt) X(rcp) X(rem) X(ret) X(selp) X(setp) X(shf) X(shfl) X(shl) X(shr) X(sqrt) X(st) X(sub) X(wgmma) X(xor) \
    X(barrier) X(cvta) X(mapa) X(mbarrier) X(prefetch) X(setmaxnreg) X(lop3)

// The other words that matter.
#define WORDS(X) \
    X(add) X(async) X(bfly) X(cas) X(commit_group) X(eq) X(equ) X(ftz) X(ge) X(geu) X(gt) X(gtu) X(hi) X(l) X(le) \
    X(leu) X(lt) X(ltu) X(max) X(mma_async) X(nan) X(NaN) X(ne) X(neu) X(num) X(param) X(rmi) X(rni) X(rpi) X(rzi) \
    X(shared) X(trans) X(up) X(wait_group) X(wide) X(bf16x2) X(bulk) X(expect_tx) X(im2col) X(init) X(try_wait) X(warp) \
    X(tensormap) X(f16x2) X(prefetch)
// clang-format on

#define OPCODE(name) OP_##name,
typedef enum { OPCODES(OPCODE) } Opcode;
#define WORD(name) WORD_##name,
typedef enum { WORDS(WORD) } Word;
#define HAS(instruction, word) (((instruction)->words >> WORD_##word & 1) != 0)

enum { WARP = 32, MOST_OPERANDS = 144, MOST_IN_CLUSTER = 2 };
enum { REGISTER_THREAD, REGISTER_BLOCK, REGISTER_BLOCK_COUNT, REGISTER_GRID_ROW, SPECIAL_REGISTERS };

// A register plus a constant. A label, a parameter or the shared memory is a constant.
typedef struct Operand {
    int slot; // -1 for none
    uint64_t constant;
} Operand;

typedef struct Instruction {
    Opcode opcode;
    uint64_t words;
    TnDtype type, source_type; // the first and the second that it names, or the first twice
    int guard;                 // a register, or -1
    bool is_negated;
    int count, first_group; // of operands, with those in braces spread out; and how many the first braces hold
    bool starts_with_group;
    Operand *operands;
    int line;
} Instruction;

typedef struct Kernel {
    TnArena arena;
    const char *name;
    TN_VECTOR(Instruction) code;
    int register_count, parameter_count, map_count, most_threads, most_shared_bytes;
} Kernel;

typedef struct Launch {
    const Kernel *kernel;
    unsigned blocks, threads, shared_bytes;
    uint64_t *parameters; // a tensor map is the address of a TensorMap
    unsigned cluster_blocks, grid_rows;
} Launch;

// Of 16-bit elements, with the 128-byte swizzle.
typedef struct TensorMap {
    uint64_t address, sizes[4], strides[3];
    unsigned lines;
    int lower[2], upper[2], steps[2]; // of images
} TensorMap;

// Reads a module of one kernel. Returns NULL, or what is wrong (parse.c).
const char *parse_kernel(Kernel *kernel, const char *ptx);
// Returns false after printing what went wrong (execute.c).
bool run_launch(const Launch *launch);
// Whether the bytes lie in one allocation (driver.c).
bool is_allocated(uint64_t address, uint64_t bytes);

// Scalars, as the bits of registers (arithmetic.c).

double real_of(TnDtype type, uint64_t bits);
uint64_t bits_of(TnDtype type, double value);
// Cuts to the type's width, and extends as its sign says.
uint64_t fitted(TnDtype type, uint64_t bits);
// The result of an instruction that only reads registers. `a` has its operands, from the second.
uint64_t compute(const Instruction *instruction, const uint64_t *a);
