#include "exec/operator.h"

#include "exec/plan.h"
#include "graph/evaluate.h"

#include <stdio.h>
#include <string.h>

void tn_operator_forget(tn_operator *op) {
    tn_eager_free(&op->eager, op->target);
    tn_region_free(&op->region);
    op->call = (tn_call){0};
    op->outputs = NULL;
}

static bool has_types(const tn_node *node, const tn_operands *operands) {
    bool same = node->input_count == operands->input_count;
    for (size_t i = 0; same && i < node->input_count; i++) {
        same = operands->inputs[i].dtype ==
               (node->inputs[i] ? node->inputs[i]->desc.dtype : TN_DTYPE_UNDEFINED);
    }
    return same;
}

static tn_status build_node(tn_operator *op, const tn_operands *operands) {
    tn_value **inputs = tn_region_allocate(&op->region, operands->input_count, sizeof(tn_value *));
    TN_TRY(inputs ? tn_graph_new(NULL, NULL, &op->graph) : TN_OUT_OF_MEMORY);
    for (size_t i = 0; i < operands->input_count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "input %zu", i);
        tn_value_info info = {.name = name, .dtype = operands->inputs[i].dtype, .rank = TN_UNKNOWN};
        TN_TRY(info.dtype ? tn_graph_append_input(op->graph, &info, &inputs[i]) : TN_OK);
    }
    tn_node_info info = tn_node_get_info(&op->form);
    info.inputs = inputs;
    info.input_count = operands->input_count;
    return tn_graph_append(op->graph, op->form.op, op->form.opset, &info, NULL, NULL);
}

static bool is_current(const tn_operator *op, const tn_operands *operands) {
    bool same = op->call.node && op->call.input_count == operands->input_count &&
                !op->outputs == !operands->outputs;
    for (size_t i = 0; same && i < operands->input_count; i++) {
        const tn_tensor_desc *kept = &op->call.inputs[i];
        const tn_tensor_desc *given = &operands->inputs[i];
        same = tn_is_absent(given)
                   ? tn_is_absent(kept)
                   : tn_same_layout(kept, given) &&
                         (!kept->data || memcmp(kept->data, given->data, tn_desc_bytes(kept)) == 0);
    }
    for (size_t i = 0; same && op->outputs && i < op->call.output_count; i++) {
        same = tn_same_layout(&op->outputs[i], &operands->outputs[i]);
    }
    return same;
}

static tn_status check_outputs(const tn_call *call, const tn_tensor_desc *outputs) {
    for (size_t i = 0; outputs && i < call->output_count; i++) {
        const tn_tensor_desc *expected = &call->outputs[i];
        if (outputs[i].dtype != expected->dtype || !tn_desc_same_shape(&outputs[i], expected)) {
            return TN_FAIL(outputs[i].dtype != expected->dtype ? TN_TYPE_MISMATCH
                                                               : TN_SHAPE_MISMATCH,
                           "output %zu is %s; expected %s", i, tn_desc_format(&outputs[i]).text,
                           tn_desc_format(expected).text);
        }
    }
    return TN_OK;
}

static tn_status infer_call(tn_operator *op, const tn_operands *operands) {
    const tn_node *node = op->graph->nodes[0];
    tn_tensor_desc *descs =
        tn_region_allocate(&op->region, node->input_count + node->output_count, sizeof *descs);
    if (operands->outputs) {
        op->outputs =
            tn_region_copy(&op->region, operands->outputs, node->output_count, sizeof *descs);
    }
    if (!descs || (operands->outputs && !op->outputs)) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_tensor_desc *given = &operands->inputs[i];
        if (!node->inputs[i]) {
            continue;
        }
        descs[i] = *given;
        descs[i].data = NULL;
        if (tn_is_shape_input(node, i)) {
            descs[i].data = tn_region_copy(&op->region, given->data, 1, tn_desc_bytes(given));
            TN_TRY(descs[i].data ? TN_OK : TN_OUT_OF_MEMORY);
        }
    }
    tn_call call = tn_call_begin(node, descs, descs + node->input_count);
    /* An algorithm's `usable` may ask which inputs are weights. */
    call.constants = tn_region_allocate(&op->region, node->input_count, sizeof(tn_constant *));
    TN_TRY(call.constants ? TN_OK : TN_OUT_OF_MEMORY);
    tn_target_lend(op->target, &call);
    tn_status status = tn_call_infer(&call);
    status = status == TN_OK ? check_outputs(&call, op->outputs) : status;
    if (status != TN_OK) {
        tn_call_prefix_error(&call);
        return status;
    }
    op->call = call;
    return TN_OK;
}

tn_status tn_operator_infer(tn_operator *op, const tn_operands *operands) {
    if (is_current(op, operands)) {
        return TN_OK;
    }
    tn_operator_forget(op);
    if (!op->graph || op->graph->node_count == 0 || !has_types(op->graph->nodes[0], operands)) {
        tn_graph_destroy(op->graph);
        op->graph = NULL;
        TN_TRY(build_node(op, operands));
    }
    return infer_call(op, operands);
}

static tn_status copy_view(const tn_call *call) {
    tn_region scratch = {0};
    tn_status status = tn_call_evaluate(call, &scratch);
    tn_region_free(&scratch);
    return status;
}

const tn_algorithm *tn_operator_candidates(const tn_operator *op) {
    static const tn_algorithm view_algorithms[] = {
        {.name = "copy", .flags = TN_ALGORITHM_STRIDED, .run = copy_view}, {0}};
    /* Nothing may be allocated on a device, and a contiguous input always has its view. */
    static const tn_algorithm device_view_algorithms[] = {{.name = "copy", .run = copy_view}, {0}};
    if (op->target->backend) {
        return op->form.op->view ? device_view_algorithms
                                 : op->target->backend->algorithms(op->form.op);
    }
    return op->form.op->view ? view_algorithms : op->form.op->algorithms;
}

tn_choice tn_operator_problem(const tn_operator *op) {
    return (tn_choice){&op->call, op->outputs, tn_operator_candidates(op), op->workspace_limit};
}

/* The pinned algorithm or the reference, if one of them is called for. */
static tn_status find_required(const tn_operator *op, const tn_algorithm **found) {
    const tn_algorithm *candidates = tn_operator_candidates(op);
    for (const tn_algorithm *algorithm = candidates; algorithm && algorithm->name; algorithm++) {
        bool wanted = op->pinned ? strcmp(algorithm->name, op->pinned) == 0
                                 : op->naive && (algorithm->flags & TN_ALGORITHM_NAIVE);
        if (wanted && tn_algorithm_is_usable(algorithm, &op->call)) {
            *found = algorithm;
            return TN_OK;
        }
    }
    if (!op->pinned) {
        return TN_OK;
    }
    tn_error_set("the pinned algorithm '%s' cannot be used here; these can:", op->pinned);
    for (const tn_algorithm *algorithm = candidates; algorithm && algorithm->name; algorithm++) {
        if (tn_algorithm_is_usable(algorithm, &op->call)) {
            tn_error_append(" '%s'", algorithm->name);
        }
    }
    return TN_INVALID_ARGUMENT;
}

static tn_status choose_and_prepare(tn_operator *op) {
    const tn_algorithm *algorithm = NULL;
    tn_choice problem = tn_operator_problem(op);
    TN_TRY(find_required(op, &algorithm));
    TN_TRY(algorithm ? TN_OK : tn_choose_algorithm(op->target, &problem, &algorithm));
    if (!algorithm && !tn_call_select(&op->call, problem.algorithms)) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "no algorithm handles these types and shapes on the device '%s'",
                       tn_device_type_name(op->target->device.type));
    }
    if (!algorithm) {
        return TN_FAIL(TN_LIMIT_EXCEEDED, "no algorithm fits the workspace limit of %zu bytes",
                       op->workspace_limit);
    }
    TN_TRY(tn_eager_prepare(&op->eager, op->target, &op->call, op->outputs, algorithm));
    if (op->eager.workspace_size > op->workspace_limit) {
        return TN_FAIL(TN_LIMIT_EXCEEDED,
                       "the algorithm '%s' needs %zu bytes; the workspace limit is %zu",
                       algorithm->name, op->eager.workspace_size, op->workspace_limit);
    }
    return TN_OK;
}

tn_status tn_operator_prepare(tn_operator *op) {
    tn_status status = op->eager.algorithm ? TN_OK : choose_and_prepare(op);
    if (status != TN_OK) {
        tn_eager_free(&op->eager, op->target);
        tn_call_prefix_error(&op->call);
    }
    return status;
}
