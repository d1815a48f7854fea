/* Optional, OptionalHasElement and OptionalGetElement. The last two also take a plain tensor or
 * sequence, as an optional that holds it. */
#include "ops/checks.h"
#include "ops/sequence_store.h"

static tn_container input_container(const tn_call *call) {
    return tn_call_has_input(call, 0) ? call->node->inputs[0]->container : 0;
}

static tn_status infer_optional(tn_call *call) {
    tn_container held = input_container(call);
    if (held & TN_OPTIONAL) {
        return TN_FAIL(TN_TYPE_MISMATCH,
                       "its input is an optional; expected a tensor or a sequence");
    }
    if (tn_call_has_input(call, 0)) {
        held = held ? held : call->inputs[0].dtype;
    } else {
        int64_t type = tn_node_int(call->node, "type", 0);
        if (!tn_type_is_among(type & ~(int64_t)(TN_SEQUENCE | TN_OPTIONAL), TN_ALL_TYPES)) {
            return TN_FAIL(TN_INVALID_MODEL,
                           "expected an input, or a type in the attribute 'type'");
        }
        held = (tn_container)type;
    }
    tn_set_container(call, 0, TN_OPTIONAL | held);
    return TN_OK;
}

static tn_status run_optional(const tn_call *call) {
    int64_t *handle = call->outputs[0].data;
    if (!tn_call_has_input(call, 0) || input_container(call)) {
        *handle = tn_call_has_input(call, 0) ? tn_handle_of(call->inputs) : TN_NO_SEQUENCE;
        return TN_OK;
    }
    TN_TRY(tn_sequence_begin(*call->sequences, TN_NO_SEQUENCE, 0, handle));
    return tn_sequence_append_copy(*call->sequences, *handle, call->inputs);
}

static tn_status infer_has_element(tn_call *call) {
    call->outputs[0].dtype = TN_BOOL;
    return TN_OK;
}

static tn_status run_has_element(const tn_call *call) {
    *(uint8_t *)call->outputs[0].data = input_container(call)
                                            ? tn_handle_of(call->inputs) != TN_NO_SEQUENCE
                                            : tn_call_has_input(call, 0);
    return TN_OK;
}

static tn_status infer_get_element(tn_call *call) {
    tn_container container = input_container(call);
    if (container & TN_SEQUENCE) {
        tn_set_container(call, 0, container & ~(tn_container)TN_OPTIONAL);
    } else {
        call->outputs[0].dtype =
            container ? tn_container_element(container) : call->inputs[0].dtype;
    }
    return TN_OK;
}

static tn_status run_get_element(const tn_call *call) {
    tn_container container = input_container(call);
    const tn_tensor_desc *element = call->inputs;
    if (container) {
        tn_sequence held;
        TN_TRY(tn_sequence_find(*call->sequences, tn_handle_of(call->inputs), &held));
        element = container & TN_SEQUENCE ? element : &held.tensors[0]->desc;
    }
    return tn_tensor_copy_from(call->results[0], element);
}

const tn_op tn_optional_ops[] = {
    {.name = "Optional",
     .first_opset = 15,
     .flags = TN_STORE_FLAGS,
     .max_inputs = 1,
     /* The type is a tn_container. */
     .attributes = (const tn_attribute_spec[]){{.name = "type", .type = TN_ATTRIBUTE_INT}, {0}},
     .infer_types = infer_optional,
     .infer_shapes = tn_infer_scalars,
     .algorithms = TN_STORE_ALGORITHMS(run_optional)},
    {.name = "OptionalHasElement",
     .first_opset = 15,
     .flags = TN_STORE_FLAGS,
     .max_inputs = 1,
     .infer_types = infer_has_element,
     .infer_shapes = tn_infer_scalars,
     .algorithms = TN_STORE_ALGORITHMS(run_has_element)},
    {.name = "OptionalGetElement",
     .first_opset = 15,
     .flags = TN_STORE_FLAGS | TN_OP_DATA_DEPENDENT_SHAPE,
     .min_inputs = 1,
     .max_inputs = 1,
     .infer_types = infer_get_element,
     .algorithms = TN_STORE_ALGORITHMS(run_get_element)},
    {0},
};
