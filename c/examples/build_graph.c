/* Builds y = softmax(x . w + b) for a batch of any size, runs it, and saves it if given a path.
 *
 *     build_graph [MODEL.onnx]
 */
#include <tenon.h>

#include <stdio.h>
#include <stdlib.h>

static void check(tn_status status) {
    if (status != TN_OK) {
        fprintf(stderr, "error: %s\n", tn_last_error());
        exit(1);
    }
}

static tn_value *add_weights(tn_graph *graph, const char *name, int32_t rank, const int64_t *shape,
                             const float *values) {
    tn_tensor_desc contents;
    tn_value *value = NULL;
    check(tn_tensor_desc_init(&contents, TN_F32, rank, shape, values));
    check(tn_graph_add_constant(graph, name, &contents, &value));
    return value;
}

static tn_graph *build(void) {
    tn_graph_options options = {
        .size = sizeof(options),
        .name = "classifier",
        .opsets = &(tn_opset){"", 17},
        .opset_count = 1,
    };
    tn_graph *graph = NULL;
    check(tn_graph_create(&options, &graph));

    tn_value_info input = {"x", TN_F32, 2, {{TN_UNKNOWN, "batch"}, {3, NULL}}};
    tn_value *x = NULL;
    check(tn_graph_add_input(graph, &input, &x));
    tn_value *w = add_weights(graph, "w", 2, (int64_t[]){3, 2}, (float[]){1, -1, 0, 2, -1, 0});
    tn_value *b = add_weights(graph, "b", 1, (int64_t[]){2}, (float[]){0.5F, -0.5F});

    tn_node_info gemm = {
        .op_type = "Gemm",
        .inputs = (tn_value *[]){x, w, b},
        .input_count = 3,
        .output_count = 1,
    };
    tn_value *scores = NULL;
    check(tn_graph_add_node(graph, &gemm, &scores));

    tn_node_info softmax = {
        .op_type = "Softmax",
        .inputs = &scores,
        .input_count = 1,
        .attributes = &(tn_attribute){.name = "axis", .type = TN_ATTRIBUTE_INT, .value.i = 1},
        .attribute_count = 1,
        .output_count = 1,
    };
    tn_value *y = NULL;
    check(tn_graph_add_node(graph, &softmax, &y));
    check(tn_graph_add_output(graph, "y", y));
    return graph;
}

int main(int argc, char **argv) {
    tn_graph *graph = build();
    if (argc > 1) {
        check(tn_graph_save(graph, argv[1]));
    }
    tn_model *model = NULL;
    check(tn_model_compile(graph, NULL, &model));
    tn_graph_release(graph);

    const float rows[2][3] = {{1, 0, 0}, {0, 1, 0}};
    tn_tensor_desc x;
    tn_tensor *y = NULL;
    check(tn_tensor_desc_init(&x, TN_F32, 2, (int64_t[]){2, 3}, rows));
    check(tn_model_run(model, NULL, &(tn_binding){"x", &x}, 1, NULL, 1, &y));

    const float *probabilities = y->desc.data;
    for (int64_t row = 0; row < y->desc.shape[0]; row++) {
        printf("%.4f %.4f\n", probabilities[2 * row], probabilities[2 * row + 1]);
    }
    tn_tensor_release(y);
    tn_model_release(model);
    return 0;
}
