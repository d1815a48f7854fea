#include "ops/body.h"

#include "graph/clone.h"

tn_status tn_check_body_counts(const tn_graph *body, size_t inputs, size_t outputs) {
    if (body->input_count != inputs || body->output_count != outputs) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "its body has %zu inputs and %zu outputs; expected %zu and %zu",
                       body->input_count, body->output_count, inputs, outputs);
    }
    return TN_OK;
}

tn_status tn_require_body_type(const char *what, size_t index, const tn_graph_port *ports,
                               const tn_value *like) {
    if (!tn_value_same_type(ports[index].value, like)) {
        return TN_FAIL(TN_TYPE_MISMATCH, "%s %zu of its body is %s; expected %s", what, index,
                       tn_value_format_type(ports[index].value).text,
                       tn_value_format_type(like).text);
    }
    return TN_OK;
}

tn_status tn_require_body_tensor(const tn_graph *body, size_t output) {
    const tn_value *value = body->outputs[output].value;
    if (value->container) {
        return TN_FAIL(TN_TYPE_MISMATCH, "output %zu of its body is %s; expected a tensor", output,
                       tn_value_format_type(value).text);
    }
    return TN_OK;
}

tn_status tn_extract_body(const tn_node *node, tn_iterate_params *params, tn_value ***inputs) {
    size_t own = params->body->input_count;
    tn_extracted body;
    TN_TRY(tn_graph_extract(params->body, &body));
    params->body = body.graph;
    *inputs =
        tn_region_allocate(&body.graph->region, own + body.capture_count + 1, sizeof(tn_value *));
    if (!*inputs) {
        return TN_OUT_OF_MEMORY;
    }
    /* A Loop with nothing carried may have dropped its omitted inputs. */
    size_t first = node->input_count > own ? node->input_count - own : 0;
    for (size_t i = first; i < node->input_count; i++) {
        (*inputs)[i - first] = node->inputs[i];
    }
    for (size_t i = 0; i < body.capture_count; i++) {
        (*inputs)[own + i] = body.captures[i];
    }
    return TN_OK;
}

tn_status tn_add_iteration(tn_graph *graph, tn_mask *mask, const tn_op *op,
                           const tn_node_info *info, const tn_iterate_params *params,
                           tn_value **outputs) {
    tn_node *node = NULL;
    TN_TRY(tn_graph_append_under(graph, mask, op, 1, info, params, &node));
    for (size_t i = 0; i < node->output_count; i++) {
        outputs[i] = node->outputs[i];
    }
    return TN_OK;
}

tn_status tn_run_body(const tn_call *call, const tn_tensor_desc *inputs, tn_tensor **outputs) {
    const tn_iterate_params *params = call->params;
    TN_TRY(params->run_body(call, inputs, outputs));
    for (size_t i = 0; i < params->body->output_count; i++) {
        if (!outputs[i]) {
            return TN_FAIL(TN_INVALID_MODEL, "output %zu of the body is under a mask that is off",
                           i);
        }
    }
    return TN_OK;
}
