/* LpPool, GlobalLpPool, LpNormalization and MeanVarianceNormalization, all defined by sums of
 * powers. Those of 16-bit floats are taken in float32, where they do not overflow. */
#include "kernels/blend.h"
#include "ops/expansion.h"
#include "ops/lines.h"
#include "ops/pool.h"

#define LARGEST_POWER (1 << 20)

static const int64_t all_but_channels[] = {0, 2, 3};

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    return tn_require_type(call, 0, TN_FLOAT_TYPES);
}

static tn_value *widened_input(tn_expansion *e) {
    tn_value *x = e->node->inputs[0];
    return tn_emit_cast(e, x, tn_blend_type(x->desc.dtype));
}

static tn_status finish(tn_expansion *e, tn_value *y, tn_value **outputs) {
    outputs[0] = tn_emit_cast(e, y, e->node->inputs[0]->desc.dtype);
    return e->status;
}

static tn_value *emit_number(tn_expansion *e, double value) {
    return tn_emit_scalar(e, tn_blend_type(e->node->inputs[0]->desc.dtype), value);
}

static int64_t power_of(const tn_node *node) {
    return tn_node_int(node, "p", 2);
}

static tn_status check_power(const tn_node *node, void *params) {
    (void)params;
    int64_t p = 0;
    return tn_read_bounded(node, "p", 2, 1, LARGEST_POWER, &p);
}

static tn_value *emit_power(tn_expansion *e, tn_value *x) {
    int64_t p = power_of(e->node);
    if (p == 2) {
        return TN_EMIT(e, "Mul", x, x);
    }
    x = TN_EMIT(e, "Abs", x);
    return p == 1 ? x : TN_EMIT(e, "Pow", x, emit_number(e, (double)p));
}

static tn_value *emit_root(tn_expansion *e, tn_value *sum) {
    int64_t p = power_of(e->node);
    if (p == 2) {
        return TN_EMIT(e, "Sqrt", sum);
    }
    return p == 1 ? sum : TN_EMIT(e, "Pow", sum, emit_number(e, 1 / (double)p));
}

static tn_value *emit_norm(tn_expansion *e, tn_value *x, tn_value *axes) {
    int64_t p = power_of(e->node);
    if (p <= 2) {
        return TN_EMIT(e, p == 1 ? "ReduceL1" : "ReduceL2", x, axes);
    }
    return emit_root(e, TN_EMIT(e, "ReduceSum", emit_power(e, x), axes));
}

static tn_status parse_pool(const tn_node *node, void *params) {
    TN_TRY(tn_pool_parse(node, params));
    return check_power(node, params);
}

static tn_status expand_pool(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion *e = &(tn_expansion){graph, node, TN_OK};
    tn_value *powers = emit_power(e, widened_input(e));
    return finish(e, emit_root(e, tn_emit_internal(e, &tn_sum_pool_op, &powers, 1)), outputs);
}

static tn_status infer_global_pool(tn_call *call) {
    const tn_tensor_desc *x = &call->inputs[0];
    tn_lines_result_shape(&call->outputs[0], x, tn_axis_range(2, x->rank), true);
    return tn_require_rank(call, 0, 3, TN_MAX_RANK);
}

static tn_status expand_global_pool(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion *e = &(tn_expansion){graph, node, TN_OK};
    tn_value *rank = TN_EMIT(e, "Size", TN_EMIT(e, "Shape", node->inputs[0]));
    tn_value *axes =
        TN_EMIT(e, "Range", tn_emit_scalar(e, TN_I64, 2), rank, tn_emit_scalar(e, TN_I64, 1));
    return finish(e, emit_norm(e, widened_input(e), axes), outputs);
}

static tn_status infer_normalization(tn_call *call) {
    int axis = 0;
    TN_TRY(tn_normalize_axis(tn_node_int(call->node, "axis", -1), call->inputs[0].rank, &axis));
    return tn_infer_same_shape(call);
}

/* A line of zeros stays as it is. */
static tn_status expand_normalization(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion *e = &(tn_expansion){graph, node, TN_OK};
    tn_value *x = widened_input(e);
    tn_value *norm = emit_norm(e, x, tn_emit_one_int(e, tn_node_int(node, "axis", -1)));
    tn_value *is_zero = TN_EMIT(e, "Equal", norm, emit_number(e, 0));
    return finish(e, TN_EMIT(e, "Div", x, TN_EMIT(e, "Where", is_zero, emit_number(e, 1), norm)),
                  outputs);
}

static tn_attribute standardized_axes(const tn_node *node) {
    const tn_attribute *given = tn_node_attribute(node, "axes");
    return given ? *given : (tn_attribute){.count = 3, .value.ints = all_but_channels};
}

static tn_status infer_standardization(tn_call *call) {
    tn_attribute axes = standardized_axes(call->node);
    TN_TRY(tn_normalize_axes(axes.value.ints, axes.count, call->inputs[0].rank, NULL, NULL));
    return tn_infer_same_shape(call);
}

static tn_status expand_standardization(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion *e = &(tn_expansion){graph, node, TN_OK};
    tn_attribute listed = standardized_axes(node);
    tn_value *axes = tn_emit_ints(e, listed.value.ints, (int64_t)listed.count);
    tn_value *x = widened_input(e);
    tn_value *centered = TN_EMIT(e, "Sub", x, TN_EMIT(e, "ReduceMean", x, axes));
    tn_value *variance = TN_EMIT(e, "ReduceMean", TN_EMIT(e, "Mul", centered, centered), axes);
    tn_value *deviation = TN_EMIT(e, "Add", TN_EMIT(e, "Sqrt", variance), emit_number(e, 1e-9));
    return finish(e, TN_EMIT(e, "Div", centered, deviation), outputs);
}

static const tn_attribute_spec pool_attributes[] = {
    TN_POOL_ATTRIBUTES(18, 18),
    {"p", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

static const tn_attribute_spec global_pool_attributes[] = {
    {"p", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

static const tn_attribute_spec normalization_attributes[] = {
    {"axis", TN_ATTRIBUTE_INT, false, 0, 0},
    {"p", TN_ATTRIBUTE_INT, false, 0, 0},
    {0},
};

static const tn_attribute_spec standardization_attributes[] = {
    {"axes", TN_ATTRIBUTE_INTS, false, 0, 0},
    {0},
};

#define EXPANDED(op_name, kind)                                                                    \
    .name = (op_name), .min_inputs = 1, .max_inputs = 1, .attributes = kind##_attributes,          \
    .infer_types = infer_types, .expand = expand_##kind

const tn_op tn_lp_norms_ops[] = {
    {EXPANDED("GlobalLpPool", global_pool), .parse = check_power,
     .infer_shapes = infer_global_pool},
    {EXPANDED("LpNormalization", normalization), .parse = check_power,
     .infer_shapes = infer_normalization},
    {EXPANDED("LpPool", pool), .data = &(const bool){true}, .params_size = sizeof(tn_pool_params),
     .parse = parse_pool, .infer_shapes = tn_pool_infer_shapes},
    {EXPANDED("MeanVarianceNormalization", standardization), .first_opset = 9,
     .infer_shapes = infer_standardization},
    {0},
};
