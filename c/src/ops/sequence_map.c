/* SequenceMap, and the internal operator that it becomes, which runs the compiled body. */
#include "ops/body.h"
#include "ops/sequence_store.h"

#include <inttypes.h>

/* The node's own inputs count as sliced, although tensors among them are passed whole. */
static tn_status parse(const tn_node *node, void *parsed) {
    tn_iterate_params *params = parsed;
    params->body = tn_node_attribute(node, "body")->value.graph;
    params->sliced = node->input_count;
    return tn_check_body_counts(params->body, node->input_count, node->output_count);
}

static tn_status infer_output_types(tn_call *call) {
    const tn_graph *body = ((const tn_iterate_params *)call->params)->body;
    for (size_t i = 0; i < call->output_count; i++) {
        tn_set_container(call, i, TN_SEQUENCE | body->outputs[i].value->desc.dtype);
    }
    return TN_OK;
}

static tn_status infer_types(tn_call *call) {
    const tn_graph *body = ((const tn_iterate_params *)call->params)->body;
    for (size_t i = 0; i < call->input_count; i++) {
        tn_container container = call->node->inputs[i]->container;
        TN_TRY(tn_require_kind(call, i, i == 0 || container ? TN_SEQUENCE : 0));
        tn_value element = {.desc.dtype = container ? tn_container_element(container)
                                                    : call->inputs[i].dtype};
        TN_TRY(tn_require_body_type("input", i, body->inputs, &element));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        TN_TRY(tn_require_body_tensor(body, i));
    }
    return infer_output_types(call);
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_iterate_params params = *(const tn_iterate_params *)node->params;
    tn_value **inputs = NULL;
    TN_TRY(tn_extract_body(node, &params, &inputs));
    tn_node_info info = {.name = node->name,
                         .inputs = inputs,
                         .input_count = params.body->input_count,
                         .output_count = node->output_count};
    return tn_add_iteration(graph, node->mask, tn_map_elements_op, &info, &params, outputs);
}

static tn_status select_elements(const tn_call *call, int64_t length, int64_t index,
                                 tn_tensor_desc *inputs) {
    const tn_iterate_params *params = call->params;
    for (size_t i = 0; i < params->sliced; i++) {
        if (!call->node->inputs[i]->container) {
            continue;
        }
        tn_sequence sequence;
        TN_TRY(tn_sequence_find(*call->sequences, tn_handle_of(&call->inputs[i]), &sequence));
        if (sequence.length != length) {
            return TN_FAIL(TN_SHAPE_MISMATCH,
                           "input %zu has %" PRId64 " tensors; expected %" PRId64
                           ", as in the first",
                           i, sequence.length, length);
        }
        if (index < length) {
            inputs[i] = sequence.tensors[index]->desc;
        }
    }
    return TN_OK;
}

static tn_status map_once(const tn_call *call, const tn_tensor_desc *inputs, tn_tensor **results) {
    tn_sequence_store *store = *call->sequences;
    size_t first_temporary = store->count;
    tn_status status = tn_run_body(call, inputs, results);
    for (size_t i = 0; i < call->output_count; i++) {
        if (status == TN_OK) {
            status = tn_sequence_append(store, tn_handle_of(&call->outputs[i]), results[i]);
        }
        tn_tensor_release(results[i]);
        results[i] = NULL;
    }
    return status == TN_OK ? tn_sequence_store_collect(store, first_temporary, NULL, 0) : status;
}

static tn_status map(const tn_call *call, tn_region *scratch) {
    tn_tensor_desc *inputs =
        tn_region_copy(scratch, call->inputs, call->input_count, sizeof *inputs);
    tn_tensor **results = tn_region_allocate(scratch, call->output_count, sizeof(tn_tensor *));
    if (!inputs || !results) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < call->output_count; i++) {
        TN_TRY(tn_sequence_begin(*call->sequences, TN_NO_SEQUENCE, 0, call->outputs[i].data));
    }
    tn_sequence first;
    TN_TRY(tn_sequence_find(*call->sequences, tn_handle_of(call->inputs), &first));
    TN_TRY(select_elements(call, first.length, 0, inputs));
    for (int64_t index = 1; index <= first.length; index++) {
        TN_TRY(map_once(call, inputs, results));
        TN_TRY(select_elements(call, first.length, index, inputs));
    }
    return TN_OK;
}

static tn_status run(const tn_call *call) {
    tn_region scratch = {0};
    tn_status status = map(call, &scratch);
    tn_region_free(&scratch);
    return status;
}

#define HOOKS                                                                                      \
    .min_inputs = 1, .max_inputs = TN_VARIADIC, .max_outputs = TN_VARIADIC,                        \
    .params_size = sizeof(tn_iterate_params), .infer_shapes = tn_infer_scalars

const tn_op tn_sequence_map_ops[] = {
    {.domain = "tenon",
     .name = "MapElements",
     .flags = TN_OP_INTERNAL | TN_STORE_FLAGS,
     HOOKS,
     .infer_types = infer_output_types,
     .algorithms = TN_STORE_ALGORITHMS(run)},
    {.name = "SequenceMap",
     .first_opset = 17,
     .flags = TN_OP_CONTAINERS,
     HOOKS,
     .attributes = (const tn_attribute_spec[]){TN_BODY_ATTRIBUTE, {0}},
     .parse = parse,
     .infer_types = infer_types,
     .expand = expand},
    {0},
};

const tn_op *const tn_map_elements_op = &tn_sequence_map_ops[0];
