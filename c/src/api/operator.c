/* Argument checks for single operators. */
#include "exec/operator.h"

#include "api/handle.h"
#include "base/options.h"
#include "exec/plan.h"
#include "graph/evaluate.h"
#include "ops/registry.h"

static tn_status find_op(const tn_operator_info *info, tn_node *form) {
    if (!info->op_type || (!info->attributes && info->attribute_count > 0)) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the operator's name or its list of attributes is null");
    }
    int newest = *tn_domain_normalize(info->domain) ? 1 : TN_LAST_OPSET;
    form->opset = info->opset == 0 ? newest : (int)info->opset;
    bool known = info->opset >= 0 && info->opset <= newest;
    const tn_op *op = form->op =
        known ? tn_op_find(info->domain, info->op_type, form->opset) : NULL;
    if (!op || (op->flags & TN_OP_INTERNAL)) {
        return TN_FAIL(TN_UNSUPPORTED, "unsupported operator: %s (domain '%s', opset %lld)",
                       info->op_type, tn_domain_normalize(info->domain),
                       (long long)(known ? form->opset : info->opset));
    }
    bool needs_store = (op->flags & TN_OP_CONTAINERS) && !op->view;
    if (op->expand || needs_store || (op->flags & (TN_OP_DATA_DEPENDENT_SHAPE | TN_OP_CONTROL))) {
        return TN_FAIL(TN_UNSUPPORTED, "%s runs only in a graph", op->name);
    }
    form->name = op->name;
    form->output_count = info->output_count ? info->output_count : 1;
    return TN_OK;
}

static tn_status define(tn_operator *op, const tn_operator_info *info) {
    TN_TRY(find_op(info, &op->form));
    tn_node_info node = {.attributes = info->attributes, .attribute_count = info->attribute_count};
    TN_TRY(tn_op_check_attributes(op->form.op, op->form.opset, &node, true));
    TN_TRY(tn_graph_new(NULL, NULL, &op->definition));
    return tn_node_copy_attributes(op->definition, &op->form, &node);
}

tn_status tn_operator_create(tn_handle *handle, const tn_operator_info *given,
                             tn_operator **result) {
    if (!handle || !result) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the handle or the place for the operator is null");
    }
    *result = NULL;
    tn_operator_info info;
    TN_TRY(tn_read_options(&info, sizeof info, given));
    tn_operator *op = tn_allocate_zeroed(1, sizeof *op);
    if (!op) {
        return TN_OUT_OF_MEMORY;
    }
    atomic_fetch_add(&handle->references, 1);
    op->handle = handle;
    op->target = &handle->target;
    op->naive = handle->naive;
    op->workspace_limit = SIZE_MAX;
    tn_status status = define(op, &info);
    if (status != TN_OK) {
        tn_operator_release(op);
        return status;
    }
    *result = op;
    return TN_OK;
}

static void forget(tn_operator *op) {
    bool entered = op->eager.algorithm && tn_target_enter(op->target) == TN_OK;
    tn_operator_forget(op);
    if (entered) {
        (void)tn_target_leave(op->target, TN_OK);
    }
}

void tn_operator_release(tn_operator *op) {
    if (op) {
        forget(op);
        tn_graph_destroy(op->graph);
        tn_graph_destroy(op->definition);
        tn_free(op->pinned);
        tn_handle_release(op->handle);
        tn_free(op);
    }
}

tn_status tn_operator_limit_workspace(tn_operator *op, size_t bytes) {
    if (!op) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the operator is null");
    }
    forget(op);
    op->workspace_limit = bytes;
    return TN_OK;
}

tn_status tn_operator_pin(tn_operator *op, const char *algorithm) {
    if (!op) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "the operator is null");
    }
    size_t size = algorithm ? strlen(algorithm) + 1 : 0;
    char *pinned = algorithm ? tn_allocate(size) : NULL;
    if (algorithm && !pinned) {
        return TN_OUT_OF_MEMORY;
    }
    forget(op);
    tn_free(op->pinned);
    op->pinned = pinned ? memcpy(pinned, algorithm, size) : NULL;
    return TN_OK;
}

static tn_status check_operand(const tn_operator *op, const tn_tensor_desc *desc, bool holds_shape,
                               bool with_data) {
    tn_tensor_desc checked = *desc;
    if (!with_data && !holds_shape) {
        checked.data = &checked;
        return tn_desc_check(&checked);
    }
    const tn_driver *driver = NULL;
    TN_TRY(tn_desc_check(desc));
    TN_TRY(tn_device_open(&checked.device, &driver));
    if (holds_shape && (!tn_is_host(checked.device) || !tn_desc_is_contiguous(desc))) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "it holds a shape; expected it contiguous, on the host");
    }
    if (!holds_shape && !tn_device_equal(checked.device, op->target->device)) {
        return TN_FAIL(TN_INVALID_ARGUMENT, "it is on %s:%d; expected the handle's device",
                       tn_device_type_name(checked.device.type), checked.device.index);
    }
    return tn_is_aligned(desc) ? TN_OK
                               : TN_FAIL(TN_INVALID_ARGUMENT, "it is not aligned to its elements");
}

static tn_status check_output(const tn_operator *op, const tn_operands *operands, size_t index,
                              bool with_data) {
    const tn_tensor_desc *output = &operands->outputs[index];
    TN_TRY(check_operand(op, output, false, with_data));
    bool overlaps = tn_desc_may_overlap_itself(output);
    for (size_t i = 0; with_data && i < operands->input_count + index; i++) {
        const tn_tensor_desc *other = i < operands->input_count
                                          ? &operands->inputs[i]
                                          : &operands->outputs[i - operands->input_count];
        overlaps |= !tn_is_absent(other) && tn_desc_spans_overlap(output, other);
    }
    return overlaps ? TN_FAIL(TN_INVALID_ARGUMENT, "it overlaps itself or another operand") : TN_OK;
}

static tn_status check_operands(const tn_operator *op, const tn_operands *operands,
                                bool with_data) {
    for (size_t i = 0; i < operands->input_count; i++) {
        const tn_tensor_desc *input = &operands->inputs[i];
        bool holds_shape = tn_is_shape_input(&op->form, i);
        tn_status status =
            tn_is_absent(input) ? TN_OK : check_operand(op, input, holds_shape, with_data);
        if (status != TN_OK) {
            tn_error_prefix("input %zu of %s", i, op->form.name);
            return status;
        }
        TN_TRY(with_data || holds_shape ? tn_handle_wait(op->handle, input, 1) : TN_OK);
    }
    for (size_t i = 0; operands->outputs && i < op->form.output_count; i++) {
        tn_status status = check_output(op, operands, i, with_data);
        if (status != TN_OK) {
            tn_error_prefix("output %zu of %s", i, op->form.name);
            return status;
        }
        TN_TRY(with_data ? tn_handle_wait(op->handle, &operands->outputs[i], 1) : TN_OK);
    }
    return TN_OK;
}

/* Checks the operands, enters the target and infers the call. On success the caller leaves. */
static tn_status begin(tn_operator *op, const tn_operands *given, const void *result,
                       bool with_data) {
    if (!op || !given || !result || (!given->inputs && given->input_count > 0)) {
        return TN_FAIL(TN_INVALID_ARGUMENT,
                       "the operator, its operands or a result's place is null");
    }
    tn_operands operands = *given;
    while (operands.input_count > 0 && tn_is_absent(&operands.inputs[operands.input_count - 1])) {
        operands.input_count--;
    }
    TN_TRY(check_operands(op, &operands, with_data));
    TN_TRY(tn_target_enter(op->target));
    tn_status status = tn_operator_infer(op, &operands);
    return status == TN_OK ? TN_OK : tn_target_leave(op->target, status);
}

tn_status tn_operator_deduce(tn_operator *op, const tn_tensor_desc *inputs, size_t input_count,
                             tn_tensor_desc *outputs) {
    TN_TRY(begin(op, &(tn_operands){inputs, input_count, NULL}, outputs, false));
    TN_TRY(tn_target_leave(op->target, tn_operator_prepare(op)));
    for (size_t i = 0; i < op->form.output_count; i++) {
        outputs[i] = op->eager.call.outputs[i];
        outputs[i].data = NULL;
        outputs[i].stream = NULL;
    }
    return TN_OK;
}

static tn_algorithm_info describe(const tn_algorithm *algorithm, size_t workspace_size) {
    return (tn_algorithm_info){algorithm->name, workspace_size,
                               !(algorithm->flags & TN_ALGORITHM_NOT_REPRODUCIBLE),
                               algorithm->flags & TN_ALGORITHM_NAIVE};
}

static tn_status list_algorithms(const tn_operator *op, tn_algorithm_info *list, size_t *count) {
    tn_choice problem = tn_operator_problem(op);
    *count = 0;
    for (const tn_algorithm *algorithm = problem.algorithms;
         algorithm && algorithm->name && *count < TN_MAX_ALGORITHMS; algorithm++) {
        if (tn_algorithm_is_usable(algorithm, &op->call)) {
            size_t bytes = 0;
            TN_TRY(tn_workspace_needed(op->target, &problem, algorithm, &bytes));
            list[(*count)++] = describe(algorithm, bytes);
        }
    }
    return TN_OK;
}

tn_status tn_operator_algorithms(tn_operator *op, const tn_operands *operands,
                                 tn_algorithm_info *list, size_t *count) {
    TN_TRY(begin(op, operands, count ? list : NULL, false));
    return tn_target_leave(op->target, list_algorithms(op, list, count));
}

tn_status tn_operator_choice(tn_operator *op, const tn_operands *operands,
                             tn_algorithm_info *choice) {
    TN_TRY(begin(op, operands, choice, false));
    TN_TRY(tn_target_leave(op->target, tn_operator_prepare(op)));
    *choice = describe(op->eager.algorithm, op->eager.workspace_size);
    return TN_OK;
}

static tn_status execute(tn_operator *op, const tn_operands *operands, void *workspace,
                         size_t size) {
    TN_TRY(tn_operator_prepare(op));
    size = workspace ? size : 0;
    tn_status status =
        size < op->eager.workspace_size
            ? TN_FAIL(TN_INVALID_ARGUMENT,
                      "the workspace has %zu bytes; the algorithm '%s' needs %zu", size,
                      op->eager.algorithm->name, op->eager.workspace_size)
            : tn_eager_run(&op->eager, op->target, operands->inputs, operands->outputs, workspace);
    if (status != TN_OK) {
        tn_call_prefix_error(&op->call);
    }
    return status;
}

tn_status tn_operator_execute(tn_operator *op, const tn_operands *operands, void *workspace,
                              size_t workspace_size) {
    TN_TRY(begin(op, operands, operands ? operands->outputs : NULL, true));
    return tn_target_leave(op->target, execute(op, operands, workspace, workspace_size));
}
