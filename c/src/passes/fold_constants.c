/* Computes now what does not depend on the model's inputs, and removes nodes that do nothing. One
 * sweep does both, since each gives the nodes after it more to go on. */
#include "graph/evaluate.h"
#include "passes/quantization.h"
#include "passes/sizes.h"

#include <string.h>

/* A node's results may be this large, or this many times the size of its inputs. */
#define SMALL_RESULT_BYTES ((int64_t)1 << 20)
#define MAX_GROWTH 4

static bool passes_input_on(const tn_node *node) {
    if (tn_node_is(node, "Cast")) {
        return node->inputs[0]->desc.dtype == node->outputs[0]->desc.dtype;
    }
    return tn_node_is(node, "Identity") || (tn_node_is(node, "Concat") && node->input_count == 1);
}

static void remove_node(tn_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        tn_release_use(node->inputs[i]);
    }
    node->removed = true;
}

static void replace_node(tn_node *node, tn_value *equal) {
    node->outputs[0]->replacement = equal;
    equal->use_count += node->outputs[0]->use_count;
    remove_node(node);
}

static bool shape_is_known(const tn_tensor_desc *desc) {
    for (int axis = 0; axis < desc->rank; axis++) {
        if (desc->shape[axis] == TN_UNKNOWN) {
            return false;
        }
    }
    return desc->rank != TN_UNKNOWN;
}

static bool inputs_are_known(const tn_node *node) {
    const bool shapes_only = node->op->flags & TN_OP_READS_SHAPES_ONLY;
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *x = node->inputs[i];
        if (x && !(shapes_only ? shape_is_known(&x->desc) : tn_constant_data(x) != NULL)) {
            return false;
        }
    }
    return true;
}

static bool takes_linear_time(const tn_node *node) {
    static const char *const names[] = {"Concat",  "ConstantOfShape", "Expand",   "Gather",
                                        "Pad",     "Range",           "Reduce",   "Tile",
                                        "Scatter", "Trilu",           "Quantize", "Dequantize"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (!node->op->domain && strncmp(node->op->name, names[i], strlen(names[i])) == 0) {
            return true;
        }
    }
    return node->op->view || (node->op->flags & (TN_OP_ELEMENTWISE | TN_OP_READS_SHAPES_ONLY));
}

/* Empty axes count as one, since a loop over the others may still run. */
static double total_bytes(const tn_tensor_desc *descs, size_t count) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        if (descs[i].dtype != TN_DTYPE_UNDEFINED) {
            double bytes = (double)tn_dtype_size(descs[i].dtype);
            for (int axis = 0; axis < descs[i].rank; axis++) {
                bytes *= (double)tn_max(descs[i].shape[axis], 1);
            }
            total += bytes;
        }
    }
    return total;
}

static bool reserve_work(tn_optimizer *optimizer, const tn_call *call) {
    const tn_node *node = call->node;
    const bool reads = !(node->op->flags & TN_OP_READS_SHAPES_ONLY);
    const double read = reads ? total_bytes(call->inputs, call->input_count) : 0;
    const double written = total_bytes(call->outputs, call->output_count);
    /* At worst, each element of the results depends on every element of the inputs. */
    const double work = takes_linear_time(node) ? read + written : (read + 1) * written / 4;
    if ((written > SMALL_RESULT_BYTES && written > MAX_GROWTH * read) ||
        work > (double)optimizer->folding_work_left) {
        return false;
    }
    optimizer->folding_work_left -= (int64_t)work;
    return true;
}

/* Leaves the node as it is if that would cost too much. `results` are the caller's to release. */
static tn_status evaluate(tn_optimizer *optimizer, tn_node *node, tn_region *scratch,
                          tn_tensor **results) {
    tn_tensor_desc *inputs = tn_region_allocate(scratch, node->input_count, sizeof *inputs);
    tn_tensor_desc *outputs = tn_region_allocate(scratch, node->output_count, sizeof *outputs);
    if (!inputs || !outputs) {
        return TN_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        const tn_value *x = node->inputs[i];
        if (x) {
            TN_TRY(tn_tensor_desc_init(&inputs[i], x->desc.dtype, x->desc.rank, x->desc.shape,
                                       tn_constant_data(x)));
        }
    }
    tn_call call = tn_call_begin(node, inputs, outputs);
    call.threads = optimizer->threads;
    TN_TRY(tn_call_infer(&call));
    if (!reserve_work(optimizer, &call)) {
        return TN_OK;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            TN_TRY(tn_tensor_create(&outputs[i], &results[i]));
            outputs[i].data = results[i]->desc.data;
        }
    }
    TN_TRY(tn_call_evaluate(&call, scratch));
    if (!tn_begin_rewrite(optimizer)) {
        return TN_OK;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]) {
            tn_tensor_retain(results[i]);
            TN_TRY(tn_value_set_constant(node->outputs[i], results[i]));
        }
    }
    remove_node(node);
    return TN_OK;
}

static tn_status fold(tn_optimizer *optimizer, tn_node *node) {
    /* The size of a pooling window is an attribute, so no tensor bounds its work. */
    if ((node->op->flags & TN_OP_DATA_DEPENDENT_SHAPE) || !inputs_are_known(node) ||
        tn_node_attribute(node, "kernel_shape")) {
        return TN_OK;
    }
    if (!optimizer->folds_quantized_weights && tn_is_byte_conversion(node, "DequantizeLinear") &&
        node->inputs[0]->desc.rank > 1) {
        return TN_OK;
    }
    tn_region scratch = {0};
    tn_tensor **results = tn_region_allocate(&scratch, node->output_count, sizeof(tn_tensor *));
    if (!results) {
        return TN_OUT_OF_MEMORY;
    }
    const tn_status status = evaluate(optimizer, node, &scratch, results);
    for (size_t i = 0; i < node->output_count; i++) {
        tn_tensor_release(results[i]);
    }
    tn_region_free(&scratch);
    return status;
}

static tn_status fold_sizes(tn_optimizer *optimizer, tn_sizes *sizes, tn_node *node) {
    tn_traced traced;
    TN_TRY(tn_sizes_visit(sizes, node, &traced));
    if (traced.equal && tn_begin_rewrite(optimizer)) {
        replace_node(node, traced.equal);
    } else if (traced.numbers && tn_begin_rewrite(optimizer)) {
        tn_value *y = node->outputs[0];
        tn_tensor_desc desc;
        tn_tensor *tensor = NULL;
        TN_TRY(tn_tensor_desc_init(&desc, TN_I64, y->desc.rank, y->desc.shape, NULL));
        TN_TRY(tn_tensor_create(&desc, &tensor));
        memcpy(tensor->desc.data, traced.numbers, tensor->byte_size);
        TN_TRY(tn_value_set_constant(y, tensor));
        remove_node(node);
    }
    return TN_OK;
}

static tn_status visit(tn_optimizer *optimizer, tn_sizes *sizes, tn_node *node) {
    tn_redirect_inputs(node);
    if (node->part_count > 0) {
        return TN_OK;
    }
    TN_TRY(tn_node_infer(node));
    if (passes_input_on(node) && tn_begin_rewrite(optimizer)) {
        replace_node(node, node->inputs[0]);
        return TN_OK;
    }
    if (!tn_node_is_pure(node)) {
        return TN_OK;
    }
    TN_TRY(fold(optimizer, node));
    return node->removed ? TN_OK : fold_sizes(optimizer, sizes, node);
}

tn_status tn_fold_constants(tn_optimizer *optimizer) {
    const tn_graph *graph = optimizer->graph;
    tn_sizes sizes;
    TN_TRY(tn_sizes_init(&sizes, optimizer));
    for (size_t i = 0; i < graph->node_count; i++) {
        /* Any other failure comes again when the node runs, if it ever has to. */
        if (visit(optimizer, &sizes, graph->nodes[i]) == TN_OUT_OF_MEMORY) {
            return TN_OUT_OF_MEMORY;
        }
    }
    return TN_OK;
}
