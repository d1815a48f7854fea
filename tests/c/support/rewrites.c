#include "rewrites.h"

#include <stdio.h>
#include <string.h>

#define MAX_WORDS 32

tn_value *add_scalar(tn_graph *graph, double value) {
    return add_constant(graph, F32_SCALAR(value));
}

tn_value *add_weights(tn_graph *graph, test_shape shape) {
    return add_constant(graph, random_tensor(shape));
}

tn_value *add_f32_input(tn_graph *graph, const char *name, test_shape shape) {
    return add_input(graph, name, TN_F32, shape);
}

static bool has_nodes(const tn_model *model, const char *nodes) {
    char words[MAX_WORDS][32];
    size_t count = 0;
    int length = 0;
    while (sscanf(nodes, "%31s%n", words[count], &length) == 1) {
        nodes += length;
        count++;
        CHECK(count < MAX_WORDS);
    }
    const bool partial = count > 0 && strcmp(words[0], "...") == 0;
    for (size_t i = partial; i < count; i++) {
        const char *type = words[i] + (words[i][0] == '-');
        size_t expected = 0;
        for (size_t j = 0; j < count; j++) {
            expected += strcmp(words[j], type) == 0;
        }
        if (count_nodes(model, type) != expected) {
            return false;
        }
    }
    return partial || count_nodes(model, NULL) == count;
}

void check_rewritten(const char *file, int line, tn_graph *graph, tn_value *y,
                     const test_tensors *inputs, const char *nodes) {
    add_output(graph, "result", y);
    tn_model *model =
        check_compiled(file, line, graph, NULL, inputs ? *inputs : random_inputs(graph, 3), 1e-5);
    if (!has_nodes(model, nodes)) {
        for (size_t i = 0; i < count_nodes(model, NULL); i++) {
            tn_node_info info;
            CHECK_OK(tn_graph_node(tn_model_graph(model), i, &info, NULL));
            fprintf(stderr, "%s ", info.op_type);
        }
        check_failed(file, line, "the nodes that are left differ from '%s'", nodes);
    }
    tn_model_release(model);
    tn_graph_release(graph);
    release_tensors();
}
