/* Reductions, normalizations and pooling. */
#include "support/gpu.h"

#include <math.h>

static void test_softmax(void) {
    static const int64_t lengths[] = {1, 33, 128, 1000, 4100, 20001};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        tn_tensor *x = uniform_tensor(TN_F32, SHAPE(5, lengths[i]), -8, 8);
        CHECK_GPU_NODE(NODE(i % 2 ? "LogSoftmax" : "Softmax"), TENSORS(x),
                       .tolerance = F32_TOLERANCE);
    }
    tn_tensor *x = random_tensor(SHAPE(30, 7, 3, 20));
    CHECK_GPU_NODE(NODE("Softmax", ATTRIBUTES(INT("axis", 1))), TENSORS(x),
                   .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("Softmax", ATTRIBUTES(INT("axis", 2)), .opset = 11), TENSORS(x),
                   .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("Softmax"), TENSORS(uniform_tensor(TN_F16, SHAPE(600, 197), -4, 4)),
                   .tolerance = F16_TOLERANCE);
    CHECK_GPU_NODE(NODE("Softmax"),
                   TENSORS(TENSOR(TN_F32, SHAPE(3, 2), -INFINITY, 1, -INFINITY, -INFINITY, NAN, 0)),
                   .tolerance = 0);
}

static void test_layer_norm(void) {
    static const int64_t shapes[][2] = {{3, 5}, {197, 768}, {700, 384}, {2, 17000}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        test_shape row = SHAPE(shapes[i][1]);
        tn_tensor *x = uniform_tensor(TN_F32, SHAPE(shapes[i][0], shapes[i][1]), 1, 5);
        CHECK_GPU_NODE(NODE("LayerNormalization", .constants = 6),
                       TENSORS(x, random_tensor(row), random_tensor(row)),
                       .tolerance = F32_TOLERANCE);
    }
    CHECK_GPU_NODE(NODE("LayerNormalization", ATTRIBUTES(INT("axis", 1), FLOAT("epsilon", 0.1F))),
                   TENSORS(uniform_tensor(TN_F16, SHAPE(4, 6, 10), -1, 1),
                           uniform_tensor(TN_F16, SHAPE(6, 10), -1, 1)),
                   .tolerance = F16_TOLERANCE);
    CHECK_GPU_NODE(NODE("RMSNormalization"),
                   TENSORS(uniform_tensor(TN_F32, SHAPE(9, 512), 1, 5), random_tensor(SHAPE(512))),
                   .tolerance = F32_TOLERANCE);
    /* A scale that varies from row to row is left to the CPU. */
    CHECK_GPU_NODE(NODE("LayerNormalization"),
                   TENSORS(random_tensor(SHAPE(4, 4)), random_tensor(SHAPE(4, 1))),
                   .tolerance = F32_TOLERANCE, .host_steps = 1);
}

static void test_batch_norm(void) {
    test_shape channels = SHAPE(6);
    CHECK_GPU_NODE(NODE("BatchNormalization"),
                   TENSORS(random_tensor(SHAPE(2, 6, 5, 4)), random_tensor(channels),
                           random_tensor(channels), random_tensor(channels),
                           uniform_tensor(TN_F32, channels, 0.5, 2)),
                   .tolerance = F32_TOLERANCE);
}

/* The mean is far from zero, which a careless variance does not survive. */
static void check_group_norm(test_node node, tn_dtype dtype, bool channels_last, double tolerance) {
    test_tensors inputs = TENSORS(uniform_tensor(dtype, SHAPE(2, 24, 150, 24), 7, 9));
    tn_value *x = NULL;
    tn_graph *graph = graph_over(inputs, &x);
    x = channels_last ? transposed(graph, x, SHAPE(0, 3, 1, 2)) : x;
    tn_value *scale = add_constant(graph, uniform_tensor(dtype, SHAPE(24), -1, 1));
    tn_value *bias = add_constant(graph, uniform_tensor(dtype, SHAPE(24), -1, 1));
    add_output(graph, "y", add_node(graph, node, VALUES(x, scale, bias)));
    CHECK_GPU(graph, inputs, .tolerance = tolerance, .algorithm = "moments");
}

static void test_group_norm(void) {
    check_group_norm(NODE("GroupNormalization", ATTRIBUTES(INT("num_groups", 3))), TN_F32, true,
                     F32_TOLERANCE);
}

static void test_real_instance_norm(void) {
    for (int last = 0; last < 2; last++) {
        check_group_norm(NODE("InstanceNormalization"), TN_F32, last, F32_TOLERANCE);
        check_group_norm(NODE("GroupNormalization", ATTRIBUTES(INT("num_groups", 2))), TN_F16, last,
                         F16_TOLERANCE);
    }
}

static void test_reduce(void) {
    static const char *const names[] = {
        "ReduceSum", "ReduceMean", "ReduceMax",       "ReduceMin",    "ReduceProd",
        "ReduceL1",  "ReduceL2",   "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"};
    tn_tensor *x = uniform_tensor(TN_F32, SHAPE(3, 37, 5, 9), 0.8, 1.2);
    tn_tensor *axes[] = {I64_VECTOR(-1), I64_VECTOR(1), I64_VECTOR(0, 2)};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK_GPU_NODE(NODE(names[i], ATTRIBUTES(INT("keepdims", i % 2)), .constants = 2),
                       TENSORS(x, axes[i % 3]), .tolerance = F32_TOLERANCE);
    }
    CHECK_GPU_NODE(NODE("ReduceMean"), TENSORS(uniform_tensor(TN_F32, SHAPE(700, 1001), 0, 1)),
                   .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("ReduceL1", ATTRIBUTES(INT("noop_with_empty_axes", 1))),
                   TENSORS(random_tensor(SHAPE(300))), .tolerance = 0);
    CHECK_GPU_NODE(NODE("ReduceMax"), TENSORS(TENSOR(TN_F32, SHAPE(3), 1, NAN, 2)), .tolerance = 0);
    CHECK_GPU_NODE(NODE("GlobalAveragePool"),
                   TENSORS(uniform_tensor(TN_F16, SHAPE(2, 70, 7, 7), 0, 1)),
                   .tolerance = F16_TOLERANCE);
}

static void test_real_reduce_integers_and_columns(void) {
    tn_tensor *x = uniform_tensor(TN_I32, SHAPE(37, 50), -900, -1);
    CHECK_GPU_NODE(NODE("ReduceMax", .constants = 2), TENSORS(x, I64_VECTOR(0)), .tolerance = 0);
    CHECK_GPU_NODE(NODE("ReduceMean", .constants = 2), TENSORS(x, I64_VECTOR(1)), .tolerance = 0);
    CHECK_GPU_NODE(NODE("ReduceMin", .constants = 2),
                   TENSORS(TENSOR(TN_BOOL, SHAPE(2, 2), 1, 1, 0, 1), I64_VECTOR(1)),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("ReduceSum", .constants = 2),
                   TENSORS(uniform_tensor(TN_F32, SHAPE(3, 9001, 5), 0, 1), I64_VECTOR(1)),
                   .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("ReduceLogSumExp", .constants = 2),
                   TENSORS(TENSOR(TN_F32, SHAPE(4, 2), -INFINITY, -INFINITY, INFINITY, 1, NAN, 1,
                                  -INFINITY, 500),
                           I64_VECTOR(1)),
                   .tolerance = 0);
}

static void test_arg_extreme(void) {
    tn_tensor *odd = TENSOR(TN_F32, SHAPE(3, 4), 1, NAN, NAN, 0, -0.0, 0, -0.0, 0, -INFINITY,
                            INFINITY, -INFINITY, INFINITY);
    CHECK_GPU_NODE(NODE("ArgMin", ATTRIBUTES(INT("axis", 1), INT("select_last_index", 1))),
                   TENSORS(odd), .tolerance = 0);
}

static void test_real_arg_extreme_variants(void) {
    CHECK_GPU_NODE(NODE("ArgMax"), TENSORS(TENSOR(TN_F32, SHAPE(4), 1, NAN, INFINITY, NAN)),
                   .tolerance = 0);
    CHECK_GPU_NODE(NODE("ArgMax", ATTRIBUTES(INT("axis", 1), INT("keepdims", 0))),
                   TENSORS(random_tensor(SHAPE(2, 51865))), .tolerance = 0);
    CHECK_GPU_NODE(NODE("ArgMin", ATTRIBUTES(INT("axis", 1))),
                   TENSORS(uniform_tensor(TN_I8, SHAPE(3, 300, 7), -9, 9)), .tolerance = 0);
}

static void test_cumsum(void) {
    test_node node =
        NODE("CumSum", ATTRIBUTES(INT("exclusive", 1), INT("reverse", 1)), .constants = 2);
    tn_tensor *x = uniform_tensor(TN_I64, SHAPE(3, 1001, 6), -9, 9);
    for (int axis = 0; axis < 3; axis++) {
        CHECK_GPU_NODE(node, TENSORS(x, TENSOR(TN_I64, SCALAR, axis)), .tolerance = 0);
    }
    CHECK_GPU_NODE(NODE("CumSum", .constants = 2),
                   TENSORS(random_tensor(SHAPE(5, 1001)), TENSOR(TN_I32, SCALAR, -1)),
                   .tolerance = 1e-7);
}

static void test_pool(void) {
    for (int i = 0; i < 4; i++) {
        const char *name = i % 2 ? "MaxPool" : "AveragePool";
        tn_tensor *x = random_tensor(SHAPE(2, i < 2 ? 8 : 5, 13, 10));
        CHECK_GPU_NODE(NODE(name, ATTRIBUTES(INTS("kernel_shape", 3, 3), INTS("strides", 2, 2),
                                             INTS("pads", 1, 1, 1, 1))),
                       TENSORS(x), .tolerance = F32_TOLERANCE);
        CHECK_GPU_NODE(NODE(name, ATTRIBUTES(INTS("kernel_shape", 2, 4), INTS("strides", 3, 2),
                                             INTS("dilations", 2, 1), INTS("pads", 0, 2, 1, 0),
                                             INT("ceil_mode", 1))),
                       TENSORS(x), .tolerance = F32_TOLERANCE);
    }
    CHECK_GPU_NODE(
        NODE("AveragePool", ATTRIBUTES(INTS("kernel_shape", 3, 2, 3), INTS("strides", 2, 2, 2),
                                       INTS("pads", 1, 0, 1, 1, 1, 0), INT("ceil_mode", 1),
                                       INT("count_include_pad", 1))),
        TENSORS(random_tensor(SHAPE(2, 4, 6, 5, 7))), .tolerance = F32_TOLERANCE);
    CHECK_GPU_NODE(NODE("MaxPool", ATTRIBUTES(INTS("kernel_shape", 2))),
                   TENSORS(TENSOR(TN_F16, SHAPE(1, 1, 5), 1, NAN, -2, -INFINITY, -INFINITY)),
                   .tolerance = 0);
}

int main(int argc, char **argv) {
    return run_cases(argc, argv,
                     ITEMS(test_case, CASE(softmax), CASE(layer_norm), CASE(batch_norm),
                           CASE(group_norm), CASE(real_instance_norm), CASE(reduce),
                           CASE(real_reduce_integers_and_columns), CASE(arg_extreme),
                           CASE(real_arg_extreme_variants), CASE(cumsum), CASE(pool)));
}
