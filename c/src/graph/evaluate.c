#include "graph/evaluate.h"

#include "device/registry.h"
#include "tensor/relayout.h"

#include <limits.h>

static const tn_threads one_thread = {1, NULL};

tn_call tn_call_begin(const tn_node *node, tn_tensor_desc *inputs, tn_tensor_desc *outputs) {
    return (tn_call){.node = node,
                     .params = node->params,
                     .opset = node->opset,
                     .inputs = inputs,
                     .input_count = node->input_count,
                     .outputs = outputs,
                     .output_count = node->output_count,
                     .threads = &one_thread};
}

tn_status tn_call_infer(tn_call *call) {
    const tn_node *node = call->node;
    for (size_t i = 0; i < call->output_count; i++) {
        tn_dtype dtype = node->outputs[i] ? node->outputs[i]->desc.dtype : TN_DTYPE_UNDEFINED;
        call->outputs[i] = (tn_tensor_desc){.device = TN_HOST, .dtype = dtype, .rank = TN_UNKNOWN};
    }
    if (node->op->infer_shapes) {
        TN_TRY(node->op->infer_shapes(call));
    }
    if (node->op->flags & TN_OP_DATA_DEPENDENT_SHAPE) {
        return TN_OK;
    }
    for (size_t i = 0; i < call->output_count; i++) {
        if (node->outputs[i]) {
            TN_TRY(tn_desc_check_shape(&call->outputs[i]));
            tn_desc_set_contiguous(&call->outputs[i]);
        } else {
            call->outputs[i] = (tn_tensor_desc){.device = TN_HOST};
        }
    }
    return TN_OK;
}

void tn_call_prefix_error(const tn_call *call) {
    bool complete = call->input_count == call->node->input_count;
    tn_node_prefix_error(call->node, complete ? call->inputs : NULL);
}

bool tn_call_outputs_empty(const tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        if (tn_call_has_output(call, i) && tn_desc_count(&call->outputs[i]) > 0) {
            return false;
        }
    }
    return true;
}

int tn_algorithm_rank(const tn_algorithm *algorithm, const tn_call *call) {
    if (algorithm->flags & (TN_ALGORITHM_NAIVE | TN_ALGORITHM_NOT_REPRODUCIBLE)) {
        return 2;
    }
    return algorithm->preferred && !algorithm->preferred(call);
}

const tn_algorithm *tn_call_select(const tn_call *call, const tn_algorithm *algorithms) {
    const tn_algorithm *best = NULL;
    int best_rank = INT_MAX;
    for (const tn_algorithm *next = algorithms; next && next->name && best_rank > 0; next++) {
        int rank = tn_algorithm_is_usable(next, call) ? tn_algorithm_rank(next, call) : INT_MAX;
        if (rank < best_rank) {
            best = next;
            best_rank = rank;
        }
    }
    return best;
}

tn_status tn_call_select_for_host(const tn_call *call, const tn_algorithm **algorithm) {
    *algorithm = tn_call_select(call, call->node->op->algorithms);
    if (!*algorithm) {
        return TN_FAIL(TN_UNSUPPORTED, "no algorithm handles these types and shapes");
    }
    return TN_OK;
}

tn_status tn_call_prepare(tn_call *call, const tn_algorithm *algorithm) {
    for (size_t i = 0; i < call->input_count && !(algorithm->flags & TN_ALGORITHM_STRIDED); i++) {
        if (tn_call_has_input(call, i)) {
            if (!tn_desc_is_contiguous(&call->inputs[i])) {
                call->inputs[i].data = NULL;
            }
            tn_desc_set_contiguous(&call->inputs[i]);
        }
    }
    call->state = tn_region_allocate(call->region, 1, algorithm->state_size);
    if (!call->state) {
        return TN_OUT_OF_MEMORY;
    }
    return algorithm->prepare ? algorithm->prepare(call) : TN_OK;
}

/* Points `wanted` at the elements of `given`, copying them if its strides differ. */
static tn_status conform(const tn_tensor_desc *given, tn_tensor_desc *wanted, tn_region *scratch) {
    if (tn_desc_same_strides(given, wanted)) {
        wanted->data = given->data;
        return TN_OK;
    }
    wanted->data = tn_region_allocate(scratch, 1, tn_desc_bytes(wanted));
    if (!wanted->data) {
        return TN_OUT_OF_MEMORY;
    }
    tn_relayout(NULL, wanted, given);
    return TN_OK;
}

static tn_status evaluate_view(const tn_call *given, tn_call *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        if (!tn_call_has_output(call, i) || tn_desc_count(&call->outputs[i]) == 0) {
            continue;
        }
        int64_t offset = 0;
        if (!call->node->op->view(call, i, &offset)) {
            tn_desc_set_contiguous(&call->inputs[0]);
            TN_TRY(conform(&given->inputs[0], &call->inputs[0], call->region));
            call->node->op->view(call, i, &offset);
        }
        tn_tensor_desc *view = &call->outputs[i];
        view->data = (char *)call->inputs[0].data + offset * (int64_t)tn_dtype_size(view->dtype);
        if (call->inputs[0].device.type > TN_DEVICE_CPU) {
            TN_TRY(tn_device_copy(&given->outputs[i], view, view));
        } else {
            tn_relayout(call->threads, &given->outputs[i], view);
        }
    }
    return TN_OK;
}

static tn_status run_prepared(const tn_call *given, tn_call *call, const tn_algorithm *algorithm) {
    bool reads_contents = !(call->node->op->flags & TN_OP_READS_SHAPES_ONLY);
    for (size_t i = 0; i < call->input_count && reads_contents; i++) {
        if (tn_call_has_input(call, i)) {
            TN_TRY(conform(&given->inputs[i], &call->inputs[i], call->region));
        }
    }
    for (size_t i = 0; i < call->output_count; i++) {
        if (tn_call_has_output(call, i)) {
            TN_TRY(conform(&given->outputs[i], &call->outputs[i], call->region));
        }
    }
    if (call->workspace_size > 0) {
        call->workspace = tn_allocate(call->workspace_size);
        if (!call->workspace) {
            return TN_OUT_OF_MEMORY;
        }
    }
    tn_status status = algorithm->run(call);
    tn_free(call->workspace);
    for (size_t i = 0; i < call->output_count && status == TN_OK; i++) {
        if (tn_call_has_output(call, i) && call->outputs[i].data != given->outputs[i].data) {
            tn_relayout(call->threads, &given->outputs[i], &call->outputs[i]);
        }
    }
    return status;
}

tn_status tn_call_evaluate(const tn_call *given, tn_region *scratch) {
    if (tn_call_outputs_empty(given)) {
        return TN_OK;
    }
    tn_call call = *given;
    call.region = scratch;
    call.inputs = tn_region_copy(scratch, given->inputs, call.input_count, sizeof *call.inputs);
    call.outputs = tn_region_copy(scratch, given->outputs, call.output_count, sizeof *call.outputs);
    if (!call.constants) {
        call.constants = tn_region_allocate(scratch, call.input_count, sizeof(tn_constant *));
    }
    if (!call.inputs || !call.outputs || !call.constants) {
        return TN_OUT_OF_MEMORY;
    }
    if (call.node->op->view) {
        return evaluate_view(given, &call);
    }
    for (size_t i = 0; i < call.output_count; i++) {
        tn_desc_set_contiguous(&call.outputs[i]);
    }
    const tn_algorithm *algorithm = NULL;
    TN_TRY(tn_call_select_for_host(&call, &algorithm));
    tn_status status = tn_call_prepare(&call, algorithm);
    if (status == TN_OK) {
        status = run_prepared(given, &call, algorithm);
    }
    if (call.state && algorithm->release) {
        algorithm->release(call.state, NULL);
    }
    return status;
}
