/* The operators of the domain com.microsoft that stand for a float operator between
 * DequantizeLinear and QuantizeLinear, and are expanded into those. Rewrites then fuse them as they
 * do in a QDQ file. */
#include "ops/expansion.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/registry.h"

/* An operand is followed by its scale and its zero point. */
#define TRIPLE 3
/* In this opset, ReduceMean's axes are still an attribute. */
#define FLOAT_OPSET 17
#define MAX_ATTRIBUTES 8

/* An operator's data. */
typedef struct form {
    const char *op_type;
    size_t plain;    /* inputs at the start that are not quantized */
    size_t operands; /* 0 if the result's scale and zero point come first, and any number follows */
} form;

typedef struct layout {
    size_t plain;
    size_t first_operand;
    size_t operands;
    size_t result_scale;
} layout;

static layout layout_of(const tn_node *node) {
    const form *given = node->op->data;
    if (given->operands == 0) {
        return (layout){0, 2, (size_t)tn_ceil_div((int64_t)node->input_count - 2, TRIPLE), 0};
    }
    return (layout){given->plain, given->plain, given->operands,
                    given->plain + TRIPLE * given->operands};
}

/* The float node, but for its inputs. */
typedef struct float_node {
    tn_node node;
    tn_attribute attributes[MAX_ATTRIBUTES];
} float_node;

static void describe(const tn_node *node, float_node *plain) {
    /* Softmax changed its meaning in opset 13. */
    const int opset = tn_node_int(node, "opset", FLOAT_OPSET) < 13 ? 12 : FLOAT_OPSET;
    plain->node = *node;
    plain->node.op = tn_op_find(NULL, ((const form *)node->op->data)->op_type, opset);
    plain->node.opset = opset;
    plain->node.attributes = plain->attributes;
    plain->node.attribute_count = 0;
    for (size_t i = 0; i < node->attribute_count && i < MAX_ATTRIBUTES; i++) {
        const char *name = node->attributes[i].name;
        if (strcmp(name, "opset") != 0 && strcmp(name, "channels_last") != 0) {
            plain->attributes[plain->node.attribute_count++] = node->attributes[i];
        }
    }
}

static tn_status check_quantization(const tn_call *call, size_t scale, tn_dtype dtype) {
    if (!tn_call_has_input(call, scale)) {
        return TN_FAIL(TN_INVALID_MODEL, "input %zu, a scale, is omitted, but it is not optional",
                       scale);
    }
    TN_TRY(tn_require_type(call, scale, TN_TYPE(TN_F32)));
    return tn_require_type(call, scale + 1, TN_TYPE(dtype));
}

static tn_status infer_types(tn_call *call) {
    const layout at = layout_of(call->node);
    const tn_dtype dtype = call->inputs[at.first_operand].dtype;
    if (tn_node_int(call->node, "channels_last", 0) != 0) {
        return TN_FAIL(TN_UNSUPPORTED, "channels_last is not supported");
    }
    for (size_t i = 0; i < at.operands; i++) {
        const size_t operand = at.first_operand + i * TRIPLE;
        if (!tn_call_has_input(call, operand)) {
            return TN_FAIL(TN_INVALID_MODEL, "input %zu is omitted, but it is not optional",
                           operand);
        }
        TN_TRY(tn_require_type(call, operand, i == 0 ? TN_BYTE_TYPES : TN_TYPE(dtype)));
        TN_TRY(check_quantization(call, operand + 1, dtype));
    }
    call->outputs[0].dtype = dtype;
    return check_quantization(call, at.result_scale, dtype);
}

static tn_status check_scalars(const tn_call *call, size_t scale) {
    TN_TRY(tn_require_scalar(call, scale));
    return tn_require_scalar(call, scale + 1);
}

static tn_status infer_float_shapes(const tn_call *call, layout at, tn_region *scratch) {
    float_node plain;
    describe(call->node, &plain);
    const tn_op *op = plain.node.op;
    tn_call inner = *call;
    inner.node = &plain.node;
    inner.opset = plain.node.opset;
    inner.input_count = at.plain + at.operands;
    inner.inputs = tn_region_allocate(scratch, inner.input_count, sizeof *inner.inputs);
    inner.params = plain.node.params = tn_region_allocate(scratch, 1, op->params_size);
    if (!inner.inputs || !inner.params) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < inner.input_count; i++) {
        inner.inputs[i] =
            call->inputs[i < at.plain ? i : at.first_operand + (i - at.plain) * TRIPLE];
    }
    TN_TRY(op->parse ? op->parse(&plain.node, plain.node.params) : TN_OK);
    return op->infer_shapes(&inner);
}

static tn_status infer_shapes(tn_call *call) {
    const layout at = layout_of(call->node);
    for (size_t i = 0; i < at.operands; i++) {
        TN_TRY(check_scalars(call, at.first_operand + i * TRIPLE + 1));
    }
    TN_TRY(check_scalars(call, at.result_scale));
    tn_region scratch = {0};
    const tn_status status = infer_float_shapes(call, at, &scratch);
    tn_region_free(&scratch);
    return status;
}

/* A scale or a zero point, which may be omitted. If its size is not known yet, a Reshape checks it.
 */
static tn_value *scalar_input(tn_expansion *e, size_t index) {
    tn_value *x = tn_expansion_input(e, index);
    if (!x || (x->desc.rank != TN_UNKNOWN && x->desc.rank <= 1 &&
               tn_known_extent(&x->desc, 0, x->desc.rank) == 1)) {
        return x;
    }
    return TN_EMIT(e, "Reshape", x, tn_emit_one_int(e, 1));
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    const layout at = layout_of(node);
    tn_value **inputs =
        tn_region_allocate(&graph->region, at.plain + at.operands, sizeof(tn_value *));
    if (!inputs) {
        return TN_OUT_OF_MEMORY;
    }
    memcpy((void *)inputs, (const void *)node->inputs, at.plain * sizeof(tn_value *));
    for (size_t i = 0; i < at.operands; i++) {
        const size_t operand = at.first_operand + i * TRIPLE;
        tn_value *scale = scalar_input(&e, operand + 1);
        inputs[at.plain + i] = TN_EMIT(&e, "DequantizeLinear", node->inputs[operand], scale,
                                       scalar_input(&e, operand + 2));
    }
    float_node plain;
    describe(node, &plain);
    const tn_node_info info = {.op_type = plain.node.op->name,
                               .inputs = inputs,
                               .input_count = at.plain + at.operands,
                               .attributes = plain.attributes,
                               .attribute_count = plain.node.attribute_count,
                               .output_count = 1};
    const tn_node *result = tn_emit_node(&e, plain.node.opset, info);
    TN_TRY(e.status);
    tn_value *scale = scalar_input(&e, at.result_scale);
    const tn_attribute type = tn_int_attribute("output_dtype", node->outputs[0]->desc.dtype);
    outputs[0] = TN_EMIT_WITH(&e, "QuantizeLinear", &type, result->outputs[0], scale,
                              scalar_input(&e, at.result_scale + 1));
    return e.status;
}

#define ATTRIBUTE(key, kind) {.name = (key), .type = TN_ATTRIBUTE_##kind}
#define ATTRIBUTES(...) .attributes = ((const tn_attribute_spec[]){__VA_ARGS__, {0}})
#define QLINEAR(op_type, plain, operands, least, most)                                             \
    .domain = "com.microsoft", .name = "QLinear" op_type, .min_inputs = (least),                   \
    .max_inputs = (most), .data = &(const form){op_type, plain, operands},                         \
    .infer_types = infer_types, .infer_shapes = infer_shapes, .expand = expand
#define UNARY(op_type) QLINEAR(op_type, 0, 1, 2, 5)

const tn_op tn_qlinear_ops[] = {
    {QLINEAR("Add", 0, 2, 2, 8)},
    {QLINEAR("Mul", 0, 2, 2, 8)},
    {QLINEAR("Where", 1, 2, 9, 9)},
    {QLINEAR("Concat", 0, 0, 4, TN_VARIADIC),
     ATTRIBUTES({.name = "axis", .type = TN_ATTRIBUTE_INT, .required = true})},
    {UNARY("Sigmoid")},
    {UNARY("LeakyRelu"), ATTRIBUTES(ATTRIBUTE("alpha", FLOAT))},
    {UNARY("Softmax"), ATTRIBUTES(ATTRIBUTE("axis", INT), ATTRIBUTE("opset", INT))},
    {UNARY("ReduceMean"), ATTRIBUTES(ATTRIBUTE("axes", INTS), ATTRIBUTE("keepdims", INT))},
    {UNARY("GlobalAveragePool"), ATTRIBUTES(ATTRIBUTE("channels_last", INT))},
    {UNARY("AveragePool"),
     ATTRIBUTES(TN_POOL_ATTRIBUTES(0, TN_LAST_OPSET), ATTRIBUTE("count_include_pad", INT),
                ATTRIBUTE("channels_last", INT))},
    {0},
};
