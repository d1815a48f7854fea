/* Running a user's operator. It never holds memory of the runner or of the model's caller, unless
 * it has promised to let go of it. */
#include "ops/custom.h"

#include "device/registry.h"
#include "device/tensor.h"
#include "tensor/relayout.h"

static const tn_custom_op *hooks_of(const tn_call *call) {
    return &((const tn_custom_entry *)call->node->op->data)->hooks;
}

/* Precedes each call of a hook. */
static tn_custom_node enter_hook(const tn_call *call) {
    tn_error_clear();
    return (tn_custom_node){.size = sizeof(tn_custom_node),
                            .name = call->node->name,
                            .opset = call->opset,
                            .attributes = call->node->attributes,
                            .attribute_count = call->node->attribute_count,
                            .input_count = call->input_count,
                            .output_count = hooks_of(call)->output_count,
                            .report_error = tn_report_error};
}

static tn_status leave_hook(tn_status status) {
    if (status != TN_OK && !*tn_last_error()) {
        tn_error_set("the operator failed with status %d and no message", (int)status);
    }
    return (unsigned)status > TN_OPERATOR_FAILED ? TN_OPERATOR_FAILED : status;
}

/* Starts a descriptor for each output that the operator has, whether or not the node uses it. */
static tn_status ask_types(const tn_call *call, tn_tensor_desc *outputs) {
    const tn_custom_op *hooks = hooks_of(call);
    tn_dtype input_types[TN_MAX_CUSTOM_OPERANDS] = {0};
    tn_dtype output_types[TN_MAX_CUSTOM_OPERANDS] = {0};
    for (size_t i = 0; i < call->input_count; i++) {
        input_types[i] = call->inputs[i].dtype;
    }
    if (hooks->infer_types) {
        tn_custom_node node = enter_hook(call);
        TN_TRY(leave_hook(hooks->infer_types(hooks->user, &node, input_types, output_types)));
    }
    for (size_t i = 0; i < hooks->output_count; i++) {
        tn_dtype dtype = hooks->infer_types ? output_types[i] : input_types[0];
        if (tn_dtype_size(dtype) == 0) {
            return TN_FAIL(TN_OPERATOR_FAILED, "infer_types gave output %zu no type", i);
        }
        outputs[i] = (tn_tensor_desc){.device = TN_HOST, .dtype = dtype, .rank = 1};
    }
    return TN_OK;
}

static tn_status ask_shapes(const tn_call *call, tn_tensor_desc *outputs) {
    const tn_custom_op *hooks = hooks_of(call);
    tn_tensor_desc inputs[TN_MAX_CUSTOM_OPERANDS];
    tn_tensor_desc given[TN_MAX_CUSTOM_OPERANDS];
    for (size_t i = 0; i < call->input_count; i++) {
        const tn_tensor_desc *input = &call->inputs[i];
        inputs[i] = (tn_tensor_desc){.device = TN_HOST, .dtype = input->dtype};
        TN_TRY(tn_call_has_input(call, i) ? tn_desc_set_shape(&inputs[i], input->rank, input->shape)
                                          : TN_OK);
    }
    for (size_t i = 0; i < hooks->output_count; i++) {
        given[i] = outputs[i];
        given[i].rank = TN_UNKNOWN;
    }
    tn_custom_node node = enter_hook(call);
    TN_TRY(leave_hook(hooks->infer_shapes(hooks->user, &node, inputs, given)));
    for (size_t i = 0; i < hooks->output_count; i++) {
        if (tn_desc_set_shape(&outputs[i], given[i].rank, given[i].shape) != TN_OK) {
            tn_error_prefix("infer_shapes gave output %zu no valid shape", i);
            return TN_OPERATOR_FAILED;
        }
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    tn_tensor_desc outputs[TN_MAX_CUSTOM_OPERANDS];
    TN_TRY(ask_types(call, outputs));
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].dtype = outputs[i].dtype;
    }
    return TN_OK;
}

static bool sizes_are_known(const tn_call *call) {
    for (size_t i = 0; i < call->input_count; i++) {
        for (int axis = 0; tn_call_has_input(call, i) && axis < call->inputs[i].rank; axis++) {
            if (call->inputs[i].shape[axis] < 0) {
                return false;
            }
        }
    }
    return true;
}

static tn_status infer_shapes(tn_call *call) {
    if (!hooks_of(call)->infer_shapes || !sizes_are_known(call)) {
        return TN_OK;
    }
    tn_tensor_desc outputs[TN_MAX_CUSTOM_OPERANDS];
    TN_TRY(ask_types(call, outputs));
    TN_TRY(ask_shapes(call, outputs));
    for (size_t i = 0; i < call->output_count; i++) {
        call->outputs[i].rank = outputs[i].rank;
        memcpy(call->outputs[i].shape, outputs[i].shape, sizeof outputs[i].shape);
    }
    return TN_OK;
}

typedef struct operands {
    tn_tensor *inputs[TN_MAX_CUSTOM_OPERANDS];
    tn_tensor *outputs[TN_MAX_CUSTOM_OPERANDS];
} operands;

static tn_status make_input(const tn_call *call, const tn_tensor_desc *input, tn_tensor **tensor) {
    if (hooks_of(call)->borrows_tensors) {
        return tn_tensor_borrow(input, true, tensor);
    }
    TN_TRY(tn_tensor_create(input, tensor));
    tn_relayout(call->threads, &(*tensor)->desc, input);
    (*tensor)->read_only = true;
    return TN_OK;
}

static tn_status make_operands(const tn_call *call, operands *made) {
    const tn_custom_op *hooks = hooks_of(call);
    for (size_t i = 0; i < call->input_count; i++) {
        TN_TRY(tn_call_has_input(call, i) ? make_input(call, &call->inputs[i], &made->inputs[i])
                                          : TN_OK);
    }
    tn_tensor_desc inferred[TN_MAX_CUSTOM_OPERANDS];
    bool asked = false;
    for (size_t i = 0; i < hooks->output_count; i++) {
        if (hooks->infer_shapes && tn_call_has_output(call, i)) {
            TN_TRY(hooks->borrows_tensors
                       ? tn_tensor_borrow(&call->outputs[i], false, &made->outputs[i])
                       : tn_tensor_create(&call->outputs[i], &made->outputs[i]));
            continue;
        }
        if (!asked) {
            TN_TRY(ask_types(call, inferred));
            TN_TRY(hooks->infer_shapes ? ask_shapes(call, inferred) : TN_OK);
            asked = true;
        }
        TN_TRY(tn_tensor_create(&inferred[i], &made->outputs[i]));
    }
    return TN_OK;
}

/* Hands over an output whose shape only the run has told, with no copy if nothing else can reach
 * its memory. */
static tn_status deliver_unplanned(const tn_call *call, const operands *made, size_t index) {
    const tn_tensor *output = made->outputs[index];
    bool alone = tn_tensor_is_unique(output) && output->desc.device.type == TN_DEVICE_CPU;
    for (size_t i = 0; alone && i < call->input_count; i++) {
        alone = !made->inputs[i] || !tn_desc_spans_overlap(&made->inputs[i]->desc, &output->desc);
    }
    if (!alone) {
        return tn_tensor_copy_from(call->results[index], &output->desc);
    }
    void *data;
    tn_callback_once deleter;
    TN_TRY(tn_tensor_share(output, &data, &deleter));
    return tn_tensor_adopt(call->results[index], &output->desc, output->read_only, deleter);
}

static tn_status deliver(const tn_call *call, const operands *made, size_t index) {
    const tn_tensor *output = made->outputs[index];
    bool planned = hooks_of(call)->infer_shapes != NULL;
    const tn_tensor_desc *expected = planned ? &call->outputs[index] : &call->results[index]->desc;
    if (output->desc.dtype != expected->dtype) {
        return TN_FAIL(TN_OPERATOR_FAILED, "output %zu is %s, but its inferred type is %s", index,
                       tn_desc_format(&output->desc).text, tn_dtype_name(expected->dtype));
    }
    if (planned && !tn_desc_same_shape(&output->desc, expected)) {
        return TN_FAIL(TN_OPERATOR_FAILED, "output %zu is %s, but was inferred to be %s", index,
                       tn_desc_format(&output->desc).text, tn_desc_format(expected).text);
    }
    TN_TRY(tn_tensor_sync(output, false));
    if (!planned) {
        return deliver_unplanned(call, made, index);
    }
    if (output->desc.data == expected->data && tn_desc_same_strides(&output->desc, expected)) {
        return TN_OK;
    }
    return tn_device_copy(expected, &output->desc, expected);
}

static tn_status call_hook(const tn_call *call, const operands *made) {
    const tn_custom_op *hooks = hooks_of(call);
    tn_custom_node node = enter_hook(call);
    tn_status status = leave_hook(hooks->run(hooks->user, &node, made->inputs, made->outputs));
    if (status != TN_OK) {
        return status == TN_OUT_OF_MEMORY ? status : TN_OPERATOR_FAILED;
    }
    for (size_t i = 0; i < call->output_count; i++) {
        TN_TRY(call->node->outputs[i] ? deliver(call, made, i) : TN_OK);
    }
    return TN_OK;
}

/* False if a borrowed one was kept. */
static bool take_back(tn_tensor *const *tensors, size_t count) {
    bool returned = true;
    for (size_t i = 0; i < count; i++) {
        returned &= !tensors[i] || tn_tensor_end_loan(tensors[i]);
    }
    return returned;
}

static tn_status run(const tn_call *call) {
    operands made = {0};
    tn_status status = make_operands(call, &made);
    status = status == TN_OK ? call_hook(call, &made) : status;
    bool returned = take_back(made.outputs, hooks_of(call)->output_count);
    returned &= take_back(made.inputs, call->input_count);
    if (status == TN_OK && !returned) {
        return TN_FAIL(TN_OPERATOR_FAILED,
                       "the operator kept a tensor past the call, although it has borrows_tensors");
    }
    return status;
}

static const tn_algorithm algorithms[] = {
    {.name = "custom", .flags = TN_ALGORITHM_NAIVE, .run = run},
    {0},
};

void tn_custom_entry_describe(tn_custom_entry *entry) {
    const tn_custom_op *hooks = &entry->hooks;
    entry->op = (tn_op){
        .domain = hooks->domain,
        .name = hooks->name,
        .flags = TN_OP_IMPURE | TN_OP_ANY_ATTRIBUTES |
                 (hooks->infer_shapes ? 0 : TN_OP_DATA_DEPENDENT_SHAPE),
        .min_inputs = hooks->min_inputs,
        .max_inputs = hooks->max_inputs,
        .max_outputs = hooks->output_count,
        .data = entry,
        .infer_types = infer_types,
        .infer_shapes = infer_shapes,
        .algorithms = algorithms,
    };
}
