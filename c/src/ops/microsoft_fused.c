/* The activations of the domain com.microsoft, and its products and convolutions with one built in.
 * They expand into plain operators, which rewrites fuse again in their own way. */
#include "ops/checks.h"
#include "ops/expansion.h"

#include <string.h>

#define MOST_PARAMETERS 2
#define MOST_ATTRIBUTES 8

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = call->inputs[0].dtype;
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES));
    return tn_require_same_type(call, 0, TN_VARIADIC);
}

static tn_status infer_gelu_shape(tn_call *call) {
    if (tn_call_has_input(call, 1)) {
        TN_TRY(tn_require_rank(call, 1, 1, 1));
        TN_TRY(tn_require_broadcast(&call->inputs[1], &call->inputs[0]));
    }
    return tn_infer_same_shape(call);
}

/* The operator's data is Gelu's `approximate`. */
static tn_status expand_gelu(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    const char *kind = node->op->data;
    const tn_attribute approximate = {"approximate", TN_ATTRIBUTE_STRING, 0, {.s = kind}};
    tn_value *x = tn_emit_optional_sum(&e, node->inputs[0], tn_expansion_input(&e, 1));
    outputs[0] = TN_EMIT_WITH(&e, "Gelu", &approximate, x);
    return e.status;
}

static tn_status expand_quick_gelu(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    const tn_attribute alpha = {
        "alpha", TN_ATTRIBUTE_FLOAT, 0, {.f = tn_node_float(node, "alpha", 1.702F)}};
    outputs[0] = TN_EMIT_WITH(&e, "Swish", &alpha, node->inputs[0]);
    return e.status;
}

/* In this and the next, the nodes of the expansion check the shapes and know the sizes. */
static tn_status infer_product_rank(tn_call *call) {
    int a = call->inputs[0].rank;
    int b = call->inputs[1].rank;
    TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
    TN_TRY(tn_require_rank(call, 1, 1, TN_MAX_RANK));
    return tn_set_rank(&call->outputs[0], tn_max(a, b) - (a == 1 || b == 1));
}

static tn_status infer_same_rank(tn_call *call) {
    return tn_set_rank(&call->outputs[0], call->inputs[0].rank);
}

/* With the attribute `batch`, the matrices' rows lie along the first axis. With `matrix`, the
 * matrices are transposed; a vector is not. */
static tn_value *arranged(tn_expansion *e, tn_value *x, const char *matrix, const char *batch) {
    bool swaps = tn_node_int(e->node, matrix, 0) != 0;
    bool rotates = tn_node_int(e->node, batch, 0) != 0;
    int rank = x->desc.rank;
    if (e->status == TN_OK && (swaps || rotates) && rank == TN_UNKNOWN) {
        e->status =
            TN_FAIL(TN_UNSUPPORTED, "with %s, the input's rank must be known before the model runs",
                    swaps ? matrix : batch);
    }
    if (rank < 2 || !(swaps || rotates)) {
        return x;
    }
    int64_t order[TN_MAX_RANK];
    for (int axis = 0; axis < rank - 2; axis++) {
        order[axis] = axis + rotates;
    }
    order[rank - 2 + swaps] = rotates ? 0 : rank - 2;
    order[rank - 1 - swaps] = rank - 1;
    return tn_emit_transpose(e, x, order, rank);
}

static tn_status expand_matmul(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *a = arranged(&e, node->inputs[0], "transA", "transBatchA");
    tn_value *b = arranged(&e, node->inputs[1], "transB", "transBatchB");
    float alpha = tn_node_float(node, "alpha", 1);
    outputs[0] = TN_EMIT(&e, "MatMul", a, b);
    if (alpha != 1) {
        tn_value *factor = tn_emit_scalar(&e, node->inputs[0]->desc.dtype, alpha);
        outputs[0] = TN_EMIT(&e, "Mul", outputs[0], factor);
    }
    return e.status;
}

/* A node like the expanded one, with up to three inputs and without the activation's attributes. */
static tn_value *emit_plain(tn_expansion *e, const char *op_type) {
    tn_attribute kept[MOST_ATTRIBUTES];
    tn_node_info info = {.op_type = op_type,
                         .inputs = e->node->inputs,
                         .input_count = tn_expansion_input(e, 2) ? 3 : 2,
                         .attributes = kept,
                         .output_count = 1};
    for (size_t i = 0; i < e->node->attribute_count; i++) {
        if (strncmp(e->node->attributes[i].name, "activation", strlen("activation")) != 0) {
            kept[info.attribute_count++] = e->node->attributes[i];
        }
    }
    const tn_node *node = tn_emit_node(e, TN_LAST_OPSET, info);
    return node ? node->outputs[0] : NULL;
}

typedef struct activation {
    const char *name;
    int opset;
    size_t parameter_count;
    const char *parameters[MOST_PARAMETERS];
} activation;

static const activation *find_activation(const char *name) {
    static const activation known[] = {
        {"Identity", TN_LAST_OPSET, 0, {0}},
        {"Relu", TN_LAST_OPSET, 0, {0}},
        {"Sigmoid", TN_LAST_OPSET, 0, {0}},
        {"Tanh", TN_LAST_OPSET, 0, {0}},
        {"HardSwish", TN_LAST_OPSET, 0, {0}},
        {"LeakyRelu", TN_LAST_OPSET, 1, {"alpha"}},
        {"HardSigmoid", TN_LAST_OPSET, 2, {"alpha", "beta"}},
        {"Clip", TN_FIRST_OPSET, 2, {"min", "max"}},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strcmp(name, known[i].name) == 0) {
            return &known[i];
        }
    }
    return NULL;
}

/* `values` has `count` parameters. The activation takes as many as it needs. */
static tn_status activate(tn_expansion *e, tn_value *x, const float *values, size_t count,
                          tn_value **result) {
    const char *name = tn_node_string(e->node, "activation", "Identity");
    const activation *found = find_activation(name);
    if (!found) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "the activation '%s' is not supported; expected Relu, Sigmoid, Tanh, "
                       "HardSwish, LeakyRelu, HardSigmoid or Clip",
                       name);
    }
    if (count < found->parameter_count) {
        return TN_FAIL(TN_INVALID_MODEL, "the activation %s has %zu parameters; expected %zu", name,
                       count, found->parameter_count);
    }
    tn_attribute attributes[MOST_PARAMETERS];
    for (size_t i = 0; i < found->parameter_count; i++) {
        attributes[i] =
            (tn_attribute){found->parameters[i], TN_ATTRIBUTE_FLOAT, 0, {.f = values[i]}};
    }
    const tn_node_info info = {.op_type = name,
                               .inputs = &x,
                               .input_count = 1,
                               .attributes = attributes,
                               .attribute_count = found->parameter_count,
                               .output_count = 1};
    const tn_node *node = tn_emit_node(e, found->opset, info);
    *result = node ? node->outputs[0] : NULL;
    return e->status;
}

static tn_status expand_conv(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    const tn_attribute *list = tn_node_attribute(node, "activation_params");
    tn_value *sum = tn_emit_optional_sum(&e, emit_plain(&e, "Conv"), tn_expansion_input(&e, 3));
    return activate(&e, sum, list ? list->value.floats : NULL, list ? list->count : 0, outputs);
}

static tn_status expand_gemm(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    const tn_attribute *alpha = tn_node_attribute(node, "activation_alpha");
    const tn_attribute *beta = tn_node_attribute(node, "activation_beta");
    const float values[] = {alpha ? alpha->value.f : 0, beta ? beta->value.f : 0};
    size_t count = alpha ? 1 + (size_t)(beta != NULL) : 0;
    return activate(&e, emit_plain(&e, "Gemm"), values, count, outputs);
}

#define ATTRIBUTE(key, kind) {.name = (key), .type = TN_ATTRIBUTE_##kind}

static const tn_attribute_spec quick_gelu_attributes[] = {ATTRIBUTE("alpha", FLOAT), {0}};

static const tn_attribute_spec matmul_attributes[] = {
    ATTRIBUTE("alpha", FLOAT),     ATTRIBUTE("transA", INT),      ATTRIBUTE("transB", INT),
    ATTRIBUTE("transBatchA", INT), ATTRIBUTE("transBatchB", INT), {0},
};

/* Neither of these lists has more than MOST_ATTRIBUTES. */
static const tn_attribute_spec gemm_attributes[] = {
    ATTRIBUTE("activation", STRING),
    ATTRIBUTE("activation_alpha", FLOAT),
    ATTRIBUTE("activation_beta", FLOAT),
    ATTRIBUTE("activation_gamma", FLOAT),
    ATTRIBUTE("alpha", FLOAT),
    ATTRIBUTE("beta", FLOAT),
    ATTRIBUTE("transA", INT),
    ATTRIBUTE("transB", INT),
    {0},
};

static const tn_attribute_spec conv_attributes[] = {
    ATTRIBUTE("activation", STRING),
    ATTRIBUTE("activation_params", FLOATS),
    ATTRIBUTE("auto_pad", STRING),
    ATTRIBUTE("dilations", INTS),
    ATTRIBUTE("group", INT),
    ATTRIBUTE("kernel_shape", INTS),
    ATTRIBUTE("pads", INTS),
    ATTRIBUTE("strides", INTS),
    {0},
};

#define FUSED(op_name, fewest, most, shapes_hook, expand_hook)                                     \
    .domain = "com.microsoft", .name = (op_name), .min_inputs = (fewest), .max_inputs = (most),    \
    .infer_types = infer_types, .infer_shapes = (shapes_hook), .expand = (expand_hook)

const tn_op tn_microsoft_fused_ops[] = {
    {FUSED("Gelu", 1, 1, infer_gelu_shape, expand_gelu), .data = "none"},
    {FUSED("BiasGelu", 2, 2, infer_gelu_shape, expand_gelu), .data = "none"},
    {FUSED("FastGelu", 1, 2, infer_gelu_shape, expand_gelu), .data = "tanh"},
    {FUSED("QuickGelu", 1, 1, infer_gelu_shape, expand_quick_gelu),
     .attributes = quick_gelu_attributes},
    {FUSED("FusedMatMul", 2, 2, infer_product_rank, expand_matmul),
     .attributes = matmul_attributes},
    {FUSED("FusedGemm", 2, 3, infer_same_rank, expand_gemm), .attributes = gemm_attributes},
    {FUSED("FusedConv", 2, 4, infer_same_rank, expand_conv), .attributes = conv_attributes},
    {0},
};
