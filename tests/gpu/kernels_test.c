// Each way of making a GPU kernel, run on the simulator, must give what the CPU's kernels do. Those are compared with
// PyTorch in tests/values, and a real GPU's by tests/against_pytorch/check_gpu.py.
#include "support/element.h"
#include "tests/backend/program.h"
#include "tests/gpu/notation.h"
#include "tests/suite.h"

#include <math.h>
#include <string.h>

#define ATTEND(mask, causal, grouped) "scaled_dot_product_attention $0 $1 $2 " mask " 0.0 " causal " none " grouped

// A mask in $7, which is true from one diagonal to another.
#define BAND(sizes, first, last) \
    "ones [" sizes "] 11 none none none; triu $3 " first "; tril $4 " last "; flip $5 [0]; flip $6 [0]; "

// Written-out attention, of $0, $1 and $2. Its scores are $5, and the keys after each query's own are true in $8.
#define WRITTEN(ops) \
    "f16[1,2,70,16] f16[1,2,70,16] f16[1,2,70,16] : transpose.int $1 2 3; matmul $0 $3; mul.Scalar $4 0.5; " \
    "ones [70,70] 11 none none none; triu $6 0; clone $7 none; " ops

// Attention of $0, $1 and $2, and a backward pass with $3 as its queries: with $0 it would share the stored scores.
#define TRAINED(causal) \
    "***_scaled_dot_product_efficient_attention $0 $1 $2 none true 0.0 " causal " none; " \
    "**_scaled_dot_product_flash_attention_backward $0 $3 $1 $2 $4 $5 $6 $6 0 0 0.0 " causal \
    " $6 $7 none : $4 $8 $9 $10"

// A product with weights that the ops make in $11, from the bytes $3 and the scales $2.
#define PACKED(ops) \
    "f32[2,512] i8[20,8,32] f32[20,8,1] : mul.Scalar $1 37; " ops \
    "; view $11 [20,512]; linear $0 $12 none; mul.Scalar $13 0.03 : $14"

// The same in 16 bits: `dtype` has the number `type`, and the weights are `depth` long.
#define HALF_PACKED(dtype, vectors, groups, depth, ops) \
    dtype "[" vectors "," depth "] i8[35," groups ",32] " dtype "[35," groups ",1] : mul.Scalar $1 37; " ops \
          "; view $11 [35," depth "]; linear $0 $12 none; mul.Scalar $13 0.01 : $14"
#define NIBBLES(type) \
    "to.dtype $3 0 false false none; bitwise_and.Scalar $4 15; bitwise_right_shift.Tensor_Scalar $4 4; " \
    "stack [$5,$6] 3; view $7 [35,-1,64]; to.dtype $8 " type " false false none; sub.Scalar $9 8 1; mul.Tensor $10 $2"
#define SIGNED_NIBBLES(type) \
    "bitwise_left_shift.Tensor_Scalar $3 4; bitwise_right_shift.Tensor_Scalar $4 4; " \
    "bitwise_right_shift.Tensor_Scalar $3 4; cat [$5,$6] 2; to.dtype $7 " type " false false none; " \
    "mul.Tensor $8 $2; sub.Tensor $9 $2 1; add.Tensor $10 $2 1"
#define BYTES(byte_type, bias, type) \
    "to.dtype $3 " byte_type " false false none; to.dtype $4 " type " false false none; add.Scalar $5 " bias " 1; " \
    "mul.Tensor $6 $2; mul.Scalar $7 0.1; alias $8; alias $9; alias $10"

static const char *const examples[] = {
    // Maps: lanes and a rest, broadcasting, views, and a variant for sizes that are aligned and one for any.
    "f32[66003] f32[66003] : add.Tensor $0 $1 2 : $2",
    "bf16[130,1024] f16[1024] : mul.Tensor $0 $1; gt.Scalar $2 0.1 : $3",
    "f16[?6,?64] f16[?6,1] : sub.Tensor $0 $1 1; glu $2 1 : $3",
    "f16[?6,?62] f16[?6,1] : sub.Tensor $0 $1 1; glu $2 1 : $3",
    "f32[?5,?12] f32[?5,?1] : add.Tensor $0 $1 1 : $2",
    "f32[9,?16] : constant_pad_nd $0 [3,1,1,0] 2.0; flip $1 [1]; t $2; cat [$3,$3] 1 : $4",
    ("f16[3,40,96] : transpose.int $0 1 2; transpose.int $1 0 1; contiguous $2 0; reshape $0 [96,120]; t $4; neg $5 "
     ": $3 $6"),
    "f32[?0,4] : exp $0; sum $0 none : $1 $2",
    ("f32[300] : mul.Scalar $0 90.0; exp $1; tanh $1; erf $0; log $2; mul.Scalar $0 1.0e30; sin $6; cos $1 "
     ": $3 $4 $5 $7 $8"),
    // Reductions: within a warp, across warps, in a loop, down columns, in parts, and each thread's own.
    "f16[37,24] : softmax.int $0 1 none; mul.Scalar $1 24 : $2",
    "f32[9,2048] f32[2048] : layer_norm $0 [2048] $1 $1 1.0e-05 false : $2",
    "f32[?3,?1501] : log_softmax.int $0 1 none : $1",
    "f16[?3,?1096] : softmax.int $0 1 none; mul.Scalar $1 999 : $2",
    "f32[?3,?16392] : log_softmax.int $0 1 none : $1",
    "f32[?3,?0] : softmax.int $0 1 none : $1",
    "f32[100,70] : sum.dim_IntList $0 [0] false none; argmax $0 0 false : $1 $2",
    "f64[70001] : mean $0 none; amax $0 [0] false; gt.Scalar $0 0.999; any $3 : $1 $2 $4",
    "f32[2,8,9,9] : group_norm $0 2 none none 1.0e-05 false; max_pool2d $1 [3,3] [2,2] [1,1] [1,1] false : $2",
    // Scans: along rows and across them, short and in segments.
    "f32[16,32] : logcumsumexp $0 0; logcumsumexp $0 1 : $1 $2",
    "bf16[20,30] : mul.Scalar $0 80.0; logcumsumexp $1 0; logcumsumexp $1 1 : $2 $3",
    "f32[3,9000] : logcumsumexp $0 1 : $1",
    "f16[?2,?5000] : logcumsumexp $0 1 : $1",
    "i64[?40001] : cumsum $0 0 none : $1",
    "i32[1100,20] : cumsum $0 0 none : $1",
    "f32[?5,?77] : *cummax $0 1; cumprod $0 0 none : $1 $2 $3",
    // Sorts and scatters.
    "f16[3,301] : *sort.stable $0 true 1 true : $1 $2",
    "i32[?2100] : *sort.stable $0 true 0 false : $2",
    "f32[10,6] i64[200,6] f32[200,6] : scatter.src $0 0 $1 $2; scatter_add $0 0 $1 $2 : $3 $4",
    "i8[10,3] i64[?90,3] i8[?90,3] : scatter_add $0 0 $1 $2; scatter_reduce.two $0 0 $1 $2 'amin true : $3 $4",
    "f32[20,30] : gt.Scalar $0 0.5; nonzero $1 : $2",
    // Matmuls in ordinary arithmetic.
    "f32[70,37] f32[66,37] f32[66] : linear $0 $1 $2; relu $3 : $3 $4",
    "i64[2,20,12] i64[2,12,8] : bmm $0 $1 : $2",
    "f32[1,100] f32[100,9] : mm $0 $1 : $2",
    // Few vectors: plain, with a batch and rows left over, and with weights of 8 bits and of 4 in several packings.
    "bf16[2,1032] bf16[24,1032] bf16[24] : linear $0 $1 $2; silu $3 : $4",
    "f32[2,19,516] f32[2,3,516] : transpose.int $1 1 2; bmm $0 $2 : $3",
    ("f16[11,528] i8[18,528] f16[18] : mul.Scalar $1 -13; to.dtype $3 5 false false none; linear $0 $4 none; "
     "mul.Tensor $5 $2 : $6"),
    (PACKED(
        "to.dtype $3 0 false false none; bitwise_and.Scalar $4 15; bitwise_right_shift.Tensor_Scalar $4 4; "
        "stack [$5,$6] 3; view $7 [20,8,64]; to.dtype $8 6 false false none; sub.Scalar $9 8 1; mul.Tensor $10 $2")),
    (PACKED("bitwise_left_shift.Tensor_Scalar $3 4; bitwise_right_shift.Tensor_Scalar $4 4; "
            "bitwise_right_shift.Tensor_Scalar $3 4; cat [$5,$6] 2; sub.Scalar $7 3 1; to.dtype $8 6 false false none; "
            "mul.Tensor $9 $2; add.Tensor $10 $2 1")),
    // Checks that move ahead, and one that is repeated.
    ("f32[10,6] i64[7] f32[10,6] : cumsum $0 0 none; index_select $3 0 $1; index_select $2 0 $1; cumsum $4 1 none; "
     "cumsum $5 1 none; mul.Tensor $6 $7; cumsum $8 0 none : $9"),
    // Rows of two halves, and small kernels that one launch makes.
    ("f16[1100,128] : slice.Tensor $0 1 64 128 1; neg $1; slice.Tensor $0 1 0 64 1; cat [$2,$3] 1; mul.Tensor $4 $0 : "
     "$5"),
    "f32[?9,10] f16[?9,10] : cat [$0,$1] 1; stack [$0,$1] 2 : $2 $3",
    "f32[300] f32[300] f32[300] : exp $0; exp $1; exp $2; exp $3; exp $4; flip $6 [0] : $3 $4 $5 $6 $7 $8",
    // Long columns in parts.
    "f32[1100,40] f32[1100,1] : mul.Tensor $0 $1; sum.dim_IntList $2 [0] false none; t $1; mm $4 $0 : $3 $5",
    // Depthwise convolutions, with channels last and first.
    "f16[2,9,14,16] f16[16,1,3,5] : permute $0 [0,3,1,2]; conv2d $2 $1 none [1,1] [1,2] [1,1] 16; relu $3 : $4",
    "f32[1,3,?11,?13] f32[3,1,3,3] f32[3] : conv2d $0 $1 $2 [2,2] [1,1] [1,1] 3 : $3",
    // Rough maths.
    ("f16[3000] : mul.Scalar $0 12.0; gelu $1 'none; gelu $1 'tanh; silu $1; mul.Tensor $0 $0; erf $5; tanh $5 "
     ": $2 $3 $4 $6 $7"),
};

// These run as code for warpgroups, and as code for warps.
static const char *const tensor_examples[] = {
    "f16[70,584] f16[40,584] f16[40] : linear $0 $1 $2; gelu $3 'none : $4",
    "bf16[2,72,64] bf16[2,72,72] : transpose.int $0 1 2; bmm $2 $1 : $3",
    "f16[?33,?21] f16[?21,19] : mm $0 $1; t $2; contiguous $3 0 : $4",
    "f16[1,8,7,7] f16[16,8,3,3] : conv2d $0 $1 none [1,1] [1,1] [1,1] 1 : $2",
    "f16[1,2,70,64] f16[1,1,70,64] f16[1,1,70,64] : " ATTEND("none", "true", "true") " : $3",
    "f16[1,1,?130,16] f16[1,1,?200,16] f16[1,1,?200,16] : " ATTEND("none", "true", "false") " : $3",
    // The last key is NaN, and the rows before it do not see that.
    ("f16[1,1,70,16] f16[1,1,69,16] f16[1,1,1,16] : mul.Scalar $2 0.0; div.Tensor $3 $3; cat [$1,$4] 2; "
     "scaled_dot_product_attention $0 $5 $0 none 0.0 true none false; slice.Tensor $6 2 0 69 1 : $7"),
    "bf16[1,2,?9,80] bf16[1,2,?131,80] bf16[1,2,?131,24] f32[?9,1] : gt.Scalar $3 0.0; " ATTEND("$4", "false",
                                                                                                "false") " : $5",
    "f16[1,4,128,16] f16[1,2,128,16] f16[1,2,128,16] : " ATTEND("none", "true", "true") " : $3",
    // Copies of operands: a few channels, a filter, and rows that are not aligned.
    "f16[1,3,34,34] f16[16,3,3,3] : conv2d $0 $1 none [2,2] [1,1] [1,1] 1 : $2",
    "bf16[260,37] bf16[37,270] : mm $0 $1 : $2",
    // Rows that are padded for the matmuls that read them.
    "bf16[2,5,1027] bf16[1027,8] : softmax.int $0 2 none; mul.Scalar $2 9; matmul $3 $1; sum.dim_IntList $3 [1] false "
    "none : $4 $5",
    // Masks that hide whole tiles: of all the rows, and a band.
    "f16[1,4,1,16] f16[1,1,1100,16] f16[1,1,1100,16] : " BAND("1,1100", "300", "800")
        ATTEND("$7", "false", "true") " : $8",
    "f16[1,4,130,8] f16[1,4,1024,8] f16[1,4,1024,8] : " BAND("130,1024", "900", "905")
        ATTEND("$7", "false", "false") " : $8",
    // The mask is finite, and all the same in its first rows.
    ("f16[1,4,9,8] f16[1,4,1024,8] f16[1,4,1024,8] : full [9,1024] -65504.0 5 none none none; triu $3 -3; "
     "scaled_dot_product_attention $0 $1 $2 $4 0.0 false none false : $5"),
    // Split sums, wide heads and split keys.
    "bf16[9,2048] bf16[72,2048] bf16[72] : linear $0 $1 $2 : $3",
    "bf16[1,1,70,256] bf16[1,1,70,256] bf16[1,1,70,256] : " ATTEND("none", "true", "false") " : $3",
    "f16[1,4,1,32] f16[1,2,?600,32] f16[1,2,?600,32] : " ATTEND("none", "false", "true") " : $3",
    "f16[1,2,?96,24] f16[1,2,?96,24] f16[1,2,?96,24] f16[1,2,?96,24] : " TRAINED("true"),
    "bf16[1,2,32,80] bf16[1,2,75,80] bf16[1,2,75,80] bf16[1,2,32,80] : " TRAINED("false"),
    "bf16[1,1,32,200] bf16[1,1,40,200] bf16[1,1,40,200] bf16[1,1,32,200] : " TRAINED("true"),
};

// What must be in each one's loops, on Hopper. Sizes that are not known make its persistent kernels likely.
static const char *const hopper_examples[][2] = {
    {"persistent flash attention", "f16[?2,1,256,64] : sin $0; cos $0; tanh $0; " TRAINED("true")},
    {"with attention", "bf16[1,2,200,128] : sin $0; cos $0; tanh $0; " TRAINED("false")},
    {"with attention", "f16[1,4,?70,16] : slice.Tensor $0 1 0 2 1; cos $1; tanh $0; " TRAINED("true")},
    {"depth 32", "bf16[?2,1,200,256] : sin $0; cos $0; tanh $0; " TRAINED("true")},
    {"attention (gradient over queries",
     "bf16[1,1,32,200] bf16[1,1,40,200] bf16[1,1,40,200] bf16[1,1,32,200] : " TRAINED("false")},
    {"persistent flash attention", "bf16[?3,1,200,136] bf16[100,200] : slice.Tensor $0 2 0 100 1; sin $0; "
                                   "scaled_dot_product_attention $2 $0 $3 $1 0.0 false none false : $4"},
    {"persistent gemm", "f16[?650,72] f16[328,72] f16[?650,328] : linear $0 $1 none; add.Tensor $3 $2 1; tanh $4 : $5"},
    {"persistent gemm", "bf16[136,?520] bf16[136,?200] : t $0; mm $2 $1 : $3"},
    {"persistent gemm", "f16[?2,64,24,23] f16[8,64,3,2] : conv2d $0 $1 none [2,1] [1,2] [1,3] 1 : $2"},
    // The result is only used after its logsumexp.
    {"then attention", "f16[1,2,70,16] : ***_scaled_dot_product_efficient_attention $0 $0 $0 none true 0.0 false none; "
                       "slice.Tensor $2 2 0 70 1; neg $5; exp $6; transpose.int $1 1 2; neg $8 : $7 $9"},
    {"persistent flash attention", "f16[?1,330,4,64] : transpose.int $0 1 2; slice.Tensor $1 1 0 2 1; "
                                   "scaled_dot_product_attention $1 $2 $2 none 0.0 true none true : $3"},
    {"persistent flash attention", "f16[?1,6,110,64] : slice.Tensor $0 1 0 2 1; "
                                   "scaled_dot_product_attention $0 $1 $1 none 0.0 true none true : $2"},
    {"stages 4",
     "f16[1,70,3,64] f16[1,70,333,64] : scaled_dot_product_attention $0 $1 $1 none 0.0 false none false : $2"},
    {"over i2 < 576", "f16[5,9,64] f16[40,576] : transpose.int $0 1 2; reshape $2 [5,576]; linear $3 $1 none : $4"},
    {" gemm", "bf16[1,1024] bf16[1024,1024] : mm $0 $1; mul.Scalar $2 0.1 : $3"},
    {"persistent gemm",
     "f16[?2,64,24,23] f16[64,64,3,2] : conv_transpose2d.input $0 $1 none [1,1] [1,0] [0,0] 1 [1,1] : $2"},
    {"depthwise", "f16[2,16,9,10] f16[16,1,3,3] : conv_transpose2d.input $0 $1 none [2,1] [1,1] [1,0] 16 [1,1] : $2"},
    {"depthwise", "f16[2,24,9,10] f16[12,8,3,3] : conv2d $0 $1 none [1,2] [1,1] [1,1] 3 : $2"},
    {"depthwise", "f32[?3,16,5,6] f32[?3,16,10,12] f32[16,1,3,3] : **convolution_backward $0 $1 $2 none [2,2] [1,1] "
                  "[1,1] false [0,0] 16 [true,true,true] : $3 $4"},
    {"parts", "bf16[9,4096] bf16[200,4096] : linear $0 $1 none : $2"},
    {"tensor core gemv", HALF_PACKED("bf16", "1", "72", "4608", NIBBLES("15"))},
    {"tensor core gemv", HALF_PACKED("f16", "3", "8", "512", NIBBLES("5"))},
    {"tensor core gemv", HALF_PACKED("bf16", "11", "12", "768", SIGNED_NIBBLES("15"))},
    {"tensor core gemv", HALF_PACKED("f16", "16", "8", "512", SIGNED_NIBBLES("5"))},
    {"tensor core gemv", HALF_PACKED("bf16", "2", "16", "512", BYTES("0", "-100", "15"))},
    {"tensor core gemv", HALF_PACKED("bf16", "2", "16", "512", BYTES("1", "3", "15"))},
    {"tensor core gemv", HALF_PACKED("f16", "2", "16", "512", BYTES("1", "3", "5"))},
    {"tensor core gemv", "f16[?2,7,1056] f16[?2,17,1056] : mT $1; bmm $0 $2 : $3"},
    {"tensor core gemv", "bf16[1,512] i8[24,512] : to.dtype $1 15 false false none; linear $0 $2 none : $3"},
    {"columns from", "f16[1,4,1,16] f16[1,4,1024,16] f16[1,4,1024,16] : " BAND("1,1024", "0", "70")
                         ATTEND("$7", "false", "false") " : $8"},
    // Some squares of the mask hide nothing, and need not be read.
    {"unmasked if", "f16[1,4,200,8] f16[1,4,1025,8] f16[1,4,1025,8] : " BAND("200,1025", "700", "1020")
                        ATTEND("$7", "false", "false") " : $8"},
    {"unmasked if", "f16[2,4,130,8] f16[2,4,1024,8] f16[2,1,130,1024] : triu $2 200; *cummax $3 3; "
                    "scaled_dot_product_attention $0 $1 $1 $4 0.0 false none false : $6"},
    {"unmasked if", "f16[1,4,128,16] f16[1,4,1024,16] f16[1,4,1024,16] f16[1,1,128,1024] : "
                    "sin $0; triu $3 130; *cummax $5 3; expand $6 [1,4,128,1024] false; "
                    "***_scaled_dot_product_efficient_attention $0 $1 $2 $8 true 0.0 false none; unsqueeze $10 3; "
                    "**_scaled_dot_product_cudnn_attention_backward $4 $4 $1 $2 $9 $13 $11 $12 $8 $11 $11 128 1024 0.0 "
                    "false none : $14 $15 $16"},
    {"1088*", "bf16[5,1027] bf16[1027,8] : sin $0; mm $2 $1 : $3"},
};

static const char *const attention_examples[] = {
    // The first row is all masked, and so NaN.
    WRITTEN("zeros [] 5 none none none; log $9; where.self $8 $10 $5; softmax.int $11 3 6; to.dtype $12 5 false false "
            "none; matmul $13 $2 : $14"),
    WRITTEN("masked_fill.Scalar $5 $8 -999.0; amax $9 [3] true; sub.Tensor $9 $10 1; exp $11; sum.dim_IntList $12 [3] "
            "true none; "
            "div.Tensor $12 $13; matmul $14 $2 : $15"),
    // Without the shift, the first row underflows and some others overflow.
    WRITTEN("mul.Scalar $5 6.0; masked_fill.Scalar $9 $8 -999.0; exp $10; sum.dim_IntList $11 [3] true none; "
            "div.Tensor $11 $12; "
            "matmul $13 $2 : $14"),
};

static double tolerance_of(TnDtype dtype) {
    return dtype == TN_DTYPE_BF16 ? 1e-2 : dtype == TN_DTYPE_F16 ? 2e-3 : dtype == TN_DTYPE_F32 ? 2e-5 : 1e-12;
}

static void compare_compiled(const char *notation, TnCompileOptions options, bool may_be_nan) {
    TnArena arena = {0};

    Example example = read_example(&arena, notation);
    Program *reference = program_compile(example.text, (TnCompileOptions){0});
    Program *program = program_compile(example.text, options);
    program_must_run(reference, example.inputs, 1);
    program_must_run(program, example.inputs, 1);
    for (int i = 0; i < backend()->signature(program->executable)->output_count; i++) {
        TnTensorData output = program_output(program, i), expected = program_output(reference, i);
        int64_t count = tn_count_elements(expected.rank, expected.sizes);
        ck_assert_int_eq(tn_count_elements(output.rank, output.sizes), count);
        for (int64_t at = 0; at < count; at++) {
            double got = program_element(program, i, at), wanted = program_element(reference, i, at);
            if (got != wanted && !(isnan(got) && isnan(wanted) && may_be_nan) &&
                !(fabs(got - wanted) <= tolerance_of(output.dtype) * (1 + fabs(wanted))))
                ck_abort_msg("element %lld of output %d is %g, not %g, in %s", (long long)at, i, got, wanted, notation);
        }
    }
    program_free(program);
    program_free(reference);
    tn_arena_free(&arena);
}

static void compare(const char *notation, const char *gpu, bool may_be_nan) {
    compare_compiled(notation, (TnCompileOptions){TN_CUDA_TRIPLE, gpu}, may_be_nan);
}

// The results are divided by 8, as their errors are those of 16 bits.
START_TEST(fast_matmuls_keep_16_bits) {
    compare_compiled("f32[100,70] f32[70,98] : mm $0 $1; mul.Scalar $2 0.125 : $3",
                     (TnCompileOptions){TN_CUDA_TRIPLE, _i ? "sm_80" : "sm_90a", .fast_matmuls = true}, false);
}
END_TEST

START_TEST(kernels_match_the_cpu) { compare(examples[_i], NULL, false); }
END_TEST

START_TEST(tensor_cores_match_the_cpu) { compare(tensor_examples[_i / 2], _i % 2 ? "sm_80" : "sm_90a", false); }
END_TEST

START_TEST(chosen_kernels_match_the_cpu) {
    TnArena arena = {0};
    TnText loops = {0};
    TnCompileOptions options = {TN_CUDA_TRIPLE, "sm_90a"};
    compare_compiled(hopper_examples[_i][1], options, false);
    Program *program = program_read(read_example(&arena, hopper_examples[_i][1]).text);
    TnInference *inference = tn_prepare(program->module, TN_DECOMPOSE_AS_NEEDED, &options);
    ck_assert(inference && backend()->emit(program->module, inference, &options, TN_EMIT_LOOPS, &loops));
    ck_assert_msg(strstr(tn_text_string(&loops), hopper_examples[_i][0]), "%s lacks %s", hopper_examples[_i][1],
                  hopper_examples[_i][0]);
    tn_text_free(&loops);
    tn_inference_free(inference);
    program_free(program);
    tn_arena_free(&arena);
}
END_TEST

START_TEST(written_attention_matches_the_cpu) {
    compare(attention_examples[_i / 2], _i % 2 ? "sm_80" : "sm_90a", true);
}
END_TEST

TEST_FILE(kernels) {
    tcase_add_checked_fixture(tests, start_compiler, stop_compiler);
    tcase_add_loop_test(tests, kernels_match_the_cpu, 0, TN_COUNT_OF(examples));
    tcase_add_loop_test(tests, tensor_cores_match_the_cpu, 0, 2 * TN_COUNT_OF(tensor_examples));
    tcase_add_loop_test(tests, chosen_kernels_match_the_cpu, 0, TN_COUNT_OF(hopper_examples));
    tcase_add_loop_test(tests, fast_matmuls_keep_16_bits, 0, 2);
    tcase_add_loop_test(tests, written_attention_matches_the_cpu, 0, 2 * TN_COUNT_OF(attention_examples));
}
