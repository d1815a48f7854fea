#include "exec/body.h"

#include "exec/runner.h"
#include "ops/iterate.h"

/* Each iteration on a device waits for it, which costs as much as reading these weights does. */
#define LEAST_WEIGHT_BYTES_FOR_DEVICE ((size_t)1 << 20)

static tn_status run_body(const tn_call *call, const tn_tensor_desc *inputs, tn_tensor **outputs) {
    tn_model *body = ((const tn_iterate_params *)call->params)->compiled_body;
    /* The body obeys the run's deadline, but a profile shows the whole loop as one step. */
    tn_run_control control = *((const tn_target *)call->executor)->control;
    control.options.profile = NULL;
    control.options.output_placement = TN_OUTPUTS_ON_DEVICE;
    tn_runner *runner = NULL;
    TN_TRY(tn_model_take_runner(body, &runner));
    runner->target.sequences = *call->sequences;
    for (size_t i = 0; i < body->graph->input_count; i++) {
        runner->inputs[i] = &inputs[i];
    }
    runner->output_count = body->graph->output_count;
    for (size_t i = 0; i < runner->output_count; i++) {
        runner->outputs[i] = i;
    }
    tn_status status = tn_runner_execute(runner, &control, (tn_results){.tensors = outputs});
    tn_model_return_runner(body, runner);
    return status;
}

bool tn_has_body_on_device(const tn_node *node) {
    const tn_iterate_params *params = node->params;
    return node->op == tn_iterate_op && ((const tn_model *)params->compiled_body)->target.backend;
}

/* With those of its subgraphs. */
static size_t weight_bytes(const tn_graph *graph) {
    size_t bytes = tn_graph_weight_bytes(graph);
    for (size_t i = 0; i < graph->node_count; i++) {
        const tn_node *node = graph->nodes[i];
        if (node->op == tn_iterate_op) {
            bytes += weight_bytes(((const tn_iterate_params *)node->params)->body);
        }
        for (size_t j = 0; j < node->attribute_count; j++) {
            const tn_attribute *attribute = &node->attributes[j];
            bytes +=
                attribute->type == TN_ATTRIBUTE_GRAPH ? weight_bytes(attribute->value.graph) : 0;
        }
    }
    return bytes;
}

/* Sequences are kept on the host. */
static bool gives_handles(const tn_node *node) {
    bool found = node->op == tn_map_elements_op;
    const tn_graph *body = ((const tn_iterate_params *)node->params)->body;
    for (size_t i = 0; i < body->output_count; i++) {
        found |= body->outputs[i].value->container != 0;
    }
    return found;
}

tn_status tn_build_bodies(tn_model *model, bool optimize) {
    for (size_t i = 0; i < model->graph->node_count; i++) {
        const tn_node *node = model->graph->nodes[i];
        if (node->op != tn_iterate_op && node->op != tn_map_elements_op) {
            continue;
        }
        tn_model *body = tn_model_new();
        if (!body) {
            return TN_OUT_OF_MEMORY;
        }
        tn_iterate_params *params = node->params;
        params->compiled_body = body;
        params->run_body = run_body;
        body->next_body = model->bodies;
        model->bodies = body;
        body->is_body = true;
        body->graph = params->body;
        body->target = model->target;
        if (gives_handles(node) || weight_bytes(body->graph) < LEAST_WEIGHT_BYTES_FOR_DEVICE) {
            body->target.device = TN_HOST;
            body->target.driver = NULL;
            body->target.backend = NULL;
        }
        tn_status status = tn_model_build(body, optimize);
        if (status != TN_OK) {
            tn_node_prefix_error(node, NULL);
            return status;
        }
    }
    return TN_OK;
}
