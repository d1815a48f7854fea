#include "support/gpu.h"

static void test_layouts(void) {
    static const tn_dtype types[] = {TN_U8, TN_F16, TN_F32, TN_I64};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        test_tensors inputs = TENSORS(uniform_tensor(types[i], SHAPE(2, 45, 3, 70), 0, 200));
        tn_value *x = NULL;
        tn_graph *graph = graph_over(inputs, &x);
        /* The Concat brings the data to the GPU, where the copies then happen. */
        x = add_node(graph, NODE("Concat", ATTRIBUTES(INT("axis", 0))), VALUES(x, x));
        add_output(graph, "tiled", transposed(graph, x, SHAPE(3, 0, 2, 1)));
        add_output(graph, "narrow", transposed(graph, x, SHAPE(0, 1, 3, 2)));
        add_output(graph, "rows", transposed(graph, x, SHAPE(2, 1, 0, 3)));
        add_output(graph, "reversed", sliced(graph, x, 3, 68, 2, -3));
        CHECK_GPU(graph, inputs, .tolerance = 0);
    }
}

static void test_concat_and_pad(void) {
    tn_tensor *x = random_tensor(SHAPE(2, 3, 8));
    CHECK_GPU_NODE(NODE("Concat", ATTRIBUTES(INT("axis", -2)), .constants = 1),
                   TENSORS(random_tensor(SHAPE(2, 1, 8)), zero_tensor(TN_F32, SHAPE(2, 0, 8)), x),
                   .tolerance = 0);
    tn_tensor *pads = I64_VECTOR(0, 1, 2, 1, 0, 3);
    CHECK_GPU_NODE(NODE("Pad", .constants = 2), TENSORS(x, pads), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Pad", .constants = 2), TENSORS(x, pads, F32_SCALAR(7)), .tolerance = 0);
    /* Borders that are wider than the input, after a cut. */
    static const char *const modes[] = {"constant", "edge", "reflect", "wrap"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        CHECK_GPU_NODE(NODE("Pad", ATTRIBUTES(STRING("mode", modes[i])), .constants = 2),
                       TENSORS(x, I64_VECTOR(3, 7, -3, -1, 1, 12)), .tolerance = 0);
    }
    CHECK_GPU_NODE(
        NODE("Pad", ATTRIBUTES(INTS("pads", 0, -3, 0, 0, 2, 1), FLOAT("value", 2.5F)), .opset = 10),
        TENSORS(x), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Tile", .constants = 2), TENSORS(x, I64_VECTOR(1, 3, 2)), .tolerance = 0);
}

static void test_triangles_and_fills(void) {
    tn_tensor *x = random_tensor(SHAPE(3, 40, 33));
    for (int upper = 0; upper < 2; upper++) {
        CHECK_GPU_NODE(NODE("Trilu", ATTRIBUTES(INT("upper", upper)), .constants = 2),
                       TENSORS(x, TENSOR(TN_I64, SCALAR, 2 - 5 * upper)), .tolerance = 0);
    }
    tn_graph *graph = new_graph(TEST_OPSET);
    tn_value *input = add_input(graph, "x", TN_F32, SHAPE(TN_UNKNOWN, 40, 33));
    tn_attribute value = TENSOR_ATTRIBUTE("value", TENSOR(TN_F32, SHAPE(1), -3));
    add_output(
        graph, "y",
        add_node(graph, NODE("ConstantOfShape", &value, 1), VALUES(OP(graph, "Shape", input))));
    CHECK_GPU(graph, TENSORS(x), .tolerance = 0, .algorithm = "fill");
}

static void test_gather(void) {
    tn_tensor *table = random_tensor(SHAPE(50, 24));
    tn_tensor *x = uniform_tensor(TN_I16, SHAPE(4, 7, 5), -99, 99);
    CHECK_GPU_NODE(NODE("Gather", .constants = 1),
                   TENSORS(table, uniform_tensor(TN_I64, SHAPE(3, 9), -50, 50)), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Gather", ATTRIBUTES(INT("axis", 1))),
                   TENSORS(x, uniform_tensor(TN_I32, SHAPE(2, 3), -7, 7)), .tolerance = 0);
    CHECK_GPU_NODE(NODE("Gather", ATTRIBUTES(INT("axis", -1)), .constants = 2),
                   TENSORS(table, TENSOR(TN_I64, SCALAR, 5)), .tolerance = 0);
    CHECK_GPU_NODE(NODE("GatherElements", ATTRIBUTES(INT("axis", 1))),
                   TENSORS(x, uniform_tensor(TN_I64, SHAPE(3, 11, 4), -7, 7)), .tolerance = 0);
    CHECK_GPU_NODE(NODE("GatherND"), TENSORS(x, uniform_tensor(TN_I64, SHAPE(6, 2, 2), -4, 4)),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("GatherND", ATTRIBUTES(INT("batch_dims", 1))),
                   TENSORS(x, uniform_tensor(TN_I64, SHAPE(4, 3, 1), 0, 7)), .tolerance = 0);
}

/* Many updates name the same place, and the last of them wins. */
static void test_scatter(void) {
    tn_tensor *x = random_tensor(SHAPE(4, 7, 8));
    CHECK_GPU_NODE(NODE("ScatterElements", ATTRIBUTES(INT("axis", -2))),
                   TENSORS(x, uniform_tensor(TN_I64, SHAPE(3, 500, 5), -7, 7),
                           random_tensor(SHAPE(3, 500, 5))),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("ScatterND"),
                   TENSORS(x, uniform_tensor(TN_I64, SHAPE(30, 20, 2), -4, 3),
                           random_tensor(SHAPE(30, 20, 8))),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("ScatterND"),
                   TENSORS(x, zero_tensor(TN_I64, SHAPE(0, 3)), zero_tensor(TN_F32, SHAPE(0))),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("ScatterND", ATTRIBUTES(STRING("reduction", "add"))),
                   TENSORS(x, zero_tensor(TN_I64, SHAPE(5, 3)), random_tensor(SHAPE(5))),
                   .tolerance = 0, .host_steps = 1);
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(layouts), CASE(concat_and_pad),
                           CASE(triangles_and_fills), CASE(gather), CASE(scatter)));
}
