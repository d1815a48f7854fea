/* Models whose work is divided between the GPU and the CPU. */
#include "support/device_suite.h"
#include "support/gpu.h"

static tn_model *compile(const tn_graph *graph) {
    tn_model *model = NULL;
    CHECK_OK(tn_model_compile(graph, OPTIONS(.device = GPU), &model));
    return model;
}

#define SUBJECT ((device_under_test){GPU, compile})

static void test_real_nodes_on_the_cpu(void) {
    check_nodes_on_the_cpu(SUBJECT);
}

static void test_real_segments(void) {
    check_segments(SUBJECT);
}

static void test_real_masks(void) {
    check_masks(SUBJECT);
}

static void test_real_if_and_loop(void) {
    check_if_and_loop(SUBJECT);
}

/* The operators of the domain "tenon" as steps of a model, captured and replayed. */
static void test_gradients(void) {
    test_tensors inputs = TENSORS(random_tensor(SHAPE(2, 8, 10, 10)));
    tn_value *x = NULL;
    tn_graph *graph = graph_over(inputs, &x);
    tn_value *w = add_constant(graph, random_tensor(SHAPE(12, 8, 3, 3)));
    tn_value *y = add_node(
        graph, NODE("ConvBias", ATTRIBUTES(STRING("activation", "hswish")), .domain = "tenon"),
        VALUES(x, w));
    test_node node = NODE("ConvBackwardData", ATTRIBUTES(INT("flip", 1)), .domain = "tenon");
    add_output(graph, "dx", add_node(graph, node, VALUES(w, y, OP(graph, "Shape", x))));
    node.op_type = "ConvBackwardFilter";
    add_output(graph, "dw", add_node(graph, node, VALUES(x, y, OP(graph, "Shape", w))));
    tn_value *spread = OP(graph, "ConvTranspose", y, w);
    node = NODE("AveragePool", ATTRIBUTES(INTS("kernel_shape", 2, 2)));
    tn_value *pooled = add_node(graph, node, VALUES(spread));
    node.op_type = "AveragePoolBackward";
    node.domain = "tenon";
    add_output(graph, "back", add_node(graph, node, VALUES(x, pooled)));
    CHECK_GPU(graph, inputs, .tolerance = F32_TOLERANCE);
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(real_nodes_on_the_cpu), CASE(real_segments),
                           CASE(real_masks), CASE(real_if_and_loop), CASE(gradients)));
}
