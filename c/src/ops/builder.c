#include "ops/builder.h"

#include "ops/custom.h"
#include "ops/registry.h"

#include <string.h>

/* Never a node: it describes the attributes that the builder makes a constant of. */
static const tn_op constant_op = {
    .name = "Constant",
    .attributes =
        (const tn_attribute_spec[]){
            {.name = "value", .type = TN_ATTRIBUTE_TENSOR},
            {.name = "value_float", .type = TN_ATTRIBUTE_FLOAT, .first_opset = 12},
            {.name = "value_floats", .type = TN_ATTRIBUTE_FLOATS, .first_opset = 12},
            {.name = "value_int", .type = TN_ATTRIBUTE_INT, .first_opset = 12},
            {.name = "value_ints", .type = TN_ATTRIBUTE_INTS, .first_opset = 12},
            {.name = "value_string", .type = TN_ATTRIBUTE_STRING, .first_opset = 12},
            {.name = "value_strings", .type = TN_ATTRIBUTE_STRINGS, .first_opset = 12},
            {0},
        },
};

static void release_custom_ops(void *custom_ops) {
    tn_custom_ops_release(custom_ops);
}

tn_status tn_builder_create(const tn_graph_options *options, tn_graph **graph) {
    tn_graph *made = NULL;
    TN_TRY(tn_graph_new(NULL, options->name, &made));
    tn_status status = tn_graph_set_opsets(made, options->opsets, options->opset_count);
    if (status != TN_OK) {
        tn_graph_destroy(made);
        return status;
    }
    if (options->custom_ops) {
        tn_custom_ops_retain(options->custom_ops);
        made->custom_ops = options->custom_ops;
        made->retain_custom_ops = tn_custom_ops_retain;
        made->release_custom_ops = (tn_callback_once){release_custom_ops, options->custom_ops};
    }
    *graph = made;
    return TN_OK;
}

static const tn_op *find_op(const tn_graph *graph, const char *domain, const char *op_type,
                            int opset) {
    if (!*domain && strcmp(op_type, constant_op.name) == 0) {
        return &constant_op;
    }
    const tn_op *op = tn_custom_ops_find(graph->custom_ops, domain, op_type);
    if (!op) {
        op = tn_op_find(domain, op_type, opset);
    }
    return op && !(op->flags & TN_OP_INTERNAL) ? op : NULL;
}

bool tn_builder_supports(const tn_graph *graph, const char *domain, const char *op_type,
                         int opset) {
    return find_op(graph, tn_domain_normalize(domain), op_type, opset) != NULL;
}

static tn_status describe_constant(int opset, const tn_node_info *info, tn_tensor_desc *contents) {
    TN_TRY(tn_op_check_attributes(&constant_op, opset, info, true));
    if (info->input_count != 0 || info->attribute_count != 1 || info->output_count != 1) {
        return TN_FAIL(TN_INVALID_MODEL,
                       "it has %zu inputs, %zu attributes and %zu outputs; expected 0, 1 and 1",
                       info->input_count, info->attribute_count, info->output_count);
    }
    const tn_attribute *attribute = &info->attributes[0];
    int64_t count = (int64_t)attribute->count;
    switch (attribute->type) {
    case TN_ATTRIBUTE_TENSOR:
        *contents = *attribute->value.tensor;
        return TN_OK;
    case TN_ATTRIBUTE_FLOAT:
        return tn_tensor_desc_init(contents, TN_F32, 0, NULL, &attribute->value.f);
    case TN_ATTRIBUTE_INT:
        return tn_tensor_desc_init(contents, TN_I64, 0, NULL, &attribute->value.i);
    case TN_ATTRIBUTE_FLOATS:
        return tn_tensor_desc_init(contents, TN_F32, 1, &count, attribute->value.floats);
    case TN_ATTRIBUTE_INTS:
        return tn_tensor_desc_init(contents, TN_I64, 1, &count, attribute->value.ints);
    default:
        return TN_FAIL(TN_UNSUPPORTED, "tensors of strings are not supported");
    }
}

static tn_status add_constant(tn_graph *graph, int opset, const tn_node_info *info,
                              tn_value **output) {
    const char *name = info->output_names && info->output_count ? info->output_names[0] : NULL;
    tn_tensor_desc contents;
    tn_status status = describe_constant(opset, info, &contents);
    if (status == TN_OK) {
        status = tn_graph_copy_constant(graph, name, &contents, output);
    }
    if (status != TN_OK) {
        const char *label = info->name && *info->name ? info->name : name;
        tn_error_prefix("node '%s' (Constant)", label ? label : "");
    }
    return status;
}

tn_status tn_builder_add_node(tn_graph *graph, int opset, const tn_node_info *info,
                              tn_value **outputs) {
    const char *domain = tn_domain_normalize(info->domain);
    const char *shown = *domain ? domain : "ai.onnx";
    if (opset == 0) {
        return TN_FAIL(TN_INVALID_MODEL, "the operator %s needs an opset for its domain '%s'",
                       info->op_type, shown);
    }
    const tn_op *op = find_op(graph, domain, info->op_type, opset);
    if (!op) {
        return TN_FAIL(TN_UNSUPPORTED, "unsupported operator: %s (%s, opset %d)", info->op_type,
                       shown, opset);
    }
    if (op == &constant_op) {
        return add_constant(graph, opset, info, outputs);
    }
    tn_node *node = NULL;
    TN_TRY(tn_graph_append(graph, op, opset, info, NULL, &node));
    for (size_t i = 0; i < info->output_count; i++) {
        outputs[i] = i < node->output_count ? node->outputs[i] : NULL;
    }
    return TN_OK;
}
