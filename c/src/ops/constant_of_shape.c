#include "ops/constant_of_shape.h"

#include "kernels/pad.h"
#include "ops/checks.h"

#include <string.h>

static tn_status parse(const tn_node *node, void *memory) {
    tn_constant_of_shape_params *params = memory;
    const tn_attribute *attribute = tn_node_attribute(node, "value");
    params->dtype = TN_F32;
    if (attribute) {
        const tn_tensor_desc *value = attribute->value.tensor;
        if (tn_desc_count(value) != 1) {
            return TN_FAIL(TN_INVALID_MODEL, "value is %s; expected a single element",
                           tn_desc_format(value).text);
        }
        params->dtype = value->dtype;
        memcpy(&params->value, value->data, tn_dtype_size(value->dtype));
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    call->outputs[0].dtype = ((const tn_constant_of_shape_params *)call->params)->dtype;
    return tn_require_type(call, 0, TN_INDEX_TYPES);
}

static tn_status infer_shapes(tn_call *call) {
    return tn_read_shape(call, 0, &call->outputs[0]);
}

static tn_status run(const tn_call *call) {
    const tn_constant_of_shape_params *params = call->params;
    tn_fill(call->threads, &call->outputs[0], &params->value);
    return TN_OK;
}

static const tn_attribute_spec attributes[] = {
    {.name = "value", .type = TN_ATTRIBUTE_TENSOR},
    {0},
};

static const tn_algorithm algorithms[] = {
    {.name = "fill", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

const tn_op tn_constant_of_shape_ops[] = {
    {.name = "ConstantOfShape",
     .first_opset = 9,
     .min_inputs = 1,
     .max_inputs = 1,
     .shape_inputs = 1U << 0,
     .attributes = attributes,
     .params_size = sizeof(tn_constant_of_shape_params),
     .parse = parse,
     .infer_types = infer_types,
     .infer_shapes = infer_shapes,
     .algorithms = algorithms},
    {0},
};
