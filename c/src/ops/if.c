/* If. Its branches move into the graph around it, each under a mask, where rewrites reach them. */
#include "graph/clone.h"
#include "ops/checks.h"
#include "ops/cond.h"
#include "ops/expansion.h"
#include "ops/registry.h"
#include "ops/sequence_store.h"

static const char *const branch_names[] = {"then_branch", "else_branch"};

static tn_graph *branch_of(const tn_node *node, size_t index) {
    return tn_node_attribute(node, branch_names[index])->value.graph;
}

static tn_status infer(tn_call *call) {
    TN_TRY(tn_require_type(call, 0, TN_TYPE(TN_BOOL)));
    for (size_t b = 0; b < 2; b++) {
        const tn_graph *branch = branch_of(call->node, b);
        if (branch->input_count != 0 || branch->output_count != call->output_count) {
            return TN_FAIL(
                TN_INVALID_MODEL, "'%s' has %zu inputs and %zu outputs; expected 0 and %zu",
                branch_names[b], branch->input_count, branch->output_count, call->output_count);
        }
    }
    for (size_t i = 0; i < call->output_count; i++) {
        const tn_value *first = branch_of(call->node, 0)->outputs[i].value;
        const tn_value *second = branch_of(call->node, 1)->outputs[i].value;
        if (!tn_value_same_type(first, second)) {
            return TN_FAIL(TN_TYPE_MISMATCH, "output %zu is %s in one branch and %s in the other",
                           i, tn_value_format_type(first).text, tn_value_format_type(second).text);
        }
        tn_take_type(call, i, first);
        tn_copy_shape(&call->outputs[i], &first->desc);
        tn_join_shape(&call->outputs[i], &second->desc);
    }
    return TN_OK;
}

/* A predicate whose two tokens say that the condition is true, and that it is not. */
static tn_status add_predicate(tn_graph *graph, const tn_node *node, tn_node **predicate) {
    const bool key = true;
    tn_tensor_desc keys;
    tn_value *inputs[2] = {node->inputs[0]};
    TN_TRY(tn_tensor_desc_init(&keys, TN_BOOL, 1, &(int64_t){1}, &key));
    TN_TRY(tn_graph_copy_constant(graph, NULL, &keys, &inputs[1]));
    tn_node_info info = {
        .name = node->name,
        .inputs = inputs,
        .input_count = 2,
        .attributes = &(tn_attribute){"mode", TN_ATTRIBUTE_STRING, 0, {.s = "case_fallback"}},
        .attribute_count = 1,
        .output_count = 2};
    return tn_graph_append_under(graph, node->mask, tn_op_find("tenon", "CondPredicate", 1), 1,
                                 &info, NULL, predicate);
}

static tn_status expand(tn_graph *graph, const tn_node *node, tn_value **outputs) {
    size_t count = node->output_count;
    tn_value **results = tn_region_allocate(&graph->region, 2 * count, sizeof(tn_value *));
    tn_node *predicate = NULL;
    TN_TRY(results ? add_predicate(graph, node, &predicate) : TN_OUT_OF_MEMORY);
    for (size_t b = 0; b < 2; b++) {
        tn_mask *mask = predicate->outputs[b]->mask;
        TN_TRY(tn_graph_inline(graph, branch_of(node, b), mask, results + b * count));
        for (size_t i = 0; i < count; i++) {
            TN_TRY(tn_add_guard(mask, node->name, &results[b * count + i]));
        }
    }
    for (size_t i = 0; i < count; i++) {
        TN_TRY(tn_add_choice(node, (tn_value *[]){results[i], results[count + i]}, 2, &outputs[i]));
    }
    return TN_OK;
}

const tn_op tn_if_ops[] = {
    {.name = "If",
     .min_inputs = 1,
     .max_inputs = 1,
     .max_outputs = TN_VARIADIC,
     .attributes =
         (const tn_attribute_spec[]){
             {.name = "then_branch", .type = TN_ATTRIBUTE_GRAPH, .required = true},
             {.name = "else_branch", .type = TN_ATTRIBUTE_GRAPH, .required = true},
             {0}},
     .infer_types = infer,
     .expand = expand},
    {0},
};
