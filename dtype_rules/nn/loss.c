// Losses. Each has a value for every sample, which `reduction` keeps, averages or sums.
#include "dtype_rules/nn/distance.h"

enum { REDUCTION_NONE, REDUCTION_MEAN, REDUCTION_SUM };

static bool reduces_by(TnCall *call, int wanted) {
    TnSym reduction = arg_int(call, "reduction");
    REQUIRE(call, sym_and(sym_ge(reduction, REDUCTION_NONE), sym_le(reduction, REDUCTION_SUM)),
            "reduction must be 0 (none), 1 (mean) or 2 (sum), but it is %s", sym_text(reduction));
    return holds(call, sym_eq(reduction, wanted));
}

static bool all_ranked(TnCall *call) {
    const TnSchema *schema = call_schema(call);
    for (int i = 0; i < schema->param_count; i++) {
        const TnParam *param = &schema->params[i];
        if (param->type == TN_PARAM_TENSOR && !param->is_optional && !is_ranked(call, param->name))
            return false;
    }
    return true;
}

// The row's data is the rule for the shape before reduction. A reduced loss is 0-dim even if that rule would give up.
typedef struct Loss {
    TnShapeRule *unreduced;
} Loss;

static TnShape loss_shape(TnCall *call) {
    const Loss *loss = row_data(call);
    if (reduces_by(call, REDUCTION_NONE))
        return loss->unreduced(call);
    if (all_ranked(call))
        loss->unreduced(call);
    return scalar_shape(call);
}

// Dtypes.

static TnDtype reduced_dtype(TnCall *call, TnDtype dtype) {
    if (tn_dtype_in(dtype, INEXACT) || reduces_by(call, REDUCTION_NONE))
        return dtype;
    if (reduces_by(call, REDUCTION_MEAN))
        reject(call, "a mean needs floating-point losses, but they are %s", tn_dtype_name(dtype));
    return TN_DTYPE_I64;
}

static TnDtype l1_dtype(TnCall *call) {
    require_dtype(call, "self", NUMBERS);
    require_dtype(call, "target", NUMBERS);
    return reduced_dtype(call, tn_dtype_real_of(PROMOTE(call, "self", "target")));
}

// These losses are computed into a tensor like self.
static TnDtype into_self_dtype(TnCall *call) {
    TnDtype self = accepted(call, "self", arg_dtype(call, "self"));
    require_castable(call, "target", self);
    require_castable(call, "grad_output?", self);
    return self;
}

// The gradient negates the target.
static TnDtype soft_margin_backward_dtype(TnCall *call) {
    require_dtype(call, "target", NUMBERS);
    return into_self_dtype(call);
}

static TnDtype hinge_dtype(TnCall *call) { return reduced_dtype(call, dtype_of_self(call)); }

// The weight multiplies in place, so any real dtype will do.
static TnDtype binary_cross_entropy_dtype(TnCall *call) {
    require_same_dtype(call, "target", "self");
    require_same_dtype(call, "grad_output?", "self");
    require_dtype(call, "weight", REALS);
    return accepted(call, "self", arg_dtype(call, "self"));
}

static TnDtype with_logits_dtype(TnCall *call) {
    require_dtype(call, "self", FLOATS);
    require_dtype(call, "weight", REALS);
    require_dtype(call, "pos_weight", REAL_NUMBERS);
    return accepted(call, "target", arg_dtype(call, "target"));
}

static TnDtype kl_div_dtype(TnCall *call) {
    require_dtype(call, "self", FLOATS);
    require_dtype(call, "target", FLOATS);
    return PROMOTE(call, "self", "target");
}

static TnDtype poisson_dtype(TnCall *call) {
    TnDtype input = arg_dtype(call, "input"), product = PROMOTE(call, "input", "target");
    if (arg_bool(call, "full"))
        require_dtype(call, "target", REALS);
    if (!arg_bool(call, "log_input"))
        require_dtype(call, "input", NUMBERS);
    if (product == TN_DTYPE_BOOL)
        reject(call, "input or target must be a number, but both are bool");
    if (tn_dtype_in(input, INEXACT))
        return product;
    // exp and log make input a float before it meets target.
    bool target_yields = arg_is_zero_dim(call, "target") && !arg_is_zero_dim(call, "input");
    if (target_yields && !arg_bool(call, "log_input"))
        return tn_dtype_in(product, COMPLEXES) ? tn_dtype_complex_of(default_float(call)) : default_float(call);
    return promote_dtypes(call, default_float(call), product);
}

static TnDtype margin_ranking_dtype(TnCall *call) {
    require_dtype(call, "input1", REAL_NUMBERS);
    require_dtype(call, "input2", REAL_NUMBERS);
    require_dtype(call, "target", REAL_NUMBERS);
    return float_for(call, PROMOTE(call, "input1", "input2", "target"));
}

static TnDtype cosine_embedding_dtype(TnCall *call) {
    require_dtype(call, "input1", REALS);
    require_dtype(call, "input2", REALS);
    return promote_dtypes(call, float_for(call, arg_dtype(call, "input1")), float_for(call, arg_dtype(call, "input2")));
}

static TnDtype triplet_dtype(TnCall *call) {
    return promote_dtypes(call, distance_dtype(call, "anchor", "positive"), distance_dtype(call, "anchor", "negative"));
}

static TnDtype classified_dtype(TnCall *call, TnDtypeSet classes) {
    require_dtype(call, "target", classes);
    require_same_dtype(call, "weight?", "self");
    require_same_dtype(call, "grad_output?", "self");
    require_same_dtype(call, "is_target?", "self");
    require_same_dtype(call, "total_weight?", "self");
    return accepted(call, "self", arg_dtype(call, "self"));
}

// Only the kernel for one or two dimensions takes classes as bytes.
static TnDtype nll_dtype(TnCall *call) {
    if (arg_dtype_in(call, "target", TN_ONLY(U8)))
        arg_shape_in(call, "self", 1, 2);
    return classified_dtype(call, TN_ONLY(I64) | TN_ONLY(U8));
}

static TnDtype margin_dtype(TnCall *call) { return classified_dtype(call, TN_ONLY(I64)); }

// A floating-point target holds the probability of each class, and any other the index of one.
static bool has_probabilities(TnCall *call) { return arg_dtype_in(call, "target", FLOATS); }

static TnDtype cross_entropy_dtype(TnCall *call) {
    if (!has_probabilities(call))
        return nll_dtype(call);
    require_dtype(call, "self", FLOATS);
    return PROMOTE(call, "self", "target", "weight");
}

static TnDtype ctc_dtype(TnCall *call) {
    if (!has_arg(call, "reduction?")) // the composite op casts them
        require_dtype(call, "targets", INDICES);
    return accepted(call, "log_probs", arg_dtype(call, "log_probs"));
}

// Losses with a value for each element.

static TnShape elementwise_losses(TnCall *call) {
    require_positive_real(call, "beta?", true);
    require_positive_real(call, "delta?", false);
    return shape_broadcast(call);
}

static TnShape soft_margin_losses(TnCall *call) {
    TnShape self = arg_shape(call, "self");
    require_expands(call, "target", self, "self");
    return self;
}

// The kernel squeezes self and target first, so only their sizes other than 1 must agree.
static TnShape binary_cross_entropy_losses(TnCall *call) {
    TnShape self = arg_shape(call, "self");
    if (is_ranked(call, "target") && arg_shape(call, "target").rank == self.rank && sym_is_constant(shape_numel(self)))
        require_expands(call, "target", self, "self");
    require_expands(call, "weight", self, "self");
    return self;
}

static TnShape with_logits_losses(TnCall *call) {
    TnShape target = arg_shape(call, "target");
    require_expands(call, "self", target, "target");
    require_expands(call, "weight", target, "target");
    require_expands(call, "pos_weight", target, "target");
    return target;
}

// Losses with a value for each vector.

static TnShape cosine_embedding_losses(TnCall *call) {
    TnShape target = arg_shape_in(call, "target", 0, 1);
    arg_shape_of_rank(call, "input1", target.rank + 1);
    arg_shape_of_rank(call, "input2", target.rank + 1);
    return broadcast(distance_between(call, "input1", "input2", false), "the batch of the inputs", target, "target");
}

static TnShape triplet_losses(TnCall *call) {
    int rank = arg_shape(call, "anchor").rank;
    arg_shape_of_rank(call, "positive", rank);
    arg_shape_of_rank(call, "negative", rank);
    if (arg_bool(call, "swap"))
        distance_between(call, "positive", "negative", false);
    return broadcast(distance_between(call, "anchor", "positive", false), "the distances to positive",
                     distance_between(call, "anchor", "negative", false), "the distances to negative");
}

// Losses over classes, with scores of [classes] or [batch, classes, *].

static TnShape class_losses(TnShape self) {
    TnCall *call = self.call;
    int class_axis = self.rank > 1;
    TnShape samples = shape_without(self, class_axis);
    require_count(call, "weight", shape_at(self, class_axis));
    if (self.rank > 1)
        require_shape(call, "target", samples);
    else if (is_ranked(call, "target"))
        require_size(arg_shape_in(call, "target", 0, 1), "target", 0, size_of(call, 1));
    return samples;
}

static TnShape nll_losses(TnCall *call) { return class_losses(arg_shape_in(call, "self", 1, 2)); }
static TnShape nll_2d_losses(TnCall *call) { return class_losses(arg_shape_of_rank(call, "self", 4)); }
static TnShape nll_nd_losses(TnCall *call) { return class_losses(arg_shape_at_least(call, "self", 1)); }

static TnShape cross_entropy_losses(TnCall *call) {
    double smoothing;
    if (arg_known_real(call, "label_smoothing", &smoothing) && smoothing > 1)
        reject(call, "label_smoothing must be at most 1, but it is %g", smoothing);
    if (!has_probabilities(call))
        return nll_nd_losses(call);
    TnShape self = arg_shape_at_least(call, "self", 1);
    TnSym ignored = arg_int(call, "ignore_index");
    REQUIRE(call, sym_lt(ignored, 0), "ignore_index must be negative for a target of probabilities, but it is %s",
            sym_text(ignored));
    require_shape(call, "target", self);
    require_shape(call, "weight", SHAPE(call, shape_at(self, self.rank > 1)));
    return shape_without(self, self.rank > 1);
}

static TnShape arg_margin_scores(TnCall *call) {
    TnShape self = arg_shape_in(call, "self", 0, 2);
    if (self.rank > 0)
        require_filled(self, "self", -1);
    return self;
}

static TnShape multi_margin_losses(TnCall *call) {
    double p;
    if (arg_known_real(call, "p", &p) && p != 1 && p != 2)
        reject(call, "p must be 1 or 2, but it is %g", p);
    TnShape self = arg_margin_scores(call), target = arg_shape_in(call, "target", 0, 1);
    require_count(call, "target", shape_at(self, -2));
    require_count(call, "weight", shape_at(self, -1));
    return target;
}

static TnShape multilabel_losses(TnCall *call) {
    TnShape self = arg_margin_scores(call);
    if (self.rank == 2)
        require_shape(call, "target", self);
    else if (is_ranked(call, "target"))
        require_size(arg_shape_in(call, "target", 0, 1), "target", 0, shape_at(self, 0));
    if (is_ranked(call, "target"))
        require_shape(call, "is_target?", arg_shape(call, "target"));
    return shape_slice(self, 0, -1);
}

static TnShape with_total_weight_shape(TnCall *call) { return SHAPES(call, loss_shape(call), scalar_shape(call)); }

// Given no scores, CUDA's kernel returns before it has sized its results.
static TnShape multilabel_result(TnCall *call, TnShape shape) {
    bool is_skipped = on_cuda(call) && holds(call, sym_eq(shape_numel(arg_shape(call, "self")), 0));
    return is_skipped ? SHAPE(call, size_of(call, 0)) : shape;
}

static TnShape multilabel_shape(TnCall *call) { return multilabel_result(call, loss_shape(call)); }

static TnShape with_is_target_shape(TnCall *call) {
    return SHAPES(call, multilabel_shape(call), multilabel_result(call, arg_shape(call, "target")));
}

static TnShape class_backward_shape(TnCall *call) {
    require_count(call, "grad_output", shape_numel(loss_shape(call)));
    require_count(call, "total_weight?", size_of(call, 1));
    return arg_shape(call, "self");
}

// Connectionist temporal classification, of [time, batch, classes]. Lengths are int lists or tensors.

static void require_lengths(TnCall *call, const char *name, TnSym batch) {
    const TnSchema *schema = call_schema(call);
    if (schema->params[tn_schema_find(schema, name)].type == TN_PARAM_TENSOR) {
        require_dtype(call, name, INTS);
        require_count(call, name, batch);
    } else if (arg_info(call, name)->kind == TN_INFO_LIST && arg_info(call, name)->length != TN_UNKNOWN) {
        TnShape lengths = arg_ints(call, name);
        require_items_at_least(lengths, name, 0);
        REQUIRE(call, sym_eq(batch, lengths.rank), "%s must have an item for each of %s samples, but it has %d", name,
                sym_text(batch), lengths.rank);
    }
}

static TnShape ctc_losses(TnCall *call) {
    TnShape scores = arg_shape_in(call, "log_probs", 2, 3), batch = shape_slice(scores, 1, -1);
    TnSym blank = arg_int_from(call, "blank", 0);
    REQUIRE(call, sym_lt(blank, shape_at(scores, -1)), "blank must be one of the %s classes, but it is %s",
            sym_text(shape_at(scores, -1)), sym_text(blank));
    require_lengths(call, "input_lengths", shape_numel(batch));
    require_lengths(call, "target_lengths", shape_numel(batch));
    const TnInfo *times = arg_info(call, "input_lengths");
    for (int i = 0; times->kind == TN_INFO_LIST && i < times->length; i++) {
        TnSym time = arg_int(call, arg_item(call, "input_lengths", i));
        REQUIRE(call, sym_le(time, shape_at(scores, 0)),
                "input_lengths must be at most the %s time steps, but one is %s", sym_text(shape_at(scores, 0)),
                sym_text(time));
    }
    if (is_ranked(call, "targets") && arg_shape_in(call, "targets", 1, 2).rank == 2)
        require_size(arg_shape(call, "targets"), "targets", 0, shape_numel(batch));
    return batch;
}

static TnSym longest_target(TnCall *call) {
    if (arg_info(call, "target_lengths")->kind != TN_INFO_LIST)
        return data_size(call, size_of(call, 0), NULL);
    TnShape lengths = arg_ints(call, "target_lengths");
    TnSym longest = size_of(call, 0);
    for (int i = 0; i < lengths.rank; i++)
        longest = sym_max(longest, lengths.sizes[i]);
    return longest;
}

// The second result has a column for each label of the longest target, and for the blanks around them.
static TnShape ctc_kernel_shape(TnCall *call) {
    TnShape scores = arg_shape_of_rank(call, "log_probs", 3), batch = ctc_losses(call);
    TnSym columns = sym_add(sym_mul(longest_target(call), 2), 1);
    return SHAPES(call, batch, SHAPE(call, shape_at(scores, 1), shape_at(scores, 0), columns));
}

static TnShape ctc_backward_shape(TnCall *call) {
    TnShape scores = arg_shape_of_rank(call, "log_probs", 3);
    require_shape(call, "neg_log_likelihood", ctc_losses(call));
    return scores;
}

#define LOSS_WITH(shape_rule, dtype_rule, dtypes, losses) \
    .dtype = dtype_rule, .accepts = dtypes, .shape = shape_rule, .data = &(const Loss) { losses }
#define LOSS(dtype_rule, dtypes, losses) LOSS_WITH(loss_shape, dtype_rule, dtypes, losses)
#define CHECK_ELEMENTWISE(rest) \
    CHECK("T[2, 3], <i64|bf16|f64>[2, 3]" rest "<0|1>"), CHECK("f32[n, m], f32[<|m|n, m|1, 1>]" rest "<0|1|2>")
#define ELEMENTWISE_BACKWARD(schema, dtype_rule, dtypes, rest) \
    OP(schema, RULES(.dtype = dtype_rule, .accepts = dtypes, .shape = elementwise_losses), \
       CHECK("T[], T[2, 3], T[2, 3], 1" rest), CHECK("<f32|f64>[n, m], f32[n, m], f32[<m|n, m>], 0" rest))
#define CHECK_NLL(scores, classes) \
    CHECK("T[2, 3" scores "], <i64|i32>[2" scores "], T[3], 1, -100"), \
        CHECK("f32[b, c" classes "], i64[<b|1>" classes "], <None|f32[c]|f32[1]>, <0|2>, -100")
#define CHECK_UNBATCHED_NLL CHECK("f32[c], i64[<|1|2>], None, <0|1>, -100")
#define CTC_CALL(lengths) "<f32|f64|i64>[6, 2, c], i64[2, 3], " lengths
#define LISTS "[6, 5], [2, 1]"
#define TENSORS "i64[2]{6, 5}, i64[2]{2, 1}"
#define CTC(schema, lengths) \
    OP(schema, RULES(LOSS(ctc_dtype, FLOATS, ctc_losses)), CHECK(CTC_CALL(lengths) ", <0|-1>, <0|1>"))
#define CTC_BACKWARD(schema, lengths) \
    OP(schema, RULES(.dtype = ctc_dtype, .accepts = FLOATS, .shape = ctc_backward_shape), \
       CHECK("f32[2], f32[6, 2, c], i64[2, 3], " lengths ", f32[2], f32[2, 6, 5], 0"))

static const TnOpDef rows[] = {
    {OP("aten::l1_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
        RULES(LOSS(l1_dtype, 0, elementwise_losses)), CHECK_ELEMENTWISE(", ")),
     LAYOUT(layout_pointwise), .takes_host_scalars = true, AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::mse_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
        RULES(LOSS(dtype_promoted, FLOATS, elementwise_losses)), CHECK_ELEMENTWISE(", "), CHECK("f32[3], f32[3], 3")),
     LAYOUT(layout_pointwise), .saves = "self target", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.) -> Tensor",
        RULES(LOSS(dtype_promoted, FLOATS, elementwise_losses)), CHECK_ELEMENTWISE(", "),
        CHECK_REJECTS("f32[3], f32[3], 1, -1.0", "beta must not be negative")),
     LAYOUT(layout_pointwise), .saves = "self target", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.) -> Tensor",
        RULES(LOSS(into_self_dtype, FLOATS, elementwise_losses)), CHECK_ELEMENTWISE(", "),
        CHECK_REJECTS("f32[3], f32[3], 1, 0.0", "delta must be positive")),
     LAYOUT(layout_pointwise), .saves = "self target", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::soft_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
        RULES(LOSS(into_self_dtype, INEXACT, soft_margin_losses)), CHECK_ELEMENTWISE(", ")),
     LAYOUT(layout_pointwise), .saves = "self target", .takes_host_scalars = true, AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::hinge_embedding_loss(Tensor self, Tensor target, float margin=1., int reduction=1) -> Tensor",
        RULES(LOSS(hinge_dtype, REAL_NUMBERS, elementwise_losses)), CHECK_ELEMENTWISE(", 1.0, ")),
     LAYOUT(layout_like_second), .no_gradient = "target", .takes_host_scalars = true, AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False) -> Tensor",
        RULES(LOSS(kl_div_dtype, 0, elementwise_losses)), CHECK_ELEMENTWISE(", ")),
     LAYOUT(layout_like_second), .takes_host_scalars = true, AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, int reduction) -> "
        "Tensor",
        RULES(LOSS(poisson_dtype, 0, elementwise_losses)), CHECK_ELEMENTWISE(", <True|False>, False, 0.1, ")),
     LAYOUT(layout_pointwise), .takes_host_scalars = true, AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1) -> Tensor",
        RULES(LOSS(binary_cross_entropy_dtype, FLOATS, binary_cross_entropy_losses)),
        CHECK_ELEMENTWISE(", <None|f64[1]>, ")),
     LAYOUT(layout_pointwise), .saves = "self target weight", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? "
        "pos_weight=None, int reduction=1) -> Tensor",
        RULES(LOSS(with_logits_dtype, FLOATS, with_logits_losses)), CHECK_ELEMENTWISE(", None, <None|f64[1]>, ")),
     LAYOUT(layout_like_second), .saves = "self target weight pos_weight", .takes_host_scalars = true,
     AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1) -> "
        "Tensor",
        RULES(LOSS(margin_ranking_dtype, 0, shape_broadcast)), CHECK("T[3], <i64|f16>[3], i64[3]"),
        CHECK("f32[n], f32[<n|1>], f32[<|n>], 0.5, <0|1>")),
     LAYOUT(layout_reversed), .takes_host_scalars = true, AUTOCAST(FLOAT32, FLOAT32)},
    {ELEMENTWISE_BACKWARD(
         "aten::mse_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction) -> Tensor",
         into_self_dtype, REAL_NUMBERS, ""),
     .saves = "grad_output self target"},
    {ELEMENTWISE_BACKWARD(
         "aten::smooth_l1_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, "
         "float beta) -> Tensor",
         into_self_dtype, REAL_NUMBERS, ", 1.0"),
     .saves = "grad_output self target"},
    {ELEMENTWISE_BACKWARD(
         "aten::soft_margin_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction) -> Tensor",
         soft_margin_backward_dtype, INEXACT, ""),
     LAYOUT(layout_reversed), .saves = "grad_output self target", .takes_host_scalars = true},
    {OP("aten::huber_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, float delta) -> "
        "Tensor",
        RULES(.dtype = dtype_all_same, .accepts = FLOATS, .shape = elementwise_losses),
        CHECK("T[], T[2, 3], T[2, 3], 1, 1.0"), CHECK("<f32|f64>[n, m], f32[n, m], f32[m], 0, 1.0")),
     .saves = "grad_output self target"},
    {OP("aten::binary_cross_entropy_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight=None, int "
        "reduction=1) -> Tensor",
        RULES(.dtype = binary_cross_entropy_dtype, .accepts = FLOATS, .shape = binary_cross_entropy_losses),
        CHECK("T[], T[2, 3], T[2, 3]"), CHECK("f32[n, m], f32[n, m], f32[n, m], <None|f64[m]>, 0")),
     LAYOUT(layout_like_second), .saves = "grad_output self target weight"},

    {OP("aten::cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1) -> "
        "Tensor",
        RULES(LOSS(cosine_embedding_dtype, 0, cosine_embedding_losses)), CHECK("T[2, 3], <i64|f16>[2, 3], i64[2]"),
        CHECK("f32[<m|n, m>], f32[<m|n, m>], f32[<|n>], 0.5, <0|1>")),
     .saves = "input1 input2", .no_gradient = "target", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1., float p=2., float "
        "eps=9.9999999999999995e-07, bool swap=False, int reduction=1) -> Tensor",
        RULES(LOSS(triplet_dtype, 0, triplet_losses)), CHECK("T[2, 3], T[2, 3], <i64|f16>[2, 3]"),
        CHECK("f32[<m|n, m>], f32[n, m], f32[<1|n>, m], <1.0|0.0>, reduction=<0|1>")),
     AUTOCAST(FLOAT32, FLOAT32)},

    {OP("aten::nll_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100) -> "
        "Tensor",
        RULES(LOSS(nll_dtype, FLOATS, nll_losses)), CHECK_NLL("", ""), CHECK_UNBATCHED_NLL),
     .saves = "self target weight", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::nll_loss_forward(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index) -> "
        "(Tensor output, Tensor total_weight)",
        RULES(LOSS_WITH(with_total_weight_shape, nll_dtype, FLOATS, nll_losses)), CHECK_NLL("", ""),
        CHECK_UNBATCHED_NLL),
     .saves = "self target weight result1", .no_gradient = "result1"},
    {OP("aten::nll_loss_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, SymInt "
        "ignore_index, Tensor total_weight) -> Tensor",
        RULES(LOSS_WITH(class_backward_shape, nll_dtype, FLOATS, nll_losses)),
        CHECK("T[], T[2, 3], i64[2], None, 1, -100, T[]"),
        CHECK("f32[<|b>], f32[b, c], i64[b], None, <0|1>, -100, f32[]")),
     .saves = "target weight", AUTOCAST(INNER, INNER)},
    {OP("aten::nll_loss2d(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100) "
        "-> Tensor",
        RULES(LOSS(nll_dtype, FLOATS, nll_2d_losses)), CHECK_NLL(", 2, 2", ", n, m")),
     .saves = "self target weight", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::nll_loss2d_forward(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index) -> "
        "(Tensor output, Tensor total_weight)",
        RULES(LOSS_WITH(with_total_weight_shape, nll_dtype, FLOATS, nll_2d_losses)), CHECK_NLL(", 2, 2", ", n, m")),
     .saves = "self target weight result1", .no_gradient = "result1"},
    {OP("aten::nll_loss2d_backward(Tensor grad_output, Tensor self, Tensor target, Tensor? weight, int reduction, "
        "SymInt ignore_index, Tensor total_weight) -> Tensor",
        RULES(LOSS_WITH(class_backward_shape, nll_dtype, FLOATS, nll_2d_losses)),
        CHECK("<f32|f64>[<|b, n, m>], f32[b, c, n, m], i64[b, n, m], None, <0|1>, -100, f32[]")),
     .saves = "target weight", AUTOCAST(INNER, INNER)},
    {OP("aten::nll_loss_nd(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100) "
        "-> Tensor",
        RULES(LOSS(nll_dtype, FLOATS, nll_nd_losses)), CHECK_NLL(", 2", ", n, m, 2"), CHECK_UNBATCHED_NLL),
     .saves = "self target weight", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::cross_entropy_loss(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt "
        "ignore_index=-100, float label_smoothing=0.) -> Tensor",
        RULES(LOSS(cross_entropy_dtype, FLOATS, cross_entropy_losses)), CHECK_NLL("", ", n"), CHECK_UNBATCHED_NLL,
        CHECK("f32[b, c], <f16|f64|i64>[b, c], <None|f64[c]>, <0|1>, <-100|1>")),
     .saves = "target weight", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::multi_margin_loss(Tensor self, Tensor target, Scalar p=1, Scalar margin=1, Tensor? weight=None, int "
        "reduction=1) -> Tensor",
        RULES(LOSS(margin_dtype, FLOATS, multi_margin_losses)), CHECK("T[2, 3], <i64|i32>[2]"),
        CHECK("f32[<|c|b, c>], i64[<|1|b>], <1|3>, 1, None, <0|1>")),
     .saves = "self target weight", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::multi_margin_loss_backward(Tensor grad_output, Tensor self, Tensor target, Scalar p, Scalar margin, "
        "Tensor? weight=None, int reduction=1) -> Tensor",
        RULES(LOSS_WITH(class_backward_shape, margin_dtype, FLOATS, multi_margin_losses)),
        CHECK("T[], T[2, 3], i64[2], 1, 1"), CHECK("f32[b], f32[b, c], i64[b], 1, 1, f32[c], 0"))},
    {OP("aten::multilabel_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
        RULES(LOSS_WITH(multilabel_shape, margin_dtype, FLOATS, multilabel_losses)), CHECK("T[2, 3], <i64|i32>[2, 3]"),
        CHECK("f32[<|c|b, c>], i64[<|c|b, c>], <0|1>")),
     .saves = "self target", AUTOCAST(FLOAT32, FLOAT32)},
    {OP("aten::multilabel_margin_loss_forward(Tensor self, Tensor target, int reduction) -> (Tensor output, Tensor "
        "is_target)",
        RULES(LOSS_WITH(with_is_target_shape, margin_dtype, FLOATS, multilabel_losses)), CHECK("T[2, 3], i64[2, 3], 1"),
        CHECK("f32[<|c|b, c>], i64[<|c|b, c>], <0|1>")),
     .saves = "self target result1", .no_gradient = "result1", AUTOCAST(FLOAT32, NOTHING)},
    {OP("aten::multilabel_margin_loss_backward(Tensor grad_output, Tensor self, Tensor target, int reduction, Tensor "
        "is_target) -> Tensor",
        RULES(LOSS_WITH(class_backward_shape, margin_dtype, FLOATS, multilabel_losses)),
        CHECK("T[], T[2, 3], i64[2, 3], 1, T[2, 3]"), CHECK("f32[b], f32[b, c], i64[b, c], 0, f32[b, c]"))},

    {CTC("aten::ctc_loss.IntList(Tensor log_probs, Tensor targets, int[] input_lengths, int[] target_lengths, int "
         "blank=0, int reduction=1, bool zero_infinity=False) -> Tensor",
         LISTS),
     .saves = "log_probs targets result", .any_device = "targets", AUTOCAST(FLOAT32, NOTHING)},
    {CTC("aten::ctc_loss.Tensor(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int "
         "blank=0, int reduction=1, bool zero_infinity=False) -> Tensor",
         TENSORS),
     .saves = "log_probs targets result", .any_device = "targets input_lengths target_lengths",
     AUTOCAST(FLOAT32, NOTHING)},
    {OP("aten::_ctc_loss(Tensor log_probs, Tensor targets, int[] input_lengths, int[] target_lengths, int blank=0, "
        "bool "
        "zero_infinity=False) -> (Tensor, Tensor)",
        RULES(.dtype = ctc_dtype, .accepts = FLOATS, .shape = ctc_kernel_shape), CHECK(CTC_CALL(LISTS))),
     .saves = "log_probs targets result result1", .no_gradient = "result1"},
    {OP("aten::_ctc_loss.Tensor(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int "
        "blank=0, bool zero_infinity=False) -> (Tensor, Tensor)",
        RULES(.dtype = ctc_dtype, .accepts = FLOATS, .shape = ctc_kernel_shape), CHECK(CTC_CALL(TENSORS))),
     .saves = "log_probs targets input_lengths target_lengths result result1", .no_gradient = "result1"},
    {CTC_BACKWARD(
        "aten::_ctc_loss_backward(Tensor grad, Tensor log_probs, Tensor targets, int[] input_lengths, int[] "
        "target_lengths, Tensor neg_log_likelihood, Tensor log_alpha, int blank, bool zero_infinity=False) -> Tensor",
        LISTS)},
    {CTC_BACKWARD(
        "aten::_ctc_loss_backward.Tensor(Tensor grad, Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor "
        "target_lengths, Tensor neg_log_likelihood, Tensor log_alpha, int blank, bool zero_infinity=False) -> Tensor",
        TENSORS)},
};
FAMILY(loss, rows);
