/* Loads the operator of plugin.c, and runs it in a graph of one node.
 *
 *     plugin_host ./plugin.so
 */
#include <tenon.h>

#include <dlfcn.h>
#include <stdio.h>

static tn_status add_nodes(tn_graph *graph, const tn_custom_op *op) {
    tn_value_info input = {.name = "x", .dtype = TN_F32, .rank = TN_UNKNOWN};
    tn_attribute threshold = {.name = "threshold", .type = TN_ATTRIBUTE_FLOAT, .value.f = 2.5F};
    tn_value *x = NULL;
    tn_value *y = NULL;
    tn_node_info node = {.domain = op->domain,
                         .op_type = op->name,
                         .inputs = &x,
                         .input_count = 1,
                         .attributes = &threshold,
                         .attribute_count = 1,
                         .output_count = 1};
    tn_status status = tn_graph_add_input(graph, &input, &x);
    if (status == TN_OK) {
        status = tn_graph_add_node(graph, &node, &y);
    }
    return status == TN_OK ? tn_graph_add_output(graph, "y", y) : status;
}

/* For an ONNX file, give the set to tn_model_load in tn_model_options.custom_ops instead. */
static tn_status compile(const tn_custom_op *op, tn_model **model) {
    tn_opset opset = {op->domain, 1};
    tn_graph_options options = {.size = sizeof(options), .opsets = &opset, .opset_count = 1};
    tn_graph *graph = NULL;
    tn_status status = tn_custom_ops_create(&options.custom_ops);
    if (status == TN_OK) {
        status = tn_custom_ops_add(options.custom_ops, op);
    }
    if (status == TN_OK) {
        status = tn_graph_create(&options, &graph);
    }
    if (status == TN_OK) {
        status = add_nodes(graph, op);
    }
    if (status == TN_OK) {
        status = tn_model_compile(graph, NULL, model);
    }
    tn_graph_release(graph);
    tn_custom_ops_release(options.custom_ops);
    return status;
}

static tn_status run_and_print(tn_model *model) {
    const float values[] = {3, 1, 4, 1, 5, 2};
    tn_tensor_desc x;
    tn_tensor *y = NULL;
    tn_status status = tn_tensor_desc_init(&x, TN_F32, 2, (int64_t[]){2, 3}, values);
    if (status == TN_OK) {
        status = tn_model_run(model, NULL, &(tn_binding){"x", &x}, 1, NULL, 1, &y);
    }
    if (status == TN_OK) {
        printf("above 2.5:");
        for (size_t i = 0; i < y->byte_size / sizeof(float); i++) {
            printf(" %g", ((const float *)y->desc.data)[i]);
        }
        printf("\n");
    }
    tn_tensor_release(y);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s ./plugin.so\n", argv[0]);
        return 2;
    }
    // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the user names the code to run
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    const tn_custom_op *op = plugin ? dlsym(plugin, "plugin_operator") : NULL;
    if (!op) {
        fprintf(stderr, "error: %s\n", dlerror());
        return 1;
    }
    tn_model *model = NULL;
    tn_status status = compile(op, &model);
    if (status == TN_OK) {
        status = run_and_print(model);
    }
    if (status != TN_OK) {
        fprintf(stderr, "error: %s\n", tn_last_error());
    }
    /* The model goes first: it holds pointers to the plug-in's code. */
    tn_model_release(model);
    dlclose(plugin);
    return status == TN_OK ? 0 : 1;
}
