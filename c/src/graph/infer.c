/* Inferring a node's outputs from what is known of its inputs before the model runs. */
#include "graph/evaluate.h"
#include "graph/internal.h"

#include <string.h>

#define DESCS_ON_STACK 8

static void forget_shapes(tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].rank = TN_UNKNOWN;
        for (int axis = 0; axis < TN_MAX_RANK; axis++) {
            call->outputs[i].shape[axis] = TN_UNKNOWN;
        }
    }
}

static tn_status infer_types(tn_call *call) {
    const tn_node *node = call->node;
    for (size_t i = 0; i < call->input_count && !(node->op->flags & TN_OP_NIBBLES); i++) {
        TN_TRY(tn_dtype_is_nibble(call->inputs[i].dtype) ? tn_desc_check_shape(&call->inputs[i])
                                                         : TN_OK);
    }
    if (node->op->infer_types) {
        TN_TRY(node->op->infer_types(call));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        tn_dtype *dtype = &call->outputs[i].dtype;
        if (!node->outputs[i]) {
            *dtype = TN_DTYPE_UNDEFINED;
            continue;
        }
        if (!node->op->infer_types && call->input_count > 0) {
            *dtype = call->inputs[0].dtype;
        }
        if (tn_dtype_size(*dtype) == 0) {
            return TN_FAIL(TN_UNSUPPORTED, "output %zu has no supported type", i);
        }
    }
    return TN_OK;
}

static tn_status infer_shapes(tn_call *call) {
    bool ranks_known = true;
    for (size_t i = 0; i < call->input_count; i++) {
        ranks_known &= call->inputs[i].rank != TN_UNKNOWN;
    }
    if (!ranks_known || !call->node->op->infer_shapes) {
        return TN_OK;
    }
    TN_TRY(call->node->op->infer_shapes(call));
    for (size_t i = 0; i < call->output_count; i++) {
        if (call->node->outputs[i]) {
            TN_TRY(tn_desc_check_partial(&call->outputs[i]));
        }
    }
    return TN_OK;
}

/* `descs` holds a zeroed descriptor for each input and output. */
static tn_status infer(tn_node *node, tn_tensor_desc *descs) {
    tn_call call = tn_call_begin(node, descs, descs + node->input_count);
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *input = node->inputs[i];
        if (input) {
            descs[i] = input->constant ? input->constant->desc : input->desc;
        }
    }
    forget_shapes(&call);
    TN_TRY(infer_types(&call));
    tn_status status = infer_shapes(&call);
    if (status != TN_OK) {
        if (!(node->mask || node->outputs[0]->graph->may_not_run) || status == TN_OUT_OF_MEMORY) {
            return status;
        }
        forget_shapes(&call);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        tn_value *output = node->outputs[i];
        if (output && !output->constant) {
            output->desc.dtype = call.outputs[i].dtype;
            output->desc.rank = call.outputs[i].rank;
            memcpy(output->desc.shape, call.outputs[i].shape, sizeof(output->desc.shape));
        }
    }
    return TN_OK;
}

tn_status tn_node_infer_outputs(tn_node *node) {
    size_t count = node->input_count + node->output_count;
    if (count <= DESCS_ON_STACK) {
        tn_tensor_desc descs[DESCS_ON_STACK] = {0};
        return infer(node, descs);
    }
    tn_tensor_desc *descs = tn_allocate_zeroed(count, sizeof(tn_tensor_desc));
    tn_status status = descs ? infer(node, descs) : TN_OUT_OF_MEMORY;
    tn_free(descs);
    return status;
}

tn_status tn_node_infer(tn_node *node) {
    /* The parts are right for every input; a fused node only for those that it accepts. */
    for (size_t i = 0; i < node->part_count; i++) {
        TN_TRY(tn_node_infer(node->parts[i]));
    }
    tn_status status = node->part_count ? TN_OK : tn_node_infer_outputs(node);
    if (status != TN_OK) {
        tn_node_prefix_error(node, NULL);
    }
    return status;
}
