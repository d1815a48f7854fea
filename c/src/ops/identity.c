/* Identity, and Dropout, which is the identity outside training. */
#include "ops/checks.h"
#include "ops/cond.h"
#include "ops/expansion.h"
#include "ops/sequence_store.h"
#include "tensor/convert.h"

#include <string.h>

enum {
    DROPOUT_RATIO = 1,
    DROPOUT_TRAINING = 2
};

bool tn_view_same(tn_call *call, size_t output, int64_t *offset) {
    memcpy(call->outputs[output].strides, call->inputs[0].strides, sizeof call->inputs[0].strides);
    *offset = 0;
    return true;
}

static tn_status infer_identity_types(tn_call *call) {
    tn_take_type(call, 0, call->node->inputs[0]);
    return TN_OK;
}

static tn_status infer_dropout_types(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_FLOAT_TYPES));
    TN_TRY(tn_require_type(call, DROPOUT_RATIO, TN_FLOAT_TYPES));
    TN_TRY(tn_require_type(call, DROPOUT_TRAINING, TN_TYPE(TN_BOOL)));
    call->outputs[0].dtype = call->inputs[0].dtype;
    if (call->output_count > 1) {
        call->outputs[1].dtype = call->opset < 10 ? call->inputs[0].dtype : TN_BOOL;
    }
    return TN_OK;
}

static bool drops_elements(const tn_call *call) {
    if (!tn_call_has_input(call, DROPOUT_TRAINING) || !call->inputs[DROPOUT_TRAINING].data ||
        tn_read_double(&call->inputs[DROPOUT_TRAINING]) == 0) {
        return false;
    }
    return !tn_call_has_input(call, DROPOUT_RATIO) ||
           (call->inputs[DROPOUT_RATIO].data && tn_read_double(&call->inputs[DROPOUT_RATIO]) != 0);
}

static tn_status infer_dropout_shapes(tn_call *call) {
    TN_TRY(tn_require_scalar(call, DROPOUT_RATIO));
    TN_TRY(tn_require_scalar(call, DROPOUT_TRAINING));
    if (drops_elements(call)) {
        return TN_FAIL(
            TN_UNSUPPORTED,
            "training is not supported; expected training_mode to be false or ratio to be 0");
    }
    return tn_infer_same_shape(call);
}

static tn_status expand_dropout(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_expansion e = {graph, node, TN_OK};
    tn_value *x = node->inputs[0];
    tn_value *training = tn_expansion_input(&e, DROPOUT_TRAINING);
    if (training && !(training->constant && tn_read_double(&training->constant->desc) == 0)) {
        outputs[0] = TN_EMIT(&e, "CheckedDropout", x, node->inputs[DROPOUT_RATIO], training);
    } else {
        outputs[0] = TN_EMIT(&e, "Identity", x);
    }
    if (tn_expansion_has_output(&e, 1)) {
        tn_value *kept = tn_emit_scalar(&e, node->outputs[1]->desc.dtype, 1);
        tn_value *shape = TN_EMIT(&e, "Shape", outputs[0]);
        outputs[1] = TN_EMIT(&e, "Expand", kept, shape);
    }
    return e.status;
}

static const tn_attribute_spec dropout_attributes[] = {
    {.name = "ratio", .type = TN_ATTRIBUTE_FLOAT, .last_opset = 11},
    {.name = "seed", .type = TN_ATTRIBUTE_INT, .first_opset = 12},
    {0},
};

#define DROPOUT_INPUTS                                                                             \
    .min_inputs = 1, .max_inputs = 3,                                                              \
    .shape_inputs = 1U << DROPOUT_RATIO | 1U << DROPOUT_TRAINING,                                  \
    .infer_types = infer_dropout_types, .infer_shapes = infer_dropout_shapes

const tn_op tn_identity_ops[] = {
    {.name = "Identity",
     .flags = TN_OP_CONTAINERS,
     .min_inputs = 1,
     .max_inputs = 1,
     .infer_types = infer_identity_types,
     .infer_shapes = tn_infer_same_shape,
     .view = tn_view_same},
    {.name = "Dropout",
     DROPOUT_INPUTS,
     .max_outputs = 2,
     .attributes = dropout_attributes,
     .expand = expand_dropout},
    /* See tn_add_guard. */
    {.name = "Guard",
     .flags = TN_OP_INTERNAL | TN_OP_CONTROL,
     .min_inputs = 1,
     .max_inputs = 1,
     .infer_types = infer_identity_types,
     .infer_shapes = tn_infer_same_shape,
     .view = tn_view_same},
    /* A Dropout whose training_mode only a run can tell. */
    {.name = "CheckedDropout", DROPOUT_INPUTS, .flags = TN_OP_INTERNAL, .view = tn_view_same},
    {0},
};
