/* Resize, GridSample and TopK. */
#include "support/gpu.h"

#include <math.h>

static void check_resize(test_node node, tn_dtype dtype, bool channels_last, tn_tensor *sizes,
                         double tolerance) {
    test_tensors inputs = TENSORS(uniform_tensor(dtype, SHAPE(2, 8, 13, 12), 0, 99));
    tn_value *x = NULL;
    tn_graph *graph = graph_over(inputs, &x);
    x = channels_last ? transposed(graph, x, SHAPE(0, 3, 1, 2)) : x;
    add_output(graph, "y",
               add_node(graph, node, VALUES(x, NULL, NULL, add_constant(graph, sizes))));
    CHECK_GPU(graph, inputs, .tolerance = tolerance, .algorithm = "taps");
}

static void test_resize(void) {
    check_resize(NODE("Resize"), TN_F32, true, I64_VECTOR(2, 12, 16, 30), 0);
    check_resize(NODE("Resize", ATTRIBUTES(STRING("mode", "cubic"))), TN_F32, false,
                 I64_VECTOR(2, 8, 30, 7), F32_TOLERANCE);
}

static void test_real_resize_variants(void) {
    test_node linear = NODE("Resize", ATTRIBUTES(STRING("mode", "linear"), INT("antialias", 1)));
    for (int last = 0; last < 2; last++) {
        check_resize(NODE("Resize"), TN_I64, last, I64_VECTOR(2, 5, 20, 3), 0);
        check_resize(NODE("Resize"), TN_U8, last, I64_VECTOR(2, 12, 1, 12), 0);
        check_resize(linear, TN_F32, last, I64_VECTOR(2, 12, 3, 4), F32_TOLERANCE);
        check_resize(linear, TN_F16, last, I64_VECTOR(2, 12, 21, 12), F16_TOLERANCE);
    }
    check_resize(linear, TN_F32, false, I64_VECTOR(2, 8, 13, 12), 0);
}

static void check_sample(const char *mode, const char *padding, bool align_corners,
                         bool channels_last) {
    tn_tensor *grid = uniform_tensor(TN_F32, SHAPE(2, 15, 9, 2), -3, 3);
    static const double odd[] = {NAN, 0, INFINITY, 0.5, -1e30, 0, -1, 1, 9, NAN};
    for (size_t i = 0; i < sizeof odd / sizeof *odd; i++) {
        set_element(grid, (int64_t)i, odd[i]);
    }
    test_tensors inputs = TENSORS(random_tensor(SHAPE(2, 7, 5, 8)), grid);
    tn_value *x[2];
    tn_graph *graph = graph_over(inputs, x);
    x[0] = channels_last ? transposed(graph, x[0], SHAPE(0, 3, 1, 2)) : x[0];
    test_node node =
        NODE("GridSample", ATTRIBUTES(STRING("mode", mode), STRING("padding_mode", padding),
                                      INT("align_corners", align_corners)));
    add_output(graph, "y", add_node(graph, node, x, 2));
    CHECK_GPU(graph, inputs, .tolerance = F32_TOLERANCE, .algorithm = "taps");
}

static void test_grid_sample(void) {
    check_sample("linear", "reflection", false, true);
}

static void test_real_grid_sample_variants(void) {
    static const char *const modes[] = {"nearest", "linear", "cubic"};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    for (int i = 0; i < 9; i++) {
        check_sample(modes[i / 3], paddings[i % 3], i % 2, i % 4 < 2);
    }
    CHECK_GPU_NODE(NODE("GridSample"),
                   TENSORS(uniform_tensor(TN_F16, SHAPE(2, 3, 4, 5, 6), -1, 1),
                           uniform_tensor(TN_F16, SHAPE(2, 5, 4, 3, 3), -1.2, 1.2)),
                   .tolerance = F16_TOLERANCE);
}

static void check_top(tn_tensor *x, int64_t axis, int64_t k, bool largest) {
    tn_value *input = NULL;
    tn_value *outputs[2];
    tn_graph *graph = graph_over(TENSORS(x), &input);
    CHECK_OK(try_add_node(
        graph,
        NODE("TopK", ATTRIBUTES(INT("axis", axis), INT("largest", largest)), .output_count = 2),
        VALUES(input, add_constant(graph, I64_VECTOR(k))), outputs));
    add_output(graph, "values", outputs[0]);
    add_output(graph, "indices", outputs[1]);
    CHECK_GPU(graph, TENSORS(x), .tolerance = 0, .algorithm = "radix");
}

static void test_top_k(void) {
    check_top(random_tensor(SHAPE(2, 50000)), -1, 300, true);
    check_top(random_tensor(SHAPE(3, 900, 2)), 1, 900, false);
    check_top(zero_tensor(TN_F32, SHAPE(70000)), 0, 4096, true);
    for (int largest = 0; largest < 2; largest++) {
        check_top(TENSOR(TN_F32, SHAPE(7), 0, NAN, -INFINITY, -0.0, INFINITY, NAN, -1), 0, 6,
                  largest);
        check_top(uniform_tensor(TN_I8, SHAPE(40, 64), -5, 5), 1, 9, largest);
    }
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(resize), CASE(real_resize_variants), CASE(grid_sample),
                           CASE(real_grid_sample_variants), CASE(top_k)));
}
