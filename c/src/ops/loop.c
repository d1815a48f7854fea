/* Loop and Scan: their checks, and their expansion into Iterate. */
#include "ops/body.h"
#include "ops/checks.h"
#include "ops/registry.h"
#include "ops/sequence_store.h"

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
    TN_TRY(tn_check_body_counts(body, inputs, outputs));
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

static tn_status check_counters(const tn_call *call, const tn_graph *body) {
    static const tn_value number = {.desc.dtype = TN_I64};
    static const tn_value condition = {.desc.dtype = TN_BOOL};
    TN_TRY(tn_require_kind(call, 0, 0));
    TN_TRY(tn_require_type(call, 0, TN_TYPE(TN_I64)));
    TN_TRY(tn_require_type(call, 1, TN_TYPE(TN_BOOL)));
    TN_TRY(tn_require_body_type("input", 0, body->inputs, &number));
    TN_TRY(tn_require_body_type("input", 1, body->inputs, &condition));
    return tn_require_body_type("output", 0, body->outputs, &condition);
}

static tn_status infer_types(tn_call *call) {
    const tn_iterate_params *params = call->params;
    const tn_graph *body = params->body;
    size_t first_input = tn_first_carried_input(params);
    size_t first_output = tn_first_carried_output(params);
    TN_TRY(params->is_loop ? check_counters(call, body) : TN_OK);
    TN_TRY(is_batched(call->node) ? tn_require_type(call, 0, TN_TYPE(TN_I64)) : TN_OK);
    tn_value *const *inputs = call->node->inputs + is_batched(call->node);
    for (size_t i = first_input; i < body->input_count; i++) {
        TN_TRY(tn_require_body_type("input", i, body->inputs, inputs[i]));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        size_t port = first_output + i;
        TN_TRY(i < params->carried
                   ? tn_require_body_type("output", port, body->outputs, inputs[first_input + i])
                   : tn_require_body_tensor(body, port));
        tn_take_type(call, i, body->outputs[port].value);
    }
    return TN_OK;
}

/* Turns `params` into those of a scan along the batch, whose body does the scan of one sample. If
 * there are lengths, they join `inputs` after the other sliced ones. */
static tn_status scan_each_sample(tn_graph *graph, const tn_node *node, tn_iterate_params *params,
                                  tn_value **inputs) {
    size_t own = params->carried + params->sliced;
    size_t count = params->body->input_count;
    params->has_length = node->inputs[0] != NULL;
    if (params->has_length) {
        memmove((void *)(inputs + own + 1), (void *)(inputs + own),
                (count - own) * sizeof(tn_value *));
        inputs[own] = node->inputs[0];
    }
    tn_node_info info = {.name = node->name,
                         .input_count = count + params->has_length,
                         .output_count = node->output_count};
    size_t operands = info.input_count + info.output_count;
    tn_value **inner = tn_region_allocate(&graph->region, operands, sizeof(tn_value *));
    tn_scan_axis *axes = tn_region_allocate(&graph->region, operands, sizeof *axes);
    tn_graph *sample = NULL;
    TN_TRY(inner && axes ? tn_graph_new_body(graph, params->body->name, &sample)
                         : TN_OUT_OF_MEMORY);
    for (size_t i = 0; i < info.input_count; i++) {
        size_t place = i;
        if (params->has_length && i >= own) {
            place = i == own ? count : i - 1;
        }
        tn_value_info input = {.dtype = inputs[i]->desc.dtype, .rank = TN_UNKNOWN};
        TN_TRY(tn_graph_append_input(sample, &input, &inner[place]));
    }
    info.inputs = inner;
    tn_value **results = inner + info.input_count;
    TN_TRY(tn_add_iteration(sample, NULL, tn_iterate_op, &info, params, results));
    for (size_t i = 0; i < info.output_count; i++) {
        TN_TRY(tn_graph_append_output(sample, NULL, results[i]));
    }
    *params = (tn_iterate_params){.sliced = own + params->has_length,
                                  .input_axes = axes,
                                  .output_axes = axes,
                                  .body = sample};
    return TN_OK;
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    tn_iterate_params params = *(const tn_iterate_params *)node->params;
    tn_value **inputs = NULL;
    TN_TRY(tn_extract_body(node, &params, &inputs));
    TN_TRY(is_batched(node) ? scan_each_sample(graph, node, &params, inputs) : TN_OK);
    tn_node_info info = {.name = node->name,
                         .inputs = inputs,
                         .input_count = params.body->input_count,
                         .output_count = node->output_count};
    return tn_add_iteration(graph, node->mask, tn_iterate_op, &info, &params, outputs);
}

#define HOOKS                                                                                      \
    .max_inputs = TN_VARIADIC, .max_outputs = TN_VARIADIC,                                         \
    .params_size = sizeof(tn_iterate_params), .parse = parse, .infer_types = infer_types,          \
    .expand = expand

static const tn_attribute_spec scan_attributes[] = {
    TN_BODY_ATTRIBUTE,
    {.name = "num_scan_inputs", .type = TN_ATTRIBUTE_INT, .required = true},
    {.name = "directions", .type = TN_ATTRIBUTE_INTS, .last_opset = 8},
    {.name = "scan_input_axes", .type = TN_ATTRIBUTE_INTS, .first_opset = 9},
    {.name = "scan_input_directions", .type = TN_ATTRIBUTE_INTS, .first_opset = 9},
    {.name = "scan_output_axes", .type = TN_ATTRIBUTE_INTS, .first_opset = 9},
    {.name = "scan_output_directions", .type = TN_ATTRIBUTE_INTS, .first_opset = 9},
    {0},
};

const tn_op tn_loop_ops[] = {
    {.name = "Loop",
     .flags = TN_OP_CONTAINERS,
     .attributes = (const tn_attribute_spec[]){TN_BODY_ATTRIBUTE, {0}},
     HOOKS},
    {.name = "Scan", .first_opset = 8, .attributes = scan_attributes, HOOKS},
    {0},
};
