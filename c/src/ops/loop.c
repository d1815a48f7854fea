/* Loop and Scan: their checks, and their expansion into Iterate. */
#include "graph/clone.h"
#include "ops/checks.h"
#include "ops/iterate.h"
#include "ops/registry.h"

/* Before opset 9, Scan had the lengths as its first input, and a batch axis on all the others. */
static size_t is_batched(const tn_node *node) {
    return tn_node_is(node, "Scan") && node->opset < 9;
}

static tn_status check_counts(const tn_node *node, const tn_iterate_params *params) {
    const tn_graph *body = params->body;
    size_t inputs = tn_first_carried_input(params) + params->carried + params->sliced;
    size_t outputs = tn_first_carried_output(params) + node->output_count;
    if (node->output_count < params->carried) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "it has %zu outputs; expected one per carried value, %zu, or more",
                       node->output_count, params->carried);
    }
    if (body->input_count != inputs || body->output_count != outputs) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "its body has %zu inputs and %zu outputs; expected %zu and %zu",
                       body->input_count, body->output_count, inputs, outputs);
    }
    if (is_batched(node) && node->inputs[0]) {
        return TN_FAIL(TN_UNSUPPORTED,
                       "the input sequence_lens is not supported; expected it omitted");
    }
    for (size_t i = tn_first_carried_input(params) + is_batched(node); i < node->input_count; i++) {
        if (!node->inputs[i]) {
            return TN_FAIL(TN_INVALID_MODEL, "input %zu is omitted, but it is not optional", i);
        }
    }
    return TN_OK;
}

static tn_status read_axes(const tn_node *node, const char *axes_name, const char *directions_name,
                           size_t count, const tn_scan_axis **result) {
    const tn_attribute *axes = tn_node_attribute(node, axes_name);
    const tn_attribute *directions = tn_node_attribute(node, directions_name);
    if ((axes && axes->count != count) || (directions && directions->count != count)) {
        return TN_FAIL(TN_INVALID_MODEL, "'%s' and '%s' must have %zu entries", axes_name,
                       directions_name, count);
    }
    tn_scan_axis *list = tn_region_allocate(&node->outputs[0]->graph->region, count, sizeof *list);
    for (size_t i = 0; list && i < count; i++) {
        list[i].axis = axes ? axes->value.ints[i] : 0;
        list[i].reversed = directions && directions->value.ints[i] != 0;
    }
    *result = list;
    return list ? TN_OK : TN_OUT_OF_MEMORY;
}

static tn_status parse(const tn_node *node, void *parsed) {
    tn_iterate_params *params = parsed;
    params->is_loop = tn_node_is(node, "Loop");
    params->body = tn_node_attribute(node, "body")->value.graph;
    int64_t sliced = tn_node_int(node, "num_scan_inputs", 0);
    if (!params->is_loop &&
        (sliced < 1 || (uint64_t)sliced + is_batched(node) > node->input_count)) {
        return TN_FAIL(TN_INVALID_MODEL, "'num_scan_inputs' is %lld; expected 1 to %zu",
                       (long long)sliced, node->input_count);
    }
    params->sliced = (size_t)sliced;
    size_t others = tn_first_carried_input(params) + is_batched(node) + params->sliced;
    params->carried = node->input_count > others ? node->input_count - others : 0;
    TN_TRY(check_counts(node, params));
    for (size_t i = 0; i < tn_first_carried_input(params); i++) {
        params->counter_ranks[i] = params->body->inputs[i].info.rank == 1;
    }
    TN_TRY(read_axes(node, "scan_input_axes",
                     is_batched(node) ? "directions" : "scan_input_directions", params->sliced,
                     &params->input_axes));
    return read_axes(node, "scan_output_axes", "scan_output_directions",
                     node->output_count - params->carried, &params->output_axes);
}

static tn_status require_body_type(const char *what, size_t index, const tn_graph_port *ports,
                                   tn_dtype expected) {
    tn_dtype dtype = ports[index].value->desc.dtype;
    return dtype == expected ? TN_OK
                             : TN_FAIL(TN_TYPE_MISMATCH, "%s %zu of its body is %s; expected %s",
                                       what, index, tn_dtype_name(dtype), tn_dtype_name(expected));
}

static tn_status infer_types(tn_call *call) {
    const tn_iterate_params *params = call->params;
    const tn_graph *body = params->body;
    size_t first_input = tn_first_carried_input(params);
    size_t first_output = tn_first_carried_output(params);
    if (params->is_loop) {
        TN_TRY(tn_require_type(call, 0, TN_TYPE(TN_I64)));
        TN_TRY(tn_require_type(call, 1, TN_TYPE(TN_BOOL)));
        TN_TRY(require_body_type("input", 0, body->inputs, TN_I64));
        TN_TRY(require_body_type("input", 1, body->inputs, TN_BOOL));
        TN_TRY(require_body_type("output", 0, body->outputs, TN_BOOL));
    }
    const tn_tensor_desc *inputs = call->inputs + is_batched(call->node);
    for (size_t i = first_input; i < body->input_count; i++) {
        TN_TRY(require_body_type("input", i, body->inputs, inputs[i].dtype));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        if (i < params->carried) {
            TN_TRY(require_body_type("output", first_output + i, body->outputs,
                                     inputs[first_input + i].dtype));
        }
        call->outputs[i].dtype = body->outputs[first_output + i].value->desc.dtype;
    }
    return TN_OK;
}

static tn_status add_iterate(tn_graph *graph, tn_mask *mask, const tn_node *origin,
                             const tn_iterate_params *params, tn_value *const *inputs,
                             tn_node **iterate) {
    tn_node_info info = {.name = origin->name,
                         .inputs = inputs,
                         .input_count = params->body->input_count,
                         .output_count = origin->output_count};
    return tn_graph_append_under(graph, mask, tn_iterate_op, 1, &info, params, iterate);
}

/* Turns `params` into those of a scan along the batch, whose body does the scan of one sample. */
static tn_status scan_each_sample(tn_graph *graph, const tn_node *node, tn_iterate_params *params) {
    const tn_graph *inner = params->body;
    size_t own = params->carried + params->sliced;
    tn_value **inputs = tn_region_allocate(&graph->region, inner->input_count, sizeof(tn_value *));
    tn_scan_axis *axes = tn_region_allocate(&graph->region, own + node->output_count, sizeof *axes);
    tn_graph *sample = NULL;
    TN_TRY(inputs && axes ? tn_graph_new_body(graph, inner->name, &sample) : TN_OUT_OF_MEMORY);
    for (size_t i = 0; i < inner->input_count; i++) {
        TN_TRY(tn_graph_append_input(sample, &inner->inputs[i].info, &inputs[i]));
    }
    tn_node *scan = NULL;
    TN_TRY(add_iterate(sample, NULL, node, params, inputs, &scan));
    for (size_t i = 0; i < scan->output_count; i++) {
        TN_TRY(tn_graph_append_output(sample, NULL, scan->outputs[i]));
    }
    *params =
        (tn_iterate_params){.sliced = own, .input_axes = axes, .output_axes = axes, .body = sample};
    return TN_OK;
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_iterate_params params = *(const tn_iterate_params *)node->params;
    size_t own = params.body->input_count;
    tn_extracted body;
    TN_TRY(tn_graph_extract(params.body, &body));
    params.body = body.graph;
    size_t count = own + body.capture_count;
    tn_value **inputs = tn_region_allocate(&graph->region, count, sizeof(tn_value *));
    if (!inputs) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = is_batched(node); i < node->input_count; i++) {
        inputs[i - is_batched(node)] = node->inputs[i];
    }
    for (size_t i = 0; i < body.capture_count; i++) {
        inputs[own + i] = body.captures[i];
    }
    TN_TRY(is_batched(node) ? scan_each_sample(graph, node, &params) : TN_OK);
    tn_node *iterate = NULL;
    TN_TRY(add_iterate(graph, node->mask, node, &params, inputs, &iterate));
    for (size_t i = 0; i < node->output_count; i++) {
        outputs[i] = iterate->outputs[i];
    }
    return TN_OK;
}

#define BODY {.name = "body", .type = TN_ATTRIBUTE_GRAPH, .required = true}
#define HOOKS                                                                                      \
    .max_inputs = TN_VARIADIC, .max_outputs = TN_VARIADIC,                                         \
    .params_size = sizeof(tn_iterate_params), .parse = parse, .infer_types = infer_types,          \
    .expand = expand

static const tn_attribute_spec scan_attributes[] = {
    BODY,
    {.name = "num_scan_inputs", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "directions", .type = TN_ATTRIBUTE_INTS, .last_opset = 8},
    {.name = "scan_input_axes", .type = TN_ATTRIBUTE_INTS, .first_opset = 9},
    {.name = "scan_input_directions", .type = TN_ATTRIBUTE_INTS, .first_opset = 9},
    {.name = "scan_output_axes", .type = TN_ATTRIBUTE_INTS, .first_opset = 9},
    {.name = "scan_output_directions", .type = TN_ATTRIBUTE_INTS, .first_opset = 9},
    {0},
};

const tn_op tn_loop_ops[] = {
    {.name = "Loop", .attributes = (const tn_attribute_spec[]){BODY, {0}}, HOOKS},
    {.name = "Scan", .first_opset = 8, .attributes = scan_attributes, HOOKS},
    {0},
};
