#include "custom_graph.h"

tn_custom_ops *custom_set(tn_custom_op op) {
    op.size = sizeof op;
    op.domain = "test";
    op.name = "Custom";
    op.min_inputs = 1;
    tn_custom_ops *set;
    CHECK_OK(tn_custom_ops_create(&set));
    CHECK_OK(tn_custom_ops_add(set, &op));
    return set;
}

tn_graph *graph_around(tn_custom_ops *set) {
    tn_graph_options options = {sizeof options, "around",
                                ITEMS(const tn_opset, {"", TEST_OPSET}, {"test", 4}), set};
    tn_graph *graph;
    CHECK_OK(tn_graph_create(&options, &graph));
    tn_value *x = OP(graph, "Neg", add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN)));
    tn_node_info node = {"test", "Custom", "mine", &x, 1, ITEMS(tn_attribute, FLOAT("scale", 3)),
                         NULL,   1};
    tn_value *y;
    CHECK_OK(tn_graph_add_node(graph, &node, &y));
    add_output(graph, "y", OP(graph, "Neg", y));
    return graph;
}

tn_model *model_around(tn_custom_op op) {
    tn_custom_ops *set = custom_set(op);
    tn_graph *graph = graph_around(set);
    tn_custom_ops_release(set);
    tn_model *model;
    CHECK_OK(tn_model_compile(graph, NULL, &model));
    tn_graph_release(graph);
    return model;
}

tn_status infer_same_shape(void *user, const tn_custom_node *node, const tn_tensor_desc *inputs,
                           tn_tensor_desc *outputs) {
    (void)user;
    CHECK(!inputs[0].data && inputs[0].shape[0] >= 0);
    for (size_t i = 0; i < node->output_count; i++) {
        outputs[i] = inputs[0];
    }
    return TN_OK;
}

tn_status run_scale(void *user, const tn_custom_node *node, tn_tensor *const *inputs,
                    tn_tensor *const *outputs) {
    (void)user;
    const tn_attribute *scale = tn_custom_node_attribute(node, "scale", TN_ATTRIBUTE_FLOAT);
    const tn_tensor *x = inputs[0];
    CHECK(scale && x->read_only);
    for (size_t output = 0; output < node->output_count; output++) {
        tn_tensor *y = outputs[output];
        tn_status status =
            y->byte_size ? TN_OK : y->functions->resize(y, x->desc.rank, x->desc.shape);
        if (status != TN_OK) {
            return status;
        }
        for (size_t i = 0; i < x->byte_size / sizeof(float); i++) {
            ((float *)y->desc.data)[i] =
                ((float *)x->desc.data)[i] * scale->value.f + (float)output;
        }
    }
    return TN_OK;
}
